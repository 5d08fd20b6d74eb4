"""Where lanes run: the memory and the launches of a CPU or a GPU."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

from hwdsl.sim.engine import Array
from hwdsl.targets.lanes.job import Job

from ..program import Entry, Program


class Buffer(NamedTuple):
    """Memory on a processor, which lasts as long as `owner` does."""

    address: int
    size: int
    owner: Any


class Processor(ABC):
    """One design's code, and the memory that it runs on."""

    program: Program
    unit: int  # the lanes that share a word of a job's `progress`
    # Roughly, how many of `layout.work` it does in a second, and how many bytes it copies.
    work_rate: int
    copy_rate: int

    def entry(self, name: str, uses: int) -> Entry:
        """Each tile is about to run it `uses` times."""
        return self.program.entry(name)

    @abstractmethod
    def launch(self, job: Job) -> None:
        """Returns when every unit has finished."""

    @abstractmethod
    def allocate(self, size: int) -> Buffer:
        """Zeros."""

    @abstractmethod
    def copy(self, destination: Buffer, source: Buffer) -> None: ...

    @abstractmethod
    def read(self, buffer: Buffer, rows: int, start: int, size: int) -> Array:
        """The same bytes of each of a buffer's equal rows. They may change with the buffer."""

    @abstractmethod
    def write(self, buffer: Buffer, rows: int, start: int, data: Array) -> None:
        """`data` is bytes, as [row, byte]; a single row serves for all."""

    @abstractmethod
    def lend(self, array: Array, filled: bool = True) -> Buffer:
        """A contiguous array where code can reach it; with its contents, if it is `filled`."""

    @abstractmethod
    def collect(self, buffer: Buffer, array: Array) -> None:
        """Brings an array that was lent, or its first rows, up to date."""
