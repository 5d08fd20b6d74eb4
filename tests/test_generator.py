"""`Generator2`: names, subclasses and memoization."""

from __future__ import annotations

import abc
import collections
import dataclasses
import functools
import operator
import typing

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import Byte, check_error, ports, simulate


class Accumulator(m.Generator2):
    def __init__(self, width: int):
        self.total = m.Register(m.UInt[width], reset_type=m.Reset)()

    def __call__(self, x: m.UInt[width], en: m.Bit) -> m.UInt[width]:  # noqa: F821
        if en:
            self.total += x
        return self.total


class AddK(m.Generator2):
    def __init__(self, k=1):
        self.k = k

    def __call__(self, x: Byte) -> Byte:
        return x + self.k


class Takes(m.Generator2):
    """Gives the number that `read` finds in any argument."""

    def __init__(self, item, read=lambda item: 0):
        self.number = read(item)

    def __call__(self) -> Byte:
        return self.number


def test_one_call_is_one_cycle():
    sim = simulate(Accumulator(8))
    assert [sim(x=200, en=1), sim(x=100, en=1), sim(x=9, en=0)] == [200, 44, 44]


def test_generator_is_another_name_for_it():
    assert m.Generator is m.Generator2


def test_it_gains_a_clock_and_a_reset_only_if_something_needs_them():
    assert ports(AddK()) == ["x", "O"]
    assert ports(Accumulator(8)) == ["x", "en", "O", "CLK", "RESET"]


def test_the_name_of_a_circuit_is_that_of_its_verilog_module():
    class Named(AddK):
        def __init__(self, k):
            super().__init__(k)
            self.name = f"add_{k}"

    for circuit, name in ((AddK(3), "AddK"), (Named(3), "add_3")):
        assert circuit.name == name
        assert f"module {name} " in m.to_verilog(circuit)


def test_instances_are_named_by_their_attribute_or_as_given():
    class Top(m.Generator2):
        def __init__(self):
            self.first, self.second = Accumulator(8)(), Accumulator(8)(name="given")

        def __call__(self, x: Byte) -> Byte:
            return self.second(self.first(x, 1) + 1, en=1)

    sim = simulate(Top())
    sim(x=5)
    assert (sim.peek("first.total"), sim.peek("given.total")) == (5, 6)


def test_a_subclass_calls_its_base():
    class Saturating(Accumulator):
        def __init__(self, bits, top):
            super().__init__(bits * 2)
            self.top = top

        def __call__(self, x: m.UInt[2 * bits]) -> m.UInt[width]:  # noqa: F821
            return min(super().__call__(x, self.total < self.top), self.top)

    sim = simulate(Saturating(4, 10))
    assert [sim(x=6) for _ in range(3)] == [6, 10, 10]
    assert sim.peek("total") == 12


def test_an_inherited_call_sees_the_arguments_of_its_own_init():
    class Doubled(Accumulator):
        def __init__(self, width):
            super().__init__(2 * width)

    assert simulate(Doubled(4))(x=200, en=1) == 200


def test_a_subclass_overrides_a_helper_and_inherits_keywords():
    class Clipping:
        def step(self, x):
            return 3 if x > 3 else x

    class Base(m.Generator2, reset_type=m.ResetN):
        def __init__(self):
            self.r = m.Register(Byte)()

        def step(self, x):
            return x

        def __call__(self, x: Byte) -> Byte:
            self.r += self.step(x)
            return self.r

    class Clipped(Clipping, Base):
        pass

    assert [simulate(each())(x=9) for each in (Base, Clipped)] == [9, 3]
    assert ports(Clipped())[-1] == "RESETN"
    assert isinstance(Clipped(), Base) and not isinstance(Base(), Clipped)


def test_a_generator_may_be_a_dataclass():
    @dataclasses.dataclass
    class Design(m.Generator2):
        width: int
        k: int = 1

        def __call__(self, x: m.UInt[width]) -> m.UInt[self.width]:  # noqa: F821
            return x + self.k

    assert simulate(Design(4, k=2))(x=15) == 1


def test_a_generator_may_be_an_abstract_base_class():
    class Base(m.Generator2, abc.ABC):
        @abc.abstractmethod
        def step(self, x): ...

        def __call__(self, x: Byte) -> Byte:
            return self.step(x)

    class Design(Base):
        def step(self, x):
            return x + 1

    assert simulate(Design())(x=1) == 2


def test_a_generator_may_be_generic():
    class Design(AddK, typing.Generic[typing.AnyStr]):
        pass

    assert simulate(Design(2))(x=1) == 3


