"""Designs to simulate. Each makes its own stimulus, and folds what it computes into `checksum`.

Their one other input, `seed`, goes straight into a register, so that no simulator has logic to
work out between edges.
"""

from __future__ import annotations

import random

import hwdsl as m
from examples.uart import Loopback

Word = m.UInt[32]


class Driven(m.Generator2):
    """Feeds a pseudo-random word to a circuit in every cycle, and sums the words it returns."""

    def __init__(self, circuit):
        self.io = m.IO(seed=m.In(Word), checksum=m.Out(Word))
        self.circuit = circuit()
        self.held = m.Register(Word)()
        self.noise = m.Register(Word, init=1)()
        self.total = m.Register(Word)()

    def __call__(self, seed):
        noise, total = self.noise.prev(), self.total.prev()
        self.total = (total << 1 | total >> 31) + self.circuit(noise)
        noise ^= noise << 13
        noise ^= noise >> 17
        self.noise = (noise ^ noise << 5) + self.held.prev()
        self.held = seed
        return total


class RandomNetlist(m.Generator2):
    """About `ops` operations on 8 to 32 bits, and a register for every ten of them.

    Each result feeds the next operation, and each register the next register, so all of them reach
    the output. Other operands are any register, or one of the last 200 results.
    """

    def __init__(self, ops: int, seed: int = 1):
        self.io = io = m.IO(noise=m.In(Word), O=m.Out(Word))
        rng = random.Random(seed)
        widths = rng.choices([8, 16, 32, 32], k=ops // 10)
        registers = [m.Register(m.UInt[width], init=rng.getrandbits(width))() for width in widths]
        results = [io.noise]

        def pick(width):
            if rng.random() < 0.3:
                return _resized(rng.choice(registers).O, width)
            return _resized(rng.choice(results[-200:]), width)

        previous = io.noise
        for register, width in zip(registers, widths, strict=True):
            value, spent = pick(width), 1
            while spent < 10:
                cost, operation = rng.choice(_OPERATIONS)
                value = operation(value, pick(width), pick(width), rng.randrange(1, 8))
                results.append(value)
                spent += cost
            register.I @= value + _resized(previous, width)
            previous = register.O
        io.O @= _resized(previous, 32)


# Each with the number of ops in it, not counting changes of width.
_OPERATIONS = [
    *[(1, lambda a, b, c, k: a + b), (1, lambda a, b, c, k: a ^ b)] * 2,
    (1, lambda a, b, c, k: a - b),
    (1, lambda a, b, c, k: a * b),
    (2, lambda a, b, c, k: (a & b) ^ c),
    (2, lambda a, b, c, k: (a | b) + c),
    (2, lambda a, b, c, k: (a >> k) ^ b),
    (2, lambda a, b, c, k: c[k].ite(a, b)),
    (2, lambda a, b, c, k: (b[:8] < c[:8]).ite(a, b)),
]


def _resized(value, width):
    return value[:width] if len(value) >= width else m.zext_to(value, width)


class _Cell(m.Generator2):
    def __init__(self):
        self.a = m.Register(m.SInt[8])()
        self.b = m.Register(m.SInt[8])()
        self.sum = m.Register(m.SInt[32])()

    def __call__(
        self, a: m.SInt[8], b: m.SInt[8], above: m.SInt[32], drain: m.Bit
    ) -> tuple[m.SInt[8], m.SInt[8], m.SInt[32]]:
        passed = self.a.prev(), self.b.prev(), self.sum.prev()
        self.a, self.b = a, b
        self.sum = above if drain else self.sum + m.sext_to(a, 32) * m.sext_to(b, 32)
        return passed


class SystolicArray(m.Generator2):
    """Multiplies bytes that move right and down. In one cycle of sixteen, the sums move down."""

    def __init__(self, size: int = 16):
        self.size = size
        self.cells = [[_Cell()() for _ in range(size)] for _ in range(size)]

    def __call__(self, noise: Word) -> Word:
        drain = noise[28:] == 0
        down = [(m.sint(noise[24 - j % 24 :][:8]), m.SInt[32](0)) for j in range(self.size)]
        for i, row in enumerate(self.cells):
            a = m.sint(noise[i % 24 :][:8])
            for j, cell in enumerate(row):
                a, *down[j] = cell(a, *down[j], drain)
        return m.uint(sum(total for _, total in down))


class _Uart(m.Generator2):
    def __init__(self, divisor: int):
        self.loopback = Loopback(divisor)()

    def __call__(self, noise: Word) -> Word:
        ready, line, received, done = self.loopback(noise[:8], noise[8])
        return m.zext_to(m.uint(m.concat(ready, line, received, done)), 32)


class _IntegerFIR(m.Generator2):
    def __init__(self, taps: list[int]):
        self.taps, self.width = taps, 16 + sum(map(abs, taps)).bit_length()
        self.history = [m.Register(m.SInt[16])() for _ in taps[1:]]

    def __call__(self, x: m.SInt[16]):
        window = [x, *self.history]
        self.history = window[:-1]
        return sum(m.sext_to(a, self.width) * b for a, b in zip(window, self.taps, strict=True))


class _Filter(m.Generator2):
    def __init__(self, taps: int):
        rng = random.Random(taps)
        self.filter = _IntegerFIR([rng.randint(-200, 200) for _ in range(taps)])()

    def __call__(self, noise: Word) -> Word:
        return m.uint(m.sext_to(self.filter(m.sint(noise[:16])), 32))


def uart(divisor=16):
    return Driven(_Uart(divisor))


def fir_filter(taps=32):
    return Driven(_Filter(taps))


def random_netlist(ops):
    return Driven(RandomNetlist(ops))


def systolic_array(size=16):
    return Driven(SystolicArray(size))
