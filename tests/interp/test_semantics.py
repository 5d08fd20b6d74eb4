"""Changed ops, semantics for a part of a design, listeners, and the report of unknown values."""

from __future__ import annotations

import pytest

import hwdsl as m
from hwdsl.interp import Listener, TwoState, Unknowns
from hwdsl.ir import Op


class Scale(m.Generator2):
    def __init__(self, width: int):
        T = m.UInt[width]
        self.io = m.IO(a=m.In(T), b=m.In(T), O=m.Out(T))

    def __call__(self, a, b):
        return a * b


class Shell(m.Generator2):
    def __init__(self):
        self.inner = Scale(8)()

    def __call__(self, a: m.UInt[8], b: m.UInt[8]) -> m.UInt[8]:
        return self.inner(a, b)


class Four(m.Generator2):
    """Flattened and folded, three of its products would be one node, and the last a constant."""

    def __init__(self):
        self.plain, self.shell, self.fixed = Scale(8)(), Shell()(), Scale(4)()

    def __call__(
        self, a: m.UInt[8], b: m.UInt[8]
    ) -> tuple[m.UInt[8], m.UInt[8], m.UInt[8], m.UInt[4]]:
        return a * b, self.plain(a, b), self.shell(a, b), self.fixed(m.UInt[4](2), m.UInt[4](3))


class Adding(TwoState):
    def mul(self, node, a, b):
        return self.add(node, a, b)


@pytest.mark.parametrize(
    ("semantics", "expected"),
    [
        (lambda: Adding, (12, 12, 12, 5)),
        (lambda: {"plain": Adding()}, (35, 12, 35, 6)),
        (lambda: {"shell": Adding}, (35, 35, 12, 6)),
        (lambda: {"*.inner": Adding}, (35, 35, 12, 6)),
        (lambda: {Scale: Adding}, (35, 12, 12, 5)),
        (lambda: {Scale(4): Adding}, (35, 35, 35, 5)),
        (lambda: {"": Adding, "shell.inner": TwoState}, (12, 12, 35, 5)),
        (lambda: {"plain": TwoState, Scale: Adding}, (35, 35, 12, 5)),
    ],
)
def test_a_semantics_reaches_exactly_the_instances_chosen(semantics, expected):
    assert m.Simulator(Four(), semantics=semantics())(a=5, b=7) == expected


def test_an_op_whose_result_does_not_fit_names_its_line():
    class Unwrapped(TwoState):
        def mul(self, node, a, b):
            return a * b

    sim = m.Simulator(Scale(8), semantics=Unwrapped)
    with pytest.raises(m.HardwareError, match=r"Unwrapped.mul gave 400 .*\n.*return a \* b"):
        sim(20, 20)


@pytest.mark.parametrize(
    ("options", "text"),
    [
        ({"semantics": {"shel": Adding}}, "Did you mean 'shell'"),
        ({"semantics": {int: Adding}}, "no such instance"),
        ({"semantics": "unknowns"}, "is not a semantics"),
        ({"semantics": {"shell": Unknowns}}, "has other values than TwoState"),
        ({"semantics": Adding, "backend": "jit"}, 'needs backend="interp"'),
        ({"listeners": [print]}, "is not a Listener"),
    ],
)
def test_a_wrong_choice_is_refused(options, text):
    with pytest.raises(m.HardwareError, match=text):
        m.Simulator(Four(), **options)


class Logger(m.Generator2):
    def __init__(self):
        self.tail = m.Register(m.UInt[2], reset_type=m.Reset)()
        self.words = m.Memory(4, m.UInt[8])()
        self.square = Scale(8)()

    def __call__(self, x: m.UInt[8], write: m.Bit, at: m.UInt[2]) -> m.UInt[8]:
        old = self.words[at]
        if write:
            self.words[self.tail] = self.square(x, x)
            self.tail += 1
        return old


def test_a_listener_hears_each_thing_once_even_when_a_failure_is_drawn():
    heard = []

    class Hearing(Listener):
        def on_op(self, node, path, operands, result):
            if node.op is Op.MUL:
                heard.append((path, node.loc.text, *operands, result))

        def on_register(self, register, old, new):
            heard.append((register.name, old, new))

        def on_write(self, memory, address, data):
            heard.append((memory.name, address, data))

        def on_step(self):
            heard.append("step")

    sim = m.Simulator(Logger(), listeners=[Hearing()])
    heard.clear()
    sim.run(x=3, write=[1, 0])
    with pytest.raises(m.SimulationFailure):
        sim.expect(O=0)
    first_cycle = [("square", "return a * b", 3, 3, 9), "step", ("words", 0, 9), ("tail", 0, 1)]
    assert heard[:4] == first_cycle
    assert [each for each in heard[4:] if each[0] != "square"] == ["step"]


