import pytest

import hwdsl as m
from hwdsl import lib


def index_of_lowest_one(value):
    return max((value & -value).bit_length() - 1, 0)


@pytest.mark.parametrize("width", [0, 1, 2, 3, 5, 8])
def test_on_constants(width):
    for value in range(2**width):
        bits = m.Bits[width](value)
        assert int(lib.lowest_one(bits)) == value & -value
        assert int(lib.priority_encode(bits)) == index_of_lowest_one(value)
        assert int(lib.to_gray(bits)) == value ^ value >> 1
        assert int(lib.from_gray(lib.to_gray(bits))) == value
    for index in range(width):
        assert int(lib.to_one_hot(index, width)) == 1 << index
        assert int(lib.from_one_hot(m.Bits[width](1 << index))) == index
    Index = m.UInt[m.clog2(width)]
    assert type(lib.priority_encode(bits)) is type(lib.from_one_hot(bits)) is Index


@m.combinational2
def every_code(x: m.SInt[6]):
    lowest = lib.lowest_one(x)
    indices = lib.priority_encode(x), lib.from_one_hot(lowest)
    return lowest, *indices, lib.to_one_hot(m.uint(x)[:3], 5), lib.to_gray(x), lib.from_gray(x)


def test_on_signals_which_count_as_plain_bits(simulator):
    sim = simulator(every_code.circuit_definition)
    number_of = {value ^ value >> 1: value for value in range(64)}
    for signed in range(-32, 32):
        x = signed % 64
        index = index_of_lowest_one(x)
        assert sim(signed) == (x & -x, index, index, (1 << x % 8) % 32, x ^ x >> 1, number_of[x])


def test_a_list_of_bits_will_do():
    assert int(lib.priority_encode([m.Bit(0), m.Bit(1), m.Bit(1)])) == 1


def test_an_int_is_refused_for_having_no_width():
    with pytest.raises(m.KindError, match="has no width"):
        lib.priority_encode(6)
