"""A `for` loop that yields, as a counter. Its items are looked up, a turn at a time."""

from __future__ import annotations

import enum
import operator
from typing import NamedTuple

from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.aggregates import Array
from hwdsl.lang.bits import Bits
from hwdsl.lang.enums import EnumMeta
from hwdsl.lang.integers import Integer, IntSignal, range_of, within
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.value import describe

from ..aliases import Storage
from ..choice import Choice
from ..foreign import is_array
from ..runtime import Runtime, for_each_option
from .ranges import known_within

_FEW_TURNS = 16
_INDEXED = (list, tuple, str, bytes)


class Span(NamedTuple):
    """A `range` whose ends may be signals."""

    start: Integer
    stop: Integer
    step: int


class Numbered(NamedTuple):
    view: object
    start: Integer


class Zipped(NamedTuple):
    views: tuple[object, ...]


class Reversed(NamedTuple):
    view: object
    length: Integer


class Counting(NamedTuple):
    """The counter goes by `step` while it is short of `stop`. It is the item, or an index into
    `view`, whose length is then the stop. `first` bounds its first value."""

    view: object
    stop: Integer | None
    step: int
    first: range  # a range is kept as a constant


class Loops:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def view(self, function: object, /, *args: object, **kwargs: object) -> object:
        return for_each_option(lambda _, *given, **named: self._view(*given, **named))(
            self._runtime, function, *args, **kwargs
        )

    def _view(self, function: object, /, *args: object, **kwargs: object) -> object:
        if function is range and 1 <= len(args) <= 3 and not kwargs:
            numbers = [self._number(each) for each in args]
            start, stop, step = (*([0] if len(args) == 1 else []), *numbers, 1)[:3]
            if not isinstance(step, int) or step == 0:
                raise KindError("the step of a range that yields must be a Python int, and not 0")
            return Span(start, stop, step)
        if function is enumerate and len(args) in (1, 2) and kwargs.keys() <= {"start"}:
            start = self._number(args[1] if args[1:] else kwargs.get("start", 0))
            return Numbered(self._checked(args[0]), start)
        if function is reversed and len(args) == 1 and not isinstance(args[0], Numbered | Zipped):
            view = self._checked(args[0])
            if isinstance(view, Span) and (known := _as_range(view)) is not None:
                return self._checked(known[::-1])
            return Reversed(view, self._length(view))
        if function is zip and args and kwargs.keys() <= {"strict"}:
            views = tuple(map(self._checked, args))
            lengths = [self._length(each) for each in views] if kwargs.get("strict") else [0]
            if any(type(each) is not int or each != lengths[0] for each in lengths):
                raise KindError("this zip is strict, and its lengths may differ")
            return Zipped(views)
        return self._runtime.call(function, *map(_as_written, args), **kwargs)

    def _number(self, value: object) -> Integer:
        number: Integer = self._runtime.call(operator.index, value)
        return within(number, None) + 0 if isinstance(number, IntSignal) else int(number)

    def _checked(self, source: object) -> object:
        kind = type(source)
        if isinstance(source, HoldsValue):
            return self._checked(source._value_now_())
        if isinstance(source, Span | Numbered | Zipped | Reversed):
            return source
        if isinstance(source, range):
            return Span(source.start, source.stop, source.step)
        if isinstance(source, enum.EnumType | EnumMeta):
            return tuple(source)
        if isinstance(source, (*_INDEXED, Bits, Array, Storage)) or is_array(source):
            if not self._runtime.users_methods(kind) & {"__iter__", "__getitem__", "__len__"}:
                return source
        raise ControlFlowError(
            f"a loop that yields cannot keep its place in {describe(source)}",
            "Loop over a range, a list, a tuple or an Array: for x in list(...).",
        )

    def loop(self, source: object, is_used: bool) -> object:
        """How it counts, and the counter's value before the first turn."""
        if type(source) is Choice:
            return source._map_(lambda one: self.loop(one, is_used))
        view = self._checked(source)
        if not isinstance(view, Span):
            return Counting(view, None, 1, range(0, 0)), -1
        if not is_used and _as_range(view) is None:  # counting down needs no copy of the bound
            turns = self._length(view)
            return Counting(None, -1, -1, range(0, range_of(turns)[1] - 1)), turns
        known = _as_range(view)
        stop = view.stop if known is None else view.start + len(known) * view.step
        return Counting(None, stop, view.step, range(*range_of(view.start))), view.start - view.step

    def _length(self, view: object) -> Integer:
        call = self._runtime.call
        length: Integer
        if isinstance(view, Span):
            distance = view.stop - view.start if view.step > 0 else view.start - view.stop
            length = (distance + (abs(view.step) - 1)) // abs(view.step)
            length = length if range_of(length)[0] >= 0 else call(max, length, 0)
        elif isinstance(view, Numbered):
            length = self._length(view.view)
        elif isinstance(view, Zipped):
            length = call(min, tuple(map(self._length, view.views)))
        else:
            length = view.length if isinstance(view, Reversed) else call(len, view)
        return length

    def _stop(self, counting: Counting) -> Integer:
        return self._length(counting.view) if counting.stop is None else counting.stop

    def has_turn(self, counting: Counting | Choice, counter: Integer) -> object:
        if isinstance(counting, Choice):
            return self._runtime.each(counting, lambda one: self.has_turn(one, counter))
        stop, step = self._stop(counting), counting.step
        last, (low, high) = stop - step, range_of(counter)
        if isinstance(last, int) and abs(step) == 1:
            if high <= last if step > 0 else low >= last:
                return counter != last  # which is less logic
        return counter < last if step > 0 else counter > last

    def next_turn(self, counting: Counting | Choice, counter: Integer) -> object:
        """With the whole range that the loop gives it, so that no search has to find that."""
        if isinstance(counting, Choice):
            return self._runtime.each(counting, lambda one: self.next_turn(one, counter))
        advanced, (low, high) = counter + counting.step, range_of(self._stop(counting))
        if not isinstance(advanced, IntSignal):
            return advanced
        if counting.step > 0:
            low, high = counting.first.start, high - 1
        else:
            low, high = low + 1, counting.first.stop
        if high - low < _FEW_TURNS:  # these are followed exactly, in case a list grows with them
            low, high = max(low, advanced.low), min(high, advanced.high)
        return known_within(self._runtime.scope, advanced, (min(low, high), high))

    def item(self, counting: Counting | Choice, counter: Integer) -> object:
        if isinstance(counting, Choice):
            return self._runtime.each(counting, lambda one: self.item(one, counter))
        return counter if counting.view is None else self._at(counting.view, counter)

    def _at(self, view: object, index: Integer) -> object:
        if isinstance(view, Span):
            return view.start + index * view.step
        if isinstance(view, Numbered):
            return view.start + index, self._at(view.view, index)
        if isinstance(view, Zipped):
            return tuple([self._at(each, index) for each in view.views])
        if isinstance(view, Reversed):
            if range_of(self._length(view.view) - view.length)[0] < 0 and isinstance(
                view.view, list
            ):
                raise ControlFlowError("this list may shrink inside a loop over it", "Use a copy.")
            index = view.length - 1 - index
            bounds = (0, max(range_of(index)[1], 0))
            return self._at(view.view, known_within(self._runtime.scope, index, bounds))
        if isinstance(view, Array):
            view = self._runtime.aliases.as_loop_variable(view, "this array")
        return self._runtime.call(operator.getitem, view, index)


def _as_written(argument: object) -> object:
    """For a function of the user's own that has a builtin's name."""
    if isinstance(argument, Span) and (known := _as_range(argument)) is not None:
        return known
    if isinstance(argument, Span | Numbered | Zipped | Reversed):
        raise ControlFlowError("a loop that yields cannot follow this call", "Make a list first.")
    return argument


def _as_range(span: Span) -> range | None:
    start, stop, step = span
    return range(start, stop, step) if isinstance(start, int) and isinstance(stop, int) else None
