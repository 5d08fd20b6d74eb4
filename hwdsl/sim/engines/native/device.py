"""The engine that runs a design as machine code."""

from __future__ import annotations

import ctypes
import mmap
from array import array
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import starmap
from operator import itemgetter

from hwdsl.interp.events import Event, format_line, format_value
from hwdsl.ir import Location, Module, ones
from hwdsl.ir.errors import LimitError
from hwdsl.sim.engine import Array, Clocks, Engine, Failure, OscillationError, Printed, Words
from hwdsl.targets import lowering
from hwdsl.targets.lowering import Field, Layout

from .drivers import drivers
from .program import CompiledProgram, Entry, Program

# Python sees Ctrl-C only between calls, so one call runs about this many instructions at most.
_WORK_PER_CALL = 50_000_000
# A wire that is peeked at alone gets code of its own, until there are this many such.
_MOST_WATCHED = 16
# Wide inputs are split into words for each call, which may stop after any row.
_MOST_WIDE_ROWS = 1024
_LARGEST_CHEAP_SNAPSHOT = 1 << 26
# No argument types: converting them would cost more than a small design's step.
_Function = ctypes.CFUNCTYPE(ctypes.c_int64)
_ONE = ctypes.c_int64(1)


def allocate(size: int) -> tuple[mmap.mmap, int]:
    """Zeros that take up no memory until they are used, and their address."""
    try:
        block = mmap.mmap(-1, size + 128, access=mmap.ACCESS_COPY)
    except OSError as error:
        what = f"cannot set aside {size:,} bytes for the design's state: {error.strerror}"
        raise LimitError(what, "Make its memories smaller.") from None
    return block, ctypes.addressof(ctypes.c_char.from_buffer(block))


def read_log(layout: Layout, words: Iterable[int], lane: int | None = None) -> Iterator[Event]:
    remaining = iter(words)
    for index in remaining:
        report = layout.reports[index]
        if report.is_failure:
            loc = Location(report.file, report.line) if report.line else None
            yield Failure(report.texts[0], report.path, loc, lane)
        else:
            values = [sum(next(remaining) << low for low in range(0, n, 64)) for n in report.widths]
            texts = map(format_value, values, report.widths, report.formats)
            yield Printed(format_line(report.texts, texts), lane)


def oscillation(layout: Layout) -> OscillationError:
    return OscillationError.among(
        (name, Location(file, line) if line else None) for name, file, line in layout.suspects
    )


class BoundEntry:
    """An entry, with scratch memory of its own. Calling `function(state, scratch, n)` runs it."""

    def __init__(self, name: str, entry: Entry) -> None:
        self.name = name
        self.allowed = self.allowance = 0  # steps between two reviews, and those that are left
        self.bind(entry)

    def bind(self, entry: Entry) -> None:
        # Half a page in: a processor takes a load for dependent on a store a whole page away.
        block, address = allocate(entry.scratch_size + 2048)
        function = _Function(entry.address) if entry.address else lambda *arguments: 0
        self.entry, self.function, self._block = entry, function, block
        self.scratch = ctypes.c_void_p(address + 2048)


