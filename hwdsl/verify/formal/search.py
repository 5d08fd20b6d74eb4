"""Interleaves bounded model checking (BMC), k-induction and a case split, until one decides."""

from __future__ import annotations

import math
import time
from collections.abc import Generator, Iterator, Mapping, Sequence

from hwdsl.interp.symbolic import Solver, Term

from .context import ProofContext, Witness
from .feed_forward import cannot_fail_after, flush_cycles
from .invariants import Invariant, StateBits, control_choices, same_named_words
from .uninterpreted import Uninterpreted, is_hard

SHORTENING_SECONDS = 10
Method = Generator[None, None, bool]  # it pauses often, and says at last whether all is proved
_METHOD_SHARE = 40
_FIRST_WALK = 500  # cycles


class Search:
    """After `run`, `trace` fails, or `proof` says how it was shown that none can, or neither.

    In any case nothing fails in the first `safe_cycles`. With `any_trace`, none is shortened.
    """

    def __init__(self, context: ProofContext, depth: int, any_trace: bool = False) -> None:
        self.context, self.depth, self._any_trace = context, depth, any_trace
        self.trace: Witness | None = None
        self.proof = ""
        self.safe_cycles = 0
        self.timed_out = False
        self._inductive_at = math.inf  # the proof needs this many safe cycles to start from

    def run(self, random_walk: bool = False, methods: Mapping[str, Method] | None = None) -> None:
        """With `random_walk`, ever longer random runs go on until something is decided.

        `methods` are more ways to a proof, each under the words that say how it was made.
        """
        context = self.context
        try:
            self.trace = context.simulate()
            if not self.trace:
                shares = {self._try(*each): _METHOD_SHARE for each in (methods or {}).items()}
                shares |= self._strategies() | ({self._random_walk(): 2} if random_walk else {})
                self._interleave(shares)
            elif not self._any_trace:  # only a shorter one is of interest now
                context.deadline = min(context.deadline, time.monotonic() + SHORTENING_SECONDS)
                self.depth = min(self.depth, len(self.trace.cycles) - 1)
                self._interleave({self._bmc(): 1})
        except TimeoutError:
            self.timed_out = True

    def _strategies(self) -> dict[Iterator[None], int]:
        """Each with its share of the time."""
        context, machine = self.context, self.context.machine
        layout, groups = StateBits(machine), same_named_words(machine)
        has_hard_ops = any(map(is_hard, machine.nodes))
        contexts = [context.under(Uninterpreted()), context] if has_hard_ops else [context]
        if not (machine.words or machine.memories):
            return {self._induct(each, layout): 1 for each in contexts[:-1]} | {
                self._combinational(): 1
            }
        shares = {self._feed_forward(): 100}
        shares |= {self._induct(contexts[0], layout, groups): 8} if groups else {}
        shares |= {self._induct(each, layout): 1 for each in contexts}
        return shares | {self._bmc(): 1, self._split(layout): 2}

    def _interleave(self, shares: dict[Iterator[None], int]) -> None:
        """Always resumes the strategy that has had the least of its share of the time."""
        spent, known = dict.fromkeys(shares, 0.0), self.trace
        while spent and self.trace is known and not self.proof:
            self.context.check_time()
            strategy, began = min(spent, key=spent.__getitem__), time.monotonic()
            try:
                next(strategy)
                spent[strategy] += (time.monotonic() - began) / shares[strategy]
            except StopIteration:
                del spent[strategy]
            if self._inductive_at <= self.safe_cycles:
                self.proof = "by induction"

    def _try(self, how: str, method: Method) -> Iterator[None]:
        if (yield from method):
            self.proof = how

    def _random_walk(self) -> Iterator[None]:
        length = _FIRST_WALK
        while True:
            for found in self.context.random_run(length):
                self.trace = found
                yield
            length += length // 2

    def _bmc(self) -> Iterator[None]:
        """Looks for a failure in each cycle in turn, so the first found is the shortest."""
        context = self.context
        solver, state, inputs = Solver(context.symbolic), context.any_start, list[list[Term]]()
        while self.safe_cycles < self.depth:
            inputs.append(context.new_inputs())
            state, fails, continues = context.formulas.step(state, inputs[-1])
            if (yield from context.ask(solver, fails)):
                self.trace = context.solved_trace(solver, inputs)
                return
            solver.require(continues)
            self.safe_cycles += 1
            yield

    def _combinational(self) -> Iterator[None]:
        """The first cycle stands for all, since none passes state on. A gate's latch does not."""
        self.depth = 1
        yield from self._bmc()
        if not self.trace:
            self.proof = "for all inputs; no state is carried from one cycle to the next"

    def _feed_forward(self) -> Iterator[None]:
        """BMC covers the cycles in which the first state is flushed, and hashing all later ones."""
        machine = self.context.machine
        cycles = flush_cycles(machine)
        if cycles is not None and cycles <= self.depth:
            if (yield from cannot_fail_after(machine, cycles)):
                self._inductive_at = min(self._inductive_at, cycles)

    def _induct(
        self, context: ProofContext, layout: StateBits, groups: Sequence[Sequence[int]] = ()
    ) -> Iterator[None]:
        """k-induction: looks for a number of safe cycles, from any state, that no failure follows.

        With `groups`, it is a quick try, which takes those words to be equal and no more.
        """
        invariant = Invariant(context, layout)
        invariant.free(groups)
        yield from invariant.close()
        facts = invariant.whole
        solver, state = Solver(context.symbolic), context.any_state
        for good_cycles in range(1 if groups else self.depth + 1):
            state = facts.tied(context, state)
            solver.require(facts.bounded(context, state))
            state, fails, continues = context.formulas.step(state, context.new_inputs())
            if not (yield from context.ask(solver, fails)):
                self._inductive_at = min(self._inductive_at, good_cycles)
                return
            solver.require(continues)
            yield

    def _split(self, layout: StateBits) -> Iterator[None]:
        for control in control_choices(self.context.machine, self.context.seen):
            yield
            invariant = Invariant(self.context, layout, control)
            if (yield from invariant.close()):
                self.proof = f"in each of {len(invariant.cases)} reachable control states"
                return
