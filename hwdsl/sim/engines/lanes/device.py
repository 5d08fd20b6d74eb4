"""The engine that runs many lanes, on a CPU's vector units or a GPU.

For speed, each unit of lanes takes many steps without waiting for the others. If one then turns out
to have failed or printed on the way, all go back to a copy of the state, and take only the steps up
to that one. So between calls, every lane is in the same cycle.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from hwdsl.ir import Module
from hwdsl.ir.errors import LimitError
from hwdsl.sim import interrupts
from hwdsl.sim.engine import Array, Clocks, Engine, OscillationError, Value, Words
from hwdsl.targets import lowering
from hwdsl.targets.lanes.job import Job
from hwdsl.targets.lowering import Field

from ..native.device import oscillation, read_log
from .processor import Buffer, Device, LaneEntry
from .state import LaneState, joined, split

_CALL_SECONDS = 0.1  # Python sees Ctrl-C only between calls
_LEAST_STEPS_PER_COPY = 8  # with a large state, a call lasts for this many times its copy
_LARGEST_ROWS = 1 << 26  # the bytes of inputs and outputs in one call
_LARGEST_CHEAP_SNAPSHOT = 1 << 28
_MOST_WATCHED = 16  # wires that get code of their own


class LaneEngine(Engine):
    lanes: int

    def __init__(self, module: Module, device: Device, lanes: int) -> None:
        super().__init__(module)
        self.lanes = lanes
        self._device, self._layout = device, device.layout
        self._state = state = LaneState(device, lanes)
        self.replays = state.buffer.size <= _LARGEST_CHEAP_SNAPSHOT
        self._progress = np.zeros(state.padded_lanes // device.unit, np.int64)
        self._lent_progress = device.lend(self._progress)
        self._backup: Buffer | None = None
        self._may_interrupt: set[int] = set()  # the handles of such step entries
        self._high_clocks: set[str] = set()
        self._fresh: set[str] = set()  # the entries whose stores are up to date
        self._watched: set[Field] = set()
        step_seconds = state.padded_lanes * (self._layout.work + 20) / device.work_rate
        self._steps_per_copy = int(state.buffer.size / device.copy_rate / step_seconds)
        self._most_steps = max(
            1, int(_CALL_SECONDS / step_seconds), _LEAST_STEPS_PER_COPY * self._steps_per_copy
        )
        self._calm_steps = self._most_steps  # how many are expected to pass with no event
        state.write(self._layout.sampling, 1)
        self._run(lowering.POWER_UP)

    def poke(self, values: Mapping[str, Value]) -> None:
        was_high = bool(self._high_clocks)
        for name, value in values.items():
            self._state.write(self._layout.inputs[name], value)
            if name in self._layout.clocks:
                self._high_clocks.discard(name)
                self._high_clocks.update([name] if np.any(value) else [])
        self._settle(was_high)

    def peek(self, ports: Sequence[str]) -> list[Value]:
        return list(map(self._state.read, self._port_fields(ports)))

    def check(self) -> None:
        self._run(lowering.CHECK)

    def probe(self, paths: Sequence[str]) -> list[list[Value]]:
        return [list(map(self._state.read, leaves)) for leaves in self._signal_fields(paths)]

    def read_lane(self, ports: Sequence[str], paths: Sequence[str], lane: int) -> list[list[int]]:
        groups = [self._port_fields(ports), *self._signal_fields(paths)]
        read = self._state.lane_reader(lane)
        return [list(map(read, fields)) for fields in groups]

    def step(self, clocks: Clocks, count: int) -> int:
        stepper = self._stepper(clocks)
        if not stepper:
            return super().step(clocks, count)
        return self._advance(self._job(stepper, count))

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        layout, device, state = self._layout, self._device, self._state
        stepper = self._stepper(clocks)
        if not stepper or not inputs.keys().isdisjoint(layout.clocks):
            return super().run(inputs, outputs, clocks, count)
        fields = [
            *map(layout.inputs.__getitem__, inputs),
            *map(layout.outputs.__getitem__, outputs),
        ]
        if not fields:
            return self.step(clocks, count)
        row_size = state.padded_lanes * sum(field.size for field in fields)
        job = self._job(stepper, min(count, _LARGEST_ROWS // row_size + 1))
        given = [
            device.lend(state.padded(words))
            for name, rows in inputs.items()
            for words in split(rows[: job.limit], layout.inputs[name])
        ]
        found = {
            name: self._room(rows[: job.limit], layout.outputs[name])
            for name, rows in outputs.items()
        }
        wanted = [
            (device.lend(each, filled=False), each) for words in found.values() for each in words
        ]
        addresses = [each.address for each in (*given, *(buffer for buffer, _ in wanted))]
        offsets = [slot.offset for field in fields for slot in field.slots()]
        table = device.lend(np.array([*zip(addresses, offsets, strict=True)], np.uint64))
        taken = self._advance(
            job._replace(columns=table.address, inputs=len(given), ports=len(offsets))
        )
        for buffer, words in wanted:
            device.collect(buffer, words[:taken])
        for name, parts in found.items():
            if not np.may_share_memory(parts[0], outputs[name]):
                outputs[name][:taken] = joined([each[:taken, : self.lanes] for each in parts])
        return taken

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        layout, stepper = self._layout, self._stepper(clocks)
        field = layout.outputs.get(name) or layout.inputs.get(name) or layout.signals[name][0]
        if not stepper or field.size > 8:
            return super().run_until(name, clocks, count)
        job = self._job(stepper, count)
        if name in layout.outputs or self._is_wire(field):
            job = job._replace(watch=self._device.entry(self._watcher(field), job.limit).handle)
        return self._advance(job._replace(watched_offset=field.offset, watched_size=field.size))

    def load(self, memory: str, start: int, words: Words) -> None:
        assert not isinstance(words, list)
        self._state.write_rows(self._layout.memories[memory], start, words)
        self._settle(was_high=False)

    def dump(self, memory: str, start: int, count: int) -> Array:
        return self._state.read_rows(self._layout.memories[memory], start, count)

    def snapshot(self) -> tuple[Buffer, frozenset[str]]:
        copy = self._device.allocate(self._state.buffer.size)
        self._device.copy(copy, self._state.buffer)
        return copy, frozenset(self._high_clocks)

    def restore(self, snapshot: tuple[Buffer, frozenset[str]]) -> None:
        self._device.copy(self._state.buffer, snapshot[0])
        self._high_clocks = set(snapshot[1])
        self._fresh.clear()

    def close(self) -> None:
        for holds_memory in ("_device", "_state", "_backup", "_lent_progress"):
            vars(self).pop(holds_memory, None)

    # Entries that take no step.

    def _launch(self, job: Job) -> Array:
        self._device.launch(job)
        self._device.collect(self._lent_progress, self._progress)
        return self._progress

    def _plain_job(self, entry: LaneEntry, count: int = 1) -> Job:
        state, progress = self._state, self._lent_progress.address
        return Job(
            state.buffer.address, state.tile_size, state.padded_lanes, progress, entry.handle, count
        )

    def _run(self, name: str) -> None:
        entry = self._device.entry(name, uses=1)
        if entry.handle and self._launch(self._plain_job(entry)).min() < 0:
            self._attend()

    def _settle(self, was_high: bool) -> None:
        self._fresh.clear()
        self._run(lowering.POKE if was_high or self._high_clocks else lowering.SETTLE)

    def _refresh(self, name: str) -> None:
        if name not in self._fresh:
            self._run(name)
            self._fresh.add(name)

    def _port_fields(self, ports: Sequence[str]) -> Sequence[Field]:
        """Their fields, brought up to date."""
        inputs, outputs = self._layout.inputs, self._layout.outputs
        if not outputs.keys().isdisjoint(ports):
            self._refresh(lowering.OUTPUTS)
        return [outputs.get(name) or inputs[name] for name in ports]

    def _signal_fields(self, paths: Sequence[str]) -> list[Sequence[Field]]:
        """The fields of each, brought up to date."""
        signals: list[Sequence[Field]] = [self._layout.signals[path] for path in paths]
        wires = {field for leaves in signals for field in leaves if self._is_wire(field)}
        if len(wires) == 1 and len(self._watched | wires) <= _MOST_WATCHED:
            self._watched |= wires
            self._refresh(self._watcher(*wires))
        elif wires:
            self._refresh(lowering.OBSERVE)
        return signals

    def _is_wire(self, field: Field) -> bool:
        return field.offset >= self._layout.wires

    def _watcher(self, field: Field) -> str:
        if self._device.has_entry(name := lowering.watch_entry(field)):
            return name
        return lowering.OBSERVE if self._is_wire(field) else lowering.OUTPUTS

    def _attend(self) -> None:
        """Empties the logs into `events`, and raises for an oscillation."""
        layout, state = self._layout, self._state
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

    # Steps.

    def _stepper(self, clocks: Clocks) -> str | None:
        """The entry for a step, unless that has to be made of pokes."""
        name = lowering.step_entry(self._layout, clocks)
        return name if not self._high_clocks and self._device.has_entry(name) else None

    def _job(self, stepper: str, count: int) -> Job:
        count = min(count, self._calm_steps)
        entry = self._device.entry(stepper, uses=count)
        if entry.interrupts:
            self._may_interrupt.add(entry.handle)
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
            taken, needs_attention = self._take_steps(job)
            # After an event, the steps beyond it were wasted: so take fewer, until it is calm.
            calm = taken if needs_attention else self._calm_steps + taken
            self._calm_steps = min(calm, self._most_steps)
            if needs_attention:
                self.uncounted_steps = taken - 1  # a step that oscillates does not count
                self._attend()
            self.uncounted_steps = taken
        self.uncounted_steps = 0
        return taken

    def _take_steps(self, job: Job) -> tuple[int, bool]:
        """Leaves all units after the same step; gives its number, and whether it had an event."""
        device, state = self._device, self._state.buffer
        if job.entry in self._may_interrupt and job.limit > 1:
            self._backup = self._backup or device.allocate(state.size)
            device.copy(self._backup, state)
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
            device.copy(state, self._backup)
            progress = self._launch(job._replace(limit=first))
