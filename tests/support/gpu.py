"""A stand-in for NVIDIA's driver, for machines that have no GPU.

It is a library named libcuda.so.1, so the real cuda-bindings make their calls to it. It runs the
PTX that it is given on the CPU, a thread at a time, so a fault in LLVM's back end shows here too.
Like the real driver, it refuses a call with no current context, or outside what was allocated.
"""

import ctypes
import functools
import importlib.util
import re
import subprocess
import sys
import tempfile
import threading
import traceback
from ctypes import c_int, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np

from tests.support.ptx import launcher
from tests.support.tools import need, unavailable

_SOURCE = """
void *(*find)(const char *);
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *status) {
  *function = find(name);
  return 0;
}
"""

# From cuda.h.
_INVALID_VALUE, _OUT_OF_MEMORY, _INVALID_CONTEXT, _UNKNOWN = 1, 2, 201, 999
_MAJOR, _MINOR = 75, 76
_HOST, _DEVICE = 1, 2
_CONTEXT = 0xC0
_UNSET = 0xA5  # in new memory, and around it
_MARGIN = 256


class _Side(ctypes.Structure):
    _fields_ = (
        ("x", c_uint64),
        ("y", c_uint64),
        ("kind", c_int),
        *((name, c_uint64) for name in ("host", "device", "array", "pitch")),
    )


class _Copy2D(ctypes.Structure):
    _fields_ = (("source", _Side), ("target", _Side), ("width", c_uint64), ("height", c_uint64))


class _Refused(Exception):
    pass


def _exported(*types, needs_context=True):
    def decorate(method):
        method.signature = ctypes.CFUNCTYPE(c_int, *types), needs_context
        return method

    return decorate


def _require(condition, status=_INVALID_VALUE):
    if not condition:
        raise _Refused(status)


