"""Walks over slang's elaborated tree."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any

from pyslang import ast

NAMES = (ast.ExpressionKind.NamedValue, ast.ExpressionKind.HierarchicalValue)


def find(root: Any, *kinds: Any) -> list[Any]:
    """The nodes of these kinds under `root`, outside generate branches that were not taken."""
    found: list[Any] = []
    visit(root, dict.fromkeys(kinds, found.append))
    return found


def visit(root: Any, handlers: Mapping[Any, Callable[[Any], ast.VisitAction | None]]) -> None:
    """Calls the handler for each node's kind, outside generate branches that were not taken."""

    def enter(block: Any) -> ast.VisitAction:
        return ast.VisitAction.Skip if block.isUninstantiated else ast.VisitAction.Advance

    root.visit(lookup_table={ast.SymbolKind.GenerateBlock: enter, **handlers})


def signals_in(root: Any) -> set[str]:
    """The path of each net or variable that is named under `root`."""
    symbols = (each.symbol for each in find(root, ast.ExpressionKind.NamedValue))
    return {
        symbol.hierarchicalPath
        for symbol in symbols
        if symbol.kind in (ast.SymbolKind.Net, ast.SymbolKind.Variable)
    }


def ambiguous_indices(root: Any) -> list[Any]:
    """The syntax of each narrow index into an array that is signed, or whose array starts below 0.

    A Yosys memory does not say whether its address has a sign.
    """
    return [
        select.selector.syntax
        for select in find(root, ast.ExpressionKind.ElementSelect)
        if select.value.type.isUnpackedArray and select.selector.type.bitWidth < 32
        if select.selector.type.isSigned or select.value.type.fixedRange.lower < 0
    ]


def image_loads(root: Any) -> list[Any]:
    """Each call of `$readmemh` or `$readmemb`."""
    calls = (call for call in find(root, ast.ExpressionKind.Call) if call.isSystemCall)
    return [call for call in calls if call.subroutineName in ("$readmemh", "$readmemb")]


def image_files(root: Any) -> list[str]:
    """The files that memories are loaded from, as far as their names are constants."""
    context = ast.EvalContext(root)
    names = (call.arguments[0].eval(context) for call in image_loads(root))
    return [name.convertToStr().value for name in names if name]


def is_edge(event: Any) -> bool:
    return event.edge in (ast.EdgeKind.PosEdge, ast.EdgeKind.NegEdge, ast.EdgeKind.BothEdges)


def sensitivity(block: Any) -> tuple[list[Any], Any]:
    """The events in `always @(...)` and the statement that they run; no events for `@*`."""
    body = block.body
    if body.kind != ast.StatementKind.Timed:
        return [], body
    return find(body.timing, ast.TimingControlKind.SignalEvent), body.stmt
