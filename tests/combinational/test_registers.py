"""Registers read and assigned as variables, in `__call__` and in the methods of its class."""

import contextlib
import copy
import functools
import logging
import sys

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, refused, simulate


def load(owner, value):
    owner.r = value


def traced(method):
    @functools.wraps(method)
    def wrapper(self, *args, **kwargs):
        return method(self, *args, **kwargs)

    return wrapper


class OneRegister:
    def __init__(self, reg):
        self.r = reg(5)


class Bank:
    def __init__(self, reg):
        self.regs = [reg(n) for n in range(4)]

    def digest(self):
        return sum(value * weight for value, weight in zip(self.regs, (1, 2, 3, 5), strict=True))


def test_a_read_after_a_write_sees_it_and_an_unwritten_register_holds():
    @agrees
    class Design(OneRegister):
        def __call__(self, a, x):
            before = self.r
            if a:
                self.r = x
            return before * 14 + self.r


def test_a_register_that_is_never_written_keeps_its_init():
    @agrees
    class Design(OneRegister):
        def __call__(self, x):
            return self.r + x


def test_writes_before_and_after_an_early_return():
    @agrees
    class Design(OneRegister):
        def __call__(self, a, b):
            self.r += 1
            if a:
                return self.r
            self.r += 2
            if b:
                self.r = 0
            return self.r


def test_a_written_int_takes_the_type_of_the_register():
    class Design(m.Generator2):
        def __init__(self):
            self.c = m.Register(m.UInt[4])()

        def __call__(self) -> m.UInt[4]:
            self.c = 15
            return self.c + 1

    assert simulate(Design())() == 0


def test_an_int_written_by_a_module_level_function_takes_the_type_too():
    class Design(m.Generator2):
        def __init__(self):
            self.r = m.Register(m.UInt[4])()

        def __call__(self) -> m.Bit:
            load(self, 15)
            return self.r + 1 == 0

    assert simulate(Design())() == 1


def test_a_one_bit_register_is_a_condition():
    class Design(m.Generator2):
        def __init__(self):
            self.flag = m.Register(m.Bit)()

        def __call__(self) -> m.UInt[2]:
            if self.flag:
                self.flag = False
                return 2
            self.flag = not self.flag
            return 1

    sim = simulate(Design())
    assert [sim() for _ in range(4)] == [1, 2, 1, 2]


def test_prev_is_the_value_at_the_start_of_the_cycle():
    class Design(m.Generator2):
        def __init__(self):
            self.regs = [m.Register(Byte, init=n + 1)() for n in range(2)]

        def __call__(self, i: m.Bit, x: Byte) -> (Byte, Byte, Byte):
            self.regs[i] = x
            return self.regs[i].prev(), self.regs[0].prev(), self.regs[0]

    sim = simulate(Design())
    assert [sim(i=0, x=7), sim(i=1, x=8), sim(i=1, x=9)] == [(1, 1, 7), (2, 7, 7), (8, 7, 7)]


def test_calling_a_register_gives_the_old_value_and_sets_the_next():
    class Design(m.Generator2):
        def __init__(self):
            self.stages = [m.Register(Byte)() for _ in range(2)]

        def __call__(self, a: m.Bit, x: Byte) -> Byte:
            if a:
                for stage in self.stages:
                    x = stage(x)
            return x

    sim = simulate(Design())
    rows = [(1, 1), (1, 2), (0, 50), (1, 3), (1, 4)]
    assert [sim(a=a, x=x) for a, x in rows] == [0, 0, 50, 1, 2]


def test_a_register_is_an_index_a_subject_and_an_argument():
    class Design(m.Generator2):
        def __init__(self):
            self.i = m.Register(m.UInt[2])()

        def __call__(self, x: m.Bits[4]) -> (m.Bit, m.Bits[4], Byte):
            self.i += 1
            return x[self.i], m.concat(self.i, self.i), [10, 20, 30, 40][self.i]

    sim = simulate(Design())
    assert [sim(x=2), sim(x=2)] == [(1, 5, 20), (0, 10, 30)]


def test_bits_of_a_register_are_assigned():
    class Design(m.Generator2):
        def __init__(self):
            self.r = m.Register(Byte)()

        def __call__(self, a: m.Bit, i: m.UInt[3]) -> Byte:
            if a:
                self.r[i] = 1
            else:
                self.r[0:2] = 0
            return self.r.prev()

    sim = simulate(Design())
    assert [sim(a=a, i=i) for a, i in [(1, 0), (1, 7), (0, 3), (1, 1)]] == [0, 1, 129, 128]


def test_a_helper_method_writes_only_where_it_is_called():
    @agrees
    class Design(OneRegister):
        def add(self, value):
            if value > 6:
                return
            self.r += value

        def __call__(self, a, b, x):
            if a:
                self.add(x)
            b and self.add(1)
            return self.r


def test_every_kind_of_method_is_rewritten():
    @agrees
    class Design(OneRegister):
        @staticmethod
        def clipped(value):
            return 6 if value > 6 else value

        @classmethod
        def doubled(cls, value):
            return cls.clipped(value) * 2 or 1

        @property
        def level(self):
            return self.r if self.r < 9 else 9

        @level.setter
        def level(self, value):
            if value:
                self.r = value

        @traced
        def __hidden(self, value):
            return value or 2

        def __getitem__(self, key):
            return self.r if key else 0

        def __call__(self, a, x):
            if a:
                self.level = self.doubled(x) - 1
            return self.level + self.__hidden(x) + self[a]


