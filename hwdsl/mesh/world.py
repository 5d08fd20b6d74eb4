"""The ranks of this run: how they meet, share values, and fail together.

Every operation starts with a meeting, to which each rank brings a checksum of what it is about
to do. A rank whose script has ended goes to meetings too, so the others find out and never wait
for it in vain. Nothing here blocks inside MPI, which would spin and keep Ctrl-C out.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import marshal
import os
import pickle
import sys
import threading
import time
import zlib
from collections.abc import Callable, Iterable
from itertools import accumulate, count
from types import TracebackType
from typing import Any, NamedTuple, TypeVar

from hwdsl.ir import here
from hwdsl.ir.errors import HardwareError, ToolError

T = TypeVar("T")
_LAUNCHERS = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")
_START_TIMEOUT = "HWDSL_MPI_TIMEOUT"
_DEFAULT_START_SECONDS = 120
# How long a rank that has failed waits for the others, before it has MPI end them.
_GRACE_SECONDS = 3
# A wait polls this long before it sleeps: well over the time by which a sleep can overrun.
_POLLS_WITH_A_CORE = 4000
_POLLS_WITHOUT = 10
_POLLS_IN_ONE_FROM_PYTHON = 4
_LEAVING = -1  # no checksum is negative


class _Intent(NamedTuple):
    text: str
    has_failed: bool = False


def is_launched() -> bool:
    """Whether `mpiexec`, or the like, started this process."""
    return any(name in os.environ for name in _LAUNCHERS)


@functools.cache
def world() -> World:
    return World(_start_mpi())


def listed(ranks: Iterable[int]) -> str:
    first, *others = map(str, ranks)
    more = [f"and {len(others) - 7} more"] if len(others) > 7 else []
    return f"ranks {', '.join([first, *others[:7], *more])}" if others else f"rank {first}"


def by_value(values: Iterable[str]) -> list[str]:
    """A line for each different value of the ranks."""
    ranks: dict[str, list[int]] = {}
    for rank, value in enumerate(values):
        ranks.setdefault(value, []).append(rank)
    return [f"{listed(group)}: {value}" for value, group in ranks.items()][:8]


class World:
    """All but `wait` are collective: every rank must call them, in the same order."""

    def __init__(self, mpi: Any) -> None:
        self.mpi = mpi
        self.comm = mpi.COMM_WORLD.Dup()
        self.comm.Set_errhandler(mpi.ERRORS_ARE_FATAL)  # native code checks no results
        self.rank: int = self.comm.rank
        self.size: int = self.comm.size
        self.polls = _POLLS_WITHOUT
        self.next_number = count().__next__  # tells one simulator from another
        self._pair = (ctypes.c_int64 * 2)()
        self._has_left = False
        self._show_error = sys.excepthook
        if self.size > 1:
            sys.excepthook = self._fail
            atexit.register(self._leave)
            if self._has_a_core():
                self.polls = _POLLS_WITH_A_CORE

    def wait(self, request: Any, seconds: float | None = None) -> None:
        for _ in range(self.polls // _POLLS_IN_ONE_FROM_PYTHON):
            if request.Test():
                return
        started = time.monotonic()
        while not request.Test():
            waited = time.monotonic() - started
            if seconds and waited > seconds:
                raise TimeoutError
            time.sleep(min(waited / 8, 0.002))

    def largest(self, first: int, second: int, seconds: float | None = None) -> tuple[int, int]:
        """The largest of each over all ranks."""
        mpi, pair = self.mpi, self._pair
        pair[0], pair[1] = first, second
        self.wait(self.comm.Iallreduce(mpi.IN_PLACE, [pair, mpi.INT64_T], mpi.MAX), seconds)
        return pair[0], pair[1]

    def merge(self, buffer: Any) -> None:
        """ORs the ranks' buffers together, in place."""
        mpi = self.mpi
        self.wait(self.comm.Iallreduce(mpi.IN_PLACE, [buffer, mpi.BYTE], mpi.BOR))

    def share(self, value: T) -> list[T]:
        """Every rank's value."""
        mpi, data = self.mpi, pickle.dumps(value)
        sizes = (ctypes.c_int64 * self.size)()
        sizes[self.rank] = len(data)
        self.merge(sizes)
        ends = list(accumulate(sizes))
        everything = memoryview(bytearray(ends[-1]))
        self.wait(self.comm.Iallgatherv([data, mpi.BYTE], [everything, list(sizes), mpi.BYTE]))
        return [pickle.loads(everything[end - n : end]) for end, n in zip(ends, sizes, strict=True)]

    def meet(self, action: str, *details: Any) -> None:
        """Raises on every rank unless all are about to do the same. `details` are plain data."""
        if self.size == 1:
            return
        # Version 2 is the last whose bytes do not depend on which objects are shared.
        if self._all_bring(zlib.crc32(marshal.dumps((action, details), 2))):
            return
        brief = f" {details[0]!r:.100}" if details and _is_printable(details[0]) else ""
        intents = self.share(_Intent(f"{action}{brief} at {here()}"))
        if any(intent.has_failed for intent in intents):
            raise SystemExit(1)  # the rank that failed does the telling
        lines = "\n  ".join(by_value(intent.text for intent in intents))
        raise HardwareError(
            f"the ranks do not all do the same, with the same values\n  {lines}",
            "Every rank must make the same calls. Seed random stimulus, and peek on all ranks.",
        )

    def together(self, work: Callable[[], T]) -> T:
        """Does some work on each rank. If it fails on any, it does so on all."""
        try:
            result = work()
        except Exception as error:
            self.share(f"{type(error).__name__}: {error}")
            raise
        for rank, text in enumerate(self.share("")):
            if text:
                raise _Elsewhere(f"rank {rank} failed with {text}")
        return result

    def _all_bring(self, checksum: int, seconds: float | None = None) -> bool:
        return self.largest(checksum, -checksum, seconds) == (checksum, -checksum)

    def _has_a_core(self) -> bool:
        """Whether this machine has one for each of its ranks."""
        host = self.mpi.Get_processor_name()
        cores = os.sched_getaffinity(0) if sys.platform == "linux" else range(os.cpu_count() or 1)
        local = [theirs for name, theirs in self.share((host, set(cores))) if name == host]
        return len(local) <= len(set().union(*local))

    def _fail(
        self, kind: type[BaseException], error: BaseException, trace: TracebackType | None
    ) -> None:
        """As `sys.excepthook`: of all the ranks that fail, only the first shows its error."""
        has_cause = not isinstance(error, _Elsewhere)
        try:
            # Later ranks wait longer, so that the first to give up is the only one.
            failed = self._leave(has_cause, _GRACE_SECONDS + 0.2 * min(self.rank, 25))
        except (TimeoutError, KeyboardInterrupt):
            failed = None
        if not failed or failed[0] == self.rank:
            error.add_note(f"(on {listed(failed or [self.rank])} of {self.size})")
            self._show_error(kind, error, trace)
        if failed is None:
            for stream in (sys.stdout, sys.stderr):
                stream.flush()
            self.comm.Abort(1)

    def _leave(self, has_failed: bool = False, seconds: float | None = None) -> list[int]:
        """Goes to meetings until all have left; gives the ranks that failed."""
        if self._has_left or self.mpi.Is_finalized():
            return []
        self._has_left = True
        while not self._all_bring(_LEAVING, seconds):
            self.share(_Intent("the script has ended", has_failed))
        return [rank for rank, failed in enumerate(self.share(has_failed)) if failed]


