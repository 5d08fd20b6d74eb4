"""A circuit that is built again whenever it may have changed, and kept while it has not.

No key can cover all that Python code may read. So each outermost build runs a generator again, and
goes on with the circuit that it had if the new one is the same.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from types import FunctionType, ModuleType
from weakref import WeakKeyDictionary, WeakSet

from hwdsl import ir

from .aggregates import Aggregate
from .context import scope_if_any
from .definition import Definition
from .directions import undirected
from .io import HasPorts
from .memo_key import attributes_of, held_by, memo_key, surroundings
from .netlist import Operand
from .value import Value, is_constant

_sources: WeakKeyDictionary[ir.Module, Hashable] = WeakKeyDictionary()


class Memo:
    def __init__(self) -> None:
        self.circuit: Definition | None = None
        self.circuits: WeakSet[Definition] = WeakSet()  # with the older ones that are still in use
        self._build: object = None
        self._surroundings: Hashable = None

    def current(self, code: Iterable[object], build: Callable[[], Definition]) -> Definition:
        """Inside one build it is enough that what `code` and the ports' types name is unchanged."""
        scope, known = scope_if_any(), self.circuit
        if known and scope and scope.build is self._build:
            if surroundings([*code, *_port_types(known)]) == self._surroundings:
                return known
        made = build()
        for module in ir.hierarchy(made._module_) if "_module_" in vars(made) else ():
            if module.foreign and module not in _sources:
                _sources[module] = tuple(map(_contents, module.foreign.sources))
        self.circuit = next((old for old in self.circuits if _are_same(old, made)), made)
        self.circuits.add(self.circuit)
        self._build = scope and scope.build
        self._surroundings = scope and surroundings([*code, *_port_types(self.circuit)])
        return self.circuit


def _contents(file: str) -> int | None:
    return hash(Path(file).read_bytes()) if Path(file).is_file() else None


def _port_types(circuit: Definition) -> list[object]:
    return [undirected(each) for each in circuit._declared.values()]


def _are_same(old: Definition, new: Definition) -> bool:
    def described(circuit: Definition) -> Hashable:
        calls = (circuit._call_inputs, circuit._call_outputs, circuit._defaults)
        attributes = getattr(circuit._owner, "__dict__", {})
        return _content(
            [attributes, calls, circuit._declared, circuit._result_class],
            {id(circuit._owner): circuit._owner},
        )

    return described(old) == described(new) and _Comparison().same(old._module_, new._module_)


def _content(item: object, seen: dict[int, object]) -> Hashable:
    """A key for what a generator has made. A class or a function that it defines itself is another
    object each time, and so counts by what it holds. Its hardware is compared elsewhere."""
    if isinstance(item, HasPorts | Definition | Operand | Value):
        is_data = isinstance(item, Value) and is_constant(item)
        return (_content(type(item), seen), repr(item)) if is_data else None
    if isinstance(item, type | FunctionType) and not _is_local(item):
        return item
    if (
        not isinstance(item, list | tuple | dict)
        and not hasattr(item, "__dict__")
        and not dataclasses.is_dataclass(item)
    ) or isinstance(item, ModuleType):
        return memo_key(item)
    if id(item) in seen:
        return "again"
    seen[id(item)] = item
    parts: list[object] = (
        [*item.items()]
        if isinstance(item, dict)
        else [*item]
        if isinstance(item, list | tuple)
        else []
    )
    if isinstance(item, FunctionType):
        return item.__code__, _content(
            [*map(held_by, item.__closure__ or ()), item.__defaults__], seen
        )
    if isinstance(item, type):
        parts = [
            item.__name__,
            item.__bases__,
            [(x, y) for x, y in vars(item).items() if not x.startswith("_") or callable(y)],
        ]
        return str(getattr(item, "_shape", "")), _content(parts, seen)
    if set(map(type, parts)) == {int}:
        return type(item).__name__, tuple(parts)
    parts += [*attributes_of(item).items(), type(item)]
    return tuple([_content(each, seen) for each in parts])


def _is_local(code: object) -> bool:
    """Whether a class or function may have been made by the generator's own code."""
    is_derived = (
        isinstance(code, type)
        and issubclass(code, Aggregate)
        and code.__module__.startswith("hwdsl.")
    )
    return is_derived or "<locals>" in getattr(code, "__qualname__", "")


class _Comparison:
    """Of two modules, field by field. Nodes are compared by their positions."""

    def __init__(self) -> None:
        self._twins: dict[object, object] = {}

    def same(self, a: object, b: object) -> bool:
        if a is b or isinstance(a, ir.Location):
            return True
        if type(a) is not type(b):
            return False
        if isinstance(a, ir.Node) or (isinstance(a, ir.Module) and a in self._twins):
            return self._twins.get(a) is b
        if isinstance(a, ir.Module) and isinstance(b, ir.Module):
            if _sources.get(a) != _sources.get(b) or not self._same_nodes(a.nodes, b.nodes):
                return False
            self._twins[a] = b
        if isinstance(a, ir.Origin) and isinstance(b, ir.Origin):
            origins = [_content([dict(x.arguments), x.held], {}) for x in (a, b)]
            is_remade = _is_local(a.generator) or isinstance(a.generator, Definition)
            return origins[0] == origins[1] and (is_remade or a.generator is b.generator)
        if dataclasses.is_dataclass(a):
            names = [
                each.name
                for each in dataclasses.fields(a)
                if each.name != "nodes" or type(a) is not ir.Module
            ]
            return all(self.same(getattr(a, name), getattr(b, name)) for name in names)
        if isinstance(a, Mapping) and isinstance(b, Mapping):
            return list(a) == list(b) and all(self.same(a[key], b[key]) for key in a)
        if isinstance(a, tuple) and isinstance(b, tuple) and a and type(a[0]) is not int:
            return len(a) == len(b) and all(map(self.same, a, b))
        return a == b

    def _same_nodes(self, old: tuple[ir.Node, ...], new: tuple[ir.Node, ...]) -> bool:
        twins = self._twins
        twins.update(zip(old, new, strict=False))
        return len(old) == len(new) and all(
            (a.op, a.width, a.attr, a.hint) == (b.op, b.width, b.attr, b.hint)
            and tuple([twins[each] for each in a.args]) == b.args
            for a, b in zip(old, new, strict=True)
        )
