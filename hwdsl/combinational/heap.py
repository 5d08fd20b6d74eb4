"""Decides what a change to a Python object means for the circuit.

Under a signal, a change is merged, if it only replaces what an attribute or item holds, and else
refused. An object that no other path can see is free to change.
"""

from __future__ import annotations

import gc
from collections import deque
from collections.abc import Callable, Iterator
from types import BuiltinMethodType, CellType, FunctionType, GeneratorType
from typing import Any

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.netlist import Operand
from hwdsl.lang.paths import Target
from hwdsl.lang.value import Value

from .authors import is_opaque
from .blind_tests import BlindTests
from .choice import UNBOUND, Branching, Choice
from .homes import Homes
from .lasting import USE_A_REGISTER, Lasting, would_be_state
from .slots import PythonSlot
from .snapshot import Record, Snapshot, contents_of, data_in

_BEFORE_THE_CALL = -1
_CONTAINERS = (list, dict, set, deque)


class Heap:
    def __init__(self, branching: Branching, is_rewritten: Callable[[FunctionType], bool]) -> None:
        self.branching, self.paths = branching, branching.paths
        self.lasting = Lasting(is_rewritten)
        self.homes = Homes(self)
        self.blind_tests = BlindTests(self.lasting, branching)
        # These keep their objects alive, so that no id is used twice.
        self._births: dict[int, tuple[int, Any]] = {}
        self._spent: dict[int, tuple[Location, Any]] = {}
        self._escaped: dict[int, Any] = {}  # handed to code that may have kept it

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

    def seen(self, value: Any) -> Any:
        """Every value that rewritten code loads passes through here."""
        self.lasting.note_read(value)
        self.homes.check_current(value)
        self.check_iterator(value)
        return value

    def is_private(self, owner: Any) -> bool:
        """Whether no other path can ever see `owner`, so that this one may change it freely."""
        birth = self._birth(owner)
        return all(
            birth >= region.since
            or (
                id(owner) not in self._escaped
                and isinstance(region, Target)
                and _left_behind(region, birth)
            )
            for region in self.paths.guarded()
        )

    def store(self, slot: PythonSlot, value: Any, name: str, is_global: bool = False) -> None:
        """An assignment by the user's code. `name` is how the code spells the slot."""
        if self.homes.store(slot, value):
            return
        owner, old, lasting = slot.owner, slot.get(), self.lasting
        if (is_global or lasting.holds(owner)) and not lasting.is_scratch(owner, slot.key):
            # The second is a list of registers that happens to have none.
            if value is old or (type(value) is type(old) is list and not value and not old):
                return
            if isinstance(slot.key, str) and old is UNBOUND:
                lasting.note_spelling(owner, slot.key, self.homes.names_in(owner))
            self.homes.check_replaceable(old, name)
            if self.paths.conditional:
                lasting.check_spelling()
                raise _changed_under_signal(name)
            lasting.first_store(owner, slot.key, name, is_global or isinstance(owner, CellType))
        elif isinstance(owner, dict) and (value is UNBOUND) != (old is UNBOUND):
            if not self.is_private(owner):
                raise _changed_under_signal(f"the set of keys of {name}")
        self.write(slot, value)

    def write(self, slot: PythonSlot, value: Any) -> None:
        self.paths.touch(slot)
        slot.set(value)

    def call(self, function: Callable[..., Any], args: Any, kwargs: Any, *also: Any) -> Any:
        """Calls code that was not rewritten, and merges or refuses what it changes.

        `also` is whatever else the call runs or changes, such as an operator's method.
        """
        receiver = getattr(function, "__self__", None)
        operands = (receiver, *args, *kwargs.values())
        is_method = isinstance(function, BuiltinMethodType) and isinstance(receiver, _CONTAINERS)
        for operand in operands:
            self.check_iterator(operand)
            if is_method or operand is receiver or not is_opaque(function):
                self.lasting.note_use(operand, is_receiver=is_method and operand is receiver)
            if operand is not receiver:
                self.lasting.note_handed_over(operand)
            if operand is not receiver and id(operand) in self._births:
                if is_method or not is_opaque(function):
                    self._escaped[id(operand)] = operand
        code = [getattr(each, "__func__", each) for each in (function, *also)]
        is_users = not is_method and any(callable(each) and not is_opaque(each) for each in code)
        if not is_method:
            self.blind_tests.check(code, (function, *operands))
        before = Snapshot()
        if (
            self.paths.conditional
            or any(map(self.homes.concern, operands))
            or (is_users and self.homes.are_within(function, *operands))
        ):
            before.add(*(("an object", each) for each in (function, *operands, *also)))
        result = function(*args, **kwargs)
        for record in before.records.values():
            if record.changed():
                self._take_change(record)
        # Outside all conditions, anything is as good as made now.
        if id(result) not in before.reached:
            for made in data_in(result) if self.paths.conditional else [result]:
                if not isinstance(made, Value | Operand | int | str | Choice | None):
                    if id(made) not in before.reached:
                        self.note_birth(made)
        return result

    def _take_change(self, record: Record) -> None:
        owner = record.owner
        self.homes.check_unshared(owner)
        if self.is_private(owner) and not self.homes.holds_registers(owner):
            return
        known = self.lasting.records.get(id(owner))
        name = known.name if known else f"a {type(owner).__name__}"
        keys, after = record.changed_keys(), contents_of(owner)
        if keys is None:
            if self.paths.conditional:
                raise _changed_under_signal(name)
            self.homes.settle(owner)
            return
        slots = [self.slot(record.holder, key) for key in keys]
        for slot in slots:
            slot.set(record.contents[slot.key])
        for slot in slots:
            is_named = isinstance(slot.key, str) and not isinstance(owner, dict)
            is_global = isinstance(owner, FunctionType)
            self.store(slot, after[slot.key], slot.key if is_named else name, is_global)

    def check_iterator(self, candidate: Any) -> None:
        """Using an iterator changes it, in a way that cannot be seen or merged."""
        if not hasattr(type(candidate), "__next__") or hasattr(candidate, "write"):
            return
        if id(candidate) in self.lasting.reached:
            raise would_be_state("an iterator", here())
        if id(candidate) in self._spent:
            raise ControlFlowError(
                "how far this iterator has got depends on a signal",
                "Make a new one, or index a list.",
                [here(), self._spent[id(candidate)][0]],
            )
        if not self.is_private(candidate):
            raise _changed_under_signal("an iterator")

    def note_spent(self, iterable: Any) -> None:
        """A signal has decided where the use of `iterable` stopped."""
        pending = [iterable]
        while pending:  # with the iterators that it draws on, as zip and a comprehension do
            each = pending.pop()
            if hasattr(type(each), "__next__") and id(each) not in self._spent:
                self._spent[id(each)] = (here(), each)
                for part in gc.get_referents(each):
                    pending += part if type(part) is tuple else [part]

    def watched(self, iterable: Any) -> Any:
        """The body of a generator function is not rewritten, so each of its steps is a call."""
        if not isinstance(iterable, GeneratorType) or iterable.gi_code.co_name == "<genexpr>":
            return iterable
        return self._steps(iterable)

    def _steps(self, generator: Iterator[Any]) -> Iterator[Any]:
        end = object()
        while (item := self.call(lambda: next(generator, end), (), {}, generator)) is not end:
            yield item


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
        f"Use a variable, or assign to an item that a local list already has. {USE_A_REGISTER}",
    )
