"""Recovers `if` and `case` statements from the muxes that feed registers.

Registers that branch on the same condition share one statement, as they did in the Python.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hwdsl.ir import Node, Op, Register
from hwdsl.passes.cases import compared

# Past these, the rest of a mux tree is an expression: parsers recurse on nested statements.
_DEEPEST_NESTING = 8
_LONGEST_CHAIN = 48


class Assign(NamedTuple):
    """`register <= value`. `current` is what it gets if this assignment is left out."""

    register: Register
    value: Node
    current: Node


class Condition(NamedTuple):
    node: Node
    negated: bool = False


class If(NamedTuple):
    arms: list[tuple[Condition, list[Statement]]]
    otherwise: list[Statement]


class Case(NamedTuple):
    subject: Node
    arms: list[tuple[list[int], list[Statement]]]
    default: list[Statement]


Statement = Assign | If | Case


class _Chain(NamedTuple):
    """Muxes that compare one value with constants: what each constant chooses."""

    assign: Assign
    choices: dict[int, Node]
    default: Node
    muxes: list[Node]


def condition(node: Node) -> Condition:
    return Condition(node.args[0], True) if node.op is Op.NOT else Condition(node)


class Planner:
    """Only a mux that `has_one_reader`, and so no name, may become a branch."""

    def __init__(
        self, has_one_reader: Callable[[Node], bool], is_enum: Callable[[Node], bool]
    ) -> None:
        self._has_one_reader = has_one_reader
        self._is_enum = is_enum
        self._enables: set[Node] = set()  # muxes that branch, however many readers they have
        self._consumed: set[Node] = set()
        self._in_flat_chains: set[Node] = set()  # no tail of such a chain is worth trying either

    def updates(self, registers: Iterable[Register]) -> list[Statement]:
        """The statements that give registers their next values."""
        assigns = []
        for register in registers:
            value, state = register.next, register.state
            if register.enable:
                value = Node(Op.MUX, state.width, (register.enable, value, state))
                self._enables.add(value)
            assigns.append(Assign(register, value, state))
        return self._block(assigns, 0)

    def case(self, variable: Register, only_nested: bool) -> list[Statement]:
        """Statements that set a variable to its `next` in every arm, if that reads as a `case`."""
        value = variable.next
        if value in self._in_flat_chains:
            return []
        assign, found = Assign(variable, value, variable.state), compared(value.args[0])
        self._enables.add(value)
        muxes = self._chain(found[0], assign).muxes if found else []
        if len(muxes) > 1 and (not only_nested or any(self._branches(m.args[1]) for m in muxes)):
            return self._block([assign], 0)
        self._enables.remove(value)
        self._in_flat_chains.update(muxes)
        return []

    def _branches(self, node: Node) -> bool:
        if node.op is not Op.MUX or node in self._consumed:
            return False
        return node in self._enables or self._has_one_reader(node)

    def _block(self, assigns: list[Assign], depth: int, chained: int = 0) -> list[Statement]:
        may_branch = depth < _DEEPEST_NESTING and chained < _LONGEST_CHAIN
        statements: list[Statement] = []
        by_subject: dict[Node, list[Assign]] = {}
        by_condition: dict[Node, list[Assign]] = {}
        for assign in assigns:
            value = assign.value
            if value is assign.current:
                continue
            if not (may_branch and self._branches(value)):
                statements.append(assign)
            elif found := compared(value.args[0]):
                by_subject.setdefault(found[0], []).append(assign)
            else:
                by_condition.setdefault(condition(value.args[0]).node, []).append(assign)

        cases: list[Statement] = []
        for subject, group in by_subject.items():
            chains = [self._chain(subject, assign) for assign in group]
            several = len({label for chain in chains for label in chain.choices}) > 1
            if any(len(c.muxes) > 1 for c in chains) or (several and self._is_enum(subject)):
                cases += self._case(subject, chains, depth)
            else:
                for assign in group:
                    by_condition.setdefault(assign.value.args[0], []).append(assign)
        statements += [self._if(group, depth, chained) for group in by_condition.values()]
        return statements + cases

    def _if(self, group: list[Assign], depth: int, chained: int) -> If:
        test = condition(group[0].value.args[0])
        taken, skipped = [], []
        for register, mux, current in group:
            self._consumed.add(mux)
            select, if_one, if_zero = mux.args
            if condition(select).negated != test.negated:
                if_one, if_zero = if_zero, if_one
            taken.append(Assign(register, if_one, current))
            skipped.append(Assign(register, if_zero, current))
        body = self._block(taken, depth + 1)
        if not body:
            opposite = Condition(test.node, not test.negated)
            return If([(opposite, self._block(skipped, depth + 1))], [])
        rest = self._block(skipped, depth, chained + 1)
        if len(rest) == 1 and isinstance(rest[0], If):
            return If([(test, body), *rest[0].arms], rest[0].otherwise)
        return If([(test, body)], rest)

    def _chain(self, subject: Node, assign: Assign) -> _Chain:
        choices: dict[int, Node] = {}
        muxes = []
        node = assign.value
        while node is not assign.current and self._branches(node):
            found = compared(node.args[0])
            if not found or found[0] is not subject:
                break
            for label in found[1]:
                choices.setdefault(label, node.args[1])
            muxes.append(node)
            node = node.args[2]
        return _Chain(assign, choices, node, muxes)

    def _case(self, subject: Node, chains: list[_Chain], depth: int) -> list[Statement]:
        by_label: dict[int, list[Assign]] = {
            label: []
            for chain in sorted(chains, key=lambda chain: -len(chain.choices))
            for label in chain.choices
        }
        before, defaults = [], []
        for (register, _, current), choices, default, muxes in chains:
            self._consumed.update(muxes)
            if len(choices) == len(by_label):
                defaults.append(Assign(register, default, current))
            else:  # its default also applies under labels that only other registers have
                before.append(Assign(register, default, current))
                current = default
            for label, value in choices.items():
                if value is not current:
                    by_label[label].append(Assign(register, value, current))
        first = self._block(before, depth + 1)
        alike: dict[tuple[Assign, ...], list[int]] = {}
        for label, assigns in by_label.items():
            alike.setdefault(tuple(assigns), []).append(label)
        arms = [(labels, self._block(list(each), depth + 1)) for each, labels in alike.items()]
        return [*first, Case(subject, arms, self._block(defaults, depth + 1))]


def assignments(statements: Iterable[Statement]) -> Iterator[Assign]:
    for statement in statements:
        if isinstance(statement, Assign):
            yield statement
        else:
            for body in (*(body for _, body in statement.arms), statement[-1]):
                yield from assignments(body)


def operands(statements: Iterable[Statement]) -> Iterator[Node]:
    """The values that statements mention, once for each mention."""
    pending = list(statements)
    while pending:
        statement = pending.pop()
        if isinstance(statement, Assign):
            yield statement.value
            continue
        if isinstance(statement, If):
            yield from (test.node for test, _ in statement.arms)
            last = statement.otherwise
        else:
            yield statement.subject
            last = statement.default
        for _, body in statement.arms:
            pending += body
        pending += last
