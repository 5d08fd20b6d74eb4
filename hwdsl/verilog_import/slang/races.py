"""Refuses a blocking assignment at a clock edge that races with a read of it at that edge.

Yosys reads it as `<=`. In a simulator the result depends on which process happens to run first.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from pyslang import SourceLocation, ast

from hwdsl.ir import Location, reachable

from ..errors import race
from .clocks import clock_events
from .unit import Unit
from .uses import Use, uses_in, uses_in_calls
from .walk import AstNode, find, is_edge, sensitivity, signals_in


def check_races(
    unit: Unit, top: ast.InstanceSymbol, delayed: Collection[SourceLocation] = ()
) -> dict[str, Location | None]:
    """Gives the path of each variable so assigned, as what is outside may race with it too.

    The assignments that start at `delayed` come after the edge.
    """
    blocks = find(top, ast.ProceduralBlockSymbol)
    clocked = [block for block in blocks if any(map(is_edge, sensitivity(block)[0]))]
    uses = [_all_uses(sensitivity(block)[1]) for block in clocked]
    if not any(use.is_blocking for its in uses for use in its):
        return {}
    follows: defaultdict[str, set[str]] = defaultdict(set)
    for sources, targets in _logic(top):
        for source in sources:
            follows[source].update(targets)
    edges = [{event.edge for event in clock_events(block)} for block in clocked]
    readers: defaultdict[str, list[tuple[int, int]]] = defaultdict(list)
    for reader, its in enumerate(uses):
        own: defaultdict[str, int] = defaultdict(int)  # blocks often share an `integer i`
        for use in its:
            if use.is_blocking:
                own[use.path] |= use.mask
            elif not use.assignment:
                readers[use.path].append((reader, (use.mask or -1) & ~own[use.path]))

    def opposite(one: int, other: int) -> bool:
        pair = [edges[one], edges[other]]
        return {ast.EdgeKind.PosEdge} in pair and {ast.EdgeKind.NegEdge} in pair

    found: dict[str, Location | None] = {}
    for writer, its in enumerate(uses):
        for use in (use for use in its if use.is_blocking):
            assert use.assignment
            if use.assignment.sourceRange.start in delayed:
                continue
            place = unit.place(use.assignment.sourceRange.start)
            found[use.path.removeprefix(top.hierarchicalPath + ".")] = place
            derived = reachable(follows[use.path], follows.__getitem__) - {use.path}
            racing = {each for each, mask in readers[use.path] if mask & (use.mask or -1)}
            racing.update(each for path in derived for each, _ in readers[path])
            if any(not opposite(writer, each) for each in racing - {writer}) or (
                writer in racing and _reads_after(clocked[writer], use.path, derived)
            ):
                raise race(use.symbol.name, place)
    return found


def changing_signals(top: ast.InstanceSymbol) -> set[str]:
    """The paths that an input or a procedural block can change, through any logic."""
    follows: defaultdict[str, set[str]] = defaultdict(set)
    for sources, targets in _logic(top):
        for source in sources:
            follows[source].update(targets)
    for each in (c for cell in find(top.body, ast.InstanceSymbol) for c in cell.portConnections):
        if (inside := getattr(each.port, "internalSymbol", None)) and each.expression:
            for path in signals_in(each.expression):  # an inout passes a change in, too
                follows[path].add(inside.hierarchicalPath)
    uses = (use for block in find(top, ast.ProceduralBlockSymbol) for use in _all_uses(block))
    starts = {use.path for use in uses if use.assignment}
    for port in top.body.portList:
        if port.direction == ast.ArgumentDirection.In and port.internalSymbol:
            starts.add(port.internalSymbol.hierarchicalPath)
    return reachable(starts, follows.__getitem__)


def _all_uses(root: AstNode) -> list[Use]:
    return [*uses_in(root, holds=True), *uses_in_calls(root)]


def _reads_after(block: ast.ProceduralBlockSymbol, path: str, derived: set[str]) -> bool:
    """Whether the block itself reads logic that may or may not have seen the new value yet."""
    for sequence in find(block, ast.StatementList) if derived else []:
        is_assigned = False
        for statement in sequence.list:
            its = _all_uses(statement)
            if is_assigned and any(use.path in derived and not use.assignment for use in its):
                return True
            is_assigned |= any(use.path == path and use.is_blocking for use in its)
    return False


def _logic(top: ast.InstanceSymbol) -> Iterator[tuple[Iterable[str], Iterable[str]]]:
    """For each piece of logic with no clock: the paths that it reads, and those that it drives."""

    def flow(*roots: AstNode) -> tuple[set[str], set[str]]:
        uses = [use for root in roots for use in _all_uses(root)]
        driven = {use.path for use in uses if use.is_blocking}
        return {use.path for use in uses if not use.assignment} - driven, driven

    for block in find(top, ast.ProceduralBlockSymbol):
        events, body = sensitivity(block)
        if block.procedureKind != ast.ProceduralBlockKind.Initial and not any(map(is_edge, events)):
            yield flow(body)
    for assign in find(top, ast.ContinuousAssignSymbol):
        yield flow(assign.assignment)
    for gate in find(top, ast.PrimitiveInstanceSymbol):
        yield flow(*gate.portConnections)
    for net in find(top, ast.NetSymbol):
        if net.initializer:
            yield flow(net.initializer)[0], [net.hierarchicalPath]
    for each in (c for cell in find(top.body, ast.InstanceSymbol) for c in cell.portConnections):
        if isinstance(each.port, ast.PortSymbol) and each.port.internalSymbol and each.expression:
            inside, (read, driven) = (
                [each.port.internalSymbol.hierarchicalPath],
                flow(each.expression),
            )
            yield (inside, driven) if driven else (read, inside)
