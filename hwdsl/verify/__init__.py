"""Compares circuits by simulation, proves things about them, and checks their clock crossings."""

from .cdc.crossings import Crossing, clock_crossings
from .comparison import Comparison, compare
from .formal.counterexample import Counterexample
from .formal.equivalence import equivalent, prove
from .formal.verdict import Verdict
from .pass_check import checking_passes

__all__ = [
    "Comparison",
    "Counterexample",
    "Crossing",
    "Verdict",
    "checking_passes",
    "clock_crossings",
    "compare",
    "equivalent",
    "prove",
]
