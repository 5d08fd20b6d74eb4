"""What may stand between the blocks of one `when` chain."""

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, check_error, simulate


def test_a_call_with_state_in_an_elsewhen_is_refused():
    with pytest.raises(m.ControlFlowError) as caught:

        class Design(m.Circuit):
            io = m.IO(stall=m.In(m.Bit), O=m.Out(m.Bit)) + m.ClockIO(has_reset=True)
            queue = m.FIFO(Byte, 4)()
            with m.when(io.stall):
                io.O @= 0
            with m.elsewhen(queue.pop() == 7):  # here
                io.O @= 1

    check_error(caught.value, "circuit with state")


def test_otherwise_does_not_join_the_when_of_a_function_that_was_called():
    def clear(port, condition):
        with m.when(condition):
            port @= 0

    with pytest.raises(m.ControlFlowError) as caught:

        class Design(m.Circuit):
            io = m.IO(a=m.In(m.Bit), b=m.In(m.Bit), O=m.Out(Byte), P=m.Out(Byte))
            with m.when(io.a):
                io.O @= 1
            clear(io.P, io.b)
            with m.otherwise():  # here
                io.O @= 2

    check_error(caught.value, "does not follow")


def test_an_error_in_a_helper_comes_out_of_a_when_as_it_is():
    @m.helper
    def add(x, y):
        return x + y  # here

    with pytest.raises(m.WidthError) as caught:

        class Design(m.Circuit):
            io = m.IO(a=m.In(m.Bit), x=m.In(Byte), y=m.In(m.UInt[4]), O=m.Out(Byte))
            with m.when(io.a):
                io.O @= add(io.x, io.y)

    check_error(caught.value)


def test_a_helper_may_choose_between_registers():
    @m.helper
    def pick(a, p, q):
        return p if a else q

    class Design(m.Circuit):
        io = m.IO(a=m.In(m.Bit), O=m.Out(Byte)) + m.ClockIO()
        p, q = m.Register(Byte, init=3)(), m.Register(Byte, init=4)()
        p.I @= p.O
        q.I @= q.O
        io.O @= pick(io.a, p, q)

    sim = simulate(Design)
    assert [sim(a=1), sim(a=0)] == [3, 4]
