"""Defining circuits: `Generator2`, `sequential2` and `combinational2`; ports; memoization."""

from __future__ import annotations

import abc
import dataclasses
import functools
import typing

import numpy as np
import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.combinational.checks import Byte, check_error, simulate


def ports(circuit):
    return [port.name for port in module_of(circuit).ports]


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


# Ports


def test_deferred_annotations_see_arguments_self_and_the_names_around():
    Around = m.UInt[3]

    class Design(m.Generator2):
        Inside = m.UInt[4]

        def __init__(self, width, extra=1):
            self.T = m.SInt[width + extra]

        def __call__(self, a: m.UInt[width], b: self.T, c: Around, d: Inside) -> m.Bits[extra]:  # noqa: F821
            return 0

    assert [port.shape.width for port in module_of(Design(5)).ports] == [5, 6, 3, 4, 1]


def test_an_annotation_with_an_unknown_name_names_the_definition():
    class Design(m.Generator2):
        def __call__(self, a: m.UInt[width]) -> m.Bit:  # noqa: F821  # here
            return 0

    with pytest.raises(m.UnknownNameError) as caught:
        Design()
    check_error(caught.value, "'width' is not defined", "__init__'s arguments")


@pytest.mark.parametrize(
    ("annotations", "phrase"),
    [({}, "a has no type"), ({"a": int}, "expected a hardware type"), ({"a": m.UInt}, "complete")],
)
def test_an_input_needs_a_hardware_type(annotations, phrase):
    class Design(m.Generator2, annotations=annotations):
        def __call__(self, a):  # here
            return a

    with pytest.raises(m.KindError) as caught:
        Design()
    check_error(caught.value, phrase)


def test_results_are_named_o_or_numbered():
    class Design(m.Generator2):
        def __init__(self, results):
            pass

        def __call__(self, a: m.Bit, *, x: Byte) -> results:
            return x, a

    for results in ((Byte, m.Bit), tuple[Byte, m.Bit], typing.Tuple[Byte, m.Bit]):  # noqa: UP006
        assert ports(Design(results)) == ["a", "x", "O0", "O1"]
        assert simulate(Design(results))(a=1, x=9) == (9, 1)
    assert ports(Design(m.Tuple[Byte, m.Bit])) == ["a", "x", "O_0", "O_1"]


def test_a_call_may_have_no_result_or_no_annotation_of_it():
    class Silent(m.Generator2):
        def __init__(self):
            self.r = m.Register(Byte)()

        def __call__(self, x: Byte) -> None:
            if x == 0:
                return
            self.r = x

    class Inferred(m.Generator2):
        def __call__(self, a: m.Bit, x: Byte):
            if a:
                return 3, a
            return x, x == 2

    sim = simulate(Silent())
    assert (sim(x=4), sim(x=0), sim.peek("r")) == (None, None, 4)
    assert [simulate(Inferred())(a=a, x=2) for a in (0, 1)] == [(2, 1), (3, 1)]


def test_the_wrong_number_of_results_names_the_return():
    class Design(m.Generator2):
        def __call__(self, a: m.Bit) -> (m.Bit, m.Bit):
            return a, a, a  # here

    with pytest.raises(m.KindError) as caught:
        Design()
    check_error(caught.value, "3 values, for 2 outputs")


def test_an_int_result_with_no_annotation_names_the_function():
    class Design(m.Generator2):
        def __call__(self, a: m.Bit):  # here
            return 3 if a else 5  # here

    with pytest.raises(m.HardwareError) as caught:
        Design()
    check_error(caught.value)


def test_results_of_two_types_with_no_annotation_name_the_function():
    class Design(m.Generator2):
        def __call__(self, a: m.Bit, x: Byte):  # here
            if a:
                return x[:4]  # here
            return x  # here

    with pytest.raises(m.KindError) as caught:
        Design()
    check_error(caught.value, "UInt[4]", "UInt[8]")


