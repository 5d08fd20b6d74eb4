"""Whose code a function is. That follows from where its file lies, and never from its name."""

from __future__ import annotations

import functools
import os
from pathlib import Path
from types import CodeType, FunctionType

from hwdsl.ir.location import is_ours, is_users

LANGUAGE = "hwdsl"
GENERATED = "generated"  # the methods that Python writes for dataclasses and named tuples
# Python's own modules that work on the user's objects. Rewritten, they need no model.
_REWRITTEN = frozenset(
    {"_collections_abc", "collections", "contextlib", "dataclasses", "functools"}
)
_INSTALLED = frozenset({"numpy", "_pytest"})  # any other installed package may be hardware
HELPER_CODE: set[CodeType] = set()  # of the wrapper that `m.helper` makes
_PACKAGE = Path(__file__).parents[1]


def library_of(function: FunctionType) -> str | None:
    """The library that a function belongs to; None if it is to be rewritten."""
    code = function.__code__
    if code.co_filename == "<string>":
        is_tuples = str(function.__globals__.get("__name__")).startswith("namedtuple_")
        if is_tuples or code.co_qualname.startswith("__create_fn__"):
            return GENERATED
    return _library_of_file(code.co_filename)


def is_users_function(candidate: object) -> bool:
    return type(candidate) is FunctionType and library_of(candidate) is None


@functools.cache
def _library_of_file(file: str) -> str | None:
    path = Path(file)
    if is_ours(file):
        # The library of parts and the models are written in the language, as users' code is.
        is_hardware = path.is_relative_to(_PACKAGE / "lib") or path.name.endswith("in_python.py")
        return None if is_hardware else LANGUAGE
    if is_users(file):
        return next(
            (name for name in _INSTALLED if f"-packages{os.sep}{name}{os.sep}" in file), None
        )
    if file.startswith("<frozen "):
        name = file.removeprefix("<frozen ").rstrip(">")
    elif path.parent.name == "hwtypes":
        name = "hwtypes"
    else:
        name = path.relative_to(Path(os.__file__).parent).parts[0].removesuffix(".py")
    return None if name in _REWRITTEN else name
