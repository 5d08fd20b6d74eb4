"""Assignments, closures and nested definitions."""

import copy
import functools
import itertools

import pytest

import hwdsl as m
from tests.combinational.checks import (
    Byte,
    check_error,
    circuit_of,
    like_python,
    program,
    refused,
    simulate,
)

limit = 5


class Pair(m.Product):
    low = m.UInt[4]
    high = m.UInt[4]


def twice(function):
    @functools.wraps(function)
    def wrapper(value):
        return function(function(value))

    return wrapper


@like_python
def test_every_augmented_assignment(a, x):
    if a:
        x += 7
        x *= 3
        x -= 2
        x //= 2
        x %= 11
        x <<= 2
        x |= 3
        x ^= 9
        x &= 0x3E
        x >>= 1
    return x


@like_python
def test_an_augmented_assignment_reads_before_it_works_out_the_operand(a):
    total = 1

    def disturb():
        nonlocal total
        if a:
            total = 50
        return 2

    total += disturb()
    return total


@like_python
def test_an_annotated_assignment_is_an_assignment(a, x):
    result: Byte
    step: Byte = 2
    if a:
        result = x + step
    else:
        result: Byte = step
    return result


@like_python
def test_a_bare_annotation_makes_a_name_local(a):
    limit: int

    def bind():
        nonlocal limit
        limit = 2 if a else 3

    bind()
    return limit


@like_python
def test_unpacking_and_chained_assignment(a, x, y):
    first = second = 1
    if a:
        x, y = y, x
        (first, [second, *rest]), _ = (x, [y, 4, 5]), 0
        first += rest[1]
    return x + 2 * y + 3 * first + 4 * second


@like_python
def test_a_walrus_binds_only_where_it_runs(a, x):
    kept = 1
    if a and (kept := x + 1) > 3:
        return kept * 2
    return kept


@like_python
def test_a_closure_sees_the_variable_and_not_its_value(a, x):
    step = 1

    def stepped(first=step):
        return x + step + 10 * first

    if a:
        step = 2
    return stepped()


@like_python
def test_a_nested_function_writes_a_nonlocal_only_on_its_path(a, b):
    count = 0

    def bump(by=1):
        nonlocal count
        if b:
            return
        count += by

    if a:
        bump(by=2)
    bump()
    return count


@like_python
def test_a_closure_outlives_the_function_that_made_it(a, b):
    def counter(start):
        def step():
            nonlocal start
            start += 1
            return start

        if b:
            return step
        start += 10
        return step

    step = counter(1)
    if a:
        step()
    return step()


@like_python
def test_a_function_is_defined_in_each_arm(a, x):
    if a:

        def step(value):
            return value + 1
    else:
        step = lambda value: value * 2 if value > 3 else 0  # noqa: E731
    return step(x)


@like_python
def test_a_nested_function_with_a_decorator(x):
    @twice
    def step(value):
        if value > 3:
            return value - 3
        return value + 1

    return step(x)


@like_python
def test_a_lambda_is_called_by_a_library(x, y):
    larger = functools.reduce(lambda best, each: each if each > best else best, [x, y, 2])
    return list(itertools.accumulate([x, y], lambda u, v: u or v))[-1] + larger


@like_python
def test_a_walrus_in_a_lambda(x):
    return (lambda value: (doubled := value + value) + doubled)(x)


@like_python
def test_recursion_on_python_values(x, y):
    def largest(items):
        if len(items) == 1:
            return items[0]
        first, rest = items[0], largest(items[1:])
        if first > rest:
            return first
        return rest

    return largest([x, y, 4])


@like_python
def test_a_cached_nested_function(a, x):
    @functools.cache
    def tripled(n):
        return x * 3 if a else n

    return (tripled(1) if a else 0) + tripled(1)


@like_python
def test_a_cached_nested_function_with_a_side_effect(a):
    count = 0

    @functools.cache
    def once():
        nonlocal count
        count += 1

    if a:
        once()
    once()
    return count


@like_python
def test_an_import_and_a_class_in_an_arm(a):
    if a:
        from math import gcd

        class Settings:
            step = gcd(4, 6)

        return Settings.step
    return 0


@like_python
def test_a_nested_class_and_a_generator_see_merged_variables(a):
    step = 1
    if a:
        step = 2

    class Settings:
        size = step + 1

    def steps():
        yield step

    return Settings.size + sum(steps())


@like_python
def test_an_f_string_and_locals(a, x):
    width = 3
    names = {f"{'x':>{width}}".strip(): x}
    return names["x"] + locals()["width"] + int(a)


def test_bits_and_slices_are_assigned_only_on_their_path():
    @m.combinational2
    def design(x: Byte, a: m.Bit, i: m.UInt[4]) -> Byte:
        before = x
        if a:
            x[3] = 1
            x[4:6] = 2
        else:
            x[i] = ~x[i]
            x[0], x[7] = x[7], x[0]
        return x ^ before

    def model(x, a, i):
        if a:
            return (x & ~0x30 | 0x28) ^ x
        y = (x ^ 1 << i) & 255
        return (y & 0x7E | y >> 7 | (y & 1) << 7) ^ x

    sim = simulate(design)
    for row in itertools.product((0, 0x91, 0x7F), (0, 1), (0, 3, 7, 8)):
        assert sim(**dict(zip("xai", row, strict=True))) == model(*row)


def test_fields_and_elements_are_assigned_only_on_their_path():
    @m.combinational2
    def design(pairs: m.Array[2, Pair], i: m.Bit, a: m.Bit) -> m.Array[2, Pair]:
        if a:
            pairs[i].low += 1
            pairs[0].high[3] = 1
        return pairs

    sim = simulate(design)
    for i, a in itertools.product((0, 1), repeat=2):
        pairs = [{"low": 15, "high": 1}, {"low": 2, "high": 3}]
        got = sim(pairs=pairs, i=i, a=a)
        if a:
            pairs[i]["low"] = (pairs[i]["low"] + 1) % 16
            pairs[0]["high"] |= 8
        assert got == pairs


@program(refused(m.ControlFlowError, "changes only the variable value", "or return it"))
def test_a_store_into_a_parameter_that_nothing_reads_is_refused(x):
    def set_bit(value):
        value[0] = 1  # here

    set_bit(x)
    return x


@program(refused(m.ControlFlowError, "changes only the variable value"))
def test_a_store_into_a_loop_variable_that_nothing_reads_is_refused(x, y):
    items = [x, y]
    for value in items:
        value[0] = 1  # here
    return items[0]


def test_a_function_kept_from_a_call_cannot_run_later():
    kept = []

    def design(x):
        def helper():  # here
            return x

        kept.append(helper)
        return x

    circuit_of(design)
    with pytest.raises(m.HardwareError) as caught:
        kept[0]()
    check_error(caught.value)


@program(refused(m.KindError, "never matches", "dotted name"))
def test_a_bit_pattern_written_as_a_class_pattern_is_refused(i):
    match i:
        case m.BitPattern("b1?"):  # here
            return 1
    return 0


@like_python
def test_min_and_max_clamp_the_range_of_an_int(x, y):
    total, gap = min(int(x) * 30 + int(y), 255), max(int(x) - int(y), 0)
    return total ^ gap ^ max(-3, min(int(x) - 5, 4)) + 3


@like_python
def test_an_exact_int_can_be_copied(i):
    return copy.deepcopy([int(i) + 1])[0]


@like_python
def test_a_narrow_signal_is_formatted(x):
    return len(f"x is {x}")
