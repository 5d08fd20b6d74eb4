"""Registers as Python variables.

For the length of a call, each attribute, item or closure variable that holds a register holds its
value instead. Python's own rules then give the meaning of reads after writes, swaps, slices and
aliases. What the homes hold when the call ends is what the registers take at the clock edge.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

from hwdsl.ir import Location, Node, Op, here
from hwdsl.ir.errors import ControlFlowError, HardwareError, KindError, WidthError, WiringError
from hwdsl.lang.aggregates import Aggregate
from hwdsl.lang.bits import Bits
from hwdsl.lang.instance import Instance
from hwdsl.lang.select import rebuilt
from hwdsl.lang.value import Leaf, Value, convert, describe

from .choice import UNBOUND
from .slots import PythonSlot
from .snapshot import Record, data_in

if TYPE_CHECKING:
    from .heap import Heap

_CONTAINERS = (list, tuple, deque, dict)
_Path = tuple[PythonSlot, tuple[Any, ...]]


class Variable(Instance):
    """An instance that can be read and assigned like a variable: a register."""

    def _note_assignment(self) -> None:
        """The running path has assigned to it."""
        raise NotImplementedError

    def _take(self, value: Value, place: Location | None) -> None:
        """Makes `value` the next state."""
        raise NotImplementedError


def _entries(container: Any) -> Iterable[tuple[Any, Any]]:
    return container.items() if isinstance(container, dict) else enumerate(container)


class _Layout:
    """Where the registers are in a container."""

    def __init__(self, original: Any, parts: dict[Any, Any]) -> None:
        self.original, self.parts = original, parts
        self.keys = [key for key, _ in _entries(original)]


class Homes:
    def __init__(self, heap: Heap) -> None:
        self._heap, self._branching = heap, heap.branching
        self._layouts: dict[int, _Layout | None] = {}  # by the id of a container
        self._kept: list[Any] = []
        self._contents: dict[PythonSlot, Variable | _Layout] = {}
        self._originals: dict[PythonSlot, Any] = {}
        self._paths: dict[int, tuple[Variable, list[_Path]]] = {}
        self._owners: set[int] = set()
        self._without_registers: set[int] = set()
        self._resized_at: Location | None = None
        # Containers whose values went into registers: on which path, and at which line.
        self._assigned: dict[int, list[tuple[Node, Location, Any]]] = {}
        self._sources: dict[int, Any] = {}  # for the container that took their place
        self._outdated: dict[int, list[tuple[Node, Location]]] = {}  # by a write to that one
        self._written_at: dict[int, Location] = {}

    def move_in(self, records: list[Record]) -> None:
        found = [
            (record.holder, key, item, content)
            for record in records
            if isinstance(record.contents, dict | list)
            for key, item in _entries(record.contents)
            if (content := self._content(item)) is not None
        ]
        for owner, key, item, content in found:
            slot = self._heap.slot(owner, key)
            if slot in self._contents:
                continue
            self._contents[slot], self._originals[slot] = content, item
            self._owners.add(id(owner))
            slot.set(self._as_values(item))
            if not isinstance(owner, _CONTAINERS):
                for register, keys in _registers_in(content):
                    self._paths.setdefault(id(register), (register, []))[1].append((slot, keys))

    def _content(self, item: Any) -> Variable | _Layout | None:
        if isinstance(item, Variable):
            return item if item._scope is self._branching.scope else None
        if not isinstance(item, _CONTAINERS):
            return None
        if id(item) not in self._layouts:
            self._layouts[id(item)] = None  # until known, in case it contains itself
            self._kept.append(item)
            parts = {
                key: content
                for key, part in _entries(item)
                if (content := self._content(part)) is not None
            }
            registers = [id(part) for part in parts.values()]
            if len(set(registers)) < len(registers):
                repeated = next(each for each in parts.values() if registers.count(id(each)) > 1)
                raise WiringError(
                    f"one register stands more than once in a {type(item).__name__}",
                    "[r] * n repeats one object. Write [m.Register(T)() for _ in range(n)].",
                    [next(_registers_in(repeated))[0]._loc],
                )
            self._layouts[id(item)] = _Layout(item, parts) if parts else None
        return self._layouts[id(item)]

    def _as_values(self, item: Any) -> Any:
        if isinstance(item, Variable):
            return _tagged(item.O, item)
        return rebuilt(item, map(self._as_values, item)) if isinstance(item, tuple) else item

    def holds_registers(self, container: Any) -> bool:
        return id(container) in self._owners or self._layouts.get(id(container)) is not None

    def concern(self, operand: Any) -> bool:
        """Whether a change to this object would matter here."""
        return self.holds_registers(operand) or id(operand) in self._assigned

    def are_within(self, *roots: Any) -> bool:
        """Whether these objects hold registers, however deep among their parts and closures."""
        return bool(self._owners) and any(map(self._are_within, roots))

    def _are_within(self, root: Any) -> bool:
        if id(root) in self._without_registers:
            return False
        found = any(map(self.holds_registers, data_in(root)))
        if not found and id(root) in self._heap.lasting.reached:  # a large table is walked once
            self._without_registers.add(id(root))
        return found

    def check_replaceable(self, old: Any, name: str) -> None:
        """An assignment that is meant for registers, and would not reach them."""
        if isinstance(old, Leaf) and old._node.op is Op.STATE and old._register is None:
            fix = "Keep the register itself, with no .O, in __init__."
            raise ControlFlowError(f"{name} holds a register's output, and not the register", fix)
        if id(old) in self._owners and not isinstance(old, _CONTAINERS):
            what = f"{name} holds registers, which this assignment would not write"
            raise ControlFlowError(what, "Assign to its fields, or keep them in a list or a dict.")

    def names_in(self, owner: Any) -> list[str]:
        return [
            each.key for each in self._contents if each.owner is owner and type(each.key) is str
        ]

    def has(self, register: Variable) -> bool:
        return id(register) in self._paths

    def store(self, slot: PythonSlot, value: Any) -> bool:
        """Does an assignment if the slot is a home, and says whether it is."""
        self.check_unshared(slot.owner)
        if id(slot.owner) in self._sources:
            outdated = (self._heap.paths.condition(), here())
            self._outdated.setdefault(id(self._sources[id(slot.owner)]), []).append(outdated)
        content = self._contents.get(slot) if self._contents else None
        if content is None:
            return False
        if value is slot.get() and isinstance(content, _Layout):
            return True
        value = self._conformed(content, value)
        self._heap.write(slot, value)
        for register, keys in _registers_in(content):
            self._written_at[id(register)] = here()
            register._note_assignment()
            if len(self._paths[id(register)][1]) > 1:
                self.write(register, self._get(value, keys))
        return True

    def check_unshared(self, container: Any) -> None:
        """In Python the two lists would now be one, and would stay so from cycle to cycle."""
        for condition, place, _ in self._assigned.get(id(container), ()):
            if self._branching.scope.reachable(condition):
                raise ControlFlowError(
                    f"this {type(container).__name__} changes after being assigned to registers",
                    "Change it first, change the registers, or assign a copy: list(xs)",
                    [here(), place],
                )

    def check_current(self, container: Any) -> None:
        for condition, place in self._outdated.get(id(container), ()):
            if isinstance(container, list | deque | dict) and self._branching.scope.reachable(
                condition
            ):
                raise ControlFlowError(
                    "this was assigned to registers, which have been written since",
                    "Read the registers, or assign a copy: list(xs)",
                    [here(), place],
                )

    def settle(self, container: Any) -> None:
        """After a list of registers has changed length: if it is back, retypes its items."""
        layout = self._layouts.get(id(container))
        self._resized_at = here()
        if layout and len(container) == len(layout.keys):
            for key in layout.parts:
                self.store(self._heap.slot(container, key), container[key])

    def _conformed(self, content: Variable | _Layout, value: Any) -> Any:
        if value is UNBOUND:
            raise ControlFlowError("a register cannot be deleted")
        if isinstance(content, Variable):
            return _tagged(convert(value, type(content.O)), content)
        return self._branching.each(value, lambda option: self._copied(content, option))

    def _copied(self, layout: _Layout, source: Any) -> Any:
        """A container like the original, with the values of `source` in the registers' types."""
        original = layout.original
        if not isinstance(
            source, dict if isinstance(original, dict) else (list, tuple, deque, Aggregate, Bits)
        ):
            raise KindError(
                f"a {type(original).__name__} of registers cannot take {describe(source)}",
                "Assign one value for each, or assign to one item.",
            )
        given = dict(_entries(source))
        if given.keys() != set(layout.keys):
            raise WidthError(f"{len(layout.keys)} registers cannot take these {len(given)} values")
        for key, content in layout.parts.items():
            given[key] = self._conformed(content, given[key])
        for key in given.keys() - layout.parts.keys():
            if given[key] is not original[key]:
                raise ControlFlowError(f"item {key!r} is not a register, and so cannot be assigned")
        if isinstance(original, tuple):
            return rebuilt(original, given.values())
        if isinstance(source, list | deque | dict):
            assigned = (self._heap.paths.condition(), here(), source)
            self._assigned.setdefault(id(source), []).append(assigned)
        copy = original.copy()
        self._sources[id(copy)] = source
        for key, value in given.items():
            copy[key] = value
        self._heap.note_birth(copy)
        self._layouts[id(copy)] = layout
        self._contents |= {self._heap.slot(copy, key): part for key, part in layout.parts.items()}
        return copy

    def read(self, register: Variable) -> Any:
        slot, keys = self._paths[id(register)][1][0]
        return convert(self._get(slot.get(), keys), type(register.O))

    def _get(self, holder: Any, keys: tuple[Any, ...]) -> Any:
        if not keys:
            return holder

        def inside(container: Any) -> Any:
            layout = self._layouts.get(id(container))
            if layout and len(container) != len(layout.keys):
                raise ControlFlowError(
                    f"{len(layout.keys)} registers are left with {len(container)} values",
                    "The number of registers is fixed: take one out for each that goes in.",
                )
            return self._get(container[keys[0]], keys[1:])

        return self._branching.each(holder, inside)

    def write(self, register: Variable, value: Any) -> None:
        value = self._conformed(register, value)
        self._written_at[id(register)] = here()
        for slot, keys in self._paths[id(register)][1]:
            self._put_in_slot(slot, keys, value)

    def _put_in_slot(self, slot: PythonSlot, keys: tuple[Any, ...], value: Any) -> None:
        self._heap.write(slot, self._put(slot.get(), keys, value))

    def _put(self, holder: Any, keys: tuple[Any, ...], value: Any) -> Any:
        """What should stand in place of `holder`: itself, unless it is a tuple or the old value."""

        def inside(container: Any) -> Any:
            if isinstance(container, tuple):
                parts = list(container)
                parts[keys[0]] = self._put(parts[keys[0]], keys[1:], value)
                return rebuilt(container, parts)
            self._put_in_slot(self._heap.slot(container, keys[0]), keys[1:], value)
            return container

        return self._branching.each(holder, inside) if keys else value

    def commit(self, end: Location) -> None:
        """Drives each register that the call has written."""
        for register, _ in self._paths.values():
            try:
                value = self.read(register)
            except HardwareError as error:  # no line of the call is running any more
                raise type(error)(error.what, error.fix, [self._resized_at or end]) from None
            place = self._written_at.get(id(register))
            if place or register._nodes(value) != register._nodes(register.O):
                register._take(value, place)

    def move_out(self) -> None:
        for slot, original in self._originals.items():
            if not isinstance(slot.owner, list | deque) or slot.key < len(slot.owner):
                slot.set(original)


def _registers_in(content: Variable | _Layout) -> Iterator[tuple[Variable, tuple[Any, ...]]]:
    if isinstance(content, Variable):
        yield content, ()
    else:
        for key, part in content.parts.items():
            yield from ((register, (key, *keys)) for register, keys in _registers_in(part))


def _tagged(value: Value, register: Variable) -> Value:
    value = value._copy()
    value._register = register
    return value
