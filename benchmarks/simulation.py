"""The native simulator beside Verilator, and a call from Python beside Amaranth's and PyRTL's.

    python -m benchmarks.simulation [NAME ...]

Most of its time goes to Verilator's builds; to run less, name designs, `test` or `calls`.
"""

from __future__ import annotations

import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import hwdsl as m
from benchmarks import verilator

TITLES = {
    "random2k": "Random netlist, 2,000 ops",
    "random20k": "Random netlist, 20,000 ops",
    "systolic": "Systolic array, 16x16",
    "riscv": "Our RISC-V core",
    "picorv32": "PicoRV32",
    "vexriscv": "VexRiscv",
    "uart": "UART",
    "fir": "FIR filter, 32 taps",
}
IN_THE_MEAN = list(TITLES)[:6]
FOREIGN = ("picorv32", "vexriscv")
REPEATS = 7
SECONDS_PER_RUN = 0.1


def circuit(name, folder):
    if name in FOREIGN:
        from benchmarks import cores

        return cores.system(name, folder).module()
    if name == "riscv":
        from examples.riscv.workload import Workload

        return Workload()
    from benchmarks import designs

    return {
        "random2k": lambda: designs.random_netlist(2_000),
        "random20k": lambda: designs.random_netlist(20_000),
        "systolic": designs.systolic_array,
        "uart": designs.uart,
        "fir": designs.fir_filter,
    }[name]()


def held_inputs(name):
    return {} if name in (*FOREIGN, "riscv") else {"seed": 0x1234}


def first_cycle(name, folder):
    sim = m.Simulator(circuit(name, folder))
    sim.step()
    sim.peek("checksum")


def write_verilog(name, folder):
    design = circuit(name, folder)
    m.compile(Path(folder, design.name), design)


def sorting_test(backend):
    """A test of the RISC-V core, as a user would write it."""
    from examples.riscv.assembler import load
    from examples.riscv.system import System

    numbers = random.Random(0).sample(range(2**31), 100)
    sim = m.Simulator(System(load("sort")), backend)
    sim.load("ram", [len(numbers), *numbers], start=0x100)
    sim.run_until("done")
    assert sim.dump("ram", 0x101, len(numbers)) == sorted(numbers)


def seconds(function, *arguments):
    start = time.perf_counter()
    function(*arguments)
    return time.perf_counter() - start


def in_a_new_process(function, *arguments):
    """The seconds from starting Python, with nothing cached, until it has exited."""
    script = f"from benchmarks.simulation import *; {function.__name__}(*{arguments!r})"
    with tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"XDG_CACHE_HOME": cache}
        return seconds(
            lambda: subprocess.check_call([sys.executable, "-c", script], env=environment)
        )


@dataclass
class Result:
    """Times are in seconds, and `ours` and `theirs` are for one cycle."""

    ours: float
    theirs: float
    our_compile: float
    their_compile: float
    our_start: float
    their_start: float
    warm_up: float


def verilated(name, folder, design):
    """The model, and the seconds that it took to get its Verilog."""
    if name in FOREIGN:
        from benchmarks import cores

        system = cores.system(name, folder)
        return verilator.build(system.top, system.verilator_arguments(), folder, clock="clk"), 0
    writing = in_a_new_process(write_verilog, name, folder)
    source = Path(folder, f"{design.name}.v")
    return verilator.build(design.name, [source], folder, inputs=held_inputs(name)), writing


def measure(name, folder):
    design = circuit(name, folder)
    model, writing = verilated(name, folder, design)
    our_start = min(in_a_new_process(first_cycle, name, folder) for _ in range(2))

    start = time.perf_counter()
    sim = m.Simulator(design)
    sim.poke(held_inputs(name))
    sim.step()
    our_compile = time.perf_counter() - start
    warm_up = seconds(sim.step, 1_000_000 if name in ("uart", "fir") else 200_000)

    # By turns, and the best of each, so that whatever else the machine is doing hits both alike.
    our_count = int(SECONDS_PER_RUN * 20_000 / seconds(sim.step, 20_000))
    their_count = int(SECONDS_PER_RUN * 20_000 / model.run(20_000)[0])
    runs = [
        (seconds(sim.step, our_count) / our_count, model.run(their_count)[0] / their_count)
        for _ in range(REPEATS)
    ]
    ours, theirs = map(min, zip(*runs, strict=True))

    # A second simulator shares the optimised code, which is the code to check.
    sim = m.Simulator(design)
    sim.poke(held_inputs(name))
    sim.step(their_count)
    if not 0 != sim.peek("checksum") == model.run(their_count)[1]:
        raise SystemExit(f"{name}: the checksums differ, or are 0, after {their_count} cycles")
    build = model.build_seconds
    return Result(ours, theirs, our_compile, build, our_start, writing + build, warm_up)


