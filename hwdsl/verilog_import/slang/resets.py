"""Finds the asynchronous sets and resets of an `always` block."""

from __future__ import annotations

from typing import Any, NamedTuple

from pyslang import ast, parsing, syntax

_Syntax = syntax.SyntaxKind
_Kind, _Unary, _Binary = ast.ExpressionKind, ast.UnaryOperator, ast.BinaryOperator
_ORS = (_Binary.LogicalOr, _Binary.BinaryOr)
_ANDS = (_Binary.LogicalAnd, _Binary.BinaryAnd)
_EQUALS = (_Binary.Equality, _Binary.CaseEquality)
_DIFFERS = (_Binary.Inequality, _Binary.CaseInequality)
_Level = tuple[str, bool]  # a signal's text, and whether it is active high


class Resets(NamedTuple):
    """`tests` are the `if`s of the asynchronous branches, and `before` what precedes the first.

    `clock` is the event that no test names, in a block with more than two.
    """

    tests: list[Any]
    before: list[Any]
    clock: Any = None


def resets_of(block: Any) -> Resets | None:
    """From its syntax. None if it has one edge, or tests that do not name its edges."""
    process = block.statement
    if process.kind != _Syntax.TimingControlStatement:
        return None
    events: list[Any] = []
    process.timingControl.visit(lookup_table={_Syntax.SignalEventExpression: events.append})
    if len(events) < 2 or not all(event.edge for event in events):
        return None
    test, before = process.statement, []
    while test.kind == _Syntax.SequentialBlockStatement and len(test.items):
        *others, test = test.items
        before += others
    if len(events) == 2:
        return Resets([test], before) if test.kind == _Syntax.ConditionalStatement else None
    untested, tests = events, []
    while len(untested) > 1:
        if test is None or test.kind != _Syntax.ConditionalStatement:
            return None
        named = set(map(_text, _parts(test.predicate, syntax.ExpressionSyntax)))
        tests.append(test)
        untested = [event for event in untested if _text(event.expr) not in named]
        test = _unwrapped(test.elseClause.clause) if test.elseClause else None
    return Resets(tests, before, *untested) if untested else None


def _unwrapped(statement: Any) -> Any:
    while statement.kind == _Syntax.SequentialBlockStatement and len(statement.items) == 1:
        statement = statement.items[0]
    return statement


def acts_by_level(block: Any, resets: Resets, events: list[Any], tests: list[Any]) -> bool:
    """Whether the elaborated tests hold just when a signal is at the level its edge leads to."""
    context = ast.EvalContext(block)
    tested = {
        level
        for test in tests
        for condition in test.conditions
        for level in _levels(condition.expr, True, context)
    }
    edges = [event for event in events if event.syntax is not resets.clock]
    levels = {(_text(event.expr.syntax), event.edge == ast.EdgeKind.PosEdge) for event in edges}
    is_plain = all(e.expr.type.bitWidth == 1 and e.edge != ast.EdgeKind.BothEdges for e in edges)
    return is_plain and tested == levels


def _levels(condition: Any, value: bool, context: Any) -> set[_Level]:
    """The levels of one-bit signals, any one of which gives the condition this value."""
    op = getattr(condition, "op", None)
    if condition.kind == _Kind.Conversion and condition.isImplicit and not condition.type.isSigned:
        return _levels(condition.operand, value, context)
    if op == _Unary.LogicalNot or (op == _Unary.BitwiseNot and condition.type.bitWidth == 1):
        return _levels(condition.operand, not value, context)
    if op in (_ORS if value else _ANDS):
        return _levels(condition.left, value, context) | _levels(condition.right, value, context)
    if op in (*_EQUALS, *_DIFFERS):
        for signal, other in (condition.left, condition.right), (condition.right, condition.left):
            number = other.eval(context)
            if number and not number.hasUnknown() and int(number.value) in (0, 1):
                return _levels(signal, int(number.value) == (value == (op in _EQUALS)), context)
    return {(_text(condition.syntax) if condition.syntax else "", value)}


def _text(expression: Any) -> str:
    while expression.kind == _Syntax.ParenthesizedExpression:
        expression = expression.expression
    return "".join(token.rawText for token in _parts(expression, parsing.Token))


def _parts(root: Any, kind: type) -> list[Any]:
    nodes: list[Any] = []
    root.visit(nodes.append)
    return [node for node in nodes if isinstance(node, kind)]
