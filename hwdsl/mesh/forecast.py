"""What a mesh would do for a design: load and traffic for each rank, and a predicted speed."""

from __future__ import annotations

import math
import time
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Real
from typing import NamedTuple

from hwdsl.ir import Cell, Memory, Module, Node, module_of
from hwdsl.ir.clocking import Obstacle, clock_inputs, obstacle
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.partition.halo import message_size, wants
from hwdsl.partition.part import needs_deltas, ops_ahead
from hwdsl.partition.placement import Placement, Placer, count_ops
from hwdsl.partition.subdomain import Stateful, reach
from hwdsl.passes import for_simulation
from hwdsl.passes.pins import resolve_pins
from hwdsl.sim.engines.mpi.mesh import Mesh
from hwdsl.targets.lowering.plans import step_entry

PREDICTED_SIZES = tuple(2**power for power in range(1, 11))
# A cycle with delta cycles: the ranks agree before and after the rising edge, and after the fall.
_AGREEMENTS_IN_A_CYCLE = 3
_MEASURED_SECONDS = 0.2
_MOST_LISTED_RANKS = 16


class Load(NamedTuple):
    """One rank. Ops and bytes are for a cycle; `ops` includes what it recomputes."""

    ops: float
    state_bytes: int
    neighbours: int
    bytes_sent: float
    bytes_received: float
    overlaps: bool


class Prediction(NamedTuple):
    ranks: int
    busiest_ops: float
    bytes_per_cycle: float
    cycles_per_second: float


@dataclass(frozen=True)
class Report:
    """The result of `report`, to print or read. Only `one_core`, in cycles/s, is measured."""

    design: str
    mesh: Mesh
    ops: int
    one_core: float
    latency: float
    bandwidth: float
    loads: Sequence[Load]
    predicted: Prediction  # for `mesh`
    scaling: Sequence[Prediction]  # for 2 to 1,024 ranks, placed automatically
    rounds_because: str | None

    def __str__(self) -> str:
        loads = sorted(enumerate(self.loads), key=lambda each: -each[1].ops)[:_MOST_LISTED_RANKS]
        lines = [
            f"{self.design}: {self.ops:,} ops",
            f"Measured on one core: {self.one_core:,.0f} cycles/s",
            "",
            f"On {self.mesh}, in each cycle:",
            *_table(
                ("rank", "ops", "state bytes", "neighbours", "bytes sent", "bytes received"),
                [(rank, *load[:5]) for rank, load in sorted(loads)],
            ),
        ]
        if len(self.loads) > len(loads):
            lines.append(f"These are the {len(loads)} busiest of {len(self.loads):,} ranks.")
        if self.rounds_because:
            lines.append(f"The ranks exchange within each cycle, because {self.rounds_because}.")
        speed = self.predicted.cycles_per_second
        lines += [
            "",
            f"Prediction, not a measurement, for a latency of {self.latency * 1e6:g} us"
            f" and {self.bandwidth / 1e9:g} GB/s:",
            f"{speed:,.0f} cycles/s on {self.mesh}, {speed / self.one_core:.3g}x one core.",
            "",
            *_table(
                ("ranks", "busiest rank's ops", "bytes/cycle", "predicted cycles/s", "speed-up"),
                [(*row, f"{row.cycles_per_second / self.one_core:.3g}x") for row in self.scaling],
            ),
        ]
        return "\n".join(lines)


def report(
    design: object, mesh: Mesh | None = None, *, latency: float = 2e-6, bandwidth: float = 10e9
) -> Report:
    """Predicts the load, traffic and speed of a design on a mesh. It needs no MPI.

    `latency` is in seconds a message, and `bandwidth` in bytes a second.
    """
    from hwdsl.verilog_import import with_bodies

    mesh = Mesh(2) if mesh is None else mesh
    if not isinstance(mesh, Mesh):
        raise KindError(f"mesh must be a Mesh, not {mesh!r}", "Write Mesh(4), or Mesh(2, 2).")
    for name, value in {"latency": latency, "bandwidth": bandwidth}.items():
        if not isinstance(value, Real):
            raise KindError(f"{name} must be a number, not {value!r}")
        if not 0 < value < math.inf:
            raise RangeError(f"{name} must be a finite number above 0, not {value}")
    top = with_bodies(resolve_pins(module_of(design)))
    placer = Placer(top)
    model = _Model(for_simulation(top), mesh.halo, latency, bandwidth)
    loads = model.loads(placer.place(mesh), mesh.size)
    return Report(
        top.name,
        mesh,
        model.ops,
        1 / model.cycle_seconds,
        latency,
        bandwidth,
        loads,
        model.predict(loads),
        [model.predict(model.loads(placer.balanced(size), size)) for size in PREDICTED_SIZES],
        model.obstacle[0] if model.obstacle else None,
    )


