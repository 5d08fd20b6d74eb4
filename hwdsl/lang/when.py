"""Conditions for structural code: `with m.when(c): ...`, then `elsewhen` and `otherwise`."""

from __future__ import annotations

from hwdsl.ir import here
from hwdsl.ir.errors import ControlFlowError, KindError
from hwdsl.ir.location import user_frame

from .context import current_scope
from .integers import IntSignal
from .netlist import Operand
from .paths import Arm, Region
from .value import describe, lift


class _Block:
    def __init__(self, word: str, condition: object, chain: Region | None = None) -> None:
        self._word, self._chain = word, chain
        self._scope = scope = current_scope(f"m.{word}")
        if scope.tracing:
            raise ControlFlowError(
                f"m.{word} is for structural code: in Python, the body of a `with` always runs",
                "Use if, elif and else here.",
            )
        condition = lift(condition)
        if not isinstance(condition, Operand | int):
            raise KindError(f"{describe(condition)} is not a condition", "Use a bit or a vector.")
        if isinstance(condition, IntSignal) and condition.high < 0:
            fix = "As in Python, ~ on a comparison of ints gives -1 or -2. Write ~m.bit(a < b)."
            raise KindError(f"this condition is an {condition!r}, and so always true", fix)
        scope.loc = here()
        self._condition = (
            scope.const(1, bool(condition))
            if isinstance(condition, int)
            else scope.nonzero(scope.node_of(condition))
        )

    def __enter__(self) -> _Block:
        scope, paths, frame = self._scope, self._scope.paths, user_frame()
        own_chain = self._chain or scope.when_chains.get(frame)
        if self._word == "when":
            scope.end_when_chain()
            paths.begin()
        elif paths.paused is None or own_chain not in (None, paths.paused):
            raise ControlFlowError(
                f"m.{self._word} does not follow its m.when or m.elsewhen",
                "Put it straight after one, with no wiring between, and no call of a circuit with "
                "state in its condition.",
            )
        paths.paused, self._chain = None, paths.stack[-1]
        # What was made between two blocks is outside both, and so older than either.
        self._chain.since = paths.tick()
        for outcome in self._chain.outcomes:
            outcome.time = self._chain.since
        if self._word != "otherwise":
            # The body of a `with` cannot be skipped, so even a constant condition opens an arm.
            paths.open(Arm(paths.tick(), self._condition))
        return self

    def __exit__(self, *exception: object) -> None:
        scope = self._scope
        scope.end_when_chain()
        scope.paths.next()
        scope.paths.paused = scope.when_chains[user_frame()] = self._chain
        if self._word == "otherwise":
            scope.end_when_chain()

    def elsewhen(self, condition: object) -> _Block:
        return _Block("elsewhen", condition, self._chain)

    def otherwise(self) -> _Block:
        return _Block("otherwise", True, self._chain)


def when(condition: object) -> _Block:
    """Wiring inside the block holds only where `condition` is true."""
    return _Block("when", condition)


def elsewhen(condition: object) -> _Block:
    """The `elif` of `when`: `with m.elsewhen(c):` goes straight after a `when` or `elsewhen`."""
    return _Block("elsewhen", condition)


def otherwise() -> _Block:
    """The `else` of `when`: wiring in `with m.otherwise():` holds where no earlier block does."""
    return _Block("otherwise", True)
