"""Finds the tests in code that was not rewritten which a signal cannot intercept.

`if x` and `x == y` ask the signal, which can refuse. `x is y` and `isinstance(x, int)` do not, and
would give one answer for every cycle.
"""

from __future__ import annotations

import dis
import functools
import itertools
from collections.abc import Iterable
from types import CodeType, FunctionType
from typing import Any, TypeGuard

from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.enums import Enum
from hwdsl.lang.integers import IntSignal
from hwdsl.rewrite.options import closure_of
from hwdsl.rewrite.source import nested_code

from .authors import is_opaque
from .choice import Choice
from .snapshot import Snapshot, words_in

_IS, _CLASS, _INT_CLASS = "`is`", "a test of its class", "a test for an int"
_USE_A_HELPER = "Mark the function @m.helper."


class BlindTests:
    """`known` holds the functions that a call may lead to."""

    def __init__(self, known: Snapshot) -> None:
        self._known = known
        self._found: dict[FunctionType, frozenset[str]] = {}

    def check(self, called: Iterable[Any], given: Iterable[Any], has_optionals: bool) -> None:
        """Refuses to run the functions `called` on something that they would misjudge."""
        functions = [each for each in called if _is_plain_function(each)]
        tests = frozenset().union(*map(self._tests_from, functions))
        if not tests and not has_optionals:
            return
        reach = Snapshot()
        reach.add(*(("", each) for each in (*given, *functions)))
        for each in reach.reached.values():
            if isinstance(each, Choice) and each._may_be_none():
                what = f"this call can reach something that is {each!r}, and could not tell which"
                raise ControlFlowError(what, _USE_A_HELPER)
            for test in sorted(tests & _tests_that_misjudge(each)):
                what = f"this call can reach {each!r}, and has {test} that is not rewritten"
                raise ControlFlowError(what, _USE_A_HELPER)

    def _tests_from(self, first: FunctionType) -> frozenset[str]:
        """Of this function, and of all that it may call, going by their names."""
        if first not in self._found:
            known = [each for each in self._known.reached.values() if _is_plain_function(each)]
            pending, seen = [first], {first}
            while pending:
                function = pending.pop()
                words = words_in(function.__code__)
                named = [function.__globals__.get(word) for word in words]
                named += [*closure_of(function).values()]
                named += [each for each in known if each.__name__ in words]
                new = {each for each in named if _is_plain_function(each)} - seen
                seen |= new
                pending += new
            self._found[first] = frozenset().union(*(_tests_in(each.__code__) for each in seen))
        return self._found[first]


def _is_plain_function(candidate: Any) -> TypeGuard[FunctionType]:
    return (
        isinstance(candidate, FunctionType)
        and not is_opaque(candidate)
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


def _tests_that_misjudge(value: Any) -> set[str]:
    if isinstance(value, Choice):
        return {_IS, _CLASS}
    if isinstance(value, IntSignal):
        return {_IS, _INT_CLASS} if value.is_bool else {_INT_CLASS}
    return {_IS} if isinstance(value, Enum) and value._netlist else set()
