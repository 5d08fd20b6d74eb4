"""A module as ops and the bits that pass between them.

Wiring (slices, extensions, constant shifts and masks, inverters) takes no time and is built again
in each stage that needs it. So a bit is registered once, however many values it is part of.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Module, Node, Op, here
from hwdsl.ir.errors import KindError, UnsupportedError
from hwdsl.ir.ops import SHIFTS

from ..flatten import flatten
from ..fold import fold
from .delays import delay_of

# Where a bit comes from: an input or an op, and a position in its value. None is a constant.
Bit = tuple[Node, int] | None


def stateless_logic(top: Module) -> Module:
    """`top` with its instances inlined. Refuses whatever cannot be spread over cycles."""

    def refuse(reason: str, fix: str, place: ir.Location | None) -> UnsupportedError:
        return UnsupportedError(f"{top.name} cannot be pipelined: {reason}", fix, [place, here()])

    outside = "Keep that outside, and pipeline the logic around it."
    if top.foreign:
        raise refuse("it is foreign Verilog", "Write its logic in Python.", top.loc)
    for module in ir.hierarchy(top):
        for each in module.instances():
            if each.module.foreign:
                raise refuse(f"{each.module.name} is foreign Verilog", outside, each.loc)
            if each.attributes and not each.module.inline:
                what = f"{each.name} would be inlined, and lose its attributes"
                raise refuse(what, "Put them on the pipeline's instance.", each.loc)
    flat = fold(flatten(top))
    for cell in flat.cells:
        if isinstance(cell, ir.Register) or (isinstance(cell, ir.Memory) and not cell.is_rom):
            raise refuse(f"{cell.name} holds state", outside, cell.loc)
        if isinstance(cell, ir.InlineVerilog):
            raise refuse("it has inline Verilog", "Use assert or m.display.", cell.loc)
    for latch in flat.nodes_of(Op.LATCH):
        raise refuse("it has a latch or a clock gate", outside, latch.loc)
    read = {node.attr for node in ir.cone(flat.outputs.values()) if node.op is Op.INPUT}
    clocks = [port for port in flat.ports if port.shape.kind is Kind.CLOCK]
    for port in flat.ports:
        place = flat.port_locs.get(port.name, flat.loc)
        if port.direction is Direction.INOUT:
            raise refuse(f"{port.name} is an inout", outside, place)
        if port in clocks and (port.direction is Direction.OUTPUT or port.name in read):
            raise refuse(f"the clock {port.name} would be delayed as data", outside, place)
        if port in clocks[1:]:
            raise refuse(f"{port.name} is a second clock", outside, place)
    if not flat.outputs:
        raise KindError(f"{top.name} has no outputs, so there is nothing to pipeline")
    _add_hints(flat)
    return flat


def _add_hints(flat: Module) -> None:
    """Names for registers and the report. The nodes are our own copies, made by `fold`."""
    for name, signal in flat.signals.items():
        for node, (leaf, _) in zip(signal.nodes, ir.leaves(name, signal.shape), strict=True):
            node.hint = node.hint or leaf.replace(".", "_")
    for mux in flat.nodes_of(Op.MUX):  # where both arms of an `if` assign `x`, this is `x` too
        if not mux.hint and mux.args[1].hint == mux.args[2].hint:
            mux.hint = mux.args[1].hint


class Net(NamedTuple):
    """Those bits of one vertex that have the same readers."""

    source: int
    bits: Sequence[int]
    readers: Sequence[int]
    is_output: bool


class Dataflow:
    """A vertex for each input and each op that reaches an output, numbered operands first."""

    def __init__(self, module: Module, delays: Mapping[Op, int]) -> None:
        self.module = module
        sources = self._sources = _bit_sources(module.nodes)
        readers: dict[Bit, list[Node | None]] = defaultdict(list)  # None stands for the outputs
        live: set[Node] = set()
        for reader in (None, *reversed(module.nodes)):
            if reader is None or reader in live:
                for bit in self.sources_of(reader.args if reader else module.outputs.values()):
                    readers[bit].append(reader)
                    live.add(bit[0])
        self.nodes = [node for node in module.nodes if node in live]
        self.vertex = {node: index for index, node in enumerate(self.nodes)}
        self.delays = [
            delays.get(node.op, delay_of(node)) if node.args else 0 for node in self.nodes
        ]
        self.operands: list[list[int]] = [[] for _ in self.nodes]
        self.users: list[list[int]] = []
        self.nets: list[Net] = []
        for index, node in enumerate(self.nodes):
            groups: dict[tuple[Node | None, ...], list[int]] = defaultdict(list)
            for position, source in enumerate(sources[node]):
                if source in readers:
                    groups[tuple(readers[source])].append(position)
            users: set[int] = set()
            for group, bits in groups.items():
                ops = [self.vertex[each] for each in group if each]
                self.nets.append(Net(index, bits, ops, None in group))
                users.update(ops)
            self.users.append(sorted(users))
            for user in users:
                self.operands[user].append(index)

    def is_wiring(self, node: Node) -> bool:
        """Constants count as wiring too."""
        return self._sources[node][:1] != [(node, 0)]

    def sources_of(self, nodes: Iterable[Node]) -> set[tuple[Node, int]]:
        """The bits of inputs and ops that these values are wired from."""
        return {bit for node in nodes for bit in self._sources[node] if bit}


def _bit_sources(nodes: Sequence[Node]) -> dict[Node, list[Bit]]:
    sources: dict[Node, list[Bit]] = {}
    for node in nodes:
        wired = _wired(node, [sources[arg] for arg in node.args])
        own = ((node, bit) for bit in range(node.width))
        sources[node] = list(own) if wired is None else wired
    return sources


def _wired(node: Node, args: list[list[Bit]]) -> list[Bit] | None:
    """The sources of its bits, if the node is only wiring."""
    op, width = node.op, node.width
    if op is Op.INPUT:
        return None
    if op is Op.SLICE:
        return args[0][node.attr : node.attr + width]
    if not any(map(any, args)):
        return [None] * width
    a = args[0]
    if op is Op.NOT:
        return a
    if op is Op.CONCAT:
        return [bit for part in args for bit in part]
    if op is Op.SEXT:
        return a + a[-1:] * (width - len(a))
    if node.args[-1].op is not Op.CONST:
        return None
    constant: int = node.args[-1].attr
    if op in SHIFTS:
        fill = [a[-1] if op is Op.ASHR else None] * min(constant, width)
        return (fill + a)[:width] if op is Op.SHL else a[constant:] + fill
    if op in (Op.AND, Op.OR):
        passes = int(op is Op.AND)
        return [bit if constant >> index & 1 == passes else None for index, bit in enumerate(a)]
    return a if op is Op.XOR else None
