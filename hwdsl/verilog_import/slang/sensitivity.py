"""Refuses incomplete sensitivity lists, and other logic that misses a change of what it reads.

Yosys reads all such code as plain gates, where a simulator keeps a stale value.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from pyslang import SourceLocation, ast

from ..errors import refusal
from .unit import Unit
from .walk import NAMES, AstNode, Handlers, as_int, find, is_edge, sensitivity, visit

_Kind, _Expression = ast.SymbolKind, ast.ExpressionKind
_Select = ast.ElementSelectExpression | ast.RangeSelectExpression
_Part = _Select | ast.MemberAccessExpression
_STEPS = (
    ast.UnaryOperator.Preincrement,
    ast.UnaryOperator.Postincrement,
    ast.UnaryOperator.Predecrement,
    ast.UnaryOperator.Postdecrement,
)
_SELF_TRIGGERED = (ast.ProceduralBlockKind.AlwaysComb, ast.ProceduralBlockKind.AlwaysLatch)


class _Use(NamedTuple):
    """`mask` has a bit for each element of the signal that is meant; 0 if that varies."""

    symbol: ast.ValueSymbol
    mask: int
    assignment: ast.Expression | None = None  # None for a read

    @property
    def path(self) -> str:
        return self.symbol.hierarchicalPath

    @property
    def is_blocking(self) -> bool:
        return bool(self.assignment) and not getattr(self.assignment, "isNonBlocking", False)


def check_sensitivity(unit: Unit, top: ast.InstanceSymbol) -> None:
    check = _SensitivityCheck(unit, top)
    for block in find(top, ast.ProceduralBlockSymbol):
        check.block(block)
    for assign in find(top, ast.ContinuousAssignSymbol):
        check.continuous(assign.assignment, assign.location)
    for net in find(top, ast.NetSymbol):
        if net.initializer:
            check.continuous(net.initializer, net.location)


def changes_a_variable(expression: AstNode) -> bool:
    """Whether it assigns something of the module's, itself or in a function."""
    return any(use.assignment for use in (*_uses(expression), *_uses_in_calls(expression)))


class _SensitivityCheck:
    def __init__(self, unit: Unit, top: ast.InstanceSymbol) -> None:
        self._unit, self._top = unit, top

    def continuous(self, driver: ast.Expression, location: SourceLocation) -> None:
        if hidden := list(_uses_in_calls(driver)):
            self._require(hidden, _uses(driver), "an assignment", location)

    def block(self, block: ast.ProceduralBlockSymbol) -> None:
        events, body = sensitivity(block)
        is_timed = block.body.kind == ast.StatementKind.Timed
        if any(map(is_edge, events)) or not (is_timed or block.procedureKind in _SELF_TRIGGERED):
            return
        uses = _uses(body)
        if is_timed:
            needed = [*uses, *_uses_in_calls(body)]
            listed = [use for event in events for use in _watched(event.expr)] if events else uses
            self._require(needed, listed, "an always block", block.location)
        self._check_order(body, uses)

    def _require(
        self, needed: list[_Use], listed: list[_Use], what: str, location: SourceLocation
    ) -> None:
        masks = {use.path: -1 for use in needed if use.is_blocking}
        for use in listed:
            masks[use.path] = masks.get(use.path, 0) | (use.mask or -1)
        for use in needed:
            is_known = use.path in masks and not use.mask & ~masks[use.path]
            if not (use.assignment or is_known or self._never_changes(use)):
                what = f"{what} that reads {use.symbol.name} and is not sensitive to it"
                raise refusal(what, self._unit.place(location))

    def _never_changes(self, use: _Use) -> bool:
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
            paths.update(use.path for use in _uses(each) if use.assignment)

        changes: Handlers = {_Expression.Assignment: assigned, _Expression.UnaryOp: assigned}
        visit(self._top, {_Kind.ProceduralBlock: enter, _Kind.Port: port, **changes})
        return paths

    def _check_order(self, body: ast.Statement, uses: list[_Use]) -> None:
        """A block's own blocking assignments do not wake it, so an earlier read is stale."""
        first = {use.path: use for use in reversed(uses)}
        early = {use.path for use in uses if _sets_at_once(use) and not first[use.path].assignment}
        for sequence in find(body, ast.StatementList) if early else []:
            read: set[str] = set()
            for statement in sequence.list:
                its = [use for use in _uses(statement) if use.path in early]
                for use in its:
                    if use.path in read and use.assignment and _sets_at_once(use):
                        what = f"an always block that reads {use.symbol.name} before it assigns it"
                        raise refusal(what, self._unit.place(use.assignment.sourceRange.start))
                read.update(use.path for use in its if not use.assignment)


