"""What a simulator takes and gives, and what it says of a value or a name that is wrong."""

import re

import numpy as np
import pytest

import hwdsl as m
from hwdsl.ir import Foreign, Module
from hwdsl.ir.errors import (
    HardwareError,
    KindError,
    RangeError,
    UnknownNameError,
    UnsupportedError,
)
from hwdsl.sim import Simulator
from tests.support.machines import machine, operators
from tests.support.modules import Sketch


@pytest.fixture
def sim():
    return Simulator(machine(), "interp")


WRONG = [
    ({"at": 8}, RangeError, "8 does not fit at, a UInt[3]"),
    ({"at": -1}, RangeError, "Give a value from 0 to 7."),
    ({"nothing": 1}, RangeError, "1 does not fit nothing"),
    ({"number": 2**63}, RangeError, "does not fit number, a SInt[64]"),
    ({"addend": 10**5000}, RangeError, "does not fit addend"),
    ({"at": 1.0}, KindError, "at is a UInt[3]: give an int, not 1.0"),
    ({"at": None}, KindError, "give an int, not None"),
    ({"at": "1"}, KindError, "give an int, not '1'"),
    ({"adend": 1}, UnknownNameError, "Did you mean 'addend'?"),
    ({"count": 1}, KindError, "count is an output"),
    ({"light": "GREN"}, UnknownNameError, "Did you mean 'GREEN'?"),
    ({"row": [1, 2]}, KindError, "row takes a sequence of 3, not [1, 2]"),
    ({"row": [1, 2, 128]}, RangeError, "128 does not fit row_2, a SInt[8]"),
    ({"p": (1, 2)}, KindError, "p is a product: give a dict"),
    ({"p": {"X": 1}}, UnknownNameError, "Did you mean 'x'?"),
    ({"link": {"ready": 1}}, KindError, "link_ready is an output"),
    ({"p": {"x": 1}, "p_x": 2}, KindError, "p_x is given twice"),
]


@pytest.mark.parametrize("how", ["poke", "call", "run"])
@pytest.mark.parametrize(("inputs", "error", "text"), WRONG, ids=[text for *_, text in WRONG])
def test_a_wrong_input_names_the_line_and_changes_nothing(sim, how, inputs, error, text):
    with pytest.raises(error, match=re.escape(text)) as caught:
        if how == "run":
            sim.run(CE=[1], **{name: [value] for name, value in inputs.items()})
        else:
            {"poke": sim.poke, "call": sim}[how](CE=1, **inputs)
    assert caught.value.where[0].file == __file__
    assert (sim.peek("CE"), sim.cycle) == (0, 0)


def test_bools_and_numpy_scalars_are_ints(sim):
    sim(CE=True, at=np.uint8(2), number=np.int64(-3), say=np.False_)
    assert [repr(sim.peek(name)) for name in ("CE", "at", "number")] == ["1", "2", "-3"]


def test_fields_are_reached_by_path_and_those_left_out_keep_their_values(sim):
    sim.poke(p={"x": 1, "y": 2}, row=(1, 2, 3))
    sim.poke({"row[1]": -9}, p={"y": 3})
    assert [sim.peek(name) for name in ("p", "row.1", "pair[0][1]")] == [{"x": 1, "y": 3}, -9, -9]
    sim.expect(p={"x": 1})


def test_positional_arguments_skip_clocks_and_resets():
    s = Sketch()
    s.port("CLK"), s.port("RESET")
    sim = Simulator(s.done(O=s.concat([s.port("a", 4), s.port("b", 4)])), "interp")
    assert [sim(1, 2), sim(3, b=4), sim(b=5, a=6), sim(7)] == [0x21, 0x43, 0x56, 0x57]
    with pytest.raises(KindError, match="takes 2 arguments, not 3"):
        sim(1, 2, 3)
    with pytest.raises(KindError, match="a is given twice"):
        sim(1, a=2)
    with pytest.raises(KindError, match="CLK is the clock"):
        sim(CLK=1)


def test_ports_may_be_named_like_the_methods_own_arguments():
    s = Sketch()
    names = ("self", "values", "cycles")
    sim = Simulator(s.done(O=s.concat([s.port(name) for name in names])), "interp")
    sim.poke(self=1, values=1)
    sim.expect(self=1, O=3)
    assert (sim(self=0), sim.run(cycles=[1])["O"].tolist()) == (2, [6])


