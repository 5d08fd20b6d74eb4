"""Python in place of a generator, a circuit or a black box."""

from __future__ import annotations

import random
from collections import deque
from itertools import accumulate

import pytest

import hwdsl as m
from hwdsl.interp import Unknowns
from hwdsl.ir import Direction, Foreign, Instance, Kind, Module, Op, Port, Scalar
from tests.support.modules import Sketch


class Sum(m.Generator2):
    def __init__(self, width: int):
        self.total = m.Register(m.UInt[width], reset_type=m.Reset)()
        self.io = m.IO(x=m.In(m.UInt[width]), O=m.Out(m.UInt[width]))

    def __call__(self, x):
        self.total += x
        return self.total.prev()


class SumModel:
    def __init__(self, width):
        self.modulus, self.total = 2**width, 0

    def outputs(self):
        return self.total

    def tick(self, x, RESET):
        self.total = 0 if RESET else (self.total + x) % self.modulus


class Chain(m.Generator2):
    def __init__(self):
        self.first, self.second = Sum(8)(), Sum(8)()
        self.back = m.Register(m.UInt[8])()

    def __call__(self, x: m.UInt[8], go: m.Bit) -> m.UInt[8]:
        y = self.first(x + self.back)
        if go:
            self.back = self.second(y)
        return y


@pytest.mark.parametrize("key", [lambda: Sum, lambda: Sum(8), lambda: "second", lambda: "*"])
@pytest.mark.parametrize("semantics", [None, Unknowns])
def test_a_faithful_model_changes_nothing_even_under_a_condition(key, semantics):
    rng = random.Random(0)
    rows = {
        "x": [rng.randrange(256) for _ in range(60)],
        "go": [rng.random() < 0.5 for _ in range(60)],
        "RESET": [rng.random() < 0.1 for _ in range(60)],
    }
    modelled = m.Simulator(Chain(), semantics=semantics, models={key(): SumModel})
    assert modelled.run(**rows)["O"].tolist() == m.Simulator(Chain()).run(**rows)["O"].tolist()
    with pytest.raises(m.HardwareError, match="no port or signal"):
        modelled.peek("second.total")


def test_the_top_can_be_modelled_and_its_model_restored():
    sim = m.Simulator(Sum(4), models={Sum: SumModel})
    sim(9)
    saved = sim.snapshot()
    for _ in range(2):
        assert sim.run(x=[9, 9, 9])["O"].tolist() == [n % 16 for n in accumulate([9, 9, 9])]
        sim.restore(saved)


def test_a_function_takes_and_gives_python_values():
    Point = m.Product.from_fields("Point", {"x": m.SInt[8], "y": m.SInt[8]})

    class Mover(m.Generator2):
        def __init__(self, by: int):
            self.io = m.IO(p=m.In(Point), q=m.Out(Point), both=m.Out(m.Array[2, m.SInt[8]]))

        def __call__(self, p):
            return p, [p.x, p.x]

    def move(p, by):
        return {"both": [p["x"], p["y"]], "q": {"x": p["x"] + by, "y": p["y"] + by}}

    sim = m.Simulator(Mover(-3), models={Mover: move})
    assert sim(p={"x": 1, "y": -5}) == ({"x": -2, "y": -8}, [1, -5])


@m.combinational2
def halve(x: m.UInt[8]) -> m.UInt[8]:
    return x >> 1


def test_a_function_circuit_and_foreign_verilog_can_be_keys(tmp_path):
    path = tmp_path / "plus.v"
    path.write_text(
        "module plus #(parameter K = 1) (input [7:0] a, output [7:0] y);assign y = a + K; endmodule"
    )
    plus = m.from_verilog([path], top="plus", parameters={"K": 4})

    class Both(m.Generator2):
        def __init__(self):
            self.plus = plus()

        def __call__(self, x: m.UInt[8]) -> m.Bits[8]:
            return self.plus(halve(x))

    assert m.Simulator(Both(), models={halve: lambda x: x // 3})(30) == 14
    assert m.Simulator(Both(), models={plus: lambda a, K: a * K})(30) == 60


def around_black_box():
    """A queue between two clocks, whose output is also its input."""
    clock, byte = Scalar(1, Kind.CLOCK), Scalar(8, Kind.UINT)
    inputs = [("w", clock), ("r", clock), ("d", byte)]
    ports = [Port(name, Direction.INPUT, shape) for name, shape in inputs]
    box = Module(
        "vendor_queue",
        (*ports, Port("q", Direction.OUTPUT, byte)),
        foreign=Foreign(parameters=(("FIRST", 7),)),
    )
    s = Sketch()
    result = s.source(Op.RESULT, 8)
    given = {"w": s.port("CLK"), "r": s.port("CLK2"), "d": s.not_(result)}
    s.cells.append(Instance("ip", box, given, {"q": result}))
    return s.done(O=result), box


class QueueModel:
    def __init__(self, FIRST):
        self.words = deque([FIRST])

    def outputs(self):
        return self.words[0]

    def tick_w(self, d):
        self.words.append(d)

    def tick_r(self):
        self.words.popleft()


def test_a_black_box_has_parameters_two_clocks_and_feedback():
    top, box = around_black_box()
    sim = m.Simulator(top, models={box: QueueModel})
    sim.step(2, clock="CLK")
    sim.expect({"ip.d": 248}, O=7)
    sim.step(clock="CLK2")
    sim.expect(O=248)


def with_method(**methods):
    return type("Model", (QueueModel,), methods)


@pytest.mark.parametrize(
    ("model", "text"),
    [
        (lambda d: d, "combinational loop through the model of ip"),
        (lambda dd: 0, "takes 'dd', .*\n.*\n  Did you mean 'd'"),
        (lambda: 256, "the model of ip gave a wrong output: 256 does not fit q"),
        (lambda: None, "give an int, not None"),
        (with_method(tick=lambda self: None), "has 2 clock inputs"),
        (with_method(tick_x=lambda self: None), "there is no clock 'x'"),
        (object, "has no method `outputs`"),
        (QueueModel(1), "a function or a class"),
    ],
)
def test_a_wrong_model_is_refused(model, text):
    with pytest.raises(m.HardwareError, match=text):
        m.Simulator(around_black_box()[0], models={"ip": model})


def test_a_reset_pulse_that_a_model_would_miss_is_an_error():
    class Count(m.Generator2):
        def __init__(self):
            self.count = m.Register(m.UInt[8], reset_type=m.AsyncResetN)()

        def __call__(self) -> m.UInt[8]:
            return self.count(self.count + 1)

    class Model:
        count = 0

        def outputs(self):
            return self.count

        def tick(self, ASYNCRESETN):
            self.count = self.count + 1 if ASYNCRESETN else 0

    def pulse():
        sim.poke(ASYNCRESETN=0)
        sim.poke(ASYNCRESETN=1)

    sim = m.Simulator(Count(), models={"": Model})
    pulse()  # there is nothing to undo yet
    sim.step(2)
    sim.reset()
    assert [sim(), sim()] == [0, 1]
    with pytest.raises(m.HardwareError, match="ASYNCRESETN came and went"):
        pulse()
