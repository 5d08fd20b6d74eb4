"""Builtins and library functions, written again in plain Python.

This file is rewritten as the user's code is, so what it says may depend on signals.
`functions.py` says which function each stands for. An `int` here may be a signal.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
Key = Callable[[Any], Any] | None
MISSING: Any = object()

# These three are themselves modelled, by the runtime.


def matches(a: object, b: object) -> bool:
    """Equality as containers judge it."""
    return a is b or a == b


def returned(generator: object) -> object:
    """What it gave as it ended."""
    return None


def clamped(chosen: T, a: object, b: object, is_least: bool) -> T:
    """`chosen`, with the narrower range that it has as the least or the most of two exact ints."""
    return chosen


# Reductions and searches


def sum_(items: Iterable[int], /, start: int = 0) -> int:
    for item in items:
        start = start + item
    return start


def prod(items: Iterable[int], /, *, start: int = 1) -> int:
    for item in items:
        start = start * item
    return start


def reduce(function: Callable[[T, T], T], items: Iterable[T], initial: T = MISSING) -> T:
    for item in items:
        initial = item if initial is MISSING else function(initial, item)
    if initial is MISSING:
        raise TypeError("reduce() of empty iterable with no initial value")
    return initial


def any_(items: Iterable[object]) -> bool:
    for item in items:
        if item:
            return True
    return False


def all_(items: Iterable[object]) -> bool:
    for item in items:
        if not item:
            return False
    return True


def has(items: Iterable[object], wanted: object) -> bool:
    for item in items:
        if matches(item, wanted):
            return True
    return False


def count(items: Iterable[object], wanted: object) -> int:
    total = 0
    for item in items:
        total += matches(item, wanted)
    return total


def index(items: Sequence[object], wanted: object, start: int = 0, stop: int | None = None) -> int:
    for position in range(len(items))[start:stop]:
        if matches(items[position], wanted):
            return position
    raise ValueError("the item is not in the list")


def min_(*args: Any, key: Key = None, default: object = MISSING) -> object:
    return _extreme(args[0] if len(args) == 1 else args, key, default, True)


def max_(*args: Any, key: Key = None, default: object = MISSING) -> object:
    return _extreme(args[0] if len(args) == 1 else args, key, default, False)


def _extreme(items: Iterable[object], key: Key, default: object, is_least: bool) -> object:
    best = best_rank = MISSING
    for item in items:
        rank = item if key is None else key(item)
        if best_rank is MISSING:
            best, best_rank = item, rank
        elif key is None:
            wins = rank < best if is_least else rank > best
            best = best_rank = clamped(item if wins else best, item, best, is_least)
        elif rank < best_rank if is_least else rank > best_rank:
            best, best_rank = item, rank
    if best_rank is not MISSING:
        return best
    if default is MISSING:
        raise ValueError("min() or max() of no items")
    return default


def sorting_network(items: list[T], ranks: list[Any]) -> None:
    """Odd-even transposition. It swaps only neighbours, and so is stable as Python's sort is."""
    for step in range(len(items)):
        for k in range(step % 2, len(items) - 1, 2):
            if ranks[k + 1] < ranks[k]:
                items[k], items[k + 1] = items[k + 1], items[k]
                if ranks is not items:
                    ranks[k], ranks[k + 1] = ranks[k + 1], ranks[k]


def sort(items: list[int], *, key: Key = None, reverse: bool = False) -> None:
    list.__setitem__(items, slice(None), sorted(list.copy(items), key=key, reverse=reverse))


def nsmallest(n: int, iterable: Iterable[int], key: Key = None) -> list[int]:
    return sorted(iterable, key=key)[: max(n, 0)]


def nlargest(n: int, iterable: Iterable[int], key: Key = None) -> list[int]:
    return sorted(iterable, key=key, reverse=True)[: max(n, 0)]


def bisect_left(
    a: Sequence[int], x: int, lo: int = 0, hi: int | None = None, *, key: Key = None
) -> int:
    return _bisect(
        lambda k: (a[k] if key is None else key(a[k])) < x, lo, len(a) if hi is None else hi
    )


def bisect_right(
    a: Sequence[int], x: int, lo: int = 0, hi: int | None = None, *, key: Key = None
) -> int:
    return _bisect(
        lambda k: not x < (a[k] if key is None else key(a[k])), lo, len(a) if hi is None else hi
    )


def _bisect(is_before: Callable[[int], object], low: int, high: int) -> int:
    if low >= high:
        return low
    middle = (low + high) // 2
    if is_before(middle):
        return _bisect(is_before, middle + 1, high)
    return _bisect(is_before, low, middle)


