"""The plain objects that outlive a call.

A call is run once but stands for every cycle, so a change that a later call would see is state,
which only a register can be. Two kinds of change are harmless: a scratch attribute that is written
before it is read, and a log that only grows and is never read.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from types import CellType, FunctionType, ModuleType
from typing import Any

from hwdsl.ir import Location, here
from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.netlist import Operand
from hwdsl.lang.value import Value, is_constant

from .authors import is_opaque
from .choice import UNBOUND
from .snapshot import Record, Snapshot, contents_of, words_in

USE_A_REGISTER = "To keep a value from one cycle to the next, make it an m.Register in __init__."
_Key = tuple[int, Any]  # the id of an owner, and an attribute or other key of it


class Lasting(Snapshot):
    """`is_rewritten` says of a function whether its reads are reported here."""

    def __init__(self, is_rewritten: Callable[[FunctionType], bool]) -> None:
        super().__init__()
        self._is_rewritten = is_rewritten
        self.variables_read: set[str] = set()
        self._attributes_read: set[str] = set()
        self._objects_read: set[int] = set()
        self._scratch: set[_Key] = set()
        self._handed_over = Snapshot()
        self._logs: set[int] = set()
        self._changed_at: dict[int, Location] = {}
        # New attributes that are spelt much like a register, until something reads them.
        self._like_registers: dict[_Key, tuple[str, Location]] = {}

    def holds(self, owner: Any) -> bool:
        return id(owner) in self.reached or isinstance(owner, ModuleType | type)

    def is_scratch(self, owner: Any, key: Any) -> bool:
        return (id(owner), key) in self._scratch

    def note_read(self, value: Any) -> None:
        if id(value) in self.records:
            self._objects_read.add(id(value))

    def note_attribute_read(self, owner: Any, name: str) -> None:
        if self.holds(owner):
            self._like_registers.pop((id(owner), name), None)
            if not self.is_scratch(owner, name):
                self._attributes_read.add(name)

    def note_handed_over(self, owner: Any) -> None:
        """Code that is not watched may read all of `owner`, and all that it reaches."""
        if id(owner) in self.reached:
            for record in self._handed_over.add(("", owner)):
                self._objects_read.add(id(record.owner))
                if isinstance(record.contents, dict) and not isinstance(
                    record.owner, type | FunctionType
                ):
                    for name in record.contents:
                        self.note_attribute_read(record.owner, name)

    def note_use(self, owner: Any, is_receiver: bool) -> None:
        """`owner` goes to code that may change it: to a method of its own, if `is_receiver`."""
        if id(owner) in self.records:
            self._changed_at[id(owner)] = here()
            if is_receiver:
                self._logs.add(id(owner))

    def note_spelling(self, owner: Any, name: str, registers: list[str]) -> None:
        import difflib

        for nearest in difflib.get_close_matches(name, registers, n=1, cutoff=0.65):
            self._like_registers[id(owner), name] = (nearest, here())

    def first_store(self, owner: Any, key: Any, name: str, is_variable: bool) -> None:
        """An unconditional store. It makes a scratch slot, unless the old value has been read."""
        if not is_variable and isinstance(owner, dict | list):
            self.note_use(owner, is_receiver=False)  # judged at the end, with what methods change
            return
        word = name if is_variable else key
        if word in (self.variables_read if is_variable else self._attributes_read):
            raise would_be_state(name, here())
        if self._unwatched_code_names(word):
            raise would_be_state(name, here())
        self._scratch.add((id(owner), key))

    def _unwatched_code_names(self, word: str) -> bool:
        return any(
            isinstance(function := record.owner, FunctionType)
            and not is_opaque(function)
            and function.__name__ != "__init__"
            and not self._is_rewritten(function)
            and word in words_in(function.__code__)
            for record in self.records.values()
        )

    def check_spelling(self) -> None:
        for (_, name), (register, place) in self._like_registers.items():
            what = f"{name} is a plain attribute, and not a register"
            raise ControlFlowError(what, f"Did you mean {register!r}?", [place])

    def check(self, fallback: Location) -> None:
        """After the call: refuses every change that the next call would see."""
        self.check_spelling()
        for record in self.records.values():
            name = self._state_in(record) if record.changed() else None
            if name:
                raise would_be_state(name, self._changed_at.get(id(record.owner), fallback))

    def _state_in(self, record: Record) -> str | None:
        owner, before, after = record.owner, record.contents, contents_of(record.owner)
        if not isinstance(after, dict) or isinstance(owner, dict):
            is_log = id(owner) in self._logs - self._objects_read and record.only_grew()
            return None if is_log and not self._unwatched_code_names(record.name) else record.name
        for key in before | after:
            value = after.get(key, UNBOUND)
            if value is before.get(key, UNBOUND) or self.is_scratch(record.holder, key):
                continue
            declared = None if isinstance(owner, CellType) else getattr(type(owner), key, None)
            if not isinstance(declared, functools.cached_property) or holds_signal(value):
                return key or record.name
        return None


def holds_signal(value: Any) -> bool:
    reach = Snapshot()
    reach.add(("", value))
    return any(
        not is_constant(each) or each._register is not None
        if isinstance(each, Value)
        else isinstance(each, Operand)
        for each in reach.reached.values()
    )


def would_be_state(name: str, place: Location) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is changed in one call and read in the next, but is a plain Python object",
        USE_A_REGISTER,
        [place],
    )
