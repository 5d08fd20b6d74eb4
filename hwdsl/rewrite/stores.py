"""Third pass, on top of the second: every store goes through a hook, and functions open a frame.

A store to a name becomes `_hw_["x"] = ...`. The frame reaches the variable through its closure
cell, so the name stays an ordinary local for debuggers and nested functions.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, field
from typing import Any

from hwdsl.ir import Location
from hwdsl.ir.errors import ControlFlowError

from . import syntax
from .expressions import Expressions, is_hook
from .liveness import unread_stores
from .normalize import Untouched
from .syntax import HOOKS, Chain, at, constant, hook, method


@dataclass
class _Function:
    parameters: list[str]
    bound: dict[str, None] = field(default_factory=dict)
    outside: set[str] = field(default_factory=set)  # declared global or nonlocal
    declarations: list[ast.stmt] = field(default_factory=list)
    # For each store into a part of a name: the hook call, and the name.
    part_stores: list[tuple[ast.Call, ast.Name]] = field(default_factory=list)
    has_closures: bool = False


class Stores(Expressions):
    def __init__(self, file: str, private_prefix: str) -> None:
        super().__init__(private_prefix)
        self.file = file
        self.functions: list[_Function] = []
        self.lambda_depth = 0

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        if not self.functions:
            return self._function(node)
        self.functions[-1].has_closures = True
        node.name = self.mangled(node.name)
        node.decorator_list = [self.visit(each) for each in node.decorator_list]
        return self._binding(self._function(node), [node.name])

    def _signature(self, arguments: ast.arguments) -> None:
        arguments.defaults = [self.visit(each) for each in arguments.defaults]
        arguments.kw_defaults = [each and self.visit(each) for each in arguments.kw_defaults]
        for parameter in parameters_of(arguments):
            parameter.arg = self.mangled(parameter.arg)

    def _function(self, node: ast.FunctionDef) -> ast.FunctionDef:
        self._signature(node.args)
        function = _Function([each.arg for each in parameters_of(node.args)])
        self.functions.append(function)
        unread = unread_stores(node)
        body = ast.Module(node.body, [])
        self.generic_visit(body)
        self.functions.pop()
        self._flag_lost_stores(function, unread)
        node.body = [*function.declarations, *self._prologue(node, function), *body.body]
        return node

    def _prologue(self, node: ast.FunctionDef, function: _Function) -> list[ast.stmt]:
        place = syntax.first_line(node)
        roots = [root.id for _, root in function.part_stores]
        names = dict.fromkeys([*function.parameters, *function.bound, *roots])
        no_arguments = ast.arguments([], [], None, [], [], None, [])
        cells = at(
            place,
            ast.Lambda(
                no_arguments, syntax.tuple_of(place, [syntax.name(place, each) for each in names])
            ),
        )
        read = tuple(identifier for identifier, count in self.loads.items() if count)
        enter = syntax.call(
            place, syntax.name(place, syntax.ENTER), cells, read, function.has_closures
        )
        local = [each for each in function.bound if each not in function.outside]
        if not local:
            return [syntax.assign(place, HOOKS, enter)]
        targets: list[ast.expr] = [at(place, ast.Name(each, ast.Store())) for each in local]
        declare = at(place, ast.Assign(targets, constant(place, None)))
        return [
            syntax.if_(place, constant(place, False), [declare]),
            syntax.assign(place, HOOKS, enter),
        ]

    def _flag_lost_stores(self, function: _Function, unread: set[ast.Name]) -> None:
        """Values never change, so `p.x = 1` rebinds `p`. Says where nothing reads `p` after it."""
        for call, root in function.part_stores:
            if root in unread and (root.id in function.parameters or root.id in function.bound):
                call.args.append(constant(call, True))

    def _binding(self, statement: ast.stmt, names: list[str]) -> list[ast.stmt]:
        """A statement that binds names in Python's own way."""
        self.functions[-1].bound |= dict.fromkeys(names)
        return [syntax.run_hook(syntax.first_line(statement), "touch", *names), statement]

    def visit_Untouched(self, node: Untouched) -> list[ast.stmt]:
        self.functions[-1].has_closures = True
        return self._binding(node, [node.name])

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        return self._binding(node, [each.asname or each.name.split(".")[0] for each in node.names])

    visit_ImportFrom = visit_Import

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        node.names = [self.mangled(each) for each in node.names]
        self.functions[-1].outside.update(node.names)
        self.functions[-1].declarations.append(node)  # they must come before the prologue
        return at(node, ast.Pass())

    visit_Nonlocal = visit_Global

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.functions[-1].has_closures = True
        self._signature(node.args)
        self.lambda_depth += 1
        node.body = self.visit(node.body)
        self.lambda_depth -= 1
        return node

    def visit_Chain(self, node: Chain) -> ast.stmt:
        tests = [self.test(arm.test) for arm in node.arms]
        for arm in node.arms:
            arm.test = constant(arm, True)
        self.generic_visit(node)
        for arm, test in zip(node.arms, tests, strict=True):
            arm.test = test
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        test, node.test = self.test(node.test), constant(node, True)
        self.generic_visit(node)
        node.test = test
        return node

    def visit_For(self, node: ast.For) -> ast.stmt:
        self.generic_visit(node)
        node.target = self._target(node.target)
        return node

    def visit_withitem(self, node: ast.withitem) -> ast.AST:
        self.generic_visit(node)
        node.context_expr = hook(node.context_expr, "managed", node.context_expr)
        node.optional_vars = node.optional_vars and self._target(node.optional_vars)
        return node

    def visit_Assign(self, node: ast.Assign | ast.Delete) -> ast.stmt:
        self.generic_visit(node)
        node.targets = [self._target(each) for each in node.targets]
        return node

    visit_Delete = visit_Assign

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.stmt:
        # As in Python, the annotation of a variable does nothing.
        if node.value is None:
            if isinstance(node.target, ast.Name):
                self.functions[-1].bound[self.mangled(node.target.id)] = None
            return at(node, ast.Pass())
        return self.visit_Assign(at(node, ast.Assign([node.target], node.value)))

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        self.generic_visit(node)
        target, wires = node.target, isinstance(node.op, ast.MatMult)
        if isinstance(target, ast.Name):
            load = syntax.name(target, target.id)
            self.loads[target.id] += 1
            place: ast.expr = hook(
                target, "named", hook(target, "load", load, target.id), target.id
            )
            self.functions[-1].bound[target.id] = None
        else:
            place = self._place(target, may_be_lost=not wires)
        update = method(node, place, "update", syntax.operator_name(node.op))
        return at(node, ast.Expr(syntax.call(node, update, node.value)))

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        if self.lambda_depth:
            raise ControlFlowError(
                ":= inside a lambda cannot be rewritten",
                "Use a nested def.",
                [Location(self.file, node.lineno)],
            )
        identifier = self.mangled(node.target.id)
        self.functions[-1].bound[identifier] = None
        return hook(node, "assign", identifier, self.visit(node.value))

    def _target(self, node: ast.expr) -> ast.expr:
        """A target, whose own loads have been rewritten, as one that a hook receives."""
        if isinstance(node, ast.Tuple | ast.List):
            node.elts = [self._target(each) for each in node.elts]
        elif isinstance(node, ast.Starred) and isinstance(node.value, ast.Name):
            self.functions[-1].bound[node.value.id] = None
            node.value = at(
                node, ast.Attribute(hook(node, "rest", node.value.id), "value", node.ctx)
            )
        elif isinstance(node, ast.Starred):
            node.value = self._target(node.value)
        elif isinstance(node, ast.Attribute | ast.Subscript):
            return at(node, ast.Attribute(self._place(node, may_be_lost=True), "value", node.ctx))
        elif isinstance(node, ast.Name) and not node.id.startswith(HOOKS):
            self.functions[-1].bound[node.id] = None
            return at(
                node, ast.Subscript(syntax.name(node, HOOKS), constant(node, node.id), node.ctx)
            )
        return node

    def _place(self, node: Any, may_be_lost: bool) -> ast.expr:
        """`a.b[i]` as `_hw_.named(a, "a").attr("b").item(i)`."""
        kind = node.func.attr if is_hook(node) else None
        if isinstance(node, ast.Attribute):
            return method(node, self._place(node.value, may_be_lost), "attr", node.attr)
        if isinstance(node, ast.Subscript):
            return method(node, self._place(node.value, may_be_lost), "item", node.slice)
        if kind in ("attr", "item"):
            return method(node, self._place(node.args[0], may_be_lost), kind, node.args[1])
        if kind != "load":
            return hook(node, "unnamed", node)
        load, function = node.args[0], self.functions[-1]
        call = hook(node, "named", node, load.id)
        if may_be_lost:
            self.loads[load.id] -= 1
            function.part_stores.append((call, load))
        return call


def parameters_of(arguments: ast.arguments) -> list[ast.arg]:
    starred = filter(None, (arguments.vararg, arguments.kwarg))
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]
