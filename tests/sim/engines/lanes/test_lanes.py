"""Lanes that differ from one another, on the CPU and as the GPU's kernel.

The conformance suite has them all do the same.
"""

from __future__ import annotations

import gc
import os
import random
import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import hwdsl as m
from hwdsl.interp import TwoState, Walker
from hwdsl.ir import Memory
from hwdsl.ir.clocking import initial_inputs
from hwdsl.passes import for_simulation
from hwdsl.sim.engines.compiled import CompiledEngine
from hwdsl.sim.engines.lanes import cuda, host
from hwdsl.sim.engines.lanes.device import LaneDevice
from hwdsl.targets import NVPTX, BinaryError, Native, cuda_driver
from tests.support.accumulator import Accumulator
from tests.support.gpu import need_gpu
from tests.support.mesh_designs import Racer
from tests.support.netlists import clocks_of, everything, random_stimulus

Word = m.UInt[32]


class Timer(m.Generator2):
    """Counts its cycles, and says so, fails or is `at` its mark when told."""

    def __init__(self):
        self.count = m.Register(Word)()

    def __call__(self, fail: Word, say: Word, mask: Word) -> tuple[Word, m.Bit]:
        self.count += 1
        assert self.count != fail, "time is up"
        if self.count == say:
            m.display("now %d", self.count)
        marked = self.count.prev() & mask == mask
        return self.count.prev(), marked


@pytest.fixture(params=["cpu", "cuda"])
def target(request):
    if request.param == "cuda":
        need_gpu()
    return request.param


@pytest.fixture
def stand_in():
    return need_gpu() or pytest.skip("a real GPU cannot be looked into")


def told(events):
    return [(getattr(each, "text", None) or each.message) for each in events]


def assert_each_lane_is_the_interpreter(engine, seed):
    """Each lane has its own inputs and memories, and now and then its own clock edges."""
    module, lanes, rng = engine.module, range(engine.lanes), random.Random(seed)
    flat, clocks = for_simulation(module), clocks_of(module)
    walkers = [Walker(flat, TwoState(), initial_inputs(module)) for _ in lanes]
    stimuli = [iter(random_stimulus(module, seed + lane, 100)) for lane in lanes]
    dtypes = {port.name: np.uint64 if port.width <= 64 else object for port in module.ports}

    def arrays(rows):
        return {
            n: np.array([[each[n] for each in row] for row in rows], dtypes[n]) for n in rows[0][0]
        }

    def poke(row):
        engine.poke({name: column[0] for name, column in arrays([row]).items()})
        for walker, values in zip(walkers, row, strict=True):
            walker.poke(values)

    for _ in range(6):
        rows = [list(map(next, stimuli)) for _ in range(3)]
        outputs = {name: np.zeros((3, engine.lanes), dtypes[name]) for name in flat.outputs}
        for index in range(engine.run(arrays(rows), outputs, clocks, 3)):
            for lane, walker in enumerate(walkers):
                walker.poke(rows[index][lane])
                expected = list(map(walker.value, flat.outputs.values()))
                assert [each[index, lane] for each in outputs.values()] == expected
                walker.step(clocks)
        poke([next(each) | {name: rng.getrandbits(1) for name in clocks} for each in stimuli])
        poke([dict.fromkeys(clocks, 0)] * engine.lanes)
        chosen = rng.choice([clocks, clocks[:1]])
        for _ in range(engine.step(chosen, 3)):
            for walker in walkers:
                walker.step(chosen)

        found = engine.probe(list(flat.signals))
        for lane, walker in enumerate(walkers):
            expected = [list(map(walker.value, each.nodes)) for each in flat.signals.values()]
            assert [[leaf[lane] for leaf in leaves] for leaves in found] == expected
            assert engine.read_lane([], list(flat.signals), lane)[1:] == expected
            assert told(each for each in engine.events if each.lane == lane) == told(walker.events)
            walker.events.clear()
            for cell in (cell for cell in flat.cells if isinstance(cell, Memory)):
                words = [walker.value(cell.array).get(at, 0) for at in range(cell.height)]
                assert engine.dump(cell.name, 0, cell.height)[:, lane].tolist() == words
        engine.events.clear()


