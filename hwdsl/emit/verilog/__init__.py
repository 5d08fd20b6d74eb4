"""The Verilog-2005 back end.

`statements` plans the `always` blocks, `expressions` spells each value, `wires` names those that
need it, and `module` lays out the text.
"""

from .design import Verilog, to_verilog, write_design
from .module import Interface, ModuleWriter

__all__ = ["Interface", "ModuleWriter", "Verilog", "to_verilog", "write_design"]
