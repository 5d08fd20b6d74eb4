"""Iteration. Loops are unrolled, and an item may come under a condition of its own.

`steps` gives such an item with its arm still open, so the loop's body runs inside that arm. That is
how a generator can yield under a signal, and a list hold an item on just some paths.
"""

from __future__ import annotations

import array
import enum
import functools
import gc
import itertools
import operator
from collections import OrderedDict, deque
from collections.abc import Callable, Generator, Iterator, Sized
from types import MappingProxyType
from typing import Any

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError, KindError, LimitError
from hwdsl.lang import limits
from hwdsl.lang.aggregates import Aggregate
from hwdsl.lang.bits import Bits
from hwdsl.lang.paths import Region, Target
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.satisfiable import Satisfiability
from hwdsl.lang.value import Value

from .aliases import Storage
from .choice import UNBOUND, Choice, is_hole
from .exits import Catch, Finally
from .heap import would_be_state
from .models import iterators_in_python as iterators
from .origin import is_users_function
from .runtime import Runtime
from .slots import Token, sequence_class

_END = object()
_FIXED = (tuple, range, str, bytes, frozenset, enum.EnumType, enum.Flag, Bits, Aggregate)
_AS_PYTHON_DOES = {each.__iter__ for each in _FIXED}
_READ_WHOLE = {each.__iter__ for each in (set, bytearray, array.array)}
# The views of a dict, and for each whether it gives keys, and whether values.
VIEWS = {
    type(getattr(table, name)()): parts
    for table in ({}, OrderedDict())  # type: ignore[var-annotated]
    for name, parts in {"keys": (1, 0), "values": (0, 1), "items": (1, 1)}.items()
} | {MappingProxyType: (1, 0)}


def viewed(view: object) -> Any:
    """The mapping behind a view of it, which Python gives in no other way."""
    return gc.get_referents(view)[0]


class Cursor(Token):
    """How far an iterator has got. That cannot be merged or put back, so once one path has moved
    it, it is of no use to any other."""

    __slots__ = ("condition", "iterator", "moved_at", "position", "regions", "result", "runtime")

    def __init__(self, runtime: Runtime, iterator: Iterator[object]) -> None:
        super().__init__(runtime.paths.time)
        self.runtime, self.iterator, self.position = runtime, iterator, self.value
        self.regions: list[Region] = []  # a generator's own, while it waits
        self.condition: Node | None = None  # where it waits, if it has something to clean up
        self.moved_at: Location | None = None
        self.result: object = None  # what a generator has just returned

    def steps(self, resume: Callable[[], object] | None = None) -> Iterator[object]:
        paths = self.runtime.paths
        while not paths.leaving:
            self._check()
            depth, self.position, self.moved_at = len(paths.stack), object(), here()
            paths.stack += self.regions
            self.regions, self.condition = [], None
            item = self._advance(depth, resume)
            while item is not _END and any(each.guard for each in paths.stack[depth:]):
                if any(isinstance(each, Catch | Finally) for each in paths.stack[depth:]):
                    what = "this generator yields under a signal, inside a try or a with"
                    raise ControlFlowError(what, "Move the yield out of the block.")
                yield item
                item = self._advance(depth, None)
            self.regions, resume = paths.suspend(depth), None
            self.runtime.heap.write(self, self.position)
            if item is _END:
                return
            if any(map(_cleans_up, self.regions)):
                self.condition = paths.condition()
            yield item

    def _advance(self, depth: int, resume: Callable[[], object] | None) -> object:
        exits = self.runtime.exits
        outer, exits.generator_depth = exits.generator_depth, depth
        try:
            return resume() if resume else next(self.iterator)
        except StopIteration as stop:
            self.result = stop.value
            return _END
        finally:
            exits.generator_depth = outer

    def _check(self) -> None:
        scope = self.runtime.scope
        if self.value is not self.position:
            raise ControlFlowError(
                "how far this iterator has got depends on a signal",
                "Make a new one, or index a list.",
                [here(), self.moved_at],
            )
        if self.condition and scope.possible(
            scope.and_(self.condition, scope.not_(scope.paths.condition()))
        ):
            raise self.abandoned()

    def abandoned(self) -> ControlFlowError:
        return ControlFlowError(
            "this generator is left inside a with or a try, whose clean-up would not run",
            "Let it finish on every path, or move the yield out of the block.",
            [self.moved_at],
        )


