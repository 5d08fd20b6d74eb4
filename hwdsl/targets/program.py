"""A design's machine code, entry by entry: read from an object file, or compiled on demand."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hwdsl.ir import Module

from .lowering import Design, Layout, Lowering, plan
from .machine_code import Library, compile_for_host


class Entry(NamedTuple):
    """`i64 (ptr state, ptr scratch, i64 count)`, as `lowering.functions` describes it.

    The address is good for as long as `library` is kept; it is 0 if there is nothing to do.
    """

    address: int
    scratch_size: int = 0
    library: Library | None = None


class Program(ABC):
    """Code and no state: any number of simulators, in any threads, can share one."""

    layout: Layout

    @abstractmethod
    def entry(self, name: str) -> Entry | None:
        """None if this program was made without it."""

    def review(self, name: str, state: int, steps: int) -> int:
        """Hears that an entry has taken more steps, on the state at this address.

        `entry` may then give faster code. Returns how many steps to take before the next review.
        """
        return 1 << 60


class StoredProgram(Program):
    """The entries of one object file, which are named by `symbol`."""

    def __init__(self, layout: Layout, code: bytes, scratch_size: int) -> None:
        self.layout = layout
        self._library = Library([code])
        self._scratch_size = scratch_size

    def entry(self, name: str) -> Entry | None:
        address = self._library.address(symbol(name))
        return Entry(address, self._scratch_size, self._library) if address else None


class CompiledProgram(Program):
    @classmethod
    def of(cls, module: Module, flatten: Callable[[], Module]) -> CompiledProgram:
        """The one program for a module, which lasts as long as the module does."""
        if module not in _programs:
            # A copy, because a program that held its own key would keep both alive.
            _programs[module] = cls(replace(flatten(), origin=None))
        return _programs[module]

    def __init__(self, flat: Module) -> None:
        self.design = Design(flat)
        self.layout = self.design.layout
        self._entries: dict[str, Entry] = {}
        self._lock = threading.Lock()

    def entry(self, name: str) -> Entry:
        with self._lock:
            if name not in self._entries:
                self._entries[name] = self._compile(name, level=0)
            return self._entries[name]

    def _compile(self, name: str, level: int) -> Entry:
        entry_plan = plan(self.design, name)
        if not entry_plan.first and entry_plan.each_step is None:
            return Entry(0)
        lowering = Lowering(self.design)
        lowering.add_entry(symbol(name), entry_plan)
        library = Library([compile_for_host(lowering.text(), level)])
        return Entry(library.address(symbol(name)), lowering.scratch_size, library)


_programs: WeakKeyDictionary[Module, CompiledProgram] = WeakKeyDictionary()


def symbol(entry: str) -> str:
    return f"hwdsl_{entry}"
