"""Registers as Python variables.

For the length of a call, each attribute, item or closure variable that holds a register holds its
value instead. Python's own rules then give the meaning of reads after writes, swaps and slices.
What these places hold when the call ends is what the registers take at the clock edge.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any, ClassVar

from hwdsl.ir import Location, Node, Op, here
from hwdsl.ir.errors import ControlFlowError, HardwareError, KindError, WidthError, WiringError
from hwdsl.lang.aggregates import Aggregate
from hwdsl.lang.bits import Bits
from hwdsl.lang.definition import Definition
from hwdsl.lang.instance import Instance
from hwdsl.lang.io import HasPorts
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.select import rebuilt
from hwdsl.lang.value import Leaf, Value, convert, describe, lift

from .choice import UNBOUND
from .copies import Copies
from .heap import ATOMS, Heap, is_built_in, would_be_state
from .second_names import check_names
from .slots import UNKNOWN, HeapSlot, Record
from .sources import Held, read_from

_CONTAINERS = (list, tuple, deque, dict)
_HOLD_NONE = (Value, Operand, HasPorts, Definition, type, ModuleType, FunctionType, MethodType)
Keys = tuple[object, ...]


class Variable(Instance, HoldsValue):
    """An instance that can be read and assigned like a variable: a register."""

    # Makes one, with the circuit's reset or with none. `sequential/register.py` sets it.
    of_type: ClassVar[Callable[[type, bool], Variable]]

    def _note_assignment(self) -> None:
        """The running path has assigned to it."""
        raise NotImplementedError

    def _take(self, value: Value, place: Location | None) -> None:
        """Makes `value` the next state."""
        raise NotImplementedError


@dataclass(eq=False)
class Layout:
    """Where the registers are in a container or an object."""

    original: object
    parts: dict[object, Variable | Layout]
    keys: list[object]


@dataclass(eq=False)
class _Binding:
    """A register's value lies down `keys` from `slot`, the outermost place that was assigned."""

    register: Variable
    slot: HeapSlot
    keys: Keys
    written_at: Location | None = None


