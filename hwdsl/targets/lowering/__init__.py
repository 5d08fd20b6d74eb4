"""A flat module to LLVM IR.

The files, in the order in which a design passes through them:

    words.py         values of any width -> words of 64 bits
    design.py        a slot for all that is remembered, and the effects of each clock
    layout.py        those slots as plain data, for whoever runs the code
    plans.py         an entry point -> phases of effects, which simplify.py tidies
    packs.py         a plan -> the same, with the copies of a module in vectors
    schedule.py      a phase -> work in order, with branches where profile.py wants them
    instructions.py  an op or a slot -> instructions; the place to change types and addresses
    phases.py        a schedule -> code; optimizing.py adds what the vectors need
    functions.py     a plan -> an entry point
"""

from .design import Design
from .functions import Lowering
from .instructions import Instructions
from .layout import Field, Layout, Report, Slot
from .optimizing import OptimizingLowering
from .plans import (
    CHECK,
    OBSERVE,
    OUTPUTS,
    POKE,
    POWER_UP,
    SETTLE,
    plan,
    step_entry,
    watch_entry,
)
from .profile import Profile
from .schedule import Policy
from .slp import packed

__all__ = [
    "CHECK",
    "OBSERVE",
    "OUTPUTS",
    "POKE",
    "POWER_UP",
    "SETTLE",
    "Design",
    "Field",
    "Instructions",
    "Layout",
    "Lowering",
    "OptimizingLowering",
    "Policy",
    "Profile",
    "Report",
    "Slot",
    "packed",
    "plan",
    "step_entry",
    "watch_entry",
]
