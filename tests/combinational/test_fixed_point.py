"""Fixed point inside `__call__`, against the same Python on Fractions."""

import itertools
import math
from fractions import Fraction

import numpy as np
import pytest

import hwdsl as m
from tests.support.fixed import numbers
from tests.support.language import interpreted, refused

A, B, Wide = m.SFixed[3, 1], m.UFixed[1, 3], m.SFixed[12, 12]
EIGHTH = Fraction(1, 8)


def accumulates(a, b):
    total = 0
    for k in range(3):
        if a > k - 1:
            total += b * (k + 0.5)
        elif b > 0.5:
            total -= a
    return total


def returns_early(a, b):
    if a < 0:
        return b
    return a if b else -0.125


def matches(a, b):
    match a:
        case 0.5 | -4:
            return b
        case _:
            return a * b


FUNCTIONS = {
    "if": lambda a, b: a if a > b else b,
    "merge then compute": lambda a, b: (a if b < 1 else b) * 3 - a,
    "merge with numbers": lambda a, b: (0.25 if a > 1 else 5 if a < -1 else b) + 1,
    "merge with a fraction": lambda a, b: EIGHTH if a > 1 else b,
    "sum": lambda a, b: sum([a, b, a * b, 1, EIGHTH]),
    "prod": lambda a, b: math.prod([a, b, a]),
    "min": lambda a, b: min(a, b),
    "clamp": lambda a, b: max(-1.5, min(a + b, 1)),
    "max by key": lambda a, b: max([a, -b], key=abs),
    "sorted": lambda a, b: sorted([a, b, 0.5])[1],
    "on the left": lambda a, b: EIGHTH * a + (0.5 - b) + (EIGHTH < b),
    "numpy scalars": lambda a, b: np.float64(0.5) * a + b * np.float32(0.25),
    "numpy dot": lambda a, b: np.dot(np.array([0.5, -1.25]), [a, b]),
    "numpy array": lambda a, b: (np.array([0.5, -1.25]) * a + b).sum(),
    "tuple": lambda a, b: sum((a, b) if a < 0 else (b, 2)),
    "table": lambda a, b: a * [0.5, -0.25][math.floor(b)],
    "in": lambda a, b: (a in (0.5, -1)) + 2 * (b in {EIGHTH: 1}) + 4 * (a in range(3)),
    "to ints": lambda a, b: math.floor(a) + 4 * math.ceil(a) + 16 * math.trunc(a) + 64 * round(a),
    "and or": lambda a, b: (a and b) or 1,
    "accumulates": accumulates,
    "returns early": returns_early,
    "matches": matches,
}


@pytest.mark.parametrize("function", FUNCTIONS.values(), ids=FUNCTIONS)
def test_the_circuit_does_what_python_does_on_fractions(function):
    @m.combinational2
    def circuit(a: A, b: B) -> Wide:
        return function(a, b)

    a, b = zip(*itertools.product(numbers((True, 3, 1)), numbers((False, 1, 3))), strict=True)
    assert interpreted(circuit).run(a=a, b=b)["O"].tolist() == list(map(function, a, b))


def test_a_vector_that_meets_fixed_point_in_a_merge_still_wraps():
    @m.combinational2
    def circuit(c: m.Bit, n: m.UInt[2], b: B) -> Wide:
        return (n if c else b) + 1

    sim = interpreted(circuit)
    assert [sim(c, 3, 1.5) for c in (0, 1)] == [2.5, 0]


def test_the_bits_of_merged_formats_are_refused_until_one_is_named():
    @m.combinational2
    def ambiguous(c: m.Bit, a: A, b: B) -> m.Bit:
        return m.as_bits((a if c else b) + 1)[0]  # here

    with refused(m.KindError, "depends on the path taken", "x.to("):
        interpreted(ambiguous)

    class Named(m.Generator2):
        def __init__(self):
            self.words = m.Memory(2, m.SFixed[3, 3])()

        def __call__(self, c: m.Bit, a: A, b: B) -> m.SInt[6]:
            self.words[c] = chosen = a if c else b
            return m.sint(chosen.to(m.SFixed[3, 3]))

    sim = interpreted(Named())
    assert [sim(c, -1.5, 0.125) for c in (0, 1)] == [1, -12]
    assert sim.dump("words") == [0.125, -1.5]


def test_a_register_is_not_narrowed_silently():
    class Total(m.Generator2):
        def __init__(self):
            self.total = m.Register(A)()

        def __call__(self, a: A) -> A:
            self.total += a  # here
            return self.total

    with refused(m.WidthError, 'x.to(m.SFixed[3, 1], overflow="saturate")'):
        Total()


def test_a_long_sum_fits_wherever_its_bounds_do():
    @m.combinational2
    def mean(xs: m.Array[16, A]) -> m.SFixed[3, 5]:
        return sum(xs) / 16

    sim = interpreted(mean)
    assert [sim([-4] * 16), sim([3.5] * 15 + [3])] == [-4, Fraction(111, 32)]


def test_a_register_is_a_number_in_wiring_code_too():
    class Leaky(m.Generator2):
        def __init__(self):
            self.io = io = m.IO(a=m.In(A), y=m.Out(A), n=m.Out(m.SInt[3])) + m.ClockIO()
            state = m.Register(init=A(3))()
            state.I @= (0.5 * state + io.a).to(A, rounding="floor", overflow="saturate")
            io.y @= state
            io.n @= state.O.to(m.SInt[3], rounding="zero")

    sim = interpreted(Leaky())
    assert [sim(a) for a in (3, -4, 0, 0)] == [(3, 3), (3.5, 3), (-2.5, -2), (-1.5, -1)]


@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        (lambda a, n: [1, 2][a], "is not an int"),  # here
        (lambda a, n: [1, 2][A(1.5)], "is not an int"),  # here
        (lambda a, n: sum(range(a)), "is not an int"),  # here
        (lambda a, n: a >> n, "must be a constant"),  # here
        (lambda a, n: n / a, "constant power of two"),  # here
    ],
)
def test_it_never_stands_for_an_int(function, phrase):
    @m.combinational2
    def circuit(a: A, n: m.UInt[2]) -> Wide:
        return function(a, n)

    with refused(m.KindError, phrase):
        interpreted(circuit)
