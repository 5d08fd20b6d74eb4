"""The end of partitioning: for one rank, a flat module to compile and its halo updates.

Whatever a rank does besides a step is a clock of that module, so the native simulator's own
entries do it all.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hwdsl.ir import (
    Assertion,
    Cell,
    Direction,
    Display,
    Kind,
    Memory,
    Module,
    Node,
    Op,
    Port,
    Register,
    Scalar,
    WritePort,
    cone,
)
from hwdsl.ir.clocking import Obstacle, clock_inputs, gate_of, next_value, obstacle
from hwdsl.ir.errors import UnsupportedError
from hwdsl.passes import FoldingBuilder

from . import deltas
from .deltas import AWAKE, DeltaRewriter, register, with_latches
from .halo import (
    HaloRequest,
    HaloUpdate,
    Messages,
    Piece,
    copy_name,
    update_for,
    wants,
    write_name,
    write_widths,
)
from .placement import count_ops
from .subdomain import RESULT, Position, Subdomain

AHEAD = "@ahead"  # works out the state to be sent, so that it travels while the step is taken
MIRROR = "@mirror"  # repeats the writes that have arrived
SHOW = "@show"  # stores the results that other ranks' outputs and signals read
SAMPLE = "@sample"  # stores the outputs
CHECK = "@check"  # checks the assertions that have no clock
_CLOCKS = (AHEAD, MIRROR, SHOW, SAMPLE, CHECK, deltas.SENSE, deltas.TICK)

# Working ahead is done twice. It pays if it is a small share, or no more than a message's delay.
_MOST_SHARE_AHEAD = 0.25
_OPS_IN_A_DELAY = 1000


def ahead_name(register: str) -> str:
    return f"@ahead.{register}"


def output_name(port: str) -> str:
    return f"@output.{port}"


def rises_name(clock: str) -> str:
    """The input that tells AHEAD whether the coming step drives this clock."""
    return f"@rises.{clock}"


class Request(NamedTuple):
    """All that the other ranks need to know of one rank's subdomain."""

    wants: HaloRequest
    obstacle: Obstacle | None


@dataclass(frozen=True)
class Part:
    """Own cells keep their names in `module`. Its outputs are the registers `output_name`."""

    module: Module
    running: HaloUpdate  # once in `depth` cycles; with `in_deltas`, after every delta cycle
    watching: HaloUpdate  # before outputs or signals are read
    results: HaloUpdate  # after that, and a pulse of SHOW
    depth: int
    in_deltas: bool
    works_ahead: bool
    outputs: Sequence[str]
    # For each assertion and display: its place among those of all ranks that log at one edge.
    order: Sequence[tuple[bool, Position]]


def request_of(subdomain: Subdomain) -> Request:
    asked = wants(subdomain.reach, subdomain.depth, subdomain.owners.__getitem__)
    return Request(asked, obstacle(subdomain.module, subdomain.own_cells()))


def needs_deltas(obstacles: Iterable[Obstacle | None], depth: int) -> bool:
    found = next(filter(None, obstacles), None)
    if found and depth > 1:
        raise UnsupportedError(
            f"halo={depth} cannot be used, because {found[0]}",
            "Leave it out: the ranks of such a design exchange state within each cycle.",
            [found[1]] if found[1] else None,
        )
    return found is not None


def ops_ahead(sent: Iterable[Cell], ops: int) -> int | None:
    """What it costs a rank of `ops` to work these cells out ahead; None if that would not pay."""
    extra = count_ops(cone(node for cell in sent for node in cell.operands()))
    return extra if extra <= max(_MOST_SHARE_AHEAD * ops, _OPS_IN_A_DELAY) else None


def part_of(subdomain: Subdomain, requests: Sequence[Request]) -> Part:
    rank, own = subdomain.rank, subdomain.own_cells()
    in_deltas = needs_deltas((each.obstacle for each in requests), subdomain.depth)
    running = update_for(rank, [each.wants.running for each in requests])
    watching = update_for(rank, [each.wants.watching for each in requests])
    results = update_for(rank, [each.wants.results for each in requests])
    sent = _pieces(running.sends)
    sent_cells = {piece.cell for piece in sent}
    boundary = (cell for cell in own if cell.results() and cell.name in sent_cells)
    works_ahead = bool(sent) and not in_deltas
    works_ahead = works_ahead and ops_ahead(boundary, count_ops(subdomain.reach.nodes)) is not None

    draft = _PartBuilder(subdomain, in_deltas)
    draft.add_own(sent_cells)
    if works_ahead:
        draft.add_ahead(piece.source for piece in sent if piece.is_result)
    draft.add_copies(dict.fromkeys(piece.cell for piece in _pieces(running.receives)))
    outputs = [name for name in subdomain.module.outputs if not name.startswith(RESULT)]
    draft.add_outputs(outputs, (piece.source for piece in _pieces(results.sends)))
    order = [
        (cell.clock is not None, subdomain.positions[cell])
        for cell in own
        if isinstance(cell, Assertion | Display)
    ]
    updates = running, watching, results
    return Part(draft.finish(), *updates, subdomain.depth, in_deltas, works_ahead, outputs, order)


def _pieces(messages: Messages) -> list[Piece]:
    return [piece for pieces in messages.values() for piece in pieces]


