"""A FIFO in the language that is built unlike `m.FIFO`."""

import hwdsl as m

Byte = m.UInt[8]


class ShiftFIFO(m.Generator2):
    """As `m.FIFO`, but its words move towards the output."""

    def __init__(self, depth: int):
        self.io = m.IO(
            I=m.In(Byte),
            wr_en=m.In(m.Bit),
            rd_en=m.In(m.Bit),
            O=m.Out(Byte),
            full=m.Out(m.Bit),
            empty=m.Out(m.Bit),
        )
        self.words = [m.Register(Byte)() for _ in range(depth)]
        self.level = m.Register(m.UInt[depth.bit_length()], reset_type=m.Reset)()

    def __call__(self, I, wr_en, rd_en):
        head, full, empty = self.words[0], self.level == len(self.words), self.level == 0
        if rd_en and not empty:
            for index in range(len(self.words) - 1):
                self.words[index] = self.words[index + 1]
            self.level -= 1
        if wr_en and not full:
            self.words[self.level] = I
            self.level += 1
        return head, full, empty