def print_designs(names):
    print(f"{verilator.version()}: {' '.join(verilator.OPTIONS)}; C++ {verilator.CXX_OPTIONS}\n")
    results = {}
    print("| Design | hwdsl (M cycles/s) | Verilator (M cycles/s) | Ratio | Warm-up (s) |")
    print("|---|---:|---:|---:|---:|")
    for name in names:
        with tempfile.TemporaryDirectory() as folder:
            results[name] = r = measure(name, folder)
        speeds = f"{1e-6 / r.ours:.3g} | {1e-6 / r.theirs:.3g} | {r.theirs / r.ours:.2f}x"
        print(f"| {TITLES[name]} | {speeds} | {r.warm_up:.2f} |", flush=True)
    if results.keys() >= set(IN_THE_MEAN):
        mean = statistics.geometric_mean(results[n].theirs / results[n].ours for n in IN_THE_MEAN)
        print(f"| Geometric mean of the first six | | | {mean:.2f}x | |")
    print("\nChecksums are equal. Warm-up is the first cycles and the optimising compile.")
    print("Most of a cycle of the UART is what Verilator spends on two calls of `eval`.\n")

    print("Seconds to the first cycle, from a new Python process and from a built circuit:\n")
    print("| Design | hwdsl | Verilator | Ratio | hwdsl, built | Verilator, built | Ratio |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    for name, r in results.items():
        pairs = [(r.our_start, r.their_start), (r.our_compile, r.their_compile)]
        cells = (f"{ours:.2f} | {theirs:.1f} | {theirs / ours:.1f}x" for ours, theirs in pairs)
        print(f"| {TITLES[name]} | {' | '.join(cells)} |")
    print()


def print_test():
    turns = [
        [in_a_new_process(sorting_test, each) for each in ("jit", "verilator")] for _ in range(3)
    ]
    ours, theirs = map(min, zip(*turns, strict=True))
    print("| Cold start of a test | hwdsl (s) | Through Verilator (s) | Ratio |")
    print("|---|---:|---:|---:|")
    print(f"| The RISC-V core sorts | {ours:.2f} | {theirs:.1f} | {theirs / ours:.1f}x |\n")


# One accumulator in each language. Each function sets two inputs, reads the output and takes a step
# for every value, and returns the last output.


def hwdsl_calls():
    class Accumulator(m.Generator2):
        def __init__(self):
            self.total = m.Register(m.UInt[16])()

        def __call__(self, x: m.UInt[16], en: m.Bit) -> m.UInt[16]:
            if en:
                self.total += x
            return self.total.prev()

    sim = m.Simulator(Accumulator())
    return lambda values: [sim(x=x, en=1) for x in values][-1]


def amaranth_calls():
    from amaranth.hdl import Module, Signal
    from amaranth.sim import Simulator

    module, x, en, total = Module(), Signal(16), Signal(), Signal(16)
    with module.If(en):
        module.d.sync += total.eq(total + x)

    def run(values):
        outputs = []

        async def bench(context):
            for value in values:
                context.set(x, value)
                context.set(en, 1)
                outputs.append(context.get(total))
                await context.tick()

        sim = Simulator(module)
        sim.add_clock(1e-6)
        sim.add_testbench(bench)
        sim.run()
        return outputs[-1]

    return run


def pyrtl_calls(kind):
    import pyrtl

    pyrtl.reset_working_block()
    x, en, total = pyrtl.Input(16, "x"), pyrtl.Input(1, "en"), pyrtl.Register(16)
    total.next <<= pyrtl.select(en, (total + x)[:16], total)
    output = pyrtl.Output(16, "O")
    output <<= total
    sim = getattr(pyrtl, kind)(tracer=pyrtl.SimulationTrace([output]))

    def call(value):
        sim.step({"x": value, "en": 1})
        return sim.inspect("O")

    return lambda values: [call(x) for x in values][-1]


def print_calls():
    values = range(20_000)
    peers = {"hwdsl": hwdsl_calls, "Amaranth": amaranth_calls}
    for kind in ("Simulation", "FastSimulation", "CompiledSimulation"):
        peers[f"PyRTL {kind}"] = lambda kind=kind: pyrtl_calls(kind)
    print("| One cycle from Python | Microseconds |\n|---|---:|")
    for title, make in peers.items():
        run = make()
        if run(values) != sum(values[:-1]) % 2**16:
            raise SystemExit(f"{title} gave the wrong sum")
        best = min(seconds(run, values) for _ in range(3))
        print(f"| {title} | {1e6 * best / len(values):.2f} |")


def main():
    choices = [*TITLES, "test", "calls"]
    names = sys.argv[1:] or choices
    if unknown := set(names) - set(choices):
        raise SystemExit(f"unknown: {', '.join(unknown)}. Choose from {', '.join(choices)}")
    if designs := [name for name in names if name in TITLES]:
        print_designs(designs)
    if "test" in names:
        print_test()
    if "calls" in names:
        print_calls()


if __name__ == "__main__":
    main()