class _PartBuilder:
    def __init__(self, subdomain: Subdomain, in_deltas: bool) -> None:
        self.subdomain = subdomain
        self.build = FoldingBuilder()
        self.deltas = DeltaRewriter(self.build) if in_deltas else None
        remake = self.deltas.latch if self.deltas else self._woken_latch
        self.module = subdomain.module.remap(with_latches(subdomain.module, self.build, remake))
        self.cells: list[Cell] = []

    def _woken_latch(self, enable: Node, data: Node) -> Node:
        """Native code settles only what inputs reach, and a halo changes registers unannounced."""
        build = self.build
        woken = build.mux(build.input(AWAKE, 1), data, build.const(data.width, 0))
        return build.make(Op.LATCH, data.width, (enable, woken))

    def _pairs(self, own: bool) -> list[tuple[Cell, Cell]]:
        """Cells as the subdomain knows them, and as they are with the latches remade."""
        subdomain = self.subdomain
        pairs = zip(subdomain.module.cells, self.module.cells, strict=True)
        return [pair for pair in pairs if (subdomain.owners[pair[0]] == subdomain.rank) == own]

    def _register(self, name: str, value: Node, clock: str) -> Register:
        build = self.build
        state = build.source(Op.STATE, value.width)
        self.cells.append(cell := register(name, state, value, build.input(clock, 1), build))
        return cell

    def add_own(self, sent: set[str]) -> None:
        own = [cell for _, cell in self._pairs(own=True)]
        mirrored = [cell for cell in own if isinstance(cell, Memory) and cell.name in sent]
        for cell in own + [each for memory in mirrored for each in self._last_writes(memory)]:
            cell = self.deltas.cell(cell) if self.deltas else cell
            if isinstance(cell, Assertion) and not cell.clock:
                cell = replace(cell, clock=self.build.input(CHECK, 1))
            self.cells.append(cell)

    def add_outputs(self, ports: Iterable[str], results: Iterable[str]) -> None:
        for name in ports:
            self._register(output_name(name), self.module.outputs[name], SAMPLE)
        for name in dict.fromkeys(results):
            self._register(name, self.module.outputs[name], SHOW)

    def _last_writes(self, memory: Memory) -> Iterable[Register]:
        build = self.build
        for index, port in enumerate(memory.writes):
            address = port.address if port.address.width else build.const(1, 0)
            turn = build.source(Op.STATE, 1)
            values = {"turn": build.not_(turn), "address": address, "data": port.data}
            for field, value in values.items():
                state = turn if field == "turn" else build.source(Op.STATE, value.width)
                name = write_name(memory.name, index, field)
                yield replace(register(name, state, value, port.clock, build), enable=port.enable)

    def add_ahead(self, names: Iterable[str]) -> None:
        build = self.build
        registers = {cell.name: cell for cell in self.cells if isinstance(cell, Register)}
        for name in dict.fromkeys(names):
            cell = registers[name]
            value = build.mux(self._rises(cell.clock), next_value(cell, build.mux), cell.state)
            self._register(ahead_name(name), value, AHEAD)

    def _rises(self, clock: Node) -> Node:
        """Whether a plain clock has an edge in the coming step."""
        build = self.build
        rises = build.const(1, clock.op is not Op.CONST)
        while gate := gate_of(clock):
            clock, latch = gate
            rises = build.and_(rises, latch.args[1])
        if clock.op is Op.INPUT:
            rises = build.and_(rises, build.input(rises_name(clock.attr), 1))
        return rises

    def add_copies(self, received: Mapping[str, None]) -> None:
        """Those that are received come first, and in that order: they then unpack in runs."""
        subdomain, never = self.subdomain, self.build.const(1, 0)
        place = {name: index for index, name in enumerate(received)}
        pairs = sorted(self._pairs(own=False), key=lambda two: place.get(two[0].name, len(place)))
        for known, cell in pairs:
            assert isinstance(known, Register | Memory)
            is_recomputed = subdomain.reach.distance.get(known, subdomain.depth) < subdomain.depth
            if isinstance(cell, Memory):
                mirrors = self._mirrors(cell) if cell.name in received else ()
                cell = replace(cell, writes=(*(cell.writes if is_recomputed else ()), *mirrors))
            elif isinstance(cell, Register) and not is_recomputed:
                cell = replace(cell, next=cell.state, clock=never, enable=None)
                if self.deltas or not cell.async_reset:
                    cell = replace(cell, reset=None, reset_value=None, async_reset=False)
            self.cells.append(replace(cell, name=copy_name(cell.name)))

    def _mirrors(self, memory: Memory) -> list[WritePort]:
        build, ports = self.build, []
        for index, port in enumerate(memory.writes):
            got = {field: build.source(Op.STATE, n) for field, n in write_widths(port).items()}
            for field, state in got.items():
                name = copy_name(write_name(memory.name, index, field))
                self.cells.append(register(name, state, state, build.const(1, 0), build))
            name = copy_name(write_name(memory.name, index, "done"))
            done = self._register(name, got["turn"], MIRROR)
            is_new = build.binary(Op.XOR, got["turn"], done.state)
            ports.append(WritePort(done.clock, is_new, got["address"], got["data"], port.low))
        return ports

    def finish(self) -> Module:
        module = self.module
        ports = [port for port in module.ports if port.direction is not Direction.OUTPUT]
        if self.deltas:  # the design's clocks are now data
            self.cells += self.deltas.added_cells()
            ports = [
                replace(port, shape=Scalar(1)) if port.shape.kind is Kind.CLOCK else port
                for port in ports
            ]
        flags = [AWAKE, *map(rises_name, clock_inputs(module))]
        ports += (Port(name, Direction.INPUT, Scalar(1)) for name in flags)
        ports += (Port(name, Direction.INPUT, Scalar(1, Kind.CLOCK)) for name in _CLOCKS)
        draft = replace(module, ports=tuple(ports), outputs={}, cells=tuple(self.cells), bundles={})
        return self.build.finish(draft)
