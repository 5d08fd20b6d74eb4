"""Small tiled designs, each with something awkward across every cut."""

import hwdsl as m

Word = m.UInt[16]


class Cell(m.Generator2, output_port_names=["value", "passed"]):
    """`passed` follows `carry` within the cycle, and `value` comes straight out of a memory."""

    def __init__(self):
        self.count = m.Register(Word)()
        self.recent = m.Memory(4, Word)()

    def __call__(self, north: Word, west: Word, carry: Word) -> tuple[Word, Word]:
        value = self.recent[self.count[:2]]
        if north[0] == west[1]:
            self.recent[west[:2]] = north + carry
        self.count = self.count * 5 + north + (west ^ carry) + 1
        return value + self.count.prev(), carry + self.count.prev()


class Torus(m.Generator2):
    """Both directions wrap round, and a chain of logic runs through every cell."""

    def __init__(self, columns: int, rows: int):
        self.io = io = m.IO(seed=m.In(Word), total=m.Out(Word))
        places = [(x, y) for y in range(rows) for x in range(columns)]
        cells = {(x, y): Cell()(name=f"cell_{x}_{y}") for x, y in places}
        carry = io.seed
        for (x, y), cell in cells.items():
            cell.north @= cells[x, (y - 1) % rows].value
            cell.west @= cells[(x - 1) % columns, y].value
            cell.carry @= carry
            carry = cell.passed
        io.total @= carry


def torus_totals(columns, rows, seeds):
    """The torus in plain Python."""
    places = [(x, y) for y in range(rows) for x in range(columns)]
    counts, recent = dict.fromkeys(places, 0), {place: [0] * 4 for place in places}
    for carry in seeds:
        values = {p: (recent[p][counts[p] & 3] + counts[p]) & 0xFFFF for p in places}
        for x, y in places:
            north, west = values[x, (y - 1) % rows], values[(x - 1) % columns, y]
            count = counts[x, y]
            if north & 1 == west >> 1 & 1:
                recent[x, y][west & 3] = (north + carry) & 0xFFFF
            counts[x, y] = (count * 5 + north + (west ^ carry) + 1) & 0xFFFF
            carry = (carry + count) & 0xFFFF
        yield carry


class Stage(m.Generator2):
    def __init__(self):
        self.held = m.Register(Word)()

    def __call__(self, before: Word, limit: Word) -> Word:
        assert self.held != limit, "the limit is reached"
        is_round = self.held[:6] == 63  # noqa: F841 (a test waits for it)
        self.held = before + 1
        return self.held.prev()


class Ring(m.Generator2):
    """Every stage counts the cycles. The last one fails at `limit`; two print now and then."""

    def __init__(self, stages: int):
        self.io = io = m.IO(limit=m.In(Word), count=m.Out(Word), late=m.Out(m.Bit)) + m.ClockIO()
        ring = [Stage()(name=f"stage{index}") for index in range(stages)]
        for index, stage in enumerate(ring):
            stage.before @= ring[index - 1].O
            stage.limit @= io.limit if stage is ring[-1] else 0xFFFF
        io.count @= ring[0].O
        io.late @= (ring[0].O > 700) & (ring[-1].O > 700)
        for index in (stages - 1, 0):
            with m.when(ring[index].O[:7] == 100):
                m.display(f"stage {index} is at %d", ring[index].O)


class Clocked(m.Generator2):
    """A counter on each of two clocks and on a gated one; each reads the one before."""

    def __init__(self, divided: bool):
        self.io = io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), total=m.Out(Word))
        first, second, third = (m.Register(Word)(name=name) for name in ("a", "b", "c"))
        gate = m.ClockGate()(name="gate")
        gate.I @= io.A
        gate.E @= second.O[1]
        first.CLK @= io.A
        second.CLK @= m.clock(first.O[0]) if divided else io.B
        third.CLK @= gate.O
        first.I @= first.O + 1 + (third.O << 1)
        second.I @= second.O * 3 + first.O
        third.I @= third.O + second.O
        io.total @= first.O ^ second.O ^ third.O


class Racer(m.Circuit):
    """Two registers that clock each other for ever, from `go` or the fifth edge of the clock."""

    io = m.IO(go=m.In(m.Bit), O=m.Out(m.Bit)) + m.ClockIO()
    count = m.Register(Word)(name="count")
    count.I @= count.O + 1
    left, right = m.Register(m.Bit)(name="left"), m.Register(m.Bit)(name="right")
    left.CLK @= m.clock((io.go | (count.O == 5)) & (left.O == right.O))
    right.CLK @= m.clock(left.O != right.O)
    left.I @= ~left.O
    right.I @= ~right.O
    io.O @= left.O
