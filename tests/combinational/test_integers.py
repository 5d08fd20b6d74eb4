"""An int that comes to depend on a signal stays a Python int until it meets a type."""

import functools
import operator

import pytest

import hwdsl as m
from tests.combinational.checks import (
    agrees,
    like_python,
    program,
    refused,
)


@like_python
def test_a_count_keeps_its_exact_range(a, b, c):
    count = 0
    for bit in (a, b, c):
        if bit:
            count += 1
    return count * 85


@like_python
def test_an_int_does_not_wrap_before_it_meets_a_type(a, b):
    big = 1000 if a else -1000
    return (big * (3 if b else 7) + 7000) // 100


@pytest.mark.parametrize("name", "add sub mul floordiv mod and_ or_ xor lt le eq ne gt ge".split())
def test_operators_follow_python_on_negative_ints(name):
    function = getattr(operator, name)

    @agrees
    def design(i, j):
        return function([-7, -1, 0, 6][i], [-1, -2, -3, -5][j]) + 100


@like_python
def test_shifts_abs_and_divmod(i, j):
    n = [-7, -1, 0, 6][i]
    quotient, remainder = divmod(n, 3)
    return ((n << int(j)) + (n >> int(j)) + abs(n) + quotient + remainder + ~n) & 255


@like_python
def test_bits_count_like_bools(a, b, x):
    return a + b + (x > 2) * 4 + sum([a, b]) * 8


@like_python
def test_a_negative_index_counts_from_the_end(a, b):
    return [1, 2, 3][(-1 if a else 0) - b]


@like_python
def test_powers(i):
    n = int(i)
    return 2**n + n**2


@like_python
def test_round_leaves_it_alone(a):
    return 2 if a else 3


@like_python
def test_the_methods_of_int(x):
    n = int(x)
    return n.bit_length() * 10 + n.bit_count()


@like_python
def test_int_is_mapped_over_bits(a, b):
    return sum(map(int, [a, b]))


@like_python
def test_max_is_passed_as_a_function(x, y):
    return functools.reduce(max, [x, y, 2])


@like_python
def test_it_is_an_instance_of_int(a):
    n = 1 if a else 2
    return n if isinstance(n, int) else 9


@like_python
def test_its_type_is_int(a):
    n = 1 if a else 2
    return n if type(n) is int else 9


@like_python
def test_it_matches_the_class_int(a):
    match 1 if a else 2:
        case int(n):
            return n
    return 9


@like_python
def test_it_is_formatted_into_a_key(a):
    n = 1 if a else 2
    return {"r1": 5, "r2": 6}.get(f"r{n}", 0)


@like_python
def test_its_digits_are_counted(a):
    return len(str(1 if a else 20))


@like_python
def test_its_repr_is_measured(a):
    return len(repr(1 if a else 20))


@like_python
def test_true_or_one_keeps_its_identity(a):
    n = True if a else 1
    return 5 if n is True else 6


@program(refused(m.KindError, "`is` compares"))
def test_one_is_not_true(a):
    n = 1 if a else 0
    return 5 if n is True else 6  # here


@like_python
def test_it_is_compared_with_a_float(a):
    return 5 if (1 if a else 2) == 1.0 else 6


@like_python
def test_it_is_unequal_to_none_and_to_text(a):
    n = 1 if a else 2
    return (n in (None, "one", 1)) + 2 * (n != "one")


@program(refused(m.RangeError, "from 0 to 300 may not fit in UInt[8]", "wider type"))
def test_an_int_that_may_not_fit_is_refused(a):
    n = 300 if a else 0
    return n  # here


@program(refused(m.RangeError, "may not fit"))
def test_an_int_that_may_not_fit_an_operand_is_refused(a, x):
    n = -1 if a else 1
    return x + n  # here


@program(refused(m.RangeError, "may be 0"))
def test_a_divisor_that_may_be_zero_is_refused(a):
    return 8 // (2 if a else 0)  # here


@like_python
def test_a_range_of_a_narrow_signal(i):
    total = 0
    for _ in range(i):
        total += 1
    return total
