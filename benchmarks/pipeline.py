"""Fmax of the 16-step CORDIC under nextpnr, by its number of stages, beside explicit registers.

Each design's inputs come from a shift register, so that every path runs between registers.
"""

import json
import statistics
import tempfile
from pathlib import Path

import hwdsl as m
from examples.cordic import ANGLES, Word, rotate
from hwdsl import fpga, ir
from hwdsl.fpga import flow, lowering, tools

PART = fpga.part_named("iCE40HX8K-CT256")
SEEDS = (1, 2, 3)


class WrittenOut(m.Generator2):
    """The same steps, with a register on each variable after every `steps` of them."""

    def __init__(self, steps):
        self.io = io = m.IO(**dict.fromkeys(("x", "y", "angle"), m.In(Word)))
        self.io += m.IO(O0=m.Out(Word), O1=m.Out(Word))
        x, y, angle = io.x, io.y, io.angle
        for step, turn in enumerate(ANGLES):
            is_negative = angle[-1]
            x, y, angle = (
                is_negative.ite(x + (y >> step), x - (y >> step)),
                is_negative.ite(y - (x >> step), y + (x >> step)),
                is_negative.ite(angle + turn, angle - turn),
            )
            if (step + 1) % steps == 0:
                x, y, angle = (m.register(each) for each in (x, y, angle))
        self.io.O0 @= x
        self.io.O1 @= y


class Top(m.Generator2):
    def __init__(self, circuit):
        self.cordic = circuit()
        self.words = [m.Register(Word)() for _ in range(3)]

    def __call__(self, word: Word) -> tuple[Word, Word]:
        result = self.cordic(*self.words)
        self.words = [word, *self.words[:-1]]
        return result


def placed(circuit):
    """The median Fmax in MHz, and the number of logic cells."""
    with tempfile.TemporaryDirectory() as folder:
        work, found = Path(folder), []
        flow.synthesized(lowering.lowered(ir.module_of(Top(circuit))), PART, work)
        for seed in SEEDS:
            files = ("--json", "netlist.json", "--report", "report.json", "--timing-allow-fail")
            tools.run("nextpnr-ice40", work, *PART.arguments(), *files, "--seed", str(seed))
            report = json.loads((work / "report.json").read_text())
            (clock,) = report["fmax"].values()
            found.append(clock["achieved"])
    return statistics.median(found), report["utilization"]["ICESTORM_LC"]["used"]


def main():
    written_out = WrittenOut(2)
    assert m.verify.equivalent(rotate, written_out, latency=8)
    designs = {f"`m.pipeline`, {n}": m.pipeline(rotate, n) for n in (1, 8)}
    print(f"{PART.name}, the median of {len(SEEDS)} seeds\n")
    print("| Stages | Fmax, MHz | Against one stage | Logic cells |\n|---|--:|--:|--:|")
    first = None
    for name, circuit in {**designs, "Written out, 8": written_out}.items():
        fmax, cells = placed(circuit)
        first = first or fmax
        print(f"| {name} | {fmax:.1f} | {fmax / first:.2f}x | {cells:,} |", flush=True)


if __name__ == "__main__":
    main()
