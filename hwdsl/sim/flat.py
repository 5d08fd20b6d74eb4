"""Drives a `Simulator` by flat names and unsigned values, which two designs can share.

This is all that `verify` knows of a simulator's insides.
"""

from __future__ import annotations

from collections.abc import Mapping

from hwdsl.interp.values import decode
from hwdsl.ir import Module

from .access import output_rows
from .engine import Array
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


def run_bits(sim: Simulator, inputs: Mapping[str, Array], cycles: int) -> dict[str, Array]:
    """As `Simulator.run`, but the design's assertions may fail unreported."""
    timeline, clocks = sim._ready(None)
    outputs = output_rows(timeline.names, cycles, lanes_in(sim))
    timeline.high.update(inputs)
    with timeline.unchecked():
        timeline.run(inputs, outputs, clocks, cycles)
    return outputs
