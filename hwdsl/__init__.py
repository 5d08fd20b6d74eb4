"""A hardware generator language embedded in Python. Import it as `import hwdsl as m`.

`__all__` is the public interface. The back ends load at first use, to keep this import quick.
"""

from __future__ import annotations

import importlib
from typing import TYPE_CHECKING

from . import bitutils
from .combinational.decorator import combinational2, helper
from .combinational.static import static
from .ir.errors import (
    BoundsError,
    ControlFlowError,
    HardwareError,
    KindError,
    LimitError,
    LoopError,
    PowerUpWarning,
    RangeError,
    SourceError,
    ToolError,
    UnboundError,
    UnknownNameError,
    UnsupportedError,
    WidthError,
    WiringError,
)
from .lang.aggregates import AnonProduct, Array, Product, Tuple
from .lang.bits import AsyncReset, AsyncResetN, Bit, Bits, Clock, Enable, Reset, ResetN, SInt, UInt
from .lang.circuit import Circuit
from .lang.compose import braid, compose, curry, flat, fold, fork, join, map_, scan, uncurry
from .lang.directions import Flip, In, InOut, Out
from .lang.domains import domain
from .lang.effects import display, inline_verilog, negedge, posedge
from .lang.enums import Enum
from .lang.fixed import SFixed, UFixed
from .lang.functions import (
    BitPattern,
    array,
    as_bits,
    bit,
    bits,
    clock,
    clog2,
    concat,
    enable,
    from_bits,
    product,
    reduce,
    repeat,
    reset,
    sext,
    sext_to,
    sint,
    tuple_,
    uint,
    zext,
    zext_to,
)
from .lang.io import IO, ClockIO, Parameter, wire
from .lang.magma_names import IN_PACKAGE as _MAGMA_NAMES
from .lang.magma_names import missing_from as _missing_from
from .lang.parts import get_slice, set_index, set_slice
from .lang.pins import tristate
from .lang.select import dict_lookup, list_lookup, mux
from .lang.streams import Consumer, Decoupled, Producer, ReadyValid, Valid
from .lang.value import Value as Type
from .lang.when import elsewhen, otherwise, when
from .sequential.clock_gate import ClockGate
from .sequential.decorator import inline_combinational, sequential2
from .sequential.fifo import FIFO, AsyncFIFO
from .sequential.generator import Generator2
from .sequential.memory import Memory, MultiportMemory
from .sequential.primitives import LUT, Mux, Wire
from .sequential.register import Register, register
from .sequential.single_port import SinglePortMemory

Generator = Generator2
GND, VCC = Bit(0), Bit(1)

if TYPE_CHECKING:
    from hwdsl.sequential.memory_file import read_memory_file

    from . import circuit, externalize, interp, lib, mantle, mesh, targets, verify
    from .emit import to_verilog
    from .export.compilation import compile
    from .mesh import Mesh
    from .sequential.pipeline import pipeline
    from .sim import OscillationError, SimulationFailure, SimulationTimeout, Simulator
    from .targets import to_binary
    from .verilog_import.circuits import (
        declare_from_verilog,
        declare_from_verilog_file,
        define_from_verilog,
        define_from_verilog_file,
        from_verilog,
    )

_SUBPACKAGES = ("circuit", "externalize", "interp", "lib", "mantle", "mesh", "targets", "verify")
_LAZY_MODULES = {
    "compile": "export.compilation",
    "to_verilog": "emit",
    "declare_from_verilog": "verilog_import.circuits",
    "declare_from_verilog_file": "verilog_import.circuits",
    "define_from_verilog": "verilog_import.circuits",
    "define_from_verilog_file": "verilog_import.circuits",
    "from_verilog": "verilog_import.circuits",
    "pipeline": "sequential.pipeline",
    "read_memory_file": "sequential.memory_file",
    "Mesh": "mesh",
    "OscillationError": "sim",
    "SimulationFailure": "sim",
    "SimulationTimeout": "sim",
    "Simulator": "sim",
    "to_binary": "targets",
}

if not TYPE_CHECKING:  # a type checker should still flag a misspelt name

    def __getattr__(name: str) -> object:
        if name in _SUBPACKAGES:
            return importlib.import_module(f"{__name__}.{name}")
        if name not in _LAZY_MODULES:
            raise _missing_from(__name__, name, _MAGMA_NAMES)
        globals()[name] = getattr(
            importlib.import_module(f"{__name__}.{_LAZY_MODULES[name]}"), name
        )
        return globals()[name]


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "FIFO",
    "GND",
    "IO",
    "LUT",
    "VCC",
    "AnonProduct",
    "Array",
    "AsyncFIFO",
    "AsyncReset",
    "AsyncResetN",
    "Bit",
    "BitPattern",
    "Bits",
    "BoundsError",
    "Circuit",
    "Clock",
    "ClockGate",
    "ClockIO",
    "Consumer",
    "ControlFlowError",
    "Decoupled",
    "Enable",
    "Enum",
    "Flip",
    "Generator",
    "Generator2",
    "HardwareError",
    "In",
    "InOut",
    "KindError",
    "LimitError",
    "LoopError",
    "Memory",
    "Mesh",
    "MultiportMemory",
    "Mux",
    "OscillationError",
    "Out",
    "Parameter",
    "PowerUpWarning",
    "Producer",
    "Product",
    "RangeError",
    "ReadyValid",
    "Register",
    "Reset",
    "ResetN",
    "SFixed",
    "SInt",
    "SimulationFailure",
    "SimulationTimeout",
    "Simulator",
    "SinglePortMemory",
    "SourceError",
    "ToolError",
    "Tuple",
    "Type",
    "UFixed",
    "UInt",
    "UnboundError",
    "UnknownNameError",
    "UnsupportedError",
    "Valid",
    "WidthError",
    "Wire",
    "WiringError",
    "array",
    "as_bits",
    "bit",
    "bits",
    "bitutils",
    "braid",
    "circuit",
    "clock",
    "clog2",
    "combinational2",
    "compile",
    "compose",
    "concat",
    "curry",
    "declare_from_verilog",
    "declare_from_verilog_file",
    "define_from_verilog",
    "define_from_verilog_file",
    "dict_lookup",
    "display",
    "domain",
    "elsewhen",
    "enable",
    "externalize",
    "flat",
    "fold",
    "fork",
    "from_bits",
    "from_verilog",
    "get_slice",
    "helper",
    "inline_combinational",
    "inline_verilog",
    "interp",
    "join",
    "lib",
    "list_lookup",
    "mantle",
    "map_",
    "mesh",
    "mux",
    "negedge",
    "otherwise",
    "pipeline",
    "posedge",
    "product",
    "read_memory_file",
    "reduce",
    "register",
    "repeat",
    "reset",
    "scan",
    "sequential2",
    "set_index",
    "set_slice",
    "sext",
    "sext_to",
    "sint",
    "static",
    "targets",
    "to_binary",
    "to_verilog",
    "tristate",
    "tuple_",
    "uint",
    "uncurry",
    "verify",
    "when",
    "wire",
    "zext",
    "zext_to",
]
