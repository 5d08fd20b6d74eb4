"""The one intermediate representation, between the front end and every back end."""

from .builder import Builder
from .dump import dump
from .graph import components, cone, hierarchy, map_hierarchy, reachable
from .location import Location, here
from .meaning import Meaning, ones, signed
from .module import (
    Assertion,
    Cell,
    Direction,
    Display,
    Foreign,
    InlineVerilog,
    Instance,
    Memory,
    Module,
    Origin,
    Parameter,
    Port,
    Register,
    Signal,
    Sized,
    Tristate,
    WritePort,
    module_of,
)
from .ops import Node, Op
from .shape import Aggregate, Kind, Scalar, Shape, leaves
from .verifier import verify

__all__ = [
    "Aggregate",
    "Assertion",
    "Builder",
    "Cell",
    "Direction",
    "Display",
    "Foreign",
    "InlineVerilog",
    "Instance",
    "Kind",
    "Location",
    "Meaning",
    "Memory",
    "Module",
    "Node",
    "Op",
    "Origin",
    "Parameter",
    "Port",
    "Register",
    "Scalar",
    "Shape",
    "Signal",
    "Sized",
    "Tristate",
    "WritePort",
    "components",
    "cone",
    "dump",
    "here",
    "hierarchy",
    "leaves",
    "map_hierarchy",
    "module_of",
    "ones",
    "reachable",
    "signed",
    "verify",
]
