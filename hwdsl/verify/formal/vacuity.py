"""Vacuity checks.

An output whose `when` never holds is never compared, and a design held in reset does nothing.
A run that reaches a state in which no input meets the assumptions ends there, and hides whatever
would follow.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterator, Mapping
from typing import NamedTuple

from hwdsl.interp.symbolic import Solver, Symbolic, Term
from hwdsl.ir import Node, Op, cone

from .context import ProofContext
from .machine import Recording
from .resets import assumed_resets
from .search import Search

_MOST_POLICIES = 200
_MOST_GUESSES = 8  # for one input


class Vacuity(NamedTuple):
    """Why a proof may be vacuous. `is_certain` if it was shown to be."""

    reason: str
    is_certain: bool


def vacuity_warnings(
    recording: Recording, deadline: float, depth: int, is_proved: bool
) -> Iterator[Vacuity]:
    """For a problem in which nothing fails. Short of a proof, only `depth` cycles are looked at."""
    if recording.problem.assume and (vacuity := _DeadEnds(recording, deadline).find(depth)):
        yield vacuity
    build, covers = recording.build, {node: label for label, node in recording.compared.items()}
    for name, level in assumed_resets(recording.problem) if recording.problem.assume else ():
        ended = build.binary(Op.XOR, recording.stimulus.inputs[name], build.const(1, level))
        covers[build.and_(recording.assumed, ended)] = f"the design out of reset ({name})"
    for compared, label in covers.items():
        context = ProofContext(recording.machine(compared), deadline, Symbolic())
        search = Search(context, sys.maxsize if is_proved else depth, any_trace=True)
        search.run(random_walk=is_proved)
        if search.proof:
            yield Vacuity(f"{label} is never checked: the condition for that cannot hold", True)
        elif not search.trace:
            yield Vacuity(f"no inputs were found under which {label} is checked at all", False)


class _DeadEnds:
    """Looks for a reachable state in which no input meets the assumptions.

    A policy gives each input as a constant or a function of the state. They are collected until
    every state has one that meets the assumptions, or a state is found for which there is none.
    """

    def __init__(self, recording: Recording, deadline: float) -> None:
        self._recording, self._deadline = recording, deadline
        build, live = recording.build, cone([recording.assumed])
        self._nodes = [node for node in build.nodes if node in live]
        # An X is not the environment's to choose.
        xs = dict(recording.stimulus.among(recording.problem.x_inputs))
        self._inputs = [node for node in self._nodes if node.op is Op.INPUT and node not in xs]
        self._chosen = set(self._inputs)  # the nodes that depend on those
        for node in self._nodes:
            if not self._chosen.isdisjoint(node.args):
                self._chosen.add(node)
        self._stuck = build.const(1, 1)  # whether every policy so far fails
        self._policies = 0

    def find(self, depth: int) -> Vacuity | None:
        try:
            if self._has_none_in_any_state():
                return None
            while self._policies < _MOST_POLICIES:
                context = self._context()
                search = Search(context, depth)
                search.run()
                if search.proof:
                    return None
                if not search.trace:
                    break
                if not self._add_policy(context.last_values(search.trace)):
                    return Vacuity(self._dead_end(len(search.trace.cycles) - 1), True)
        except TimeoutError:
            pass
        return Vacuity("it was not shown that the assumptions can be met in every cycle", False)

    def _dead_end(self, cycles: int) -> str:
        if not cycles:
            return "no inputs meet the assumptions, even in the first cycle"
        cycle = cycles + self._recording.problem.reset_cycles
        return f"in cycle {cycle} of some runs no inputs meet the assumptions, so those runs end"

    def _context(self) -> ProofContext:
        machine = self._recording.machine(self._stuck)
        return ProofContext(machine, self._deadline, Symbolic())

    def _has_none_in_any_state(self) -> bool:
        """The usual case, which needs no search for the states that can be reached."""
        while self._policies < _MOST_POLICIES:
            context = self._context()
            terms = context.formulas.values(context.any_state, context.any_inputs)
            solver = Solver(context.symbolic, self._deadline)
            if not solver.possible(terms(self._stuck)):
                return True
            if not self._add_policy(lambda node: solver.value(terms(node))):  # noqa: B023
                break
        return False

    def _add_policy(self, value: Callable[[Node], int]) -> bool:
        """For the state in which the nodes have these values; False if there can be none."""
        symbolic, build = Symbolic(), self._recording.build
        terms: dict[Node, Term] = {}

        def term(node: Node) -> Term:
            if node not in terms:
                known = node.attr if node.op is Op.CONST else value(node)
                terms[node] = symbolic.from_int(known, node.width)
            return terms[node]

        for node in self._nodes:
            if node in self._chosen and node.op is not Op.READ:
                operands = [term(arg) for arg in node.args]
                make = symbolic.operation(node) if operands else None
                terms[node] = make(*operands) if make else symbolic.variable(node.width)
        solver = Solver(symbolic, self._deadline)
        solver.require(term(self._recording.assumed))
        if not solver.possible():
            return False
        policy: dict[Node, Node] = {}
        for node in self._inputs:
            for guess in self._guesses(node):
                if solver.possible(symbolic.apply("BV_COMP", term(node), term(guess))):
                    break
            else:
                solver.possible()
                guess = build.const(node.width, solver.value(term(node)))
            solver.require(symbolic.apply("BV_COMP", term(node), term(guess)))
            policy[node] = guess
        self._stuck = build.and_(self._stuck, build.not_(self._assumed_under(policy)))
        self._policies += 1
        return True

    def _guesses(self, input_: Node) -> list[Node]:
        """Likely values that serve many states: first those that the input is compared with."""
        build, width = self._recording.build, input_.width

        def state_beside(nodes: Iterator[Node]) -> list[Node]:
            args = (arg for node in nodes for arg in node.args if arg not in self._chosen)
            return [arg for arg in args if arg.width == width and arg.op is not Op.ARRAY]

        equal = state_beside(n for n in self._nodes if n.op is Op.EQ and input_ in n.args)
        others = state_beside(n for n in self._nodes if n in self._chosen) if width > 1 else []
        ends = [build.const(width, 0), build.const(width, -1)]
        return list(dict.fromkeys([*equal, *ends, *others]))[:_MOST_GUESSES]

    def _assumed_under(self, policy: Mapping[Node, Node]) -> Node:
        build, new = self._recording.build, dict(policy)
        for node in self._nodes:
            if node in self._chosen and node.args:
                new[node] = build.copy(node, tuple([new.get(arg, arg) for arg in node.args]))
        return new.get(self._recording.assumed, self._recording.assumed)
