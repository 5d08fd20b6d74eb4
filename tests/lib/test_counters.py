import collections
import random

import pytest

import hwdsl as m
from hwdsl import lib


@pytest.mark.parametrize(("modulus", "init"), [(1, 0), (2, 1), (5, 3), (8, 0)])
def test_counter(simulator, modulus, init):
    sim, rng, count = simulator(lib.Counter(modulus, init)), random.Random(0), init
    for _ in range(80):
        en, clear = rng.random() < 0.8, rng.random() < 0.05
        assert sim(en, clear) == (count, en and count == modulus - 1)
        count = 0 if clear else (count + en) % modulus
    if modulus > 1:
        sim.reset()
        sim.expect(count=init)


@pytest.mark.parametrize("length", [1, 3])
def test_shift_register(simulator, length):
    sim, rng = simulator(lib.ShiftRegister(m.SInt[4], length, init=-2)), random.Random(0)
    stages = collections.deque([-2] * length, length)
    for _ in range(30):
        word, en = rng.randrange(-8, 8), rng.getrandbits(1)
        assert sim(word, en) == (stages[-1], list(stages))
        if en:
            stages.appendleft(word)


class Delays(m.Generator2):
    def __init__(self):
        self.none = lib.ShiftRegister(m.UInt[4], 0)()
        self.two = lib.ShiftRegister(m.UInt[4], 2)()
        self.counter = lib.Counter(4)()

    def __call__(self, x: m.UInt[4]):
        count, _ = self.counter(x == 0)
        return self.none(x, en=1), self.two(x, en=1), count


def test_calls_may_leave_out_inputs_that_have_defaults(simulator):
    sim = simulator(Delays())
    assert [sim(x) for x in (7, 0, 0, 9)] == [(7, 0, 0), (0, 0, 0), (0, 7, 1), (9, 0, 2)]


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lib.Counter(0), "modulus must be 1 or more, not 0"),
        (lambda: lib.Counter(2.5), "modulus must be an int, not 2.5"),
        (lambda: lib.Counter(5, init=5), "init is 5, and this counter goes only to 4"),
        (lambda: lib.ShiftRegister(m.Bit, -1), "length must be 0 or more, not -1"),
    ],
)
def test_a_bad_argument_is_named_with_the_users_line(make, message):
    with pytest.raises(m.HardwareError, match=rf"{message}\n.*test_counters\.py:"):
        make()
