"""Refuses a write to a register that the call also reaches by another name.

In Python, assigning to one of two names for a value leaves the other as it was.
"""

from __future__ import annotations

import gc
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Set
from types import FunctionType, MethodType, ModuleType

from hwdsl.ir import Location
from hwdsl.ir.errors import WiringError

from .heap import ATOMS, Heap, is_built_in
from .slots import HeapSlot, Record


def check_names(
    heap: Heap,
    written: Mapping[int, Location],
    replaced: Mapping[int, Location],
    assigned: Set[HeapSlot],
) -> None:
    """`written` has registers and `replaced` containers of them, both by id."""
    changed, seen = {**written, **replaced}, set()
    for record in heap.lasting:
        for held in _used(heap, record, id(record.owner) in replaced, assigned):
            for item in _reached(held):
                if id(item) in changed and id(item) in seen:
                    raise WiringError(
                        "this writes a register that the call also has by another name",
                        "Keep each register in one attribute or item, and use it from there. "
                        "To read its old value elsewhere, hand on its .O.",
                        [changed[id(item)]],
                    )
                seen.add(id(item))


def _used(heap: Heap, record: Record, is_whole: bool, assigned: Set[HeapSlot]) -> list[object]:
    """What stood, before the call, in the places of an object that it has used."""
    owner = record.owner
    keys = list(dict.keys(owner)) if isinstance(owner, dict) else []
    keys = [each for each in keys if type(each) not in ATOMS]
    if record.is_flat and not isinstance(owner, type):
        return keys
    if isinstance(owner, type):
        return [each for name, each in vars(owner).items() if name in record.reads]
    if isinstance(owner, dict | list | deque):
        heap.slots_of(owner)
    return keys + [
        slot.original
        for key, slot in record.slots.items()
        if is_whole or record.reads_all or key in record.reads or slot in assigned
    ]


def _reached(item: object) -> Iterator[object]:
    """An object, and what it holds in ways that have no slot: a partial's arguments, for one."""
    pending, seen = [item], set()
    while pending:
        item = pending.pop()
        kind = type(item)
        yield item
        if id(item) in seen:
            continue
        seen.add(id(item))
        parts: list[object] = []
        if isinstance(item, FunctionType):
            parts = [item.__defaults__]
        elif isinstance(item, MethodType):
            parts = [item.__self__, item.__func__]
        elif isinstance(item, defaultdict):
            parts = [item.default_factory]
        elif not is_built_in(kind) and kind.__dictoffset__ and not issubclass(kind, type | tuple):
            parts = [object.__getattribute__(item, "__dict__")]
        elif kind.__name__ == "ndarray":
            parts = list(item.flat) if item.dtype.hasobject else []  # type: ignore[attr-defined]
        elif issubclass(kind, tuple):
            parts = list(tuple.__iter__(item))  # type: ignore[arg-type]
        elif is_built_in(kind) and not issubclass(kind, type | ModuleType | dict | list | deque):
            parts = [] if kind.__name__ == "SimpleNamespace" else gc.get_referents(item)
        pending += [each for each in parts if type(each) not in ATOMS]
