"""Which signals a piece of Verilog reads and assigns."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from pyslang import ast

from .walk import NAMES, AstNode, Handlers, as_int, find, visit

_Kind, _Expression = ast.SymbolKind, ast.ExpressionKind
_Select = ast.ElementSelectExpression | ast.RangeSelectExpression
_Part = _Select | ast.MemberAccessExpression
_STEPS = (
    ast.UnaryOperator.Preincrement,
    ast.UnaryOperator.Postincrement,
    ast.UnaryOperator.Predecrement,
    ast.UnaryOperator.Postdecrement,
)


class Use(NamedTuple):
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


def changes_a_variable(expression: AstNode) -> bool:
    """Whether it assigns something of the module's, itself or in a function."""
    return any(use.assignment for use in (*uses_in(expression), *uses_in_calls(expression)))


def uses_in(root: AstNode, holds: bool = False) -> list[Use]:
    """The signals that are read and assigned, in order.

    Without `holds`, `q = q` and its kin only assign.
    """
    found: list[Use] = []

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
        paths = set() if holds else {use.path for use in written}
        if holds and getattr(assignment, "isCompound", True):
            found.extend(use._replace(assignment=None) for use in written)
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


def uses_in_calls(root: AstNode) -> Iterator[Use]:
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
                    use for use in uses_in(pending[-1]) if not use.path.startswith(path + ".")
                )


def indices_in(use: Use) -> Iterator[Use]:
    """The signals that choose which elements an assignment changes."""
    left = getattr(use.assignment, "left", None)
    indices = (index for target in (_targets(left) if left else ()) for index in _indices(target))
    return (each for index in indices for each in uses_in(index))


def watched(event: ast.Expression) -> Iterator[Use]:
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


def _part(expression: ast.Expression) -> Use | None:
    """Also for a select of a select or a member, whose elements are not told apart."""
    if use := _use_of(expression):
        return use
    whole = _part(expression.value) if isinstance(expression, _Part) else None
    return whole and whole._replace(mask=0)


def _use_of(expression: ast.Expression) -> Use | None:
    """For a signal, or one select of it."""
    name = expression.value if isinstance(expression, _Select) else expression
    if not isinstance(name, ast.ValueExpressionBase):
        return None
    symbol = name.symbol
    is_automatic = getattr(symbol, "lifetime", None) == ast.VariableLifetime.Automatic
    if is_automatic or symbol.kind not in (_Kind.Net, _Kind.Variable, _Kind.FormalArgument):
        return None
    return Use(
        symbol,
        _selected(expression, symbol) if isinstance(expression, _Select) else all_bits(symbol),
    )


def all_bits(symbol: ast.ValueSymbol) -> int:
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
