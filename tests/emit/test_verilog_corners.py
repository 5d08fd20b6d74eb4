"""Shapes that random designs seldom take give, in Icarus, what Python's integers say."""

import itertools
from dataclasses import replace

import pytest

from hwdsl import ir
from hwdsl.emit import to_verilog
from hwdsl.ir import Kind, Op, Scalar, signed
from hwdsl.sim import Simulator
from tests.emit.tools import as_is
from tests.support.modules import Sketch
from tests.support.tools import need

CORNERS = (0, 1, 2, 127, 128, 253, 255)


def outputs_of(design, *rows):
    """The output `o`, after each row of inputs and an edge of the clock, if there is one."""
    clocks, seen = tuple(port.name for port in design.ports if port.name == "CLK"), []
    with as_is(design, to_verilog(design)) as engine:
        for row in rows:
            engine.poke(row)
            if clocks:
                engine.step(clocks, 1)
            seen += engine.peek(["o"])
    return seen


def shaped_port(s, name, shape):
    node = s.port(name, shape.width)
    s.ports[name] = replace(s.ports[name], shape=shape)
    return node


def halved(s, a):
    return s.binary(Op.ASHR, a, s.const(1, 1))


def one_bit_sum(s, a, b):
    """The sum of the low bits. Shifting each leaves it as it is, but signed in Verilog."""
    return s.binary(Op.ADD, *(halved(s, s.slice(each, 0, 1)) for each in (a, b)))


