"""What fixed-point operations mean, in plain Python on Fractions."""

import math
import operator
from fractions import Fraction

import hwdsl as m

ROUNDINGS = {
    "floor": math.floor,
    "zero": math.trunc,
    "half_up": lambda number: math.floor(number + Fraction(1, 2)),
    "half_even": round,
}
OVERFLOWS = ("wrap", "saturate")
BINARY = {name: getattr(operator, name) for name in "add sub mul eq ne lt le gt ge".split()}
UNARY = {"neg": operator.neg, "abs": abs, "square": lambda x: x**2, "eighth": lambda x: x / -8}
TO_INT = {"floor": math.floor, "ceil": math.ceil, "trunc": math.trunc, "round": round}


def formats(widths):
    """Each as (signed, integer bits, fraction bits)."""
    return [
        (signed, whole, width - whole)
        for width in widths
        for signed in (False, True)
        for whole in range(signed, width + 1)
    ]


def type_of(format):
    signed, whole, fraction = format
    return (m.SFixed if signed else m.UFixed)[whole, fraction]


def numbers(format):
    signed, whole, fraction = format
    count = 2 ** (whole + fraction)
    return [Fraction(steps - signed * count // 2, 2**fraction) for steps in range(count)]


def narrowed(number, format, rounding, overflow):
    signed, whole, fraction = format
    count = 2 ** (whole + fraction)
    least = -(count // 2) * signed
    steps = ROUNDINGS[rounding](number * 2**fraction)
    if overflow == "wrap":
        return Fraction((steps - least) % count + least, 2**fraction)
    return Fraction(min(max(steps, least), least + count - 1), 2**fraction)
