"""Every op gives what Python's integers say, at every kind of width."""

import math
import random
from fractions import Fraction
from functools import partial

import pytest

from hwdsl.sim import Simulator
from tests.support import netlists
from tests.support.machines import OP_WIDTHS, operators
from tests.support.variants import open_variant


def model(a, b, width):
    top = 2**width
    sa, sb = (each - top if 2 * each >= top else each for each in (a, b))
    quotient = math.trunc(Fraction(sa, sb)) if b else -1
    shift = min(b, width)
    wrapping = {
        "NOT": ~a,
        "AND": a & b,
        "OR": a | b,
        "XOR": a ^ b,
        "ADD": a + b,
        "SUB": a - b,
        "MUL": a * b,
        "UDIV": a // b if b else -1,
        "UREM": a % b if b else a,
        "SDIV": quotient,
        "SREM": sa - quotient * sb,
        "SHL": a * 2**shift,
        "LSHR": a // 2**shift,
        "ASHR": sa // 2**shift,
        "EQ": a == b,
        "ULT": a < b,
        "SLT": sa < sb,
        "PARITY": bin(a).count("1") % 2,
        "MUX": a if b % 2 else b,
        "SLICE": a // 2 ** (width // 2),
    }
    wider = {"CONCAT": a + b * top, "SEXT": sa % 2 ** (width + 40)}
    return {name: value % top for name, value in wrapping.items()} | wider


def operands(width):
    rng, top = random.Random(width), 2**width
    corners = [0, 1, top // 2 - 1, top // 2, top - 1, width % top]
    pairs = [(a, b) for a in corners for b in corners]
    return pairs + [tuple(netlists.random_value(rng, width) for _ in "ab") for _ in range(64)]


def test_ops_match_python(simulator):
    pairs = {width: operands(width) for width in OP_WIDTHS}
    inputs = {
        f"{name}{width}": [pair[index] for pair in pairs[width]]
        for width in OP_WIDTHS
        for index, name in enumerate("ab")
    }
    outputs = simulator(operators()).run(**inputs)
    for width in OP_WIDTHS:
        expected = [model(a, b, width) for a, b in pairs[width]]
        for op in expected[0]:
            assert outputs.pop(f"{op}{width}").tolist() == [row[op] for row in expected], (
                op,
                width,
            )
    assert not outputs


def agrees_with_the_interpreter(simulator, module, seed):
    reference, sim = Simulator(module, "interp"), simulator(module)
    clocks, rng = netlists.clocks_of(module), random.Random(seed)
    for row in netlists.random_stimulus(module, seed, 40):
        assert sim(**row) == reference(**row)
        if rng.random() < 0.2:
            clock = rng.choice(clocks)
            sim.step(2, clock)
            reference.step(2, clock)
    paths = [*module.signals, "u0.o1", "u1.u0.o0"]
    assert [sim.peek(path) for path in paths] == [reference.peek(path) for path in paths]
    assert sim.dump("u1.mem0") == reference.dump("u1.mem0")


def test_a_random_design_agrees_with_the_interpreter(simulator):
    agrees_with_the_interpreter(simulator, netlists.everything(0), 0)


@pytest.mark.own_design
@pytest.mark.parametrize("seed", range(1, 7))
def test_more_random_designs_agree_with_the_interpreter(simulator, seed):
    agrees_with_the_interpreter(simulator, netlists.everything(seed), seed)


def test_a_random_design_that_shifts_by_2_to_the_32_or_more_agrees_on_the_gpu():
    agrees_with_the_interpreter(partial(open_variant, "cuda"), netlists.everything(246), 246)
