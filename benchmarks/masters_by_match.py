"""The masters of `examples/masters.py` again, with numbered states, to compare their lengths."""

import hwdsl as m
from examples import masters

Byte = m.UInt[8]


class Line(m.Enum):
    IDLE = 0
    BUSY = 1


class UartMaster(masters.UartMaster):
    def __init__(self, divisor: int):
        super().__init__(divisor)
        self.state = m.Register(Line)()
        self.timer = m.Register(m.UInt[m.clog2(divisor)])()
        self.count = m.Register(m.UInt[4])()
        self.data = m.Register(Byte)()

    def __call__(self, data: Byte, valid: m.Bit):
        match self.state:
            case Line.IDLE if valid:
                self.ready, self.tx = 0, 0
                self.state, self.data, self.timer, self.count = Line.BUSY, data, 0, 0
            case Line.BUSY if self.timer != self.divisor - 1:
                self.timer += 1
            case Line.BUSY:
                self.tx, self.data = self.data[0], self.data >> 1 | 0x80
                if self.count == 9:
                    self.state, self.ready = Line.IDLE, 1
                self.timer, self.count = 0, self.count + 1


class SpiMaster(masters.SpiMaster):
    def __init__(self, divisor: int):
        super().__init__(divisor)
        self.state = m.Register(Line)()
        self.timer = m.Register(m.UInt[m.clog2(divisor)])()
        self.count = m.Register(m.UInt[4])()

    def __call__(self, data: Byte, valid: m.Bit):
        match self.state:
            case Line.IDLE if valid:
                self.ready, self.shift = 0, data
                self.state, self.timer, self.count = Line.BUSY, 0, 0
            case Line.BUSY if self.timer != self.divisor - 1:
                self.timer += 1
            case Line.BUSY:
                if self.sck:
                    self.shift = m.concat(self.io.miso, self.shift[:7])
                self.sck = ~self.sck
                if self.count == 15:
                    self.state, self.ready = Line.IDLE, 1
                self.timer, self.count = 0, self.count + 1


class Bus(m.Enum):
    IDLE = 0
    START = 1
    HOLD = 2
    SETUP = 3
    RISE = 4
    HIGH = 5
    FREE = 6


class I2cMaster(masters.I2cMaster):
    def __init__(self, divisor: int):
        super().__init__(divisor)
        self.state = m.Register(Bus)()
        self.timer = m.Register(m.UInt[m.clog2(divisor)])()
        self.count = m.Register(m.UInt[5])()
        self.bits = m.Register(m.Bits[16])()

    def __call__(self, address: m.UInt[7], data: Byte, valid: m.Bit):
        tick = self.timer == self.divisor - 1
        self.timer = 0 if tick or self.state in (Bus.IDLE, Bus.RISE) else self.timer + 1
        is_ack, is_stop = self.count in (8, 17), self.count == 18 or self.refused
        match self.state:
            case Bus.IDLE if valid:
                self.ready, self.sda, self.refused = 0, 0, 0
                self.state, self.count = Bus.START, 0
                self.bits = m.concat(data, m.Bit(0), address)
            case Bus.START if tick:
                self.state, self.scl = Bus.HOLD, 0
            case Bus.HOLD if tick:
                self.state, self.sda = Bus.SETUP, not is_stop and (is_ack or self.bits[15])
            case Bus.SETUP if tick:
                self.state, self.scl = Bus.RISE, 1
            case Bus.RISE if self.io.scl_in:
                self.state = Bus.HIGH
            case Bus.HIGH if tick and is_stop:
                self.state, self.sda = Bus.FREE, 1
            case Bus.HIGH if tick:
                if is_ack:
                    self.refused = self.io.sda_in
                else:
                    self.bits <<= 1
                self.state, self.scl, self.count = Bus.HOLD, 0, self.count + 1
            case Bus.FREE if tick:
                self.state, self.ready = Bus.IDLE, 1
