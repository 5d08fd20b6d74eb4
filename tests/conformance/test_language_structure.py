"""Structural circuits: when, wires, parameters, streams and the higher-order functions."""

import functools
from collections import deque

import hwdsl as m
from tests.support.pieces import check_pieces, side_by_side
from tests.support.variants import printed_lines

U2, U8 = m.UInt[2], m.UInt[8]
Flag, Byte, Result = m.In(m.Bit), m.In(U8), m.Out(U8)


class Choices(m.Circuit):
    io = m.IO(a=Flag, b=Flag, n=m.In(U2), x=Byte, O=Result, P=Result)
    io.P @= io.x
    with m.when(io.a):
        with m.when(io.b):
            io.O @= 1
            io.P[2:6] @= 0
        with m.otherwise():
            io.O @= 2
    with m.elsewhen(io.n):
        io.O @= io.x
    with m.otherwise():
        io.O @= 4
    with m.when(io.n == 3):
        io.P[5] @= 1


def choices(a, b, n, x):
    return (2 - b if a else x if n else 4), (x & 0b1100_0011 if a and b else x) | (n == 3) << 5


class Defaults(m.Circuit):
    io = m.IO(a=Flag, b=Flag, n=m.In(U2), x=Byte, O=Result, P=Result, Q=Result) + m.ClockIO()
    plain, enabled = m.Register(U8, init=9)(), m.Register(U8, has_enable=True)()
    words = m.Memory(4, U8)()
    with m.when(io.a):
        plain.I[:4] @= io.x[4:]
        words[io.n] @= io.x
    with m.elsewhen(io.b):
        enabled.I @= io.x
        plain.I[4:] @= io.x[4:]
        words[~io.n] @= plain
    io.O @= plain
    io.P @= enabled
    io.Q @= words[io.n]


def defaults():
    plain, enabled, words = 9, 0, [0] * 4

    def cycle(a, b, n, x):
        nonlocal plain, enabled
        shown = plain, enabled, words[n]
        if a:
            plain, words[n] = plain & 0xF0 | x >> 4, x
        elif b:
            enabled, words[3 - n], plain = x, plain, x & 0xF0 | plain & 0x0F
        return shown

    return cycle


class Primitives(m.Circuit):
    io = m.IO(n=m.In(U2), x=Byte, O=Result, P=Result, Q=Result, ripple=Result)
    early, later = m.Wire(U8)(), U8(name="later")
    io.O @= early.O + later
    early.I @= later >> 1
    m.wire(io.x, later)
    io.P @= m.Mux(3, U8)()(io.x, 7, ~io.x, io.n)
    io.Q @= m.LUT(U8, [5, 0, 200])()(io.n)
    io.ripple[0] @= io.x[0]
    io.ripple[1:] @= io.ripple[:-1] ^ io.x[1:]


def primitives(n, x):
    parities = sum((x % 2 ** (i + 1)).bit_count() % 2 << i for i in range(8))
    return (x + x // 2) % 256, [x, 7, 255 - x, 0][n], [5, 0, 200, 0][n], parities


class Add(m.Circuit):
    io = m.IO(I=Byte, O=Result)
    io.O @= io.I + m.Parameter(U8, "K", default=1)


class Braids(m.Circuit):
    io = m.IO(x=Byte, y=Byte, **dict.fromkeys("ABCD", m.Out(m.Bits[16]))) + m.ClockIO()
    io.A @= m.as_bits(m.join(Add(), Add(K=2))([io.x, io.y]))
    io.B @= m.as_bits(m.fork([Add(K=3), Add(K=4)])(io.x))
    io.C @= m.as_bits(m.scan(m.map_(m.Register(U8), 2))(io.x))
    io.D @= m.zext(m.fold(m.map_(m.Register(U8), 3))(io.x), 8)


def braids():
    past = deque([0, 0, 0], maxlen=3)

    def cycle(x, y):
        pairs = (x + 1, y + 2), (x + 3, x + 4), (past[0], past[1]), (past[2], 0)
        past.appendleft(x)
        return [low % 256 + high % 256 * 256 for low, high in pairs]

    return cycle


class Tile(m.Generator2):
    def __init__(self):
        self.id = m.Parameter(U8, "ID")
        self.total = m.Register(U8, init=self.id, reset_type=m.Reset)()
        self.add = Add(K=self.id)

    def __call__(self, go: m.Bit) -> U8:
        if go:
            self.total = self.add(self.total)
        return self.total.prev()


class Tiles(m.Generator2):
    def __init__(self):
        self.tiles = [Tile()(ID=3 * n) for n in range(64)]

    def __call__(self, go: m.Bit) -> m.Bits[512]:
        return m.concat(*[tile(go) for tile in self.tiles])


def tiles():
    times = 1

    def cycle(go, RESET):
        nonlocal times
        shown = sum(3 * n * times % 256 << 8 * n for n in range(64))
        times = 1 if RESET else times + go
        return [shown]

    return cycle


class Through(m.Circuit):
    io = m.IO(I=m.Consumer(m.ReadyValid[U8]), O=m.Producer(m.Decoupled[U8]))
    io.O @= io.I


class Streams(m.Circuit):
    io = m.IO(valid=Flag, ready=Flag, x=Byte, O=Result, fired=m.Out(m.Bit))
    first, second = Through(), Through()
    first.I.valid @= io.valid
    first.I.data @= io.x
    m.wire(first.O, second.I)
    second.O.ready @= io.ready
    io.O @= second.O.data
    io.fired @= first.I.fired()


class Printer(m.Circuit):
    io = m.IO(say=Flag, x=m.In(m.SInt[8])) + m.ClockIO()
    with m.when(io.say):
        m.display('%s %d is %x, 100%% "*/', "x =", io.x, io.x).if_(io.x < 0)


def pieces():
    return {
        "choices": (Choices, choices),
        "defaults": (Defaults, defaults()),
        "primitives": (Primitives, primitives),
        "braids": (Braids, braids()),
        "tiles": (Tiles(), tiles()),
        "streams": (Streams, lambda valid, ready, x: (x, valid & ready)),
    }


@functools.cache
def every_piece():
    return side_by_side({"printer": Printer, **{name: each[0] for name, each in pieces().items()}})


def test_every_structural_piece_follows_its_model(simulator, capfd):
    sim = simulator(every_piece(), history=0)
    check_pieces(sim, pieces(), cycles=128)
    sim.run(printer_say=[1, 0, 1], printer_x=[-3, -4, 5])
    assert printed_lines(capfd.readouterr().out) == ['x = -3 is fd, 100% "*/']


def test_64_tiles_with_different_ids_are_one_module():
    text = m.to_verilog(Tiles())
    names = [line.split()[1] for line in text.splitlines() if line.startswith("module ")]
    assert sum(name.startswith("Tiles_Tile") for name in names) == 1
    assert text.count(".ID(") == 64
