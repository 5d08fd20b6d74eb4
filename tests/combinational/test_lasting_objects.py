"""Plain objects that outlive a call: only a register may carry a value to the next one."""

import argparse
import copy
import functools
import itertools
import random
import types

import hwdsl as m
from tests.combinational.checks import agrees, program, refused

IS_STATE = refused(m.ControlFlowError, "plain Python object", "m.Register")
calls = 0
history = [0]


class DelayLine:
    def __init__(self):
        self.items = [0]

    def push(self, value):
        self.items.append(value)  # here
        return self.items[-2]


class Latch:
    def swap(self, value):
        old, self.held = getattr(self, "held", 0), value  # here
        return old


def delayed(value):
    history.append(value)  # here
    return history[-2]


@functools.cache
def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def last_of(owner):
    return owner.last


def test_a_counter_in_a_plain_attribute_is_refused():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.count = 0

        def __call__(self, x):
            self.count += 1  # here
            return self.count


def test_a_plain_attribute_under_a_signal_is_refused():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.seen = False

        def __call__(self, a):
            if a:
                self.seen = True  # here
            return self.seen


@program(IS_STATE)
def test_a_global_under_a_signal_is_refused(a):
    global calls
    if a:
        calls = 1  # here
    return calls


@program(IS_STATE)
def test_a_global_counter_is_refused(a):
    global calls
    calls += 1  # here
    return calls


def test_a_counter_in_a_closure_is_refused():
    count = 0

    @IS_STATE
    def design(a):
        nonlocal count
        count += 1  # here
        return count


def test_a_lasting_list_that_is_read_and_grows_is_refused():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.items = []

        def __call__(self, x):
            self.items.append(x)  # here
            return len(self.items)


def test_a_lasting_iterator_is_refused():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.ticks = itertools.count()

        def __call__(self, x):
            return next(self.ticks)  # here


def test_a_random_number_is_refused():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.source = random.Random(1)

        def __call__(self, x):
            return self.source.randrange(9)  # here


def test_an_attribute_that_is_written_before_it_is_read_is_a_variable():
    @agrees
    class Design:
        def __init__(self, reg):
            self.scratch = None

        def bump(self, a):
            if a:
                self.scratch += 1

        def __call__(self, a, x):
            self.scratch = x
            self.bump(a)
            return self.scratch


def test_a_log_that_nothing_reads_may_grow():
    log = []

    @agrees
    def design(x):
        log.append("built")
        return x


def test_a_lasting_list_that_is_filled_before_it_is_read():
    @agrees
    class Design:
        def __init__(self, reg):
            self.scratch = [0, 0]

        def __call__(self, x):
            self.scratch[0] = x
            return self.scratch[0]


def test_an_attribute_read_by_getattr_with_a_default():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            pass

        def __call__(self, x):
            old = getattr(self, "last", 0)
            self.last = x  # here
            return old


def test_an_attribute_made_by_the_first_call():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            pass

        def __call__(self, x):
            if not hasattr(self, "first"):
                self.first = x  # here
            return self.first


def test_an_attribute_read_by_a_module_level_function():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.last = 0

        def __call__(self, x):
            old = last_of(self)
            self.last = x  # here
            return old


def test_an_attribute_read_on_the_instance_and_written_on_the_class():
    @IS_STATE
    class Design:
        last = 0

        def __init__(self, reg):
            type(self).last = 0

        def __call__(self, x):
            old = self.last
            type(self).last = x  # here
            return old


def test_a_list_that_grows_inside_a_helper_object():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.line = DelayLine()

        def __call__(self, x):
            return self.line.push(x)


def test_an_attribute_that_a_helper_object_gains():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.latch = Latch()

        def __call__(self, x):
            return self.latch.swap(x)


def test_a_global_list_that_a_module_level_function_grows_and_reads():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            history[:] = [0]

        def __call__(self, x):
            return delayed(x)


def test_a_list_that_grows_under_one_name_and_is_read_under_another():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.log = self.view = []

        def __call__(self, x):
            self.log.append(x)  # here
            return self.view[0]


def test_a_counter_in_a_library_namespace():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.options = argparse.Namespace(count=0)

        def __call__(self, x):
            self.options.count += 1  # here
            return self.options.count


def test_a_counter_in_an_attribute_of_a_function():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            last_of.count = 0

        def __call__(self, x):
            last_of.count += 1  # here
            return last_of.count


def test_a_cached_property_of_a_register():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.r = reg(1)

        @functools.cached_property
        def first(self):
            return self.r  # here

        def __call__(self, x):
            self.r = x
            return self.first


def test_a_cached_property_of_parameters_works():
    @agrees
    class Design:
        def __init__(self, reg):
            self.step = 3

        @functools.cached_property
        def table(self):
            return [self.step * n for n in range(4)]

        def __call__(self, a, i):
            return self.table[i] if a else 0


def test_an_attribute_read_through_a_copy():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.state = types.SimpleNamespace(value=0)

        def __call__(self, x):
            before = copy.copy(self.state)
            self.state.value = x  # here
            return before.value


def test_a_list_read_through_the_list_that_holds_it():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.logs = [[], []]

        def __call__(self, x):
            for log in self.logs:
                log.append(x)  # here
            return sum(map(len, self.logs))


def test_a_list_in_another_module():
    settings = types.ModuleType("settings")

    @IS_STATE
    class Design:
        def __init__(self, reg):
            settings.history = [0]

        def __call__(self, x):
            settings.history.append(x)  # here
            return settings.history[-2]


def test_a_mutable_default_of_a_method():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.delayed.__kwdefaults__["seen"][:] = [0]

        def delayed(self, value, *, seen=[0]):  # noqa: B006
            seen.append(value)  # here
            return seen[-2]

        def __call__(self, x):
            return self.delayed(x)


def test_a_table_that_is_filled_on_demand_under_a_signal():
    @agrees
    class Design:
        def __init__(self, reg):
            pass

        def __call__(self, a, x):
            return x + fibonacci(10) if a else 0


def test_an_attribute_read_by_a_pattern():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.last = 0

        def __call__(self, x):
            match self:
                case object(last=old):
                    self.last = x  # here
            return old


def test_an_attribute_read_through_vars():
    @IS_STATE
    class Design:
        def __init__(self, reg):
            self.last = 0

        def __call__(self, x):
            old = vars(self)["last"]
            self.last = x  # here
            return old
