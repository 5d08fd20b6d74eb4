"""Aggregates, enums, casts, and the functions that join, split and choose values."""

import enum
import operator

import pytest

import hwdsl as m
from tests.support.language import interpreted, refused, wired

U2, U4, U8, S4, S8 = m.UInt[2], m.UInt[4], m.UInt[8], m.SInt[4], m.SInt[8]


class Point(m.Product):
    x = U4
    y = S4


class Color(m.Enum):
    RED = 0
    GREEN = 1
    BLUE = 5


def shown(value):
    return type(value), value.to_python()


def test_equal_spellings_give_one_type():
    assert m.Array[2, U8] is m.Array[2, m.UInt[8]] and m.Array[4, m.Bit] is m.Bits[4]
    assert m.Tuple[U8, m.Bit] is m.Tuple[U8, m.Bit]
    assert m.AnonProduct[{"a": U8}] is m.AnonProduct[{"a": U8}]
    assert m.AnonProduct[{"a": U8, "b": U4}] is not m.AnonProduct[{"b": U4, "a": U8}]


def test_types_know_their_size():
    types = m.Bit, m.Clock, m.Bits[0], Point, Color, m.Array[3, Point], m.Tuple[Color, U8], m.In(U8)
    assert [T.flat_length() for T in types] == [1, 1, 0, 8, 3, 24, 11, 8]
    assert (len(m.Array[3, U8]), m.Array[3, U8].T, U8.N) == (3, U8, 8)


def test_a_product_has_three_spellings_and_inherits_fields():
    class Annotated(m.Product):
        x: U4
        y: "m.SInt[4]"

    class Longer(Point):
        z = m.Bit

    made = m.Product.from_fields("Made", {"x": U4, "y": S4})
    assert Point.field_dict == Annotated.field_dict == made.field_dict == {"x": U4, "y": S4}
    assert Longer(1, -2, z=1).to_python() == {"x": 1, "y": -2, "z": 1}


def test_a_product_with_a_default_for_every_field_needs_no_argument():
    class Entry(m.Product):
        valid: m.Bit = 1
        age: U4 = 3

    assert Entry().to_python() == {"valid": 1, "age": 3}


def test_one_product_cannot_mix_two_spellings():
    with refused(m.KindError, "mixes `low = T` with `high: T`"):

        class Mixed(m.Product):  # here
            low = U4
            high: U4 = 0


def test_fields_are_read_by_name_or_position():
    point = Point(y=-2, x=1)
    assert [int(each) for each in (point.x, point["y"], point[0], *point)] == [1, -2, 1, 1, -2]
    assert shown(m.tuple_([U4(1), point])[-1].y) == (S4, -2)


def test_the_first_argument_or_field_is_in_the_low_bits():
    assert shown(m.concat(U4(1), U4(2))) == (U8, 0x21)
    assert shown(m.concat(m.Bit(1), S4(-1), U4(0))) == (m.Bits[9], 0x1F)
    assert shown(m.as_bits(Point(1, -2))) == (m.Bits[8], 0xE1)
    assert int(m.as_bits(m.array([U4(1), 2, 3]))) == 0x321


def test_from_bits_undoes_as_bits():
    T = m.Tuple[m.Array[2, Point], m.Bits[0], Color]
    value = m.from_bits(T, 0x5_F3_E1)
    assert value.to_python() == ([{"x": 1, "y": -2}, {"x": 3, "y": -1}], 0, 5)
    assert value[2] is Color.BLUE and int(m.as_bits(value)) == 0x5_F3_E1


def test_extension_adds_bits_or_gives_a_total():
    assert shown(m.zext(S4(-1), 4)) == shown(m.zext_to(S4(-1), 8)) == (S8, 15)
    assert shown(m.sext(S4(-1), 4)) == shown(m.sext_to(S4(-1), 8)) == (S8, -1)
    assert shown(m.sext(U4(8), 4)) == (U8, 0xF8)
    assert shown(m.zext(U4(8), 0)) == (U4, 8)


def test_casts_keep_the_bits():
    assert shown(m.sint(U4(15))) == (S4, -1) and shown(m.uint(S4(-1))) == (U4, 15)
    assert shown(m.sint(U4(15), 8)) == (S8, -1) and shown(m.uint(S4(-1), 8)) == (U8, 15)
    assert shown(m.bits(5, 4)) == (m.Bits[4], 5) and shown(m.bits([1, 1, 0])) == (m.Bits[3], 3)
    assert shown(m.uint(5)) == (m.UInt[3], 5) and shown(m.sint(-8)) == (S4, -8)
    assert shown(m.bit(U4(1)[:1])) == (m.Bit, 1) and shown(m.uint(Color.BLUE)) == (m.UInt[3], 5)
    casts = m.enable, m.clock, m.reset
    assert [type(cast(m.Bit(1))) for cast in casts] == [m.Enable, m.Clock, m.Reset]


