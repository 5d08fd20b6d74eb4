"""A design gives the same data before and after its parts are swapped for vendors' modules."""

import random

import pytest

import hwdsl as m
from hwdsl import ir
from tests.support import vendor_rules as vendor
from tests.support.tools import need


class Packet(m.Product):
    tag = m.UInt[3]
    value = m.SInt[9]


class Relay(m.Generator2):
    """Two FIFOs in a row, of an aggregate."""

    def __init__(self):
        self.near = m.FIFO(Packet, 4)()
        self.far = m.FIFO(Packet, 3)()

    def __call__(self, packet: Packet, offer: m.Bit, take: m.Bit) -> (m.Bit, m.Bit, Packet):
        if offer:
            self.near.push(packet)
        if not self.near.empty and not self.far.full:
            self.far.push(self.near.pop())
        if take and not self.far.empty:
            return ~self.near.full, 1, self.far.pop()
        return ~self.near.full, 0, Packet(tag=0, value=0)


def traffic(design, backend):
    """The cycle and packet of each delivery, for a sender that waits until it is heard."""
    rng = random.Random(7)
    packets = [{"tag": rng.randrange(8), "value": rng.randrange(-256, 256)} for _ in range(100)]
    waiting, delivered = list(packets), []
    with m.Simulator(design, backend=backend) as sim:
        sim.reset()
        for cycle in range(500):
            eager = cycle // 40 % 2  # fill and drain by turns
            offer = bool(waiting) and rng.random() < (0.9 if eager else 0.3)
            take = rng.random() < (0.2 if eager else 0.9)
            room, valid, packet = sim(packet=(waiting or packets)[0], offer=offer, take=take)
            if offer and room:
                waiting.pop(0)
            if valid:
                delivered.append((cycle, packet))
    assert [packet for _, packet in delivered] == packets
    return delivered


@pytest.fixture(params=["icarus", "jit"])
def backend(request):
    if request.param == "icarus":
        need("iverilog", "vvp")
    return request.param


def foreign_names(design):
    return [module.name for module in ir.hierarchy(ir.module_of(design)) if module.foreign]


@pytest.mark.parametrize("rule", [vendor.push_pop, vendor.ready_valid])
def test_a_fifo_with_the_same_timing_delivers_in_the_same_cycles(rule, backend):
    swapped = m.externalize.apply(Relay(), [rule()])
    assert len(foreign_names(swapped)) == 2
    assert traffic(swapped, backend) == traffic(Relay(), backend)


def test_an_axi_stream_fifo_with_glue_logic_delivers_the_same_data_later(backend):
    swapped = m.externalize.apply(Relay(), [vendor.AxiStream()])
    assert traffic(swapped, backend)[0][0] > traffic(Relay(), backend)[0][0]


class GatedCounter(m.Circuit):
    io = m.IO(run=m.In(m.Bit), test=m.In(m.Bit), count=m.Out(m.UInt[8])) + m.ClockIO()
    gate = m.ClockGate()()
    gate.I @= io.CLK
    gate.E @= io.run
    gate.TE @= io.test
    total = m.Register(m.UInt[8])()
    total.CLK @= gate.O
    total.I @= total.O + 1
    io.count @= total.O


@pytest.mark.parametrize("cell", ["CKLNQD1", "icg_plain"])
def test_a_clock_gate_runs_on_either_enable_with_or_without_a_test_port(cell, backend):
    swapped = m.externalize.apply(GatedCounter, vendor.clock_gate(cell))
    assert foreign_names(swapped) == [cell]
    rng, expected = random.Random(1), 0
    with m.Simulator(swapped, backend=backend) as sim:
        for _ in range(60):
            run, test = rng.random() < 0.3, rng.random() < 0.3
            assert sim(run=run, test=test) == expected
            expected += run or test


class Banks(m.Circuit):
    io = (
        m.IO(at=m.In(m.UInt[4]), data=m.In(m.UInt[8]), write=m.In(m.Bit), read=m.In(m.Bit))
        + m.IO(large=m.Out(m.UInt[8]), small=m.Out(m.UInt[8]))
        + m.ClockIO()
    )
    for height, port in ((16, io.large), (4, io.small)):
        bank = m.Memory(height, m.UInt[8], read_latency=1, has_read_enable=True)()
        bank.RADDR @= io.at[: m.clog2(height)]
        bank.RE @= io.read
        bank.write(io.data, io.at[: m.clog2(height)], io.write)
        port @= bank.RDATA


def test_memories_become_a_macro_for_each_size(backend):
    swapped = m.externalize.apply(Banks, vendor.sram())
    assert foreign_names(swapped) == ["sram_16x8", "sram_4x8"]
    rng, words, shown = random.Random(2), [[0] * 16, [0] * 4], (0, 0)
    with m.Simulator(swapped, backend=backend) as sim:
        for _ in range(200):
            at, data, write, read = (rng.getrandbits(width) for width in (4, 8, 1, 1))
            assert sim(at=at, data=data, write=write, read=read) == shown
            shown = tuple(bank[at % len(bank)] for bank in words) if read else shown
            for bank in words if write else ():
                bank[at % len(bank)] = data


class Tally(m.Generator2):
    def __init__(self):
        self.last = m.Register(Packet, init=Packet(tag=5, value=-2))()

    def __call__(self, step: m.UInt[3]) -> Packet:
        before = self.last.prev()
        self.last = Packet(tag=before.tag + step, value=before.value - 1)
        return before


class SometimesTally(m.Generator2, reset_type=m.ResetN):
    def __init__(self):
        self.tally = Tally()()

    def __call__(self, step: m.UInt[3], go: m.Bit) -> Packet:
        return self.tally(step) if go else Packet(tag=0, value=0)


def test_registers_are_swapped_field_by_field_with_the_enable_and_reset_they_gained(backend):
    rule = m.externalize.Rule(
        m.Register,
        "dff_bank",
        source=vendor.VENDOR / "cells.v",
        parameters=lambda c: {"N": c.T.flat_length(), "INIT": c.init},
        ports={"CLK": "CK", "CE": "EN", "RESETN": "~R", "I": "D", "O": "Q"},
    )
    swapped = m.externalize.apply(SometimesTally(), rule)
    assert m.to_verilog(swapped).count("dff_bank #(") == 2
    assert "always" not in m.to_verilog(swapped)
    with m.Simulator(swapped, backend=backend) as sim:
        for _ in range(2):
            results = [sim(step=1, go=go) for go in (1, 0, 1, 1)]
            assert [tuple(each.values()) for each in results] == [(5, -2), (0, 0), (6, -3), (7, -4)]
            assert sim.peek("tally.last") == {"tag": 0, "value": -5}
            sim.reset()


def test_a_swapped_fifo_shows_its_ports_and_its_verilog_signals():
    sim = m.Simulator(m.externalize.apply(Relay(), vendor.push_pop()))
    sim(packet={"tag": 1, "value": -1}, offer=1, take=0)
    assert (sim.peek("near.O"), sim.peek("near.tail")) == ({"tag": 1, "value": -1}, 1)
