"""First pass: fewer kinds of statement.

`if`, `match` and `assert` become one flat kind of branch. `try` and `with` become an `Attempt`,
whose result says how its body ended, and ordinary code that acts on that result.
"""

from __future__ import annotations

import ast

from . import syntax
from .syntax import HOOKS, Attempt, Chain, LoopVariables, at, constant, first_line, hook, tuple_of


def normalize(function: ast.FunctionDef) -> None:
    function.body = _Normalizer().block(function.body)


class _Normalizer:
    def __init__(self) -> None:
        self.temporaries = 0
        self.handled: list[str] = []  # the exceptions of the handlers around this statement

    def temporary(self, word: str) -> str:
        self.temporaries += 1
        return f"{HOOKS}{word}{self.temporaries}"

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        return [each for statement in statements for each in self.statement(statement)]

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Expr(ast.YieldFrom(source)):
                item = self.temporary("item")
                passed_on = at(node, ast.Expr(at(node, ast.Yield(syntax.name(node, item)))))
                target = at(node, ast.Name(item, ast.Store()))
                return [at(node, ast.For(target, source, [passed_on], []))]
            case ast.If():
                return [self.chain(_flattened(node))]
            case ast.Assert():
                return [_assertion(node)]
            case ast.Match():
                subject = self.temporary("subject")
                cases = at(node, Chain([_case(subject, case) for case in node.cases], []))
                return [syntax.assign(node.subject, subject, node.subject), self.chain(cases)]
            case ast.For():
                item, place = self.temporary("item"), node.target
                bind = at(place, LoopVariables([place], syntax.name(place, item)))
                node.target = at(place, ast.Name(item, ast.Store()))
                node.body, node.orelse = [bind, *self.block(node.body)], self.block(node.orelse)
            case ast.While():
                node.body, node.orelse = self.block(node.body), self.block(node.orelse)
            case ast.Try():
                return self.try_(node)
            case ast.With():
                return self.with_(node.items, self.block(node.body))
            case ast.Raise(None) if self.handled:
                node.exc = syntax.name(node, self.handled[-1])
            case ast.FunctionDef() | ast.ClassDef():
                node.body = _Normalizer().block(node.body)
        return [node]

    def chain(self, node: Chain) -> Chain:
        for arm in node.arms:
            arm.body = self.block(arm.body)
        node.orelse = self.block(node.orelse)
        return node

    def try_(self, node: ast.Try) -> list[ast.stmt]:
        head, body = first_line(node), self.block(node.body)
        if node.handlers:
            raised = self.temporary("raised")
            kinds = [each.type or constant(each, None) for each in node.handlers]
            opening = hook(head, "begin_try", *map(syntax.thunk, kinds))
            arms = [self.handler(each, raised, index) for index, each in enumerate(node.handlers)]
            handlers = at(head, Chain(arms, self.block(node.orelse)))
            body = [at(head, Attempt(opening, body, raised)), handlers]
        if not node.finalbody:
            return body
        pending = self.temporary("pending")
        return [
            at(head, Attempt(hook(head, "begin_finally"), body, pending)),
            *self.block(node.finalbody),
            syntax.run_hook(head, "resume", syntax.name(head, pending)),
        ]

    def handler(self, node: ast.ExceptHandler, raised: str, index: int) -> ast.If:
        head, error = first_line(node), self.temporary("error")
        body: list[ast.stmt] = [
            syntax.assign(head, error, hook(head, "exception", syntax.name(head, raised)))
        ]
        self.handled.append(error)
        handling = self.block(node.body)
        self.handled.pop()
        if node.name:
            body.append(syntax.assign(head, node.name, syntax.name(head, error)))
            handling.append(at(head, ast.Delete([at(head, ast.Name(node.name, ast.Del()))])))
        test = hook(head, "is_for", syntax.name(head, raised), index)
        return syntax.if_(head, test, body + handling)

    def with_(self, items: list[ast.withitem], body: list[ast.stmt]) -> list[ast.stmt]:
        for item in reversed(items):
            place = item.context_expr
            manager, pending = self.temporary("manager"), self.temporary("pending")
            if item.optional_vars:
                value = hook(place, "entered", syntax.name(place, manager))
                body = [at(place, ast.Assign([item.optional_vars], value)), *body]
            opening = hook(place, "begin_finally", syntax.name(place, manager))
            names = (syntax.name(place, each) for each in (manager, pending))
            body = [
                syntax.assign(place, manager, hook(place, "enter", place)),
                at(place, Attempt(opening, body, pending)),
                syntax.run_hook(place, "exit", *names),
            ]
        return body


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
    # `_hw_.match` binds these; a bare annotation is what makes them local names.
    nothing = constant(place, None)
    declarations: list[ast.stmt] = [
        at(place, ast.AnnAssign(at(place, ast.Name(captured, ast.Store())), nothing, None, 1))
        for node in ast.walk(place)
        if (captured := getattr(node, "name", None) or getattr(node, "rest", None))
    ]
    test = syntax.both(place, test, *([case.guard] if case.guard else []))
    return syntax.if_(place, test, [*declarations, *case.body])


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