def test_run_gives_what_the_calls_give(sim):
    rows = [[1, 2, 3], [-4, 5, -6], [7, 8, 9]]
    points = [{"x": index, "y": -index} for index in range(3)]
    expected = [(row[::-1], {"x": -i % 16, "y": i}) for i, row in enumerate(rows)]
    assert sim.run(row=rows, p=points)["pair"].tolist() == expected
    columns = {"x": range(3), "y": (-index for index in range(3))}
    assert sim.run(row=np.array(rows), p=columns)["pair"].tolist() == expected
    assert sim.run(2, row=rows[0], p=points[0])["pair"].tolist() == expected[:1] * 2
    assert sim.run(light=["GREEN", "AMBER", 0])["shown"].tolist() == [0, 1, 2]
    assert sim.run(row=[], at=[])["pair"].tolist() == []


def test_run_keeps_every_bit_of_large_ints():
    values = [2**64 - 1, 1, 2**63 + 1]
    outputs = Simulator(operators(), "interp").run(a64=values, a7=b"\x01\x02\x03")
    assert outputs["OR64"].tolist() == values
    assert (outputs["OR7"] - 2).tolist() == [-1, 0, 1]


@pytest.mark.parametrize(
    ("attempt", "text"),
    [
        (lambda sim: sim.run(at=[1, 2], we=[1]), "unequal length (at: 2, we: 1)"),
        (lambda sim: sim.run(3, at=[1, 2]), "(at: 2, the number of cycles: 3)"),
        (lambda sim: sim.run(at=1), "run() was given no array"),
        (lambda sim: sim.run(at=np.array([1, 2, 9])), "9 does not fit at, a UInt[3], at [2]"),
        (lambda sim: sim.run(at=np.ones(2)), "give an int, not 1.0, at [0]"),
        (lambda sim: sim.run(at=[[1], [2]]), "takes an array of [cycle]"),
        (lambda sim: sim.run(p=[{"x": 1}, {"y": 1}]), "some rows give a field"),
        (lambda sim: sim.run(CLK=[1]), "CLK is the clock"),
        (lambda sim: sim.step(-1), "must be at least 0, not -1"),
        (lambda sim: sim.step(1e3), "must be an int, not 1000.0"),
        (lambda sim: sim.step(clock="clk"), "Did you mean 'CLK'?"),
        (lambda sim: sim.peek("store.dubled"), "Did you mean 'store.doubled'?"),
        (lambda sim: sim.peek("store.small"), "Read it with dump('store.small')"),
        (lambda sim: sim.peek(3), "is named by a string"),
        (lambda sim: sim.poke("at"), "sim.poke(name=value)"),
        (lambda sim: sim.poke("at", 3), "sim.poke(name=value)"),
        (lambda sim: sim.expect("count", 3), "sim.expect(name=value)"),
        (lambda sim: setattr(sim, "at", 3), "sim.poke(at=...)"),
        (lambda sim: sim.run_until(sim.edge), "a condition cannot be async"),
        (lambda sim: sim.run([1, 2]), "sim.run(name=values)"),
        (lambda sim: sim.peek("store.small[1]"), "Read it with dump('store.small')"),
        (lambda sim: sim.run_until("count == 3"), "To wait for a value"),
        (lambda sim: sim.run_until(sim.peek("count") == 3), "To wait for a value"),
        (lambda sim: sim.run_until(lambda sim: True), "called with no arguments"),
        (lambda sim: sim.run_benches([sim.edge]), "sim.run_benches(*benches)"),
        (lambda sim: sim.run_benches(sim.edge(), periods=10), 'periods={"CLK": 10}'),
        (lambda sim: sim.run_benches(sim.delay("10ns")), "a number of nanoseconds"),
        (lambda sim: sim.run_benches(sim.edge(3)), "edge(cycles=3)"),
        (lambda sim: Simulator(machine(), trace=True), 'trace="run.vcd"'),
        (lambda sim: Simulator(machine(), "iverilog"), "Did you mean 'icarus'?"),
        (lambda sim: sim.expect(count=256), "256 does not fit count"),
        (lambda sim: sim.run_until("p"), "p is an aggregate"),
        (lambda sim: sim.restore(Simulator(machine(), "interp").snapshot()), "this simulator"),
        (lambda sim: Simulator(operators(), "interp").reset(), "Operators has no reset input"),
        (lambda sim: Simulator(machine(), "verilater"), "Did you mean 'verilator'?"),
        (lambda sim: Simulator(machine(), "icarus", lanes=4), 'lanes= needs backend="jit"'),
        (lambda sim: Simulator(machine(), lanes=0), "lanes must be at least 1"),
        (lambda sim: Simulator(int), "int is not a circuit"),
    ],
)
def test_a_wrong_request_says_why(sim, attempt, text):
    with pytest.raises(HardwareError, match=re.escape(text)):
        attempt(sim)
    assert sim.cycle == 0


