"""Corners in which a model could differ from what it stands for. Each is Python's, or refused."""

import collections
import contextlib
import copy
import enum
import functools
import heapq
import itertools
import types

import numpy as np
import pytest

import hwdsl as m
from tests.combinational.checks import agrees, like_python, program, refused

IS_STATE = program(refused(m.ControlFlowError, "plain Python object"))
Port = collections.namedtuple("Port", "name stats")
BYTES = np.array([200, 100, 7, 0], np.uint8)


class Counter:
    count = 0


SHARED, ERROR = Counter(), ValueError()
ERROR.count = 0


def test_a_register_behind_a_named_tuple_is_written():
    @agrees
    class Design:
        def __init__(self, reg):
            self.port = Port("p", types.SimpleNamespace(count=reg()))

        def __call__(self, x):
            self.port.stats.count += x
            return self.port.stats.count


@IS_STATE
def test_an_object_that_a_library_gives_back_is_not_new(x):
    counter = {SHARED}.pop()
    counter.count += 1  # here
    return counter.count


@IS_STATE
def test_nor_is_an_exception_that_was_made_before(x):
    try:
        raise ERROR
    except ValueError as error:
        error.count += 1  # here
        return error.count


def test_an_empty_list_that_is_replaced_cannot_then_grow():
    @refused(m.ControlFlowError, "changes after being assigned")
    class Design:
        def __init__(self, reg):
            self.pending = []

        def __call__(self, x):
            old = self.pending
            self.pending = new = []
            new.append(x)  # here
            return len(old)


LATEST = functools.partial(dict, n=0)


@IS_STATE
def test_calling_a_partial_reads_its_keywords(x):
    old = LATEST()["n"]
    LATEST.keywords["n"] = x  # here
    return old


@program(refused(m.ControlFlowError, "clean-up would not run"))
def test_a_signal_cannot_abandon_a_generator_that_cleans_up(x):
    done = [0]

    def numbers():
        try:
            yield from (1, 2)
        finally:
            done[0] = 1

    for number in numbers():  # here
        if x == number:
            break
    return done[0]


@like_python
def test_a_generator_returns_a_value_and_is_closed(a, x):
    notes = [0]

    def once():
        try:
            yield
        finally:
            notes[0] += 1
        return x if a else 3

    first, second = once(), once()
    next(first), next(second), second.close()
    try:
        next(first)
    except StopIteration as stop:
        return stop.value + 16 * notes[0]


@program(refused(m.ControlFlowError, "StopIteration may come out"))
def test_a_stop_inside_map_is_refused(x):
    return len(list(map(next, [iter([x]), iter([])])))  # here


@like_python
def test_a_key_error_holds_its_key(i):
    try:
        return {0: 1}[i]
    except KeyError as error:
        return 5 if error.args[0] == 3 else 6


@program(refused(m.KindError, "only for messages"))
def test_nothing_computes_with_our_wording_of_an_error(i):
    try:
        return [1][i]
    except IndexError as error:
        return len(error.args[0])  # here


@program(refused(m.ControlFlowError, "__context__"))
def test_the_context_of_an_exception_is_not_kept(x):
    try:
        raise KeyError
    except KeyError as error:
        return error.__context__ is None  # here


@like_python
def test_an_exit_gets_a_traceback_and_a_stack_unwinds(a):
    notes = [0]

    class Manager:
        def __enter__(self):
            pass

        def __exit__(self, kind, error, traceback):
            notes[0] += 1 if traceback is None else 2
            return True

    with contextlib.ExitStack() as stack:
        stack.enter_context(Manager())
    with Manager():
        if a:
            raise KeyError
    return notes[0]


class Node:
    def __init__(self, items):
        self.items = items

    def __deepcopy__(self, memo):
        return Node(copy.deepcopy(self.items, memo))


@like_python
def test_a_deep_copy_keeps_what_is_shared(x):
    items = [0]
    first, second = copy.deepcopy([Node(items), Node(items)])
    first.items[0] = x
    return second.items[0] + items[0]


@functools.cache
def weight(number):
    return 8 if isinstance(number, int) else 1


class Op(enum.Enum):
    ADD = 1
    NOP = 2

    @classmethod
    def _missing_(cls, value):
        return cls.NOP


class Index:
    def __index__(self):
        return 1


@pytest.mark.parametrize(
    "function",
    [
        lambda i: weight(1) + weight(1.0),
        lambda i: Op(Op.ADD).value,
        lambda i: (lambda K: min([(1, 7), (1, 2)], key=lambda t: (K(t[0]), t[1]))[1])(
            functools.cmp_to_key(lambda u, v: u - v)
        ),
        lambda i: (lambda index, seen: seen.add(index) or index in seen)(Index(), set()),
        lambda i: sum(iter([0, int(i), 5].pop, 0)),
        lambda i: np.maximum(BYTES, np.array([int(i)] * 4))[0] // 2,
        lambda i: np.sum(np.array([int(i) > 0, int(i) > 1, 4])),
    ],
)
def test_an_expression_gives_what_python_gives(function):
    agrees(function)


@like_python
def test_a_factory_runs_once_for_each_key(i):
    level = 1
    table = collections.defaultdict(lambda: level)
    table[i]
    level = 2
    return table[i]


