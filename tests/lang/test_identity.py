"""`is` and `isinstance` on a signal in wiring code are refused, since they are decided once."""

import functools

import pytest

import hwdsl as m
from tests.combinational.checks import check_error, simulate


class State(m.Enum):
    IDLE = 0
    RUN = 1

    def rests(self):
        return self is State.IDLE  # here


def is_running(state):
    return state is State.RUN  # here


def same(a, b):
    return a is b  # here


class Ports(m.Generator2):
    def __init__(self):
        self.io = m.IO(s=m.In(State), b=m.In(m.Bit), O=m.Out(m.Bit))
        self.wire(self.io)

    @property
    def resting(self):
        return self.io.s is State.IDLE  # here


def directly(self, io):
    io.O @= io.s is State.RUN  # here


def in_a_when(self, io):
    io.O @= 0
    with m.when(io.s is not State.RUN):  # here
        io.O @= 1


def in_a_python_branch(self, io):
    io.O @= io.b if io.b is True else ~io.b  # here


def in_a_comprehension(self, io):
    io.O @= m.bits([io.s is each for each in State]).reduce_or()  # here


def on_a_cast(self, io):
    io.O @= State(io.b) is State.RUN  # here


def of_an_exact_int(self, io):
    count = io.b + io.b
    io.O @= isinstance(count, int)  # here


def in_a_match(self, io):
    match io.b:  # here
        case True:
            io.O @= 1
        case _:
            io.O @= 0


def before_it_is_bound_again(self, io):
    value = io.b
    value = value is True  # here
    io.O @= value


def by_the_name_of_a_register(self, io):
    state = m.Register(State)()
    state.I @= io.s
    io.O @= state.name == "RUN"  # here


@pytest.mark.parametrize(
    "wire",
    [
        directly,
        in_a_when,
        in_a_python_branch,
        in_a_comprehension,
        on_a_cast,
        in_a_match,
        before_it_is_bound_again,
        lambda self, io: m.wire(State(~io.b).rests(), io.O),
        lambda self, io: m.wire(functools.partial(same, State.RUN)(io.s), io.O),
        of_an_exact_int,
        by_the_name_of_a_register,
        lambda self, io: m.wire(is_running(io.s), io.O),
        lambda self, io: m.wire(same(io.s, State.RUN), io.O),
        lambda self, io: m.wire(any(map(is_running, [io.s])), io.O),
        lambda self, io: m.wire(self.resting, io.O),
    ],
)
def test_it_is_refused(wire):
    with pytest.raises(m.HardwareError) as caught:
        type("Design", (Ports,), {"wire": wire})()
    check_error(caught.value, "==")


def test_in_a_class_body():
    with pytest.raises(m.ControlFlowError) as caught:

        class Design(m.Circuit):
            io = m.IO(s=m.In(State), O=m.Out(m.Bit))
            io.O @= io.s is State.RUN  # here

    check_error(caught.value, "decided once")


def test_tests_of_python_values_and_helpers_are_let_be():
    class Design(m.Generator2):
        def __init__(self, start, invert=False, extra=None):
            self.io = io = m.IO(s=m.In(State), O=m.Out(m.Bit))
            assert io.s is not extra and is_running(start) and invert is False
            assert isinstance(io.s, State) and [each.rests() for each in State] == [True, False]
            io.O @= m.helper(is_running)(io.s)

    assert [simulate(Design(State.RUN))(s=s) for s in (0, 1)] == [0, 1]
