"""Finds where unknown values matter: at outputs, and at the branches that are being taken."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from hwdsl.ir import Assertion, Direction, Instance, Location, Memory, Node, Op, Register
from hwdsl.ir.clocking import idle_level
from hwdsl.ir.errors import RangeError
from hwdsl.ir.shape import RESET_KINDS

from .semantics import RunningDesign


@dataclass(frozen=True, eq=False)
class Source:
    """A register, latch or memory that started unknown."""

    name: str
    loc: Location | None


class Tracked(NamedTuple):
    """A value of `Unknowns`: its two-state bits, which of them are unknown, and why."""

    bits: int
    unknown: int = 0  # a mask
    sources: frozenset[Source] = frozenset()


@dataclass(frozen=True)
class Finding:
    """An output, by its port's name; or a branch or an assertion, by its instance's path.

    `cycle` is the first in which it was unknown, counted from the end of the first reset.
    """

    name: str
    loc: Location | None
    cycle: int
    sources: tuple[Source, ...]


@dataclass(frozen=True)
class UnknownReport:
    """The outputs and branches that depend on unknown values. It is true if there are any."""

    outputs: tuple[Finding, ...] = ()
    branches: tuple[Finding, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.outputs or self.branches)

    def __str__(self) -> str:
        titled = [(f"output {each.name}", each) for each in self.outputs]
        titled += [(f"a branch in {b.name}" if b.name else "a branch", b) for b in self.branches]
        lines = []
        for title, finding in titled:
            lines.append(f"{title} is unknown in cycle {finding.cycle} after reset")
            lines += [f"  {finding.loc}   {finding.loc.text}"] if finding.loc else []
            for source in finding.sources:
                lines.append(
                    f"  it depends on {source.name}" + f" ({source.loc})" * bool(source.loc)
                )
        return "\n".join(lines) or "no output or branch depends on an unknown value"


class UnknownTracker:
    """Looks at the design before each step, and starts afresh as each reset is first active."""

    def __init__(self, walker: RunningDesign[Tracked]) -> None:
        self._walker = walker
        self._cycle = 0
        self._outputs: dict[str, Finding] = {}
        self._branches: dict[tuple[str, str], Finding] = {}
        self._seen: set[Node] = set()
        self._resets = {
            walker.inputs[port.name]: 1 - idle_level(port)
            for port in walker.module.ports
            if port.shape.kind in RESET_KINDS and port.direction is Direction.INPUT
            if port.name in walker.inputs
        }
        self._used: set[Node] = set()  # the resets that have been active at a step

    def before_step(self) -> None:
        if active := self._active():
            if active - self._used:
                self._cycle, self._outputs, self._branches, self._seen = 0, {}, {}, set()
            self._used |= active
        else:
            self._look()
            self._cycle += 1

    def report(self) -> UnknownReport:
        if not self._active():
            self._look()
        elif not self._cycle:
            raise RangeError("the design has not left reset, so there is nothing to report")
        return UnknownReport(tuple(self._outputs.values()), tuple(self._branches.values()))

    def _active(self) -> set[Node]:
        return {node for node, on in self._resets.items() if self._walker.value(node).bits == on}

    def _finding(self, name: str, loc: Location | None, node: Node) -> Finding:
        sources = sorted(self._walker.value(node).sources, key=lambda source: source.name)
        return Finding(name, loc, self._cycle, tuple(sources))

    def _note_branch(self, owner: Node, condition: Node, loc: Location | None) -> None:
        if self._walker.value(condition).unknown and owner not in self._seen:
            self._seen.add(owner)
            path = self._walker.paths.get(owner, "")
            self._branches.setdefault((path, str(loc)), self._finding(path, loc, condition))

    def _look(self) -> None:
        """Follows unknown values back from where they are used, so that idle arms are left out."""
        value, outputs = self._walker.value, self._walker.module.outputs
        for name, node in outputs.items():
            if name not in self._outputs and value(node).unknown:
                self._outputs[name] = self._finding(name, node.loc, node)
        pending, visited = [*outputs.values(), *self._used_by_cells()], set()
        while pending:
            node = pending.pop()
            if node in visited or node.op is Op.ARRAY or not value(node).unknown:
                continue
            visited.add(node)
            if node.op is Op.MUX and not value(node.args[0]).unknown:
                pending.append(node.args[1 if value(node.args[0]).bits else 2])
                continue
            if node.op is Op.MUX:
                self._note_branch(node, node.args[0], node.loc)
            pending += node.args

    def _used_by_cells(self) -> Iterator[Node]:
        """What cells would take in at an edge now. Their own conditions are branches too."""
        walker = self._walker

        def surely(node: Node | None, level: bool) -> bool:
            return node is not None and walker.semantics.truth(walker.value(node)) is level

        for cell in walker.module.cells:
            conditions: list[Node | None] = []
            if isinstance(cell, Register) and not surely(cell.reset, True):
                conditions += [cell.enable, cell.reset]
                if not surely(cell.enable, False):
                    yield cell.next
            elif isinstance(cell, Memory):
                for port in cell.writes:
                    conditions.append(port.enable)
                    if not surely(port.enable, False):
                        yield from (port.address, port.data)
            elif isinstance(cell, Instance):  # a model, which may branch on any input
                for node in cell.inputs.values():
                    self._note_branch(node, node, cell.loc)
            elif isinstance(cell, Assertion):
                self._note_branch(cell.holds, cell.holds, cell.loc)
            for condition in filter(None, conditions):
                # A bare register's line is where it was declared, and says nothing of this use.
                self._note_branch(
                    condition, condition, condition.loc if condition.args else cell.loc
                )
                yield condition
