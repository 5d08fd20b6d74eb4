"""Python objects as keys, by type and by content: equal keys mean that nothing has changed."""

from __future__ import annotations

import dataclasses
import enum
import functools
import gc
import os
import sys
from collections import deque
from collections.abc import Hashable, Iterable, Iterator, Mapping
from pathlib import Path
from types import (
    BuiltinMethodType,
    CellType,
    CodeType,
    FunctionType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from hwdsl.ir.location import is_users

from .netlist import Operand
from .scope import UNSPECIFIED
from .value import TypeMeta, Value, is_constant, lift

_PLAIN = frozenset({int, bool, str, bytes, type(None)})
_IMMUTABLE_TYPE = 1 << 8  # among a class's flags
_BUILT_IN_SETTINGS = ("maxlen", "default_factory")


class _Identity:
    """Keeps its object alive, so that the id is not used again."""

    def __init__(self, item: object) -> None:
        self.item = item

    def __hash__(self) -> int:
        return id(self.item)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identity) and other.item is self.item


def memo_key(item: Any, enclosing: tuple[int, ...] = (), seen: set[int] | None = None) -> Hashable:
    kind: Any = type(item)
    if kind in _PLAIN or isinstance(item, TypeMeta | enum.EnumType) or item is UNSPECIFIED:
        return kind, item
    seen = set() if seen is None else seen  # objects that count by identity are described once
    if id(item) in seen:
        return _Identity(item)
    if id(item) in enclosing:
        return "again", enclosing.index(id(item))

    def keys(parts: Iterable[object]) -> tuple[Hashable, ...]:
        parts = tuple(parts)
        if len(parts) > 8 and set(map(type, parts)) == {int}:
            return parts
        return tuple([memo_key(part, (*enclosing, id(item)), seen) for part in parts])

    if isinstance(item, type):
        seen.add(id(item))
        return item, keys(_class_settings(item))
    if isinstance(item, float | complex | range):
        return kind, repr(item)
    if isinstance(item, Value) and is_constant(item):
        return kind, tuple([leaf._node.attr for leaf in item._leaves()])
    if isinstance(item, Value | Operand):
        return object()  # it belongs to one build, and a key must not outlive that
    if isinstance(item, list | tuple | deque):
        return kind, keys(item), keys(_settings(item))
    if isinstance(item, dict):
        return kind, keys(item), keys(item.values()), keys(_settings(item))
    if isinstance(item, set | frozenset):
        return kind, frozenset(keys(item)), keys(_settings(item))
    package = kind.__module__.partition(".")[0]
    if package == "numpy" and hasattr(item, "tobytes"):
        content = keys([item.tolist()]) if item.dtype.hasobject else item.tobytes()
        return kind, str(item.dtype), item.shape, content
    if package == "hwtypes":
        return kind, keys([lift(item)] if lift(item) is not item else [repr(item)])
    if isinstance(item, FunctionType):
        seen.add(id(item))
        cells = map(held_by, item.__closure__ or ())
        return item, keys([*cells, item.__defaults__, item.__kwdefaults__, vars(item)])
    if isinstance(item, MethodType):
        return kind, keys([item.__func__, item.__self__])
    if isinstance(item, BuiltinMethodType) and not isinstance(item.__self__, ModuleType):
        return item.__qualname__, keys([item.__self__])
    if isinstance(item, functools.partial):
        return kind, keys([item.func, item.args, item.keywords])
    if isinstance(item, Mapping):
        return kind, keys(item.items())
    if isinstance(item, bytearray) or package == "array":
        return kind, getattr(item, "typecode", ""), bytes(item)
    by_content = isinstance(item, SimpleNamespace) or (
        dataclasses.is_dataclass(kind) and "__eq__" in vars(kind)
    )
    if not isinstance(item, enum.Enum) and (by_content or _holds_settings(kind)):
        seen.update([] if by_content else [id(item)])
        return kind if by_content else _Identity(item), keys([attributes_of(item), kind])
    return (kind, item) if isinstance(item, Hashable) else object()


def held_by(cell: CellType) -> object:
    try:
        return cell.cell_contents
    except ValueError:
        return None


def _is_project(file: str) -> bool:
    """Installed packages are left out: their objects are many, and are not the user's settings."""
    return is_users(file) and "-packages" not in file


def _is_users(kind: type) -> bool:
    """By the files of its methods or, if it has none, by whether its module knows it."""
    files = [
        each.__code__.co_filename for each in vars(kind).values() if type(each) is FunctionType
    ]
    module = sys.modules.get(kind.__module__)
    if kind.__flags__ & _IMMUTABLE_TYPE:
        return False
    is_written = any(_is_project(each) and each != "<string>" for each in files)
    return is_written or _is_project(getattr(module, "__file__", None) or "")


