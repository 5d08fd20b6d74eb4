"""First pass: `if`, `match` and `assert` all become one flat kind of branch.

It also marks the nested definitions that stay as they are: classes, generators and coroutines.
"""

from __future__ import annotations

import ast

from . import syntax
from .syntax import Chain, at, constant, hook, tuple_of


def normalize(function: ast.FunctionDef) -> None:
    function.body = _Normalizer().block(function.body)


def is_left_alone(node: ast.AST) -> bool:
    if isinstance(node, ast.ClassDef | ast.AsyncFunctionDef):
        return True
    if not isinstance(node, ast.FunctionDef):
        return False
    pending: list[ast.AST] = list(node.body)
    while pending:
        inner = pending.pop()
        if isinstance(inner, ast.Yield | ast.YieldFrom):
            return True
        if not isinstance(inner, ast.FunctionDef | ast.Lambda):
            pending.extend(ast.iter_child_nodes(inner))
    return False


class Untouched(ast.stmt):
    """A definition that later passes do not enter."""

    _fields = ()

    def __init__(self, definition: ast.stmt, name: str) -> None:
        self.definition, self.name = definition, name


class _Normalizer:
    def __init__(self) -> None:
        self.subjects = 0

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [each for statement in statements for each in self.statement(statement)]

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        before: list[ast.stmt] = []
        if is_left_alone(node):
            return [at(node, Untouched(node, getattr(node, "name", "")))]
        if isinstance(node, ast.If):
            node = _flattened(node)
        elif isinstance(node, ast.Assert):
            node = _assertion(node)
        elif isinstance(node, ast.Match):
            self.subjects += 1
            subject = f"{syntax.HOOKS}subject{self.subjects}"
            before = [syntax.assign(node.subject, subject, node.subject)]
            node = at(node, Chain([_case(subject, case) for case in node.cases], []))
        for owner, field in syntax.blocks(node):
            setattr(owner, field, self.block(getattr(owner, field)))
        return [*before, node]


def _flattened(node: ast.If) -> Chain:
    arms = [node]
    while len(arms[-1].orelse) == 1 and isinstance(arms[-1].orelse[0], ast.If):
        arms.append(arms[-1].orelse[0])
    orelse = arms[-1].orelse
    for arm in arms:
        arm.orelse = []
    return at(node, Chain(arms, orelse))


def _assertion(node: ast.Assert) -> Chain:
    message = [] if node.msg is None else [node.msg]
    fail = syntax.run_hook(node, "fail", ast.unparse(node.test), *message)
    failing = at(node.test, ast.UnaryOp(ast.Not(), node.test))
    return at(node, Chain([syntax.if_(node, failing, [fail])], []))


def _case(subject: str, case: ast.match_case) -> ast.If:
    place = case.pattern
    test: ast.expr = hook(place, "match", syntax.name(place, subject), _pattern(place))
    captured = [
        identifier
        for node in ast.walk(place)
        if (identifier := getattr(node, "name", None) or getattr(node, "rest", None))
    ]
    # `_hw_.match` binds these; a dead assignment is what makes them local names.
    declarations = [syntax.assign(place, each, constant(place, None)) for each in captured]
    dead: list[ast.stmt] = (
        [syntax.if_(place, constant(place, False), [*declarations])] if captured else []
    )
    test = syntax.both(place, test, *([case.guard] if case.guard else []))
    return syntax.if_(place, test, [*dead, *case.body])


def _pattern(node: ast.pattern) -> ast.expr:
    """A pattern as nested tuples, which `combinational/patterns.py` reads."""

    def made(kind: str, *parts: ast.expr | str | None) -> ast.expr:
        items = [each if isinstance(each, ast.expr) else constant(node, each) for each in parts]
        return tuple_of(node, [constant(node, kind), *items])

    def each_of(patterns: list[ast.pattern]) -> ast.expr:
        return tuple_of(node, [_pattern(each) for each in patterns])

    match node:
        case ast.MatchValue():
            return made("value", node.value)
        case ast.MatchSingleton():
            return made("singleton", constant(node, node.value))
        case ast.MatchSequence():
            return made("sequence", each_of(node.patterns))
        case ast.MatchStar():
            return made("star", node.name)
        case ast.MatchOr():
            return made("either", each_of(node.patterns))
        case ast.MatchMapping():
            return made("mapping", tuple_of(node, node.keys), each_of(node.patterns), node.rest)
        case ast.MatchClass():
            fields = constant(node, tuple(node.kwd_attrs))
            return made(
                "instance", node.cls, each_of(node.patterns), fields, each_of(node.kwd_patterns)
            )
    assert isinstance(node, ast.MatchAs)
    return made("capture", _pattern(node.pattern) if node.pattern else None, node.name)
