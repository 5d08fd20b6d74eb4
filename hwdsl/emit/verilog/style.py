"""The options that change how a module is written."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Style:
    sv: bool = False  # SystemVerilog, and not Verilog-2005
    power_up: bool = True  # whether state has initial values
    source_lines: bool = False
    case_functions: bool = False  # whether a guarded `case` of logic is a function

    @property
    def is_linted(self) -> bool:
        """Whether it is for a chip flow, in which any warning of a linter stops the build."""
        return self.sv or not self.power_up

    @property
    def wire(self) -> str:
        return "logic" if self.sv else "wire"

    @property
    def reg(self) -> str:
        return "logic" if self.sv else "reg"
