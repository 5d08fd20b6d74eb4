"""Reads Python's sequences and dicts, and NumPy's arrays, at an index that is a signal."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from hwdsl.ir.errors import BoundsError, ControlFlowError, KindError
from hwdsl.lang.functions import BitPattern
from hwdsl.lang.integers import IntSignal, limits_of, within
from hwdsl.lang.netlist import Operand
from hwdsl.lang.select import as_index, element_at
from hwdsl.lang.value import Leaf, Value, is_constant, lift

from .choice import UNBOUND, Choice
from .homes import Variable

if TYPE_CHECKING:
    from .trace import Trace


def depends_on_signal(key: Any) -> bool:
    if isinstance(key, tuple):
        return any(map(depends_on_signal, key))
    if isinstance(key, Value):
        return not is_constant(key)
    return isinstance(key, Operand | Choice | Variable)


def check_nothing_catches(trace: Trace, key: Any, length: int) -> None:
    """Out of range a signal reads 0, and so a handler of IndexError would never run."""
    if not trace.scope.paths.in_try and not trace.suppressing:
        return
    key = as_index(lift(key))
    if isinstance(key, Leaf | IntSignal) and depends_on_signal(key):
        low, high = (key.low, key.high) if isinstance(key, IntSignal) else key._range()
        if low < -length or high >= length:
            what = "this index may be out of range, which hardware cannot catch"
            raise ControlFlowError(what, "Test it with if, outside the try.")


def item_at(trace: Trace, items: Sequence[Any], key: Any) -> Any:
    check_nothing_catches(trace, key, len(items))
    merge = trace.branching.merge
    return element_at(items, key, chooser=lambda _, select, a, b: merge(select, a, b))


def part_of_array(trace: Trace, array: Any, key: tuple[Any, ...]) -> Any:
    """NumPy's own answer for each value of the signals in `key`, merged."""
    signals = (
        axis for axis, each in enumerate(key) if isinstance(each, Operand | Variable | Choice)
    )
    axis = next(signals, None)
    if axis is None:
        return array[key]
    if not all(isinstance(lift(each), int | slice) for each in key[:axis]):
        raise KindError("only ints and slices can come before a signal in an array's index")
    if axis >= array.ndim:
        raise BoundsError(f"there are {len(key)} indices, for an array of {array.ndim} axes")

    def at(index: Any) -> Any:
        return part_of_array(trace, array, (*key[:axis], index, *key[axis + 1 :]))

    if isinstance(key[axis], Choice):
        return key[axis]._map_(at)
    parts = [at(index) for index in range(array.shape[axis])]
    limits = limits_of(parts[0]) if parts else None
    if not limits:
        return item_at(trace, parts, key[axis])
    # As ints they make one table, where NumPy's own numbers would each stay an option.
    number = item_at(trace, [lift(part) for part in parts], key[axis])
    return within(number, limits) if isinstance(number, IntSignal) else array.dtype.type(number)


def is_found_by_comparing(table: Mapping[Any, Any], key: Any) -> bool:
    """Whether `key` has no hash that would find its entry."""
    if depends_on_signal(key):
        return True
    return isinstance(key, Value) and any(isinstance(each, BitPattern) for each in table)


def for_each_key(
    trace: Trace,
    table: Mapping[Any, Any],
    key: Any,
    found: Callable[[Any], Any],
    default: Any = UNBOUND,
) -> Any:
    """`found(k)` for the key `k` of `table` that equals `key`, whichever that is."""
    paths, branching = trace.scope.paths, trace.branching
    paths.begin()
    for candidate in list(table):
        if paths.next() and paths.test(branching.truth(trace.operators.equal(key, candidate))):
            branching.give(found(candidate))
    if paths.next():
        if default is not UNBOUND:
            branching.give(default)
        elif trace.scope.matters(paths.condition()):
            error = BoundsError(
                "the key may be none of those in the dict",
                "Give an entry for every value, or read it with .get(key, default).",
            )
            trace.scope.refuse(error)
        else:
            paths.leave(None)
    result = paths.end(branching.merge)
    paths.leaving = None
    return result


def look_up(trace: Trace, table: Mapping[Any, Any], key: Any, default: Any = UNBOUND) -> Any:
    return for_each_key(trace, table, key, table.__getitem__, default)
