"""Converts between the user's values and an engine's arrays, over cycles, lanes or addresses.

Those axes come first, and the axes of an array type after them.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hwdsl.interp import values
from hwdsl.interp.values import ABSENT
from hwdsl.interp.x_value import XValue
from hwdsl.ir import Aggregate, Kind, Scalar, Shape, leaves, ones
from hwdsl.ir.errors import HardwareError, KindError

from .engine import Array


def storage(width: int) -> type:
    """The dtype in which an engine takes and gives values of this width."""
    return np.uint64 if width <= 64 else object


def holds_x(column: object) -> bool:
    """Whether this is an array with an `XValue` in it."""
    if not isinstance(column, np.ndarray) or column.dtype != object:
        return False
    return XValue in set(map(type, column.flat))


def encode(name: str, shape: Shape, value: object) -> list[Array | None]:
    """A new array of bits for each leaf; None for one that a dict leaves out."""
    return [
        None if column is ABSENT else _leaf_bits(leaf, scalar, column)
        for (leaf, scalar), column in zip(
            leaves(name, shape), _split(name, shape, value), strict=True
        )
    ]


def spread(bits: Array, axes: tuple[int, ...]) -> Array:
    """`bits`, repeated along whichever of the last axes it lacks."""
    padded = bits.reshape(bits.shape + (1,) * (len(axes) - bits.ndim))
    return padded if padded.shape == axes else np.broadcast_to(padded, axes).copy()


def decode(shape: Shape, columns: Sequence[object], axes: tuple[int, ...]) -> Array:
    """One array, whose `tolist()` holds the Python values. A leaf with no bits may be just 0."""
    scalars = [scalar for _, scalar in leaves("", shape)]
    arrays = [
        spread(np.asarray(column, object if holds_x(column) else storage(scalar.width)), axes)
        for scalar, column in zip(scalars, columns, strict=True)
    ]
    inner = _array_axes(shape)
    if inner is not None and arrays:
        numbers = [_numbers(scalars[0], array) for array in arrays]
        return np.stack(numbers, axis=-1).reshape(axes + inner) if inner else numbers[0]
    result = np.empty(axes, object)
    flat, lists = result.reshape(-1), [array.ravel().tolist() for array in arrays]
    for index in range(flat.size):
        flat[index] = values.decode(shape, (each[index] for each in lists))
    return result


def _array_axes(shape: Shape) -> tuple[int, ...] | None:
    """The lengths of nested arrays of scalars; None for a shape with a tuple or a product."""
    if isinstance(shape, Scalar):
        return ()
    if shape.kind != "array" or not shape.fields:
        return None
    inner = _array_axes(shape.fields[0][1])
    return None if inner is None else (len(shape.fields), *inner)


def _numbers(scalar: Scalar, bits: Array) -> Array:
    """int64 wherever it will do, so that the user's arithmetic does not wrap at 0."""
    if holds_x(bits) or scalar.fraction is not None:
        numbers = (values.decode(scalar, iter([each])) for each in bits.ravel().tolist())
        return np.fromiter(numbers, object, bits.size).reshape(bits.shape)
    if scalar.kind is Kind.SINT and scalar.width:
        sign = 1 << scalar.width - 1
        bits = (bits ^ sign) - sign
    elif scalar.width == 64:
        return bits
    return bits.view(np.int64) if scalar.width <= 64 else bits


def _split(name: str, shape: Shape, value: Any) -> list[object]:
    """For each leaf, its value with the leading axes kept."""
    if isinstance(value, Iterator):
        value = list(value)
    if isinstance(shape, Scalar):
        return [value]
    if hasattr(value, "to_python"):
        value = value.to_python()
    count = sum(1 for _ in leaves(name, shape))
    inner = _array_axes(shape)
    if isinstance(value, np.ndarray) and inner and value.shape[-len(inner) :] == inner:
        return list(np.moveaxis(value.reshape(*value.shape[: -len(inner)], count), -1, 0))
    if values.is_sequence(value) and (not len(value) or _depth(value) > _shape_depth(shape)):
        if not len(value) and not shape.fields:
            return []
        rows = [_split(name, shape, row) for row in value]
        return [_column([row[index] for row in rows]) for index in range(count)]
    items = values.field_values(name, shape, value)
    return [
        column
        for (_, flat_name, field), item in zip(shape.flat_fields(name), items, strict=True)
        for column in _split(flat_name, field, item)
    ]


