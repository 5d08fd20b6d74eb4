"""Rewrites a design so that ranks can take each delta cycle together.

With plain clocking (see `ir.clocking`), one exchange after each rising input is enough. With any
other, a register may have to see what another rank did earlier in the same instant.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import reduce

from hwdsl.ir import Assertion, Builder, Cell, Display, Memory, Module, Node, Op, Register, Scalar

# What the ranks add to a design starts with "@", as none of the user's names does.
SENSE = "@sense"  # a clock: settles latches, finds the edges, and sets BUSY
TICK = "@tick"  # a clock: what those edges do
BUSY = "@busy"  # a register: whether there was an edge
AWAKE = "@awake"  # an input: 0 during power-up, when clocks have no edges


def register(name: str, state: Node, next: Node, clock: Node, build: Builder) -> Register:
    return Register(name, Scalar(state.width), state, next, clock, build.const(state.width, 0))


def with_latches(
    module: Module, build: Builder, remake: Callable[[Node, Node], Node]
) -> Callable[[Node], Node]:
    """Hands a module's nodes to `build`, each latch remade from its enable and data."""
    new: dict[Node, Node] = {}

    def current(node: Node) -> Node:
        return new.get(node, node)

    for node in module.nodes:
        if node.op is Op.LATCH:
            new[node] = remake(*map(current, node.args))
        elif new and not new.keys().isdisjoint(node.args):
            new[node] = build.copy(node, tuple(map(current, node.args)))
        else:
            build.nodes.append(node)
    return current


class DeltaRewriter:
    """Turns any clocking into logic on the clocks SENSE and TICK, which take one delta cycle."""

    def __init__(self, build: Builder) -> None:
        self.build = build
        self.sense, self.tick, self.awake = (build.input(name, 1) for name in (SENSE, TICK, AWAKE))
        self._cells: list[Cell] = []
        self._rose: dict[Node, Register] = {}

    def latch(self, enable: Node, data: Node) -> Node:
        held = self.build.source(Op.STATE, data.width)
        value = self.build.mux(enable, data, held)
        self._sensed(held, value)
        return value

    def cell(self, cell: Cell) -> Cell:
        build, tick = self.build, self.tick
        match cell:
            case Register():
                edge, reset = self._edge(cell.clock), cell.reset
                if reset and cell.async_reset:
                    self._watch(reset)
                elif reset:
                    reset = build.and_(edge, reset)
                enable = build.and_(edge, cell.enable) if cell.enable else edge
                return replace(cell, clock=tick, enable=enable, reset=reset, async_reset=False)
            case Memory():
                writes = (
                    replace(
                        port, clock=tick, enable=build.and_(self._edge(port.clock), port.enable)
                    )
                    for port in cell.writes
                )
                return replace(cell, writes=tuple(writes))
            case Assertion(clock=Node() as clock):
                holds = build.or_(build.not_(self._edge(clock)), cell.holds)
                return replace(cell, clock=tick, holds=holds)
            case Display():
                enable = build.and_(self._edge(cell.clock), cell.enable)
                return replace(cell, clock=tick, enable=enable)
        return cell

    def added_cells(self) -> list[Cell]:
        build = self.build
        any_edge = reduce(build.or_, (each.next for each in self._rose.values()), build.const(1, 0))
        return [
            *self._cells,
            register(BUSY, build.source(Op.STATE, 1), any_edge, self.sense, build),
        ]

    def _sensed(self, state: Node, value: Node) -> Register:
        cell = register(f"@sensed{len(self._cells)}", state, value, self.sense, self.build)
        self._cells.append(cell)
        return cell

    def _watch(self, trigger: Node) -> Node:
        """Whether it had risen when SENSE last looked."""
        build = self.build
        if trigger not in self._rose:
            level, rose = (build.source(Op.STATE, 1) for _ in range(2))
            self._sensed(level, trigger)
            self._rose[trigger] = self._sensed(rose, build.and_(trigger, build.not_(level)))
        return self._rose[trigger].state

    def _edge(self, clock: Node) -> Node:
        return self.build.and_(self._watch(clock), self.awake)
