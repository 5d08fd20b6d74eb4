"""Finds the asynchronous sets and resets of an `always` block."""

from __future__ import annotations

from typing import NamedTuple, cast

from pyslang import ast, parsing, syntax

from .walk import as_int, descendants, find, sensitivity

_Syntax = syntax.SyntaxKind
_Unary, _Binary = ast.UnaryOperator, ast.BinaryOperator
_ORS = (_Binary.LogicalOr, _Binary.BinaryOr)
_ANDS = (_Binary.LogicalAnd, _Binary.BinaryAnd)
_EQUALS = (_Binary.Equality, _Binary.CaseEquality)
_DIFFERS = (_Binary.Inequality, _Binary.CaseInequality)
_Level = tuple[str, bool]  # a signal's text, and whether it is active high


class Resets(NamedTuple):
    """`tests` are the `if`s of the asynchronous branches, and `before` what precedes the first.

    `clock` is the event that no test names, in a block with more than two or that is `inverted`:
    its one test is for the inactive level.
    """

    tests: list[syntax.ConditionalStatementSyntax]
    before: list[syntax.SyntaxNode]
    clock: syntax.SignalEventExpressionSyntax | None = None
    inverted: bool = False

    def branches(
        self, test: syntax.ConditionalStatementSyntax
    ) -> tuple[syntax.SyntaxNode | None, syntax.SyntaxNode | None]:
        """What runs in this reset, and what runs otherwise."""
        otherwise = test.elseClause.clause if test.elseClause else None
        return (otherwise, test.statement) if self.inverted else (test.statement, otherwise)


def resets_of(block: syntax.SyntaxNode) -> Resets | None:
    """From its syntax. None if it has one edge, or tests that do not name its edges."""
    process = getattr(block, "statement", None)
    if not isinstance(process, syntax.TimingControlStatementSyntax):
        return None
    events: list[syntax.SignalEventExpressionSyntax] = []
    process.timingControl.visit(lookup_table={_Syntax.SignalEventExpression: events.append})
    if len(events) < 2 or not all(event.edge for event in events):
        return None
    test: syntax.SyntaxNode | None = process.statement
    before: list[syntax.SyntaxNode] = []
    while statements := _statements_in(test):
        *others, test = statements
        before += others
    if len(events) == 2:
        return (
            Resets([test], before) if isinstance(test, syntax.ConditionalStatementSyntax) else None
        )
    untested, tests = events, []
    while len(untested) > 1:
        if not isinstance(test, syntax.ConditionalStatementSyntax):
            return None
        named = set(map(_text, descendants(test.predicate, syntax.ExpressionSyntax)))
        tests.append(test)
        untested = [event for event in untested if _text(event.expr) not in named]
        test = _unwrapped(test.elseClause.clause) if test.elseClause else None
    return Resets(tests, before, untested[0]) if untested else None


def _statements_in(block: syntax.SyntaxNode | None) -> list[syntax.SyntaxNode]:
    """Those between `begin` and `end`; none if it is no such block."""
    if isinstance(block, syntax.BlockStatementSyntax):
        return list(block.items) if block.kind == _Syntax.SequentialBlockStatement else []
    return []


def _unwrapped(statement: syntax.SyntaxNode) -> syntax.SyntaxNode:
    while len(inside := _statements_in(statement)) == 1:
        (statement,) = inside
    return statement


def clock_if_inverted(
    block: ast.ProceduralBlockSymbol,
) -> syntax.SignalEventExpressionSyntax | None:
    """The clock of a block like `@(posedge clk or negedge rst_n) if (rst_n) ... else ...`."""
    events, body = sensitivity(block)
    resets = resets_of(block.syntax) if len(events) == 2 else None
    for test in find(body, ast.ConditionalStatement) if resets else ():
        if resets and test.syntax is resets.tests[0] and len(test.conditions) == 1:
            tested = _levels(test.conditions[0].expr, False, ast.EvalContext(block))
            for reset, clock in (events, events[::-1]):
                level = _text(reset.expr.syntax), reset.edge == ast.EdgeKind.PosEdge
                if tested == {level} and reset.expr.type.bitWidth == 1:
                    found = cast(syntax.SignalEventExpressionSyntax, clock.syntax)
                    return found if reset.edge != ast.EdgeKind.BothEdges else None
    return None


def acts_by_level(
    block: ast.Symbol,
    resets: Resets,
    events: list[ast.SignalEventControl],
    tests: list[ast.ConditionalStatement],
) -> bool:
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


def _levels(condition: ast.Expression, value: bool, context: ast.EvalContext) -> set[_Level]:
    """The levels of one-bit signals, any one of which gives the condition this value."""
    match condition:
        case ast.ConversionExpression(isImplicit=True) if not condition.type.isSigned:
            return _levels(condition.operand, value, context)
        case ast.UnaryExpression(op=op) if op == _Unary.LogicalNot or (
            op == _Unary.BitwiseNot and condition.type.bitWidth == 1
        ):
            return _levels(condition.operand, not value, context)
        case ast.BinaryExpression(left=left, right=right) if condition.op in (
            _ORS if value else _ANDS
        ):
            return _levels(left, value, context) | _levels(right, value, context)
        case ast.BinaryExpression(left=left, right=right) if condition.op in _EQUALS + _DIFFERS:
            for signal, other in (left, right), (right, left):
                if (number := as_int(other.eval(context))) in (0, 1):
                    is_equal = value == (condition.op in _EQUALS)
                    return _levels(signal, number == is_equal, context)
    return {(_text(condition.syntax) if condition.syntax else "", value)}


def _text(expression: syntax.SyntaxNode) -> str:
    while isinstance(expression, syntax.ParenthesizedExpressionSyntax):
        expression = expression.expression
    return "".join(token.rawText for token in descendants(expression, parsing.Token))
