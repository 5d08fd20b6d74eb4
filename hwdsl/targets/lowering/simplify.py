"""Skips muxes whose selects are already known wherever their values matter.

Nested `if` and `case` statements leave many: an arm that is chosen only in one state goes on to
ask for the state again.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce

from hwdsl.ir import Builder, Node, Op, ones

from .effects import Effect, roots, topological, with_operands

# The values of some nodes. Bounds on their number and on each search keep the pass linear.
Facts = Mapping[Node, int]
_MOST_FACTS = 48
_MOST_SKIPPED = 64
_NO_FACTS: Facts = {}


def without_decided_muxes(build: Builder, effects: Sequence[Effect]) -> list[Effect]:
    starts = roots(effects)
    order = topological(starts)
    # What holds at every use of a node, found from the effects back to the state.
    context = dict.fromkeys(starts, _NO_FACTS)
    operands: dict[Node, list[Node]] = {}
    for node in reversed(order):
        facts = context.pop(node, None)
        if facts is None:
            continue
        if _can_trap(node):
            facts = _NO_FACTS
        operands[node] = args = list(node.args)
        for index, arg in enumerate(args):
            if not arg.args:
                continue
            known = (
                _assuming(facts, node.args[0], 2 - index) if node.op is Op.MUX and index else facts
            )
            if known:
                args[index] = arg = _decided(arg, known)
            other = context.setdefault(arg, known)
            if other and other is not known:
                context[arg] = {
                    key: value for key, value in other.items() if known.get(key) == value
                }

    new: dict[Node, Node] = {}
    for node in order:
        if node in operands:
            args = [new.get(arg, arg) for arg in operands[node]]
            new[node] = with_operands(build, node, tuple(args))
            if new[node].op is Op.CONCAT and len(new[node].args) > 2:
                new[node] = _with_masks(build, new[node])
    return [effect.remap(lambda node: new.get(node, node)) for effect in effects]


def _with_masks(build: Builder, node: Node) -> Node:
    """A concatenation, with the slices that move together taken by one shift and one mask."""
    groups: dict[tuple[Node, int], list[tuple[int, int]]] = defaultdict(list)
    low = 0
    for index, part in enumerate(node.args):
        if part.op is Op.SLICE:
            groups[part.args[0], low - part.attr].append((index, ones(part.width) << low))
        low += part.width
    parts, terms = list(node.args), []
    for (source, shift), members in groups.items():
        if len(members) > 1:
            if shift < 0:
                source = build.slice(source, -shift, source.width + shift)
            moved = build.concat(
                [build.const(max(shift, 0), 0), build.resize(source, node.width - max(shift, 0))]
            )
            mask = build.const(node.width, sum(bits for _, bits in members))
            terms.append(build.and_(moved, mask))
            for index, _ in members:
                parts[index] = build.const(parts[index].width, 0)
    return reduce(build.or_, terms, build.concat(parts)) if terms else node


def _can_trap(node: Node) -> bool:
    """Such an op may run when its value does not matter, so its operands must always be right."""
    if node.op is Op.READ:
        array, index = node.args
        return bool(ones(index.width) > array.attr)
    if node.op in (Op.UDIV, Op.UREM):
        return node.args[1].op is not Op.CONST
    return node.op is Op.RESULT  # a call, perhaps of the user's own code


def _assuming(facts: Facts, condition: Node, value: int) -> Facts:
    known, pending = dict(facts), [(condition, value)]
    while pending and len(known) < _MOST_FACTS:
        node, value = pending.pop()
        if node in known:
            continue
        known[node] = value
        if node.op is Op.NOT:
            pending.append((node.args[0], 1 - value))
        elif node.op is (Op.AND if value else Op.OR):
            pending += ((arg, value) for arg in node.args)
        elif node.op is Op.EQ and value and node.args[1].op is Op.CONST:
            known[node.args[0]] = node.args[1].attr
    return known


def _decided(node: Node, facts: Facts) -> Node:
    for _ in range(_MOST_SKIPPED):
        value = _value(node.args[0], facts) if node.op is Op.MUX else None
        if value is None:
            break
        node = node.args[2 - value]
    return node


def _value(condition: Node, facts: Facts, depth: int = 2) -> int | None:
    op, args = condition.op, condition.args
    if condition in facts:
        return facts[condition]
    if op is Op.EQ and args[0] in facts and args[1].op is Op.CONST:
        return int(facts[args[0]] == args[1].attr)
    if depth and op is Op.NOT:
        value = _value(args[0], facts, depth - 1)
        return None if value is None else 1 - value
    if depth and op in (Op.AND, Op.OR):
        values, deciding = {_value(arg, facts, depth - 1) for arg in args}, int(op is Op.OR)
        return deciding if deciding in values else None if None in values else 1 - deciding
    return None
