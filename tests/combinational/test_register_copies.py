"""Objects of registers that are moved or assigned are still the same objects, as in Python."""

import collections
import dataclasses

import hwdsl as m
from tests.combinational.checks import agrees, refused


@dataclasses.dataclass(eq=False)
class Entry:
    age: int
    count: int = 0


class Entries:
    def __init__(self, reg):
        self.entries = collections.deque(Entry(reg(k)) for k in range(4))


def test_a_plain_field_is_still_no_register_after_a_move():
    @refused(m.ControlFlowError, "plain Python object")
    class Design(Entries):
        def __call__(self, x):
            self.entries.rotate()
            self.entries[0].count += 1  # here
            return self.entries[0].count


def test_a_name_from_before_two_moves_is_not_read_stale():
    @refused(m.ControlFlowError, "written since")
    class Design(Entries):
        def __call__(self, i):
            hit = self.entries[i]
            self.entries.rotate()
            self.entries.rotate()
            for each in self.entries:
                each.age += 1
            return hit.age  # here


def test_a_moved_object_is_the_same_object():
    @agrees
    class Design(Entries):
        def __call__(self, a):
            first = self.entries[0]
            if a:
                self.entries.reverse()
            return self.entries.index(first) + 4 * (first is self.entries[3]) + 8 * first.age


def test_a_loop_over_an_assigned_list_is_not_read_stale():
    @refused(m.ControlFlowError, "written since")
    class Design:
        def __init__(self, reg):
            self.row = [reg() for _ in range(3)]

        def __call__(self, x):
            self.row = values = [x, x, x]
            for k, each in enumerate(values):  # here
                self.row[(k + 1) % 3] = each + 1
            return self.row[2]


def test_the_attributes_of_a_list_do_not_stay_behind():
    class Tagged(list):
        def __init__(self, items, tag):
            super().__init__(items)
            self.tag = tag

    @refused(m.KindError, "cannot move")
    class Design:
        def __init__(self, reg):
            self.left, self.right = Tagged([reg()], 5), Tagged([reg()], 9)

        def __call__(self, x):
            self.left, self.right = self.right, self.left  # here
            return self.left.tag


def test_a_line_may_be_flushed_and_written_while_it_is_longer():
    @agrees
    class Design:
        def __init__(self, reg):
            self.line = [reg(1), reg(2)]

        def __call__(self, a, x):
            if a:
                self.line = [0, 0]
            self.line.append(x)
            self.line[-1] += 1
            return self.line.pop(0)


def test_a_key_of_a_dict_is_a_second_name():
    @refused(m.WiringError, "another name")
    class Design:
        def __init__(self, reg):
            self.left, self.right = Entry(reg(1)), Entry(reg(3))
            self.weights = {self.left: 10, self.right: 20}

        def __call__(self, a):
            weight = self.weights[self.left]
            self.left, self.right = self.right, self.left  # here
            return weight


def test_two_copies_of_one_object_do_not_part():
    @refused(m.ControlFlowError, "written since")
    class Design(Entries):
        def __call__(self, x):
            self.entries = [self.entries[0]] * 4
            self.entries[0].age += 1
            return self.entries[1].age  # here


def test_a_set_does_not_count_a_moved_object_twice():
    class Plain:
        def __init__(self, age):
            self.age = age

    @refused(m.KindError, "identity")
    class Design:
        def __init__(self, reg):
            self.entries = collections.deque(Plain(reg(k)) for k in range(3))

        def __call__(self, x):
            first = self.entries[0]
            self.entries.rotate()
            return len(set([first, *self.entries]))  # noqa: C405  # here


EMPTY = Entry(0)


def test_registers_do_not_stand_for_a_sentinel():
    @refused(m.KindError, "which object it was")
    class Design(Entries):
        def __call__(self, a):
            was_empty = self.entries[0] is EMPTY  # here
            self.entries[0] = EMPTY
            return was_empty