def _cleans_up(region: Region) -> bool:
    """Whether closing a generator that waits in it would run some code."""
    is_caught = isinstance(region, Catch) and region.handler(GeneratorExit) is not None
    return is_caught or isinstance(region, Finally)


def unchanged(runtime: Runtime, source: object, items: tuple[object, ...]) -> Iterator[object]:
    """Gives items that were taken from `source` all at once, for as long as that is as it was."""
    record = runtime.heap.record(viewed(source) if type(source) in VIEWS else source)
    changes = record.changes

    def checked(item: object) -> object:
        if record.changes != changes:
            raise ControlFlowError("this changes inside a loop over it", "Loop over a copy.")
        return item

    ended = iter(lambda: checked(_END), _END)
    return adopt(runtime, itertools.chain(map(checked, items), ended))


def adopt(runtime: Runtime, iterator: Iterator[object]) -> Iterator[object]:
    """An iterator that this call has made. Any other is state."""
    runtime.cursors[id(iterator)] = Cursor(runtime, iterator)
    return iterator


def steps(runtime: Runtime, source: Any) -> Iterator[object]:
    """The items of anything iterable, for as long as a path is left to take them."""
    kind, heap = type(source), runtime.heap
    if id(source) in runtime.cursors:
        return runtime.cursors[id(source)].steps()
    if kind is Choice:
        return _steps_of_choice(runtime, source)
    if isinstance(source, HoldsValue):
        return steps(runtime, source._value_now_())
    method = runtime.lookup(kind, "__iter__")
    if method is list.__iter__ or method is deque.__iter__:
        return _steps_of_list(runtime, source)
    if is_users_function(method) or type(method) is Choice:
        made = runtime.call(runtime.bind(method, source, kind))
        return steps(runtime, runtime.each(made, lambda one: _as_cursor(runtime, one)))
    has_source = isinstance(source, Aggregate) and source._register is not None
    if has_source or isinstance(source, Storage) or (kind.__name__ == "ndarray" and source.ndim):
        indices = range(len(source))
        items = (runtime.call(operator.getitem, source, k) for k in indices)
        if has_source:
            items = (runtime.aliases.as_next_item(source, each) for each in items)
        return _while_live(runtime, items)
    if kind in VIEWS:
        return _steps_of_view(runtime, viewed(source), *VIEWS[kind])
    if method is dict.__iter__ or method is OrderedDict.__iter__:
        return _steps_of_view(runtime, source, 1, 0)
    if method in _READ_WHOLE:
        heap.read_all(source)
    elif method is UNBOUND and is_users_function(runtime.lookup(kind, "__getitem__")):
        return steps(runtime, runtime.call(iterators.by_index, source))
    elif method is UNBOUND or method is None:
        raise TypeError(f"{kind.__name__!r} object is not iterable")
    elif hasattr(kind, "__next__"):
        raise would_be_state("an iterator", here())
    elif method not in _AS_PYTHON_DOES:
        return steps(runtime, runtime.call(method, source))
    if isinstance(source, range) and source[limits.MAX_ITERATIONS :]:
        _count_turns(runtime, limits.MAX_ITERATIONS + 1)
    return _while_live(runtime, iter(source))


def _as_cursor(runtime: Runtime, iterator: object) -> object:
    if is_users_function(runtime.lookup(type(iterator), "__next__")):
        return runtime.call(iterators.by_next, iterator)
    if not hasattr(type(iterator), "__next__"):
        raise TypeError(f"iter() returned non-iterator of type {type(iterator).__name__!r}")
    return iterator


def _while_live(runtime: Runtime, items: Iterator[object]) -> Iterator[object]:
    paths = runtime.paths
    for item in items:
        yield item
        if paths.leaving:
            return


def _steps_of_view(
    runtime: Runtime, table: dict[object, object], keys: int, values: int
) -> Iterator[object]:
    if not isinstance(table, dict):  # behind a read-only proxy
        yield from steps(runtime, table)
        return
    runtime.heap.read_all(table)
    base = OrderedDict if isinstance(table, OrderedDict) else dict
    view = base.items if keys and values else base.keys if keys else base.values
    for item in _while_live(runtime, iter(view(table))):
        yield item
        if not runtime.paths.leaving:
            runtime.heap.read_all(table)  # the loop may have changed its keys, on just some paths


