"""Walks over slang's elaborated tree."""

from __future__ import annotations

from collections.abc import Callable
from typing import SupportsInt, TypeVar, cast

from pyslang import ConstantRange, ConstantValue, ast, syntax

AstNode = ast.Symbol | ast.Statement | ast.Expression | ast.TimingControl
Handlers = dict[object, Callable[..., ast.VisitAction | None]]  # by the kind of node
T = TypeVar("T")
N = TypeVar("N", bound=AstNode)

NAMES = (ast.ExpressionKind.NamedValue, ast.ExpressionKind.HierarchicalValue)
# slang's visitor goes by kind, which but for these is the name of the class less its suffix.
_KINDS: dict[str, object] = {
    kind.name + suffix: kind
    for suffix, kinds in (
        ("Symbol", ast.SymbolKind),
        ("Statement", ast.StatementKind),
        ("Expression", ast.ExpressionKind),
        ("Control", ast.TimingControlKind),
    )
    for kind in kinds
} | {
    "BinaryExpression": ast.ExpressionKind.BinaryOp,
    "ConditionalExpression": ast.ExpressionKind.ConditionalOp,
    "ExpressionStatement": ast.StatementKind.ExpressionStatement,
    "StatementList": ast.StatementKind.List,
}


def find(root: AstNode, *classes: type[N]) -> list[N]:
    """The nodes of just these classes under `root`, outside untaken generate branches."""
    found: list[N] = []
    visit(root, {_KINDS[each.__name__]: found.append for each in classes})
    return found


def visit(root: AstNode, handlers: Handlers) -> None:
    """Calls the handler for each node's kind, outside generate branches that were not taken."""

    def enter(block: ast.GenerateBlockSymbol) -> ast.VisitAction:
        return ast.VisitAction.Skip if block.isUninstantiated else ast.VisitAction.Advance

    root.visit(lookup_table={ast.SymbolKind.GenerateBlock: enter, **handlers})


def descendants(root: syntax.SyntaxNode, kind: type[T]) -> list[T]:
    """The syntax nodes or tokens of a class under `root`, in order."""
    nodes: list[object] = []
    root.visit(nodes.append)
    return [node for node in nodes if isinstance(node, kind)]


def signals_in(root: AstNode) -> set[str]:
    """The path of each net or variable that is named under `root`."""
    symbols = (each.symbol for each in find(root, ast.NamedValueExpression))
    return {
        symbol.hierarchicalPath
        for symbol in symbols
        if symbol.kind in (ast.SymbolKind.Net, ast.SymbolKind.Variable)
    }


def ambiguous_indices(root: AstNode) -> list[syntax.ExpressionSyntax]:
    """The syntax of each narrow index into an array that is signed, or whose array starts below 0.

    A Yosys memory does not say whether its address has a sign.
    """
    return [
        select.selector.syntax
        for select in find(root, ast.ElementSelectExpression)
        if select.value.type.isUnpackedArray and select.selector.type.bitWidth < 32
        if select.selector.type.isSigned or select.value.type.fixedRange.lower < 0
    ]


def image_loads(root: AstNode) -> list[ast.CallExpression]:
    """Each call of `$readmemh` or `$readmemb`."""
    calls = (call for call in find(root, ast.CallExpression) if call.isSystemCall)
    return [call for call in calls if call.subroutineName in ("$readmemh", "$readmemb")]


def image_files(root: ast.Symbol) -> list[str]:
    """The files that memories are loaded from, as far as their names are constants."""
    context = ast.EvalContext(root)
    names = (call.arguments[0].eval(context) for call in image_loads(root))
    return [name.convertToStr().value for name in names if name]


def array_parts(type_: ast.Type) -> tuple[ast.Type, list[ConstantRange]]:
    """What an unpacked array is made of, and its dimensions. Any other type has none."""
    ranges = []
    while isinstance(array := type_.canonicalType, ast.FixedSizeUnpackedArrayType):
        ranges.append(array.fixedRange)
        type_ = array.elementType
    return type_, ranges


def as_int(constant: ConstantValue | None) -> int | None:
    """None if there is no constant, or it has an X or a Z."""
    if not constant or constant.hasUnknown():
        return None
    return int(cast(SupportsInt, constant.value))


def is_edge(event: ast.SignalEventControl) -> bool:
    return event.edge in (ast.EdgeKind.PosEdge, ast.EdgeKind.NegEdge, ast.EdgeKind.BothEdges)


def sensitivity(
    block: ast.ProceduralBlockSymbol,
) -> tuple[list[ast.SignalEventControl], ast.Statement]:
    """The events in `always @(...)` and the statement that they run; no events for `@*`."""
    body = block.body
    if not isinstance(body, ast.TimedStatement):
        return [], body
    return find(body.timing, ast.SignalEventControl), body.stmt
