"""Runs the user's ast_tools passes on our tree, whether they want `ast` or LibCST."""

from __future__ import annotations

import ast
import contextlib
import copy
import functools
import inspect
import io
import itertools
import re
import tokenize
import typing
from collections.abc import Callable, Iterable, MutableMapping
from typing import Any, cast

from hwdsl.ir.errors import KindError

from .syntax import Placed

Args = tuple[Any, object, MutableMapping[str, object]]
Pass = Callable[[Args], Args]
_WRONG_TREE = (AttributeError, TypeError, AssertionError)


def adapted(passes: object) -> list[Pass]:
    """The passes as ones from `ast` to `ast`."""
    listed: list[Pass] = list(passes) if isinstance(passes, Iterable) else [cast(Pass, passes)]
    for each in listed:
        if isinstance(each, type) or not callable(each):
            raise KindError(f"{each!r} is not a pass", "Give an instance, as in [loop_unroll()].")
    return [functools.partial(_runner(each), each) for each in listed]


def _runner(user_pass: Pass) -> Callable[[Pass, Args], Args]:
    """In ast_tools' protocol, the annotation of `rewrite`'s tree says what kind it is."""
    with contextlib.suppress(AttributeError, NameError, TypeError, KeyError, StopIteration):
        method = user_pass.rewrite  # type: ignore[attr-defined]
        tree = typing.get_type_hints(method)[next(iter(inspect.signature(method).parameters))]
        if issubclass(tree, ast.AST):
            return _on_ast
        if tree.__module__.startswith("libcst"):
            return _on_libcst
    return _on_either


def _on_ast(user_pass: Pass, args: Args) -> Args:
    tree, env, metadata = user_pass(args)
    if not isinstance(tree, ast.FunctionDef):
        raise KindError(f"a pass gave {type(tree).__name__}, and not a function definition")
    return ast.fix_missing_locations(tree), env, metadata


def _on_libcst(user_pass: Pass, args: Args) -> Args:
    """LibCST keeps comments but no positions, so each statement's line travels in a comment."""
    import libcst

    tree, env, metadata = args
    given = libcst.parse_statement(_with_line_comments(tree))
    changed, env, metadata = user_pass((given, env, metadata))
    if changed is given:
        return tree, env, metadata
    text = libcst.Module([changed]).code
    result = ast.parse(text).body[0]
    _restore_lines(result, text, tree.lineno)
    return result, env, metadata


def _on_either(user_pass: Pass, args: Args) -> Args:
    """A pass that does not say gets the protocol's LibCST, and then `ast` if that did nothing."""
    try:
        result = _on_libcst(user_pass, args)
    except _WRONG_TREE:
        return _on_ast(user_pass, args)
    if result[0] is args[0]:
        with contextlib.suppress(*_WRONG_TREE):
            return _on_ast(user_pass, (copy.deepcopy(result[0]), *result[1:]))
    return result


def _with_line_comments(tree: ast.AST) -> str:
    text = ast.unparse(tree)
    lines = text.split("\n")
    marks: dict[int, int] = {}
    for old, new in zip(_statements(tree), _statements(ast.parse(text)), strict=True):
        is_simple = (
            isinstance(new, ast.stmt) and not hasattr(new, "body") and not hasattr(new, "cases")
        )
        marks.setdefault((is_simple and new.end_lineno) or new.lineno, old.lineno)
    for line, original in marks.items():
        lines[line - 1] += f"  # line {original}"
    return "\n".join(lines) + "\n"


def _statements(tree: ast.AST) -> list[ast.stmt | ast.ExceptHandler | ast.pattern]:
    """Whatever starts a line, in source order."""
    found: list[ast.stmt | ast.ExceptHandler | ast.pattern] = []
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
            placed = cast(Placed, node)
            placed.lineno = placed.end_lineno = originals[placed.lineno]
            placed.end_col_offset = placed.col_offset
