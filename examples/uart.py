"""A UART: a start bit, eight data bits from the lowest, and a stop bit."""

import hwdsl as m

Byte = m.UInt[8]


class Transmitter(m.Generator2, reset_type=m.Reset, output_port_names=["tx", "ready"]):
    """Takes `data` in a cycle where `valid` and `ready` are high. A bit lasts `divisor` cycles."""

    timer: m.Register[m.UInt]
    bits_left: m.Register[m.UInt]

    def __init__(self, divisor: int):
        self.divisor = divisor
        self.timer = m.Register(m.UInt[m.clog2(divisor)])()
        self.bits_left = m.Register(m.UInt[4])()
        self.frame = m.Register(m.Bits[9], init=0x1FF)()

    def __call__(self, data: Byte, valid: m.Bit) -> tuple[m.Bit, m.Bit]:
        tx = self.frame[0]
        ready = self.bits_left == 0
        if ready:
            if valid:
                self.frame = m.concat(m.Bit(0), data)
                self.bits_left = 10
        elif self.timer == self.divisor - 1:
            self.timer = 0
            self.frame = m.concat(self.frame[1:], m.Bit(1))
            self.bits_left -= 1
        else:
            self.timer += 1
        return tx, ready


class State(m.Enum):
    IDLE = 0
    START = 1
    DATA = 2
    STOP = 3


class Receiver(m.Generator2, reset_type=m.Reset, output_port_names=["data", "valid"]):
    """Raises `valid` for one cycle with each byte. `rx` must already be in this clock's domain."""

    timer: m.Register[m.UInt]

    def __init__(self, divisor: int):
        self.divisor = divisor
        self.state = m.Register(State)()
        self.timer = m.Register(m.UInt[m.clog2(divisor)])()
        self.index = m.Register(m.UInt[3])()
        self.shift = m.Register(Byte)()

    def __call__(self, rx: m.Bit) -> tuple[Byte, m.Bit]:
        valid = m.Bit(0)
        if self.state == State.IDLE:
            if not rx:
                self.state = State.START
                self.timer = self.divisor // 2 - 1  # sample each bit in its middle
        elif self.timer != 0:
            self.timer -= 1
        else:
            self.timer = self.divisor - 1
            match self.state:
                case State.START:
                    self.state = State.IDLE if rx else State.DATA  # a short pulse is noise
                case State.DATA:
                    self.shift = m.uint(m.concat(self.shift[1:], rx))
                    if self.index == 7:
                        self.state = State.STOP
                    self.index += 1
                case State.STOP:
                    self.state = State.IDLE
                    valid = rx
        return self.shift.prev(), valid


class Loopback(m.Generator2, output_port_names=["ready", "line", "received", "done"]):
    """A transmitter wired to a receiver."""

    def __init__(self, divisor: int):
        self.transmitter = Transmitter(divisor)()
        self.receiver = Receiver(divisor)()

    def __call__(self, data: Byte, valid: m.Bit) -> tuple[m.Bit, m.Bit, Byte, m.Bit]:
        line, ready = self.transmitter(data, valid)
        received, done = self.receiver(line)
        return ready, line, received, done
