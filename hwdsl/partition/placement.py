"""Decides which rank owns each instance, without flattening more of the design than it must.

Instances too large to share out whole are inlined. That leaves a *skeleton*: a module whose cells
are the units to be placed, with some glue logic between them.
"""

from __future__ import annotations

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, compress, cycle

from hwdsl.ir import Cell, Instance, Memory, Module, Node, Op, Register, hierarchy
from hwdsl.ir.errors import LimitError, ToolError, UnsupportedError
from hwdsl.passes import bind_parameters, flatten
from hwdsl.passes.flatten import MOST_FLAT_NODES

from .grid import Grid, chosen_rank

# The largest unit, as a share of one rank's load. A finer grain is tried if the last was uneven.
_GRAINS = (1.0, 1 / 4, 1 / 16)
_TOLERATED_IMBALANCE = 1.12
# Runs of neighbours in the source share vector code, which is worth some more cut bits.
_BONUS_FOR_ORDER = 1.1


@dataclass(frozen=True)
class Placement:
    skeleton: Module
    ranks: Sequence[int]  # for each of its cells


def count_ops(nodes: Iterable[Node]) -> int:
    return sum(1 for node in nodes if node.args)


class Placer:
    """Places one design, on any number of meshes."""

    def __init__(self, top: Module) -> None:
        self.top = bind_parameters(top)
        self.ops: dict[Module, int] = {}
        self._graphs: dict[frozenset[Module], _Graph] = {}
        for module in hierarchy(self.top):
            self.ops[module] = count_ops(module.nodes) + sum(map(self.weight, module.cells))

    def weight(self, cell: Cell) -> int:
        if isinstance(cell, Instance) and cell.module.foreign:
            raise UnsupportedError(
                f"cannot simulate {cell.name}: its module {cell.module.name} has no body",
                "Give it Verilog sources, or use a circuit in its place.",
                [cell.loc],
            )
        return self.ops[cell.module] if isinstance(cell, Instance) else 1

    def place(self, mesh: Grid) -> Placement:
        if self.ops[self.top] > MOST_FLAT_NODES * mesh.size:
            raise LimitError(
                f"on {mesh}, {self.top.name} has more than {MOST_FLAT_NODES:,} ops for each rank",
                "Use more ranks, or a smaller version.",
            )
        return self._as_chosen(mesh) if mesh.place else self.balanced(mesh.size)

    def balanced(self, size: int) -> Placement:
        if size == 1:
            return Placement(self.top, [0] * len(self.top.cells))
        tried: list[tuple[float, Placement]] = []
        for grain in _GRAINS:
            largest = grain * self.ops[self.top] / size
            graph = self._graph(frozenset(m for m, ops in self.ops.items() if ops > largest))
            ranks = graph.divide(size)
            tried.append((graph.imbalance(ranks, size), Placement(graph.skeleton, ranks)))
            if tried[-1][0] <= _TOLERATED_IMBALANCE:
                break
        return min(tried, key=lambda each: each[0])[1]

    def _graph(self, opened: frozenset[Module]) -> _Graph:
        if opened not in self._graphs:
            skeleton = flatten(self.top, lambda instance: instance.module in opened)
            self._graphs[opened] = _Graph(skeleton, list(map(self.weight, skeleton.cells)))
        return self._graphs[opened]

    def _as_chosen(self, mesh: Grid) -> Placement:
        chosen: dict[str, int] = {}
        opened: set[str] = set()
        pending: deque[tuple[tuple[str, ...], Module]] = deque([((), self.top)])
        while pending:
            parents, module = pending.popleft()
            for cell in module.cells:
                if cell.name and isinstance(cell, Instance | Register | Memory):
                    path = ".".join([*parents[-1:], cell.name])
                    if (rank := chosen_rank(mesh, path)) is not None:
                        chosen[path] = rank
                        opened.update(parents)
                    elif isinstance(cell, Instance):
                        pending.append(((*parents, path), cell.module))
        skeleton = flatten(self.top, lambda instance: instance.name in opened)
        graph = _Graph(skeleton, list(map(self.weight, skeleton.cells)))
        return Placement(skeleton, graph.complete([chosen.get(c.name) for c in skeleton.cells]))


