"""When things happen: edges, several clocks, clocks made of logic, latches and resets."""

import random

import pytest

from tests.support.machines import clocking


@pytest.fixture
def sim(simulator):
    return simulator(clocking())


def test_power_up_has_no_edge_even_on_an_inverted_clock(sim):
    sim.expect(fast=0, falls=0, ripple=0, cleared=9, cleared_n=9, ARSTN=1, latched=0)


def test_a_step_is_a_rise_and_then_a_fall(sim):
    sim.poke(CLK=1)
    sim.expect(fast=1, falls=0, late=0)
    sim.poke(CLK=1)
    sim.expect(fast=1)
    sim.poke(CLK=0)
    sim.expect(fast=1, falls=1, late=1)
    sim.step(3)
    sim.expect(fast=4, falls=4, late=4, CLK=0)


def test_a_step_has_its_edge_even_if_the_clock_was_left_high(sim):
    sim()
    sim.poke(CLK=1)
    sim()
    sim.poke(CLK=1)
    sim.step()
    sim.expect(fast=5, falls=5)


def test_one_clock_steps_while_another_is_high(sim):
    sim.poke(CLK=1)
    sim.step(3, clock="CLK2")
    sim.expect(fast=1, falls=0, other=3, CLK=1)


def test_clocks_that_rise_together_all_see_old_values(sim):
    sim.step()
    sim.expect(left=2, right=1)
    sim.step(clock="CLK")
    sim.expect(left=1, right=1, fast=2, other=1)


def test_a_gated_clock_ticks_only_when_enabled(sim):
    rng = random.Random(1)
    gates = [rng.getrandbits(1) for _ in range(40)]
    outputs = sim.run(gate=gates)
    assert outputs["gated"].tolist() == [sum(gates[:cycle]) for cycle in range(40)]
    # Its enable is a register's bit, which changes at the very edge that it lets through.
    assert outputs["self_gated"].tolist() == [cycle // 2 for cycle in range(40)]


def test_a_gate_ignores_its_enable_while_the_clock_is_high(sim):
    sim.poke(CLK=1)
    sim.poke(gate=1)
    sim.poke(CLK=0)
    sim.expect(gated=0)
    sim.poke(CLK=1)
    sim.expect(gated=1)


def test_a_ripple_counter_settles_within_the_edge(sim):
    assert sim.run(40)["ripple"].tolist() == [cycle % 16 for cycle in range(40)]


@pytest.mark.parametrize(
    ("port", "active", "output"), [("ASYNCRESET", 1, "cleared"), ("ARSTN", 0, "cleared_n")]
)
def test_an_asynchronous_reset_needs_no_edge_and_holds(sim, port, active, output):
    sim.step(3)
    sim.poke({port: active})
    sim.poke({port: 1 - active})
    sim.step()
    assert sim.peek(output) == 10
    sim.poke({port: active})
    sim.step(2)
    assert sim.peek(output) == 9


def test_an_asynchronous_reset_may_come_from_a_register(sim):
    count, expected = 0, []
    for cycle in range(20):
        expected.append(count)
        count = 0 if cycle % 4 == 2 else count + 1
    assert sim.run(20)["wrapped"].tolist() == expected


def test_a_latch_follows_while_open_and_then_holds(sim):
    sim.poke(open=1, d=3)
    sim.poke(d=4)
    sim.poke(open=0)
    sim.poke(d=5)
    sim.step()
    sim.expect(latched=4)


def test_a_snapshot_holds_clock_levels_and_latches(sim):
    sim.poke(open=1, d=7, gate=1)
    sim.poke(open=0)
    sim.poke(CLK=1)
    sim.poke(gate=0, d=8)
    saved = sim.snapshot()
    sim.poke(open=1)
    sim.step(5)
    sim.restore(saved)
    sim.expect(CLK=1, fast=1, falls=0, gated=1, latched=7, ripple=1)
    sim.step()
    sim.expect(fast=2, falls=2, gated=1, latched=7, ripple=2)


def test_clocks_with_periods_run_side_by_side(sim):
    async def bench(sim):
        await sim.delay(200)
        return sim.time, sim.peek("fast"), sim.peek("other")

    rises = [len(range(period // 2, 201, period)) for period in (10, 14)]
    assert sim.run_benches(bench, periods={"CLK": 10, "CLK2": 14}) == [(200, *rises)]
