"""A circuit that is built again whenever it may have changed, and kept while it has not.

No key can cover all that Python code may read. So each outermost build runs a generator again, and
goes on with the circuit that it had if the new one is the same.
"""

from __future__ import annotations

import dataclasses
from collections.abc import Callable, Hashable, Iterable, Mapping
from pathlib import Path
from weakref import WeakKeyDictionary, WeakSet

from hwdsl import ir

from .context import scope_if_any
from .definition import Definition
from .memo_key import memo_key, surroundings

_DATA = (int, float, str, bytes, list, tuple, dict, type(None))
_sources: WeakKeyDictionary[ir.Module, Hashable] = WeakKeyDictionary()


class Memo:
    def __init__(self) -> None:
        self.circuit: Definition | None = None
        self.circuits: WeakSet[Definition] = WeakSet()  # with the older ones that are still in use
        self._build: object = None
        self._surroundings: Hashable = None

    def current(
        self, code: Iterable[object], build: Callable[[], Definition], is_traced: bool = False
    ) -> Definition:
        """Inside one build it is enough that what `code` names is unchanged. If all of the code
        `is_traced`, and has read nothing else, that is enough outside any build too."""
        scope, known = scope_if_any(), self.circuit
        if known and (
            scope.build is self._build
            if scope
            else is_traced and not known._footprint.reads_outside
        ):
            if surroundings(code) == self._surroundings:
                return known
        made = build()
        for module in ir.hierarchy(made._module_) if "_module_" in vars(made) else ():
            if module.foreign and module not in _sources:
                _sources[module] = tuple(map(_contents, module.foreign.sources))
        self.circuit = next((old for old in self.circuits if _are_same(old, made)), made)
        self.circuits.add(self.circuit)
        self._build = scope and scope.build
        self._surroundings = surroundings(code) if scope or is_traced else None
        return self.circuit


def _contents(file: str) -> int | None:
    return hash(Path(file).read_bytes()) if Path(file).is_file() else None


def _are_same(old: Definition, new: Definition) -> bool:
    def described(circuit: Definition) -> Hashable:
        attributes = getattr(circuit._owner, "__dict__", {}).items()
        data = [(name, each) for name, each in attributes if _is_data(each)]
        calls = (circuit._call_inputs, circuit._call_outputs, dict(circuit._defaults))
        return memo_key([data, calls, list(circuit._declared)])

    pairs = zip(old._declared.values(), new._declared.values(), strict=False)
    return (
        described(old) == described(new)
        and all(_is_same_class(getattr(a, "T", a), getattr(b, "T", b)) for a, b in pairs)
        and _is_same_class(old._result_class, new._result_class)
        and _Comparison().same(old._module_, new._module_)
    )


def _is_data(item: object) -> bool:
    if isinstance(item, list | tuple | dict):
        return all(map(_is_data, item.values() if isinstance(item, dict) else item))
    return isinstance(item, _DATA) or getattr(getattr(item, "dtype", None), "hasobject", 1) is False


def _is_same_class(a: object, b: object) -> bool:
    """One that the generator itself defines is another object each time."""
    if a is b or (isinstance(a, Definition) and isinstance(b, Definition)):
        return True
    names = [getattr(each, "__qualname__", None) for each in (a, b)]
    is_local = "<locals>" in str(names[0]) or str(getattr(a, "__module__", "")).startswith("hwdsl")
    return names[0] == names[1] and is_local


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
            are_equal = all(
                memo_key(x) == memo_key(y) or not _is_data(x)
                for x, y in zip(a.arguments.values(), b.arguments.values(), strict=False)
            )
            return are_equal and a.held == b.held and _is_same_class(a.generator, b.generator)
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
