"""A step searches for edges only where it must, and evaluates the logic once."""

import pytest

from hwdsl.ir import Op
from hwdsl.sim import Simulator
from hwdsl.targets.lowering.design import Design
from hwdsl.targets.lowering.effects import roots, topological
from hwdsl.targets.lowering.plans import SETTLE, plan
from tests.support.modules import Sketch
from tests.support.native import step_plan


def accumulator(clocking):
    s = Sketch()
    clock, options = s.port("CLK"), {}
    if clocking == "inverted":
        clock = s.not_(clock)
    elif clocking == "gated":
        clock = s.and_(clock, s.make(Op.LATCH, 1, (s.not_(clock), s.delay("en", s.port("x")))))
    elif clocking == "derived":
        half = s.source(Op.STATE, 1)
        clock = s.register("half", half, s.not_(half))
    elif clocking == "reset":
        options = {"reset": s.port("ASYNCRESET"), "async_reset": True}
    total = s.source(Op.STATE, 8)
    s.register("total", total, s.binary(Op.MUL, total, s.port("y", 8)), clock, 1, **options)
    return Design(s.done(O=total))


def ops(phases):
    return [node.op for phase in phases for node in topological(roots(phase.effects))]


@pytest.mark.parametrize("clocking", ["plain", "inverted", "gated", "reset", "derived"])
def test_logic_is_in_a_step_once_and_in_no_poke(clocking):
    design = accumulator(clocking)
    steps = step_plan(design).each_step
    assert ops(steps).count(Op.MUL) == 1
    assert Op.MUL not in ops(plan(design, SETTLE).first)
    assert any(phase.repeats for phase in steps) == (clocking == "derived")


def test_a_mux_that_its_context_decides_is_left_out():
    s = Sketch()
    state, a, b = s.port("state", 3), s.port("a", 8), s.port("b", 8)
    one, two = (s.binary(Op.EQ, state, s.const(3, value)) for value in (1, 2))
    inner = s.mux(two, s.binary(Op.MUL, a, b), s.mux(s.not_(one), s.not_(a), b))
    s.delay("r", s.mux(one, inner, a))
    assert ops(step_plan(Design(s.done())).each_step) == [Op.EQ, Op.MUX]


def test_a_clock_that_rests_high_rises_only_after_it_fell():
    s = Sketch()
    count, clock = s.source(Op.STATE, 8), s.not_(s.and_(s.port("CLK"), s.port("en")))
    s.register("count", count, s.binary(Op.ADD, count, s.const(8, 1)), clock)
    sim = Simulator(s.done(O=count))
    assert [sim(en=en) for en in (0, 1, 0, 0, 1, 1, 0)] == [0, 0, 1, 1, 1, 2, 3]
