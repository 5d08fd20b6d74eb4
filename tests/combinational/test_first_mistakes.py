"""What newcomers write, and comparisons that only look like the builtin ones."""

from collections import OrderedDict
from typing import NamedTuple

import pytest

import hwdsl as m
from tests.combinational.checks import like_python

Byte = m.UInt[8]


def test_one_register_repeated_in_a_list_is_refused():
    class Delay(m.Generator2):
        def __init__(self):
            self.stages = [m.Register(Byte)()] * 3

        def __call__(self, x: Byte) -> Byte:
            self.stages = [x, *self.stages[:2]]
            return self.stages[2].prev()

    with pytest.raises(m.WiringError, match=r"(?s)more than once.*\* 3.*for _ in range"):
        Delay()


def test_a_circuit_in_place_of_an_instance_is_named():
    class Counter(m.Generator2):
        def __init__(self):
            self.count = m.Register(Byte)

        def __call__(self) -> Byte:
            return self.count + 1

    with pytest.raises(m.KindError, match=r"(?s)not an instance.*self.count \+ 1.*\(\.\.\.\)\(\)"):
        Counter()


def test_verilogs_assignment_is_refused():
    class Flop(m.Generator2):
        def __init__(self):
            self.q = m.Register(Byte)()

        def __call__(self, d: Byte) -> Byte:
            self.q <= d  # noqa: B015
            return self.q

    with pytest.raises(m.ControlFlowError, match=r"(?s)not used.*self.q <= d"):
        Flop()


def test_the_fields_of_a_word_take_one_write_port():
    Line = m.AnonProduct[{"data": Byte, "dirty": m.Bit}]

    class Cache(m.Generator2):
        def __init__(self):
            self.lines = m.Memory(4, Line)()

        def __call__(self, index: m.UInt[2], data: Byte, write: m.Bit) -> Line:
            old = self.lines[index]
            if write:
                self.lines[index].data = data
                self.lines[index].dirty = True
            return old

    assert m.to_verilog(Cache()).count("lines[index] <=") == 1
    sim = m.Simulator(Cache(), backend="interp")
    assert [sim(2, 7, 1), sim(2, 9, 0)] == [{"data": 0, "dirty": 0}, {"data": 7, "dirty": 1}]


class Entry(NamedTuple):
    key: int
    payload: int

    def __eq__(self, other):
        return self.key == other.key

    def __lt__(self, other):
        return self.key > other.key


@like_python
def test_a_tuple_with_comparisons_of_its_own(a):
    first, second = Entry(1, 2), Entry(2, 3)
    return (first == Entry(1, 3)) + 2 * (first < second) + 4 * min(first, second).payload


@like_python
def test_ordered_dicts_compare_their_order(a):
    return 5 if OrderedDict(p=1, q=2) == OrderedDict(q=2, p=1) else 7


@like_python
def test_items_after_the_first_difference_are_not_compared(x):
    return max([(1, {"v": x}), (2, {"w": x})])[0]


@like_python
def test_a_table_of_ints_keeps_its_signs_and_its_range(i):
    return [3, -100, 17, 90][i] + 100
