"""For state machines: makes each `yield` the whole value of an assignment of its own."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from . import syntax
from .syntax import at

YIELDS = (ast.Yield, ast.YieldFrom)
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)
# For the nodes that work out all of their operands, the fields in the order in which they do.
_OPERANDS: dict[type, tuple[str, ...]] = {
    ast.Attribute: ("value",),
    ast.BinOp: ("left", "right"),
    ast.Call: ("func", "args", "keywords"),
    ast.Compare: ("left", "comparators"),
    ast.IfExp: ("test",),
    ast.List: ("elts",),
    ast.NamedExpr: ("value",),
    ast.Subscript: ("value", "slice"),
    ast.Tuple: ("elts",),
    ast.UnaryOp: ("operand",),
    ast.Yield: ("value",),
    ast.YieldFrom: ("value",),
    ast.keyword: ("value",),
}
_HEADS = ("value", "test", "iter", "subject")  # a statement has one of these at most


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    """A node and those inside it, but for the bodies of nested functions."""
    pending = [node]
    while pending:
        each = pending.pop()
        yield each
        if not isinstance(each, _SCOPES):
            pending += reversed(list(ast.iter_child_nodes(each)))


def has_yield(*nodes: ast.AST) -> bool:
    return any(isinstance(each, YIELDS) for node in nodes for each in own_nodes(node))


def is_step(node: ast.AST) -> bool:
    return isinstance(node, ast.Assign) and isinstance(node.value, YIELDS)


def lift_yields(function: ast.FunctionDef, file: str) -> None:
    function.body = _Lifter(function, file).block(function.body)


class _Lifter:
    def __init__(self, function: ast.FunctionDef, file: str) -> None:
        self.file, self.count = file, 0
        inside = list(ast.walk(function))
        # Only these can change while an expression waits.
        self.unsteady = {n.target.id for n in inside if isinstance(n, ast.NamedExpr)}
        self.unsteady.update(*(n.names for n in inside if isinstance(n, ast.Global | ast.Nonlocal)))
        self.own = {n.id for n in inside if isinstance(n, ast.Name) and type(n.ctx) is ast.Store}
        self.own |= {each.arg for each in syntax.parameters_of(function.args)}

    def refuse(self, node: ast.AST) -> Exception:
        place = next(each for each in own_nodes(node) if isinstance(each, YIELDS))
        fix = "Give it a statement of its own: value = yield ..."
        return syntax.unsupported(self.file, place, "a yield in this place", fix)

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [each for statement in statements for each in self.statement(statement)]

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        if not has_yield(node):
            return [node]
        if isinstance(node, ast.While) and has_yield(node.test) and not node.orelse:
            stops = at(node.test, ast.UnaryOp(ast.Not(), node.test))
            node.body.insert(0, syntax.if_(node.test, stops, [at(node.test, ast.Break())]))
            node.test = syntax.constant(node.test, True)
        if isinstance(node, ast.AnnAssign) and node.value:
            node = at(node, ast.Assign([node.target], node.value))
        if isinstance(node, ast.Expr) and isinstance(node.value, YIELDS):
            node = syntax.assign(node, self.temporary(), node.value)
        before: list[ast.stmt] = []
        reads_first = isinstance(node, ast.AugAssign) and not self.is_steady(node.target)
        if not reads_first and not isinstance(node, ast.While | ast.Assert):
            for field in _HEADS:
                if head := getattr(node, field, None):
                    lift = self.operands if is_step(node) else self.expression
                    setattr(node, field, lift(head, before))
        parts = [node, *getattr(node, "handlers", ()), *getattr(node, "cases", ())]
        for part in parts:
            for field, held in ast.iter_fields(part):
                if field in ("body", "orelse", "finalbody"):
                    setattr(part, field, self.block(held))
                elif field not in ("handlers", "cases") and not (
                    field == "value" and is_step(part)
                ):
                    for each in held if isinstance(held, list) else [held]:
                        if isinstance(each, ast.AST) and has_yield(each):
                            raise self.refuse(each)
        return [*before, node]

    def temporary(self) -> str:
        self.count += 1
        return f"operand.{self.count}"  # no name of the user's has a dot

    def is_steady(self, node: ast.AST) -> bool:
        is_own = isinstance(node, ast.Name) and node.id in self.own and node.id not in self.unsteady
        return is_own or isinstance(node, ast.Constant)

    def spilled(self, node: ast.expr, before: list[ast.stmt]) -> ast.expr:
        name = self.temporary()
        before.append(syntax.assign(node, name, node))
        return syntax.name(node, name)

    def expression(self, node: ast.expr, before: list[ast.stmt]) -> ast.expr:
        """`node` with no yield left in it. What must come first is added to `before`."""
        if not has_yield(node):
            return node
        node = self.operands(node, before)
        return self.spilled(node, before) if isinstance(node, YIELDS) else node

    def operands(self, node: ast.expr, before: list[ast.stmt]) -> ast.expr:
        if isinstance(node, ast.YieldFrom):  # its call stays where it is
            self.operands(node.value, before)
            if isinstance(node.value, YIELDS):
                raise self.refuse(node.value)
            return node
        places = list(_places(node))
        last = max((k for k, (_, _, each) in enumerate(places) if has_yield(each)), default=-1)
        for index, (holder, key, operand) in enumerate(places[: last + 1]):
            if isinstance(operand, ast.Starred | ast.Slice) or getattr(holder, "arg", "") is None:
                raise self.refuse(node)
            operand = self.expression(operand, before)
            if index < last and not self.is_steady(operand):
                operand = self.spilled(operand, before)
            if isinstance(holder, list):
                holder[int(key)] = operand
            else:
                setattr(holder, str(key), operand)
        if has_yield(*ast.iter_child_nodes(node)):
            raise self.refuse(node)
        return node


def _places(node: ast.AST) -> Iterator[tuple[ast.AST | list[ast.expr], str | int, ast.expr]]:
    """Each operand that is always worked out, in order, with what holds it and under which key."""
    for field in _OPERANDS.get(type(node), ()):
        held = getattr(node, field)
        if not isinstance(held, list):
            yield from [(node, field, held)] if held else []
            continue
        for index, each in enumerate(held[:1] if field == "comparators" else held):
            yield from _places(each) if isinstance(each, ast.keyword) else [(held, index, each)]
