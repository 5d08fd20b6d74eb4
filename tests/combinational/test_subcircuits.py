"""Calls of sub-circuits and accesses to memories, under conditions."""

import random
import typing

import pytest

import hwdsl as m
from tests.combinational.checks import Byte, agrees, check_error, marked_lines, refused, simulate


class Accumulator(m.Generator2):
    def __init__(self):
        self.total = m.Register(Byte)()

    def __call__(self, value: Byte) -> Byte:
        self.total += value
        return self.total


class AccumulatorModel:
    total = 0

    def __call__(self, value):
        self.total = (self.total + value) % 256
        return self.total


def is_model(reg):
    return isinstance(reg(), int)


class Parts:
    def __init__(self, reg):
        model = is_model(reg)
        self.sub, self.other = (AccumulatorModel() if model else Accumulator()() for _ in range(2))


class Store:
    def __init__(self, reg):
        self.mem = [0] * 4 if is_model(reg) else m.Memory(4, Byte)()


def test_a_sub_circuit_advances_only_in_cycles_that_reach_the_call():
    @agrees
    class Design(Parts):
        def __call__(self, a, b, x):
            if b:
                return 0
            return (self.sub(x) if a else 1) + self.other(1)


def test_calls_in_exclusive_arms_share_the_instance():
    @agrees
    class Design(Parts):
        def __call__(self, a, x, y):
            if a:
                result = self.sub(x)
            else:
                result = self.sub(value=y)
            return result + self.other(1)


def test_calls_under_conditions_that_exclude_each_other_share_the_instance():
    @agrees
    class Design(Parts):
        def __call__(self, i, x):
            total = self.other(1)
            for index in range(3):
                if i == index:
                    total += self.sub(x + index)
            return total


def test_a_signal_chooses_the_sub_circuit():
    @agrees
    class Design(Parts):
        def __call__(self, a, x):
            return [self.sub, self.other][a](x)


def test_two_sub_circuits_feed_each_other_in_either_order():
    @agrees
    class Design(Parts):
        def __call__(self, a, x):
            return self.other(self.sub(x)) if a else self.other(2)


def test_short_circuits_and_helpers_guard_a_call():
    @agrees
    class Design(Parts):
        def bump(self, value):
            return self.other(value)

        def __call__(self, a, x):
            return any(sub(x) & 1 for sub in (self.sub, self.bump)) if a else 2


def test_a_sub_circuit_that_is_never_called_does_nothing():
    @agrees
    class Design(Parts):
        def __call__(self, x):
            return self.sub(x)


def test_state_two_levels_down_is_held_too():
    class Middle(m.Generator2):
        def __init__(self):
            self.sub, self.mem = Accumulator()(), m.Memory(1, Byte)()

        def __call__(self, x: Byte) -> Byte:
            self.mem[0] += 1
            return self.sub(x) + self.mem[0]

    class Top(m.Generator2):
        def __init__(self):
            self.middle = Middle()()

        def __call__(self, a: m.Bit, x: Byte) -> Byte:
            return self.middle(x) if a else 0

    sim = simulate(Top())
    assert [sim(a=a, x=10) for a in (1, 0, 0, 1)] == [11, 0, 0, 22]


def test_two_calls_on_one_path_name_both_lines():
    class Design(m.Generator2):
        def __init__(self):
            self.sub = Accumulator()()

        def __call__(self, a: m.Bit, b: m.Bit, x: Byte) -> Byte:
            if a:
                x = self.sub(x)  # here
            if b:
                x = self.sub(1)  # here
            return x

    with pytest.raises(m.ControlFlowError) as caught:
        Design()
    check_error(caught.value, "called twice in one cycle", "exclusive arms")
    assert marked_lines(caught.value) == [True, True]


def test_a_conditional_call_of_clocked_foreign_verilog_is_refused(tmp_path):
    source = tmp_path / "foreign.v"
    source.write_text(
        "module Foreign(input clk, input [7:0] d, output reg [7:0] q);\n"
        "  always @(posedge clk) q <= d;\n"
        "endmodule\n"
    )
    Foreign = m.from_verilog([source])

    class Design(m.Generator2):
        def __init__(self):
            self.sub = Foreign()

        def __call__(self, a: m.Bit, x: Byte) -> Byte:
            if a:
                return self.sub(x)  # here
            return x

    with pytest.raises(m.HardwareError) as caught:
        Design()
    check_error(caught.value, "Foreign")


def test_a_call_with_a_wrong_argument_names_its_line():
    class Design(m.Generator2):
        def __init__(self):
            self.sub = Accumulator()()

        def __call__(self, x: m.UInt[4]) -> Byte:
            return self.sub(x)  # here

    with pytest.raises(m.WidthError) as caught:
        Design()
    check_error(caught.value, "UInt[8]", "UInt[4]", "zext_to")