def _sets_at_once(use: _Use) -> bool:
    return use.is_blocking and use.mask == _all(use.symbol)


def _uses(root: AstNode) -> list[_Use]:
    """The signals that are read and assigned, in order. `q = q` and its kin only assign."""
    found: list[_Use] = []

    def read(expression: ast.Expression) -> ast.VisitAction | None:
        use = _use_of(expression)
        if not use:
            return None
        found.append(use)
        for index in _indices(expression):
            visit(index, handlers)
        return ast.VisitAction.Skip

    def assign(
        assignment: ast.Expression, left: ast.Expression, *right: ast.Expression
    ) -> ast.VisitAction:
        start, targets = len(found), list(_targets(left))
        written = [use._replace(assignment=assignment) for use in filter(None, map(_part, targets))]
        for each in [*right, *(index for target in targets for index in _indices(target))]:
            visit(each, handlers)
        paths = {use.path for use in written}
        found[start:] = [*(use for use in found[start:] if use.path not in paths), *written]
        return ast.VisitAction.Skip

    handlers: Handlers = {
        _Expression.Assignment: lambda each: assign(each, each.left, each.right),
        _Expression.UnaryOp: lambda each: assign(each, each.operand) if each.op in _STEPS else None,
    }
    handlers.update(
        dict.fromkeys((*NAMES, _Expression.ElementSelect, _Expression.RangeSelect), read)
    )
    visit(root, handlers)
    # They are in a cycle with `found`. A symbol that outlives its compilation aborts slang later.
    handlers.clear()
    return found


def _uses_in_calls(root: AstNode) -> Iterator[_Use]:
    """What the functions and tasks that are called use, other than their own variables."""
    seen, pending = set(), [root]
    while pending:
        for call in find(pending.pop(), ast.CallExpression):
            called = call.subroutine
            if (
                isinstance(called, ast.SubroutineSymbol)
                and (path := called.hierarchicalPath) not in seen
            ):
                seen.add(path)
                pending.append(called.body)
                yield from (
                    use for use in _uses(pending[-1]) if not use.path.startswith(path + ".")
                )


def _watched(event: ast.Expression) -> Iterator[_Use]:
    """An event such as `a & b` misses most changes of either."""
    return filter(None, map(_part, _targets(event)))


def _targets(expression: ast.Expression) -> Iterator[ast.Expression]:
    if isinstance(expression, ast.ConcatenationExpression):
        for operand in expression.operands:
            yield from _targets(operand)
    else:
        yield expression


def _indices(expression: ast.Expression) -> Iterator[ast.Expression]:
    while isinstance(expression, _Part):
        if isinstance(expression, ast.RangeSelectExpression):
            yield from (expression.left, expression.right)
        elif isinstance(expression, ast.ElementSelectExpression):
            yield expression.selector
        expression = expression.value


def _part(expression: ast.Expression) -> _Use | None:
    """Also for a select of a select or a member, whose elements are not told apart."""
    if use := _use_of(expression):
        return use
    whole = _part(expression.value) if isinstance(expression, _Part) else None
    return whole and whole._replace(mask=0)


def _use_of(expression: ast.Expression) -> _Use | None:
    """For a signal, or one select of it."""
    name = expression.value if isinstance(expression, _Select) else expression
    if not isinstance(name, ast.ValueExpressionBase):
        return None
    symbol = name.symbol
    is_automatic = getattr(symbol, "lifetime", None) == ast.VariableLifetime.Automatic
    if is_automatic or symbol.kind not in (_Kind.Net, _Kind.Variable):
        return None
    return _Use(
        symbol, _selected(expression, symbol) if isinstance(expression, _Select) else _all(symbol)
    )


def _all(symbol: ast.ValueSymbol) -> int:
    return (1 << symbol.type.fixedRange.width) - 1 if symbol.type.hasFixedRange else 1


def _selected(select: _Select, symbol: ast.ValueSymbol) -> int:
    values = [as_int(each.constant) for each in _indices(select)]
    if not symbol.type.hasFixedRange or None in values:
        return 0
    if isinstance(select, ast.RangeSelectExpression):
        if select.selectionKind != ast.RangeSelectionKind.Simple:
            return 0
    indices = [value - symbol.type.fixedRange.lower for value in values if value is not None]
    low, high = max(min(indices), 0), min(max(indices), symbol.type.fixedRange.width - 1)
    return (2 << high) - (1 << low) if low <= high else 0
