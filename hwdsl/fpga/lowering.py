"""A design as one flat Verilog module, in which each wire leads back to its instance and line."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from hwdsl import ir
from hwdsl.emit.names import check_top_ports
from hwdsl.emit.verilog import ModuleWriter, write_design
from hwdsl.emit.verilog.wires import NAME
from hwdsl.ir import Builder, Instance, Location, Memory, Module, Node, Op, Register
from hwdsl.ir.errors import UnsupportedError
from hwdsl.passes import FoldingBuilder, flatten, for_output, for_verilog, prune, without_monitors
from hwdsl.passes.pipeline import run_passes

# These only pass bits on, so a net is not named after them.
WIRING = frozenset({Op.SLICE, Op.CONCAT, Op.SEXT, Op.CONST})
Path = tuple[str, ...]  # of an instance, from the top


class Site(Location):
    """A line, in one instance. Flattening keeps each node's location, and so its instance."""

    __slots__ = ("path",)

    def __init__(self, place: Location | None, path: Path) -> None:
        super().__init__(place.file if place else "", place.line if place else 0)
        self.path = path


def path_of(node: Node | None) -> Path:
    return node.loc.path if node and isinstance(node.loc, Site) else ()


@dataclass(frozen=True)
class Lowered:
    text: str
    name: str  # of the top module, in Verilog
    top: Module
    instances: list[Path]  # each before those inside it
    wires: dict[str, Node]  # by their names in Verilog, in the order of `top.nodes`
    cells: dict[str, ir.Cell]

    @cached_property
    def sampled(self) -> dict[Node, list[Node]]:
        """What the cell of each value samples. A RAM also samples the addresses of its reads."""
        found = {node: [*cell.operands()] for cell in self.top.cells for node in cell.results()}
        for read in self.top.nodes_of(Op.READ):
            found[read.args[0]].append(read.args[1])
        return found

    def outputs(self, source: Node) -> list[Node]:
        """A value and, for a memory, the registers after its reads, which a block RAM takes in."""

        def chosen(node: Node) -> tuple[Node, ...]:
            return node.args if node.op in WIRING or node.op in (Op.MUX, Op.READ) else ()

        registers = self.top.cells_of(Register) if source.op is Op.ARRAY else []
        after = (each.state for each in registers if source in ir.reachable([each.next], chosen))
        return [source, *after]


class _Writer(ModuleWriter):
    def observed(self) -> Iterator[Node]:
        """Gives each op a wire. Yosys keeps a wire's name for as long as it keeps the net."""
        return (node for node in self.module.nodes if node.args and node.op not in WIRING)


def lowered(design: Module) -> Lowered:
    check_top_ports(design)
    instances: list[Path] = []
    top = _with_sites(ir.map_hierarchy(design, _hardware_only), (), instances)
    # Inline Verilog may declare names of its own, so it keeps its module.
    top = flatten(top, lambda each: not each.module.cells_of(ir.InlineVerilog))
    top = for_verilog(for_output(prune(run_passes(top, ungate=without_clock_gates))))
    for module in ir.hierarchy(top):
        for latch in module.nodes_of(Op.LATCH):
            raise UnsupportedError(
                "this clock gate cannot become an enable, and nextpnr cannot time its latch",
                "Let its output clock only the rising edges of registers and memories of your own.",
                [latch.loc],
            )
    written = write_design(top, _Writer)
    writer = written.writers.get(top)
    texts = writer.values.texts if writer else {}
    named = (node for node in top.nodes if node.op not in WIRING and node in texts)
    wires = {texts[node][0].strip("\\ "): node for node in named if texts[node][1] == NAME}
    cells = {name: cell for cell, name in writer.names.items()} if writer else {}
    return Lowered(written.text, written.interfaces[top].name, top, instances, wires, cells)


def _hardware_only(module: Module) -> Module:
    cells = (cell for cell in module.cells if not isinstance(cell, ir.Assertion | ir.Display))
    return without_monitors(replace(module, cells=tuple(cells)))


def _with_sites(
    module: Module, path: Path, instances: list[Path], used_at: Location | None = None
) -> Module:
    """A copy of the hierarchy with a module for each instance, and a `Site` on each node."""
    instances.append(path)
    if module.foreign:
        return module
    # A library part is built once, so its own lines are those of its first use.
    generator = module.origin and module.origin.generator
    is_ours = isinstance(generator, type) and generator.__module__.startswith("hwdsl.")
    fixed = used_at if is_ours else None
    cells = {node: cell for cell in module.cells for node in cell.results()}
    build = Builder()

    def sited(node: Node, args: tuple[Node, ...]) -> Node:
        copy, cell = build.copy(node, args), cells.get(node)
        inner = (*path, cell.name) if isinstance(cell, Instance) else path
        copy.loc = Site(fixed or (cell.loc if cell else node.loc), inner)
        return copy

    def inside(each: Instance) -> Instance:
        inner = _with_sites(each.module, (*path, each.name), instances, fixed or each.loc)
        return replace(each, module=inner)

    return build.finish(build.copy_module(module, sited)).map_instances(inside)


def without_clock_gates(flat: Module) -> Module:
    """Turns gated clocks into enables: a clock that passes through a LUT arrives late."""
    if not flat.nodes_of(Op.LATCH):
        return flat
    build = FoldingBuilder()
    draft = build.copy_module(flat)

    def ungated(clock: Node) -> tuple[Node, Node]:
        """The free-running clock, and whether its next edge gets through."""
        for source, latch in (clock.args, clock.args[::-1]) if clock.op is Op.AND else ():
            if latch.op is Op.LATCH and latch.args[0] is build.not_(source):
                root, passes = ungated(source)
                return root, build.and_(passes, latch.args[1])
        return clock, build.const(1, 1)

    def write(port: ir.WritePort) -> ir.WritePort:
        build.loc = port.clock.loc
        clock, passes = ungated(port.clock)
        return replace(port, clock=clock, enable=build.and_(port.enable, passes))

    def changed(cell: ir.Cell) -> ir.Cell:
        if isinstance(cell, Memory):
            return replace(cell, writes=tuple(map(write, cell.writes)))
        if not isinstance(cell, Register):
            return cell
        build.loc = cell.clock.loc
        clock, passes = ungated(cell.clock)
        if clock is cell.clock:
            return cell
        reset = cell.reset
        reset = build.and_(reset, passes) if reset and not cell.async_reset else reset
        enable = build.and_(cell.enable or passes, passes)
        return replace(cell, clock=clock, enable=enable, reset=reset)

    return build.finish(replace(draft, cells=tuple(map(changed, draft.cells))))
