"""An object that is assigned to registers, and the copy of it that stands for them.

In Python the two would be one. So they count as one for `is`, the source may not change, and once a
copy has changed, neither the source nor another copy may be read.
"""

from __future__ import annotations

from itertools import zip_longest

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError

from .heap import Heap

Marks = dict[int, list[tuple[Node, Location]]]  # by id: on which paths, and from which line


class Copies:
    def __init__(self, heap: Heap) -> None:
        self._heap, self._scope = heap, heap.branching.scope
        self._sources: dict[int, object] = {}  # for a copy and its `__dict__`; None for a value
        self._families: dict[int, list[object]] = {}  # for an original: itself and all its copies
        self._frozen: Marks = {}
        self._outdated: Marks = {}

    def add(self, copy: object, source: object) -> None:
        mine, theirs = self._holders(copy), [] if source is None else self._holders(source)
        self._sources |= {id(each): other for each, other in zip_longest(mine, theirs[: len(mine)])}
        for holder in theirs:
            self.freeze(holder, self._heap.paths.condition())
        for holder in mine if theirs else ():
            first = self.original(holder)
            self._families.setdefault(id(first), [first]).append(holder)

    def freeze(self, holder: object, condition: Node) -> None:
        self._frozen.setdefault(id(holder), []).append((condition, here()))

    def _holders(self, owner: object) -> list[object]:
        attributes = self._heap.attributes(owner)
        return [owner, attributes.owner] if attributes else [owner]

    def original(self, item: object) -> object:
        """A copy's source may be a copy in turn."""
        while (source := self._sources.get(id(item))) is not None:
            item = source
        return item

    def is_copy(self, item: object) -> bool:
        return id(item) in self._sources

    def is_tied_to_registers(self, item: object) -> bool:
        return id(item) in self._sources or id(item) in self._frozen

    def before_change(self, holder: object) -> None:
        for condition, place in self._frozen.get(id(holder), ()):
            if self._scope.reachable(condition):
                raise ControlFlowError(
                    "this changes after being assigned to registers",
                    "Change it first, change the registers, or assign a copy: list(xs)",
                    [here(), place],
                )
        if id(holder) in self._sources:
            changed = (self._heap.paths.condition(), here())
            for other in self._families.get(id(self.original(holder)), ()):
                if other is not holder:
                    self._heap.on_read = self._check_current
                    self._outdated.setdefault(id(other), []).append(changed)

    def _check_current(self, holder: object) -> None:
        for condition, place in self._outdated.get(id(holder), ()):
            if self._scope.reachable(condition):
                raise ControlFlowError(
                    "this was assigned to registers, which have been written since",
                    "Read the registers, or assign a copy: list(xs)",
                    [here(), place],
                )
