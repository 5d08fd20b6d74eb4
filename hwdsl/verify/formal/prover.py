"""Proves a module's assertions, and that pairs of its outputs match."""

from __future__ import annotations

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from hwdsl import ir
from hwdsl.interp.events import OscillationError
from hwdsl.interp.symbolic import Symbolic
from hwdsl.ir import Assertion, Module
from hwdsl.ir.clocking import clock_inputs, is_plainly_clocked
from hwdsl.ir.errors import InternalError, RangeError, UnsupportedError
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.passes import for_simulation, prune, watching
from hwdsl.sim.access import whole_number
from hwdsl.verilog_import import OpenDesign, check_outside_races, with_unknowns
from hwdsl.verilog_import.inline import inline_as_instance

from ..ports import inputs_of
from .context import ProofContext, Witness
from .counterexample import Counterexample, confirmed
from .learning import prove_by_learning
from .lookahead import prove_by_lookahead
from .machine import Machine, Recording
from .narrowing import narrowed
from .power_up import Storage, Unset, all_state, namesakes, paired, unset_inputs
from .predicates import Tag
from .problem import Match, Problem
from .recorder import NotSettled
from .scenarios import Scenario, directed_failure
from .search import SHORTENING_SECONDS, Method, Search
from .vacuity import vacuity_warnings
from .verdict import Verdict


class Goals(NamedTuple):
    """A module, with what must hold and the one-bit outputs that are assumed."""

    module: Module
    matches: Sequence[Match]
    assume: Sequence[str]


class Guide(NamedTuple):
    """What the caller knows of a design, so that it is decided at any size.

    `scenarios` are run first; on `tested`, if given, whose every failure must be a real one. `tag`
    describes a monitor in the module, or in `tagged`, whose goals must imply the module's.
    `write_enables` are the inputs that write a memory.
    """

    scenarios: Sequence[Scenario] = ()
    tested: Goals | None = None
    tag: Tag | None = None
    tagged: Goals | None = None
    write_enables: Sequence[str] = ()


_NO_GUIDE = Guide()


def prove_module(
    module: Module,
    matches: Sequence[Match],
    assume: Sequence[str],
    reset_cycles: int,
    depth: int,
    timeout: float,
    within_cycle: bool | None = None,
    *,
    unasserted: Sequence[str] = (),
    reference: str | None = None,
    joint_resets: bool = False,
    starts_alike: Callable[[Storage], bool] = lambda cell: False,
    hidden: bool = False,
    unpowered: Sequence[str] = (),
    guide: Guide = _NO_GUIDE,
) -> Verdict:
    """The goals are `matches` and the assertions under `module`; `assume` names one-bit outputs.

    The assertions of the top instances in `unasserted` are left out. With a `reference`, the
    others must also hold in any simulation of the first reset. Each register or memory that
    `starts_alike` powers up as unset foreign state of its size does, if there is any. `hidden` is
    as in `Unset`, `reference` and `joint_resets` are as in `Problem`, and the other arguments are
    those of `equivalent`. The top instances in `unpowered` have no power-up values.
    """
    depth = whole_number(depth, "depth", least=1)
    reset_cycles = whole_number(reset_cycles, "reset_cycles")
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise RangeError(f"timeout must be a positive number of seconds, not {timeout!r}")
    deadline = time.monotonic() + timeout

    def posed(goals: Goals) -> Problem:
        traced, x_inputs, unset = _flat(goals.module, unasserted)
        flat = prune(traced)
        is_within = within_cycle
        if is_within is None:
            is_within = not is_plainly_clocked(flat, clock_inputs(flat))
        copies, resets = paired(flat, unset, starts_alike), reset_cycles
        if unpowered:
            unset = unset | all_state(flat, goals.module, unpowered)
            copies = namesakes(flat, unset, unpowered)
            resets = resets or int(any(p.shape.kind in RESET_KINDS for p in inputs_of(flat)))
        power_up = Unset(unset | unset_inputs(flat, unset), copies, hidden)
        settings = is_within, resets, x_inputs, power_up, reference, joint_resets
        return Problem(flat, traced, goals.matches, goals.assume, *settings)

    problem = posed(Goals(module, matches, assume))
    if not matches and not problem.module.cells_of(Assertion):
        what = f"there is nothing to prove: {module.name} has no assertion on a signal"
        fix = "Add one inside `__call__`, or give a condition on the ports as `always=`."
        raise RangeError(what, fix)
    if reset_cycles and not problem.resets:
        raise RangeError(f"reset_cycles is {reset_cycles}, but there is no reset input")
    try:
        recording = Recording(problem, deadline)
        found = _stop_in_reset(recording, deadline) if reference else None
        if guide.scenarios and not found:
            tested = Recording(posed(guide.tested), deadline) if guide.tested else recording
            found, simulated = _directed_test(tested, guide.scenarios, deadline)
        if found:
            return Verdict("different", str(found), 0, found)
    except (NotSettled, OscillationError):
        why = "a clock or an asynchronous reset depends on state that it drives, and may oscillate"
        return Verdict("unknown", why, 0)
    except TimeoutError:
        return Verdict("unknown", f"the time limit of {timeout:g} s ran out", 0)

    search = Search(ProofContext(recording.machine(), deadline, Symbolic()), depth)
    methods: dict[str, Method] = {}
    if guide.write_enables:
        how = "by induction on what any address would read"
        methods[how] = prove_by_lookahead(search.context, guide.write_enables)
    if guide.tag:
        tagged = partial(posed, guide.tagged) if guide.tagged else lambda: problem
        how = "by an invariant that follows any one word"
        methods[how] = _follow_a_word(tagged, guide.tag, guide.scenarios, deadline)
    search.run(methods=methods)
    if search.trace:
        found = _counterexample(search.context, search.trace)
        return Verdict("different", str(found), search.safe_cycles, found)
    verdict = _verdict(search, depth, timeout)
    if guide.scenarios and not verdict:
        covered = f"; {simulated:,} cycles of directed stimulus showed no failure"
        verdict = replace(verdict, reason=verdict.reason + covered)
    for vacuity in vacuity_warnings(recording, deadline, depth, bool(verdict)):
        if verdict or vacuity.is_certain:
            return Verdict("unknown", vacuity.reason, 0)
    return verdict


