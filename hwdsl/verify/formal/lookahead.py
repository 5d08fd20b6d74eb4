"""Induction on what can be observed, which proves memories however their words are laid out.

The invariant is that nothing fails in the next few cycles, for all inputs that leave the write
enables low. Those cycles can read any one address, so it says that the memories agree everywhere.
"""

from __future__ import annotations

from collections.abc import Collection, Generator, Sequence

from hwdsl.interp.symbolic import Solver, Term

from .context import ProofContext
from .machine import State

_MOST_CYCLES = 5


def prove_by_lookahead(
    context: ProofContext, enables: Collection[str]
) -> Generator[None, None, bool]:
    """Whether nothing can ever fail. `enables` are the inputs that are 0 while looking ahead."""
    low = {node for node, _ in context.machine.stimulus.among(enables)}

    def quiet(inputs: Sequence[Term]) -> list[Term]:
        pairs = zip(context.inputs, inputs, strict=True)
        return [context.symbolic.from_int(0, n.width) if n in low else term for n, term in pairs]

    def fails_in(state: State[Term], cycles: Sequence[Sequence[Term]]) -> Term:
        failures, so_far = [], list[Term]()
        for inputs in cycles:
            state, fails, continues = context.formulas.step(state, inputs)
            failures.append(context.all([*so_far, fails]))
            so_far.append(continues)
        return context.any(failures)

    now, state, ahead = context.any_inputs, context.any_state, list[list[Term]]()
    for _ in range(_MOST_CYCLES):
        ahead.append(quiet(context.new_inputs()))
        if (yield from context.ask(Solver(context.symbolic), fails_in(context.any_start, ahead))):
            return False
        # The invariant holds for all inputs, and is needed for these.
        instances = [ahead, *([quiet(now), *ahead[at : at + len(ahead) - 1]] for at in (0, 1))]
        solver = Solver(context.symbolic)
        solver.require(context.none(fails_in(state, each) for each in instances))
        if not (yield from context.ask(solver, fails_in(state, [now, *ahead]))):
            return True
    return False
