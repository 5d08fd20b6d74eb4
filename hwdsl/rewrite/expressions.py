"""Second pass: loads, calls and conditional expressions go through hooks."""

from __future__ import annotations

import ast
from collections import Counter
from typing import Any

from . import syntax
from .syntax import HOOKS, both, hook

# Builtins that can take a comprehension whose filter is a signal.
_REDUCERS = frozenset({"sum", "any", "all", "min", "max", "len", "next"})
_APPENDERS = frozenset({"append", "add", "extend"})
_ORDERINGS = {ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
_COMPARISON_HOOKS = {
    ast.Eq: ("equal", False),
    ast.NotEq: ("equal", True),
    ast.In: ("contains", False),
    ast.NotIn: ("contains", True),
    ast.Is: ("same", False),
    ast.IsNot: ("same", True),
}


def is_hook(node: ast.AST) -> bool:
    owner = getattr(getattr(node, "func", None), "value", None)
    return isinstance(owner, ast.Name) and owner.id == HOOKS


class Expressions(ast.NodeTransformer):
    """`private_prefix` is the class name that Python would put before `__private` names."""

    def __init__(self, private_prefix: str) -> None:
        self.private_prefix = private_prefix
        self.in_message = False
        self.loads: Counter[str] = Counter()

    def mangled(self, identifier: str) -> str:
        private = identifier.startswith("__") and not identifier.endswith("__")
        return (
            f"_{self.private_prefix}{identifier}" if private and self.private_prefix else identifier
        )

    def test(self, node: ast.expr) -> ast.expr:
        """An expression of which only the truth matters."""
        if isinstance(node, ast.BoolOp):
            operands = [hook(each, "truth", self.test(each)) for each in node.values]
            return _short_circuit(node, isinstance(node.op, ast.Or), operands)
        visited: ast.expr = self.visit(node)
        return visited

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def visit_Name(self, node: ast.Name) -> ast.expr:
        if node.id.startswith(HOOKS) or node.id == "super":
            return node
        node.id = self.mangled(node.id)
        if not isinstance(node.ctx, ast.Load):
            return node
        self.loads[node.id] += 1
        return hook(node, "load", node, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        node.attr, node.value = self.mangled(node.attr), self.visit(node.value)
        return hook(node, "attr", node.value, node.attr) if isinstance(node.ctx, ast.Load) else node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        self.generic_visit(node)
        return (
            hook(node, "item", node.value, node.slice) if isinstance(node.ctx, ast.Load) else node
        )

    def visit_Slice(self, node: ast.Slice) -> ast.expr:
        bounds = (node.lower, node.upper, node.step)
        return hook(node, "slice", *(bound and self.visit(bound) for bound in bounds))

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        function = getattr(node.value, "func", None)
        appends = isinstance(function, ast.Attribute) and function.attr in _APPENDERS
        receiver: Any = getattr(function, "value", None)
        # A message is for people, so there a signal may stand as its name.
        self.in_message = getattr(function, "id", None) == "print" or (
            is_hook(node.value) and getattr(function, "attr", None) == "fail"
        )
        compares = isinstance(node.value, ast.Compare)
        self.generic_visit(node)
        self.in_message = False
        if compares:
            node.value = hook(node, "discarded", node.value)
        # Adding to a log does not read it, and so does not make it state.
        if appends and isinstance(receiver, ast.Name) and receiver.id in self.loads:
            self.loads[receiver.id] -= 1
        if appends and isinstance(receiver, ast.Name | ast.Attribute):
            loaded: Any = function.value  # type: ignore[union-attr]
            loaded.args.append(syntax.constant(node, False))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if is_hook(node):
            node.args = [self.visit(arg) for arg in node.args]
            return node
        first = node.args[0] if node.args else None
        filtered = None
        if getattr(node.func, "id", None) in _REDUCERS:
            if isinstance(first, ast.GeneratorExp | ast.ListComp) and first.generators[-1].ifs:
                filtered = self._filtered(first)
                del node.args[0]
        self.generic_visit(node)
        node.args[:0] = [filtered] if filtered else []
        if getattr(node.func, "id", None) != "super":
            node.func = hook(node, "reducer" if filtered else "callee", node.func)
        return node

    def _filtered(self, node: ast.GeneratorExp | ast.ListComp) -> ast.expr:
        """Gives (kept, element) pairs, so that whether an element is kept may be a signal."""
        last = node.generators[-1]
        condition, last.ifs = self.test(both(node, *last.ifs)), []
        self.generic_visit(node)
        arm = both(node, hook(node, "test", condition), hook(node, "give", node.elt))
        node.elt = hook(node, "end_filter", hook(node, "begin"), arm)
        return hook(node, "filtered", node)

    def visit_comprehension(self, node: ast.comprehension) -> ast.AST:
        node.target = self.visit(node.target)
        node.iter = hook(node.iter, "items_of", self.visit(node.iter))
        node.ifs = [
            hook(each, "known", self.test(each), "a comprehension's filter") for each in node.ifs
        ]
        return node

    def _container(self, node: ast.expr) -> ast.expr:
        self.generic_visit(node)
        is_target = not isinstance(getattr(node, "ctx", ast.Load()), ast.Load)
        return node if is_target else hook(node, "made", node)

    visit_List = visit_Dict = visit_Set = _container
    visit_ListComp = visit_DictComp = visit_SetComp = visit_GeneratorExp = _container

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        # a + b + c + ... nests to the left, as deep as it is long.
        spine = [node]
        while isinstance(spine[-1].left, ast.BinOp):
            spine.append(spine[-1].left)
        result: ast.expr = self.visit(spine[-1].left)
        for each in reversed(spine):
            name = syntax.operator_name(each.op)
            result = hook(each, "binary", name, result, self.visit(each.right))
        return result

    def visit_FormattedValue(self, node: ast.FormattedValue) -> ast.AST:
        self.generic_visit(node)
        if self.in_message:
            node.value = hook(node, "shown", node.value)
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.AST:
        if isinstance(node.op, ast.Not):
            return hook(node, "negate", self.test(node.operand))
        return self.generic_visit(node)

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        operands = [self.visit(each) for each in node.values]
        return _short_circuit(node, isinstance(node.op, ast.Or), operands)

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        steps: list[ast.expr] = []
        rest: ast.expr = node
        while isinstance(rest, ast.IfExp):
            test = hook(rest.test, "test", self.test(rest.test))
            steps.append(both(rest, test, hook(rest.body, "give", self.visit(rest.body))))
            rest = rest.orelse
        return _in_turn(node, [*steps, hook(rest, "give", self.visit(rest))])

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        operands = [self.visit(each) for each in (node.left, *node.comparators)]
        links: list[ast.expr] = []
        for index, op in enumerate(node.ops):
            left = hook(node, "kept") if index else operands[0]
            right = operands[index + 1]
            right = hook(node, "keep", right) if index < len(node.ops) - 1 else right
            if type(op) in _COMPARISON_HOOKS:
                field, negated = _COMPARISON_HOOKS[type(op)]
                links.append(hook(node, field, left, right, negated))
            else:
                links.append(hook(node, "order", _ORDERINGS[type(op)], left, right))
        return _short_circuit(node, False, [*links]) if len(links) > 1 else links[0]


def _short_circuit(place: ast.expr, stop_at: bool, operands: list[Any]) -> ast.expr:
    steps = [hook(each, "give_if", stop_at, each) for each in operands[:-1]]
    return _in_turn(place, [*steps, hook(operands[-1], "give", operands[-1])])


def _in_turn(place: ast.expr, steps: list[ast.expr]) -> ast.expr:
    """Runs each step on the paths that those before it left, and merges what they give."""
    later = [both(step, hook(step, "next"), step) for step in steps[1:]]
    return hook(place, "end_value", hook(place, "begin"), steps[0], *later)
