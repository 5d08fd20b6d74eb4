"""Builtins and the standard library, on signals."""

import bisect
import collections
import copy
import dataclasses
import enum
import functools
import hashlib
import heapq
import io
import itertools
import logging
import math
import operator
import random
import struct
from fractions import Fraction

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, like_python, program, refused, simulate

ROM = collections.defaultdict(lambda: 9, {1: 3, 2: 4})


class Size(enum.Enum):
    BYTE = 0
    HALF = 1
    WORD = 2

    @classmethod
    def _missing_(cls, value):
        return cls.WORD


class Op(m.Enum):
    ADD = 0
    LOAD = 1
    HALT = 2
    JUMP = 3


@pytest.mark.parametrize(
    "function",
    [
        lambda i, j, x: sorted([i, j, 2], key=lambda v: v ^ 1, reverse=True)[int(x) & 1],
        lambda i, j, x: sorted([(int(i), 1), (int(j), 2), (1, 3)], key=lambda pair: pair[0])[1][1],
        lambda i, j, x: sorted([x, 4], key=functools.cmp_to_key(lambda u, v: int(v) - int(u)))[0],
        lambda i, j, x: sum(filter(lambda v: v > 1, [int(i), int(j), 3])),
        lambda i, j, x: len(list(filter(None, [i, j, x]))),
        lambda i, j, x: bisect.bisect([1, 3, 6, 9], x) + 8 * bisect.bisect_left([1, 3, 3], x),
        lambda i, j, x: [i, 2, j].index(j),
        lambda i, j, x: max(range(3), key=lambda k: (i, j, 1)[k]),
        lambda i, j, x: heapq.nsmallest(2, [x, 4, 7])[1],
        lambda i, j, x: 2**i + 3 ** int(j),
        lambda i, j, x: x**2,
        lambda i, j, x: x * (i > j) + (i == j) + (x - (j == 0) if x else x),
        lambda i, j, x: x.bit_length() + 16 * x.bit_count(),
        lambda i, j, x: Size(int(i)).value + len(Size(int(j)).name),
        lambda i, j, x: ROM[i] + ROM[x],
        lambda i, j, x: math.isqrt(x) + round(20 * math.sin(int(i) / 2)),
        lambda i, j, x: int(Fraction(3, 2) * int(i)),
        lambda i, j, x: bin(x).count("1"),
        lambda i, j, x: sum(([1, 2, 4, 8][i:] + [1, 2, 4, 8][:i])[:2]),
        lambda i, j, x: next(k for k in itertools.count() if k >= i),
        lambda i, j, x: sum(itertools.takewhile(bool, [int(i), int(j), 3])),
        lambda i, j, x: sum(itertools.compress([1, 2, 4], [i, j, x])),
        lambda i, j, x: sum(u * int(v) for u, v in itertools.product((1, 2), (i, j))),
        lambda i, j, x: ([v for v in (i, j, 3) if v][0] == 3 and 7) or 0,  # noqa: RUF015
        lambda i, j, x: sum(k * int(v) for k, v in enumerate(v for v in (i, j, i) if v != 1)),
        lambda i, j, x: 30 // int(i) if i else 5,
        lambda i, j, x: operator.itemgetter(1, 0)([x, 4])[1],
        lambda i, j, x: operator.methodcaller("count", i)([j, 1]),
        lambda i, j, x: collections.ChainMap({1: 5}, {2: 6}).get(i, 7),
        lambda i, j, x: struct.unpack("<H", struct.pack("BB", 1, 0))[0],
        lambda i, j, x: hashlib.md5(b"").digest()[0],
        lambda i, j, x: random.Random(3).randrange(50) + x,
        lambda i, j, x: sum(dict(zip("uv", (x, 1), strict=True)).values()),
        lambda i, j, x: ({"u": x} | {"v": 2})["u"] + len({*"abca"}),
    ],
)  # fmt: skip
def test_an_expression_gives_what_python_gives(function):
    agrees(
        lambda i, j, x: m.uint(function(i, j, x), 8) if isinstance(x, Byte) else function(i, j, x)
    )


