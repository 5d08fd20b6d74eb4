"""What `hwdsl info` prints: a design's ports, its hierarchy and its ops."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from hwdsl import ir
from hwdsl.externalize.adapter import swap_of
from hwdsl.externalize.arguments import Arguments
from hwdsl.ir.ops import SOURCES


class _Totals(NamedTuple):
    """Of a module and all that is inside it."""

    ops: Counter[str]
    register_bits: int
    memory_bits: int


def summary(top: ir.Module, depth: int | None) -> str:
    totals: dict[ir.Module, _Totals] = {}
    for module in ir.hierarchy(top):
        totals[module] = _totals(module, [totals[each.module] for each in module.instances()])
    ports = [(port.name, port.direction, port.shape) for port in top.ports]
    tree = [
        (label, _title(module), totals[module].ops.total(), *totals[module][1:])
        for label, module in _tree(top, depth)
    ]
    tables: dict[Sequence[str], Sequence[Sequence[object]]] = {
        ("Port", "Direction", "Type"): ports,
        ("Instance", "Circuit", "Ops", "Register bits", "Memory bits"): tree,
        ("Op", "Count"): totals[top].ops.most_common(),
    }
    return "\n".join(table(heads, rows) for heads, rows in tables.items() if rows)


def table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Columns, with numbers to the right."""
    rows = list(rows)
    sides = [">" if isinstance(each, int) else "<" for each in (rows or [heads])[0]]
    texts = [[f"{x:,}" if isinstance(x, int) else str(x) for x in row] for row in [heads, *rows]]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    formats = [f"{side}{width}" for side, width in zip(sides, widths, strict=True)]
    return "".join("  ".join(map(format, row, formats)).rstrip() + "\n" for row in texts)


def _totals(module: ir.Module, inside: list[_Totals]) -> _Totals:
    ops = Counter(node.op.name.lower() for node in module.nodes if node.op not in SOURCES)
    for each in inside:
        ops += each.ops
    registers, memories = module.cells_of(ir.Register), module.cells_of(ir.Memory)
    bits = sum(cell.state.width for cell in registers) + sum(each.register_bits for each in inside)
    stored = sum(cell.array.width * cell.height for cell in memories)
    return _Totals(ops, bits, stored + sum(each.memory_bits for each in inside))


def _tree(top: ir.Module, depth: int | None) -> Iterator[tuple[str, ir.Module]]:
    """A circuit is opened only where it first appears, so the list grows as the source does."""
    pending, opened = [(0, "(top)", top)], set()
    while pending:
        level, name, module = pending.pop()
        inside = [] if swap_of(module) else list(module.instances())
        if inside and (module in opened or level == depth):
            name, inside = f"{name} ...", []
        elif inside:
            opened.add(module)
        yield "  " * level + name, module
        pending += [(level + 1, each.name, each.module) for each in reversed(inside)]


def _title(module: ir.Module) -> str:
    if swap := swap_of(module):
        return f"{_title(swap.foreign)}, for {swap.default.name}"
    if module.foreign:
        return f"{module.name} (foreign)"
    given = module.origin.arguments if module.origin else {}
    title = repr(Arguments(module, {key: each for key, each in given.items() if each is not None}))
    return title if len(title) <= 60 else f"{title[:56]}...)"
