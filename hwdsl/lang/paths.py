"""Conditions, for `if` and `when` alike: which path is running, and merging what paths changed.

Every arm of a branch on a signal runs once, in turn. Whatever can change is a `Slot`; a change is
noted in the journal of the innermost open region, so that it can be undone before the next arm and
merged, by a mux, where the paths meet. This is where the phis of SSA are placed.

A path may also leave early, for the end of an enclosing `Target`: a function, a loop or one turn of
a loop. Its state waits there as an `Outcome`, and the code that follows runs only for the rest.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from hwdsl.ir import Builder, Node, Op

Merge = Callable[[Node, object, object], object]
# Consecutive outcomes with one value get a mux each, which reads best. More than this share one.
_LONGEST_RUN = 16


class Slot:
    """Something that holds one value on each path. `birth` is when its owner was made."""

    __slots__ = ()
    birth: int

    def get(self) -> Any:
        raise NotImplementedError

    def set(self, value: Any) -> None:
        raise NotImplementedError

    def merge(self, select: Node, if_one: Any, if_zero: Any) -> object:
        raise NotImplementedError


@dataclass(slots=True)
class Outcome:
    """How one path ended. An earlier outcome of the same region has priority over it."""

    condition: Node
    rest: Node  # neither this outcome nor an earlier one
    values: dict[Slot, object]
    result: object
    time: int


class Region:
    """A stretch of code that runs where `guard` is 1; None if that is always."""

    __slots__ = ("exit_guard", "guard", "journal", "opened", "outcomes", "result", "since")

    def __init__(self, time: int, guard: Node | None = None) -> None:
        self.guard = guard
        self.exit_guard = guard  # the same, less what the priority of earlier exits already says
        self.opened = self.since = time  # `since`: when `guard` last changed
        self.journal: dict[Slot, object] = {}
        self.outcomes: list[Outcome] = []
        self.result: object = None


class Chain(Region):
    """An if/elif/else. Its own code, the later tests and the else, runs where no arm did."""

    __slots__ = ("decided",)

    def __init__(self, time: int) -> None:
        super().__init__(time)
        self.decided = False


class Arm(Region):
    __slots__ = ()


class Target(Region):
    """A region that paths may leave early. `unmerged` slots end with it."""

    __slots__ = ("unmerged",)

    def __init__(self, time: int, unmerged: frozenset[Slot] = frozenset()) -> None:
        super().__init__(time)
        self.unmerged = unmerged


class Paths:
    def __init__(self, build: Builder) -> None:
        self._build = build
        self.time = 0
        self.recorded = 0  # how many values the early exits have kept, to merge
        self.stack: list[Region] = [Region(0)]
        # Set from the moment a path leaves until its region ends: the target, if any, and a result.
        self.leaving: tuple[Target | None, object] | None = None
        # A chain of `when` blocks between two arms. It is open, but what runs is outside it.
        self.paused: Region | None = None

    def tick(self) -> int:
        self.time += 1
        return self.time

    def touch(self, slot: Slot) -> None:
        """Call before changing a slot."""
        journal = self.stack[-1].journal
        if slot not in journal:
            journal[slot] = slot.get()

    def guarded(self) -> Iterator[Region]:
        return (region for region in self.stack if region.guard and region is not self.paused)

    @property
    def conditional(self) -> bool:
        return any(self.guarded())

    def is_newer_than_conditions(self, birth: int) -> bool:
        """Whether something made at that time exists only on the running path."""
        return all(birth >= region.since for region in self.guarded())

    def condition(self, after: int = -1) -> Node:
        """1 in the cycles that reach the running code, by the conditions newer than `after`."""
        return self._all([region.guard for region in self.guarded() if region.since > after])

    def _all(self, conditions: list[Node | None]) -> Node:
        result = None
        for condition in filter(None, conditions):
            result = self._build.and_(result, condition) if result else condition
        return result or self._build.const(1, 1)

    def open(self, region: Region) -> None:
        self.stack.append(region)

    @contextmanager
    def narrowed(self, condition: Node) -> Iterator[None]:
        """Adds to the path's condition, for code that changes no slot."""
        self.stack.append(Region(self.tick(), condition))
        try:
            yield
        finally:
            self.stack.pop()

    def begin(self) -> Chain:
        chain = Chain(self.tick())
        self.stack.append(chain)
        return chain

    def test(self, condition: Node | bool) -> bool:
        """Starts an arm of the open chain, and says whether to run it."""
        chain = self.stack[-1]
        assert isinstance(chain, Chain)
        if isinstance(condition, Node):
            if condition.op is not Op.CONST:
                self.stack.append(Arm(self.tick(), condition))
                return True
            condition = bool(condition.attr)
        chain.decided = condition
        return condition

    def next(self) -> bool:
        """Ends the running arm, if any, and says whether a path is left for later ones."""
        arm = self.stack[-1]
        if isinstance(arm, Chain):
            return not arm.decided and self.leaving is None
        chain = self.stack[-2]
        assert arm.guard
        skipped = self._build.not_(arm.guard)
        stays = self.leaving is None
        if stays:
            changed = [*chain.journal, *arm.journal]
            values = {slot: slot.get() for slot in changed if slot.birth < arm.opened}
        self._record_exit()
        self.stack.pop()
        for slot, old in arm.journal.items():
            if slot.birth < arm.opened:
                slot.set(old)
            else:
                self._innermost_target().journal.setdefault(slot, old)
        chain.guard = self._all([chain.guard, skipped])
        chain.since = self.tick()
        if stays:
            chain.exit_guard = self._all([chain.exit_guard, skipped])
            chain.outcomes.append(Outcome(arm.guard, chain.guard, values, arm.result, arm.opened))
        return True

    def suspend(self, depth: int) -> list[Region]:
        """Takes off the regions above `depth`, which have no guard, until a generator resumes."""
        regions, outer = self.stack[depth:], self.stack[depth - 1].journal
        del self.stack[depth:]
        for region in regions:
            for slot, old in region.journal.items():
                outer.setdefault(slot, old)
            region.journal.clear()
        return regions

    def _innermost_target(self) -> Region:
        """Where slots made in an arm are journalled: only an early exit can still see them."""
        targets = (region for region in reversed(self.stack) if isinstance(region, Target))
        return next(targets, self.stack[0])

    def end(self, merge: Merge | None = None) -> object:
        """Ends the open chain. With `merge`, gives the merged results of its arms."""
        self.next()
        return self._close(merge)

    def leave(self, target: Target | None, result: object = None) -> None:
        """The running path jumps to the end of `target`; with None, the path is dropped."""
        self.leaving = (target, result)

    def arrive(self, merge: Merge | None = None) -> object:
        """Ends the innermost region, which is no chain, and joins the paths that left for it."""
        region = self.stack[-1]
        if self.leaving and self.leaving[0] is region:
            region.result, self.leaving = self.leaving[1], None
        return self._close(merge)

    def _record_exit(self) -> None:
        """Records the state of a path that exits early as an outcome of its target."""
        target, result = self.leaving or (None, None)
        self.leaving = None
        if target is None:
            return
        inside = self.stack[self.stack.index(target) :]
        condition = self._all([region.exit_guard for region in inside[1:]])
        values = {
            slot: slot.get()
            for region in inside
            for slot in region.journal
            if slot not in target.unmerged
        }
        self.recorded += len(values)
        rest = self._all([target.guard, self._build.not_(condition)])
        target.guard = target.exit_guard = rest
        target.since = self.tick()
        target.outcomes.append(Outcome(condition, rest, values, result, target.since))

    def _close(self, merge: Merge | None) -> object:
        region = self.stack[-1]
        outcomes = region.outcomes
        if isinstance(region, Target):
            for slot in region.unmerged:
                region.journal.pop(slot, None)
        if region.guard and self.leaving:
            self._record_exit()
            self.leaving = None if outcomes else (None, None)
        elif outcomes:
            values = {slot: slot.get() for slot in region.journal}
            last = outcomes[-1]
            outcomes.append(Outcome(last.rest, last.rest, values, region.result, self.tick()))
        self.stack.pop()
        outer = self.stack[-1].journal
        if not outcomes:
            for slot, old in region.journal.items():
                outer.setdefault(slot, old)
            return region.result
        for slot in (
            dict.fromkeys(slot for outcome in outcomes for slot in outcome.values) | region.journal
        ):
            before = region.journal[slot] if slot in region.journal else slot.get()
            outer.setdefault(slot, before)
            # A path that ended before the slot's owner was made does not affect its value.
            seen = [outcome for outcome in outcomes if outcome.time > slot.birth]
            if seen:
                slot.set(self._join(seen, [o.values.get(slot, before) for o in seen], slot.merge))
        return merge and self._join(outcomes, [outcome.result for outcome in outcomes], merge)

    def _join(self, outcomes: list[Outcome], values: list[object], merge: Merge) -> object:
        joined, last = values[-1], len(values) - 2
        while last >= 0:
            value, first = values[last], last
            while first and values[first - 1] is value:
                first -= 1
            if value is not joined:
                if last - first >= _LONGEST_RUN:
                    joined = merge(self._build.not_(outcomes[last].rest), value, joined)
                else:
                    for index in range(last, first - 1, -1):
                        joined = merge(outcomes[index].condition, value, joined)
            last = first - 1
        return joined
