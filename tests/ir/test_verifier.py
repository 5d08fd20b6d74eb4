"""Each rule of the IR is enforced."""

from dataclasses import replace

import pytest

from hwdsl import ir
from hwdsl.ir import Node, Op, Scalar
from hwdsl.ir.errors import InternalError
from tests.support.modules import Sketch


def valid():
    build = Sketch()
    return build.done(O=build.delay("r", build.not_(build.port("x", 4))))


def with_register(module, **changes):
    return replace(module, cells=(replace(module.cells[0], **changes),))


def test_a_valid_module_passes():
    assert ir.verify(valid()) is None


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda m: replace(m, ports=m.ports * 2), "two ports"),
        (lambda m: replace(m, bundles={"p": Scalar(1)}), "aggregate port"),
        (lambda m: replace(m, foreign=ir.Foreign()), "has a body"),
        (lambda m: replace(m, nodes=m.nodes[::-1]), "before an operand"),
        (lambda m: replace(m, nodes=(*m.nodes, Node(Op.INPUT, 4, attr="x"))), "two nodes"),
        (lambda m: replace(m, ports=m.ports[1:]), "not declared"),
        (lambda m: replace(m, outputs={"O": Node(Op.CONST, 4, attr=0)}), "not listed"),
        (lambda m: replace(m, outputs={}), "do not match the ports"),
        (lambda m: replace(m, cells=()), "exactly one cell"),
        (lambda m: replace(m, cells=m.cells * 2), "exactly one cell"),
        (lambda m: with_register(m, clock=m.cells[0].next), "Register 'r'"),
        (lambda m: with_register(m, init=m.cells[0].next), "Register 'r'"),
        (lambda m: with_register(m, reset=m.cells[0].clock), "Register 'r'"),
        (lambda m: replace(m, signals={"s": ir.Signal(Scalar(3), m.nodes[:1])}), "signal 's'"),
    ],
)
def test_a_spoilt_module_is_refused(spoil, message):
    with pytest.raises(InternalError, match=message):
        ir.verify(spoil(valid()))


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x: b.make(Op.CONST, 4, (), 16),
        lambda b, x: b.binary(Op.ADD, x, b.const(3, 0)),
        lambda b, x: b.binary(Op.EQ, x, b.const(3, 0)),
        lambda b, x: b.binary(Op.SHL, x, b.const(0, 0)),
        lambda b, x: b.mux(x, x, x),
        lambda b, x: b.slice(x, 2, 3),
        lambda b, x: b.make(Op.CONCAT, 4, (x,)),
        lambda b, x: b.make(Op.SEXT, 4, (x,)),
        lambda b, x: b.make(Op.LATCH, 4, (x, x)),
        lambda b, x: b.read(x, x),
        lambda b, x: b.source(Op.WIRE, 4),
    ],
)
def test_a_malformed_op_is_refused(make):
    build = Sketch()
    with pytest.raises(InternalError, match="is malformed, with operands"):
        ir.verify(build.done(O=make(build, build.port("x", 4))))


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x, bit: ir.Memory("m", Scalar(4), b.source(Op.ARRAY, 4, 1), init=(0, 0)),
        lambda b, x, bit: ir.Memory("m", Scalar(4), b.source(Op.ARRAY, 4, 1), init=(16,)),
        lambda b, x, bit: ir.Memory(
            "m", Scalar(4), b.source(Op.ARRAY, 4, 1), (ir.WritePort(bit, bit, x, x, low=1),)
        ),
        lambda b, x, bit: ir.Instance("m", valid(), {"x": x}, {"O": b.source(Op.RESULT, 4)}),
        lambda b, x, bit: ir.Assertion(x, "text", name="m"),
        lambda b, x, bit: ir.Display(bit, bit, ("", ""), (x,), ("q",), name="m"),
        lambda b, x, bit: ir.InlineVerilog(("",), (x,), name="m"),
    ],
)
def test_a_malformed_cell_is_refused(make):
    build = Sketch()
    build.cells.append(make(build, build.port("x", 4), build.port("CLK")))
    with pytest.raises(InternalError, match="'m' is malformed"):
        ir.verify(build.done())


def test_an_array_is_no_value():
    build = Sketch()
    array = build.source(Op.ARRAY, 4, 2)
    build.cells.append(ir.Memory("m", Scalar(4), array))
    with pytest.raises(InternalError, match="array is used as a value"):
        ir.verify(build.done(O=array))


def test_a_fault_in_a_child_names_the_child():
    build = Sketch()
    child = replace(valid(), name="Child", cells=())
    outputs = build.instance("u", child, x=build.port("x", 4), CLK=build.port("CLK"))
    with pytest.raises(InternalError, match="in module Child"):
        ir.verify(build.done(**outputs))
