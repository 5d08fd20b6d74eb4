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
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple
from unittest import mock

import numpy as np

import hwdsl as m
from benchmarks import designs, verilator
from examples.riscv.assembler import assemble
from examples.riscv.reference import random_program
from examples.riscv.system import OUTPUT
from examples.riscv.workload import MEMORY, Workload
from hwdsl.ir.errors import ToolError
from hwdsl.sim.engines.lanes.host import thread_count
from hwdsl.targets.cuda_driver import gpu_name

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


class Way(NamedTuple):
    title: str
    rate: Callable[[], float]  # measures lane-cycles per second
    on_one_core: str = ""  # the title of the way that this one scales up
    compiling: float = 0  # seconds


def two_at_once(model, cycles):
    with ThreadPoolExecutor() as pool:
        return sum(cycles / took for took, _ in pool.map(model.run, [cycles] * 2))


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
    alone, one_core = "Verilator, one process", f"{CPU_LANES:,} lanes, one core"
    lanes_rate, compiling = runner(case, model, CPU_LANES)
    ways = [
        Way(alone, lambda: count / model.run(count)[0], compiling=model.build_seconds),
        Way(one_core, lanes_rate, compiling=compiling),
    ]
    if thread_count() > 1:
        two_cores = runner(case, model, CPU_LANES, threads=2)[0]
        ways.append(Way(f"{CPU_LANES:,} lanes, two cores", two_cores, one_core))
        # What a second core is worth on this machine: little, if the two share their units.
        ways.append(Way("Verilator, two processes", lambda: two_at_once(model, count), alone))
    if has_gpu:
        gpu_rate, compiling = runner(case, model, GPU_LANES, "cuda")
        ways.append(Way(f"{GPU_LANES:,} lanes, GPU", gpu_rate, one_core, compiling))
    # In turns, so that a change in the machine's load falls on all alike.
    rounds = [{way.title: way.rate() for way in ways} for _ in range(REPEATS)]
    rates = {way.title: statistics.median(each[way.title] for each in rounds) for way in ways}
    for way in ways:
        rate = rates[way.title]
        yield (
            case.title,
            way.title,
            f"{rate / 1e6:,.1f} M",
            f"{rate / rates[alone]:,.1f}x",
            f"{rate / rates[way.on_one_core]:.2f}x" if way.on_one_core else "",
            f"{way.compiling:.1f} s" if way.compiling else "",
        )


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
