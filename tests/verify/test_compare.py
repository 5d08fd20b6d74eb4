"""Comparing by simulation, and the check of each pass."""

import sys
from collections import deque
from dataclasses import replace

import pytest

import hwdsl as m
from hwdsl import ir, passes
from hwdsl.interp import TwoState
from hwdsl.ir.errors import InternalError
from hwdsl.verify import checking_passes, compare
from tests.support.modules import Sketch
from tests.support.netlists import everything
from tests.support.tools import need


class Total(m.Generator2):
    def __init__(self, width=8, slips_at=None):
        self.slips_at = slips_at
        self.io = m.IO(x=m.In(m.SInt[width]), O=m.Out(m.SInt[width]))
        self.total = m.Register(m.SInt[width], reset_type=m.ResetN)()

    def __call__(self, x):
        if self.slips_at is None or x != self.slips_at:
            self.total += x
        return self.total


@m.combinational2
def product(a: m.UInt[8], b: m.UInt[8]) -> m.UInt[16]:
    return m.zext(a, 8) * m.zext(b, 8)


def test_equal_circuits_have_no_difference():
    found = compare(Total(), Total(), cycles=50)
    assert found and str(found) == "no difference in 50 cycles of 32 runs"


def test_the_first_differing_cycle_and_port_are_reported():
    found = compare(Total(), Total(slips_at=-3), {"x": [1, 1, -3, -3]})
    assert (bool(found), found.cycle, found.port, found.values) == (False, 2, "O", (-1, 2))
    assert str(found) == "in cycle 2, O is -1 on one side and 2 on the other, with x=-3, RESETN=1"


@pytest.mark.parametrize("width", [8, 64, 130])
def test_a_random_difference_repeats_from_its_inputs(width):
    designs = Total(width), Total(width, slips_at=-1)
    found = compare(*designs, cycles=100, seed=1)
    assert found.inputs["x"][-1] == -1
    again = compare(*designs, found.inputs)
    assert (again.cycle, again.values) == (found.cycle, found.values)


def test_a_function_with_state_is_reset_only_if_it_takes_the_reset():
    def model(takes_reset):
        total = 0

        def step(x, RESETN):
            nonlocal total
            shown = (total + x + 128) % 256 - 128
            total = shown if RESETN else 0
            resets.append(not RESETN)
            return shown

        return step if takes_reset else lambda x: step(x, 1)

    for takes_reset in (False, True):
        resets = []
        assert compare(Total(), model(takes_reset), cycles=300, seed=3)
        assert any(resets) == takes_reset


def test_none_is_an_output_that_does_not_matter():
    queue = deque()

    def fifo(I, wr_en, rd_en):
        full, empty = len(queue) == 3, not queue
        head = None if empty else queue[0]
        if rd_en and not empty:
            queue.popleft()
        if wr_en and not full:
            queue.append(I)
        return head, full, empty

    assert compare(m.FIFO(m.UInt[8], 3), fifo)
    queue.clear()
    assert compare(m.FIFO(m.UInt[8], 4), fifo).port == "full"


def test_a_function_s_number_is_not_wrapped_to_fit():
    found = compare(product, lambda a, b: a * b + 65536, {"a": [2], "b": [3]})
    assert found.values == (6, 65542)


def test_parameters_with_other_names_are_taken_in_order():
    assert compare(product, lambda p, q: p * q)
    assert compare(product, int.__mul__)


def test_aggregates_and_enums_reach_the_function_as_python_values():
    class Mode(m.Enum):
        KEEP, SWAP, CLEAR = 0, 1, 2

    Pair = m.AnonProduct[{"p": m.SInt[4], "q": m.SInt[4]}]

    @m.combinational2
    def design(pair: Pair, mode: Mode) -> Pair:
        return m.product(p=pair.q, q=pair.p) if mode == Mode.SWAP else pair

    def model(pair, mode):
        assert mode in (0, 1, 2)
        return {"p": pair["q"], "q": pair["p"]} if mode == 1 else pair

    assert compare(design, model)
    assert compare(design, lambda pair: pair).port in ("O_p", "O_q")
    assert compare(design, lambda pair: pair, tolerance={"O": 15})


def test_a_tolerance_bounds_the_error_of_an_approximate_multiplier():
    class Coarse(TwoState):
        def mul(self, node, a, b):
            return a * b & 0xFFF0

    def with_tolerance(amount):
        return compare(m.Simulator(product, semantics=Coarse), product, tolerance={"O": amount})

    assert with_tolerance(15) and with_tolerance(15).largest_errors == {"O": 15}
    assert with_tolerance(14).values[1] % 16 == 15


