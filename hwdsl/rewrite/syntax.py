"""Helpers that build AST nodes, each with the source position of the user's code, `place`."""

from __future__ import annotations

import ast
from typing import TypeVar, cast

from hwdsl.ir import Location
from hwdsl.ir.errors import ControlFlowError

HOOKS = "_hw_"  # each rewritten function's own frame object
ENTER = "_hw_enter_"  # what makes that object
Placed = ast.stmt | ast.expr | ast.pattern | ast.excepthandler | ast.arg | ast.keyword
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


class Attempt(ast.stmt):
    """The body of a `try` or a `with`. `opening` starts it, and `result` names how it ended."""

    _fields = ("opening", "body")
    opening: ast.expr
    body: list[ast.stmt]

    def __init__(self, opening: ast.expr, body: list[ast.stmt], result: str) -> None:
        self.opening, self.body, self.result = opening, body, result


class LoopVariables(ast.Assign):
    """Binds a `for` loop's targets, as the first statement of its body."""


def unsupported(file: str, node: Placed, what: str, fix: str = "") -> ControlFlowError:
    return ControlFlowError(f"{what} cannot become hardware", fix, [Location(file, node.lineno)])


def at(place: Placed, node: N) -> N:
    made = cast(Placed, node)
    made.lineno, made.col_offset = place.lineno, place.col_offset
    made.end_lineno, made.end_col_offset = place.end_lineno, place.end_col_offset
    return node


def operator_name(op: ast.operator) -> str:
    """Its method's name without the underscores: "add", "mul", "and"."""
    return _OPERATOR_NAMES.get(type(op).__name__, type(op).__name__.lower())


def first_line(place: Placed) -> ast.Pass:
    """The start of `place`, so that a call made for a whole block is reported at its head."""
    start = at(place, ast.Pass())
    if place.end_lineno != place.lineno:
        start.end_lineno, start.end_col_offset = place.lineno, place.col_offset
    return start


def name(place: Placed, identifier: str) -> ast.Name:
    return at(place, ast.Name(identifier, _LOAD))


def constant(place: Placed, value: object) -> ast.Constant:
    return at(place, ast.Constant(value))  # type: ignore[arg-type]


def tuple_of(place: Placed, items: list[ast.expr]) -> ast.Tuple:
    return at(place, ast.Tuple(items, _LOAD))


def attribute(place: Placed, owner: ast.expr, field: str) -> ast.Attribute:
    return at(place, ast.Attribute(owner, field, _LOAD))


def call(place: Placed, function: ast.expr, *args: object) -> ast.Call:
    """Arguments that are not syntax become constants."""
    nodes = [arg if isinstance(arg, ast.expr) else constant(place, arg) for arg in args]
    return at(place, ast.Call(function, nodes, []))


def method(place: Placed, owner: ast.expr, field: str, *args: object) -> ast.Call:
    # Python reports a method call that spans lines at the end of its attribute.
    return call(
        place, attribute(first_line(place) if _spans_lines(place) else place, owner, field), *args
    )


def _spans_lines(place: Placed) -> bool:
    return place.end_lineno != place.lineno


def hook(place: Placed, field: str, *args: object) -> ast.Call:
    return method(place, name(place, HOOKS), field, *args)


def run_hook(place: Placed, field: str, *args: object) -> ast.Expr:
    return at(place, ast.Expr(hook(place, field, *args)))


def no_arguments() -> ast.arguments:
    return ast.arguments([], [], None, [], [], None, [])


def thunk(body: ast.expr) -> ast.Lambda:
    """An operand that the hook runs only on the paths that reach it."""
    return at(body, ast.Lambda(no_arguments(), body))


def function(
    place: Placed, identifier: str, args: ast.arguments, body: list[ast.stmt]
) -> ast.FunctionDef:
    made = ast.FunctionDef(identifier, args, body, [], None, None)
    made.type_params = []  # type: ignore[attr-defined,unused-ignore]
    return at(place, made)


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    starred = filter(None, (arguments.vararg, arguments.kwarg))
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def is_hook(node: ast.AST) -> bool:
    owner = getattr(getattr(node, "func", None), "value", None)
    return isinstance(owner, ast.Name) and owner.id.startswith(HOOKS)


def both(place: Placed, *operands: ast.expr) -> ast.expr:
    return at(place, ast.BoolOp(ast.And(), list(operands))) if len(operands) > 1 else operands[0]


def if_(place: Placed, test: ast.expr, body: list[ast.stmt]) -> ast.If:
    return at(place, ast.If(test, body, []))


def assign(place: Placed, identifier: str, value: ast.expr) -> ast.Assign:
    return at(place, ast.Assign([at(place, ast.Name(identifier, ast.Store()))], value))
