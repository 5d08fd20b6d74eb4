"""Yosys makes no more of our Verilog than of Verilog that was written directly."""

import random

import pytest

import hwdsl as m
from benchmarks import area, masters_by_match
from examples import masters
from examples.riscv.assembler import load
from examples.riscv.system import System
from tests.support.tools import need


@pytest.mark.parametrize(
    "name",
    ["UART, divisor 104", "FIFO, 8 bits by 5", "FIFO, 16 bits by 256, latency 1", "ALU"],
)
def test_cells_are_within_five_percent_of_the_peers(name):
    need("yosys")
    pair = area.PAIRS[name]()
    ours, theirs = area.cells_of(pair.circuit), area.cells_of_peer(pair)
    assert 0 < ours.total() <= 1.05 * theirs.total()
    assert ours["RAM"] == theirs["RAM"]


@pytest.mark.parametrize(
    ("make", "assume"),
    [
        (lambda: area.uart(104), ()),
        (area.PAIRS["ALU"], lambda op: m.uint(m.as_bits(op)) < 10),
    ],
    ids=["UART", "ALU"],
)
def test_the_peers_do_the_same_work(make, assume):
    pair = make()
    peer = m.from_verilog([area.PEERS / pair.file], pair.top, pair.parameters)
    verdict = m.verify.equivalent(pair.circuit, peer, assume=assume)
    assert verdict, verdict


@pytest.mark.parametrize(("depth", "latency"), [(4, 0), (3, 1)], ids=["pointers", "count"])
def test_the_peer_fifos_do_the_same_work_on_the_words_that_were_written(depth, latency):
    pair = area.fifo(8, depth, latency)
    source = area.PEERS / pair.file
    rule = m.externalize.Rule(m.FIFO, pair.top, source=source, parameters=pair.parameters)
    verdict = m.externalize.check(rule, pair.circuit, reset_cycles=0)
    assert verdict, verdict


@pytest.mark.parametrize("name", ["UART", "SPI", "I2C"])
def test_a_state_machine_is_within_fifteen_percent_of_its_peer(name):
    need("yosys")
    pair = area.PAIRS[f"{name} master by yield"]()
    assert 0 < area.cells_of(pair.circuit).total() <= 1.15 * area.cells_of_peer(pair).total()


@pytest.mark.parametrize("name", ["UartMaster", "SpiMaster", "I2cMaster"])
def test_the_peers_of_the_state_machines_do_the_same_work(name):
    pair, rng = area.master(getattr(masters, name), 3), random.Random(1)
    peer = m.from_verilog([area.PEERS / pair.file], pair.top, pair.parameters)
    circuits = (pair.circuit, peer, getattr(masters_by_match, name)(3))
    sims = [m.Simulator(each) for each in circuits]
    ports = m.ir.module_of(pair.circuit).ports
    inputs = [x for x in ports if x.direction.name == "INPUT" and x.name not in ("CLK", "RESET")]
    outputs = [x.name for x in ports if x.direction.name == "OUTPUT"]
    for cycle in range(3000):
        row = {port.name: rng.getrandbits(port.shape.width) for port in inputs}
        for sim in sims:
            sim.poke(**row, RESET=cycle % 701 == 700)
            sim.step()
        assert len({tuple(sim.peek(each) for each in outputs) for sim in sims}) == 1


def test_the_riscv_system_fits_an_hx8k_with_its_memory_in_block_ram():
    need("yosys")
    cells = area.cells_of(System(load("hello")))
    assert 1000 < cells["LUT4"] < 7680
    assert cells["DFF"] < 7680
    assert 8 <= cells["RAM"] <= 32
