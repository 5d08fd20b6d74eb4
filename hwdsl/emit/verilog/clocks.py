"""Finds the clocks that registers make, whose edges race with logic in a Verilog simulator."""

from __future__ import annotations

from collections.abc import Sequence

from hwdsl.ir import Instance, Module, Node, Op, reachable
from hwdsl.ir.clocking import clocks_of


def derived_clocks(modules: Sequence[Module]) -> dict[Module, set[Node]]:
    """For each module of a hierarchy, the clocks that come from a register in some instance."""
    users: dict[Module, list[tuple[Module, Instance]]] = {module: [] for module in modules}
    owners: dict[Node, tuple[Instance, str]] = {}
    for module in modules:
        for instance in module.instances():
            users[instance.module].append((module, instance))
            owners |= {node: (instance, port) for port, node in instance.outputs.items()}

    def drivers(place: tuple[Module, Node]) -> list[tuple[Module, Node]]:
        module, node = place
        if node.op is Op.INPUT:
            return [(user, instance.inputs[node.attr]) for user, instance in users[module]]
        if node in owners and not owners[node][0].module.foreign:
            inner, port = owners[node][0].module, owners[node][1]
            return [(inner, inner.outputs[port])]
        # A gate's latch is closed when the clock rises.
        return [] if node.op is Op.LATCH else [(module, arg) for arg in node.args]

    def is_derived(module: Module, clock: Node) -> bool:
        sources = (node for _, node in reachable([(module, clock)], drivers))
        return any(
            node.op in (Op.STATE, Op.ARRAY) or (node in owners and owners[node][0].module.foreign)
            for node in sources
        )

    return {
        module: {
            clock
            for clock in {clock for cell in module.cells for clock in clocks_of(cell)}
            if is_derived(module, clock)
        }
        for module in modules
    }