class NativeEngine(Engine):
    """`state` is laid out as `layout` says, and stays at `address`.

    With a `program`, `module` needs no body.
    """

    def __init__(self, module: Module, program: Program | None = None) -> None:
        super().__init__(module)
        self.program = program or CompiledProgram.of(module, lambda: self.flat)
        self.layout = layout = self.program.layout
        self.replays = layout.size <= _LARGEST_CHEAP_SNAPSHOT
        self.state, self.address = allocate(layout.size + -layout.size % 8)
        self._pointer = ctypes.c_void_p(self.address)
        self._words = memoryview(self.state).cast("Q")
        self._bound: dict[str, BoundEntry] = {}
        self._steppers: dict[Clocks, BoundEntry | None] = {}
        self._watched: set[Field] = set()
        self._clocks = frozenset(layout.clocks)
        self._a_clock_is_high = False
        self._most_steps = max(1, _WORK_PER_CALL // (layout.work + 20))
        for offset, data in layout.image:
            self.state[offset : offset + len(data)] = data
        self.write(layout.sampling, 1)
        self._run(lowering.POWER_UP)

    def read(self, field: Field) -> int:
        return int.from_bytes(self.state[field.offset : field.offset + field.size], "little")

    def write(self, field: Field, value: int) -> None:
        self.state[field.offset : field.offset + field.size] = value.to_bytes(field.size, "little")

    def bound(self, name: str) -> BoundEntry | None:
        """None if the program was stored without this entry."""
        if name not in self._bound:
            entry = self.program.entry(name)
            if not entry:
                return None
            self._bound[name] = BoundEntry(name, entry)
        return self._bound[name]

    def attend(self) -> None:
        """Empties the log into `events`, and raises for an oscillation; for after native code."""
        layout = self.layout
        length, oscillating = self.read(layout.log_length), self.read(layout.oscillating)
        self.write(layout.log_length, 0)
        self.write(layout.oscillating, 0)
        if oscillating:
            raise oscillation(layout)
        if length > layout.log.height:
            raise LimitError(
                "one clock ticked too often within a step for its lines and failures to be kept",
                'Use backend="interp".',
            )
        start = layout.log.offset // 8
        self.events += read_log(layout, self._words[start : start + length])

    def poke(self, values: Mapping[str, int]) -> None:
        for name, value in values.items():
            self.write(self.layout.inputs[name], value)
        self._settle(clocks_changed=not self._clocks.isdisjoint(values))

    def peek(self, ports: Sequence[str]) -> list[int]:
        inputs, outputs = self.layout.inputs, self.layout.outputs
        if not outputs.keys().isdisjoint(ports):
            self._run(lowering.OUTPUTS)
        return [self.read(outputs.get(name) or inputs[name]) for name in ports]

    def check(self) -> None:
        self._run(lowering.CHECK)

    def probe(self, paths: Sequence[str]) -> list[list[int]]:
        signals = [self.layout.signals[path] for path in paths]
        wires = {field for leaves in signals for field in leaves if self._is_wire(field)}
        if len(wires) == 1 and len(self._watched | wires) <= _MOST_WATCHED:
            self._watched |= wires
            self._run(self._watcher(*wires).name)
        elif wires:
            self._run(lowering.OBSERVE)
        return [list(map(self.read, leaves)) for leaves in signals]

    def step(self, clocks: Clocks, count: int) -> int:
        stepper = self._stepper(clocks)
        if not stepper:
            return super().step(clocks, count)
        limit = ctypes.c_int64(self._limit(stepper, count))
        return self._take_steps(stepper, stepper.function, self._pointer, stepper.scratch, limit)

    def caller(
        self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks
    ) -> Callable[..., Sequence[int]]:
        layout, stepper = self.layout, self.bound(lowering.step_entry(self.layout, clocks))
        general = super().caller(inputs, outputs, clocks)
        if not stepper or not self._clocks.isdisjoint(inputs):
            return general
        sources = [layout.inputs[name] for name in inputs]
        results = [layout.outputs[name] for name in outputs]
        is_narrow = all(field.size == 8 for field in sources)
        words, pointer = self._words, self._pointer
        indexes = [field.offset // 8 for field in sources]
        gather = self._gatherer(results)

        def call(*values: int) -> Sequence[int]:
            if self._a_clock_is_high:
                return general(*values)
            if stepper.allowance <= 0:
                self._review(stepper)
            stepper.allowance -= 1
            if is_narrow:
                for index, value in zip(indexes, values):  # noqa: B905 (checking takes time)
                    words[index] = value
            else:
                for field, value in zip(sources, values, strict=True):
                    self.write(field, value)
            if stepper.function(pointer, stepper.scratch, _ONE) < 0:
                self.attend()
            return gather(words)

        return call

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        import numpy as np

        stepper = self._stepper(clocks)
        if not stepper or not self._clocks.isdisjoint(inputs):
            return super().run(inputs, outputs, clocks, count)
        count = self._limit(stepper, count)
        columns: list[tuple[Array, int]] = []  # a word for each row, and where its port has it
        for name, column in inputs.items():
            for index, slot in enumerate(self.layout.inputs[name].slots()):
                words = column
                if column.dtype == object:
                    count = min(count, _MOST_WIDE_ROWS)
                    words = (column[:count] >> 64 * index & ones(64)).astype(np.uint64)
                columns.append((words, slot.offset))
        given, wide = len(columns), {}
        for name, column in outputs.items():
            slots = self.layout.outputs[name].slots()
            if len(slots) > 1:
                wide[name] = np.empty((len(slots), count), np.uint64)
            columns += zip(wide.get(name, [column]), (slot.offset for slot in slots), strict=True)
        table = np.array([(each.ctypes.data, self.address + at) for each, at in columns], np.uint64)
        arguments = (*self._driven(stepper, count), table.ctypes.data, given, len(columns))
        taken = self._take_steps(stepper, drivers().rows, *arguments, sampling=True)
        for name, parts in wide.items():
            words = parts[:, :taken].astype(object)
            outputs[name][:taken] = sum(word << 64 * index for index, word in enumerate(words))
        return taken

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        layout, stepper = self.layout, self._stepper(clocks)
        if not stepper:
            return super().run_until(name, clocks, count)
        field = layout.outputs.get(name) or layout.inputs.get(name) or layout.signals[name][0]
        watcher = self._watcher(field) if name in layout.outputs or self._is_wire(field) else None
        if watcher and watcher.allowance <= 0:
            self._review(watcher)
        watch = (watcher.entry.address, watcher.scratch.value) if watcher else (0, 0)
        driven = self._driven(stepper, self._limit(stepper, count))
        place = (self.address + field.offset, field.size)
        taken = self._take_steps(stepper, drivers().until, *driven, *watch, *place)
        if watcher:
            watcher.allowance -= taken
        return taken

    def load(self, memory: str, start: int, words: Words) -> None:
        field = self.layout.memories[memory]
        if field.size > 8 or isinstance(words, list):
            data = b"".join(word.to_bytes(field.size, "little") for word in words)
        else:
            data = words.astype(f"<u{field.size}").tobytes()
        offset = field.offset + start * field.size
        self.state[offset : offset + len(data)] = data
        self._settle(clocks_changed=False)

    def dump(self, memory: str, start: int, count: int) -> Sequence[int]:
        field = self.layout.memories[memory]
        offset, size = field.offset + start * field.size, field.size
        data = self.state[offset : offset + count * size]
        if size <= 8:
            return array({1: "B", 2: "H", 4: "I", 8: "Q"}[size], data).tolist()
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def snapshot(self) -> bytes:
        return self.state[: self.layout.wires]

    def restore(self, snapshot: bytes) -> None:
        self.state[: self.layout.wires] = snapshot
        self._note_clocks()

    def _gatherer(self, fields: Sequence[Field]) -> Callable[[memoryview], Sequence[int]]:
        """The quickest way to read these ports from the state's words."""
        if not fields or any(field.size > 8 for field in fields):
            return lambda words: tuple(map(self.read, fields))
        first, *others = (field.offset // 8 for field in fields)
        return itemgetter(first, *others) if others else lambda words: (words[first],)

    def _is_wire(self, field: Field) -> bool:
        return field.offset >= self.layout.wires

    def _watcher(self, field: Field) -> BoundEntry:
        every = lowering.OBSERVE if self._is_wire(field) else lowering.OUTPUTS
        return self.bound(lowering.watch_entry(field)) or self._required(every)

    def _required(self, name: str) -> BoundEntry:
        bound = self.bound(name)
        if not bound:
            raise self._unsupported(f"run a design that was stored without its entry {name!r}")
        return bound

    def _run(self, name: str) -> None:
        bound = self._bound.get(name) or self._required(name)
        if bound.allowance <= 0:
            self._review(bound)
        bound.allowance -= 1
        if bound.function(self._pointer, bound.scratch, _ONE) < 0:
            self.attend()

    def _note_clocks(self) -> None:
        self._a_clock_is_high = any(self.read(self.layout.inputs[name]) for name in self._clocks)

    def _settle(self, clocks_changed: bool) -> None:
        was_high = self._a_clock_is_high
        if clocks_changed:
            self._note_clocks()
        self._run(lowering.POKE if was_high or self._a_clock_is_high else lowering.SETTLE)

    def _stepper(self, clocks: Clocks) -> BoundEntry | None:
        if self._a_clock_is_high:
            return None
        if clocks not in self._steppers:
            self._steppers[clocks] = self.bound(lowering.step_entry(self.layout, clocks))
        return self._steppers[clocks]

    def _review(self, bound: BoundEntry) -> None:
        allowed = self.program.review(bound.name, self.address, bound.allowed - bound.allowance)
        bound.allowed = bound.allowance = allowed
        entry = self.program.entry(bound.name)
        if entry and entry is not bound.entry:
            bound.bind(entry)

    def _limit(self, stepper: BoundEntry, count: int) -> int:
        if stepper.allowance <= 0:
            self._review(stepper)
        return min(count, stepper.allowance, self._most_steps)

    def _driven(self, stepper: BoundEntry, count: int) -> tuple[int, ...]:
        return stepper.entry.address, self.address, stepper.scratch.value or 0, count

    def _take_steps(
        self,
        stepper: BoundEntry,
        function: Callable[..., int],
        *arguments: object,
        sampling: bool = False,
    ) -> int:
        """Calls native code that steps. Unless `sampling`, it is spared the work of the outputs."""
        results: list[int] = []
        try:
            self.state[self.layout.sampling.offset] = sampling
            # Python looks for Ctrl-C as soon as a call returns, but not inside `extend`.
            results.extend(starmap(function, [arguments]))
        except BaseException:
            self.uncounted_steps = sum(max(result, ~result) for result in results)
            raise
        finally:
            self.state[self.layout.sampling.offset] = 1
        (result,) = results
        taken = max(result, ~result)
        stepper.allowance -= taken
        if result < 0:
            self.uncounted_steps = taken - 1  # if the last one has oscillated
            self.attend()
            self.uncounted_steps = 0
        return taken
