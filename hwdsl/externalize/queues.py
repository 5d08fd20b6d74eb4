"""What the prover is told about a FIFO: how to stress it, and which word a monitor follows."""

from __future__ import annotations

from hwdsl import ir
from hwdsl.ir.clocking import clock_inputs
from hwdsl.verify.formal.scenarios import Phase, Scenario


def scenarios(fifo: ir.Module, depth: int) -> list[Scenario]:
    """Fill, hover, drain and wrap, with resets while busy; with two clocks, at several ratios."""
    clocks = list(clock_inputs(fifo))
    ratios = [(1.0, 1.0), (1.0, 1.0), (0.3, 0.9), (0.9, 0.3), (0.6, 0.6), (0.5, 0.5)]
    found: list[Scenario] = []
    for number, ticks in enumerate(ratios if len(clocks) > 1 else ratios[:2]):
        pace = dict(zip(clocks, ticks, strict=False))

        def phase(cycles: float, write: float, read: float) -> Phase:
            odds = {"wr_en": write, "rd_en": read, **pace}  # noqa: B023
            return Phase(int(cycles / min(ticks)), odds)  # noqa: B023

        lap, hover, reset = depth + 12, 24, Phase(1, reset=True)
        fill, drain, flow = phase(lap, 1, 0), phase(lap, 0, 1), phase(lap, 1, 1)
        at_full = [phase(hover, 0.7, 0.5), phase(8, 1, 0), phase(8, 1, 1)]
        at_empty = [phase(hover, 0.5, 0.7), phase(8, 0, 1), phase(8, 1, 1)]
        if number == 0:
            found.append(
                [fill, *at_full, drain, *at_empty, flow, phase(hover, 1, 0.3), reset, *at_empty]
            )
        else:  # away from address 0, and with pauses
            filling, draining = phase(1.4 * lap, 0.9, 0.15), phase(1.4 * lap, 0.15, 0.9)
            found.append([*at_empty, filling, *at_full, flow, draining, fill, reset, *at_empty])
    return found
