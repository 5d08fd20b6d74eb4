"""A simulator that fails, is closed or is dropped leaves nothing behind."""

import gc
import tracemalloc
import weakref

import pytest

from hwdsl.ir import Op
from hwdsl.ir.errors import HardwareError
from hwdsl.sim import OscillationError, Simulator
from tests.support.machines import machine
from tests.support.modules import Sketch


def ring():
    """Two registers, each of which gives the other's clock an edge once `go` is high."""
    s = Sketch()
    a, b = s.source(Op.STATE, 1), s.source(Op.STATE, 1)
    differ = s.binary(Op.XOR, a, b)
    s.register("a", a, s.not_(a), s.and_(s.port("go"), s.not_(differ)))
    s.register("b", b, s.not_(b), differ)
    return s.done(O=s.delay("r", a))


@pytest.mark.parametrize("backend", ["interp", "jit"])
@pytest.mark.parametrize("how", ["poke", "call", "run"])
def test_an_oscillating_clock_is_an_error(backend, how):
    sim = Simulator(ring(), backend)
    saved = sim.snapshot()
    with pytest.raises(OscillationError, match="oscillates: a, b would change for ever"):
        sim.run(go=[0, 1]) if how == "run" else {"poke": sim.poke, "call": sim}[how](go=1)
    assert not sim.waveform().cycles
    sim.restore(saved)
    assert sim() == 0


def test_a_long_ripple_counter_is_no_oscillation():
    s = Sketch()
    clock = s.port("CLK")
    for index in range(1100):
        state = s.source(Op.STATE, 1)
        clock = s.register(f"r{index}", state, s.not_(state), clock)
    sim = Simulator(s.done(O=clock), "interp")
    sim.step()
    sim.expect(O=1)


def test_a_closed_simulator_says_so():
    with Simulator(machine()) as sim:
        sim()
    sim.close()
    for attempt in (sim, sim.step, lambda: sim.peek("count")):
        with pytest.raises(HardwareError, match="is closed"):
            attempt()


@pytest.mark.parametrize("backend", ["interp", "jit"])
def test_dropping_a_simulator_frees_it_at_once(backend, tmp_path):
    sim = Simulator(machine(), backend, tmp_path / "run.vcd")
    sim(CE=1)
    sim.run_benches(sim.edge("count"))
    engine = weakref.ref(sim._timeline.engine)
    gc.disable()
    try:
        del sim
        assert engine() is None
    finally:
        gc.enable()


def retained_by(work):
    work()
    gc.collect()
    tracemalloc.start()
    try:
        work()
        gc.collect()
        return tracemalloc.get_traced_memory()[0]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("backend", ["interp", "jit"])
def test_simulators_that_are_dropped_do_not_grow_memory(backend):
    s = Sketch()
    module = s.done(O=s.delay("r", s.port("x", 8)))
    assert retained_by(lambda: [Simulator(module, backend)(x=1) for _ in range(200)]) < 10_000


def test_history_does_not_grow_with_the_run():
    sim = Simulator(machine())

    def work():
        for _ in range(10_000):
            sim.poke(CE=1)

    assert retained_by(work) < 800_000