class Registers:
    """`for_language` readies a Python object to be given a type."""

    def __init__(self, heap: Heap, owner: object, for_language: Callable[[object], object]) -> None:
        self.heap, self._branching, self._scope = heap, heap.branching, heap.branching.scope
        self._owner, self._for_language = owner, for_language
        heap.on_lasting = self._bind
        self._bindings: dict[int, _Binding] = {}
        self._layouts: dict[int, Layout | None] = {}
        self.has_second_names = False
        self._assigned_slots: set[HeapSlot] = set()
        self._replaced: dict[int, Location] = {}  # the original containers that were assigned
        self._resized_at: Location | None = None
        self.copies = Copies(heap)
        # When, and on which paths, each register was given a whole new value.
        self.assignments: dict[int, list[tuple[int, Node]]] = {}
        self.part_stores: list[Node] | None = None  # a list, while a part of a value is stored

    def _bind(self, record: Record) -> None:
        """Puts values in the places of an object's registers, when the call first touches it."""
        owner, heap = record.owner, self.heap
        values: Iterable[object] = ()
        if type(owner) is CellType:
            values = [heap.slot(record, None).get()]
        elif isinstance(owner, dict | list | deque):
            values = dict.values(owner) if isinstance(owner, dict) else heap.items(owner)
        elif hasattr(type(owner), "__slots__") and not isinstance(owner, _HOLD_NONE):
            values = [each.get() for each in heap.slots_of(owner).values() if each.record is record]
        kinds = set(map(type, values))
        record.is_flat = kinds <= ATOMS
        if not any(issubclass(kind, Variable | tuple) for kind in kinds):
            return
        if not any(map(self._registers_in_tuples, values)):
            return
        slots = record.slots if type(owner) is CellType else heap.slots_of(owner)
        for slot in [each for each in slots.values() if each.record is record]:
            for register, keys in self._registers_in_tuples(slot.original):
                first = self._bindings.setdefault(id(register), _Binding(register, slot, keys))
                if first.slot is not slot or first.keys != keys:
                    self.has_second_names = True
                slot.set(self._as_values(slot.original))
        if isinstance(owner, list | deque):
            self.layout(owner)

    def _registers_in_tuples(self, item: object) -> list[tuple[Variable, Keys]]:
        if issubclass(type(item), tuple):
            parts = enumerate(map(self._registers_in_tuples, tuple.__iter__(item)))  # type: ignore[arg-type]
            return [(each, (key, *keys)) for key, found in parts for each, keys in found]
        is_ours = issubclass(type(item), Variable) and item._scope is self._scope  # type: ignore[attr-defined]
        return [(item, ())] if is_ours else []  # type: ignore[list-item]

    def _as_values(self, item: object) -> object:
        if isinstance(item, Variable) and item._scope is self._scope:
            return read_from(item.O, Held(item, 0))
        return rebuilt(item, map(self._as_values, item)) if isinstance(item, tuple) else item

    def layout(self, item: object) -> Layout | None:
        """Of an object that is older than the call, or of the copy that has taken its place."""
        if type(item) in ATOMS or item is self._owner or isinstance(item, _HOLD_NONE):
            return None
        if id(item) in self._layouts:
            return self._layouts[id(item)]
        parts: dict[object, Variable | Layout | None]
        if isinstance(item, tuple):
            self._layouts[id(item)] = None
            parts = dict(enumerate(map(self._content, item)))
        else:
            record = self.heap.record(item)
            if not record.is_lasting or (record.is_flat and isinstance(item, _CONTAINERS)):
                return None
            self._layouts[id(item)] = None  # until known, in case it contains itself
            parts = {key: self._held_by(slot) for key, slot in self.heap.slots_of(item).items()}
        found = {key: part for key, part in parts.items() if part is not None}
        if isinstance(item, _CONTAINERS) and len(set(map(id, found.values()))) < len(found):
            raise WiringError(
                f"one register stands more than once in a {type(item).__name__}",
                "[r] * n repeats one object. Write [m.Register(T)() for _ in range(n)].",
                [next(_registers_in(next(iter(found.values()))))[0]._loc],
            )
        self._layouts[id(item)] = Layout(item, found, list(parts)) if found else None
        return self._layouts[id(item)]

    def _content(self, item: object) -> Variable | Layout | None:
        if isinstance(item, Variable):
            return item if id(item) in self._bindings else None
        return self.layout(item)

    def _held_by(self, slot: HeapSlot) -> Any:
        if slot.content is UNKNOWN:
            slot.content = self._content(slot.original)
        return slot.content

    # Assignments

    def store(self, slot: HeapSlot, value: object, name: str) -> bool:
        """Does an assignment if the place holds registers, and says whether it does."""
        self.copies.before_change(slot.record.owner)
        content = slot.content if slot.content is None else self._held_by(slot)
        if content is None:
            layout = self._layouts.get(id(slot.record.owner))
            if layout and isinstance(slot.owner, list | deque) and slot.key >= len(layout.keys):
                self.heap.write(slot, value)  # the list is longer for a while, as it is shifted
                return True
            if self.copies.is_copy(slot.record.owner):
                raise would_be_state(name, here())
            if slot.record.is_lasting and slot.key not in slot.record.writes:
                if self._is_empty_shift(slot, value):
                    return True
                self._check_plain(slot, name)
            return False
        assert isinstance(content, Variable | Layout)
        if value is slot.get() and isinstance(content, Layout):
            return True
        self.heap.write(slot, self._conformed(content, value))
        self._assigned_slots.add(slot)
        slot.record.changes += 1
        if isinstance(content, Layout) and slot.record.is_lasting:
            self._replaced |= dict.fromkeys(_containers_in(content), here())
        for register, keys in _registers_in(content):
            binding = self._bindings[id(register)]
            if slot.record.is_lasting and len(keys) >= len(binding.keys):
                binding.slot, binding.keys = slot, keys
            self._note_write(binding)
            register._note_assignment()
        return True

    def _is_empty_shift(self, slot: HeapSlot, value: object) -> bool:
        """A list of registers may happen to have none, as a delay of no cycles does."""
        lists = (value, slot.original)
        if slot.key not in slot.record.reads or any(type(x) is not list or x for x in lists):
            return False
        for each in lists:
            self.copies.freeze(each, self._scope.const(1, 1))
        return True

    def _note_write(self, binding: _Binding) -> None:
        binding.written_at, paths = here(), self.heap.paths
        if self.part_stores is not None:
            self.part_stores.append(paths.condition())
        else:
            made = (paths.time, paths.condition())
            self.assignments.setdefault(id(binding.register), []).append(made)

    def _check_plain(self, slot: HeapSlot, name: str) -> None:
        """Refuses an assignment that is meant for a register, and would not reach one."""
        old = slot.original
        if isinstance(old, Variable) or (isinstance(old, Leaf) and old._node.op is Op.STATE):
            fix = "Keep the register itself, with no .O, in an attribute that __init__ sets."
            raise ControlFlowError(f"{name} holds a register's output, and not the register", fix)

    def check_spelling(self) -> None:
        """A new attribute that nothing reads, and that is spelt much like a register."""
        for record in self.heap.lasting:
            names = [key for key, slot in record.slots.items() if slot.original is not slot.get()]
            names = [key for key in names if type(key) is str and key not in record.writes]
            for key, (_, place) in record.writes.items():
                if type(key) is str and key not in record.reads:
                    from difflib import get_close_matches  # slow to import, and rarely needed

                    for nearest in get_close_matches(key, map(str, names), 1, cutoff=0.65):
                        if record.slots[key].original is UNBOUND:
                            what = f"{key} is a plain attribute, and not a register"
                            raise ControlFlowError(what, f"Did you mean {nearest!r}?", [place])

    def resize(self, items: object, layout: Layout, values: tuple[object, ...]) -> None:
        """A list of registers may have another length for a while, as it is shifted."""
        heap, record = self.heap, self.heap.record(items)
        if len(layout.parts) < len(layout.keys):
            raise ControlFlowError("this list holds more than registers, and cannot change length")
        self.copies.before_change(items)
        self._resized_at = here()
        for index in reversed(range(max(len(values), len(heap.items(items))))):
            heap.write(heap.slot(record, index), values[index] if index < len(values) else UNBOUND)

    def _conformed(self, content: Variable | Layout, value: object) -> object:
        if value is UNBOUND:
            raise ControlFlowError("a register cannot be deleted")
        if isinstance(content, Layout):
            return self._branching.each(value, lambda option: self._copied(content, option))
        typed = convert(self._for_language(value), type(content._ports["O"]))
        return read_from(typed, Held(content, self.heap.paths.tick()))

    def _copied(self, layout: Layout, source: object) -> object:
        """An object like the original, with the values of `source` in the registers' types."""
        original, heap = layout.original, self.heap
        given = self._entries(layout, source)
        if isinstance(original, _CONTAINERS):
            own, new = (getattr(each, "__dict__", {}) for each in (original, source))
            if not all(_are_equal_atoms(own.get(key), x) for key, x in (own | new).items()):
                raise KindError(
                    f"the attributes of a {type(original).__name__} cannot move with it"
                )
        if given.keys() != set(layout.keys):
            raise WidthError(f"{len(layout.keys)} registers cannot take these {len(given)} values")
        before: dict[object, object] = (
            dict(enumerate(original)) if isinstance(original, tuple) else {}
        )
        before = before or {key: each.original for key, each in heap.slots_of(original).items()}
        for key, value in given.items():
            if key in layout.parts:
                given[key] = self._conformed(layout.parts[key], value)
            elif value is not before[key] and not _are_equal_atoms(value, before[key]):
                raise ControlFlowError(f"item {key!r} is not a register, and so cannot be assigned")
        if isinstance(original, tuple):
            return rebuilt(original, given.values())
        copy = self._blank(original)
        for key in layout.keys:
            slot = self._slot_in(copy, key)
            slot.set(given[key])
            slot.content = layout.parts.get(key)
        self._layouts[id(copy)] = layout
        self.copies.add(copy, None if isinstance(source, tuple | Value) else source)
        return copy

    def _entries(self, layout: Layout, source: object) -> dict[Any, object]:
        original, heap = layout.original, self.heap
        if isinstance(original, list | tuple | deque):
            if type(source).__name__ == "ndarray":
                source = lift(source)
            elif isinstance(source, list | deque):
                source = self._branching.resolved(heap.contents(source), "this")
            fields = [getattr(each, "_fields", None) for each in (source, original)]
            is_other = isinstance(source, tuple) and all(fields) and fields[0] != fields[1]
            if isinstance(source, list | tuple | Aggregate | Bits) and not is_other:
                return dict(enumerate(source))
        elif isinstance(source, dict if isinstance(original, dict) else type(original)):
            if isinstance(original, dict) or type(source) is type(original):
                return {key: heap.load(slot) for key, slot in heap.slots_of(source).items()}
        raise KindError(
            f"a {type(original).__name__} of registers cannot take {describe(source)}",
            "Assign one value for each, or assign to one item.",
        )

    def _blank(self, original: object) -> object:
        kind: Any = type(original)
        base: Any = next(
            each for each in kind.__mro__ if not each.__flags__ & 1 << 9 or each is deque
        )
        blank = base.__new__(kind)
        if isinstance(original, deque):
            deque.__init__(blank, (), original.maxlen)
        if hasattr(original, "default_factory"):
            blank.default_factory = original.default_factory
        if isinstance(original, _CONTAINERS) and kind.__dictoffset__:
            vars(blank).update(vars(original))
        self.heap.born(blank)
        return blank

    def _slot_in(self, holder: object, key: object) -> HeapSlot:
        heap = self.heap
        if isinstance(holder, _CONTAINERS):
            return heap.slot(heap.record(holder), key)
        slot, attributes = heap.slots_of(holder).get(key), heap.attributes(holder)
        return slot or heap.slot(attributes or heap.record(holder), key)

    # Registers by themselves

    def read(self, register: Instance) -> Value | None:
        binding = self._bindings.get(id(register))
        if not binding:
            return None
        return convert(self._get(binding.slot.get(), binding.keys), type(register._ports["O"]))

    def _get(self, holder: object, keys: Keys) -> object:
        def inside(container: Any) -> object:
            layout = self._layouts.get(id(container))
            if layout and isinstance(container, list | deque):
                items = self.heap.items(container)
                is_there = (self._branching.split(x, lambda one: one is not UNBOUND) for x in items)
                if (count := sum(each is not False for each in is_there)) != len(layout.keys):
                    raise ControlFlowError(
                        f"{len(layout.keys)} registers are left with {count} values",
                        "The number of registers is fixed: take one out for each that goes in.",
                    )
            is_tuple = isinstance(container, tuple)
            part = container[keys[0]] if is_tuple else self._slot_in(container, keys[0]).get()
            return self._get(self._branching.resolved(part, "this register"), keys[1:])

        return self._branching.each(holder, inside) if keys else holder

    def write(self, register: Instance, value: object, is_assignment: bool = True) -> None:
        binding = self._bindings[id(register)]
        if is_assignment:
            value = self._conformed(binding.register, value)
            self._note_write(binding)
        self._put(binding.slot, binding.keys, value)

    def _put(self, slot: HeapSlot, keys: Keys, value: object) -> None:
        def changed(holder: object, keys: Keys) -> object:
            """What should stand in place of `holder`: itself, unless it is a tuple or a value."""
            return self._branching.each(holder, lambda one: inside(one, keys)) if keys else value

        def inside(container: Any, keys: Any) -> object:
            if not isinstance(container, tuple):
                self._put(self._slot_in(container, keys[0]), keys[1:], value)
                return container
            parts = list(container)
            parts[keys[0]] = changed(parts[keys[0]], keys[1:])
            return rebuilt(container, parts)

        self.copies.before_change(slot.record.owner)
        self._assigned_slots.add(slot)
        self.heap.write(slot, changed(slot.get(), keys))

    def are_one(self, a: object, b: object) -> bool:
        """`a is b`, for Python's own objects."""
        if self.copies.original(a) is self.copies.original(b):
            return True
        may_hold = isinstance(a, _CONTAINERS) or not is_built_in(type(a)) or hasattr(a, "__dict__")
        if type(a) is type(b) and may_hold and not isinstance(a, tuple):
            plain = [each for each in (a, b) if not self.layout(each)]
            if len(plain) == 1 and self.heap.record(plain[0]).is_lasting:
                raise KindError(
                    "registers keep the values of an object, and not which object it was",
                    "Compare its fields, or keep a flag in a register.",
                )
        return False

    def written(self) -> dict[int, Location]:
        return {key: each.written_at for key, each in self._bindings.items() if each.written_at}

    def check_not_replaced(self, holder: object, kept_at: Location) -> None:
        if id(holder) in self._replaced:
            raise WiringError(
                "this replaces registers that a variable still names after a yield",
                "Use them by their attribute, or assign to their items.",
                [self._replaced[id(holder)], kept_at],
            )

    def commit(self, end: Location) -> None:
        """Drives each register that the call has written."""
        if self.has_second_names or self._replaced:
            check_names(self.heap, self.written(), self._replaced, self._assigned_slots)
        for binding in self._bindings.values():
            register, place = binding.register, binding.written_at
            try:
                for container in [binding.slot.owner] if self._resized_at else ():
                    self._get(container, (0,) if isinstance(container, list | deque) else ())
                value = self.read(register)
            except HardwareError as error:  # no line of the call is running any more
                raise type(error)(error.what, error.fix, [self._resized_at or end]) from None
            assert value is not None
            if place or register._nodes(value) != register._nodes(register.O):
                register._take(value, place)


def _are_equal_atoms(a: object, b: object) -> bool:
    return type(a) is type(b) and type(a) in ATOMS and a == b


def _registers_in(content: Variable | Layout) -> Iterator[tuple[Variable, Keys]]:
    if isinstance(content, Variable):
        yield content, ()
    else:
        for key, part in content.parts.items():
            yield from ((register, (key, *keys)) for register, keys in _registers_in(part))


def _containers_in(content: Variable | Layout) -> Iterator[int]:
    if isinstance(content, Layout):
        yield id(content.original)
        if type(content.original).__dictoffset__:
            yield id(vars(content.original))
        for part in content.parts.values():
            yield from _containers_in(part)
