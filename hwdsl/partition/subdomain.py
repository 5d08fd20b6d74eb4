"""One rank's view of a design: its own cells, and as much of other ranks' as it needs.

Only state ever crosses a cut. Logic that leads from another rank's state to this one's is
recomputed here, so no value is a cycle late and a cycle needs no order among the ranks.

Outputs are the exception. One may well read every tile, and its rank would then hold them all, so
each instance's *results* are worked out by its owner, and sent when somebody looks.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hwdsl.ir import (
    Cell,
    InlineVerilog,
    Instance,
    Memory,
    Module,
    Node,
    Op,
    Register,
    Scalar,
    Signal,
)
from hwdsl.passes import link
from hwdsl.passes.flatten import copy_nodes, dotted, port_signals

from .placement import Placement

Stateful = Register | Memory
Position = tuple[int, ...]  # sorts cells as flattening the whole design would
RESULT = "@result."  # starts the name of an output at its owner, and of a register elsewhere


class Reach(NamedTuple):
    """What some cells need of the others, to run for `depth` cycles with no exchange."""

    # How many cycles a change in each takes to arrive. Those nearer than `depth` are recomputed.
    distance: dict[Stateful, int]
    watched: list[Stateful]  # what outputs and named signals read, beyond a distance of 1
    nodes: set[Node]  # the logic that each cycle evaluates


@dataclass(frozen=True)
class Subdomain:
    """`module` is flat. Of the outputs and signals, it has those that this rank answers for."""

    rank: int
    depth: int
    module: Module
    owners: Mapping[Cell, int]
    positions: Mapping[Cell, Position]
    reach: Reach

    def own_cells(self) -> list[Cell]:
        return [cell for cell in self.module.cells if self.owners[cell] == self.rank]


def reach(
    own: Iterable[Cell],
    shown: Iterable[Node],
    depth: int,
    remote_cell: Callable[[Node], Stateful | None],
    operands: Callable[[Node], Sequence[Node]] = lambda node: node.args,
) -> Reach:
    """`remote_cell` gives the cell of a node that is another rank's state."""
    observed = list(_walk(shown, set(), operands))
    # A latch remembers, so it cannot wait until somebody looks at it.
    frontier = [node for node in observed if node.op is Op.LATCH]
    frontier += (node for cell in own for node in cell.operands())
    nodes: set[Node] = set()
    distance: dict[Stateful, int] = {}
    for cycles in range(1, depth + 1):
        found = list(filter(None, map(remote_cell, _walk(frontier, nodes, operands))))
        distance.update(dict.fromkeys(found, cycles))
        frontier = [node for cell in found for node in cell.operands()]
    watched = [cell for cell in map(remote_cell, observed) if cell and distance.get(cell) != 1]
    return Reach(distance, watched, nodes)


def shown_nodes(outputs: Mapping[str, Node], signals: Mapping[str, Signal]) -> list[Node]:
    return [*outputs.values(), *(node for signal in signals.values() for node in signal.nodes)]


def subdomain_of(placement: Placement, rank: int, depth: int) -> Subdomain:
    skeleton, flattener = placement.skeleton, _LazyFlattener(placement)
    node_rank = _node_ranks(placement)
    outputs = {name: n for name, n in skeleton.outputs.items() if node_rank.get(n, 0) == rank}
    signals = {
        name: signal
        for name, signal in skeleton.signals.items()
        if next((node_rank[node] for node in signal.nodes if node in node_rank), 0) == rank
    }
    lent = flattener.borrowing(rank, shown_nodes(outputs, signals))
    outputs = {name: lent(node) for name, node in outputs.items()} | flattener.results(rank)
    signals = {name: Signal(s.shape, tuple(map(lent, s.nodes))) for name, s in signals.items()}
    own = flattener.open_all(rank, signals)
    others = flattener.others(rank, own, shown_nodes(outputs, signals), depth)

    cells = [*own, *others.values()]
    origins = [flattener.origins[cell] for cell in (*own, *others)]
    draft = replace(skeleton, outputs=outputs, signals=signals, cells=tuple(cells), origin=None)
    module = link(draft, flattener.drivers)
    owners = {cell: owner for cell, (owner, _) in zip(module.cells, origins, strict=True)}
    positions = {cell: at for cell, (_, at) in zip(module.cells, origins, strict=True)}
    # Once more, since folding may have cut some ties.
    remote_cells = {c.results()[0]: c for c in module.cells[len(own) :] if isinstance(c, Stateful)}
    shown = shown_nodes(module.outputs, module.signals)
    needed = reach(module.cells[: len(own)], shown, depth, remote_cells.get)
    return Subdomain(rank, depth, module, owners, positions, needed)


def _walk(
    roots: Iterable[Node], seen: set[Node], operands: Callable[[Node], Sequence[Node]]
) -> Iterator[Node]:
    """The nodes that `roots` read and that are not yet in `seen`."""
    pending = list(roots)
    while pending:
        node = pending.pop()
        if node not in seen:
            seen.add(node)
            pending += operands(node)
            yield node


def _node_ranks(placement: Placement) -> dict[Node, int]:
    """For each node of the skeleton that depends on a cell, the rank of one such cell."""
    cells = zip(placement.skeleton.cells, placement.ranks, strict=True)
    node_rank = {node: rank for cell, rank in cells for node in cell.results()}
    for node in placement.skeleton.nodes:
        for arg in node.args:
            if arg in node_rank:
                node_rank.setdefault(node, node_rank[arg])
    return node_rank


