"""What the core is tested against: the `unicorn` emulator, and random programs to give to both."""

import random
import struct
from itertools import pairwise
from typing import NamedTuple

import unicorn
from unicorn import riscv_const
from unicorn.unicorn_py3.unicorn import Uc

from examples.riscv.assembler import FORMATS, assemble

EBREAK = assemble("ebreak")[0]
DATA_BYTES = 64


class Step(NamedTuple):
    pc: int
    registers: tuple[int, ...]  # all 32, after the instruction
    stored: dict[int, int]  # each byte that it wrote, by address


def emulate(program, limit=100_000):
    """A step for each instruction before the first `ebreak`."""
    emulator = Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    emulator.mem_map(0, 0x4000)
    emulator.mem_write(0, struct.pack(f"<{len(program)}I", *program))
    names = [riscv_const.UC_RISCV_REG_X0 + number for number in range(32)]
    before = []

    def on_instruction(_, pc, *__):
        before.append(Step(pc, tuple(emulator.reg_read_batch(names)), {}))
        if program[pc // 4] == EBREAK:
            emulator.emu_stop()

    def on_store(_, __, address, size, value, ___):
        before[-1].stored.update({address + n: value >> 8 * n & 0xFF for n in range(size)})

    emulator.hook_add(unicorn.UC_HOOK_CODE, on_instruction)
    emulator.hook_add(unicorn.UC_HOOK_MEM_WRITE, on_store)
    emulator.emu_start(0, 0x4000, count=limit)
    return [now._replace(registers=then.registers) for now, then in pairwise(before)]


def random_program(seed, length=300):
    """Assembly that ends. It uses few registers, so that most instructions meet a hazard."""
    rng = random.Random(seed)
    few = ["x0", *rng.sample([f"x{number}" for number in range(1, 31)], 4)]

    def register():
        return rng.choice(few)

    def word():
        edges = [0, 1, -1, 2**31, 2**31 - 1, 0x80, 0x8000, 0xFFFF]
        return rng.choice(edges) if rng.random() < 0.4 else rng.getrandbits(32)

    def named(form):
        return rng.choice([name for name in FORMATS[form] if name != "jalr"])

    def memory_access(form):
        name, base = named(form), register()
        size = 1 << "bhw".index(name[1])
        offset = 4 + rng.randrange(0, DATA_BYTES // 2, size)
        aligned = f"andi {base}, {register()}, {DATA_BYTES // 2 - size}"
        return f"{aligned}\n{name} {register()}, {offset}({base})"

    def block(index):
        rd, rs1, rs2, link = register(), register(), register(), rng.choice(few[1:])
        ahead = f"block{min(index + rng.randint(1, 3), length)}"
        small = rng.choice([0, 1, -1, 2047, -2048, rng.randrange(-2048, 2048)])
        arithmetic = f"{named('rd, rs1, rs2')} {rd}, {rs1}, {rs2}"
        choices = {
            arithmetic: 8,
            f"{named('rd, rs1, immediate')} {rd}, {rs1}, {small}": 4,
            f"{named('rd, rs1, shift')} {rd}, {rs1}, {rng.randrange(32)}": 2,
            f"{named('rd, upper')} {rd}, {rng.getrandbits(20)}": 1,
            f"li {rd}, {word()}": 4,
            memory_access("rd, immediate(rs1)"): 5,
            memory_access("rs2, offset(rs1)"): 3,
            f"{named('rs1, rs2, label')} {rs1}, {rs2}, {ahead}": 4,
            f"jal {rd}, {ahead}": 0.5,
            f"la {link}, {ahead}\njalr {rd}, {rng.randrange(2)}({link})": 0.5,
            f"la {link}, {ahead}\nsw {link}, 4(x0)\nlw {link}, 4(x0)\njalr {rd}, 0({link})": 0.5,
            f"li x31, 3\nloop{index}: {arithmetic}\naddi x31, x31, -1\nbnez x31, loop{index}": 0.5,
            "fence": 0.2,
        }
        return f"block{index}: " + rng.choices(list(choices), list(choices.values()))[0]

    data = ", ".join(str(word()) for _ in range(DATA_BYTES // 4))
    blocks = [block(index) for index in range(length)]
    return "\n".join(["j block0", f".word {data}", *blocks, f"block{length}: ebreak"])
