"""The rest of the second pass: every store goes through a hook, and functions open a frame.

A store to a name becomes `_hw_["x"] = ...`. The frame reaches the variable through its closure
cell, so the name stays an ordinary local for debuggers and nested functions. Lambdas and
comprehensions become nested functions, so that there is one kind of scope.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from . import syntax
from .expressions import Expressions
from .liveness import unread_stores
from .normalize import normalize
from .syntax import HOOKS, Attempt, Chain, LoopVariables, at, constant, hook, method

Comprehension = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp
_RESULT = f"{HOOKS}result"
_SOURCE = f"{HOOKS}source"


@dataclass
class _Function:
    parameters: list[str]
    is_comprehension: bool
    bound: dict[str, None] = field(default_factory=dict)
    outside: set[str] = field(default_factory=set)  # declared global or nonlocal
    declarations: list[ast.stmt] = field(default_factory=list)
    hoisted: list[ast.stmt] = field(default_factory=list)
    loads: list[tuple[ast.Attribute, str]] = field(default_factory=list)
    unread: set[ast.Name] = field(default_factory=set)
    has_closures: bool = False


class Stores(Expressions):
    def __init__(self, file: str, private_prefix: str) -> None:
        super().__init__(file, private_prefix)
        self.functions: list[_Function] = []
        self.temporaries = 0

    def temporary(self, word: str) -> str:
        self.temporaries += 1
        return f"{HOOKS}{word}_{self.temporaries}"

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        visited: list[ast.stmt] = []
        for statement in statements:
            result = self.visit(statement)
            visited += result if type(result) is list else [result]
        return visited

    def load(self, node: ast.Name) -> ast.expr:
        loaded = hook(node, "load", node, node.id)
        assert isinstance(loaded.func, ast.Attribute)
        self.functions[-1].loads.append((loaded.func, node.id))
        return loaded

    def explicit_super(self, node: ast.Call) -> list[ast.expr]:
        function = next(each for each in reversed(self.functions) if not each.is_comprehension)
        if not function.parameters:
            return []
        return [
            self.visit(syntax.name(node, each)) for each in ("__class__", function.parameters[0])
        ]

    # Functions and classes

    def function(self, node: ast.FunctionDef, outside: set[str] | None = None) -> ast.FunctionDef:
        """`outside` is for a comprehension: the names that it binds in the function around it."""
        parameters = syntax.parameters_of(node.args)
        for parameter in parameters:
            parameter.arg = self.mangled(parameter.arg)
        function = _Function([each.arg for each in parameters], outside is not None)
        function.outside, function.unread = outside or set(), unread_stores(node)
        around = self.in_message, self.thunk_depth
        self.in_message, self.thunk_depth = False, 0
        self.functions.append(function)
        body = self.block(node.body)
        self.functions.pop()
        self.in_message, self.thunk_depth = around
        node.body = [*function.declarations, *self._prologue(node, function), *body]
        return node

    def _prologue(self, node: ast.FunctionDef, function: _Function) -> list[ast.stmt]:
        place = syntax.first_line(node)
        own = dict.fromkeys(
            each for each in (*function.parameters, *function.bound) if each not in function.outside
        )
        names = own | function.bound
        for loader, identifier in function.loads:
            if identifier not in own:
                loader.attr, names[identifier] = "outer", None
        cells = syntax.thunk(syntax.tuple_of(place, [syntax.name(place, each) for each in names]))
        traits = (tuple(own), function.has_closures, not function.is_comprehension)
        enter = syntax.call(place, syntax.name(place, syntax.ENTER), cells, *traits)
        lines: list[ast.stmt] = []
        if local := [each for each in own if each not in function.parameters]:
            targets: list[ast.expr] = [at(place, ast.Name(each, ast.Store())) for each in local]
            declare = at(place, ast.Assign(targets, constant(place, None)))
            lines.append(syntax.if_(place, constant(place, False), [declare]))
        lines += [*function.hoisted, syntax.assign(place, HOOKS, enter)]
        if node.args.kwarg:
            lines.append(syntax.run_hook(place, "made", syntax.name(place, node.args.kwarg.arg)))
        return lines

    def _definition(self, node: ast.FunctionDef | ast.ClassDef) -> None:
        self.functions[-1].has_closures = True
        head = syntax.first_line(node)
        # The first decorator's line is the definition's, by which its source is found.
        node.decorator_list = [
            hook(each, "callee", self.visit(each)) for each in node.decorator_list
        ]
        node.decorator_list.append(syntax.attribute(head, syntax.name(head, HOOKS), "made"))
        if isinstance(node, ast.ClassDef):
            self._class(node)
            return
        arguments = node.args
        arguments.defaults = self.items(arguments.defaults)
        arguments.kw_defaults = [each and self.visit(each) for each in arguments.kw_defaults]
        self.function(node)

    def _class(self, node: ast.ClassDef) -> None:
        """Python runs the body itself, so it may only define methods and name values."""
        if node.keywords:
            raise syntax.unsupported(self.file, node, "a class with keywords", "Define it outside.")
        node.bases = [hook(each, "base", self.visit(each)) for each in node.bases]
        outer, self.private_prefix = self.private_prefix, node.name.lstrip("_")
        for each in node.body:
            match each:
                case ast.FunctionDef():
                    self._definition(each)
                case ast.Assign([ast.Name()], value) | ast.AnnAssign(ast.Name(), _, value) if (
                    _opens_no_scope(value)
                ):
                    each.value = value and self.visit(value)
                case ast.Pass() | ast.Expr(ast.Constant()):
                    pass
                case _:
                    what = "this statement in the body of a class"
                    raise syntax.unsupported(self.file, each, what, "Define the class outside.")
        self.private_prefix = outer

    def visit_FunctionDef(self, node: ast.FunctionDef | ast.ClassDef) -> list[ast.stmt]:
        node.name = self.mangled(node.name)
        self._definition(node)
        return self._binding(node, [node.name])

    visit_ClassDef = visit_FunctionDef

    def _binding(self, statement: ast.stmt, names: list[str]) -> list[ast.stmt]:
        """A statement that binds names in Python's own way."""
        self.functions[-1].bound |= dict.fromkeys(names)
        return [syntax.run_hook(syntax.first_line(statement), "touch", *names), statement]

    def visit_Import(self, node: ast.Import | ast.ImportFrom) -> list[ast.stmt]:
        names = [each.asname or each.name.split(".")[0] for each in node.names]
        lines = self._binding(node, names)
        if isinstance(node, ast.ImportFrom):
            taken = (each.name for each in node.names)
            lines.append(syntax.run_hook(node, "imported", node.module or "", node.level, *taken))
        return lines

    visit_ImportFrom = visit_Import

    def visit_TypeAlias(self, node: ast.stmt) -> list[ast.stmt]:
        return self._binding(node, [vars(node)["name"].id])  # Python 3.11 has no ast.TypeAlias

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> ast.stmt:
        node.names = [self.mangled(each) for each in node.names]
        self.functions[-1].outside.update(node.names)
        self.functions[-1].declarations.append(node)  # they must come before the prologue
        return at(node, ast.Pass())

    visit_Nonlocal = visit_Global

    def _hoisted(self, node: ast.FunctionDef, outside: set[str] | None = None) -> ast.expr:
        self.functions[-1].hoisted.append(self.function(node, outside))
        return syntax.name(node, node.name)

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.functions[-1].has_closures = True
        arguments = node.args
        defaults = syntax.tuple_of(node, self.items(arguments.defaults))
        named = [
            syntax.tuple_of(node, [constant(node, parameter.arg), self.visit(default)])
            for parameter, default in zip(arguments.kwonlyargs, arguments.kw_defaults, strict=True)
            if default
        ]
        arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
        body: list[ast.stmt] = [at(node.body, ast.Return(node.body))]
        template = self._hoisted(syntax.function(node, self.temporary("lambda"), arguments, body))
        return hook(node, "lambda_", template, defaults, *named)

    def _comprehension(self, node: Comprehension) -> ast.expr:
        source, node.generators[0].iter = node.generators[0].iter, syntax.name(node, _SOURCE)
        arguments = syntax.no_arguments()
        arguments.args = [at(node, ast.arg(_SOURCE))]
        outside = {self.mangled(each) for each in _walrus_targets(node)}
        self.functions[-1].bound |= dict.fromkeys(outside)
        if self.functions[-1].is_comprehension:
            self.functions[-1].outside |= outside
        loops = syntax.function(node, self.temporary("comprehension"), arguments, _as_loops(node))
        normalize(loops)
        function, items = self._hoisted(loops, outside), self.visit(source)
        if not isinstance(node, ast.GeneratorExp):
            return syntax.call(node, function, items)
        self.functions[-1].has_closures = True
        return hook(node, "generator", function, items)

    visit_ListComp = visit_SetComp = visit_DictComp = visit_GeneratorExp = _comprehension

    def visit_NamedExpr(self, node: ast.NamedExpr) -> ast.expr:
        identifier = self.mangled(node.target.id)
        self.functions[-1].bound[identifier] = None
        return hook(node, "assign", identifier, self.visit(node.value))

    # Statements that `flow.py` goes on to lower

    def visit_Pass(self, node: ast.stmt) -> ast.stmt:
        return node

    visit_Break = visit_Continue = visit_Pass

    def visit_Expr(self, node: ast.Expr) -> ast.stmt:
        value = self.visit(node.value)
        node.value = hook(node, "discarded", value) if type(node.value) is ast.Compare else value
        return node

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Raise(self, node: ast.Raise) -> ast.stmt:
        self.in_message = True
        node.exc, node.cause = (each and self.visit(each) for each in (node.exc, node.cause))
        self.in_message = False
        return node

    def visit_Chain(self, node: Chain) -> ast.stmt:
        for arm in node.arms:
            arm.test, arm.body = self.test(arm.test), self.block(arm.body)
        node.orelse = self.block(node.orelse)
        return node

    def visit_While(self, node: ast.While) -> ast.stmt:
        node.test = self.test(node.test)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def visit_For(self, node: ast.For) -> ast.stmt:
        node.iter = self.visit(node.iter)
        node.body, node.orelse = self.block(node.body), self.block(node.orelse)
        return node

    def visit_Attempt(self, node: Attempt) -> ast.stmt:
        node.opening, node.body = self.visit(node.opening), self.block(node.body)
        return node

    # Stores

    def visit_Assign(self, node: ast.Assign) -> list[ast.stmt]:
        value, lines = self.visit(node.value), []
        if len(node.targets) > 1:
            shared = self.temporary("value")
            lines, value = [syntax.assign(node, shared, value)], syntax.name(node, shared)
        for target in node.targets:
            is_sequence = isinstance(target, ast.Tuple | ast.List)
            source = hook(node, "unpack", value, _shape(target)) if is_sequence else value
            stored = self._target(target, "alias" if type(node) is LoopVariables else "")
            lines.append(at(node, ast.Assign([stored], source)))
        return [*lines]

    visit_LoopVariables = visit_Assign

    def visit_Delete(self, node: ast.Delete) -> ast.stmt:
        node.targets = [self._target(each) for each in node.targets]
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> list[ast.stmt]:
        # As in Python, the annotation of a variable does nothing.
        if node.value:
            return self.visit_Assign(at(node, ast.Assign([node.target], node.value)))
        if isinstance(node.target, ast.Name):
            self.functions[-1].bound[self.mangled(node.target.id)] = None
        return [at(node, ast.Pass())]

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        place = self._place(node.target)
        if isinstance(node.target, ast.Name):
            self.functions[-1].bound[node.target.id] = None
        update = method(node, place, "update", syntax.operator_name(node.op))
        return at(node, ast.Expr(syntax.call(node, update, self.visit(node.value))))

    def _target(self, node: ast.expr, table: str = "") -> ast.expr:
        """A target as one that a hook receives. `table` is the frame's attribute for names."""
        match node:
            case ast.Tuple() | ast.List():
                node.elts = [self._target(each, table) for each in node.elts]
            case ast.Starred():  # `unpack` has gathered its items
                return self._target(node.value, table)
            case ast.Attribute() | ast.Subscript():
                return at(node, ast.Attribute(self._place(node), "value", node.ctx))
            case ast.Name() if not node.id.startswith(HOOKS):
                identifier, frame = self.mangled(node.id), syntax.name(node, HOOKS)
                self.functions[-1].bound[identifier] = None
                names = syntax.attribute(node, frame, table) if table else frame
                return at(node, ast.Subscript(names, constant(node, identifier), node.ctx))
        return node

    def _place(self, node: ast.expr) -> ast.expr:
        """`a.b[i]` as `_hw_.named(a, "a").attr("b").item(i)`."""
        if isinstance(node, ast.Attribute):
            return method(node, self._place(node.value), "attr", self.mangled(node.attr))
        if isinstance(node, ast.Subscript):
            return method(node, self._place(node.value), "item", self.visit(node.slice))
        if not isinstance(node, ast.Name) or node.id.startswith(HOOKS):
            return hook(node, "unnamed", self.visit(node))
        node.id, node.ctx = self.mangled(node.id), ast.Load()
        return hook(node, "named", self.load(node), node.id, node in self.functions[-1].unread)