class Guarded(m.Generator2):
    """`data` has no reset, and is looked at only when `valid`, or when `force` is high."""

    def __init__(self):
        self.valid = m.Register(m.Bit, reset_type=m.Reset)()
        self.data = m.Register(m.UInt[8])()
        self.large = m.Register(m.UInt[8], reset_type=m.Reset)()

    def __call__(self, x: m.UInt[8], load: m.Bit, force: m.Bit) -> tuple[m.UInt[8], m.UInt[8]]:
        shown = m.UInt[8](0)
        if self.valid or force:
            shown = self.data
            if self.data > 100:
                self.large += 1
        if load:
            self.data, self.valid = x, True
        return shown, self.large.prev()


def reset_with(design, unknowns):
    sim = m.Simulator(design, semantics=unknowns)
    sim.reset()
    return sim


def test_state_that_is_written_before_it_is_used_is_not_reported():
    unknowns = Unknowns()
    outputs = reset_with(Guarded(), unknowns).run(x=200, load=[0, 0, 1, 0, 0])
    assert outputs["O1"].tolist() == [0, 0, 0, 0, 1]
    assert not unknowns.report()
    assert str(unknowns.report()) == "no output or branch depends on an unknown value"


def test_outputs_and_branches_are_reported_by_line_with_their_sources():
    unknowns = Unknowns()
    sim = reset_with(Guarded(), unknowns)
    sim.run(force=[0, 0, 1, 0])
    report = unknowns.report()
    assert [(each.name, each.cycle) for each in report.outputs] == [("O0", 2), ("O1", 3)]
    assert [(each.loc.text, each.cycle) for each in report.branches] == [("if self.data > 100:", 2)]
    (source,) = report.branches[0].sources
    assert (source.name, source.loc.text) == ("data", "self.data = m.Register(m.UInt[8])()")
    assert f"{report.branches[0].loc}   if self.data > 100:\n  it depends on data" in str(report)
    sim.reset()
    assert unknowns.report() == report  # a later reset hides nothing


def test_a_reset_that_never_reaches_its_register_does_not_count():
    class Asleep(m.Circuit):
        io = m.IO(awake=m.In(m.Bit), O=m.Out(m.Bit)) + m.ClockIO(has_reset=True)
        flag = m.Register(m.Bit, reset_type=m.Reset)()
        flag.CLK @= m.ClockGate()()(io.awake)
        io.O @= flag(flag.O)

    for awake in (0, 1):
        sim = m.Simulator(Asleep, semantics=(unknowns := Unknowns()))
        sim.poke(awake=awake)
        sim.reset()
        assert [each.name for each in unknowns.report().outputs] == ["O"] * (not awake)


def test_a_model_does_not_hide_an_unknown():
    class Wrapped(m.Generator2):
        def __init__(self):
            self.held, self.square = m.Register(m.UInt[8])(), Scale(8)()

        def __call__(self) -> m.UInt[8]:
            return self.square(self.held, self.held)

    m.Simulator(Wrapped(), semantics=(unknowns := Unknowns()), models={"square": lambda: 0})
    assert [each.sources[0].name for each in unknowns.report().branches] == ["held"]


def test_a_report_of_nothing_is_an_error():
    with pytest.raises(m.HardwareError, match="watched no simulation"):
        (unknowns := Unknowns()).report()
    m.Simulator(Guarded(), semantics=unknowns)(RESET=1)
    with pytest.raises(m.HardwareError, match="not left reset"):
        unknowns.report()


@pytest.mark.parametrize(("memories", "found"), [(True, [(2, "words")]), (False, [])])
def test_a_word_is_unknown_until_it_is_written_or_loaded(memories, found):
    unknowns = Unknowns(memories)
    sim = reset_with(Logger(), unknowns)
    sim.load("words", [1], start=3)
    sim.run(write=[1, 0, 0], at=[3, 0, 1])
    assert [(each.cycle, each.sources[0].name) for each in unknowns.report().outputs] == found