@functools.total_ordering
class Ranked:
    """What `functools.cmp_to_key` makes of an item."""

    def __init__(self, compare: Callable[[object, object], int], item: object) -> None:
        self.compare, self.item = compare, item

    def __lt__(self, other: Ranked) -> bool:
        return self.compare(self.item, other.item) < 0

    def __gt__(self, other: Ranked) -> bool:
        return self.compare(self.item, other.item) > 0

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranked) and self.compare(self.item, other.item) == 0


def cmp_to_key(mycmp: Callable[[object, object], int]) -> Callable[[object], Ranked]:
    return lambda item: Ranked(mycmp, item)


# Containers


def are_equal(a: Sequence[object], b: Sequence[object]) -> bool:
    if len(a) != len(b):
        return False
    for k in range(len(a)):
        if not matches(a[k], b[k]):
            return False
    return True


def order(a: Sequence[object], b: Sequence[object], compare: Callable[[object, object], T]) -> T:
    for k in range(min(len(a), len(b))):
        if not matches(a[k], b[k]):
            return compare(a[k], b[k])
    return compare(len(a), len(b))


def have_equal_entries(a: dict[object, object], b: dict[object, object]) -> bool:
    if dict.__len__(a) != dict.__len__(b):
        return False
    return all(matches(value, dict.get(b, key, MISSING)) for key, value in dict.items(a))


def extend(target: T, items: Iterable[object], append: Callable[[T, object], None]) -> T:
    for item in list(items) if items is target else items:
        append(target, item)
    return target


def update(
    put: Callable[..., None], table: dict[object, object], source: Any = (), /, **named: object
) -> None:
    if isinstance(source, dict) and type(source).__iter__ is dict.__iter__:
        source = dict.items(source)
    elif hasattr(source, "keys"):
        source = ((key, source[key]) for key in source.keys())
    for key, value in source:
        put(table, key, value)
    for key, value in named.items():
        put(table, key, value)


def setdefault(table: dict[object, T], key: object, default: Any = None) -> T:
    if not dict.__contains__(table, key):
        dict.__setitem__(table, key, default)
    return dict.__getitem__(table, key)


def pop(table: dict[object, T], key: object, default: T = MISSING) -> T:
    if dict.__contains__(table, key):
        default = dict.__getitem__(table, key)
        dict.__delitem__(table, key)
    elif default is MISSING:
        raise KeyError(key)
    return default


def fromkeys(kind: type, keys: Iterable[object], value: object = None) -> object:
    table = kind()
    for key in keys:
        table[key] = value
    return table


def count_elements(table: dict[object, int], items: Iterable[object]) -> None:
    for item in items:
        table[item] = table.get(item, 0) + 1


def memoized(memo: dict[object, T], key: object, compute: Callable[[], T]) -> T:
    if key not in memo:
        memo[key] = compute()
    return memo[key]


# Objects


def with_getattr(owner: object, name: str) -> object:
    kind: Any = type(owner)
    try:
        return kind.__getattribute__(owner, name)
    except AttributeError:
        return kind.__getattr__(owner, name)


def getattr_or(owner: object, name: str, default: object) -> object:
    try:
        return getattr(owner, name)
    except AttributeError:
        return default


def hasattr_(owner: object, name: str) -> bool:
    return getattr_or(owner, name, MISSING) is not MISSING


def is_any_instance(value: object, kinds: tuple[type, ...]) -> bool:
    for kind in kinds:
        if isinstance(value, kind):
            return True
    return False


def member(kind: Any, value: object) -> object:
    """`Op(value)`, for an enum of Python's or of ours."""
    if isinstance(value, kind):
        return value
    for each in kind:
        if each.value == value:
            return each
    found = kind._missing_(value) if hasattr(kind, "_missing_") else None
    if found is None:
        raise ValueError(f"the value is not a valid {kind.__name__}")
    return found


# For each element of NumPy's arrays


def where(condition: object, a: T, b: T) -> T:
    return a if condition else b


def clip(value: int, low: int | None, high: int | None) -> int:
    value = value if low is None else max(value, low)
    return value if high is None else min(value, high)


def both(a: object, b: object) -> bool:
    return bool(a) and bool(b)


def either(a: object, b: object) -> bool:
    return bool(a) or bool(b)


def argmax(items: Sequence[int]) -> int:
    return max(range(len(items)), key=lambda k: items[k])


def argmin(items: Sequence[int]) -> int:
    return min(range(len(items)), key=lambda k: items[k])


def count_true(items: Iterable[object]) -> int:
    return sum(bool(item) for item in items)