def test_not_a_number_is_within_no_tolerance():
    assert not compare(product, lambda: float("nan"), tolerance={"O": 1e9}, cycles=2)


@pytest.mark.parametrize("backend", ["jit", "icarus"])
def test_one_circuit_on_two_back_ends(backend):
    if backend == "icarus":
        need("iverilog")
    assert compare(Total(70), backends=("interp", backend), cycles=100)


@pytest.mark.parametrize(
    ("arguments", "options", "message"),
    [
        ((), {}, "nothing to compare with"),
        ((Total(),), {}, "only the first design, product, has the input 'a'"),
        ((Total,), {}, "If it is a generator, call it"),
        ((), {"backends": "jit"}, "takes two names"),
        ((lambda a, bb: 0,), {}, "takes 'bb', which is no input"),
        ((lambda a: None,), {}, "None in every cycle"),
        ((lambda a: [1],), {}, "must give a number for O"),
        ((product, {"c": [1]}), {}, "no input 'c'"),
        ((product, {"a": [256]}), {}, "256 does not fit"),
        ((product, {"a": []}), {}, "no cycles"),
        ((product,), {"seed": -1}, "seed must be at least 0"),
        ((product,), {"cycles": 0}, "at least 1"),
        ((product,), {"tolerance": {"o": 1}}, "Did you mean 'O'"),
        ((product,), {"tolerance": {"O": -1}}, "from 0 up"),
    ],
)
def test_a_wrong_request_is_an_error(arguments, options, message):
    with pytest.raises(m.HardwareError, match=message):
        compare(product, *arguments, **options)


@m.combinational2
def small(x: m.UInt[8]) -> m.UInt[8]:
    assert x < 200, "too large"
    return x


@m.combinational2
def same(x: m.UInt[8]) -> m.UInt[8]:
    return x


@pytest.mark.parametrize("sides", [(small, lambda x: x), (same, small), (small, small)])
def test_an_assertion_of_either_design_must_hold(sides):
    found = compare(*sides)
    assert not found and "too large" in str(found) and found.failure.cycle == found.cycle
    assert [x >= 200 for x in found.inputs["x"]] == [False] * found.cycle + [True]
    assert compare(*sides, {"x": range(200)}) and compare(*sides, assertions=False)


def test_the_earlier_of_a_difference_and_a_failure_is_reported():
    assert compare(small, lambda x: x | 1, {"x": [1, 2, 200]}).port == "O"
    found = compare(small, lambda x: x | 1, {"x": [1, 200, 2]})
    assert (found.cycle, found.port) == (1, None)


def counter_on(clock):
    class Counter(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), O=m.Out(m.UInt[8]))
        count = m.Register(m.UInt[8])()
        count.CLK @= getattr(io, clock)
        io.O @= count(count.O + 1)

    return Counter


@pytest.mark.parametrize("options", [{}, {"backends": ("interp", "jit")}])
def test_a_register_on_the_wrong_clock_is_found(options):
    a, b = counter_on("A"), counter_on("B")
    assert compare(a, a, **options) and compare(a, b, {"A": 1, "B": 1}, **options)
    found = compare(a, b, **options)
    assert found.values == (sum(found.inputs["A"][:-1]), sum(found.inputs["B"][:-1]))
    assert compare(a, b, found.inputs).cycle == found.cycle


def test_a_function_is_told_which_clocks_tick():
    ticks = []

    def model(A):
        ticks.append(A)
        return sum(ticks[:-1]) % 256

    assert compare(counter_on("A"), model, cycles=200) and set(ticks) == {0, 1}
    ticks.clear()
    assert not compare(counter_on("B"), model)
    with pytest.raises(m.HardwareError, match="not told which ones tick"):
        compare(counter_on("A"), lambda: 0)
    with pytest.raises(m.HardwareError, match="no clock ticks"):
        compare(counter_on("A"), counter_on("B"), {"A": 0, "B": 0})


def test_single_clocks_of_different_names_tick_together():
    pytest.importorskip("pyosys")
    text = (
        "module c(input {0}, output reg [7:0] O = 0); always @(posedge {0}) O <= O + 1; endmodule"
    )
    a, b = (m.externalize.define_from_verilog(text.format(name))[0] for name in ("clk", "ck"))
    assert compare(a, b)