def _where_present(runtime: Runtime, item: object) -> Iterator[object]:
    """An item that may be a hole, in an arm of its own."""
    if not is_hole(item):
        yield item
        return
    paths = runtime.paths
    present = runtime.truth(runtime.branching.split(item, lambda one: one is not UNBOUND))
    paths.begin()
    if paths.test(present):
        yield runtime.resolved(item, "this item")
    paths.end()


def _steps_of_list(runtime: Runtime, items: object) -> Iterator[object]:
    record, base, paths = runtime.heap.read_all(items), sequence_class(items), runtime.paths
    index, repacks = 0, record.repacks if base is deque else None
    while not paths.leaving:
        if repacks not in (None, record.repacks):
            what = f"this {base.__name__} changes inside a loop over it"
            raise ControlFlowError(what, "Loop over a copy.")
        if index >= base.__len__(items):
            return
        item = base.__getitem__(items, index)
        runtime.heap.note_read(record, index)
        index += 1
        if record.has_holes and is_hole(item):
            repacks = record.repacks
            yield from _where_present(runtime, item)
        else:
            yield item


def _item_or_hole(runtime: Runtime, index: int, items: Any) -> object:
    if isinstance(items, list | deque):
        runtime.heap.read_all(items)
    return items[index] if index < len(items) else UNBOUND


def _steps_of_choice(runtime: Runtime, choice: Choice) -> Iterator[object]:
    """Sequences share each turn of the body. Anything else has the loop to itself, in an arm."""
    paths, heap, options = runtime.paths, runtime.heap, choice._reachable("this")
    lists = [heap.read_all(each) for _, each in options if type(each) in (list, deque)]
    if all(type(each) in (list, deque, tuple, range, str, bytes) for _, each in options):
        if not any(each.has_holes for each in lists):
            for index in itertools.count():
                if paths.leaving or all(len(each) <= index for _, each in options):  # type: ignore[arg-type]
                    return
                if any(each.has_holes for each in lists):
                    what = "this list changes length inside a loop over it"
                    raise ControlFlowError(what, "Loop over a copy.")
                at = functools.partial(_item_or_hole, runtime, index)
                yield from _where_present(runtime, runtime.branching.among(options, at))
    paths.begin()
    for condition, option in options:
        if paths.next() and paths.test(option is options[-1][1] or condition):
            try:
                yield from steps(runtime, option)
            except BaseException as error:
                if not runtime.exits.absorbs(error):
                    raise
    paths.end()


