"""Python's iterators, and those of `itertools`, written again as `in_python.py` has the rest."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from typing import Any, TypeVar

from .in_python import MISSING, Key, matches, returned

T = TypeVar("T")
_END: Any = object()  # a default for next(), which takes MISSING to mean that it has none


def each_of(items: Iterable[T]) -> Iterator[T]:
    yield from items


def collect(items: Iterable[T]) -> list[T]:
    return [item for item in items]  # noqa: C416


def by_next(iterator: Iterator[T]) -> Iterator[T]:
    while True:
        try:
            item = type(iterator).__next__(iterator)
        except StopIteration:
            return
        yield item


def by_index(sequence: Sequence[T], index: int = 0) -> Iterator[T]:
    while True:
        try:
            item = sequence[index]
        except IndexError:
            return
        yield item
        index += 1


def backwards(sequence: Sequence[T], length: int) -> Iterator[T]:
    for index in range(length - 1, -1, -1):
        yield sequence[index]


def counting(number: int, step: int) -> Iterator[int]:
    while True:
        yield number
        number = number + step


def until(function: Callable[[], T], sentinel: object) -> Iterator[T]:
    while not matches(item := function(), sentinel):
        yield item


def close(generator: Generator[object]) -> None:
    try:
        generator.throw(GeneratorExit)
    except (GeneratorExit, StopIteration):
        return
    raise RuntimeError("generator ignored GeneratorExit")


def first(items: Iterable[T], default: T = MISSING) -> T:
    for item in items:
        return item
    if default is MISSING:
        raise StopIteration(returned(items))
    return default


def next_or(iterator: Iterator[T], default: T) -> T:
    try:
        return next(iterator)
    except StopIteration:
        return default


def numbered(iterable: Iterable[T], start: int = 0) -> Iterator[tuple[int, T]]:
    for item in iterable:
        yield start, item
        start += 1


def map_(
    function: Callable[..., T], items: Iterable[object], *others: Iterable[object]
) -> Iterator[T]:
    if others:
        return starmap(function, zip(items, *others))  # noqa: B905
    return (function(item) for item in items)


def starmap(function: Callable[..., T], items: Iterable[Iterable[object]]) -> Iterator[T]:
    return (function(*item) for item in items)


def filter_(keeps: Key, items: Iterable[T]) -> Iterator[T]:
    return (item for item in items if (item if keeps is None else keeps(item)))


def filterfalse(drops: Key, items: Iterable[T]) -> Iterator[T]:
    return (item for item in items if not (item if drops is None else drops(item)))


def compress(data: Iterable[T], selectors: Iterable[object]) -> Iterator[T]:
    return (item for item, is_kept in zip(data, selectors) if is_kept)  # noqa: B905


def takewhile(keeps: Callable[[T], object], items: Iterable[T]) -> Iterator[T]:
    for item in items:
        if not keeps(item):
            return
        yield item


def dropwhile(drops: Callable[[T], object], items: Iterable[T]) -> Iterator[T]:
    has_begun = False
    for item in items:
        if has_begun or not drops(item):
            has_begun = True
            yield item


def chain(*sources: Iterable[T]) -> Iterator[T]:
    return flatten(sources)


def flatten(sources: Iterable[Iterable[T]]) -> Iterator[T]:
    return (item for source in sources for item in source)


def accumulate(
    iterable: Iterable[int],
    func: Callable[[int, int], int] | None = None,
    *,
    initial: int | None = None,
) -> Iterator[int]:
    total = MISSING if initial is None else initial
    if initial is not None:
        yield total
    for item in iterable:
        total = item if total is MISSING else total + item if func is None else func(total, item)
        yield total


def tee(iterable: Iterable[T], n: int = 2) -> tuple[Iterator[T], ...]:
    source = iter(iterable)
    taken: list[T] = []

    def copy(position: int) -> Iterator[T]:
        while position < len(taken) or (item := next(source, _END)) is not _END:
            if position == len(taken):
                taken.append(item)
            yield taken[position]
            position += 1

    return tuple(copy(0) for _ in range(n))


def groupby(iterable: Iterable[T], key: Key = None) -> Iterator[tuple[object, Iterator[T]]]:
    pairs = ((item if key is None else key(item), item) for item in iterable)
    ahead: Any = None  # a pair that no group has given yet; _END after the last
    turn = 0

    def continues(label: object) -> bool:
        nonlocal ahead
        ahead = next(pairs, _END) if ahead is None else ahead
        return ahead is not _END and matches(label, ahead[0])

    def group(label: object, own_turn: int) -> Iterator[T]:
        nonlocal ahead
        while turn == own_turn and continues(label):
            item, ahead = ahead[1], None
            yield item

    ahead = next(pairs, _END)
    while ahead is not _END:
        label = ahead[0]
        yield label, group(label, turn)
        turn += 1
        while continues(label):
            ahead = None


def merge(*iterables: Iterable[T], key: Key = None, reverse: bool = False) -> Iterator[T]:
    heads: list[tuple[Any, T, Iterator[T]]] = []
    for source in map(iter, iterables):
        if (item := next(source, _END)) is not _END:
            heads.append((item if key is None else key(item), item, source))
    while heads:
        best = (max if reverse else min)(range(len(heads)), key=lambda k: heads[k][0])
        _, item, source = heads[best]
        yield item
        if (item := next(source, _END)) is _END:
            del heads[best]
        else:
            heads[best] = (item if key is None or len(heads) == 1 else key(item), item, source)
