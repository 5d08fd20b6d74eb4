"""What a machine's variables hold across a `yield`: a form, and the numbers and values in it.

The form is all that is Python: which objects there are, of which classes and lengths, and which
names share them. It is part of the state. The numbers and values may need registers.
"""

from __future__ import annotations

import enum
import functools
from collections import OrderedDict, deque
from collections.abc import Hashable, Mapping
from dataclasses import dataclass, field
from types import (
    BuiltinFunctionType,
    CellType,
    CodeType,
    FunctionType,
    MethodType,
    ModuleType,
    SimpleNamespace,
)
from typing import Any

from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.lang.instance import Instance
from hwdsl.lang.integers import Integer, IntSignal, is_bool, limits_of
from hwdsl.lang.memo_key import memo_key
from hwdsl.lang.value import Value, describe

from ..choice import UNBOUND, Choice, Missing
from ..foreign import is_array
from ..heap import ATOMS, is_built_in
from ..libraries import is_immutable
from ..runtime import Runtime
from ..sources import Kept, read_from

Datum = Integer | Value
_MUTABLE = (list, deque, dict, OrderedDict, object, SimpleNamespace)
_LONGEST_TUPLE = 64  # a longer one of ints is taken as a constant table


@dataclass(frozen=True)
class Constant:
    key: Hashable
    value: object = field(compare=False)


@dataclass(frozen=True)
class Number:
    """The datum at `index`. `kind` is a hardware type, or else says what sort of int it is."""

    index: int
    kind: object


@dataclass(frozen=True)
class Made:
    """An object that cannot change. A function or a partial has a `number` for its identity."""

    kind: type
    parts: tuple[Form, ...]
    number: int | None = None


@dataclass(frozen=True)
class Mutable:
    """`number` is its identity. Its later mentions have no entries."""

    number: int
    kind: type
    maxlen: int | None = None
    entries: tuple[tuple[Constant, Form], ...] = ()


@dataclass(frozen=True)
class Variable:
    """The cell of a variable of a waiting function, as a closure holds it."""

    depth: int
    name: str


Form = Constant | Number | Made | Mutable | Variable


class UndecidedError(Exception):
    """The form depends on which option `choice` has."""

    def __init__(self, choice: Choice) -> None:
        self.choice = choice


def same(item: object) -> Constant:
    return Constant(id(item), item)


class Saver:
    """`picks` has the option taken for each choice, by id. `cells` has the waiting variables'."""

    def __init__(
        self, runtime: Runtime, picks: Mapping[int, object], cells: Mapping[int, Variable]
    ) -> None:
        self._runtime, self._heap, self._picks, self._cells = runtime, runtime.heap, picks, cells
        self.data: list[Datum] = []
        self.names: list[str] = []
        # Of the variable that is being saved: whether a loop holds it, or a sub-protocol does.
        self.is_alias = self.is_argument = False
        self.register_holders: list[object] = []
        self._numbers: dict[int, int] = {}

    def decided(self, value: object, name: str) -> object:
        if type(value) is Choice:
            if id(value) not in self._picks:
                raise UndecidedError(value)
            choice, value = value, self._picks[id(value)]
            if isinstance(value, Missing) and value is not UNBOUND:
                raise value.error(name, choice._loc)
        return value

    def form(self, value: object, name: str) -> Form:
        value = self.decided(value, name)
        kind, record = type(value), self._heap.records.get(id(value))
        if isinstance(value, Value | IntSignal) or kind in (int, bool):
            return self._number(value, name)  # type: ignore[arg-type]
        if isinstance(value, tuple) and not getattr(value, "__dict__", None):
            items = tuple(tuple.__iter__(value))
            if len(items) > _LONGEST_TUPLE and set(map(type, items)) == {int}:
                return Constant(memo_key(value), value)
            labels = getattr(kind, "_fields", range(len(items)))
            if kind.__module__.startswith("hwdsl."):
                return Made(kind, tuple(self.form(each, name) for each in items))
            return Made(kind, tuple(map(self.form, items, (f"{name}_{x}" for x in labels))))
        if isinstance(value, MethodType):
            return Made(kind, (self.form(value.__func__, name), self.form(value.__self__, name)))
        if isinstance(value, BuiltinFunctionType):
            if isinstance(value.__self__, ModuleType | None):
                return same(value)
            return Made(kind, (self.form(value.__self__, name), self.form(value.__name__, name)))
        if record and not record.is_lasting:
            return self._new(value, name)
        if kind in ATOMS or value is UNBOUND or (is_immutable(value) and not kind.__dictoffset__):
            return same(value) if value is UNBOUND else Constant(memo_key(value), value)
        if isinstance(value, Instance) and value._made_under is not None:
            raise _cannot_keep(name, value)
        is_named = isinstance(value, type | ModuleType | FunctionType | enum.Enum)
        may_last = isinstance(value, (*_MUTABLE[:3], set, SimpleNamespace, functools.partial))
        if is_built_in(kind) and not (is_named or may_last or is_array(value)):
            raise _cannot_keep(name, value)
        if not is_named and self._runtime.registers.layout(value):
            self.register_holders.append(value)
        return same(value)

    def _number(self, value: Datum, name: str) -> Number:
        kind: object = type(value)
        if not isinstance(value, Value):
            kind = (is_bool(value), getattr(value, "may_be_bool", False), limits_of(value))
        else:
            value = self._checked(value, name)
        self.data.append(value)
        self.names.append(name)
        return Number(len(self.data) - 1, kind)

    def _checked(self, value: Value, name: str) -> Value:
        if self.is_argument and any(leaf._sink for leaf in value._leaves()):
            raise ControlFlowError(
                f"{name} is a port that can be driven, and would be kept as a value",
                "Reach it through self in each cycle, as self.io.x.",
            )
        if getattr(value, "_format_varies", False):
            what = f"the format of {name} depends on the path taken, and it is kept"
            raise KindError(what, "Name one first, with .to(T).")
        if not self.is_alias:
            return value
        if value._register is None:
            return read_from(value, Kept())
        return self._runtime.aliases.as_loop_variable(value, name)

    def _new(self, value: Any, name: str) -> Form:
        """An object that the machine has made."""
        kind, heap = type(value), self._heap
        if id(value) in self._numbers:
            return Mutable(self._numbers[id(value)], kind)
        number = self._numbers[id(value)] = len(self._numbers)
        if kind is FunctionType and not vars(value) and not value.__kwdefaults__:
            cells = tuple(self._cell(each, name) for each in value.__closure__ or ())
            code, defaults = value.__code__, self.form(value.__defaults__, name)
            fixed = (Constant(code, code), same(value.__globals__))
            return Made(kind, (*fixed, defaults, *cells), number)
        if kind is functools.partial and not vars(value):
            parts = (value.func, value.args, tuple(value.keywords.items()))
            return Made(kind, tuple(self.form(each, name) for each in parts), number)
        base = next(filter(is_built_in, kind.__mro__))
        is_container = isinstance(value, list | deque | dict)
        has_slots = any(vars(each).get("__slots__") for each in kind.__mro__)
        if base not in _MUTABLE or (
            is_container and (has_slots or getattr(value, "__dict__", None))
        ):
            raise _cannot_keep(name, value)
        if self._runtime.registers.copies.is_tied_to_registers(value):
            raise ControlFlowError(
                f"{name} is kept across this yield, and has been assigned to registers",
                "Keep a copy, or read the registers again.",
            )
        if is_container:
            heap.read_all(value)
        elif attributes := heap.attributes(value):
            self._numbers[id(attributes.owner)] = -1  # see `Restorer`
        held = [(key, self.decided(x.get(), name)) for key, x in heap.slots_of(value).items()]
        held = [(key, each) for key, each in held if each is not UNBOUND]
        if isinstance(value, list | deque):
            held = list(enumerate(each for _, each in held))
        entries = tuple(
            (self._key(key, name), self.form(each, f"{name}_{key}")) for key, each in held
        )
        return Mutable(
            number, kind, getattr(value, "maxlen", None) if is_container else None, entries
        )

    def _key(self, key: object, name: str) -> Constant:
        parts = key if type(key) is tuple else [key]
        if not all(type(x) in ATOMS or isinstance(x, Value | enum.Enum | type) for x in parts):
            raise _cannot_keep(f"a key of {name}", key)
        return Constant(memo_key(key), key)

    def _cell(self, cell: CellType, name: str) -> Form:
        if id(cell) in self._cells:
            return self._cells[id(cell)]
        slot = self._heap.cell(cell)
        if slot.record.is_lasting:
            return Constant(id(slot.original), cell)
        if id(cell) in self._numbers:
            return Mutable(self._numbers[id(cell)], CellType)
        number = self._numbers[id(cell)] = len(self._numbers)
        return Mutable(number, CellType, None, ((same(None), self.form(slot.get(), name)),))


