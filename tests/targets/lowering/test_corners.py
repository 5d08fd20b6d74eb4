"""Shapes that random designs seldom take give, as native code, what Python's integers say."""

import itertools

import numpy as np
import pytest

from hwdsl.ir import Memory, Op, Scalar, WritePort
from hwdsl.sim import Simulator
from hwdsl.targets.lowering import slp
from hwdsl.targets.lowering.profile import Profile
from tests.support.modules import Sketch
from tests.support.native import eager_engine, optimized_step, take_steps


def memory(s, name, height, *writes, init=()):
    array = s.source(Op.ARRAY, 8, height)
    s.cells.append(Memory(name, Scalar(8), array, writes, init))
    return array


@pytest.mark.parametrize(
    ("shift", "model"),
    [
        (lambda s, x, total: s.binary(Op.SHL, x, total), lambda x, total: (x << total) % 8),
        (lambda s, x, total: s.binary(Op.LSHR, total, x), lambda x, total: total >> x),
    ],
    ids=["as the amount", "as the value"],
)
def test_a_sum_wraps_before_a_shift_sees_it(shift, model):
    s = Sketch()
    total = s.binary(Op.ADD, s.port("a", 3), s.port("b", 3))
    sim = Simulator(s.done(O=shift(s, s.port("x", 3), total)))
    for a, b, x in itertools.product(range(8), repeat=3):
        assert sim(a=a, b=b, x=x) == model(x, (a + b) % 8)


def test_a_write_to_the_only_address_past_the_end_is_dropped():
    s = Sketch()
    at = s.port("at", 2)
    array = memory(s, "mem", 3, WritePort(s.port("CLK"), s.const(1, 1), at, s.const(8, 9)))
    sim = Simulator(s.done(O=s.read(array, at)))
    assert [sim(at=at) for at in (3, 3, 2, 2)] == [0, 0, 0, 9]


def test_loading_a_memory_raises_a_reset_that_reads_it():
    s = Sketch()
    array = memory(s, "mem", 2, WritePort(s.port("CLK"), s.port("en"), s.port("at"), s.const(8, 1)))
    reset = s.slice(s.read(array, s.const(1, 0)), 0, 1)
    sim = Simulator(s.done(O=s.delay("r", s.const(8, 9), reset=reset, async_reset=True)))
    sim.step()
    assert sim.peek("O") == 9
    sim.load("mem", [1])
    assert sim.peek("O") == 0


def test_the_later_write_wins_where_writes_share_only_some_bits(monkeypatch):
    monkeypatch.setattr(Profile, "wants", lambda *arguments: True)
    s = Sketch()
    writes = (
        WritePort(s.port("CLK"), s.port(enable), s.port("at"), s.const(width, data))
        for enable, width, data in [("a", 2, 1), ("b", 8, 0xFF), ("a", 4, 5)]
    )
    memory(s, "mem", 2, *writes)
    engine = eager_engine(s.done(), samples=1)
    engine.caller(["a", "b"], [], ("CLK",))(1, 1)
    assert engine.dump("mem", 0, 1) == [0xF5]


@pytest.fixture
def vectors_always_pay(monkeypatch):
    monkeypatch.setattr(slp, "_LEAST_GAIN", -100)


def four_registers(step):
    """The registers of one vector, after two steps from 200, 201, 202 and 203."""
    s = Sketch()
    for index in range(4):
        state = s.source(Op.STATE, 8)
        s.register(f"r_{index}", state, step(s, state, index), init=200 + index)
    module = s.done()
    assert "<4 x i8>" in optimized_step(module).text()
    engine = eager_engine(module, samples=1)
    take_steps(engine, 2)
    return [value for (value,) in engine.probe(list(module.signals))]


def test_copies_that_take_different_bits_keep_them(vectors_always_pay):
    def step(s, state, index):
        return s.binary(Op.ADD, state, s.resize(s.slice(state, int(index == 3), 4), 8))

    once = [x + (x >> (x == 203)) % 16 for x in range(200, 204)]
    assert four_registers(step) == [x + (x >> (at == 3)) % 16 for at, x in enumerate(once)]


def test_a_copy_that_does_not_divide_leaves_the_others_their_quotients(vectors_always_pay):
    def step(s, state, index):
        value = s.binary(Op.SUB if index == 3 else Op.UDIV, state, s.const(8, 2 + index))
        return s.binary(Op.ADD, s.binary(Op.MUL, value, value), state)

    def model(x, index):
        return ((x - 5 if index == 3 else x // (2 + index)) ** 2 + x) % 256

    assert four_registers(step) == [model(model(200 + at, at), at) for at in range(4)]


def test_copies_of_a_memory_that_write_different_bits_keep_them(vectors_always_pay):
    s = Sketch()
    for index in range(4):
        write = WritePort(s.port("CLK"), s.const(1, 1), s.port("at"), s.const(4, 9), index)
        memory(s, f"mem_{index}", 2, write)
    engine = eager_engine(s.done(), samples=1)
    engine.step(("CLK",), 1)
    for index in range(4):
        engine.load(f"mem_{index}", 0, np.zeros(1, np.uint64))
    engine.step(("CLK",), 1)
    assert [engine.dump(f"mem_{index}", 0, 1) for index in range(4)] == [[9], [18], [36], [72]]


@pytest.mark.parametrize("lanes", [None, 3])
@pytest.mark.parametrize("op", [Op.UDIV, Op.UREM])
def test_a_division_whose_result_is_unused_does_not_trap(op, lanes):
    s = Sketch()
    a, c = s.port("a", 64), s.port("c")
    b = s.mux(c, s.port("x", 64), s.port("y", 64))
    is_zero = s.binary(Op.EQ, b, s.const(64, 0))
    sim = Simulator(s.done(O=s.mux(c, s.binary(op, a, b), a), Z=is_zero), lanes=lanes)
    for c, x, y in itertools.product((0, 1), (0, 2), (0, 3)):
        result = divmod(7, x) if x else (2**64 - 1, 7)
        sim.poke(a=7, c=c, x=x, y=y)
        sim.expect(O=result[op is Op.UREM] if c else 7, Z=int((x if c else y) == 0))


def test_a_read_whose_result_is_unused_stays_within_its_memory():
    """The memory is so large that there are gaps in the address space within its size again."""
    s, height = Sketch(), 1 << 28
    at = s.port("at", 32)
    array = memory(s, "mem", height, WritePort(s.port("CLK"), s.const(1, 1), at, s.const(8, 9)))
    fits = s.binary(Op.ULT, at, s.const(32, height))
    sim = Simulator(s.done(O=s.mux(fits, s.read(array, at), s.const(8, 5))))
    assert {sim(at=at) for at in range(height, 2 * height, height // 512)} == {5}
    assert [sim(at=3), sim(at=3)] == [0, 9]


@pytest.mark.parametrize("low", [16, 17, 22, 31, 40])
def test_lanes_keep_the_sign_bits_of_a_narrow_product(low):
    s = Sketch()
    a, b = s.port("a", 16), s.port("b", 16)
    wide = (s.resize(s.binary(op, a, b), 64, signed=True) for op in (Op.ADD, Op.SUB))
    part = s.slice(s.binary(Op.MUL, *wide), low, 16)
    sim = Simulator(s.done(P=s.binary(Op.ADD, part, a)), lanes=4)
    xs, ys = np.array([1, 3, 100, 16000]), np.array([3, 1, 16000, 100])
    sim.poke(a=xs, b=ys)
    assert sim.peek("P").tolist() == ((((xs + ys) * (xs - ys) >> low) + xs) % 65536).tolist()
