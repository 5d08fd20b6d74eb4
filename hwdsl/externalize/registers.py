"""A register is a cell and not an instance, so for swapping it is first made into one."""

from __future__ import annotations

from collections.abc import Mapping

from hwdsl import ir
from hwdsl.ir import Node, Op
from hwdsl.ir.errors import UnsupportedError
from hwdsl.ir.shape import ACTIVE_LOW_KINDS
from hwdsl.lang.bits import AsyncReset, AsyncResetN, Reset, ResetN
from hwdsl.lang.definition import definition_of
from hwdsl.lang.directions import undirected
from hwdsl.lang.scope import STANDARD_PORTS, UNSPECIFIED
from hwdsl.lang.value import Leaf
from hwdsl.passes import link
from hwdsl.sequential.register import Register


def as_instance(cell: ir.Register) -> ir.Instance:
    """An instance of `Register` with the cell's actual enable and reset, inherited or not.

    Its output is still the cell's state; `with_instances` fixes that.
    """
    if cell.init.op is not Op.CONST:
        what = f"{cell.name} cannot be swapped: its init is a parameter"
        raise UnsupportedError(what, "Make it an argument of the generator.", [cell.loc])
    port = ir.Port("I", ir.Direction.INPUT, cell.shape)
    T = undirected(definition_of(ir.Module("", (port,))).I)
    assert issubclass(T, Leaf)
    inputs = {"I": cell.next, "CLK": cell.clock}
    if cell.enable:
        inputs["CE"] = cell.enable
    reset_type = _reset_type(cell)
    if cell.reset and reset_type:
        active_low = reset_type._shape.kind in ACTIVE_LOW_KINDS
        level = Node(Op.NOT, 1, (cell.reset,), loc=cell.loc) if active_low else cell.reset
        inputs[STANDARD_PORTS[reset_type]] = level
    circuit = Register(T, T._constant(cell.init.attr), reset_type, bool(cell.enable), True)
    return ir.Instance(cell.name, ir.module_of(circuit), inputs, {"O": cell.state}, loc=cell.loc)


def with_defaults(arguments: Mapping[str, object]) -> dict[str, object]:
    """The arguments of a register that is the top, so that nothing is inherited."""
    defaults = {"reset_type": None, "has_enable": False, "reset_priority": True}
    settled = {name: defaults[name] if it is UNSPECIFIED else it for name, it in arguments.items()}
    return settled | {"init": 0} if arguments["init"] is None else settled


def _reset_type(cell: ir.Register) -> type[Leaf] | None:
    if not cell.reset:
        return None
    stated = cell.origin.arguments.get("reset_type") if cell.origin else None
    if isinstance(stated, type):
        return stated
    if cell.reset.op is Op.NOT:
        return AsyncResetN if cell.async_reset else ResetN
    return AsyncReset if cell.async_reset else Reset


def with_instances(draft: ir.Module) -> ir.Module:
    """A finished module, from one in which some registers have been replaced by instances."""
    results = {
        node: Node(Op.RESULT, node.width, loc=node.loc, hint=node.hint)
        for instance in draft.instances()
        for node in instance.results()
        if node.op is Op.STATE
    }
    return link(draft, results)
