"""Collective operations that never block inside MPI, which would spin and keep Ctrl-C out."""

from __future__ import annotations

import ctypes
import pickle
import time
from itertools import accumulate
from types import ModuleType
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from mpi4py.MPI import Request

T = TypeVar("T")
# A wait polls this often before it sleeps: for well over the time by which a sleep can overrun.
POLLS_WITH_A_CORE = 4000
_POLLS_WITHOUT = 10
_POLLS_IN_ONE_FROM_PYTHON = 4
_Pair = ctypes.c_int64 * 2


class Channel:
    """All ranks, apart from any other traffic. Each must make the same calls, in the same order."""

    def __init__(self, mpi: ModuleType) -> None:
        self.mpi = mpi
        self.comm = mpi.COMM_WORLD.Dup()
        self.comm.Set_errhandler(mpi.ERRORS_ARE_FATAL)  # native code checks no results
        self.rank: int = self.comm.rank
        self.size: int = self.comm.size
        self.polls = _POLLS_WITHOUT
        self._abandoned: list[Request] = []  # MPI may still write to their buffers

    def largest(self, first: int, second: int, seconds: float | None = None) -> tuple[int, int]:
        """The largest of each over all ranks."""
        mpi, pair = self.mpi, _Pair(first, second)
        self._wait(self.comm.Iallreduce(mpi.IN_PLACE, [pair, mpi.INT64_T], mpi.MAX), seconds)
        return pair[0], pair[1]

    def merge(self, buffer: object) -> None:
        """ORs the ranks' buffers together, in place."""
        mpi = self.mpi
        self._wait(self.comm.Iallreduce(mpi.IN_PLACE, [buffer, mpi.BYTE], mpi.BOR))

    def share(self, value: T) -> list[T]:
        """Every rank's value."""
        mpi, data = self.mpi, pickle.dumps(value)
        sizes = (ctypes.c_int64 * self.size)()
        sizes[self.rank] = len(data)
        self.merge(sizes)
        ends = list(accumulate(sizes))
        everything = memoryview(bytearray(ends[-1]))
        self._wait(self.comm.Iallgatherv([data, mpi.BYTE], [everything, list(sizes), mpi.BYTE]))
        return [pickle.loads(everything[end - n : end]) for end, n in zip(ends, sizes, strict=True)]

    def _wait(self, request: Request, seconds: float | None = None) -> None:
        try:
            for _ in range(self.polls // _POLLS_IN_ONE_FROM_PYTHON):
                if request.Test():
                    return
            started = time.monotonic()
            while not request.Test():
                waited = time.monotonic() - started
                if seconds and waited > seconds:
                    raise TimeoutError
                time.sleep(min(waited / 8, 0.002))
        except BaseException:
            self._abandoned.append(request)
            raise
