"""Which clock each register of a flat module belongs to."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from hwdsl.ir import Direction, Kind, Memory, Module, Node, Op, Register, components
from hwdsl.ir.clocking import clock_inputs, clocks_of


class Domains:
    """A domain is named after the input or black box that its clock comes from.

    Gated, inverted and divided clocks belong to their source. So do those in one `related` group.
    Each choice among clocks is a domain of its own.
    """

    def __init__(self, flat: Module, related: Iterable[Sequence[str]]) -> None:
        self._clocks = set(clock_inputs(flat))
        self._clock_of = {c.state: c.clock for c in flat.cells_of(Register)}
        self._names = {node: node.attr for node in flat.nodes_of(Op.INPUT)}
        box_clocks: list[Node] = []
        for box in flat.instances():
            self._names |= {node: f"{box.name}.{port}" for port, node in box.outputs.items()}
            for port in (port for port in box.module.ports if port.shape.kind is Kind.CLOCK):
                if port.direction is Direction.OUTPUT:
                    self._clocks.add(f"{box.name}.{port.name}")
                elif port.direction is Direction.INPUT:
                    box_clocks.append(box.inputs[port.name])
        self._leader: dict[str, str] = {}
        for group in related:
            leaders = {self.named(name) for name in group}
            merged = [*group, *(name for name, old in self._leader.items() if old in leaders)]
            self._leader.update(dict.fromkeys(merged, min(leaders, default="")))
        self._sources: dict[Node, tuple[int, str]] = {}
        self._muxes: Counter[str] = Counter()
        ticking = [*self._clock_of.values()]
        ticking += (clock for memory in flat.cells_of(Memory) for clock in clocks_of(memory))
        ticking += box_clocks
        # Verilog does not mark its clocks, so they are also known by their use.
        used = {name for node in ticking for name in re.split(" or | #", self.of(node))}
        self._ticking = set(ticking) | {
            node
            for node, name in self._names.items()
            if name in self._clocks or self.named(name) in used
        }
        for node in flat.nodes:
            if node.op is not Op.LATCH and not self._ticking.isdisjoint(node.args):
                self._ticking.add(node)

    def roots(self) -> dict[Node, str]:
        """The inputs and black boxes' outputs that are clocks, with their names."""
        return {node: name for node, name in self._names.items() if node in self._ticking}

    def is_clock(self, node: Node) -> bool:
        """Whether it is a clock, or made of one by logic."""
        return node in self._ticking

    def is_clocked(self, node: Node) -> bool:
        return node in self._ticking or node in self._clock_of

    @property
    def choices(self) -> list[str]:
        """The names that a clock can have."""
        return sorted({*self._clocks, *self._names.values()})

    def named(self, clock: str) -> str:
        return self._leader.get(clock, clock)

    def of(self, clock: Node) -> str:
        for group in components([clock], self._needs):
            if group[0] not in self._sources:
                self._sources.update(dict.fromkeys(group, self._best(group)))
        return self._sources[clock][1]

    def _needs(self, node: Node) -> Sequence[Node]:
        if node in self._sources or node.op is Op.LATCH:  # a latch holds a gate's enable
            return ()
        return [self._clock_of[node]] if node in self._clock_of else node.args

    def _best(self, group: list[Node]) -> tuple[int, str]:
        """The likeliest source: clock ports, then black boxes, then dividers, then any input."""
        found = [(0, "")]
        for node in group:
            if name := self._names.get(node):
                rank = 4 if name in self._clocks else 3 if node.op is Op.RESULT else 1
                found.append((rank, self.named(name)))
            needs = [self._sources.get(needed, found[0]) for needed in self._needs(node)]
            if node in self._clock_of:
                needs = [(min(rank, 2), name) for rank, name in needs]
            if node.op is Op.MUX:  # it chooses between clocks, however unlike their sources are
                needs += [(max(needs[1:])[0], name) for _, name in needs[1:]]
            found += needs
        best = max(found)[0]
        names = sorted({name for rank, name in found if rank == best and name})
        name = " or ".join(names)
        if len(names) > 1:
            self._muxes[name] += 1
            name += f" #{self._muxes[name]}" * (self._muxes[name] > 1)
        return best, name
