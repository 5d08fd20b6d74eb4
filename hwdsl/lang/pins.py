"""`tristate`, and the check that inout ports are used only as pins."""

from __future__ import annotations

from typing import Any

from hwdsl import ir
from hwdsl.ir import Direction, Node, Op, here
from hwdsl.ir.errors import KindError, RangeError, WidthError, WiringError
from hwdsl.passes.pins import inouts, pin_of, pulls

from .bits import Bit
from .context import current_scope
from .scope import Scope
from .value import Leaf, convert, describe, lift


def tristate(pin: object, value: object, enable: object, pull: int | None = None) -> Any:
    """Drives an `InOut` port, or some bits of one, with `value` while `enable`; gives its level.

    `enable` is one bit, or one for each of the pin's. With no driver the level is `pull`, 0 or 1.
    """
    scope = current_scope("m.tristate")
    if not isinstance(pin, Leaf) or not pin._shape.width:
        raise KindError(
            f"m.tristate drives an m.InOut port of one or more bits, not {describe(pin)}",
            "For a bundle or an array, call it on each field.",
        )
    if not (pull is None or (isinstance(pull, int) and pull in (0, 1))):
        raise RangeError(f"pull is 0, 1 or None, not {describe(pull)}")
    scope.loc = place = here()
    node, driven = scope.node_of(pin), scope.node_of(convert(value, type(pin)))
    given = lift(enable)
    wide = given if isinstance(given, Leaf) and given._shape.width > 1 else None
    on = scope.node_of(convert(given, Bit) if wide is None else wide)
    if on.width not in (1, node.width):
        what = f"enable has {on.width} bits, and the pin has {node.width}"
        raise WidthError(what, "Give one bit, or one for each of the pin's.")
    on = scope.and_(on, scope.resize(scope.paths.condition(), on.width, signed=True))
    cell = ir.Tristate(node, driven, on, {None: "", 0: "down", 1: "up"}[pull], loc=place)
    scope.effects.append(lambda: cell)
    return type(pin)._wrap(node, scope)


def drives_pins(module: ir.Module) -> bool:
    return bool(inouts(module)) and any(m.cells_of(ir.Tristate) for m in ir.hierarchy(module))


def check_inouts(scope: Scope, module: ir.Module) -> None:
    names = {port.name for port in inouts(module)}

    def is_pin(node: Node) -> bool:
        whole = node.args[0] if node.op is Op.SLICE else node
        return whole.op is Op.INPUT and whole.attr in names

    handed_on = []
    for instance in module.instances():
        for port in instance.module.ports:
            if port.direction is Direction.INOUT and port.width:
                if not is_pin(instance.inputs[port.name]):
                    raise WiringError(
                        f"{instance.name}.{port.name} is an inout, and is not wired to one",
                        f"Wire it straight to an m.InOut port of {module.name}.",
                        [instance.loc],
                    )
                handed_on.append(instance.inputs[port.name])
    tristates = module.cells_of(ir.Tristate)
    for cell in tristates:
        if not is_pin(cell.pin):
            raise WiringError(
                f"m.tristate is given something other than an inout port of {module.name}",
                "Declare the port as m.InOut, and pass it, or a slice of it, as it is.",
                [cell.loc],
            )
    if not names:
        return
    pulls(module)
    unread = names - {pin_of(cell.pin)[0] for cell in tristates}
    uses = [*module.outputs.values(), *(node for cell in module.cells for node in cell.operands())]
    for node in handed_on:
        uses.remove(node)
    for node in ir.cone(uses):
        if node.op is Op.INPUT and node.attr in unread:
            raise WiringError(
                f"the inout {node.attr} is used as a value",
                f"To read its level, write: m.tristate(io.{node.attr}, 0, enable=0)",
                [scope.port_places.get(node.attr, scope.made_at)],
            )
