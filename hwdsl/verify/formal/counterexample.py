"""Stimulus that makes a goal fail, as the interpreter has confirmed."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace

from hwdsl.interp import Walker
from hwdsl.interp.events import Failure
from hwdsl.interp.values import decode, show
from hwdsl.ir import Memory, Op, Port, Scalar
from hwdsl.ir.errors import KindError, RangeError, UnsupportedError
from hwdsl.passes import watching
from hwdsl.sim import SimulationFailure, Simulator
from hwdsl.sim.flat import module_in, poke_bits

from .power_up import Place, PoweredUp
from .problem import AFTER_EDGE, BEFORE_EDGE, LATE, Cycle, Match, Moment, Problem

_SHOWN_CYCLES = 12
_SHOWN_UNKNOWNS = 8
_MOST_TRIALS = 60  # runs of the interpreter, to find which unknown values matter


@dataclass(frozen=True, repr=False)
class Counterexample:
    """Inputs, from power-up, under which two outputs differ or an assertion fails."""

    _problem: Problem
    _cycles: Sequence[Cycle[int]]
    _power_up: Mapping[Place, int]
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
        ports = self._real_inputs()
        return [
            {port.name: decode(port.shape, iter([cycle.inputs[port.name]])) for port in ports}
            for cycle in self._cycles
        ]

    @property
    def unknowns(self) -> list[str]:
        """Each X and unset bit of foreign Verilog that is not 0 in this run, in words."""
        problem = self._problem
        memories = {cell.name for cell in problem.module.cells_of(Memory)}
        found = [
            path.removesuffix("$unset") + f"[{at}]" * (path in memories) + f" starts at {value}"
            for (path, at), value in self._power_up.items()
            if value
        ]
        lines = {node.attr: node.loc for node in problem.module.nodes if node.op is Op.INPUT}
        for index, cycle in enumerate(self._cycles):
            for name in problem.x_inputs:
                if value := cycle.inputs[name] or cycle.late.get(name):
                    where = f" at {lines[name]}" if lines.get(name) else ""
                    found.append(f"an X{where} is {value} in cycle {index}")
        return found

    @property
    def needs_power_up_values(self) -> bool:
        """Whether some state with no initial value starts at a value other than 0 in this run."""
        return any(self._power_up.values())

    def _real_inputs(self) -> list[Port]:
        return [port for port in self._problem.inputs if port.name not in self._problem.x_inputs]

    def replay(self, sim: Simulator) -> None:
        """Takes a new simulator of either design, on any back end, to where the outputs differ.

        If an assertion of the design is what fails, the simulator raises that failure.
        """
        if not isinstance(sim, Simulator):
            raise KindError(f"replay takes a Simulator, not {sim!r}")
        if sim.cycle:
            raise RangeError("a counterexample starts at power-up", "Use a new Simulator.")
        if unknowns := self.unknowns:
            what = f"a simulation takes what is unknown for 0, and in this failure {unknowns[0]}"
            fix = 'See it with write_vcd, or as an X by running `inputs` on backend="icarus".'
            raise UnsupportedError(what, fix)
        self._replay(sim)

    def _replay(self, sim: Simulator) -> None:
        *earlier, last = self._cycles
        by_levels = any(any(cycle.held.values()) for cycle in self._cycles)
        for index, cycle in enumerate(earlier):
            is_checked = index >= self._problem.reset_cycles and not self._problem.reference
            with nullcontext() if is_checked else suppress(SimulationFailure):
                _run_cycle(sim, cycle, by_levels)
        if isinstance(self._failed, Failure) and self._moment is not LATE:
            _run_cycle(sim, last, by_levels)
            return
        poke_bits(sim, last.inputs)
        if self._moment is not BEFORE_EDGE:
            poke_bits(sim, last.ticks)
            if self._moment is not AFTER_EDGE:
                poke_bits(sim, last.late)
        if isinstance(self._failed, Failure):
            sim.step(clock=())

    def write_vcd(self, path: str | os.PathLike[str]) -> None:
        """A trace of the run, with the insides of each design in a scope of its own."""
        semantics = PoweredUp(self._problem.unset, self._power_up)
        design = self._problem.traced
        with watching(None), Simulator(design, "interp", trace=path, semantics=semantics) as sim:
            with suppress(SimulationFailure):
                self._replay(sim)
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

        rows: list[list[object]] = [["cycle", *range(first, len(self._cycles))]]
        for name in problem.clocks if len(problem.clocks) > 1 or problem.async_controls else ():
            rows.append([name, *("high" if c.held.get(name) else c.ticks[name] for c in shown)])
        rows += ([p.name, *(cell(p.name, p.shape, c) for c in shown)] for p in self._real_inputs())
        widths = [max(len(str(text)) for text in column) for column in zip(*rows, strict=True)]
        lines = ("  ".join(map(str.rjust, map(str, row), widths)) for row in rows)
        unknowns = self.unknowns
        if len(unknowns) > _SHOWN_UNKNOWNS:
            unknowns[_SHOWN_UNKNOWNS:] = [f"{len(unknowns) - _SHOWN_UNKNOWNS} more are not 0"]
        return "\n  ".join([self._headline(), *lines, *(f"where {each}" for each in unknowns)])


def _run_cycle(sim: Simulator, cycle: Cycle[int], by_levels: bool) -> None:
    present = {port.name for port in module_in(sim).ports}
    clocks = [name for name, ticks in cycle.ticks.items() if ticks and name in present]
    poke_bits(sim, cycle.inputs)
    if cycle.late or by_levels:
        sim.step(clock=())  # checks the assertions that have no clock, and counts the cycle
        poke_bits(sim, cycle.ticks)
        poke_bits(sim, cycle.late)
        poke_bits(sim, {**dict.fromkeys(clocks, 0), **cycle.held})
    else:
        sim.step(clock=clocks)


def _first_failure(
    problem: Problem, power_up: Mapping[Place, int], cycles: Sequence[Cycle[int]]
) -> Counterexample | None:
    """Runs the interpreter until a goal or an assumption fails, after the first reset."""
    module, unchecked = problem.module, problem.reset_cycles
    walker = Walker(module, PoweredUp(problem.unset, power_up), problem.idle)

    def value(output: str | None) -> int:
        return walker.value(module.outputs[output]) if output else 1

    def found(failed: Match | Failure, *bits: int) -> Counterexample:
        return Counterexample(problem, cycles[: index + 1], power_up, moment, failed, bits)

    for cycle in cycles[:unchecked]:
        list(problem.drive(walker, cycle))
    for index in range(unchecked, len(cycles)):
        walker.events.clear()
        for moment in problem.drive(walker, cycles[index]):
            allowed = all(map(value, problem.assume))
            if moment.new_inputs and not allowed:
                return None
            for match in problem.matches if moment.compared and allowed else ():
                if value(match.when) and value(match.left) != value(match.right):
                    return found(match, value(match.left), value(match.right))
            failures = [event for event in walker.events if isinstance(event, Failure)]
            if failures and not any(problem.is_reference(each.path) for each in failures):
                return found(failures[0])
    return None


def confirmed(
    problem: Problem, power_up: Mapping[Place, int], cycles: Sequence[Cycle[int]]
) -> Counterexample | None:
    """The failure as the interpreter sees it, with its stimulus simplified."""
    for simpler in _with_fewer_changes(cycles):
        if found := _first_failure(problem, power_up, simpler):
            return _with_fewer_unknowns(found)
    return None


def _with_fewer_changes(cycles: Sequence[Cycle[int]]) -> Iterator[list[Cycle[int]]]:
    """The run with inputs and clocks that change mid-cycle in ever more of its last cycles."""
    for changing in (0, 1, 2, len(cycles)):
        steady = max(0, len(cycles) - changing)
        yield [*(replace(cycle, late={}, held={}) for cycle in cycles[:steady]), *cycles[steady:]]


def _with_fewer_unknowns(found: Counterexample) -> Counterexample:
    """Makes unknown values 0, in ever smaller groups, for as long as something still fails."""
    problem = found._problem
    xs = [(name, index) for name in problem.x_inputs for index in range(len(found._cycles))]
    groups = [
        [place for place, value in found._power_up.items() if value]
        + [(x, at) for x, at in xs if found._cycles[at].inputs[x] or found._cycles[at].late.get(x)]
    ]
    for _ in range(_MOST_TRIALS):
        if not groups or not (group := groups.pop()):
            break
        zeroed = set(group)
        cycles = []
        for at, cycle in enumerate(found._cycles):
            inputs = {k: 0 if (k, at) in zeroed else v for k, v in cycle.inputs.items()}
            late = {k: 0 if (k, at) in zeroed else v for k, v in cycle.late.items()}
            cycles.append(replace(cycle, inputs=inputs, late=late))
        power_up = {place: v for place, v in found._power_up.items() if place not in zeroed}
        if simpler := _first_failure(problem, power_up, cycles):
            found = simpler
        elif len(group) > 1:
            groups += (group[: len(group) // 2], group[len(group) // 2 :])
    return found