def test_equal_arguments_give_one_circuit_however_they_are_passed():
    assert AddK(1) is AddK(k=1) is AddK()


def test_another_argument_gives_another_circuit():
    assert [simulate(AddK(k))(x=10) for k in (1, 2)] == [11, 12]


def test_equal_arguments_of_other_types_give_other_circuits():
    items = [1, True, 1.0, "1", Byte(1), m.SInt[8](1), [1], (1,), [True], {1}, np.array([1])]
    items += [np.array([1.0]), np.array([[1]]), {1: 1}, 0.0, -0.0, Byte, m.Bits[8], range(1)]
    assert len({id(Takes(item)) for item in items}) == len(items)


@dataclasses.dataclass
class Settings:
    taps: list


@pytest.mark.parametrize(
    "make",
    [
        lambda n: [1, [n]],
        lambda n: {"taps": (n, {2})},
        lambda n: np.array([[1, n]]),
        lambda n: Settings([n]),
        lambda n: Byte(n),
        lambda n: bytearray([n]),
    ],
)
def test_arguments_count_by_content(make):
    assert Takes(make(1)) is Takes(make(1))
    assert Takes(make(1)) is not Takes(make(2))


class Holder:
    def __init__(self, items):
        self.items = items

    def first(self):
        return self.items[0]


def call(function):
    return function()


@pytest.mark.parametrize(
    "wrap",
    [
        lambda items: (items, lambda item: item[0]),
        lambda items: (Holder(items), Holder.first),
        lambda items: (lambda: items[0], call),
        lambda items: (lambda held=items: held[0], call),
        lambda items: (Holder(items).first, call),
        lambda items: (functools.partial(max, items), call),
    ],
    ids=["list", "object", "closure", "default", "method", "partial"],
)
def test_an_argument_that_has_changed_since_gives_a_new_circuit(wrap):
    items = [1]
    arguments = wrap(items)
    assert simulate(Takes(*arguments))() == 1
    items[0] = 2
    assert simulate(Takes(*arguments))() == 2


def test_starred_arguments_count_too():
    class Design(m.Generator2):
        def __init__(self, *taps, **named):
            self.number = sum(taps) + named["u"] - named["v"]

        def __call__(self) -> Byte:
            return self.number

    assert Design(1, 2, u=4, v=1) is Design(1, 2, u=4, v=1)
    assert simulate(Design(1, 3, u=4, v=1))() == 7


def test_the_order_of_keywords_counts_where_init_can_see_it():
    class Design(m.Generator2):
        def __init__(self, **fields):
            self.io = m.IO(**{name: m.In(T) for name, T in fields.items()}, O=m.Out(m.Bit))
            self.io.O @= 0

    assert ports(Design(a=m.Bit, b=Byte)) == ["a", "b", "O"]
    assert ports(Design(b=Byte, a=m.Bit)) == ["b", "a", "O"]


def test_wrong_arguments_name_the_call():
    with pytest.raises(m.KindError) as caught:
        Accumulator(widht=8)  # here
    check_error(caught.value, "Accumulator", "width")


def test_a_failed_build_leaves_nothing_behind():
    for _ in range(2):
        with pytest.raises(m.RangeError):
            AddK(256)
    assert simulate(AddK(255))(x=1) == 0


class Taps(list):
    def __init__(self, shift):
        self.shift = shift


class Reading(m.Generator2):
    def __init__(self, argument, read):
        self.value = read(argument)

    def __call__(self) -> m.UInt[8]:
        return self.value


@pytest.mark.parametrize(
    ("make", "read"),
    [
        (Taps, lambda taps: taps.shift),
        (lambda n: collections.defaultdict(lambda: n), lambda table: table.default_factory()),
        (lambda n: collections.deque(maxlen=n), lambda items: items.maxlen),
        (lambda n: range(0, n, 9), lambda numbers: numbers.stop),
    ],
)
def test_containers_with_equal_items_may_differ(make, read):
    assert [m.Simulator(Reading(make(n), read), "interp")() for n in (1, 2)] == [1, 2]


def test_a_change_behind_a_class_or_a_method_gives_another_circuit():
    class Settings:
        width = 0

    table, settings, get_width = {}, Settings(), operator.attrgetter("width")
    cases = [(Settings, get_width), (settings, get_width), (table.get, lambda get: get("width"))]
    for width in (1, 2):
        Settings.width = table["width"] = width
        assert [m.Simulator(Reading(*case), "interp")() for case in cases] == [width] * 3
    assert Reading(Settings, get_width) is Reading(Settings, get_width)
