"""Remembers the last cycles, for waveforms.

Reading every port in every cycle would cost more than simulating does. So where an engine can
replay, only the calls made since a snapshot are kept, and they are made again when somebody asks.
"""

from __future__ import annotations

import sys
from collections import deque
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal, TypeAlias

from hwdsl.interp.x_value import Reading
from hwdsl.ir import Memory, Module, Register, hierarchy

from .engine import Array, Clocks, Engine, MemoryWords, Value
from .names import Reader

# A snapshot is taken after this many calls, or more where the state is large, ...
_FEWEST_CALLS = 1024
_STATE_BYTES_PER_CALL = 256
# ... and after this many cycles, which bounds the time that a replay takes.
LONGEST_STRIDE = 1 << 18
# ... and when the arrays that it keeps alive come to this much, or to several snapshots.
_LEAST_HELD_BYTES = 1 << 24
# With more state than this, the two snapshots would take more memory than a waveform is worth.
LARGEST_STATE_BYTES = 1 << 27


class CallKind(Enum):
    """The kinds of call that a journal records."""

    POKE = auto()
    LOAD = auto()
    RISE = auto()
    CALL = auto()
    STEPS = auto()
    ROWS = auto()


JournalEntry: TypeAlias = (
    tuple[Literal[CallKind.POKE, CallKind.RISE], Mapping[str, Value]]
    | tuple[Literal[CallKind.LOAD], str, int, MemoryWords]
    | tuple[Literal[CallKind.CALL], tuple[str, ...], Clocks, *tuple[int, ...]]
    | tuple[Literal[CallKind.STEPS], Clocks, int]
    | tuple[Literal[CallKind.ROWS], Mapping[str, Array], Clocks, int]
)


@dataclass
class _Segment:
    snapshot: object
    cycle: int
    entries: list[JournalEntry] = field(default_factory=list)


class Journal:
    """The last two snapshots, and what was done since each. Append to `entries`."""

    def __init__(self, engine: Engine, depth: int, state_bytes: int) -> None:
        self._engine = engine
        self._depth = depth
        self._most_calls = max(_FEWEST_CALLS, state_bytes // _STATE_BYTES_PER_CALL, 8 * depth)
        self._most_held = max(_LEAST_HELD_BYTES, 4 * state_bytes)
        self._held = 0
        self._segments: deque[_Segment] = deque(maxlen=2)
        self.entries: list[JournalEntry] = []
        self.interrupted = False  # whether something was done that `entries` does not hold
        self.restart(0)

    def restart(self, cycle: int) -> None:
        self.interrupted = False
        self.entries.clear()
        self._segments.clear()
        self._segments.append(_Segment(self._engine.snapshot(), cycle, self.entries))

    def hold(self, values: Iterable[object]) -> None:
        """Notes that an entry keeps these ints, lists or arrays."""
        self._held += sum(
            sys.getsizeof(value) if type(value) is list else getattr(value, "nbytes", 0)
            for value in values
        )

    def trim(self, cycle: int) -> int:
        """Forgets what is no longer needed; returns the cycle by which to be called again."""
        if self.interrupted:
            self.restart(cycle)
        current = self._segments[-1]
        is_full = len(self.entries) >= self._most_calls or self._held >= self._most_held
        if is_full or cycle - current.cycle >= max(LONGEST_STRIDE, self._depth):
            self._held = 0
            # `entries` stays one list, since compiled calls append to it.
            current.entries = list(self.entries)
            self.entries.clear()
            self._segments.append(_Segment(self._engine.snapshot(), cycle, self.entries))
        return cycle + self._most_calls - len(self.entries)

    def recall(self, reader: Reader, lane: int, first: int) -> list[list[Reading]]:
        """The values before each step from cycle `first`, or as far back as is remembered."""
        if self.interrupted:
            return []
        engine, segments = self._engine, list(self._segments)
        if segments[-1].cycle <= first:
            del segments[:-1]
        now, replay = engine.snapshot(), _Replay(engine, reader, lane, first, segments[0].cycle)
        try:
            engine.restore(segments[0].snapshot)
            for segment in segments:
                for entry in segment.entries:
                    replay.repeat(entry)
        finally:
            engine.restore(now)
            engine.events.clear()
        return replay.samples


@dataclass
class _Replay:
    engine: Engine
    reader: Reader
    lane: int
    first: int
    cycle: int
    samples: list[list[Reading]] = field(default_factory=list)

    def repeat(self, entry: JournalEntry) -> None:
        engine = self.engine
        match entry:
            case CallKind.POKE, values:
                engine.poke(values)
            case CallKind.LOAD, str(memory), int(start), words if not isinstance(words, int):
                engine.load(memory, start, words)
            case CallKind.RISE, values:
                self._sample()
                engine.poke(values)
                self.cycle += 1
            case CallKind.CALL, names, clocks, *given:
                engine.poke(dict(zip(names, given, strict=True)))
                self._advance({}, clocks, 1)
            case CallKind.STEPS, clocks, count:
                self._advance({}, clocks, count)
            case CallKind.ROWS, inputs, clocks, count:
                self._advance(inputs, clocks, count)

    def _advance(self, inputs: Mapping[str, Array], clocks: Clocks, count: int) -> None:
        engine, done = self.engine, 0
        while done < count:
            unseen = min(count - done, self.first - self.cycle)
            if unseen > 0 and inputs:
                rest = {name: rows[done : done + unseen] for name, rows in inputs.items()}
                taken = engine.run(rest, {}, clocks, unseen)
            elif unseen > 0:
                taken = engine.step(clocks, unseen)
            else:
                row = {name: rows[done] for name, rows in inputs.items()}
                engine.poke(row if engine.lanes else {name: int(row[name]) for name in row})
                self._sample()
                taken = engine.step(clocks, 1)
            engine.events.clear()
            done += taken
            self.cycle += taken

    def _sample(self) -> None:
        if self.cycle >= self.first:
            self.samples.append(self.reader.read_lane(self.engine, self.lane))


def state_bytes(top: Module) -> int:
    """About how large a snapshot of one lane is."""
    sizes: dict[Module, int] = {}
    for module in hierarchy(top):
        sizes[module] = sum(sizes[each.module] for each in module.instances()) + sum(
            (cell.shape.width + 7) // 8 * (cell.height if isinstance(cell, Memory) else 1)
            for cell in module.cells
            if isinstance(cell, Memory | Register)
        )
    return sizes[top]
