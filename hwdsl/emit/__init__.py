"""Back ends that write a design as text."""

from .coreir import to_coreir
from .dot import to_dot, to_svg
from .mlir import to_mlir
from .verilog import to_verilog

__all__ = ["to_coreir", "to_dot", "to_mlir", "to_svg", "to_verilog"]
