"""A computer: the core, one memory for code and data, a serial port and an output register."""

import hwdsl as m
from examples.alu import Word
from examples.riscv.core import Access, Core, Retired
from examples.uart import Byte, Transmitter

# Addresses with the top bit set are devices, and the rest is memory, repeated.
SERIAL = 0x8000_0000  # a write queues a byte; a read gives 1 while the queue is full
OUTPUT = 0x8000_0004  # drives the port `output`, and reads back


class SerialPort(m.Generator2, output_port_names=["tx", "full", "idle"]):
    """A UART behind a queue, so that a program need not wait for each byte."""

    def __init__(self, divisor: int, depth: int):
        self.queue = m.FIFO(Byte, depth)()
        self.transmitter = Transmitter(divisor)()

    def __call__(self, data: Byte, write: m.Bit) -> tuple[m.Bit, m.Bit, m.Bit]:
        if write:
            self.queue.push(data)
        tx, ready = self.transmitter(self.queue.O, not self.queue.empty)
        if ready:
            self.queue.pop()
        return tx, self.queue.full, ready and self.queue.empty


class System(
    m.Generator2,
    reset_type=m.Reset,
    output_port_names=["tx", "output", "done", "retired", "access"],
):
    """Runs `program`, a list of words, from address 0. `done` rises once it has stopped and
    all that it printed has been sent. `retired` and `access` are there to be watched."""

    def __init__(self, program=(), words: int = 1024, divisor: int = 4, queue_depth: int = 8):
        if words < 2 or words.bit_count() != 1:
            raise ValueError(f"the memory's size must be a power of two, not {words} words")
        self.address_bits = m.clog2(words)
        self.core = Core()()
        self.ram = m.MultiportMemory(words, Word, init=program, lane_width=8)()
        self.serial = SerialPort(divisor, queue_depth)()
        self.result = m.Register(Word)()
        # With no reset, these two become the output registers of a block RAM.
        self.fetched = m.Register(Word, reset_type=None)()
        self.from_ram = m.Register(Word, reset_type=None)()
        self.from_device = m.Register(m.Valid[Word])()

    def __call__(self) -> tuple[m.Bit, Word, m.Bit, Retired, Access]:
        loaded = self.from_device.data if self.from_device.valid else self.from_ram
        fetch, access, retired, halted = self.core(self.fetched, loaded)
        is_device, is_serial = access.address[31], not access.address[2]
        writes = access.mask != 0
        tx, full, idle = self.serial(access.data[:8], writes and is_device and is_serial)

        self.fetched = self.ram[self.index(fetch)]
        if access.read:
            self.from_ram = self.ram[self.index(access.address)]
            self.from_device.valid = is_device
            self.from_device.data = m.uint(full, 32) if is_serial else self.result
        if writes and not is_device:
            self.ram.write(access.data, self.index(access.address), mask=access.mask)
        elif writes and not is_serial:
            self.result = access.data
        return tx, self.result.prev(), halted and idle, retired, access

    def index(self, address: Word) -> m.UInt:
        return address[2 : 2 + self.address_bits]
