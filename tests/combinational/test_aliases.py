"""Stores through a second name for a register's value, and registers with two names."""

import copy
import dataclasses
import itertools
import types

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, refused, simulate

AMBIGUOUS = refused(m.ControlFlowError, "may be a copy or an alias", "self.table[i].count += 1")


class Entry(m.Product):
    age = Byte
    tag = Byte


TABLES = {
    "list": lambda: [m.Register(Entry)() for _ in range(4)],
    "array": lambda: m.Register(m.Array[4, Entry])(),
    "memory": lambda: m.Memory(4, Entry)(),
}


@pytest.fixture(params=TABLES)
def Table(request):
    """A base class whose table is of hardware for the circuit, and of objects for Python."""

    class Table:
        def __init__(self, reg):
            is_plain = reg.__name__ == "<lambda>"
            entries = [types.SimpleNamespace(age=0, tag=0) for _ in range(4)]
            self.table = entries if is_plain else TABLES[request.param]()

    return Table


def test_a_loops_variable_is_an_alias(Table):
    @agrees
    class Design(Table):
        def __call__(self, a, i, j):
            for index, e in enumerate(self.table):
                if index == i:
                    e.age += 1
                if a:
                    e.tag = e.age
            return self.table[j].age + self.table[i].tag


def test_a_copy_that_is_written_back_is_the_same_either_way(Table):
    @agrees
    class Design(Table):
        def __call__(self, a, i, j):
            e = self.table[i]
            if a:
                e.age += 1
            self.table[i] = e
            return self.table[j].age


def test_a_copy_made_on_purpose_changes_nothing(Table):
    @agrees
    class Design(Table):
        def __call__(self, i, x):
            e = copy.copy(self.table[i])
            e.age += x
            return e.age + self.table[i].age


def test_a_store_that_is_only_read_is_ambiguous(Table):
    @AMBIGUOUS
    class Design(Table):
        def __call__(self, i):
            e = self.table[i]
            e.age += 1  # here
            return e.age


def test_a_write_back_on_some_paths_is_ambiguous(Table):
    @AMBIGUOUS
    class Design(Table):
        def __call__(self, a, i):
            e = self.table[i]
            e.age += 1  # here
            if a:
                self.table[i] = e
            return 0


def test_a_read_before_the_write_back_is_ambiguous(Table):
    @AMBIGUOUS
    class Design(Table):
        def __call__(self, i):
            e = self.table[i]
            e.age += 1  # here
            between = self.table[0].age
            self.table[i] = e
            return between


def test_a_store_through_a_parameter_or_another_list_is_ambiguous(Table):
    @AMBIGUOUS
    class Design(Table):
        def __call__(self, i):
            entries = list(self.table)
            entries[i].age += 1  # here
            return entries[0].age


def test_a_value_that_has_left_its_register_is_no_alias():
    @agrees
    class Design:
        def __init__(self, reg):
            is_plain = reg.__name__ == "<lambda>"
            self.last = types.SimpleNamespace(age=0, tag=0) if is_plain else m.Register(Entry)()
            self.make = types.SimpleNamespace if is_plain else Entry

        def __call__(self, x):
            old, self.last = self.last, self.make(age=x, tag=x)
            old.age += 1
            return old.age


@dataclasses.dataclass
class Stage:
    value: object
    valid: object


def test_dataclasses_of_registers_shift_and_swap():
    @agrees
    class Design:
        def __init__(self, reg):
            self.stages = [Stage(reg(), reg()) for _ in range(3)]
            self.front, self.back = Stage(reg(1), reg()), Stage(reg(2), reg())

        def __call__(self, a, b, x):
            if a:
                self.stages = [Stage(x, 1), *self.stages[:-1]]
            if b:
                self.front, self.back = self.back, self.front
            self.back.value += self.stages[-1].value
            return self.front.value + self.stages[-1].valid


def test_one_register_under_two_attributes_is_refused():
    @refused(m.WiringError, "another name")
    class Design:
        def __init__(self, reg):
            self.one = self.other = reg()

        def __call__(self, x):
            self.one = x  # here
            return self.other


def test_a_second_name_that_the_call_does_not_use_is_harmless():
    @agrees
    class Design:
        def __init__(self, reg):
            self.r = reg()
            self.watched = (self.r,)

        def __call__(self, x):
            self.r += x
            return self.r


def test_a_stateless_instance_is_called_twice():
    class Double(m.Generator2):
        def __call__(self, x: Byte) -> Byte:
            return x + x

    class Design(m.Generator2):
        def __init__(self):
            self.double = Double()()

        def __call__(self, a: m.Bit, x: Byte) -> Byte:
            return self.double(self.double(x) + 1) if a else self.double(x) + self.double(3)

    assert [simulate(Design())(a=a, x=5) for a in (0, 1)] == [16, 22]


def test_a_loops_variable_that_has_missed_a_store_is_not_read(Table):
    @refused(m.ControlFlowError, "written since the loop read it")
    class Design(Table):
        def __call__(self, x):
            for before, after in itertools.pairwise(list(self.table)):
                after.age = before.age + x  # here
            return self.table[3].age


def test_a_loops_variable_keeps_an_item_that_is_replaced(Table):
    @agrees
    class Design(Table):
        def __call__(self, x):
            self.table[0].age += x
            last = copy.copy(self.table[3])
            for index, e in enumerate(self.table):
                self.table[index], last = last, copy.copy(e)
            return self.table[2].age


def test_a_store_through_a_loop_over_a_local_list_is_not_lost():
    @refused(m.ControlFlowError, "not the item that the loop took it from")
    def design(x):
        entries, total = [Entry(x, x)], 0
        for e in entries:
            e.age += 1  # here
            total += e.age
        return total + entries[0].age


def test_a_handler_cannot_catch_what_another_circuit_raises():
    @m.combinational2
    def quotient(x: Byte, y: Byte) -> Byte:
        return x // y

    @refused(m.ControlFlowError, "quotient may raise ZeroDivisionError")
    def design(x, y):
        try:
            return quotient(x, y)  # here
        except ZeroDivisionError:
            return 7


def test_a_loop_over_an_array_register_may_not_use_an_item_that_it_has_since_written():
    class Design(m.Generator2):
        def __init__(self):
            self.row = m.Register(m.Array[3, m.UInt[8]])()

        def __call__(self) -> m.UInt[8]:
            for k, each in enumerate(self.row):
                if k < 2:
                    self.row[k + 1] = each + 1
            return self.row[2]

    with pytest.raises(m.ControlFlowError, match="written since the loop read it"):
        Design()
