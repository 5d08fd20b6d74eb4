"""Back ends that write a design as text."""

from .verilog import to_verilog

__all__ = ["to_verilog"]
