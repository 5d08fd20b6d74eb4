"""Verdicts say what was shown, and no more."""

import random
from dataclasses import replace

import pytest

from hwdsl import ir, passes
from hwdsl.ir import Op
from hwdsl.ir.errors import RangeError, UnsupportedError, WidthError, WiringError
from hwdsl.sim import SimulationFailure, Simulator
from hwdsl.verify import equivalent, prove
from hwdsl.verify.formal import context, recorder
from tests.support.fifos import is_high, ring_fifo, shift_fifo
from tests.support.modules import Sketch
from tests.support.netlists import everything, random_module
from tests.support.tools import need

WHILE_VALID = {"O": is_high("valid")}


@pytest.fixture
def solver_alone(monkeypatch):
    """No random simulation comes first, so that it is the solver which must find a fault."""
    monkeypatch.setattr(context.ProofContext, "simulate", lambda self: None)


def test_fifos_that_are_built_differently_are_proved_equal():
    verdict = equivalent(ring_fifo(4), shift_fifo(4), when=WHILE_VALID)
    assert (verdict.status, bool(verdict), verdict.counterexample) == ("proved", True, None)


def test_an_output_is_compared_in_every_cycle_unless_told_otherwise():
    assert equivalent(ring_fifo(4), shift_fifo(4)).counterexample.port == "O"


@pytest.mark.parametrize(
    ("fault", "cycle", "ports"),
    [
        ("full early", 3, {"full"}),
        ("reset polarity", 1, {"valid", "O"}),
        ("loses one value", 7, {"O"}),
    ],
)
def test_a_planted_fault_is_found_at_the_earliest_and_replays(fault, cycle, ports):
    designs = ring_fifo(4, 32), shift_fifo(4, 32, fault)
    verdict = equivalent(*designs, when=WHILE_VALID)
    found = verdict.counterexample
    assert (verdict.status, bool(verdict), found.cycle) == ("different", False, cycle)
    assert found.port in ports and found.values[0] != found.values[1]
    for design, value in zip(designs, found.values, strict=True):
        sim = Simulator(design, "interp")
        found.replay(sim)
        assert (sim.cycle, sim.peek(found.port)) == (cycle, value)
    if fault == "loses one value":
        assert found.inputs[3]["I"] == 0xDEADBEA7


@pytest.mark.parametrize("backend", ["jit", "icarus"])
def test_a_counterexample_replays_on_other_simulators(backend):
    if backend == "icarus":
        need("iverilog")
    pairs = [(ring_fifo(4), shift_fifo(4, fault="full early")), (clock_gate(), clock_gate(False))]
    for designs in pairs:
        found = equivalent(*designs).counterexample
        for design, value in zip(designs, found.values, strict=True):
            with Simulator(design, backend) as sim:
                found.replay(sim)
                assert sim.peek(found.port) == value


def test_a_counterexample_prints_as_a_table_and_writes_a_trace(tmp_path):
    verdict = equivalent(ring_fifo(4), shift_fifo(4, fault="full early"), when=WHILE_VALID)
    lines = [" ".join(line.split()) for line in str(verdict).splitlines()]
    assert lines[0] == "different: in cycle 3, full is 0 in one design and 1 in the other"
    assert lines[1] == "cycle 0 1 2 3" and lines[4].startswith("wr_en 1 1 1")
    verdict.counterexample.write_vcd(tmp_path / "run.vcd")
    trace = (tmp_path / "run.vcd").read_text()
    assert all(text in trace for text in ("module a ", "module b ", " tail ", " count ", "b11 "))


def counter(width, wrap=None, never=None, flag=None):
    """Counts the cycles in which `en` is high."""
    b = Sketch("Counter")
    count = b.source(Op.STATE, width)

    def at(value):
        return b.binary(Op.EQ, count, b.const(width, value))

    more = b.binary(Op.ADD, count, b.const(width, 1))
    more = b.mux(at(wrap), b.const(width, 0), more) if wrap else more
    b.register("count", count, more, enable=b.port("en"), reset=b.port("RESET"))
    if never:
        place = ir.Location("counter.py", 9)
        b.cells.append(ir.Assertion(b.not_(at(never)), "too far", b.port("CLK"), loc=place))
    return b.done(O=b.const(1, 0) if flag is None else at(flag))


def test_a_fault_past_the_depth_gives_bounded_and_not_proved():
    verdict = equivalent(counter(32, flag=100_000), counter(32), depth=7)
    assert (verdict.status, verdict.depth, bool(verdict)) == ("bounded", 7, False)
    assert "nothing fails in 7 cycles" in str(verdict)


def test_the_depth_is_the_number_of_cycles_looked_at(solver_alone):
    statuses = [prove(counter(8, never=5), depth).status for depth in (5, 6)]
    assert statuses == ["bounded", "different"]


def test_simulation_finds_a_fault_past_the_depth():
    verdict = prove(counter(8, never=60), depth=3)
    assert (verdict.status, verdict.depth) == ("different", 3)
    assert verdict.counterexample.cycle >= 60


