"""Compiles LLVM IR to an object file for this machine, in this process."""

from __future__ import annotations

import functools
import importlib
from types import ModuleType
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from llvmlite.binding import TargetMachine


@functools.cache
def llvm() -> ModuleType:
    """llvmlite's binding, ready for this machine. It takes its own lock around every call."""
    binding = importlib.import_module("llvmlite.binding")
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@functools.cache
def host() -> tuple[str, str, str]:
    """This machine's triple, CPU and features."""
    binding = llvm()
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def host_machine(level: int) -> TargetMachine:
    triple, cpu, features = host()
    target = llvm().Target.from_triple(triple)
    return target.create_target_machine(cpu, features, level, "pic", "small", jit=True)


def compile_for_host(text: str, level: int) -> bytes:
    """An object file. Level 0 is several times quicker to make than 2, and slower to run."""
    binding = llvm()
    # A context of its own, because a shared one would keep every constant for ever.
    with (
        binding.create_context() as context,
        host_machine(level) as machine,
        binding.parse_assembly(text, context) as module,
    ):
        module.triple = machine.triple
        module.data_layout = str(machine.target_data)
        code: bytes = machine.emit_object(module)
    return code
