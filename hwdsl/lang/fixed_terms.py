"""The arithmetic of fixed point, on exact ints that count steps of a power of two.

A result's format follows from its operands' formats alone. Its bounds are often tighter, as after
a long sum; they set the width of the logic, and decide whether an overflow is possible.
"""

from __future__ import annotations

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace

from .integers import Integer, Range, range_of


@dataclass(frozen=True)
class Term:
    """Any operand: `steps / 2**fraction`, in a format, with `steps` known to be within `bounds`."""

    steps: Integer
    bounds: Range
    signed: bool
    whole: int
    fraction: int
    format_varies: bool = False

    def scaled(self, fraction: int) -> Term:
        """The same number with more fraction bits."""
        shift, (low, high) = fraction - self.fraction, self.bounds
        steps = self.steps << shift if shift else self.steps
        return replace(self, steps=steps, bounds=(low << shift, high << shift), fraction=fraction)


def untyped_term(steps: Integer, fraction: int) -> Term:
    """In the narrowest format that holds it."""
    low, high = range_of(steps)
    width = max(~low, high).bit_length() + 1 if low < 0 else high.bit_length()
    whole = max(width - fraction, int(low < 0 or not fraction))
    return Term(steps, (low, high), low < 0, whole, fraction)


def aligned(terms: Sequence[Term]) -> list[Term]:
    """All in the narrowest format that holds each one's."""
    signed, fraction = any(each.signed for each in terms), max(each.fraction for each in terms)
    whole = max(each.whole + (signed and not each.signed) for each in terms)
    varies = any(each.format_varies for each in terms)
    return [
        replace(each.scaled(fraction), signed=signed, whole=whole, format_varies=varies)
        for each in terms
    ]


def arithmetic(name: str, a: Term, b: Term) -> Term:
    if name == "mul":
        signed, whole, fraction = a.signed or b.signed, a.whole + b.whole, a.fraction + b.fraction
    else:
        a, b = aligned([a, b])
        signed, whole, fraction = a.signed or name == "sub", a.whole + 1, a.fraction
    function = getattr(operator, name)
    corners = [function(x, y) for x in a.bounds for y in b.bounds]
    bounds, varies = (min(corners), max(corners)), a.format_varies or b.format_varies
    return Term(function(a.steps, b.steps), bounds, signed, whole, fraction, varies)