# Of `a` and `b`, which are signed, and `u`, which is not.
EXPRESSIONS = {
    "a negated signed shift stays signed": (
        lambda s, a, b, u: s.binary(Op.ADD, s.binary(Op.SUB, s.const(8, 0), halved(s, a)), u),
        lambda a, b, u: -(signed(a, 8) >> 1) + u,
    ),
    "a sum with a signed shift in it stays signed": (
        lambda s, a, b, u: s.binary(Op.XOR, s.binary(Op.ADD, halved(s, a), b), u),
        lambda a, b, u: ((signed(a, 8) >> 1) + b) ^ u,
    ),
    "a one-bit factor wraps before it is extended": (
        lambda s, a, b, u: s.binary(Op.MUL, s.resize(one_bit_sum(s, a, b), 8, signed=True), u),
        lambda a, b, u: -((a + b) % 2) * u,
    ),
    "not all ones": (
        lambda s, a, b, u: s.not_(s.binary(Op.EQ, s.slice(u, 1, 7), s.const(7, -1))),
        lambda a, b, u: u >> 1 != 127,
    ),
    "tests of two values against different constants": (
        lambda s, a, b, u: s.mux(
            s.binary(Op.EQ, a, s.const(8, 1)),
            s.const(1, 0),
            s.mux(s.binary(Op.EQ, u, s.const(8, 2)), s.slice(b, 0, 1), s.const(1, 0)),
        ),
        lambda a, b, u: a != 1 and u == 2 and b % 2,
    ),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_an_expression(name):
    s, (build, model) = Sketch(), EXPRESSIONS[name]
    a, b = (shaped_port(s, each, Scalar(8, Kind.SINT)) for each in "ab")
    result = build(s, a, b, s.port("u", 8))
    rows = [{"a": a, "b": b, "u": u} for a, b, u in itertools.product(CORNERS, (1, 127), CORNERS)]
    assert outputs_of(s.done(o=result), *rows) == [model(**row) % 2**result.width for row in rows]


def test_a_branch_on_the_first_member_of_a_two_state_enum():
    s = Sketch()
    mode = shaped_port(s, "mode", Scalar(1, Kind.ENUM, "Mode", (("LOAD", 0), ("HOLD", 1))))
    design = s.done(o=s.delay("r", s.port("d", 8), enable=s.not_(mode)))
    assert outputs_of(design, {"mode": 0, "d": 5}, {"mode": 1, "d": 6}) == [5, 5]


def test_an_else_stays_with_the_outer_if():
    s = Sketch()
    state, p, q = s.source(Op.STATE, 8), s.port("p"), s.port("q")
    s.register("r", state, s.mux(p, s.mux(q, s.const(8, 1), state), s.const(8, 2)))
    rows = [{"p": 1, "q": 1}, {"p": 1, "q": 0}, {"p": 0, "q": 0}]
    assert outputs_of(s.done(o=state), *rows) == [1, 1, 2]


def test_a_case_that_lacks_one_label_has_a_default():
    s = Sketch()
    x, value = s.port("x", 2), s.const(8, 13)
    for label in range(3):
        value = s.mux(s.binary(Op.EQ, x, s.const(2, label)), s.const(8, 10 + label), value)
    design = s.done(o=s.delay("r", value))
    assert outputs_of(design, *({"x": x} for x in range(4))) == [10, 11, 12, 13]


def test_one_signal_resets_one_register_at_once_and_another_at_the_edge():
    s = Sketch()
    d, reset = s.port("d", 4), s.port("clear")
    at_edge = s.delay("at_edge", d, reset=reset)
    at_once = s.delay("at_once", d, reset=reset, async_reset=True)
    design = s.done(at_edge=at_edge, at_once=at_once)
    with as_is(design, to_verilog(design)) as engine:
        engine.poke({"d": 9})
        engine.step(("CLK",), 1)
        engine.poke({"clear": 1})
        assert engine.peek(["at_edge", "at_once"]) == [9, 0]


def memory(s, height, init, *writes):
    array = s.source(Op.ARRAY, 8, height)
    s.cells.append(ir.Memory("mem", Scalar(8), array, writes, init))
    return array


def test_the_word_after_the_initial_contents_is_0():
    s = Sketch()
    design = s.done(o=s.read(memory(s, 4, (5, 6, 7)), s.port("at", 2)))
    assert outputs_of(design, *({"at": at} for at in range(4))) == [5, 6, 7, 0]


def test_a_constant_address_just_past_the_end_reads_0():
    s = Sketch()
    array = memory(s, 3, (5, 6, 7))
    design = s.done(o=s.binary(Op.ADD, s.read(array, s.const(2, 3)), s.port("x", 8)))
    assert outputs_of(design, {"x": 1}) == [1]


def test_a_write_past_the_end_is_dropped_under_either_of_two_enables():
    s = Sketch()
    enable = s.or_(s.port("p"), s.port("q"))
    array = memory(s, 4, (5,), ir.WritePort(s.port("CLK"), enable, s.port("at", 3), s.const(8, 9)))
    rows = [{"p": 1, "q": 0, "at": 4}, {"p": 0, "q": 1, "at": 4}, {"p": 1, "q": 0, "at": 0}]
    assert outputs_of(s.done(o=s.read(array, s.const(2, 0))), *rows) == [5, 5, 9]


@pytest.mark.parametrize("value", [-(2**31) - 1, 2**31])
def test_a_foreign_parameter_past_32_bits_keeps_its_sign(value):
    text = "module Const #(parameter K = 0) (output [63:0] o); assign o = K; endmodule"
    port = ir.Port("o", ir.Direction.OUTPUT, Scalar(64))
    theirs = ir.Module("Const", (port,), foreign=ir.Foreign((("K", value),), text=text))
    s = Sketch()
    assert outputs_of(s.done(**s.instance("u", theirs)), {}) == [value % 2**64]


@pytest.mark.parametrize("op", [Op.ASHR, Op.SDIV])
def test_a_signed_result_reaches_an_unsigned_port_in_verilator(op):
    need("verilator", "g++")
    inner, s = Sketch("Inner"), Sketch()
    same = inner.done(o=inner.port("i", 8))
    quarter = s.binary(op, s.port("a", 8), s.const(8, 2 if op is Op.ASHR else 4))
    design = s.done(o=s.instance("u", same, i=quarter)["o"])
    with Simulator(design, backend="verilator") as sim:
        assert sim(a=-8 % 256) == -2 % 256


def test_verilator_takes_a_wide_shift_amount_that_it_finds_constant():
    need("verilator", "g++")
    inner, s = Sketch("Inner"), Sketch()
    shift = inner.done(o=inner.binary(Op.LSHR, inner.port("a", 8), inner.port("by", 41)))
    design = s.done(o=s.instance("u", shift, a=s.port("a", 8), by=s.const(41, 1 << 40))["o"])
    with Simulator(design, backend="verilator") as sim:
        assert sim(a=200) == 0


def test_verilator_cancels_a_bit_that_a_xor_has_twice():
    need("verilator", "g++")
    s = Sketch()
    bit, is_zero = s.slice(s.port("a", 2), 0, 1), s.binary(Op.EQ, s.port("b", 32), s.const(32, 0))
    design = s.done(o=s.binary(Op.XOR, s.binary(Op.XOR, s.not_(bit), bit), is_zero))
    with Simulator(design, backend="verilator") as sim:
        for a, b in itertools.product(range(4), (0, 1 << 31)):
            assert sim(a=a, b=b) == (b != 0)
