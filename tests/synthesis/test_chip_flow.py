"""The library and the RISC-V system, written for a chip, are clean and equal to their source."""

import re

import pytest

import hwdsl as m
from examples.riscv.system import System
from hwdsl import lib
from tests.emit.test_chip_output import write_for_a_chip
from tests.emit.tools import run
from tests.synthesis.test_mapping import slow

Byte = m.UInt[8]
DESIGNS = {
    "BitSynchronizer": lambda: lib.BitSynchronizer(3, init=1, reset_type=m.AsyncResetN),
    "CRC": lambda: lib.CRC(16, 0x1021, init=0xFFFF),
    "Counter": lambda: lib.Counter(10),
    "LFSR": lambda: lib.LFSR(8),
    "PipelineStage": lambda: lib.PipelineStage(Byte),
    "PriorityArbiter": lambda: lib.PriorityArbiter(4),
    "PulseSynchronizer": lambda: lib.PulseSynchronizer(reset_type=m.Reset),
    "Queue": lambda: lib.Queue(Byte, 32, m.AsyncResetN),
    "ResetSynchronizer": lib.ResetSynchronizer,
    "RoundRobinArbiter": lambda: lib.RoundRobinArbiter(3),
    "ShiftRegister": lambda: lib.ShiftRegister(Byte, 3),
    "SkidBuffer": lambda: lib.SkidBuffer(Byte),
    "StreamArbiter": lambda: lib.StreamArbiter(Byte, 3),
    "FIFO": lambda: m.FIFO(Byte, 5, read_latency=1, almost_full=3),
    "AsyncFIFO": lambda: m.AsyncFIFO(Byte, 16),
    "ClockGate": m.ClockGate,
    "System": System,
}


@slow
@pytest.mark.parametrize("name", DESIGNS)
def test_lint_is_silent_and_the_text_is_proved_equal(name, tmp_path):
    design = DESIGNS[name]()
    files = write_for_a_chip(design, tmp_path)
    text = "".join(path.read_text() for path in tmp_path.glob("*.sv"))
    assert not re.search(r"lint_off|^\s*initial|^\s*logic .*=", text, re.MULTILINE)
    assert run("verilator", "--lint-only", "-Wall", *files, cwd=tmp_path) == ""
    again = m.from_verilog(files, design.name)
    verdict = m.verify.equivalent(design, again, power_up=False)
    assert verdict.status == "proved", verdict
