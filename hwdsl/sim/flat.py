"""Drives a `Simulator` by flat names and unsigned values, which two designs can share.

This is all that `verify` knows of a simulator's insides.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from itertools import groupby

from hwdsl.interp.values import decode
from hwdsl.ir import Module

from .access import output_rows
from .engine import Array, Clocks
from .errors import SimulationFailure
from .names import Names
from .simulator import Simulator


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


def run_bits(
    sim: Simulator, inputs: Mapping[str, Array], ticks: Sequence[Clocks], checks: bool
) -> tuple[dict[str, Array], SimulationFailure | None]:
    """As `Simulator.run`. `ticks` has each cycle's clocks, of which this design may lack some.

    If it `checks` and an assertion fails, the outputs end with that cycle.
    """
    timeline = sim._idle()
    start, ports = timeline.cycle, timeline.names.flat_ports
    outputs = output_rows(timeline.names, len(ticks), lanes_in(sim))
    timeline.high.update(inputs)
    try:
        with nullcontext() if checks else timeline.unchecked():
            for clocks, cycles in groupby(ticks):
                done, own = timeline.cycle - start, tuple(c for c in clocks if c in ports)
                given, wanted = ({k: v[done:] for k, v in d.items()} for d in (inputs, outputs))
                timeline.lower(own)
                timeline.run(given, wanted, own, sum(1 for _ in cycles))
    except SimulationFailure as failure:
        return {name: rows[: timeline.cycle - start] for name, rows in outputs.items()}, failure
    return outputs, None
