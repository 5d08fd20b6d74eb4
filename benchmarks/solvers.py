"""Bitwuzla beside Z3 on the questions that proofs ask, and the time that whole proofs take.

Each question is unrolled by the symbolic semantics, written as SMT-LIB, and read by both solvers.
"""

import tempfile
import time

import bitwuzla
import z3

import hwdsl as m
from benchmarks import cores
from hwdsl.interp import Walker
from hwdsl.interp.symbolic import Solver, Symbolic
from hwdsl.ir import module_of
from hwdsl.ir.clocking import clock_inputs
from hwdsl.passes import for_simulation
from hwdsl.verify.ports import inputs_of
from hwdsl.verilog_import import with_bodies
from hwdsl.verilog_import.header import VerilogLibrary
from tests.support.shift_fifo import ShiftFIFO

LIMIT = 15  # seconds for one solver on one question
Byte = m.UInt[8]


class TwoFIFOs(m.Generator2):
    def __init__(self, depth: int):
        self.ring, self.shift = m.FIFO(Byte, depth)(), ShiftFIFO(depth)()

    def __call__(self, I: Byte, wr_en: m.Bit, rd_en: m.Bit) -> m.Bit:
        one, _, empty = self.ring(I, wr_en, rd_en)
        other, _, _ = self.shift(I, wr_en, rd_en)
        assert empty or one == other
        return empty


class TwoProducts(m.Generator2):
    def __init__(self, width: int):
        self.io = m.IO(a=m.In(m.UInt[width]), b=m.In(m.UInt[width]), O=m.Out(m.UInt[width]))

    def __call__(self, a, b):
        total = a & 0
        for index in range(len(a)):
            if a[index]:
                total += b << index
        assert total == a * b
        return total


class TwoMemories(m.Generator2):
    """The second is addressed backwards."""

    def __init__(self):
        self.one, self.other = (m.Memory(1024, m.UInt[32])() for _ in range(2))

    def __call__(self, write: m.UInt[10], data: m.UInt[32], read: m.UInt[10]) -> m.UInt[32]:
        word = self.one[read]
        assert word == self.other[~read]
        self.one[write] = data
        self.other[~write] = data
        return word


def question(design, cycles):
    """SMT-LIB that is satisfiable if an assertion can fail within so many cycles."""
    flat, symbolic = for_simulation(module_of(design)), Symbolic()
    walker, clocks = Walker(flat, symbolic), clock_inputs(flat)
    for _ in range(cycles):
        ports = (port for port in inputs_of(flat) if port.name not in clocks)
        walker.poke({port.name: symbolic.variable(port.width) for port in ports})
        walker.step(clocks)
    solver, never = Solver(symbolic), symbolic.from_int(0, 1)
    solver.require(symbolic.apply("BV_OR", never, *(bit for _, bit in symbolic.failures)))
    return str(solver).replace("(check-sat)", "").replace("(exit)", "")


def with_bitwuzla(text):
    options = bitwuzla.Options()
    options.set(bitwuzla.Option.TIME_LIMIT_PER, 1000 * LIMIT)
    parser = bitwuzla.Parser(bitwuzla.TermManager(), options)
    parser.parse(text, True, False)
    return str(parser.bitwuzla().check_sat())


def with_z3(text):
    """With arrays turned into muxes first, which on these is far faster than Z3's default."""
    solver = z3.Then(z3.With("simplify", blast_select_store=True), "qfbv").solver()
    solver.set(timeout=1000 * LIMIT)
    solver.from_string("\n".join(line for line in text.splitlines() if "set-logic" not in line))
    return str(solver.check())


def timed(function, *arguments, **keywords):
    began = time.process_time()
    result = function(*arguments, **keywords)
    return result, time.process_time() - began


def compare_solvers():
    print("| Question | Bitwuzla | Z3 | Z3 / Bitwuzla |\n|---|--:|--:|--:|")
    for name, design, cycles in [
        ("Two depth-4 FIFOs, 12 cycles", TwoFIFOs(4), 12),
        ("Two depth-8 FIFOs, 14 cycles", TwoFIFOs(8), 14),
        ("Two 8-bit multipliers", TwoProducts(8), 1),
        ("Two 10-bit multipliers", TwoProducts(10), 1),
        ("Two 1,024-word memories, 12 cycles", TwoMemories(), 12),
    ]:
        text = question(design, cycles)
        (ours, our_time), (theirs, their_time) = timed(with_bitwuzla, text), timed(with_z3, text)
        assert {ours, theirs} <= {"unsat", "unknown"}, name
        mine, other = ("> " * (answer == "unknown") for answer in (ours, theirs))
        ratio = "?" if mine else f"{other}{their_time / our_time:.2f}x"
        print(f"| {name} | {mine}{our_time:.2f} s | {other}{their_time:.2f} s | {ratio} |")


def time_proofs():
    def row(name, *designs, **options):
        verdict, seconds = timed(m.verify.equivalent, *designs, **options)
        print(f"| {name} | {verdict.status} | {seconds:.2f} s |")

    print("\n| Proof | Verdict | Time |\n|---|---|--:|")
    for depth in (4, 8):
        fifos = m.FIFO(Byte, depth), ShiftFIFO(depth)
        name = f"`m.FIFO` and a shift register, 8 bits by {depth}"
        row(name, *fifos, when={"O": lambda empty: not empty})
    for core in cores.CORES:
        with tempfile.TemporaryDirectory() as folder:
            source = with_bodies(cores.system(core, folder).module())
        again = with_bodies(VerilogLibrary([], text=m.to_verilog(source)).header(source.name))
        row(f"{core}, and the same after a trip through our Verilog", source, again)


if __name__ == "__main__":
    compare_solvers()
    time_proofs()
