"""Finds the tests in code that was not rewritten which a signal cannot intercept.

`if x` and `x == y` ask the signal, which can refuse. `x is y` and `isinstance(x, int)` do not, and
would give one answer for every cycle. A call that runs this risk is rewritten if it can be, and
else refused.
"""

from __future__ import annotations

import dis
import functools
import itertools
from collections.abc import Iterable, Sequence
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.enums import Enum
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.io import HasPorts
from hwdsl.lang.value import Value
from hwdsl.rewrite.options import closure_of
from hwdsl.rewrite.source import nested_code

from .authors import has_hooks, is_opaque
from .choice import Branching, Choice
from .snapshot import Snapshot, data_in, words_in

_IS, _CLASS, _INT_CLASS = "`is`", "a test of its class", "a test for an int"
_NAMES_AN_ENUM = "names an enum"  # and so may make a signal of one from any other


class BlindTests:
    """`known` holds the functions that a call may lead to."""

    def __init__(self, known: Snapshot, branching: Branching) -> None:
        self._known, self._branching = known, branching
        self._found: dict[FunctionType, frozenset[str]] = {}
        self._by_name: dict[str, list[FunctionType]] = {}
        self._indexed = 0  # how many of the known objects that covers

    def check(self, called: Iterable[Any], given: Sequence[Any]) -> None:
        if risk := self.risk(called, given):
            raise ControlFlowError(f"this call can reach {risk}", "Mark the function @m.helper.")

    def risk(self, called: Iterable[Any], given: Sequence[Any]) -> str | None:
        """What the functions `called`, or those among `given`, would misjudge; else None."""
        functions = [each for root in called for each in _functions_run_by(root)]
        callbacks = [each for root in given for each in _callbacks_in(root)]
        tests = frozenset().union(*map(self._tests_from, functions + callbacks))
        if not tests and not (self._branching.has_optionals and functions + callbacks):
            return None
        reach = Snapshot()
        reach.add(*(("", each) for each in (*given, *functions)))
        for each in reach.reached.values():
            if isinstance(each, Choice) and each._may_be_none():
                return f"something that is {each!r}, and could not tell which"
            for test in sorted(tests & _tests_that_misjudge(each, _NAMES_AN_ENUM in tests)):
                return f"{each!r}, and has {test} that is not rewritten"
        return None

    def _tests_from(self, first: FunctionType) -> frozenset[str]:
        """Of this function, and of all that it may call, going by their names."""
        if first not in self._found:
            self._index_known()
            pending, seen, tests = [first], {first}, set[str]()
            while pending:
                function = pending.pop()
                words = words_in(function.__code__)
                named = _named_by(function, words)
                named += [each for word in words for each in self._by_name.get(word, ())]
                tests |= _tests_in(function.__code__)
                if any(isinstance(each, Enum | type(Enum)) for each in named):
                    tests.add(_NAMES_AN_ENUM)
                new = {each for root in named for each in _functions_run_by(root)} - seen
                seen |= new
                pending += new
            self._found[first] = frozenset(tests if tests != {_NAMES_AN_ENUM} else ())
        return self._found[first]

    def _index_known(self) -> None:
        reached = self._known.reached
        for each in itertools.islice(reversed(reached.values()), len(reached) - self._indexed):
            if _is_plain_function(each):
                self._by_name.setdefault(each.__name__, []).append(each)
        self._indexed = len(reached)


def _named_by(function: FunctionType, words: set[str]) -> list[Any]:
    """What a function's text names, with what that holds: the entries of a table, for instance."""
    named = [*map(function.__globals__.get, words), *closure_of(function).values()]
    modules = {each for each in named if isinstance(each, ModuleType) and not is_opaque(each)}
    named += [vars(module).get(word) for module in modules for word in words]
    return named + [each for root in named for each in data_in(root)]


def _functions_run_by(callee: Any) -> list[FunctionType]:
    while isinstance(callee, functools.partial | MethodType):
        callee = callee.func if isinstance(callee, functools.partial) else callee.__func__
    run = [callee]
    if isinstance(callee, type):
        run = [getattr(callee, name, None) for name in ("__new__", "__init__", "__post_init__")]
    return [each for each in run if _is_plain_function(each)]


def _callbacks_in(argument: Any) -> list[FunctionType]:
    if isinstance(argument, list | tuple | dict):
        items = argument.values() if isinstance(argument, dict) else argument
        # The first stands for all, so that a long list of signals costs nothing.
        if callable(next(iter(items), None)):
            return [each for item in items for each in _functions_run_by(item)]
    return [] if isinstance(argument, type) else _functions_run_by(argument)


def _is_plain_function(candidate: Any) -> TypeGuard[FunctionType]:
    return (
        isinstance(candidate, FunctionType)
        and not is_opaque(candidate)
        and not has_hooks(candidate.__code__)
        and not hasattr(candidate, "_minds_conditions_")
    )


@functools.lru_cache(maxsize=1024)
def _tests_in(code: CodeType) -> frozenset[str]:
    tests = set()
    for inner in nested_code(code):
        asks_class = not {"isinstance", "type"}.isdisjoint(inner.co_names)
        for before, step in itertools.pairwise(dis.get_instructions(inner)):
            is_of_none = before.opname == "LOAD_CONST" and before.argval is None
            if step.opname == "IS_OP" and not is_of_none:
                tests.add(_IS)
            asks_class |= step.opname == "MATCH_CLASS"
        if asks_class:
            tests.add(_CLASS)
            if not {"int", "bool", "Integral"}.isdisjoint(inner.co_names):
                tests.add(_INT_CLASS)
    return frozenset(tests)


def _tests_that_misjudge(value: Any, may_make_an_enum: bool) -> set[str]:
    if isinstance(value, Choice):
        return {_IS, _CLASS}
    if isinstance(value, IntSignal):
        return {_IS, _INT_CLASS} if value.is_bool or may_make_an_enum else {_INT_CLASS}
    if isinstance(value, HasPorts):
        return {_IS} if may_make_an_enum else set()
    if not isinstance(value, Value):
        return set()
    # A member that was read back from a register is a copy, which knows its register.
    signals = (leaf for leaf in value._leaves() if leaf._netlist or leaf._register is not None)
    return {_IS} if any(may_make_an_enum or isinstance(each, Enum) for each in signals) else set()
