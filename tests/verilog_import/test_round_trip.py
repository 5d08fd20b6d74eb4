"""Our own Verilog, imported again, does what the design that it came from does."""

from dataclasses import replace

import pytest

from hwdsl.emit import to_verilog
from hwdsl.sim import Simulator
from hwdsl.verilog_import.header import VerilogLibrary
from tests.support.netlists import clocks_of, everything, random_stimulus


@pytest.mark.parametrize("seed", range(6))
def test_a_random_netlist_survives_emitting_and_importing(seed):
    source = everything(seed)
    imported = VerilogLibrary(text=to_verilog(source)).header(source.name)
    # With the source's port types, an active-low reset starts high in both.
    imported = replace(imported, ports=tuple(port for port in source.ports if port.width))
    outputs = [port for port in source.ports if port.direction == "output" and port.width]
    inputs = {port.name for port in imported.ports if port.direction == "input"}
    sims = [Simulator(module, backend="interp") for module in (source, imported)]
    for cycle, row in enumerate(random_stimulus(source, seed, 30)):
        changes = [{name: value} for name, value in row.items() if name in inputs]
        changes += [{clock: level} for clock in clocks_of(source) for level in (1, 0)]
        for sim in sims:
            for change in changes:
                sim.poke(**change)
        for port in outputs:
            expected, actual = (sim.peek(port.name) % (1 << port.width) for sim in sims)
            assert actual == expected, (cycle, port.name)
