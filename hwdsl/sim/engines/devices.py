"""Chooses the device for lanes, for a target, or for a stored binary."""

from __future__ import annotations

from typing import cast
from weakref import WeakKeyDictionary

from hwdsl.ir import Module
from hwdsl.ir.errors import UnsupportedError
from hwdsl.passes import for_simulation
from hwdsl.targets import NVPTX, Binary, Object, Target, interface, to_binary
from hwdsl.targets.cuda_driver import ptx_chip
from hwdsl.targets.selection import check_place, place_of

from ..engine import Engine
from .compiled import CompiledEngine
from .lanes.cuda import Cuda
from .lanes.device import LaneDevice
from .lanes.host import CompiledVectors, Host, StoredVectors
from .loader import Library
from .native.device import native_engine
from .native.program import Entry, Program

_kernels: WeakKeyDictionary[Module, Object] = WeakKeyDictionary()


def open_lanes(module: Module, lanes: int | None, target: object) -> Engine:
    """`target` is "cpu" (or None), "cuda", or a Target whose object is run at once."""
    if isinstance(target, Target):
        binary = to_binary(module, target)
        return _open_object(module, binary.select(lanes), lanes)
    check_place(target or "cpu")
    if target == "cuda":
        if not lanes:
            raise UnsupportedError('target="cuda" needs lanes=', "Give it thousands: lanes=65_536")
        if module not in _kernels:
            _kernels[module] = NVPTX(chip=ptx_chip()).serialize(module)
        return _open_object(module, _kernels[module], lanes)
    if not lanes:
        return native_engine(module)
    program = CompiledVectors.of(module, lambda: for_simulation(module))
    return CompiledEngine(module, LaneDevice(Host(program, lanes), lanes))


def open_binary(binary: Binary, lanes: int | None, target: object) -> Engine:
    return _open_object(
        binary.header, binary.select(lanes, cast("str | None", target)), lanes, has_body=False
    )


def _open_object(
    module: Module, chosen: Object, lanes: int | None, has_body: bool = True
) -> Engine:
    assert chosen.interface
    stored = interface.read(chosen.interface)
    module = module if has_body else stored.body(module)
    if not lanes:
        return native_engine(module, _StoredScalar(stored, chosen.data))
    if place_of(chosen) == "cuda":
        return CompiledEngine(module, LaneDevice(Cuda(stored, chosen.data, lanes), lanes))
    return CompiledEngine(
        module, LaneDevice(Host(StoredVectors(stored, chosen.data), lanes), lanes)
    )


class _StoredScalar(Program):
    def __init__(self, stored: interface.Interface, data: bytes) -> None:
        self.layout = stored.layout
        library, scratch = Library([data]), stored.scalar_scratch or 0
        self._entries = {
            name: Entry(library.address(interface.symbol(number, lanes=False)), scratch, library)
            for number, name in enumerate(stored.entries, 1)
        }

    def entry(self, name: str) -> Entry | None:
        return self._entries.get(name)
