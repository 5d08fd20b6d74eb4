"""A circuit's ports, from annotations, `self.io` or `add_sequential_call`."""

from __future__ import annotations

import typing

import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.combinational.checks import Byte, check_error, ports, simulate


class AddK(m.Generator2):
    def __init__(self, k=1):
        self.k = k

    def __call__(self, x: Byte) -> Byte:
        return x + self.k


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


def test_a_call_that_takes_any_number_of_arguments_is_refused():
    class Starred(m.Generator2):
        def __call__(self, *bits: m.Bit) -> m.Bit:  # here
            return bits[0]

    with pytest.raises(m.HardwareError) as caught:
        Starred()
    check_error(caught.value, "Name each input")
