"""Cuts a module that has no state into pipeline stages.

`dataflow` sees through wiring to the ops and the bits between them, `delays` times each op,
`schedule` gives each a stage, and `registers` builds the result, which `stream` can wrap.
"""

from .dataflow import Dataflow, stateless_logic
from .delays import checked_delays
from .registers import pipelined
from .report import PipelineReport, report_of
from .schedule import Schedule, scheduled
from .stream import streamed

__all__ = [
    "Dataflow",
    "PipelineReport",
    "Schedule",
    "checked_delays",
    "pipelined",
    "report_of",
    "scheduled",
    "stateless_logic",
    "streamed",
]
