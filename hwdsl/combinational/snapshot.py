"""Records the Python objects that some code can reach, to see later which of them it changed."""

from __future__ import annotations

import array
import enum
import functools
import gc
import itertools
import operator
import random
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from types import (
    BuiltinMethodType,
    CellType,
    FunctionType,
    GeneratorType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from hwdsl.lang.netlist import Operand
from hwdsl.lang.value import Value
from hwdsl.rewrite.source import nested_code

from .authors import is_numpy_array, is_opaque
from .choice import Choice

_ATOMS = frozenset({int, bool, float, str, bytes, type(None), range})
_HOLDERS_OF_USER_STATE = frozenset({"argparse", "collections", "contextlib", "queue"})


@dataclass(slots=True)
class Record:
    """An object, the name by which it was reached, and a shallow copy of what it held."""

    owner: Any
    name: str
    contents: Any

    @property
    def holder(self) -> Any:
        """What has the keys. A function's record is of the globals that it names."""
        return self.owner.__globals__ if isinstance(self.owner, FunctionType) else self.owner

    def changed(self) -> bool:
        before, after = self.contents, contents_of(self.owner)
        if isinstance(before, dict):
            return not _identical(before, after) or not _identical(before.values(), after.values())
        return not _identical(before, after) if isinstance(before, list) else bool(before != after)

    def changed_keys(self) -> list[Any] | None:
        """The keys that hold something else; None if more than that has changed."""
        before, after = self.contents, contents_of(self.owner)
        if isinstance(before, list) and len(before) == len(after):
            return [key for key in range(len(before)) if before[key] is not after[key]]
        if isinstance(before, dict) and _identical(before, after):
            return [key for key in before if before[key] is not after[key]]
        return None

    def only_grew(self) -> bool:
        before, after = self.contents, contents_of(self.owner)
        if isinstance(before, dict):
            return all(key in after and after[key] is before[key] for key in before)
        if isinstance(before, list):
            return _identical(before, after[: len(before)])
        return isinstance(before, set) and before <= after


def _identical(a: Any, b: Any) -> bool:
    return len(a) == len(b) and all(map(operator.is_, a, b))


def contents_of(owner: Any) -> Any:
    """A list or dict of what `owner` holds, or a value to compare; None if it cannot change."""
    if isinstance(owner, list | deque):
        return list(owner)
    if isinstance(owner, dict):
        return dict(owner)
    if isinstance(owner, set):
        return set(owner)
    if isinstance(owner, bytearray | array.array):
        return bytes(owner)
    if isinstance(owner, random.Random):
        return owner.getstate()
    if isinstance(owner, CellType):
        try:
            return {None: owner.cell_contents}
        except ValueError:
            return {}
    if isinstance(owner, FunctionType):
        names = () if is_opaque(owner) else _global_names(owner.__code__)
        return {name: owner.__globals__[name] for name in names if name in owner.__globals__}
    if is_numpy_array(owner):
        return owner.tobytes()
    kind = type(owner)
    if kind is itertools.count:
        return repr(owner)
    if hasattr(kind, "__length_hint__") and is_opaque(kind):
        return owner.__length_hint__()
    if isinstance(owner, type):
        ours = getattr(owner, "_holds_user_state_", ())
        names = [name for name in vars(owner) if not name.startswith("__") and name not in ours]
        return None if is_opaque(owner) else {name: vars(owner)[name] for name in names}
    if is_opaque(kind) and not hasattr(kind, "_holds_user_state_"):
        if not isinstance(owner, SimpleNamespace) and kind.__module__ not in _HOLDERS_OF_USER_STATE:
            return None
    slots = [
        name
        for base in kind.__mro__
        for name, each in vars(base).items()
        if isinstance(each, MemberDescriptorType) and not name.startswith("__")
    ]
    return {
        **getattr(owner, "__dict__", {}),
        **{name: getattr(owner, name) for name in slots if hasattr(owner, name)},
    }


@functools.lru_cache(maxsize=1024)
def _global_names(code: Any) -> list[str]:
    return list(dict.fromkeys(name for inner in nested_code(code) for name in inner.co_names))


def words_in(code: Any) -> set[str]:
    """The globals and attributes that code may name, in its text or in a string."""
    strings = (each for inner in nested_code(code) for each in inner.co_consts if type(each) is str)
    return {*_global_names(code), *code.co_freevars, *strings}


def functions_of(descriptor: Any) -> tuple[Any, ...]:
    if isinstance(descriptor, property):
        return descriptor.fget, descriptor.fset
    if isinstance(descriptor, functools.cached_property):
        return (descriptor.func,)
    return (descriptor.__func__,) if isinstance(descriptor, staticmethod | classmethod) else ()


def _parts(owner: Any, name: str, contents: Any) -> Iterator[tuple[str, Any]]:
    """What `owner` refers to, each with the nearest identifier."""
    items: Iterable[Any] = ()
    if isinstance(contents, dict) and not isinstance(owner, dict | CellType):
        yield from contents.items()
    elif isinstance(contents, dict | list):
        items = contents.values() if isinstance(contents, dict) else contents
    if isinstance(owner, list | deque | dict | set | FunctionType) and hasattr(owner, "__dict__"):
        if not is_opaque(owner if isinstance(owner, FunctionType) else type(owner)):
            yield name, vars(owner)  # their contents leave their attributes out
    if isinstance(owner, tuple):
        items = owner
    elif isinstance(owner, memoryview) or is_numpy_array(owner):
        items = (owner.obj if isinstance(owner, memoryview) else owner.base,)
    elif isinstance(owner, FunctionType) and not is_opaque(owner):
        yield from zip(owner.__code__.co_freevars, owner.__closure__ or (), strict=True)
        items = [*(owner.__defaults__ or ()), *(owner.__kwdefaults__ or {}).values()]
    elif isinstance(owner, MethodType):
        items = (owner.__self__, owner.__func__)
    elif isinstance(owner, BuiltinMethodType):
        items = (owner.__self__,)
    elif functions := functions_of(owner):
        items = functions
    elif isinstance(owner, functools.partial):
        items = (owner.func, *owner.args, *owner.keywords.values())
    elif isinstance(owner, GeneratorType):
        # Without the iterators of its own loops, which move on with it.
        items = [
            each
            for each in gc.get_referents(owner)
            if not isinstance(each, FunctionType | itertools.count)
            and not hasattr(type(each), "__length_hint__")
        ]
    elif isinstance(owner, Choice):
        items = [option for _, option in owner._options]
    elif contents is not None and not isinstance(owner, type) and not is_opaque(type(owner)):
        yield from ((name, base) for base in type(owner).__mro__)
    if not _ATOMS.issuperset(map(type, items)):
        yield from ((name, item) for item in items)


def data_in(root: Any) -> Iterator[Any]:
    """`root` and the objects that it holds, however deep, but not classes or their globals."""
    pending, seen = [root], set()
    while pending:
        item = pending.pop()
        if isinstance(item, Value | Operand | type | ModuleType) or id(item) in seen:
            continue
        seen.add(id(item))
        yield item
        if isinstance(item, FunctionType | MethodType):
            parts = [getattr(item, "__self__", None), *(getattr(item, "__closure__", None) or ())]
        elif isinstance(item, list | tuple | deque):
            parts = list(item)
        elif is_numpy_array(item):
            parts = [item.base]
        else:
            contents = contents_of(item)
            parts = list(contents.values()) if isinstance(contents, dict) else []
        pending += [part for part in parts if type(part) not in _ATOMS]


class Snapshot:
    def __init__(self) -> None:
        self.records: dict[int, Record] = {}
        self.reached: dict[int, Any] = {}

    def add(self, *roots: tuple[str, Any]) -> list[Record]:
        """Takes in all that these named objects reach, and gives the records that are new."""
        pending, added = deque(roots), []
        while pending:
            name, owner = pending.popleft()
            if type(owner) in _ATOMS or id(owner) in self.reached or isinstance(owner, ModuleType):
                continue
            if isinstance(owner, enum.Enum | enum.EnumType):  # constants, with caches inside
                continue
            self.reached[id(owner)] = owner
            contents = contents_of(owner)
            if contents is not None:
                self.records[id(owner)] = record = Record(owner, name, contents)
                added.append(record)
            pending.extend(_parts(owner, name, contents))
        return added