def test_aggregates_flatten():
    class Point(m.Product):
        x = m.Bit

    class Design(m.Generator2):
        def __call__(self, p: Point, t: m.Tuple[m.Bit, m.Bit], arr: m.Array[2, Byte]) -> Point:
            return p

    assert ports(Design()) == ["p_x", "t_0", "t_1", "arr_0", "arr_1", "O_x"]


def test_io_binds_arguments_by_name_and_results_in_order():
    class Design(m.Generator2):
        def __init__(self):
            self.io = m.IO(
                x=m.In(Byte), y=m.In(Byte), total=m.Out(Byte), copy=m.Out(Byte), less=m.Out(m.Bit)
            )
            self.io.copy @= self.io.x

        def __call__(self, y, x):
            return x + y, x < y

    sim = simulate(Design())
    sim.poke(x=1, y=2)
    assert ports(Design()) == ["x", "y", "total", "copy", "less"]
    assert [sim.peek(name) for name in ("total", "copy", "less")] == [3, 1, 1]


def test_a_call_may_wire_an_output_in_each_arm():
    class Design(m.Generator2):
        def __init__(self):
            self.io = m.IO(a=m.In(m.Bit), side=m.Out(Byte), O=m.Out(Byte))

        def __call__(self, a):
            if a:
                self.io.side @= 1
                return 10
            self.io.side @= 2
            return 20

    sim = simulate(Design())
    assert [(sim.poke(a=a), sim.peek("side"), sim.peek("O"))[1:] for a in (0, 1)] == [
        (2, 20),
        (1, 10),
    ]


def test_a_result_returned_before_another_output_is_wired():
    class Design(m.Generator2):
        def __init__(self):
            self.io = m.IO(a=m.In(m.Bit), side=m.Out(Byte), O=m.Out(Byte))

        def __call__(self, a):
            if a:  # here
                return 10  # here
            self.io.side @= 2  # here
            return 20

    with pytest.raises(m.HardwareError) as caught:
        Design()
    check_error(caught.value)


def test_an_argument_that_io_lacks_is_refused():
    class Design(m.Generator2):
        def __init__(self):
            self.io = m.IO(data=m.In(Byte), O=m.Out(Byte))

        def __call__(self, date):  # here
            return date

    with pytest.raises(m.UnknownNameError) as caught:
        Design()
    check_error(caught.value, "no input 'date'", "Did you mean 'data'?")


def test_an_annotation_that_contradicts_io_is_refused():
    class Design(m.Generator2):
        def __init__(self):
            self.io = m.IO(x=m.In(Byte), O=m.Out(m.Bit))  # here

        def __call__(self, x: m.SInt[8]):  # here
            return x < 0

    with pytest.raises(m.HardwareError) as caught:
        Design()
    check_error(caught.value, "SInt[8]", "UInt[8]")


def test_a_sequential_call_appends_its_ports():
    class Design(m.Generator2):
        def __init__(self, width):
            self.io = m.IO(seen=m.Out(m.UInt[width]))
            self.last = m.Register(m.UInt[width])()
            count = m.Register(m.UInt[width])()
            self.io.seen @= count.O

            def step(x: m.UInt[width], en: m.Bit) -> m.UInt[width]:
                nonlocal count
                before = self.last
                if en:
                    self.last, count = x, count + 1
                return before

            self.add_sequential_call(step)

    sim = simulate(Design(4))
    assert ports(Design(4)) == ["seen", "x", "en", "out", "CLK"]
    assert [sim(x=7, en=1), sim(x=8, en=0), sim(x=9, en=1)] == [(0, 0), (1, 7), (1, 7)]


def test_a_sequential_call_takes_self_and_names_its_output():
    class Design(m.Generator2):
        def __init__(self):
            self.r = m.Register(Byte)()

            def step(self, x: Byte) -> Byte:
                return self.r(x)

            self.add_sequential_call(step, output_name="late")

    sim = simulate(Design())
    assert ports(Design()) == ["x", "late", "CLK"]
    assert [sim(x=3), sim(x=4)] == [0, 3]


