"""The classes and functions that all of `python_programs.py`'s programs share."""

import collections
import contextlib
import dataclasses
import enum
import functools
import typing

SQUARES = (0, 1, 4, 9)
ROM = collections.defaultdict(lambda: 7, {1: 3, 4: 12, 9: 0})


class Color(enum.Enum):
    RED = 0
    GREEN = 1
    BLUE = 2

    def weight(self):
        return 9 if self is Color.BLUE else self.value + 2


@dataclasses.dataclass(order=True)
class Point:
    u: int
    v: int


class Pair(typing.NamedTuple):
    u: int
    v: int

    def total(self):
        return self.u + self.v & 15


@functools.total_ordering
class Number:
    def __init__(self, n):
        self.n = n

    def __add__(self, other):
        return Number(self.n + other & 15) if isinstance(other, int) else NotImplemented

    __radd__ = __add__

    def __eq__(self, other):
        return self.n == other.n

    def __lt__(self, other):
        return self.n < other.n


class Levelled:
    def __init__(self, n):
        self.n = n

    @property
    def level(self):
        return 15 - self.n

    @level.setter
    def level(self, value):
        if value:
            self.n = 15 - value


class Slim:
    __slots__ = ("n",)

    def __init__(self, n):
        self.n = n

    def __setattr__(self, name, value):
        object.__setattr__(self, name, min(value, 12))


class Proxy:
    def __init__(self, target):
        self.target = target

    def __getattr__(self, name):
        return getattr(self.target, name)


class Lazy:
    def __init__(self, n):
        self.n = n

    @functools.cached_property
    def twice(self):
        return self.n * 2 & 15


class Countdown:
    def __init__(self, n):
        self.n = n

    def __iter__(self):
        return self

    def __next__(self):
        if self.n <= 0:
            raise StopIteration
        self.n = self.n - 1 & 3
        return self.n


class Forgiving:
    def __enter__(self):
        pass

    def __exit__(self, kind, error, traceback):
        return kind is not None


@contextlib.contextmanager
def counted(point):
    point.u = point.u + 1 & 15
    try:
        yield point.v
    finally:
        point.v ^= 3


@functools.cache
def cached(n):
    return n * 3 + 1


@functools.singledispatch
def describe(value):
    return 0 if value is None else len(value)


describe.register(int, lambda value: value)


def checked(n):
    if n > 9:
        raise ValueError(f"{n} is too large")
    return n


def clip(n):
    for limit in (3, 8):
        if n < limit:
            return limit
    return 0


def digest(items):
    total = 0
    for item in items:
        total = total * 3 + item + 1 & 255
    return total
