"""`SinglePortMemory` against a list."""

import random

import pytest

import hwdsl as m


class Scratch(m.Generator2):
    def __init__(self):
        self.ram = m.SinglePortMemory(6, m.UInt[16], lane_width=8, init=[7])()

    def __call__(self, op: m.UInt[2], at: m.Bits[3], x: m.UInt[16], mask: m.Bits[2]) -> m.UInt[16]:
        if op == 1:
            self.ram.read(at)
        elif op == 2:
            self.ram.write(x, at, mask)
        elif op == 3:
            self.ram.write(x, at)
        return self.ram.RDATA


def test_a_word_shows_from_the_cycle_after_its_read_until_the_next():
    rng, sim = random.Random(0), m.Simulator(Scratch(), "interp")
    words, shown = [7, 0, 0, 0, 0, 0], 0
    for _ in range(300):
        op, at, x, mask = (rng.randrange(count) for count in (4, 6, 1 << 16, 4))
        assert sim(op=op, at=at, x=x, mask=mask) == shown
        bits = {2: (0, 0x00FF, 0xFF00, 0xFFFF)[mask], 3: 0xFFFF}.get(op, 0)
        words[at] = words[at] & ~bits | x & bits
        shown = words[at] if op == 1 else shown


def test_a_read_and_a_write_cannot_share_a_cycle():
    class Both(m.Generator2):
        def __init__(self):
            self.ram = m.SinglePortMemory(4, m.UInt[8])()

        def __call__(self, at: m.Bits[2]) -> m.UInt[8]:
            self.ram.write(1, at)
            return self.ram.read(at)

    with pytest.raises(m.ControlFlowError, match="called twice in one cycle"):
        Both()
