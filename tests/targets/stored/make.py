"""Writes the sample of a format: `python make.py`, in this folder, when VERSION goes up.

The files that are here stand for those that users have kept. Never make one again.
"""

from __future__ import annotations

import hwdsl as m
from hwdsl.formats.hwbin import VERSION
from hwdsl.targets import NVPTX, Native


class Mode(m.Enum):
    ADD = 0
    SAY = 1


class Entry(m.Product):
    at = m.UInt[2]
    amount = m.SInt[8]


class Ledger(m.Generator2):
    def __init__(self):
        self.total = m.Register(m.UInt[70], init=2**69, reset_type=m.AsyncResetN)()
        self.book = m.Memory(4, m.SInt[8], init=[1, 2, 3, -4])()

    def __call__(self, mode: Mode, entry: Entry) -> tuple[m.UInt[70], m.SInt[8]]:
        assert entry.amount != 13, "unlucky"
        old = self.book[entry.at]
        new = old + entry.amount
        if mode == Mode.SAY:
            m.display("%d at %b", old, entry.at)
        else:
            self.book[entry.at] = new
            self.total += 1
        return self.total.prev(), old


class Gain(m.Generator2):
    """The design of version 2, which adds fixed point."""

    def __init__(self):
        self.gains = m.Memory(2, m.UFixed[1, 3], init=[0.625, 1.5])()
        self.last = m.Register(m.SFixed[3, 5], init=-0.25)()

    def __call__(self, x: m.Array[2, m.SFixed[2, 2]], at: m.UInt[1]) -> m.SFixed[3, 5]:
        self.last = x[at] * self.gains[at]
        return self.last.prev()


DESIGNS = {1: Ledger, 2: Gain}

if __name__ == "__main__":
    targets = [Native(triple=f"{cpu}-unknown-linux-gnu") for cpu in ("x86_64", "aarch64")]
    with open(name := f"version{VERSION}.hwbin", "x"):
        m.to_binary(DESIGNS[VERSION](), [*targets, NVPTX(), NVPTX(stage="llvm")]).save(name)
