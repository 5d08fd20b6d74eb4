"""Decides how often ranks must exchange state, and rewrites a design that needs it most often.

Clocking is *plain* if each clock is an input, perhaps through clock gates, and each asynchronous
reset is made of inputs. All edges then fall in the first round of a rising input, and one exchange
after it is enough. With any other clocking, a register may have to see what another rank did
earlier in the same instant, so the ranks go through it together, round by round.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import reduce

from hwdsl.ir import (
    Assertion,
    Builder,
    Cell,
    Display,
    Kind,
    Location,
    Memory,
    Module,
    Node,
    Op,
    Register,
    Scalar,
)

# What the ranks add to a design starts with "@", as none of the user's names does.
SENSE = "@sense"  # a clock: settles latches, finds the edges, and sets BUSY
TICK = "@tick"  # a clock: what those edges do
BUSY = "@busy"  # a register: whether there was an edge
AWAKE = "@awake"  # an input: 0 during power-up, when clocks have no edges

Obstacle = tuple[str, Location | None]


def clock_inputs(module: Module) -> list[str]:
    return [port.name for port in module.ports if port.shape.kind is Kind.CLOCK]


def gate_of(clock: Node) -> tuple[Node, Node] | None:
    """For the output of a clock gate: the clock that goes in, and the latch."""
    for source, latch in (clock.args, clock.args[::-1]) if clock.op is Op.AND else ():
        if latch.op is Op.LATCH and _inverse(latch.args[0]) is source:
            return source, latch
    return None


def _inverse(node: Node) -> Node | None:
    return node.args[0] if node.op is Op.NOT else None


def obstacle(module: Module, cells: Iterable[Cell]) -> Obstacle | None:
    """Why the clocking of these cells of a flat module is not plain; None if it is."""
    inputs = set(clock_inputs(module))
    plain: set[Node | None] = set()
    timed: set[Node] = set()  # what changes with a clock's level
    stateful: set[Node] = set()
    for node in module.nodes:
        if node.op is Op.INPUT and node.attr in inputs:
            plain.add(node)
            timed.add(node)
        elif node.op is Op.LATCH:
            if _inverse(node.args[0]) not in plain or node.args[1] in timed:
                return "there is a latch that is not part of a clock gate", node.loc
            timed.add(node)
        elif node.op in (Op.STATE, Op.ARRAY):
            stateful.add(node)
        elif node.args:
            if not stateful.isdisjoint(node.args):
                stateful.add(node)
            if not timed.isdisjoint(node.args):
                timed.add(node)
                if (gate := gate_of(node)) and gate[0] in plain:
                    plain.add(node)
    for cell in cells:
        name = cell.name or f"the {type(cell).__name__.lower()}"
        for clock, data in _sampled(cell):
            if clock and clock not in plain and clock.op is not Op.CONST:
                return f"the clock of {name} is neither a Clock input nor a gated one", cell.loc
            if not timed.isdisjoint(data):
                return f"{name} reads a clock as data", cell.loc
        if isinstance(cell, Register) and cell.async_reset and cell.reset in stateful:
            return f"the asynchronous reset of {name} comes from a register", cell.loc
    return None


def _sampled(cell: Cell) -> list[tuple[Node | None, Sequence[Node | None]]]:
    """Each clock of a cell, and what its edge reads."""
    match cell:
        case Register():
            return [(cell.clock, (cell.next, cell.enable, cell.reset))]
        case Memory():
            return [(port.clock, port.operands()[1:]) for port in cell.writes]
        case Assertion():
            return [(cell.clock, (cell.holds,))]
        case Display():
            return [(cell.clock, (cell.enable, *cell.values))]
    return []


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


class Rounds:
    """Turns any clocking into logic on the two clocks SENSE and TICK, which take one round."""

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
