"""Matches a subject against a `case` pattern, as `rewrite/normalize.py` encodes it."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from hwdsl.ir.errors import KindError
from hwdsl.lang.aggregates import Array, Tuple
from hwdsl.lang.bits import Bits
from hwdsl.lang.functions import BitPattern

from .aliases import Storage
from .choice import Choice
from .iteration import gathered
from .models import in_python
from .operators import binary, same
from .runtime import Runtime

Pattern = tuple[Any, ...]
Test = Callable[[], object]
# Classes whose one positional sub-pattern matches the subject itself.
_SELF_MATCHING = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)
_ABSENT = in_python.MISSING


class Matcher:
    """Each method gives a truth value, and calls `bind` on the paths where a name is captured."""

    def __init__(self, runtime: Runtime, bind: Callable[[str, object], None]) -> None:
        self.runtime, self.bind = runtime, bind

    def match(self, subject: object, pattern: Pattern) -> object:
        kind, *parts = pattern
        method = getattr(self, f"_{kind}")
        if type(subject) is Choice and kind in ("sequence", "mapping", "instance"):
            return subject._map_(lambda one: self.runtime.to_bool(method(one, *parts)))
        return method(subject, *parts)

    def _all(self, tests: Sequence[Test]) -> object:
        """As with `and`, a later test runs only where the earlier ones hold."""
        runtime = self.runtime
        if len(tests) < 2:
            return runtime.to_bool(tests[0]()) if tests else True
        return runtime.branch(tests[0](), lambda: self._all(tests[1:]), lambda: False)

    def _each(self, subjects: Sequence[object], patterns: Sequence[Pattern]) -> object:
        pairs = zip(subjects, patterns, strict=True)
        return self._all([lambda pair=pair: self.match(*pair) for pair in pairs])

    def _value(self, subject: object, value: object) -> object:
        return binary(self.runtime, "eq", subject, value)

    def _singleton(self, subject: object, value: object) -> object:
        return same(self.runtime, subject, value)

    def _capture(self, subject: object, pattern: Pattern | None, name: str | None) -> object:
        if name:
            self.bind(name, subject)
        return True if pattern is None else self.match(subject, pattern)

    def _star(self, subject: object, name: str | None) -> object:
        return self._capture(self.runtime.call(list, subject), None, name)

    def _either(self, subject: object, patterns: Sequence[Pattern]) -> object:
        first = self.runtime.to_bool(self.match(subject, patterns[0]))
        if len(patterns) == 1:
            return first
        return self.runtime.branch(first, lambda: True, lambda: self._either(subject, patterns[1:]))

    def _sequence(self, subject: object, patterns: Sequence[Pattern]) -> object:
        is_text = isinstance(subject, str | bytes | bytearray)
        if is_text or not isinstance(subject, Sequence | Array | Tuple | Bits | Storage):
            return False

        def of(held: tuple[object, ...]) -> object:
            items = list(held)
            for index, pattern in enumerate(patterns):
                if pattern[0] == "star" and len(items) >= len(patterns) - 1:
                    stop = len(items) - (len(patterns) - index - 1)
                    items[index:stop] = [tuple(items[index:stop])]
            return len(items) == len(patterns) and self._each(items, patterns)

        return self.runtime.each(gathered(self.runtime, subject), of)

    def _mapping(
        self, subject: object, keys: Sequence[object], patterns: Sequence[Pattern], rest: str | None
    ) -> object:
        runtime = self.runtime
        if not isinstance(subject, Mapping):
            return False
        if rest:
            others = runtime.call(dict, subject)
            for key in keys:
                runtime.call(dict.pop, others, key, None)
            self.bind(rest, others)
        get = runtime.call(getattr, subject, "get")
        return self._if_present([runtime.call(get, key, _ABSENT) for key in keys], patterns)

    def _if_present(self, parts: Sequence[object], patterns: Sequence[Pattern]) -> object:
        runtime = self.runtime
        present = [lambda x=x: runtime.negate(same(runtime, x, _ABSENT)) for x in parts]

        def parts_match() -> object:
            return self._each([runtime.resolved(each, "this") for each in parts], patterns)

        return self._all([*present, parts_match])

    def _instance(
        self,
        subject: object,
        cls: type,
        patterns: Sequence[Pattern],
        names: Sequence[str],
        named: Sequence[Pattern],
    ) -> object:
        runtime = self.runtime
        if cls is BitPattern and patterns and not isinstance(subject, cls):
            what = "in a case, BitPattern(...) tests the subject's class, and never matches"
            raise KindError(what, "Use a dotted name, or: case _ if x == m.BitPattern(...)")

        def parts_match() -> object:
            order = getattr(cls, "__match_args__", None) or tuple(getattr(cls, "_types", ()))
            if not order and len(patterns) == 1 and issubclass(cls, _SELF_MATCHING):
                parts, fields = [subject], [*names]
            elif len(patterns) > len(order):
                raise TypeError(f"{cls.__name__}() accepts {len(order)} positional sub-patterns")
            else:
                parts, fields = [], [*order[: len(patterns)], *names]
            parts += [runtime.call(getattr, subject, name, _ABSENT) for name in fields]
            return self._if_present(parts, (*patterns, *named))

        return self._all([lambda: runtime.call(isinstance, subject, cls), parts_match])
