"""The clock gate: a latch that is open while the clock is low."""

import random

import hwdsl as m
from tests.support.language import interpreted

U8 = m.UInt[8]


def test_either_enable_is_latched_while_the_clock_is_low():
    sim, draw = interpreted(m.ClockGate()), random.Random(0)
    levels, latched = {"I": 0, "E": 0, "TE": 0}, 0
    for _ in range(200):
        levels[draw.choice(list(levels))] ^= 1
        sim.poke(levels)
        latched = latched if levels["I"] else levels["E"] | levels["TE"]
        sim.expect(O=levels["I"] & latched)


class Gated(m.Circuit):
    io = m.IO(en=m.In(m.Bit), O=m.Out(U8)) + m.ClockIO()
    gate, count = m.ClockGate()(), m.Register(U8)()
    gate.E @= io.en
    count.CLK @= gate.O
    io.O @= count(count + 1)


def test_an_unwired_test_enable_is_zero_and_an_unwired_clock_is_the_circuits():
    assert interpreted(Gated).run(en=[0, 1, 0, 1, 0])["O"].tolist() == [0, 0, 1, 1, 2]


def test_a_gated_register_holds_in_a_circuit_that_is_not_called():
    class Top(m.Generator2):
        def __init__(self):
            self.inner = Gated()

        def __call__(self, go: m.Bit, en: m.Bit) -> U8:
            if go:
                self.inner(en)
            return self.inner.O

    sim = interpreted(Top())
    assert [sim(1, 1), sim(0, 1), sim(1, 0), sim(1, 1), sim(0, 0)] == [0, 1, 1, 1, 2]


def test_a_gate_that_is_not_called_gives_no_pulse():
    class Top(m.Generator2):
        def __init__(self):
            self.gate, self.count = m.ClockGate()(), m.Register(U8)()
            self.count.CLK @= self.gate.O

        def __call__(self, go: m.Bit, test: m.Bit) -> U8:
            if go:
                self.gate(E=0, TE=test)
            self.count += 1
            return self.count.prev()

    sim = interpreted(Top())
    assert [sim(0, 1), sim(1, 0), sim(1, 1), sim(0, 0)] == [0, 0, 0, 1]
