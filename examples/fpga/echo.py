"""The UART on an iCEBreaker: it sends back each byte that it receives, at 115,200 baud."""

import hwdsl as m
from examples.uart import Byte, Receiver, Transmitter


class Echo(m.Generator2):
    """The button resets it. The green LED is lit while it sends."""

    def __init__(self, divisor: int = 12_000_000 // 115_200):
        self.io = io = m.IO(
            CLK=m.In(m.Clock),
            BTN_N=m.In(m.Bit),
            RX=m.In(m.Bit),
            TX=m.Out(m.Bit),
            LEDG_N=m.Out(m.Bit),
        )
        self.button = m.lib.BitSynchronizer(init=1)()
        self.line = m.lib.BitSynchronizer(init=1)()
        self.receiver = Receiver(divisor)()
        self.queue = m.FIFO(Byte, 4)()
        self.transmitter = Transmitter(divisor)()

        reset = m.Reset(~self.button(io.BTN_N))
        data, valid = self.receiver(self.line(io.RX), RESET=reset)
        tx, ready = self.transmitter(self.queue.O, ~self.queue.empty, RESET=reset)
        self.queue(data, valid, ready, RESET=reset)
        io.TX @= tx
        io.LEDG_N @= ready
