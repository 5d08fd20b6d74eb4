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
from types import CodeType, FunctionType
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.bits import Digital
from hwdsl.lang.enums import Enum
from hwdsl.lang.integers import IntSignal
from hwdsl.lang.io import HasPorts
from hwdsl.lang.value import Leaf, Value
from hwdsl.rewrite.source import definition_line, nested_code

from .authors import is_generated
from .call_graph import CallGraph, callbacks_in, functions_run_by
from .choice import Branching, Choice
from .snapshot import Snapshot

_IS, _IS_BOOL, _IS_OBJECT = "`is`", "`is True` or `is False`", "`is` against an object"
_CLASS, _INT_CLASS = "a test of a class", "a test for an int"
_NAMES_AN_ENUM = "names an enum"  # and so may make a signal of one from any other
_INT_CLASSES = frozenset({"int", "bool", "Integral", "Number", "Real"})


class BlindTests:
    def __init__(self, known: Snapshot, branching: Branching) -> None:
        self._graph, self._branching = CallGraph(known), branching
        self._found: dict[FunctionType, dict[str, FunctionType]] = {}

    def check(self, called: Iterable[Any], given: Sequence[Any]) -> None:
        if risk := self._risk(called, given):
            what, function = risk
            raise ControlFlowError(
                f"this call can reach {what}",
                "Use ==, or mark the function @m.helper; a generator must first become a list.",
                [here(), definition_line(function.__code__)],
            )

    def is_at_risk(self, function: FunctionType, given: Sequence[Any]) -> bool:
        """Whether to rewrite a function. Names miss some of what it runs, so this errs to yes."""
        if any(isinstance(each, IntSignal) or _is_enum_signal(each) for each in given):
            return True
        return self._risk([function], given) is not None

    def _risk(self, called: Iterable[Any], given: Sequence[Any]) -> tuple[str, FunctionType] | None:
        """What the functions `called`, or those among `given`, would misjudge, and which would."""
        functions = [each for root in called for each in functions_run_by(root)]
        functions += [each for root in given for each in callbacks_in(root)]
        if not functions:
            return None
        if self._graph.learn(given):
            self._found.clear()
        tests = {test: at for each in functions for test, at in self._tests_from(each).items()}
        if tests.keys() <= {_NAMES_AN_ENUM} and not self._branching.has_optionals:
            return None
        reach = Snapshot()
        reach.add(*(("", each) for each in (*given, *functions)))
        makes_enums = _NAMES_AN_ENUM in tests or any(
            isinstance(getattr(each, "__self__", each), type(Enum))
            for each in given
            if callable(each)
        )
        for each in reach.reached.values():
            if isinstance(each, Choice) and each._may_be_none():
                return f"something that is {each!r}, and could not tell which", functions[0]
            for test in sorted(tests.keys() & _tests_that_misjudge(each, makes_enums)):
                return f"{each!r}, and {tests[test].__qualname__} has {test}", tests[test]
        return None

    def _tests_from(self, first: FunctionType) -> dict[str, FunctionType]:
        """The kinds of test in all that a function may run, each with a function that has it."""
        if first not in self._found:
            tests = self._found[first] = {}
            for function, named in self._graph.reached_from(first):
                if not is_generated(function):
                    tests |= dict.fromkeys(_tests_in(function), function)
                if any(isinstance(each, Enum | type(Enum)) for each in named):
                    tests[_NAMES_AN_ENUM] = function
        return self._found[first]


def _tests_in(function: FunctionType) -> set[str]:
    tests, compared = _tests_in_code(function.__code__)
    return {*tests, *(_kind_of_is(function, path) for path in compared)}


@functools.lru_cache(maxsize=1024)
def _tests_in_code(code: CodeType) -> tuple[frozenset[str], frozenset[tuple[str, ...]]]:
    """The kinds of test, and apart from those each dotted global on the right of an `is`."""
    tests, compared = set(), set()
    for inner in nested_code(code):
        asks_class = not {"isinstance", "type"}.isdisjoint(inner.co_names)
        path: tuple[str, ...] = ()
        for before, step in itertools.pairwise(dis.get_instructions(inner)):
            if before.opname == "LOAD_GLOBAL":
                path = (before.argval,)
            else:
                path = (*path, before.argval) if path and before.opname == "LOAD_ATTR" else ()
            asks_class |= step.opname == "MATCH_CLASS"
            if step.opname != "IS_OP":
                continue
            if before.opname == "LOAD_CONST":
                if before.argval is not None:
                    tests.add(_IS_BOOL)
            elif path:
                compared.add(path)
            else:
                tests.add(_IS)
        if asks_class:
            tests.add(_CLASS)
            if not _INT_CLASSES.isdisjoint(inner.co_names):
                tests.add(_INT_CLASS)
    return frozenset(tests), frozenset(compared)


def _kind_of_is(function: FunctionType, path: tuple[str, ...]) -> str:
    """No signal can be a class, a sentinel or a member of one of Python's enums."""
    other = function.__globals__.get(path[0])
    for name in path[1:]:
        other = getattr(other, name, None)
    return _IS if isinstance(other, Value | bool | None) else _IS_OBJECT


def _is_enum_signal(value: Any) -> bool:
    return isinstance(value, Enum) and _is_signal(value)


def _is_signal(leaf: Leaf) -> bool:
    """A member that was read back from a register is a copy, which knows its register."""
    return leaf._netlist is not None or leaf._register is not None


def _tests_that_misjudge(value: Any, makes_enums: bool) -> set[str]:
    if isinstance(value, Choice):
        return {_IS, _IS_BOOL, _IS_OBJECT, _CLASS}
    tests, signals = set(), []
    if isinstance(value, IntSignal):
        tests = {_IS, _IS_BOOL, _INT_CLASS} if value.is_bool else {_INT_CLASS}
    elif isinstance(value, Value):
        signals = [leaf for leaf in value._leaves() if _is_signal(leaf)]
    if any(isinstance(each, Digital) for each in signals) or isinstance(value, HasPorts):
        tests.add(_IS_BOOL)
    varies = bool(signals) or isinstance(value, IntSignal | HasPorts)
    if (makes_enums and varies) or any(isinstance(each, Enum) for each in signals):
        tests.add(_IS)
    return tests
