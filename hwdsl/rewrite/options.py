"""The options of a rewrite, and its result."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from types import CellType, CodeType, FunctionType

from .syntax import ENTER


@dataclass(frozen=True)
class RewriteOptions:
    pre_passes: Sequence[object] = ()
    post_passes: Sequence[object] = ()
    env: Mapping[str, object] | None = None
    debug: bool = False
    path: str | os.PathLike[str] | None = None
    file_name: str | None = None


@dataclass(frozen=True)
class Rewritten:
    """Rewritten code, which serves every function that has the original's."""

    code: CodeType
    added_names: Mapping[str, object] = field(default_factory=dict)

    def bind(self, original: FunctionType, enter: object) -> FunctionType:
        """A function with the original's globals, defaults and closure cells."""
        cells = dict(zip(original.__code__.co_freevars, original.__closure__ or (), strict=True))
        cells |= {name: CellType(each) for name, each in {**self.added_names, ENTER: enter}.items()}
        closure = tuple(cells[name] for name in self.code.co_freevars)
        function = FunctionType(
            self.code, original.__globals__, original.__name__, original.__defaults__, closure
        )
        function.__kwdefaults__ = original.__kwdefaults__
        return function


def closure_of(function: FunctionType) -> dict[str, object]:
    """The function's free variables that have a value."""
    cells = zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    values = {}
    for name, cell in cells:
        with contextlib.suppress(ValueError):
            values[name] = cell.cell_contents
    return values