def test_paths_and_values_are_those_of_the_language():
    class Mode(m.Enum):
        IDLE = 0
        RUN = 1

    class Shifter(m.Generator2):
        def __init__(self):
            self.x = m.Register(m.UInt[4])()
            self.stages = [m.Register(m.Array[2, m.UInt[4]])() for _ in range(2)]

        def __call__(self, x: m.UInt[4], row: m.Array[2, m.UInt[4]], mode: Mode) -> Mode:
            self.x, self.stages[1] = x + 1, row
            return mode

    sim, row = m.Simulator(Shifter(), "interp"), m.array([m.UInt[4](5), m.UInt[4](6)])
    assert sim(m.UInt[4](3), row, Mode.RUN) == 1
    assert [sim.peek(name) for name in ("x", "x_1", "stages[1]", "stages[1][0]")] == [
        3,
        4,
        [5, 6],
        5,
    ]
    assert sim.run(mode=[Mode.IDLE, Mode.RUN], row=[row, [1, 2]])["O"].tolist() == [0, 1]
    with pytest.raises(UnknownNameError):
        sim.peek("x[1]")


def test_a_plain_bit_that_clocks_a_register_is_the_clock():
    s = Sketch()
    sim = Simulator(s.done(O=s.delay("r", s.port("x", 4), s.not_(s.port("clk")))), "interp")
    assert [sim(3), sim(4)] == [0, 3]


@pytest.mark.parametrize("backend", ["interp", "jit"])
def test_a_black_box_cannot_run(backend):
    box = Module("Vendor", machine().ports[:1], foreign=Foreign())
    s = Sketch()
    s.instance("ip", box, CLK=s.port("CLK"))
    for design in (box, s.done()):
        with pytest.raises(UnsupportedError, match="Vendor"):
            Simulator(design, backend)


def test_a_value_to_wait_for_is_not_taken_as_a_timeout(sim):
    with pytest.raises(TypeError, match="positional"):
        sim.run_until("count", 3)


def test_a_large_value_that_differs_is_shown_in_hex_too():
    sim = Simulator(m.Register(m.UInt[32], init=255), "interp")
    with pytest.raises(AssertionError, match=r"255 \(0xff\), expected 3735928559 \(0xdeadbeef\)"):
        sim.expect(O=0xDEADBEEF)


@pytest.mark.parametrize("name", ["at[1:0]", "row[-1]", "row[0:2]", "p['x']", "pair[0][-1]"])
def test_an_index_that_cannot_be_read_does_not_stand_for_the_whole(sim, name):
    for attempt in (sim.peek, lambda name: sim.expect({name: 0}), sim.run_until):
        with pytest.raises(UnknownNameError):
            attempt(name)
    with pytest.raises(UnknownNameError):
        sim.poke({name: 0})


def test_a_register_cannot_be_assigned():
    sim = Simulator(m.lib.LFSR(4), "interp")
    with pytest.raises(KindError, match="state is inside the design"):
        sim.state = 3
    sim.model = "the user's own"


def test_a_member_of_another_enum_is_not_taken_for_its_code():
    class Sender(m.Enum):
        IDLE, BUSY = 0, 1

    class Receiver(m.Enum):
        BUSY, IDLE = 0, 1

    sim = Simulator(m.Register(Sender), "interp")
    sim(I=Sender.BUSY)
    sim.expect(O=Sender.BUSY)
    for attempt in (sim.expect, sim.poke, sim, lambda I: sim.run(I=[I])):
        with pytest.raises(KindError, match=r"Receiver\.IDLE is of another enum"):
            attempt(I=Receiver.IDLE)
