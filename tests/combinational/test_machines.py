"""A `__call__` that yields does what the generator does in plain Python, a cycle at a time."""

import collections
import copy
import dataclasses
import enum
import functools
import inspect
import random
import re
from collections.abc import Generator

import pytest

import hwdsl as m
from hwdsl import ir
from tests.combinational.checks import INPUTS, Byte, check_error, simulate
from tests.support.python_programs import once_a_cycle


def circuit_of(body):
    annotations = {name: INPUTS[name][0] for name in inspect.signature(body).parameters}

    class Top(m.Generator2, reset_type=m.Reset):
        def __init__(self):
            self.add_sequential_call(body, "O")

    body.__annotations__ = annotations | {"return": Byte}
    return Top()


def like_python(body):
    """Inputs are constants of their types, so both sides have the same operators."""

    def test():
        names, rng = list(inspect.signature(body).parameters), random.Random(1)
        sim, cycle = simulate(circuit_of(body)), once_a_cycle(body)
        for number in range(120):
            row = {name: rng.choice(INPUTS[name][1]) for name in names}
            expected = cycle(*(INPUTS[name][0](each) for name, each in row.items()))
            assert sim(**row) == int(expected), f"cycle {number}"

    return test


def refused(kind, phrase):
    def decorate(body):
        def test():
            with pytest.raises(kind) as caught:
                circuit_of(body)
            check_error(caught.value, phrase)

        return test

    return decorate


def registers_of(circuit):
    cells = ir.module_of(circuit).cells_of(ir.Register)
    return {cell.name: cell.shape.width for cell in cells}


@like_python
def test_arguments_keep_their_values_until_they_are_assigned(x, a):
    while not a:
        x, a = yield 1
    for level in (0, *x, 1):
        for _ in range(2):
            yield int(level)
    yield x


def receive(count):
    word = Byte(0)
    for _ in range(count):
        word = word << 1 | m.zext_to(m.uint((yield word)), 8)
    return word


@like_python
def test_a_sub_protocol_gives_its_result(a):
    yield (yield from receive(2)) + (yield from receive(3)) * 3


@like_python
def test_a_range_may_depend_on_a_signal(x):
    for _ in range(x):
        yield 1
    for k in range(2, x, 3):
        yield k
    for k in reversed(range(x)):
        yield k
    for k in range(x, 2, -2):
        yield k
    yield 0


@like_python
def test_loops_leave_early(x, a):
    for k, v in enumerate(zip((5, 6, 7), reversed([x, x + 1]), strict=False), 1):
        _, a = yield v[1] + k
        if a:
            continue
        if (yield v[0])[1]:
            break
    else:
        yield 99
        return
    yield 100


@like_python
def test_ints_get_the_range_that_their_tests_give_them(a):
    n = k = 0
    while n < 11:
        n += 1
        k = (k + 3) % 7
        yield n + k
    while n != -3:
        n -= 1
        yield n & 255


@like_python
def test_a_count_may_end_by_inequality(x):
    n = int(x)
    while n:
        n -= 1
        yield n
    while n != 1000:
        n += 1
        if (yield n % 256) == 13:
            break


@like_python
def test_an_int_that_a_short_loop_adds_to_is_exact(a):
    total = word = 0
    for _ in range(5):
        bit = int((yield 0))
        total, word = total + bit, word << 1 | bit
    yield total + word


@like_python
def test_a_list_may_grow_in_a_loop(x):
    taken = []
    for _ in range(3):
        taken.append((yield len(taken)))
    for each in taken:
        yield each + 1


@dataclasses.dataclass
class Tally:
    count: int = 0

    def bump(self, by):
        self.count = (self.count + int(by)) % 9
        yield self.count


class Mode(enum.Enum):
    ADD = 1
    XOR = 2


@like_python
def test_objects_keep_who_shares_them(x, a):
    first = Tally()
    second = first if a else Tally(4)
    mode, last, line = Mode.ADD, None, collections.deque([x], maxlen=2)
    for letter in "hello":
        x, a = yield first.count + (last is None) + ord(letter)
        yield from functools.partial(second.bump, x)()
        line.append(x + 1 if mode is Mode.ADD else x ^ 5)
        if a:
            mode, last = Mode.XOR, x
    yield line[0]


@like_python
def test_nested_functions_share_the_variables(x):
    total = x

    def add(v):
        nonlocal total
        total += v

    def twice():
        add((yield total))
        add((yield total))

    yield from twice()
    yield from twice()
    yield (lambda: total)()


