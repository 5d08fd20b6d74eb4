"""Endless unrolling and recursion meet a stated limit; long programs below it build."""

import itertools

import pytest

import hwdsl as m
from hwdsl.lang import limits
from tests.combinational.checks import check_error, program, refused, simulate
from tests.rewrite.files import imported


@pytest.fixture
def low_limits(monkeypatch):
    """The real ones take seconds to reach."""
    monkeypatch.setattr(limits, "MAX_ITERATIONS", 500)
    monkeypatch.setattr(limits, "MAX_OPEN_ENDED_ITERATIONS", 50)


def test_a_loop_that_never_ends(low_limits):
    @refused(m.LimitError, "more than 500 times", "Check that this one ends")
    def design(x):
        while True:  # here
            pass


def test_a_comprehension_that_never_ends(low_limits):
    @refused(m.LimitError, "more than 500 times")
    def design(x):
        return sum(1 for _ in itertools.count())  # here


def test_a_loop_that_only_a_signal_ends(low_limits):
    @refused(m.LimitError, "only a signal ends this loop", "fixed range")
    def design(x, y):
        while True:  # here
            x += y
            if x == 3:
                return x


@program(refused(m.LimitError, "more than 1,048,576 times"))
def test_a_huge_range_is_refused_at_once(x):
    for _ in range(1 << 80):  # here
        x += 1
    return x


@program(refused(m.LimitError, "must end on Python values"))
def test_recursion_that_only_a_signal_ends(x, y):
    def gcd(u, v):  # here
        return gcd(v, u % v) if v else u  # here

    return gcd(x, y)


@program(refused(m.LimitError, "limit of 65,536 bits"))
def test_an_int_of_absurd_width(x):
    return 1 << (int(x) * 1000)  # here


def test_an_absurd_width():
    with pytest.raises(m.LimitError) as caught:
        m.UInt[1 << 40]  # here
    check_error(caught.value, "limit of 65,536 bits")


def test_a_generator_that_makes_itself_without_end():
    class Nest(m.Generator2):
        def __init__(self, depth):  # here
            self.inner = Nest(depth + 1)()  # here

    with pytest.raises(m.LimitError) as caught:
        Nest(0)
    check_error(caught.value, "more than 64 deep", "Does Nest make itself")


def test_a_function_circuit_that_calls_itself():
    @m.combinational2
    def down(x: m.UInt[2]) -> m.UInt[2]:  # here
        return down(x - 1) if x else 0  # here

    with pytest.raises(m.LimitError) as caught:
        down.circuit_definition  # noqa: B018
    check_error(caught.value)


def design_with(tmp_path, body):
    head = "import hwdsl as m\n@m.combinational2\ndef design(x: m.UInt[16]) -> m.UInt[16]:\n"
    return imported(tmp_path, head + "".join(f"    {line}\n" for line in body)).design


def test_a_chain_of_500_arms(tmp_path):
    arms = [f"{'el' if n else ''}if x == {n}: return {3 * n + 1}" for n in range(500)]
    sim = simulate(design_with(tmp_path, [*arms, "return 0"]))
    assert [sim(x=x) for x in (0, 17, 499, 500)] == [1, 52, 1498, 0]


def test_200_ifs_in_a_row(tmp_path):
    ifs = [f"if x > {n}: total += {n}" for n in range(200)]
    sim = simulate(design_with(tmp_path, ["total = 0", *ifs, "return total"]))
    assert [sim(x=x) for x in (0, 50, 999)] == [0, sum(range(50)), sum(range(200))]


def test_long_expressions(tmp_path):
    terms = " + ".join(["x"] * 200)
    choices = " ".join(f"{n + 1} if x == {n} else" for n in range(100))
    sim = simulate(design_with(tmp_path, [f"return ({terms}) + ({choices} 0)"]))
    assert [sim(x=3), sim(x=100)] == [604, 20000]
