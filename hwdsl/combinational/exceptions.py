"""The hooks for `try` and `with`. They are as in Python, as long as no signal decides."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import BoundsError, ControlFlowError, HardwareError, LimitError, UnboundError
from hwdsl.lang.paths import Region, Try
from hwdsl.lang.scope import Scope, last_user_line

from .hooks import Hooks


@dataclass(slots=True)
class _Mark:
    depth: int
    exits: int
    leaving: Any = None


class _Managed:
    """A context manager whose two methods are watched, as other calls are."""

    def __init__(self, frame: Exceptions, manager: Any) -> None:
        self.frame, self.manager = frame, manager

    def __enter__(self) -> Any:
        self.mark = self.frame.mark()
        return self.frame.callee(self.manager.__enter__)()

    def __exit__(self, *raised: Any) -> Any:
        frame = self.frame
        if isinstance(raised[1], HardwareError) and not isinstance(raised[1], BoundsError):
            return False
        if isinstance(self.manager, contextlib.suppress | contextlib.nullcontext):
            return self.manager.__exit__(*raised)
        frame.begin_finally(self.mark)
        swallows = frame.callee(self.manager.__exit__)(*raised)
        frame.end_finally(self.mark)
        return swallows


class Exceptions(Hooks):
    def managed(self, manager: Any) -> Any:
        return _Managed(self, manager)

    def mark(self) -> _Mark:
        stack = self.paths.stack
        return _Mark(len(stack), sum(len(each.outcomes) for each in stack))

    def begin_try(self) -> None:
        self.paths.open(Try(self.paths.tick()))

    def recover(self, mark: _Mark) -> None:
        """An exception may have been caught: that is as in Python, unless a signal decided it."""
        error = sys.exception()
        if isinstance(error, ControlFlowError | LimitError | UnboundError):
            raise error
        self.unwind(self.scope, mark.depth)

    @staticmethod
    def unwind(scope: Scope, depth: int) -> None:
        stack: list[Region] = scope.paths.stack
        if any(region.guard for region in stack[depth:]):
            error = sys.exception()
            raise ControlFlowError(
                "an exception is raised under a condition on a signal, and then caught",
                "Hardware cannot throw. Use if and else.",
                [last_user_line(error) if error else None, here()],
            )
        while len(stack) > depth:
            scope.paths.leaving = None
            scope.paths.arrive()

    def begin_finally(self, mark: _Mark) -> None:
        stack = self.paths.stack[: mark.depth]
        if sum(len(each.outcomes) for each in stack) != mark.exits:
            raise ControlFlowError(
                "a return, break or continue under a signal would skip a finally or an __exit__",
                "Set a variable in the block, and leave after it.",
            )
        if len(self.paths.stack) > mark.depth and sys.exception():
            if not any(region.guard for region in self.paths.stack[mark.depth :]):
                self.unwind(self.scope, mark.depth)
        mark.leaving, self.paths.leaving = self.paths.leaving, None

    def end_finally(self, mark: _Mark) -> None:
        if mark.leaving and self.live():
            self.paths.leaving = mark.leaving
