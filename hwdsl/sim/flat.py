"""Drives a `Simulator` by flat names and unsigned values, which two designs can share.

This is all that `verify` knows of a simulator's insides.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import groupby

from hwdsl.interp.values import decode
from hwdsl.ir import Module
from hwdsl.ir.clocking import Clocking, is_plainly_clocked

from .access import output_rows
from .engine import Array, Clocks
from .errors import SimulationFailure
from .names import Names
from .simulator import Simulator
from .timeline import Timeline
from .times import PERIOD

MOMENTS = (
    "",
    "just after the clock rose",
    "with the clock high and the last cycle's inputs",
    "just after the clock fell",
)


def module_in(sim: Simulator) -> Module:
    return sim._timeline.engine.module


def names_in(sim: Simulator) -> Names:
    return sim._timeline.names


def lanes_in(sim: Simulator) -> int | None:
    return sim._timeline.engine.lanes


def poke_bits(sim: Simulator, bits: Mapping[str, int]) -> None:
    """Inputs that this design lacks, such as the other's clock, are left out."""
    ports = (port for port in module_in(sim).ports if port.name in bits)
    sim.poke({port.name: decode(port.shape, iter([bits[port.name]])) for port in ports})


def clocks_in(sim: Simulator) -> Clocks:
    return sim._clocks


def acts_between_edges(sim: Simulator) -> bool:
    """Whether a run may miss something if it looks, and changes inputs, only with clocks low."""
    flat = sim._timeline.engine.flat
    is_hidden = any(flat.instances()) or not flat.outputs
    has_async_reset = bool(Clocking(flat).resets)
    return is_hidden or has_async_reset or not is_plainly_clocked(flat, sim._all_clocks)


def run_bits(
    sim: Simulator,
    inputs: Mapping[str, Array],
    ticks: Sequence[Clocks],
    checks: bool,
    within_cycle: bool,
) -> tuple[dict[str, Array], tuple[int, SimulationFailure] | None]:
    """As `Simulator.run`. `ticks` has each cycle's clocks, of which this design may lack some.

    With `within_cycle` the outputs have a row for each of a cycle's `MOMENTS`. If it `checks` and
    an assertion fails, that comes with its cycle, from which on the outputs are unspecified.
    """
    timeline = sim._idle()
    start, ports = timeline.cycle, timeline.names.flat_ports
    rows = len(ticks) * (len(MOMENTS) if within_cycle else 1)
    outputs = output_rows(timeline.names, rows, lanes_in(sim))
    timeline.high.update(inputs)
    timeline.checks_at_close = False  # both sides may be closed with any inputs
    try:
        with nullcontext() if checks else timeline.unchecked():
            for clocks, cycles in groupby(ticks):
                done, own = timeline.cycle - start, tuple(c for c in clocks if c in ports)
                count = sum(1 for _ in cycles)
                timeline.lower(own)
                if not within_cycle:
                    given, wanted = ({k: v[done:] for k, v in d.items()} for d in (inputs, outputs))
                    timeline.run(given, wanted, own, count)
                    continue
                for done in range(done, done + count):  # noqa: B020
                    _walk_cycle(timeline, inputs, outputs, own, done)
    except SimulationFailure as failure:
        return outputs, (done if within_cycle else timeline.cycle - start - 1, failure)
    return outputs, None


def _walk_cycle(
    timeline: Timeline,
    inputs: Mapping[str, Array],
    outputs: Mapping[str, Array],
    clocks: Clocks,
    cycle: int,
) -> None:
    """While the clocks are high, inputs go to the last cycle's values and back: no edge sees it."""

    def poke(row: int) -> None:
        lanes = timeline.engine.lanes
        timeline.poke({k: v[row] if lanes else int(v[row]) for k, v in inputs.items()})

    def read(moment: int) -> None:
        for column, value in zip(outputs.values(), timeline.engine.peek([*outputs]), strict=True):
            column[cycle * len(MOMENTS) + moment] = value

    poke(cycle)
    read(0)
    timeline.pass_time(PERIOD // 2)
    timeline.rise(dict.fromkeys(clocks, 1))
    read(1)
    poke(max(cycle - 1, 0))
    read(2)
    poke(cycle)
    timeline.pass_time(PERIOD // 2)
    timeline.poke(dict.fromkeys(clocks, 0))
    read(3)
