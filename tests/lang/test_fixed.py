"""Fixed-point types: their formats, constants, what they mix with and what they refuse."""

import itertools
import math
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pytest

import hwdsl as m
from tests.support import fixed
from tests.support.fixed import formats, narrowed, numbers, type_of
from tests.support.language import interpreted, refused, wired

S, U = m.SFixed, m.UFixed
Q = S[4, 4]


def test_a_type_knows_its_format():
    assert (repr(Q), Q.flat_length(), Q.integer_bits, Q.fraction_bits) == ("SFixed[4, 4]", 8, 4, 4)
    assert (Q.min, Q.max, Q.step) == (-8, 7.9375, 0.0625)
    assert (U[0, 2].min, U[0, 2].max) == (0, 0.75)
    assert Q is S[np.int64(4), 4] and Q is not U[4, 4]


@pytest.mark.parametrize(
    ("make", "kind", "phrase"),
    [
        (lambda: S[8], m.KindError, "m.SFixed[4, 12]"),
        (lambda: S[0, 8], m.RangeError, "for the sign"),
        (lambda: U[0, 0], m.RangeError, "at least one bit"),
        (lambda: U[4, -1], m.RangeError, "negative"),
        (lambda: U[4, 2.0], m.KindError, "must be an int"),
        (lambda: Q[1, 2], m.KindError, "already has a format"),
        (lambda: S(1), m.KindError, "not a complete type"),
        (lambda: S[1, 10**9], m.LimitError, "past the limit"),
        (lambda: Q(1) << 10**12, m.LimitError, "past the limit"),
        (lambda: Q(0.1), m.RangeError, 'm.SFixed[4, 4](x, rounding="half_even")'),
        (lambda: Q(8), m.RangeError, "holds -8 to 7.9375 in steps of 0.0625"),
        (lambda: Q(7.99, rounding="half_up"), m.RangeError, 'overflow="saturate"'),
        (lambda: Q(math.nan), m.KindError, "not nan"),
        (lambda: Q("1"), m.KindError, "not '1'"),
        (lambda: Q(1).to(Q, rounding="nearest"), m.RangeError, '"half_even"'),
        (lambda: Q(1).to(Q, overflow="clip"), m.RangeError, '"wrap", "saturate"'),
        (lambda: Q(1).to(m.Bits[8]), m.KindError, "m.as_bits(x)"),
        (lambda: Q(1) * 0.1, m.RangeError, "0.1 has no exact fixed-point format"),
        (lambda: Fraction(1, 3) + Q(1), m.RangeError, "1/3 has no exact"),
        (lambda: Q(1) + m.Bits[8](1), m.KindError, "m.from_bits(T, x)"),
        (lambda: m.Bits[8](1) * Q(1), m.KindError, "m.from_bits(T, x)"),
        (lambda: Q(1) / 3, m.KindError, "reciprocal"),
        (lambda: 1 / Q(1), m.KindError, "reciprocal"),
        (lambda: Q(1) // 2, m.KindError, "reciprocal"),
        (lambda: Q(1) & 1, m.KindError, "no operators on bits"),
        (lambda: Q(1)[0], m.KindError, "m.as_bits(x)"),
        (lambda: Q(1) >> -1, m.RangeError, "negative"),
        (lambda: int(Q(1)), m.KindError, "math.trunc(x)"),
        (lambda: m.SInt[8](Q(1)), m.KindError, "x.to(m.SInt[8], rounding=, overflow=)"),
        (lambda: Q(m.SInt[8](1)), m.WidthError, "m.from_bits(m.SFixed[4, 4], x)"),
        (lambda: m.sext_to(Q(1), 12), m.KindError, "x.to(T)"),
        (lambda: m.mux([1, 2], Q(1)), m.KindError, "Round it"),
    ],
)
def test_what_would_lose_or_reinterpret_a_number_is_refused(make, kind, phrase):
    with refused(kind, phrase, marked=0):
        make()


def test_a_constant_reads_as_its_number():
    x = Q(-1.375)
    assert (x.to_python(), float(x), hash(x)) == (Fraction(-11, 8), -1.375, hash(-1.375))
    assert (repr(x), f"{x} {x:.1f}") == ("SFixed[4, 4](-1.375)", "-1.375 -1.4")
    assert int(m.sint(x)) == -22 and m.from_bits(Q, m.SInt[8](-22)).to_python() == -1.375
    for same in (Fraction(-11, 8), Decimal("-1.375"), np.float32(-1.375), S[2, 3](-1.375)):
        assert Q(same).to_python() == -1.375


@pytest.mark.parametrize(
    ("result", "T"),
    [
        (Q(0) + S[2, 6](0), S[5, 6]),
        (Q(0) + U[4, 1](0), S[6, 4]),
        (U[3, 1](0) + U[1, 2](0), U[4, 2]),
        (U[3, 1](0) - U[1, 2](0), S[4, 2]),
        (Q(0) * U[3, 1](0), S[7, 5]),
        (m.UInt[3](0) * U[0, 2](0), U[3, 2]),
        (Q(0) * 0.75, S[4, 6]),
        (-U[3, 1](0), S[4, 1]),
        (abs(Q(0)), U[4, 4]),
        (Q(0) << 1, S[5, 3]),
        (Q(0) << 6, S[10, 0]),
        (Q(0) >> 6, S[1, 10]),
        (Q(0) < 1, m.Bit),
        (m.mux([Q(0), U[5, 1](0), 2**-6], 0), S[6, 6]),
        (m.array([Q(0), S[2, 6](0)]), m.Array[2, S[4, 6]]),
    ],
)
def test_results_have_the_stated_format(result, T):
    assert type(result) is T


def test_every_operator_on_every_pair_of_small_constants():
    constants = [(type_of(f)(n), n) for f in formats([1, 2]) for n in numbers(f)]
    constants += [(m.SInt[2](-2), -2), (m.UInt[2](3), 3), (m.Bit(1), 1), (np.int8(-3), -3)]
    constants += [(np.float64(0.75), Fraction(3, 4)), (0, 0), (True, 1)]
    for (a, x), (b, y) in itertools.product(constants, repeat=2):
        if isinstance(a, S | U) or isinstance(b, S | U):
            for name, function in fixed.BINARY.items():
                assert function(a, b).to_python() == function(x, y), (name, a, b)


def test_a_keyword_is_required_exactly_where_it_can_matter():
    for source, target in itertools.product(formats([1, 3]), formats([1, 2, 3])):
        x, T = type_of(source)(0), type_of(target)
        for rounding, overflow in itertools.product(
            [None, *fixed.ROUNDINGS], [None, *fixed.OVERFLOWS]
        ):
            outcomes = {
                tuple(narrowed(each, target, r, o) for each in numbers(source))
                for r in ([rounding] if rounding else fixed.ROUNDINGS)
                for o in ([overflow] if overflow else fixed.OVERFLOWS)
            }
            steps = [each * 2 ** target[2] for each in numbers(source)]
            rounded = [
                Fraction(fixed.ROUNDINGS[rounding or "floor"](n), 2 ** target[2]) for n in steps
            ]
            is_needed = not rounding and any(each.denominator > 1 for each in steps)
            is_needed |= not overflow and not set(rounded) <= set(numbers(target))
            if is_needed:
                with pytest.raises(m.WidthError, match="Say how to narrow it"):
                    x.to(T, rounding=rounding, overflow=overflow)
                continue
            modes = {"rounding": rounding, "overflow": overflow}
            found = [type_of(source)(each).to(T, **modes).to_python() for each in numbers(source)]
            assert {tuple(found)} == outcomes


@pytest.mark.parametrize("rounding", fixed.ROUNDINGS)
def test_any_number_can_be_rounded_to_a_constant(rounding):
    for number in (Fraction(n, d) for n in range(-40, 40) for d in (3, 8, 10)):
        for overflow in fixed.OVERFLOWS:
            made = S[2, 2](number, rounding=rounding, overflow=overflow)
            assert made.to_python() == narrowed(number, (True, 2, 2), rounding, overflow)


def test_a_comparison_is_exact_for_any_number():
    limits = [0.1, Fraction(-1, 3), -0.5, 1e300, math.inf, -math.inf, math.nan]
    names = "eq ne lt le gt ge".split()

    def compared(x):
        return {f"{n}{k}": fixed.BINARY[n](x, each) for n in names for k, each in enumerate(limits)}

    given = numbers((True, 1, 3))
    outputs = interpreted(wired(compared, x=S[1, 3])).run(x=given)
    for index, x in enumerate(given):
        assert {name: rows[index] for name, rows in outputs.items()} == compared(x)


def test_a_float_that_the_type_holds_is_taken_however_long():
    assert (U[0, 60](0) + 0.1).to_python() == Fraction(0.1)


def test_wiring_widens_and_never_narrows():
    class Widens(m.Circuit):
        io = m.IO(x=m.In(U[2, 1]), n=m.In(m.SInt[3]), y=m.Out(Q), z=m.Out(Q))
        io.y @= io.x
        io.z @= io.n

    assert interpreted(Widens)(3.5, -4) == (3.5, -4)
    with refused(m.WidthError, 'x.to(m.SFixed[2, 6], overflow="saturate")'):

        class Reinterprets(m.Circuit):
            io = m.IO(x=m.In(Q), y=m.Out(S[2, 6]))
            io.y @= io.x  # here


def test_a_parameter_can_be_fixed_point():
    class Scale(m.Circuit):
        io = m.IO(x=m.In(Q), y=m.Out(S[8, 8]))
        io.y @= io.x * m.Parameter(Q, "GAIN", -0.5)

    design = wired(lambda x: {"plain": Scale()(x), "given": Scale(GAIN=-1.25)(x)}, x=Q)
    assert interpreted(design)(3) == (-1.5, -3.75)


def test_display_does_not_pass_steps_off_as_the_number():
    with refused(m.KindError, "%d takes an int"):

        class Prints(m.Circuit):
            io = m.IO(x=m.In(Q)) + m.ClockIO()
            m.display("%d", io.x)  # here
