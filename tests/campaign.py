"""The long differential test: `make campaign ARGS="--cases 100000"`.

Each seed gives a random program or a random netlist. A program's reference is its own text run as
plain Python; a netlist's is the interpreter. Every case runs on the interpreter, the native
simulator and lanes, and a sample also goes through the optimised code of both, Icarus, Verilator,
our Verilog imported again, and MPI. Starting a compiler costs more than a small case does, so cases
run in batches, side by side in one design.
"""

import argparse
import collections
import dataclasses
import functools
import linecache
import os
import random
import sys
import time
import traceback
from concurrent.futures import ProcessPoolExecutor

import hwdsl as m
from hwdsl import ir
from hwdsl.passes import for_simulation
from hwdsl.sim.engines.lanes.host import CompiledVectors
from hwdsl.sim.engines.native.program import CompiledProgram
from hwdsl.sim.engines.program import shared
from hwdsl.verilog_import.header import VerilogLibrary
from tests.support import netlists, python_programs, ranks
from tests.support.machine_programs import MachineWriter
from tests.support.native import make_eager
from tests.support.programs import Program
from tests.support.shrink import shrink
from tests.support.variants import open_variant

WRITERS = {"python": python_programs.Writer, "machines": MachineWriter}
BATCH = 20
# One batch in this many takes each of the slow ways. They are prime, so both kinds get their turn.
SAMPLED = {
    "optimized": 7,
    "optimized lanes": 11,
    "icarus": 23,
    "imported": 101,
    "mpi": 211,
    "verilator": 43,
}
CYCLES = 16
SHARED_KINDS = {ir.Kind.CLOCK, *ir.shape.RESET_KINDS}


class ProgramCase:
    def __init__(self, seed, source=None):
        rng = random.Random(seed)
        self.seed, self.program = seed, Program(rng, depth=rng.choice([0, 0, 1, 1, 1, 2, 2, 3]))
        self.program.stimulus = self.program.stimulus[:CYCLES]
        if source:
            self.program.logic = Program(rng, source).logic
        self.module = ir.module_of(self.program.circuit())
        self.stimulus = [dict(zip("xys", row, strict=True)) for row in self.program.stimulus]
        self.expected = [[result, *state] for result, state in self.program.expected()]

    def explain(self, way):
        def still_fails(source):
            try:
                return bool(wrong_cases([ProgramCase(self.seed, source)], way))
            except Exception:
                return False

        return shrink(self.program.source, still_fails)


class NetlistCase:
    def __init__(self, seed):
        rng = random.Random(seed)
        self.seed, self.expected = seed, None  # the interpreter, which runs first, fills it in
        logic = {
            "ops": rng.choice([4, 6, 8, 12, 16, 40]),
            "widths": netlists.WIDTHS if rng.random() < 0.2 else netlists.NARROW,
        }
        self.module = netlists.random_module(
            seed,
            **rng.choice([logic, logic, logic, netlists.CONTROL, netlists.FIXED_POINT]),
            inputs=3,
            outputs=2,
            registers=rng.randrange(4),
            memories=int(rng.random() < 0.2),
            depth=int(rng.random() < 0.1),
            # By the batch, so that most take the engines' path for one plain clock.
            clocking=netlists.CLOCKINGS if seed // BATCH % 6 == 1 else (),
            async_resets=seed // BATCH % 6 in (1, 2),
        )
        self.stimulus = netlists.random_stimulus(self.module, seed, CYCLES)

    def explain(self, way):
        return ir.dump(self.module)


def side_by_side(cases):
    """One module of all the cases, which share only their clocks and resets."""
    build, ports, outputs, cells = ir.Builder(), {}, {}, []
    for number, case in enumerate(cases):
        inputs, results = {}, {}
        for port in case.module.ports:
            name = port.name if port.shape.kind in SHARED_KINDS else f"c{number}_{port.name}"
            ports[name] = ir.Port(name, port.direction, port.shape)
            if port.direction is ir.Direction.OUTPUT:
                outputs[name] = results[port.name] = build.source(ir.Op.RESULT, port.width)
            else:
                inputs[port.name] = build.input(name, port.width)
        cells.append(ir.Instance(f"case{number}", case.module, inputs, results))
    return build.finish(ir.Module("Batch", tuple(ports.values()), (), outputs, tuple(cells)))