class _Elsewhere(HardwareError):
    """Stands for the error of another rank."""


def _is_printable(value: object) -> bool:
    with contextlib.suppress(ValueError):  # an int of thousands of digits
        return bool(repr(value))
    return False


def _start_mpi() -> Any:
    try:
        import mpi4py
    except ImportError:
        raise ToolError("a mesh needs mpi4py and MPI: pip install 'hwdsl[mpi]' mpich") from None
    if "mpi4py.MPI" not in sys.modules:
        mpi4py.rc(initialize=False, finalize=True)
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise ToolError("mpi4py finds no MPI library: pip install mpich") from error
    if not MPI.Is_initialized():
        # MPI waits for ever for a rank that died before it got here. Through ctypes, that wait
        # lets another thread run.
        seconds = _start_seconds()
        watchdog = threading.Timer(seconds, _give_up, [seconds])
        watchdog.start()
        try:
            provided = ctypes.byref(ctypes.c_int())
            ctypes.CDLL(MPI.__file__).MPI_Init_thread(None, None, MPI.THREAD_SERIALIZED, provided)
        finally:
            watchdog.cancel()
    return MPI


def _start_seconds() -> float:
    text = os.environ.get(_START_TIMEOUT) or str(_DEFAULT_START_SECONDS)
    with contextlib.suppress(ValueError):
        if 0 < float(text) < threading.TIMEOUT_MAX:
            return float(text)
    raise ToolError(f"{_START_TIMEOUT} must be a number of seconds above 0, not {text!r}")


def _give_up(seconds: float) -> None:
    print(
        f"hwdsl: not every rank has made its Mesh after {seconds:g} s; one may have failed before."
        f" If it only needs longer, set {_START_TIMEOUT}.",
        file=sys.stderr,
        flush=True,
    )
    os._exit(1)
