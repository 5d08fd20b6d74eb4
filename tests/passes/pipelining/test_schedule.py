"""The scheduler and its minimum cut, against trying every choice."""

import itertools
import random

import pytest

from hwdsl.passes.pipelining import Dataflow, Schedule, scheduled, stateless_logic
from hwdsl.passes.pipelining.closure import Closure
from tests.support.netlists import random_module


@pytest.mark.parametrize("seed", range(60))
def test_the_closure_is_the_smallest_of_the_heaviest(seed):
    rng = random.Random(seed)
    weights = [rng.randint(-6, 6) for _ in range(8)]
    closure, edges = Closure(weights), []
    for _ in range(3):  # each solution goes on from the last
        for _ in range(4):
            edges.append(rng.sample(range(8), 2))
            closure.force(*edges[-1])
        subsets = (set(each) for n in range(9) for each in itertools.combinations(range(8), n))
        closed = (each for each in subsets if all(b in each for a, b in edges if a in each))
        assert closure.solve() == max(closed, key=lambda each: sum(weights[v] for v in each))


def random_flow(seed, ops):
    module = random_module(seed, ops=ops, inputs=3, outputs=2, registers=0, widths=(1, 3, 8, 13))
    return Dataflow(stateless_logic(module), {})


def every_schedule(flow, count):
    partial = [[]]
    for node, operands in zip(flow.nodes, flow.operands, strict=True):
        partial = [
            [*stages, stage]
            for stages in partial
            for stage in range(max((stages[v] for v in operands), default=0), count)
            if node.args or stage == 0
        ]
    return partial


def cost(flow, count, stages):
    """The longest path within a stage, and how many bits cross a boundary."""

    def longest(vertex):
        inside = [longest(v) for v in flow.operands[vertex] if stages[v] == stages[vertex]]
        return flow.delays[vertex] + max(inside, default=0)

    bits = 0
    for boundary in range(count):
        later = [node for node, stage in zip(flow.nodes, stages, strict=True) if stage > boundary]
        read = [*flow.module.outputs.values(), *(arg for node in later for arg in node.args)]
        bits += sum(stages[flow.vertex[node]] <= boundary for node, _ in flow.sources_of(read))
    return max(map(longest, range(len(stages)))), bits


@pytest.mark.parametrize("seed", range(40))
def test_the_period_is_the_shortest_and_then_the_bits_are_fewest(seed):
    flow, count = random_flow(seed, ops=7), 2 + seed % 3
    best = min(cost(flow, count, stages) for stages in every_schedule(flow, count))
    found = scheduled(flow, count)
    assert cost(flow, count, found.stages) == best
    assert (max(found.arrivals()), found.register_bits()) == best


def test_a_search_that_is_cut_short_keeps_the_period(monkeypatch):
    for seed in range(10):
        flow = random_flow(seed, ops=80)
        best = scheduled(flow, 4)
        with monkeypatch.context() as patch:
            patch.setattr("hwdsl.passes.pipelining.schedule.MOST_WORK", 1)
            stages = scheduled(flow, 4).stages
        assert all(stages[v] <= stages[w] < 4 for v, users in enumerate(flow.users) for w in users)
        assert max(Schedule(flow, 4, stages).arrivals()) == max(best.arrivals())