def simulator(way, module):
    if way == "imported":
        # With our own ports, since Verilog's do not say which inputs start high, as resets.
        header = VerilogLibrary([], text=m.to_verilog(module)).header("Batch")
        return m.Simulator(dataclasses.replace(header, ports=module.ports), backend="interp")
    if way == "optimized":
        make_eager(shared(CompiledProgram, module, lambda: for_simulation(module)))
        return m.Simulator(module)
    if way == "optimized lanes":
        shared(CompiledVectors, module, lambda: for_simulation(module)).worth_optimizing = 0
        return open_variant("lanes", module)
    return m.Simulator(module, mesh=m.Mesh(2)) if way == "mpi" else open_variant(way, module)


def wrong_cases(cases, way):
    module = side_by_side(cases)
    ir.verify(module)
    shared = {port.name for port in module.ports if port.shape.kind in SHARED_KINDS}
    clocks, seen = netlists.clocks_of(module), [[] for _ in cases]
    with simulator(way, module) as sim:
        for cycle in range(CYCLES):
            inputs = {
                name if name in shared else f"c{number}_{name}": value
                for number, case in enumerate(cases)
                for name, value in case.stimulus[cycle].items()
            }
            sim.poke(**inputs)
            for number, case in enumerate(cases):
                outputs = case.module.outputs.items()
                row = [
                    sim.peek(f"c{number}_{name}") & ir.ones(node.width) for name, node in outputs
                ]
                seen[number].append(row)
            sim.step(clock=clocks[cycle % len(clocks)])
    for case, rows in zip(cases, seen, strict=True):
        case.expected = case.expected or rows
    return [case for case, rows in zip(cases, seen, strict=True) if rows != case.expected]


def kind_of(batch):
    return "programs" if batch % 5 == 0 else "netlists"


def check_batch(batch, ways=None):
    """How many cases took each way, and a report of each fault."""
    ways = ways or [
        "interp",
        "jit",
        "lanes",
        *(way for way, n in SAMPLED.items() if batch % n == 0),
    ]
    make, faults = ProgramCase if kind_of(batch) == "programs" else NetlistCase, []
    try:
        cases = [make(seed) for seed in range(batch * BATCH, (batch + 1) * BATCH)]
        for way in ways:
            if way == "mpi" and len(ways) > 2:
                run = ranks.launch(2, "-m", "tests.campaign", "--on-ranks", str(batch))
                faults += [run.stdout + run.stderr] if run.returncode else []
            else:
                wrong = wrong_cases(cases, way)
                faults += [f"seed {each.seed} on {way}:\n{each.explain(way)}" for each in wrong]
    except Exception:
        faults.append(traceback.format_exc())
    linecache.clearcache()
    counts = collections.Counter({(kind_of(batch), way): BATCH for way in ways})
    return counts, [f"FAULT in batch {batch}: {fault}" for fault in faults]


def outcome_of(kind, seed):
    outcome = python_programs.run(seed, writer=WRITERS[kind])
    if outcome.kind == "wrong":
        print(f"seed {seed}: {outcome.detail}\n{outcome.source}", flush=True)
    return outcome.kind


def run_programs(options):
    seeds = range(options.first, options.first + options.cases)
    with ProcessPoolExecutor(options.jobs) as pool:
        one = functools.partial(outcome_of, options.kind)
        counts = collections.Counter(pool.map(one, seeds, chunksize=50))
    print(
        ", ".join(f"{counts[kind]:,} {kind}" for kind in ("agrees", "refused", "raises", "wrong"))
    )
    return 1 if counts["wrong"] else 0


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=100_000)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--kind", choices=WRITERS, help="run such programs, on the interpreter")
    parser.add_argument("--on-ranks", type=int, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.on_ranks is not None:
        return "\n".join(check_batch(options.on_ranks, ["interp", "mpi"])[1]) or 0

    if options.kind:
        return run_programs(options)
    batches = range(options.first // BATCH, (options.first + options.cases) // BATCH)
    totals, failed, started = collections.Counter(), 0, time.monotonic()
    # Unlike multiprocessing's pool, this one raises if native code crashes a worker.
    with ProcessPoolExecutor(options.jobs) as pool:
        for done, (counts, faults) in enumerate(pool.map(check_batch, batches), 1):
            totals += counts
            failed += len(faults)
            for fault in faults:
                print(fault, flush=True)
            if done % 50 == 0:
                print(f"{done * BATCH:,} cases in {time.monotonic() - started:.0f} s", flush=True)
    for (kind, way), count in sorted(totals.items()):
        print(f"{count:>9,} {kind} on {way}")
    print(f"{failed} faults")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
