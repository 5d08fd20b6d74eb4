"""Runs lanes on this machine's CPU: each core takes tiles until none is left."""

from __future__ import annotations

import ctypes
import functools
import os
import threading
from collections import Counter
from collections.abc import Callable

import numpy as np

from hwdsl.ir import Module
from hwdsl.ir.errors import LimitError, RangeError
from hwdsl.sim.engine import Array
from hwdsl.targets.cpu import host_features
from hwdsl.targets.lanes.job import PARAMETERS, Job, work_text
from hwdsl.targets.lanes.vectors import VectorLowering, vector_for
from hwdsl.targets.lowering.design import Design
from hwdsl.targets.lowering.plans import interrupts, plan
from hwdsl.targets.machine_code import compile_for_host

from ..loader import Library, resident
from ..program import Entry, Program
from .processor import Buffer, Processor

# Starting a thread takes about as long as this much work, or as copying this many bytes.
_WORK_PER_THREAD = 8_000_000
_BYTES_PER_THREAD = 1 << 22
_ALIGNMENT = 64


_TEXT = f"""
define internal i64 @hwdsl_call(i64 %entry, i64 %tile, i64 %scratch, i64 %count) nounwind {{
  %function = inttoptr i64 %entry to ptr
  %tile_at = inttoptr i64 %tile to ptr
  %scratch_at = inttoptr i64 %scratch to ptr
  %result = call i64 %function(ptr %tile_at, ptr %scratch_at, i64 %count)
  ret i64 %result
}}

; Claims `batch` tiles at a time, by adding to a counter that all threads share.
define void @take_tiles(ptr %claimed, i64 %batch, i64 %tiles, i64 %scratch, {PARAMETERS}) {{
start:
  br label %claim
claim:
  %first = atomicrmw add ptr %claimed, i64 %batch monotonic
  %batch_end = add i64 %first, %batch
  %end = call i64 @llvm.umin(i64 %batch_end, i64 %tiles)
  %any = icmp ult i64 %first, %tiles
  br i1 %any, label %work, label %done
work:
  %tile = phi i64 [%first, %claim], [%next, %work]
  call void @hwdsl_work(i64 %tile, i64 %scratch, {PARAMETERS})
  %next = add i64 %tile, 1
  %more = icmp ult i64 %next, %end
  br i1 %more, label %work, label %claim
done:
  ret void
}}
"""


class CompiledVectors(Program):
    """Compiles each entry quickly when it is first needed, and well once that will pay."""

    worth_optimizing = 20_000  # runs of an entry on one tile

    def __init__(self, flat: Module, tile: int | None = None) -> None:
        self._design = Design(flat)
        self.layout = self._design.layout
        self.tile = tile or vector_for(host_features())
        self._entries: dict[tuple[str, int], Entry] = {}
        self._uses: Counter[str] = Counter()
        self._lock = threading.Lock()

    def review(self, name: str, state: int, steps: int) -> int:
        with self._lock:
            self._uses[name] += steps
        return 1

    def entry(self, name: str) -> Entry:
        with self._lock:
            level = 2 if self._uses[name] >= self.worth_optimizing else 0
            if (name, level) not in self._entries:
                self._entries[name, level] = self._compile(name, level)
            return self._entries[name, level]

    def _compile(self, name: str, level: int) -> Entry:
        steps = plan(self._design, name)
        if steps.is_empty:
            return Entry(0)
        lowering = VectorLowering(self._design, self.tile)
        lowering.add_entry("entry", steps)
        library = Library(compile_for_host(text, level) for text in lowering.texts())
        may_interrupt = interrupts(self._design, steps)
        return Entry(library.address("entry"), lowering.scratch_size, library, may_interrupt)


class Host(Processor):
    def __init__(self, program: Program, lanes: int) -> None:
        self.program, self.unit = program, program.tile
        self._tiles = -(-lanes // self.unit)
        self._threads = min(thread_count(), self._tiles)
        self.work_rate = 30_000_000_000 * self._threads
        self.copy_rate = 5_000_000_000 * self._threads
        self._scratches = [self.allocate(0) for _ in range(self._threads)]

    def entry(self, name: str, uses: int) -> Entry:
        self.program.review(name, 0, uses * self._tiles)
        entry = self.program.entry(name)
        if (size := entry.scratch_size * self.unit) > self._scratches[0].size:
            self._scratches = [self.allocate(size) for _ in self._scratches]
        return entry

    def launch(self, job: Job) -> None:
        work = job.limit * job.lanes * (self.program.layout.work + 20)
        threads = max(1, min(self._threads, work // _WORK_PER_THREAD))
        take_tiles, claimed = _tile_taker(self.unit), ctypes.c_int64(0)
        batch = self._tiles // (64 * threads) + 1

        def take(index: int) -> None:
            scratch = self._scratches[index].address
            take_tiles(ctypes.addressof(claimed), batch, self._tiles, scratch, *job)

        _in_threads(threads, take)

    def allocate(self, size: int) -> Buffer:
        try:
            block = np.zeros(size + 2 * _ALIGNMENT, np.uint8)
        except (MemoryError, ValueError):
            what = f"cannot set aside {size:,} bytes for the state of the lanes"
            raise LimitError(what, "Use fewer lanes, or smaller memories.") from None
        start = -block.ctypes.data % _ALIGNMENT
        return Buffer(block.ctypes.data + start, size, block[start : start + size])

    def copy(self, destination: Buffer, source: Buffer) -> None:
        threads = max(1, min(self._threads, source.size // _BYTES_PER_THREAD))
        share = -(-source.size // threads)

        def copy_share(index: int) -> None:
            part = slice(index * share, (index + 1) * share)
            destination.owner[part] = source.owner[part]

        _in_threads(threads, copy_share)

    def read(self, buffer: Buffer, rows: int, start: int, size: int) -> Array:
        found: Array = buffer.owner.reshape(rows, -1)[:, start : start + size]
        return found

    def write(self, buffer: Buffer, rows: int, start: int, data: Array) -> None:
        self.read(buffer, rows, start, data.shape[1])[:] = data

    def lend(self, array: Array, filled: bool = True) -> Buffer:
        return Buffer(array.ctypes.data, array.nbytes, array)

    def collect(self, buffer: Buffer, array: Array) -> None:
        """The code has worked on the array itself."""


def thread_count() -> int:
    """HWDSL_THREADS, or else the number of cores that this process may use."""
    given = os.environ.get("HWDSL_THREADS", "").strip()
    if not given:
        has_affinity = hasattr(os, "sched_getaffinity")
        return len(os.sched_getaffinity(0)) if has_affinity else os.cpu_count() or 1
    if not given.isdecimal() or not int(given):
        raise RangeError(f"HWDSL_THREADS must be a number from 1 up, not {given!r}")
    return int(given)


def _in_threads(count: int, work: Callable[[int], None]) -> None:
    """Threads are started anew each time, so none is left to close, or to be lost in a fork."""
    started = []
    try:
        for index in range(1, count):
            thread = threading.Thread(target=work, args=(index,), name="hwdsl lanes")
            thread.start()
            started.append(thread)
        work(0)
    finally:
        for thread in started:
            thread.join()


@functools.cache
def _tile_taker(tile: int) -> Callable[..., None]:
    prototype = ctypes.CFUNCTYPE(None, *[ctypes.c_uint64] * (4 + len(Job._fields)))
    return prototype(resident(_TEXT + work_text(tile, tile)).address("take_tiles"))
