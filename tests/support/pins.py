"""Designs with inout pins."""

import hwdsl as m


class OpenDrain(m.Generator2):
    def __init__(self):
        self.io = m.IO(sda=m.InOut(m.Bit), low=m.In(m.Bit), O=m.Out(m.Bit))
        self.last = m.Register(m.Bit)()

    def __call__(self, low):
        self.last = m.tristate(self.io.sda, 0, enable=low, pull=1)
        return self.last


class Bus(m.Generator2):
    """Two devices on one wire."""

    def __init__(self):
        self.io = io = m.IO(sda=m.InOut(m.Bit), a=m.In(m.Bit), b=m.In(m.Bit), O=m.Out(m.Bit))
        self.first, self.second = OpenDrain()(), OpenDrain()()
        self.first.sda @= io.sda
        self.second.sda @= io.sda
        io.O @= self.first(io.a) & self.second(io.b)


class Port(m.Generator2):
    def __init__(self):
        Word = m.Bits[4]
        self.io = io = m.IO(gpio=m.InOut(Word), out=m.In(Word), drive=m.In(Word), O=m.Out(Word))
        lower = m.tristate(io.gpio[:3], io.out[:3], enable=io.drive[:3])
        with m.when(io.drive[3]):
            top = m.tristate(io.gpio[3], io.out[3], enable=1, pull=1)
        io.O @= m.concat(lower, top)
