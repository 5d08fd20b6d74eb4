"""The RISC-V system on a ULX3S: it runs a program, and prints at 115,200 baud."""

import hwdsl as m
from examples.riscv.assembler import load
from examples.riscv.system import System


class Computer(m.Generator2):
    """The button FIRE1 restarts the program. The last LED lights once it has stopped."""

    def __init__(self, program: str = "hello", divisor: int = 25_000_000 // 115_200):
        self.io = io = m.IO(
            clk_25mhz=m.In(m.Clock),
            btn=m.In(m.Bits[2]),
            ftdi_rxd=m.Out(m.Bit),
            led=m.Out(m.Bits[8]),
        )
        self.button = m.lib.BitSynchronizer(init=1)()
        self.system = System(load(program), divisor=divisor)()

        tx, output, done, _, _ = self.system(RESET=m.Reset(self.button(io.btn[1])))
        io.ftdi_rxd @= tx
        io.led @= m.concat(output[:7], done)
