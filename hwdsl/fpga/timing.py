"""nextpnr's timing report, in the design's terms: Fmax, and critical paths as lines of Python."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import NamedTuple, NotRequired, TypedDict

from hwdsl.ir import Location, Node, Op
from hwdsl.ir.ops import ARITHMETIC, SHIFTS

from .lowering import WIRING, Lowered, Path, path_of
from .netlist import Netlist, unbuffered

# nextpnr gives every clock a target. This one, in MHz, stands for none.
NO_TARGET = 0.0625
_SLOW = ARITHMETIC | SHIFTS | {Op.ULT, Op.SLT, Op.READ}


class _End(TypedDict):
    cell: str


_Segment = TypedDict(
    "_Segment", {"type": str, "delay": float, "net": NotRequired[str], "from": _End, "to": _End}
)
_Path = TypedDict("_Path", {"from": str, "to": str, "path": list[_Segment]})


class JsonReport(TypedDict):
    """What is read of the file that nextpnr's `--report` writes."""

    fmax: dict[str, dict[str, float]]
    utilization: dict[str, dict[str, int]]
    critical_paths: list[_Path]


class Step(NamedTuple):
    """A line on a path. With no `arrival` in ns, its net was merged away, and it is inferred."""

    arrival: float | None
    instance: Path
    place: Location


@dataclass(frozen=True)
class Clock:
    """A clock's highest frequency and its target, in MHz, and its critical path."""

    name: str
    fmax: float
    target: float | None
    path: tuple[Step, ...]

    @property
    def is_missed(self) -> bool:
        return self.target is not None and self.fmax < self.target


def clocks(
    report: JsonReport, netlist: Netlist, design: Lowered, targets: Mapping[str, float]
) -> list[Clock]:
    """The user's `targets` come before those that nextpnr read, or derived from a PLL."""
    found = []
    for net, figures in report["fmax"].items():
        paths = [each for each in report["critical_paths"] if _ends(each) == (net, net)]
        slowest = max(paths, key=_period, default=None)
        name, theirs = unbuffered(net), figures["constraint"]
        target = None if math.isclose(theirs, NO_TARGET, rel_tol=1e-3) else round(theirs, 3)
        found.append(
            Clock(
                name,
                figures["achieved"],
                targets.get(name) or targets.get("") or target,
                tuple(_steps(slowest["path"], netlist, design)) if slowest else (),
            )
        )
    return sorted(found, key=lambda clock: clock.name)


def crossings(report: JsonReport) -> dict[tuple[str, str], float]:
    """The longest delay in ns from each clock to each other. nextpnr holds these to no target."""
    found: dict[tuple[str, str], float] = {}
    for path in report["critical_paths"]:
        source, sink = map(unbuffered, _ends(path))
        if source != sink and "<async>" not in (source, sink):
            found[source, sink] = max(_delay(path), found.get((source, sink), 0))
    return found


def _ends(path: _Path) -> tuple[str, str]:
    return path["from"].split(" ", 1)[-1], path["to"].split(" ", 1)[-1]


def _delay(path: _Path) -> float:
    return sum(segment["delay"] for segment in path["path"])


def _period(path: _Path) -> float:
    """A path from one edge to the other has half a cycle."""
    return _delay(path) * (1 if path["from"] == path["to"] else 2)


def _steps(segments: list[_Segment], netlist: Netlist, design: Lowered) -> list[Step]:
    steps: list[Step] = []
    for arrival, node in _values(segments, netlist, design):
        if not (node.loc and node.loc.line):
            continue
        step = Step(arrival, path_of(node), node.loc)
        last = steps[-1] if steps[1:] or (steps and arrival == steps[0].arrival) else None
        if last and (last.instance, str(last.place)) == (step.instance, str(step.place)):
            earlier = steps.pop()
            step = earlier if arrival is None else step
        steps.append(step)
    return steps


def _values(
    segments: list[_Segment], netlist: Netlist, design: Lowered
) -> Iterator[tuple[float | None, Node]]:
    """The values on a path: those whose nets kept their names, and the likeliest ones between."""
    now, last = 0.0, None
    for segment in segments:
        net = segment.get("net")
        if net and not last and (last := netlist.state_in(segment["from"]["cell"], net)):
            yield now, last
        if net and last and (node := netlist.value_on(net)):
            yield from ((None, each) for each in _between(design, last, [node]) if each is not node)
            yield now, node
            last = node
        now += segment["delay"]
    if end := netlist.state_in(segments[-1]["to"]["cell"]):
        inputs = design.sampled.get(end, [end])
        yield from ((None, each) for each in (_between(design, last, inputs) if last else ()))
        yield now, end


def _between(design: Lowered, start: Node, ends: Iterable[Node]) -> list[Node]:
    """The ops on the slowest way from `start` to one of `ends`, by a rough measure of delay."""
    best: dict[Node, tuple[int, Node | None]] = dict.fromkeys(design.outputs(start), (0, None))
    for node in design.top.nodes:
        ways = [arg for arg in node.args if arg in best]
        if ways and node not in best:
            via = max(ways, key=lambda arg: best[arg][0])
            cost = 0 if node.op in WIRING else 4 if node.op in _SLOW else 1
            best[node] = best[via][0] + cost, via
    at = max((end for end in ends if end in best), key=lambda end: best[end][0], default=None)
    path = []
    while at and (before := best[at][1]):
        path += [at] * (at.op not in WIRING)
        at = before
    return path[::-1]