def test_with_no_call_init_or_a_class_body_wires_the_circuit():
    class Wired(m.Generator2):
        def __init__(self, k):
            self.io = io = m.IO(I=m.In(Byte), O=m.Out(Byte))
            io.O @= AddK(k)()(io.I)

    class Top(m.Circuit):
        io = m.IO(I=m.In(Byte), O=m.Out(Byte))
        io.O @= Wired(2)()(Wired(3)()(io.I))

    assert simulate(Top)(I=1) == 6


def test_an_unwired_clock_among_several_is_an_error():
    class Design(m.Generator2):
        def __init__(self):
            self.io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock))
            self.r = m.Register(Byte)()  # here

        def __call__(self, x: Byte) -> Byte:
            return self.r(x)

    with pytest.raises(m.WiringError) as caught:
        Design()
    check_error(caught.value, "A", "B")


def test_a_default_argument_drives_an_input_that_a_call_leaves_out():
    class Step(m.Generator2):
        def __call__(self, x: Byte, by: Byte = 2) -> Byte:
            return x + by

    class Top(m.Generator2):
        def __init__(self):
            self.step = Step()()

        def __call__(self, a: m.Bit, x: Byte) -> Byte:
            return self.step(x) if a else self.step(x, by=5)

    assert [simulate(Top())(a=a, x=1) for a in (0, 1)] == [6, 3]


def test_a_call_that_yields_or_takes_any_number_of_arguments_is_refused():
    class Yields(m.Generator2):
        def __call__(self, a: m.Bit) -> m.Bit:  # here
            yield a

    class Starred(m.Generator2):
        def __call__(self, *bits: m.Bit) -> m.Bit:  # here
            return bits[0]

    for generator, mend in ((Yields, "One call is one cycle"), (Starred, "Name each input")):
        with pytest.raises(m.HardwareError) as caught:
            generator()
        check_error(caught.value, mend)


# Options


@pytest.mark.parametrize(
    ("reset_type", "port"),
    [
        (m.Reset, "RESET"),
        (m.ResetN, "RESETN"),
        (m.AsyncReset, "ASYNCRESET"),
        (m.AsyncResetN, "ASYNCRESETN"),
    ],
)
def test_a_reset_reaches_every_register_that_does_not_say_otherwise(reset_type, port):
    def made_elsewhere():
        return m.Register(Byte, init=2)()

    class Inner(m.Generator2):
        def __init__(self):
            self.r = m.Register(Byte, init=4)()

        def __call__(self, x: Byte) -> Byte:
            return self.r(x)

    class Design(m.Generator2, reset_type=reset_type, has_enable=True):
        def __init__(self):
            self.parts = [
                m.Register(Byte, init=1)(),
                made_elsewhere(),
                m.Register(Byte, init=3, reset_type=None)(),
                Inner()(),
            ]

        def __call__(self, x: Byte) -> m.Array[4, Byte]:
            return [part(x) for part in self.parts]

    assert ports(Design())[-3:] == ["CLK", "CE", port]
    sim = simulate(Design())
    assert [sim(x=9, CE=0), sim(x=9, CE=1), sim(CE=1)] == [[1, 2, 3, 4]] * 2 + [[9] * 4]
    sim.reset()
    assert sim.peek("O") == [1, 2, 9, 4]


@pytest.mark.parametrize(("priority", "expected"), [(True, 0), (False, 9)])
def test_without_priority_a_reset_needs_the_enable(priority, expected):
    @m.sequential2(reset_type=m.Reset, has_enable=True, reset_priority=priority)
    class Design:
        def __init__(self):
            self.r = m.Register(Byte)()

        def __call__(self, x: Byte) -> Byte:
            return self.r(x)

    sim = simulate(Design)
    sim(x=9, CE=1)
    sim(CE=0, RESET=1)
    assert sim.peek("O") == expected


def test_annotations_and_output_port_names_are_options():
    options = {
        "annotations": {"x": Byte, "return": (Byte, m.Bit)},
        "output_port_names": ["half", "odd"],
    }

    class Generated(m.Generator2, **options):
        def __call__(self, x):
            return x >> 1, x[0]

    @m.sequential2(**options)
    class Decorated:
        def __call__(self, x):
            return x >> 1, x[0]

    function = m.combinational2(lambda x: (x >> 1, x[0]), **options)
    for circuit in (Generated(), Decorated, function):
        assert ports(circuit)[:3] == ["x", "half", "odd"]
        assert simulate(circuit)(x=7) == (3, 1)


