"""Ints that depend on a signal follow Python's own arithmetic exactly."""

import itertools
import operator
import random

import pytest

import hwdsl as m
from hwdsl.lang.integers import range_of
from tests.support.language import interpreted, refused, wired

U2, Wide = m.UInt[2], m.SInt[300]
BINARY = "add sub mul and_ or_ xor floordiv mod lshift rshift eq ne lt le gt ge".split()
TABLES = [
    [0, 1, 1, 0],
    [0, 3, 7, 8],
    [1, 2, 4, 5],
    [-1, 0, 0, -1],
    [-8, -3, 0, 7],
    [-128, 127, -1, 64],
    [-9, -4, -2, -1],
    [250, 255, 256, 257],
    [-(2**64), 2**64, 2**63, -5],
]
CONSTANTS = [0, 1, -1, 2, 3, -4, 8, 2**65]


def is_defined(name, right):
    """Whether Python's operator is defined, and of a sane size, over the range of `right`."""
    if name in ("floordiv", "mod"):
        return not min(right) <= 0 <= max(right)
    if name.endswith("shift"):
        return min(right) >= 0 and (name == "rshift" or max(right) < 100)
    return True


def check_against_python(cases):
    """Each case is a function and two tables, from which `i` and `j` pick its operands."""
    ranges = []

    def results(i, j):
        found = [function(m.mux(a, i), m.mux(b, j)) for function, a, b in cases]
        ranges.extend(map(range_of, found))
        return {f"O{index}": Wide(each) for index, each in enumerate(found)}

    sim = interpreted(wired(results, i=U2, j=U2), history=0)
    for i, j in itertools.product(range(4), repeat=2):
        for (function, a, b), got, (low, high) in zip(cases, sim(i, j), ranges, strict=True):
            assert got == function(a[i], b[j]), (function, a, b, i, j)
            assert low <= got <= high, (function, a, b, i, j)


@pytest.mark.parametrize("name", BINARY)
def test_binary_operators_agree_with_python(name):
    fixed = [[each] * 4 for each in CONSTANTS]
    pairs = [*itertools.product(TABLES, TABLES + fixed), *itertools.product(fixed, TABLES)]
    check_against_python([(getattr(operator, name), a, b) for a, b in pairs if is_defined(name, b)])


def test_unary_operators_agree_with_python():
    functions = [
        lambda a, b: -a,
        lambda a, b: +a,
        lambda a, b: ~a,
        lambda a, b: abs(a),
        lambda a, b: sum(divmod(a, 3)),
    ]
    check_against_python([(function, table, table) for function in functions for table in TABLES])


def test_ranges_stay_true_through_long_expressions():
    draw = random.Random(2)
    steps = [
        *(getattr(operator, name) for name in ("add", "sub", "mul", "and_", "or_", "xor", "lt")),
        lambda x, y: x // (abs(y) + 1),
        lambda x, y: x // (-abs(y) - 1),
        lambda x, y: x % (abs(y) + 2),
        lambda x, y: x % (-abs(y) - 2),
        lambda x, y: x >> (y & 3),
        lambda x, y: x << y % 3,
        lambda x, y: abs(x) - y,
    ]

    def program():
        plan = [(draw.choice(steps), draw.randrange(size)) for size in range(4, 9)]
        constants = [draw.randint(-9, 9), draw.randint(0, 40)]

        def run(a, b):
            values = [*constants, a, b]
            for step, other in plan:
                values.append(step(values[-1], values[other]))
            return values[-1]

        return run

    check_against_python([(program(), *draw.choices(TABLES[:7], k=2)) for _ in range(120)])


def test_an_int_takes_the_type_that_it_meets_and_then_wraps():
    def results(x, flags):
        ones = sum(flags)
        return {"O0": x + ones, "O1": ones < x, "O2": x >> ones, "O3": x[ones], "O4": x[-ones]}

    sim = interpreted(wired(results, x=m.UInt[8], flags=m.Bits[3]))
    assert sim(x=254, flags=0b111) == (1, 1, 31, 1, 1)
    assert sim(x=0b0100_0000, flags=0b101) == (66, 1, 16, 0, 1)
    assert sim(x=1, flags=0) == (1, 1, 1, 1, 1)


def test_one_shifted_by_a_signal_is_exact():
    assert interpreted(wired(lambda k: {"O": m.uint(1 << k)}, k=m.UInt[3]))(7) == 128


@pytest.mark.parametrize(
    ("mistake", "kind", "words"),
    [
        (lambda x: U2(sum(x)), ValueError, "int from 0 to 8 may not fit in UInt[2]"),  # here
        (lambda x: x + (x[0] - x[1]), ValueError, "int from -1 to 1 may not fit"),  # here
        (lambda x: 8 // sum(x), ValueError, "may be 0"),  # here
        (lambda x: 1 << (x[0] - x[1]), ValueError, "may be negative"),  # here
        (lambda x: sum(x) / 2, TypeError, "Use //"),  # here
        (lambda x: sum(x) * 0.5, TypeError, "Use an int"),  # here
        (lambda x: 1 << m.zext(x, 24), m.LimitError, "m.UInt[32](1) << x"),  # here
        (lambda x: m.concat(x, sum(x)), TypeError, "has no width"),  # here
    ],
)
def test_an_int_that_may_not_be_exact_is_refused(mistake, kind, words):
    with refused(kind, words):
        wired(mistake, x=m.UInt[8])