def test_a_bound_on_a_wide_counter_is_found():
    assert prove(counter(32, wrap=1_000_000, never=1_000_500)).status == "proved"


def test_a_failed_assertion_has_its_line_and_replays_as_a_failure():
    design = counter(4, never=3)
    found = prove(design, reset_cycles=2).counterexample
    assert str(found).startswith("in cycle 5, an assertion fails (counter.py:9): too far")
    assert [row["RESET"] for row in found.inputs[:5]] == [1, 1, 0, 0, 0]
    with pytest.raises(SimulationFailure, match="too far"):
        found.replay(Simulator(design, "interp"))


def test_a_design_s_own_assertions_are_no_part_of_its_equivalence():
    assert equivalent(counter(4, never=3, flag=5), counter(4, flag=5))


def test_assumptions_limit_the_inputs():
    design = counter(4, never=3)
    assert "out of reset (RESET) is never checked" in str(prove(design, assume=is_high("RESET")))
    assert prove(design, assume=is_high("en")).status == "different"


def test_assumptions_that_cannot_hold_prove_nothing():
    verdict = prove(counter(4, never=3), assume=[is_high("en"), is_high("O")])
    assert verdict.status == "unknown" and "no inputs meet the assumptions" in verdict.reason


def product(width, by_hand):
    b = Sketch("Product")
    x, y, total = b.port("x", width), b.port("y", width), b.const(width, 0)
    for index in range(width):
        shifted = b.binary(Op.SHL, y, b.const(8, index))
        total = b.binary(Op.ADD, total, b.mux(b.slice(x, index, 1), shifted, b.const(width, 0)))
    return b.done(O=total if by_hand else b.binary(Op.MUL, x, y))


def test_logic_with_no_state_is_proved_for_all_inputs():
    assert "no state" in equivalent(product(6, True), product(6, False)).reason


def test_wide_multipliers_and_dividers_on_equal_operands_are_not_looked_into():
    def design(swapped):
        b = Sketch()
        x, y, total = b.port("x", 64), b.port("y", 64), b.source(Op.STATE, 64)
        a = b.binary(Op.SUB, b.or_(x, y), b.and_(x, y)) if swapped else b.binary(Op.XOR, x, y)
        product = b.binary(Op.MUL, *[(a, total), (total, a)][swapped])
        return b.done(O=b.register("total", total, b.binary(Op.SDIV, product, y), init=3))

    assert equivalent(design(False), design(True)).status == "proved"


def test_running_out_of_time_gives_unknown():
    verdict = equivalent(product(48, True), product(48, False), timeout=0.3)
    assert (verdict.status, verdict.reason) == ("unknown", "the time limit of 0.3 s ran out")


def clock_gate(latched=True):
    b = Sketch("Gate")
    clock, enable = b.port("CLK"), b.port("E")
    return b.done(
        O=b.and_(clock, b.make(Op.LATCH, 1, (b.not_(clock), enable)) if latched else enable)
    )


def test_a_clock_gate_with_no_latch_glitches():
    found = equivalent(clock_gate(), clock_gate(latched=False)).counterexample
    assert (found.port, found.cycle) == ("O", 0) and "with the clock high" in str(found)
    assert equivalent(clock_gate(), clock_gate(latched=False), within_cycle=False)


def toggler(gate=None):
    """Toggles while enabled, and for one cycle after it has gone high."""
    b = Sketch("Toggler")
    state, clock = b.source(Op.STATE, 1), b.port("CLK")
    enable = b.or_(b.port("E"), state)
    if gate:
        b.register("r", state, b.not_(state), b.instance("gate", gate, CLK=clock, E=enable)["O"])
    else:
        b.register("r", state, b.not_(state), enable=enable)
    return b.done(O=state)


def test_a_gated_clock_equals_an_enable_only_if_the_gate_has_a_latch():
    assert equivalent(toggler(), toggler(clock_gate())).status == "proved"
    assert equivalent(toggler(), toggler(clock_gate(latched=False))).status == "different"


def delay(clock=lambda b: b.port("CLK"), **options):
    b = Sketch("Delay")
    b.port("CLK"), b.port("CLK2")
    return b.done(O=b.delay("r", b.port("I"), clock(b), reset=b.port("RESET"), **options))


@pytest.mark.parametrize(
    "other",
    [
        delay(lambda b: b.not_(b.port("CLK"))),
        delay(lambda b: b.port("CLK2")),
        delay(async_reset=True),
    ],
)
def test_edges_clocks_and_kinds_of_reset_are_told_apart(other, solver_alone):
    assert equivalent(delay(), other).status == "different"
    assert equivalent(other, other).status == "proved"


def test_a_counter_that_resets_itself_at_once_is_modelled():
    b = Sketch("Counter")
    count = b.source(Op.STATE, 4)
    reset = b.or_(b.port("RESET"), b.binary(Op.EQ, count, b.const(4, 10)))
    more = b.binary(Op.ADD, count, b.const(4, 1))
    b.register("count", count, more, enable=b.port("en"), reset=reset, async_reset=True)
    b.cells.append(ir.Assertion(b.binary(Op.ULT, count, b.const(4, 10)), "a digit"))
    assert prove(b.done()).status == "proved"


