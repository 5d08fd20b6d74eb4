"""Where rewritten code meets code that is not: plain functions, other classes and libraries."""

import contextlib
import copy
import dataclasses
import enum
import functools
import itertools
import operator
import types
import typing

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import (
    Byte,
    agrees,
    like_python,
    program,
    refused,
    simulate,
)


class State(m.Enum):
    IDLE = 0
    RUN = 1

    def is_busy(self):
        return self is not State.IDLE


class Feature(enum.Flag):
    MUL = 1
    DIV = 2
    FP = 4


class Decoded(typing.NamedTuple):
    feature: Feature


@dataclasses.dataclass(order=True)
class Point:
    x: object
    y: object = 0
    notes: list = dataclasses.field(default_factory=list, compare=False)


class Box:
    def __init__(self):
        self.content, self.numbers = None, itertools.count()

    def __bool__(self):
        return self.content is not None

    def ticket(self):
        return next(self.numbers)  # here


class Valid:
    def __init__(self, bit):
        self.bit = bit

    @m.helper
    def __bool__(self):
        return bool(self.bit)


class Bundle(dict):
    pass


def is_idle(state):
    return state is State.IDLE


def waits(state):
    return is_idle(state)


def cost(decoded):
    return 1 if decoded.feature is Feature.MUL else 2


def bumped(number):
    return number + 1 if isinstance(number, int) else 0


def first(items):
    return items[0] if isinstance(items, list) and items is not None else items


def fitted(number):
    try:
        return m.UInt[2](number)
    except ValueError:
        return m.UInt[2](3)


@like_python
def test_is_in_a_function_that_a_plain_function_calls(a):
    return waits(State.RUN if a else State.IDLE)


@like_python
def test_is_in_a_method_of_the_enum(a):
    return (State.RUN if a else State.IDLE).is_busy()


@like_python
def test_is_on_an_object_that_a_signal_chose(a):
    return cost(Decoded(Feature.MUL) if a else Decoded(Feature.DIV))


@like_python
def test_isinstance_on_an_int_that_a_signal_chose(a):
    return bumped(3 if a else 4)


def decodes_as_idle(word):
    return State(word & 1) is State.IDLE


def first_is_idle(states):
    return states[0] is State.IDLE


def count(test, items):
    return sum(test(item) for item in items)


TESTS = {"idle": is_idle}
IS_RUNNING = lambda state: state is State.RUN  # noqa: E731


def passes(name, state):
    return TESTS[name](state)


@dataclasses.dataclass
class Control:
    state: State

    def __post_init__(self):
        self.is_idle = self.state is State.IDLE


class Decoder:
    def __init__(self, word):
        self.is_idle = State(word) is State.IDLE


class Status:
    def __init__(self, state):
        self.state = state

    @property
    def resting(self):
        return self.state is State.IDLE


def rests(status):
    return status.resting


def test_is_on_an_enum_that_a_plain_function_makes_or_finds():
    @m.combinational2
    def design(w: m.UInt[1]) -> m.Bits[5]:
        state = State(w)
        found = [decodes_as_idle(w), first_is_idle(m.array([state])), passes("idle", state)]
        return m.bits([*found, count(is_idle, [state]) == 1, rests(Status(state))])

    assert [simulate(design)(w=w) for w in (0, 1)] == [0b11111, 0]


def test_is_on_a_member_read_back_from_a_register_or_on_a_port():
    def drives_idle(instance):
        return instance.O is State.IDLE

    class Same(m.Generator2):
        def __call__(self, state: State) -> State:
            return state

    class Design(m.Generator2):
        def __init__(self):
            self.state, self.same = m.Register(State)(), Same()()

        def __call__(self) -> tuple[m.Bit, m.Bit]:
            self.state = State.IDLE
            self.same(State.IDLE)
            return is_idle(self.state), drives_idle(self.same)

    assert simulate(Design())() == (1, 1)


@like_python
def test_is_after_the_init_of_a_dataclass(a):
    return Control(State.RUN if a else State.IDLE).is_idle


@like_python
def test_is_on_an_enum_that_an_init_makes(a):
    return Decoder(a).is_idle


@like_python
def test_is_in_a_key_function(a):
    return sorted([State.RUN if a else State.IDLE], key=is_idle)[0] is State.RUN


