"""Simulation: `Simulator`, its errors, snapshots and waveforms."""

from hwdsl.interp.events import OscillationError
from hwdsl.interp.x_value import XValue

from .errors import SimulationFailure, SimulationTimeout
from .simulator import Simulator, Snapshot
from .waveform import Waveform

__all__ = [
    "OscillationError",
    "SimulationFailure",
    "SimulationTimeout",
    "Simulator",
    "Snapshot",
    "Waveform",
    "XValue",
]
