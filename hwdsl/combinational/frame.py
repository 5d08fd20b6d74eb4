"""The `_hw_` object of a rewritten function: the hooks that `hwdsl/rewrite` has it call."""

from __future__ import annotations

import contextlib
import inspect
import operator
import sys
from collections import deque
from collections.abc import Iterator, Sized
from dataclasses import dataclass
from types import BuiltinFunctionType, FunctionType, GeneratorType
from typing import TYPE_CHECKING, Any

from hwdsl.ir import Op, here
from hwdsl.ir.errors import BoundsError, ControlFlowError, HardwareError, LimitError, UnboundError
from hwdsl.lang.effects import add_assertion
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.limits import MAX_ITERATIONS, MAX_NESTED_CALLS, MAX_OPEN_ENDED_ITERATIONS
from hwdsl.lang.netlist import Operand
from hwdsl.lang.paths import NO_VALUE, Arm, Region, Target, Try
from hwdsl.lang.scope import Scope, current_scope, last_user_line
from hwdsl.lang.value import Value

from .choice import UNBOUND, Choice, Truth, sole_value
from .operators import Filtered, must_be_known
from .patterns import Matcher, Pattern
from .places import (
    Named,
    Place,
    Rest,
    binary,
    depends_on_signal,
    load_attribute,
    load_item,
    users_own,
)

if TYPE_CHECKING:
    from .trace import Trace

_END = object()


class _Function(Target):
    __slots__ = ()


class _Loop(Target):
    __slots__ = ("in_else", "turns")

    def __init__(self, time: int) -> None:
        super().__init__(time)
        self.in_else = False  # there, `break` means the loop around this one
        self.turns = 0


class _Turn(Target):
    __slots__ = ()


class _Shown(str):
    """A signal in a message, whatever format was asked for."""

    def __format__(self, spec: str) -> str:
        return str.__str__(self)


class Managed:
    """A context manager whose two methods are watched, as other calls are."""

    def __init__(self, frame: Frame, manager: Any) -> None:
        self.frame, self.manager = frame, manager

    def __enter__(self) -> Any:
        self.mark = self.frame.mark()
        return self.frame.callee(self.manager.__enter__)()

    def __exit__(self, *raised: Any) -> Any:
        frame = self.frame
        if isinstance(raised[1], HardwareError) and not isinstance(raised[1], BoundsError):
            return False
        if isinstance(self.manager, contextlib.suppress | contextlib.nullcontext):
            return self.manager.__exit__(*raised)
        frame.begin_finally(self.mark)
        swallows = frame.callee(self.manager.__exit__)(*raised)
        frame.end_finally(self.mark)
        return swallows


@dataclass(slots=True)
class _Mark:
    depth: int
    exits: int
    leaving: Any = None


