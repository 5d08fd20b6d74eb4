"""Checks of the parts' arguments, so that an error speaks of the argument and not of its use."""

import operator
from typing import Any

import hwdsl as m


def whole_number(name: str, value: Any, least: int = 1, bits: int | None = None) -> int:
    if not hasattr(value, "__index__"):
        raise m.KindError(f"{name} must be an int, not {value!r}")
    number = operator.index(value)
    if number < least:
        raise m.RangeError(f"{name} must be {least} or more, not {number}")
    if bits is not None and number >> bits:
        raise m.RangeError(f"{name} is {number:#x}, which does not fit in {bits} bits")
    return number
