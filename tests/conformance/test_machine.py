"""Everything that a simulator does with one clock gives the same on each back end."""

import random
from itertools import accumulate

import numpy as np
import pytest
from vcd.reader import TokenKind, tokenize

from hwdsl.sim import SimulationFailure, SimulationTimeout
from tests.support.machines import AWKWARD_TEXT, machine
from tests.support.variants import printed_lines


@pytest.fixture
def sim(simulator):
    return simulator(machine())


def test_inputs_start_at_zero_and_resets_inactive(sim):
    sim.expect(CE=0, RESET=0, RESETN=1, nothing=0, count=5, total=0, byte=10)
    sim.step(3)
    sim.expect(count=5, ticks=3)


def test_a_synchronous_reset_waits_for_the_edge_and_beats_the_enable(sim):
    sim.poke(CE=1)
    sim.step(300)
    sim.poke(RESET=1)
    sim.expect(count=(5 + 300) % 256)
    sim.step()
    sim.expect(count=5)


def test_reset_drives_both_polarities_and_lets_go(sim):
    sim.poke(CE=1, addend=3)
    sim.step(4)
    sim.reset()
    sim.expect(count=5, total=0, ticks=5, RESET=0, RESETN=1, CE=1)


def test_a_call_reads_before_the_edge_and_keeps_its_inputs(sim):
    calls = [sim(CE=1), sim(link={"valid": 1}), sim(CE=0), sim()]
    assert [count for _, count, *_ in calls] == [5, 6, 7, 7]
    assert [link["ready"] for link, *_ in calls] == [1, 0, 0, 0]


def test_run_makes_a_call_for_each_row(sim):
    rng = random.Random(0)
    addends = [rng.getrandbits(130) for _ in range(50)]
    enables = np.array([rng.random() < 0.5 for _ in range(50)])
    outputs = sim.run(addend=addends, CE=enables, number=np.arange(-25, 25), at=1)
    totals = [total % 2**130 for total in accumulate(addends, initial=0)]
    assert outputs["total"].tolist() == totals[:-1]
    assert outputs["count"].tolist() == list(accumulate(enables.tolist(), initial=5))[:-1]
    assert outputs["negated"].tolist() == list(range(25, -25, -1))
    assert outputs["late"].tolist() == [0] + [20] * 49
    sim.expect(total=totals[-1], addend=addends[-1], ticks=50)


def test_typed_values_go_in_and_come_out(sim):
    sim.poke(row=[-128, 0, 127], p={"x": 15, "y": -8}, number=-(2**63), light="AMBER")
    assert sim.peek("pair") == ([127, 0, -128], {"x": 8, "y": -1})
    assert sim.peek("negated") == -(2**63)
    assert sim.peek("link") == {"valid": 0, "ready": 1}
    sim.step()
    assert [sim.peek(name) for name in ("shown", "last", "last.y")] == [2, {"x": 15, "y": -8}, -8]


def test_memories_match_a_list(sim):
    rng = random.Random(2)
    small, wide, late = [10, 20, 30, 0, 0], [0] * 4, 0
    for _ in range(80):
        at, data, lanes = rng.randrange(8), rng.getrandbits(50), rng.randrange(4)
        sim.poke(at=at, data=data, we=lanes)
        byte = small[at] if at < 5 else 0
        sim.expect({"store.doubled": 2 * byte % 256}, byte=byte, late=late)
        sim.expect(word=wide[at] if at < 4 else 0)
        sim.step()
        late = byte
        if at < 5 and lanes:
            small[at] = (~data if lanes & 2 else data) % 256  # the later port wins
        if at < 4:
            high, low = divmod(wide[at], 2**50)
            wide[at] = (data if lanes & 2 else high) * 2**50 + (data if lanes & 1 else low)
    assert (sim.dump("store.small"), sim.dump("store.wide")) == (small, wide)


def test_a_load_is_seen_at_once(sim):
    sim.poke(at=1)
    sim.load("store.small", np.array([7, 8]), start=1)
    sim.load("store.wide", [1, 2**100 - 1])
    sim.load("store.points", [{"x": 1, "y": 0}, {"x": 2, "y": -1}])
    sim.expect(byte=7, word=2**100 - 1, point=0xF2)
    assert sim.dump("store.small") == [10, 7, 8, 0, 0]
    assert sim.dump("store.points", 1, 1) == [{"x": 2, "y": -1}]