@like_python
def test_handlers_and_clean_ups_span_cycles(i):
    def look_up():
        return (7, 8, 9)[(yield 1)]

    seen = 0
    try:
        try:
            seen = yield from look_up()
        finally:
            seen += 20
    except IndexError:
        yield 2
    yield seen


@like_python
def test_functions_keep_their_identity_and_may_have_loops(x):
    def idle():
        return 1

    def busy():
        for each in (2, 3):
            return each

    handler, order = idle, collections.OrderedDict(p=10, q=20, r=30)
    while True:
        order.move_to_end(key := next(iter(order)))
        yield handler() + order[key]
        handler = busy if handler is idle else idle


@like_python
def test_a_list_may_grow_for_as_many_turns_as_a_signal_says(i):
    taken = []
    for _ in range(i):
        taken.append(int((yield 9)))
    yield sum(taken)


@like_python
def test_a_function_may_have_a_builtins_name(x):
    def reversed(items):
        return list(items)[1:]

    for k in reversed(range(5)):
        yield k + 1


@refused(m.ControlFlowError, "StopIteration may come out")
def test_a_sub_protocol_may_not_raise_stop_iteration(x):
    def protocol():
        yield 1
        raise StopIteration  # here

    try:
        yield from protocol()
    except StopIteration:
        yield 2


@refused(m.ControlFlowError, "round this loop")
def test_every_turn_must_yield(a):
    while True:  # here
        if a:
            a = yield 1


@refused(m.ControlFlowError, "through this call")
def test_every_way_through_the_call_must_yield(a):  # here
    if a:
        yield 1


@refused(m.RangeError, "without end")
def test_an_int_must_be_bounded(a):
    n = 0
    while True:
        n += 1
        yield n & 1  # here


@refused(m.ControlFlowError, "cannot be kept")
def test_an_iterator_is_not_kept(x):
    items = iter([x, 2])
    yield next(items)  # here
    yield next(items)


@refused(m.ControlFlowError, "keep its place")
def test_a_loop_over_a_generator_is_refused(x):
    for each in (x + k for k in range(2)):  # here
        yield each + 1


@refused(m.ControlFlowError, "inside a with")
def test_a_with_does_not_span_cycles(x):
    with memoryview(b""):
        yield x  # here


@refused(m.ControlFlowError, "yield in this place")
def test_a_yield_that_may_be_skipped_needs_a_statement(a):
    yield 1 if a else (yield 2)  # here


@refused(m.ControlFlowError, "this yield from")
def test_a_list_is_no_sub_protocol(x):
    yield from [x, 1]  # here


@refused(m.ControlFlowError, "would be lost")
def test_a_returned_value_is_not_dropped(x):
    yield 1
    return x  # here


@refused(m.UnboundError, "gives no outputs")
def test_a_bare_yield_gives_no_outputs(x):
    yield  # here


def test_a_list_that_grows_for_ever_meets_the_limit(monkeypatch):
    monkeypatch.setattr("hwdsl.lang.limits.MAX_STATES", 20)

    def body(x):
        taken = []
        while True:
            taken.append((yield len(taken)))  # here

    with pytest.raises(m.LimitError) as caught:
        circuit_of(body)
    check_error(caught.value, "more than 20 states")


class Blinker(m.Generator2, reset_type=m.Reset, has_enable=True):
    def __init__(self, cycles):
        self.cycles = cycles

    def hold(self, level):
        for _ in range(self.cycles):
            yield level

    def __call__(self, x: Byte) -> Generator[m.Bit, Byte, None]:
        unused, kept = x + 1, x[0] ^ x[1]
        yield from self.hold(unused[0] & 0)
        yield from self.hold(m.Bit(1))
        yield kept


def test_only_live_variables_are_registers_and_a_protocol_is_built_once():
    blinker = Blinker(50_000_000)
    assert registers_of(blinker) == {"state": 2, "kept": 1, "turn": 26}
    text = m.to_verilog(blinker)
    assert len(text.splitlines()) < 80
    assert text.count("turn + ") == 1


def test_states_are_named_after_their_functions_and_lines():
    line = Blinker.hold.__code__.co_firstlineno + 2
    first = Blinker.__call__.__code__.co_firstlineno + 2
    names = re.findall(r"localparam \S+ (\w+)", m.to_verilog(Blinker(3)))
    assert names[1:] == [f"CALL_{first}_HOLD_{line}", f"CALL_{first + 1}_HOLD_{line}"]
    sim = m.Simulator(Blinker(3), history=4)
    sim(x=1, CE=1)
    sim(x=1, CE=1)
    assert names[1] in str(sim.waveform("state"))


