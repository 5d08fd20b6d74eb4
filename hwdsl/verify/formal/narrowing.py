"""Data independence: a data path that treats all its bits alike is proved on one of them.

That is sound only if the data is moved and never looked at, which is checked on the netlist: each
bit is then a copy of one circuit, and two words differ only where one of those copies fails.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import replace

from hwdsl.ir import Builder, Cell, Memory, Node, Op, Register, Scalar, ones, reachable
from hwdsl.ir.ops import BITWISE
from hwdsl.passes import prune

from .power_up import Unset
from .problem import Problem

_BIT = Scalar(1)


def narrowed(problem: Problem, labels: Collection[str]) -> Problem:
    """With the words that these matches compare cut to one bit; unchanged if that is unsound."""
    module = prune(replace(problem.module, signals={}, bundles={}))
    matches = [match for match in problem.matches if match.label in labels]
    outputs = {name for match in matches for name in (match.left, match.right) if name}
    comparisons = {module.outputs[match.left] for match in matches if not match.right}
    sinks = {module.outputs[name] for name in outputs} - comparisons
    if not matches or any(node.op is not Op.EQ for node in comparisons):
        return problem
    holders = {node: cell for cell in module.cells for node in cell.results()}

    def sources(node: Node) -> Sequence[Node]:
        if node in holders:
            return _data_pins(holders[node])
        if node.op is Op.MUX:
            return node.args[1:]
        return node.args[:1] if node.op is Op.READ else node.args if node.op in BITWISE else ()

    data = reachable([*sinks, *(arg for node in comparisons for arg in node.args)], sources)
    width = max(node.width for node in data)
    copies = {node for node in data if _repeated_bit(node)}  # of control bits, and constants
    moved = data - copies
    known = {Op.MUX, Op.READ, Op.INPUT, Op.STATE, Op.ARRAY, *BITWISE}
    if width == 1 or any(n.width != width for n in data) or any(n.op not in known for n in moved):
        return problem
    # What steers the data, and all else, must not depend on it.
    others = [node for name, node in module.outputs.items() if name not in outputs]
    for node in module.nodes:
        if node in moved:
            others += node.args[:1] if node.op is Op.MUX else node.args[1:] * (node.op is Op.READ)
        elif node not in comparisons:
            others += node.args
    for cell in module.cells:
        others += cell.operands() if moved.isdisjoint(cell.results()) else _control_pins(cell)
    if not (moved | comparisons).isdisjoint(others):
        return problem
    memories = [cell for cell in module.cells_of(Memory) if cell.array in data]
    names = {holders[node].name for node in data if node in holders}
    starts = [word for memory in memories for word in memory.init]
    starts += (bits & ones(width) for name, bits in problem.unset.bits.items() if name in names)
    if any(word not in (0, ones(width)) for word in starts):
        return problem

    build, wide, narrow = Builder(), dict[Node, Node](), dict[Node, Node]()
    for node in module.nodes:
        if node in moved or node in comparisons:
            args = tuple(narrow.get(arg, wide[arg]) for arg in node.args)
            if node.op is Op.READ:
                args = args[0], wide[node.args[1]]
            is_state = node.op in (Op.STATE, Op.ARRAY)
            made = build.source(node.op, 1, node.attr) if is_state else None
            wide[node] = narrow[node] = made or build.make(node.op, 1, args, node.attr)
            continue
        wide[node] = build.copy(node, tuple(wide[arg] for arg in node.args))
        if node in copies:
            narrow[node] = wide[node.args[0]] if node.args else build.const(1, node.attr)

    def cut(old: Cell, new: Cell) -> Cell:
        if isinstance(old, Register) and isinstance(new, Register) and old.state in data:
            value = old.reset_value and narrow[old.reset_value]
            next_, init = narrow[old.next], narrow[old.init]
            return replace(new, shape=_BIT, next=next_, init=init, reset_value=value)
        if isinstance(old, Memory) and isinstance(new, Memory) and old.array in data:
            pairs = zip(old.writes, new.writes, strict=True)
            writes = tuple(replace(port, data=narrow[was.data]) for was, port in pairs)
            return replace(new, shape=_BIT, writes=writes, init=tuple(w & 1 for w in old.init))
        return new

    draft = module.remap(wide.__getitem__)
    cut_ports = {node.attr for node in moved if node.op is Op.INPUT} | outputs
    draft = replace(
        draft,
        cells=tuple(map(cut, module.cells, draft.cells)),
        ports=tuple(replace(p, shape=_BIT) if p.name in cut_ports else p for p in module.ports),
        outputs={
            name: narrow.get(n, wide[n]) if name in outputs else wide[n]
            for name, n in module.outputs.items()
        },
    )
    pairs = {a: b for a, b in problem.unset.copies.items() if names.isdisjoint((a, b))}
    return replace(problem, module=build.finish(draft), unset=Unset(problem.unset.bits, pairs))


def _repeated_bit(node: Node) -> bool:
    if node.op is Op.CONST:
        return node.attr in (0, ones(node.width))
    is_copy = node.op in (Op.SEXT, Op.CONCAT) and len(set(node.args)) == 1
    return is_copy and node.args[0].width == 1


def _data_pins(cell: Cell) -> list[Node]:
    if isinstance(cell, Register):
        return [*filter(None, (cell.next, cell.init, cell.reset_value))]
    return [port.data for port in cell.writes] if isinstance(cell, Memory) else []


def _control_pins(cell: Cell) -> list[Node]:
    if isinstance(cell, Register):
        return [*filter(None, (cell.clock, cell.enable, cell.reset))]
    ports = cell.writes if isinstance(cell, Memory) else ()
    return [node for port in ports for node in (port.clock, port.enable, port.address)]
