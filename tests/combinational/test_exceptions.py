"""Exceptions and assertions."""

import contextlib

import pytest

import hwdsl as m
from tests.combinational.checks import (
    circuit_of,
    like_python,
    program,
    refused,
    simulate,
)

limit = 5


@like_python
def test_an_exception_that_python_values_decide_is_caught(a, x):
    result = x
    if a:
        try:
            result += 1
            result += {}["missing"]
        except KeyError as error:
            result += len(error.args[0])
        else:
            result = 0
        finally:
            result *= 2
    return result


@like_python
def test_an_exception_leaves_a_loop_and_a_function(a, x):
    total = 0

    def add():
        nonlocal total
        for divisor in (2, 1, 0, 3):
            total += 2 // divisor
            if a:
                total += 10

    with contextlib.suppress(ZeroDivisionError):
        add()
    return total + x


@like_python
def test_an_exception_after_a_return_on_a_signal(a):
    try:
        if a:
            return 1
        int("text")
    except ValueError:
        return 2
    return 3


@like_python
def test_a_finally_runs_before_a_return_arrives(a):
    count = 0

    def step():
        nonlocal count
        try:
            return 5
        finally:
            if a:
                count += 1

    return step() + count


@like_python
def test_a_return_in_a_finally_wins(a):
    try:
        return 1
    finally:
        if a:
            return 2  # noqa: B012


@like_python
def test_a_finally_that_a_signal_leaves(a):
    count = 0
    for _ in range(2):
        try:
            if a:
                continue
        finally:
            count += 1
    return count


@like_python
def test_an_exception_in_an_else_that_a_signal_decides_meets_a_finally(a):
    count = 0
    try:
        try:
            count += 1
        finally:
            count += 2
        if a:
            raise KeyError
    except KeyError:
        count += 4
    return count


@like_python
def test_an_index_error_is_caught_where_an_int_is_out_of_range(a):
    try:
        return [1, 2][5 if a else 0]
    except IndexError:
        return 9


@like_python
def test_what_a_signal_raises_is_caught(a):
    try:
        if a:
            raise KeyError
    except KeyError:
        return 1
    return 0


@program(refused(ValueError, "raised under a condition on a signal: too big", "use assert"))
def test_a_raise_under_a_signal_is_refused(x):
    if x > 3:
        raise ValueError("too big")  # here
    return x


@program(refused(m.HardwareError, "under a condition on a signal"))
def test_a_misspelt_name_under_a_signal_names_its_line(a):
    if a:
        return misspelt  # noqa: F821  # here
    return 0


def test_an_exception_on_every_path_is_pythons_own():
    def design(a):
        return {}["missing"]

    with pytest.raises(KeyError) as caught:
        circuit_of(design)
    assert not isinstance(caught.value, m.HardwareError)


def test_an_assertion_is_checked_only_on_the_path_that_reaches_it():
    def design(a, b, x):
        if b:
            return 0
        if a:
            assert x < 5, 'too "big" %d'  # here
        return x

    sim = simulate(circuit_of(design))
    assert [sim(a=0, b=0, x=9), sim(a=1, b=1, x=9), sim(a=1, b=0, x=4)] == [9, 0, 4]
    with pytest.raises(m.SimulationFailure, match='too "big" %d') as caught:
        sim(a=1, b=0, x=5)
    assert f"test_exceptions.py:{design.__code__.co_firstlineno + 4}" in str(caught.value)


def test_an_assertion_with_no_message_shows_its_condition():
    def design(x):
        assert 0 < x < 5
        return x

    with pytest.raises(m.SimulationFailure, match="0 < x < 5"):
        simulate(circuit_of(design))(x=7)


def test_the_message_of_an_assertion_may_format_a_signal():
    def design(a, x):
        count = 1 if a else 2
        assert x != count, f"{x} met {count}"
        return x

    with pytest.raises(m.SimulationFailure, match="met"):
        simulate(circuit_of(design))(a=1, x=1)


def test_an_assertion_on_python_values_fails_at_once():
    def design(x):
        assert limit < 2, "limit is too high"
        return x

    with pytest.raises(AssertionError, match="limit is too high"):
        circuit_of(design)


@like_python
def test_assert_false_closes_a_path_that_has_no_value(x):
    if x < 20:
        result = x
    else:
        assert False, "out of range"  # noqa: B011
    return result


@like_python
def test_a_division_by_zero_runs_its_handler(x, y):
    try:
        return x // y + x % y
    except ZeroDivisionError:
        return 99


@like_python
def test_each_exception_finds_its_own_handler(i, j):
    def entry():
        if j == 3:
            raise ValueError(7)
        return {0: 1, 1: 2, 3: 4}[i] + [10, 20][j]

    try:
        try:
            return entry()
        except KeyError:
            return 50
        except ValueError as error:
            if i:
                raise
            return error.args[0]
    except (IndexError, ValueError):
        return 60


@contextlib.contextmanager
def forgiving(notes):
    try:
        yield
    except IndexError:
        notes[0] = 5
    finally:
        notes[1] += 1


@like_python
def test_a_context_manager_is_left_early(a, b):
    notes = [0, 0]

    def step():
        with forgiving(notes):
            if a:
                return 1
            notes[0] = 2 if b else 3
        return 2

    return step() + 4 * notes[0] + 32 * notes[1]


@pytest.mark.parametrize(
    ("function", "what"),
    [
        (lambda i: [1, 2, 3][i], "IndexError"),
        (lambda i: {0: 1, 1: 2, 2: 3}[i], "KeyError"),
        (lambda i: [2, 0, 1].index(i) // 9 + int(i) + 1, "ValueError"),
    ],
)
def test_with_no_handler_the_simulation_fails_and_a_proof_finds_it(function, what):
    circuit = circuit_of(function)
    assert [simulate(circuit)(i=i) for i in range(3)] == [1, 2, 3]
    with pytest.raises(m.SimulationFailure, match=what) as caught:
        simulate(circuit)(i=3)
    assert f"test_exceptions.py:{function.__code__.co_firstlineno}" in str(caught.value)
    assert not m.verify.prove(circuit)


def test_an_index_that_a_test_keeps_in_range_adds_no_assertion():
    circuit = circuit_of(lambda i: [1, 2, 3][i] if i < 3 else 0)
    assert not m.ir.module_of(circuit).cells


def test_with_no_handler_vectors_and_arrays_keep_their_results():
    def design(i, x, y):
        try:
            return x // y + m.array([x, x])[i]
        except KeyError:
            return 0

    assert simulate(circuit_of(design))(i=3, x=1, y=0) == 255
