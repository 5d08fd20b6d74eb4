"""Gives finished modules an enable or a reset that an enclosing circuit asks for.

A sub-circuit called under a condition must hold its state in other cycles, and a class's
`reset_type` reaches every register below it. Both are done by a copy of the module with one more
port, so that its other users are unaffected.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import replace
from weakref import WeakKeyDictionary

from hwdsl import ir
from hwdsl.ir import Builder, Cell, Instance, Kind, Memory, Module, Node, Op, Register
from hwdsl.ir.errors import ControlFlowError
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, ASYNC_KINDS

from .fold import FoldingBuilder

_Change = Callable[[Builder, Cell, Node], Cell]
# None where the module needs no copy.
_copies: WeakKeyDictionary[Module, dict[Hashable, Module | None]] = WeakKeyDictionary()
_wanting_reset: WeakKeyDictionary[Module, bool] = WeakKeyDictionary()


def holds_state(module: Module) -> bool:
    """Whether one cycle of the module can affect a later one."""
    return any(
        _is_clocked_foreign(each)
        or any(isinstance(c, Register) or (isinstance(c, Memory) and c.writes) for c in each.cells)
        for each in ir.hierarchy(module)
    )


def _is_clocked_foreign(module: Module) -> bool:
    return bool(module.foreign) and any(port.shape.kind is Kind.CLOCK for port in module.ports)


def gated(build: Builder, cell: Cell, enable: Node) -> Cell:
    """`cell` with its updates and effects disabled while `enable` is 0. Resets still act."""
    match cell:
        case Register():
            return replace(cell, enable=build.and_(cell.enable or enable, enable))
        case Memory() if cell.writes:
            writes = (replace(each, enable=build.and_(each.enable, enable)) for each in cell.writes)
            return replace(cell, writes=tuple(writes))
        case ir.Assertion():
            return replace(cell, holds=build.or_(build.not_(enable), cell.holds))
        case ir.Display():
            return replace(cell, enable=build.and_(cell.enable, enable))
        case Memory() | ir.InlineVerilog() | ir.Tristate():
            return cell
    module = cell.module
    if module.hold_inputs:
        strobes = {name: build.and_(cell.inputs[name], enable) for name in module.hold_inputs}
        return replace(cell, inputs={**cell.inputs, **strobes})
    if _is_clocked_foreign(module):
        what = f"{module.name} is clocked foreign Verilog, so its state cannot be held"
        fix = "Call it in every cycle, and drive its own enable with the condition."
        raise ControlFlowError(what, fix, [cell.loc])
    return _with_port(cell, enable, Kind.ENABLE, "CE", gated)


def with_reset(build: Builder, cell: Cell, reset: Node, kind: Kind, priority: bool = True) -> Cell:
    """`cell` with this reset on each register in it whose reset is unspecified."""
    if isinstance(cell, Register) and cell.inherits_reset:
        active = build.not_(reset) if kind in ACTIVE_LOW_KINDS else reset
        is_async = kind in ASYNC_KINDS
        if not priority and not is_async and cell.enable:
            active = build.and_(active, cell.enable)
        return replace(
            cell, reset=active, reset_value=cell.init, async_reset=is_async, inherits_reset=False
        )
    if not isinstance(cell, Instance):
        return cell
    if not priority and kind not in ASYNC_KINDS and _is_held_by_a_call(cell) and wants_reset(cell):
        raise ControlFlowError(
            f"{cell.module.name} is not called in every cycle, and so would miss a reset that has "
            "reset_priority=False",
            "Give its class a reset_type of its own, or leave reset_priority as True.",
            [cell.loc],
        )

    def change(inner_build: Builder, inner: Cell, port: Node) -> Cell:
        return with_reset(inner_build, inner, port, kind, priority)

    return _with_port(cell, reset, kind, kind.upper(), change, priority)


def _is_held_by_a_call(instance: Instance) -> bool:
    """Whether its registers' enables have more in them than a `CE`."""
    gates = (instance.inputs[name] for name in instance.module.hold_inputs)
    return any(gate.op is not Op.INPUT or gate.attr != "CE" for gate in gates)


