"""Runs the IR under a chosen semantics."""

from .listener import Listener
from .semantics import Semantics
from .symbolic import Symbolic
from .two_state import TwoState
from .unknown_report import UnknownReport
from .unknowns import Unknowns
from .walker import Walker

__all__ = ["Listener", "Semantics", "Symbolic", "TwoState", "UnknownReport", "Unknowns", "Walker"]
