"""A design, written as Verilog and read in again by Yosys, is proved equal to its source."""

import pytest

import hwdsl as m
from examples import alu, arbiter, counter, fir, uart
from examples.externalize.design import BurstSum
from examples.riscv.workload import Workload
from hwdsl.ir import module_of
from hwdsl.verify import equivalent
from hwdsl.verilog_import.header import VerilogLibrary
from tests.support.netlists import everything


def read_back(design, change=lambda text: text):
    return VerilogLibrary([], text=change(m.to_verilog(design))).header(module_of(design).name)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_design_with_every_kind_of_clock(seed):
    design = everything(seed, depth=seed % 2, ops=30, widths=(1, 2, 3, 6))
    assert equivalent(design, read_back(design)).status == "proved"


DESIGNS = {
    "alu": lambda: alu.alu,
    "arbiter": lambda: arbiter.RoundRobin(5),
    "counter": lambda: counter.Counter(1000),
    "fir": lambda: fir.FIR([-0.11, 0.29, 0.7, 0.29, -0.11], m.SFixed[1, 11], m.SFixed[1, 7]),
    "transmitter": lambda: uart.Transmitter(434),
    "receiver": lambda: uart.Receiver(434),
    "loopback": lambda: uart.Loopback(434),
    "burst sum": lambda: BurstSum(8),
    "risc-v system": lambda: Workload(),
    "fifo": lambda: m.FIFO(m.UInt[32], 1000, read_latency=1, almost_full=900),
    "async fifo": lambda: m.AsyncFIFO(m.UInt[8], 8),
    "clock gate": lambda: m.ClockGate(),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_each_example(name):
    design = DESIGNS[name]()
    assert equivalent(design, read_back(design)).status == "proved"


def test_a_change_in_the_verilog_is_noticed():
    design = counter.Counter(1000)
    changed = read_back(design, lambda text: text.replace("'d999", "'d3"))
    assert equivalent(design, changed).status == "different"
