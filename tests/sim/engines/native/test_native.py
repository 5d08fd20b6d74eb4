"""The native engine agrees with the interpreter, and is safe to interrupt, share and drop."""

import gc
import signal
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from hwdsl import ir
from hwdsl.ir import Op, Scalar
from hwdsl.ir.errors import LimitError, UnsupportedError
from hwdsl.sim import Simulator
from hwdsl.sim.engines.native.device import native_engine
from tests.support.lockstep import assert_in_lockstep
from tests.support.modules import Sketch
from tests.support.native import counter, take_steps
from tests.support.netlists import NARROW, WIDTHS, everything


def with_memory(height):
    s = Sketch()
    array, at = s.source(Op.ARRAY, 64, height), s.port("at", 50)
    port = ir.WritePort(s.port("CLK"), s.const(1, 1), at, s.port("data", 64))
    s.cells.append(ir.Memory("ram", Scalar(64), array, (port,)))
    return s.done(O=s.read(array, at))


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096


on_linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")


@pytest.mark.parametrize("seed", range(8))
def test_everything_at_once_matches_the_walker(seed):
    widths = [WIDTHS, NARROW, (1, 2, 3)][seed % 3]
    module = everything(seed, widths=widths, races=seed % 2, assertions=2, displays=2)
    assert_in_lockstep(native_engine(module), seed, actions=30)


def test_wires_can_be_peeked_one_by_one():
    sim = Simulator(counter())
    for index in range(1, 21):
        sim.step()
        assert sim.peek(f"plus{index}") == 2 * index


@pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="needs a timer signal")
def test_ctrl_c_stops_an_endless_run_between_two_cycles():
    sim = Simulator(counter(by=3))
    sim.step(2_000_000)
    before = signal.signal(signal.SIGVTALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            signal.setitimer(signal.ITIMER_VIRTUAL, 0.05)
            sim.step(10**18)
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, before)
    reached = sim.peek("O")
    assert reached == 3 * sim.cycle > 6_000_000
    sim.step(5)
    assert sim.peek("O") == reached + 15


def test_threads_compile_and_run_at_once():
    shared = counter()

    def count(job):
        engine = native_engine(shared if job % 2 else counter())
        take_steps(engine, 1_000_000 + job)
        return engine.peek(["O"])[0]

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(count, range(4))) == [1_000_000 + job for job in range(4)]


@on_linux
@pytest.mark.parametrize(("fresh", "count"), [(False, 10_000), (True, 200)], ids=["same", "new"])
def test_dropped_simulators_give_their_memory_back(fresh, count):
    module = counter()

    def make(many):
        for index in range(many):
            take_steps(native_engine(counter(index) if fresh else module), 1)
        gc.collect()
        return resident_bytes()

    before = make(count // 5)
    assert make(count) - before < 500_000


@on_linux
def test_a_huge_memory_costs_only_what_is_written():
    Simulator(with_memory(2))(at=1)
    before, sim = resident_bytes(), Simulator(with_memory(2**29))
    assert [sim(at=2**29 - 1, data=7), sim(), sim(at=2**29), sim(), sim(at=0)] == [0, 7, 0, 0, 0]
    assert resident_bytes() - before < 50_000_000


def test_a_memory_past_the_limit_is_refused():
    with pytest.raises(LimitError, match=r"with the memory ram, .* holds 34,359,738,368"):
        Simulator(with_memory(2**40))


def test_a_black_box_is_refused_by_name():
    s = Sketch()
    s.instance("pll", ir.Module("Vendor", (), foreign=ir.Foreign()))
    with pytest.raises(UnsupportedError, match="pll: its module Vendor has no body"):
        native_engine(s.done())


def test_lines_are_never_lost_in_silence():
    """Each stage of a ripple gives a printing clock one more edge within the same step."""
    s = Sketch()
    clock, toggling = s.port("CLK"), s.const(1, 0)
    for index in range(40):
        clock = s.delay(f"r{index}", s.const(1, 1), clock)
        toggling = s.binary(Op.XOR, toggling, clock)
    s.cells.append(ir.Display(toggling, s.const(1, 1), ("tick",), (), ()))
    with pytest.raises(LimitError, match="ticked too often"):
        Simulator(s.done()).step()
