"""Passes from IR to IR. Each takes a valid module and returns one; none changes its argument."""

from .deduplicate import deduplicate
from .flatten import bind_parameters, flatten
from .fold import FoldingBuilder, fold
from .link import link
from .loops import combinational_paths, untangle
from .pipeline import for_output, for_simulation, for_verilog, watching
from .prune import prune, without_monitors

__all__ = [
    "FoldingBuilder",
    "bind_parameters",
    "combinational_paths",
    "deduplicate",
    "flatten",
    "fold",
    "for_output",
    "for_simulation",
    "for_verilog",
    "link",
    "prune",
    "untangle",
    "watching",
    "without_monitors",
]
