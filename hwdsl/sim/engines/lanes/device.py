"""The device that runs many lanes, on a CPU's vector units or a GPU.

For speed, each unit of lanes takes many steps without waiting for the others. If one then turns out
to have failed or printed on the way, all go back to a copy of the state, and take only the steps up
to that one. So between calls, every lane is in the same cycle.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

import numpy as np

from hwdsl.interp.events import OscillationError
from hwdsl.ir.errors import LimitError
from hwdsl.sim import interrupts
from hwdsl.sim.columns import join_words, split_words
from hwdsl.sim.engine import Array, MemoryWords, Value
from hwdsl.targets.lanes.job import Job
from hwdsl.targets.lowering.layout import Field

from ..compiled import Device, oscillation, read_log
from ..program import Entry
from .processor import Buffer, Processor
from .state import LaneState

_CALL_SECONDS = 0.1  # Python sees Ctrl-C only between calls
_LEAST_STEPS_PER_COPY = 8  # with a large state, a call lasts for this many times its copy
_LARGEST_ROWS = 1 << 26  # the bytes of inputs and outputs in one call
_LARGEST_CHEAP_SNAPSHOT = 1 << 28


class LaneDevice(Device):
    lanes: int

    def __init__(self, processor: Processor, lanes: int) -> None:
        super().__init__(processor.program.layout)
        self.lanes = lanes
        self._processor = processor
        self._state = state = LaneState(processor, lanes)
        self.has_cheap_snapshots = state.buffer.size <= _LARGEST_CHEAP_SNAPSHOT
        self._progress = np.zeros(state.padded_lanes // processor.unit, np.int64)
        self._lent_progress = processor.lend(self._progress)
        self._backup: Buffer | None = None
        self._may_interrupt: set[int] = set()  # the addresses of such step entries
        self._fresh: set[str] = set()  # the entries whose stores are up to date
        step_seconds = state.padded_lanes * (self.layout.work + 20) / processor.work_rate
        self._steps_per_copy = int(state.buffer.size / processor.copy_rate / step_seconds)
        self._most_steps = max(
            1, int(_CALL_SECONDS / step_seconds), _LEAST_STEPS_PER_COPY * self._steps_per_copy
        )
        self._quiet_steps = self._most_steps  # how many are expected to pass with no event

    def has_entry(self, name: str) -> bool:
        return self._processor.program.has_entry(name)

    def call(self, name: str) -> None:
        entry = self._processor.entry(name, uses=1)
        if entry.address and self._launch(self._plain_job(entry)).min() < 0:
            self._drain_events()

    def refresh(self, name: str) -> None:
        if name not in self._fresh:
            self.call(name)
            self._fresh.add(name)

    def read(self, field: Field) -> Value:
        return self._state.read(field) if field.size else 0

    def write(self, field: Field, value: Value) -> None:
        self._fresh.clear()
        self._state.write(field, value)

    def lane_reader(self, lane: int) -> Callable[[Field], int]:
        return self._state.lane_reader(lane)

    def step(self, name: str, count: int) -> int:
        return self._advance(self._job(name, count))

    def run(
        self, name: str, inputs: Mapping[str, Array], outputs: Mapping[str, Array], count: int
    ) -> int:
        layout, processor, state = self.layout, self._processor, self._state
        fields = [
            *map(layout.inputs.__getitem__, inputs),
            *map(layout.outputs.__getitem__, outputs),
        ]
        if not fields:
            return self.step(name, count)
        row_size = state.padded_lanes * sum(field.size for field in fields)
        job = self._job(name, min(count, _LARGEST_ROWS // row_size + 1))
        given = [
            processor.lend(state.padded(words))
            for name, rows in inputs.items()
            for words in split_words(rows[: job.limit], layout.inputs[name].size)
        ]
        found = {
            name: self._room(rows[: job.limit], layout.outputs[name])
            for name, rows in outputs.items()
        }
        wanted = [
            (processor.lend(each, filled=False), each) for words in found.values() for each in words
        ]
        addresses = [each.address for each in (*given, *(buffer for buffer, _ in wanted))]
        offsets = [slot.offset for field in fields for slot in field.slots()]
        table = processor.lend(np.array([*zip(addresses, offsets, strict=True)], np.uint64))
        taken = self._advance(
            job._replace(columns=table.address, inputs=len(given), ports=len(offsets))
        )
        for buffer, words in wanted:
            processor.collect(buffer, words[:taken])
        for port, parts in found.items():
            if not np.may_share_memory(parts[0], outputs[port]):
                outputs[port][:taken] = join_words([each[:taken, : self.lanes] for each in parts])
        return taken

    def run_until(self, name: str, field: Field, watcher: str | None, count: int) -> int:
        if field.size > 8:
            return self.step(name, 1)
        job = self._job(name, count)
        if watcher:
            job = job._replace(watch=self._processor.entry(watcher, job.limit).address)
        return self._advance(job._replace(watched_offset=field.offset, watched_size=field.size))

    def load(self, field: Field, start: int, words: MemoryWords) -> None:
        assert not isinstance(words, list)
        self._fresh.clear()
        self._state.write_rows(field, start, words)

    def dump(self, field: Field, start: int, count: int) -> Array:
        return self._state.read_rows(field, start, count)

    def snapshot(self) -> Buffer:
        copy = self._processor.allocate(self._state.buffer.size)
        self._processor.copy(copy, self._state.buffer)
        return copy

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, Buffer)
        self._fresh.clear()
        self._processor.copy(self._state.buffer, snapshot)

    def close(self) -> None:
        for holds_memory in ("_processor", "_state", "_backup", "_lent_progress"):
            vars(self).pop(holds_memory, None)

    def _launch(self, job: Job) -> Array:
        self._processor.launch(job)
        self._processor.collect(self._lent_progress, self._progress)
        return self._progress

    def _plain_job(self, entry: Entry, count: int = 1) -> Job:
        state, progress = self._state, self._lent_progress.address
        return Job(
            state.buffer.address,
            state.tile_size,
            state.padded_lanes,
            progress,
            entry.address,
            count,
        )

    def _drain_events(self) -> None:
        """Empties the logs into `events`, and raises for an oscillation."""
        layout, state = self.layout, self._state
        lengths, oscillating = state.read(layout.log_length), state.read(layout.oscillating)
        state.write(layout.log_length, 0)
        state.write(layout.oscillating, 0)
        if oscillating.any():
            error = oscillation(layout)
            what = f"in lane {oscillating.argmax()}, {error.what}"
            raise OscillationError(what, error.fix, error.where)
        if lengths.max() > layout.log.height:
            raise LimitError(
                f"in lane {lengths.argmax()}, one clock ticked too often within a step for its "
                "lines and failures to be kept",
                'Run that lane alone, with backend="interp".',
            )
        logs = state.read_rows(layout.log, 0, int(lengths.max()))
        for lane in np.flatnonzero(lengths).tolist():
            self.events += read_log(layout, logs[: lengths[lane], lane].tolist(), lane)

    def _job(self, stepper: str, count: int) -> Job:
        count = min(count, self._quiet_steps)
        entry = self._processor.entry(stepper, uses=count)
        if entry.interrupts:
            self._may_interrupt.add(entry.address)
            if count <= self._steps_per_copy // 4:
                count = 1  # single steps need no copy
        return self._plain_job(entry, count)

    def _room(self, rows: Array, field: Field) -> list[Array]:
        """Arrays for the words of an output; the caller's own, if code can write straight to it."""
        shape = (len(rows), self._state.padded_lanes)
        if field.size == 8 and rows.shape == shape and rows.flags.c_contiguous:
            return [rows]
        return [np.empty(shape, np.uint64) for _ in field.slots()]

    def _advance(self, job: Job) -> int:
        self._fresh.clear()
        with interrupts.deferred():  # or lanes could be left in different cycles
            taken, has_events = self._take_steps(job)
            # After an event, the steps beyond it were wasted: so take fewer, until it is quiet.
            quiet = taken if has_events else self._quiet_steps + taken
            self._quiet_steps = min(quiet, self._most_steps)
            if has_events:
                self.uncounted_steps = taken - 1  # a step that oscillates does not count
                self._drain_events()
            self.uncounted_steps = taken
        self.uncounted_steps = 0
        return taken

    def _take_steps(self, job: Job) -> tuple[int, bool]:
        """Leaves all units after the same step; gives its number, and whether it had an event."""
        processor, state = self._processor, self._state.buffer
        if job.entry in self._may_interrupt and job.limit > 1:
            self._backup = self._backup or processor.allocate(state.size)
            processor.copy(self._backup, state)
        progress = self._launch(job)
        job = job._replace(watch=0, watched_size=0)
        while True:
            least, most = int(progress.min()), int(progress.max())
            if least == most >= 0:
                return most, False
            if least >= 0:
                # The watched value was non-zero early in some units. They catch up with the last.
                progress = self._launch(job._replace(limit=most, resumes=1))
                continue
            first = ~int(progress[progress < 0].max())
            if ((progress == first) | (progress == ~first)).all():
                return first, True
            assert self._backup
            processor.copy(state, self._backup)
            progress = self._launch(job._replace(limit=first))
