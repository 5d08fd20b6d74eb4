"""Random `__call__` bodies give what the same text gives as plain Python, on every back end."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hwdsl as m
from tests.support import python_programs
from tests.support.machine_programs import MachineWriter
from tests.support.programs import Program


@pytest.mark.own_design
@settings(max_examples=8)
@given(rng=st.randoms(use_true_random=True))
def test_random_programs_mean_what_python_says(simulator, rng):
    program = Program(rng, depth=2)
    assert program.simulated(simulator(program.circuit())) == program.expected(), program.source


@settings(max_examples=40)
@given(rng=st.randoms(use_true_random=False))
def test_many_more_on_the_interpreter(rng):
    program = Program(rng)
    circuit = program.circuit()
    m.ir.verify(m.ir.module_of(circuit))
    sim = m.Simulator(circuit, backend="interp")
    assert program.simulated(sim) == program.expected(), program.source


@pytest.mark.parametrize("first", range(0, 200, 50))
def test_programs_with_classes_generators_and_handlers(first):
    outcomes = [python_programs.run(seed) for seed in range(first, first + 50)]
    assert [each for each in outcomes if each.kind == "wrong"] == []
    assert sum(each.kind == "agrees" for each in outcomes) >= 35


@pytest.mark.parametrize("first", range(1, 40, 10))
def test_state_machines(first):
    seeds = range(first, first + 10)
    outcomes = [python_programs.run(seed, writer=MachineWriter) for seed in seeds]
    assert [each for each in outcomes if each.kind != "agrees"] == []


def test_several_programs_in_one_design(simulator):
    """One design, so that Verilator runs some of these too."""
    programs = [Program(random.Random(seed)) for seed in range(4)]
    Word = m.UInt[4]

    class Together(m.Circuit):
        io = m.IO(x=m.In(Word), y=m.In(Word), s=m.In(m.Bit), O=m.Out(m.Array[4, Word]))
        io += m.ClockIO()
        for index, program in enumerate(programs):
            io.O[index] @= program.circuit()()(io.x, io.y, io.s)

    for program in programs:
        program.stimulus = programs[0].stimulus
    expected = zip(*([result for result, _ in each.expected()] for each in programs), strict=True)
    assert programs[0].simulated(simulator(Together)) == [list(row) for row in expected]


# Faults that random programs have found, cut down.
A_LIST_MADE_IN_AN_ARM_THAT_A_PATH_HAS_LEFT = """
class Logic:
    def __call__(self, x, y, s):
        if x[0]:
            self.regs = [y] + self.regs[:-1]
            if s:
                self.regs[0] += 1
            else:
                return x
        return y
"""
AN_INDEX_THAT_REPLACES_ITS_LIST = """
class Logic:
    def shift(self, x):
        self.regs = [x] + self.regs[:-1]
        return x

    def __call__(self, x, y, s):
        self.regs[self.shift(x)[0:1]] = y
        return y
"""


@pytest.mark.parametrize(
    "source",
    [A_LIST_MADE_IN_AN_ARM_THAT_A_PATH_HAS_LEFT, AN_INDEX_THAT_REPLACES_ITS_LIST],
    ids=["left arm", "index"],
)
def test_what_random_programs_have_found(source):
    program = Program(random.Random(0), source)
    sim = m.Simulator(program.circuit(), backend="interp")
    assert program.simulated(sim) == program.expected()
