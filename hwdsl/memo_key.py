"""A generator's arguments as a key, by type and by content: equal keys mean equal circuits."""

from __future__ import annotations

import dataclasses
import enum
import functools
from collections import deque
from collections.abc import Hashable, Mapping
from types import BuiltinMethodType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

from hwdsl.combinational.authors import is_opaque
from hwdsl.combinational.snapshot import contents_of
from hwdsl.lang.netlist import Operand
from hwdsl.lang.scope import UNSAID
from hwdsl.lang.value import TypeMeta, Value, is_constant, lift
from hwdsl.rewrite.options import closure_of

_PLAIN = frozenset({int, bool, str, bytes, type(None)})
_BUILT_IN_SETTINGS = ("maxlen", "default_factory")


class _Identity:
    """Keeps its object alive, so that the id is not used again."""

    def __init__(self, item: object) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.item is self.item


def memo_key(item: Any, enclosing: tuple[int, ...] = ()) -> Any:
    kind: Any = type(item)
    if kind in _PLAIN or isinstance(item, TypeMeta | enum.EnumType) or item is UNSAID:
        return kind, item
    if id(item) in enclosing:
        return "again", enclosing.index(id(item))

    def keys(parts: Any) -> tuple[Hashable, ...]:
        return tuple([memo_key(part, (*enclosing, id(item))) for part in parts])

    if isinstance(item, type):
        return item, keys(_class_settings(item))
    if isinstance(item, float | complex | range):
        return kind, repr(item)
    if isinstance(item, Value) and is_constant(item):
        return kind, tuple([leaf._node.attr for leaf in item._leaves()])
    if isinstance(item, Value | Operand):
        return object()  # it belongs to one build, and a key must not outlive that
    if isinstance(item, list | tuple | deque):
        return kind, keys(item), keys(_settings(item))
    if isinstance(item, Mapping):
        return kind, keys(item.items()), keys(_settings(item))
    if isinstance(item, set | frozenset):
        return kind, frozenset(keys(item)), keys(_settings(item))
    package = kind.__module__.partition(".")[0]
    if package == "numpy" and hasattr(item, "shape"):
        return kind, str(item.dtype), item.shape, keys([item.tolist()])
    if package == "hwtypes":
        return kind, keys([lift(item)] if lift(item) is not item else [repr(item)])
    if isinstance(item, FunctionType):
        return item, keys([closure_of(item), item.__defaults__, item.__kwdefaults__])
    if isinstance(item, MethodType):
        return kind, keys([item.__func__, item.__self__])
    if isinstance(item, BuiltinMethodType) and not isinstance(item.__self__, ModuleType):
        return item.__qualname__, keys([item.__self__])
    if isinstance(item, functools.partial):
        return kind, keys([item.func, item.args, item.keywords])
    contents = contents_of(item)
    by_content = isinstance(item, SimpleNamespace | bytearray) or (
        dataclasses.is_dataclass(kind) and "__eq__" in vars(kind)
    )
    if contents is not None:
        return kind if by_content else _Identity(item), keys([contents, kind])
    if is_opaque(kind) and isinstance(item, Hashable):
        return kind, item
    return object()


def _settings(container: Any) -> list[Any]:
    """What a container has besides its items."""
    attributes = getattr(container, "__dict__", {})
    found = [
        getattr(container, name) for name in _BUILT_IN_SETTINGS if hasattr(type(container), name)
    ]
    return [*found, *attributes.items()]


def _class_settings(cls: type) -> list[tuple[str, Any]]:
    """The data of a user's class and its bases, which may serve as a configuration."""
    return [
        (name, value)
        for base in cls.__mro__
        if not is_opaque(base)
        for name, value in vars(base).items()
        if not name.startswith("_") and not hasattr(type(value), "__get__")
    ]


def copied(item: Any) -> Any:
    """An argument that later changes to the caller's lists and dicts do not reach."""
    if type(item) is list:
        return [copied(each) for each in item]
    if type(item) is dict:
        return {key: copied(each) for key, each in item.items()}
    return item.copy() if type(item).__name__ == "ndarray" else item