def test_a_misspelt_class_keyword_is_refused():
    with pytest.raises(m.KindError) as caught:

        class Design(m.Generator2, reset_typ=m.Reset):  # here
            pass

    check_error(caught.value, "Did you mean 'reset_type'?")


def test_a_reset_type_that_is_no_reset_is_refused():
    with pytest.raises(m.KindError, match="reset"):

        @m.sequential2(reset_type=True)
        class Design:
            def __call__(self, x: Byte) -> Byte:
                return x


# Subclasses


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


# Memoization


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


# sequential2 and combinational2


def test_sequential2_always_has_a_clock_and_needs_no_parentheses():
    class Plain:
        def __call__(self, x: Byte) -> Byte:
            return x

    assert ports(m.sequential2(Plain)) == ports(m.sequential2()(Plain)) == ["x", "O", "CLK"]
    assert Plain.__mro__ == (Plain, object) and type(Plain) is type
    assert Plain()(3) == 3


def test_a_sequential2_class_is_instantiated_and_subclassed():
    @m.sequential2
    class Counter:
        def __init__(self):
            self.count = m.Register(Byte)()

        def __call__(self, en: m.Bit) -> Byte:
            if en:
                self.count += 1
            return self.count

    @m.sequential2
    class Twice(Counter):
        def __init__(self):
            super().__init__()
            self.inner = Counter()

        def __call__(self, en: m.Bit) -> Byte:
            super().__call__(en)
            return super().__call__(en) * 16 + self.inner(not en)

    sim = simulate(Twice)
    assert [sim(en=1), sim(en=0)] == [32, 33]


def test_a_sequential2_class_with_parameters_is_a_generator():
    @m.sequential2
    class Add:
        def __init__(self, width, k=1):
            self.k = k

        def __call__(self, x: m.UInt[width]) -> m.UInt[width]:  # noqa: F821
            return x + self.k

    assert Add(4) is Add(width=4, k=1)
    assert simulate(Add(4, 2))(x=15) == 1


def test_each_decorator_refuses_the_others_kind():
    with pytest.raises(m.KindError, match="takes combinational2"):
        m.sequential2(call)
    with pytest.raises(m.KindError, match="expected a Python function"):
        m.combinational2(Holder)


@m.combinational2()
def distance(x: Byte, y: Byte = 3) -> Byte:
    """How far apart they are."""
    return x - y if x > y else y - x


def test_combinational2_computes_on_ints_and_constants():
    assert [int(distance(9, 2)), int(distance(Byte(2), y=9)), int(distance(1))] == [7, 7, 2]
    assert distance.__doc__ == "How far apart they are."


def test_as_a_model_it_wraps_as_the_circuit_does():
    @m.combinational2
    def mean(x: Byte, y: Byte) -> Byte:
        return (x + y) >> 1

    assert int(mean(200, 100)) == simulate(mean.circuit_definition)(x=200, y=100) == 22


def test_combinational2_is_instantiated_on_signals():
    @m.combinational2
    def top(x: Byte) -> Byte:
        return distance(distance(x), y=10)

    assert simulate(top)(x=1) == int(top(1)) == 8
    assert m.to_verilog(top).count("module distance ") == 1


def test_combinational2_refuses_an_argument_that_does_not_fit():
    with pytest.raises(m.RangeError) as caught:
        distance(256)  # here
    check_error(caught.value, "256 does not fit in UInt[8]")


def test_combinational2_takes_an_int_or_none_that_a_signal_has_chosen():
    @m.combinational2
    def top(a: m.Bit, x: Byte) -> Byte:
        found = x if a else None
        return 0 if found is None else distance(found, 9 if x else 1)

    assert [simulate(top)(a=a, x=4) for a in (0, 1)] == [0, 5]
