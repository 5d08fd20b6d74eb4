"""Moves an engine through time: counts cycles, keeps history, prints lines, raises failures."""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from functools import partial
from typing import TypeVar

from hwdsl.interp.events import Event, Failure
from hwdsl.interp.values import show
from hwdsl.interp.x_value import Reading
from hwdsl.ir import Kind, Scalar, here
from hwdsl.ir.errors import HardwareError, LimitError, ToolError, UnsupportedError

from . import interrupts
from .causes import Causes
from .engine import RECENT_STEPS, Array, Clocks, Engine, Key, MemoryWords, Value
from .errors import SimulationError, SimulationFailure, is_users_fault
from .history import (
    LARGEST_STATE_BYTES,
    LONGEST_STRIDE,
    CallKind,
    Journal,
    JournalEntry,
    state_bytes,
)
from .names import Named, Names, Reader
from .sampled import Sampled
from .times import PERIOD, Time
from .traced import Traced
from .waveform import Row, Sample, Waveform

__tracebackhide__ = is_users_fault

Checkpoint = tuple[object, int, Time, frozenset[str]]
T = TypeVar("T")
R = TypeVar("R", bound=SimulationError)
# Fewer steps of machine code than this are over before Ctrl-C could have been deferred.
_LONG_RUN = 100
_AT_ONCE = nullcontext()
_SHOWN_ROWS = 20
_SHOWN_CAUSES = 8


