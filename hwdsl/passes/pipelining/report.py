"""Where a pipeline was cut, by Python line."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from hwdsl.ir import Location, Node, Op

from .delays import LUT
from .registers import value_name
from .schedule import Schedule


class Cut(NamedTuple):
    """A value that is registered: its name, how many of its bits, and the line that makes it."""

    name: str
    bits: int
    where: Location | None


class Stage(NamedTuple):
    """Its delay in LUTs, and the values that are registered at its end."""

    delay: float
    cuts: tuple[Cut, ...]

    @property
    def bits(self) -> int:
        return sum(cut.bits for cut in self.cuts)


@dataclass(frozen=True)
class PipelineReport:
    """Where `m.pipeline` cut a circuit. It prints as a table.

    Each of `stages` has a `delay`, `bits`, and `cuts`, which have a `name`, `bits` and `where`.
    Delays are estimates, in LUTs; `uncut_delay` is the original's. `bottleneck` is an op that
    alone takes as long as the slowest stage, so that more stages cannot help.
    """

    name: str
    stages: tuple[Stage, ...]
    uncut_delay: float
    bottleneck: Cut | None

    @property
    def delay(self) -> float:
        """That of the slowest stage."""
        return max(stage.delay for stage in self.stages)

    @property
    def bits(self) -> int:
        """All the register bits, but for a stream's valid bits."""
        return sum(stage.bits for stage in self.stages)

    def __str__(self) -> str:
        delays = f"delay {self.delay:g} (uncut {self.uncut_delay:g})"
        lines = [f"{self.name}: {delays}, {self.bits} register bits"]
        pad = max((len(cut.name) for stage in self.stages for cut in stage.cuts), default=0)
        for number, stage in enumerate(self.stages, 1):
            lines.append(f"Stage {number}: delay {stage.delay:g}, {stage.bits} bits")
            lines += [f"  {cut.bits:4}  {cut.name:{pad}}  {_line(cut)}" for cut in stage.cuts]
        if slow := self.bottleneck:
            lines += [f"More stages cannot help: one {slow.name} fills a stage", f"  {_line(slow)}"]
        return "\n".join(line.rstrip() for line in lines)


def _line(cut: Cut) -> str:
    return cut.where.with_text if cut.where else ""


def report_of(schedule: Schedule) -> PipelineReport:
    """Each stage's delay and cuts."""
    flow = schedule.flow

    def place(node: Node) -> Location | None:
        return flow.module.port_locs.get(node.attr) if node.op is Op.INPUT else node.loc

    delays = [0] * schedule.count
    for stage, time in zip(schedule.stages, schedule.arrivals(), strict=True):
        delays[stage] = max(delays[stage], time)
    stages = []
    for delay, cut in zip(delays, schedule.cuts(), strict=True):
        values = [(flow.nodes[vertex], len(bits)) for vertex, bits in cut.items()]
        cuts = tuple(Cut(value_name(node), bits, place(node)) for node, bits in values)
        stages.append(Stage(delay / LUT, cuts))
    uncut = max(Schedule(flow, 1, [0] * len(flow.nodes)).arrivals(), default=0)
    bottleneck = None
    if 0 < max(delays) == max(flow.delays):
        node = flow.nodes[flow.delays.index(max(delays))]
        bottleneck = Cut(node.op.name.lower(), node.width, node.loc)
    return PipelineReport(flow.module.name, tuple(stages), uncut / LUT, bottleneck)
