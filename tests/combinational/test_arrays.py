"""NumPy arrays and other tables, at an index that is a signal."""

import collections
import contextlib
import types

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import like_python, program, refused, simulate

GRID = np.arange(16).reshape(4, 4)
MASK = np.array([True, False, False, True])
BYTES = np.array([200, 100, 3, 250], np.uint8)


class RegisterFile(list):
    pass


@like_python
def test_a_signal_after_a_slice_picks_a_column(i, j):
    return GRID[:, i][1] + GRID[1:, i][0] * 2 + GRID[i, ::-1][j]


@like_python
def test_a_row_is_still_an_array(i, j):
    return (GRID[i] * 2)[1] + (GRID[i] + GRID[j])[3] + GRID[i].sum()


@like_python
def test_a_bool_entry_is_inverted_as_numpy_does(i):
    return 1 if ~MASK[i] else 2


@like_python
def test_narrow_entries_add_exactly_once_they_are_ints(i, j):
    return (int(BYTES[i]) + int(BYTES[j])) >> 1


@program(refused(m.RangeError, "NumPy's integers would wrap", "int(x)"))
def test_narrow_entries_that_may_wrap_are_refused(i, j):
    return (BYTES[i] + BYTES[j]) >> 1  # here


@program(refused(m.RangeError, "NumPy's integers would wrap"))
def test_a_narrow_constant_may_wrap_an_int_that_a_signal_chose(a):
    return (BYTES[0] + (100 if a else 1)) >> 1  # here


@program(refused(m.KindError, "only ints and slices"))
def test_an_ellipsis_hides_the_axis(i):
    return GRID[..., i][0]  # here


def test_a_row_past_the_end_fails_the_simulation():
    @m.combinational2
    def doubled(i: m.UInt[3]) -> m.UInt[8]:
        return (GRID[i] * 2)[1]

    assert [simulate(doubled)(i=i) for i in range(4)] == [2, 10, 18, 26]
    with pytest.raises(m.SimulationFailure, match="IndexError"):
        simulate(doubled)(i=4)


@program(refused(m.ControlFlowError, "changed under a condition"))
def test_a_view_made_under_a_signal_is_of_an_older_array(a):
    numbers = np.zeros(4, int)
    if a:
        low = numbers[:2]
        low[0] = 1  # here
    return numbers[0]


@program(refused(m.KindError, "cannot hold a signal"))
def test_an_array_is_not_written_at_a_signal(i):
    numbers = np.zeros(4, int)
    numbers[i] = 1  # here
    return numbers[2]


@like_python
def test_an_operator_that_works_in_place_still_stores(i, x):
    table, items = np.arange(4), [x, x]
    table[table > 1] -= 2
    items[:1] += [7]
    return int(table[i]) + items[1]


@like_python
def test_deques_mappings_and_subclasses_of_list(i, j):
    words = RegisterFile([0] * 4)
    words[i] = collections.deque([1, 2, 3, 4])[j]
    fixed = types.MappingProxyType({0: 8, 1: 16, 2: 32, 3: 64})
    return words[2] + fixed[i] + fixed.get(j, 0)


@like_python
def test_a_read_past_the_end_is_caught(i):
    try:
        return [1, 2, 3][i]
    except IndexError:
        return 99


@like_python
def test_a_read_before_the_start_is_caught(i):
    try:
        return [1, 2][-int(i)]
    except IndexError:
        return 99


@like_python
def test_a_write_past_the_end_is_suppressed(i):
    items, written = [1, 2, 3], 0
    with contextlib.suppress(IndexError):
        items[i] = 0
        written = 1
    return written


@like_python
def test_an_index_that_is_in_range_works_inside_try(i):
    try:
        return [1, 2, 3, 4][i]
    except IndexError:
        return 99


def test_patterns_as_keys_match_constants_as_they_do_signals():
    @m.combinational2
    def decode(x: m.UInt[3]) -> m.UInt[4]:
        return {m.BitPattern("b?01"): 5}.get(x, 0)

    expected = [5 if x % 4 == 1 else 0 for x in range(8)]
    assert [decode(x) for x in range(8)] == expected
    assert [simulate(decode)(x=x) for x in range(8)] == expected


@like_python
def test_the_inverse_of_a_comparison_of_entries_is_logical(i):
    return 1 if ~(BYTES[i] > 50) else 0


@program(refused(m.RangeError, "NumPy"))
def test_the_sum_of_two_comparisons_is_an_or_for_numpy(i):
    return (BYTES[i] > 50) + (BYTES[i] > 150)  # here


@like_python
def test_comparisons_of_entries_count_beside_an_int(i):
    both = (BYTES[i] > 50) & (BYTES[i] < 220)
    return sum(BYTES[i] > limit for limit in (50, 150, 220)) + 4 * both + 8 * (not both)
