"""Static scheduling: what each entry point does, as phases of effects.

Delta cycles are resolved here as far as they can be. Within a step the clock inputs are constants,
so folding shows which triggers can rise in which delta cycle. For a design with one clock, gated or
not, that leaves a single pass over the logic and no search for edges.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import reduce
from typing import NamedTuple

from hwdsl.ir import Node, Op, cone

from .design import Design
from .effects import Effect, Store, Write, roots, with_operands
from .layout import Field, Layout
from .simplify import without_decided_muxes

POWER_UP = "power_up"  # once, before anything else
POKE = "poke"  # after any change to inputs or state
SETTLE = "settle"  # the same, but quicker, if every clock input was low and still is
OUTPUTS = "outputs"  # stores the outputs
OBSERVE = "observe"  # stores every named wire
CHECK = "check"  # checks the assertions that have no clock
STEP = "step"


def step_entry(layout: Layout, clocks: Collection[str]) -> str:
    """The entry that does SETTLE and then steps `clocks`. Every clock input must be low."""
    return STEP + "".join(f"_{i}" for i, name in enumerate(layout.inputs) if name in clocks)


def watch_entry(field: Field) -> str:
    """The entry that stores just one output or wire."""
    return f"watch_{field.offset}_{field.offset + field.size}"


class Phase(NamedTuple):
    """Effects that happen together. If it `repeats`, it does so until it leaves `again` at 0."""

    effects: Sequence[Effect]
    repeats: bool = False


class Plan(NamedTuple):
    first: Sequence[Phase]
    each_step: Sequence[Phase] | None = None  # None if the entry does not step

    @property
    def is_empty(self) -> bool:
        return not self.first and self.each_step is None


def interrupts(design: Design, plan: Plan) -> bool:
    """Whether an entry may log or oscillate."""
    phases = (*plan.first, *(plan.each_step or ()))
    return bool(design.log_writers) or any(phase.repeats for phase in phases)


def plan(design: Design, entry: str) -> Plan:
    free = _Assumption(design, {})
    if entry in (OUTPUTS, OBSERVE):
        return _pruned(design, [Phase(design.outputs if entry == OUTPUTS else design.wires)])
    if entry == CHECK:
        due = [(each.condition, each.words) for each in design.log_writers if not each.clock]
        return _pruned(design, [Phase(_log_effects(design, due))])
    numbers = [int(part) for part in entry.split("_") if part.isdigit()]
    if entry.startswith("watch"):
        stores, span = design.outputs + design.wires, range(*numbers)
        return Plan([Phase([each for each in stores if design.slots[each.target].offset in span])])
    names = list(design.inputs)
    stepped = [names[index] for index in numbers]
    low = _Assumption(design, dict.fromkeys([*design.clock_inputs, *stepped], 0))
    if entry == POWER_UP:
        return _pruned(design, _Instant(design, low, low, has_clocks=False).from_anything())
    if entry == POKE:
        return _pruned(design, _Instant(design, free, free).from_anything())

    poked = [leaf for leaves in design.inputs.values() for leaf in leaves]
    loaded = [leaf for leaf in design.slots if leaf.op is Op.ARRAY]
    settle = _Instant(design, low, low).from_changes(poked + loaded)
    if entry == SETTLE:
        return _pruned(design, settle)
    high = _Assumption(design, {**low.levels, **dict.fromkeys(stepped, 1)})
    rise, *later = _Instant(design, low, high, starts_step=True).from_changes(())
    sampled = [
        Store(port, design.build.mux(design.sampling, low(value), port))
        for port, value in design.outputs
    ]
    fall = _Instant(design, high, low).from_changes(())
    return _pruned(design, settle, [Phase([*sampled, *rise.effects]), *later, *fall], low)


class _Assumption:
    """Maps each node to what it folds to when some one-bit inputs are known."""

    def __init__(self, design: Design, levels: Mapping[str, int]) -> None:
        build = design.build
        self.levels = levels
        self._new = new = {
            design.inputs[name][0]: build.const(1, level) for name, level in levels.items()
        }
        for node in list(build.nodes) if levels else ():
            if not new.keys().isdisjoint(node.args):
                new[node] = with_operands(build, node, tuple(map(self, node.args)))

    def __call__(self, node: Node) -> Node:
        return self._new.get(node, node)


class _Instant:
    """The delta cycles that follow when the clock inputs go from `before` to `now`.

    A *watcher* is a trigger or a latch's STATE node: something that a change can set to work.
    """

    def __init__(
        self,
        design: Design,
        before: _Assumption,
        now: _Assumption,
        has_clocks: bool = True,
        starts_step: bool = False,
    ) -> None:
        self.design, self.before, self.now = design, before, now
        self.has_clocks, self.starts_step = has_clocks, starts_step
        self.watched = {**{trigger: trigger for trigger in design.levels}, **dict(design.latches)}
        self.readers: dict[Node, list[Node]] = defaultdict(list)
        for node in cone(map(now, self.watched.values())):
            for arg in node.args:
                self.readers[arg].append(node)
        self.watchers: dict[Node, list[Node]] = defaultdict(list)
        for watcher, node in self.watched.items():
            self.watchers[now(node)].append(watcher)

    def from_anything(self) -> list[Phase]:
        return [self._delta(self.watched, None, repeats=True)]

    def from_changes(self, leaves: Iterable[Node]) -> list[Phase]:
        """The first delta cycle, then one to repeat with all that the first can set off."""
        first = self._woken(leaves, follow=False)
        first.update(
            watcher
            for watcher, node in self.watched.items()
            if self.before(node) is not self.now(node)
        )
        written = [leaf for watcher in first for leaf in self._targets(watcher)]
        later = self._woken(written, follow=True)
        if self.before is self.now and later:
            return [self._delta(first | later, None, repeats=True)]
        return [self._delta(first, self.before, False), self._delta(later, None, repeats=True)]

    def _targets(self, watcher: Node) -> Sequence[Node]:
        """The leaves that a watcher can change, other than a latch's own."""
        return () if _is(self.now(watcher), 0) else self.design.targets.get(watcher, ())

    def _woken(self, leaves: Iterable[Node], follow: bool) -> set[Node]:
        """The watchers that read these leaves and, with `follow`, all that those can set off."""
        woken: set[Node] = set()
        seen = set(leaves)
        pending = list(seen)
        while pending:
            node = pending.pop()
            watchers = self.watchers.get(node, [])
            woken.update(watchers)
            written = [leaf for each in watchers for leaf in self._targets(each)] if follow else []
            for reached in (*self.readers.get(node, ()), *written):
                if reached not in seen:
                    seen.add(reached)
                    pending.append(reached)
        return woken

    def _delta(self, woken: Collection[Node], before: _Assumption | None, repeats: bool) -> Phase:
        design, build, now = self.design, self.design.build, self.now
        values = {held: now(value) for held, value in design.latches if held in woken}
        edges: dict[Node, Node] = {}
        for trigger, level in design.levels.items():
            if trigger in woken:
                values[level] = now(trigger)
                was = before(trigger) if before and before(trigger).op is Op.CONST else level
                edge = build.and_(now(trigger), build.not_(was))
                if not _is(edge, 0):
                    edges[trigger] = edge

        # Resets come last, so that they win.
        for table in (design.clocked, design.reset) if self.has_clocks else (design.reset,):
            for trigger, edge in edges.items():
                for target, value in table.get(trigger, ()):
                    values[target] = build.mux(edge, now(value), values.get(target, target))
        writes: list[Effect] = []
        if self.has_clocks:
            for trigger, write in design.writes:
                if trigger in edges:
                    write = write.remap(now)
                    writes.append(write._replace(guard=(edges[trigger], *write.guard)))
            writes += self._logging(edges, self.starts_step and not repeats)
        repeats = repeats and bool(edges)
        if repeats:
            values[design.again] = reduce(build.or_, edges.values())
        return Phase([*map(Store, values, values.values()), *writes], repeats)

    def _logging(self, edges: Mapping[Node, Node], with_unclocked: bool) -> list[Effect]:
        design, build, now = self.design, self.design.build, self.now
        due = [
            (self.before(writer.condition), writer.words)
            for writer in design.log_writers
            if with_unclocked and not writer.clock
        ] + [
            (build.and_(edges[writer.clock], now(writer.condition)), list(map(now, writer.words)))
            for writer in design.log_writers
            if writer.clock and writer.clock in edges
        ]
        return _log_effects(design, due)


