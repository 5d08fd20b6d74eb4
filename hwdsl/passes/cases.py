"""Regroups a `match` with guards or tuples by its subject, so that it can be written as a `case`.

`s == A && go ? x : s == A ? y : ...` becomes `s == A ? (go ? x : y) : ...`.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection
from functools import reduce
from itertools import chain
from typing import NamedTuple

from hwdsl.ir import Module, Node, Op

from .fold import FoldingBuilder

_MOST_LABELS = 192
_MOST_GUARDS = 8
_MOST_ARMS = 256  # each label looks at every arm


class _Pattern(NamedTuple):
    """`subject in labels and all(guards)`."""

    subject: Node
    labels: list[int]
    guards: list[Node]


def compared(select: Node) -> tuple[Node, list[int]] | None:
    """The value and the constants, if `select` is `x == 1` or `x == 1 || x == 5 || ...`."""
    subject, labels, pending = None, [], [select]
    for _ in range(_MOST_LABELS):
        node = pending.pop()
        if node.op is Op.OR:
            pending += reversed(node.args)
            continue
        if node.op is Op.MUX and _is_constant(node.args[1], 1):  # Python's `or`
            pending += (node.args[2], node.args[0])
            continue
        if node.op is not Op.EQ or node.args[1].op is not Op.CONST:
            return None
        subject = subject or node.args[0]
        if subject is not node.args[0] or subject.op is Op.CONST:
            return None
        labels.append(node.args[1].attr)
        if not pending:
            return subject, labels
    return None


def _is_constant(node: Node, value: int) -> bool:
    return node.op is Op.CONST and node.attr == value


def _pattern(select: Node, named: Collection[Node]) -> _Pattern | None:
    guards: list[Node] = []
    while select not in named and len(guards) <= _MOST_GUARDS:
        if found := compared(select):
            return _Pattern(*found, guards)
        if not (select.op is Op.AND or (select.op is Op.MUX and _is_constant(select.args[2], 0))):
            break
        guards.insert(0, select.args[1])
        select = select.args[0]
    return None


def _chains(module: Module) -> dict[Node, list[tuple[_Pattern, Node]]]:
    """For the first mux of each chain that is worth regrouping, all its patterns and muxes."""
    named = {node for signal in module.signals.values() for node in signal.nodes}
    patterns = {
        node: pattern
        for node in module.nodes
        if node.op is Op.MUX and (pattern := _pattern(node.args[0], named))
    }
    if not any(pattern.guards for pattern in patterns.values()):
        return {}
    readers = Counter(chain(module.roots(), *(node.args for node in module.nodes)))
    chains: dict[Node, list[tuple[_Pattern, Node]]] = {}
    for first in reversed(list(patterns)):
        if first in patterns:
            arms = chains[first] = [(patterns.pop(first), first)]
            while (mux := arms[-1][1].args[2]) in patterns and len(arms) < _MOST_ARMS:
                if readers[mux] > 1 or patterns[mux].subject is not arms[0][0].subject:
                    break
                arms.append((patterns.pop(mux), mux))
    matched = {
        arms[0][0].subject
        for arms in chains.values()
        if len({tuple(pattern.labels) for pattern, _ in arms}) > 1
    }
    return {
        first: arms
        for first, arms in chains.items()
        if arms[0][0].subject in matched and any(pattern.guards for pattern, _ in arms)
    }


def _own_mux(build: FoldingBuilder, *args: Node) -> Node:
    """A mux that no other arm shares, since a shared one is a wire and not a statement."""
    mux = build.mux(*args)
    if mux.op is Op.MUX and mux.args == args:
        build.nodes.append(mux := Node(Op.MUX, mux.width, args, loc=mux.loc))
    return mux


def group_cases(module: Module) -> Module:
    """One module, in which no chain of muxes tests a constant twice, or together with a guard."""
    chains = _chains(module)
    if not chains:
        return module
    build = FoldingBuilder()
    new: dict[Node, Node] = {}

    def regrouped(arms: list[tuple[_Pattern, Node]]) -> Node:
        subject, default = new[arms[0][0].subject], new[arms[-1][1].args[2]]
        labels = dict.fromkeys(label for pattern, _ in arms for label in pattern.labels)
        matching = {k: tuple(mux for each, mux in arms if k in each.labels) for k in labels}
        guards = {mux: each.guards for each, mux in arms}
        bodies = dict.fromkeys(matching.values(), default)
        for muxes in bodies:
            for mux in reversed(muxes):
                guard = reduce(build.and_, map(new.__getitem__, guards[mux]), build.const(1, 1))
                bodies[muxes] = _own_mux(build, guard, new[mux.args[1]], bodies[muxes])
        tests: dict[Node, Node] = {}
        for label, muxes in matching.items():
            value = bodies[muxes]
            test = build.binary(Op.EQ, subject, build.const(subject.width, label))
            tests[value] = build.or_(tests.get(value, test), test)
        for value, test in reversed([each for each in tests.items() if each[0] is not default]):
            default = build.mux(test, value, default)
        return default

    def rewrite(node: Node, args: tuple[Node, ...]) -> Node:
        build.loc = node.loc
        new[node] = made = regrouped(chains[node]) if node in chains else build.copy(node, args)
        made.hint = made.hint or node.hint
        return made

    return build.finish(build.copy_module(module, rewrite))
