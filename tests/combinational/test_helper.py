"""`m.helper`: a function outside a class that may branch on signals."""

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
