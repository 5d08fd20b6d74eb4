"""Runs a search for a failure, induction and a split into cases side by side, until one decides."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Sequence

from hwdsl.interp.symbolic import Solver, Term

from .context import Trace, Workbench
from .invariants import Invariant, Layout, control_choices, namesakes
from .uninterpreted import Opaque, is_hard

SHORTENING_SECONDS = 10
_FIRST_WANDER = 500  # cycles


class Search:
    """After `run`, `trace` fails, or `proof` says how it was shown that none can, or neither.

    In any case nothing fails in the first `safe_cycles`. With `any_trace`, none is shortened.
    """

    def __init__(self, bench: Workbench, depth: int, any_trace: bool = False) -> None:
        self.bench, self.depth, self._any_trace = bench, depth, any_trace
        self.trace: Trace | None = None
        self.proof = ""
        self.safe_cycles = 0
        self.timed_out = False
        self._inductive_at = math.inf  # the proof needs this many safe cycles to start from

    def run(self, wander: bool = False) -> None:
        """With `wander`, ever longer random runs go on until something is decided."""
        bench = self.bench
        try:
            self.trace = bench.simulate()
            if not self.trace:
                self._race(self._strategies() | ({self._wander(): 2} if wander else {}))
            elif not self._any_trace:  # only a shorter one is of interest now
                bench.deadline = min(bench.deadline, time.monotonic() + SHORTENING_SECONDS)
                self.depth = min(self.depth, len(self.trace.cycles) - 1)
                self._race({self._unroll(): 1})
        except TimeoutError:
            self.timed_out = True

    def _strategies(self) -> dict[Iterator[None], int]:
        """Each with its share of the time."""
        bench, machine = self.bench, self.bench.machine
        layout, groups = Layout(machine), namesakes(machine)
        benches = [bench.under(Opaque()), bench] if any(map(is_hard, machine.nodes)) else [bench]
        if not (machine.words or machine.memories):
            return {self._induct(each, layout): 1 for each in benches[:-1]} | {self._logic(): 1}
        shares = {self._induct(benches[0], layout, groups): 8} if groups else {}
        shares |= {self._induct(each, layout): 1 for each in benches}
        return shares | {self._unroll(): 1, self._split(layout): 2}

    def _race(self, shares: dict[Iterator[None], int]) -> None:
        """Gives the next turn to whichever has had the least of its share."""
        spent, known = dict.fromkeys(shares, 0.0), self.trace
        while spent and self.trace is known and not self.proof:
            self.bench.check_time()
            strategy, began = min(spent, key=spent.__getitem__), time.monotonic()
            try:
                next(strategy)
                spent[strategy] += (time.monotonic() - began) / shares[strategy]
            except StopIteration:
                del spent[strategy]
            if self._inductive_at <= self.safe_cycles:
                self.proof = "by induction"

    def _wander(self) -> Iterator[None]:
        length = _FIRST_WANDER
        while True:
            for found in self.bench.random_run(length):
                self.trace = found
                yield
            length += length // 2

    def _unroll(self) -> Iterator[None]:
        """Looks for a failure in each cycle in turn, so the first found is the shortest."""
        bench = self.bench
        solver, state, inputs = Solver(bench.symbolic), bench.any_start, list[list[Term]]()
        while self.safe_cycles < self.depth:
            inputs.append(bench.new_inputs())
            state, fails, goes_on = bench.formulas.step(state, inputs[-1])
            if (yield from bench.ask(solver, fails)):
                self.trace = bench.solved_trace(solver, inputs)
                return
            solver.require(goes_on)
            self.safe_cycles += 1
            yield

    def _logic(self) -> Iterator[None]:
        """The first cycle stands for all, since none passes state on. A gate's latch does not."""
        self.depth = 1
        yield from self._unroll()
        if not self.trace:
            self.proof = "for all inputs; no state is carried from one cycle to the next"

    def _induct(
        self, bench: Workbench, layout: Layout, groups: Sequence[Sequence[int]] = ()
    ) -> Iterator[None]:
        """Looks for a number of good cycles, from any state, that no failure can follow.

        With `groups`, it is a quick try, which takes those words to be equal and no more.
        """
        invariant = Invariant(bench, layout)
        invariant.free(groups)
        yield from invariant.close()
        facts = invariant.whole
        solver, state = Solver(bench.symbolic), bench.any_state
        for good_cycles in range(1 if groups else self.depth + 1):
            state = facts.tied(bench, state)
            solver.require(facts.bounded(bench, state))
            state, fails, goes_on = bench.formulas.step(state, bench.new_inputs())
            if not (yield from bench.ask(solver, fails)):
                self._inductive_at = min(self._inductive_at, good_cycles)
                return
            solver.require(goes_on)
            yield

    def _split(self, layout: Layout) -> Iterator[None]:
        for control in control_choices(self.bench.machine, self.bench.seen):
            yield
            invariant = Invariant(self.bench, layout, control)
            if (yield from invariant.close()):
                self.proof = f"in each of {len(invariant.cases)} reachable control states"
                return
