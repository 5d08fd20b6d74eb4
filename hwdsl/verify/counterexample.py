"""Stimulus that makes a goal fail, as the interpreter has confirmed."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from hwdsl.interp import TwoState, Walker
from hwdsl.interp.events import Failure
from hwdsl.interp.values import decode, show
from hwdsl.ir import Scalar
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.passes import watching
from hwdsl.sim import SimulationFailure, Simulator
from hwdsl.sim.engine import initial_inputs
from hwdsl.sim.flat import module_in, poke_bits

from .problem import AFTER_EDGE, BEFORE_EDGE, Cycle, Match, Moment, Problem

_SHOWN_CYCLES = 12


@dataclass(frozen=True, repr=False)
class Counterexample:
    """Inputs, from power-up, under which two outputs differ or an assertion fails."""

    _problem: Problem
    _cycles: Sequence[Cycle[int]]
    _unchecked: int  # how many of the cycles only reset the design
    _moment: Moment
    _failed: Match | Failure
    _bits: tuple[int, ...] = ()

    @property
    def cycle(self) -> int:
        """The cycle that fails, counting from 0 and including those of reset."""
        return len(self._cycles) - 1

    @property
    def port(self) -> str | None:
        """The output that differs; None for an assertion or a condition."""
        failed = self._failed
        return failed.label if isinstance(failed, Match) and failed.right else None

    @property
    def values(self) -> tuple[int, ...]:
        """That output's value in each design."""
        return tuple(decode(shape, iter([bits])) for shape, bits in self._outputs())

    @property
    def inputs(self) -> list[dict[str, int]]:
        """For each cycle, every input but the clocks, by flat name, as it is before the edge."""
        ports = self._problem.inputs
        return [
            {port.name: decode(port.shape, iter([cycle.inputs[port.name]])) for port in ports}
            for cycle in self._cycles
        ]

    def replay(self, sim: Simulator) -> None:
        """Takes a new simulator of either design, on any back end, to where the outputs differ.

        If an assertion of the design is what fails, the simulator raises that failure.
        """
        if not isinstance(sim, Simulator):
            raise KindError(f"replay takes a Simulator, not {sim!r}")
        if sim.cycle:
            raise RangeError("a counterexample starts at power-up", "Use a new Simulator.")
        for cycle in self._cycles[: self._unchecked]:
            with suppress(SimulationFailure):
                _take(sim, cycle)
        for cycle in self._cycles[self._unchecked : -1]:
            _take(sim, cycle)
        last = self._cycles[-1]
        if isinstance(self._failed, Failure):
            _take(sim, last)
            return
        poke_bits(sim, last.inputs)
        if self._moment is not BEFORE_EDGE:
            poke_bits(sim, last.ticks)
            if self._moment is not AFTER_EDGE:
                poke_bits(sim, last.late)

    def write_vcd(self, path: str | os.PathLike[str]) -> None:
        """A trace of the run, with the insides of each design in a scope of its own."""
        with watching(None), Simulator(self._problem.traced, "interp", trace=path) as sim:
            with suppress(SimulationFailure):
                self.replay(sim)
                if self._moment is BEFORE_EDGE:
                    sim.step()  # so that the last values last long enough to be seen

    def _outputs(self) -> list[tuple[Scalar, int]]:
        if not (isinstance(self._failed, Match) and self._failed.right):
            return []
        shapes = {port.name: port.shape for port in self._problem.module.ports}
        names = (self._failed.left, self._failed.right)
        return [(shapes[name], bits) for name, bits in zip(names, self._bits, strict=True)]

    def _headline(self) -> str:
        failed, when = self._failed, f"in cycle {self.cycle}"
        if isinstance(failed, Failure):
            where = f" ({failed.loc})" if failed.loc else ""
            return f"{when}, an assertion fails{where}: {failed.message}"
        when += f", {self._moment.text}" if self._moment.text else ""
        if not failed.right:
            return f"{when}, {failed.label} does not hold"
        first, second = (show(*output) for output in self._outputs())
        return f"{when}, {failed.label} is {first} in one design and {second} in the other"

    def __repr__(self) -> str:
        return f"<Counterexample: {self._headline()}>"

    def __str__(self) -> str:
        """What fails, and a table of the last cycles' inputs."""
        problem, first = self._problem, max(0, len(self._cycles) - _SHOWN_CYCLES)
        shown = self._cycles[first:]

        def cell(name: str, shape: Scalar, cycle: Cycle[int]) -> str:
            both = dict.fromkeys([cycle.inputs[name], cycle.late.get(name, cycle.inputs[name])])
            return ">".join(show(shape, bits) for bits in both)

        rows: list[list[Any]] = [["cycle", *range(first, len(self._cycles))]]
        if len(problem.clocks) > 1:
            rows += ([name, *(cycle.ticks[name] for cycle in shown)] for name in problem.clocks)
        rows += ([p.name, *(cell(p.name, p.shape, c) for c in shown)] for p in problem.inputs)
        widths = [max(len(str(text)) for text in column) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.rjust, map(str, row), widths)) for row in rows)
        return "\n  ".join([self._headline(), *lines])


def _take(sim: Simulator, cycle: Cycle[int]) -> None:
    present = {port.name for port in module_in(sim).ports}
    clocks = [name for name, ticks in cycle.ticks.items() if ticks and name in present]
    poke_bits(sim, cycle.inputs)
    if cycle.late:
        sim.step(clock=())  # checks the assertions that have no clock, and counts the cycle
        poke_bits(sim, dict.fromkeys(clocks, 1))
        poke_bits(sim, cycle.late)
        poke_bits(sim, dict.fromkeys(clocks, 0))
    else:
        sim.step(clock=clocks)


def first_failure(
    problem: Problem, preamble: Sequence[Cycle[int]], cycles: Sequence[Cycle[int]]
) -> Counterexample | None:
    """Runs the interpreter until a goal or an assumption fails. `preamble` is not checked."""
    module = problem.module
    walker = Walker(module, TwoState(), initial_inputs(module))

    def value(output: str | None) -> int:
        return walker.value(module.outputs[output]) if output else 1

    def found(failed: Match | Failure, *bits: int) -> Counterexample:
        run = [*preamble, *cycles[: index + 1]]
        return Counterexample(problem, run, len(preamble), moment, failed, bits)

    for cycle in preamble:
        list(problem.drive(walker, cycle))
    walker.events.clear()
    for index, cycle in enumerate(cycles):  # noqa: B007
        for moment in problem.drive(walker, cycle):
            allowed = all(map(value, problem.assume))
            if moment.new_inputs and not allowed:
                return None
            for match in problem.matches if moment.compared and allowed else ():
                if value(match.when) and value(match.left) != value(match.right):
                    return found(match, value(match.left), value(match.right))
            for event in walker.events:
                if isinstance(event, Failure):
                    return found(event)
    return None


def confirmed(
    problem: Problem, preamble: Sequence[Cycle[int]], cycles: Sequence[Cycle[int]]
) -> Counterexample | None:
    """The failure as the interpreter sees it, with inputs steady in as many cycles as will do."""
    for changing in (0, 1, 2, len(cycles)):
        steady = max(0, len(cycles) - changing)
        calmer = [*(replace(cycle, late={}) for cycle in cycles[:steady]), *cycles[steady:]]
        if found := first_failure(problem, preamble, calmer):
            return found
    return None
