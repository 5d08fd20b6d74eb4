"""Simulated time, in picoseconds. It is exact, so that clocks in a ratio never drift apart."""

from __future__ import annotations

import numbers
from decimal import Decimal
from fractions import Fraction

from hwdsl.ir.errors import KindError, RangeError

Time = int | Fraction
PERIOD = 10_000  # of a step
# A few roundings of a float: `1000 / 300` and `1 / 300e6 * 1e9` both stand for 10/3.
_FLOAT_ERROR = Fraction(1, 1 << 50)


def picoseconds(nanoseconds: object, name: str, least: int) -> Time:
    if not isinstance(nanoseconds, numbers.Real | Decimal):
        raise KindError(f"{name} is a number of nanoseconds, not {nanoseconds!r}")
    if not least <= float(nanoseconds) * 1000 < 1 << 63:
        raise RangeError(f"{name} must be at least {least / 1000:g} ns, not {nanoseconds!r}")
    if isinstance(nanoseconds, numbers.Integral):
        return int(nanoseconds) * 1000
    if isinstance(nanoseconds, Fraction | Decimal):
        return _plain(Fraction(nanoseconds) * 1000)
    return _plain(_intended(float(nanoseconds)) * 1000)


def half(time: Time) -> Time:
    return _plain(Fraction(time, 2))


def _plain(time: Fraction) -> Time:
    """An int where one will do, since fractions are slow."""
    return time.numerator if time.denominator == 1 else time


def _intended(number: float) -> Fraction:
    """A simple fraction that a float is the rounding of."""
    exact, limit = Fraction(number), 1000
    while abs((near := exact.limit_denominator(limit)) - exact) > exact * _FLOAT_ERROR:
        limit *= 10
    return near