def test_methods_are_reached_by_name_by_table_and_by_partial():
    @agrees
    class Design(OneRegister):
        def __init__(self, reg):
            super().__init__(reg)
            self.table = {0: self.add, 1: lambda value: self.add(value or 9)}

        def add(self, value):
            if value != 3:
                self.r += value

        def __call__(self, i, x):
            self.table.get(i, getattr(self, "a" + "dd"))(x)
            functools.partial(self.add, x)()
            return self.r


def test_a_partial_made_in_init_calls_a_rewritten_method():
    @agrees
    class Design(OneRegister):
        def __init__(self, reg):
            super().__init__(reg)
            self.add_two = functools.partial(self.add, 2)

        def add(self, value, when):
            if when:
                self.r += value

        def __call__(self, a):
            self.add_two(a)
            return self.r


def test_a_property_of_a_base_class_is_rewritten():
    class Base(OneRegister):
        @property
        def level(self):
            return self.r if self.r else 1

    @agrees
    class Design(Base):
        @property
        def level(self):
            return super().level + 1

        def __call__(self, x):
            self.r = x
            return self.level


def test_special_methods_of_the_class_are_rewritten():
    @agrees
    class Design(Bank):
        def __contains__(self, value):
            return any(value == each for each in self.regs)

        def __call__(self, x):
            return x in self


def test_a_decorated_call_is_rewritten():
    @agrees
    class Design(OneRegister):
        @traced
        def __call__(self, a):
            if a:
                self.r += 1
            return self.r


def test_a_module_level_function_and_setattr_write_only_on_their_path():
    @agrees
    class Design(OneRegister):
        def __call__(self, a, b, x):
            if a:
                load(self, x)
            if b:
                setattr(self, "r", self.r + 1)  # noqa: B010
            return self.r


def test_a_write_through_the_dict_of_the_instance():
    @agrees
    class Design(OneRegister):
        def __call__(self, a, x):
            if a:
                vars(self)["r"] = x
            return self.r


def test_a_generator_method_writes_only_on_its_path():
    @agrees
    class Design(OneRegister):
        def steps(self):
            self.r += 1
            yield self.r

        def __call__(self, a):
            return max(self.steps()) if a else self.r


def test_a_context_manager_method_writes_only_on_its_path():
    @agrees
    class Design(OneRegister):
        @contextlib.contextmanager
        def counted(self):
            yield
            self.r += 1

        def __call__(self, a):
            if a:
                with self.counted():
                    pass
            return self.r


def test_a_write_of_the_wrong_width_is_refused():
    @refused(m.WidthError, "UInt[8]", "UInt[2]", "zext_to")
    class Design(OneRegister):
        def __call__(self, i):
            self.r = i  # here
            return self.r


def test_a_store_into_a_copy_of_a_register_is_refused():
    @refused(m.ControlFlowError, "may be a copy or an alias")
    class Design(OneRegister):
        def __call__(self, a):
            r = self.r
            r[0] = a  # here
            return self.r


def test_a_register_made_in_a_call_is_refused():
    @refused(m.ControlFlowError, "anew in every cycle", "__init__")
    def design(x):
        return m.Register(Byte)()(x)  # here


@pytest.mark.parametrize("conditional", [False, True])
def test_a_misspelt_register_is_not_a_silent_variable(conditional):
    @refused(m.ControlFlowError, "Did you mean 'r'?")
    class Design(OneRegister):
        def __call__(self, a):
            if a if conditional else True:
                self.rr = self.r + 1  # here
            return self.r


def test_a_register_is_printed_and_logged_under_a_signal(capsys):
    log = logging.getLogger("design")

    @agrees
    class Design(OneRegister):
        def __call__(self, a):
            if a:
                print(f"r is {self.r:3}", self.r, file=sys.stderr)
                log.debug("r is %s", self.r)
            return self.r


class Entry(m.Product):
    tag = m.UInt[8]


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_part_does_not_stand_for_the_register_that_it_came_from(in_memory):
    @refused(m.UnknownNameError, "Only a whole register")
    class Design:
        def __init__(self, reg):
            self.pc = reg()
            self.table = (
                m.Memory(2, m.UInt[8]) if in_memory else m.Register(m.Array[2, m.UInt[8]])
            )()

        def __call__(self, x):
            self.table[1] = self.pc
            return self.table[1].prev()  # here


@pytest.mark.parametrize("in_memory", [False, True])
def test_a_store_to_a_copy_of_an_entry_is_not_lost(in_memory):
    @refused(m.ControlFlowError, "may be a copy or an alias")
    class Design:
        def __init__(self, reg):
            self.table = (m.Memory(2, Entry) if in_memory else m.Register(m.Array[2, Entry]))()

        def __call__(self, x):
            entry = self.table[0]
            old = entry.tag
            entry.tag = x  # here
            return old


def test_an_instance_is_not_copied():
    @refused(m.KindError, "cannot be copied", "list(mem)")
    class Design:
        def __init__(self, reg):
            self.mem = m.Memory(2, m.UInt[8])()

        def __call__(self, x):
            return copy.copy(self.mem)[0]  # here


def test_a_numbered_name_does_not_displace_the_users_own():
    class Design(m.Generator2):
        def __init__(self):
            self.x, self.x_1 = m.Register(Byte, init=1)(), m.Register(Byte, init=2)()

        def __call__(self, x: Byte) -> Byte:
            self.x, self.x_1 = x, self.x
            return self.x_1.prev()

    sim = simulate(Design())
    assert (sim.peek("x_1"), sim.peek("x_2")) == (2, 1)
