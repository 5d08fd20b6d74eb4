"""Casts, and the functions that put values together and take them apart."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from hwdsl.ir.errors import KindError, RangeError, WidthError

from .aggregates import AnonProduct, Array, Tuple
from .bits import (
    Bit,
    Bits,
    Clock,
    Enable,
    Reset,
    SInt,
    UInt,
    check_size,
    join_leaves,
)
from .directions import undirected
from .integers import IntSignal, range_of
from .protocols import Varying
from .select import listed
from .value import Value, convert, describe, lift


def clog2(count: int) -> int:
    """The number of bits that tell `count` things apart."""
    return max(check_size(count, "the argument of clog2") - 1, 0).bit_length()


def typed(source: Any) -> Any:
    """`source` as a value with a type of its own. Bools are bits; other ints have no width."""
    source = lift(source)
    if isinstance(source, Value):
        return source
    if isinstance(source, Varying):
        return source._single_(typed)
    if isinstance(source, bool) or (isinstance(source, IntSignal) and range_of(source) == (0, 1)):
        return Bit(source)
    if isinstance(source, list):
        return array(source)
    if isinstance(source, tuple):
        return tuple_(source)
    if isinstance(source, dict):
        return product(**source)
    if isinstance(source, int | IntSignal):
        raise KindError(f"{describe(source)} has no width", "Give it a type: m.UInt[8](x)")
    raise KindError(f"expected a signal or a constant, not {describe(source)}")


def as_bits(value: Any) -> Any:
    """All the bits of a value, its first field lowest."""
    leaves = list(typed(value)._leaves())
    return join_leaves(Bits[sum(leaf._node.width for leaf in leaves)], leaves)


def from_bits(T: Any, value: Any) -> Any:
    """The value of type `T` that has these bits."""
    T = undirected(T)
    whole, low = convert(value, Bits[T.flat_length()]), 0
    leaves = []
    for leaf_type in T._leaf_types():
        leaves.append(whole._part(leaf_type, low))
        low += leaf_type._shape.width
    return T._assemble(iter(leaves))


def _family(parts: list[Any]) -> Any:
    families = {getattr(part, "_family", Bits) for part in parts}
    return families.pop() if len(families) == 1 else Bits


def concat(*parts: Any) -> Any:
    """The parts side by side, the first lowest. Arrays give an array."""
    values = [typed(part) for part in parts]
    if values and all(isinstance(value, Array) for value in values):
        return array([element for value in values for element in value])
    leaves = [leaf for value in values for leaf in value._leaves()]
    return join_leaves(_family(values)[sum(leaf._node.width for leaf in leaves)], leaves)


def repeat(value: Any, n: int) -> Any:
    """An array of `n` copies; for a bit, `Bits[n]`."""
    value = typed(value)
    T: Any = Array[check_size(n, "the number of copies"), type(value)]
    return convert([value] * n, T)


def array(elements: Any) -> Any:
    """An array of the elements. Ints take the type of the others; if all are 0 or 1, `Bits`."""
    elements = listed(elements)
    types = [type(typed(each)) for each in elements if not isinstance(each, int | IntSignal)]
    T = next((each for each in types if getattr(each, "_family", None) is not Bits), None)
    return convert(elements, Array[len(elements), T or (types[0] if types else Bit)])


def tuple_(fields: Any) -> Any:
    values = tuple(map(typed, fields))
    return Tuple[tuple(map(type, values))](*values)


def product(**fields: Any) -> Any:
    values = {name: typed(field) for name, field in fields.items()}
    return AnonProduct[{name: type(value) for name, value in values.items()}](**values)


def _vector_cast(family: Any, source: Any, width: int | None) -> Any:
    source = lift(source)
    if isinstance(source, Varying):
        return source._single_(lambda option: _vector_cast(family, option, width))
    if isinstance(source, int | IntSignal):
        low, high = range_of(source)
        needed = max(~low, high).bit_length() + (family is SInt)
        return convert(source, family[max(needed, 1) if width is None else width])
    flat = as_bits(source)
    cast = family[flat.N](flat)
    return cast if width is None else (sext_to if family is SInt else zext_to)(cast, width)


def bits(value: Any, n: int | None = None) -> Any:
    """`value` as `Bits`, zero-extended to `n` if that is given."""
    return _vector_cast(Bits, value, n)


def uint(value: Any, n: int | None = None) -> Any:
    """`value` as `UInt`, zero-extended to `n` if that is given."""
    return _vector_cast(UInt, value, n)


def sint(value: Any, n: int | None = None) -> Any:
    """`value` as `SInt`, sign-extended to `n` if that is given."""
    return _vector_cast(SInt, value, n)


def bit(value: Any) -> Bit:
    return Bit(value)


def enable(value: Any) -> Enable:
    return Enable(value)


def clock(value: Any) -> Clock:
    return Clock(value)


def reset(value: Any) -> Reset:
    return Reset(value)


def _extensible(value: Any) -> Bits:
    value = typed(value)
    vector: Bits = value if isinstance(value, Bits) else as_bits(value)
    return vector


def zext(value: Any, extra: int) -> Any:
    """`value` with `extra` zeros above it."""
    return _extensible(value).zext(extra)


def sext(value: Any, extra: int) -> Any:
    """`value` with `extra` copies of its top bit above it."""
    return _extensible(value).sext(extra)


def _extend_to(value: Any, width: int, signed: bool) -> Any:
    value = lift(value)
    if isinstance(value, int | IntSignal) and not signed:
        return convert(value, UInt[width])
    vector = _extensible(value)
    if check_size(width, "a width") < vector.N:
        raise WidthError(
            f"cannot extend {type(vector)!r} to {width} bits",
            f"To narrow it, slice it: x[:{width}]",
        )
    return vector._resized(width, signed)


def zext_to(value: Any, width: int) -> Any:
    """`value` with zeros above it, `width` bits in all."""
    return _extend_to(value, width, signed=False)


def sext_to(value: Any, width: int) -> Any:
    """`value` with copies of its top bit above it, `width` bits in all."""
    return _extend_to(value, width, signed=True)


def reduce(function: Callable[[Any, Any], Any], value: Any) -> Any:
    """Folds `operator.and_`, `or_` or `xor`, or any function, over the elements of `value`."""
    value = typed(value)
    names = {operator.and_: "reduce_and", operator.or_: "reduce_or", operator.xor: "reduce_xor"}
    if isinstance(value, Bits) and function in names:
        return getattr(value, names[function])()
    if not len(value):
        raise RangeError("there is nothing to reduce")
    return functools.reduce(function, value)


class BitPattern:
    """Bits with don't-cares, the highest first: `BitPattern("b10??_01")`. Compare with `==`."""

    def __init__(self, pattern: str) -> None:
        digits = "".join(pattern.removeprefix("0b").removeprefix("b").replace("_", "").split())
        if not digits or set(digits) - set("01?"):
            raise RangeError(f"{pattern!r} is not a bit pattern", 'Write one like "b10??_01".')
        self.pattern = pattern
        self.width = len(digits)
        self._mask = int(digits.replace("0", "1").replace("?", "0"), 2)
        self._bits = int(digits.replace("?", "0"), 2)

    def __repr__(self) -> str:
        return f"BitPattern({self.pattern!r})"

    def __eq__(self, other: Any) -> Any:
        if isinstance(other, BitPattern):
            return (self.width, self._mask, self._bits) == (other.width, other._mask, other._bits)
        other = lift(other)
        if not isinstance(other, Value | int | IntSignal):
            return NotImplemented
        return convert(other, Bits[self.width]) & self._mask == self._bits

    def __ne__(self, other: Any) -> Any:
        equal = self.__eq__(other)
        if equal is NotImplemented:
            return equal
        return not equal if isinstance(equal, bool) else ~equal

    def __hash__(self) -> int:
        return hash((self.width, self._mask, self._bits))
