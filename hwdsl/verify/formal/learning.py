"""Learns an inductive invariant for a queue of any depth, with one word followed through it.

Each clause holds in every simulated state. When the solver finds a state that leads to a failure,
or out of the invariant, a short clause is added that rules it out. If there is none, the state
counts as reachable, and the clauses that its successor breaks are dropped. Only the solver's last
answers make the proof.
"""

from __future__ import annotations

import time
from collections.abc import Generator, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from hwdsl.interp.symbolic import Solver, Term
from hwdsl.ir import Builder, cone

from .context import ProofContext
from .machine import Evaluator, State
from .predicates import Predicates, Samples, Tag
from .scenarios import Phase, Scenario, run_phases

Clause = tuple[int, ...]  # indices of literals, one of which is true
Truth = NDArray[np.bool_]
_MOST_GUARDS = (2, 3, 5)  # in a clause, for each try: short ones are seldom true by chance
_CLAUSES_AT_ONCE = 3
_MOST_AT_ONCE = 256  # clauses in one question to the solver
_BATCH_SECONDS = 0.4
_BRANCHES = 60  # short runs that follow a word, from states of each long run
_BRANCH_CYCLES = 16


def prove_by_learning(
    context: ProofContext, build: Builder, tag: Tag, scenarios: Sequence[Scenario]
) -> Generator[None, None, bool]:
    """Whether nothing can ever fail. `build` is the builder of the machine's nodes."""
    if not {tag.word, *tag.inside} <= {word.name for word in context.machine.words}:
        return False
    samples = Samples(context.machine, build, tag)
    for count, state in enumerate(_reached(context, tag, scenarios)):
        if state is None:
            return False
        samples.add(state)
        if count % 100 == 0:
            yield
    predicates = Predicates(samples)
    for most_guards in _MOST_GUARDS:
        if (yield from _Learner(context, build, predicates).run(most_guards)):
            return True
    return False


