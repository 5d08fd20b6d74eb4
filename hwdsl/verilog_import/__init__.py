"""Foreign Verilog: circuits for its modules, and their bodies as IR.

slang reads the headers and Yosys the bodies, each loaded at first use. Only `circuits` knows the
front end, so it is not imported here.
"""

from .bodies import (
    OpenDesign,
    check_outside_races,
    latch_name,
    with_bodies,
    with_unknowns,
    with_x_registers,
)
from .errors import BROKEN_QUALIFIER

__all__ = [
    "BROKEN_QUALIFIER",
    "OpenDesign",
    "check_outside_races",
    "latch_name",
    "with_bodies",
    "with_unknowns",
    "with_x_registers",
]
