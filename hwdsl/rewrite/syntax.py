"""Small makers of syntax, each placed at the user's code that it stands for."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Any, TypeVar

HOOKS = "_hw_"  # each rewritten function's own frame object
ENTER = "_hw_enter_"  # what makes that object
N = TypeVar("N", bound=ast.AST)
_LOAD = ast.Load()
_OPERATOR_NAMES = {
    "Mult": "mul",
    "MatMult": "matmul",
    "Div": "truediv",
    "BitAnd": "and",
    "BitOr": "or",
    "BitXor": "xor",
}


class Chain(ast.stmt):
    """if / elif / else as one flat node, since Python nests them and a long one is too deep."""

    _fields = ("arms", "orelse")
    arms: list[ast.If]
    orelse: list[ast.stmt]

    def __init__(self, arms: list[ast.If], orelse: list[ast.stmt]) -> None:
        self.arms, self.orelse = arms, orelse


def at(place: Any, node: N) -> N:
    made: Any = node
    made.lineno, made.col_offset = place.lineno, place.col_offset
    made.end_lineno, made.end_col_offset = place.end_lineno, place.end_col_offset
    return node


def operator_name(op: ast.operator) -> str:
    """Its method's name without the underscores: "add", "mul", "and"."""
    return _OPERATOR_NAMES.get(type(op).__name__, type(op).__name__.lower())


def first_line(place: Any) -> ast.AST:
    """The start of `place`, so that a call made for a whole block is reported at its head."""
    start = at(place, ast.Pass())
    if place.end_lineno != place.lineno:
        start.end_lineno, start.end_col_offset = place.lineno, place.col_offset
    return start


def name(place: Any, identifier: str) -> ast.Name:
    return at(place, ast.Name(identifier, _LOAD))


def constant(place: Any, value: Any) -> ast.Constant:
    return at(place, ast.Constant(value))


def tuple_of(place: Any, items: list[ast.expr]) -> ast.Tuple:
    return at(place, ast.Tuple(items, _LOAD))


def attribute(place: Any, owner: ast.expr, field: str) -> ast.Attribute:
    return at(place, ast.Attribute(owner, field, _LOAD))


def call(place: Any, function: ast.expr, *args: Any) -> ast.Call:
    """Arguments that are not syntax become constants."""
    nodes = [arg if isinstance(arg, ast.expr) else constant(place, arg) for arg in args]
    return at(place, ast.Call(function, nodes, []))


def method(place: Any, owner: ast.expr, field: str, *args: Any) -> ast.Call:
    # Python reports a method call that spans lines at the end of its attribute.
    return call(
        place, attribute(first_line(place) if _spans_lines(place) else place, owner, field), *args
    )


def _spans_lines(place: Any) -> bool:
    return bool(place.end_lineno != place.lineno)


def hook(place: Any, field: str, *args: Any) -> ast.Call:
    return method(place, name(place, HOOKS), field, *args)


def run_hook(place: Any, field: str, *args: Any) -> ast.Expr:
    return at(place, ast.Expr(hook(place, field, *args)))


def both(place: Any, *operands: ast.expr) -> ast.expr:
    return at(place, ast.BoolOp(ast.And(), list(operands))) if len(operands) > 1 else operands[0]


def if_(place: Any, test: ast.expr, body: list[ast.stmt]) -> ast.If:
    return at(place, ast.If(test, body, []))


def assign(place: Any, identifier: str, value: ast.expr) -> ast.Assign:
    return at(place, ast.Assign([at(place, ast.Name(identifier, ast.Store()))], value))


def blocks(node: ast.AST) -> Iterator[tuple[Any, str]]:
    """Each list of statements directly inside a statement, as an owner and a field."""
    for part in (*getattr(node, "arms", ()), *getattr(node, "cases", ())):
        yield part, "body"
    for field in ("body", "orelse", "finalbody"):
        if getattr(node, field, None):
            yield node, field
    for handler in getattr(node, "handlers", ()):
        yield handler, "body"
