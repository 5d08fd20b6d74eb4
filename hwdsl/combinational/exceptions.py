"""The hooks for `try` and `with`. They are as in Python, as long as no signal decides."""

from __future__ import annotations

import contextlib
import sys
from dataclasses import dataclass
from typing import Any

from hwdsl.ir import here
from hwdsl.ir.errors import BoundsError, ControlFlowError, HardwareError, UnknownNameError
from hwdsl.lang.paths import Region, Try
from hwdsl.lang.scope import Scope, last_user_line

from .hooks import Hooks


@dataclass(slots=True)
class _Mark:
    depth: int
    exits: int
    leaving: Any = None


def caught_under_signal() -> ControlFlowError:
    error = sys.exception()
    return ControlFlowError(
        "an exception is raised under a condition on a signal, and then caught",
        "Hardware cannot throw. Use if and else.",
        [last_user_line(error) if error else None, here()],
    )


def _is_refusal(error: BaseException | None) -> bool:
    """Whether we could not build something, where Python on values might have gone on."""
    return isinstance(error, HardwareError) and not isinstance(
        error, BoundsError | UnknownNameError
    )


class _Managed:
    """A context manager whose two methods are watched, as other calls are."""

    def __init__(self, frame: Exceptions, manager: Any) -> None:
        self.frame, self.manager = frame, manager

    def __enter__(self) -> Any:
        self.mark = self.frame.mark()
        self.frame.trace.suppressing += isinstance(self.manager, contextlib.suppress)
        return self.frame.callee(self.manager.__enter__)()

    def __exit__(self, *raised: Any) -> Any:
        frame = self.frame
        frame.trace.suppressing -= isinstance(self.manager, contextlib.suppress)
        if _is_refusal(raised[1]):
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
        """An exception has been caught: that is as in Python, unless a signal decided it."""
        if _is_refusal(sys.exception()):
            raise
        self.resume(mark)

    def resume(self, mark: _Mark) -> None:
        self.unwind(self.scope, mark.depth)

    @staticmethod
    def unwind(scope: Scope, depth: int) -> None:
        stack: list[Region] = scope.paths.stack
        if any(region.guard for region in stack[depth:]):
            raise caught_under_signal()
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
