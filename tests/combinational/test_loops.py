"""Loops are unrolled, and signals may end them early."""

import hwdsl as m
from tests.combinational.checks import like_python, program, refused


@like_python
def test_for_over_ranges_zips_and_dicts(x, y):
    total = 0
    for index, (value, weight) in enumerate(zip((x, y), range(2, 4), strict=True)):
        total += value * weight + index
    for key, value in {1: x, 2: y}.items():
        total += key * value
    return total


@like_python
def test_while_on_a_python_value(a, x):
    left = 3
    while left:
        left -= 1
        if a:
            x += left
    return x


@like_python
def test_break_keeps_the_loop_variable(i):
    for index in range(3):
        if i == index:
            break
    return index


@like_python
def test_continue(a, b, c):
    total = 0
    for place, bit in enumerate((a, b, c)):
        if not bit:
            continue
        total += 1 << place
    return total


@like_python
def test_return_from_nested_loops(i, j):
    for row in range(3):
        for column in range(3):
            if i == row and j == column:
                return row * 3 + column
            if j == 3:
                break
        if i < row:
            return 50 + row
    return 99


@like_python
def test_else_runs_only_where_nothing_broke(i, a):
    for index in range(3):
        if i == index and a:
            result = index
            break
    else:
        result = 9
    return result


@like_python
def test_break_and_continue_in_an_else_mean_the_outer_loop(i, j):
    total = 0
    for row in range(3):
        for column in range(2):
            if j == column + row:
                break
        else:
            if i == row:
                break
            continue
        total += 1 << row
    else:
        total += 64
    return total


@like_python
def test_while_with_break_continue_and_else(i, j):
    index, total = -1, 0
    while (index := index + 1) < 3:
        if i == index:
            continue
        if j == index:
            break
        total += index + 1
    else:
        total += 100
    return total


@like_python
def test_while_true_ends_on_a_python_value(i):
    index = 0
    while True:
        if index == 2 or i == index:
            break
        index += 1
    return index


@like_python
def test_a_counter_of_a_while_loop_that_is_stepped_in_each_arm(a, b):
    bits, index, total = (a, b), 0, 0
    while index < 2:
        if bits[index]:
            total += 3
            index += 1
            continue
        index += 1
    return total


@like_python
def test_a_loop_that_covers_every_value_needs_no_return_after_it(i):
    for index in range(4):
        if i == index:
            return index * 3


@like_python
def test_a_loop_over_a_generator_breaks_on_a_signal(i):
    def squares():
        yield from (n * n for n in range(3))

    for index, square in enumerate(squares()):
        if i == index:
            return square
    for square in squares():
        if square:
            return square + 10


@like_python
def test_a_sorting_network(x, y, a):
    items = [x, y, 4 if a else 2]
    for end in (2, 1):
        for index in range(end):
            if items[index] > items[index + 1]:
                items[index], items[index + 1] = items[index + 1], items[index]
    return items[0] + 2 * items[1] + 4 * items[2]


@like_python
def test_a_loop_sees_a_change_to_the_list_it_runs_over(a):
    items, total = [1, 2, 3], 0
    for item in items:
        if a:
            items[2] = 10
        total += item
    return total


@like_python
def test_comprehensions_of_every_kind(a, x):
    squares = [n * x if a else n for n in range(4) if n % 2]
    table = {n: square for n, square in enumerate(squares) for _ in range(2)}
    return table[0] + table[1] + len({n % 2 for n in range(5)}) + sum(v for v in squares)


@like_python
def test_a_comprehension_has_its_own_variable(a, x):
    total = sum([x + a for x in range(3)])
    return total + x


@like_python
def test_the_target_of_a_loop_is_an_item(i):
    items = [9]
    for items[0] in range(3):
        if i == items[0]:
            break
    return items[0]


@like_python
def test_a_while_on_a_signal_that_must_end(x):
    while x:
        x >>= 1
    return x


@program(refused(m.UnboundError, "found has no value on some path"))
def test_a_name_that_a_break_skips_is_refused(a):
    for index in range(2):
        if a:
            break
        found = index
    return found  # here


@like_python
def test_a_loop_over_a_list_that_may_be_shorter_or_empty(a, b, c):
    item = 7
    for item in [] if a else [5] if b else [1, 2]:
        if c and item == 2:
            break
    else:
        return item + 10
    return item
