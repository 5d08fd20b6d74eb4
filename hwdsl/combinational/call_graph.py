"""Which of the user's unrewritten functions a call may run, going by the names in their code."""

from __future__ import annotations

import functools
import itertools
from collections.abc import Iterable, Iterator
from types import FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

from hwdsl.lang.value import TypeMeta
from hwdsl.rewrite.options import closure_of

from .authors import has_hooks, is_opaque
from .snapshot import Snapshot, data_in, functions_of, words_in


class CallGraph:
    """A method is found by its name alone, among the `known` objects and the types of signals."""

    def __init__(self, known: Snapshot) -> None:
        self._known, self._types = known, Snapshot()
        self._by_name: dict[str, list[FunctionType]] = {}
        self._indexed = 0  # how many of the known objects that covers

    def learn(self, arguments: Iterable[Any]) -> bool:
        """Takes in what is newly known, and these arguments' types; True if that adds a method."""
        reached = self._known.reached
        new = list(itertools.islice(reversed(reached.values()), len(reached) - self._indexed))
        self._indexed = len(reached)
        types = [type(each) for each in arguments]
        while types:
            T = types.pop()
            if isinstance(T, TypeMeta) and id(T) not in self._types.reached:
                new += (record.owner for record in self._types.add(("", T)))
                types += getattr(T, "_types", {}).values()
        functions = list(filter(_is_plain_function, new))
        for each in functions:
            self._by_name.setdefault(each.__name__, []).append(each)
        return bool(functions)

    def reached_from(self, first: FunctionType) -> Iterator[tuple[FunctionType, list[Any]]]:
        """Each function, with the objects that it names."""
        pending, seen = [first], {first}
        while pending:
            function = pending.pop()
            words = words_in(function.__code__)
            named = _named_by(function, words)
            named += [each for word in words for each in self._by_name.get(word, ())]
            yield function, named
            for each in (each for root in named for each in functions_run_by(root)):
                if each not in seen:
                    seen.add(each)
                    pending.append(each)


def _named_by(function: FunctionType, words: set[str]) -> list[Any]:
    """What a function's text names, with what that holds: the entries of a table, for instance."""
    named = [*map(function.__globals__.get, words), *closure_of(function).values()]
    entered = set()
    for each in named:  # which grows: `isa.Info.is_load`
        if isinstance(each, ModuleType | type) and not is_opaque(each) and id(each) not in entered:
            entered.add(id(each))
            for space in map(vars, each.__mro__ if isinstance(each, type) else [each]):
                named += [space[word] for word in words if word in space]
    return named + [each for root in named for each in data_in(root)]


def functions_run_by(callee: Any) -> list[FunctionType]:
    while isinstance(callee, functools.partial | MethodType):
        callee = callee.func if isinstance(callee, functools.partial) else callee.__func__
    run = [callee, *functions_of(callee)]
    if isinstance(callee, type):
        run = [getattr(callee, name, None) for name in ("__new__", "__init__", "__post_init__")]
    elif callable(callee):
        run.append(type(callee).__call__)
    return [each for each in run if _is_plain_function(each)]


def callbacks_in(argument: Any) -> list[FunctionType]:
    if isinstance(argument, list | tuple | dict):
        items = argument.values() if isinstance(argument, dict) else argument
        # The first stands for all, so that a long list of signals costs nothing.
        if callable(next(iter(items), None)):
            return [each for item in items for each in functions_run_by(item)]
    return [] if isinstance(argument, type) else functions_run_by(argument)


def _is_plain_function(candidate: Any) -> TypeGuard[FunctionType]:
    return (
        isinstance(candidate, FunctionType)
        and not is_opaque(candidate)
        and not has_hooks(candidate.__code__)
        and not hasattr(candidate, "_minds_conditions_")
    )
