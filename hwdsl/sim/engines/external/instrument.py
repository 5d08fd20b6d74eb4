"""The design's Verilog as a test bench needs it, and where each part of the design is found there.

The text differs from that of `to_verilog` in two ways. Every named value has a wire. And clocked
blocks and latches obey the bench, which hides from them the edges that Verilog sees at power-up
(from X to a level) and those that restoring a snapshot makes.

Where foreign Verilog may give an X, it differs in a third. Verilog's `if` takes X for false, so
there each register is assigned one `?:` expression, which hands the X on.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple

from hwdsl.emit.names import escaped
from hwdsl.emit.verilog import ModuleNames, ModuleWriter, Verilog, write_design
from hwdsl.emit.verilog.syntax import select
from hwdsl.ir import (
    Assertion,
    Builder,
    Cell,
    Display,
    Foreign,
    InlineVerilog,
    Instance,
    Memory,
    Module,
    Node,
    Op,
    Register,
    Signal,
    hierarchy,
    leaves,
    map_hierarchy,
)
from hwdsl.ir.clocking import clocks_of, next_value
from hwdsl.passes import for_output, link

BENCH = "hwdsl_bench"
_MOST_CHAINED_LATCHES = 4


class Net(NamedTuple):
    """A hierarchical name in Verilog. A value of no bits has none."""

    name: str
    width: int


class EffectNets(NamedTuple):
    """An assertion or a display: it reports `values` when `trigger` holds."""

    cell: Assertion | Display
    path: str
    clock: str | None
    trigger: str
    values: tuple[Net, ...]


class WriteNets(NamedTuple):
    """A write port of a memory. `lane` selects the bits of a word that it writes."""

    memory: str
    height: int
    clock: str
    enable: str
    address: str
    lane: str


@dataclass
class Instrumented:
    verilog: Verilog
    settle: str  # what a clocked block waits for before it samples
    signals: dict[str, tuple[Net, ...]] = field(default_factory=dict)
    state: list[Net] = field(default_factory=list)
    latches: list[Net] = field(default_factory=list)
    memories: dict[str, tuple[Net, int]] = field(default_factory=dict)  # with their heights
    effects: list[EffectNets] = field(default_factory=list)
    foreign: list[Foreign] = field(default_factory=list)
    has_other_verilog: bool = False
    has_x: bool = False
    writes: list[WriteNets] = field(default_factory=list)  # only those that an X may reach


class _Writer(ModuleWriter):
    def __init__(
        self, module: Module, interfaces: Mapping[Module, ModuleNames], settle: str, has_x: bool
    ) -> None:
        super().__init__(module, interfaces)
        self._settle, self._has_x = settle, has_x

    def observed(self) -> Iterator[Node]:
        for signal in self.module.signals.values():
            yield from (node for node in signal.nodes if node.width)
        for cell in self.module.cells:
            if isinstance(cell, Assertion | Display):
                yield from cell.operands()
            elif self._has_x and isinstance(cell, Memory):
                yield from cell.operands()

    def always(self, events: str, reset: str, body: list[str]) -> list[str]:
        guard = f"{BENCH}.live"
        if reset:
            events += f" or posedge {BENCH}.waking"
            guard += f" || {BENCH}.waking && {reset}"
        if self._settle:
            body = [f"    {BENCH}.edges = {BENCH}.edges + 1;", *body]
        return [f"  always @({events}) {self._settle}if ({guard}) begin", *body, "  end"]

    def latch(self, enable: str, store: str) -> list[str]:
        wait = "#0 " if self._settle else ""
        return [f"  always @* {wait}if (({BENCH}.live || {BENCH}.waking) && ({enable})) {store}"]

    def effects(self) -> list[str]:
        """The bench reports them itself, from the wires that are declared here."""
        for node in self.observed():
            self.values.name(node)
        return []


def instrument(module: Module, races: bool, four_state: bool) -> Instrumented:
    """`races` is for a simulator that may run a clocked block before the logic has settled.

    Its blocks then wait with `#0`, which picks one of the orders that Verilog allows.
    """
    top = for_output(module, keep_signals=True)
    has_x = four_state and any(each.foreign for each in hierarchy(top))
    top = map_hierarchy(top, _with_controls_as_muxes) if has_x else top
    modules = hierarchy(top)
    latches = sum(node.op is Op.LATCH for each in modules for node in each.nodes)
    settle = "#0 " * (1 + min(latches, _MOST_CHAINED_LATCHES)) if races else ""
    design = Instrumented(write_design(top, partial(_Writer, settle=settle, has_x=has_x)), settle)
    design.has_x = has_x
    design.foreign = [each.foreign for each in modules if each.foreign]
    design.has_other_verilog = bool(design.foreign) or any(
        isinstance(cell, InlineVerilog) for each in modules for cell in each.cells
    )
    walks = [_walk(design, top, "", "dut")]
    while walks:  # depth first, as `flatten` lists the cells
        inner = next(walks[-1], None)
        if inner:
            walks.append(_walk(design, *inner))
        else:
            walks.pop()
    return design


def _with_controls_as_muxes(module: Module) -> Module:
    def changed(cell: Cell) -> Cell:
        if not isinstance(cell, Register):
            return cell
        value = next_value(cell, lambda *args: Node(Op.MUX, cell.state.width, args))
        if cell.async_reset:
            return replace(cell, next=value, enable=None)
        return replace(cell, next=value, enable=None, reset=None, reset_value=None)

    if module.foreign:
        return module
    # Verilog takes a change from 0 to X for a rising edge.
    checks = (
        Assertion(Node(Op.EQ, 1, (clock, clock)), "a clock is X", clock, loc=cell.loc)
        for clock, cell in {c: cell for cell in module.cells for c in clocks_of(cell)}.items()
    )
    cells = (*map(changed, module.cells), *checks)
    # A mux that has a name does not become an `if`. No name of the user's has a space.
    named = {
        f"{cell.name} next": Signal(cell.shape, (cell.next,))
        for cell in cells
        if isinstance(cell, Register)
    }
    return link(replace(module, cells=cells, signals={**module.signals, **named}), {}, Builder())


def _walk(
    design: Instrumented, module: Module, path: str, scope: str
) -> Iterator[tuple[Module, str, str]]:
    """Records the parts of one instance, and yields each instance inside it in its turn."""
    if module.foreign:
        return
    writer = design.verilog.writers[module]

    def dotted(name: str) -> str:
        return ".".join(filter(None, (path, name)))

    def net(node: Node) -> Net:
        if node.op is Op.CONST and not node.width:
            return Net("", 0)
        return Net(f"{scope}.{writer.values.name(node)}", node.width)

    for name, signal in module.signals.items():
        design.signals.setdefault(dotted(name), tuple(map(net, signal.nodes)))
    if path:
        names = writer.interface.ports
        ports = {
            port.name: Net(f"{scope}.{escaped(names[port.name])}" if port.width else "", port.width)
            for port in module.ports
        }
        for name, bundle in module.bundles.items():
            nets = tuple(ports[leaf] for leaf, _ in leaves(name, bundle))
            design.signals.setdefault(dotted(name), nets)
        for name, port in ports.items():
            design.signals.setdefault(dotted(name), (port,))
    design.latches += map(net, writer.values.latches)
    for cell in module.cells:
        if isinstance(cell, Register):
            design.state.append(net(cell.state))
        elif isinstance(cell, Memory):
            design.memories[dotted(cell.name)] = (net(cell.array), cell.height)
            for write in cell.writes if design.has_x else ():
                edge, enable, address = (net(each).name for each in write.operands()[:3])
                is_whole = write.data.width == cell.array.width
                lane = "" if is_whole else select(write.low, write.data.width)
                array = net(cell.array).name
                design.writes.append(WriteNets(array, cell.height, edge, enable, address, lane))
        elif isinstance(cell, Instance):
            yield cell.module, dotted(cell.name), f"{scope}.{writer.names[cell]}"
        elif isinstance(cell, Assertion):
            clock = net(cell.clock).name if cell.clock else None
            holds = net(cell.holds)
            failing = f"{holds.name} !== 1'b1"
            design.effects.append(EffectNets(cell, dotted(cell.name), clock, failing, (holds,)))
        elif isinstance(cell, Display):
            clock, enable = net(cell.clock).name, net(cell.enable).name
            values = tuple(map(net, cell.values))
            design.effects.append(EffectNets(cell, dotted(cell.name), clock, enable, values))
