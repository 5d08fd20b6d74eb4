"""Whole programs, on the system as written and with the vendor's cells swapped in."""

import itertools
import math
import random
import zlib
from pathlib import Path

import pytest

import hwdsl as m
from examples.riscv.__main__ import main
from examples.riscv.assembler import load
from examples.riscv.system import System
from examples.riscv.terminal import Terminal, printed
from examples.riscv.workload import MEMORY, Workload, expected_outputs, looping_program
from tests.support.tools import need

RULES = Path(__file__).parent / "vendor" / "rules.toml"
ARGUMENTS = 0x400 // 4
GREETING = "Hello from RISC-V!\n" + "".join(f"{math.factorial(n)}\n" for n in range(1, 13))


def test_sorting():
    rng = random.Random(0)
    numbers = [rng.randrange(-(2**31), 2**31) for _ in range(200)]
    sim = m.Simulator(System(load("sort")))
    sim.load("ram", [len(numbers), *(each % 2**32 for each in numbers)], start=ARGUMENTS)
    sim.run_until("done")
    assert sim.dump("ram", ARGUMENTS + 1, 200) == [each % 2**32 for each in sorted(numbers)]


def test_crc():
    data = random.Random(0).randbytes(101)
    words = [int.from_bytes(data[at : at + 4], "little") for at in range(0, len(data), 4)]
    sim = m.Simulator(System(load("crc")))
    sim.load("ram", [len(data), *words], start=ARGUMENTS)
    sim.run_until("done")
    sim.expect(output=zlib.crc32(data))


def test_printing(capfd):
    main(["hello"])
    assert capfd.readouterr().out == GREETING


def test_a_program_that_never_stops_is_given_up():
    with pytest.raises(SystemExit, match="still running after 50 cycles"):
        main(["hello", "--cycles", "50"])


def test_the_looping_program_follows_its_model():
    sim = m.Simulator(Workload())
    sim.load(MEMORY, looping_program(seed=7))
    outputs = (int(each) % 2**32 for each in sim.run(25_000)["checksum"])
    changes = [output for output, _ in itertools.groupby(outputs)]
    assert changes[:4] == [0, *itertools.islice(expected_outputs(seed=7), 3)]


@pytest.mark.parametrize("backend", ["jit", "icarus"])
def test_printing_with_the_vendors_fifo_and_gate(backend):
    if backend == "icarus":
        need("iverilog")
    swapped = m.externalize.apply(Terminal(load("hello")), RULES)
    verilog = m.to_verilog(swapped)
    assert "vendor_fifo #(" in verilog and "vendor_gate " in verilog
    assert bytes(printed(m.Simulator(swapped, backend), 10_000)).decode() == GREETING


def test_the_vendors_cells_are_proved_equal_to_ours():
    fifo, gate = m.externalize.load_rules(RULES)
    assert m.externalize.check(fifo, m.FIFO(m.UInt[8], 4)).status == "proved"
    assert m.externalize.check(gate, m.ClockGate()).status == "proved"
