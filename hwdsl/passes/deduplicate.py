"""Merges modules that have the same name and content."""

from __future__ import annotations

from collections import Counter

from hwdsl.ir import Memory, Module, Register, hierarchy, map_hierarchy
from hwdsl.ir.dump import module_lines


def deduplicate(top: Module) -> Module:
    """Keeps the first of each set of equal modules, and with it its origin and source lines."""
    name_counts = Counter(module.name for module in hierarchy(top))
    first: dict[tuple[object, ...], Module] = {}

    def canonical(module: Module) -> Module:
        if name_counts[module.name] == 1:
            return module
        content = (
            *module_lines(module, lambda child: str(id(child))),
            # The text leaves out an enum's members, which name constants in the output.
            module.ports,
            module.parameters,
            *(cell.shape for cell in module.cells if isinstance(cell, Register | Memory)),
            *module.bundles.items(),
            *((signal.shape, signal.attributes) for signal in module.signals.values()),
            # A failed assertion names its line, so two on different lines are not the same.
            *(str(cell.loc) for cell in module.cells if not cell.results()),
            module.inline,
            module.hold_inputs,
        )
        return first.setdefault(content, module)

    return map_hierarchy(top, canonical)
