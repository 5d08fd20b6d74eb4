"""The system with a receiver on its serial line, to read what a program prints."""

import hwdsl as m
from examples.riscv.system import System
from examples.uart import Byte, Receiver


class Terminal(m.Generator2, output_port_names=["byte", "received", "done"]):
    def __init__(self, program, divisor: int = 4):
        self.system = System(program, divisor=divisor)()
        self.receiver = Receiver(divisor)()

    def __call__(self) -> tuple[Byte, m.Bit, m.Bit]:
        tx, _, done, *_ = self.system()
        byte, received = self.receiver(tx)
        return byte, received, done


def printed(sim, cycles):
    """The bytes that a simulated `Terminal` receives, until its program has stopped."""
    while not sim.peek("done"):
        if sim.cycle >= cycles:
            raise TimeoutError(f"the program is still running after {cycles} cycles")
        byte, received, _ = sim()
        if received:
            yield byte