def test_a_design_that_can_oscillate_gives_unknown():
    b = Sketch()
    p, q, go = b.source(Op.STATE, 1), b.source(Op.STATE, 1), b.port("go")
    same = b.binary(Op.EQ, p, q)
    b.register("p", p, b.not_(p), b.and_(go, same))
    b.register("q", q, b.not_(q), b.and_(go, b.not_(same)))
    design = b.done(O=p)
    verdict = equivalent(design, design)
    assert verdict.status == "unknown" and "oscillate" in verdict.reason


def ram(height, init=(), bad_address=None):
    b = Sketch("Ram")
    array, address, enable = b.source(Op.ARRAY, 32, height), b.port("a", 20), b.port("we")
    if bad_address:
        enable = b.and_(enable, b.not_(b.binary(Op.EQ, address, b.const(20, bad_address))))
    write = ir.WritePort(b.port("CLK"), enable, address, b.port("d", 32))
    b.cells.append(ir.Memory("m", ir.Scalar(32), array, (write,), init))
    return b.done(O=b.delay("out", b.read(array, b.port("r", 20))))


def test_tall_memories_are_matched_whole():
    assert equivalent(ram(1_000_000, (1, 2)), ram(1_000_000, (1, 2))).status == "proved"


@pytest.mark.parametrize(
    "other", [ram(1_000_000, bad_address=777_777), ram(999_999), ram(1_000_000, (0,) * 333 + (1,))]
)
def test_tall_memories_that_differ_in_one_word_are_told_apart(other):
    assert equivalent(ram(1_000_000), other).status == "different"
    assert equivalent(ram(1_000_000), other, depth=1).status == "bounded"


@pytest.mark.parametrize("seed", range(4))
def test_random_designs_of_every_kind_equal_their_folded_selves(seed):
    design = everything(seed, races=seed % 2 == 1, depth=seed % 2, ops=25, widths=(1, 2, 5, 8))
    assert equivalent(design, passes.fold(passes.flatten(design))).status == "proved"


def reachable_values(design):
    """Every value that output `o0` can have, by trying all inputs in all states."""
    sim, seen, values = Simulator(design, "interp"), set(), set()
    pending = [sim.snapshot()]
    while pending:
        snapshot = pending.pop()
        for inputs in (
            {"i0": i, "RESET": r} for i in range(1 << design.ports[0].width) for r in (0, 1)
        ):
            sim.restore(snapshot)
            values.add(sim(**inputs))
            state = (*map(sim.peek, ("r0", "r1", "r2")), *sim.dump("mem0"))
            if state not in seen:
                seen.add(state)
                pending.append(sim.snapshot())
    return values


def test_verdicts_agree_with_a_search_of_every_state(monkeypatch):
    statuses = []
    for seed in range(150):
        rng = random.Random(seed)
        design = random_module(
            seed, inputs=1, outputs=1, registers=3, memories=1, ops=8, widths=(2, 3)
        )
        if design.cells[-1].height > 2:
            continue
        monkeypatch.setattr(recorder, "_MOST_SEPARATE_WORDS", rng.choice([0, 64]))
        monkeypatch.setattr(context, "_MOST_CYCLES", 1)
        reachable, b = reachable_values(design), Sketch("Not")
        output = b.port("o0", design.outputs["o0"].width)
        absent = sorted(set(range(1 << output.width)) - reachable)
        for value in [*absent[:1], rng.choice(sorted(reachable))]:
            other = b.done(holds=b.not_(b.binary(Op.EQ, output, b.const(output.width, value))))
            statuses.append(prove(design, depth=2, always=other).status)
            wrong = "proved" if value in reachable else "different"
            assert statuses[-1] not in (wrong, "unknown"), seed
    assert min(statuses.count("proved"), statuses.count("different")) > 10


def test_ports_that_do_not_match_are_an_error():
    with pytest.raises(WidthError, match=r"'I' is UInt\[8\] in Ring and UInt\[9\] in Shift"):
        equivalent(ring_fifo(2), shift_fifo(2, 9))
    with pytest.raises(WiringError, match="only the first design, Ring, has the input 'I'"):
        equivalent(ring_fifo(2), counter(2))


def test_a_black_box_is_refused_by_name():
    box = replace(ir.Module("Vendor", ring_fifo(2).ports), foreign=ir.Foreign())
    with pytest.raises(UnsupportedError, match="Vendor is a black box"):
        equivalent(ring_fifo(2), box)


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: prove(counter(4)), "nothing to prove"),
        (lambda: prove(counter(4, never=1), depth=0), "depth must be at least 1"),
        (lambda: prove(counter(4, never=1), timeout=0), "positive number of seconds"),
        (lambda: equivalent(toggler(), toggler(), reset_cycles=1), "no reset input"),
    ],
)
def test_a_question_that_means_nothing_is_an_error(attempt, message):
    with pytest.raises(RangeError, match=message):
        attempt()
