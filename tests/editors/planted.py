"""Never run. Both checkers must flag each line marked `wrong`, and no other."""

from collections.abc import Iterator
from typing import assert_type

import hwdsl as m

Byte = m.UInt[8]


class State(m.Enum):
    IDLE = 0
    BUSY = 1


class Pixel(m.Product):
    valid: m.Bit
    level: m.UInt[8]


@m.combinational2
def brighter(pixel: Pixel) -> Byte:
    return pixel.level + 1


@m.sequential2
class Toggle:
    def __init__(self) -> None:
        self.on = m.Register(m.Bit)()

    def __call__(self) -> m.Bit:
        return self.on(~self.on)


@m.sequential2(reset_type=m.Reset)
class Constant:
    def __init__(self, level: int) -> None:
        self.level = level

    def __call__(self) -> Byte:
        return Byte(self.level)


class Pass(m.Circuit):
    io = m.IO(I=m.In(Byte), O=m.Out(Byte))
    delay = m.Register(Byte)()
    delay.I @= io.I
    io.O @= delay.O
    delay.Q @= io.I  # wrong


class Child(m.Generator2):
    def __init__(self, width: int):
        self.width = width

    def __call__(self, x: Byte) -> tuple[Byte, m.Bit | bool]:
        return x, not x


class Blink(m.Generator2):
    def __call__(self) -> Iterator[m.Bit]:
        while True:
            yield m.Bit(0)
            yield m.Bit(1)


class Parent(m.Generator2):
    count: m.Register[m.UInt]
    state: State

    def __init__(self) -> None:
        self.count = m.Register(m.UInt[4])()
        self.state = m.Register(State)()
        self.pixel = m.Register(Pixel)()
        self.queue = m.FIFO(Byte, 4)()
        self.ram = m.Memory(16, Pixel)()
        self.child = Child(8)(name="child")
        self.toggle, self.constant, self.wired = Toggle(), Constant(3)(), Pass()
        Child("eight")  # wrong
        Child(8)(name=4)  # wrong
        m.Registr(Byte)  # wrong
        m.FIFO(Byte, depht=4)  # wrong

    def right(self, x: Byte, y: m.SInt[8], bit: m.Bit) -> None:
        self.count = 0
        self.wired.I @= x
        assert_type(self.count, m.UInt)
        assert_type(self.count.prev()[1:] + 1, m.UInt)
        assert_type(-y >> x, m.SInt)
        assert_type(x[0] & (x < 3), m.Bit)
        assert_type(bit + bit, int)
        assert_type(1 << x, int)
        assert_type(bit * x, m.UInt)
        assert_type(bit.ite(y, 0), m.SInt)
        assert_type(m.mux([x, ~x], bit), m.UInt)
        assert_type(m.concat(x, x), m.UInt)
        assert_type(m.concat(x, bit), m.Bits)
        assert_type(m.sext_to(y, 16), m.SInt)
        assert_type(m.from_bits(Pixel, x), Pixel)
        assert_type(m.register(y), m.SInt)
        assert_type(m.Bit(name="wire"), m.Bit)
        assert_type(self.state, State)
        assert_type(list(State), list[State])
        assert_type(self.queue.pop(), m.UInt)
        assert_type(self.ram[x].level, m.UInt)
        assert_type(self.child(1)[0], m.UInt)
        assert_type(Blink()()(), m.Bit)
        assert_type(self.toggle(), m.Bit)
        assert_type(self.constant(), m.UInt)
        assert_type(brighter(self.pixel), m.UInt)

    def __call__(self, x: Byte, y: m.SInt[8]) -> Byte:
        x.reduce_orr()  # wrong
        (x + 1)[2:].zxt(1)  # wrong
        self.count.previous()  # wrong
        self.count = self.cuont + 1  # wrong
        self.count = "0"  # wrong
        self.state = State.BUSSY  # wrong
        self.state = x  # wrong
        self.pixel.levl = x  # wrong
        self.queue.psh(x)  # wrong
        self.ram[x].vaild.ite(1, 0)  # wrong
        self.child(x)[0].reduce_orr()  # wrong
        _a, _b, _c = self.child(x)  # wrong
        _d = x * 1.5  # wrong
        _e = self.state + 1  # wrong
        return y  # wrong
