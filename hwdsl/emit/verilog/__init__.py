"""The Verilog-2005 and SystemVerilog back end.

`plan` and `statements` plan the `always` blocks, `expressions` and `operands` render each value,
`wires` names those that need it, and `blocks`, `checks`, `memories` and `module` lay out the text.
"""

from .design import Verilog, to_verilog, write_design
from .module import ModuleNames, ModuleWriter

__all__ = ["ModuleNames", "ModuleWriter", "Verilog", "to_verilog", "write_design"]
