"""Loads object files into this process."""

from __future__ import annotations

from collections.abc import Iterable

from hwdsl.ir.errors import ToolError
from hwdsl.targets.machine_code import compile_for_host, host_machine, llvm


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