class Frame:
    """`variables` is a lambda that names the function's variables, and so has their cells."""

    slice = slice
    filtered = Filtered

    def __init__(
        self, variables: FunctionType, names_read: tuple[str, ...], has_closures: bool
    ) -> None:
        self.scope = scope = current_scope("a call of a rewritten function")
        if scope.tracing is None:
            raise ControlFlowError(
                "a function nested in __call__ is called from outside any __call__"
            )
        self.trace: Trace = scope.tracing
        self.paths, self.branching, self.heap = scope.paths, self.trace.branching, self.trace.heap
        self.convert_result, self.trace.convert_result = self.trace.convert_result, None
        self.is_top = self.convert_result is not None
        if sum(isinstance(region, _Function) for region in self.paths.stack) >= MAX_NESTED_CALLS:
            raise LimitError(
                f"calls are nested more than {MAX_NESTED_CALLS} deep",
                "Recursion is unrolled, so it must end on Python values and not on signals.",
            )
        code = sys._getframe(1).f_code
        time, own = self.paths.tick(), code.co_cellvars
        cells = dict(zip(variables.__code__.co_freevars, variables.__closure__ or (), strict=True))
        for name in cells.keys() & own:
            self.heap.note_birth(cells[name])
        if code.co_flags & inspect.CO_VARKEYWORDS:
            self.heap.note_birth(cells[inspect.getargs(code).varkw or ""].cell_contents)
        self.globals = variables.__globals__
        self.slots = {name: self.heap.slot(cell, None) for name, cell in cells.items()}
        self.own = {name: slot for name, slot in self.slots.items() if name in own}
        self.heap.lasting.variables_read.update(names_read)
        # A closure may outlive the call, and then needs the variables merged.
        ending = () if has_closures and not self.is_top else self.own.values()
        self.target = _Function(time, frozenset(ending))
        self.paths.open(self.target)
        self.callee, self.give, self.give_if = (
            self.trace.callee,
            self.branching.give,
            self.branching.give_if,
        )
        self.begin, self.next, self.negate = (
            self.paths.begin,
            self.paths.next,
            self.branching.negate,
        )
        operators = self.trace.operators
        self.equal, self.same, self.contains = operators.equal, operators.same, operators.contains

        self.order = operators.order

    # Variables, attributes and items

    def load(self, value: Any, name: str, is_read: bool = True) -> Any:
        kind = type(value)
        if kind is Choice:
            return self.branching.resolved(value, name)
        if kind is FunctionType:
            return self.trace.rewritten(value)
        return self.heap.seen(value) if is_read and not isinstance(value, Operand) else value

    def value_of(self, name: str, if_global: Any) -> Any:
        return self.load(self.slots[name].get(), name) if name in self.slots else if_global

    def __setitem__(self, name: str, value: Any) -> None:
        if isinstance(value, Operand) and value._netlist and value._node.hint is None:
            if value._node.op is not Op.STATE:
                value._node.hint = name
        if name in self.own:
            self.heap.write(self.own[name], value)
        elif name in self.slots:
            self.heap.store(self.slots[name], value, name)
        else:
            self.heap.store(self.heap.slot(self.globals, name), value, name, is_global=True)

    def __delitem__(self, name: str) -> None:
        self[name] = UNBOUND

    def assign(self, name: str, value: Any) -> Any:
        self[name] = value
        return value

    def touch(self, *names: str) -> None:
        """Comes before a `def`, `class` or `import`, which bind in Python's own way."""
        for name in names:
            self[name] = UNBOUND

    def attr(self, owner: Any, name: str, is_read: bool = True) -> Any:
        return load_attribute(self.trace, owner, name, is_read)

    def item(self, owner: Any, key: Any) -> Any:
        return load_item(self.trace, owner, key)

    def named(self, value: Any, name: str, unread: str | None = None) -> Place:
        return Named(self, value, name, unread)

    def reducer(self, function: Any) -> Any:
        """The callee of `sum(x for ... if c)` and its like, where the name may mean anything."""
        if isinstance(function, BuiltinFunctionType):
            return self.callee(function)
        return lambda items, *args, **kwargs: self.callee(function)(
            self.made(items.plain()), *args, **kwargs
        )

    def rest(self, name: str) -> Place:
        """The target of `*name`, which takes a new list."""
        return Rest(self, None, name, None)

    def binary(self, op: str, a: Any, b: Any) -> Any:
        return binary(self.trace, getattr(operator, f"__{op}__"), a, b)

    def shown(self, value: Any) -> Any:
        return _Shown(repr(value)) if depends_on_signal(value) else value

    def managed(self, manager: Any) -> Any:
        return Managed(self, manager)

    def unnamed(self, value: Any) -> Place:
        return Place(self.trace, value, "an object")

    def made(self, value: Any) -> Any:
        if isinstance(value, list | dict | set | deque | bytearray | GeneratorType):
            self.heap.note_birth(value)
        return value

    # Branches

    def truth(self, value: Any) -> Any:
        return self.branching.as_bool(self.branching.truth(value))

    def test(self, value: Any) -> bool:
        return self.paths.test(self.branching.truth(value))

    def known(self, value: Any, what: str) -> bool:
        truth = self.branching.truth(value)
        if not isinstance(truth, bool):
            raise must_be_known(what)
        return truth

    def end(self) -> None:
        self.scope.loc = here()
        self.paths.end()

    def end_value(self, *steps: object) -> Any:
        self.scope.loc = here()
        return self.paths.end(self.branching.merge)

    def end_filter(self, *steps: object) -> tuple[Truth, Any]:
        top = self.paths.stack[-1]
        kept = top.guard if isinstance(top, Arm) else None
        self.paths.end()
        return kept or top.result is not NO_VALUE, top.result

    def keep(self, value: Any) -> Any:
        """Holds the middle operand of `a < b < c`, which is worked out once."""
        chain: Any = self.paths.stack[-1]
        chain.kept = value
        return value

    def kept(self) -> Any:
        chain: Any = self.paths.stack[-1]
        return chain.kept

    def match(self, subject: Any, pattern: Pattern) -> Any:
        matcher = Matcher(self.trace.operators)
        matched = matcher.match(subject, pattern)
        for name, value in matcher.captures.items():
            self.branching.branch(matched, lambda: self.assign(name, value) is None)
        return matched

    # Leaving

    def live(self) -> bool:
        return self.paths.leaving is None

    def return_(self, value: Any) -> None:
        self.last_return = here()
        self.paths.leave(self.target, self.convert_result(value) if self.convert_result else value)

    def break_(self) -> None:
        loops = (each for each in reversed(self.paths.stack) if isinstance(each, _Loop))
        self.paths.leave(next(loop for loop in loops if not loop.in_else))

    def continue_(self) -> None:
        self.paths.leave(
            next(each for each in reversed(self.paths.stack) if isinstance(each, _Turn))
        )

    def reached(self) -> bool:
        """Whether any cycle gets here. If none does, as after a full `match`, the path ends."""
        if self.scope.matters(self.paths.condition()):
            return True
        self.paths.leave(None)
        return False

    def fail(self, source: str, *message: Any) -> None:
        if not self.paths.conditional:
            raise AssertionError(*message)
        if self.paths.in_try:
            raise ControlFlowError(
                "an assert on a signal cannot be caught", "Move it out of the try."
            )
        self.scope.loc = here()
        text = str(message[0]) if message else source
        add_assertion(self.scope, self.scope.not_(self.paths.condition()), text)
        self.paths.leave(None)

    def finish(self) -> Any:
        paths = self.paths
        returns_values = any(each.result is not None for each in self.target.outcomes)
        if self.live() and (not returns_values or self.reached()):
            if self.convert_result and returns_values:
                raise UnboundError(
                    "there is no return value on some path",
                    "Add a return at the end, or an arm for the remaining cases.",
                    [here(), self.last_return],
                )
            self.return_(None)
        self._offer_names()
        self.scope.loc = here()
        result = paths.arrive(self.branching.merge)
        if paths.leaving:  # every path through it has failed an assertion
            paths.leaving, result = None, None
        return result

    def _offer_names(self) -> None:
        values = ((name, sole_value(slot.get())) for name, slot in self.own.items())
        named = [
            (name, each)
            for name, each in values
            if isinstance(each, Value | IntSignal) and name.strip("_")
        ]
        position = 0 if self.is_top else len(self.scope.names)
        self.scope.names[position:position] = named

    # Loops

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

    # Exceptions

    def mark(self) -> _Mark:
        stack = self.paths.stack
        return _Mark(len(stack), sum(len(each.outcomes) for each in stack))

    def begin_try(self) -> None:
        self.paths.open(Try(self.paths.tick()))

    def recover(self, mark: _Mark) -> None:
        """An exception may have been caught: that is as in Python, unless a signal decided it."""
        error = sys.exception()
        if isinstance(error, ControlFlowError | LimitError | UnboundError):
            raise error
        self.unwind(self.scope, mark.depth)

    @staticmethod
    def unwind(scope: Scope, depth: int) -> None:
        stack: list[Region] = scope.paths.stack
        if any(region.guard for region in stack[depth:]):
            error = sys.exception()
            raise ControlFlowError(
                "an exception is raised under a condition on a signal, and then caught",
                "Hardware cannot throw. Use if and else.",
                [last_user_line(error) if error else None, here()],
            )
        while len(stack) > depth:
            scope.paths.leaving = None
            scope.paths.arrive()

    def begin_finally(self, mark: _Mark) -> None:
        stack = self.paths.stack[: mark.depth]
        if sum(len(each.outcomes) for each in stack) != mark.exits:
            raise ControlFlowError(
                "a return, break or continue under a signal would skip a finally or an __exit__",
                "Set a variable in the block, and leave after it.",
            )
        if len(self.paths.stack) > mark.depth and sys.exception():
            if not any(region.guard for region in self.paths.stack[mark.depth :]):
                self.unwind(self.scope, mark.depth)
        mark.leaving, self.paths.leaving = self.paths.leaving, None

    def end_finally(self, mark: _Mark) -> None:
        if mark.leaving and self.live():
            self.paths.leaving = mark.leaving
