"""A different Python object on each path, and signals as keys."""

import collections
import dataclasses
import types

import numpy as np

import hwdsl as m
from tests.combinational.checks import like_python, program, refused


@dataclasses.dataclass
class Box:
    value: int = 0


Point = collections.namedtuple("Point", "u v")


def is_empty(box):
    return 1 if box.value is None else 0


def or_seven(value=None):
    return 7 if value is None else value


@like_python
def test_two_signals_index_a_list_of_lists(a, i, j):
    grid = [[row * 4 + column for column in range(4)] for row in range(4)]
    if a:
        grid[i][j] = 99
    return grid[j][i]


@like_python
def test_a_dict_is_read_and_assigned_by_a_signal(i, j):
    table = {0: 5, 1: 6, 2: 7, 3: 8}
    table[i] = 1
    return table[j] + {1: 20}.get(i, 40)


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
def test_keyword_arguments_may_be_popped_in_an_arm(a, x):
    def scaled(value, **options):
        return value * options.pop("by")

    return scaled(x, by=3) if a else 1


@like_python
def test_a_key_is_added_under_a_signal(a):
    table = {}
    if a:
        table["key"] = 1
    return len(table)


@like_python
def test_a_defaultdict_gains_a_key_only_where_it_is_read(a):
    table = collections.defaultdict(int)
    total = table["key"] if a else 0
    return total + len(table)


@like_python
def test_a_subclass_of_dict_is_assigned_by_a_signal(i):
    table = collections.OrderedDict.fromkeys(range(4), 0)
    table[i] = 5
    return table[2]


@like_python
def test_a_counter_counts_signals(i, j):
    return collections.Counter([i, j])[1]


@like_python
def test_a_constant_is_sought_in_a_set_of_signals(i, j):
    return 1 if 2 in {i, j} else 0


@program(refused(m.KindError, "new key or member"))
def test_a_set_of_signals_has_as_many_items_as_differ(i, j):
    return len({i, j})  # here


@program(refused(m.KindError, "new key or member"))
def test_a_signal_is_a_key_of_a_dict(i):
    return {i: 5}.get(2, 0)  # here


@like_python
def test_a_signal_is_popped_from_a_dict(i):
    return {1: 5}.pop(i, 0)


@like_python
def test_a_read_only_mapping_is_read_by_a_signal(i):
    return types.MappingProxyType({1: 5}).get(i, 0)


@like_python
def test_a_value_or_none_is_a_keyword_of_a_module_level_function(a):
    value = or_seven(value=None if a else 3)
    return 0 if value is None else value


@like_python
def test_a_value_or_none_is_an_argument_of_a_module_level_function(a):
    return or_seven(None if a else 3)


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


@like_python
def test_a_typed_signal_is_formatted_into_a_key(i):
    return {"r0": 5, "r1": 6}.get(f"r{i}", 0)


@like_python
def test_a_value_or_none_inside_an_object_is_tested_by_a_module_level_function(a):
    box = Box()
    box.value = None if a else 3
    return is_empty(box)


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


@like_python
def test_a_loop_sees_a_change_to_one_of_two_lists(a):
    items, total = [1, 2, 3] if a else [4, 5, 6], 0
    for item in items:
        items[2] = 10
        total += item
    return total


@like_python
def test_a_slice_of_one_of_two_lists_shares_its_items(a):
    first, second = [[1], [2]], [[3], [4]]
    (first if a else second)[:1][0][0] = 9
    return first[0][0] * 10 + second[0][0]
