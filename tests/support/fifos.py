"""Two FIFOs that behave alike and are built differently, in plain IR."""

from hwdsl import ir
from hwdsl.ir import Op
from tests.support.modules import Sketch


class _Fifo(Sketch):
    def __init__(self, name, width):
        super().__init__(name)
        self.data, self.reset = self.port("I", width), self.port("RESET")
        self.clock = self.port("CLK")

    def equals(self, node, value):
        return self.binary(Op.EQ, node, self.const(node.width, value))

    def plus(self, node, bit):
        return self.binary(Op.ADD, node, self.resize(bit, node.width))

    def accepted(self, full, empty):
        requests = (self.port("wr_en"), full), (self.port("rd_en"), empty)
        return [self.and_(request, self.not_(refused)) for request, refused in requests]


def ring_fifo(depth, width=8):
    """A memory, and two pointers that count to twice its depth, which is a power of two."""
    b, bits = _Fifo("Ring", width), depth.bit_length()
    head, tail = b.source(Op.STATE, bits), b.source(Op.STATE, bits)
    empty, full = b.binary(Op.EQ, head, tail), b.equals(b.binary(Op.XOR, head, tail), depth)
    push, pop = b.accepted(full, empty)
    b.register("head", head, b.plus(head, pop), reset=b.reset)
    b.register("tail", tail, b.plus(tail, push), reset=b.reset)
    array = b.source(Op.ARRAY, width, depth)
    write = ir.WritePort(b.clock, push, b.slice(tail, 0, bits - 1), b.data)
    b.cells.append(ir.Memory("words", ir.Scalar(width), array, (write,)))
    word = b.read(array, b.slice(head, 0, bits - 1))
    return b.done(O=word, full=full, valid=b.not_(empty))


def shift_fifo(depth, width=8, fault=None):
    """A count, and registers that move towards the output."""
    b = _Fifo("Shift", width)
    count = b.source(Op.STATE, depth.bit_length())
    full, empty = b.equals(count, depth - (fault == "full early")), b.equals(count, 0)
    push, pop = b.accepted(full, empty)
    left = b.binary(Op.SUB, count, b.resize(pop, count.width))
    reset = b.not_(b.reset) if fault == "reset polarity" else b.reset
    b.register("count", count, b.plus(left, push), reset=reset)
    words = [b.source(Op.STATE, width) for _ in range(depth)]
    for index, word in enumerate(words):
        write = b.and_(push, b.equals(left, index))
        if fault == "loses one value" and index == depth - 1:
            write = b.and_(write, b.not_(b.equals(b.data, 0xDEADBEA7)))
        moved = b.mux(pop, words[min(index + 1, depth - 1)], word)
        b.register(f"word{index}", word, b.mux(write, b.data, moved))
    return b.done(O=words[0], full=full, valid=b.not_(empty))


def is_high(port):
    """A condition: the one-bit port of this name is 1."""
    b = Sketch("IsHigh")
    return b.done(holds=b.port(port))