class _Graph:
    """A vertex for each cell of a skeleton, and on each edge the bits that pass between two."""

    def __init__(self, skeleton: Module, weights: list[int]) -> None:
        self.skeleton, self.weights = skeleton, weights
        self.edges: list[Counter[int]] = [Counter() for _ in weights]
        # Glue logic counts as part of one of the cells that read it.
        vertex = {node: at for at, cell in enumerate(skeleton.cells) for node in cell.results()}
        uses: dict[tuple[Node, int], None] = {}

        def use(nodes: Iterable[Node], user: int) -> None:
            for node in nodes:
                if node.op not in (Op.CONST, Op.INPUT) and vertex.setdefault(node, user) != user:
                    uses[node, user] = None

        for index, cell in enumerate(skeleton.cells):
            use(cell.operands(), index)
        for node in reversed(skeleton.nodes):
            if node.args and node in vertex:
                weights[vertex[node]] += 1
                use(node.args, vertex[node])
        for node, user in uses:
            self.edges[user][vertex[node]] += node.width or 1
            self.edges[vertex[node]][user] += node.width or 1

    def divide(self, size: int) -> list[int]:
        """The better of runs in source order, and what METIS finds."""
        total = sum(self.weights) + 1
        ends = zip(accumulate(self.weights), self.weights, strict=True)
        runs = [(2 * end - weight) * size // (2 * total) for end, weight in ends]
        found = self._bisected(size)

        def cost(ranks: list[int], bonus: float) -> tuple[float, float]:
            return max(self.imbalance(ranks, size), 1.03), self.cut(ranks) / bonus

        return runs if cost(runs, _BONUS_FOR_ORDER) <= cost(found, 1) else found

    def imbalance(self, ranks: Sequence[int], size: int) -> float:
        """The largest load, as a multiple of the mean."""
        loads = [0] * size
        for rank, weight in zip(ranks, self.weights, strict=True):
            loads[rank] += weight
        return max(loads) * size / (sum(loads) or 1)

    def cut(self, ranks: Sequence[int]) -> int:
        pairs = ((a, b, bits) for a, edges in enumerate(self.edges) for b, bits in edges.items())
        return sum(bits for a, b, bits in pairs if ranks[a] < ranks[b])

    def complete(self, chosen: list[int | None]) -> list[int]:
        """Each cell with no rank joins the nearest that has one, or else rank 0."""
        pending = deque(index for index, rank in enumerate(chosen) if rank is not None)
        while pending:
            index = pending.popleft()
            for other in self.edges[index]:
                if chosen[other] is None:
                    pull: Counter[int | None] = Counter()
                    for neighbour, bits in self.edges[other].items():
                        pull[chosen[neighbour]] += bits
                    del pull[None]
                    chosen[other] = pull.most_common(1)[0][0]
                    pending.append(other)
        return [rank or 0 for rank in chosen]

    def _bisected(self, size: int) -> list[int]:
        """Halves over and over. METIS can too, but prints complaints if a half comes out empty."""
        ranks = [0] * len(self.weights)
        pending = [(list(range(len(ranks))), range(size))]
        while pending:
            vertices, free = pending.pop()
            if len(free) == 1 or len(vertices) <= len(free):
                for vertex, rank in zip(vertices, cycle(free)):
                    ranks[vertex] = rank
                continue
            halves = free[: len(free) // 2], free[len(free) // 2 :]
            sides = self._halve(vertices, len(halves[0]) / len(free))
            for side, half in enumerate(halves):
                pending.append((list(compress(vertices, (x == side for x in sides))), half))
        return ranks

    def _halve(self, vertices: list[int], share: float) -> list[int]:
        try:
            import pymetis
        except ImportError:
            raise ToolError("placing a design needs pymetis: pip install 'hwdsl[mpi]'") from None
        number = {vertex: index for index, vertex in enumerate(vertices)}
        edges = [
            {number[other]: bits for other, bits in self.edges[vertex].items() if other in number}
            for vertex in vertices
        ]
        found = pymetis.part_graph(
            2,
            pymetis.CSRAdjacency([0, *accumulate(map(len, edges))], list(chain(*edges))),
            vweights=[self.weights[vertex] or 1 for vertex in vertices],
            eweights=[bits for each in edges for bits in each.values()] or None,
            tpwgts=[share, 1 - share],
            options=pymetis.Options(seed=1, ncuts=4, ufactor=10),
        )
        return list(found.vertex_part)
