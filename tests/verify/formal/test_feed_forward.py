"""Structural hashing must never take two different functions for one."""

import itertools
import random

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.ir import Meaning, Op
from hwdsl.verify.formal.context import ProofContext
from hwdsl.verify.formal.feed_forward import _Words
from tests.support.netlists import random_module


@pytest.mark.parametrize("seed", range(30))
def test_bits_with_one_literal_are_equal_for_all_inputs(seed):
    module = random_module(seed, ops=150, inputs=2, registers=0, widths=(1, 2, 3))
    inputs, words, literals = module.nodes_of(Op.INPUT), _Words(), {}
    for node in module.nodes:
        args = [literals[arg] for arg in node.args]
        literals[node] = words.fresh(node.width) if node in inputs else words.result(node, args)
    for row in itertools.product(*(range(1 << node.width) for node in inputs)):
        values, variables = dict(zip(inputs, row, strict=True)), {0: 0}
        for node in module.nodes:
            if node not in values:
                values[node] = getattr(Meaning(), node.op.value)(node, *map(values.get, node.args))
            for index, literal in enumerate(literals[node]):
                bit = (values[node] >> index ^ literal) & 1
                assert variables.setdefault(literal >> 1, bit) == bit


@pytest.fixture
def no_simulation(monkeypatch):
    """Random simulation would find these faults before the proof was tried."""
    pytest.importorskip("bitwuzla")
    monkeypatch.setattr(ProofContext, "simulate", lambda self: None)


def delayed_lookup(table, inits):
    class Lookup(m.Circuit):
        io = m.IO(I=m.In(m.UInt[7]), O=m.Out(m.UInt[8])) + m.ClockIO()
        value = m.Memory(128, m.UInt[8], read_only=True, init=table)()[io.I]
        for init in inits:
            value = m.Register(m.UInt[8], init=init)()(value)
        io.O @= value

    return Lookup


def test_roms_first_values_and_delays_all_count(no_simulation):
    table = list(random.Random(0).randbytes(128))
    original = delayed_lookup(table, [0, 0, 0])
    assert m.verify.equivalent(original, delayed_lookup(table, [0, 0, 0]))
    for other, cycle in [
        (delayed_lookup([*table[:-1], table[-1] ^ 1], [0, 0, 0]), 3),
        (delayed_lookup(table, [1, 0, 0]), 2),
        (delayed_lookup(table, [0, 0]), 2),
    ]:
        assert m.verify.equivalent(original, other).counterexample.cycle == cycle


def test_a_chain_of_wide_multipliers_is_proved(no_simulation):
    @m.combinational2
    def horner(x: m.UInt[64], y: m.UInt[64]) -> m.UInt[64]:
        for _ in range(40):
            y = (y >> 3) * x + 1
        return y

    piped = ir.module_of(m.pipeline(horner, 30))
    assert m.verify.equivalent(horner, piped, latency=30, timeout=20)
