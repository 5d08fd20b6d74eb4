"""The places in Python that hold a value, and the record of each object that has such places."""

from __future__ import annotations

from collections import OrderedDict, deque
from collections.abc import Callable
from types import CellType, MemberDescriptorType
from typing import Any

from hwdsl.ir import Location, Node
from hwdsl.ir.errors import HardwareError
from hwdsl.lang.paths import Merge, Slot

from .choice import UNBOUND, is_hole

UNKNOWN = object()
KEYS = object()  # stands for which keys a container has, among the keys that were read


class Record:
    """What is known of one object that can change. A lasting one is older than the call."""

    __slots__ = (
        "birth",
        "changes",
        "has_holes",
        "hidden",
        "is_flat",
        "is_lasting",
        "order",
        "owner",
        "reads",
        "reads_all",
        "repacks",
        "slots",
        "writes",
    )

    def __init__(self, owner: object, birth: int, is_lasting: bool) -> None:
        self.owner, self.birth, self.is_lasting = owner, birth, is_lasting
        self.slots: dict[object, HeapSlot] = {}
        self.has_holes = False  # whether an item has been absent on just some paths
        self.changes = 0
        self.repacks = 0  # how often its items have been moved to close such holes
        self.order: Token | None = None  # of a dict's keys, once one is added under a signal
        self.hidden: HardwareError | None = None  # why its keys cannot be known
        # The rest are for lasting objects.
        self.is_flat = False  # it holds only numbers and text
        self.reads: set[object] = set()
        self.reads_all = False
        self.writes: dict[object, tuple[str, Location]] = {}


class Token(Slot):
    """Stands for a state that cannot be merged. Paths that differ in it leave it as None."""

    __slots__ = ("birth", "value")

    def __init__(self, birth: int) -> None:
        self.birth = birth
        self.value: object = self

    def get(self) -> object:
        return self.value

    def set(self, value: object) -> None:
        self.value = value

    def merge(self, select: Node, if_one: object, if_zero: object) -> None:
        return None


class HeapSlot(Slot):
    """`key` of `owner`. There is one for each, so they compare by identity.

    `original` is what a lasting one held before the call, and `content` the registers in that.
    """

    __slots__ = ("birth", "content", "key", "merge", "original", "owner", "record")

    def __init__(self, record: Record, owner: Any, key: Any, merge: Merge) -> None:
        self.record, self.owner, self.key, self.birth = record, owner, key, record.birth
        self.merge = merge  # type: ignore[method-assign,assignment]
        self.content: object = None
        if record.is_lasting:
            self.original, self.content = self.get(), UNKNOWN


class CellSlot(HeapSlot):
    __slots__ = ()
    owner: CellType

    def get(self) -> object:
        try:
            return self.owner.cell_contents
        except ValueError:
            return UNBOUND

    def set(self, value: object) -> None:
        self.owner.cell_contents = value
        if value is UNBOUND:
            del self.owner.cell_contents


class KeySlot(HeapSlot):
    """An entry of a dict, and so also an attribute or a global."""

    __slots__ = ()

    def get(self) -> object:
        return dict.get(self.owner, self.key, UNBOUND)

    def set(self, value: object) -> None:
        base: Any = OrderedDict if isinstance(self.owner, OrderedDict) else dict
        if value is not UNBOUND:
            base.__setitem__(self.owner, self.key, value)
        elif dict.__contains__(self.owner, self.key):
            base.__delitem__(self.owner, self.key)


class ItemSlot(HeapSlot):
    """An item of a list or a deque. One that is absent on some path is a hole there."""

    __slots__ = ()

    def get(self) -> object:
        base = sequence_class(self.owner)
        is_inside = self.key < base.__len__(self.owner)
        return base.__getitem__(self.owner, self.key) if is_inside else UNBOUND

    def set(self, value: object) -> None:
        items, base = self.owner, sequence_class(self.owner)
        gap = self.key + 1 - base.__len__(items)
        if gap > 0:
            if value is UNBOUND:
                return
            base.extend(items, [UNBOUND] * gap)
        base.__setitem__(items, self.key, value)
        while base.__len__(items) and base.__getitem__(items, -1) is UNBOUND:
            base.pop(items)
        if gap > 1 or (is_hole(value) and self.key < base.__len__(items)):
            self.record.has_holes = True


class MemberSlot(HeapSlot):
    """An attribute named in `__slots__`."""

    __slots__ = ()
    key: MemberDescriptorType

    def get(self) -> object:
        try:
            return self.key.__get__(self.owner)
        except AttributeError:
            return UNBOUND

    def set(self, value: object) -> None:
        self.key.__set__(self.owner, value)
        if value is UNBOUND:
            self.key.__delete__(self.owner)


class ClassSlot(HeapSlot):
    __slots__ = ("changed",)
    changed: Callable[[], None]

    def get(self) -> object:
        return vars(self.owner).get(self.key, UNBOUND)

    def set(self, value: object) -> None:
        type.__setattr__(self.owner, self.key, value)
        if value is UNBOUND:
            type.__delattr__(self.owner, self.key)
        self.changed()


def sequence_class(items: object) -> Any:
    """The class whose methods reach the items themselves, whatever a subclass has overridden."""
    return list if issubclass(type(items), list) else deque