class _LazyFlattener:
    """Inlines the instances of a skeleton, each only when a walk gets to it."""

    def __init__(self, placement: Placement) -> None:
        self.skeleton = placement.skeleton
        self.drivers: dict[Node, Node] = {}
        self.origins: dict[Cell, tuple[int, Position]] = {}
        self._makers: dict[Node, Cell] = {}
        for index, cell in enumerate(self.skeleton.cells):
            self._note(cell, placement.ranks[index], (index,))

    def results(self, rank: int) -> dict[str, Node]:
        return {
            self._result_name(cell, port): node
            for cell in self.skeleton.instances()
            if self.origins[cell][0] == rank
            for port, node in cell.outputs.items()
        }

    def borrowing(self, rank: int, shown: list[Node]) -> Callable[[Node], Node]:
        """Maps these nodes to copies that read other ranks' results from registers."""
        reached = set(_walk(shown, set(), lambda node: () if node.op is Op.LATCH else node.args))
        new: dict[Node, Node] = {}
        for cell in self.skeleton.instances():
            for port, node in cell.outputs.items() if self.origins[cell][0] != rank else ():
                if node in reached:
                    new[node] = state = Node(Op.STATE, node.width)
                    name, shape = self._result_name(cell, port), Scalar(node.width)
                    never, zero = (Node(Op.CONST, width, attr=0) for width in (1, node.width))
                    self._note(
                        Register(name, shape, state, state, never, zero), *self.origins[cell]
                    )
        for node in self.skeleton.nodes:
            if node in reached and node.op is not Op.LATCH and not new.keys().isdisjoint(node.args):
                args = tuple(new.get(arg, arg) for arg in node.args)
                new[node] = Node(node.op, node.width, args, node.attr, node.loc)
        return lambda node: new.get(node, node)

    def _result_name(self, instance: Instance, port: str) -> str:
        return f"{RESULT}{self.origins[instance][1][0]}.{port}"

    def open_all(self, rank: int, signals: dict[str, Signal]) -> list[Cell]:
        """Every cell of a rank, in order. Their names are added to `signals`."""
        cells: list[Cell] = []
        pending = [cell for cell in reversed(self.skeleton.cells) if self.origins[cell][0] == rank]
        while pending:
            cell = pending.pop()
            if isinstance(cell, Instance):
                inner, names = self._open(cell)
                pending += reversed(inner)
                for name, signal in (port_signals(cell) | dict(names)).items():
                    if (path := dotted(cell.name, name)) not in self.skeleton.signals:
                        signals.setdefault(path, signal)
            elif not isinstance(cell, InlineVerilog):
                cells.append(cell)
        return cells

    def others(
        self, rank: int, own: list[Cell], shown: list[Node], depth: int
    ) -> dict[Stateful, Stateful]:
        """The other ranks' cells within reach, each with what of it is to be linked."""

        def remote_cell(node: Node) -> Stateful | None:
            cell = self._makers.get(node)
            return cell if isinstance(cell, Stateful) and self.origins[cell][0] != rank else None

        found = reach(own, shown, depth, remote_cell, self._operands)
        kept = {cell: cell for cell, cycles in found.distance.items() if cycles < depth}
        pending, seen = [*found.distance, *found.watched], found.nodes
        while pending:
            if (cell := pending.pop()) not in kept:
                kept[cell] = _at_rest(cell)
                reached = _walk(kept[cell].operands(), seen, self._operands)
                pending += filter(None, map(remote_cell, reached))
        return {cell: kept[cell] for cell in sorted(kept, key=lambda each: self.origins[each][1])}

    def _note(self, cell: Cell, rank: int, position: Position) -> None:
        self.origins[cell] = rank, position
        self._makers.update(dict.fromkeys(cell.results(), cell))

    def _open(self, instance: Instance) -> tuple[list[Cell], Mapping[str, Signal]]:
        rank, position = self.origins[instance]
        body = instance.module.remap(copy_nodes(instance).__getitem__)
        self.drivers.update((instance.outputs[name], node) for name, node in body.outputs.items())
        cells = [replace(cell, name=dotted(instance.name, cell.name)) for cell in body.cells]
        for index, cell in enumerate(cells):
            self._note(cell, rank, (*position, index))
        return cells, body.signals

    def _operands(self, node: Node) -> Sequence[Node]:
        if node.op is not Op.RESULT:
            return node.args
        if node not in self.drivers:
            instance = self._makers[node]
            assert isinstance(instance, Instance)
            self._open(instance)
        return (self.drivers[node],)


def _at_rest(cell: Stateful) -> Stateful:
    """A cell that no clock reaches. An asynchronous reset still does: it needs no message."""

    def zero(node: Node) -> Node:
        return Node(Op.CONST, node.width, attr=0)

    if isinstance(cell, Memory):
        return replace(cell, writes=tuple(port.remap(zero) for port in cell.writes))
    idle = replace(cell, next=cell.state, clock=zero(cell.clock), enable=None)
    return idle if cell.async_reset else replace(idle, reset=None, reset_value=None)
