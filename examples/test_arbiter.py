import random

import pytest

from examples.arbiter import RoundRobin


@pytest.mark.parametrize("n", [1, 5])
def test_grants_go_round(simulator, n):
    sim, rng = simulator(RoundRobin(n)), random.Random(n)
    last = n - 1
    for _ in range(200):
        requests = rng.getrandbits(n)
        in_turn = [(last + step) % n for step in range(1, n + 1)]
        waiting = [index for index in in_turn if requests >> index & 1]
        assert sim(requests=requests) == (1 << waiting[0] if waiting else 0)
        last = waiting[0] if waiting else last
