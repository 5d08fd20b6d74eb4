"""The context that the strategies of one proof share: a machine, run on ints and on formulas."""

from __future__ import annotations

import random
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from hwdsl.interp import TwoState
from hwdsl.interp.symbolic import Solver, Symbolic, SymbolicArray, Term
from hwdsl.ir import Memory, Node
from hwdsl.ir.module import address_width

from ..stimulus import random_value
from .machine import Evaluator, Machine, State
from .power_up import Place, PowerUp, UnsetWords

_FIRST_TURN = 0.5  # seconds
_RUNS = 12
_SHORTEST_RUN = 8
_MOST_CYCLES = 3000
_MOST_OPS = 500_000


class Witness(NamedTuple):
    """A run's stimulus. Each cycle, of reset or after it, has a value for each machine input."""

    power_up: Mapping[Place, int]
    resets: list[list[int]]
    cycles: list[list[int]]


class ProofContext:
    """A machine, a deadline, and the concrete and symbolic ways to run it."""

    def __init__(self, machine: Machine, deadline: float, symbolic: Symbolic) -> None:
        self.machine, problem = machine, machine.problem
        self.deadline, self.symbolic = deadline, symbolic
        self.concrete, self.formulas = Evaluator(machine, TwoState()), Evaluator(machine, symbolic)
        self.rng = random.Random(0)
        self.seen: list[Sequence[int]] = []  # the words of states that simulation has reached
        self.inputs = machine.inputs
        among = machine.stimulus.among
        self._resets = {node: problem.idle[name] for node, name in among(problem.resets)}
        self._xs = {node for node, _ in among(problem.x_inputs)}
        self._unset_words: dict[Place, Term] = {}
        self._unset_arrays: dict[str, SymbolicArray] = {}
        self._any_resets = [self.new_inputs() for _ in range(problem.reset_cycles)]
        self.any_inputs = self.new_inputs()
        words = [symbolic.variable(word.state.width) for word in machine.words]
        arrays = [
            symbolic.unknown_array(each) if each.writes or each.name else symbolic.array(each)
            for each in machine.memories
        ]
        self.any_state = State(words, arrays)

    def under(self, symbolic: Symbolic) -> ProofContext:
        """This context with another symbolic semantics."""
        other = ProofContext(self.machine, self.deadline, symbolic)
        other.seen = self.seen
        return other

    # Where runs start. What is unknown is 0 in a "plain" run, as it is in a simulation.

    @cached_property
    def any_start(self) -> State[Term]:
        """Stands for every state that the machine may be in after power-up and the first reset."""
        symbolic, words, arrays = self.symbolic, self._unset_words, self._unset_arrays
        return self.formulas.start(
            lambda place, width: words.setdefault(place, symbolic.variable(width)),
            lambda memory: arrays.setdefault(memory.name, symbolic.unknown_array(memory)),
            self._any_resets,
        )

    def plain_failure(self, cycles: int, deadline: float) -> Witness | None:
        """A plain run that fails in the last of these cycles; with none, in the first reset."""
        symbolic, solver = self.symbolic, Solver(self.symbolic, deadline)
        state = self.formulas.start(lambda _, width: symbolic.from_int(0, width), symbolic.array)
        resets = self.machine.problem.reset_cycles
        inputs, failures = [self.new_inputs(plain=True) for _ in range(resets + cycles)], []
        for index, row in enumerate(inputs):
            self.check_time()
            take = self.formulas.reset if index < resets else self.formulas.step
            state, fails, continues = take(state, row)
            failures.append(fails)
            if index >= resets:
                solver.require(fails if row is inputs[-1] else continues)
        if not solver.possible(self.any(failures)):
            return None
        values = [list(map(solver.value, row)) for row in inputs]
        return Witness({}, values[:resets], values[resets:])

    def random_start(self, plain: bool = False) -> tuple[Witness, State[int]]:
        """A run that has no cycles yet, and its state."""
        resets = [self.random_inputs(plain=plain) for _ in self._any_resets]
        power_up = PowerUp(lambda _, width: 0 if plain else self.rng.getrandbits(width))
        return Witness(power_up, resets, []), self._start(power_up, resets)

    def _start(self, power_up: PowerUp, resets: list[list[int]]) -> State[int]:
        def array(memory: Memory) -> UnsetWords:
            return UnsetWords(memory, memory.name, power_up)

        return self.concrete.start(power_up.value, array, resets)

    def solved_trace(self, solver: Solver, inputs: Sequence[Sequence[Term]]) -> Witness:
        """The run from `any_start` in the solver's last answer."""
        symbolic = self.symbolic

        def draw(place: Place, width: int) -> int:
            if place in self._unset_words:
                return solver.value(self._unset_words[place])
            array = self._unset_arrays[place[0]]
            address = symbolic.from_int(place[1], address_width(array.height))
            return solver.value(symbolic.apply("ARRAY_SELECT", array.changes, address))

        resets, cycles = (
            [list(map(solver.value, cycle)) for cycle in part]
            for part in (self._any_resets, inputs)
        )
        power_up = PowerUp(draw)
        state = self._start(power_up, resets)
        for cycle in cycles:  # to find the words of memories that the run reads
            state = self.concrete.step(state, cycle).after
        return Witness(dict(power_up), resets, cycles)

    def first_state(self, trace: Witness) -> State[int]:
        return self._start(PowerUp(lambda place, _: trace.power_up.get(place, 0)), trace.resets)

    def last_values(self, trace: Witness) -> Callable[[Node], int]:
        """The value of each node in a run's last cycle."""
        state = self.first_state(trace)
        for inputs in trace.cycles[:-1]:
            state = self.concrete.step(state, inputs).after
        return self.concrete.values(state, trace.cycles[-1])

    # Inputs and runs.

    def new_inputs(self, plain: bool = False) -> list[Term]:
        symbolic, zeros = self.symbolic, self._xs if plain else ()
        return [
            symbolic.from_int(0, node.width) if node in zeros else symbolic.variable(node.width)
            for node in self.inputs
        ]

    def random_inputs(
        self, odds: Mapping[Node, float] | None = None, plain: bool = False
    ) -> list[int]:
        """`odds` gives the chance that a one-bit input is 1, or that a reset is active."""
        rng, values = self.rng, []
        for node in self.inputs:
            if node in self._resets:
                values.append(self._resets[node] ^ (rng.random() < (odds or {}).get(node, 0.002)))
            elif plain and node in self._xs:
                values.append(0)
            elif odds and node.width == 1:
                values.append(int(rng.random() < odds[node]))
            else:
                values.append(random_value(rng, node.width))
        return values

    def simulate(self) -> Witness | None:
        """A few random runs from the start, and the first that fails, if any."""
        cycles = max(_SHORTEST_RUN, min(_MOST_CYCLES, _MOST_OPS // len(self.machine.nodes)))
        length = max(_SHORTEST_RUN, cycles // _RUNS)
        for turn in range(cycles // length if self.machine.words or self.machine.memories else 1):
            for found in self.random_run(length, plain=turn % 2 == 0, seen=self.seen):
                if found:
                    return found
        return None

    def random_run(
        self, length: int, plain: bool = False, seen: list[Sequence[int]] | None = None
    ) -> Iterator[Witness | None]:
        """Gives None after each cycle, and ends with the run if it fails."""
        # Biased odds fill a queue or run a counter up, which even ones hardly would.
        odds = {node: self.rng.choice((0.1, 0.5, 0.5, 0.9)) for node in self.inputs}
        odds |= dict.fromkeys(self._resets, min(0.002, 0.5 / length))
        trace, state = self.random_start(plain)
        for _ in range(length):
            self.check_time()
            inputs = self.random_inputs(odds, plain)
            outcome = self.concrete.step(state, inputs)
            if outcome.fails:
                yield trace._replace(cycles=[*trace.cycles, inputs])
                return
            if outcome.continues:
                state = outcome.after
                trace.cycles.append(inputs)
                if seen is not None:
                    seen.append(state.words)
            yield None

    def ask(self, solver: Solver, *bits: Term) -> Generator[None, None, bool]:
        """`solver.possible`, with pauses so that one hard question does not hold up the others."""
        turn = _FIRST_TURN
        while True:
            solver.deadline = min(self.deadline, time.monotonic() + turn)
            try:
                return solver.possible(*bits)
            except TimeoutError:
                self.check_time()
            turn *= 2
            yield

    def check_time(self) -> None:
        if time.monotonic() > self.deadline:
            raise TimeoutError

    def all(self, bits: Iterable[Term]) -> Term:
        return self._reduced("BV_AND", 1, list(bits))

    def any(self, bits: Iterable[Term]) -> Term:
        return self._reduced("BV_OR", 0, list(bits))

    def none(self, bits: Iterable[Term]) -> Term:
        return self.symbolic.apply("BV_NOT", self.any(bits))

    def _reduced(self, kind: str, neutral: int, bits: list[Term]) -> Term:
        if len(bits) < 2:
            return bits[0] if bits else self.symbolic.from_int(neutral, 1)
        return self.symbolic.apply(kind, *bits)
