"""Priority, one-hot and Gray codes: functions of signals or of constants."""

from typing import SupportsIndex

import hwdsl as m
from hwdsl.lang.value import Value

from .checks import int_argument


def lowest_one(value: Value) -> m.Bits:
    """`value` with every 1 but its lowest cleared."""
    number = m.uint(m.as_bits(value))
    return m.bits(number & -number)


def priority_encode(value: Value) -> m.UInt:
    """The index of the lowest 1, and 0 if there is none. The logic is a tree."""
    # Each entry stands for a run of bits: whether it has a 1, and where the lowest is.
    runs = [(bit, m.uint(0, 0)) for bit in m.as_bits(value)] or [(m.Bit(0), m.uint(0, 0))]
    while len(runs) > 1:
        if len(runs) % 2:
            runs.append((m.Bit(0), type(runs[0][1])(0)))
        runs = [
            (low | high, m.uint(m.concat(low.ite(low_index, high_index), high & ~low)))
            for (low, low_index), (high, high_index) in zip(runs[::2], runs[1::2], strict=True)
        ]
    return runs[0][1]


def from_one_hot(value: Value) -> m.UInt:
    """The index of the only 1. With several, it is the OR of their indices; with none, 0."""
    bits = m.as_bits(value)
    index = [
        m.concat(*(bit for place, bit in enumerate(bits) if place >> digit & 1)).reduce_or()
        for digit in range(m.clog2(len(bits)))
    ]
    return m.uint(m.concat(*index))


def to_one_hot(index: SupportsIndex, width: int) -> m.Bits:
    """`Bits[width]` with only bit `index` set. An index past the end gives 0."""
    return m.Bits[int_argument("width", width)](1) << index


def to_gray(value: Value) -> m.Bits:
    """The Gray code of `value`, in which each number differs from the next in one bit."""
    bits = m.as_bits(value)
    return bits ^ bits >> 1


def from_gray(code: Value) -> m.UInt:
    """The number whose Gray code is `code`."""
    bits = m.as_bits(code)
    for level in range(m.clog2(len(bits))):
        bits ^= bits >> (1 << level)
    return m.uint(bits)
