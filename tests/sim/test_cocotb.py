"""cocotb drives our Verilog in Icarus, against a Python model."""

from __future__ import annotations

import pytest

import hwdsl as m
from tests.support.tools import need

BENCH = """
import random

import cocotb
from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge


@cocotb.test()
async def accumulates(dut):
    rng, total = random.Random(0), 0
    dut.RESET.value, dut.x.value, dut.en.value = 1, 0, 0
    Clock(dut.CLK, 10, unit="ns").start(start_high=False)
    await RisingEdge(dut.CLK)
    dut.RESET.value = 0
    for _ in range(100):
        x, en = rng.randrange(256), rng.randrange(2)
        dut.x.value, dut.en.value = x, en
        await FallingEdge(dut.CLK)
        assert dut.total.value == total
        total = (total + x * en) % 256
        assert dut.O.value == total
        await RisingEdge(dut.CLK)
"""


class Accumulator(m.Generator2):
    def __init__(self, scale: int):
        self.scale = scale
        self.total = m.Register(m.UInt[8], reset_type=m.Reset)()

    def __call__(self, x: m.UInt[8], en: m.Bit) -> m.UInt[8]:
        if en:
            self.total += x * self.scale
        return self.total


@pytest.mark.parametrize(("scale", "failures"), [(1, 0), (3, 1)], ids=["right", "wrong"])
def test_a_cocotb_test_tells_a_right_design_from_a_wrong_one(
    tmp_path, monkeypatch, scale, failures
):
    need("iverilog", "vvp")
    from cocotb_tools.runner import get_results, get_runner

    # Under pytest, the runner would exit at a failure in place of reporting it.
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    design, runner = Accumulator(scale), get_runner("icarus")
    m.compile(tmp_path / "design", design)
    (tmp_path / "bench.py").write_text(BENCH)
    where = {"hdl_toplevel": design.name, "build_dir": tmp_path}
    runner.build(sources=[tmp_path / "design.v"], timescale=("1ns", "1ps"), **where)
    assert get_results(runner.test(test_module="bench", **where)) == (1, failures)
