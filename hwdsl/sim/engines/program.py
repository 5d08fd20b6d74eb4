"""A design's machine code for this CPU, entry by entry."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple, TypeVar, cast
from weakref import WeakKeyDictionary

from hwdsl.ir import Module
from hwdsl.targets.interface import Interface, symbol
from hwdsl.targets.lowering.layout import Layout

from .loader import Library

P = TypeVar("P", bound="Program")


class Entry(NamedTuple):
    """`i64 (ptr state, ptr scratch, i64 count)`, as `lowering.functions` describes it.

    The address is good while `library` is kept. It is 0 if there is nothing to do, and on a GPU it
    is the entry's number.
    """

    address: int
    scratch_size: int = 0  # in bytes, for one lane
    library: Library | None = None
    interrupts: bool = False  # for lanes: whether it may log or oscillate


class Program(ABC):
    """Code and no state: any number of simulators, in any threads, can share one."""

    layout: Layout
    tile: int  # for lanes, as in `Interface`

    def has_entry(self, name: str) -> bool:
        """Stored code has the fixed entries, and only some of the others."""
        return True

    @abstractmethod
    def entry(self, name: str) -> Entry: ...

    def review(self, name: str, state: int, steps: int) -> int:
        """Counts further steps, or calls, of an entry on the state at this address.

        `entry` may then give faster code. Returns how many steps to take before the next review.
        """
        return 1 << 60


class StoredProgram(Program):
    """The code in an object: for one copy, or for lanes. With no `data`, a GPU has loaded it."""

    def __init__(self, stored: Interface, data: bytes | None, lanes: bool = True) -> None:
        self.layout, self.tile, self._entries = stored.layout, stored.tile, {}
        library = None if data is None else Library([data])
        scratch = stored.scratch if lanes else stored.scalar_scratch or 0
        for number, (name, interrupts) in enumerate(stored.entries.items(), 1):
            address = library.address(symbol(number, lanes)) if library else number
            self._entries[name] = Entry(address, scratch, library, interrupts)

    def has_entry(self, name: str) -> bool:
        return name in self._entries

    def entry(self, name: str) -> Entry:
        return self._entries[name]


def shared(kind: Callable[[Module], P], module: Module, flatten: Callable[[], Module]) -> P:
    """The one program of a kind for a module, which lasts as long as the module does."""
    programs = _programs.setdefault(module, {})
    if kind not in programs:
        # A copy, because a program that held its own key would keep both alive.
        programs[kind] = kind(replace(flatten(), origin=None))
    return cast(P, programs[kind])


_programs: WeakKeyDictionary[Module, dict[object, Program]] = WeakKeyDictionary()