def test_a_snapshot_can_be_restored_many_times(sim):
    sim.poke(CE=1, we=1, data=99)
    sim.step(2)
    saved = sim.snapshot()
    for data in (1, 2):
        sim.poke(data=data, addend=4)
        sim.step(7)
        sim.restore(saved)
        sim.expect(count=7, total=0, byte=99, data=99, addend=0)
        assert sim.cycle == 2


@pytest.mark.parametrize("name", ["done", "finished"])
def test_run_until_stops_at_the_first_cycle(sim, name):
    with pytest.raises(SimulationTimeout, match=f"{name} is still 0 after 20 cycles"):
        sim.run_until(name, timeout=20)
    sim.poke(CE=1)
    assert [sim.run_until(name), sim.run_until(name)] == [195, 0]
    sim.expect(count=200, ticks=215)


@pytest.mark.parametrize(
    "advance",
    [
        lambda sim: sim.step(1000),
        lambda sim: sim.run(addend=range(1000)),
        lambda sim: sim.run_until("done"),
        lambda sim: [sim() for _ in range(1000)],
    ],
    ids=["step", "run", "run_until", "call"],
)
def test_a_failing_step_completes_and_then_raises(sim, advance):
    sim.poke(CE=1, limit=105)
    with pytest.raises(SimulationFailure) as caught:
        advance(sim)
    failure = caught.value
    assert (failure.cycle, sim.cycle, sim.peek("count")) == (100, 101, 106)
    assert AWKWARD_TEXT in failure.what
    assert str(failure.where[0]) == "top.py:3"
    assert failure.waveform["count"] == list(range(98, 106))
    sim.step(10)
    sim.expect(count=116)


def test_a_failure_names_its_instance(sim):
    sim.poke(data=0xBAD)
    with pytest.raises(SimulationFailure, match=r"in store: bad data\n  store\.py:7"):
        sim.poke(CLK=1)


def test_an_assertion_with_no_clock_is_checked_before_a_step_and_by_expect(sim):
    sim.poke(alarm=1)
    sim.poke(alarm=0)
    sim.step()
    sim.poke(alarm=1)
    with pytest.raises(SimulationFailure, match=r"cycle 1\b.*: alarm"):
        sim.step(5)
    sim.expect(ticks=2)  # the step has told of this failure
    sim.poke(alarm=1)
    with pytest.raises(SimulationFailure, match=r"cycle 2\b.*: alarm"):
        sim.expect(ticks=2)


def test_reset_ignores_assertions(sim):
    sim.poke(alarm=1, limit=5)
    sim.reset(3)
    assert sim.peek("ticks") == 3
    sim.poke(alarm=0)  # closing checks it


def test_lines_are_printed_in_order(sim, capsys):
    sim.poke(CE=1, row=[-3, ord("A"), 0], p_x=5, addend=2**129 + 1)
    sim.run(say=[1, 1, 0, 1])
    assert printed_lines(capsys.readouterr().out) == [
        f"{5 + cycle} -3 {cycle * (2**129 + 1) % 2**130:x} 101 A{AWKWARD_TEXT}"
        for cycle in (0, 1, 3)
    ]


def test_a_driver_and_a_monitor_run_side_by_side(sim):
    async def driver(sim):
        for value in (3, -4, 5):
            sim.poke(number=value, link_valid=1)
            await sim.edge()
            sim.poke(link_valid=0)
            await sim.edge(cycles=2)

    async def monitor(sim):
        return [await sim.until("link.valid", "negated", "ticks") for _ in range(3)]

    assert sim.run_benches(monitor, driver) == [[(-3, 0), (4, 3), (-5, 6)], None]


def test_a_trace_has_every_change(simulator, tmp_path):
    with simulator(machine(), trace=tmp_path / "run.vcd") as sim:
        sim.run(CE=[1, 0, 1])
    code, time, changes = None, 0, []
    with open(tmp_path / "run.vcd", "rb") as file:
        for token in tokenize(file):
            if token.kind is TokenKind.VAR and token.var.reference == "counter":
                code = token.var.id_code
            elif token.kind is TokenKind.CHANGE_TIME:
                time = token.time_change
            elif token.kind is TokenKind.CHANGE_VECTOR and token.data.id_code == code:
                changes.append((time, token.data.value))
    assert changes == [(0, 5), (5_000, 6), (25_000, 7)]
