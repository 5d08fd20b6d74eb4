"""Last pass: branches, loops and exits ask the frame which statements to run.

No real `return`, `break`, `continue` or `raise` is left. A path that leaves is marked dead, and the
statements after it are skipped until the frame says that some path is live again. An exception ends
only its own path too: each block hands it to the frame, and the other paths go on.
"""

from __future__ import annotations

import ast

from . import syntax
from .syntax import HOOKS, Attempt, Chain, at, first_line, hook, if_, run_hook

_MAY_LEAVE = (Chain, Attempt, ast.For, ast.While, ast.Return, ast.Break, ast.Continue, ast.Raise)
# Python compiles no more than 20 nested loops and try blocks.
_MOST_BLOCKS = 18


def lower_flow(function: ast.FunctionDef) -> None:
    """The prologue, up to the statement that makes the frame, stays as it is."""
    start = next(index for index, each in enumerate(function.body) if _makes_frame(each)) + 1
    for nested in function.body[:start]:
        if isinstance(nested, ast.FunctionDef):
            lower_flow(nested)
    end, statements = first_line(function), function.body[start:]
    flow = _Flow(_blocks_needed(statements) <= _MOST_BLOCKS)
    body = flow.guarded(end, flow.block(statements), is_outermost=True)
    function.body[start:] = [*body, at(end, ast.Return(hook(end, "finish")))]


def _makes_frame(node: ast.stmt) -> bool:
    return isinstance(node, ast.Assign) and getattr(node.targets[0], "id", None) == HOOKS


def _blocks_needed(statements: list[ast.stmt]) -> int:
    most = 0
    for node in statements:
        if isinstance(node, Chain):
            most = max(most, *(_blocks_needed(arm.body) + 1 for arm in node.arms))
        if isinstance(node, Chain | Attempt | ast.For | ast.While):
            inside = [*getattr(node, "body", ()), *getattr(node, "orelse", ())]
            most = max(most, _blocks_needed(inside) + 1 + isinstance(node, ast.For | ast.While))
    return most


class _Flow:
    """A function that nests too deeply `catches` nothing, and there an exception is refused."""

    def __init__(self, catches: bool) -> None:
        self.catches = catches
        self.loops: list[str] = []
        self.continued: set[str] = set()
        self.count = 0

    def guarded(
        self, place: syntax.Placed, body: list[ast.stmt], is_outermost: bool = False
    ) -> list[ast.stmt]:
        if not self.catches and not is_outermost:
            return body
        kinds = hook(place, "caught" if self.catches else "uncaught")
        handler = at(place, ast.ExceptHandler(kinds, None, [at(place, ast.Pass())]))
        return [at(first_line(body[0]), ast.Try(body, [handler], [], []))]

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        group = lowered
        for index, statement in enumerate(statements):
            group += self.statement(statement)
            if isinstance(statement, _MAY_LEAVE) and index + 1 < len(statements):
                group, place = [], first_line(statements[index + 1])
                lowered.append(if_(place, hook(place, "live"), group))
        return lowered

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        match node:
            case ast.Return():
                return [run_hook(node, "return_", node.value)]
            case Chain():
                return self.chain(node)
            case ast.For() | ast.While():
                return self.loop(node)
            case ast.Break() | ast.Continue():
                if isinstance(node, ast.Continue):
                    self.continued.add(self.loops[-1])
                step = "break_" if isinstance(node, ast.Break) else "continue_"
                return [_on_loop(node, self.loops[-1], step)]
            case ast.Raise():
                return [run_hook(node, "raise_", node.exc, node.cause)]
            case Attempt():
                body = self.guarded(node, self.block(node.body))
                end = syntax.assign(node, node.result, hook(node, "end_attempt"))
                return [at(node, ast.Expr(node.opening)), *body, end]
            case ast.FunctionDef():
                lower_flow(node)
            case ast.ClassDef():
                for each in node.body:
                    self.statement(each)
        return [node]

    def chain(self, node: Chain) -> list[ast.stmt]:
        head = first_line(node)
        lowered: list[ast.stmt] = [run_hook(head, "begin")]
        for index, arm in enumerate(node.arms):
            place = arm.test
            steps = [*([hook(place, "next")] if index else []), hook(place, "test", arm.test)]
            tested = if_(place, syntax.both(place, *steps), self.block(arm.body))
            lowered += self.guarded(head, [tested])
        if node.orelse:
            lowered += self.guarded(head, [if_(head, hook(head, "next"), self.block(node.orelse))])
        return [*lowered, run_hook(head, "end")]

    def loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        head = first_line(node)
        self.count += 1
        loop = f"{HOOKS}loop{self.count}"
        self.loops.append(loop)
        body = self.block(node.body)
        self.loops.pop()
        if isinstance(node, ast.For):
            target, start = node.target, hook(head, "loop", node.iter, loop in self.continued)
        else:
            target = at(head, ast.Name(f"{HOOKS}turn", ast.Store()))
            start = hook(head, "repeat", loop in self.continued)
            test = (node.test, isinstance(node.test, ast.Constant))
            body = [if_(head, syntax.method(head, syntax.name(head, loop), "goes_on", *test), body)]
        turns = at(head, ast.For(target, syntax.name(head, loop), self.guarded(head, body), []))
        after: list[ast.stmt] = []
        if node.orelse:
            after = self.guarded(head, [if_(head, hook(head, "live"), self.block(node.orelse))])
        return [syntax.assign(head, loop, start), turns, *after, _on_loop(head, loop, "end")]


def _on_loop(place: syntax.Placed, loop: str, step: str) -> ast.stmt:
    return at(place, ast.Expr(syntax.method(place, syntax.name(place, loop), step)))
