"""Cells after Yosys's `synth_ice40`: our Verilog beside Verilog written directly.

The files in peers/ have the same ports and behaviour; tests/synthesis proves it.
"""

import functools
import json
import shutil
import subprocess
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any, NamedTuple

import hwdsl as m
from examples.alu import alu
from examples.masters import I2cMaster, SpiMaster, UartMaster
from examples.riscv.assembler import load
from examples.riscv.system import System
from examples.uart import Loopback

PEERS = Path(__file__).parent / "peers"


class Pair(NamedTuple):
    circuit: Any
    file: str
    top: str
    parameters: dict[str, int]


def fifo(width, depth, latency=0):
    top = "fifo_of_pointers" if depth.bit_count() == 1 else "fifo_of_count"
    parameters = {"WIDTH": width, "DEPTH": depth, "LATENCY": latency}
    return Pair(m.FIFO(m.UInt[width], depth, latency), "fifo.v", top, parameters)


def uart(divisor):
    return Pair(Loopback(divisor), "uart.v", "loopback", {"DIVISOR": divisor})


def master(generator, divisor):
    top = generator.__name__.lower().replace("master", "_master")
    return Pair(generator(divisor), "masters.v", top, {"DIVISOR": divisor})


PAIRS = {
    "UART, divisor 104": lambda: uart(104),
    "UART, divisor 16": lambda: uart(16),
    "FIFO, 8 bits by 4": lambda: fifo(8, 4),
    "FIFO, 8 bits by 5": lambda: fifo(8, 5),
    "FIFO, 16 bits by 256, latency 1": lambda: fifo(16, 256, 1),
    "UART master by yield": lambda: master(UartMaster, 104),
    "SPI master by yield": lambda: master(SpiMaster, 25),
    "I2C master by yield": lambda: master(I2cMaster, 125),
    "ALU": lambda: Pair(alu.circuit_definition, "alu.v", "alu", {}),
}


@functools.cache
def _synth_command():
    """A clock gate holds a latch, which newer versions refuse unless they are told otherwise."""
    manual = subprocess.check_output(["yosys", "-h", "synth_ice40"], text=True)
    return "synth_ice40 -json out.json" + " -latches warn" * ("-latches <" in manual)


def synthesize(verilog, top, parameters=None):
    """How many cells there are of each kind: LUT4, CARRY, DFF and RAM."""
    settings = "".join(f" -chparam {name} {value}" for name, value in (parameters or {}).items())
    script = f"read_verilog -defer in.v; hierarchy -top {top}{settings}; {_synth_command()}"
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "in.v").write_text(verilog)
        done = subprocess.run(["yosys", "-qp", script], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            raise RuntimeError(f"yosys failed:\n{done.stdout}{done.stderr}")
        modules = json.loads(Path(folder, "out.json").read_text())["modules"].values()
    (module,) = (each for each in modules if "top" in each["attributes"])
    types = [cell["type"] for cell in module["cells"].values() if cell["type"] != "$scopeinfo"]
    return Counter(next((k for k in ("DFF", "RAM") if k in each), each[3:]) for each in types)


def cells_of(circuit):
    return synthesize(m.to_verilog(circuit), circuit.name)


def cells_of_peer(pair):
    return synthesize((PEERS / pair.file).read_text(), pair.top, pair.parameters)


def _described(cells):
    return f"{cells.total()} ({', '.join(f'{n} {kind}' for kind, n in sorted(cells.items()))})"


def main():
    if not shutil.which("yosys"):
        raise SystemExit("yosys is missing: install it from conda-forge or with apt-get")
    print(subprocess.check_output(["yosys", "-V"], text=True))
    print("| Design | hwdsl | Verilog | Ratio |\n|---|---|---|---|")
    for name, make in PAIRS.items():
        pair = make()
        ours, theirs = cells_of(pair.circuit), cells_of_peer(pair)
        ratio = ours.total() / theirs.total()
        print(f"| {name} | {_described(ours)} | {_described(theirs)} | {ratio:.2f} |", flush=True)
    print(f"| RISC-V system | {_described(cells_of(System(load('hello'))))} | | |")


if __name__ == "__main__":
    main()
