"""The errors that a simulation raises."""

from __future__ import annotations

from textwrap import indent

from hwdsl.ir.errors import HardwareError

from .waveform import Waveform


def is_users_fault(caught: object) -> bool:
    """As a module's `__tracebackhide__`, has pytest end such a traceback at the user's line."""
    return isinstance(getattr(caught, "value", None), HardwareError)


class SimulationError(HardwareError):
    """`cycle` counts from 0; `lane` is None for a simulator with no lanes."""

    cycle: int = 0
    lane: int | None = None
    waveform: Waveform | None = None

    def __str__(self) -> str:
        drawing = f"\n\n{indent(str(self.waveform), '  ')}" if self.waveform else ""
        return super().__str__() + drawing


class SimulationFailure(SimulationError, AssertionError):
    """An `expect`, or an assertion in the design, did not hold."""


class SimulationTimeout(SimulationError, TimeoutError):
    """`run_until`, `until` or `run_benches` reached its timeout."""
