"""Registers in lists, dicts, closures and other objects."""

import collections
import dataclasses
import types

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, refused, simulate


@dataclasses.dataclass
class Part:
    r: int

    def add(self, value):
        self.r += value


class Bank:
    def __init__(self, reg):
        self.regs = [reg(n) for n in range(4)]

    def digest(self):
        return sum(value * weight for value, weight in zip(self.regs, (1, 2, 3, 5), strict=True))


def test_a_register_in_a_list_holds_where_it_is_not_written():
    @agrees
    class Design(Bank):
        def __call__(self, a, i, x):
            if a:
                self.regs[0] = x
            else:
                self.regs[i] += 1
            return self.digest()


def test_registers_swap_and_shift():
    @agrees
    class Design(Bank):
        def __call__(self, i, x):
            if i == 0:
                self.regs[0], self.regs[3] = self.regs[3], self.regs[0]
            elif i == 1:
                self.regs = [x, *self.regs[:-1]]
            elif i == 2:
                self.regs[1:] = self.regs[:-1]
            else:
                self.regs.reverse()
            return self.digest()


def test_a_list_of_registers_shifts_by_insert_and_pop():
    @agrees
    class Design(Bank):
        def __call__(self, x):
            self.regs.insert(0, x)
            return self.regs.pop() + self.digest()


def test_a_list_of_registers_shifts_by_pop_and_append_under_a_signal():
    @agrees
    class Design(Bank):
        def __call__(self, a, x):
            if a:
                self.regs.pop(0)
                self.regs.append(x)
            return self.digest()


def test_an_alias_of_a_list_of_registers_writes_them():
    @agrees
    class Design(Bank):
        def __call__(self, a, i, x):
            regs, copy = self.regs, list(self.regs)
            if a:
                regs[i] = x
                copy[0] = 9
            return self.digest() + copy[0]


def test_a_list_assigned_to_registers_stays_the_same_list():
    @refused(m.ControlFlowError, "changes after being assigned")
    class Design(Bank):
        def __call__(self, x):
            self.regs = shifted = [0, *self.regs[:-1]]
            shifted[0] = x  # here
            return self.digest()


def test_two_banks_swap_and_one_is_written():
    @agrees
    class Design:
        def __init__(self, reg):
            self.front, self.back = [reg(1), reg(2)], [reg(3), reg(4)]

        def __call__(self, a, b, x):
            if a:
                self.front, self.back = self.back, self.front
            self.back[b] = x
            return self.front[0] * 14 + self.front[1]


def test_a_bank_chosen_before_a_swap_is_written_after_it():
    @refused(m.ControlFlowError, "changes after being assigned")
    class Design:
        def __init__(self, reg):
            self.front, self.back = [reg(1)], [reg(3)]

        def __call__(self, a, x):
            filling = self.back
            if a:
                self.front, self.back = self.back, self.front
            filling[0] = x  # here
            return self.front[0]


def test_registers_in_dicts_tuples_deques_and_objects():
    @agrees
    class Design:
        def __init__(self, reg):
            self.named = {"low": reg(1), "grid": [[reg(), reg()], [reg(), reg()]]}
            self.pair = (reg(2), reg(3))
            self.line = collections.deque([reg(), reg()], maxlen=2)
            self.part, self.space = Part(reg()), types.SimpleNamespace(r=reg())

        def __call__(self, a, b, x):
            self.named["grid"][a][b] = x
            if a:
                self.named["low"] = self.line[0]
                self.pair = self.pair[::-1]
                self.line.append(x)
            if b:
                self.part.add(1)
                self.space.r = self.named["grid"][1][0]
            return self.named["low"] + self.pair[0] + self.part.r + self.space.r


def test_a_dict_of_registers_is_updated_and_indexed_by_a_signal():
    @agrees
    class Design:
        def __init__(self, reg):
            self.file = {n: reg(n) for n in range(4)}

        def __call__(self, a, i, j):
            if a:
                self.file.update({0: 9})
                self.file |= {1: 8}
            self.file[i] += 1
            return self.file[j]


def test_an_ordered_dict_of_registers_is_assigned_by_a_signal():
    @agrees
    class Design:
        def __init__(self, reg):
            self.file = collections.OrderedDict((n, reg(n)) for n in range(4))

        def __call__(self, i, j, x):
            self.file[i] = x
            return self.file[j]


