"""The places in Python that hold a value: a variable, an attribute, an item."""

from __future__ import annotations

from collections import deque
from types import CellType
from typing import Any

from hwdsl.ir import Node
from hwdsl.lang.paths import Slot

from .choice import UNBOUND, Branching


class PythonSlot(Slot):
    """`key` of `owner`. A cell has the key None."""

    __slots__ = ("birth", "branching", "key", "owner")

    def __init__(self, branching: Branching, owner: Any, key: Any, birth: int) -> None:
        self.branching, self.owner, self.key, self.birth = branching, owner, key, birth

    def __hash__(self) -> int:
        return hash((id(self.owner), self.key))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, PythonSlot) and other.owner is self.owner and other.key == self.key

    def get(self) -> Any:
        owner = self.owner
        if type(owner) is CellType:
            try:
                return owner.cell_contents
            except ValueError:
                return UNBOUND
        if isinstance(owner, dict):
            return owner.get(self.key, UNBOUND)
        if isinstance(owner, list | deque):
            return owner[self.key] if self.key < len(owner) else UNBOUND
        return getattr(owner, self.key, UNBOUND)

    def set(self, value: Any) -> None:
        owner, key = self.owner, self.key
        if type(owner) is CellType:
            owner.cell_contents = value
            if value is UNBOUND:
                del owner.cell_contents
        elif isinstance(owner, dict | list | deque):
            if value is not UNBOUND:
                owner[key] = value
            elif isinstance(owner, dict):
                owner.pop(key, None)
        elif value is not UNBOUND:
            # Not the class's own __setattr__: a frozen dataclass may hold registers.
            (setattr if isinstance(owner, type) else object.__setattr__)(owner, key, value)
        elif hasattr(owner, key):
            delattr(owner, key)

    def merge(self, select: Node, if_one: Any, if_zero: Any) -> Any:
        return self.branching.merge(select, if_one, if_zero)
