"""Checks that every rank makes under `mpiexec`: python -m tests.sim.engines.mpi.on_ranks CHECK ...

A CHECK is a function's name, or a range of seeds for random designs, such as `100:400`.
"""

import contextlib
import io
import random
import sys
import tempfile
import zlib
from pathlib import Path
from unittest import mock

import pytest

import hwdsl as m
from examples.mesh import run
from hwdsl import ir
from hwdsl.interp import TwoState, Walker
from hwdsl.ir.clocking import initial_inputs
from hwdsl.partition import part
from hwdsl.sim.engines.mpi.engine import MeshEngine
from hwdsl.sim.engines.mpi.world import world
from hwdsl.sim.engines.native.program import CompiledProgram
from tests.support.lockstep import assert_in_lockstep
from tests.support.mesh_designs import Clocked, Racer, Ring, Torus, torus_totals
from tests.support.netlists import clocks_of, everything, random_stimulus

RANK, SIZE = world().rank, world().size


def scattered(seed):
    """The worst placement: anywhere, at any level of the hierarchy."""
    return lambda path: [None, *range(SIZE)][zlib.crc32(f"{seed}{path}".encode()) % (SIZE + 1)]


def check_random_design(seed):
    """Every output, signal, memory and event, against the interpreter."""
    rng, is_plain = random.Random(seed), seed % 3 != 0
    recipe = {"assertions": seed % 2, "displays": rng.randrange(2), "depth": rng.randrange(3)}
    recipe |= {"clocking": ("second", "gated")} if is_plain else {"races": rng.random() < 0.5}
    halo = rng.choice([2, 3]) if seed % 3 == 2 else 1
    mesh = m.Mesh(SIZE, place=rng.choice([None, scattered(seed)]), halo=halo)
    with mock.patch.object(part, "_OPS_IN_A_DELAY", rng.choice([0, 1000, 1000])):
        engine = MeshEngine(everything(seed, **recipe), mesh)
    ir.verify(engine.inner.part.module)
    assert engine.inner.part.in_deltas != is_plain
    start = engine.snapshot()
    check_unwatched_steps(engine, seed)
    engine.restore(start)
    assert_in_lockstep(engine, seed, actions=20)


def check_unwatched_steps(engine, seed):
    """Looking refreshes some of the halo, which could hide a fault in the rest."""
    module, flat, clocks = engine.module, engine.flat, clocks_of(engine.module)
    walker = Walker(flat, TwoState(), initial_inputs(module))
    for row in random_stimulus(module, seed, 6):
        walker.poke(row)
        engine.poke(row)
        for _ in range(engine.step(clocks, 5)):
            walker.step(clocks)
    engine.events.clear()
    assert engine.peek(list(flat.outputs)) == list(map(walker.value, flat.outputs.values()))


def random_designs():
    for seed in range(3 * SIZE, 3 * SIZE + 3):
        check_random_design(seed)


def example():
    run.main([2, 2] if SIZE == 4 else [SIZE], columns=3, rows=2, packets=8)


def torus():
    seeds = [random.Random(index).getrandbits(16) for index in range(150)]
    expected = list(torus_totals(3, 3, seeds + seeds[-1:] * 101))
    for halo in (1, 4):
        # The code is optimised, and swapped, in the middle of the run.
        with mock.patch.multiple(CompiledProgram, warm_steps=40, warm_work=0, burst_steps=2):
            sim = m.Simulator(Torus(3, 3), mesh=m.Mesh(SIZE, halo=halo))
            assert [sim(seed) for seed in seeds[:7]] == expected[:7]
            assert sim.run(seed=seeds[7:])["total"].tolist() == expected[7:150]
            sim.step(100)
            sim.expect(total=expected[-1])


def alike(design, script, **mesh):
    """Runs a script on one process and on the mesh; only rank 0 may print."""
    told = []
    for options in ({}, {"mesh": m.Mesh(SIZE, **mesh)}):
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            told.append((script(lambda **more: m.Simulator(design, **options, **more)), printed))  # noqa: B023
    (expected, lines), (found, own_lines) = told
    assert found == expected
    assert own_lines.getvalue() == ("" if RANK else lines.getvalue())
    return found, lines.getvalue()


def stopping():
    def script(simulator):
        sim = simulator()
        sim.poke(limit=333)
        start = sim.snapshot()
        with pytest.raises(m.SimulationFailure, match="cycle 333, in stage4") as failure:
            sim.step(5000)
        assert (sim.cycle, sim.peek("count"), sim.peek("stage3.held")) == (334, 334, 334)
        assert sim.run_until("late") == 701 - 334
        sim.restore(start)
        with pytest.raises(m.SimulationFailure, match="cycle 90,"):
            sim.run(limit=[7000] * 90 + [90] + [7000] * 99)
        assert (sim.cycle, sim.peek("limit")) == (91, 90)
        return str(failure.value)

    for halo in (1, 2):
        _, lines = alike(Ring(5), script, halo=halo)
        assert lines.startswith("stage 4 is at 100\nstage 0 is at 100\nstage 4 is at 228\n")


