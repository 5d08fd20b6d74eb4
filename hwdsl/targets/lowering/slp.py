"""SLP vectorisation: shares code among copies of a module, each in an element of a vector.

The registers of an instance group lie side by side. From their stores back, nodes that do the same
in each copy become one Pack. The few that differ, at an array's edge say, stay scalar.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator, Sequence
from typing import NamedTuple

from hwdsl.ir import Node, Op

from .design import Design
from .effects import Effect, Pack, Store, Write, roots, topological
from .plans import Phase, Plan

_SIZES = (16, 8, 4)
# Packs that one node may be in. Logic that runs from copy to copy would otherwise be in them all.
_MOST_PACKS = 8
# In scalar instructions, for each element.
_INSERT_COST = 2
_GATHER_COST = 2
# Vectors must save at least this much, since scalar code can also skip work with branches.
_LEAST_GAIN = 2

Lanes = tuple[Node | None, ...]  # None where any value will do


class _Recipe(NamedTuple):
    model: Node  # what most of the lanes are like
    alike: Lanes
    operands: list[Lanes]
    others: dict[int, Node]


def vectorized(design: Design, plan: Plan) -> Plan:
    """The same work with Packs wherever they pay, which only `OptimizingLowering` can write."""

    def phases(given: Sequence[Phase]) -> list[Phase]:
        return [Phase(_vectorized(design, phase.effects), phase.repeats) for phase in given]

    return Plan(phases(plan.first), plan.each_step and phases(plan.each_step))


def _vectorized(design: Design, effects: Sequence[Effect]) -> Sequence[Effect]:
    by_target: dict[Node, list[Effect]] = defaultdict(list)
    for effect in effects:
        by_target[effect.target].append(effect)
    packer = _Packer(design)
    made: list[Effect] = []
    replaced: set[Node] = set()
    for group in design.instance_groups:
        for targets in _cut(group):
            if by_target.keys() >= set(targets):
                if packs := packer.attempt(targets, [by_target[each] for each in targets]):
                    made += packs
                    replaced.update(targets)
    if not made:
        return effects
    result = made + [effect for effect in effects if effect.target not in replaced]
    # Scalar logic that something else still needs has not been saved.
    before, after = (_cost(each) for each in (effects, result))
    vectors = sum(map(_pack_cost, topological(roots(made)))) + len(made)
    return result if before - (after - vectors) > _LEAST_GAIN * vectors else effects


def _cut(group: Sequence[Node]) -> Iterator[tuple[Node, ...]]:
    start = 0
    for size in _SIZES:
        while start + size <= len(group):
            yield tuple(group[start : start + size])
            start += size


def _pack_cost(node: Node) -> int:
    if not isinstance(node, Pack):
        return 0
    if node.op is Op.WIRE:
        return _INSERT_COST * len(node.attr)
    return _GATHER_COST * len(node.lanes) if node.op is Op.READ else 1


def _cost(effects: Sequence[Effect]) -> int:
    return len(effects) + sum(_pack_cost(node) or 1 for node in topological(roots(effects)))


class _Packer:
    def __init__(self, design: Design) -> None:
        self.design = design
        self.made: dict[Lanes, Node] = {}
        self.leaves: dict[tuple[object, ...], Pack] = {}
        self.times: Counter[Node] = Counter()
        self.cost = self.saved = 0

    def attempt(self, targets: tuple[Node, ...], effects: list[list[Effect]]) -> list[Effect]:
        """One list of effects for all the targets; an empty one if that would not pay."""
        if len({tuple(map(_shape, each)) for each in effects}) > 1:
            return []
        known, self.cost, self.saved = len(self.made), 0, 0
        packs: list[Effect] = []
        for group in zip(*effects, strict=True):
            operands = [
                self.pack(each) for each in zip(*(e.operands() for e in group), strict=True)
            ]
            self.cost += 1
            self.saved += len(targets)
            if isinstance(group[0], Write):
                *guard, address, data = operands
                packs.append(Write(self._leaf(targets), tuple(guard), address, data, group[0].low))
            else:
                packs.append(Store(self.pack(targets), operands[0]))
        if self.saved >= self.cost:
            return packs
        while len(self.made) > known:
            self.made.popitem()
        return []

    def pack(self, wanted: Lanes) -> Node:
        recipes: dict[Lanes, _Recipe] = {}
        pending = [wanted]
        while pending:
            lanes = pending[-1]
            if lanes in self.made:
                pending.pop()
            elif lanes in recipes:
                self.made[pending.pop()] = self._make(recipes[lanes])
            else:
                recipes[lanes] = self._recipe(lanes)
                pending += recipes[lanes].operands
        return self.made[wanted]

    def _kind(self, lane: int, node: Node) -> Hashable:
        """Equal for the lanes that one vector instruction can serve."""
        if node.op is Op.STATE:
            slot = self.design.slots[node]
            start = slot.offset - lane * slot.size
            return (start, slot.size) if start >= 0 else node
        if node.op is Op.CONST:
            return Op.CONST
        if node.op is Op.RESULT or self.times[node] >= _MOST_PACKS:
            return node
        attr = (
            (node.args[0].attr, self.design.slots[node.args[0]].stride)
            if node.op is Op.READ
            else node.attr
        )
        return (node.op, attr, *[arg.width for arg in node.args])

    def _recipe(self, lanes: Lanes) -> _Recipe:
        present = {lane: node for lane, node in enumerate(lanes) if node}
        kinds: dict[int, Hashable] = dict(present)
        common, count = Counter(kinds.values()).most_common(1)[0]
        if count < len(present):
            by_kind = {lane: self._kind(lane, node) for lane, node in present.items()}
            kind, kind_count = Counter(by_kind.values()).most_common(1)[0]
            if kind_count > count and 2 * kind_count >= len(present):
                kinds, common = by_kind, kind
        others = {lane: node for lane, node in present.items() if kinds[lane] != common}
        alike = tuple(None if lane in others else node for lane, node in enumerate(lanes))
        model = next(filter(None, alike))
        if isinstance(common, Node):
            return _Recipe(model, (model,) * len(lanes), [], others)
        if model.op in (Op.READ, Op.UDIV, Op.UREM):  # these cannot take just any value
            alike = tuple(node or model for node in alike)
        members = set(filter(None, alike))
        self.saved += sum(node not in self.times for node in members) if model.args else 0
        self.times.update(members)
        first = int(model.op is Op.READ)
        operands = [
            tuple(node and node.args[index] for node in alike)
            for index in range(first, len(model.args))
        ]
        return _Recipe(model, alike, operands, others)

    def _make(self, recipe: _Recipe) -> Node:
        model, alike, operands, others = recipe
        args = tuple(self.made[each] for each in operands)
        node: Node
        if set(alike) == {model}:
            node = model
        elif model.op is Op.CONST:
            values = [each.attr if each else 0 for each in alike]
            node = self._new(Op.INPUT, model.width, (), values, alike)
        elif model.op is Op.STATE:
            node = self._leaf(alike)
        else:
            if model.op is Op.READ:
                args = (self._leaf(tuple(each and each.args[0] for each in alike)), *args)
            node = self._new(model.op, model.width, args, model.attr, alike)
        if others:
            return self._new(Op.WIRE, model.width, (node, *others.values()), tuple(others), alike)
        return node

    def _leaf(self, lanes: Lanes) -> Pack:
        if lanes not in self.leaves:
            model = next(filter(None, lanes))
            self.leaves[lanes] = self._new(model.op, model.width, (), model.attr, lanes)
        return self.leaves[lanes]

    def _new(self, op: Op, width: int, args: tuple[Node, ...], attr: object, lanes: Lanes) -> Pack:
        pack = Pack(op, width, args, attr)
        pack.lanes = lanes
        self.cost += _pack_cost(pack)
        return pack


def _shape(effect: Effect) -> Iterable[int]:
    low = effect.low if isinstance(effect, Write) else 0
    return (low, *(node.width for node in effect.operands()))
