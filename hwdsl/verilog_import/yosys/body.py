"""Imports the body of a foreign module: its Verilog, through Yosys, as one flat IR module."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from pyslang import ast

from hwdsl import ir
from hwdsl.ir import Direction, Module, Signal, components
from hwdsl.ir.errors import WiringError
from hwdsl.passes import link

from ..errors import refusal
from ..slang.audit import audit
from ..slang.delays import check_delays
from ..slang.listing import Lines, Listing
from ..slang.races import check_races
from ..slang.unit import Unit
from ..slang.walk import find, image_files
from .effects import EFFECTS, effect
from .memories import MEMORY_CHANGES, MEMORY_READS, Memories
from .nets import Nets, YosysCell
from .operators import LOWERINGS
from .process import JsonModule, elaborate
from .state import FLIP_FLOPS, StorageCells, merged_latches, net_shape

_COMBINATIONAL = frozenset({*LOWERINGS, *MEMORY_READS, "$dlatch"})
_KNOWN = frozenset({*_COMBINATIONAL, *FLIP_FLOPS, *MEMORY_CHANGES, *EFFECTS, "input"})


class YosysNetlist(NamedTuple):
    """What Yosys made of a module. `signed` names its signed nets, and `files` all that it read."""

    json: JsonModule
    lines: Lines
    signed: set[str]
    files: set[str]
    blocking: dict[str, ir.Location | None]  # the variables that take `=` at a clock edge


def read_netlist(module: Module) -> YosysNetlist:
    assert module.foreign
    unit = Unit(module.foreign)
    compilation = unit.elaborate(module.name, module.foreign.parameters)
    (top,) = compilation.getRoot().topInstances
    _check_ports(module, top)
    delayed = check_delays(unit, top)
    audit(unit, top)
    blocking = check_races(unit, top, delayed)
    listing = Listing(unit, top)
    signed = {
        symbol.hierarchicalPath.removeprefix(top.hierarchicalPath + ".")
        for symbol in find(top, ast.NetSymbol, ast.VariableSymbol)
        if symbol.type.isSigned
    }
    files = {*unit.files(), *image_files(top)}
    return YosysNetlist(elaborate(module, listing), listing.lines, signed, files, blocking)


def _check_ports(module: Module, top: ast.InstanceSymbol) -> None:
    assert module.foreign
    ports = (port for port in top.body.portList if port.name not in dict(module.foreign.power))
    actual = {(port.name, port.type.bitWidth) for port in ports}
    for name, _ in sorted(actual ^ {(port.name, port.width) for port in module.ports}):
        what = f"port {name} of {module.name} is not as it was when the module was declared"
        raise WiringError(what, "If its file has changed, read it again.", [module.loc])


def lower_body(
    module: Module, read: YosysNetlist, path: str | None = None
) -> tuple[Module, dict[str, int]]:
    """`module` with the same name and origin, and a body in place of its sources.

    Given an instance's `path`, it is for a proof: it gains an input for each X, and comes with the
    bits of state that have no initial value. Otherwise all of those are 0.
    """
    netlist = read.json
    nets = Nets(netlist, read.lines, path)
    for cell in nets.cells:
        if cell.type not in _KNOWN:
            raise refusal(f"a {cell.type} cell", cell.loc)
    build, storage, memories = nets.build, StorageCells(nets, netlist), Memories(nets, netlist)
    for cell in nets.cells:
        build.loc = cell.loc
        if cell.type == "input":
            nets.define(cell, build.input(cell.name, cell.width("Y")))
        elif cell.type in FLIP_FLOPS:
            storage.declare(cell)

    logic = [cell for cell in nets.cells if cell.type in _COMBINATIONAL and cell.type != "$dlatch"]
    for cell in _in_order(nets, logic + merged_latches(nets)):
        build.loc = cell.loc
        if cell.type == "$dlatch":
            result = storage.latch(cell)
        elif cell.type in MEMORY_READS:
            result = memories.read(cell)
        else:
            result = LOWERINGS[cell.type](nets, cell)
        nets.define(cell, build.resize(result, len(cell.output)))

    cells: list[ir.Cell] = []
    for cell in nets.cells:
        build.loc = cell.loc
        if cell.type in FLIP_FLOPS:
            cells += storage.connect(cell)
    cells += memories.finish()
    effects = [cell for cell in nets.cells if cell.type in EFFECTS]
    for cell in sorted(effects, key=lambda cell: -cell.number("PRIORITY")):
        build.loc = cell.loc
        cells += filter(None, [effect(nets, cell, read.lines, module.name)])

    build.loc = module.loc
    outputs = {
        port.name: nets.value(nets.resolved(netlist["ports"][port.name]["bits"]))
        for port in module.ports
        if port.direction is Direction.OUTPUT
    }
    signals = _signals(module, nets, read.signed)
    draft = replace(module, foreign=None, outputs=outputs, cells=tuple(cells), signals=signals)
    return nets.unknowns.finish(link(draft, nets.forward)), nets.unknowns.unset


def _in_order(nets: Nets, cells: list[YosysCell]) -> Iterator[YosysCell]:
    """Each cell after those that it reads, as far as cycles of words allow."""

    def needs(cell: YosysCell) -> list[YosysCell]:
        drivers = (nets.driver[bit][0] for bit in cell.input_bits() if bit in nets.driver)
        return [each for each in dict.fromkeys(drivers) if each.type in _COMBINATIONAL]

    for group in components(cells, needs):
        yield from reversed(group)


def _signals(module: Module, nets: Nets, signed: set[str]) -> dict[str, Signal]:
    ports = {port.name for port in module.ports}
    signals = {}
    for name in sorted(nets.names, key=lambda name: name.count(".")):
        node = nets.value(nets.resolved(nets.names[name]), x_as_0=True)
        if node.args and node.hint is None:
            node.hint = name
        if name not in ports:
            signals[name] = Signal(net_shape(node.width, name in signed), (node,))
    return signals
