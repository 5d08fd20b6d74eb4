"""Rewrites a module for formats whose ops are stricter than ours, or leave cases undefined.

Afterwards a shift's amount is as wide as its value, no divisor matters when it is zero, and every
address has exactly the bits that its memory needs, and matters only when it is in range.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace

from hwdsl.ir import Builder, Cell, Instance, Memory, Module, Node, Op, Register, components
from hwdsl.ir.module import address_width
from hwdsl.ir.ops import SHIFTS
from hwdsl.passes import FoldingBuilder, bind_parameters

_QUOTIENTS = {Op.UREM: Op.UDIV, Op.SREM: Op.SDIV}


def lower(module: Module, *, remainders: bool, sync_resets: bool) -> Module:
    """Legalises one module. Enables become muxes; the flags say what else the format has."""
    if module.foreign:
        return module
    build = FoldingBuilder()

    def lowered(node: Node, args: tuple[Node, ...]) -> Node:
        build.loc = node.loc
        if node.op in SHIFTS:
            return build.binary(node.op, args[0], _saturated(build, args[1], node.width))
        if node.op in (Op.UDIV, Op.SDIV, *_QUOTIENTS):
            return _divided(build, node.op, args[0], args[1], remainders)
        if node.op is Op.READ:
            index, exists = _index(build, args[1], args[0].attr)
            return build.mux(exists, build.read(args[0], index), build.const(node.width, 0))
        return build.copy(node, args)

    draft = build.copy_module(module, lowered)
    cells = tuple(_lower_cell(build, cell, sync_resets) for cell in draft.cells)
    return build.finish(replace(draft, cells=cells))


def specialise(top: Module) -> Module:
    """A hierarchy with no parameters: it has a module for each set of their values."""
    made: dict[tuple[Module, tuple[int, ...]], Module] = {}
    pending: list[Module] = []

    def bound(module: Module, chosen: Mapping[str, Node]) -> Module:
        values = {each.name: each.default for each in module.parameters}
        values |= {name: node.attr for name, node in chosen.items()}
        key = (module, tuple(values.values()))
        if key not in made:
            parameters = tuple(replace(p, default=values[p.name]) for p in module.parameters)
            suffix = "" if module is top else "".join(f"_{k}{v}" for k, v in values.items())
            renamed = replace(module, name=module.name + suffix, parameters=parameters)
            made[key] = module if module.foreign else bind_parameters(renamed)
            pending.append(made[key])
        return made[key]

    root = bound(top, {})
    uses: dict[Instance, Module] = {}
    while pending:
        uses |= {each: bound(each.module, each.parameters) for each in pending.pop().instances()}
    done: dict[Module, Module] = {}

    def specialised(instance: Instance) -> Instance:
        return replace(instance, module=done[uses[instance]], parameters={})

    for (module,) in components([root], lambda each: [uses[i] for i in each.instances()]):
        done[module] = module.map_instances(specialised)
    return done[root]


def _saturated(build: Builder, amount: Node, width: int) -> Node:
    if amount.width <= width:
        return build.resize(amount, width)
    too_far = build.nonzero(build.slice(amount, width, amount.width - width))
    return build.mux(too_far, build.const(width, -1), build.resize(amount, width))


def _divided(build: Builder, op: Op, a: Node, b: Node, remainders: bool) -> Node:
    if op in _QUOTIENTS and not remainders:
        whole = build.binary(Op.MUL, build.binary(_QUOTIENTS[op], a, b), b)
        result = build.binary(Op.SUB, a, whole)
    else:
        result = build.binary(op, a, b)
    return build.mux(build.nonzero(b), result, a if op in _QUOTIENTS else build.const(a.width, -1))


def _index(build: Builder, address: Node, height: int) -> tuple[Node, Node]:
    """An address at the memory's own width, and whether it was in range."""
    exists = build.const(1, 1)
    if height.bit_length() <= address.width:
        exists = build.binary(Op.ULT, address, build.const(address.width, height))
    return build.resize(address, address_width(height)), exists


def _lower_cell(build: Builder, cell: Cell, sync_resets: bool) -> Cell:
    if isinstance(cell, Memory):
        writes = []
        for write in cell.writes:
            index, exists = _index(build, write.address, cell.height)
            writes.append(replace(write, address=index, enable=build.and_(write.enable, exists)))
        return replace(cell, writes=tuple(writes))
    if not isinstance(cell, Register):
        return cell
    if cell.enable:
        cell = replace(cell, next=build.mux(cell.enable, cell.next, cell.state), enable=None)
    if cell.reset and cell.reset_value and not (cell.async_reset or sync_resets):
        following = build.mux(cell.reset, cell.reset_value, cell.next)
        cell = replace(cell, next=following, reset=None, reset_value=None)
    return cell
