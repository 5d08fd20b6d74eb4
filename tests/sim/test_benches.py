"""Testbenches written as coroutines."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from itertools import permutations

import pytest

from hwdsl.ir.errors import HardwareError, KindError
from hwdsl.sim import SimulationFailure, SimulationTimeout, Simulator
from tests.support.machines import clocking, machine, operators


@pytest.fixture
def sim():
    return Simulator(machine())


async def forever(sim):
    while True:
        await sim.edge()


def test_the_order_of_benches_does_not_matter():
    async def driver(sim):
        for value in (1, 2, 3):
            sim.poke(number=value)
            await sim.edge()

    async def enabler(sim):
        sim.poke(CE=1)

    async def monitor(sim):
        return [await sim.edge("negated", "count") for _ in range(3)]

    for benches in permutations([driver, enabler, monitor]):
        results = Simulator(machine()).run_benches(*benches)
        assert results[benches.index(monitor)] == [(-1, 5), (-2, 6), (-3, 7)]


def test_a_bench_resumes_after_the_edge_and_steps_can_follow(sim):
    async def bench(sim):
        before = await sim.edge("ticks")
        times = [sim.time]
        await sim.edge(falling=True)
        times.append(sim.time)
        await sim.edge(cycles=100_000)
        return before, sim.peek("ticks"), [*times, sim.time]

    assert sim.run_benches(bench) == [(0, 100_001, [5, 10, 1_000_005])]
    sim.step()
    assert (sim.cycle, sim.peek("ticks"), sim.time) == (100_002, 100_002, 1_000_020)


def test_a_condition_may_be_a_function(sim):
    bench = sim.until(lambda: sim.peek("ticks") == 7, "ticks")
    assert sim.run_benches(bench) == [7]
    assert sim.run_until(lambda: sim.peek("ticks") == 10) == 2


def test_background_benches_are_closed_at_the_end(sim):
    seen = []

    async def monitor(sim):
        try:
            while True:
                seen.append(await sim.edge("ticks"))
        finally:
            seen.append("closed")

    sim.run_benches(sim.edge(cycles=3), background=[monitor])
    assert seen == [0, 1, 2, "closed"]


def test_each_clock_keeps_its_period():
    async def times(sim, clock):
        found = []
        for _ in range(3):
            await sim.edge(clock=clock)
            found.append(sim.time)
        return found

    sim = Simulator(clocking())
    results = sim.run_benches(times(sim, "CLK"), times(sim, "CLK2"), periods={"CLK2": 2.5})
    assert results == [[5, 15, 25], [1.25, 3.75, 6.25]]
    with pytest.raises(KindError, match="the clocks have different periods"):
        sim.run_benches(forever, periods={"CLK2": 3})


def test_a_design_with_no_clock_still_has_cycles():
    sim = Simulator(operators(), "interp")
    sim.poke(a7=3, b7=4)
    assert sim.run_benches(sim.edge("ADD7", cycles=5)) == [7]
    assert sim.cycle == 5


def test_a_wait_that_times_out_raises_in_its_bench(sim):
    async def bench(sim):
        with pytest.raises(SimulationTimeout, match="done is still 0 after 4 cycles") as caught:
            await sim.until("done", timeout=4)
        return caught.value.where[0].text

    assert sim.run_benches(bench) == ['await sim.until("done", timeout=4)']
    assert sim.cycle == 4


def test_benches_that_never_end_are_named_by_line(sim):
    async def outer(sim):
        await forever(sim)

    with pytest.raises(TimeoutError, match="after 20 cycles") as caught:
        sim.run_benches(outer, sim.edge(cycles=1000), timeout=20)
    assert [place.text for place in caught.value.where] == ["await sim.edge()"]
    assert sim.cycle == 20


def test_a_failure_ends_every_bench_and_leaves_the_simulator_usable(sim):
    sim.poke(CE=1, limit=9)
    with pytest.raises(SimulationFailure, match="cycle 4") as caught:
        sim.run_benches(forever, forever)
    assert caught.value.waveform["count"] == [5, 6, 7, 8, 9]
    sim.step()
    sim.expect(count=11)


@pytest.mark.parametrize(
    ("action", "text"),
    [
        (lambda sim: sim.step(), "drive the clocks"),
        (lambda sim: sim(), "drive the clocks"),
        (lambda sim: sim.run_benches(forever), "drive the clocks"),
        (lambda sim: sim.poke(CLK=1), "CLK is the clock"),
        (lambda sim: asyncio.sleep(0), "not the simulator's"),
        (lambda sim: sim.edge("cont"), "Did you mean 'count'"),
        (lambda sim: sim.edge(clock="CE"), "CE is not running"),
        (lambda sim: sim.delay(0), "at least 0.001 ns"),
    ],
)
def test_a_bench_that_misuses_the_simulator_is_told(sim, action, text):
    async def bench(sim):
        await action(sim)

    sim()
    with pytest.raises(HardwareError, match=text):
        sim.run_benches(bench)


def test_only_coroutines_are_benches(sim):
    with pytest.raises(KindError, match="async def"):
        sim.run_benches(print, forever(sim))
    with pytest.raises(KindError, match="no bench is running"):
        asyncio.run(sim.edge())


@pytest.mark.parametrize("fails_later", [False, True])
@pytest.mark.parametrize("name", ["edge", "until", "check"])
def test_a_forgotten_await_is_an_error_that_names_its_line(sim, name, fails_later):
    async def check(condition):
        raise AssertionError

    async def bench(sim):
        {"edge": sim.edge, "until": sim.until, "check": check}[name]("count")
        assert not fails_later

    with pytest.warns(RuntimeWarning), pytest.raises(KindError, match=rf"{name}\(\) was") as caught:
        sim.run_benches(bench)
    place = caught.value.where[0]
    assert (place.file, place.line) == (__file__, bench.__code__.co_firstlineno + 1)
    assert sim.run_benches(sim.edge("ticks")) == [0]


def test_a_forgotten_await_is_an_error_in_any_thread(sim):
    async def bench(sim):
        sim.edge()

    with pytest.warns(RuntimeWarning), ThreadPoolExecutor() as pool:
        assert "edge() was never awaited" in str(pool.submit(sim.run_benches, bench).exception())


@pytest.mark.parametrize("then", [lambda s: s.expect(ticks=1), lambda s: s(), lambda s: s.close()])
def test_a_wait_that_is_dropped_outside_a_bench_is_an_error(sim, then):
    kept = sim.edge()
    sim.poke(CE=0)
    sim.run_benches(kept)
    sim()
    with pytest.warns(RuntimeWarning):
        sim.until("done")
    with pytest.raises(KindError, match=r'(?s)no time passed.*sim\.until\("done"\)'):
        then(sim)


@pytest.mark.parametrize(
    ("fast", "slow", "ratio"),
    [
        (10 / 3, 10, 3),
        (1 / 300e6 * 1e9, 10, 3),
        (Fraction(10, 7), Decimal(10), 7),
        (1000 / 14.31818 / 3, 1000 / 14.31818, 3),
        (0.0025, 0.0125, 5),
    ],
)
def test_clocks_in_a_ratio_keep_rising_together(fast, slow, ratio, tmp_path):
    async def last_rise(sim, clock, cycles):
        await sim.edge(clock=clock, cycles=cycles)
        return sim.time

    sim = Simulator(clocking(), trace=tmp_path / "run.vcd")
    benches = last_rise(sim, "CLK", 50 * ratio + ratio // 2 + 1), last_rise(sim, "CLK2", 51)
    first, second = sim.run_benches(*benches, periods={"CLK": fast, "CLK2": slow})
    assert first == second == pytest.approx(50.5 * float(slow), rel=1e-14)
    assert sim.cycle == 50 * ratio + ratio // 2 + 1  # no rise of the slow clock came alone


def test_delays_add_up_exactly(sim):
    async def bench(sim):
        for _ in range(30):
            await sim.delay(1 / 3)
        return sim.time

    assert sim.run_benches(bench) == [10]


def test_a_run_of_background_benches_alone_is_refused(sim):
    with pytest.raises(KindError, match="no bench to wait for"):
        sim.run_benches(background=[forever])