class _Model:
    """Every op costs the same, and a cycle lasts as long as its slowest rank takes."""

    def __init__(self, flat: Module, depth: int, latency: float, bandwidth: float) -> None:
        self.flat, self.depth, self.latency, self.bandwidth = flat, depth, latency, bandwidth
        self.obstacle: Obstacle | None = obstacle(flat, flat.cells)
        self.in_deltas = needs_deltas([self.obstacle], depth)
        self.holders = {c.results()[0]: c for c in flat.cells if isinstance(c, Stateful)}
        self.ops = count_ops(reach(flat.cells, (), 1, lambda node: None).nodes) + len(flat.cells)
        self.cycle_seconds = _measure(flat)

    def loads(self, placement: Placement, size: int) -> list[Load]:
        owners = self._owners(placement)
        cells: list[list[Cell]] = [[] for _ in range(size)]
        for cell, rank in owners.items():
            cells[rank].append(cell)
        ops, state, sent, received = (Counter[int]() for _ in range(4))
        neighbours: list[set[int]] = [set() for _ in range(size)]
        boundary: set[Cell] = set()
        for rank, own in enumerate(cells):

            def remote_cell(node: Node, rank: int = rank) -> Stateful | None:
                cell = self.holders.get(node)
                return cell if cell and owners[cell] != rank else None

            needed = reach(own, (), self.depth, remote_cell)
            recomputed = sum(cycles < self.depth for cycles in needed.distance.values())
            ops[rank] = count_ops(needed.nodes) + len(own) + recomputed
            state[rank] = sum(map(_state_bytes, [*own, *needed.distance]))
            boundary.update(needed.distance)
            for owner, pieces in wants(needed, self.depth, owners.__getitem__).running.items():
                sent[owner] += message_size(pieces)
                received[rank] += message_size(pieces)
                neighbours[rank].add(owner)
                neighbours[owner].add(rank)

        def load(rank: int) -> Load:
            ahead = None
            if not self.in_deltas:
                ahead = ops_ahead(boundary.intersection(cells[rank]), ops[rank])
            traffic = (sent[rank] / self.depth, received[rank] / self.depth)
            work = ops[rank] + (ahead or 0) / self.depth
            return Load(work, state[rank], len(neighbours[rank]), *traffic, ahead is not None)

        return list(map(load, range(size)))

    def predict(self, loads: Sequence[Load]) -> Prediction:
        slowest = max(map(self._seconds, loads))
        if self.in_deltas:
            slowest += _AGREEMENTS_IN_A_CYCLE * self.latency * math.ceil(math.log2(len(loads)))
        busiest, traffic = max(x.ops for x in loads), sum(x.bytes_sent for x in loads)
        return Prediction(len(loads), busiest, traffic, 1 / (slowest or self.cycle_seconds))

    def _seconds(self, load: Load) -> float:
        compute = self.cycle_seconds * load.ops / (self.ops or 1)
        size = max(load.bytes_sent, load.bytes_received) * self.depth
        # The messages to all neighbours are on their way at once.
        exchange = self.latency * bool(load.neighbours) + size / self.bandwidth
        return compute + max(exchange - compute * load.overlaps, 0) / self.depth

    def _owners(self, placement: Placement) -> dict[Cell, int]:
        """A cell of the flat design goes with the nearest unit on its path."""
        names = (cell.name for cell in placement.skeleton.cells)
        units = dict(zip(names, placement.ranks, strict=True))
        owners = {}
        for cell in self.flat.cells:
            path = cell.name
            while path and path not in units:
                path = path.rpartition(".")[0]
            owners[cell] = units.get(path, 0)
        return owners


def _state_bytes(cell: Cell) -> int:
    words = cell.height if isinstance(cell, Memory) else 1
    return sum(words * -(-node.width // 8) for node in cell.results())


def _measure(flat: Module) -> float:
    """The CPU seconds of one cycle in optimised native code, from power-up with idle inputs."""
    from hwdsl.sim.engines.compiled import CompiledEngine
    from hwdsl.sim.engines.native.device import NativeDevice
    from hwdsl.sim.engines.native.program import CompiledProgram

    class Unchecked(NativeDevice):
        def drain_events(self) -> None:
            self.write(self.layout.log_length, 0)
            self.write(self.layout.oscillating, 0)

    program, clocks = CompiledProgram(flat), clock_inputs(flat)
    program.warm_steps, program.warm_work = 2000, 0
    engine = CompiledEngine(flat, Unchecked(program))
    while step_entry(program.layout, clocks) not in program.optimized_entries:
        engine.step(clocks, program.burst_steps)
    count, seconds = 8, 0.0
    while seconds < _MEASURED_SECONDS / 2 and count < 1 << 28:
        left = count = 2 * count
        started = time.thread_time()
        while left:
            left -= engine.step(clocks, left)
        seconds = time.thread_time() - started
    return seconds / count


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> list[str]:
    texts = [headings, *([x if isinstance(x, str) else f"{x:,.0f}" for x in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    return ["  " + "  ".join(map(str.rjust, row, widths)) for row in texts]
