"""Lanes beside one Verilator process, in lane-cycles per second.

    python -m benchmarks.lanes [random2k] [riscv]

Every lane has its own seed or program. Verilator runs the first lane's, and must agree with it.
Where there is an NVIDIA GPU, it is measured too.
"""

from __future__ import annotations

import os
import re
import statistics
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import numpy as np

import hwdsl as m
from benchmarks import designs, verilator
from examples.riscv.assembler import assemble
from examples.riscv.reference import random_program
from examples.riscv.system import OUTPUT
from examples.riscv.workload import MEMORY, Workload
from hwdsl.ir.errors import ToolError
from hwdsl.targets.lanes.cuda import gpu_name
from hwdsl.targets.lanes.host import thread_count

CPU_LANES, GPU_LANES = 1024, 65_536
PROGRAMS, WORDS = 1024, 256
REPEATS = 9
SECONDS_PER_RUN = 0.25


def endless_program(seed):
    """Random instructions, which put a sum of their registers out and start again."""
    text = random_program(seed, length=90)
    used = sorted(set(re.findall(r"\bx\d+", text)) - {"x0", "x31"})
    ending = [*(f"add {used[0]}, {used[0]}, {each}" for each in used[1:]), f"li x31, {OUTPUT}"]
    ending += [f"sw {used[0]}, 0(x31)", "j block0"]
    words = assemble(text.replace("ebreak", "\n".join(ending)))
    assert len(words) <= WORDS
    return words + [0] * (WORDS - len(words))


class Netlist:
    title = "Random netlist, 2,000 ops"

    def __init__(self):
        self.design, self.inputs = designs.random_netlist(2_000), {"seed": 1}

    def prepare(self, sim, lanes):
        sim.poke(seed=np.arange(1, lanes + 1))


class Core:
    title = "RISC-V core, a program per lane"

    def __init__(self):
        self.programs = np.array([endless_program(seed) for seed in range(PROGRAMS)])
        self.design, self.inputs = Workload(self.programs[0].tolist(), WORDS), {}

    def prepare(self, sim, lanes):
        sim.load(MEMORY, self.programs[np.arange(lanes) % PROGRAMS].T)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def runner(case, model, lanes, target="cpu", threads=1):
    """A function that measures lane-cycles per second, and the seconds that compiling took."""
    start, cycles = time.perf_counter(), 2_000
    with mock.patch.dict(os.environ, HWDSL_THREADS=str(threads)):
        sim = m.Simulator(case.design, lanes=lanes, target=target)
    case.prepare(sim, lanes)
    sim.step(cycles)
    first = time.perf_counter() - start
    checksums = sim.peek("checksum").tolist()
    assert checksums[0] == model.run(cycles)[1], "the first lane differs from Verilator"
    assert len(set(checksums)) > min(lanes, PROGRAMS) // 2, "the lanes do not differ"
    took = seconds(sim.step, cycles)
    count = max(1, round(cycles * SECONDS_PER_RUN / took))
    return lambda: lanes * count / seconds(sim.step, count), first - took


def measure(case, folder, has_gpu):
    """A row of the table for each way to run the lanes."""
    design = case.design
    m.compile(Path(folder, design.name), design)
    source = Path(folder, f"{design.name}.v")
    model = verilator.build(design.name, [source], folder, inputs=case.inputs)
    count = round(100_000 * SECONDS_PER_RUN / model.run(100_000)[0])
    ways = {
        "Verilator, one process": (lambda: count / model.run(count)[0], model.build_seconds),
        f"{CPU_LANES:,} lanes, one core": runner(case, model, CPU_LANES),
    }
    if thread_count() > 1:
        ways[f"{CPU_LANES:,} lanes, two cores"] = runner(case, model, CPU_LANES, threads=2)
    if has_gpu:
        ways[f"{GPU_LANES:,} lanes, GPU"] = runner(case, model, GPU_LANES, "cuda")
    # In turns, so that a change in the machine's load falls on all alike.
    rounds = [[run() for run, _ in ways.values()] for _ in range(REPEATS)]
    rates = list(map(statistics.median, zip(*rounds, strict=True)))
    for index, (way, (_, compiling)) in enumerate(ways.items()):
        rate = rates[index]
        scaling = f"{rate / rates[1]:.2f}x" if index > 1 else ""
        compiled = f"{compiling:.1f} s" if index < 2 or "GPU" in way else ""
        yield case.title, way, f"{rate / 1e6:,.1f} M", f"{rate / rates[0]:,.1f}x", scaling, compiled


def main(names):
    cases = {"random2k": Netlist, "riscv": Core}
    try:
        gpu = gpu_name()
    except ToolError:
        gpu = None
    print(f"{verilator.version()}; GPU: {gpu or 'none, so none is measured'}\n")
    print("| Design | Simulator | Lane-cycles/s | To Verilator | To one core | Compile |")
    print("|---|---|--:|--:|--:|--:|")
    for name in names or cases:
        with tempfile.TemporaryDirectory() as folder:
            for row in measure(cases[name](), folder, has_gpu=bool(gpu)):
                print(f"| {' | '.join(row)} |", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
