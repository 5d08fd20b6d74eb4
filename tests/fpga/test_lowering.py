"""The flat module that goes to Yosys."""

import random

import pytest

import hwdsl as m
from hwdsl.fpga.lowering import lowered
from hwdsl.ir import Op


class Gated(m.Generator2):
    """A register with a reset and a memory, behind two gates."""

    def __init__(self):
        self.io = io = m.IO(a=m.In(m.Bit), b=m.In(m.Bit), x=m.In(m.UInt[4]), O=m.Out(m.UInt[4]))
        self.io += (clocks := m.ClockIO(has_reset=True))
        clock = m.ClockGate()()(I=m.ClockGate()()(I=clocks.CLK, E=io.a), E=io.b)
        self.total = m.Register(m.UInt[4], reset_type=m.Reset)()
        self.words = m.Memory(2, m.UInt[4])()
        self.total(self.total.O + io.x, CLK=clock)
        self.words.CLK @= clock
        self.words.write(self.total.O, 1, m.Bit(1))
        io.O @= self.words.read(1)


def test_gated_clocks_become_enables():
    flat = lowered(m.ir.module_of(Gated())).top
    assert not flat.nodes_of(Op.LATCH)
    sim, rng, total, word = m.Simulator(flat, "interp"), random.Random(1), 0, 0
    for _ in range(200):
        a, b, reset, x = (rng.random() < 0.7, rng.random() < 0.7, rng.random() < 0.2, 3)
        assert sim(a=a, b=b, RESET=reset, x=x) == word
        if a and b:
            total, word = 0 if reset else (total + x) % 16, total


def test_a_gated_clock_that_leaves_the_design_is_refused_by_line():
    class Forwarded(m.Circuit):
        io = m.IO(I=m.In(m.Clock), E=m.In(m.Bit), O=m.Out(m.Clock))
        io.O @= m.ClockGate()()(I=io.I, E=io.E)

    with pytest.raises(m.UnsupportedError, match=r"(?s)cannot become an enable.*m\.ClockGate"):
        lowered(m.ir.module_of(Forwarded))
