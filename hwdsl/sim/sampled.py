"""An engine around one that cannot replay, which keeps the ports' values of the last cycles."""

from __future__ import annotations

from collections import deque
from collections.abc import Mapping, Sequence
from typing import cast

from hwdsl.interp.x_value import Reading
from hwdsl.ir.clocking import initial_inputs

from .engine import Array, Caller, Clocks, Engine, Key, MemoryWords, Value

# Reading the ports between steps is slow, so of more steps than this only the last are read.
_MOST_WATCHED_STEPS = 1000


class Sampled(Engine):
    """`samples` are the values of `ports` just before each step, the latest last."""

    def __init__(self, inner: Engine, ports: Sequence[str], depth: int) -> None:
        super().__init__(inner.module)
        self.events = inner.events
        self.samples: deque[dict[Key, Reading]] = deque(maxlen=depth)
        self._inner, self._ports, self._depth = inner, ports, depth
        self._inputs = sorted(initial_inputs(inner.module).keys() & ports)

    def poke(self, values: Mapping[str, Value]) -> None:
        self._inner.poke(values)

    def peek(self, ports: Sequence[str]) -> Sequence[Value]:
        return self._inner.peek(ports)

    def check(self) -> None:
        self._inner.check()

    def begin_step(self) -> None:
        self.samples.append(self._read(self._ports))
        self._inner.begin_step()

    def step(self, clocks: Clocks, count: int) -> int:
        unwatched = count - self._depth if count > _MOST_WATCHED_STEPS + self._depth else 1
        self.samples.append(self._read(self._ports))
        return self._forgetting(self._inner.step(clocks, unwatched))

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        self.samples.append(self._read(self._ports))
        return self._forgetting(self._inner.run_until(name, clocks, count))

    def caller(self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks) -> Caller:
        if not self._covers(outputs):
            return super().caller(inputs, outputs, clocks)
        inner = self._inner.caller(inputs, outputs, clocks)

        def call(*values: Value) -> Sequence[Value]:
            results = inner(*values)
            self.samples.append(self._read(self._inputs) | _by_name(outputs, results))
            return results

        return call

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        if not self._covers(list(outputs)):
            return super().run(inputs, outputs, clocks, count)
        taken = self._inner.run(inputs, outputs, clocks, count)
        steady, columns = self._read(self._inputs), {**inputs, **outputs}
        for row in range(taken)[-self._depth :]:
            self.samples.append(steady | {name: rows.item(row) for name, rows in columns.items()})
        return taken

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        self._inner.load(memory, start, words)

    def restore(self, snapshot: object) -> None:
        self._inner.restore(snapshot)
        self.samples.clear()

    def _read(self, ports: Sequence[str]) -> dict[Key, Reading]:
        return _by_name(ports, self._inner.peek(ports) if ports else ())

    def _covers(self, outputs: Sequence[str]) -> bool:
        """Whether a call's results leave only inputs to read, which a step does not change."""
        return {*self._inputs, *outputs}.issuperset(self._ports)

    def _forgetting(self, taken: int) -> int:
        if taken > 1:
            self.samples.clear()
        return taken


def _by_name(ports: Sequence[str], values: Sequence[Value]) -> dict[Key, Reading]:
    return dict(zip(ports, cast(Sequence[Reading], values), strict=True))  # there are no lanes
