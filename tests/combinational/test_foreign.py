"""Code that cannot be rewritten is refused, unless it is known or the user says `m.static`."""

import collections
import enum
import os
import random
import sys
import time
import types

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import (
    Byte,
    agrees,
    check_error,
    circuit_of,
    like_python,
    program,
    refused,
    simulate,
)
from tests.rewrite.files import imported

NOISE = np.random.default_rng(0)
settings = types.ModuleType("settings")
settings.mode = 0
COUNTS = collections.defaultdict(int)


class Lamp(enum.Enum):
    RED = 0


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + random.getrandbits(2),  # here
        lambda x: x + random.Random().getrandbits(2),  # here
        lambda x: x + int(NOISE.integers(4)),  # here
        lambda x: x + int(np.random.randint(4)),  # here
        lambda x: x + int(time.time()) % 2,  # here
        lambda x: x + len(os.environ.get("MODE", "")),  # here
        lambda x: x + len(open(__file__).read(1)),  # here
        lambda x: x + eval("1"),  # here
        lambda x: x + sorted([1], key=random.randrange)[0],  # here
        lambda x: x + COUNTS[x] + len(COUNTS),  # here
    ],
)
def test_hidden_state_is_refused(function):
    with pytest.raises(m.ControlFlowError) as caught:
        circuit_of(function)
    check_error(caught.value)


def test_static_runs_other_code_once(tmp_path):
    path = tmp_path / "step.txt"
    path.write_text("5")

    @m.combinational2
    def design(x: Byte) -> Byte:
        return x + int(m.static(path.read_text)) + m.static(lambda: path.stat().st_size)

    assert simulate(design)(x=1) == 7
    path.write_text("20")
    assert simulate(design)(x=1) == 23


@program(refused(m.KindError, "cannot give it a signal"))
def test_static_takes_no_signal(x):
    return m.static(abs, x)  # here


@program(refused(m.ControlFlowError, "plain Python object"))
def test_what_static_gives_is_shared_by_all_cycles(x):
    table = m.static(list, (1, 2))
    table[0] += 1  # here
    return x + table[0]


def set_mode(mode):
    settings.mode = mode


@like_python
def test_an_attribute_of_a_module_or_a_member_is_merged(a, b):
    set_mode(0)
    Lamp.RED.level = 1
    if a:
        set_mode(2)
    if b:
        Lamp.RED.level = 4
    return settings.mode + Lamp.RED.level


def test_an_attribute_that_both_arms_write_is_a_variable():
    @agrees
    class Design:
        def __init__(self, reg):
            self.work = []

        def __call__(self, a, x):
            if a:
                self.chosen = x
            else:
                self.chosen = 3
            self.work.clear()
            self.work.append(self.chosen)
            return self.work[0]


def test_one_circuit_cannot_pass_another_a_value_in_a_shared_object():
    class Inner(m.Generator2):
        def __call__(self, x: Byte) -> Byte:
            return x + settings.mode

    class Outer(m.Generator2):
        def __init__(self):
            settings.mode = 0
            self.inner = Inner()()

        def __call__(self, x: Byte) -> Byte:
            settings.mode = 1  # here
            return self.inner(x)

    with pytest.raises(m.ControlFlowError) as caught:
        Outer()
    check_error(caught.value, "another circuit reads it")


def test_a_failed_build_puts_back_what_it_stored():
    settings.mode = 7

    @refused(m.RangeError)
    def design(x):
        settings.mode = 1
        return x + 999  # here

    assert settings.mode == 7


PACKAGE = """
    import random

    def clip(x):
        return 5 if x > 5 else x

    def noisy(x):
        return x + random.getrandbits(1)
"""


def test_an_installed_package_is_rewritten_too(tmp_path):
    (tmp_path / "site-packages").mkdir()
    package = imported(tmp_path / "site-packages", PACKAGE, name="filters")
    agrees(lambda x: package.clip(x))
    with pytest.raises(m.ControlFlowError) as caught:
        circuit_of(lambda x: package.noisy(x))  # here
    check_error(caught.value, "filters.py")


def test_syntax_that_is_not_in_the_table_is_refused():
    @refused(m.ControlFlowError, "except* cannot become hardware")
    def design(x):
        try:  # here
            return x
        except* KeyError:
            pass


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the syntax is newer")
def test_type_parameters_and_aliases(tmp_path):
    source = """
        import hwdsl as m

        type Byte = m.UInt[8]

        def pick[T](c, a: T, b: T) -> T:
            type Local = T
            return a if c else b

        class Design[N](m.Generator2):
            def __init__(self):
                self.r = m.Register(Byte)()
                self.io = m.IO(c=m.In(m.Bit))

            def __call__[T](self, c, x: Byte) -> Byte:
                def same[U](value: U) -> U:
                    return value

                self.r = pick(c, same(x), self.r)
                return self.r
    """
    sim = simulate(imported(tmp_path, source).Design())
    assert [sim(c=1, x=5), sim(c=0, x=6)] == [5, 5]


@pytest.mark.skipif(sys.version_info < (3, 14), reason="annotations are deferred from 3.14")
def test_deferred_annotations_see_the_arguments_of_init(tmp_path):
    source = """
        import hwdsl as m

        def make(extra):
            class Pair(m.Product):
                low: m.UInt[extra]

            class Design(m.Generator2):
                def __init__(self, width):
                    pass

                def __call__(self, x: m.UInt[width + extra], p: Pair) -> m.UInt[width + extra]:
                    return x + 1

            return Design
    """
    assert simulate(imported(tmp_path, source).make(1)(2))(x=7, p={"low": 0}) == 0
