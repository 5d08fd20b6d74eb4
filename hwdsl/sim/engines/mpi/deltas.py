"""Steps a design with any clocking: the ranks exchange state in each delta cycle."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import chain

from hwdsl.interp.events import OscillationError
from hwdsl.ir import Location, Module, Register
from hwdsl.ir.clocking import most_deltas
from hwdsl.partition.deltas import AWAKE, BUSY, SENSE, TICK
from hwdsl.partition.part import Part
from hwdsl.sim.engine import Clocks, MemoryWords, Value

from .rank import EntryLoop, RankEngine
from .world import World

_MOST_STEPS = 4096  # in one call
_DELTAS_THAT_NAME_A_LOOP = 16


class DeltaEngine(RankEngine):
    def __init__(self, module: Module, part: Part, world: World) -> None:
        super().__init__(module, part, world)
        self._sense = EntryLoop(self.code, [self.code.pulse(SENSE)])
        self._tick = EntryLoop(self.code, [self.code.pulse(TICK), *self.update, *self.mirror])
        self._busy = self.field(BUSY)
        self._instant()
        self.code.write(self.layout.inputs[AWAKE], 1)

    def poke(self, values: Mapping[str, Value]) -> None:
        for name, value in values.items():
            self.code.write(self.layout.inputs[name], value)
        self._instant()

    def step(self, clocks: Clocks, count: int) -> int:
        taken, known = 0, len(self.events)
        while taken < min(count, _MOST_STEPS) and len(self.events) == known:
            self.uncounted_steps = taken  # in case the next oscillates
            taken += super().step(clocks, 1)
        self.uncounted_steps = 0
        return taken

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        super().load(memory, start, words)
        self._instant()

    def _instant(self) -> None:
        self.changed()
        for _ in range(most_deltas(self.totals.registers)):
            if not self._delta():
                return
        raise self._oscillation()

    def _delta(self) -> bool:
        """Whether any rank had an edge."""
        code = self.code
        self._sense.run()
        is_busy, has_events = self.world.largest(code.read(self._busy), len(code.pending))
        if has_events:
            self.publish()
        if is_busy:
            _, has_events = self._tick.run()
            if has_events:
                code.drain_events()
        return bool(is_busy)

    def _oscillation(self) -> OscillationError:
        own = [c for c in self.part.module.cells if isinstance(c, Register) and c.name[:1] != "@"]
        before = [self.code.read(self.field(cell.name)) for cell in own]
        changing: dict[str, Location | None] = {}
        for _ in range(_DELTAS_THAT_NAME_A_LOOP):
            self._delta()
            for cell, old in zip(own, before, strict=True):
                if self.code.read(self.field(cell.name)) != old:
                    changing[cell.name] = cell.loc
        self.code.pending.clear()
        return OscillationError.among(chain(*self.world.share(list(changing.items()))))