class Loop:
    """One `for` or `while`. `break` leaves for `_end`, and a `while` that stops for `_stop`."""

    def __init__(self, runtime: Runtime, source: object, continues: bool = False) -> None:
        self._runtime, self._paths = runtime, runtime.paths
        self._source, self._continues = source, continues
        self._end = self._turn = self._stop = Target(runtime.paths.tick())
        self._turns = self._signal_turns = 0
        self._provers: tuple[Satisfiability, ...] = ()
        self._recorded = runtime.paths.recorded
        self._checked: Node | None = None
        self._paths.open(self._end)

    def __iter__(self) -> Generator[object]:
        runtime, paths, source = self._runtime, self._paths, self._source
        if source is FOREVER:
            self._stop = Target(paths.tick())
            paths.open(self._stop)
        is_sized = type(source) is Choice or issubclass(type(source), Sized)
        try:
            items = _while_live(runtime, source) if source is FOREVER else steps(runtime, source)
            for item in items:
                _count_turns(runtime, 1)
                if not is_sized and not self._may_go_round():
                    continue
                if self._continues:
                    self._turn = Target(paths.tick())
                    paths.open(self._turn)
                yield item
                if self._continues:
                    self._arrive()
        except BaseException as error:
            if not runtime.exits.absorbs(error):
                raise
        if source is FOREVER:
            self._arrive()

    def _arrive(self) -> None:
        if self._paths.stack[-1].guard:
            self._runtime.scope.loc = here()
        self._paths.arrive()

    def _may_go_round(self) -> bool:
        """For a loop with no length, which perhaps only a signal ends."""
        self._turns = turns = self._turns + 1
        if turns > limits.MAX_OPEN_ENDED_ITERATIONS and any(
            len(each.outcomes) * 2 > turns for each in self._paths.stack if isinstance(each, Target)
        ):
            raise _open_ended(turns)
        if self._paths.recorded - self._recorded > limits.MAX_VALUES_AT_EXITS:
            raise _open_ended(turns)
        if turns > limits.MAX_UNSIZED_ITERATIONS:
            raise LimitError(
                f"loops are unrolled, and this one has not ended after {turns - 1:,} turns",
                "Check that it ends, or do one step a cycle with a register.",
            )
        return turns not in (65, 257) or self._is_reached()

    def _is_reached(self) -> bool:
        """Drops the running path if no cycle can take it."""
        condition = self._paths.condition()
        if condition is not self._checked and self._paths.conditional:
            self._checked = condition
            # The loop's own tests are mostly enough, and the whole path's may be too hard.
            own = self._paths.condition(after=self._end.opened)
            self._provers = self._provers or (Satisfiability(), Satisfiability())
            pairs = zip(self._provers, dict.fromkeys((own, condition)), strict=False)
            if not all(prover.possible(each) for prover, each in pairs):
                self._paths.leave(None)
        return self._paths.leaving is None

    def goes_on(self, test: object, is_literal: bool) -> bool:
        """The test of a `while`."""
        runtime = self._runtime
        stops = runtime.truth(runtime.negate(test))
        if isinstance(stops, Node):
            self._signal_turns += 1
            if self._signal_turns > limits.MAX_SIGNAL_TURNS:
                raise _open_ended(self._signal_turns)
        runtime.branching.branch(stops, lambda: self._paths.leave(self._stop))
        is_open = isinstance(stops, Node) or (
            is_literal and 1 < self._turns < limits.MAX_SIGNAL_TURNS
        )
        return self._paths.leaving is None and (not is_open or self._is_reached())

    def break_(self) -> None:
        self._runtime.exits.jump(self._end)

    def continue_(self) -> None:
        self._runtime.exits.jump(self._turn)

    end = _arrive


FOREVER: Any = itertools.repeat(None)


def _open_ended(turns: int) -> LimitError:
    return LimitError(
        f"only a signal ends this loop, now unrolled {turns - 1:,} times",
        "Loop over a fixed range, or do one step a cycle with a register.",
    )


def _count_turns(runtime: Runtime, count: int) -> None:
    runtime.iterations += count
    if runtime.iterations > limits.MAX_ITERATIONS:
        raise LimitError(
            f"loops are unrolled, and these run more than {limits.MAX_ITERATIONS:,} times",
            "Check that this one ends, or do one step a cycle with a register.",
        )


def gathered(runtime: Runtime, source: object) -> object:
    """All the items as a tuple, or as a choice of one for each length."""
    kind = type(source)
    if kind is tuple:
        return source
    if kind is list or kind is deque:
        return runtime.heap.contents(source)
    if kind in (range, str, bytes) and not source[limits.MAX_ITERATIONS :]:  # type: ignore[index]
        return tuple(source)  # type: ignore[arg-type]
    if kind is Choice:
        return runtime.each(source, lambda one: gathered(runtime, one))
    return runtime.heap.contents(runtime.call(iterators.collect, source))


def spread(runtime: Runtime, source: object) -> tuple[object, ...]:
    """All the items, where there must be as many on every path."""
    items = gathered(runtime, source)
    if isinstance(items, Choice):
        items._refuse()
    assert isinstance(items, tuple)
    return items


def feed(runtime: Runtime, source: object) -> Iterator[object]:
    """The items for an iterator of Python's own, such as `zip`, which cannot wait in an arm."""
    stack = runtime.paths.stack
    if id(source) not in runtime.cursors and isinstance(source, list):
        runtime.heap.read_all(source)

    def items() -> Iterator[object]:
        depth = len(stack)
        for item in steps(runtime, source):
            if len(stack) != depth:
                what = "how many items this gives depends on a signal"
                runtime.refuse(KindError(what, "Loop over it with for, or make it a list first."))
            yield item
            depth = len(stack)

    is_plain = type(source) in (tuple, range, str, bytes)
    return iter(source) if is_plain or is_plain_value(runtime, source) else items()  # type: ignore[call-overload]


def is_plain_value(runtime: Runtime, source: object) -> bool:
    return (
        isinstance(source, Value)
        and source._register is None
        and not (runtime.users_methods(type(source)))
    )
