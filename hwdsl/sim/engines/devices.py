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
from .lanes.host import CompiledVectors, Host
from .native.device import native_engine
from .program import StoredProgram, shared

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
    program = shared(CompiledVectors, module, lambda: for_simulation(module))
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
        return native_engine(module, StoredProgram(stored, chosen.data, lanes=False))
    if place_of(chosen) == "cuda":
        return CompiledEngine(module, LaneDevice(Cuda(stored, chosen.data, lanes), lanes))
    program = StoredProgram(stored, chosen.data)
    return CompiledEngine(module, LaneDevice(Host(program, lanes), lanes))
