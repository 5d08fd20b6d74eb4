import pytest

from examples.counter import Counter


@pytest.mark.parametrize("modulus", [2, 10])
def test_counts_enabled_cycles_and_wraps(simulator, modulus):
    sim = simulator(Counter(modulus))
    count = 0
    for en in [1, 1, 0, 1] * modulus:
        assert sim(en=en) == (count, en and count == modulus - 1)
        count = (count + en) % modulus


def test_reset_clears_it(simulator):
    sim = simulator(Counter(10))
    sim.poke(en=1)
    sim.step(7)
    sim.expect(count=7)
    sim.reset()
    sim.expect(count=0)
