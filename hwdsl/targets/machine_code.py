"""LLVM IR to an object file, and an object file to code that this process can call."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

from hwdsl.ir.errors import ToolError


@functools.cache
def llvm() -> Any:
    """llvmlite's binding, ready for this machine. It takes its own lock around every call."""
    import llvmlite.binding as binding

    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    return binding


@functools.cache
def host() -> tuple[str, str, str]:
    """This machine's triple, CPU and features."""
    binding = llvm()
    features = binding.get_host_cpu_features().flatten()
    return binding.get_process_triple(), binding.get_host_cpu_name(), features


def host_machine(level: int) -> Any:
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


class Library:
    """Object files, linked and loaded. Their code is unloaded when this is dropped."""

    def __init__(self, objects: Iterable[bytes]) -> None:
        self._objects = list(objects)  # LLVM reads them in place
        binding = llvm()
        try:
            binding.check_jit_execution()
        except OSError as error:
            raise ToolError(f'{error.strerror} Use backend="interp".') from None
        with binding.create_context() as context, binding.parse_assembly("", context) as empty:
            self._engine = binding.create_mcjit_compiler(empty, host_machine(0))
            self._engine.remove_module(empty)  # it is only there because one is required
        for data in self._objects:
            self._engine.add_object_file(binding.ObjectFileRef.from_data(data))
        self._engine.finalize_object()

    def address(self, symbol: str) -> int:
        """0 if there is no such function."""
        address: int = self._engine.get_function_address(symbol)
        return address


def resident(text: str) -> Library:
    """Code that serves every design. It is never unloaded, so its addresses are good for ever."""
    if text not in _residents:
        # Of two threads that compile at once, both must go on with the one that is kept.
        _residents.setdefault(text, Library([compile_for_host(text, level=1)]))
    return _residents[text]


_residents: dict[str, Library] = {}