def _directed_test(
    recording: Recording, scenarios: Sequence[Scenario], deadline: float
) -> tuple[Counterexample | None, int]:
    """It leaves most of the time for a proof. Also gives the number of cycles that it ran."""
    now = time.monotonic()
    context = ProofContext(recording.machine(), now + (deadline - now) / 3, Symbolic())
    trace, cycles = directed_failure(context, scenarios)
    return _confirmed(recording.problem, context.machine, trace) if trace else None, cycles


def _follow_a_word(
    tagged: Callable[[], Problem], tag: Tag, scenarios: Sequence[Scenario], deadline: float
) -> Method:
    problem = tagged()
    try:
        recording = Recording(narrowed(problem, tag.goals), deadline)
    except (NotSettled, OscillationError):
        return False
    context = ProofContext(recording.machine(), deadline, Symbolic())
    return (yield from prove_by_learning(context, recording.build, tag, scenarios))


def _stop_in_reset(recording: Recording, deadline: float) -> Counterexample | None:
    context = ProofContext(recording.machine(recording.stops), deadline, Symbolic())
    trace = context.plain_failure(0, deadline)
    assertions = replace(recording.problem, matches=(), assume=(), reset_cycles=0)
    return _confirmed(assertions, context.machine, trace) if trace else None


def _counterexample(context: ProofContext, trace: Witness) -> Counterexample:
    """If it can be had, one that needs no unknown value, so that a simulator can replay it."""
    machine = context.machine
    found = _confirmed(machine.problem, machine, trace)
    deadline = min(context.deadline, time.monotonic() + SHORTENING_SECONDS)
    with suppress(TimeoutError):
        if found.unknowns and (plain := context.plain_failure(len(trace.cycles), deadline)):
            return _confirmed(machine.problem, machine, plain)
    return found


def _confirmed(problem: Problem, machine: Machine, trace: Witness) -> Counterexample:
    cycles = [machine.cycle(inputs, problem.in_reset) for inputs in trace.resets]
    cycles += (machine.cycle(inputs, problem.idle) for inputs in trace.cycles)
    found = confirmed(problem, dict(trace.power_up), cycles)
    if not found:
        raise InternalError("the interpreter does not confirm the solver's counterexample")
    return found


def _flat(module: Module, unasserted: Sequence[str]) -> OpenDesign:
    def with_checks(cell: ir.Instance) -> ir.Instance:
        """Inline Verilog drives nothing, so it matters only where assertions do."""
        if cell.name in unasserted:
            return cell
        return replace(cell, module=ir.map_hierarchy(cell.module, inline_as_instance))

    with watching(None):
        design = with_unknowns(for_simulation(module.map_instances(with_checks)))
        check_outside_races(module)
    flat = design.module
    for instance in flat.instances():
        what = f"cannot prove anything of {instance.name}: {instance.module.name} is a black box"
        raise UnsupportedError(what, "Give its Verilog source.", [instance.loc])
    for port in flat.ports:
        if port.direction is ir.Direction.INOUT:
            raise UnsupportedError(f"cannot prove anything of the inout port {port.name}")
    cells = tuple(
        cell
        for cell in flat.cells
        if not isinstance(cell, ir.Display | ir.InlineVerilog)
        if not (isinstance(cell, Assertion) and cell.name.partition(".")[0] in unasserted)
    )
    ports = {port.name for port in flat.ports}
    signals = {name: signal for name, signal in flat.signals.items() if name not in ports}
    return design._replace(module=replace(flat, cells=cells, signals=signals))


def _verdict(search: Search, depth: int, timeout: float) -> Verdict:
    if search.proof:
        return Verdict("proved", search.proof)
    safe, limit = search.safe_cycles, f"the time limit of {timeout:g} s ran out"
    if safe < depth:
        shown = f"; nothing fails in the first {safe} of {depth} cycles" if safe else ""
        return Verdict("unknown", limit + shown, safe)
    beyond = limit if search.timed_out else "no proof was found"
    return Verdict("bounded", f"nothing fails in {safe} cycles; for later ones, {beyond}", safe)
