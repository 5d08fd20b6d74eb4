"""A shift-and-add multiplier whose 160 bits of state get no clock while it is idle."""

import hwdsl as m
from examples.alu import Word

Operand = m.SInt[33]  # holds a signed or an unsigned word
Wide = m.UInt[64]


class ShiftAndAdd(m.Generator2, reset_type=None, output_port_names=["product", "finished"]):
    """Takes its operands when `start` is high, and then one bit of `b` in each cycle."""

    total: m.Register[Wide]

    def __init__(self):
        self.multiplicand = m.Register(Wide)()
        self.multiplier = m.Register(Word)()
        self.total = m.Register(Wide)()

    def __call__(self, start: m.Bit, a: Operand, b: Operand) -> tuple[Wide, m.Bit]:
        product, finished = self.total, self.multiplier == 0
        if start:
            self.multiplicand = m.uint(-m.sint(a, 64) if b < 0 else m.sint(a, 64))
            self.multiplier = m.uint(abs(b))[:32]
            self.total = 0
        else:
            if self.multiplier[0]:
                self.total += self.multiplicand
            self.multiplicand <<= 1
            self.multiplier >>= 1
        return product, finished


class Multiplier(m.Generator2, reset_type=m.Reset, output_port_names=["product", "done"]):
    """Reads `a` and `b` in the first cycle of a `request`, which must stay high until `done`."""

    def __init__(self):
        self.busy = m.Register(m.Bit)()
        self.gate = m.ClockGate()()
        self.datapath = ShiftAndAdd()()
        self.datapath.CLK @= self.gate.O

    def __call__(self, request: m.Bit, a: Operand, b: Operand) -> tuple[Wide, m.Bit]:
        self.gate(E=request)
        product, finished = self.datapath(not self.busy, a, b)
        done = self.busy and finished
        self.busy = request & ~done
        return product, done