@pytest.mark.parametrize(
    ("seed", "tile", "optimized"), [(1, 4, False), (2, 8, True), (3, 16, True)]
)
def test_vectors_of_any_length_agree_with_the_interpreter(seed, tile, optimized):
    module = everything(seed, assertions=seed % 2, displays=seed % 2, races=True, depth=0)
    program = host.CompiledVectors(for_simulation(module), tile)
    program.worth_optimizing = 0 if optimized else 10**9
    lanes = tile + 3
    assert_each_lane_is_the_interpreter(
        CompiledEngine(module, LaneDevice(host.Host(program, lanes), lanes)), seed
    )


def test_the_kernel_agrees_with_the_interpreter():
    need_gpu()
    module = everything(4, assertions=1, displays=1, races=True, depth=0)
    engine = m.Simulator(module, lanes=34, target="cuda")._timeline.engine
    assert_each_lane_is_the_interpreter(engine, 4)


@pytest.mark.parametrize("lanes", [1, 16, 67, 96])
def test_any_number_of_lanes_runs_rows(target, lanes):
    xs = np.random.default_rng(lanes).integers(0, 256, (40, lanes))
    sim = m.Simulator(Accumulator(8), lanes=lanes, target=target)
    assert (sim.run(x=xs, en=1)["O"] == xs.cumsum(axis=0) % 256).all()
    assert sim(x=1).tolist() == ((xs.sum(axis=0) + 1) % 256).tolist()


def test_division_is_exact_at_the_edges():
    @m.combinational2
    def divide(a: Word, b: Word) -> tuple[Word, Word]:
        return a // b, a % b

    edges = [0, 1, 2, 3, 65_535, 65_537, 2**31 - 1, 2**31, 2**32 - 2, 2**32 - 1]
    pairs = [(a, b) for a in edges for b in edges]
    a, b = zip(*pairs, strict=True)
    found = m.Simulator(divide.circuit_definition, lanes=len(pairs))(list(a), list(b))
    assert list(zip(*found, strict=True)) == [
        divmod(a, b) if b else (2**32 - 1, a) for a, b in pairs
    ]


@pytest.mark.parametrize("width", [5, 16, 32, 100])
def test_each_lane_has_its_own_memory(width):
    sim = m.Simulator(m.Memory(7, m.UInt[width]), lanes=19)
    words = np.array(
        [[(at + 1) ** 40 * (lane + 1) % 2**width for lane in range(19)] for at in range(7)], object
    )
    sim.load("mem", words)
    lanes = np.arange(19)
    sim(RADDR=0, WADDR=lanes % 8, WDATA=9, WE=lanes % 3 == 0)
    for lane in range(0, 19, 3):
        words[lane % 8 : lane % 8 + 1, lane] = 9
    sim.poke(RADDR=lanes % 7)
    assert sim.peek("RDATA").tolist() == words[lanes % 7, lanes].tolist()
    assert sim.dump("mem").tolist() == words.tolist()


def test_all_lanes_stop_at_the_first_failure(target):
    sim = m.Simulator(Timer(), lanes=70, target=target)
    fail = np.zeros(70, int)
    fail[[2, 41, 69]] = 900, 500, 500
    sim.poke(fail=fail)
    with pytest.raises(
        m.SimulationFailure, match=r"(?s)cycle 499, lane 41: time is up.*1 more"
    ) as caught:
        sim.step(5000)
    assert caught.value.lane == 41
    assert caught.value.waveform["fail"] == [500] * 8
    sim.expect(count=500)
    with pytest.raises(m.SimulationFailure, match="cycle 899, lane 2"):
        sim.run(say=np.zeros(1000, int))
    sim.step(100)
    sim.expect(count=1000)