def test_an_inverted_reset_has_the_other_polarity():
    assert type(~m.Reset(1)) is m.ResetN and type(~m.AsyncResetN(1)) is m.AsyncReset


def test_aggregates_are_built_from_values():
    assert shown(m.array([1, U4(2)])) == (m.Array[2, U4], [1, 2])
    assert shown(m.tuple_([U4(1), True])) == (m.Tuple[U4, m.Bit], (1, 1))
    assert shown(m.product(a=U4(1))) == (m.AnonProduct[{"a": U4}], {"a": 1})
    assert shown(m.repeat(m.Bit(1), 3)) == (m.Bits[3], 7)
    assert shown(m.repeat(U4(2), 2)) == (m.Array[2, U4], [2, 2])
    row = m.Array[3, U4]([1, 2, 3])
    assert m.concat(row[1:], row[::-1]).to_python() == [2, 3, 3, 2, 1]


def test_aggregates_compare_field_by_field():
    def results(p):
        return {"O0": p == Point(1, -2), "O1": p != {"x": 1, "y": 0}}

    sim = interpreted(wired(results, p=Point))
    assert [sim({"x": x, "y": y}) for x, y in [(1, -2), (1, 0), (0, -2)]] == [
        (1, 1),
        (0, 0),
        (0, 1),
    ]


def test_setting_a_part_gives_a_new_value():
    x, row = U8(0), m.Array[2, U4]([1, 2])
    assert shown(m.set_index(x, 1, 3)) == (U8, 8) and shown(m.set_slice(x, 5, 2, 3)) == (U8, 20)
    assert m.set_index(row, 9, -1).to_python() == [1, 9]
    assert (int(x), row.to_python(), int(m.get_slice(U8(0xAB), 4, 4))) == (0, [1, 2], 0xA)


def test_an_array_at_a_signal_index_reads_zero_and_drops_writes_out_of_range():
    def results(row, i):
        return {"O0": row[i], "O1": m.set_index(row, Point(7, 7), i)}

    sim = interpreted(wired(results, row=m.Array[3, Point], i=m.UInt[3]))
    row = [{"x": n + 1, "y": -n} for n in range(3)]
    for i in range(8):
        changed = [{"x": 7, "y": 7} if n == i else each for n, each in enumerate(row)]
        assert sim(row, i) == (row[i] if i < 3 else {"x": 0, "y": 0}, changed)


@pytest.mark.parametrize("count", range(1, 10))
def test_mux_and_list_lookup_pick_by_position(count):
    options = [U8(10 + n) for n in range(count)]

    def results(s):
        return {"O0": m.mux(options, s), "O1": m.list_lookup(options, s, default=99)}

    sim = interpreted(wired(results, s=U4))
    assert [sim(s) for s in range(16)] == [
        (10 + s, 10 + s) if s < count else (0, 99) for s in range(16)
    ]


def test_a_zero_select_picks_the_first_option_and_the_else_value():
    def results(s):
        low, high = m.mux([(U4(1), U4(2)), (U4(3), U4(4))], s)
        return {"O0": m.mux([U4(1), 2], s), "O1": s.ite(U4(1), 2), "O2": m.concat(low, high)}

    sim = interpreted(wired(results, s=m.Bit))
    assert [sim(0), sim(1)] == [(1, 2, 0x21), (2, 1, 0x43)]


def test_dict_lookup_takes_the_first_key_that_matches():
    table = {5: U8(1), m.BitPattern("b1?1"): 2, m.BitPattern("b?_1?"): 3}
    sim = interpreted(wired(lambda s: {"O": m.dict_lookup(table, s, 9)}, s=m.UInt[3]))
    assert [sim(s) for s in range(8)] == [9, 9, 3, 3, 9, 1, 3, 2]


def test_enums_choose_in_tables_and_are_chosen():
    def results(c, s):
        return {
            "O0": m.dict_lookup({Color.GREEN: U4(3), Color.BLUE: U4(4)}, c),
            "O1": s.ite(Color.BLUE, c),
            "O2": c != Color.RED,
        }

    sim = interpreted(wired(results, c=Color, s=m.Bit))
    assert [sim("RED", 1), sim("GREEN", 0), sim("BLUE", 0)] == [(0, 5, 0), (3, 1, 1), (4, 5, 1)]


def test_a_bit_pattern_ignores_its_question_marks():
    pattern = m.BitPattern("b1??0")
    sim = interpreted(wired(lambda x: {"O0": x == pattern, "O1": pattern != x}, x=U4))
    assert [sim(x) for x in range(16)] == [(x & 9 == 8, x & 9 != 8) for x in range(16)]