@program(refused(m.ControlFlowError, "changes inside a loop"))
def test_a_list_of_unknown_length_cannot_change_under_zip(a):
    items, total = [1, 2], 0
    if a:
        items.append(3)
    for item, _ in zip(items, itertools.count()):  # here
        total, items[1] = total + item, 9
    return total


@program(refused(m.RangeError, "would wrap"))
def test_an_array_of_exact_ints_keeps_its_dtype(i):
    grown = np.append(BYTES, BYTES[i])
    return int(grown[0] + grown[4]) // 4  # here


@program(refused(m.KindError, "cannot hold a signal"))
def test_an_array_of_bools_would_cast_what_it_is_given(i):
    flags = np.array([int(i) > 0, int(i) > 1])
    flags[0] = int(i)  # here
    return np.sum(flags)


@program(refused(m.ControlFlowError, "share this buffer"))
def test_numpy_is_not_given_a_buffer(a):
    data = bytearray(1)
    if a:
        np.asarray(data)[0] = 5  # here
    return data[0]


FLAGS = np.array([True, False])


@like_python
def test_numpy_gives_its_own_bools_whatever_it_is_handed(a, x, y):
    table = np.array([x, y], dtype=object)
    either = (table > 1)[0] if a else (table > 3)[1]
    masks = [~np.any([x > 1, y > 1]), (~(table > 1))[0], ~either, (~np.where(a, FLAGS, ~FLAGS))[0]]
    return sum(int(each) << k for k, each in enumerate(masks))


@program(refused(m.RangeError, "would wrap"))
def test_a_bit_leaves_an_array_its_dtype(a):
    return int((BYTES * a + 100)[0]) >> 1  # here


@program(refused(m.RangeError, "would wrap"))
def test_where_on_a_bit_keeps_the_dtype(a):
    return int((np.where(a, BYTES, BYTES[::-1]) + 100)[0]) >> 1  # here


@pytest.mark.parametrize(
    "reader",
    [
        lambda regs: lambda held=regs[0]: held + 1,
        lambda regs: functools.partial(sum, regs),
        lambda regs: functools.partial(max, regs[0], 1),
        lambda regs: functools.partial(regs.__getitem__, 0),
    ],
)
def test_a_second_name_inside_a_callable_is_refused(reader):
    @refused(m.WiringError, "another name")
    class Design:
        def __init__(self, reg):
            self.regs = [reg(1), reg(2)]
            self.read = reader(self.regs)

        def __call__(self, x):
            self.regs = [x, self.regs[0]]  # here
            return self.read()


def test_named_tuples_of_registers_do_not_swap_fields():
    Swapped = collections.namedtuple("Swapped", "stats name")

    @refused(m.KindError, "cannot take")
    class Design:
        def __init__(self, reg):
            self.port = Port(reg(), reg())

        def __call__(self, x):
            self.port = Swapped(name=4, stats=x)  # here
            return self.port.name


@program(refused(m.ControlFlowError, "keys of this dict"))
def test_a_dict_may_not_grow_on_some_paths_of_a_loop_over_it(a):
    table = {1: 1, 2: 2}
    with contextlib.suppress(RuntimeError):
        for _ in table:  # here
            if a:
                table[5] = 1
    return 3


@program(refused(m.ControlFlowError, "deque changes"))
def test_a_deque_may_not_change_in_a_loop_over_it(a):
    line = collections.deque([1, 2])
    for _ in line:  # here
        if a:
            line.rotate(1)
    return 3


@program(refused(m.KindError, "differ in type"))
def test_equal_keys_of_two_types_do_not_merge(a):
    table = {}
    if a:
        table[True] = 1
    else:
        table[1] = 1  # here
    return next(iter(table)) is True


class Slotted:
    __slots__ = ("value",)


class Window(collections.deque):
    def newest(self):
        return self[-1]


@like_python
def test_slots_and_subclasses_behave_as_in_python(a, x):
    holder = Slotted()
    if a:
        holder.value = 3
    return getattr(holder, "value", 4) + Window([1, x]).copy().newest()


@like_python
def test_namespaces_and_ordered_dicts_compare(x, y):
    ordered = collections.OrderedDict
    same = types.SimpleNamespace(v=x) == types.SimpleNamespace(v=y)
    return same + 2 * (ordered(p=x, q=1) == ordered(q=1, p=x)) + 4 * (ordered(p=x) == {"p": y})


@like_python
def test_groupby_tee_and_merge(x):
    runs = [(key, len(list(group))) for key, group in itertools.groupby([1, 1, 2, 1], abs)]
    keys = [key for key, _ in itertools.groupby("aabca")]
    ahead, behind = itertools.tee([x, 2, 3])
    next(ahead)
    merged = list(heapq.merge([4, 1], [2], [], [9, 2], reverse=True))
    digits = [*itertools.chain(*runs), len(keys), *ahead, *behind, *merged]
    return sum(each * (2 * k + 1) for k, each in enumerate(digits))


@program(refused(m.LimitError, "only a signal ends this loop"))
def test_an_endless_loop_that_fills_a_list_is_refused_soon(x):
    items = []
    for k in itertools.count():  # here
        if x == k % 200:
            break
        items.append(k)
    return len(items)