def test_an_object_of_registers_is_chosen_by_a_signal():
    @agrees
    class Design:
        def __init__(self, reg):
            self.parts = [Part(reg(n)) for n in range(4)]

        def __call__(self, i, j, a):
            chosen = self.parts[i]
            if a:
                chosen.r = 1
            self.parts[j].add(2)
            return chosen.r


def test_objects_of_registers_change_places():
    @agrees
    class Design:
        def __init__(self, reg):
            self.parts = [Part(reg(1)), Part(reg(2))]

        def __call__(self, x):
            self.parts.reverse()
            self.parts[0].r += x
            return self.parts[1].r


def test_a_register_in_a_closure():
    @agrees
    class Design:
        def __init__(self, reg):
            total = reg()

            def add(value):
                nonlocal total
                if value > 1:
                    total += value
                return total

            self.add = add

        def __call__(self, a, x):
            return self.add(x) if a else 0


def test_a_register_in_a_class_with_slots():
    @agrees
    class Design:
        __slots__ = ("r",)

        def __init__(self, reg):
            self.r = reg()

        def __call__(self, a):
            if a:
                self.r += 1
            return self.r


def test_a_plain_int_among_registers_is_refused():
    @refused(m.ControlFlowError, "plain Python object")
    class Design:
        def __init__(self, reg):
            self.items = [reg(), 0]

        def __call__(self, x):
            self.items[1] += 1  # here
            return self.items[1]


def test_a_list_of_registers_keeps_its_length():
    @refused(m.HardwareError, "4 registers")
    class Design(Bank):
        def __call__(self, x):
            self.regs = [x, *self.regs]  # here
            return x


def test_appending_to_a_list_of_registers_names_the_line():
    @refused(m.HardwareError, "4 registers", "number of registers is fixed")
    class Design(Bank):
        def __call__(self, x):
            self.regs.append(x)  # here
            return x


def test_a_loop_enumerates_registers_that_a_signal_has_shifted():
    @agrees
    class Design(Bank):
        def __call__(self, a, x):
            if a:
                self.regs = [x, *self.regs[:-1]]
            total = 0
            for index, value in enumerate(self.regs):
                total += value * index
            return total


def test_registers_in_a_frozen_dataclass_are_read_and_called():
    @dataclasses.dataclass(frozen=True)
    class Stage:
        r: object

    class Design(m.Generator2):
        def __init__(self):
            self.stage = Stage(m.Register(Byte)())

        def __call__(self, x: Byte) -> Byte:
            return self.stage.r(x + self.stage.r)

    sim = simulate(Design())
    assert [sim(x=3) for _ in range(3)] == [0, 3, 6]


def test_registers_in_a_numpy_array():
    @refused(m.ControlFlowError, "plain Python object")
    class Design:
        def __init__(self, reg):
            self.grid = np.empty((1, 2), object)
            self.grid[0, 0], self.grid[0, 1] = reg(1), reg(2)

        def __call__(self, x):
            before = self.grid[0, 1]
            self.grid[0, 1] = x  # here
            return before


def test_a_list_assigned_to_registers_sees_a_later_write_to_them():
    @refused(m.ControlFlowError, "written since")
    class Design(Bank):
        def __call__(self, x):
            self.regs = shifted = [0, *self.regs[:-1]]
            self.regs[0] = x
            return shifted[0]  # here


def test_rows_of_registers_swap_and_shift():
    @agrees
    class Design:
        def __init__(self, reg):
            self.rows = [[reg(1), reg(2)], [reg(3), reg(4)]]

        def __call__(self, a, b, i, x):
            if i == 1:
                self.rows[0], self.rows[1] = self.rows[1], self.rows[0]
            elif i == 2:
                self.rows = [[x, x + 1], self.rows[0]]
            self.rows[a][b] += 1
            return self.rows[0][0] + 2 * self.rows[1][1] + 3 * self.rows[1][0]


@pytest.mark.parametrize("kind", [list, collections.deque])
def test_rows_of_registers_shift_by_taking_one_out_and_putting_one_in(kind):
    @agrees
    class Design:
        def __init__(self, reg):
            self.rows = kind([reg(k), reg(k + 2)] for k in (1, 2))

        def __call__(self, a, x):
            oldest = self.rows[0]
            if a:
                del self.rows[0]
                self.rows.append([x, oldest[0]])
            return oldest[0] + 3 * oldest[1]
