"""Reading or replacing part of a value, at an index that may be a signal."""

from __future__ import annotations

from typing import SupportsIndex, cast, overload

from hwdsl.ir.errors import BoundsError, KindError, UnknownNameError

from .aggregates import Aggregate, Array, Product
from .bits import (
    Bit,
    Bits,
    Vector,
    check_size,
    constant_index,
    join_leaves,
    slice_indices,
    unsigned,
)
from .integers import IntSignal, range_of
from .select import index_matches, mux
from .value import V, Value, convert, describe, lift


def _vector(source: object) -> Bits:
    source = lift(source)
    if not isinstance(source, Bits):
        raise KindError(f"expected a vector, not {describe(source)}", "Cast it: m.as_bits(x)")
    return source


def _span(start: object, width: int) -> slice:
    low = check_size(start, "the start of a slice")
    return slice(low, low + width)


@overload
def get_slice(value: Vector, start: SupportsIndex, width: int) -> Vector: ...
@overload
def get_slice(value: object, start: SupportsIndex, width: int) -> Bits: ...
def get_slice(value: object, start: SupportsIndex, width: int) -> Bits:
    """`width` bits of `value` from `start`, which may be a signal. Bits past the end read 0."""
    value, width = _vector(value), check_size(width, "a width")
    if isinstance(lift(start), int):
        return value[_span(start, width)]
    if width > value.N:
        raise BoundsError(f"cannot take {width} bits of {type(value)!r}")
    return value._family[width]((Bits[value.N](value) >> start)[:width])


@overload
def set_slice(target: Vector, value: object, start: SupportsIndex, width: int) -> Vector: ...
@overload
def set_slice(target: object, value: object, start: SupportsIndex, width: int) -> Bits: ...
def set_slice(target: object, value: object, start: SupportsIndex, width: int) -> Bits:
    """`target` with `width` bits from `start` replaced. Bits past the end are dropped."""
    target, width = _vector(target), check_size(width, "a width")
    if isinstance(lift(start), int):
        return _vector_with_part(target, _span(start, width), value)
    if width > target.N:
        raise BoundsError(f"cannot set {width} bits of {type(target)!r}")
    Whole: type[Bits] = Bits[target.N]
    placed = Whole(_as_part(value, target._family[width]).zext(target.N - width)) << start
    return type(target)(Whole(target) & ~(Whole((1 << width) - 1) << start) | placed)


def set_index(target: V, value: object, idx: object) -> V:
    """`target` with one bit or element replaced. At a signal index out of range, `target`."""
    return cast(V, with_part(lift(target), idx, value))


def _as_part(value: object, T: type[Bits]) -> Bits:
    """Bits to go inside a vector, where their signedness means nothing."""
    value = lift(value)
    if isinstance(value, int | IntSignal) and range_of(value)[0] >= 0:
        return convert(value, Bits[T.N])
    return convert(value, T if isinstance(value, int | IntSignal) else Bits[T.N])


def with_part(whole: object, key: object, value: object) -> Value:
    """A new value: `whole` with the bit, slice, element or field at `key` replaced."""
    T, key = type(whole), lift(key)
    if isinstance(key, str) and not isinstance(whole, Product):
        raise UnknownNameError(f"{T!r} has no field {key!r}", "Assign to the whole: self.r = x")
    if isinstance(whole, Bits):
        return _vector_with_part(whole, key, value)
    if not isinstance(whole, Aggregate):
        raise KindError(f"{describe(whole)} has no parts to assign")
    fields, types = list(whole), list(whole._types.values())
    if isinstance(key, str) and isinstance(whole, Product):
        key = whole._position(key)
    if isinstance(key, int):
        position = constant_index(key, len(fields), T)
        fields[position] = convert(value, types[position])
    elif not isinstance(whole, Array):
        raise KindError(f"a field of {T!r} is chosen by a constant, not by {describe(key)}")
    elif isinstance(key, slice):
        picked = slice_indices(key, whole.N, T)
        for position, part in zip(picked, convert(value, type(whole[key])), strict=True):
            fields[position] = part
    else:
        value = convert(value, whole.T)
        for position, is_chosen in enumerate(index_matches(key, whole.N)):
            fields[position] = mux([fields[position], value], is_chosen)
    return whole._of(tuple(fields))


def _vector_with_part(whole: Bits, key: object, value: object) -> Bits:
    T = type(whole)
    if isinstance(key, int):
        low = constant_index(key, whole.N, T)
        return join_leaves(T, [whole[:low], convert(value, Bit), whole[low + 1 :]])
    if not isinstance(key, slice):
        index = unsigned(key, "an index", wrap_at=whole.N)
        return set_slice(whole, convert(value, Bit), index, 1) if whole.N else whole
    picked = slice_indices(key, whole.N, T)
    part = _as_part(value, whole._family[len(picked)])
    if picked.step == 1:
        return join_leaves(T, [whole[: picked.start], part, whole[picked.stop :]])
    bits = list(whole)
    bits[key] = part
    return join_leaves(T, bits)
