"""Runs the user's ast_tools passes on our tree, whether they want `ast` or LibCST."""

from __future__ import annotations

import ast
import io
import itertools
import re
import tokenize
from collections.abc import Callable, Iterable, MutableMapping
from types import FunctionType, ModuleType
from typing import Any

from hwdsl.ir.errors import KindError

from .options import closure_of
from .source import nested_code

Args = tuple[Any, Any, MutableMapping[str, Any]]
Pass = Callable[[Args], Args]


def adapted(passes: Any) -> list[Pass]:
    """The passes as ones from `ast` to `ast`. A run of LibCST passes shares one round trip."""
    passes = list(passes) if isinstance(passes, Iterable) else [passes]
    for each in passes:
        if isinstance(each, type) or not callable(each):
            raise KindError(f"{each!r} is not a pass", "Give an instance, as in [loop_unroll()].")
    return [
        _Checked(list(group)) if wants_ast else _ThroughLibCST(list(group))
        for wants_ast, group in itertools.groupby(passes, _wants_ast)
    ]


def _wants_ast(user_pass: Any) -> bool:
    """Passes do not say. Those of ast_tools take LibCST; one that leads to `ast` takes that."""
    method = getattr(user_pass, "rewrite", user_pass)
    pending = [getattr(method, "__func__", method), *getattr(user_pass, "__dict__", {}).values()]
    home, packages, seen = getattr(method, "__module__", None), set(), set()
    while pending:
        item = pending.pop()
        if id(item) in seen:
            continue
        seen.add(id(item))
        if isinstance(item, ModuleType):
            packages.add(item.__name__.partition(".")[0])
            continue
        packages.add(str(getattr(item, "__module__", "")).partition(".")[0])
        pending += item.__mro__ if isinstance(item, type) else [type(item)]
        if isinstance(item, FunctionType) and item.__module__ == home:
            visible = item.__globals__ | closure_of(item)
            words = [word for code in nested_code(item.__code__) for word in code.co_names]
            hints = item.__annotations__.values()
            words += [hint.partition(".")[0] for hint in hints if isinstance(hint, str)]
            pending += [*hints, *closure_of(item).values(), *map(visible.get, words)]
    return bool(packages & {"ast", "_ast"}) and "libcst" not in packages


class _Checked:
    def __init__(self, passes: list[Pass]) -> None:
        self.passes = passes

    def run(self, args: Args) -> Args:
        for each in self.passes:
            args = each(args)
        return args

    def __call__(self, args: Args) -> Args:
        tree, env, metadata = self.run(args)
        if not isinstance(tree, ast.FunctionDef):
            raise KindError(f"a pass gave {type(tree).__name__}, and not a function definition")
        return ast.fix_missing_locations(tree), env, metadata


class _ThroughLibCST(_Checked):
    """LibCST keeps comments but no positions, so each statement's line travels in a comment."""

    def __call__(self, args: Args) -> Args:
        import libcst

        tree, env, metadata = args
        changed, env, metadata = self.run(
            (libcst.parse_statement(_with_line_comments(tree)), env, metadata)
        )
        text = libcst.Module([changed]).code
        result = ast.parse(text).body[0]
        _restore_lines(result, text, tree.lineno)
        return result, env, metadata


def _with_line_comments(tree: ast.AST) -> str:
    text = ast.unparse(tree)
    lines = text.split("\n")
    marks: dict[int, int] = {}
    for old, new in zip(_statements(tree), _statements(ast.parse(text)), strict=True):
        is_simple = (
            isinstance(new, ast.stmt) and not hasattr(new, "body") and not hasattr(new, "cases")
        )
        marks.setdefault(new.end_lineno if is_simple else new.lineno, old.lineno)
    for line, original in marks.items():
        lines[line - 1] += f"  # line {original}"
    return "\n".join(lines) + "\n"


def _statements(tree: ast.AST) -> list[Any]:
    """Whatever starts a line, in source order."""
    found: list[Any] = []
    pending = [tree]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.match_case):
            found.append(node.pattern)
        elif isinstance(node, ast.stmt | ast.ExceptHandler):
            found.append(node)
        pending.extend(reversed(list(ast.iter_child_nodes(node))))
    return found


def _restore_lines(tree: ast.AST, text: str, first: int) -> None:
    marks = {
        token.start[0]: int(found[1])
        for token in tokenize.generate_tokens(io.StringIO(text).readline)
        if token.type == tokenize.COMMENT and (found := re.fullmatch(r"# line (\d+)", token.string))
    }
    # A line that a pass wrote takes the number of the one before it.
    originals = list(
        itertools.accumulate(
            range(text.count("\n") + 2), lambda last, line: marks.get(line, last), initial=first
        )
    )[1:]
    for node in ast.walk(tree):
        if hasattr(node, "lineno"):
            placed: Any = node
            placed.lineno = placed.end_lineno = originals[placed.lineno]
            placed.end_col_offset = placed.col_offset
