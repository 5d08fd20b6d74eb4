"""The many ways in which a call comes to an `is` or an `isinstance` on a signal."""

import dataclasses
import enum
import functools
import numbers
import types

import pytest

import hwdsl as m
from tests.combinational.checks import like_python, simulate


class Op(m.Enum):
    ADD = 0
    LOAD = 1

    def is_load(self):
        return self is Op.LOAD

    @classmethod
    def loads(cls, bits):
        return cls(bits) is cls.LOAD


class Inst(m.Product):
    op = Op


class Size(enum.Enum):
    BYTE = 0
    WORD = 1


class Info:
    @staticmethod
    def of_word(word):
        return Op(word) is Op.LOAD


isa = types.ModuleType("isa")
isa.Info = Info


@dataclasses.dataclass
class Uop:
    op: Op
    notes: list = dataclasses.field(default_factory=list)

    @functools.cached_property
    def is_load(self):
        return self.op is Op.LOAD


@dataclasses.dataclass
class Checked:
    op: Op

    def __post_init__(self):
        self.is_load = self.op is Op.LOAD


class Request:
    def __init__(self, op, size=Size.WORD):
        self.op, self.bytes = op, 4 if size is Size.WORD else 1


class Fixed:
    def __init__(self, raw):
        self.raw = raw

    def __add__(self, other):
        return Fixed(self.raw + (other if isinstance(other, int) else other.raw))


def by_method(inst):
    return inst.op.is_load()


def by_module(word):
    return isa.Info.of_word(word)


def is_true(bit):
    return bit is True


def is_same(op, which):
    return op is which


def if_a_number(x):
    return x if isinstance(x, numbers.Number) else 0


@functools.singledispatch
def if_an_int(x):
    return 0


if_an_int.register(int, lambda x: x)
is_load = functools.partial(is_same, which=Op.LOAD)


def circuit(function):
    return m.combinational2(function, annotations={"w": m.UInt[1], "inst": Inst, "return": m.Bit})


@pytest.mark.parametrize(
    "function",
    [
        lambda w, inst: by_method(inst),
        lambda w, inst: by_module(w),
        lambda w, inst: Op.loads(w),
        lambda w, inst: is_true(w[0]),
        lambda w, inst: is_load(inst.op),
        lambda w, inst: Uop(inst.op).op == Op.LOAD,
        lambda w, inst: (Request(inst.op).bytes == 4) & w[0],
        lambda w, inst: Uop(inst.op).is_load,
        lambda w, inst: dataclasses.replace(Checked(Op.ADD), op=inst.op).is_load,
    ],
)
def test_the_answer_follows_the_signal(function):
    sim = simulate(circuit(function))
    assert [sim(w=code, inst={"op": code}) for code in (0, 1)] == [0, 1]


@like_python
def test_an_exact_int_is_an_int(i):
    return if_a_number(int(i)) + 4 * if_an_int(int(i)) + 16 * (Fixed(int(i)) + Fixed(1)).raw


@like_python
def test_is_in_a_generator(a):
    def loads(ops):
        yield from (op is Op.LOAD for op in ops)

    return any(loads([Op.LOAD if a else Op.ADD]))


class Control(m.Product):
    loads: m.Bit

    def __new__(cls, op):
        return super().__new__(cls, op is Op.LOAD)


def test_a_products_own_constructor_is_rewritten():
    sim = simulate(circuit(lambda w, inst: Control(inst.op).loads))
    assert [sim(inst={"op": code}) for code in (0, 1)] == [0, 1]
