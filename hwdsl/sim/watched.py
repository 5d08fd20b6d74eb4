"""An engine around another, which takes one edge at a time so that each can be recorded."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from .engine import Array, Clocks, Engine, Value

if TYPE_CHECKING:
    from .vcd import VcdTrace

PERIOD = 10_000  # of a step, in picoseconds
_PAUSE = 1_000


class Watched(Engine):
    """Calls `before_step` before each step, and writes every change to `trace`."""

    def __init__(
        self, inner: Engine, before_step: Callable[[], None] | None, trace: VcdTrace | None
    ) -> None:
        super().__init__(inner.module)
        self.events, self.lanes = inner.events, inner.lanes
        self._inner, self._before_step, self._trace = inner, before_step, trace
        self._poked: set[str] = set()  # since time last passed
        self.keeps_time = False  # whether the caller says when time passes

    def pass_time(self, picoseconds: int) -> None:
        if self._trace:
            self._trace.time += picoseconds
        self._poked.clear()

    def poke(self, values: Mapping[str, Value]) -> None:
        if not self.keeps_time and not self._poked.isdisjoint(values):
            self.pass_time(_PAUSE)  # or the value before would never be seen
        self._poked.update(values)
        self._inner.poke(values)
        self._record()

    def peek(self, ports: Sequence[str]) -> Sequence[Value]:
        return self._inner.peek(ports)

    def check(self) -> None:
        if self._before_step:
            self._before_step()
        self._inner.check()

    def step(self, clocks: Clocks, count: int) -> int:
        if not self._trace:
            if self._before_step:
                self._before_step()
            return self._inner.step(clocks, 1)
        self.check()
        for level in (1, 0):
            self.pass_time(PERIOD // 2)
            self._inner.poke(dict.fromkeys(clocks, level))
            self._record()
        return 1

    def load(self, memory: str, start: int, words: Array) -> None:
        self._inner.load(memory, start, words)
        self._record()

    def restore(self, snapshot: Any) -> None:
        self._inner.restore(snapshot)
        self.pass_time(PERIOD)
        self._record()

    def _record(self) -> None:
        if self._trace:
            self._trace.record()
