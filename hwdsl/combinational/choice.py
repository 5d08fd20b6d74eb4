"""Merging Python values where paths meet.

Values of one type become a mux. Anything else becomes a `Choice`, which keeps each object with the
condition under which it is the one, and does whatever is asked of it to each in turn. So a mismatch
is an error only if the program goes on to use it as one value.
"""

from __future__ import annotations

import enum
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError, KindError, UnboundError
from hwdsl.lang.bits import Bit, Bits
from hwdsl.lang.integers import (
    ARITHMETIC_NAMES,
    COMPARISON_NAMES,
    IntSignal,
    boolean,
    choose_integer,
    limits_of,
    within,
)
from hwdsl.lang.netlist import Operand
from hwdsl.lang.scope import Scope
from hwdsl.lang.select import MISMATCH, rebuilt, try_choose
from hwdsl.lang.value import Value, describe, lift

from .authors import users_own

Truth = Node | bool
Options = list[tuple[Node, Any]]


class _Unbound:
    def __repr__(self) -> str:
        return "no value"


UNBOUND: Any = _Unbound()


class Branching:
    """Branches that the runtime itself takes, and the merging of values."""

    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.paths = scope.paths
        self.has_optionals = False  # whether anything has been None on just some paths

    def truth(self, value: Any) -> Truth:
        if value is True or value is False:
            return value
        if hasattr(type(value), "_value_now_"):
            value = value._value_now_()
        if isinstance(value, Choice):
            value = value._map_(self.to_bool)
        if isinstance(value, Operand) and value._netlist is not None:
            self.scope.loc = here()
            return self.scope.nonzero(self.scope.node_of(value))
        for method in ("__bool__", "__len__"):
            if users_own(value, method):
                return self.truth(self.scope.tracing.callee(getattr(value, method))())
            if hasattr(type(value), method):
                break
        return bool(value)

    def as_bool(self, truth: Truth) -> bool | IntSignal:
        return boolean(self.scope, truth) if isinstance(truth, Node) else truth

    def to_bool(self, value: Any) -> bool | IntSignal:
        """Python's `bool(value)`."""
        return self.as_bool(self.truth(value))

    def negate(self, value: Any) -> bool | IntSignal:
        truth = self.truth(value)
        return self.as_bool(self.scope.not_(truth)) if isinstance(truth, Node) else not truth

    def give(self, value: Any) -> bool:
        """Makes `value` the result of the running arm."""
        self.paths.stack[-1].result = value
        return True

    def give_if(self, wanted: bool, value: Any) -> None:
        """One operand of `and` or `or`: it is the result where its truth is the wanted one."""
        if self.paths.test(self.truth(value if wanted else self.negate(value))):
            self.give(value)

    def branch(
        self, condition: Any, then: Callable[[], Any], otherwise: Callable[[], Any] = lambda: None
    ) -> Any:
        self.paths.begin()
        if self.paths.test(condition if isinstance(condition, Node) else self.truth(condition)):
            self.give(then())
        if self.paths.next():
            self.give(otherwise())
        return self.paths.end(self.merge)

    def merge(self, select: Node, if_one: Any, if_zero: Any) -> Any:
        if not isinstance(if_one, Choice) and not isinstance(if_zero, Choice):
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
        self.has_optionals |= any(value is None for _, value in options)
        return Choice(self, options, scope.loc)

    def _options(self, value: Any) -> Options:
        return (
            list(value._options) if isinstance(value, Choice) else [(self.scope.const(1, 1), value)]
        )

    def _as_one(self, select: Node, a: Any, b: Any) -> Any:
        if a is b:
            return a
        if type(a) is type(b):
            if isinstance(a, tuple) and len(a) == len(b):
                return rebuilt(a, [self.merge(select, x, y) for x, y in zip(a, b, strict=True)])
            if isinstance(a, str | bytes | float | range) and a == b:
                return a
        if isinstance(a, enum.Enum) or isinstance(b, enum.Enum):
            return MISMATCH  # an IntEnum's member is more than its number
        if type(a) is not type(b) and isinstance(a, int) and isinstance(b, int) and a == b:
            return MISMATCH  # and True is not 1
        if (limits := limits_of(a)) and limits == limits_of(b):  # NumPy's integers, of one type
            number = choose_integer(self.scope, select, lift(a), lift(b))
            return within(number, limits) if isinstance(number, IntSignal) else a
        if isinstance(a, Bit) and isinstance(b, Bits):  # in `a and x`, the bit is known by here
            bit = self.scope.node_of(a)
            a = True if bit is select else False if self.scope.not_(bit) is select else a
        merged = try_choose(self.scope, select, a, b)
        if isinstance(merged, Value) and isinstance(a, Value) and isinstance(b, Value):
            if a._register is not None and b._register is not None:
                merged = merged._copy()
                same = a._register is b._register
                merged._register = (
                    a._register if same else _EitherRegister(self, select, a._register, b._register)
                )
        return merged

    def resolved(self, value: Any, name: str) -> Any:
        """`value` without the options that the running path rules out."""
        if not isinstance(value, Choice):
            return value
        options = value._reachable()
        if any(option is UNBOUND for _, option in options):
            raise UnboundError(
                f"{name} has no value on some path that reaches this line",
                "Give it a value before the branch, or in every arm.",
                [here(), value._loc],
            )
        return options[0][1] if len(options) == 1 else value

    def each(self, value: Any, function: Callable[[Any], Any]) -> Any:
        return value._map_(function) if isinstance(value, Choice) else function(value)