def _opens_no_scope(node: ast.expr | None) -> bool:
    """Whether its rewritten form has no nested function, which would not see a class's names."""
    scoped = ast.Lambda | ast.IfExp | ast.BoolOp | ast.Compare | ast.NamedExpr | Comprehension
    return not node or not any(isinstance(each, scoped) for each in ast.walk(node))


def _shape(target: ast.expr) -> object:
    """For `a, (b, *c)`: `(None, (None, "*"))`."""
    if isinstance(target, ast.Tuple | ast.List):
        return tuple(map(_shape, target.elts))
    return "*" if isinstance(target, ast.Starred) else None


def _walrus_targets(node: ast.AST) -> list[str]:
    found = [node.target.id] if isinstance(node, ast.NamedExpr) else []
    parts = () if isinstance(node, ast.Lambda) else ast.iter_child_nodes(node)
    return found + [name for part in parts for name in _walrus_targets(part)]


def _as_loops(node: Comprehension) -> list[ast.stmt]:
    result = syntax.name(node, _RESULT)
    inner: ast.stmt
    if isinstance(node, ast.GeneratorExp):
        inner = at(node, ast.Expr(at(node.elt, ast.Yield(node.elt))))
    elif isinstance(node, ast.DictComp):
        inner = syntax.run_hook(node.key, "put", result, node.key, node.value)
    else:
        inner = syntax.run_hook(node.elt, "add", result, node.elt)
    for clause in reversed(node.generators):
        if clause.is_async:  # only a coroutine could run it, and the table has none
            return [at(node, ast.AsyncFor(clause.target, clause.iter, [inner], []))]
        for condition in reversed(clause.ifs):
            inner = syntax.if_(condition, condition, [inner])
        inner = at(node, ast.For(clause.target, clause.iter, [inner], []))
    if isinstance(node, ast.GeneratorExp):
        return [inner]
    empty = {ast.ListComp: ast.List([], ast.Load()), ast.SetComp: ast.Set([])}
    start = at(node, empty.get(type(node)) or ast.Dict([], []))
    return [syntax.assign(node, _RESULT, start), inner, at(node, ast.Return(result))]
