"""A small core that computes, sends packets, and adds up those that it receives."""

import hwdsl as m

Word = m.UInt[32]
Place = m.UInt[6]


class Packet(m.Product):
    valid: m.Bit
    x: Place
    y: Place
    data: Word


# An instruction is an opcode, two registers `a` and `b`, and a number `n`.
HALT, SET, WHO, ADD, XOR, SHL, SHR, SEND, LOOP = range(9)


def instruction(opcode: int, a: int = 0, b: int = 0, n: int = 0) -> int:
    return opcode | a << 4 | b << 6 | n << 8


def chatter(packets: int) -> list[int]:
    """A program that sends xorshift numbers, each to the tile that its low bytes point to."""
    return [
        instruction(WHO, 0, n=1),
        instruction(SET, 2, n=packets),
        instruction(SHL, 1, 0, 13),
        instruction(XOR, 0, 1),
        instruction(SHR, 1, 0, 17),
        instruction(XOR, 0, 1),
        instruction(SHL, 1, 0, 5),
        instruction(XOR, 0, 1),
        instruction(SEND, 0, 0),
        instruction(LOOP, 2, n=2),
        instruction(HALT),
    ]


def scaled(byte: m.UInt, count: int) -> m.UInt:
    """A byte, brought into the range from 0 up to `count`."""
    return (m.zext_to(byte, 14) * count)[8:]


class Core(m.Generator2, reset_type=m.Reset, output_port_names=["sent", "total", "halted"]):
    """One instruction a cycle. SEND waits until the router is `ready`."""

    def __init__(self, program: list[int], columns: int, rows: int):
        self.columns, self.rows = columns, rows
        self.code = m.Memory(16, Word, read_only=True, init=program)()
        self.pc = m.Register(m.UInt[4])()
        self.regs = [m.Register(Word)() for _ in range(4)]
        self.received = m.Register(Word)()

    def __call__(
        self, x: Place, y: Place, arriving: Packet, ready: m.Bit
    ) -> tuple[Packet, Word, m.Bit]:
        if arriving.valid:
            assert arriving.x == x and arriving.y == y, "a packet has reached the wrong tile"
            self.received += arriving.data

        word = self.code[self.pc]
        opcode, target, n = word[:4], word[4:6], m.zext_to(word[8:], 32)
        a, b = self.regs[target], self.regs[word[6:8]]
        following = self.pc + 1
        if opcode == SET:
            a = n
        elif opcode == WHO:
            a = m.zext_to(m.concat(x, y), 32) + n
        elif opcode == ADD:
            a += b
        elif opcode == XOR:
            a ^= b
        elif opcode == SHL:
            a = b << n[:5]
        elif opcode == SHR:
            a = b >> n[:5]
        elif opcode == LOOP:
            a -= 1
            if a != 0:
                following = n[:4]
        elif opcode == HALT or not ready:
            following = self.pc
        self.regs[target] = a
        self.pc = following

        to_x, to_y = scaled(b[:8], self.columns), scaled(b[8:16], self.rows)
        sent = Packet(valid=opcode == SEND, x=to_x, y=to_y, data=a)
        return sent, self.received.prev(), opcode == HALT
