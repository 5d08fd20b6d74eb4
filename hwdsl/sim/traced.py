"""An engine around another, which takes one edge at a time so that a trace can record each."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from .engine import Clocks, Engine, MemoryWords, Value
from .times import PERIOD, Time

if TYPE_CHECKING:
    from .vcd import VcdTrace

_PAUSE = 1_000  # in picoseconds


class Traced(Engine):
    def __init__(self, inner: Engine, trace: VcdTrace) -> None:
        super().__init__(inner.module)
        self.events, self.lanes = inner.events, inner.lanes
        self._inner, self._trace = inner, trace
        self._poked: set[str] = set()  # since time last passed
        self.keeps_time = False  # whether the caller says when time passes

    def pass_time(self, picoseconds: Time) -> None:
        self._trace.time += picoseconds
        self._poked.clear()

    def poke(self, values: Mapping[str, Value]) -> None:
        if not self.keeps_time and not self._poked.isdisjoint(values):
            self.pass_time(_PAUSE)  # or the value before would never be seen
        self._poked.update(values)
        self._inner.poke(values)
        self._trace.record()

    def peek(self, ports: Sequence[str]) -> Sequence[Value]:
        return self._inner.peek(ports)

    def check(self) -> None:
        self._inner.check()

    def begin_step(self) -> None:
        self._inner.begin_step()

    def step(self, clocks: Clocks, count: int) -> int:
        self.begin_step()
        for level in (1, 0):
            self.pass_time(PERIOD // 2)
            self._inner.poke(dict.fromkeys(clocks, level))
            self._trace.record()
        return 1

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        self._inner.load(memory, start, words)
        self._trace.record()

    def restore(self, snapshot: object) -> None:
        self._inner.restore(snapshot)
        self.pass_time(PERIOD)
        self._trace.record()
