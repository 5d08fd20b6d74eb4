"""UART, SPI and I2C masters as state machines: each `yield` is one cycle.

Each takes a command in a cycle where `valid` and `ready` are both high. The lines come straight
from registers, so they never glitch.
"""

from collections.abc import Iterator

import hwdsl as m

Byte = m.UInt[8]


class Master(m.Generator2, reset_type=m.Reset):
    ready: m.Register[m.Bit]

    def __init__(self, divisor: int):
        self.divisor, self.ready = divisor, m.Register(m.Bit, init=1)()
        self.io = m.IO(ready=m.Out(m.Bit))
        self.io.ready @= self.ready.O

    def wait(self) -> Iterator[None]:
        for _ in range(self.divisor):
            yield


class UartMaster(Master):
    """Sends a start bit, `data` from its lowest bit, and a stop bit, of `divisor` cycles each."""

    tx: m.Register[m.Bit]

    def __init__(self, divisor: int):
        super().__init__(divisor)
        self.tx = m.Register(m.Bit, init=1)()
        self.io += m.IO(tx=m.Out(m.Bit))
        self.io.tx @= self.tx.O

    def __call__(self, data: Byte, valid: m.Bit) -> Iterator[None]:
        if valid:
            self.ready, self.tx = 0, 0
            for _ in range(10):
                yield from self.wait()
                self.tx, data = data[0], data >> 1 | 0x80
            self.ready = 1
        yield


class SpiMaster(Master):
    """Exchanges `data` for `shift` in mode 0. `shift[7]` is MOSI, and `ready` the low select."""

    def __init__(self, divisor: int):
        super().__init__(divisor)
        self.sck, self.shift = m.Register(m.Bit)(), m.Register(Byte)()
        self.io += m.IO(sck=m.Out(m.Bit), shift=m.Out(Byte), miso=m.In(m.Bit))
        self.io.sck @= self.sck.O
        self.io.shift @= self.shift.O

    def __call__(self, data: Byte, valid: m.Bit) -> Iterator[None]:
        if valid:
            self.ready, self.shift = 0, data
            for _ in range(16):
                yield from self.wait()
                if self.sck:
                    self.shift = m.concat(self.io.miso, self.shift[:7])
                self.sck = ~self.sck
            self.ready = 1
        yield


class I2cMaster(Master):
    """Writes `data` to the target at `address`. It stops, `refused`, at a byte with no acknowledge.

    A 1 on `scl` or `sda` lets that line go. The target may stretch the clock.
    """

    scl: m.Register[m.Bit]
    sda: m.Register[m.Bit]
    refused: m.Register[m.Bit]

    def __init__(self, divisor: int):
        super().__init__(divisor)
        self.scl, self.sda, self.refused = (m.Register(m.Bit, init=x)() for x in (1, 1, 0))
        self.io += m.IO(scl=m.Out(m.Bit), sda=m.Out(m.Bit), refused=m.Out(m.Bit))
        self.io += m.IO(scl_in=m.In(m.Bit), sda_in=m.In(m.Bit))
        self.io.scl @= self.scl.O
        self.io.sda @= self.sda.O
        self.io.refused @= self.refused.O

    def clock(self, count: int, bit: m.Bit) -> Iterator[None]:
        self.scl = 0
        yield from self.wait()
        self.sda = count != 18 and not self.refused and (count in (8, 17) or bit)
        yield from self.wait()
        self.scl = 1
        while True:
            yield
            if self.io.scl_in:
                break
        yield from self.wait()

    def __call__(self, address: m.UInt[7], data: Byte, valid: m.Bit) -> Iterator[None]:
        if valid:
            self.ready, self.sda, self.refused = 0, 0, 0
            bits = m.concat(data, m.Bit(0), address)
            yield from self.wait()
            for count in range(19):
                yield from self.clock(count, bits[15])
                if count == 18 or self.refused:
                    break
                if count in (8, 17):
                    self.refused = self.io.sda_in
                else:
                    bits <<= 1
            self.sda = 1
            yield from self.wait()
            self.ready = 1
        yield
