"""Last pass: branches, loops and exits ask the frame which statements to run.

No real `return`, `break` or `continue` is left. A path that leaves is marked dead, and the
statements after it are skipped until the frame says that some path is live again.
"""

from __future__ import annotations

import ast

from . import syntax
from .normalize import Untouched
from .syntax import HOOKS, Chain, at, first_line, hook, if_, run_hook

_MAY_LEAVE = (Chain, ast.For, ast.While, ast.Try, ast.TryStar, ast.With)
_LEAVES = (ast.Return, ast.Break, ast.Continue, ast.Raise)


def lower_flow(function: ast.FunctionDef) -> None:
    _Flow().function(function)


def _live(place: ast.AST) -> ast.expr:
    return hook(place, "live")


class _Flow:
    def __init__(self) -> None:
        self.marks = 0

    def function(self, node: ast.FunctionDef) -> None:
        end = first_line(node)
        node.body = [*self.block(node.body), at(end, ast.Return(hook(end, "finish")))]

    def block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        lowered: list[ast.stmt] = []
        group = lowered
        for index, statement in enumerate(statements):
            group += self.statement(statement)
            if isinstance(statement, _MAY_LEAVE + _LEAVES) and index + 1 < len(statements):
                group, place = [], first_line(statements[index + 1])
                lowered.append(if_(place, _live(place), group))
        return lowered

    def statement(self, node: ast.stmt) -> list[ast.stmt]:
        head = first_line(node)
        match node:
            case Untouched():
                return [node.definition]
            case ast.FunctionDef():
                self.function(node)
            case ast.Return():
                return [run_hook(node, "return_", node.value)]
            case ast.Break():
                return [run_hook(node, "break_")]
            case ast.Continue():
                return [run_hook(node, "continue_")]
            case ast.Raise():
                return [if_(head, hook(head, "reached"), [node])]
            case Chain():
                return self.chain(node)
            case ast.For() | ast.While():
                return self.loop(node)
            case ast.With():
                mark = self.mark()
                node.body = self.block(node.body)
                start = syntax.assign(head, mark, hook(head, "mark"))
                # The context manager may have swallowed an exception.
                return [start, node, run_hook(head, "resume", syntax.name(head, mark))]
            case ast.Try() | ast.TryStar():
                return self.try_(node)
        return [node]

    def mark(self) -> str:
        self.marks += 1
        return f"{HOOKS}mark{self.marks}"

    def chain(self, node: Chain) -> list[ast.stmt]:
        head = first_line(node)
        if len(node.arms) == 1 and getattr(node.arms[0].test, "value", None) is False:
            return [if_(head, node.arms[0].test, self.block(node.arms[0].body))]
        lowered: list[ast.stmt] = [run_hook(head, "begin")]
        for index, arm in enumerate(node.arms):
            place = arm.test
            steps = [*([hook(place, "next")] if index else []), hook(place, "test", arm.test)]
            lowered.append(if_(place, syntax.both(place, *steps), self.block(arm.body)))
        if node.orelse:
            lowered.append(if_(head, hook(head, "next"), self.block(node.orelse)))
        return [*lowered, run_hook(head, "end")]

    def loop(self, node: ast.For | ast.While) -> list[ast.stmt]:
        head = first_line(node)
        orelse, node.orelse = self.block(node.orelse), []
        node.body = self.block(node.body)
        if isinstance(node, ast.For):
            node.iter = hook(head, "iterate", node.iter)
        else:
            known = hook(node.test, "known", node.test, "the condition of a while loop")
            node.test = syntax.both(head, hook(head, "again"), known, hook(head, "turn"))
        after = [if_(head, hook(head, "loop_else"), orelse)] if orelse else []
        return [run_hook(head, "loop"), node, *after, run_hook(head, "end_loop")]

    def try_(self, node: ast.Try | ast.TryStar) -> list[ast.stmt]:
        head, mark = first_line(node), self.mark()

        def marked(field: str, place: ast.AST = head) -> ast.stmt:
            return run_hook(place, field, syntax.name(place, mark))

        node.body = self.block(node.body)
        if node.handlers:
            node.body = [run_hook(head, "begin_try"), *node.body, run_hook(head, "end")]
        for handler in node.handlers:
            handler.body = [marked("recover", first_line(handler)), *self.block(handler.body)]
        if node.orelse:
            node.orelse = [if_(head, _live(head), self.block(node.orelse))]
        if node.finalbody:
            final = self.block(node.finalbody)
            node.finalbody = [marked("begin_finally"), *final, marked("end_finally")]
        return [syntax.assign(head, mark, hook(head, "mark")), node]
