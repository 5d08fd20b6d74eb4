"""PicoRV32, VexRiscv and SERV, each in a Verilog system that runs a program for ever.

A system has one input, `clk`, and resets itself. In each round the program sorts some
pseudo-random words and folds their bytes into a CRC; `rounds` counts the rounds, and `checksum` is
the CRC so far. `python -m benchmarks.cores` prints how long the systems take to import.
"""

import importlib
import tempfile
import time
import zlib
from dataclasses import dataclass
from pathlib import Path

from hwdsl.verilog_import import with_bodies
from hwdsl.verilog_import.header import VerilogLibrary

CORES = {"picorv32": "picorv32.v", "vexriscv": "VexRiscv.v", "serv": "rtl/*.v"}
DEFINES = {"SYNTHESIS": 1}  # leaves out VexRiscv's strings for waveforms
_VERILOG = Path(__file__).parent / "verilog"
_SEED, _DATA = 1234, 1024


@dataclass(frozen=True)
class System:
    top: str
    sources: list[Path]
    include_dir: Path

    def module(self):
        """The foreign module, which any simulator takes."""
        return VerilogLibrary(self.sources, self.include_dir, DEFINES).header(self.top)

    def verilator_arguments(self):
        options = ["-Wno-fatal", "-Wno-lint", "-Wno-style", "--timescale", "1ns/1ps"]
        options += ["--x-assign", "0", "--x-initial", "0", f"-I{self.include_dir}"]
        return [*options, *(f"-D{name}" for name in DEFINES), *map(str, self.sources)]


def system(core, folder, words=16):
    """Writes the program into `folder`, which must last until the system has been compiled."""
    code = _program(words)
    lines = (f"words[{index}] = 32'h{word:08x};\n" for index, word in enumerate(code))
    Path(folder, "program.vh").write_text("".join(lines))
    home = Path(importlib.import_module(f"pythondata_cpu_{core}").data_location)
    sources = [*sorted(home.glob(CORES[core])), _VERILOG / "core_memory.v"]
    return System(f"{core}_system", [*sources, _VERILOG / f"{core}_system.v"], Path(folder))


def expected_checksum(rounds, words=16):
    """What `checksum` shows after so many rounds."""
    state, crc = _SEED, 0
    for _ in range(rounds):
        values = []
        for _ in range(words):
            state ^= (state << 13) & 0xFFFFFFFF
            state ^= state >> 17
            state ^= (state << 5) & 0xFFFFFFFF
            values.append(state - (state >> 31 << 32))
        data = b"".join(value.to_bytes(4, "little", signed=True) for value in sorted(values))
        crc = zlib.crc32(data, crc)
    return crc


def _program(words):
    zero, state, crc, first, end, polynomial, p, q, a, b, n = range(11)
    return _assemble(
        ("addi", state, zero, _SEED),
        ("addi", crc, zero, -1),
        ("addi", first, zero, _DATA),
        ("addi", end, first, 4 * words),
        ("lui", polynomial, 0xEDB88),
        ("addi", polynomial, polynomial, 0x320),
        "round",
        ("add", p, first, zero),
        "next word",  # xorshift32, then an insertion sort's step
        ("slli", a, state, 13),
        ("xor", state, state, a),
        ("srli", a, state, 17),
        ("xor", state, state, a),
        ("slli", a, state, 5),
        ("xor", state, state, a),
        ("add", q, p, zero),
        "make room",
        ("beq", q, first, "place"),
        ("lw", a, q, -4),
        ("bge", state, a, "place"),
        ("sw", a, q, 0),
        ("addi", q, q, -4),
        ("beq", zero, zero, "make room"),
        "place",
        ("sw", state, q, 0),
        ("addi", p, p, 4),
        ("bltu", p, end, "next word"),
        ("add", p, first, zero),
        "next byte",
        ("lbu", a, p, 0),
        ("sb", zero, p, 0),
        ("xor", crc, crc, a),
        ("addi", n, zero, 8),
        "next bit",
        ("andi", b, crc, 1),
        ("sub", b, zero, b),
        ("and", b, b, polynomial),
        ("srli", crc, crc, 1),
        ("xor", crc, crc, b),
        ("addi", n, n, -1),
        ("bne", n, zero, "next bit"),
        ("addi", p, p, 1),
        ("bne", p, end, "next byte"),
        ("xori", a, crc, -1),
        ("sw", a, zero, -4),
        ("beq", zero, zero, "round"),
    )


# The fixed bits of each RV32I instruction that the program uses, by format.
_R = {"add": 0x33, "sub": 0x40000033, "xor": 0x4033, "and": 0x7033}
_I = {"addi": 0x13, "slli": 0x1013, "xori": 0x4013, "srli": 0x5013, "andi": 0x7013}
_I |= {"lw": 0x2003, "lbu": 0x4003}
_S = {"sb": 0x23, "sw": 0x2023}
_B = {"beq": 0x63, "bne": 0x1063, "bge": 0x5063, "bltu": 0x6063}


def _assemble(*lines):
    labels, instructions = {}, []
    for line in lines:
        if isinstance(line, str):
            labels[line] = len(instructions)
        else:
            instructions.append(line)
    for index, (name, x, y, *rest) in enumerate(instructions):
        if name == "lui":
            yield 0x37 | x << 7 | y << 12
        elif name in _S:
            yield _S[name] | (rest[0] & 31) << 7 | y << 15 | x << 20 | (rest[0] >> 5 & 127) << 25
        elif name in _B:
            jump = 4 * (labels[rest[0]] - index)
            low, high = jump & 30 | jump >> 11 & 1, jump >> 5 & 63 | (jump >> 12 & 1) << 6
            yield _B[name] | low << 7 | x << 15 | y << 20 | high << 25
        else:
            yield (_R | _I)[name] | x << 7 | y << 15 | (rest[0] & 0xFFF) << 20


def main():
    print("| System | Header (s) | Body (s) | Nodes | Registers and memories |")
    print("|---|---:|---:|---:|---:|")
    for core in CORES:
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            header = system(core, folder).module()
            middle = time.perf_counter()
            body = with_bodies(header)
            times = f"{middle - start:.2f} | {time.perf_counter() - middle:.2f}"
        print(f"| {core} | {times} | {len(body.nodes)} | {len(body.cells)} |")


if __name__ == "__main__":
    main()
