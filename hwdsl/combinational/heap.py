"""The write barrier: what each read and each store of a Python object means for the circuit.

A call is run once but stands for every cycle. So a store under a signal is journaled, to be merged
where the paths meet, and a store into an object older than the call must be one that no later call
could see: nothing has read that place yet.
"""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from types import CellType, MemberDescriptorType

from hwdsl.ir import Location, here
from hwdsl.ir.errors import ControlFlowError, HardwareError
from hwdsl.lang.footprint import Use

from .choice import UNBOUND, Branching, Choice, Missing, is_hole
from .slots import (
    KEYS,
    CellSlot,
    ClassSlot,
    HeapSlot,
    ItemSlot,
    KeySlot,
    MemberSlot,
    Record,
    Token,
    sequence_class,
)

ATOMS: frozenset[type] = frozenset(
    {int, bool, float, complex, str, bytes, range, type(None), type(...)}
)
USE_A_REGISTER = "To keep a value from one cycle to the next, make it an m.Register in __init__."
BEFORE_THE_CALL = -1


class _Stale(Missing):
    """What an earlier cycle has left in a lasting place."""

    def __init__(self, name: str) -> None:
        self._error = would_be_state(name, here())

    def error(self, name: str, merged_at: Location | None) -> HardwareError:
        return self._error


