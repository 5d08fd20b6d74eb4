"""Lists, dicts, iterators and objects that a call makes and changes: merged, or else refused."""

import collections
import contextlib
import copy
import dataclasses
import heapq
import queue
import types

import numpy as np

import hwdsl as m
from tests.combinational.checks import like_python, like_python_or_refused, program, refused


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

    def __iter__(self):
        self.writes += 1
        return iter(())


def is_empty(box):
    return 1 if box.value is None else 0


def or_seven(value=None):
    return 7 if value is None else value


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
def test_two_signals_index_a_list_of_lists(a, i, j):
    grid = [[row * 4 + column for column in range(4)] for row in range(4)]
    if a:
        grid[i][j] = 99
    return grid[j][i]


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
def test_a_dict_is_read_and_assigned_by_a_signal(i, j):
    table = {0: 5, 1: 6, 2: 7, 3: 8}
    table[i] = 1
    return table[j] + {1: 20}.get(i, 40)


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
def test_lists_of_different_lengths_are_each_used_on_their_path(a, b):
    items = [1]
    if a:
        items = [*items, 2]
    if b:
        items = items + [4]  # noqa: RUF005
    return sum(items) * 10 + len(items)


@like_python
def test_a_loop_runs_over_lists_of_different_lengths(a):
    total = 0
    for item in [1, 2, 3] if a else [4]:
        total += item
    return total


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
def test_keyword_arguments_may_be_popped_in_an_arm(a, x):
    def scaled(value, **options):
        return value * options.pop("by")

    return scaled(x, by=3) if a else 1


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


@like_python_or_refused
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


@program(refused(m.ControlFlowError, "changed under a condition on a signal", "Use a variable"))
def test_append_under_a_signal_is_refused(a):
    items = []
    if a:
        items.append(1)  # here
    return len(items)


@program(refused(m.ControlFlowError, "changed under a condition on a signal"))
def test_a_new_key_under_a_signal_is_refused(a):
    table = {}
    if a:
        table["key"] = 1  # here
    return len(table)


@like_python_or_refused
def test_a_set_a_heap_and_a_bytearray_under_a_signal(a):
    seen, heap, data = set(), [5], bytearray(1)
    if a:
        seen |= {1}
        heapq.heappush(heap, 2)
        data[0] = 4
    return len(seen) + heap[0] + data[0]


@like_python_or_refused
def test_a_method_of_a_nested_class_under_a_signal(a):
    class Tally:
        count = 0

        def bump(self):
            self.count += 1

    tally = Tally()
    if a:
        tally.bump()
    return tally.count


@like_python_or_refused
def test_a_context_manager_under_a_signal(a):
    box = Box()
    if a:
        with box:
            pass
    return box.value


@like_python_or_refused
def test_a_context_manager_that_a_path_leaves_early(a):
    box = Box()
    for _ in range(1):
        with box:
            if a:
                break
    return box.value


@like_python_or_refused
def test_an_operator_with_a_side_effect_under_a_signal(a):
    box = Box()
    if a:
        box << 3
    return box.value


@like_python_or_refused
def test_a_library_container_under_a_signal(a):
    items = collections.UserList()
    if a:
        items.append(1)
    return len(items)


@like_python_or_refused
def test_a_queue_under_a_signal(a):
    waiting = queue.Queue()
    if a:
        waiting.put(1)
    return waiting.qsize()


@like_python_or_refused
def test_a_defaultdict_gains_a_key_only_where_it_is_read(a):
    table = collections.defaultdict(int)
    total = table["key"] if a else 0
    return total + len(table)


@like_python_or_refused
def test_a_subclass_of_dict_is_assigned_by_a_signal(i):
    table = collections.OrderedDict.fromkeys(range(4), 0)
    table[i] = 5
    return table[2]


@like_python_or_refused
def test_a_counter_counts_signals(i, j):
    return collections.Counter([i, j])[1]


@like_python_or_refused
def test_a_constant_is_sought_in_a_set_of_signals(i, j):
    return 1 if 2 in {i, j} else 0


@like_python_or_refused
def test_a_set_of_signals_has_as_many_items_as_differ(i, j):
    return len({i, j})


@like_python_or_refused
def test_a_signal_is_a_key_of_a_dict(i):
    return {i: 5}.get(2, 0)


@like_python_or_refused
def test_a_signal_is_popped_from_a_dict(i):
    return {1: 5}.pop(i, 0)


@like_python_or_refused
def test_a_read_only_mapping_is_read_by_a_signal(i):
    return types.MappingProxyType({1: 5}).get(i, 0)


@like_python_or_refused
def test_a_value_or_none_is_a_keyword_of_a_module_level_function(a):
    value = or_seven(value=None if a else 3)
    return 0 if value is None else value


@like_python
def test_a_value_or_none_is_an_argument_of_a_module_level_function(a):
    return or_seven(None if a else 3)


@program(refused(m.ControlFlowError, "an iterator"))
def test_next_under_a_signal_is_refused(a):
    items = iter([1, 2])
    if a:
        next(items)  # here
    return next(items)


@program(refused(m.ControlFlowError, "how far this iterator has got", "Make a new one"))
def test_an_iterator_that_a_signal_has_stopped_is_refused(i):
    items = iter([0, 1, 2, 3, 3])
    for item in items:
        if item == i:
            break
    return next(items)  # here


