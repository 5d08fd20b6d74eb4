"""The system as a benchmark: a program that never stops, and one output that sums up its work."""

import struct
import zlib

import hwdsl as m
from examples.alu import Word
from examples.riscv.assembler import load
from examples.riscv.system import System

MEMORY = "system.ram"  # its path, for `Simulator.load`


class Workload(m.Generator2, output_port_names="checksum"):
    """`checksum` holds the output register, and above it a count of the serial line's low cycles,
    so that no simulator can leave the UART out."""

    def __init__(self, program=None, words: int = 256):
        self.system = System(looping_program() if program is None else program, words)()
        self.low_cycles = m.Register(Word)()

    def __call__(self) -> m.UInt[64]:
        tx, output, *_ = self.system()
        if not tx:
            self.low_cycles += 1
        return m.concat(output, self.low_cycles.prev())


def looping_program(seed=1):
    """Each seed sorts other numbers, and so takes other branches."""
    program = load("forever")
    program[1] = seed
    return program


def expected_outputs(seed=1):
    """What the looping program puts in the output register, round after round."""
    crc = 0
    while True:
        numbers = [seed := (seed * 1664525 + 1013904223) % 2**32 for _ in range(16)]
        crc = zlib.crc32(struct.pack("<16I", *sorted(numbers)), crc)
        yield crc
