"""Clocks, resets and delta cycles, as every simulator and the partitioner understand them.

Clocks are ordinary inputs, which rest low. A change (a poke, or a load) is one *instant*, worked
out in *delta cycles*:

1. Settle the logic. A latch whose enable is now 1 takes its data.
2. Find the edges: each cell's clock that was 0 in the delta cycle before and is 1 now.
3. From the settled values, before any state changes: check the assertions and print the displays
   that have an edge, in the order of the cells, and work out each register and write port that
   has one. A register whose asynchronous reset is 1 takes its reset value, with an edge or without.
4. Commit them all. If any state changed, repeat; after `most_deltas`, the design oscillates.

So data that is poked together with a clock is seen by its edge, and a register on a clock made by
another register sees that one's new value. Power-up is an instant with no edges at all, with
registers at `init` and inputs at `initial_inputs`.

Clocking is *plain* if each clock is an input, perhaps through clock gates, and each asynchronous
reset is made of inputs. All edges then fall in the first delta cycle after an input rises.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence

from .graph import cone
from .location import Location
from .module import Assertion, Cell, Direction, Display, Memory, Module, Port, Register
from .ops import Node, Op
from .shape import ACTIVE_LOW_KINDS, Kind

# One instant may take this many, and one more for each register: a ripple counter needs them.
SPARE_DELTAS = 1000

Obstacle = tuple[str, Location | None]  # why clocking is not plain, and where


class Clocking:
    """The cells of a flat module, by what triggers them."""

    def __init__(self, flat: Module) -> None:
        self.registers: dict[Node, list[Register]] = defaultdict(list)  # by clock
        self.resets: dict[Node, list[Register]] = defaultdict(list)  # by asynchronous reset
        self.memories: list[Memory] = []
        self.effects: list[Assertion | Display] = []  # those that have a clock
        self.unclocked: list[Assertion] = []
        for cell in flat.cells:
            if isinstance(cell, Register):
                self.registers[cell.clock].append(cell)
                if cell.reset and cell.async_reset:
                    self.resets[cell.reset].append(cell)
            elif isinstance(cell, Memory):
                self.memories.append(cell)
            elif isinstance(cell, Assertion) and not cell.clock:
                self.unclocked.append(cell)
            elif isinstance(cell, Assertion | Display):
                self.effects.append(cell)
        others: list[Cell] = [*self.memories, *self.effects]
        self.clocks = {*self.registers, *(clock for cell in others for clock in clocks_of(cell))}
        self.most_deltas = most_deltas(sum(map(len, self.registers.values())))


def most_deltas(registers: int) -> int:
    """How many delta cycles an instant may take before the design is said to oscillate."""
    return SPARE_DELTAS + registers


def idle_level(port: Port) -> int:
    """An input's value at power-up: 0, but 1 for a reset that is active low."""
    return int(port.shape.kind in ACTIVE_LOW_KINDS)


def initial_inputs(module: Module) -> dict[str, int]:
    """The idle level of every input that has bits."""
    inputs = (port for port in module.ports if port.direction is not Direction.OUTPUT)
    return {port.name: idle_level(port) for port in inputs if port.width}


def clock_inputs(module: Module) -> tuple[str, ...]:
    """The inputs whose type is Clock."""
    inputs = (port for port in module.ports if port.direction is not Direction.OUTPUT)
    return tuple(port.name for port in inputs if port.shape.kind is Kind.CLOCK)


def default_clocks(flat: Module) -> tuple[str, ...]:
    """What a step drives: the Clock inputs or, as in Verilog, the inputs that clock cells."""
    if typed := clock_inputs(flat):
        return typed
    found = set()
    for clock in Clocking(flat).clocks:
        while source := _inverse(clock):
            clock = source
        if clock.op is Op.INPUT:
            found.add(clock.attr)
    return tuple(port.name for port in flat.ports if port.name in found)


def clocks_of(cell: Cell) -> list[Node]:
    """The clock of a cell, or of each write port of a memory."""
    return [clock for clock, _ in sampled(cell) if clock]


def next_value(
    register: Register,
    mux: Callable[[Node, Node, Node], Node],
    data: Callable[[Node], Node] = lambda node: node,
) -> Node:
    """What a register takes at an edge, as muxes. `data` maps each value that is chosen from."""
    value = data(register.next)
    if register.enable:
        value = mux(register.enable, value, data(register.state))
    if register.reset and register.reset_value:
        value = mux(register.reset, data(register.reset_value), value)
    return value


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
        for clock, data in sampled(cell):
            if clock and clock not in plain and clock.op is not Op.CONST:
                return f"the clock of {name} is neither a Clock input nor a gated one", cell.loc
            if not timed.isdisjoint(data):
                return f"{name} reads a clock as data", cell.loc
        if isinstance(cell, Register) and cell.async_reset and cell.reset in stateful:
            return f"the asynchronous reset of {name} comes from a register", cell.loc
    return None


def sampled(cell: Cell) -> list[tuple[Node | None, Sequence[Node | None]]]:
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


def is_plainly_clocked(flat: Module, names: Collection[str]) -> bool:
    """Whether all state is clocked straight from these inputs, which do nothing else.

    Such a design sees its inputs only at edges, so nothing is learnt by looking between them.
    """
    clocks = {node for node in flat.nodes if node.op is Op.INPUT and node.attr in names}
    data = list(flat.outputs.values())
    for clock, read in (each for cell in flat.cells for each in sampled(cell)):
        if clock and clock not in clocks:
            return False
        data += filter(None, read)
    return not any(node in clocks or node.op is Op.LATCH for node in cone(data))
