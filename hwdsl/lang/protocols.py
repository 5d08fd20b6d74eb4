"""The interfaces that the front end, `hwdsl.combinational`, implements for the language."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, TypeVar

if TYPE_CHECKING:
    from .instance import Instance
    from .value import Value

T = TypeVar("T")


class Varying:
    """A different Python object on each of several exclusive paths."""

    __slots__ = ()

    def _map_(self, function: Callable[[object], T]) -> T:
        """`function` of each object, under its own condition, merged."""
        raise NotImplementedError

    def _single_(self, function: Callable[[object], T]) -> T:
        """The same, where the results must merge into one."""
        raise NotImplementedError


class HoldsValue:
    """An object that can stand wherever a value can: a register."""

    __slots__ = ()

    def _value_now_(self) -> Value:
        raise NotImplementedError


class Source(Protocol):
    """Where a value was read inside `__call__`. A register's value gets `prev` and its ports."""

    def attribute(self, name: str) -> object: ...


class Tracer(Protocol):
    """The run of a rewritten function."""

    def read_register(self, register: Instance) -> Value | None:
        """Its value so far in this cycle; None if the call has no variable for it."""

    def check_call(self, name: str, may_raise: Iterable[type[BaseException]]) -> None:
        """Refuses a call of a circuit if a handler waits for what that may raise."""

    def write_register(self, register: Instance, value: Value) -> None: ...