@like_python_or_refused
def test_an_iterator_inside_one_that_a_signal_has_stopped(i):
    items = iter([0, 1, 2, 3, 3])
    for index, _ in enumerate(items):
        if index == i:
            break
    return next(items, 50)


@like_python_or_refused
def test_an_iterator_that_any_has_stopped(a, b):
    items = iter([a, b, True, True])
    any(items)
    return len(list(items))


@like_python_or_refused
def test_an_iterator_that_in_has_stopped(i):
    items = iter(range(4))
    return (i in items) + len(list(items))


@like_python_or_refused
def test_an_iterator_is_unpacked_under_a_signal(a):
    items = iter([1, 2])
    if a:
        _, _ = items
    return len(list(items))


@like_python_or_refused
def test_a_generator_with_a_side_effect_is_summed_under_a_signal(a):
    count = 0

    def ones():
        nonlocal count
        count += 1
        yield 1

    if a:
        sum(ones())
    return count


@like_python
def test_a_generator_with_a_side_effect_is_looped_over_under_a_signal(a, i):
    count = 0

    def numbers():
        nonlocal count
        for number in range(4):
            count += 1
            yield number

    if a:
        for number in numbers():
            if number == i:
                break
    return count


@like_python_or_refused
def test_a_refusal_is_not_suppressed(x):
    result = 0
    with contextlib.suppress(Exception):
        result = sorted([x, 2])[0]
    return result


@like_python_or_refused
def test_a_refusal_is_not_caught(i):
    try:
        return len(range(i))
    except Exception:
        return 9


@like_python
def test_one_of_two_lists_is_enumerated_zipped_and_reversed(a, x):
    items, total = [x, 2] if a else [3, x], 0
    for index, item in enumerate(items):
        total += item * (index + 1)
    for item, weight in zip(items, (1, 2), strict=True):
        total += item * weight
    for item in reversed(items):
        total = total * 2 + item
    return total


@like_python
def test_the_items_of_one_of_two_dicts_are_looped_over(a):
    total = 0
    for key, value in ({1: 2} if a else {3: 4, 5: 6}).items():
        total += key * value
    return total


@like_python
def test_a_comprehension_runs_over_lists_of_different_lengths(a):
    return sum(item * 2 for item in ([1, 2, 3] if a else [4]))


@like_python
def test_one_of_two_lists_is_unpacked_and_spread(a, x):
    items = [x, 2] if a else [3, x]
    first, second = items
    return first + 2 * second + max(*items) + Point(*items).v


@like_python
def test_what_a_signal_has_chosen_is_appended(a, b):
    items = []
    items.append(None if a else 1)
    items.append(Box(2) if b else Box(3))
    return (items[0] or 10) + items[1].value


@like_python
def test_one_of_two_lists_is_appended_to_a_list_of_rows(a, x):
    rows = []
    for step in range(2):
        rows.append([x, step] if a else [step, x])
    return rows[1][0] * 2 + rows[0][1]


@like_python
def test_floats_chosen_by_a_signal(a):
    return int((0.5 if a else 2.5) * 4)


@like_python_or_refused
def test_a_typed_signal_is_formatted_into_a_key(i):
    return {"r0": 5, "r1": 6}.get(f"r{i}", 0)


@like_python_or_refused
def test_a_value_or_none_inside_an_object_is_tested_by_a_module_level_function(a):
    box = Box()
    box.value = None if a else 3
    return is_empty(box)


@like_python_or_refused
def test_a_dict_is_iterated_in_the_order_of_its_path(a):
    table = {"u": 1, "v": 2}
    if a:
        table["u"] = table.pop("u")
    return next(iter(table.values()))


@like_python_or_refused
def test_a_descriptor_with_a_side_effect_under_a_signal(a):
    gauge = Gauge()
    if a:
        gauge.level = 5
    return gauge.writes


@like_python_or_refused
def test_an_iterable_with_a_side_effect_under_a_signal(a):
    gauge = Gauge()
    if a:
        for _ in gauge:
            pass
    return gauge.writes


@like_python_or_refused
def test_a_numpy_array_under_a_signal(a):
    table = np.zeros(2, int)
    if a:
        table += 1
    return int(table[0])


@like_python
def test_a_numpy_table_is_indexed_by_two_signals(i, j):
    return np.arange(16).reshape(4, 4)[i, j]


@like_python
def test_text_bytes_and_ranges_are_indexed_by_a_signal(i):
    return ord("abcd"[i]) + b"wxyz"[i] - range(100, 110, 2)[i]


@like_python
def test_one_of_two_dicts_is_spread(a, x):
    options = {"u": x, "v": 1} if a else {"u": 2, "v": x}
    return Point(**options).u * 3 + {**options}["v"]


@like_python
def test_tuples_and_frozen_sets_grow_under_signals(a, b):
    items, seen = (), frozenset()
    if a:
        items += (1,)
        seen |= {1}
    if b:
        items += (2,)
    return sum(items) + 4 * len(items) + 16 * len(seen)


@like_python
def test_an_object_is_replaced_under_many_signals(a, b, c):
    box = Box()
    for bit in (a, b, c) * 5:
        if bit:
            box = dataclasses.replace(box, value=box.value + 1)
    return box.value
