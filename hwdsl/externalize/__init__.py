"""Swaps a design's instances for foreign Verilog modules by rule, and proves the swaps."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hwdsl.verilog_import.circuits import (
    black_box,
    declare_from_verilog,
    declare_from_verilog_file,
    define_from_verilog,
    define_from_verilog_file,
    from_verilog,
)

from .rule import Rule
from .rules_file import load_rules
from .swap import apply

if TYPE_CHECKING:
    from .proof import check

__all__ = [
    "Rule",
    "apply",
    "black_box",
    "check",
    "declare_from_verilog",
    "declare_from_verilog_file",
    "define_from_verilog",
    "define_from_verilog_file",
    "from_verilog",
    "load_rules",
]


def __getattr__(name: str) -> object:
    if name != "check":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from .proof import check  # loads the prover and the simulators

    return check
