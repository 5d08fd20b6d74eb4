"""Refuses incomplete sensitivity lists, and other logic that misses a change of what it reads.

Yosys reads all such code as plain gates, where a simulator keeps a stale value.
"""

from __future__ import annotations

from functools import cached_property

from pyslang import SourceLocation, ast

from ..errors import refusal
from .unit import Unit
from .uses import Use, all_bits, uses_in, uses_in_calls, watched
from .walk import Handlers, find, is_edge, sensitivity, visit

_Kind, _Expression = ast.SymbolKind, ast.ExpressionKind
_SELF_TRIGGERED = (ast.ProceduralBlockKind.AlwaysComb, ast.ProceduralBlockKind.AlwaysLatch)


def check_sensitivity(unit: Unit, top: ast.InstanceSymbol) -> None:
    check = _SensitivityCheck(unit, top)
    for block in find(top, ast.ProceduralBlockSymbol):
        check.block(block)
    for assign in find(top, ast.ContinuousAssignSymbol):
        check.continuous(assign.assignment, assign.location)
    for net in find(top, ast.NetSymbol):
        if net.initializer:
            check.continuous(net.initializer, net.location)


class _SensitivityCheck:
    def __init__(self, unit: Unit, top: ast.InstanceSymbol) -> None:
        self._unit, self._top = unit, top

    def continuous(self, driver: ast.Expression, location: SourceLocation) -> None:
        if hidden := list(uses_in_calls(driver)):
            self._require(hidden, uses_in(driver), "an assignment", location)

    def block(self, block: ast.ProceduralBlockSymbol) -> None:
        events, body = sensitivity(block)
        is_timed = block.body.kind == ast.StatementKind.Timed
        if any(map(is_edge, events)) or not (is_timed or block.procedureKind in _SELF_TRIGGERED):
            return
        uses = uses_in(body)
        if is_timed:
            needed = [*uses, *uses_in_calls(body)]
            listed = [use for event in events for use in watched(event.expr)] if events else uses
            self._require(needed, listed, "an always block", block.location)
        self._check_order(body, uses)

    def _require(
        self, needed: list[Use], listed: list[Use], what: str, location: SourceLocation
    ) -> None:
        masks = {use.path: -1 for use in needed if use.is_blocking}
        for use in listed:
            masks[use.path] = masks.get(use.path, 0) | (use.mask or -1)
        for use in needed:
            is_known = use.path in masks and not use.mask & ~masks[use.path]
            if not (use.assignment or is_known or self._never_changes(use)):
                what = f"{what} that reads {use.symbol.name} and is not sensitive to it"
                raise refusal(what, self._unit.place(location))

    def _never_changes(self, use: Use) -> bool:
        return use.symbol.kind == _Kind.Variable and use.path not in self._changing

    @cached_property
    def _changing(self) -> set[str]:
        """The variables that are inputs, or that anything but an `initial` block assigns."""
        paths: set[str] = set()

        def enter(block: ast.ProceduralBlockSymbol) -> ast.VisitAction | None:
            is_initial = block.procedureKind == ast.ProceduralBlockKind.Initial
            return ast.VisitAction.Skip if is_initial else None

        def port(symbol: ast.PortSymbol) -> None:
            if symbol.internalSymbol:
                paths.add(symbol.internalSymbol.hierarchicalPath)

        def assigned(each: ast.Expression) -> None:
            paths.update(use.path for use in uses_in(each) if use.assignment)

        changes: Handlers = {_Expression.Assignment: assigned, _Expression.UnaryOp: assigned}
        visit(self._top, {_Kind.ProceduralBlock: enter, _Kind.Port: port, **changes})
        return paths

    def _check_order(self, body: ast.Statement, uses: list[Use]) -> None:
        """A block's own blocking assignments do not wake it, so an earlier read is stale."""
        first = {use.path: use for use in reversed(uses)}
        early = {use.path for use in uses if _sets_at_once(use) and not first[use.path].assignment}
        for sequence in find(body, ast.StatementList) if early else []:
            read: set[str] = set()
            for statement in sequence.list:
                its = [use for use in uses_in(statement) if use.path in early]
                for use in its:
                    if use.path in read and use.assignment and _sets_at_once(use):
                        what = f"an always block that reads {use.symbol.name} before it assigns it"
                        raise refusal(what, self._unit.place(use.assignment.sourceRange.start))
                read.update(use.path for use in its if not use.assignment)


def _sets_at_once(use: Use) -> bool:
    return use.is_blocking and use.mask == all_bits(use.symbol)
