import random

import pytest

import hwdsl as m
from hwdsl import lib


def first_from(start, requests, n):
    return next((i % n for i in range(start, start + n) if requests >> i % n & 1), None)


def test_priority_arbiter(simulator):
    sim = simulator(lib.PriorityArbiter(4))
    assert [sim(requests) for requests in range(16)] == [x & -x for x in range(16)]


@pytest.mark.parametrize("n", [1, 2, 5])
def test_round_robin_arbiter(simulator, n):
    sim, rng, first = simulator(lib.RoundRobinArbiter(n)), random.Random(0), 0
    for _ in range(150):
        requests, taken = rng.getrandbits(n), rng.getrandbits(1)
        winner = first_from(first, requests, n)
        assert sim(requests, taken) == (0 if winner is None else 1 << winner)
        first = first if winner is None else winner + taken


@pytest.mark.parametrize("n", [1, 3])
@pytest.mark.parametrize("round_robin", [True, False])
def test_stream_arbiter_holds_its_offer_and_serves_in_order(simulator, n, round_robin):
    sim, rng = simulator(lib.StreamArbiter(m.UInt[8], n, round_robin)), random.Random(0)
    waiting, first = {}, 0
    for _ in range(120):
        waiting = {i: rng.getrandbits(8) for i in range(n) if rng.random() < 0.3} | waiting
        ready = rng.random() < 0.6
        for i in range(n):
            sim.poke({f"I_{i}_valid": i in waiting, f"I_{i}_data": waiting.get(i, 0)})
        sim.poke(O_ready=ready)
        winner = first_from(first, sum(1 << i for i in waiting), n)
        sim.expect({f"I_{i}_ready": ready and i == winner for i in range(n)}, O_valid=bool(waiting))
        if waiting:
            sim.expect(O_data=waiting[winner], chosen=winner)
            first = winner
            if ready:
                del waiting[winner]
                first = winner + 1 if round_robin else 0
        sim.step()
