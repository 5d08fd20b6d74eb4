"""Directed stimulus, for the failures that lie deeper than a solver can unroll."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from .context import ProofContext, Witness
from .machine import State, Transition

_SHORTENING_OPS = 2_000_000  # about a second


class Phase(NamedTuple):
    """For so many cycles, the chance that each of these inputs is 1, or that each clock ticks.

    Other inputs are random. In a phase of `reset`, every reset is active and every clock ticks.
    """

    cycles: int
    odds: Mapping[str, float] = {}
    reset: bool = False


Scenario = Sequence[Phase]


def run_phases(
    context: ProofContext, state: State[int], scenario: Scenario, plain: bool
) -> Iterator[tuple[list[int], Transition[int]]]:
    """The inputs and the outcome of each cycle that is allowed, up to one that fails."""
    problem, stimulus = context.machine.problem, context.machine.stimulus
    for phase in scenario:
        odds = dict.fromkeys(context.inputs, 0.5)
        odds |= dict.fromkeys(stimulus.held.values(), 0.0 if plain or phase.reset else 0.1)
        odds |= {node: phase.odds[name] for node, name in stimulus.among(phase.odds)}
        for name, node in stimulus.ticks.items():
            odds[node] = 1.0 if phase.reset else phase.odds.get(name, 1.0)
        odds |= {node: float(phase.reset) for node, _ in stimulus.among(problem.resets)}
        for _ in range(phase.cycles):
            context.check_time()
            inputs = context.random_inputs(odds, plain)
            outcome = context.concrete.step(state, inputs)
            if outcome.fails or outcome.continues:
                yield inputs, outcome
                state = outcome.after
            if outcome.fails:
                return


def directed_failure(
    context: ProofContext, scenarios: Sequence[Scenario]
) -> tuple[Witness | None, int]:
    """A short run that fails and needs no unknown value, if any; and how many cycles were run."""
    cycles = 0
    with suppress(TimeoutError):
        for scenario in scenarios:
            trace, state = context.random_start(plain=True)
            for inputs, outcome in run_phases(context, state, scenario, plain=True):
                trace.cycles.append(inputs)
                cycles += 1
                if outcome.fails:
                    return _shortened(context, trace), cycles
    return None, cycles


def _shortened(context: ProofContext, trace: Witness) -> Witness:
    """Delta debugging: tries to do without the start, and then without ever shorter stretches."""
    steps = _SHORTENING_OPS // len(context.machine.nodes)

    def failing(cycles: list[list[int]]) -> list[list[int]] | None:
        state = context.first_state(trace)
        for count, inputs in enumerate(cycles, 1):
            state, fails, continues = context.concrete.step(state, inputs)
            if fails or not continues:
                return cycles[:count] if fails else None
        return None

    cycles, size = trace.cycles, len(trace.cycles)
    while size := size // 2:
        start = 0
        while start + size < len(cycles) and steps > 0:
            steps -= len(cycles) - size
            if shorter := failing(cycles[:start] + cycles[start + size :]):
                cycles = shorter
            else:
                start += size
    return trace._replace(cycles=cycles)
