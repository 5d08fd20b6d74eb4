"""Ctrl-C stops a simulator between two cycles, wherever in a cycle it comes."""

import signal
import sys
from itertools import count

import pytest

import hwdsl as m


class Counters(m.Circuit):
    io = m.IO(x=m.In(m.Bit), O=m.Out(m.UInt[16]), P=m.Out(m.UInt[16])) + m.ClockIO()
    first, second = m.Register(m.UInt[16])(), m.Register(m.UInt[16])()
    io.O @= first(first.O + 1)
    io.P @= second(second.O + 1)


RUNS = {
    "step": lambda sim: sim.step(10_000),
    "run": lambda sim: sim.run(10_000, x=1),
    "until": lambda sim: sim.run_until("x", timeout=10_000),
    "calls": lambda sim: [sim(x=1) for _ in range(10_000)],
}


def interrupt(run, sim, after):
    """Sends Ctrl-C as the Python function of that number is entered."""
    calls = count()

    def watch(frame, event, argument):
        # Python drops an exception that comes as it closes a generator.
        if event == "call" and frame.f_code.co_name != "<genexpr>" and next(calls) == after:
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt):
        sys.setprofile(watch)
        try:
            run(sim)
        finally:
            sys.setprofile(None)


@pytest.mark.parametrize("run", RUNS.values(), ids=RUNS)
@pytest.mark.parametrize(
    "options",
    [{"trace": "t.vcd"}, {"trace": "t.vcd", "lanes": 2}, {"backend": "interp"}],
    ids=["traced", "traced lanes", "interp"],
)
def test_the_state_and_the_count_of_cycles_agree(options, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sim = m.Simulator(Counters, **options)
    sim.run(2, x=0)
    sim(x=0)
    for after in range(400, 700, 13):
        interrupt(run, sim, after)
        sim.expect(O=sim.cycle, P=sim.cycle, CLK=0)
    assert sim.cycle < 1000
    assert sim.waveform()["O"][-3:] == list(range(sim.cycle))[-3:]
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_steps_can_follow_benches_that_were_interrupted(tmp_path):
    async def bench(sim):
        await sim.until("x", timeout=100)

    sim = m.Simulator(Counters, trace=tmp_path / "t.vcd")
    for after in range(400, 700, 3):
        interrupt(lambda sim: sim.run_benches(bench), sim, after)
        sim.step()
        sim.expect(O=sim.cycle, CLK=0)


def test_a_second_ctrl_c_ends_a_model_that_hangs_and_the_state_is_then_refused():
    def model(x):
        while x:
            signal.raise_signal(signal.SIGINT)
        return 1, 2

    sim = m.Simulator(Counters, models={"": model})
    saved = sim.snapshot()
    with pytest.raises(KeyboardInterrupt):
        sim(x=1)
    for attempt in (lambda: sim(x=0), lambda: sim.peek("O")):
        with pytest.raises(m.HardwareError, match="in the middle of a cycle"):
            attempt()
    sim.restore(saved)
    assert sim(x=0) == (1, 2)