def test_reduce_folds_bits_or_elements():
    functions = operator.and_, operator.or_, operator.xor
    assert [int(m.reduce(each, U4(0b0111))) for each in functions] == [0, 1, 1]
    assert shown(m.reduce(operator.add, m.array([U4(9), 9, 1]))) == (U4, 3)


def test_clog2_counts_the_bits_of_an_index():
    assert [m.clog2(n) for n in (1, 2, 3, 4, 5, 2**64, 2**64 + 1)] == [0, 1, 2, 2, 3, 64, 65]
    assert m.bitutils.clog2(9) == 4


def test_enum_members_are_single_objects_and_auto_counts_from_zero():
    class Step(m.Enum):
        FIRST = enum.auto()
        SECOND = enum.auto()

    assert [int(each) for each in Step] == [0, 1] and len(Color) == 3
    assert Color(5) is Color.BLUE and repr(Color.BLUE) == "Color.BLUE"


class Other(m.Enum):
    A = 4


ROW = m.Array[2, U4]([1, 2])
BAD = [
    (lambda: Point(1), TypeError, "no value for y"),  # here
    (lambda: Point(1, 2, 3), TypeError, "Its fields: x, y"),  # here
    (lambda: Point(x=1, z=2), TypeError, "no field 'z'"),  # here
    (lambda: Point(1, 2).xx, AttributeError, "Did you mean 'x'?"),  # here
    (lambda: setattr(Point(1, 2), "x", 3), TypeError, "only in rewritten code"),  # here
    (lambda: operator.setitem(U8(0), 1, 1), TypeError, "m.set_index"),  # here
    (lambda: bool(Point(1, 2)), TypeError, "Test one of its fields"),  # here
    (lambda: m.Array[2, U4]([1, 2, 3]), m.WidthError, "2 fields, not 3"),  # here
    (lambda: ROW[2], IndexError, "0 to 1"),  # here
    (lambda: m.Array[2], TypeError, "m.Array[4, m.UInt[8]]"),  # here
    (lambda: m.Array[2, int], TypeError, "expected a hardware type"),  # here
    (lambda: m.Array[10**9, U8], m.LimitError, "Use a Memory"),  # here
    (lambda: m.array([U4(1), U8(1)]), m.WidthError, "UInt[4], not UInt[8]"),  # here
    (lambda: Color(2), ValueError, "not the code of a member"),  # here
    (lambda: Color.RED == Other.A, TypeError, "expected Color, not Other"),  # here
    (lambda: m.concat(U4(1), 3), TypeError, "3 has no width"),  # here
    (lambda: m.zext_to(U8(1), 4), m.WidthError, "x[:4]"),  # here
    (lambda: m.zext(U8(1), -1), ValueError, "negative"),  # here
    (lambda: m.from_bits(Point, U4(0)), m.WidthError, "m.zext_to(x, 8)"),  # here
    (lambda: m.bit(U4(1)), m.WidthError, "expected Bit, not UInt[4]"),  # here
    (lambda: m.mux([U8(1), S8(1)], m.Bit(0)), TypeError, "cast it"),  # here
    (lambda: m.mux([U8(1), 256], m.Bit(0)), ValueError, "256 does not fit"),  # here
    (lambda: m.mux([U8(1)], 1), IndexError, "index 1"),  # here
    (lambda: m.get_slice(U8(1), 6, 4), IndexError, "out of range"),  # here
    (lambda: m.BitPattern("b12"), ValueError, "b10??_01"),  # here
    (lambda: U8(1) == m.BitPattern("b1?"), m.WidthError, "UInt[8]"),  # here
]


@pytest.mark.parametrize(("mistake", "kind", "words"), BAD, ids=[each[2] for each in BAD])
def test_a_bad_value_is_refused_with_its_line(mistake, kind, words):
    with refused(kind, words):
        mistake()


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: m.mux(3, m.Bit(0)),  # here
        lambda: m.array(U4),  # here
        lambda: m.dict_lookup([U4(1)], U2(0)),  # here
        lambda: m.tuple_([U4(1)])["x"],  # here
        lambda: Color.RED < Color.BLUE,  # here
        lambda: Color.RED + 1,  # here
        lambda: ROW + 1,  # here
        lambda: m.Bit(1)[0],  # here
    ],
    ids=["mux", "array", "dict_lookup", "tuple key", "enum <", "enum +", "array +", "bit index"],
)
def test_the_wrong_kind_of_thing_is_a_hardware_error(mistake):
    with refused(TypeError):
        mistake()


def test_a_slice_cannot_start_below_zero():
    with refused(m.HardwareError):
        m.set_slice(U8(0), 3, -3, 2)  # here