def wants_reset(cell: Cell) -> bool:
    """Whether `with_reset` would change `cell`."""
    if not isinstance(cell, Instance):
        return isinstance(cell, Register) and cell.inherits_reset
    if cell.module not in _wanting_reset:
        _wanting_reset[cell.module] = any(map(wants_reset, cell.module.cells))
    return _wanting_reset[cell.module]


def without_inheritance(cell: Cell) -> Cell:
    """`cell` with no reset, and none to come, on each register whose reset is unspecified."""
    if not wants_reset(cell):
        return cell
    if isinstance(cell, Instance):
        cells = tuple(map(without_inheritance, cell.module.cells))
        return replace(cell, module=replace(cell.module, cells=cells))
    assert isinstance(cell, Register)
    return replace(cell, inherits_reset=False)


def retyped_reset(
    instance: Instance,
    port: str,
    reset: Node,
    kind: Kind,
    new_origin: Callable[[ir.Origin | None], ir.Origin | None],
) -> Instance:
    """`instance` with a reset of another kind in place of its synchronous, active-high `port`."""
    module = instance.module
    name = port.removesuffix("RESET") + kind.upper()
    while any(each.name == name for each in module.ports):
        name += "_"
    known = _copies.setdefault(module, {})
    if (port, kind) not in known:
        build = FoldingBuilder()
        level = build.input(name, 1)
        active = build.not_(level) if kind in ACTIVE_LOW_KINDS else level

        def rewrite(node: Node, args: tuple[Node, ...]) -> Node:
            return active if node.op is Op.INPUT and node.attr == port else build.copy(node, args)

        def changed(cell: Cell) -> Cell:
            if isinstance(cell, Register) and cell.reset is active:
                return replace(cell, async_reset=kind in ASYNC_KINDS)
            if isinstance(cell, Instance) and not cell.module.foreign:
                for each in cell.module.ports:
                    if each.shape.kind is Kind.RESET and cell.inputs.get(each.name) is active:
                        cell = retyped_reset(cell, each.name, level, kind, new_origin)
            return cell

        draft = build.copy_module(module, rewrite)
        new = ir.Port(name, ir.Direction.INPUT, ir.Scalar(1, kind))
        ports = tuple(new if each.name == port else each for each in module.ports)
        cells, origin = tuple(map(changed, draft.cells)), new_origin(module.origin)
        known[port, kind] = build.finish(replace(draft, ports=ports, cells=cells, origin=origin))
    inputs = {key: node for key, node in instance.inputs.items() if key != port}
    return replace(instance, module=known[port, kind] or module, inputs=inputs | {name: reset})


def _with_port(
    instance: Instance, driver: Node, kind: Kind, name: str, change: _Change, *variant: Hashable
) -> Instance:
    known, key = _copies.setdefault(instance.module, {}), (kind, *variant)
    if key not in known:
        known[key] = _changed_copy(instance.module, kind, name, change)
    copy = known[key]
    if copy is None:
        return instance
    return replace(instance, module=copy, inputs={**instance.inputs, copy.ports[-1].name: driver})


def _changed_copy(module: Module, kind: Kind, name: str, change: _Change) -> Module | None:
    taken = {*module.signals, *(each.name for each in (*module.ports, *module.cells))}
    while name in taken:
        name += "_"
    build = FoldingBuilder()
    draft = build.copy_module(module)
    cells = tuple(change(build, cell, build.input(name, 1)) for cell in draft.cells)
    if cells == draft.cells:
        return None
    draft = replace(
        draft,
        cells=cells,
        ports=(*draft.ports, ir.Port(name, ir.Direction.INPUT, ir.Scalar(1, kind))),
    )
    if kind is Kind.ENABLE:
        origin = draft.origin and replace(draft.origin, held=True)
        draft = replace(draft, origin=origin, hold_inputs=(name,))
    return build.finish(draft)
