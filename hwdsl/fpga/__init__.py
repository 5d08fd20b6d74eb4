"""From a circuit to a bitstream, by the WebAssembly builds of Yosys and nextpnr.

`lowering` writes the Verilog and keeps the Python line of each wire. `netlist` and `timing` read
the tools' results back in those terms, and `flow` runs the tools.
"""

from .flow import Result, build
from .parts import part_named

__all__ = ["Result", "build", "part_named"]
