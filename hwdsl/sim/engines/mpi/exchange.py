"""Lowers a halo update to MPI: one persistent, non-blocking message for each neighbour.

Straight-line code packs the pieces into a buffer, and unpacks what arrives into the state.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Callable, Iterable, Iterator
from types import ModuleType
from typing import TYPE_CHECKING, TypeAlias

from hwdsl.partition.halo import HaloUpdate, Messages, Piece, message_size
from hwdsl.targets.machine_code import compile_for_host

from ..loader import Library
from .call_loop import NativeCall, routine
from .channel import Channel

if TYPE_CHECKING:
    from mpi4py.MPI import Request

_Block: TypeAlias = "ctypes.Array[ctypes.c_char]"
Offset = Callable[[Piece], int]  # where a piece is in the state
_Copy = tuple[int, int, int]  # the offset to read from, the one to write to, and the size
# LLVM takes more than linear time in a function's size.
_COPIES_IN_A_FUNCTION = 512


class Exchange:
    """`begin` and `end` are calls for a `CallLoop`; other work may come between them."""

    def __init__(self, ranks: Channel, update: HaloUpdate, tag: int, state: int, target: Offset):
        mpi, comm = ranks.mpi, ranks.comm
        self._update, self._state = update, state
        self._outbox, outgoing = _buffers(update.sends)
        self._inbox, incoming = _buffers(update.receives)
        self._libraries: list[Library] = []
        requests = [comm.Recv_init([part, mpi.BYTE], rank, tag) for rank, part in incoming]
        requests += [comm.Send_init([part, mpi.BYTE], rank, tag) for rank, part in outgoing]
        self._count = len(requests)
        # Handles differ in size from one MPI to another, so they are only ever copied.
        size = mpi._sizeof(mpi.Request)
        handles = b"".join(ctypes.string_at(mpi._addressof(each), size) for each in requests)
        self._handles = ctypes.create_string_buffer(handles)
        self._statuses = ctypes.create_string_buffer(mpi._sizeof(mpi.Status) * self._count + 1)
        library = ctypes.CDLL(mpi.__file__)
        functions = (library.MPI_Startall, library.MPI_Testall, ctypes.CDLL(None).usleep)
        self._network = (ctypes.c_void_p * 5)(
            *(ctypes.cast(function, ctypes.c_void_p) for function in functions),
            ctypes.addressof(self._statuses),
            ranks.polls,
        )
        self.close = weakref.finalize(self, _free, mpi, requests, self._handles)
        copies = ((at, target(piece), piece.size) for at, piece in _in_order(update.receives))
        unpack = self._copier(copies, ctypes.addressof(self._inbox), state)
        self.end = [*self._messages("finish"), *unpack]

    def begin(self, source: Offset) -> list[NativeCall]:
        copies = ((source(piece), at, piece.size) for at, piece in _in_order(self._update.sends))
        pack = self._copier(copies, self._state, ctypes.addressof(self._outbox))
        return [*pack, *self._messages("start")]

    def _messages(self, action: str) -> list[NativeCall]:
        network, handles = ctypes.addressof(self._network), ctypes.addressof(self._handles)
        return [NativeCall(routine(action), network, handles, self._count)] if self._count else []

    def _copier(self, copies: Iterable[_Copy], source: int, target: int) -> list[NativeCall]:
        runs = _merged(copies)
        if not runs:
            return []
        starts = range(0, len(runs), _COPIES_IN_A_FUNCTION)
        lines = ["declare void @llvm.memcpy.p0.p0.i64(ptr, ptr, i64, i1)"]
        for start in starts:
            lines.append(f"define i64 @copy{start}(ptr %source, ptr %target, i64 %n) nounwind {{")
            for i, (read, write, size) in enumerate(runs[start : start + _COPIES_IN_A_FUNCTION]):
                lines += (
                    f"%s{i} = getelementptr i8, ptr %source, i64 {read}",
                    f"%t{i} = getelementptr i8, ptr %target, i64 {write}",
                    f"call void @llvm.memcpy.p0.p0.i64(ptr %t{i}, ptr %s{i}, i64 {size}, i1 0)",
                )
            lines += ("ret i64 0", "}")
        self._libraries.append(library := Library([compile_for_host("\n".join(lines), level=1)]))
        return [NativeCall(library.address(f"copy{start}"), source, target) for start in starts]


def _buffers(messages: Messages) -> tuple[_Block, list[tuple[int, memoryview]]]:
    """One block, and each neighbour's part of it."""
    block = ctypes.create_string_buffer(sum(map(message_size, messages.values())) + 1)
    parts, start = [], 0
    for rank, pieces in messages.items():
        stop = start + message_size(pieces)
        parts.append((rank, memoryview(block).cast("B")[start:stop]))
        start = stop
    return block, parts


def _in_order(messages: Messages) -> Iterator[tuple[int, Piece]]:
    """Each piece, with its offset in the block."""
    offset = 0
    for pieces in messages.values():
        for piece in pieces:
            yield offset, piece
            offset += piece.size


def _merged(copies: Iterable[_Copy]) -> list[_Copy]:
    runs: list[_Copy] = []
    for read, write, size in copies:
        if runs and runs[-1][0] + runs[-1][2] == read and runs[-1][1] + runs[-1][2] == write:
            runs[-1] = (*runs[-1][:2], runs[-1][2] + size)
        else:
            runs.append((read, write, size))
    return runs


def _free(mpi: ModuleType, requests: list[Request], handles: _Block) -> None:
    size = mpi._sizeof(mpi.Request)
    for index, request in enumerate([] if mpi.Is_finalized() else requests):
        # MPI may have replaced a handle when the request was started.
        ctypes.memmove(mpi._addressof(request), ctypes.addressof(handles) + index * size, size)
        request.Free()
