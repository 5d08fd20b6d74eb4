"""IR to LLVM IR to an object for each target, and the means to load and run one."""

from .binary import Binary, to_binary
from .container import BinaryError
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
