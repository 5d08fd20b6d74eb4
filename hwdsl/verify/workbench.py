"""What the strategies of one proof share: a machine, run on ints and on formulas."""

from __future__ import annotations

import random
import time
from collections.abc import Generator, Iterable, Mapping, Sequence

from hwdsl.interp import TwoState
from hwdsl.interp.symbolic import Solver, Symbolic, Term
from hwdsl.ir import Node

from .machine import Machine, Runner, State
from .stimulus import random_value

Trace = list[list[int]]  # for each cycle, a value for each of the machine's inputs
_FIRST_TURN = 0.5  # seconds
_RUNS = 12
_SHORTEST_RUN = 8
_MOST_CYCLES = 3000
_MOST_OPS = 500_000


class Workbench:
    """`resets` gives the idle level of each reset input; random inputs mostly keep to it."""

    def __init__(
        self, machine: Machine, resets: Mapping[str, int], deadline: float, symbolic: Symbolic
    ) -> None:
        self.machine, self.resets = machine, resets
        self.deadline, self.symbolic = deadline, symbolic
        self.concrete, self.formulas = Runner(machine, TwoState()), Runner(machine, symbolic)
        self.rng = random.Random(0)
        self.seen: list[Sequence[int]] = []  # the words of states that simulation has reached
        self.inputs = machine.inputs
        self._resets = {machine.stimulus.inputs[name]: idle for name, idle in resets.items()}
        self.any_inputs = self.new_inputs()
        self.any_state = State(
            [symbolic.variable(word.state.width) for word in machine.words],
            [
                symbolic.unknown_array(memory) if memory.writes else symbolic.array(memory)
                for memory in machine.memories
            ],
        )

    def under(self, symbolic: Symbolic) -> Workbench:
        """The same, with formulas of another kind."""
        other = Workbench(self.machine, self.resets, self.deadline, symbolic)
        other.seen = self.seen
        return other

    def new_inputs(self) -> list[Term]:
        return [self.symbolic.variable(node.width) for node in self.inputs]

    def random_inputs(self, odds: Mapping[Node, float] | None = None) -> list[int]:
        """`odds` gives the chance that a one-bit input is 1."""
        rng, values = self.rng, []
        for node in self.inputs:
            if node in self._resets:
                values.append(self._resets[node] ^ (rng.random() < 0.002))
            elif odds and node.width == 1:
                values.append(int(rng.random() < odds[node]))
            else:
                values.append(random_value(rng, node.width))
        return values

    def simulate(self) -> Trace | None:
        """A few random runs from the start, and the first that fails, if any."""
        cycles = max(_SHORTEST_RUN, min(_MOST_CYCLES, _MOST_OPS // len(self.machine.nodes)))
        length = max(_SHORTEST_RUN, cycles // _RUNS)
        for _ in range(cycles // length if self.machine.words or self.machine.memories else 1):
            # Lopsided odds fill a queue or run a counter up, which even ones hardly would.
            odds = {node: self.rng.choice((0.1, 0.5, 0.5, 0.9)) for node in self.inputs}
            state = self.concrete.start()
            trace: Trace = []
            for _ in range(length):
                self.check_time()
                inputs = self.random_inputs(odds)
                outcome = self.concrete.step(state, inputs)
                if outcome.fails:
                    return [*trace, inputs]
                if outcome.goes_on:
                    state = outcome.after
                    trace.append(inputs)
                    self.seen.append(state.words)
        return None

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