def _log_effects(design: Design, due: Sequence[tuple[Node, Sequence[Node]]]) -> list[Effect]:
    """Appends each list of words whose condition is 1 to the log."""
    if not due:
        return []
    build, length = design.build, design.log_length
    any_due = reduce(build.or_, (condition for condition, _ in due))
    inverted = any_due.op is Op.NOT
    design.usual[any_due.args[0] if inverted else any_due] = int(inverted)
    effects: list[Effect] = []
    for condition, words in due:
        for index, word in enumerate(words):
            address = build.binary(Op.ADD, length, build.const(32, index))
            fits = design.splitter.below([address], design.log.attr)
            effects.append(
                Write(design.log, (any_due, condition, fits), address, word, ordered=False)
            )
        size = build.mux(condition, build.const(32, len(words)), build.const(32, 0))
        length = build.binary(Op.ADD, length, size)
    return [Store(design.log_length, build.mux(any_due, length, design.log_length)), *effects]


def _is(node: Node, value: int) -> bool:
    return node.op is Op.CONST and node.attr == value


def _pruned(
    design: Design,
    first: Sequence[Phase],
    each_step: Sequence[Phase] | None = None,
    rest: _Assumption | None = None,
) -> Plan:
    """Without effects that do nothing, nor the levels that a step restores and never reads."""
    unread: set[Node] = set()
    if rest and each_step:
        read = cone(node for phase in each_step for node in roots(phase.effects))
        unread = {
            level
            for trigger, level in design.levels.items()
            if rest(trigger).op is Op.CONST and level not in read
        }

    def useful(effects: Sequence[Effect]) -> Iterable[Effect]:
        for effect in without_decided_muxes(design.build, effects):
            if isinstance(effect, Store):
                if effect.value is not effect.target and effect.target not in unread:
                    yield effect
            elif not any(_is(node, 0) for node in effect.guard):
                yield effect._replace(guard=tuple(n for n in effect.guard if not _is(n, 1)))

    def phases(given: Sequence[Phase]) -> list[Phase]:
        kept = (Phase(list(useful(phase.effects)), phase.repeats) for phase in given)
        return [phase for phase in kept if phase.effects]

    return Plan(phases(first), each_step and phases(each_step))