def test_a_reset_starts_the_call_again_and_an_enable_holds_it(simulator):
    sim = simulator(Blinker(2))
    rows = [(1, 0), (1, 0), (0, 0), (1, 0), (1, 1), (1, 0), (1, 0), (1, 0), (1, 0), (1, 0)]
    assert [sim(x=1, CE=ce, RESET=reset) for ce, reset in rows] == [0, 0, 1, 1, 1, 0, 0, 1, 1, 1]


class Sum(m.Generator2):
    def __init__(self):
        self.total = m.Register(Byte)()

    def __call__(self, x: Byte) -> Byte:
        self.total += x
        return self.total


class Store(m.Generator2):
    def __init__(self):
        self.words, self.queue, self.sum = m.Memory(4, Byte)(), m.FIFO(Byte, 4)(), Sum()()
        self.count, self.io = m.Register(Byte)(), m.IO(x=m.In(Byte))

    def __call__(self) -> Byte:
        for address in range(3):
            self.words[address] = self.io.x
            self.queue.push(self.io.x + 1)
            yield self.count
        for word in self.words:
            yield self.sum(word)
        while not self.queue.empty:
            self.count += 1
            yield self.queue.pop()


def test_registers_memories_and_sub_circuits_act_in_the_cycles_that_reach_them(simulator):
    sim = simulator(Store())
    expected = [0, 0, 0, 10, 21, 33, 33, 11, 12, 13, 3, 3, 3, 53]
    assert [sim(x=10 + cycle) for cycle in range(14)] == expected


class Entry(m.Product):
    age = Byte


def test_a_store_into_what_was_read_before_a_yield_must_say_what_it_means():
    class Design(m.Generator2):
        def __init__(self, copier):
            self.entry, self.copier = m.Register(Entry)(), copier

        def __call__(self) -> Byte:
            entry = self.copier(self.entry)
            yield 0
            entry.age += 1  # here
            yield entry.age + self.entry.age

    with pytest.raises(m.ControlFlowError) as caught:
        Design(lambda value: value)
    check_error(caught.value, "copy or an alias")
    sim = simulate(Design(copy.copy))
    assert [sim() for _ in range(4)] == [0, 1, 0, 1]


def test_registers_are_not_replaced_under_a_variable_that_names_them():
    class Design(m.Generator2):
        def __init__(self):
            self.line = [m.Register(Byte)() for _ in range(2)]

        def __call__(self, x: Byte) -> Byte:
            for each in self.line:
                self.line = [x, self.line[0]]  # here
                yield each

    with pytest.raises(m.WiringError) as caught:
        Design()
    check_error(caught.value, "still names")


def test_a_plain_attribute_is_not_kept():
    class Design(m.Generator2):
        last = 0

        def __call__(self, x: Byte) -> Byte:
            self.last = x  # here
            yield 0
            yield self.last

    with pytest.raises(m.ControlFlowError) as caught:
        Design()
    check_error(caught.value, "plain Python object")


@pytest.mark.parametrize("late", [0, 1])
def test_a_loop_does_not_go_on_with_what_has_since_been_written(late):
    class Design(m.Generator2):
        def __init__(self):
            self.table = [m.Register(Entry)() for _ in range(2)]

        def __call__(self) -> Byte:
            for entry in self.table:
                yield 0
                self.table[0].age += 5
                if late:
                    yield 1
                yield entry.age

    with pytest.raises(m.ControlFlowError, match="written since the loop read it"):
        Design()


def test_an_array_may_be_filled_and_then_looped_over():
    class Design(m.Generator2):
        def __init__(self, writes_in_loop):
            self.row, self.writes_in_loop = m.Register(m.Array[2, Byte])(), writes_in_loop

        def __call__(self, x: Byte) -> Byte:
            while True:
                for index in range(2):
                    self.row[index] = x
                    x = yield 0
                for each in self.row:
                    if self.writes_in_loop:
                        self.row[1] = x
                    x = yield each

    sim = simulate(Design(False))
    assert [sim(x=x) for x in range(1, 9)] == [0, 0, 1, 2, 0, 0, 5, 6]
    with pytest.raises(m.ControlFlowError, match="written since the loop read it"):
        Design(True)


@refused(m.KindError, "depends on the path")
def test_a_format_that_depends_on_the_path_is_not_kept(a):
    number = m.SFixed[4, 2](1)
    if a:
        number >>= 1
    yield 0  # here
    yield number > 0
