"""Steps a design with plain clocking: many cycles in one native call, on each rank.

Ranks exchange only with their neighbours, so none knows when an assertion fails elsewhere. They
run a batch of cycles speculatively; if one should have stopped sooner, all roll back to a snapshot
and take just that many.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

import numpy as np

from hwdsl.interp.events import Failure
from hwdsl.ir import Module, ones
from hwdsl.ir.clocking import clock_inputs
from hwdsl.partition.deltas import AWAKE
from hwdsl.partition.halo import Piece
from hwdsl.partition.part import AHEAD, CHECK, MIRROR, SAMPLE, Part, ahead_name, rises_name
from hwdsl.sim.columns import split_words
from hwdsl.sim.engine import Array, Caller, Clocks, Value
from hwdsl.targets.lowering.layout import WORD, Field, word_widths

from .call_loop import CallLoop, NativeCall, routine
from .rank import EntryCall, EntryLoop, RankEngine
from .world import World

# Python sees Ctrl-C only between batches. A message counts as this much work.
_WORK_PER_BATCH = 400_000_000
_WORK_OF_A_MESSAGE = 20_000
_FIRST_BATCH = 16
# Copying this many bytes for a snapshot takes about as long as one op does.
_BYTES_PER_OP = 4


class CycleEngine(RankEngine):
    def __init__(self, module: Module, part: Part, world: World) -> None:
        super().__init__(module, part, world)
        self.local.poke({AWAKE: 1})
        self._clocks = frozenset(clock_inputs(module))
        self._update = CallLoop(self.update)
        self._routines: dict[tuple[object, ...], EntryLoop] = {}
        self._announced: Clocks | None = None
        work = self.totals.most_work + _WORK_OF_A_MESSAGE
        self._worth_a_snapshot = self.totals.most_bytes // (_BYTES_PER_OP * work)
        self._least_batch = self._batch = max(_FIRST_BATCH, self._worth_a_snapshot)
        self._most_batch = max(_WORK_PER_BATCH // work, self._least_batch)
        self._sample = list(self.watch)
        if self.outputs:
            self._sample.append(self.code.pulse(SAMPLE))
        self._before, self._after = self._around_a_step()

    def _around_a_step(self) -> tuple[list[NativeCall | EntryCall], list[NativeCall | EntryCall]]:
        def source(piece: Piece) -> int:
            return self.field(ahead_name(piece.source) if piece.is_result else piece.source).offset

        before: list[NativeCall | EntryCall] = []
        after: list[NativeCall | EntryCall] = [*self.update, *self.mirror]
        if self.part.works_ahead:
            before = [self.code.pulse(AHEAD), *self.running.begin(source)]
            after = [*self.running.end, *self.mirror]
        return [x._replace(always=False) for x in before], [x._replace(always=False) for x in after]

    def poke(self, values: Mapping[str, Value]) -> None:
        code, inputs = self.code, self.layout.inputs
        self.changed()
        if not any(values[x] and not code.read(inputs[x]) for x in self._clocks & values.keys()):
            return self.local.poke(values)  # nothing ticks, and each rank resets its copies itself
        self.local.poke({})  # clock gates have yet to see the last halo
        self.locally(self.local.poke, values)
        self._update.run()
        if self.mirror:
            self.local.step((MIRROR,), 1)
        self.age = 0

    def step(self, clocks: Clocks, count: int) -> int:
        if not self._is_quick(clocks):
            return super().step(clocks, count)
        return self._take(self._routine(("step",), clocks), clocks, count)

    def caller(self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks) -> Caller:
        general = super().caller(inputs, outputs, clocks)
        fields = [self.layout.inputs[name] for name in inputs]

        def call(*values: int) -> Sequence[Value]:
            if not self._is_quick(clocks, inputs):
                return general(*values)
            for field, value in zip(fields, values, strict=True):
                self.code.write(field, value)
            self._take(self._routine(("call",), clocks, first=self._sample), clocks, 1)
            return self.sampled(outputs)

        return call

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        if not self._is_quick(clocks, list(inputs)):
            return super().run(inputs, outputs, clocks, count)
        count = self._portion(count, self.totals.can_fail)
        given = [
            (np.ascontiguousarray(word), field.offset + 8 * index)
            for field, column in ((self.layout.inputs[x], rows) for x, rows in inputs.items())
            for index, word in enumerate(split_words(column[:count], field.size))
        ]
        words = [(x, *word) for x in outputs for word in enumerate(word_widths(self.widths[x]))]
        results, state = np.zeros((len(words), count), np.uint64), self.code.address
        moves = [(column.ctypes.data, state + offset, 8, 0) for column, offset in given]
        moves += (
            (state + self.outputs[name].offset + 8 * index, row.ctypes.data, 0, 8)
            for (name, index, _), row in zip(words, results, strict=True)
            if name in self.outputs
        )
        starts = np.array(moves, np.uint64)
        cursors = starts.copy()

        def mover(rows: Array) -> list[NativeCall]:
            return (
                [NativeCall(routine("move"), rows.ctypes.data, 0, len(rows))] if len(rows) else []
            )

        sample = self._sample if outputs else []
        first = [*mover(cursors[: len(given)]), *sample, *mover(cursors[len(given) :])]
        cycle = EntryLoop(self.code, [*first, *self._cycle(clocks)], self.part.depth)
        taken = self._take(cycle, clocks, count, rewind=lambda: np.copyto(cursors, starts))
        if words:
            self.world.merge(results)
        for (name, index, width), row in zip(words, results[:, :taken], strict=True):
            column, word = outputs[name][:taken], row & np.uint64(ones(width))
            column[:] = column + (word.astype(object) << WORD * index) if index else word
        return taken

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        if not self._is_quick(clocks) or name in self.layout.inputs:
            return super().run_until(name, clocks, count)
        code, field = self.code, self.outputs.get(name)
        last = list(self._sample if field else self.watch)
        if name not in self.widths and name in self.layout.signals:
            (field,) = self.layout.signals[name]
            last += code.refreshers(field)
        if field:
            last.append(NativeCall(routine("nonzero"), code.address + field.offset, 0, field.size))
        cycle = self._routine(("until", name), clocks, last=last)
        return self._take(cycle, clocks, count, is_waiting=True, awaited=field)

    def restore(self, snapshot: object) -> None:
        super().restore(snapshot)
        self._announced = None

    def _is_quick(self, clocks: Clocks, inputs: Sequence[str] = ()) -> bool:
        """Whether native code can take such a step. If not, it is made of pokes."""
        are_plain = self._clocks.issuperset(clocks) and self._clocks.isdisjoint(inputs)
        return are_plain and not self.local.high_clocks

    def _cycle(self, clocks: Clocks) -> list[NativeCall | EntryCall]:
        return [*self._before, self.code.pulse(*clocks, CHECK), *self._after]

    def _routine(
        self,
        key: tuple[object, ...],
        clocks: Clocks,
        first: Sequence[NativeCall | EntryCall] = (),
        last: Sequence[NativeCall | EntryCall] = (),
    ) -> EntryLoop:
        key += (clocks,)
        if key not in self._routines:
            items = [*first, *self._cycle(clocks), *last]
            self._routines[key] = EntryLoop(self.code, items, self.part.depth)
        return self._routines[key]

    def _portion(self, count: int, may_stop: bool) -> int:
        if not may_stop:
            return min(count, self._most_batch)
        return 1 if count < self._worth_a_snapshot else min(count, self._batch)

    def _take(
        self,
        cycle: EntryLoop,
        clocks: Clocks,
        count: int,
        rewind: Callable[[], None] = lambda: None,
        is_waiting: bool = False,
        awaited: Field | None = None,
    ) -> int:
        """Takes a batch of from 1 to `count` cycles, the same number on every rank."""
        may_stop = is_waiting or self.totals.can_fail
        count = self._portion(count, may_stop)
        before = self.snapshot() if may_stop and count > 1 else None
        stop = self._go(cycle, clocks, count, awaited)
        if not (may_stop or self.totals.can_log):
            return count
        has_events, negated = self.world.largest(len(self.code.pending), -stop)
        if before and -negated < count:
            count, self._batch = -negated, self._least_batch
            self.restore(before)
            self.code.pending.clear()
            rewind()
            self._go(cycle, clocks, count, None)
        elif count == self._batch:
            self._batch = min(2 * count, self._most_batch)
        if has_events:
            self.publish()
        return count

    def _go(self, cycle: EntryLoop, clocks: Clocks, count: int, awaited: Field | None) -> int:
        """Takes all `count` cycles, as the neighbours do; gives how many it should have taken."""
        code = self.code
        if clocks != self._announced:
            for clock in self._clocks:
                code.write(self.layout.inputs[rises_name(clock)], clock in clocks)
            self._announced = clocks
        done, stop = 0, count
        while done < count:
            taken, has_events = cycle.run(count - done, self.age)
            done += taken
            code.moment += taken
            self.age = (self.age + taken) % self.part.depth
            if has_events:
                known = len(code.pending)
                code.drain_events()
                has_failed = any(isinstance(event, Failure) for _, event in code.pending[known:])
                if has_failed or (awaited and code.read(awaited)):
                    stop = min(stop, done)
        self.changed()
        return stop