def _reached(
    context: ProofContext, tag: Tag, scenarios: Sequence[Scenario]
) -> Iterator[State[int] | None]:
    """States that runs reach, each to be used before the next is asked for; None for a failure."""
    rng, clocks = context.rng, context.machine.problem.clocks

    def states(state: State[int], phases: Scenario, follow: float) -> Iterator[State[int] | None]:
        phases = [each._replace(odds={**each.odds, tag.follow: follow}) for each in phases]
        for _, outcome in run_phases(context, state, phases, plain=False):
            yield None if outcome.fails else outcome.after

    def branch(state: State[int], first: Scenario = ()) -> Iterator[State[int] | None]:
        names = {name for scenario in scenarios for phase in scenario for name in phase.odds}
        odds = [
            {name: rng.choice((0.1, 0.5, 0.9, 1)) for name in sorted({*names, *clocks})}
            for _ in "ab"
        ]
        phases = [*first, *(Phase(_BRANCH_CYCLES // 2, each) for each in odds)]
        return states(State(state.words, list(map(copy, state.arrays))), phases, 0.5)

    for number, scenario in enumerate(scenarios):
        start, length = context.random_start()[1], sum(phase.cycles for phase in scenario)
        yield start
        for _ in range(_BRANCHES // 4):
            yield from branch(context.random_start()[1])
        for state in states(start, scenario, 4 / length * (number % 2)):
            yield state
            if state and rng.random() < _BRANCHES / length:
                yield from branch(state, [Phase(1, reset=True)] * (rng.random() < 0.05))


class _Learner:
    """Literals are numbered: the guards, their negations, and then the facts."""

    def __init__(self, context: ProofContext, build: Builder, predicates: Predicates) -> None:
        self.context, machine = context, context.machine
        guards, facts = predicates.guards, predicates.facts
        self.nodes = [*guards, *map(build.not_, guards), *facts]
        self.guards = 2 * len(guards)
        columns = [*guards.values(), *(1 - each for each in guards.values()), *facts.values()]
        rows = np.packbits(np.array(columns, np.bool_).T, axis=1)
        self.truth: Truth = np.unpackbits(np.unique(rows, axis=0), axis=1).T[: len(columns)] == 1
        live = cone(self.nodes) | set(machine.nodes)
        wider = replace(machine, nodes=[node for node in build.nodes if node in live])
        self.evaluator = Evaluator(wider, context.symbolic)
        self.clauses: dict[Clause, None] = dict.fromkeys(
            (int(at),) for at in np.flatnonzero(self.truth.all(axis=1))
        )

    def _literals(self, state: State[Term]) -> list[Term]:
        return list(map(self.evaluator.values(state, self.context.any_inputs), self.nodes))

    def _solved(self, solver: Solver, literals: list[Term]) -> Truth:
        bits = solver.value(self.context.symbolic.joined(literals))
        return np.array([bits >> at & 1 for at in range(len(literals))], np.bool_)

    def _holds(self, clause: Clause, literals: list[Term]) -> Term:
        return self.context.any(literals[at] for at in clause)

    def _admit(self, truth: Truth) -> None:
        self.truth = np.column_stack([self.truth, truth])
        self.clauses = {each: None for each in self.clauses if truth[list(each)].any()}

    def run(self, most_guards: int) -> Generator[None, None, bool]:
        context = self.context
        after, fails, continues = context.formulas.step(context.any_state, context.any_inputs)
        first, now, then = map(self._literals, (context.any_start, context.any_state, after))
        solver, starts = Solver(context.symbolic), Solver(context.symbolic)
        kept: set[Clause] = set()  # the clauses that are shown to hold after a step
        batch = _MOST_AT_ONCE

        def broken(clauses: Iterable[Clause], literals: list[Term]) -> Term:
            return context.none([context.all(self._holds(each, literals) for each in clauses)])

        while True:
            yield
            context.check_time()
            assumed = [self._holds(clause, now) for clause in self.clauses]
            goals = [clause for clause in self.clauses if clause not in kept][:batch]
            escapes = context.all([continues, broken(goals, then)]) if goals else fails
            began = time.monotonic()
            if len(goals) > 1:  # easy goals are quicker together, and hard ones apart
                solver.deadline = began + _BATCH_SECONDS
                try:
                    is_possible = solver.possible(*assumed, escapes)
                except TimeoutError:
                    batch = -(-len(goals) // 4)
                    continue
            else:
                is_possible = yield from context.ask(solver, *assumed, escapes)
            if not is_possible and goals:
                kept.update(goals)
                batch += time.monotonic() < began + _BATCH_SECONDS / 8
            elif not is_possible:
                if not (yield from context.ask(starts, broken(self.clauses, first))):
                    return True
                self._admit(self._solved(starts, first))
                kept.clear()
            elif blocking := self._blocking(self._solved(solver, now), most_guards):
                self.clauses |= dict.fromkeys(blocking)
            elif not goals:
                return False
            else:
                self._admit(self._solved(solver, then))
                kept.clear()

    def _blocking(self, state: Truth, most_guards: int) -> list[Clause]:
        """The shortest clauses found that are false in this state, by a greedy set cover."""
        false = np.flatnonzero(~state)
        guards = false[false < self.guards]
        covers = self.truth[guards]
        weights = covers.T.astype(np.float32)
        open_, chosen = ~self.truth[false], false[:, None]
        for _ in range(most_guards + 1):
            done = np.flatnonzero(~open_.any(axis=1))
            if len(done) or not len(guards):
                # The rarer the first literal is true, the more it says.
                order = done[np.argsort(self.truth[false[done]].sum(axis=1), kind="stable")]
                found = dict.fromkeys(tuple(sorted(chosen[at].tolist())) for at in order)
                return list(found)[:_CLAUSES_AT_ONCE]
            best = (open_.astype(np.float32) @ weights).argmax(axis=1)
            open_, chosen = open_ & ~covers[best], np.column_stack([chosen, guards[best]])
        return []
