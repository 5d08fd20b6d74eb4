"""Merging Python values where paths meet.

Values of one type become a mux. Anything else becomes a `Choice`, which keeps each object with the
condition under which it is the one. An operation on it is done to each in turn, so a mismatch is an
error only if the program goes on to use it as one value.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import NoReturn, TypeVar, cast

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import HardwareError, KindError, UnboundError
from hwdsl.lang.bits import Bit, Bits
from hwdsl.lang.enums import Enum
from hwdsl.lang.fixed import REAL_NUMBERS
from hwdsl.lang.integers import (
    ARITHMETIC_NAMES,
    COMPARISON_NAMES,
    NUMPY_BOOL,
    IntSignal,
    boolean,
    choose_integer,
    limits_of,
    within,
)
from hwdsl.lang.protocols import Varying
from hwdsl.lang.scope import Scope
from hwdsl.lang.select import MISMATCH, rebuilt, try_choose
from hwdsl.lang.value import Value, describe, lift

from .exits import Exits, PathEnded
from .sources import either, read_from

T = TypeVar("T")
Truth = Node | bool
Options = list[tuple[Node, object]]
_LONGEST_CHAIN = 8  # more options than these are split in two


class Missing:
    """An option that is no value, so that using it is an error."""

    def __repr__(self) -> str:
        return "no value"

    def error(self, name: str, merged_at: Location | None) -> HardwareError:
        return UnboundError(
            f"{name} has no value on some path that reaches this line",
            "Give it a value before the branch, or in every arm.",
            [here(), merged_at],
        )


UNBOUND = Missing()


class Branching:
    """Branches that the runtime itself takes, and the merging of values."""

    def __init__(self, scope: Scope) -> None:
        self.scope, self.paths, self.exits = scope, scope.paths, Exits(scope)

    def as_bool(self, truth: Truth) -> bool | IntSignal:
        return boolean(self.scope, truth) if isinstance(truth, Node) else truth

    def run(self, step: Callable[..., object], *args: object) -> None:
        """Runs one arm of the open chain. An exception ends that arm alone."""
        try:
            result = step(*args)
            self.paths.stack[-1].result = result
        except BaseException as error:
            if not self.exits.absorbs(error, are_lookups_faults=True):
                raise

    def close(self) -> object:
        """Ends the open chain, and gives what its arms gave."""
        if self.paths.stack[-1].guard:
            self.scope.loc = here()
        result = self.paths.end(self.merge)
        if self.paths.leaving:
            raise PathEnded
        return result

    def branch(
        self, truth: Truth, then: Callable[[], T], otherwise: Callable[[], T | None] = lambda: None
    ) -> T:
        if not isinstance(truth, Node):
            return cast(T, then() if truth else otherwise())
        self.paths.begin()
        if self.paths.test(truth):
            self.run(then)
        if self.paths.next():
            self.run(otherwise)
        return cast(T, self.close())

    def each(self, value: object, function: Callable[..., T]) -> T:
        return value._map_(function) if type(value) is Choice else function(value)

    def split(self, value: object, function: Callable[..., T]) -> T:
        """Like `each`, but `function` also gets UNBOUND, where the value is that."""
        if type(value) is not Choice:
            return function(value)
        options = [each for each in value._options if self.scope.reachable(each[0])]
        for _, option in options:
            if isinstance(option, Missing) and option is not UNBOUND:
                raise option.error("this", value._loc)
        return self.among(options or value._options[:1], function)

    def among(self, options: Options, function: Callable[[object], T]) -> T:
        """`function` of each of these exclusive options, under its own condition, merged."""
        if len(options) == 1:
            return function(options[0][1])
        if len(options) > _LONGEST_CHAIN:
            low, high = options[: len(options) // 2], options[len(options) // 2 :]
            is_low = functools.reduce(self.scope.or_, (condition for condition, _ in low))
            return self.branch(
                is_low, lambda: self.among(low, function), lambda: self.among(high, function)
            )
        self.paths.begin()
        for condition, option in options[:-1]:
            if self.paths.next() and self.paths.test(condition):
                self.run(function, option)
        if self.paths.next():
            self.run(function, options[-1][1])
        return cast(T, self.close())

    def merge(self, select: Node, if_one: object, if_zero: object) -> object:
        if type(if_one) is not Choice and type(if_zero) is not Choice:
            merged = self._as_one(select, if_one, if_zero)
            if merged is not MISMATCH:
                return merged
        elif if_one is if_zero:
            return if_one
        scope, never = self.scope, self.scope.const(1, 0)
        others, options = self._options(if_zero), []
        for condition, value in self._options(if_one):
            other_condition = never
            for index, (candidate_condition, candidate) in enumerate(others):
                merged = self._as_one(select, value, candidate)
                if merged is not MISMATCH:
                    value, other_condition = merged, candidate_condition
                    del others[index]
                    break
            options.append((scope.mux(select, condition, other_condition), value))
        options += [(scope.mux(select, never, condition), value) for condition, value in others]
        return Choice(self, options)

    def _options(self, value: object) -> Options:
        return list(value._options) if type(value) is Choice else [(self.scope.const(1, 1), value)]

    def _as_one(self, select: Node, a: object, b: object) -> object:
        if a is b:
            return a
        if isinstance(a, Value) or isinstance(b, Value):
            return self._as_one_value(select, a, b)
        kind = type(a)
        if kind in (int, bool, IntSignal) and type(b) in (int, bool, IntSignal):
            if kind is not type(b) and isinstance(a, int) and isinstance(b, int) and a == b:
                return MISMATCH  # True is not 1
            if (limits_of(a) == NUMPY_BOOL) != (limits_of(b) == NUMPY_BOOL):
                return MISMATCH  # `~` and `+` mean other things for NumPy's bools
            return try_choose(self.scope, select, a, b)
        if kind is type(b):
            if isinstance(a, tuple) and isinstance(b, tuple) and _are_alike(a, b):
                return rebuilt(a, [self.merge(select, x, y) for x, y in zip(a, b, strict=True)])
            if (kind in (str, bytes) and a == b) or (kind in (float, range) and repr(a) == repr(b)):
                return a
        if (limits := limits_of(a)) and limits == limits_of(b):  # NumPy's integers, of one type
            number = choose_integer(self.scope, select, lift(a), lift(b))  # type: ignore[arg-type]
            return within(number, limits) if isinstance(number, IntSignal) else a
        return MISMATCH

    def _as_one_value(self, select: Node, a: object, b: object) -> object:
        numbers = (int, bool, IntSignal, *REAL_NUMBERS)
        if not all(isinstance(x, Value) or type(x) in numbers for x in (a, b)):
            return MISMATCH  # an IntEnum's member, for one, is more than its number
        if isinstance(a, Bit) and isinstance(b, Bits):  # in `a and x`, the bit is known by here
            bit = self.scope.node_of(a)
            a = True if bit is select else False if self.scope.not_(bit) is select else a
        merged = try_choose(self.scope, select, a, b)
        one, zero = getattr(a, "_register", None), getattr(b, "_register", None)
        if (one or zero) and isinstance(merged, Value):
            if (one and zero) or not isinstance(merged, Bit | Enum):  # only parts can be assigned
                return read_from(merged, either(self.branch, select, one, zero))
        return merged

    def resolved(self, value: object, name: str) -> object:
        """`value` without the options that the running path rules out."""
        if type(value) is not Choice:
            return value
        options = value._reachable(name)
        return options[0][1] if len(options) == 1 else value


def _are_alike(a: tuple[object, ...], b: tuple[object, ...]) -> bool:
    has_attributes = getattr(a, "__dict__", None) is not None
    return (
        tuple.__len__(a) == tuple.__len__(b)
        and not has_attributes
        and (type(a).__iter__ is tuple.__iter__)
    )


class Choice(Varying):
    """A different Python object on each of several exclusive paths.

    The runtime does each operation to each option. Any other code that tries one is refused.
    """

    __slots__ = ("_branching", "_loc", "_options")

    def __init__(self, branching: Branching, options: Options) -> None:
        self._branching, self._options, self._loc = branching, options, branching.scope.loc

    def _are_all(self, *kinds: type) -> bool:
        return all(type(option) in kinds for _, option in self._options)

    def _reachable(self, name: str) -> Options:
        if self._are_all(list) and len({len(each) for _, each in self._options}) == 1:  # type: ignore[arg-type]
            return self._options  # none can fail where another works, so there is no need to ask
        scope, present = self._branching.scope, []
        for condition, option in self._options:
            if not isinstance(option, Missing):
                present.append((condition, option))
            elif scope.matters_here(condition) or len(self._options) == 1:
                raise option.error(name, self._loc)
        # On a path that no cycle takes, any value will do.
        return [each for each in present if scope.reachable(each[0])] or present[:1]

    def _map_(self, function: Callable[[object], T]) -> T:
        return self._branching.among(self._reachable("this"), function)

    def _single_(self, function: Callable[[object], T]) -> T:
        result = self._map_(function)
        return result._refuse() if isinstance(result, Choice) else result

    def _refuse(self, *unused: object, **named: object) -> NoReturn:
        what = f"this is {self!r}, and has to be one thing here"
        fix = "Give it the same type and shape on every path."
        self._branching.scope.refuse(KindError(what, fix, [here(), self._loc]))

    def __repr__(self) -> str:
        shown = (describe(option) for _, option in self._options[:4])
        return " or ".join(shown) + ", by the path taken"

    def __call__(self, *args: object, **kwargs: object) -> object:
        """Only the language does this, to call whichever register a value came from."""
        return self._map_(lambda option: option(*args, **kwargs))  # type: ignore[operator]

    __bool__ = __eq__ = __hash__ = __format__ = __str__ = __array__ = _refuse
    __iter__ = __len__ = __getitem__ = __invert__ = __neg__ = __index__ = _refuse

    def __getattr__(self, name: str) -> NoReturn:
        if name.startswith("_"):
            raise AttributeError(name)
        self._refuse()


for _name in (*ARITHMETIC_NAMES, *COMPARISON_NAMES, *(f"r{each}" for each in ARITHMETIC_NAMES)):
    setattr(Choice, f"__{_name}__", Choice._refuse)


def is_hole(value: object) -> bool:
    """Whether an item or an attribute is absent on some path."""
    if type(value) is Choice:
        return any(option is UNBOUND for _, option in value._options)
    return value is UNBOUND


def sole_value(value: object) -> object:
    """What a variable holds on the paths where it has a value, if that is one thing."""
    if type(value) is Choice:
        bound = [option for _, option in value._options if option is not UNBOUND]
        return bound[0] if len(bound) == 1 else value
    return value