def test_an_enum_signal_has_a_name_and_a_value():
    class Design(m.Generator2):
        def __init__(self):
            self.op = m.Register(Op)()

        def __call__(self, code: m.UInt[2]) -> tuple[m.Bit, Byte]:
            seen = self.op.name == "LOAD", self.op.value + 10 * len(self.op.name)
            self.op = Op(int(code))
            return seen

    sim = simulate(Design())
    assert [sim(code=code) for code in (1, 3, 0)] == [(0, 30), (1, 41), (0, 43)]


@functools.total_ordering
class Version:
    def __init__(self, number):
        self.number = number

    def __eq__(self, other):
        return self.number == other.number

    def __lt__(self, other):
        return self.number < other.number

    def __contains__(self, number):
        return number < self.number


@like_python
def test_derived_comparisons_and_contains(i, j):
    u, v = Version(i), Version(j)
    return (u != v) + 2 * (u >= v) + 4 * (u <= v) + 8 * (j in u) + 16 * (v in [u, Version(1)])


class Counting:
    def __init__(self):
        object.__setattr__(self, "uses", 0)

    def __getattribute__(self, name):
        uses = object.__getattribute__(self, "uses") + 1
        object.__setattr__(self, "uses", uses)
        return object.__getattribute__(self, name)

    def __setattr__(self, name, value):
        object.__setattr__(self, name, value if value < 5 else 5)


@like_python
def test_a_class_has_its_own_getattribute_and_setattr(a, x):
    counting = Counting()
    counting.level = x
    if a:
        x += counting.level
    return x + counting.uses


def ones_of(word, width):
    for index in range(width):
        if word >> index & 1:
            yield index
        if word >> index == 0:
            return


@like_python
def test_a_generator_yields_under_signals(x):
    total = 0
    for position in ones_of(x, 4):
        if position == 2:
            break
        total += position + 1
    return total + 16 * max(ones_of(x, 4), default=0)


@like_python
def test_a_generator_is_sent_values(a, x):
    def totals():
        total = 0
        while True:
            total += yield total

    running = totals()
    next(running)
    running.send(x)
    return running.send(3 if a else 4)


@like_python
def test_a_while_that_arithmetic_bounds(x, y):
    count = 0
    while x:
        x &= x - 1
        count += 1
    u, v = y, count + y - y
    while v:
        u, v = v, u % v
    return count + u


def test_a_while_on_32_bits():
    @m.combinational2
    def ones(x: m.UInt[32]) -> m.UInt[6]:
        count = 0
        while x:
            x &= x - 1
            count += 1
        return count

    words = [0, 1, 0xFFFF_FFFF, 0x8000_1234]
    assert [simulate(ones)(x=x) for x in words] == [x.bit_count() for x in words]


@program(refused(m.LimitError, "only a signal ends this loop"))
def test_a_while_that_may_never_end(i, j):
    while i != 0:  # here
        i += j
    return i


@like_python
def test_copies_are_apart_from_their_originals(a, x):
    @dataclasses.dataclass
    class Box:
        items: list

    box = Box([1, {"k": 2}])
    shallow, deep = copy.copy(box), copy.deepcopy(box)
    if a:
        box.items[1]["k"] = x
    return shallow.items[1]["k"] + 16 * dataclasses.asdict(deep)["items"][1]["k"]


@like_python
def test_what_is_made_in_an_arm_may_hide_its_state(a):
    if a:
        text, heap = io.StringIO(), [4, 6]
        text.write("abc")
        heapq.heappush(heap, 1)
        return len(text.getvalue()) + heap[0]
    return 0


def test_messages_show_a_signal_by_its_name(capsys, caplog):
    @m.combinational2
    def design(word: m.UInt[16]) -> m.UInt[16]:
        print(f"{word:x}", [word], "is " + repr(word))
        logging.getLogger("design").warning("%s", word)
        return word

    simulate(design)
    assert capsys.readouterr().out == "word (UInt[16]) [word (UInt[16])] is word (UInt[16])\n"
    assert caplog.messages == ["word (UInt[16])"]


@program(refused(m.KindError, "only for messages"))
def test_nothing_computes_with_the_name_of_a_signal(x):
    return len(repr(x))  # here


@program(refused(m.KindError, "cannot take these signals", "8 bits"))
def test_a_table_of_too_many_cases_is_refused(x, y):
    return math.gcd(x, y)  # here
