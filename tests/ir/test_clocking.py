"""The analysis of clocks and resets that the simulators share."""

import itertools

from hwdsl.ir import Direction, Kind, Module, Node, Op, Port, Register, Scalar
from hwdsl.ir.clocking import Clocking, default_clocks, initial_inputs, next_value, obstacle


def bit(name):
    return Node(Op.INPUT, 1, attr=name)


def const(value):
    return Node(Op.CONST, 4, attr=value)


def register(name, clock, **controls):
    return Register(name, Scalar(1), Node(Op.STATE, 1), bit("d"), clock, const(0), **controls)


def module(kinds, nodes, *cells):
    ports = tuple(Port(name, Direction.INPUT, Scalar(1, kind)) for name, kind in kinds.items())
    return Module("top", ports, nodes=tuple(nodes), cells=cells)


def test_with_no_clock_type_a_step_drives_the_inputs_that_clock_cells():
    cells = register("x", Node(Op.NOT, 1, (bit("b"),))), register("y", bit("a"))
    assert default_clocks(module(dict.fromkeys("abd", Kind.BIT), (), *cells)) == ("a", "b")
    assert default_clocks(module({"a": Kind.BIT, "b": Kind.CLOCK}, (), *cells)) == ("b",)


def test_only_a_reset_that_is_active_low_starts_high():
    kinds = {"a": Kind.RESET, "b": Kind.RESETN, "c": Kind.ASYNCRESETN, "d": Kind.CLOCK}
    assert initial_inputs(module(kinds, ())) == {"a": 0, "b": 1, "c": 1, "d": 0}


def test_only_an_asynchronous_reset_is_a_trigger():
    clock, reset = bit("c"), bit("r")
    cells = [
        register(name, clock, reset=reset, reset_value=const(0), async_reset=name == "async")
        for name in ("sync", "async")
    ]
    found = Clocking(module({}, (), *cells))
    assert (found.clocks, found.registers, found.resets) == (
        {clock},
        {clock: cells},
        {reset: cells[1:]},
    )


def test_a_reset_wins_over_the_enable():
    for enable, reset in itertools.product((0, 1), repeat=2):
        controls = {"enable": const(enable), "reset": const(reset), "reset_value": const(9)}
        cell = register("x", bit("c"), **controls)
        chosen = next_value(cell, lambda select, one, zero: one if select.attr else zero)
        assert chosen is (cell.reset_value if reset else cell.next if enable else cell.state)


def test_a_clock_from_a_register_is_not_plain():
    divider = register("divider", clock := bit("c"))
    slow = register("slow", divider.state)
    top = module({"c": Kind.CLOCK}, (clock, divider.state, slow.state), divider, slow)
    assert obstacle(top, [divider]) is None
    assert obstacle(top, [slow])[0] == "the clock of slow is neither a Clock input nor a gated one"