@like_python
def test_is_behind_a_partial(a):
    return functools.partial(is_idle)(State.RUN if a else State.IDLE)


@like_python
def test_is_in_a_lambda_from_outside(a):
    return IS_RUNNING(State.RUN if a else State.IDLE)


@like_python
def test_tests_that_a_signal_does_not_concern_are_let_be(a):
    state = State.RUN if a else State.IDLE
    return first([3 if a else 4, state]) + waits(State.IDLE) + operator.is_(state, State.RUN)


@like_python
def test_a_test_for_none_in_bool(a):
    box = Box()
    if a:
        box.content = 1
    return 1 if box else 0


@like_python
def test_a_test_for_none_in_a_nested_generator(a):
    extra = 5 if a else None

    def terms():
        yield 1 if extra is None else 2

    return sum(terms())


@like_python
def test_hasattr_of_an_attribute_that_one_arm_set(a):
    holder = types.SimpleNamespace()
    if a:
        holder.x = 1
    return hasattr(holder, "x")


@like_python
def test_bool_may_be_a_helper(a):
    return 1 if Valid(a) else 2


@like_python
def test_dataclasses_compare_by_their_fields(i, j):
    return (Point(i, j) == Point(j, 1, [0])) + 2 * (Point(i, j) < Point(j, 2)) + 4 * (Point(i) != 3)


@like_python
def test_in_asks_a_container_that_answers_for_itself(a, i):
    both, enabled = Feature.MUL | Feature.DIV, Feature.MUL | Feature.DIV
    found = [both in enabled, (both if a else Feature.FP) in enabled, b"ab" in bytearray(b"abc")]
    found += [3 in np.arange(4).reshape(2, 2), i in np.array([[0, 1], [3, 3]])]
    return sum(each << index for index, each in enumerate(found))


@like_python
def test_an_attribute_of_a_dict_is_not_its_item(a):
    bundle = Bundle(x=1)
    bundle.x = 2
    if a:
        bundle.x = 4
    return bundle["x"] + bundle.x


@program(refused(m.ControlFlowError, "how far this iterator has got"))
def test_an_iterator_inside_an_object_moves_under_a_signal(a):
    box = Box()
    if a:
        box.ticket()
    return box.ticket()


@like_python
def test_a_key_function_changes_a_list_under_a_signal(a):
    items = [1, 2, 3]
    if a:
        max([0, 0], key=items.pop)
    return len(items)


@like_python
def test_what_a_call_makes_under_a_signal_is_free_to_change(a, x):
    if a:
        point, rows, numbers = Point(1), copy.deepcopy([[1], [2]]), np.arange(4) + 1
        point.notes.append(x)
        rows[0].append(x)
        numbers[0] = 5
        return sum(point.notes) + sum(rows[0]) + int(numbers[0])
    return 0


@like_python
def test_an_older_list_inside_a_new_object_is_merged(a):
    notes = []
    if a:
        Point(1, 2, notes).notes.append(1)
    return len(notes)


@like_python
def test_iterators_walk_a_list_that_a_signal_chose(a, x, y):
    taps = [x, y] if a else [y, 3]
    return sum(map(lambda tap: tap + 1, taps)) + sum(itertools.chain(taps, [x]))  # noqa: C417


@like_python
def test_numpy_bools_and_divmod_meet_exact_ints(i):
    return ((i in (1, 2)) == np.True_) + divmod(20, int(i) + 1)[0] + round(int(i), 1)


class Forgiving:
    def __neg__(self):
        with contextlib.suppress(TypeError):
            return len(self.part)
        return 0


@like_python
def test_an_exception_of_one_option_is_swallowed_where_no_call_is_seen(a):
    holder = Forgiving()
    holder.part = 2.5 if a else "text"
    return -holder


@like_python
def test_a_handler_takes_a_search_that_fails(i):
    try:
        return [3, 1].index(i)
    except ValueError:
        return 9


@like_python
def test_suppress_takes_a_divisor_that_is_zero(i):
    with contextlib.suppress(Exception):
        return 20 // int(i)
    return 9


def test_a_handler_in_a_plain_function_does_not_hide_an_int_that_may_not_fit():
    def saturate(i: m.UInt[2]) -> m.UInt[2]:
        return fitted(int(i) + 1)

    with pytest.raises(m.RangeError, match=r"may not fit.*\n.*return m.UInt\[2\]\(number\)"):
        simulate(m.combinational2(saturate))


