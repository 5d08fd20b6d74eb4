"""Calls NVIDIA's driver, and asks which GPU there is: the first that CUDA makes visible."""

from __future__ import annotations

import importlib
from types import ModuleType
from typing import Any

from hwdsl.ir.errors import LimitError, ToolError

_PTX_CHIPS = (50, 60, 70, 75, 80, 90)


def driver() -> ModuleType:
    try:
        return importlib.import_module("cuda.bindings.driver")
    except ImportError:
        raise ToolError(
            "a GPU is reached through cuda-bindings: pip install 'hwdsl[cuda]'"
        ) from None


def call_driver(name: str, *arguments: object) -> Any:
    """The driver's functions return a status, and then their result if they have one."""
    status, *results = getattr(driver(), name)(*arguments)
    if status.name == "CUDA_ERROR_OUT_OF_MEMORY":
        what = f"the GPU has too little memory for the lanes (in {name})"
        raise LimitError(what, "Use fewer lanes, or smaller memories.")
    if status.name != "CUDA_SUCCESS":
        raise ToolError(f"{name} failed with {status.name}")
    return results[0] if results else None


def first_device() -> object:
    driver()
    try:
        call_driver("cuInit", 0)
        return call_driver("cuDeviceGet", 0)
    except RuntimeError as error:
        why = str(error) if isinstance(error, ToolError) else "its driver is not installed"
        raise ToolError(f'there is no NVIDIA GPU to use ({why}); use target="cpu"') from None


def capability() -> int:
    """The GPU's compute capability, as in a chip's name: 90 for sm_90."""
    device, attributes = first_device(), driver().CUdevice_attribute
    major, minor = (
        int(call_driver("cuDeviceGetAttribute", attribute, device))
        for attribute in (
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
            attributes.CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        )
    )
    return 10 * major + minor


def gpu_name() -> str:
    name: bytes = call_driver("cuDeviceGetName", 256, first_device())
    return name.partition(b"\0")[0].decode()


def ptx_chip() -> str:
    """A chip that LLVM knows, and whose PTX the driver can finish for this GPU."""
    own = capability()
    return f"sm_{max((each for each in _PTX_CHIPS if each <= own), default=own)}"