def _cannot_keep(name: str, value: object) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is used after this yield, and holds {describe(value)}, which cannot be kept",
        "Make it again after the yield, or keep its values in a list.",
    )


class Restorer:
    """Makes the objects anew for a cycle. `cells` gains each waiting function's as it resumes."""

    def __init__(self, runtime: Runtime, data: list[Datum]) -> None:
        self._heap, self._data = runtime.heap, data
        self.cells: list[Mapping[str, CellType]] = []
        self._objects: dict[int, object] = {}

    def value(self, form: Form) -> Any:
        match form:
            case Constant():
                return form.value
            case Number():
                return self._data[form.index]
            case Variable() if form.depth < len(self.cells):
                return self.cells[form.depth][form.name]
            case Made():
                made = self._made(form.kind, [self.value(each) for each in form.parts])
                return made if form.number is None else self._objects.setdefault(form.number, made)
            case Mutable() if form.number in self._objects:
                return self._objects[form.number]
            case Mutable() if form.number >= 0 and form.kind not in (
                FunctionType,
                functools.partial,
            ):
                return self._mutable(form)
        raise ControlFlowError(
            "a closure from a function that this one called, or an object's __dict__, cannot be "
            "kept across a yield"
        )

    def _made(self, kind: type, parts: list[Any]) -> object:
        if issubclass(kind, tuple):
            return tuple.__new__(kind, parts)
        if kind is MethodType:
            return MethodType(*parts)
        if kind is BuiltinFunctionType:
            return getattr(*parts)
        made: object
        if kind is FunctionType:
            code: CodeType = parts[0]
            made = FunctionType(code, parts[1], None, parts[2], tuple(parts[3:]))
        else:
            made = functools.partial(parts[0], *parts[1], **dict(parts[2]))
            self._heap.born(made.keywords)
        self._heap.born(made)
        return made

    def _mutable(self, form: Mutable) -> object:
        heap = self._heap
        base: Any = next(filter(is_built_in, form.kind.__mro__))
        made = self._objects[form.number] = base.__new__(form.kind)
        if base is deque:
            deque.__init__(made, (), form.maxlen)
        heap.born(made)
        members = {} if base is not object else heap.slots_of(made)
        for key, part in form.entries:
            holder = heap.attributes(made) if base in (object, SimpleNamespace) else None
            slot = members.get(key.value) or heap.slot(holder or heap.record(made), key.value)
            slot.set(self.value(part))
        return made
