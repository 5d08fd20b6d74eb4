"""Matches a subject against a `case` pattern, as `rewrite/normalize.py` encodes it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from hwdsl.ir.errors import KindError
from hwdsl.lang.aggregates import Array, Tuple
from hwdsl.lang.bits import Bits
from hwdsl.lang.functions import BitPattern

from .choice import UNBOUND
from .operators import Operators, python_type

Pattern = tuple[Any, ...]
# Classes whose one positional sub-pattern matches the subject itself.
_SELF_MATCHING = (bool, bytes, dict, float, frozenset, int, list, set, str, tuple)


class Matcher:
    """Each method gives a truth value, and fills in `captures`, which hold where that is true."""

    def __init__(self, operators: Operators) -> None:
        self.operators, self.branching = operators, operators.branching
        self.captures: dict[str, Any] = {}

    def match(self, subject: Any, pattern: Pattern) -> Any:
        kind, *parts = pattern
        if kind in ("capture", "either") or not hasattr(type(subject), "_map_"):
            return getattr(self, f"_{kind}")(subject, *parts)
        options = subject._reachable()
        return self._first_of(
            (self.branching.as_bool(when), option, pattern) for when, option in options
        )

    def _all(self, pairs: Iterable[tuple[Any, Pattern]]) -> Any:
        matched: Any = True
        for subject, pattern in pairs:
            matched = matched & self.branching.to_bool(self.match(subject, pattern))
            if not self.branching.truth(matched):
                return False
        return matched

    def _first_of(self, attempts: Iterable[tuple[Any, Any, Pattern]]) -> Any:
        """Each attempt is a further condition, a subject and a pattern. The first match binds."""
        matched: Any = False
        captures: dict[str, Any] = {}
        for condition, subject, pattern in attempts:
            inner = Matcher(self.operators)
            this = condition & self.branching.to_bool(inner.match(subject, pattern))
            if self.branching.truth(this) is False:
                continue
            for name, value in inner.captures.items():
                earlier = captures.get(name, value)
                captures[name] = self.branching.branch(matched, lambda: earlier, lambda: value)
            matched = matched | this
        self.captures |= captures
        return matched

    def _attribute(self, subject: Any, name: str) -> Any:
        self.operators.heap.lasting.note_attribute_read(subject, name)
        has_it = hasattr(type(subject), name) or hasattr(subject, name)
        return self.operators.callee(getattr)(subject, name) if has_it else UNBOUND

    def _value(self, subject: Any, value: Any) -> Any:
        return self.operators.equal(subject, value)

    def _singleton(self, subject: Any, value: Any) -> Any:
        return self.operators.same(subject, value)

    def _capture(self, subject: Any, pattern: Pattern | None, name: str | None) -> Any:
        if name:
            self.captures[name] = subject
        return True if pattern is None else self.match(subject, pattern)

    def _star(self, subject: Any, name: str | None) -> Any:
        return self._capture(subject, None, name)

    def _either(self, subject: Any, patterns: Sequence[Pattern]) -> Any:
        return self._first_of((True, subject, pattern) for pattern in patterns)

    def _sequence(self, subject: Any, patterns: Sequence[Pattern]) -> Any:
        is_text = isinstance(subject, str | bytes | bytearray)
        if is_text or not isinstance(subject, Sequence | Array | Tuple | Bits):
            return False
        items = list(subject)
        for index, pattern in enumerate(patterns):
            if pattern[0] == "star" and len(items) >= len(patterns) - 1:
                stop = len(items) - (len(patterns) - index - 1)
                items[index:stop] = [items[index:stop]]
        return len(items) == len(patterns) and self._all(zip(items, patterns, strict=True))

    def _mapping(
        self, subject: Any, keys: Sequence[Any], patterns: Sequence[Pattern], rest: str | None
    ) -> Any:
        if not isinstance(subject, Mapping) or not all(key in subject for key in keys):
            return False
        self._capture({key: value for key, value in subject.items() if key not in keys}, None, rest)
        return self._all(zip([subject[key] for key in keys], patterns, strict=True))

    def _instance(
        self,
        subject: Any,
        cls: type,
        patterns: Sequence[Pattern],
        names: Sequence[str],
        named: Sequence[Pattern],
    ) -> Any:
        if not issubclass(python_type(subject), cls) and not isinstance(subject, cls):
            if cls is BitPattern and patterns:
                what = "in a case, BitPattern(...) tests the subject's class, and never matches"
                raise KindError(what, "Use a dotted name, or: case _ if x == m.BitPattern(...)")
            return False
        order = getattr(cls, "__match_args__", None) or tuple(getattr(cls, "_types", ()))
        if not order and len(patterns) == 1 and issubclass(cls, _SELF_MATCHING):
            parts = [subject]
        elif len(patterns) > len(order):
            raise TypeError(f"{cls.__name__}() accepts {len(order)} positional sub-patterns")
        else:
            parts = [self._attribute(subject, name) for name in order[: len(patterns)]]
        parts += [self._attribute(subject, name) for name in names]
        if any(part is UNBOUND for part in parts):
            return False
        return self._all(zip(parts, (*patterns, *named), strict=True))
