"""What a helper leaves to the wiring code that called it, which cannot follow a choice."""

from __future__ import annotations

import copy
from collections import deque
from collections.abc import Callable
from types import FunctionType

from hwdsl.ir import here
from hwdsl.ir.errors import KindError
from hwdsl.lang.netlist import Operand
from hwdsl.lang.protocols import HoldsValue
from hwdsl.lang.select import rebuilt
from hwdsl.lang.value import Value, lift
from hwdsl.rewrite.syntax import ENTER

from .choice import UNBOUND, Choice, is_hole
from .heap import BEFORE_THE_CALL
from .iteration import spread
from .runtime import Runtime
from .slots import HeapSlot


def for_wiring(runtime: Runtime, result: object, helper: Callable[..., object]) -> object:
    """The result with no choice left in it, nor in any older object that was written."""
    heap, seen = runtime.heap, set()

    def settled(value: object) -> object:
        value = runtime.resolved(value, "this")
        if type(value) is Choice:
            value = _as_one(runtime, value)
        if isinstance(value, tuple):
            return rebuilt(value, map(settled, value))
        if type(value) is FunctionType and ENTER in value.__code__.co_freevars:
            return helper(value)
        if id(value) in runtime.cursors:
            return iter([*map(settled, spread(runtime, value))])
        record = heap.records.get(id(value))
        if record and record.birth != BEFORE_THE_CALL and id(value) not in seen:
            seen.add(id(value))
            for slot in heap.slots_of(value).values():
                settle(slot)
        return value

    def settle(slot: HeapSlot) -> None:
        if is_hole(slot.get()):
            raise KindError("which items this has depends on a signal", _ONE_SHAPE)
        slot.set(settled(slot.get()))

    result = settled(result)
    # The body of a `when` always runs, so it is not for that to undo or merge these.
    journal = runtime.paths.stack[-1].journal
    for slot in [each for each in journal if isinstance(each, HeapSlot)]:
        if journal.pop(slot) is not slot.get() and slot.birth == BEFORE_THE_CALL:
            if slot.get() is not UNBOUND:
                settle(slot)
    return result


_ONE_SHAPE = "Give wiring code the same type and shape on every path."


def _as_one(runtime: Runtime, choice: Choice) -> object:
    """New objects of one class and shape become one. Numbers wait to meet a type."""
    heap, options = runtime.heap, [each for _, each in choice._reachable("this")]
    if any(isinstance(each, HoldsValue) for each in options):
        value = choice._map_(lift)
        return _as_one(runtime, value) if isinstance(value, Choice) else value
    if all(isinstance(each, Value | Operand) or type(each) in (int, bool) for each in options):
        return choice
    first, keys = options[0], list(heap.slots_of(options[0]))
    if all(
        type(each) is type(first)
        and id(each) in heap.records
        and heap.record(each).birth != BEFORE_THE_CALL
        and (keys or isinstance(each, list | dict | deque))
        and list(heap.slots_of(each)) == keys
        for each in options
    ):
        fields = choice._map_(lambda one: tuple(x.get() for x in heap.slots_of(one).values()))
        merged = runtime.call(copy.copy, first)
        for slot, field in zip(heap.slots_of(merged).values(), fields, strict=True):
            slot.set(field)
        return merged
    raise KindError(f"this gives {choice!r}", _ONE_SHAPE, [here(), choice._loc])
