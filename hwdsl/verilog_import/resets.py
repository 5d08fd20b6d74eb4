"""Finds the asynchronous sets and resets of an `always` block in its syntax."""

from __future__ import annotations

import re
from typing import Any, NamedTuple

from pyslang import parsing, syntax

_Syntax = syntax.SyntaxKind
_NOTS = (_Syntax.UnaryLogicalNotExpression, _Syntax.UnaryBitwiseNotExpression)
_ORS = (_Syntax.LogicalOrExpression, _Syntax.BinaryOrExpression)
_ANDS = (_Syntax.LogicalAndExpression, _Syntax.BinaryAndExpression)
_EQUALS = (_Syntax.EqualityExpression, _Syntax.CaseEqualityExpression)
_DIFFERS = (_Syntax.InequalityExpression, _Syntax.CaseInequalityExpression)
_ONE_BIT = re.compile(r"(?:\d*'[bdhoBDHO])?0*([01])")
_Level = tuple[str, bool]  # a signal's text, and whether it is active high


class Resets(NamedTuple):
    """`tests` are the `if`s of the asynchronous branches, and `before` what precedes the first.

    `clock` is the event that no test names, in a block with more than two.
    """

    tests: list[Any]
    before: list[Any]
    clock: Any = None


def resets_of(block: Any) -> Resets | None:
    """None if it has one edge, or tests that do not match its edges."""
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
    untested = {(_text(event.expr), event.edge.valueText == "posedge"): event for event in events}
    if len(untested) < len(events) or any(e.edge.valueText == "edge" for e in events):
        return None
    tests = []
    while len(untested) > 1:
        if test is None or test.kind != _Syntax.ConditionalStatement:
            return None
        (condition, *others) = test.predicate.conditions
        levels = _levels(condition.expr, True)
        if others or not levels <= untested.keys():
            return None
        tests.append(test)
        untested = {level: event for level, event in untested.items() if level not in levels}
        test = _unwrapped(test.elseClause.clause) if test.elseClause else None
    return Resets(tests, before, *untested.values()) if untested else None


def _unwrapped(statement: Any) -> Any:
    while statement.kind == _Syntax.SequentialBlockStatement and len(statement.items) == 1:
        statement = statement.items[0]
    return statement


def _levels(condition: Any, value: bool) -> set[_Level]:
    """The levels of one-bit signals, any one of which gives the condition this value."""
    kind = condition.kind
    if kind == _Syntax.ParenthesizedExpression:
        return _levels(condition.expression, value)
    if kind in _NOTS:
        return _levels(condition.operand, not value)
    if kind in (_ORS if value else _ANDS):
        return _levels(condition.left, value) | _levels(condition.right, value)
    if kind in (*_EQUALS, *_DIFFERS):
        for signal, number in (condition.left, condition.right), (condition.right, condition.left):
            if bit := _ONE_BIT.fullmatch(_text(number)):
                return {(_text(signal), (bit[1] == "1") == (value == (kind in _EQUALS)))}
    return {(_text(condition), value)}


def _text(expression: Any) -> str:
    while expression.kind == _Syntax.ParenthesizedExpression:
        expression = expression.expression
    nodes: list[Any] = []
    expression.visit(nodes.append)
    return "".join(node.rawText for node in nodes if isinstance(node, parsing.Token))
