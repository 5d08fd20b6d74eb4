"""Second pass: every operation in an expression becomes a call of a hook.

The `visit_` methods here and in `stores.py` are the table of the syntax that is handled. A node
that has none is refused, and so is whatever a later Python adds.
"""

from __future__ import annotations

import ast
from typing import Any, cast

from . import syntax
from .syntax import HOOKS, at, constant, hook, is_hook, thunk

_UNARY = {ast.USub: "neg", ast.UAdd: "pos", ast.Invert: "invert"}
_COMPARISONS = {
    ast.Eq: "eq",
    ast.NotEq: "ne",
    ast.Lt: "lt",
    ast.LtE: "le",
    ast.Gt: "gt",
    ast.GtE: "ge",
    ast.In: "in",
    ast.NotIn: "not in",
    ast.Is: "is",
    ast.IsNot: "is not",
}
# Their arguments are messages for people, so a signal in one is formatted as its name.
_MESSAGES = frozenset({"print", "fail", "debug", "info", "warning", "warn", "error"})
_SPELLINGS = {
    "AsyncFunctionDef": "async def",
    "TryStar": "except*",
    "YieldFrom": "the value of a yield from",
    "TemplateStr": "a template string",
}


class Expressions:
    """`private_prefix` is the class name that Python would put before `__private` names."""

    def __init__(self, file: str, private_prefix: str) -> None:
        self.file, self.private_prefix = file, private_prefix
        self.in_message = False
        self.thunk_depth = 0

    def visit(self, node: ast.AST) -> Any:
        kind = type(node).__name__
        method = getattr(self, "visit_" + kind, None)
        if method is None:
            what = _SPELLINGS.get(kind, f"Python's {kind}")
            raise syntax.unsupported(self.file, cast(syntax.Placed, node), what)
        return method(node)

    def load(self, node: ast.Name) -> ast.expr:
        raise NotImplementedError

    def explicit_super(self, node: ast.Call) -> list[ast.expr]:
        raise NotImplementedError

    def mangled(self, identifier: str) -> str:
        private = identifier.startswith("__") and not identifier.endswith("__")
        return (
            f"_{self.private_prefix}{identifier}" if private and self.private_prefix else identifier
        )

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if not isinstance(node, ast.BoolOp):
            return self.operand(node)
        first, *rest = node.values
        later = (self.later(each, is_test=True) for each in rest)
        return hook(node, "either", isinstance(node.op, ast.Or), True, self.test(first), *later)

    def operand(self, node: ast.expr) -> ast.expr:
        visited: ast.expr = self.visit(node)
        return visited

    def later(self, node: ast.expr, is_test: bool = False) -> ast.Lambda:
        self.thunk_depth += 1
        body = self.test(node) if is_test else self.operand(node)
        self.thunk_depth -= 1
        return thunk(body)

    def items(self, nodes: list[ast.expr]) -> list[ast.expr]:
        return [self.visit(each) for each in nodes]

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id.startswith(HOOKS):
            return node
        node.id = self.mangled(node.id)
        return self.load(node)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        return hook(node, "attr", self.visit(node.value), self.mangled(node.attr))

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        return hook(node, "item", self.visit(node.value), self.visit(node.slice))

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        bounds = (node.lower, node.upper, node.step)
        return hook(node, "slice", *(bound and self.visit(bound) for bound in bounds))

    def visit_Starred(self, node: ast.Starred) -> ast.expr:
        node.value = hook(node, "spread", self.visit(node.value))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        word = getattr(node.func, "id", None) or getattr(node.func, "attr", None)
        outer, self.in_message = self.in_message, self.in_message or word in _MESSAGES
        if is_hook(node):
            node.args = [
                self.later(each.body) if word == "begin_try" else self.visit(each)  # type: ignore[attr-defined]
                for each in node.args
            ]
        else:
            # The function that m.static runs is the one piece of code that stays as it is.
            kept = int(word == "static" and isinstance(next(iter(node.args), None), ast.Lambda))
            node.args[kept:] = self.items(node.args[kept:])
            if isinstance(node.func, ast.Name) and word == "super" and not node.args:
                node.args = self.explicit_super(node)
            node.func = hook(node, "callee", self.visit(node.func))
        for keyword in node.keywords:
            value = self.visit(keyword.value)
            keyword.value = value if keyword.arg else hook(value, "keywords", value)
        self.in_message = outer
        return node

    def visit_Tuple(self, node: ast.Tuple) -> ast.expr:
        node.elts = self.items(node.elts)
        return node

    def visit_List(self, node: ast.List) -> ast.expr:
        node.elts = self.items(node.elts)
        return hook(node, "made", node)

    def visit_Set(self, node: ast.Set) -> ast.expr:
        return hook(node, "set", syntax.tuple_of(node, self.items(node.elts)))

    def visit_Dict(self, node: ast.Dict) -> ast.expr:
        for index, (key, value) in enumerate(zip(node.keys, node.values, strict=True)):
            if key and not isinstance(key, ast.Constant):
                node.keys[index] = hook(key, "key", self.visit(key))
            value = self.visit(value)
            node.values[index] = value if key else hook(value, "keywords", value)
        return hook(node, "made", node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return hook(node, "join", *self.items(node.values))

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.expr:
        value, spec = self.visit(node.value), node.format_spec and self.visit(node.format_spec)
        conversion = chr(node.conversion) if node.conversion >= 0 else ""
        return hook(node, "format", value, conversion, spec or "", self.in_message)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        # a + b + c + ... nests to the left, as deep as it is long.
        spine = [node]
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        result = self.operand(spine[-1].left)
        for each in reversed(spine):
            name = syntax.operator_name(each.op)
            result = hook(each, "binary", name, result, self.visit(each.right))
        return result

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        if isinstance(node.op, ast.Not):
            return hook(node, "negate", self.test(node.operand))
        if isinstance(node.operand, ast.Constant):
            return node
        return hook(node, "unary", _UNARY[type(node.op)], self.visit(node.operand))

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        first, *rest = node.values
        stops_at = isinstance(node.op, ast.Or)
        return hook(node, "either", stops_at, False, self.visit(first), *map(self.later, rest))

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        steps: list[ast.expr] = []
        rest: ast.expr = node
        while isinstance(rest, ast.IfExp):
            steps += [self.later(rest.test, is_test=True), self.later(rest.body)]
            rest = rest.orelse
        return hook(node, "choose", *steps, self.later(rest))

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        names = [_COMPARISONS[type(op)] for op in node.ops]
        last = node.comparators[-1]
        if isinstance(last, ast.Set) and names[-1] in ("in", "not in"):  # it may hold signals
            node.comparators[-1] = syntax.tuple_of(last, last.elts)
        left, right = self.visit(node.left), self.visit(node.comparators[0])
        if len(names) == 1:
            return hook(node, "compare", names[0], left, right)
        later = map(self.later, node.comparators[1:])
        return hook(node, "compare_in_turn", constant(node, tuple(names)), left, right, *later)

    def visit_Yield(self, node: ast.Yield) -> ast.expr:
        if self.thunk_depth:
            what = "a yield inside and, or, or a conditional expression"
            raise syntax.unsupported(self.file, node, what, "Use an if statement.")
        value = self.visit(node.value) if node.value else None
        return hook(node, "resumed", at(node, ast.Yield(value)))
