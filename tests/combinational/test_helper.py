"""`m.helper`: a function outside a class that may branch on signals."""

import dataclasses

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, like_python, program, refused, simulate


@m.helper
def clipped(value, top=6):
    if value > top:
        return top
    return value


@m.helper
def first_set(bits, index=0):
    if index == len(bits) or bits[index]:
        return index
    return first_set(bits, index + 1)


@m.helper
def unfinished(value):
    if value:
        result = 1
    return result  # here


class Counter:
    def __init__(self, reg):
        self.count = reg()

    @m.helper
    def step(self, enable):
        if enable:
            self.count += 1


def plain(value):
    return clipped(value, top=3) + 1


@like_python
def test_it_branches_on_signals_and_stays_a_python_function(a, x, y):
    return clipped(x) + (clipped(y, top=x) if a else 0)


@like_python
def test_it_calls_itself(a, b, c):
    return first_set([a, b, c])


@like_python
def test_a_function_that_is_not_rewritten_calls_it(a, x):
    return plain(x) if a else sum(map(clipped, [x, 9]))


def test_a_method_of_a_part_writes_its_registers():
    @agrees
    class Design:
        def __init__(self, reg):
            self.counter = Counter(reg)

        def __call__(self, a, b):
            if a:
                self.counter.step(b)
            return self.counter.count


def test_wiring_code_calls_it():
    class Design(m.Circuit):
        io = m.IO(x=m.In(Byte), O=m.Out(Byte))
        io.O @= clipped(io.x)

    assert [simulate(Design)(x=x) for x in (2, 9)] == [2, 6]


@program(refused(m.UnboundError, "result has no value on some path"))
def test_an_error_names_the_line_inside_it(x):
    return unfinished(x)


@dataclasses.dataclass
class Decoded:
    value: object = 0


def wired(function):
    class Design(m.Circuit):
        io = m.IO(x=m.In(Byte), O=m.Out(Byte))
        io.O @= function(io.x)

    return [simulate(Design)(x=x) for x in (0, 5)]


def test_wiring_code_gets_one_object_and_a_closure_that_works():
    decode = m.helper(lambda x: Decoded(x + 1) if x else Decoded())
    limiter = m.helper(lambda top: lambda x: min(x, top))
    assert wired(lambda x: limiter(4)(decode(x).value)) == [0, 4]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: None if x else x,
        lambda x: [each for each in (x, 1) if each],
        lambda x: {"u": x} if x else {},
    ],
)
def test_wiring_code_is_not_left_a_choice_that_it_would_test_once(function):
    with pytest.raises(m.KindError, match="same type and shape"):
        wired(lambda x: m.helper(function)(x) is None)


def test_a_when_does_not_undo_what_a_helper_stores():
    def wire(x):
        decoded = Decoded(x)
        with m.when(x == 5):
            m.helper(lambda: setattr(decoded, "value", x + 1))()
        return decoded.value

    assert wired(wire) == [1, 6]
