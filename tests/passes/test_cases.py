"""Regrouping a `match` by its subject changes no result."""

import itertools
import random

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.passes.cases import group_cases
from tests.emit.tools import assert_simulates


@pytest.mark.parametrize("seed", range(12))
def test_the_first_arm_that_matches_still_wins(seed):
    rng = random.Random(seed)
    arms = [
        (rng.sample(range(8), rng.randint(1, 3)), rng.sample(range(3), rng.randint(0, 2)), value)
        for value in rng.choices(range(4), k=7)
    ]

    def choose(subject, guards):
        for labels, needed, value in arms:
            if subject in labels and all(guards[index] for index in needed):
                return value
        return 3

    @m.combinational2
    def design(subject: m.UInt[3], guards: m.Bits[3]) -> m.UInt[2]:
        return choose(subject, guards)

    grouped = group_cases(ir.module_of(design))
    assert grouped is not ir.module_of(design)
    ir.verify(grouped)
    sim = m.Simulator(grouped, "interp")
    for subject, bits in itertools.product(range(8), repeat=2):
        assert sim(subject, bits) == choose(subject, [bits >> at & 1 for at in range(3)])
    if seed < 4:
        text = m.to_verilog(design)
        assert "case (subject_in)" in text
        assert_simulates(ir.module_of(design), text, cycles=100)
