"""From a circuit to files."""

from __future__ import annotations

import os

from hwdsl.emit import to_coreir, to_mlir, to_verilog
from hwdsl.files import write_atomically
from hwdsl.ir.errors import RangeError, suggestion

__all__ = ["compile", "to_verilog"]

# The last two are magma's names for its two ways to Verilog.
_SUFFIXES = {
    "verilog": ".v",
    "coreir": ".json",
    "mlir": ".mlir",
    "coreir-verilog": ".v",
    "mlir-verilog": ".v",
}


def compile(
    basename: str | os.PathLike[str],
    top: object,
    output: str = "verilog",
    *,
    source_lines: bool = False,
    inline: bool = True,
) -> None:
    """Writes `basename.v`, `.json` or `.mlir`. `inline` is magma's, and changes nothing."""
    if output not in _SUFFIXES:
        raise RangeError(f"there is no output {output!r}", suggestion(output, _SUFFIXES))
    exporter = {"coreir": to_coreir, "mlir": to_mlir}.get(output)
    text = exporter(top) if exporter else to_verilog(top, source_lines=source_lines)
    write_atomically(os.fspath(basename) + _SUFFIXES[output], text)
