"""Dead code elimination."""

from __future__ import annotations

from dataclasses import replace

from hwdsl.ir import Instance, Module, cone


def without_monitors(module: Module) -> Module:
    """One module as synthesis leaves it, with no instance of a monitor."""
    monitors = {each for each in module.instances() if each.module.is_monitor}
    cells = tuple(cell for cell in module.cells if cell not in monitors)
    return prune(replace(module, cells=cells), keep_cells=True) if monitors else module


def prune(module: Module, keep_cells: bool = False) -> Module:
    """One module without the logic and state that reach no output, effect or instance.

    A name survives if its value does, or if it has attributes. With `keep_cells`, every register
    and memory stays.
    """
    owner = {node: cell for cell in module.cells for node in cell.results()}
    kept = {c for c in module.cells if keep_cells or isinstance(c, Instance) or not c.results()}
    used = (node for cell in kept for node in cell.operands() + cell.results())
    marked = (node for each in module.signals.values() if each.attributes for node in each.nodes)
    live = cone([*module.outputs.values(), *used, *marked])
    pending = [node for node in live if node in owner]
    while pending:
        node = pending.pop()
        needed = node.args
        if node in owner and owner[node] not in kept:
            kept.add(owner[node])
            needed = owner[node].operands()
        for operand in needed:
            if operand not in live:
                live.add(operand)
                pending.append(operand)
    signals = {
        name: signal
        for name, signal in module.signals.items()
        if all(node in live or not node.width for node in signal.nodes)
    }
    live.update(node for signal in signals.values() for node in signal.nodes)
    nodes = tuple([node for node in module.nodes if node in live])
    cells = tuple(cell for cell in module.cells if cell in kept)
    return replace(module, nodes=nodes, cells=cells, signals=signals)