class _EitherRegister:
    """What `self.regs[i]` stands for when `i` is a signal, for `.prev()` and calls."""

    def __init__(self, branching: Branching, select: Node, if_one: Any, if_zero: Any) -> None:
        self._branching, self._select, self._arms = branching, select, (if_one, if_zero)

    def _each(self, function: Callable[[Any], Any]) -> Any:
        one, zero = self._arms
        return self._branching.branch(self._select, lambda: function(one), lambda: function(zero))

    def __getattr__(self, name: str) -> Any:
        return self._each(lambda register: getattr(register, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._each(lambda register: register(*args, **kwargs))


class Choice:
    """A different Python object on each of several exclusive paths."""

    __slots__ = ("_branching", "_loc", "_options")
    __array_ufunc__ = None  # NumPy would take it for a sequence

    def __init__(self, branching: Branching, options: Options, loc: Location | None) -> None:
        self._branching, self._options, self._loc = branching, options, loc

    def _is_like_lists(self) -> bool:
        lengths = {len(each) if type(each) is list else None for _, each in self._options}
        return len(lengths) == 1 and None not in lengths

    def _may_be_none(self) -> bool:
        return any(option is None for _, option in self._reachable())

    def _reachable(self) -> Options:
        if self._is_like_lists():
            return self._options  # none can fail where another works, so there is no need to ask
        scope = self._branching.scope
        reachable = [
            (condition, option)
            for condition, option in self._options
            if (scope.matters_here if option is UNBOUND else scope.reachable)(condition)
        ]
        # On a path that no cycle takes, any value will do.
        return reachable or [option for option in self._options if option[1] is not UNBOUND][:1]

    def _map_(self, function: Callable[[Any], Any]) -> Any:
        """`function` of each option, each under its own condition, merged."""
        branching, paths = self._branching, self._branching.paths
        branching.resolved(self, "this")
        *options, (_, last) = self._reachable()
        paths.begin()
        for condition, option in options:
            if paths.next() and paths.test(condition):
                branching.give(function(option))
        if paths.next():
            branching.give(function(last))
        return paths.end(branching.merge)

    def _single_(self, function: Callable[[Any], Any]) -> Any:
        result = self._map_(function)
        return result._refuse() if isinstance(result, Choice) else result

    def _refuse(self, *unused: object) -> NoReturn:
        what = f"this is {self!r}, and has to be one thing here"
        fix = "Give it the same type and shape on every path."
        self._branching.scope.refuse(KindError(what, fix, [here(), self._loc]))

    def __repr__(self) -> str:
        return (
            " or ".join(describe(option) for _, option in self._options[:4]) + ", by the path taken"
        )

    def __bool__(self) -> bool:
        what = f"a condition is {self!r}, in code that was not rewritten"
        self._branching.scope.refuse(ControlFlowError(what))

    __hash__ = __format__ = __str__ = _refuse

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return self._map_(lambda option: getattr(option, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._map_(lambda option: option(*args, **kwargs))

    def __getitem__(self, key: Any) -> Any:
        return self._map_(lambda option: option[key])

    def __iter__(self) -> Iterator[Any]:
        if self._is_like_lists():  # item by item, since a loop may assign to those still to come
            return (self[index] for index in range(len(self)))
        items: tuple[Any, ...] = self._single_(tuple)
        return iter(items)

    def __len__(self) -> int:
        return len(self._options[0][1] if self._is_like_lists() else self._single_(tuple))


def _distributed(function: Callable[..., Any], reflected: bool = False) -> Callable[..., Any]:
    def method(self: Choice, *others: Any) -> Any:
        def apply(option: Any) -> Any:
            result = function(*others, option) if reflected else function(option, *others)
            # A new list has no other name, so the paths can share one, and do not multiply.
            return _NewList(result) if type(result) is list else result

        return self._branching.each(self._map_(apply), _NewList.unwrap)

    return method


class _NewList(tuple[Any, ...]):
    @staticmethod
    def unwrap(value: Any) -> Any:
        return list(value) if isinstance(value, _NewList) else value


def sole_value(value: Any) -> Any:
    """What a variable holds on the paths where it has a value, if that is one thing."""
    if isinstance(value, Choice):
        bound = [option for _, option in value._options if option is not UNBOUND]
        return bound[0] if len(bound) == 1 else value
    return value


def part_of(choice: Choice, key: slice) -> Any:
    return _distributed(operator.getitem)(choice, key)


for _name in (*ARITHMETIC_NAMES, "truediv", *COMPARISON_NAMES, "neg", "invert", "abs"):
    setattr(Choice, f"__{_name}__", _distributed(getattr(operator, f"__{_name}__")))
for _name in (*ARITHMETIC_NAMES, "truediv"):
    setattr(
        Choice, f"__r{_name}__", _distributed(getattr(operator, f"__{_name}__"), reflected=True)
    )
