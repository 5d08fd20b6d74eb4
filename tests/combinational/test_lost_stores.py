"""A store into a part of a variable changes no original, so something must read the variable."""

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, refused, simulate

lost = refused(m.ControlFlowError, "may be a copy or an alias", "write this back", "copy.copy")


class Entry(m.Product):
    n = Byte


class Table:
    def __init__(self, reg):
        self.t = [m.Register(Entry)() for _ in range(3)]
        self.mem = m.Memory(4, Byte)()


def test_its_own_right_hand_side_is_no_later_read():
    @lost
    class Design(Table):
        def __call__(self, i):
            e = self.t[i]
            e.n = e.n + 1  # here
            return self.t[i].n


def test_nor_is_it_in_the_next_turn_of_a_loop():
    @lost
    class Design(Table):
        def __call__(self, i):
            e = self.mem[i]
            for k in range(8):
                e[k] = ~e[k]  # here
            return self.mem[i]


def test_a_variable_that_the_next_turn_binds_again_is_not_read():
    @lost
    class Design(Table):
        def __call__(self, i):
            for k in range(3):
                e = self.t[k]
                if e.n < 9:
                    e.n += 1  # here
            return self.t[i].n


def test_a_read_in_another_arm_or_after_a_return_is_no_read():
    @lost
    class Design(Table):
        def __call__(self, a, b):
            e = self.t[0] if a else self.t[1]
            if b:
                e.n = 1  # here
                return 0
            elif e.n < 9:
                return 7
            return e.n


def read_in_the_next_turn(x: Byte) -> Byte:
    total = Byte(0)
    for e in [x]:
        for k in range(3):
            total += e
            e[k] = 0
    return total


def read_after_a_break_or_a_continue(x: Byte) -> Byte:
    e, k = x, 0
    while k < 8:
        k += 1
        if e[k - 1]:
            e[k - 1] = 0
            break
        e[7] = 1
        continue
    return e


def read_by_a_closure(x: Byte) -> Byte:
    def later():
        return e

    e = x
    e[0] = 1
    return later()


def read_by_the_outer_function(x: Byte) -> Byte:
    def set_bit():
        nonlocal x
        x[0] = 1

    set_bit()
    return x


def read_by_a_handler(x: Byte) -> Byte:
    try:
        x[0] = 1
        x = [][0]
    except IndexError:
        return x
    return 0


def read_by_a_store_to_another_variable(x: Byte) -> Byte:
    y = Byte(0)
    x[0] = 1
    y[0], y[1] = x[0], x[1]
    return y


@pytest.mark.parametrize(
    ("function", "result"),
    [
        (read_in_the_next_turn, 6 + 6 + 4),
        (read_after_a_break_or_a_continue, 128 + 4),
        (read_by_a_closure, 7),
        (read_by_the_outer_function, 7),
        (read_by_a_handler, 7),
        (read_by_a_store_to_another_variable, 3),
    ],
)
def test_a_store_that_is_read_is_kept(function, result):
    assert simulate(m.combinational2(function))(x=6) == result


def test_a_test_that_guards_only_the_store_is_no_read():
    @lost
    class Design(Table):
        def __call__(self, i):
            def is_old(e):
                return e > 9

            e = self.mem[i]
            for k in range(8):
                if e[k]:
                    e[k] = 0  # here
            return is_old(self.mem[i])
