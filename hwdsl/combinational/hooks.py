"""What the hooks for variables, loops and exceptions all need."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.scope import current_scope

if TYPE_CHECKING:
    from .trace import Trace


class Hooks:
    def __init__(self) -> None:
        self.scope = scope = current_scope("a call of a rewritten function")
        if scope.tracing is None:
            raise ControlFlowError(
                "a function nested in __call__ is called from outside any __call__"
            )
        self.trace: Trace = scope.tracing
        self.paths, self.branching, self.heap = scope.paths, self.trace.branching, self.trace.heap
        self.callee = self.trace.callee

    def live(self) -> bool:
        return self.paths.leaving is None
