"""The core against the `unicorn` emulator, instruction by instruction, and its timing."""

import random

import pytest

import hwdsl as m
from examples.riscv.assembler import FORMATS, assemble
from examples.riscv.decode import Kind, decode
from examples.riscv.multiplier import Multiplier
from examples.riscv.reference import Step, emulate, random_program
from examples.riscv.system import System
from tests.support.tools import need


def steps_of(sim, cycles=20_000):
    """What each instruction did, as the ports `retired` and `access` tell it."""
    steps, registers, stored = [], [0] * 32, dict[int, int]()
    while not sim.peek("done"):
        assert sim.cycle < cycles
        *_, retired, access = sim()
        if retired["valid"]:
            if retired["rd"]:
                registers[retired["rd"]] = retired["value"]
            steps.append(Step(retired["pc"], tuple(registers), stored))
        # The instruction that is at the memory in this cycle retires in the next.
        data = enumerate(access["data"].to_bytes(4, "little"))
        stored = {access["address"] & ~3 | n: byte for n, byte in data if access["mask"] >> n & 1}
    return steps


def assert_matches_emulator(sim, program):
    sim.load("ram", program)
    found, expected = steps_of(sim), emulate(program)
    for index, (ours, theirs) in enumerate(zip(found, expected, strict=False)):
        assert ours == theirs, f"instruction {index}, at {theirs.pc:#x}"
    assert len(found) == len(expected) > 0


@pytest.fixture(scope="module")
def powered_up():
    with m.Simulator(System()) as sim:
        yield sim, sim.snapshot()


@pytest.fixture
def sim(powered_up):
    sim, snapshot = powered_up
    sim.restore(snapshot)
    return sim


@pytest.mark.parametrize("seed", range(40))
def test_random_programs_match_the_emulator(sim, seed):
    assert_matches_emulator(sim, assemble(random_program(seed)))


@pytest.mark.parametrize("backend", ["interp", "icarus"])
def test_other_back_ends_match_the_emulator(backend):
    if backend == "icarus":
        need("iverilog")
    with m.Simulator(System(), backend) as sim:
        assert_matches_emulator(sim, assemble(random_program(100, length=60)))


def test_random_programs_use_every_instruction():
    used = set(" ".join(random_program(seed) for seed in range(40)).split())
    assert {name for group in FORMATS.values() for name in group} - used == {"ecall"}


def test_the_decoder_accepts_just_what_the_assembler_makes():
    rng = random.Random(0)
    sim = m.Simulator(decode.circuit_definition)
    words = [
        funct7 << 25 | rng.getrandbits(10) << 15 | funct3 << 12 | 5 << 7 | opcode
        for opcode in range(128)
        for funct3 in range(8)
        for funct7 in (0, 1, 0x20, 0x40)
    ]
    accepted = {word for word in words if sim(word)["kind"] != int(Kind.STOP)}
    masks = {"rd, rs1, rs2": 0xFE00707F, "rd, rs1, shift": 0xFE00707F}
    masks |= {"rd, upper": 0x7F, "rd, target": 0x7F}
    legal = [
        (masks.get(form, 0x707F), bits)
        for form, group in FORMATS.items()
        for name, bits in group.items()
        if name not in ("ecall", "ebreak")
    ]
    assert accepted == {w for w in words if any((w ^ bits) & mask == 0 for mask, bits in legal)}


@pytest.mark.parametrize(("jump", "bits"), [("beq x0, x0,", 13), ("jal x0,", 21)])
def test_every_bit_of_a_jumps_offset_is_decoded(jump, bits):
    """The random programs jump only a short way."""
    for offset in [*(1 << bit for bit in range(1, bits - 1)), -1 << bits - 1]:
        (word,) = assemble(f"{jump} {offset}")
        assert int(decode(word).imm) == offset % 2**32


@pytest.mark.parametrize(
    "offender",
    ["ebreak", "ecall", ".word 0", "lw a0, 2(x0)", "sh a0, 0x101(x0)", "jalr a0, 6(x0)"],
)
def test_a_bad_instruction_stops_the_core_with_nothing_after_it_done(sim, offender):
    sim.load("ram", assemble(f"li a0, 7\n{offender}\nsw a0, 0x100(x0)\nli a0, 8\nli a0, 9"))
    assert [step.pc for step in steps_of(sim)] == [0]
    sim.step(10)
    assert sim.dump("core.registers")[10] == 7
    assert sim.dump("ram", 0x40, 1) == [0]


@pytest.mark.parametrize(
    ("source", "lost_cycles"),
    [
        ("addi a0, a0, 1\nadd a1, a0, a0\nadd a2, a1, a0", 0),
        ("lw a0, 0(x0)\nadd a1, a0, a0", 1),
        ("lw a0, 0(x0)\nnop\nadd a1, a0, a0", 0),
        ("lw x0, 0(x0)\nli a1, 0", 0),
        ("bnez x0, on\non: nop", 0),
        ("beqz x0, on\non: nop", 2),
        ("li a0, 5\nmul a1, a0, a0", 1 + 3),  # one to start, and one for each bit of 5
    ],
)
def test_only_loads_jumps_and_multiplications_cost_cycles(sim, source, lost_cycles):
    program = assemble(source + "\nebreak")
    sim.load("ram", program)
    assert sim.run_until("done") == len(program) + 4 + lost_cycles


def test_a_reset_starts_the_program_again(sim):
    sim.load("ram", assemble("li a0, -3\nmulhu a0, a0, a0\nebreak"))
    cycles = sim.run_until("done")
    for interrupted_at in (0, 5, 20):
        sim.reset()
        sim.step(interrupted_at)
        sim.reset()
        assert sim.run_until("done") == cycles
        assert sim.dump("core.registers")[10] == (2**32 - 3) ** 2 >> 32


def test_the_multiplier_gets_no_clock_while_idle():
    sim = m.Simulator(Multiplier())
    while not (outputs := sim(request=1, a=-6, b=-7))[1]:
        pass
    assert outputs[0] == 42
    sim.poke(request=0, a=1, b=1)  # which the datapath would take at any edge
    before = sim.peek("datapath.multiplicand")
    sim.step(5)
    assert sim.peek("datapath.multiplicand") == before != 1