def test_a_call_that_leaves_out_an_argument_names_its_line():
    class Design(m.Generator2):
        def __init__(self):
            self.sub = Accumulator()()

        def __call__(self, x: Byte) -> Byte:
            return self.sub()  # here

    with pytest.raises(m.HardwareError) as caught:
        Design()
    check_error(caught.value, "value")


def test_an_assertion_in_a_sub_circuit_is_checked_only_when_it_is_called():
    @m.combinational2
    def checked(x: Byte) -> Byte:
        assert x < 5, "too big"
        return x

    @m.combinational2
    def design(a: m.Bit, x: Byte) -> Byte:
        return checked(x) if a else 0

    sim = simulate(design)
    assert sim(a=0, x=9) == 0
    with pytest.raises(m.SimulationFailure, match="too big"):
        sim(a=1, x=9)


def test_a_memory_is_written_only_on_its_path_and_a_later_read_sees_it():
    @agrees
    class Design(Store):
        def __call__(self, a, i, j, x):
            before = self.mem[j]
            if a:
                self.mem[i] = x
            return before * 14 + self.mem[j]


def test_the_last_of_several_writes_to_a_memory_wins():
    @agrees
    class Design(Store):
        def bump(self, address):
            self.mem[address] += 1

        def __call__(self, a, i, j):
            self.bump(i)
            if a:
                return self.mem[0]
            self.mem[i], self.mem[j] = self.mem[j], self.mem[i]
            self.bump(j)
            return self.mem[-1]


def test_a_loop_over_a_memory():
    @agrees
    class Design(Store):
        def __call__(self, i, x):
            self.mem[i] = x
            return sum(self.mem[n] for n in range(len(self.mem))) + max(self.mem) + (3 in self.mem)


def test_a_part_of_a_word_of_a_memory_is_assigned():
    class Design(m.Generator2):
        def __init__(self):
            self.mem = m.Memory(3, Byte)()

        def __call__(self, a: m.Bit, address: m.UInt[2], bit: m.UInt[3]) -> Byte:
            if a:
                self.mem[address][bit] = 1
            return self.mem[address]

    sim, words, chance = simulate(Design()), [0, 0, 0], random.Random(2)
    for _ in range(30):
        a, address, bit = (chance.randrange(n) for n in (2, 4, 8))
        if a and address < 3:
            words[address] |= 1 << bit
        assert sim(a=a, address=address, bit=bit) == [*words, 0][address]


class Add(m.Generator2):
    def __init__(self, k):
        self.k = k

    def __call__(self, x: Byte) -> Byte:
        return x + self.k


def test_a_circuit_with_no_state_is_generated_and_used_inside_a_call():
    class Design(m.Generator2):
        def __call__(self, a: m.Bit, x: Byte) -> Byte:
            x = Add(1)()(x)
            return Add(10)()(x) if a else x

    assert [simulate(Design())(a=a, x=1) for a in (0, 1)] == [2, 12]


def test_when_inside_a_call_is_refused():
    @refused(m.ControlFlowError, "m.when is for structural code")
    def design(a):
        step = 1
        with m.when(a):  # here
            step = 5
        return step


class Halves(typing.NamedTuple):
    low: object
    high: object


def test_a_call_gives_the_kind_of_tuple_that_the_function_returns():
    class Lanes(m.Generator2):
        def __call__(self, x: m.UInt[8]):
            return (x + 1,)

    @m.combinational2
    def split(x: m.UInt[8]):
        return Halves(x & 15, x >> 4)

    class Top(m.Generator2):
        def __init__(self):
            self.lanes = Lanes()()

        def __call__(self, x: m.UInt[8]) -> m.UInt[8]:
            return sum(self.lanes(x)) + split(x).high

    assert simulate(Top())(x=0x36) == 0x37 + 3


def test_an_instance_whose_inputs_have_defaults_must_still_be_called():
    class Stepper(m.Generator2):
        def __call__(self, step: Byte = 1) -> Byte:
            return step

    @refused(m.WiringError, "sub is read, but never called")
    class Design:
        def __init__(self, reg):
            self.sub = Stepper()()  # here

        def __call__(self):
            return self.sub.O


def test_an_instance_is_not_compared_with_a_number():
    @refused(m.KindError, "cannot be compared", "ports")
    class Design:
        def __init__(self, reg):
            self.sub = Accumulator()()

        def __call__(self, x):
            self.sub(x)
            return self.sub == 0  # here
