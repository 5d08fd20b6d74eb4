"""Exact numbers, as fixed-point types take and show them."""

from __future__ import annotations

from fractions import Fraction
from typing import Any

_LONGEST_DECIMAL_BITS = 256


def exact_number(value: Any) -> Fraction | None:
    """An int, float, Fraction or Decimal with nothing rounded; None for NaN, infinity or others."""
    try:
        return Fraction(*value.as_integer_ratio())
    except (AttributeError, OverflowError, ValueError):
        return None


def fraction_bits(number: Fraction) -> int | None:
    """How many binary places it has; None if they never end, as for a third."""
    return number.denominator.bit_length() - 1 if number.denominator.bit_count() == 1 else None


def decimal_text(number: Fraction) -> str:
    """All its decimal digits, such as -0.375; a ratio if they never end or are too many."""
    places = fraction_bits(number)
    if max(abs(number.numerator), number.denominator).bit_length() > _LONGEST_DECIMAL_BITS:
        return f"{number.numerator:#x}/{number.denominator:#x}"
    if not places:
        return str(number)
    whole, digits = divmod(abs(number.numerator) * 5**places, 10**places)
    return f"{'-' * (number < 0)}{whole}.{digits:0{places}}"