def test_a_circuit_with_a_with_is_built_while_an_error_is_handled():
    try:
        m.UInt[2](4)
    except m.RangeError:

        @agrees
        def design(x):
            with contextlib.nullcontext():
                return x


def opcode(code):
    def tag(function):
        function.opcode = code
        return function

    return tag


def test_a_method_is_the_one_that_init_stored():
    @agrees
    class Design:
        def __init__(self, reg):
            self.handlers, self.latency = [self.add], {self.add: 3}

        @opcode(5)
        def add(self, x):
            return x + 1 if x else 9

        def __call__(self, x):
            same = [self.handlers[0] == self.add, self.add in self.handlers]
            same += [self.handlers[0].__func__ is type(self).add]
            return sum(same) + self.latency.get(self.add, 0) + self.add.opcode + self.add(x)


class Part:
    """Not a generator, and so not rewritten but for the registers that it holds."""

    def __init__(self):
        self.a, self.b = m.Register(m.UInt[4])(), m.Register(m.UInt[4])()

    def wrapped(self, x):
        self.a = 15
        return self.a + 1

    def shifted(self, x):
        self.b = self.a
        self.a = x
        return self.b.prev()

    def __call__(self, x):
        if x > 2:
            self.a += x
        return self.a


def filled(top):
    top.part.a = 15
    return top.part.a + 2


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        (lambda top, x: top.part.wrapped(x), [0, 0, 0, 0]),
        (lambda top, x: top.part.shifted(x), [0, 0, 8, 2]),
        (lambda top, x: top.part(x), [8, 8, 11, 15]),
        (lambda top, x: filled(top), [1, 1, 1, 1]),
    ],
)
def test_code_that_is_handed_registers_reads_back_their_type(step, expected):
    class Top(m.Generator2):
        def __init__(self):
            self.part = Part()

        def __call__(self, x: m.UInt[4]) -> Byte:
            return m.uint(step(self, x), 8)

    sim = simulate(Top())
    assert [sim(x=x) for x in (8, 2, 3, 4)] == expected


def test_a_setter_runs_after_an_operator_that_works_in_place():
    @agrees
    class Design:
        def __init__(self, reg):
            self.taps = [reg(), reg()]

        @property
        def window(self):
            return list(self.taps)

        @window.setter
        def window(self, values):
            self.taps = values[-2:]

        def __call__(self, x):
            self.window += [x]
            return self.taps[0]


def test_an_object_of_registers_is_replaced():
    @agrees
    class Design:
        def __init__(self, reg):
            self.stage = Point(reg(), reg())

        def __call__(self, x):
            old, self.stage = self.stage, Point(1, x, self.stage.notes)
            return old.x + old.y


def test_the_output_of_a_register_is_not_the_register():
    @refused(m.ControlFlowError, "holds a register's output")
    class Design:
        def __init__(self, reg):
            self.r = reg().O

        def __call__(self, x):
            self.r = x  # here
            return x


def test_a_cache_that_holds_a_signal_is_state():
    @refused(m.ControlFlowError, "the cache of following")
    class Design:
        def __init__(self, reg):
            self.r = reg()

        @functools.cache  # noqa: B019
        def following(self):
            return self.r + 1  # here

        def __call__(self, x):
            self.r = x
            return self.following()


def test_a_comparison_of_dataclasses_reads_their_fields():
    @refused(m.ControlFlowError, "changed in one call and read in the next")
    class Design:
        def __init__(self, reg):
            self.mode = Point(0)

        def __call__(self, x):
            is_first = self.mode == Point(0)
            self.mode.x = 1  # here
            return 0 if is_first else x


def ticket():
    ticket.count += 1  # here
    return ticket.count


def test_an_attribute_of_a_function_is_state():
    ticket.count = 0

    @refused(m.ControlFlowError, "ticket.count is changed")
    def design(x):
        return x + ticket()


@like_python
def test_a_rewritten_callback_may_test_what_it_likes(a):
    items = [3 if a else 4, 5 if a else None]
    return sum(map(lambda item: isinstance(item, int), items))  # noqa: C417


@like_python
def test_a_local_cache_is_filled_under_a_signal(a):
    n = 1

    @functools.cache
    def first_seen():
        return n

    if a:
        first_seen()
    n = 2
    return first_seen()
