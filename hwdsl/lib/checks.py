"""Argument checks, so that an error names the argument and not its use."""

import operator
from typing import SupportsIndex

import hwdsl as m

ResetType = type[m.Reset | m.ResetN | m.AsyncReset | m.AsyncResetN] | None


def int_argument(name: str, value: SupportsIndex, least: int = 1, bits: int | None = None) -> int:
    if not hasattr(value, "__index__"):
        raise m.KindError(f"{name} must be an int, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise m.RangeError(f"{name} must be {least} or more, not {number}")
    if bits is not None and number >> bits:
        raise m.RangeError(f"{name} is {number:#x}, which does not fit in {bits} bits")
    return number
