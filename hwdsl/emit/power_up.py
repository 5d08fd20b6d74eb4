"""Checks that a design can do without power-up values, as it must on a chip."""

from __future__ import annotations

import random
import warnings
from dataclasses import replace

from hwdsl import ir
from hwdsl.interp import Unknowns, Walker
from hwdsl.ir import Direction, Memory, Module, Node, Op, Register
from hwdsl.ir.clocking import default_clocks, idle_level, initial_inputs
from hwdsl.ir.errors import PowerUpWarning, UnsupportedError
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, RESET_KINDS
from hwdsl.passes import FoldingBuilder, for_simulation, link, watching, without_monitors

_RESET_CYCLES = 8  # enough to flush a synchroniser
_WATCHED_CYCLES = 16


def without_power_up(module: Module) -> Module:
    """One module as a chip has it. Refuses an initial value that only power-up would give.

    State is unknown until a reset, so monitors go, and assertions wait while a reset is active.
    """
    module = without_monitors(module)
    module = replace(module, cells=tuple(map(_checked, module.cells)))
    resets = [port for port in module.ports if port.shape.kind in RESET_KINDS]
    if not resets or not module.cells_of(ir.Assertion):
        return module
    build = FoldingBuilder()
    draft = build.copy_module(module)
    in_reset = build.const(1, 0)
    for port in resets:
        level = draft.outputs.get(port.name) or build.input(port.name, 1)
        is_low = port.shape.kind in ACTIVE_LOW_KINDS
        in_reset = build.or_(in_reset, build.not_(level) if is_low else level)
    cells = (
        replace(cell, holds=build.or_(in_reset, cell.holds))
        if isinstance(cell, ir.Assertion)
        else cell
        for cell in draft.cells
    )
    return build.finish(replace(draft, cells=tuple(cells)))


def _is_never(bit: Node | None) -> bool:
    return bit is None or (bit.op is Op.CONST and not bit.attr)


def _checked(cell: ir.Cell) -> ir.Cell:
    if isinstance(cell, Register) and cell.has_init and _is_never(cell.reset):
        what = f"{cell.name} has an init and no reset, so power_up=False would lose that value"
        raise UnsupportedError(what, "Give it a reset_type, or leave out init.", [cell.loc])
    if isinstance(cell, Memory) and cell.writes:
        if cell.is_rom:
            return replace(cell, writes=())
        if cell.init:
            name = cell.name or "this memory"
            what = f"{name} has an init and is written, so power_up=False would lose those words"
            fix = "Leave out init, and copy them in after reset from a read_only memory."
            raise UnsupportedError(what, fix, [cell.loc])
    return cell


def warn_of_unknown_outputs(top: Module) -> None:
    """Resets the design, and watches it for some cycles of random inputs."""
    with watching(None):
        flat = _without_foreign(for_simulation(top))
    unknowns, rng, clocks = Unknowns(), random.Random(0), default_clocks(flat)
    inputs = [p for p in flat.ports if p.direction is Direction.INPUT and p.name not in clocks]
    idle = {name: unknowns.from_int(level, 1) for name, level in initial_inputs(flat).items()}
    walker = Walker(flat, unknowns, idle)
    for cycle in range(-_RESET_CYCLES, _WATCHED_CYCLES):
        values = {}
        for port in inputs:
            value = rng.getrandbits(port.width) if cycle > 0 else 0
            if port.shape.kind in RESET_KINDS:
                value = idle_level(port) ^ (cycle < 0)
            values[port.name] = unknowns.from_int(value, port.width)
        walker.poke(values)
        walker.step(clocks)
    if outputs := unknowns.report().outputs:
        report = replace(unknowns.report(), outputs=outputs, branches=())
        place = top.port_locs.get(outputs[0].name) or top.loc or ir.here()
        text = f"with no power-up values, in {top.name}:\n{report}"
        warnings.warn_explicit(text, PowerUpWarning, place.file, place.line)


def _without_foreign(flat: Module) -> Module:
    """What foreign modules give is taken to be known, like an input."""
    ports, drivers = list(flat.ports), {}
    for instance in flat.instances():
        for port in instance.module.ports:
            if node := instance.outputs.get(port.name):
                ports.append(ir.Port(f"{instance.name}.{port.name}", Direction.INPUT, port.shape))
                drivers[node] = Node(Op.INPUT, port.width, attr=ports[-1].name)
    cells = tuple(cell for cell in flat.cells if isinstance(cell, Register | Memory))
    return link(replace(flat, ports=tuple(ports), cells=cells), drivers)