def _holds_settings(kind: type) -> bool:
    module = getattr(sys.modules.get(kind.__module__), "__file__", None) or ""
    is_installed = is_users(module) and not kind.__module__.startswith(("numpy", "_pytest"))
    return _is_users(kind) or kind.__module__ == "argparse" or is_installed


def attributes_of(item: object) -> dict[str, object]:
    slots = (
        name
        for base in type(item).__mro__
        for name, each in vars(base).items()
        if type(each) is MemberDescriptorType and not name.startswith("__")
    )
    return {**getattr(item, "__dict__", {}), **{name: getattr(item, name, None) for name in slots}}


def _settings(container: object) -> list[object]:
    """What a container has besides its items."""
    found = (getattr(container, x) for x in _BUILT_IN_SETTINGS if hasattr(type(container), x))
    return [*found, *getattr(container, "__dict__", {}).items()]


def _class_settings(cls: type) -> list[tuple[str, object]]:
    """The data of a user's class and its bases, which may serve as a configuration."""
    return [
        (name, value)
        for base in cls.__mro__
        if _is_users(base)
        for name, value in vars(base).items()
        if not name.startswith(("__", "_abc_")) and not hasattr(type(value), "__get__")
        if not (name.startswith("_") and name.endswith("_"))
    ]


def named_by(roots: Iterable[object]) -> Iterator[tuple[str, object]]:
    """The user's code among `roots`, and every global and variable that it names, however deep."""
    pending, seen = [("", each) for each in roots], set()
    while pending:
        name, item = pending.pop()
        if type(item) not in _PLAIN and id(item) in seen:
            continue
        seen.add(id(item))
        yield name, item
        if callable(item) and "__wrapped__" in getattr(item, "__dict__", ()):
            pending.append(("", vars(item)["__wrapped__"]))
        if isinstance(item, FunctionType):
            if not _is_project(item.__code__.co_filename):
                continue
            pending += [("", held_by(each)) for each in item.__closure__ or ()]
            pending += [("", each) for each in (item.__defaults__, item.__kwdefaults__, vars(item))]
            names = _names_in(item.__code__)
            found = [(each, item.__globals__[each]) for each in names if each in item.__globals__]
            pending += found
            modules = [each for _, each in found] + [sys.modules.get(each) for each in names]
            for module in (each for each in modules if isinstance(each, ModuleType)):
                if _is_project(getattr(module, "__file__", None) or ""):
                    pending += [
                        (each, vars(module)[each]) for each in names if each in vars(module)
                    ]
        elif isinstance(item, MethodType | functools.partial):
            pending += [("", each) for each in gc.get_referents(item) if type(each) is not type]
        elif isinstance(item, SimpleNamespace):
            pending.append(("", vars(item)))
        elif isinstance(item, list | tuple | dict | deque | set | frozenset):
            parts = item.values() if isinstance(item, dict) else item
            if not set(map(type, parts)) <= _PLAIN:
                pending += [("", each) for each in parts if type(each) not in _PLAIN]
        elif not isinstance(item, type | ModuleType) and _is_users(type(item)):
            held = [] if isinstance(item, Value) else attributes_of(item).values()
            pending += [("", each) for each in (type(item), *held)]
        elif isinstance(item, type):
            pending += [("", each) for each in getattr(item, "_types", {}).values()]
            pending += _class_settings(item)
            methods = (
                each for base in item.__mro__ if _is_users(base) for each in vars(base).values()
            )
            for method in methods:
                if isinstance(method, FunctionType | property | staticmethod | classmethod):
                    pending.append(
                        ("", getattr(method, "fget", getattr(method, "__func__", method)))
                    )


@functools.lru_cache(maxsize=4096)
def _names_in(code: CodeType) -> tuple[str, ...]:
    inner = (name for each in code.co_consts if type(each) is CodeType for name in _names_in(each))
    texts = (each for each in code.co_consts if type(each) is str and each.isidentifier())
    return tuple(dict.fromkeys([*code.co_names, *texts, *inner]))  # texts: for getattr


def surroundings(roots: Iterable[object]) -> Hashable:
    """A key for what code can name besides its arguments, with the contents of named files."""
    keys: list[Hashable] = []
    seen: set[int] = set()
    for name, item in named_by(roots):
        is_code = isinstance(item, FunctionType | ModuleType)
        key = _Identity(item) if is_code else memo_key(item, (), seen)
        keys.append((name, _Identity(item) if type(key) is object else key))
        if isinstance(item, str | Path) and os.path.isfile(item):
            keys.append(hash(Path(item).read_bytes()) if os.access(item, os.R_OK) else None)
    return tuple(keys)


def copied(item: Any) -> object:
    """An argument that later changes to the caller's lists and dicts do not reach."""
    if type(item) is list:
        return [copied(each) for each in item]
    if type(item) is dict:
        return {key: copied(each) for key, each in item.items()}
    return item.copy() if type(item).__name__ == "ndarray" else item
