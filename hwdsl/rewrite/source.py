"""Finds the syntax tree of a function, with its real file and line numbers."""

from __future__ import annotations
import __future__

import ast
import copy
import functools
import linecache
import os
import time
import warnings
from collections.abc import Iterator
from types import CodeType, FunctionType

from hwdsl.ir import Location, here
from hwdsl.ir.errors import LimitError, SourceError
from hwdsl.ir.location import is_users

# A file older than this process was not edited after it was imported. The margin is for start-up.
_STARTED = time.time() - 60


def definition_line(code: CodeType) -> Location:
    return Location(code.co_filename, code.co_firstlineno)


def find_definition(function: FunctionType) -> ast.FunctionDef:
    """A tree of the function that is the caller's to change. A lambda comes back as a `def`."""
    code = function.__code__
    file = code.co_filename
    if file.startswith("<frozen "):  # some of Python's own modules
        file = function.__globals__.get("__file__", file)
    linecache.checkcache(file)
    text = "".join(linecache.getlines(file, function.__globals__))
    # From Python 3.13 the text of `python -c` is kept under the name that exec also uses.
    if not text or code.co_filename == "<string>":
        raise SourceError(
            f"cannot find the source of {function.__qualname__}, which must be rewritten",
            "Define it in a file or in IPython, not through exec, python -c or the plain prompt. "
            "If it takes only Python values, m.static(f, *args) runs it as it is.",
            [definition_line(code), here()],
        )
    try:
        found = _locate(code, text) if _is_current(function, text) else None
    except SyntaxError:
        found = None
    except RecursionError:
        raise too_deep(code) from None
    if found is None:
        raise SourceError(
            f"the source of {function.__qualname__} has changed since it was imported",
            "Run the program again, or reload the module.",
            [definition_line(code)],
        )
    return found


def may_return_a_value(function: FunctionType) -> bool:
    """Whether some `return` in it gives anything but None or False."""
    returns = (
        each.value for each in ast.walk(find_definition(function)) if type(each) is ast.Return
    )
    return any(each and getattr(each, "value", each) not in (None, False) for each in returns)


def too_deep(code: CodeType) -> LimitError:
    return LimitError(
        f"{code.co_name} nests expressions or statements too deeply to rewrite",
        "Write a very long expression as a loop, or in several statements.",
        [definition_line(code)],
    )


def _is_current(function: FunctionType, text: str) -> bool:
    code = function.__code__
    file = code.co_filename
    if not is_users(file) or not os.path.exists(file):
        return True
    if max(os.path.getmtime(file), os.path.getctime(file)) < _STARTED:
        return True
    if "@pytest_ar" in function.__globals__:  # pytest has changed the code, so it cannot match
        return True
    flags = code.co_flags & __future__.annotations.compiler_flag
    return any(code == each for each in _compiled(text, flags).get(code.co_firstlineno, ()))


@functools.lru_cache(maxsize=8)
def _compiled(text: str, flags: int) -> dict[int, list[CodeType]]:
    by_line: dict[int, list[CodeType]] = {}
    with warnings.catch_warnings(action="ignore"):  # the import has given them already
        for code in nested_code(compile(text, "", "exec", flags, dont_inherit=True)):
            by_line.setdefault(code.co_firstlineno, []).append(code)
    return by_line


def nested_code(code: CodeType) -> Iterator[CodeType]:
    """`code` and that of every function inside it."""
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


@functools.lru_cache(maxsize=64)
def _spans(text: str) -> dict[tuple[str, int], tuple[int, int, bool]]:
    """For each def by name and first line: its own first and last line, and if it is indented."""
    spans = {}
    pending: list[ast.AST] = [_parse(text)]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.FunctionDef):
            first = min([node.lineno, *(each.lineno for each in node.decorator_list)])
            spans[node.name, first] = (node.lineno, node.end_lineno or 0, node.col_offset > 0)
        for field in ("body", "orelse", "finalbody", "handlers", "cases"):
            pending.extend(getattr(node, field, ()))
    return spans


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _locate(code: CodeType, text: str) -> ast.FunctionDef | None:
    if code.co_name == "<lambda>":
        return _locate_lambda(code, text)
    span = _spans(text).get((code.co_name, code.co_firstlineno))
    if span is None:
        return None
    # Parsing these lines again is the quickest way to a private tree. The padding keeps the line
    # numbers, and the `if` keeps the columns.
    first, last, indented = span
    padding = "\n" * (first - 2) + "if 1:\n" if indented else "\n" * (first - 1)
    node = _parse(padding + "\n".join(text.split("\n")[first - 1 : last])).body[0]
    node = node.body[0] if isinstance(node, ast.If) else node
    assert isinstance(node, ast.FunctionDef)
    return node


@functools.lru_cache(maxsize=8)
def _lambdas(text: str) -> dict[int, list[ast.Lambda]]:
    by_line: dict[int, list[ast.Lambda]] = {}
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.Lambda):
            by_line.setdefault(node.lineno, []).append(node)
    return by_line


def _locate_lambda(code: CodeType, text: str) -> ast.FunctionDef | None:
    # Several may share a line: take the innermost whose body holds all of the code's positions.
    places = [
        (line, column)
        for line, _, column, end in code.co_positions()
        if line and column is not None and (column or end)
    ]
    candidates = [
        node
        for node in _lambdas(text).get(code.co_firstlineno, ())
        if all(
            (node.body.lineno, node.body.col_offset)
            <= place
            < (node.body.end_lineno or 0, node.body.end_col_offset or 0)
            for place in places
        )
    ]
    if not candidates:
        return None
    found = copy.deepcopy(candidates[-1])
    definition = ast.parse("def _lambda_(): pass").body[0]
    assert isinstance(definition, ast.FunctionDef)
    definition.args = found.args
    definition.body = [ast.copy_location(ast.Return(found.body), found.body)]
    return ast.copy_location(definition, found)
