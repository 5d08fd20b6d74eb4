"""Tells the user's code, which is rewritten or watched, from Python's, ours and libraries'."""

from __future__ import annotations

import sys
from types import CodeType, FunctionType, ModuleType
from typing import Any

from hwdsl.rewrite.syntax import ENTER, HOOKS

_OPAQUE_PACKAGES = frozenset(
    {*sys.stdlib_module_names, "hwdsl", "numpy", "hwtypes", "_pytest", "pytest"}
)


def is_opaque(kind: Any) -> bool:
    """Whether a class, function or module belongs to Python, to us or to a library that we know."""
    module = kind.__name__ if isinstance(kind, ModuleType) else getattr(kind, "__module__", "")
    return str(module).partition(".")[0] in _OPAQUE_PACKAGES


def users_own(owner: Any, method: str) -> bool:
    function = getattr(type(owner), method, None)
    return isinstance(function, FunctionType) and not is_opaque(function)


def has_hooks(code: CodeType) -> bool:
    """Whether this is rewritten code."""
    return ENTER in code.co_freevars or HOOKS in code.co_freevars


def is_generated(function: Any) -> bool:
    """Whether Python wrote a function, as it does a dataclass's methods."""
    return isinstance(function, FunctionType) and function.__code__.co_filename == "<string>"


def is_numpy_array(value: Any) -> bool:
    numpy = sys.modules.get("numpy")
    return numpy is not None and isinstance(value, numpy.ndarray)
