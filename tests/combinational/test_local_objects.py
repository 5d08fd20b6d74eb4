"""Lists, dicts and objects that a call makes and changes: merged, or else refused."""

import collections
import copy
import dataclasses
import heapq
import queue
import types

import numpy as np

import hwdsl as m
from tests.combinational.checks import like_python, program, refused


@dataclasses.dataclass
class Box:
    value: int = 0

    def add(self, amount):
        self.value += amount

    def __enter__(self):
        self.value += 1

    def __exit__(self, *error):
        self.value += 10

    def __lshift__(self, amount):
        self.value += amount


Point = collections.namedtuple("Point", "u v")


def put(items, index, value):
    items[index] = value


class Counted:
    def __get__(self, owner, kind):
        return 0

    def __set__(self, owner, value):
        owner.writes += 1


class Gauge:
    level = Counted()

    def __init__(self):
        self.writes = 0


@like_python
def test_an_item_is_assigned_only_on_its_path(a, b, x):
    items = [1, 2]
    if a:
        items[0] = x
    elif b:
        items[-1] += x
    return items[0] + 2 * items[1]


@like_python
def test_a_signal_picks_the_item_to_assign(i, j, x):
    items = [1, 2, 3, 4]
    items[i] += x
    return items[j]


@like_python
def test_items_at_signal_indices_swap(i, j):
    items = [1, 2, 4, 8]
    items[i], items[j] = items[j], items[i]
    return items[0] * 10 + items[3]


@like_python
def test_an_alias_sees_the_change(a, b):
    first, second = [1], [2]
    alias = first if a else second
    if b:
        alias[0] = 9
    return first[0] * 10 + second[0]


@like_python
def test_a_copy_does_not_see_the_change(a):
    items = [[1], [2]]
    shallow, deep = items[:], copy.deepcopy(items)
    if a:
        items[0][0] = 5
        deep[1][0] = 7
    return shallow[0][0] + 10 * deep[0][0] + deep[1][0]


@like_python
def test_an_attribute_of_a_local_object_is_merged(a, b, x):
    box, space = Box(1), types.SimpleNamespace(value=2)
    if a:
        box.value = x
    if b:
        box.add(3)
        space.value += 1
    return box.value + space.value


@like_python
def test_a_change_by_a_module_level_function_is_merged(a, x):
    items = [1, 2]
    if a:
        put(items, 1, x)
    return items[1]


@like_python
def test_a_change_that_keeps_the_length_is_merged(a, b, c):
    items, ring = [1, 2, 3], collections.deque([4, 5, 6])
    if a:
        items.reverse()
    if b:
        items[0:2] = [7, 8]
    if c:
        ring.rotate()
    return items[0] * 10 + ring[0]


@like_python
def test_named_tuples_merge_field_by_field(a, x):
    point = Point(1, x)
    if a:
        point = point._replace(u=x + 1)
    return point.u + point.v


@like_python
def test_a_list_made_in_an_arm_may_grow_there(a, x):
    if a:
        items = []
        items.append(x)
        items += [2]
        return sum(items)
    return 0


@like_python
def test_a_starred_target_made_in_an_arm_may_grow_there(a, x):
    if a:
        first, *rest = 1, 2, x
        rest.append(first)
        return sum(rest)
    return 0


@like_python
def test_a_list_may_grow_after_an_early_return(a, x):
    items = []
    if a:
        return 1
    items.append(x)
    return items[0]


@like_python
def test_a_path_that_breaks_keeps_a_list_made_in_its_arm_as_it_was(a, b):
    items = [7]
    for _ in range(1):
        if a:
            items = [1]
            if b:
                break
            items[0] = 2
    return items[0]


@like_python
def test_a_path_that_returns_a_list_made_in_its_arm_keeps_it_as_it_was(a, b):
    def make():
        if a:
            items = [1]
            if b:
                return items
            items[0] = 2
            return items
        return [3]

    return make()[0]


@like_python
def test_a_path_that_returns_an_object_keeps_it_as_it_was(a, b):
    def make():
        box = Box(1)
        if b:
            return box
        box.value = 2
        return box

    return (make() if a else Box(3)).value


@like_python
def test_a_list_that_has_escaped_grows_only_on_the_path_that_stays(a):
    def fill(outer):
        inner = []
        outer.append(inner)
        if a:
            return
        inner.append(1)

    outer = []
    fill(outer)
    return len(outer[0])


@like_python
def test_a_list_grows_under_a_signal(a):
    items = []
    if a:
        items.append(1)
    return len(items)


@program(refused(m.ControlFlowError, "cannot be merged"))
def test_a_set_a_heap_and_a_bytearray_under_a_signal(a):
    seen, heap, data = set(), [5], bytearray(1)
    if a:
        seen |= {1}  # here
        heapq.heappush(heap, 2)
        data[0] = 4
    return len(seen) + heap[0] + data[0]


@like_python
def test_a_method_of_a_nested_class_under_a_signal(a):
    class Tally:
        count = 0

        def bump(self):
            self.count += 1

    tally = Tally()
    if a:
        tally.bump()
    return tally.count


@like_python
def test_a_context_manager_under_a_signal(a):
    box = Box()
    if a:
        with box:
            pass
    return box.value


@like_python
def test_a_context_manager_that_a_path_leaves_early(a):
    box = Box()
    for _ in range(1):
        with box:
            if a:
                break
    return box.value


@like_python
def test_an_operator_with_a_side_effect_under_a_signal(a):
    box = Box()
    if a:
        box << 3
    return box.value


@like_python
def test_a_library_container_under_a_signal(a):
    items = collections.UserList()
    if a:
        items.append(1)
    return len(items)


@program(refused(m.ControlFlowError, "m.static"))
def test_a_queue_under_a_signal(a):
    waiting = queue.Queue()  # here
    if a:
        waiting.put(1)
    return waiting.qsize()


@program(refused(m.ControlFlowError, "cannot be merged"))
def test_a_dict_is_iterated_in_the_order_of_its_path(a):
    table = {"u": 1, "v": 2}
    if a:
        table["u"] = table.pop("u")  # here
    return next(iter(table.values()))


@like_python
def test_a_descriptor_with_a_side_effect_under_a_signal(a):
    gauge = Gauge()
    if a:
        gauge.level = 5
    return gauge.writes


@program(refused(m.ControlFlowError, "cannot be merged"))
def test_a_numpy_array_under_a_signal(a):
    table = np.zeros(2, int)
    if a:
        table += 1  # here
    return int(table[0])
