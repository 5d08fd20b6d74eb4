"""Where a value was read: from a register, a memory, or a part of either."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from hwdsl.ir import Node
from hwdsl.ir.errors import UnknownNameError
from hwdsl.lang.instance import Instance
from hwdsl.lang.protocols import Source
from hwdsl.lang.value import Value

Branch = Callable[[Node, Callable[[], object], Callable[[], object]], object]


def _lacking(name: str) -> UnknownNameError:
    fix = "Only a whole register has it. For a part, write self.r.prev()[i] or the like."
    what = "cannot be called" if name == "__call__" else f"has no attribute {name!r}"
    return UnknownNameError(f"this value {what}", fix if name in ("prev", "__call__") else "")


@dataclass(eq=False, slots=True)
class Held:
    """What a register was given at `time`."""

    register: Instance
    time: int

    def attribute(self, name: str) -> object:
        if name not in ("prev", "__call__") and name not in self.register._ports:
            raise _lacking(name)
        return getattr(self.register, name)


@dataclass(eq=False, slots=True)
class Part:
    """A field or an element of a value that has a source, or a word of a memory."""

    whole: Value | Instance
    key: object

    def attribute(self, name: str) -> object:
        raise _lacking(name)


Path = tuple[int | str | None, ...]  # an instance's id, then keys; None for one that a signal gives


@dataclass(frozen=True)
class Kept:
    """Whatever had a source, at these paths, or was a loop's variable, before a `yield`."""

    paths: frozenset[Path] = frozenset()

    def attribute(self, name: str) -> object:
        raise _lacking(name)


@dataclass(eq=False, slots=True)
class Either:
    """As `self.regs[i]` is, when `i` is a signal."""

    branch: Branch
    select: Node
    if_one: Source | None
    if_zero: Source | None

    def attribute(self, name: str) -> object:
        def of(source: Source | None) -> object:
            if source is None:
                raise _lacking(name)
            return source.attribute(name)

        return self.branch(self.select, lambda: of(self.if_one), lambda: of(self.if_zero))


def either(branch: Branch, select: Node, a: Source | None, b: Source | None) -> Source | None:
    if a is b:
        return a
    if type(a) is Held and type(b) is Held and a.register is b.register:
        return a if a.time > b.time else b
    return Either(branch, select, a, b)


def read_from(value: Value, source: Source | None) -> Value:
    value = value._copy()
    object.__setattr__(value, "_register", source)
    return value
