"""The maximum-weight closure of a graph, by a minimum cut (Picard; Dinic's maximum flow)."""

from __future__ import annotations

from collections.abc import Sequence

_UNBOUNDED = 1 << 60


class Closure:
    """Chooses vertices for the most weight, where choosing one may force another.

    More may be forced after a solution, and the next goes on from the flow that was found.
    """

    def __init__(self, weights: Sequence[int]) -> None:
        self.work = 0  # how many edges have been looked at
        self._source, self._sink = len(weights), len(weights) + 1
        self._edges: list[list[int]] = [[] for _ in range(len(weights) + 2)]
        self._head: list[int] = []  # edge `e ^ 1` is the reverse of `e`
        self._room: list[int] = []
        for vertex, weight in enumerate(weights):
            if weight > 0:
                self._connect(self._source, vertex, weight)
            elif weight < 0:
                self._connect(vertex, self._sink, -weight)

    def force(self, chosen: int, forced: int) -> None:
        self._connect(chosen, forced, _UNBOUNDED)

    def solve(self) -> set[int]:
        """The smallest of the best choices."""
        while self._sink in (level := self._levels()):
            self._saturate(level)
        return level.keys() - {self._source}

    def _connect(self, tail: int, head: int, room: int) -> None:
        self._edges[tail].append(len(self._head))
        self._edges[head].append(len(self._head) + 1)
        self._head += (head, tail)
        self._room += (room, 0)

    def _levels(self) -> dict[int, int]:
        """The distance from the source of each vertex that more flow can reach."""
        head, room = self._head, self._room
        level, queue = {self._source: 0}, [self._source]
        for vertex in queue:
            self.work += len(self._edges[vertex])
            for edge in self._edges[vertex]:
                if room[edge] and head[edge] not in level:
                    level[head[edge]] = level[vertex] + 1
                    if head[edge] != self._sink:
                        queue.append(head[edge])
        return level

    def _saturate(self, level: dict[int, int]) -> None:
        """Fills every path that goes up a level at each edge, and then to the sink."""
        head, room, sink = self._head, self._room, self._sink
        untried = {vertex: list(self._edges[vertex]) for vertex in level}
        path: list[int] = []
        while True:
            vertex = head[path[-1]] if path else self._source
            if vertex == sink:
                flow = min([room[edge] for edge in path])
                for edge in path:
                    room[edge] -= flow
                    room[edge ^ 1] += flow
                self.work += len(path)
                del path[[room[edge] for edge in path].index(0) :]
                continue
            edges, above = untried[vertex], level[vertex] + 1
            while edges:
                to = head[edges[-1]]
                if room[edges[-1]] and (to == sink or (level.get(to) == above and untried[to])):
                    path.append(edges[-1])
                    break
                edges.pop()
            else:
                if not path:
                    return
                path.pop()
