"""Finds a failure's cone of influence: the signals to show in its waveform."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice

from hwdsl.interp.events import Failure
from hwdsl.ir import Assertion, Module, Node, Op
from hwdsl.ir.clocking import clocks_of

from .names import Named

_MOST_NEAREST = 8


class Causes:
    """Of a node's names, it picks those of the instance at `path`, and a register's first."""

    def __init__(self, flat: Module, path: str = "") -> None:
        self._flat = flat
        prefix, cells = f"{path}." if path else "", {cell.name for cell in flat.cells}
        self._named: dict[Node, Named] = {}
        for name in sorted(
            flat.signals, key=lambda n: (not n.startswith(prefix), n.count("."), n not in cells)
        ):
            signal = flat.signals[name]
            leaves = Named(name, signal.shape, path=name).leaves()
            for leaf, node in zip(leaves, signal.nodes, strict=True):
                if node.op is not Op.CONST:
                    self._named.setdefault(node, leaf)
        shapes = {port.name: port.shape for port in flat.ports}
        for node in flat.nodes:
            if node.op is Op.INPUT and not (prefix and node in self._named):
                self._named[node] = Named(node.attr, shapes[node.attr], (node.attr,))
        self._cells = {node: cell for cell in flat.cells for node in cell.results()}

    def conditions(self, failure: Failure | None = None) -> list[Node]:
        """Those of the assertions that could have given `failure`, or of all."""
        return [
            cell.holds
            for cell in self._flat.cells
            if isinstance(cell, Assertion)
            if not failure
            or (cell.message, cell.name, str(cell.loc))
            == (failure.message, failure.path, str(failure.loc))
        ]

    def nodes(self, leaves: Iterable[Named]) -> list[Node]:
        """Those of outputs and signals. A stored binary has none for its outputs."""
        flat = self._flat
        found = (
            flat.signals[leaf.path].nodes[leaf.first]
            if leaf.path is not None
            else flat.outputs.get(leaf.ports[0])
            for leaf in leaves
        )
        return list(filter(None, found))

    def nearest(self, roots: Sequence[Node]) -> list[Named]:
        """The inputs, registers and wide wires that `roots` are worked out from."""
        found = (self._named[node] for node in self._back(roots, False) if self._is_operand(node))
        return list(islice(found, _MOST_NEAREST))

    def behind(self, roots: Sequence[Node], most: int) -> list[Named]:
        """The signals on which `roots` depend, in this cycle or earlier, the nearest first."""
        skipped = set(roots)
        found = (self._named.get(node) for node in self._back(roots, True) if node not in skipped)
        return list(islice((each for each in found if each and each.path is not None), most))

    def _is_operand(self, node: Node) -> bool:
        return node in self._named and (node.width > 1 or not node.args)

    def _back(self, roots: Sequence[Node], all_the_way: bool) -> Iterator[Node]:
        """Breadth first, towards the inputs."""
        pending, seen = deque(dict.fromkeys(roots)), set(roots)
        while pending:
            yield (node := pending.popleft())
            if not all_the_way and self._is_operand(node):
                continue
            sources = node.args
            if all_the_way and (cell := self._cells.get(node)):
                sources = tuple(each for each in cell.operands() if each not in clocks_of(cell))
            pending.extend(dict.fromkeys(each for each in sources if each not in seen))
            seen.update(sources)
