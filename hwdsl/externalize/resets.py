"""How a design drives the resets of its swapped instances, which is what a proof may trust."""

from __future__ import annotations

from typing import NamedTuple

from hwdsl import ir
from hwdsl.ir.clocking import clock_inputs, idle_level
from hwdsl.ir.shape import ASYNC_KINDS, RESET_KINDS
from hwdsl.passes import for_simulation
from hwdsl.verify.formal.resets import Held
from hwdsl.verilog_import import with_bodies

from .adapter import Swap, swap_of


class ResetUse(NamedTuple):
    """The swaps with an instance that the design's reset may miss, or that is reset without it."""

    missed: set[Swap]
    local: set[Swap]


def reset_use(design: ir.Module) -> ResetUse:
    use = ResetUse(set(), set())
    if not any(swap_of(each) and _resets(each) for each in ir.hierarchy(design)[:-1]):
        return use
    # A swapped clock gate or reset synchroniser may be on the way.
    flat = for_simulation(ir.map_hierarchy(design, lambda m: with_bodies(m) if swap_of(m) else m))
    running, in_reset = (
        Held(flat, {port.name: idle_level(port) ^ active for port in _resets(design)})
        for active in (0, 1)
    )
    running.settle()
    in_reset.settle()
    pending = [("", design)]
    for prefix, module in pending:
        pending += ((f"{prefix}{cell.name}.", cell.module) for cell in module.instances())
        if not (prefix and (swap := swap_of(module))):
            continue
        pins: dict[str, ir.Node] = {}
        for name in (*module.bundles, *(port.name for port in module.ports)):
            if signal := flat.signals.get(prefix + name):
                pins.update(zip(dict(ir.leaves(name, signal.shape)), signal.nodes, strict=True))
        ticks = all(in_reset.runs(pins[name]) for name in clock_inputs(module))
        for port in _resets(module):
            pin, idle = pins[port.name], idle_level(port)
            if in_reset.constant(pin) != 1 - idle or not (ticks or port.shape.kind in ASYNC_KINDS):
                use.missed.add(swap)
            if running.constant(pin) != idle:
                use.local.add(swap)
    return use


def _resets(module: ir.Module) -> list[ir.Port]:
    inputs = (port for port in module.ports if port.direction is ir.Direction.INPUT)
    return [port for port in inputs if port.shape.kind in RESET_KINDS]
