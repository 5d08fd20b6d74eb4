"""The hooks for loops, which are unrolled."""

from __future__ import annotations

from collections.abc import Iterator, Sized
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import LimitError
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.limits import MAX_ITERATIONS, MAX_OPEN_ENDED_ITERATIONS, MAX_UNSIZED_ITERATIONS
from hwdsl.lang.paths import Target

from .authors import users_own
from .choice import Choice
from .hooks import Hooks

_END = object()


class _Loop(Target):
    __slots__ = ("in_else", "turns")

    def __init__(self, time: int) -> None:
        super().__init__(time)
        self.in_else = False  # there, `break` means the loop around this one
        self.turns = 0


class _Turn(Target):
    __slots__ = ()


class Loops(Hooks):
    def break_(self) -> None:
        loops = (each for each in reversed(self.paths.stack) if isinstance(each, _Loop))
        self.paths.leave(next(loop for loop in loops if not loop.in_else))

    def continue_(self) -> None:
        self.paths.leave(
            next(each for each in reversed(self.paths.stack) if isinstance(each, _Turn))
        )

    def loop(self) -> None:
        self.paths.open(_Loop(self.paths.tick()))

    def again(self) -> bool:
        """Ends the turn that is running, if any, and says whether a path is left to go round."""
        if isinstance(self.paths.stack[-1], _Turn):
            self.scope.loc = here()
            self.paths.arrive()
        return self.live()

    def turn(self, has_length: bool = False) -> bool:
        loop = self.paths.stack[-1]
        assert isinstance(loop, _Loop)
        loop.turns += 1
        self._count_iterations(1)
        if not has_length and loop.turns > MAX_OPEN_ENDED_ITERATIONS:
            if any(
                isinstance(each, Target) and len(each.outcomes) * 2 > loop.turns
                for each in self.paths.stack
            ):
                raise LimitError(
                    f"only a signal ends this loop, now unrolled {loop.turns - 1:,} times",
                    "Loop over a fixed range, or do one step a cycle with a register.",
                )
        if not has_length and loop.turns > MAX_UNSIZED_ITERATIONS:
            raise LimitError(
                f"loops are unrolled, and this one has not ended after {loop.turns - 1:,} turns",
                "Check that it ends, or do one step a cycle with a register.",
            )
        self.paths.open(_Turn(self.paths.tick()))
        return True

    def _count_iterations(self, count: int) -> None:
        self.trace.iterations += count
        if self.trace.iterations > MAX_ITERATIONS:
            raise LimitError(
                f"loops are unrolled, and these run more than {MAX_ITERATIONS:,} times",
                "Check that this one ends, or do one step a cycle with a register.",
            )

    def items_of(self, iterable: Any) -> Iterator[Any]:
        """The items of a comprehension."""
        self.heap.check_iterator(iterable)
        return self._counted(self._items(iterable), iterable)

    def _counted(self, items: Iterator[Any], source: Any) -> Iterator[Any]:
        start = None
        for item in items:
            self._count_iterations(1)
            if items is source:  # an iterator, which a signal may stop this from using up
                start = start or self.paths.condition()
                if self.paths.condition() is not start:
                    self.heap.note_spent(source)
            yield item

    def _items(self, iterable: Any) -> Iterator[Any]:
        if isinstance(iterable, range) and iterable[MAX_ITERATIONS:]:
            self._count_iterations(MAX_ITERATIONS + 1)
        if users_own(iterable, "__iter__"):
            iterable = self.callee(iterable.__iter__)()
        items: Iterator[Any] = iter(self.heap.watched(iterable))
        return items

    def iterate(self, iterable: Any) -> Iterator[Any]:
        self.heap.check_iterator(iterable)
        guards = [region.guard for region in self.paths.stack]
        if isinstance(iterable, Choice) and not iterable._is_like_lists():
            iterable = iterable._map_(
                lambda each: each if type(each) is list else tuple(self._items(each))
            )
            if isinstance(iterable, Choice) and isinstance(iterable._map_(len), IntSignal):
                yield from self._iterate_uneven(iterable)
                return
        items = self._items(iterable)
        while self.again() and (item := next(items, _END)) is not _END:
            self.turn(isinstance(iterable, Sized))
            yield item
        if guards != [region.guard for region in self.paths.stack]:
            self.heap.note_spent(iterable)

    def _iterate_uneven(self, lists: Choice) -> Iterator[Any]:
        """Each path has its own list, and sits out the turns past that list's end."""
        length = lists._map_(len)
        for index in range(length.high):
            if self.again() and self.turn(has_length=True):
                self.branching.branch(length <= index, self.continue_)
                if self.live():
                    yield lists._map_(lambda each: each[min(index, len(each) - 1)] if each else 0)
        self.again()

    def loop_else(self) -> bool:
        loop: Any = self.paths.stack[-1]
        loop.in_else = True
        return self.live()

    def end_loop(self) -> None:
        self.scope.loc = here()
        self.paths.arrive()
