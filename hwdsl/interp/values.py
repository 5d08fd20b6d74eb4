"""Converts between the user's Python values and flat, unsigned bits.

A scalar is an int, negative for SInt, or a Fraction for fixed point. An array is a list, a tuple a
tuple, and a product a dict.
"""

from __future__ import annotations

import operator
import reprlib
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from typing import Any

from hwdsl.interp.x_value import Reading
from hwdsl.ir import Aggregate, Kind, Scalar, Shape, leaves, ones, signed
from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, suggestion
from hwdsl.support.rationals import decimal_text, exact_number

from .x_value import XValue

ABSENT = object()  # stands for each leaf of a field that a dict leaves out
_LONGEST_DECIMAL_BITS = 64


def bounds(scalar: Scalar) -> tuple[int, int]:
    """The least and the greatest value; for fixed point, in steps."""
    if scalar.kind is Kind.SINT and scalar.width:
        return -(1 << scalar.width - 1), ones(scalar.width - 1)
    return 0, ones(scalar.width)


def number_text(number: int) -> str:
    return hex(number) if number.bit_length() > _LONGEST_DECIMAL_BITS else str(number)


def to_bits(name: str, scalar: Scalar, value: Any) -> int:
    """An int, a constant of the language or the name of an enum's member, if it fits."""
    if scalar.fraction is not None:
        return _fixed_point_bits(name, scalar, value)
    if type(value) is int and not value >> max(scalar.width - 1, 0):
        return value
    if isinstance(value, str) and scalar.members:
        members = dict(scalar.members)
        if value not in members:
            raise UnknownNameError(f"{scalar} has no member {value!r}", suggestion(value, members))
        return members[value]
    refuse_masked(name, value)
    try:
        # numpy's bool has no __index__.
        is_numpy = getattr(value, "shape", None) == ()
        number = operator.index(value.item() if is_numpy else value)
    except TypeError:
        raise KindError(f"{name} is a {scalar}: give an int, not {reprlib.repr(value)}") from None
    least, greatest = bounds(scalar)
    if not least <= number <= greatest:
        raise RangeError(
            f"{number_text(number)} does not fit {name}, a {scalar}",
            f"Give a value from {number_text(least)} to {number_text(greatest)}.",
        )
    return number & ones(scalar.width)


def _fixed_point_bits(name: str, scalar: Scalar, value: Any) -> int:
    refuse_masked(name, value)
    if hasattr(value, "to_python"):
        value = value.to_python()
    number = exact_number(value.item() if getattr(value, "shape", None) == () else value)
    if number is None:
        raise KindError(f"{name} is a {scalar}: give a finite number, not {reprlib.repr(value)}")
    scale, (least, greatest) = 1 << (scalar.fraction or 0), bounds(scalar)
    steps = number * scale
    if steps.denominator == 1 and least <= steps <= greatest:
        return steps.numerator & ones(scalar.width)
    fix = f"Round it first: round(x * 2**{scalar.fraction}) / 2**{scalar.fraction}"
    if not least <= steps <= greatest:
        low, high = (decimal_text(Fraction(each, scale)) for each in (least, greatest))
        fix = f"Give a value from {low} to {high}."
    shown = value if isinstance(value, float) else decimal_text(number)
    raise RangeError(f"{shown} does not fit {name}, a {scalar}", fix)


def refuse_masked(name: str, value: object) -> None:
    """numpy keeps a number under each masked cell, and most of its functions hand that on."""
    masked = sys.modules.get("numpy.ma")  # slow to import; until it is, nothing can be masked
    if masked and isinstance(value, masked.MaskedArray) and masked.is_masked(value):
        raise RangeError(
            f"the value for {name} is masked, in whole or in part",
            "Say what the missing cells hold: values.filled(0)",
        )


def is_sequence(value: object) -> bool:
    if isinstance(value, Sequence):
        return not isinstance(value, str)
    return hasattr(value, "__array__") and bool(getattr(value, "ndim", 0))


def field_values(name: str, shape: Aggregate, value: Any) -> list[object]:
    """A value for each field, in order."""
    if hasattr(value, "to_python"):
        value = value.to_python()
    keys = [key for key, _ in shape.fields]
    if value is ABSENT:
        return [ABSENT] * len(keys)
    if shape.kind == "product":
        if not isinstance(value, Mapping):
            raise KindError(
                f"{name} is a product: give a dict, not {reprlib.repr(value)}",
                f"Its fields are: {', '.join(keys)}",
            )
        for key in value.keys() - keys:
            raise UnknownNameError(f"{name} has no field {key!r}", suggestion(str(key), keys))
        return [value.get(key, ABSENT) for key in keys]
    if not is_sequence(value) or len(value) != len(keys):
        raise KindError(f"{name} takes a sequence of {len(keys)}, not {reprlib.repr(value)}")
    return list(value)


def split(name: str, shape: Shape, value: object) -> Iterator[tuple[str, Scalar, object]]:
    """The flat name, the shape and the unchecked value of each leaf."""
    if isinstance(shape, Scalar):
        yield name, shape, value
    else:
        items = field_values(name, shape, value)
        for (_, flat_name, field), item in zip(shape.flat_fields(name), items, strict=True):
            yield from split(flat_name, field, item)


def encode(name: str, shape: Shape, value: object) -> list[int]:
    """The bits of each leaf of a value that leaves none out."""
    encoded = []
    for leaf, scalar, item in split(name, shape, value):
        if item is ABSENT:
            raise KindError(f"no value is given for {leaf}", f"Give every field of {name}.")
        encoded.append(to_bits(leaf, scalar, item))
    return encoded


def decode(shape: Shape, bits: Iterator[Reading]) -> Any:
    """The Python value of the next leaves of `bits`."""
    if isinstance(shape, Scalar):
        leaf = next(bits)
        if isinstance(leaf, XValue):
            return leaf
        number = signed(leaf, shape.width) if shape.kind is Kind.SINT else leaf
        return number if shape.fraction is None else Fraction(number, 1 << shape.fraction)
    if shape.kind == "product":
        return {key: decode(field, bits) for key, field in shape.fields}
    items = [decode(field, bits) for _, field in shape.fields]
    return items if shape.kind == "array" else tuple(items)


def pack(shape: Shape, bits: Iterable[Any]) -> Any:
    """Leaves side by side in one word, the first in the low bits. Arrays of ints work too."""
    word, low = 0, 0
    for (_, scalar), part in zip(leaves("", shape), bits, strict=True):
        word, low = word | part << low, low + scalar.width
    return word


def unpack(shape: Shape, word: Any) -> Iterator[Any]:
    for _, scalar in leaves("", shape):
        yield word & ones(scalar.width)
        word = word >> scalar.width


def show(scalar: Scalar, bits: Reading) -> str:
    """One leaf for people: a member's name, hex for plain bits, else the number."""
    if isinstance(bits, XValue):
        return repr(bits)
    for member, value in scalar.members:
        if value == bits:
            return member
    if scalar.kind is Kind.BITS and scalar.width > 1:
        return hex(bits)
    number = decode(scalar, iter([bits]))
    return number_text(number) if scalar.fraction is None else decimal_text(number)


def checked_bits(name: str, scalar: Scalar, value: object) -> int:
    """As `to_bits`, but refuses a member of another enum, whose code would pass for one of ours."""
    if scalar.members and isinstance(own := getattr(value, "_shape", None), Scalar):
        if own.members and own.members != scalar.members:
            raise KindError(f"{name} is a {scalar}, and {value!r} is of another enum")
    return to_bits(name, scalar, value)