class Heap:
    """A helper that wiring code calls is run once and for all, so there nothing is `per_cycle`."""

    def __init__(self, branching: Branching, per_cycle: bool) -> None:
        self.branching, self.paths, self.per_cycle = branching, branching.paths, per_cycle
        # Records keep their objects alive, so that no id is used twice.
        self.records: dict[int, Record] = {}
        self.cells: dict[int, HeapSlot] = {}
        self.lasting: list[Record] = []
        self.on_lasting: Callable[[Record], None] = lambda record: None
        self.on_read: Callable[[object], None] | None = None
        self.overrides: dict[tuple[type, str], object] = {}  # class attributes set aside
        self._lookups: dict[tuple[type, str], object] = {}
        self.special_names: dict[type, frozenset[str]] = {}
        self._orders: dict[tuple[int, object], object] = {}
        self._pure: tuple[int, str, bool] | None = None

    # Ages

    def born(self, made: object) -> None:
        if id(made) not in self.records:
            self.records[id(made)] = Record(made, self.paths.time, False)
            if type(made).__dictoffset__ and not isinstance(made, type):
                self.born(object.__getattribute__(made, "__dict__"))

    def record(self, owner: object) -> Record:
        """An object that was not seen to be made is taken to outlive the call."""
        record = self.records.get(id(owner))
        if record is None:
            record = self.records[id(owner)] = Record(owner, BEFORE_THE_CALL, self.per_cycle)
            if self.per_cycle:
                self.lasting.append(record)
                self.on_lasting(record)
        return record

    def is_private(self, record: Record) -> bool:
        """Whether no other path or cycle can see an object, so that it may change freely."""
        if record.is_lasting or (self._pure and record.birth < self._pure[0]):
            return False
        return self.paths.is_newer_than_conditions(record.birth)

    # Places

    def slot(self, record: Record, key: object) -> HeapSlot:
        slot = record.slots.get(key)
        if slot is None:
            owner, merge = record.owner, self.branching.merge
            if type(key) is MemberDescriptorType:
                slot = MemberSlot(record, owner, key, merge)
            elif isinstance(owner, type):
                slot = ClassSlot(record, owner, key, merge)
                slot.changed = self.forget_classes
            else:
                kind = KeySlot if isinstance(owner, dict) else ItemSlot
                slot = (CellSlot if type(owner) is CellType else kind)(record, owner, key, merge)
            record.slots[key] = slot
        return slot

    def cell(self, cell: CellType) -> HeapSlot:
        return self.cells.get(id(cell)) or self.slot(self.record(cell), None)

    def attributes(self, owner: object) -> Record | None:
        """The record of an object's `__dict__`, if it has one."""
        if not type(owner).__dictoffset__:
            return None
        return self.record(object.__getattribute__(owner, "__dict__"))

    def slots_of(self, owner: object) -> dict[object, HeapSlot]:
        """A container's items or, for any other object, its attributes by name."""
        if isinstance(owner, dict | list | deque):
            record = self.record(owner)
            is_dict = isinstance(owner, dict)
            base: type[dict[object, object]] = (
                OrderedDict if isinstance(owner, OrderedDict) else dict
            )
            keys = list(base.keys(owner)) if is_dict else range(len(self.items(owner)))  # type: ignore[arg-type]
            return {key: self.slot(record, key) for key in keys}
        attributes = self.attributes(owner)
        slots = self.slots_of(attributes.owner) if attributes else {}
        for base in type(owner).__mro__:
            for name, member in vars(base).items() if "__slots__" in vars(base) else ():
                if type(member) is MemberDescriptorType:
                    slots[name] = self.slot(self.record(owner), member)
        return slots

    # Reads

    def note_read(self, record: Record, key: object) -> None:
        if self.on_read:
            self.on_read(record.owner)
        if record.is_lasting:
            record.reads.add(key)
            if self._pure and self._pure[2]:
                self._check_constant(record, [key])

    def load(self, slot: HeapSlot) -> object:
        self.note_read(slot.record, slot.key)
        return slot.get()

    def read_keys(self, owner: object) -> Record:
        """Call before anything looks at which keys a container has, or at how many."""
        record = self.record(owner)
        if record.hidden:
            raise record.hidden
        self.note_read(record, KEYS)
        return record

    def read_all(self, owner: object) -> Record:
        """Call before anything looks at the whole of a container."""
        record = self.read_keys(owner)
        if record.order and record.order.value is None:
            raise ControlFlowError(
                "the keys of this dict, or their order, depend on a signal",
                "Give it every key before the branch, or read it one key at a time.",
            )
        record.reads_all = True
        if self._pure and self._pure[2] and record.is_lasting:
            self._check_constant(record, record.slots)
        return record

    def lookup(self, kind: type, name: str) -> object:
        """A class attribute as it stands, with no descriptor run; UNBOUND if there is none."""
        found = self._lookups.get((kind, name), self)
        if found is self or self._pure:
            found = self._lookups[kind, name] = self.lookup_in(kind.__mro__, name)
        return found

    def forget_classes(self) -> None:
        self._lookups.clear()
        self.special_names.clear()

    def lookup_in(self, classes: Iterable[type], name: str) -> object:
        for base in classes:
            if not is_built_in(base):
                self.note_read(self.record(base), name)
            if name in vars(base):
                return self.overrides.get((base, name), vars(base)[name])
        return UNBOUND

    def items(self, sequence: object) -> tuple[object, ...]:
        """What a list or a deque holds, holes and all. This is not yet a read."""
        return tuple(sequence_class(sequence).__iter__(sequence))

    def contents(self, sequence: object) -> object:
        """The items of a list or a deque as a tuple, or as a choice of one for each length."""
        if not self.read_all(sequence).has_holes:
            return self.items(sequence)
        branching = self.branching
        packed: object = ()

        def extended(item: object) -> object:
            return packed if item is UNBOUND else branching.each(packed, lambda old: (*old, item))

        for item in self.items(sequence):
            packed = branching.split(item, extended) if is_hole(item) else extended(item)
        return branching.resolved(packed, "this")

    # Stores

    def store(self, slot: HeapSlot, value: object, name: str) -> None:
        """An assignment to a place that holds no register. `name` is how the code spells it."""
        record = slot.record
        if record.is_lasting:
            if slot.key not in record.writes and not self._claim(slot, value, name):
                return
        record.changes += 1
        if type(slot) is KeySlot and (value is UNBOUND or is_hole(slot.get())):
            self._change_keys(slot, value)
        self.write(slot, value)

    def write(self, slot: HeapSlot | Token, value: object) -> None:
        if self._pure and slot.birth < self._pure[0]:
            raise ControlFlowError(f"{self._pure[1]} changes something", "Move that change out.")
        journal = self.paths.stack[-1].journal
        if slot not in journal:
            journal[slot] = slot.get()
        slot.set(value)

    def _claim(self, slot: HeapSlot, value: object, name: str) -> bool:
        """The first store into a lasting place, which from then on is a variable of this call."""
        record, old = slot.record, slot.get()
        changes_keys = old is UNBOUND or value is UNBOUND
        if record.reads_all or slot.key in record.reads or (changes_keys and KEYS in record.reads):
            if value is old:
                return False
            raise would_be_state(name, here())
        if value is UNBOUND:  # the next call would find nothing to delete
            raise would_be_state(name, here())
        record.writes[slot.key], record.is_flat = (name, here()), False
        if self.paths.conditional:
            always = self.branching.scope.const(1, 1)
            slot.set(Choice(self.branching, [(always, _Stale(name))]))
            if changes_keys:
                record.hidden = would_be_state(name, here())
        return True

    def _change_keys(self, slot: HeapSlot, value: object) -> None:
        record = slot.record
        if not self.paths.is_newer_than_conditions(record.birth):
            if value is UNBOUND:  # putting it back for the other paths would move it to the end
                record.hidden = changed_under_signal("the set of keys of this dict")
            order = record.order = record.order or Token(record.birth)
            if order.value is not None:
                self.write(order, self._orders.setdefault((id(order.value), slot.key), object()))

    def check_private(self, record: Record, name: str) -> None:
        """Call before a change that cannot be merged."""
        if not self.is_private(record):
            raise would_be_state(name, here()) if record.is_lasting else changed_under_signal(name)

    def append_to_log(self, record: Record, name: str) -> None:
        """A lasting container may grow, as long as nothing ever reads it."""
        if record.reads or record.reads_all or self.paths.conditional or self._pure:
            raise would_be_state(name, here())
        record.hidden, record.writes[KEYS] = would_be_state(name, here()), (name, here())

    @contextmanager
    def pure(self, what: str, is_constant: bool = False) -> Iterator[None]:
        """For code that Python would run more or less often than we do. It may change nothing
        older than itself and, if it `is_constant`, read nothing that a call changes."""
        outer, scope = self._pure, self.branching.scope
        self._pure = (self.paths.tick(), what, is_constant or bool(outer and outer[2]))
        effects = len(scope.effects)
        try:
            yield
        finally:
            self._pure = outer
        if is_constant and len(scope.effects) != effects:
            raise ControlFlowError(f"{what} has an effect in simulation", "Move that out.")

    def _check_constant(self, record: Record, keys: Iterable[object]) -> None:
        assert self._pure
        for key in keys:
            slot = record.slots.get(key)
            if slot and (key in record.writes or slot.get() is not slot.original):
                raise would_be_state(self._pure[1], here())

    # The end of the call

    def uses(self) -> list[Use]:
        for record in self.lasting:
            for key, (name, place) in record.writes.items():
                value = record.slots[key].get() if key in record.slots else None
                if type(value) is Choice and key not in record.reads and not record.reads_all:
                    if any(type(option) is _Stale for _, option in value._options):
                        raise would_be_state(name, place)  # it can only be meant for a later call
        return [
            Use(each.owner, each.reads - each.writes.keys(), each.reads_all, each.writes)
            for each in self.lasting
        ]

    def restore(self, has_failed: bool) -> None:
        """Puts back the registers, and whatever else should not outlive the call."""
        for record in self.lasting:
            for key, slot in record.slots.items():
                value = slot.get()
                if value is not slot.original:
                    if has_failed or key not in record.writes or type(value) is Choice:
                        slot.set(slot.original)
        for (kind, name), attribute in self.overrides.items():
            type.__setattr__(kind, name, attribute)


def is_built_in(kind: type) -> bool:
    """Whether it is a class written in C, whose attributes cannot change."""
    return bool(kind.__flags__ & 1 << 8)


def would_be_state(name: str, place: Location) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is changed in one call and read in the next, but is a plain Python object",
        USE_A_REGISTER,
        [place],
    )


def changed_under_signal(name: str) -> ControlFlowError:
    return ControlFlowError(
        f"{name} is changed under a condition on a signal, in a way that cannot be merged",
        "Use a variable or a list, or make the object inside that arm.",
    )