def waiting_on_a_wire():
    """The code that works out the wire is replaced between two waits."""
    with mock.patch.multiple(CompiledProgram, warm_steps=20, warm_work=0, burst_steps=1):
        sim = m.Simulator(Ring(5), mesh=m.Mesh(SIZE))
        sim.poke(limit=9999)
        for lap in range(3):
            assert sim.run_until("stage3.is_round") == 63
            sim.step()
            assert [sim.peek("stage3.is_round") for _ in range(30)] == [0] * 30
            assert sim.cycle == 64 * (lap + 1)


def clocks():
    async def bench(sim):
        return [await sim.edge("total", clock="B") for _ in range(10)]

    def script(simulator):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "run.vcd")
            with simulator(trace=path) as traced:
                traced.step(6)
            trace = world().share(path.read_text() if path.exists() else None)[0]
        sim, seen = simulator(), []
        for clock in ["A", "B", None, "A", "A", None]:
            sim.step(3, clock)
            seen += (sim.peek(name) for name in ("total", "a", "b", "c"))
        assert all(seen[-4:])
        return trace, seen, sim.run_benches(bench, periods={"A": 4, "B": 7})

    ranks = {"a": 0, "b": 1 % SIZE, "c": 2 % SIZE}
    for divided in (False, True):
        alike(Clocked(divided), script, place=ranks.get)
    with pytest.raises(m.UnsupportedError, match="halo=2 cannot be used, because the clock of b"):
        m.Simulator(Clocked(True), mesh=m.Mesh(SIZE, halo=2))


def memories():
    def script(simulator):
        sim = simulator()
        sim.step(9)
        for x in range(3):
            sim.load(f"cell_{x}_1.recent", [x, 7, 8], start=1)
        sim.step(3)
        return [sim.dump(f"cell_{x}_{y}.recent") for x in range(3) for y in range(2)]

    alike(Torus(3, 2), script)


def oscillation():
    sim = m.Simulator(Racer, mesh=m.Mesh(SIZE, place={"left": 0, "right": SIZE - 1}.get))
    with (
        mock.patch("hwdsl.ir.clocking.SPARE_DELTAS", 20),
        pytest.raises(m.OscillationError, match="left, right would change for ever"),
    ):
        sim.step(100)
    assert sim.cycle == 4


def refusals():
    """Each is raised on every rank, and leaves them able to go on."""
    mesh = m.Mesh(SIZE)
    with pytest.raises(m.RangeError, match=rf"Mesh\(2, 3\) needs 6 ranks, but there are {SIZE}"):
        m.Simulator(Ring(2), mesh=m.Mesh(2, 3))
    with pytest.raises(m.HardwareError, match="built different designs\n  rank 0: Ring"):
        m.Simulator(Ring(3 if RANK else 2), mesh=mesh)
    with pytest.raises(m.HardwareError, match="have different meshes"):
        m.Simulator(Ring(2), mesh=m.Mesh(SIZE, halo=1 + RANK))
    with pytest.raises(m.HardwareError, match="placed the design differently"):
        m.Simulator(Ring(2), mesh=m.Mesh(SIZE, place=lambda path: RANK))
    with pytest.raises(m.HardwareError if RANK else ZeroDivisionError, match="by zero"):
        m.Simulator(Ring(2), mesh=m.Mesh(SIZE, place=lambda path: 0 // RANK))
    with pytest.raises(m.KindError, match=r"mesh must be a Mesh, not \(2, 2\)"):
        m.Simulator(Ring(2), mesh=(2, 2))
    sim = m.Simulator(Ring(2), mesh=mesh)
    with pytest.raises(m.HardwareError, match=r"rank 0: poke \{'limit': 50\} at .*on_ranks.py:\d+"):
        sim.poke(limit=50 + RANK)
    with pytest.raises(m.HardwareError, match=r"(?s)rank 0: peek.*: step"):
        sim.step() if RANK else sim.peek("count")
    sim.poke(limit=50)
    sim.step(4)
    sim.expect(count=4)


if __name__ == "__main__":
    for name in sys.argv[1:]:
        if ":" in name:
            for seed in range(*map(int, name.split(":"))):
                try:
                    check_random_design(seed)
                except Exception as error:
                    error.add_note(f"with seed {seed}")
                    raise
        else:
            globals()[name]()
        if RANK == 0:
            print(f"passed {name}")
