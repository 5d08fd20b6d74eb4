"""Circuits and instances as type checkers see them. None of these classes is ever instantiated."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import (
    TYPE_CHECKING,
    Any,
    Generic,
    ParamSpec,
    Protocol,
    SupportsIndex,
    TypeVar,
    overload,
)

from .bits import AsyncReset, AsyncResetN, Bit, Clock, Reset, ResetN
from .definition import Definition
from .instance import Instance
from .value import Leaf, Value

P = ParamSpec("P")
Result = TypeVar("Result")
T_co = TypeVar("T_co", covariant=True)

if TYPE_CHECKING:
    import typing_extensions  # part of every checker; `typing` has defaults only from Python 3.13

    # What a register, a memory or a queue holds. It is unknown if the type was given as `In(T)`.
    Word = typing_extensions.TypeVar("Word", bound=Value, default=Any)
else:
    Word = TypeVar("Word", bound=Value)


class CircuitOf(Definition, Generic[T_co]):
    """A circuit whose instances are `T_co`."""

    if TYPE_CHECKING:

        def __call__(self, /, name: str | None = None, **parameters: object) -> T_co: ...


class InstanceOf(Instance, Generic[T_co]):
    """An instance of a generator's circuit. A call gives what that class's `__call__` returns.

    Its arguments are not those of `__call__`: wiring converts ints, and may name other ports.
    """

    if TYPE_CHECKING:

        @overload
        def __call__(  # a state machine gives what it yields
            self: InstanceOf[Callable[..., Iterator[Result]]], /, *args: object, **kwargs: object
        ) -> Result: ...
        @overload
        def __call__(
            self: InstanceOf[Callable[..., Result]], /, *args: object, **kwargs: object
        ) -> Result: ...
        @overload
        def __call__(self, /, *args: object, **kwargs: object) -> Any: ...
        def __call__(self, /, *args: object, **kwargs: object) -> Any: ...


class QueueOf(Protocol[Word]):
    """An instance of `FIFO`."""

    I: Word
    O: Word
    wr_en: Bit
    rd_en: Bit
    full: Bit
    empty: Bit
    almost_full: Bit
    almost_empty: Bit
    CLK: Clock
    RESET: Reset
    RESETN: ResetN
    ASYNCRESET: AsyncReset
    ASYNCRESETN: AsyncResetN

    def push(self, value: object) -> None:
        """Raises `wr_en` in the cycles that reach this call."""

    def pop(self) -> Word:
        """Raises `rd_en` in the cycles that reach this call, and gives `O`."""
        ...

    def __call__(self, /, *args: object, **kwargs: object) -> Any: ...


class AsyncQueueOf(QueueOf[Word], Protocol):
    """An instance of `AsyncFIFO`, whose clocks and resets are named for their side."""

    def __getattr__(self, name: str) -> Leaf: ...
    def __setattr__(self, name: str, value: object) -> None: ...


class MemoryOf(Protocol[Word]):
    """An instance of `Memory` or `MultiportMemory`. Which ports it has depends on its arguments."""

    def read(self, addr: object, enable: object = 1) -> Word:
        """The word at `addr` as the read port gives it: before this cycle's writes, or late."""
        ...

    def write(self, data: object, addr: object, when: object = 1, mask: object = None) -> None:
        """Stores `data` at the clock edge, if `when` is 1; with `mask`, only the chosen lanes."""

    def __getitem__(self, address: SupportsIndex) -> Word: ...
    def __setitem__(self, address: SupportsIndex, word: Word | Value | SupportsIndex) -> None: ...
    def __iter__(self) -> Iterator[Word]: ...
    def __len__(self) -> int: ...
    def __call__(self, /, *args: object, **kwargs: object) -> Any: ...
    def __getattr__(self, name: str) -> Any: ...
    def __setattr__(self, name: str, value: object) -> None: ...


class Constructed(Protocol[P, T_co]):
    """Matches a generator, to take both its class and the parameters of its `__init__`."""

    def __init__(self, *args: P.args, **kwargs: P.kwargs) -> None: ...

    def _itself_(self) -> T_co: ...
