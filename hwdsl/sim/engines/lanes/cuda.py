"""Runs lanes on an NVIDIA GPU, through cuda-bindings."""

from __future__ import annotations

import ctypes
import functools
import weakref
from contextlib import suppress
from typing import Any

import numpy as np

from hwdsl.ir.errors import ToolError
from hwdsl.sim.engine import Array
from hwdsl.targets.cuda_driver import call_driver, driver, first_device
from hwdsl.targets.interface import Interface
from hwdsl.targets.lanes.job import Job
from hwdsl.targets.lanes.threads import BLOCK, KERNEL

from ..program import StoredProgram
from .processor import Buffer, Processor

# A tile's copy of something that all lanes share is repeated up to this size, for one transfer.
_LARGEST_STAGING = 1 << 26
_LARGEST_PITCH = (1 << 31) - 1  # that a 2D copy takes: CU_DEVICE_ATTRIBUTE_MAX_PITCH


class _Context:
    """The GPU's primary context, which other libraries share. It is current only within a call."""

    def __init__(self) -> None:
        self._handle = call_driver("cuDevicePrimaryCtxRetain", first_device())

    def call(self, name: str, *arguments: object) -> Any:
        call_driver("cuCtxPushCurrent", self._handle)
        try:
            return call_driver(name, *arguments)
        finally:
            driver().cuCtxPopCurrent()


# Kept for good, since it is slow to make.
_context = functools.cache(_Context)


class _Held:
    """A handle that is given back when this is dropped."""

    def __init__(self, context: _Context, handle: object, release: str) -> None:
        self.handle = handle
        weakref.finalize(self, _release, context, release, handle).atexit = False


def _release(context: _Context, function: str, handle: object) -> None:
    # After a kernel has failed, every call does; that has been reported once already.
    with suppress(ToolError):
        context.call(function, handle)


class Cuda(Processor):
    unit = 1
    copy_rate = 300_000_000_000

    def __init__(self, stored: Interface, data: bytes, lanes: int) -> None:
        self.program = StoredProgram(stored, None)
        # A thread is slow, so the rate grows with the lanes until they fill the GPU.
        self.work_rate = 200_000_000 * min(lanes, 16_384)
        self._context = context = _context()
        # PTX is read as a C string.
        loaded = context.call("cuModuleLoadData", data + b"\0")
        self._module = _Held(context, loaded, "cuModuleUnload")
        self._kernel = context.call("cuModuleGetFunction", loaded, KERNEL.encode())

    def launch(self, job: Job) -> None:
        grid, block = (-(-job.lanes // BLOCK), 1, 1), (BLOCK, 1, 1)
        parameters = tuple(job), (ctypes.c_ulonglong,) * len(job)
        self._context.call("cuLaunchKernel", self._kernel, *grid, *block, 0, 0, parameters, 0)
        self._context.call("cuStreamSynchronize", 0)

    def allocate(self, size: int) -> Buffer:
        buffer = self._reserve(size)
        self._context.call("cuMemsetD8", buffer.address, 0, size)
        return buffer

    def copy(self, destination: Buffer, source: Buffer) -> None:
        self._context.call("cuMemcpyDtoD", destination.address, source.address, source.size)

    def read(self, buffer: Buffer, rows: int, start: int, size: int) -> Array:
        found = np.empty((rows, size), np.uint8)
        self._copy_rows(buffer.address + start, buffer.size // rows, found, to_device=False)
        return found

    def write(self, buffer: Buffer, rows: int, start: int, data: Array) -> None:
        pitch, at_once = buffer.size // rows, max(1, _LARGEST_STAGING // data.shape[1])
        every_row = np.broadcast_to(data, (rows, data.shape[1]))
        for first in range(0, rows, at_once):
            part = np.ascontiguousarray(every_row[first : first + at_once])
            self._copy_rows(buffer.address + first * pitch + start, pitch, part, to_device=True)

    def lend(self, array: Array, filled: bool = True) -> Buffer:
        buffer = self._reserve(array.nbytes)
        if filled:
            self._context.call("cuMemcpyHtoD", buffer.address, array.ctypes.data, array.nbytes)
        return buffer

    def collect(self, buffer: Buffer, array: Array) -> None:
        self._context.call("cuMemcpyDtoH", array.ctypes.data, buffer.address, array.nbytes)

    def _reserve(self, size: int) -> Buffer:
        pointer = self._context.call("cuMemAlloc", size)
        return Buffer(int(pointer), size, _Held(self._context, pointer, "cuMemFree"))

    def _copy_rows(self, address: int, pitch: int, rows: Array, to_device: bool) -> None:
        if len(rows) > 1 and pitch <= _LARGEST_PITCH:
            return self._copy_2d(address, pitch, rows, to_device)
        for index, row in enumerate(rows):
            host, device = row.ctypes.data, address + index * pitch
            if to_device:
                self._context.call("cuMemcpyHtoD", device, host, row.nbytes)
            else:
                self._context.call("cuMemcpyDtoH", host, device, row.nbytes)

    def _copy_2d(self, address: int, pitch: int, rows: Array, to_device: bool) -> None:
        copy, kinds = driver().CUDA_MEMCPY2D(), driver().CUmemorytype
        host, device = kinds.CU_MEMORYTYPE_HOST, kinds.CU_MEMORYTYPE_DEVICE
        copy.Height, copy.WidthInBytes = rows.shape
        copy.srcMemoryType, copy.dstMemoryType = (host, device) if to_device else (device, host)
        if to_device:
            copy.srcHost, copy.srcPitch = rows.ctypes.data, rows.shape[1]
            copy.dstDevice, copy.dstPitch = address, pitch
        else:
            copy.srcDevice, copy.srcPitch = address, pitch
            copy.dstHost, copy.dstPitch = rows.ctypes.data, rows.shape[1]
        # The other 2D copy may refuse a pitch that the driver did not choose.
        self._context.call("cuMemcpy2DUnaligned", copy)