def _column(items: list[object]) -> object:
    absent = sum(item is ABSENT for item in items)
    if 0 < absent < len(items):
        raise KindError("some rows give a field that others leave out", "Give it in all, or none.")
    return ABSENT if absent else items


def _depth(value: Any) -> int:
    if hasattr(value, "to_python"):
        value = value.to_python()
    if isinstance(value, Mapping) or not values.is_sequence(value):
        return 0
    return 1 + (_depth(value[0]) if len(value) else 0)


def _shape_depth(shape: Shape) -> int:
    if not isinstance(shape, Aggregate) or shape.kind == "product":
        return 0
    return 1 + (_shape_depth(shape.fields[0][1]) if shape.fields else 0)


def _leaf_bits(name: str, scalar: Scalar, column: object) -> Array:
    array = _as_array(name, column)
    least, greatest = values.bounds(scalar)
    steps = array if scalar.fraction is None else _steps(array, scalar.fraction)
    if steps is not None and steps.dtype.kind in "iub" and scalar.width <= 64 and steps.size:
        lowest = int(steps.min()) if steps.dtype.kind == "i" else 0
        if least <= lowest and int(steps.max()) <= greatest:
            bits = steps.astype(np.uint64, order="C")
            if lowest < 0:
                bits &= np.uint64(ones(scalar.width))
            return bits
    # One at a time, which also finds the item to blame.
    checked = []
    for position, item in enumerate(array.ravel().tolist()):
        try:
            checked.append(values.checked_bits(name, scalar, item))
        except HardwareError as error:
            index = [int(each) for each in np.unravel_index(position, array.shape)]
            raise type(error)(error.what + (f", at {index}" if index else ""), error.fix) from None
    return np.array(checked, storage(scalar.width)).reshape(array.shape)


def _steps(array: Array, fraction: int) -> Array | None:
    """Fixed-point numbers as ints, if doubles can show that each is a whole number of steps."""
    if array.dtype.kind not in "iubf" or array.dtype.itemsize > 8 or not array.ndim:
        return None
    with np.errstate(over="ignore"):
        scaled = np.ldexp(array.astype(np.float64), fraction)
    is_exact = (np.abs(scaled) < 2**53) & (scaled == np.floor(scaled))
    return scaled.astype(np.int64) if is_exact.all() else None


def _as_array(name: str, column: Any) -> Array:
    if isinstance(column, np.ndarray):
        values.refuse_masked(name, column)
        return np.asarray(column)
    if isinstance(column, bytes | bytearray):
        return np.frombuffer(column, np.uint8)
    if hasattr(column, "__array__"):
        return _as_array(name, np.asanyarray(column))
    if not values.is_sequence(column):
        return np.fromiter([column], object).reshape(())
    if len(column) and all(map(values.is_sequence, (column[0], column[-1]))):
        rows = [_as_array(name, row) for row in column]
        if len({row.shape for row in rows}) > 1:
            raise KindError("the rows of an array are of unequal length")
        alike = len({row.dtype for row in rows}) == 1
        return np.stack(rows if alike else [row.astype(object) for row in rows])
    # numpy would turn large ints into floats, and take a constant of the language for a sequence.
    if set(map(type, column)) <= {int, bool}:
        try:
            return np.fromiter(column, np.int64, len(column))
        except OverflowError:
            pass
    return np.fromiter(column, object, len(column))


def split_words(values: Array, size: int) -> list[Array]:
    """An array for each word of 64 bits, of values that take `size` bytes."""
    if size <= 8:
        return [values]
    return [(values >> low & ones(64)).astype(np.uint64) for low in range(0, 8 * size, 64)]


def join_words(words: Sequence[Array]) -> Array:
    """The inverse of `split_words`."""
    total = words[0] if len(words) == 1 else words[0].astype(object)
    for index, word in enumerate(words[1:], 1):
        total |= word.astype(object) << 64 * index
    return np.ascontiguousarray(total)