class Timeline:
    """An engine with its cycle count and history. Values are flat, unsigned and checked."""

    def __init__(
        self, engine: Engine, depth: int, trace: str | os.PathLike[str] | None, lane: int
    ) -> None:
        self.engine = engine
        self.names = Names(engine)
        self.cycle = 0
        self.high: set[str] = set()  # the clocks that a poke may have left at 1
        self._checking = True
        self.checks_at_close = True  # until something has gone wrong, and been reported
        self._was_poked = False
        self.lane = lane
        self._extra_time: Time = 0  # beyond a PERIOD for each cycle
        self._depth = depth
        self._port_rows = [
            leaf
            for named in self.names.ports
            for leaf in named.leaves()
            if isinstance(leaf.shape, Scalar) and leaf.shape.width
            if leaf.shape.kind is not Kind.CLOCK
        ]
        self.driven = engine  # changes go through this, and reads straight to `engine`
        self._journal: Journal | None = None
        self._samples: deque[dict[Key, Reading]] = deque()
        size = state_bytes(engine.module) * (engine.lanes or 1)
        self._can_undo = engine.replays and size <= LARGEST_STATE_BYTES
        if depth and self._can_undo:
            self._journal = Journal(engine, depth, size)
        elif depth and not engine.lanes:
            self.driven = Sampled(engine, [leaf.ports[0] for leaf in self._port_rows], depth)
            self._samples = self.driven.samples
        self.log: Callable[[JournalEntry], None] = (
            self._journal.entries.append if self._journal else deque[JournalEntry](maxlen=0).append
        )
        self._trace = None
        if trace is not None:
            from .vcd import VcdTrace

            self._trace = VcdTrace(trace, engine, lane)
            self.driven = Traced(self.driven, self._trace)
        self.due = 0  # the cycle from which a compiled call has to call `finish`
        self.steps_in_python = engine.is_interpreted or trace is not None
        self._raised: tuple[int, set[object]] = 0, set()  # the cycle after a step's failures
        self._unbroken_since = 0  # the cycle of the last restore, or change that was cut short
        self.is_mid_cycle = False  # whether Ctrl-C has stopped it in the middle of a cycle

    @property
    def time(self) -> Time:
        """In picoseconds."""
        return self.cycle * PERIOD + self._extra_time

    def close(self) -> None:
        try:
            if self.checks_at_close and (self.cycle or self._was_poked):
                with suppress(ToolError):  # its process has ended, which was reported then
                    self.check()
        finally:
            if self._trace:
                self._trace.close()
            self.engine.close()
        for event in self.engine.events:
            if isinstance(event, Failure):
                raise SimulationFailure(f"a check failed as the simulation ended: {event.message}")

    @contextmanager
    def unchecked(self) -> Iterator[None]:
        """Inside the block, the design's assertions may fail unreported."""
        self._checking = False
        try:
            yield
        finally:
            self._checking = True

    def uninterrupted(self, cycles: int = 1) -> AbstractContextManager[None]:
        """For a change of up to so many cycles, and the counting of them."""
        needed = self.steps_in_python or cycles >= _LONG_RUN
        return interrupts.deferred() if needed and not self.engine.may_hang else _AT_ONCE

    def require_consistent(self) -> None:
        if self.is_mid_cycle:
            raise HardwareError(
                f"the simulator of {self.names.design} was interrupted in the middle of a cycle",
                "Restore a snapshot, or make a new one.",
            )

    def check(self) -> None:
        """Raises if an assertion that has no clock fails now, unless the last step just said so."""
        self.engine.check()
        if events := self.engine.events:
            cycle, raised = self._raised
            events[:] = [each for each in events if cycle != self.cycle or _key(each) not in raised]
            self._handle_events(stepped=False, poked=False)

    # Changes.

    def poke(self, values: Mapping[str, Value]) -> None:
        self._was_poked = True
        with self.uninterrupted():
            self._guarded(self.driven.poke, values)
            self._keep((CallKind.POKE, values), values.values() if self.engine.lanes else ())
            self.finish(stepped=False)

    def poke_edge(self, values: Mapping[str, Value], clocks: Collection[str]) -> None:
        """A poke that raises a clock. As in a step, assertions see what the edge does."""
        data = {name: value for name, value in values.items() if name not in clocks}
        if data and not self._can_undo:
            self.poke(values)
            return self.check()
        if not data:
            self.engine.check()
        else:
            with self.uninterrupted():
                before = self.engine.snapshot()
                self._guarded(self.engine.poke, data)
                self.engine.events.clear()
                self.engine.check()
                self.engine.restore(before)
        self.poke(values)

    def rise(self, values: Mapping[str, Value]) -> None:
        """A cycle that is only an instant, in which some clocks rise."""
        with self.uninterrupted():
            self.driven.begin_step()
            self._guarded(self.driven.poke, values)
            self.log((CallKind.RISE, values))
            self.cycle += 1
            self._extra_time -= PERIOD
            self.finish()

    def pass_time(self, picoseconds: Time) -> None:
        self._extra_time += picoseconds
        if isinstance(self.driven, Traced):
            self.driven.pass_time(picoseconds)

    def lower(self, clocks: Clocks) -> None:
        """A step needs its clocks low."""
        if not self.high.isdisjoint(clocks):
            self.high.difference_update(clocks)
            self.poke(dict.fromkeys(clocks, 0))

    def step(self, clocks: Clocks, count: int, until: str | None = None) -> int:
        """Takes from 1 to `count` steps, as the engine's `step` or `run_until` does."""
        steps = self.driven.step if until is None else partial(self.driven.run_until, until)
        with self.uninterrupted(count):
            taken = self._guarded(steps, clocks, min(count, LONGEST_STRIDE))
            self.log((CallKind.STEPS, clocks, taken))
            self.cycle += taken
            self.finish()
        return taken

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> None:
        done = 0
        while done < count:
            rows = slice(done, min(count, done + LONGEST_STRIDE))
            given = {name: column[rows] for name, column in inputs.items()}
            wanted = {name: column[rows] for name, column in outputs.items()}
            with self.uninterrupted(count):
                taken = self._guarded(self.driven.run, given, wanted, clocks, rows.stop - done)
                used = (each[:taken] for each in given.values())
                self._keep((CallKind.ROWS, given, clocks, taken), used)
                self.cycle += taken
                done += taken
                self.finish()

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        with self.uninterrupted():
            self._guarded(self.driven.load, memory, start, words)
            self._keep((CallKind.LOAD, memory, start, words), [words])
            self.finish(stepped=False)

    def _guarded(self, change: Callable[..., T], *arguments: object) -> T:
        try:
            return change(*arguments)
        except BaseException as error:
            self.abandon_change(error)
            raise

    def _keep(self, entry: JournalEntry, arrays: Iterable[object]) -> None:
        self.log(entry)
        if self._journal:
            self._journal.hold(arrays)

    def snapshot(self) -> Checkpoint:
        return self.engine.snapshot(), self.cycle, self._extra_time, frozenset(self.high)

    def restore(self, snapshot: Checkpoint) -> None:
        state, self.cycle, self._extra_time, high = snapshot
        self.high, self._unbroken_since = set(high), self.cycle
        self.driven.restore(state)
        if self._journal:
            self._journal.restart(self.cycle)
        self.finish(stepped=False)

    def abandon_change(self, error: BaseException) -> None:
        """After a change that did not end, which no replay could repeat."""
        self.is_mid_cycle |= self.steps_in_python and isinstance(error, KeyboardInterrupt)
        self.cycle += self.engine.uncounted_steps
        self.engine.uncounted_steps, self._unbroken_since = 0, self.cycle
        self.checks_at_close = False
        self.engine.events.clear()
        self._samples.clear()
        if self._journal:
            self._journal.interrupted = True
        self.due = 0

    def finish(self, stepped: bool = True) -> None:
        """What follows every change."""
        if not stepped and self._raised[1]:
            self._raised = 0, set()
        if self._trace:
            self._trace.flush()
        self.due = self.cycle + (0 if self._trace else LONGEST_STRIDE)
        if self._journal:
            self.due = min(self.due, self._journal.trim(self.cycle))
        if self.engine.events:
            self._handle_events(stepped)

    def _handle_events(self, stepped: bool, poked: bool = True) -> None:
        events = list(self.engine.events)
        self.engine.events.clear()
        failures = []
        for event in events:
            if isinstance(event, Failure):
                failures.append(event)
            elif self.engine.has_output:
                print(event.text if event.lane is None else f"[lane {event.lane}] {event.text}")
        if failures and self._checking:
            self.checks_at_close = False
            if stepped:
                self._raised = self.cycle, set(map(_key, failures))
            raise self._assertion_failure(failures, stepped, poked and not stepped)

    # Looking back.

    def waveform(self, named: Sequence[Named], count: int, lane: int) -> Waveform:
        """Up to `count` past cycles."""
        reader, count = Reader(named or self._port_rows), min(count, self._depth)
        if self._journal:
            return self._drawn(reader, self._journal.recall(reader, lane, self.cycle - count))
        kept = list(self._samples)[len(self._samples) - min(count, len(self._samples)) :]
        for leaf in reader.leaves:
            if kept and leaf.key not in kept[0]:
                raise UnsupportedError(
                    f"this simulator remembers only its data ports, and not {leaf.name}",
                    'Write a trace instead: Simulator(..., trace="run.vcd")',
                )
        return self._drawn(reader, [[each[leaf.key] for leaf in reader.leaves] for each in kept])

    def _drawn(self, reader: Reader, samples: Sequence[Sequence[Sample]], now: int = 0) -> Waveform:
        rows = [
            Row(leaf.name, leaf.shape, [sample[index] for sample in samples])
            for index, leaf in enumerate(reader.leaves)
            if isinstance(leaf.shape, Scalar)
        ]
        return Waveform(range(self.cycle + now - len(samples), self.cycle + now), rows)

    def _last_cycles(self, reader: Reader, lane: int, now: bool) -> Waveform:
        """For a failure. With `now` they end with the present one. What was not kept is None."""
        count = min(RECENT_STEPS - now, self._depth, self.cycle - self._unbroken_since)
        samples: list[Sequence[Sample]]
        if self._journal:
            samples = [*self._journal.recall(reader, lane, self.cycle - count)]
        else:
            kept = list(map(dict, self.engine.recent(count)))
            for values, ports in zip(reversed(kept), reversed(self._samples), strict=False):
                values |= ports
            samples = [[each.get(leaf.key) for leaf in reader.leaves] for each in kept if each]
        if now:
            samples.append(reader.read_lane(self.engine, lane))
        return self._drawn(reader, samples, now)

    def with_waveform(
        self,
        error: R,
        leaves: Sequence[Named],
        lane: int | None = None,
        now: bool = True,
        behind: Sequence[Named] | None = None,
    ) -> R:
        """`error`, with the last cycles of some leaves, of the ports, and of what is `behind`."""
        error.cycle, error.lane = self.cycle - (not now), lane
        if behind is None and leaves:
            with suppress(LimitError):  # a design that is too large to flatten
                causes = Causes(self.engine.flat)
                behind = causes.behind(causes.nodes(leaves), _SHOWN_CAUSES)
        rows: dict[Key, Named] = {}
        for leaf in (*leaves, *(behind or ())):
            rows.setdefault(leaf.key, leaf)
        always = len(rows)
        for leaf in self._port_rows:
            rows.setdefault(leaf.key, leaf)
        waveform = self._last_cycles(Reader(rows.values()), lane or 0, now)
        if waveform.rows and waveform.cycles:
            error.waveform = _shortened(waveform, always)
        return error

    def _assertion_failure(
        self, failures: list[Failure], stepped: bool, poked: bool
    ) -> SimulationFailure:
        first = failures[0]
        causes = Causes(self.engine.flat, first.path)
        conditions = causes.conditions(first)
        nearest, behind = causes.nearest(conditions), causes.behind(conditions, _SHOWN_CAUSES)
        error = self.with_waveform(SimulationFailure(""), nearest, first.lane, not stepped, behind)
        what = f"assertion failed in cycle {error.cycle}"
        what += "" if first.lane is None else f", lane {first.lane}"
        what += f", in {first.path}" if first.path else ""
        what += f": {first.message}" if first.message else ""
        notes = ["its condition is X"] if first.is_x else []
        wanted = {leaf.name for leaf in nearest}
        # After a poke of the clock, the values that the assertion saw are gone.
        rows = error.waveform.rows if error.waveform and not poked else ()
        last = [(row, row.bits[-1]) for row in rows if row.name in wanted]
        if found := [f"{r.name} = {show(r.shape, bits)}" for r, bits in last if bits is not None]:
            notes.append(f"where {', '.join(found)}")
        if len(failures) > 1:
            others = failures[1 : 1 + _SHOWN_CAUSES]
            notes.append(f"{len(failures) - 1} more failed too: {', '.join(map(_brief, others))}")
        SimulationFailure.__init__(error, what, "\n  ".join(notes), [first.loc, here()])
        return error


def _shortened(waveform: Waveform, always: int) -> Waveform:
    """Of too many rows: the first `always`, then those that change, then the rest; in order."""
    rows = waveform.rows
    ranked = sorted(range(len(rows)), key=lambda at: at >= always and len(set(rows[at].bits)) == 1)
    return Waveform(waveform.cycles, [rows[at] for at in sorted(ranked[:_SHOWN_ROWS])])


def _key(event: Event) -> object:
    """Equal for two failures of one assertion; locations compare by identity."""
    if isinstance(event, Failure):
        return event.message, event.path, str(event.loc), event.lane
    return event


def _brief(failure: Failure) -> str:
    lane = "" if failure.lane is None else f"lane {failure.lane} "
    return f"{lane}{failure.path} {failure.message!r}".replace("  ", " ").strip()
