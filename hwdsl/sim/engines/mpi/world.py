"""The ranks of this run: start-up, checked barriers, and failing together.

Every operation starts with a barrier, at which the ranks compare checksums of what they are about
to do. A rank whose script has ended still joins barriers, so the others never wait for it in vain.
"""

from __future__ import annotations

import atexit
import contextlib
import ctypes
import functools
import marshal
import os
import sys
import threading
import zlib
from collections.abc import Callable, Iterable
from itertools import count
from types import ModuleType, TracebackType
from typing import Any, NamedTuple, TypeVar

from hwdsl.ir import here
from hwdsl.ir.errors import HardwareError, ToolError

from .channel import POLLS_WITH_A_CORE, Channel

T = TypeVar("T")
_LAUNCHERS = ("PMI_RANK", "PMIX_RANK", "OMPI_COMM_WORLD_RANK")
_START_TIMEOUT = "HWDSL_MPI_TIMEOUT"
_DEFAULT_START_SECONDS = 120
# How long a rank that has failed waits for the others, before it has MPI end them.
_GRACE_SECONDS = 3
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


class World(Channel):
    """Barriers have a channel of their own, so that a rank that leaves is never taken for data."""

    def __init__(self, mpi: ModuleType) -> None:
        super().__init__(mpi)
        self._barriers = Channel(mpi)
        self.next_number = count().__next__  # tells one simulator from another
        self.was_interrupted = False  # if so, others may still wait for a message from this rank
        self._has_left = False
        self._show_error = sys.excepthook
        if self.size > 1:
            sys.excepthook = self._fail
            atexit.register(self._end)
            if self._has_a_core():
                self.polls = self._barriers.polls = POLLS_WITH_A_CORE

    def barrier(self, action: str, details: Any = (), simulator: int = 0) -> None:
        """Raises on every rank unless all are about to do the same. `details` are plain data."""
        if self.size == 1:
            return
        # Version 2 is the last whose bytes do not depend on which objects are shared.
        if self._all_agree(zlib.crc32(marshal.dumps((action, details, simulator), 2))):
            return
        brief = ""
        with contextlib.suppress(ValueError):  # Python will not print an int of thousands of digits
            brief = f" {details!r:.100}" if details else ""
        intents = self._barriers.share(_Intent(f"{action}{brief} at {here()}"))
        if any(intent.has_failed for intent in intents):
            raise SystemExit(1)  # the rank that failed shows the error
        lines = "\n  ".join(by_value(intent.text for intent in intents))
        raise HardwareError(
            f"the ranks do not all do the same, with the same values\n  {lines}",
            "Every rank must make the same calls. Seed random stimulus, and peek on all ranks.",
        )

    def on_all_ranks(self, work: Callable[[], T]) -> T:
        """Does some work on each rank. If it fails on any, it does so on all."""
        try:
            result = work()
        except Exception as error:
            self.share(f"{type(error).__name__}: {error}")
            raise
        for rank, text in enumerate(self.share("")):
            if text:
                raise _RemoteError(f"rank {rank} failed with {text}")
        return result

    def _all_agree(self, checksum: int, seconds: float | None = None) -> bool:
        return self._barriers.largest(checksum, -checksum, seconds) == (checksum, -checksum)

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
        has_cause = not isinstance(error, _RemoteError)
        try:
            # Later ranks wait longer, so that the first to give up is the only one.
            failed = self._leave(has_cause, _GRACE_SECONDS + 0.2 * min(self.rank, 25))
        except (TimeoutError, KeyboardInterrupt):
            failed = None
        if not failed or failed[0] == self.rank:
            error.add_note(f"(on {listed(failed or [self.rank])} of {self.size})")
            self._show_error(kind, error, trace)
        if failed is None:
            self._abort()

    def _end(self) -> None:
        try:
            self._leave(seconds=_GRACE_SECONDS if self.was_interrupted else None)
        except (TimeoutError, KeyboardInterrupt):
            self._abort()

    def _abort(self) -> None:
        for stream in (sys.stdout, sys.stderr):
            stream.flush()
        self.comm.Abort(1)

    def _leave(self, has_failed: bool = False, seconds: float | None = None) -> list[int]:
        """Joins barriers until all have left; gives the ranks that failed."""
        if self._has_left or self.mpi.Is_finalized():
            return []
        self._has_left = True
        while not self._all_agree(_LEAVING, seconds):
            self._barriers.share(_Intent("the script has ended", has_failed))
        return [rank for rank, failed in enumerate(self._barriers.share(has_failed)) if failed]


class _RemoteError(HardwareError):
    """Stands for the error of another rank."""


def _start_mpi() -> ModuleType:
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
        _set_error_handlers(MPI, os.environ.get("MPI4PY_RC_ERRORS", mpi4py.rc.errors))
    return MPI


def _set_error_handlers(mpi: ModuleType, policy: str) -> None:
    """As mpi4py does when it is the one to start MPI: the user's own calls go by its option."""
    handlers = {
        "exception": mpi.ERRORS_RETURN,
        "abort": mpi.ERRORS_ABORT or mpi.ERRORS_ARE_FATAL,  # null before MPI 4
        "fatal": mpi.ERRORS_ARE_FATAL,
    }
    if policy != "default":
        for communicator in (mpi.COMM_SELF, mpi.COMM_WORLD):
            communicator.Set_errhandler(handlers.get(policy, mpi.ERRORS_RETURN))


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
