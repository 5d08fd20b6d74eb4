"""A network of cores on two MPI ranks, beside the native simulator on one core.

    python -m benchmarks.mesh [COLUMNS ROWS]

It needs two idle cores. The prediction is the report's, for the latency and bandwidth that this
run measures.
"""

from __future__ import annotations

import json
import resource
import statistics
import subprocess
import sys
import time

import hwdsl as m
from examples.mesh.core import chatter
from examples.mesh.network import Network
from hwdsl.mesh import report
from hwdsl.sim.engines.native.program import CompiledProgram
from tests.support.ranks import HOW_TO_INSTALL, ROOT, launch, mpiexec

WARM_CYCLES = 150_000  # enough for the simulator to have optimised its code
CYCLES = 40_000
REPEATS = 9
DEEP_HALO = 2


def design(columns, rows):
    return Network(columns, rows, chatter(packets=1 << 23))  # busy for the whole run


def measure(columns, rows, ranks, halo):
    """One process's figures. No ranks means the plain native simulator."""
    mesh = m.Mesh(ranks, halo=halo) if ranks else None
    circuit = design(columns, rows)
    optimising = time_in_optimiser()
    started = time.process_time()
    sim = m.Simulator(circuit, mesh=mesh)
    sim.step()
    first_cycle = time.process_time() - started
    sim.step(WARM_CYCLES)
    assert optimising, "the warm-up is too short"
    rates = []
    for _ in range(REPEATS):
        started = time.perf_counter()
        sim.step(CYCLES)
        rates.append(CYCLES / (time.perf_counter() - started))
    engine = sim._timeline.engine
    figures = {
        "rate": statistics.median(rates),
        "first_cycle": first_cycle,
        "optimising": sum(optimising),
        "state": (engine.inner if mesh else engine).layout.wires,
        "memory": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        "checksum": sim.peek("checksum"),
    }
    sys.stdout.write(json.dumps(figures) + "\n")


def time_in_optimiser():
    """A list that gains the CPU seconds of each optimising compilation from now on."""
    spent, optimized = [], CompiledProgram.optimized

    def timed(program, name):
        started = time.process_time()
        entry = optimized(program, name)
        spent.append(time.process_time() - started)
        return entry

    CompiledProgram.optimized = timed
    return spent


def ping():
    """Half the time of a round trip between two ranks, for a small message and a large one."""
    from mpi4py import MPI

    comm, seconds = MPI.COMM_WORLD, {}
    for size, trips in ((8, 500), (1 << 20, 50)):
        data, times = bytearray(size), []
        for _ in range(trips):
            started = time.perf_counter()
            for sender in (0, 1):
                (comm.Send if comm.rank == sender else comm.Recv)(data, 1 - comm.rank)
            times.append((time.perf_counter() - started) / 2)
        seconds[size] = statistics.median(times)
    if comm.rank == 0:
        print(json.dumps({"latency": seconds[8], "bandwidth": (1 << 20) / seconds[1 << 20]}))


def in_processes(ranks, *arguments):
    """The figures of the rank that has the largest, each by itself."""
    arguments = ["-m", "benchmarks.mesh", *map(str, arguments)]
    if ranks:
        done = launch(ranks, *arguments, timeout=900, options=["-bind-to", "core"])
    else:
        command = [sys.executable, *arguments]
        done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stdout + done.stderr)
    found = [json.loads(line) for line in done.stdout.splitlines()]
    return {key: max(each[key] for each in found) for key in found[0]}


def main(columns=24, rows=24):
    if not mpiexec():
        sys.exit(HOW_TO_INSTALL)
    one = in_processes(0, "--measure", columns, rows, 0, 1)
    runs = {
        "Native, one core": one,
        "2 ranks": in_processes(2, "--measure", columns, rows, 2, 1),
        f"2 ranks, halo={DEEP_HALO}": in_processes(2, "--measure", columns, rows, 2, DEEP_HALO),
    }
    assert len({run["checksum"] for run in runs.values()}) == 1, "the results differ"
    link = in_processes(2, "--ping")
    forecast = report(design(columns, rows), m.Mesh(2), **link)

    print(f"{columns}x{rows} tiles, {forecast.ops:,} ops. Figures are the larger rank's.\n")
    shown = {
        "Cycles/s": ("rate", "{:,.0f}"),
        "CPU s to first cycle": ("first_cycle", "{:.1f}"),
        "CPU s optimising": ("optimising", "{:.1f}"),
        "State, bytes": ("state", "{:,}"),
        "Peak MB": ("memory", "{:.0f}"),
    }
    print(f"| | {' | '.join(shown)} |\n|---|{'---:|' * len(shown)}")
    for title, run in runs.items():
        cells = [
            style.format(run[key]) + ("" if run is one else f" ({run[key] / one[key]:.2f}x)")
            for key, style in shown.values()
        ]
        print(f"| {title} | {' | '.join(cells)} |")
    print(
        f"\nPredicted, not measured, for {link['latency'] * 1e6:.1f} us"
        f" and {link['bandwidth'] / 1e9:.1f} GB/s:\n"
    )
    print("| Ranks | Predicted cycles/s | Predicted speed-up | Measured speed-up |")
    print("|---:|---:|---:|---:|")
    for row in forecast.scaling:
        speed = row.cycles_per_second
        measured = f"{runs['2 ranks']['rate'] / one['rate']:.2f}x" if row.ranks == 2 else ""
        print(f"| {row.ranks:,} | {speed:,.0f} | {speed / forecast.one_core:.2f}x | {measured} |")


if __name__ == "__main__":
    match sys.argv[1:]:
        case ["--measure", *numbers]:
            measure(*map(int, numbers))
        case ["--ping"]:
            ping()
        case [] | [_, _] as sides:
            main(*map(int, sides))
        case _:
            sys.exit(__doc__)
