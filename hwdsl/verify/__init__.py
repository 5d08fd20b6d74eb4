"""Compares circuits by simulation, proves things about them, and checks their clock crossings."""

from .comparison import Comparison, compare
from .counterexample import Counterexample
from .crossings import Crossing, clock_crossings
from .equivalence import equivalent, prove
from .pass_check import checking_passes
from .verdict import Verdict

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