@pytest.mark.parametrize("tolerance", [None, {"O": 1000}])
def test_an_x_differs_from_everything_that_matters(tolerance):
    need("iverilog", "vvp")
    (late,) = m.externalize.define_from_verilog(
        "module late(input c, output reg signed [7:0] O); always @(posedge c) O <= -1; endmodule"
    )
    for first, holds in ((0, False), (None, True)):
        model = iter([first, -1, -1]).__next__
        with m.Simulator(late, "icarus") as sim:
            found = compare(sim, model, cycles=3, tolerance=tolerance)
        assert bool(found) == holds and (holds or "O is X on one side" in str(found))


def test_the_passes_change_nothing():
    with checking_passes(cycles=20):
        for seed in range(3):
            design = everything(seed, assertions=1, displays=1, depth=1)
            assert passes.for_simulation(passes.for_output(design)).cells


def drop_enables(module, keep_cells):
    cells = [replace(c, enable=None) if isinstance(c, ir.Register) else c for c in module.cells]
    return replace(module, cells=tuple(cells))


def feeds_a_black_box():
    build = Sketch("Top")
    held = build.delay("r", build.port("x", 8), enable=build.port("en"))
    box = Sketch("Box")
    box = replace(box.done(O=box.port("I", 8)), nodes=(), outputs={}, foreign=ir.Foreign())
    return build.done(**build.instance("box", box, I=held))


@pytest.mark.parametrize(
    ("broken", "message"),
    [
        (drop_enables, r"'prune' changed Top: in cycle \d+, box.I is"),
        (lambda module, keep_cells: replace(module, cells=()), "'prune' broke Top: invalid IR"),
    ],
)
def test_a_pass_that_changes_the_design_is_named(broken, message, monkeypatch):
    monkeypatch.setattr(sys.modules["hwdsl.passes.pipeline"], "prune", broken)
    with checking_passes(), pytest.raises(InternalError, match=message):
        passes.for_output(feeds_a_black_box())


def test_a_wrong_folding_rule_shows_in_the_pass_that_used_it(monkeypatch):
    child = Sketch("Child")
    child = child.done(O=child.binary(ir.Op.ADD, child.port("a", 8), child.port("b", 8)))
    build = Sketch()
    top = build.done(**build.instance("u", child, a=build.port("x", 8), b=build.port("y", 8)))
    monkeypatch.setitem(
        sys.modules["hwdsl.passes.fold"]._RULES, ir.Op.ADD, lambda *given: given[2][0]
    )
    with checking_passes(), pytest.raises(InternalError, match="'flatten' changed Top"):
        passes.for_simulation(top)


def cell(body, **types):
    pytest.importorskip("pyosys")
    text = f"module c(input clk, rst, d, output reg q = 0); {body} endmodule"
    return m.define_from_verilog(text, type_map={"clk": m.Clock, **types})[0]


RISING = "always @(posedge clk) q <= d;"
GATED = "wire g = clk & en; always @(posedge g) q <= !q;"


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (RISING, "always @(negedge clk) q <= d;"),
        (RISING, "always @* if (clk) q = d;"),
        ("always @* q = clk & d;", "always @* q = d & !d;"),
        (f"reg en = 0; always @* if (!clk) en = d; {GATED}", f"wire en = d; {GATED}"),
        (
            "always @(posedge clk or posedge rst) if (rst) q <= 0; else q <= d;",
            "reg r = 0; always @(posedge clk) r <= d & !rst; always @* q = r & !rst;",
        ),
    ],
)
def test_a_difference_between_edges_is_found(one, other):
    a, b = cell(one), cell(other)
    found = compare(a, b, cycles=50)
    assert not found and found.moment in str(found)
    assert compare(a, b, found.inputs).cycle == found.cycle
    assert compare(a, a, cycles=50) and compare(a, b, cycles=50, within_cycle=False)


def test_a_stimulus_runs_whole_and_then_with_resets():
    wanted = cell("always @(posedge clk) q <= d & !rst;", rst=m.Reset)
    found = compare(wanted, cell(RISING), {"d": [1] * 5})
    assert (found.cycle, found.inputs["rst"][:6]) == (6, [0, 0, 0, 0, 0, 1])
    assert compare(wanted, cell(RISING), {"d": [1] * 5, "rst": 0})


def test_an_output_that_a_function_never_gives_is_an_error():
    fifo, idle = m.FIFO(m.UInt[8], 3), {"wr_en": 0}
    with pytest.raises(m.KindError, match="None for O in every cycle"):
        compare(fifo, lambda: (None, 0, 1), idle)
    assert compare(fifo, lambda: (None, 0, 1), idle, tolerance={"O": float("inf")})
