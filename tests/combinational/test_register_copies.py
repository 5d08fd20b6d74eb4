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
