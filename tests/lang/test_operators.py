"""Operators on constants, the types of their results, and the operands that they refuse."""

import hwtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hwdsl as m
from tests.support.language import interpreted, refused, wired
from tests.support.operators import AMOUNT_WIDTH, VECTORS, in_hardware, in_python

U4, U8, S4, S8, B8 = m.UInt[4], m.UInt[8], m.SInt[4], m.SInt[8], m.Bits[8]


def same(value, expected):
    return type(value) is type(expected) and value.to_python() == expected.to_python()


@pytest.mark.parametrize("vector", VECTORS, ids=str)
@settings(max_examples=15)
@given(data=st.data())
def test_every_operator_on_constants_agrees_with_python(vector, data):
    a, b, k = data.draw(vector.operands())
    results = in_hardware(vector.T(a), vector.T(b), m.UInt[AMOUNT_WIDTH](k))
    assert {name: int(each) for name, each in results.items()} == in_python(vector, a, b, k)


@pytest.mark.parametrize("vector", VECTORS[:6], ids=str)
def test_one_constant_operand_folds_to_the_same_answers(vector):
    half = 2**vector.width // 2
    corners = sorted({vector.wrap(each) for each in (0, 1, 2, -1, half, half - 1)})
    amounts = [0, 1, max(vector.width - 1, 0), vector.width, 300, 2]

    def results(x):
        found = {}
        for at, (number, k) in enumerate(zip(corners, amounts, strict=False)):
            constant, amount = vector.T(number), m.UInt[AMOUNT_WIDTH](k)
            for order, pair in enumerate([(x, constant), (constant, x), (x, x)]):
                named = in_hardware(*pair, amount).items()
                found |= {f"{name}_{at}_{order}": value for name, value in named}
        return found

    sim = interpreted(wired(results, x=vector.T), history=0)
    for x in corners:
        sim.poke(x=x)
        for at, (number, k) in enumerate(zip(corners, amounts, strict=False)):
            for order, pair in enumerate([(x, number), (number, x), (x, x)]):
                named = in_python(vector, *pair, k).items()
                sim.expect({f"{name}_{at}_{order}": value for name, value in named})


def test_division_rounds_toward_zero_and_is_defined_at_zero():
    results = S8(-7) // 2, S8(-7) % 2, S8(-128) // -1, S8(5) // 0, S8(5) % 0, U8(5) // 0
    assert list(map(int, results)) == [-3, -1, -128, -1, 5, 255]
    assert list(map(int, divmod(S8(-7), 2))) == [-3, -1]


def test_a_sum_wraps_before_it_is_shifted():
    assert same((U8(200) + 100) >> 1, U8(22))


def test_an_arithmetic_shift_keeps_its_sign_inside_a_larger_expression():
    assert int(m.as_bits((S4(-8) >> 1) & S4(-1))) == 0b1100


def test_an_int_may_stand_on_either_side():
    results = 3 - U8(5), 100 // U8(7), 100 / U8(7), 100 % U8(7), 6 & U8(3), 3 * U8(100)
    assert all(map(same, results, map(U8, (254, 14, 14, 2, 2, 44))))
    assert 3 < U8(4) and not 4 < U8(4)


