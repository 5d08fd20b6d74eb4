"""Inout pins, on every back end."""

import pytest

import hwdsl as m
from tests.support.pins import Bus, Port
from tests.support.variants import open_variant


def test_an_open_drain_bus(variant):
    with open_variant(variant, Bus()) as sim:
        for outside in (None, 0):
            for a, b in ((0, 0), (0, 1), (1, 0), (1, 1)):
                level = int(not (a or b or outside == 0))
                assert sim(sda=outside, a=a, b=b) == level
                assert (sim.peek("sda"), sim.peek("first.last")) == (level, level)
        sim.poke(sda=1, a=0, b=0)
        sim.step()
        sim.poke(a=1)
        with pytest.raises(m.SimulationFailure, match=r"(?s)drivers of sda disagree.*m\.tristate"):
            sim.step()
        sim.poke(sda=None)


def test_a_port_with_a_direction_for_each_bit(variant):
    with open_variant(variant, Port()) as sim:
        assert sim(out=0b0110, drive=0b0011) == 0b1010  # only the top bit is pulled up
        sim.poke({"gpio$value": 0b0100, "gpio$driven": 0b1100})
        assert sim.peek("gpio") == 0b0110
        found = sim.run(gpio=[None, 5, None, 2], drive=[15, 0, 0, 2], out=6)
        assert found["gpio"].tolist() == found["O"].tolist() == [6, 5, 8, 2]
        sim.poke(gpio=0)
        with pytest.raises(m.SimulationFailure, match="two drivers of gpio disagree"):
            sim.step()
        sim.poke(gpio=None)