class StandIn:
    """Tests may set `capability` and `room`, and read `launches`, `allocations` and `modules`."""

    def __init__(self):
        self.capability, self.room = 90, 1 << 30
        self.launches = 0
        self.allocations, self.modules = {}, {}
        self._kernels, self._callbacks = {}, {}
        self._thread = threading.local()

    def install(self):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "libcuda.so.1")
            command = [
                "gcc",
                "-shared",
                "-fPIC",
                "-Wl,-soname,libcuda.so.1",
                "-xc",
                "-",
                "-o",
                path,
            ]
            subprocess.run(command, input=_SOURCE, text=True, check=True)
            self._library = ctypes.CDLL(str(path))
        self._find = ctypes.CFUNCTYPE(c_void_p, ctypes.c_char_p)(self._address_of)
        c_void_p.in_dll(self._library, "find").value = ctypes.cast(self._find, c_void_p).value

    def _address_of(self, name):
        if name == b"cuGetProcAddress":  # cuda-bindings 12.9 looks it up through itself
            return ctypes.cast(self._library.cuGetProcAddress_v2, c_void_p).value
        method = getattr(self, name.decode(), None)
        if not method:
            return None
        prototype, needs_context = method.signature

        def call(*arguments):
            try:
                _require(not needs_context or getattr(self._thread, "depth", 0), _INVALID_CONTEXT)
                method(*arguments)
            except _Refused as refusal:
                return refusal.args[0]
            except Exception:
                traceback.print_exc()
                return _UNKNOWN
            return 0

        return ctypes.cast(self._callbacks.setdefault(name, prototype(call)), c_void_p).value

    def _is_on_device(self, address, size):
        blocks = list(self.allocations.items())
        return any(at <= address <= at + len(block) - _MARGIN - size for at, block in blocks)

    def _move(self, target, source, size, sides):
        for address, side in zip((target, source), sides, strict=True):
            _require(self._is_on_device(address, size) == (side == _DEVICE))
        ctypes.memmove(target, source, size)

    @_exported(c_uint, needs_context=False)
    def cuInit(self, flags):
        _require(flags == 0)

    @_exported(ctypes.POINTER(c_int), c_int, needs_context=False)
    def cuDeviceGet(self, device, ordinal):
        device[0] = ordinal

    @_exported(c_void_p, c_int, c_int, needs_context=False)
    def cuDeviceGetName(self, name, size, device):
        ctypes.memmove(name, b"Stand-in\0", min(size, 9))

    @_exported(ctypes.POINTER(c_int), c_int, c_int, needs_context=False)
    def cuDeviceGetAttribute(self, value, attribute, device):
        value[0] = {_MAJOR: self.capability // 10, _MINOR: self.capability % 10}[attribute]

    @_exported(ctypes.POINTER(c_void_p), c_int, needs_context=False)
    def cuDevicePrimaryCtxRetain(self, context, device):
        context[0] = _CONTEXT

    @_exported(c_void_p, needs_context=False)
    def cuCtxPushCurrent(self, context):
        _require(context == _CONTEXT, _INVALID_CONTEXT)
        self._thread.depth = getattr(self._thread, "depth", 0) + 1

    @_exported(c_void_p)
    def cuCtxPopCurrent(self, context):
        self._thread.depth -= 1

    @_exported(ctypes.POINTER(c_void_p), ctypes.c_char_p)
    def cuModuleLoadData(self, module, ptx):
        if ptx not in self._kernels:
            self._kernels[ptx] = launcher(ptx.decode())
        module[0] = handle = max(self.modules, default=0) + 1
        self.modules[handle] = ptx

    @_exported(c_void_p)
    def cuModuleUnload(self, module):
        del self.modules[module]

    @_exported(ctypes.POINTER(c_void_p), c_void_p, ctypes.c_char_p)
    def cuModuleGetFunction(self, function, module, name):
        _require(b".visible .entry %s(" % name in self.modules[module])
        function[0] = module

    @_exported(c_void_p, *[c_uint] * 7, c_void_p, ctypes.POINTER(c_void_p), c_void_p)
    def cuLaunchKernel(
        self, function, blocks, y, z, threads, ty, tz, shared, stream, values, extra
    ):
        ptx = self.modules[function]
        _require(blocks and (y, z, ty, tz, shared, stream, extra) == (1, 1, 1, 1, 0, None, None))
        _require(threads <= int(re.search(rb"\.maxntid (\d+)", ptx)[1]))
        state, _, _, progress, _, _, _, columns, _, ports = (
            c_uint64.from_address(values[index]).value for index in range(10)
        )
        table = (c_uint64 * (2 * ports)).from_address(columns)
        for address in (state, progress, *([columns, *table[::2]] if ports else [])):
            _require(self._is_on_device(address, 8))
        self._kernels[ptx](blocks, threads, values)
        self.launches += 1
        for block in list(self.allocations.values()):
            assert (block[-_MARGIN:] == _UNSET).all(), "the kernel wrote past an allocation"

    @_exported(c_void_p)
    def cuStreamSynchronize(self, stream):
        _require(stream is None)

    @_exported(ctypes.POINTER(c_uint64), c_uint64)
    def cuMemAlloc(self, address, size):
        _require(size)
        _require(size <= self.room, _OUT_OF_MEMORY)
        block = np.full(size + _MARGIN, _UNSET, np.uint8)
        address[0] = block.ctypes.data
        self.allocations[block.ctypes.data] = block

    @_exported(c_uint64)
    def cuMemFree(self, address):
        del self.allocations[address]

    @_exported(c_uint64, ctypes.c_ubyte, c_uint64)
    def cuMemsetD8(self, address, byte, size):
        _require(self._is_on_device(address, size))
        ctypes.memset(address, byte, size)

    @_exported(c_uint64, c_uint64, c_uint64)
    def cuMemcpyHtoD(self, target, source, size):
        self._move(target, source, size, (_DEVICE, _HOST))

    @_exported(c_uint64, c_uint64, c_uint64)
    def cuMemcpyDtoH(self, target, source, size):
        self._move(target, source, size, (_HOST, _DEVICE))

    @_exported(c_uint64, c_uint64, c_uint64)
    def cuMemcpyDtoD(self, target, source, size):
        self._move(target, source, size, (_DEVICE, _DEVICE))

    @_exported(ctypes.POINTER(_Copy2D))
    def cuMemcpy2DUnaligned(self, pointer):
        copy = pointer[0]
        sides = copy.target, copy.source
        _require(all(side.pitch >= copy.width > 0 == side.x == side.y for side in sides))
        for row in range(copy.height):
            starts = ((s.device if s.kind == _DEVICE else s.host) + row * s.pitch for s in sides)
            self._move(*starts, copy.width, [side.kind for side in sides])


@functools.cache
def need_gpu():
    """Makes target="cuda" work: on a real GPU (giving None), or else on the stand-in."""
    if sys.platform != "linux" or not importlib.util.find_spec("cuda"):
        unavailable("cuda-bindings is missing: pip install 'hwdsl[cuda]'")
    try:
        # Not through cuda-bindings: 12.9 does not look for the driver again once it has failed to.
        ctypes.CDLL("libcuda.so.1")
    except OSError:
        need("gcc")
        stand_in = StandIn()
        stand_in.install()
        return stand_in
    return None
