"""Decides what a change to a Python object means for the circuit.

A call is run once but stands for every cycle. So a change under a signal must be merged or refused,
and a change that a later call would see is state, which only a register can be.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from types import CellType, FunctionType, ModuleType
from typing import Any

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.netlist import Operand
from hwdsl.lang.paths import Target
from hwdsl.lang.value import Value

from .choice import UNBOUND, Branching, Choice
from .homes import Homes
from .slots import PythonSlot
from .snapshot import Record, Snapshot, contents_of

_BEFORE_THE_CALL = -1
_USE_A_REGISTER = "To keep a value from one cycle to the next, make it an m.Register in __init__."


class Heap:
    def __init__(self, branching: Branching) -> None:
        self.branching, self.paths = branching, branching.paths
        self.lasting = Snapshot()  # what outlives the call
        self.homes = Homes(self)
        self.names_read: set[str] = set()
        self._attributes_read: set[tuple[int, str]] = set()
        self._scratch: set[PythonSlot] = set()  # lasting, but written before any read
        # New attributes that are spelt much like a register, until something reads them.
        self._like_registers: dict[PythonSlot, tuple[str, Location]] = {}
        self._births: dict[int, tuple[int, Any]] = {}
        self._changed_at: dict[int, Location] = {}
        self._spent: dict[int, tuple[Location, Any]] = {}

    def watch(self, name: str, root: Any) -> None:
        self.homes.move_in(self.lasting.add((name, root)))

    def note_birth(self, made: Any) -> None:
        if id(made) not in self.lasting.reached:
            self._births.setdefault(id(made), (self.paths.time, made))

    def is_known(self, owner: Any) -> bool:
        return id(owner) in self._births or id(owner) in self.lasting.reached

    def _birth(self, owner: Any) -> int:
        return self._births.get(id(owner), (_BEFORE_THE_CALL,))[0]

    def slot(self, owner: Any, key: Any) -> PythonSlot:
        return PythonSlot(self.branching, owner, key, self._birth(owner))

    def note_attribute_read(self, owner: Any, name: str) -> None:
        if id(owner) in self.lasting.records or isinstance(owner, ModuleType):
            slot = self.slot(owner, name)
            self._like_registers.pop(slot, None)
            if slot not in self._scratch:
                self.names_read.add(name)
                self._attributes_read.add((id(owner), name))

    def is_private(self, owner: Any) -> bool:
        """Whether no other path can ever see `owner`, so that this one may change it freely."""
        birth = self._birth(owner)
        return all(
            birth >= region.since or (isinstance(region, Target) and _left_behind(region, birth))
            for region in self.paths.guarded()
        )

    def store(self, slot: PythonSlot, value: Any, name: str, lasts: bool | None = None) -> None:
        """An assignment by the user's code. `name` is how the code spells the slot."""
        if self.homes.store(slot, value):
            return
        owner = slot.owner
        if lasts is None:
            lasts = id(owner) in self.lasting.records or isinstance(owner, ModuleType | type)
        if lasts and type(value) is type(slot.get()) is list and not value and not slot.get():
            return  # a list of registers that happens to have none
        if lasts and slot not in self._scratch and value is not slot.get():
            self._first_lasting_store(
                slot, name, is_variable=name == slot.key and isinstance(owner, dict)
            )
        elif isinstance(owner, dict) and (value is UNBOUND) != (slot.get() is UNBOUND):
            if not self.is_private(owner):
                raise _changed_under_signal(f"the set of keys of {name}")
        self.write(slot, value)

    def write(self, slot: PythonSlot, value: Any) -> None:
        self.paths.touch(slot)
        slot.set(value)

    def _first_lasting_store(self, slot: PythonSlot, name: str, is_variable: bool) -> None:
        owner = slot.owner
        if isinstance(slot.key, str) and slot.get() is UNBOUND:
            import difflib

            for nearest in difflib.get_close_matches(slot.key, self.homes.names_in(owner), 1, 0.8):
                self._like_registers[slot] = (nearest, here())
        if self.paths.conditional:
            self._check_spelling()
            raise _changed_under_signal(name)
        if is_variable or isinstance(owner, CellType):
            seen = name in self.names_read
        elif isinstance(owner, dict | list):
            self._changed_at[id(owner)] = here()
            return  # judged at the end, with the changes that methods make
        else:
            seen = (id(owner), slot.key) in self._attributes_read
        if seen:
            raise _would_be_state(name, here())
        self._scratch.add(slot)

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any, *also: Any) -> Any:
        """Calls code that was not rewritten, and merges or refuses what it changes."""
        receiver = getattr(function, "__self__", None)
        operands = (receiver, *args, *kwargs.values())
        for operand in operands:
            self.check_iterator(operand)
            if id(operand) in self.lasting.records:
                self._changed_at[id(operand)] = here()
        if not self.paths.conditional and not any(map(self.homes.holds_registers, operands)):
            result = function(*args, **kwargs)
            self._note_result(result)
            return result
        before = Snapshot()
        before.add(*(("an object", each) for each in (function, *operands, *also)))
        result = function(*args, **kwargs)
        for record in before.records.values():
            if record.changed():
                self._take_change(record)
        if id(result) not in before.reached:
            self._note_result(result)
        return result

    def _note_result(self, result: Any) -> None:
        """Anything that existed before any condition began is as good as made now."""
        if not isinstance(result, Value | Operand | int | str | Choice | None):
            self.note_birth(result)

    def _take_change(self, record: Record) -> None:
        owner = record.owner
        if self.is_private(owner) and not self.homes.holds_registers(owner):
            return
        name = (
            self.lasting.records[id(owner)].name
            if id(owner) in self.lasting.records
            else f"a {type(owner).__name__}"
        )
        keys = record.changed_keys()
        if keys is None:
            if self.paths.conditional:
                raise _changed_under_signal(name)
            self.homes.settle(owner)
            return
        changes = [(self.slot(owner, key), contents_of(owner)[key]) for key in keys]
        for slot, _ in changes:
            slot.set(record.contents[slot.key])
        for slot, value in changes:
            is_global = isinstance(owner, FunctionType)
            self.store(
                slot,
                value,
                slot.key if isinstance(slot.key, str) and not isinstance(owner, dict) else name,
                is_global or None,
            )

    def check_iterator(self, candidate: Any) -> None:
        """Using an iterator changes it, in a way that cannot be seen or merged."""
        if not isinstance(candidate, Iterator):
            return
        if id(candidate) in self.lasting.reached:
            raise _would_be_state("an iterator", here())
        if id(candidate) in self._spent:
            raise ControlFlowError(
                "how far this iterator has got depends on a signal",
                "Make a new one, or index a list.",
                [here(), self._spent[id(candidate)][0]],
            )
        if not self.is_private(candidate):
            raise _changed_under_signal("an iterator")

    def note_spent(self, iterator: Any) -> None:
        self._spent[id(iterator)] = (here(), iterator)

    def _check_spelling(self) -> None:
        for slot, (register, place) in self._like_registers.items():
            raise ControlFlowError(
                f"{slot.key} is a plain attribute, and not a register",
                f"Did you mean {register!r}?",
                [place],
            )

    def check_lasting(self, fallback: Location) -> None:
        """After the call: refuses every change that the next call would see."""
        self._check_spelling()
        for record in self.lasting.records.values():
            if not record.changed():
                continue
            owner, after = record.owner, contents_of(record.owner)
            name = record.name
            if isinstance(after, dict) and not isinstance(owner, dict):
                changed = (
                    key
                    for key, old in record.contents.items()
                    if after.get(key, UNBOUND) is not old
                )
                unexplained = [key for key in changed if self.slot(owner, key) not in self._scratch]
                if not unexplained:
                    continue
                name = unexplained[0] or name
            elif record.only_grew() and name not in self.names_read:
                continue
            raise _would_be_state(name, self._changed_at.get(id(owner), fallback))


def _left_behind(function: Target, birth: int) -> bool:
    """Whether an object made in a function is unknown to all the paths that have returned."""
    return (
        bool(function.unmerged)
        and birth >= function.opened
        and all(_is_plain((each.result, *each.values.values())) for each in function.outcomes)
    )


def _is_plain(value: Any) -> bool:
    if isinstance(value, tuple):
        return all(map(_is_plain, value))
    return isinstance(value, Value | Operand | int | str | Node | None)


def _changed_under_signal(name: str) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is changed under a condition on a signal, and is a plain Python object",
        f"Use a variable, or assign to an item that a local list already has. {_USE_A_REGISTER}",
    )


def _would_be_state(name: str, place: Location) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is changed in one call and read in the next, but is a plain Python object",
        _USE_A_REGISTER,
        [place],
    )
