"""Gives each op a stage: first for the shortest period, and then for the fewest register bits.

Both the order of ops and the period are difference constraints on stages, and the count of bits is
L-convex in them. So steepest descent from the earliest schedule reaches the optimum, and each step
is a minimum cut: which ops, moved one stage later together, save the most bits.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from .closure import Closure
from .dataflow import Dataflow, Net

# The search for fewer bits stops after this many steps, which take some seconds. A count and not a
# clock, so that every machine builds the same circuit.
MOST_WORK = 20_000_000


@dataclass(frozen=True)
class Schedule:
    """A stage is logic and then registers. Inputs are in stage 0, and outputs follow the last."""

    flow: Dataflow
    count: int
    stages: Sequence[int]  # of each vertex

    def last_use(self, net: Net) -> int:
        return self.count if net.is_output else max([self.stages[each] for each in net.readers])

    def register_bits(self) -> int:
        return sum(
            len(net.bits) * (self.last_use(net) - self.stages[net.source]) for net in self.flow.nets
        )

    def cuts(self) -> list[dict[int, list[int]]]:
        """For each stage, the bits of each vertex that are registered at its end."""
        cuts: list[dict[int, list[int]]] = [{} for _ in range(self.count)]
        for net in self.flow.nets:
            for stage in range(self.stages[net.source], self.last_use(net)):
                cuts[stage].setdefault(net.source, []).extend(net.bits)
        return [{vertex: sorted(bits) for vertex, bits in cut.items()} for cut in cuts]

    def arrivals(self) -> list[int]:
        """When each vertex's value is ready, from the start of its stage."""
        times: list[int] = []
        for stage, operands, delay in zip(
            self.stages, self.flow.operands, self.flow.delays, strict=True
        ):
            ready = [times[each] for each in operands if self.stages[each] == stage]
            times.append(max(ready, default=0) + delay)
        return times


def scheduled(flow: Dataflow, count: int) -> Schedule:
    """The fastest schedule in `count` stages, and of those the one with the fewest bits."""
    period, size = _shortest_period(flow, count), len(flow.nodes)
    from_end = _packed(flow.delays, flow.users, reversed(range(size)), period, [0] * size)
    latest = [
        count - 1 - each if node.args else 0
        for node, each in zip(flow.nodes, from_end, strict=True)
    ]
    best, work = Schedule(flow, count, _earliest(flow, period, [0] * size)), 0
    apart: list[tuple[int, int]] = []
    while work < MOST_WORK:
        moved, spent = _descend(best, period, latest, apart, MOST_WORK - work)
        if moved.register_bits() >= best.register_bits():
            break
        best, work = moved, work + spent
    return best


def _shortest_period(flow: Dataflow, count: int) -> int:
    low, high = max(flow.delays, default=0), sum(flow.delays)
    while low < high:
        middle = (low + high) // 2
        if max(_earliest(flow, middle, [0] * len(flow.nodes))) < count:
            high = middle
        else:
            low = middle + 1
    return low


def _earliest(flow: Dataflow, period: int, least: Sequence[int]) -> list[int]:
    return _packed(flow.delays, flow.operands, range(len(least)), period, least)


def _packed(
    delays: Sequence[int],
    before: Sequence[Sequence[int]],
    order: Iterable[int],
    period: int,
    least: Sequence[int],
) -> list[int]:
    """Puts each vertex in the first stage, from its `least`, that it fits in."""
    ends = [(0, 0)] * len(delays)
    for vertex in order:
        stage, time = max([(least[vertex], 0), *[ends[each] for each in before[vertex]]])
        time += delays[vertex]
        ends[vertex] = (stage, time) if time <= period else (stage + 1, delays[vertex])
    return [stage for stage, _ in ends]


def _descend(
    now: Schedule, period: int, latest: Sequence[int], apart: list[tuple[int, int]], budget: int
) -> tuple[Schedule, int]:
    """One step of the descent, and the work that it took.

    `apart` has pairs that are too far from each other to share a stage. All such pairs would be
    quadratic in number, so only those that a trial runs into are added.
    """
    flow, stages = now.flow, now.stages
    is_free = [stage < limit for stage, limit in zip(stages, latest, strict=True)]
    weights, forced = [0] * len(stages), []
    for net in flow.nets:
        weights[net.source] += len(net.bits) * is_free[net.source]
        last = now.last_use(net)
        if readers := [each for each in net.readers if stages[each] == last and is_free[each]]:
            if len(readers) == 1:
                weights[readers[0]] -= len(net.bits)
            else:  # one more register serves them all
                forced += [(each, len(weights)) for each in readers]
                weights.append(-len(net.bits))
    for vertex, users in enumerate(flow.users):
        forced += [(vertex, each) for each in users if stages[each] == stages[vertex]]
    forced += [(first, second) for first, second in apart if stages[second] == stages[first] + 1]
    closure, work = Closure(weights), 0
    while True:
        for first, second in forced:
            if is_free[first]:
                closure.force(first, second)
        chosen = closure.solve()
        trial = [stage + (vertex in chosen) for vertex, stage in enumerate(stages)]
        forced = list(_slow_paths(Schedule(flow, now.count, trial), period))
        apart += forced
        work += 4 * (len(stages) + len(flow.nets))
        if not forced or work + closure.work > budget:
            return Schedule(flow, now.count, _earliest(flow, period, trial)), work + closure.work


def _slow_paths(trial: Schedule, period: int) -> Iterator[tuple[int, int]]:
    """The ends of a path within one stage, for each vertex that is ready too late."""
    flow, stages, times = trial.flow, trial.stages, trial.arrivals()
    for last, time in enumerate(times):
        if time > period:
            first, length = last, flow.delays[last]
            while length <= period:
                operands = [each for each in flow.operands[first] if stages[each] == stages[last]]
                first = max(operands, key=times.__getitem__)
                length += flow.delays[first]
            yield first, last