def test_bits_take_the_signedness_of_the_other_side():
    assert same(B8(255) + U8(2), U8(1)) and same(U8(2) + B8(255), U8(1))
    assert same(B8(255) // S8(1), S8(-1)) and same(S8(1) * B8(255), S8(-1))
    assert B8(255) < S8(0) and B8(255) > U8(0) and B8(255) > B8(0)


def test_a_negative_int_is_a_mask_for_bitwise_operators():
    assert [int(x) for x in (U8(255) & ~3, U8(1) | -16, U8(1) ^ -1)] == [252, 241, 254]


def test_shifts_keep_the_left_type_whatever_the_amount_is():
    assert same(S8(-64) >> m.UInt[100](2**99), S8(-1))
    assert same(U8(3) << m.Bit(1), U8(6))
    assert same(B8(128) >> U4(7), B8(1))


def test_bits_count_like_bools():
    one, nought = m.Bit(1), m.Bit(0)
    assert (sum([one, nought, one, one]), one + one, nought - one, one << 4) == (3, 2, -1, 16)
    assert same(one & nought, nought) and same(~nought, one) and same(one ^ True, nought)


def test_a_very_wide_constant_computes():
    Wide = m.UInt[4096]
    assert int(Wide(3**2000) * 5**1000 + 1) == (3**2000 * 5**1000 + 1) % 2**4096


def test_slices_are_half_open_from_the_least_significant_bit():
    x = U8(0b1011_0100)
    assert same(x[2:6], U4(0b1101)) and same(x[4:], U4(0b1011)) and same(x[:-4], U4(0b0100))
    assert same(x[::2], U4(0b0110)) and same(x[-1], m.Bit(1)) and same(x[0], m.Bit(0))
    assert list(map(int, x)) == [0, 0, 1, 0, 1, 1, 0, 1]
    assert list(map(int, reversed(x))) == [1, 0, 1, 1, 0, 1, 0, 0]


def test_reductions_of_no_bits_give_their_identities():
    empty = U8(255)[0:0]
    assert [int(x) for x in (empty.reduce_or(), empty.reduce_and(), empty.reduce_xor())] == [
        0,
        1,
        0,
    ]


def test_a_typed_index_out_of_range_reads_zero_even_if_constant():
    assert same(U8(255)[U4(8)], m.Bit(0))


def test_a_constant_is_a_python_number_where_one_is_needed():
    assert ["a", "b", "c"][U8(2)] == "c"
    assert {3: "three"}[U8(3)] == "three"
    assert (f"{U8(255):x}", repr(S8(-3)), bool(U8(0))) == ("ff", "SInt[8](-3)", False)


def test_a_vector_compares_with_a_list_of_bits_as_it_is_wired_from_one():
    assert U4(1) == [1, 0, 0, 0]
    assert U4(1) != [0, 0, 0, 1]


def test_hwtypes_values_are_constants():
    assert same(U8(2) + hwtypes.BitVector[8](3), U8(5))
    assert same(hwtypes.UIntVector[8](3) + U8(2), U8(5))
    assert same(m.concat(hwtypes.SIntVector[4](-1), S4(0)), S8(15))
    assert same(m.mux([U8(1), U8(2)], hwtypes.Bit(1)), U8(2))
    assert interpreted(m.Register(init=hwtypes.SIntVector[4](-3))).peek("O") == -3
    with refused(m.WidthError, "UInt[8] and Bits[4]"):
        U8(1) + hwtypes.BitVector[4](1)  # here


def test_hwtypes_values_meet_signals_on_either_side():
    def results(a, c):
        three = hwtypes.UIntVector[8](3)
        return {"O0": three - a, "O1": a - three, "O2": hwtypes.Bit(1) & c, "O3": three < a}

    assert interpreted(wired(results, a=U8, c=m.Bit))(a=5, c=1) == (254, 2, 1, 1)


def test_numpy_ints_are_ints():
    assert same(np.int64(3) - U8(5), U8(254)) and same(U8(5)[np.uint8(2)], m.Bit(1))
    assert m.UInt[np.int64(8)] is U8


BAD = [
    (lambda: U4(1) == U8(1), TypeError, "UInt[4] and UInt[8]", "m.zext_to(x, 8)"),  # here
    (lambda: S8(1) + S4(1), m.WidthError, "add SInt[8] and SInt[4]", "m.sext_to(x, 8)"),  # here
    (lambda: U8(1) < S8(1), TypeError, "UInt[8] and SInt[8]", "m.uint(x)"),  # here
    (lambda: U8(1) & S8(1), TypeError, "UInt[8] and SInt[8]", "m.sint(x)"),  # here
    (lambda: U8(1) & m.Bit(1), m.WidthError, "UInt[8] and Bit", "m.zext_to(x, 8)"),  # here
    (lambda: U8(1) + 256, ValueError, "256 does not fit in UInt[8]", "wider type"),  # here
    (lambda: U8(1) + -1, ValueError, "-1 does not fit", "0 to 255"),  # here
    (lambda: U8(1) == 256, ValueError, "256 does not fit", "0 to 255"),  # here
    (lambda: S8(1) * 128, ValueError, "128 does not fit", "-128 to 127"),  # here
    (lambda: U8(1) & -257, ValueError, "-257 does not fit", "mask"),  # here
    (lambda: U8(256), ValueError, "256 does not fit", "0 to 255"),  # here
    (lambda: U8(1) * 1.5, TypeError, "1.5", "Use an int"),  # here
    (lambda: U8(1) << S4(1), TypeError, "must be unsigned", "m.uint(x)"),  # here
    (lambda: U8(1) >> -1, ValueError, "shift amount", "negative"),  # here
    (lambda: U8(1)[8], IndexError, "index 8", "0 to 7"),  # here
    (lambda: U8(1)[-9], IndexError, "index -9", "0 to 7"),  # here
    (lambda: U8(1)[4:9], IndexError, "bound 9", "[0:8]"),  # here
    (lambda: U8(1)[7:4], IndexError, "backwards", "[4:8]"),  # here
    (lambda: U8(1)[S4(1)], TypeError, "must be unsigned", "m.uint(x)"),  # here
    (lambda: m.UInt(1), TypeError, "not a complete type", "m.UInt[8]"),  # here
    (lambda: m.UInt[-1], ValueError, "negative", "-1"),  # here
    (lambda: m.UInt[2.0], TypeError, "must be an int", "2.0"),  # here
    (lambda: m.UInt[U8], TypeError, "must be an int", "UInt[8]"),  # here
    (lambda: U8[2], TypeError, "already has a width", "m.Array"),  # here
    (lambda: m.UInt[10**12], m.LimitError, "65,536", "Array"),  # here
]


@pytest.mark.parametrize(("mistake", "kind", "what", "mend"), BAD, ids=[each[2] for each in BAD])
def test_a_bad_operand_is_refused_with_its_line_and_a_mend(mistake, kind, what, mend):
    with refused(kind, what, mend):
        mistake()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda x: bool(x),  # here
        lambda x: int(x),  # here
        lambda x: range(x),  # here
        lambda x: [1, 2][x],  # here
        lambda x: x in {1, 2},  # here
        lambda x: x in [1, 2],  # here
        lambda x: x[x : x + 1],  # here
        lambda x: 0 < x < 3,  # here
    ],
)
def test_a_signal_never_passes_for_a_python_value(mistake):
    with refused(TypeError, "a signal"):
        wired(mistake, x=U8)


def test_a_width_error_names_the_narrow_signal():
    with refused(m.WidthError, "cannot add UInt[8] and UInt[4]", "m.zext_to(offset, 8)"):
        wired(lambda a, offset: a + offset, a=U8, offset=U4)  # here