def test_a_lane_can_be_replayed_with_a_trace(target, tmp_path):
    options = {"lanes": 70, "target": target, "trace": tmp_path / "lane.vcd", "trace_lane": 41}
    xs = np.arange(3 * 70).reshape(3, 70)
    with m.Simulator(Accumulator(8), **options) as sim:
        sim.run(x=xs, en=1)
    with m.Simulator(Accumulator(8), trace=tmp_path / "alone.vcd") as sim:
        sim.run(x=xs[:, 41], en=1)
    assert (tmp_path / "lane.vcd").read_text() == (tmp_path / "alone.vcd").read_text()


def test_lines_come_by_cycle_and_then_by_lane(target, capsys):
    sim = m.Simulator(Timer(), lanes=40, target=target)
    says = [300 - lane // 2 * 7 for lane in range(40)]
    sim.poke(say=says)
    sim.step(400)
    expected = [
        f"[lane {lane}] now {say}" for say, lane in sorted(zip(says, range(40), strict=True))
    ]
    assert capsys.readouterr().out.splitlines() == expected


@pytest.mark.parametrize("name", ["O1", "marked"])
def test_run_until_waits_for_a_cycle_that_suits_all_lanes(target, name):
    sim = m.Simulator(Timer(), lanes=70, target=target)
    sim.poke(mask=[1] * 30 + [0b100] * 39 + [0b1000_0000])
    assert sim.run_until(name) == 0b1000_0101
    sim.expect(count=0b1000_0101)


def test_run_until_finds_a_failure_in_lanes_that_were_ready_early(target):
    sim = m.Simulator(Timer(), lanes=70, target=target)
    sim.poke(mask=[1] * 69 + [64], fail=[20] + [0] * 68 + [30])
    with pytest.raises(m.SimulationFailure, match="cycle 19, lane 0"):
        sim.run_until("O1")
    sim.expect(count=20)


def test_an_oscillation_names_its_lane():
    with pytest.raises(m.OscillationError, match="in lane 17, the design oscillates"):
        m.Simulator(Racer, lanes=20).poke(go=np.arange(20) == 17)


@pytest.mark.parametrize("options", [{"lanes": 20}, {}, {"backend": "interp"}])
@pytest.mark.parametrize("method", ["step", "run"])
def test_the_steps_before_an_oscillation_are_counted(options, method):
    sim = m.Simulator(Racer, **options)
    with pytest.raises(m.OscillationError):
        getattr(sim, method)(100)
    assert sim.cycle == 4


def test_threads_share_the_work(monkeypatch):
    monkeypatch.setenv("HWDSL_THREADS", "3")
    monkeypatch.setattr(host, "_WORK_PER_THREAD", 1)
    monkeypatch.setattr(host, "_BYTES_PER_THREAD", 1)
    started, start = [], threading.Thread.start
    monkeypatch.setattr(threading.Thread, "start", lambda self: (started.append(self), start(self)))
    sim = m.Simulator(Timer(), lanes=1001)
    sim.poke(fail=5000 - np.arange(1001))
    with pytest.raises(m.SimulationFailure, match="cycle 3999, lane 1000"):
        sim.step(10_000)
    sim.expect(count=4000)
    assert started
    assert not any(thread.is_alive() for thread in started)


def test_ctrl_c_leaves_all_lanes_in_the_cycle_that_is_counted(monkeypatch):
    sim, launch = m.Simulator(Timer(), lanes=70), host.Host.launch
    sim.poke(mask=[1] * 69 + [64])

    def interrupted(self, job):
        launch(self, job)
        if job.watched_size:  # the lanes are now in different cycles
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(host.Host, "launch", interrupted)
    with pytest.raises(KeyboardInterrupt):
        sim.run_until("O1")
    assert sim.cycle == 65
    sim.expect(count=65)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"lanes": 4, "target": "gpu"}, "there is no target 'gpu'"),
        ({"target": "cuda"}, "needs lanes="),
        ({"lanes": 10**15}, "cannot set aside"),
        ({"lanes": 0}, "at least 1"),
    ],
)
def test_wrong_options_are_refused(options, message):
    with pytest.raises(m.HardwareError, match=message):
        m.Simulator(Accumulator(8), **options)


