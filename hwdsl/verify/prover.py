"""Proves a module's assertions, and that pairs of its outputs match."""

from __future__ import annotations

import time
from collections.abc import Sequence
from dataclasses import replace

from hwdsl.interp import TwoState, Walker
from hwdsl.interp.events import OscillationError
from hwdsl.interp.symbolic import Symbolic
from hwdsl.ir import Assertion, Direction, Display, InlineVerilog, Module
from hwdsl.ir.errors import InternalError, RangeError, UnsupportedError
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.passes import for_simulation, prune, watching
from hwdsl.sim.access import whole_number
from hwdsl.sim.engine import initial_inputs
from hwdsl.verilog_import import with_bodies

from .counterexample import confirmed
from .machine import machine_for
from .problem import Cycle, Match, Problem, is_plainly_clocked
from .recorder import Unsettled
from .search import Search
from .verdict import Verdict
from .workbench import Workbench


def prove_module(
    module: Module,
    *,
    matches: Sequence[Match] = (),
    assume: Sequence[str] = (),
    reset_cycles: int = 0,
    depth: int = 20,
    timeout: float = 60.0,
    within_cycle: bool | None = None,
) -> Verdict:
    """The goals are `matches` and every assertion under `module`; `assume` names one-bit outputs.

    The other arguments are those of `equivalent`.
    """
    depth = whole_number(depth, "depth", least=1)
    reset_cycles = whole_number(reset_cycles, "reset_cycles")
    if not isinstance(timeout, int | float) or not timeout > 0:
        raise RangeError(f"timeout must be a positive number of seconds, not {timeout!r}")
    deadline = time.monotonic() + timeout
    traced = _flat(module)
    flat = prune(traced)
    if not matches and not any(isinstance(cell, Assertion) for cell in flat.cells):
        raise RangeError(
            f"there is nothing to prove: {module.name} has no assertion on a signal",
            "Add one inside `__call__`, or give a condition on the ports as `always=`.",
        )
    if within_cycle is None:
        within_cycle = not is_plainly_clocked(flat)
    problem = Problem(flat, traced, matches, assume, within_cycle)

    idle = initial_inputs(flat)
    resets = {
        port.name: idle[port.name] for port in problem.inputs if port.shape.kind in RESET_KINDS
    }
    if reset_cycles and not resets:
        raise RangeError(f"reset_cycles is {reset_cycles}, but there is no reset input")
    held = {port.name: idle[port.name] ^ (port.name in resets) for port in problem.inputs}
    preamble = [Cycle(held, dict.fromkeys(problem.clocks, 1), {})] * reset_cycles
    start = Walker(flat, TwoState(), idle)
    for cycle in preamble:
        list(problem.drive(start, cycle))
    try:
        machine = machine_for(problem, start, deadline)
    except (Unsettled, OscillationError):
        return Verdict(
            "unknown",
            "a clock or an asynchronous reset depends on state that it drives, and may oscillate",
            0,
        )
    except TimeoutError:
        return Verdict("unknown", f"the time limit of {timeout:g} s ran out", 0)

    search = Search(Workbench(machine, resets, deadline, Symbolic()), depth)
    search.run()
    if search.trace:
        cycles = [machine.cycle(inputs, idle) for inputs in search.trace]
        found = confirmed(problem, preamble, cycles)
        if not found:
            raise InternalError("the interpreter does not confirm the solver's counterexample")
        return Verdict("different", str(found), search.safe_cycles, found)
    return _verdict(search, depth, timeout)


def _flat(module: Module) -> Module:
    with watching(None):
        flat = for_simulation(with_bodies(module))
    for instance in flat.instances():
        raise UnsupportedError(
            f"cannot prove anything of {instance.name}: {instance.module.name} is a black box",
            "Give its Verilog source.",
            [instance.loc],
        )
    for port in flat.ports:
        if port.direction is Direction.INOUT:
            raise UnsupportedError(f"cannot prove anything of the inout port {port.name}")
    cells = tuple(cell for cell in flat.cells if not isinstance(cell, Display | InlineVerilog))
    ports = {port.name for port in flat.ports}
    signals = {name: signal for name, signal in flat.signals.items() if name not in ports}
    return replace(flat, cells=cells, signals=signals)


def _verdict(search: Search, depth: int, timeout: float) -> Verdict:
    if search.vacuous:
        return Verdict("unknown", "no inputs meet the assumptions, even in the first cycle", 0)
    if search.proof:
        return Verdict("proved", search.proof)
    safe, limit = search.safe_cycles, f"the time limit of {timeout:g} s ran out"
    if safe < depth:
        shown = f"; nothing fails in the first {safe} of {depth} cycles" if safe else ""
        return Verdict("unknown", limit + shown, safe)
    beyond = limit if search.timed_out else "no proof was found"
    return Verdict("bounded", f"nothing fails in {safe} cycles; for later ones, {beyond}", safe)
