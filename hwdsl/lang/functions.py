"""Casts, and the functions that put values together and take them apart."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, cast, overload

from hwdsl.ir.errors import KindError, RangeError, WidthError

from .aggregates import AnonProduct, Array, Tuple
from .bits import (
    Bit,
    Bits,
    Clock,
    Digital,
    Enable,
    Reset,
    SInt,
    UInt,
    Vector,
    check_size,
    join_leaves,
)
from .directions import Declared, undirected
from .fixed import Fixed, in_one_format
from .integers import IntSignal, range_of
from .protocols import Varying
from .select import listed
from .sink import GatheredBits
from .value import V, Value, convert, describe, lift


def clog2(count: int) -> int:
    """The ceiling of log2(count): the width of an index into `count` items. `clog2(1)` is 0."""
    return max(check_size(count, "the argument of clog2") - 1, 0).bit_length()


def typed(source: object) -> Value:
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


def as_bits(value: object) -> Bits:
    """All the bits of a value, its first field lowest."""
    return _joined(Bits, [typed(value)])


def _joined(family: type[Bits], values: list[Value]) -> Bits:
    leaves = [leaf for value in values for leaf in value._leaves()]
    for leaf in leaves:
        leaf._check_bits()
    return join_leaves(family[sum(leaf._node.width for leaf in leaves)], leaves)


@overload
def from_bits(T: type[V], value: object) -> V: ...
@overload
def from_bits(T: Declared, value: object) -> Any: ...
def from_bits(T: Declared, value: object) -> Value:
    """The value of type `T` that has these bits."""
    T = undirected(T)
    whole, low = convert(value, Bits[T.flat_length()]), 0
    leaves = []
    for leaf_type in T._leaf_types():
        leaves.append(whole._part(leaf_type, low))
        low += leaf_type._shape.width
    return T._assemble(iter(leaves))


def _family(parts: list[Value]) -> type[Bits]:
    families = {getattr(part, "_family", Bits) for part in parts}
    return families.pop() if len(families) == 1 else Bits


@overload
def concat(first: UInt, /, *parts: UInt) -> UInt: ...
@overload
def concat(first: SInt, /, *parts: SInt) -> SInt: ...
@overload
def concat(first: Array, /, *parts: Array) -> Array: ...  # type: ignore[overload-overlap]
@overload
def concat(*parts: object) -> Bits: ...
def concat(*parts: object) -> Array | Bits:
    """The parts side by side, the first lowest. Arrays give an array."""
    values = [typed(part) for part in parts]
    arrays = [value for value in values if isinstance(value, Array)]
    if arrays and len(arrays) == len(values):
        return array(list[Value](element for value in arrays for element in value))
    return _joined(_family(values), values)


@overload
def repeat(value: Bit | int, n: int) -> Bits: ...  # type: ignore[overload-overlap]
@overload
def repeat(value: object, n: int) -> Array: ...
def repeat(value: object, n: int) -> Array | Bits:
    """An array of `n` copies; for a bit, a 0 or a 1, `Bits[n]`."""
    value = typed(bool(value) if type(value) is int and value in (0, 1) else value)
    T: type[Array | Bits] = Array[check_size(n, "the number of copies"), type(value)]
    return convert([value] * n, T)


@overload
def array(elements: Iterable[Bit | int]) -> Bits: ...  # type: ignore[overload-overlap]
@overload
def array(elements: object) -> Array: ...
def array(elements: object) -> Array | Bits:
    """An array of the elements. Ints take the type of the others; if all are 0 or 1, `Bits`."""
    elements = in_one_format(listed(elements))
    types = [type(typed(each)) for each in elements if not isinstance(each, int | IntSignal)]
    T = next((each for each in types if getattr(each, "_family", None) is not Bits), None)
    Whole: type[Array | Bits] = Array[len(elements), T or (types[0] if types else Bit)]
    made = convert(elements, Whole)
    sinks = tuple(each._sink for each in elements if isinstance(each, Bit) and each._sink)
    if isinstance(made, Bits) and made._netlist and len(sinks) == made.N:
        made._sink = GatheredBits(made._netlist, sinks)  # as an array of wider ports can be driven
    return made


def tuple_(fields: Iterable[object] | Digital) -> Tuple:
    """A `Tuple` of these values, typed by them: `tuple_([valid, data])`. A bit gives one field."""
    values = tuple(map(typed, [fields] if isinstance(lift(fields), Digital) else listed(fields)))
    T: type[Tuple] = Tuple[tuple(map(type, values))]
    return T(*values)


def product(**fields: object) -> AnonProduct:
    """An `AnonProduct` of these values, typed by them: `product(x=a, y=b)`."""
    values = {name: typed(field) for name, field in fields.items()}
    T: type[AnonProduct] = AnonProduct[{name: type(value) for name, value in values.items()}]
    return T(**values)


def _vector_cast(family: type[Vector], source: object, width: int | None) -> Vector:
    source = lift(source)
    if isinstance(source, Varying):
        return source._single_(lambda option: _vector_cast(family, option, width))
    if isinstance(source, int | IntSignal):
        low, high = range_of(source)
        needed = max(~low, high).bit_length() + (family is SInt)
        return convert(source, family[max(needed, 1) if width is None else width])
    flat = as_bits(source)
    vector = family[flat.N](flat)
    return cast(Vector, vector if width is None else _extend_to(vector, width, family is SInt))


def bits(value: object, n: int | None = None) -> Bits:
    """`value` as `Bits`, zero-extended to `n` if that is given."""
    return _vector_cast(Bits, value, n)


def uint(value: object, n: int | None = None) -> UInt:
    """`value` as `UInt`, zero-extended to `n` if that is given."""
    return _vector_cast(UInt, value, n)


def sint(value: object, n: int | None = None) -> SInt:
    """`value` as `SInt`, sign-extended to `n` if that is given."""
    return _vector_cast(SInt, value, n)


def bit(value: object) -> Bit:
    """Casts a one-bit value, a bool, 0 or 1 to `Bit`."""
    return Bit(value)


def enable(value: object) -> Enable:
    """Casts a one-bit value, a bool, 0 or 1 to `Enable`."""
    return Enable(value)


def clock(value: object) -> Clock:
    """Casts a one-bit value to `Clock`. To stop a clock without glitches, use `ClockGate`."""
    return Clock(value)


def reset(value: object) -> Reset:
    """Casts a one-bit value to `Reset`. For the other kinds, call the type: `AsyncReset(x)`."""
    return Reset(value)


def _extensible(value: object) -> Bits:
    value = typed(value)
    if isinstance(value, Fixed):
        raise KindError(f"{type(value)!r} is widened by its format", "Write x.to(T).")
    return value if isinstance(value, Bits) else as_bits(value)


@overload
def zext(value: Vector, extra: int) -> Vector: ...
@overload
def zext(value: object, extra: int) -> Bits: ...
def zext(value: object, extra: int) -> Bits:
    """`value` with `extra` zeros above it."""
    return _extensible(value).zext(extra)


@overload
def sext(value: Vector, extra: int) -> Vector: ...
@overload
def sext(value: object, extra: int) -> Bits: ...
def sext(value: object, extra: int) -> Bits:
    """`value` with `extra` copies of its top bit above it."""
    return _extensible(value).sext(extra)


def _extend_to(value: object, width: int, signed: bool) -> Bits:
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


@overload
def zext_to(value: Vector, width: int) -> Vector: ...
@overload
def zext_to(value: object, width: int) -> Bits: ...
def zext_to(value: object, width: int) -> Bits:
    """`value` with zeros above it, `width` bits in all."""
    return _extend_to(value, width, signed=False)


@overload
def sext_to(value: Vector, width: int) -> Vector: ...
@overload
def sext_to(value: object, width: int) -> Bits: ...
def sext_to(value: object, width: int) -> Bits:
    """`value` with copies of its top bit above it, `width` bits in all."""
    return _extend_to(value, width, signed=True)


def reduce(function: Callable[..., V], value: object) -> V:
    """Folds `operator.and_`, `or_` or `xor`, or any function, over the elements of `value`."""
    value = cast("Array | Bits", typed(value))
    names = {operator.and_: "reduce_and", operator.or_: "reduce_or", operator.xor: "reduce_xor"}
    if isinstance(value, Bits) and function in names:
        return cast(V, getattr(value, names[function])())
    if not len(value):
        raise RangeError("there is nothing to reduce")
    return cast(V, functools.reduce(function, value))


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

    def as_bv(self) -> Bits:
        """The constant that a pattern with no don't-cares stands for."""
        if "?" in self.pattern:
            raise KindError(f"{self!r} has don't-cares, so it is not one constant", "Use ==.")
        return Bits[self.width](self._bits)

    def __eq__(self, other: object) -> Bit | bool:  # type: ignore[override]
        if isinstance(other, BitPattern):
            return (self.width, self._mask, self._bits) == (other.width, other._mask, other._bits)
        other = lift(other)
        if not isinstance(other, Value | int | IntSignal):
            return NotImplemented
        return convert(other, Bits[self.width]) & self._mask == self._bits

    def __ne__(self, other: object) -> Bit | bool:  # type: ignore[override]
        equal = self.__eq__(other)
        if equal is NotImplemented:
            return NotImplemented
        return not equal if isinstance(equal, bool) else ~equal

    def __hash__(self) -> int:
        return hash((self.width, self._mask, self._bits))