def test_a_wrong_number_of_threads_is_refused(monkeypatch):
    monkeypatch.setenv("HWDSL_THREADS", "all")
    with pytest.raises(ValueError, match="HWDSL_THREADS must be a number from 1 up, not 'all'"):
        m.Simulator(Accumulator(8), lanes=4)


# The GPU's driver.


def test_with_no_gpu_the_error_is_one_line():
    pytest.importorskip("cuda.bindings")
    script = "import hwdsl as m; m.Simulator(m.Register(m.Bit), lanes=64, target='cuda')"
    hidden = os.environ | {"CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", script], env=hidden, capture_output=True, text=True
    )
    assert "ToolError: there is no NVIDIA GPU to use (" in done.stderr.splitlines()[-1]


def test_many_cycles_take_one_launch_and_all_is_freed(stand_in):
    gc.collect()
    before = set(stand_in.allocations), set(stand_in.modules)
    with m.Simulator(Accumulator(8), lanes=40, target="cuda") as sim:
        sim.poke(x=3, en=1)
        launches = stand_in.launches
        sim.step(10_000)
        assert stand_in.launches == launches + 1
        sim.expect(total=30_000 % 256)
    assert (set(stand_in.allocations), set(stand_in.modules)) == before
    assert cuda_driver.gpu_name() == "Stand-in"


def test_what_all_lanes_share_is_sent_in_pieces(stand_in, monkeypatch):
    monkeypatch.setattr(cuda, "_LARGEST_STAGING", 600)
    sim = m.Simulator(Accumulator(8), lanes=150, target="cuda")
    assert sim(x=7, en=1).tolist() == [7] * 150
    assert sim(x=range(150)).tolist() == list(range(7, 157))


def test_rows_too_far_apart_for_a_2d_copy_go_one_by_one(stand_in, monkeypatch):
    """The driver's limit is 2 GiB, which the state of many lanes may pass."""
    monkeypatch.setattr(cuda, "_LARGEST_PITCH", 100)
    monkeypatch.delattr(cuda.Cuda, "_copy_2d")
    sim = m.Simulator(Accumulator(8), lanes=70, target="cuda", trace_lane=69)
    assert sim(x=7, en=1).tolist() == [7] * 70
    assert sim(x=range(70)).tolist() == list(range(7, 77))
    assert sim.waveform()["O"] == [7, 76]


def test_a_full_gpu_is_an_error(stand_in, monkeypatch):
    monkeypatch.setattr(stand_in, "room", 1000)
    with pytest.raises(m.HardwareError, match="the GPU has too little memory"):
        m.Simulator(Accumulator(8), lanes=4096, target="cuda")


def test_a_binary_uses_the_gpu_for_many_lanes_if_it_is_new_enough(stand_in, monkeypatch):
    binary = m.to_binary(Accumulator(8), [NVPTX(chip="sm_80"), NVPTX(chip="sm_90a"), Native()])
    older, newer, native = binary.objects
    assert [binary.select(), binary.select(100), binary.select(10_000)] == [native, native, newer]
    assert [binary.select(100, "cuda"), binary.select(10_000, "cpu")] == [newer, native]
    monkeypatch.setattr(stand_in, "capability", 120)
    assert binary.select(10_000) is older
    monkeypatch.setattr(stand_in, "capability", 75)
    assert binary.select(10_000) is native
    with pytest.raises(BinaryError, match="this GPU is sm_75"):
        binary.select(10_000, "cuda")
