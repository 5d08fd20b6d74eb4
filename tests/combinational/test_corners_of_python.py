"""Forms of Python that few programs use still mean what they do in Python."""

import contextlib

from tests.combinational.checks import like_python


@like_python
def test_every_filter_of_a_comprehension_counts(a, i):
    return sum(number for number in range(4) if a if number != i)


@like_python
def test_a_return_inside_with_skips_what_follows(a, x):
    if a:
        with contextlib.nullcontext():
            return x
        return 200
    return 1


@like_python
def test_a_return_inside_try_skips_its_else(a, x):
    if a:
        try:
            return x
        except KeyError:
            return 100
        else:
            return 200
    return 1


@like_python
def test_a_return_inside_finally_replaces_the_one_under_way(a, x):
    if a:
        try:
            return 100
        finally:
            return x  # noqa: B012
    return 1


@like_python
def test_a_star_pattern_may_take_nothing(x, y):
    match [x, y]:
        case [first, *middle, 3]:
            return first + len(middle)
    return 100


@like_python
def test_dicts_are_compared_by_key_whatever_their_order(x, y):
    return 1 if {"p": x, "q": 3} == {"q": y, "p": 6} else 0


@like_python
def test_a_chosen_object_stays_on_the_right_of_an_operator(a, x):
    tail = (7,) if a else (8, 9)
    return ((x,) + tail)[0]  # noqa: RUF005


@like_python
def test_a_long_run_of_exits_that_leave_a_variable_alone(x):
    found = 100
    for number in range(40):
        if x == number:
            break
    else:
        found = 200
    return found
