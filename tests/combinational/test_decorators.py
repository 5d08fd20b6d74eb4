"""`sequential2` and `combinational2`, and the options that they share with `Generator2`."""

from __future__ import annotations

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, check_error, ports, simulate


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


class Holder:
    def __init__(self, items):
        self.items = items

    def first(self):
        return self.items[0]


def call(function):
    return function()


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
    assert m.to_verilog(top).count("module top_distance ") == 1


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
