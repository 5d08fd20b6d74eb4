"""Compiles the IR, through LLVM, to objects for CPUs and GPUs. `sim.engines` runs them."""

from hwdsl.formats.hwbin import BinaryError

from .binary import Binary, to_binary
from .cpu import Native
from .gpu import AMDGPU, NVPTX
from .target import Object, Target

__all__ = [
    "AMDGPU",
    "NVPTX",
    "Binary",
    "BinaryError",
    "Native",
    "Object",
    "Target",
    "to_binary",
]
