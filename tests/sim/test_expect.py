"""`expect` and the stimulus around it pass nothing that was not checked."""

import numpy as np
import pytest

import hwdsl as m
from hwdsl.interp import Listener
from tests.support.machines import machine
from tests.support.variants import open_variant

U8 = m.UInt[8]


@m.combinational2
def ordered(a: U8, b: U8) -> U8:
    assert a <= b, "out of order"
    return b - a


@pytest.mark.parametrize("variant", ["interp", "jit", "icarus", "lanes"])
def test_expect_checks_the_assertions_that_have_no_clock(variant):
    with open_variant(variant, ordered) as sim:
        sim.poke(a=5)  # on the way to legal inputs
        sim.poke(b=7)
        sim.expect(O=2)
        sim.poke(b=4)
        with pytest.raises(m.SimulationFailure, match=r"in cycle 0.*out of order") as caught:
            sim.expect(O=255)
        assert (caught.value.waveform["a"], caught.value.waveform["b"]) == ([5], [4])
        sim.poke(b=5)
        sim.expect(O=0)
        assert sim.cycle == 0


class Between(m.Circuit):
    io = m.IO(x=m.In(U8), y=m.In(U8), O=m.Out(U8)) + m.ClockIO()
    io.O @= ordered(m.register(io.y) + io.x, 9)


@pytest.mark.parametrize("variant", ["interp", "jit", "icarus", "lanes"])
@pytest.mark.parametrize("pokes", [[{"x": 10}, {"CLK": 1}], [{"x": 10, "CLK": 1}]])
def test_a_poked_edge_checks_them(variant, pokes):
    with open_variant(variant, Between) as sim:
        sim.poke(x=10)
        sim.poke(x=9, CLK=1)
        sim.poke(CLK=0)
        with pytest.raises(m.SimulationFailure, match="out of order"):
            list(map(sim.poke, pokes))


def test_a_bench_may_not_hold_illegal_values_for_a_time():
    async def bench(sim):
        for a in (5, 0):
            sim.poke(a=a)
            await sim.delay(1)

    with pytest.raises(m.SimulationFailure, match="out of order"):
        m.Simulator(ordered).run_benches(bench)


def test_the_close_checks_what_the_last_step_left():
    sim = m.Simulator(Between)
    sim(y=10)
    with pytest.raises(m.SimulationFailure, match="out of order"):
        sim.close()
    with pytest.raises(KeyError), m.Simulator(Between) as sim:
        sim(y=10)
        raise KeyError


def test_an_expect_is_no_step_to_a_listener_or_a_waveform():
    class Steps(Listener):
        count = 0

        def on_step(self):
            self.count += 1

    steps = Steps()
    sim = m.Simulator(ordered, listeners=[steps])
    sim.expect(O=0)
    sim.step()
    assert (steps.count, sim.waveform().cycles) == (1, range(1))


def test_in_a_bench_they_are_checked_when_all_have_poked():
    async def first(sim):
        sim.poke(a=5)
        sim.expect(a=5)

    async def second(sim):
        sim.poke(b=7)

    assert m.Simulator(ordered).run_benches(first, second) == [None, None]
    with pytest.raises(m.SimulationFailure, match="out of order"):
        m.Simulator(ordered).run_benches(first)

    async def takes_back(sim):
        await first(sim)
        await second(sim)

    with pytest.raises(m.SimulationFailure, match="out of order"):
        m.Simulator(ordered).run_benches(takes_back)


@pytest.mark.parametrize("lanes", [None, 2])
@pytest.mark.parametrize(
    ("attempt", "text"),
    [
        (lambda sim: sim.expect(), "nothing to check"),
        (lambda sim: sim.expect({}), "nothing to check"),
        (lambda sim: sim.expect(point={}, count=5), "no field of point"),
        (lambda sim: sim.expect({"count": 4}, count=5), "count is given twice"),
    ],
)
def test_an_expect_that_would_leave_something_unchecked_is_an_error(attempt, text, lanes):
    with pytest.raises(TypeError, match=text):
        attempt(m.Simulator(machine(), lanes=lanes))


HOLED = np.ma.array([1, 2, 3], mask=[0, 1, 0])


@pytest.mark.parametrize(
    ("lanes", "attempt"),
    [
        (None, lambda sim: sim.run(number=HOLED)),
        (None, lambda sim: sim.run(number=list(HOLED))),
        (None, lambda sim: sim.run(row=np.ma.stack([HOLED, HOLED]))),
        (None, lambda sim: sim.poke(row=HOLED)),
        (None, lambda sim: sim(number=np.ma.array(3, mask=True))),
        (None, lambda sim: sim.load("store.small", HOLED)),
        (3, lambda sim: sim.poke(number=HOLED)),
        (3, lambda sim: sim.expect(number=HOLED)),
        (3, lambda sim: sim.run(number=[HOLED, HOLED])),
    ],
)
def test_masked_values_are_refused(lanes, attempt):
    with pytest.raises(ValueError, match="is masked"):
        attempt(m.Simulator(machine(), lanes=lanes))


def test_a_masked_array_with_every_cell_present_is_an_array():
    assert m.Simulator(ordered).run(b=np.ma.array([1, 2], mask=0))["O"].tolist() == [1, 2]
