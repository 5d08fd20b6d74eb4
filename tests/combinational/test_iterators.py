"""Iterators and generators, whose position cannot be merged."""

import hwdsl as m
from tests.combinational.checks import like_python, program, refused


class Gauge:
    def __init__(self):
        self.writes = 0

    def __iter__(self):
        self.writes += 1
        return iter(())


@program(refused(m.ControlFlowError, "how far this iterator has got"))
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


@program(refused(m.ControlFlowError, "how far this iterator has got"))
def test_an_iterator_inside_one_that_a_signal_has_stopped(i):
    items = iter([0, 1, 2, 3, 3])
    for index, _ in enumerate(items):
        if index == i:
            break
    return next(items, 50)  # here


@program(refused(m.ControlFlowError, "how far this iterator has got"))
def test_an_iterator_that_any_has_stopped(a, b):
    items = iter([a, b, True, True])
    any(items)
    return len(list(items))  # here


@program(refused(m.ControlFlowError, "how far this iterator has got"))
def test_an_iterator_that_in_has_stopped(i):
    items = iter(range(4))
    return (i in items) + len(list(items))  # here


@program(refused(m.ControlFlowError, "how far this iterator has got"))
def test_an_iterator_is_unpacked_under_a_signal(a):
    items = iter([1, 2])
    if a:
        _, _ = items
    return len(list(items))  # here


@like_python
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


@like_python
def test_an_iterable_with_a_side_effect_under_a_signal(a):
    gauge = Gauge()
    if a:
        for _ in gauge:
            pass
    return gauge.writes
