"""The device that runs one copy of a design, as machine code in this process."""

from __future__ import annotations

import ctypes
import mmap
from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import cache, partial
from itertools import starmap
from operator import itemgetter

from hwdsl.ir import Module
from hwdsl.ir.errors import LimitError, UnsupportedError
from hwdsl.passes import for_simulation
from hwdsl.sim.engine import Array, Caller, MemoryWords, Value
from hwdsl.targets.lowering.layout import Field

from ..compiled import CompiledEngine, Device, oscillation, read_log
from ..program import Entry, Program, shared
from .drivers import drivers
from .program import CompiledProgram

# Python sees Ctrl-C only between calls, so one call runs about this many instructions at most.
_WORK_PER_CALL = 50_000_000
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


def native_engine(module: Module, program: Program | None = None) -> CompiledEngine:
    """With a `program`, `module` needs no body."""
    flatten = cache(partial(for_simulation, module))
    device = NativeDevice(program or shared(CompiledProgram, module, flatten))
    return CompiledEngine(module, device, flatten)


class NativeDevice(Device):
    """`state` is laid out as `layout` says, and stays at `address`."""

    def __init__(self, program: Program) -> None:
        super().__init__(layout := program.layout)
        self.program = program
        self.has_cheap_snapshots = layout.size <= _LARGEST_CHEAP_SNAPSHOT
        self.state, self.address = allocate(layout.size + -layout.size % 8)
        self._pointer = ctypes.c_void_p(self.address)
        self._words = memoryview(self.state).cast("Q")
        self._bound: dict[str, BoundEntry] = {}
        self._most_steps = max(1, _WORK_PER_CALL // (layout.work + 20))
        for offset, _, data in layout.image:
            self.state[offset : offset + len(data)] = data

    def read(self, field: Field) -> int:
        return int.from_bytes(self.state[field.offset : field.offset + field.size], "little")

    def write(self, field: Field, value: Value) -> None:
        offset, size = field.offset, field.size
        self.state[offset : offset + size] = int(value).to_bytes(size, "little")

    def lane_reader(self, lane: int) -> Callable[[Field], int]:
        return self.read

    def has_entry(self, name: str) -> bool:
        return self.program.has_entry(name)

    def bound(self, name: str) -> BoundEntry:
        if name not in self._bound:
            if not self.has_entry(name):
                raise UnsupportedError(f"this design was stored without its entry {name!r}")
            self._bound[name] = BoundEntry(name, self.program.entry(name))
        return self._bound[name]

    def call(self, name: str) -> None:
        bound = self._bound.get(name) or self.bound(name)
        if bound.allowance <= 0:
            self._review(bound)
        bound.allowance -= 1
        if bound.function(self._pointer, bound.scratch, _ONE) < 0:
            self.drain_events()

    refresh = call

    def drain_events(self) -> None:
        """Empties the log into `events`, and raises for an oscillation."""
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

    def step(self, name: str, count: int) -> int:
        stepper = self.bound(name)
        limit = ctypes.c_int64(self.limit(stepper, count))
        return self._take_steps(stepper, stepper.function, self._pointer, stepper.scratch, limit)

    def caller(
        self, name: str, inputs: Sequence[str], outputs: Sequence[str], general: Caller
    ) -> Caller:
        layout, stepper = self.layout, self.bound(name)
        sources = [layout.inputs[name] for name in inputs]
        results = [layout.outputs[name] for name in outputs]
        is_narrow = all(field.size == 8 for field in sources)
        words, pointer, high_clocks = self._words, self._pointer, self.high_clocks
        indexes = [field.offset // 8 for field in sources]
        gather = self._gatherer(results)

        def call(*values: int) -> Sequence[Value]:
            if high_clocks:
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
                self.drain_events()
            return gather(words)

        return call

    def run(
        self, name: str, inputs: Mapping[str, Array], outputs: Mapping[str, Array], count: int
    ) -> int:
        import numpy as np

        stepper = self.bound(name)
        count = self.limit(stepper, count)
        columns: list[tuple[Array, int]] = []  # a word for each row, and where its port has it
        for port, column in inputs.items():
            field = self.layout.inputs[port]
            if field.size <= 8:
                columns.append((column, field.offset))
                continue
            from hwdsl.sim.columns import split_words

            count = min(count, _MOST_WIDE_ROWS)
            offsets = (slot.offset for slot in field.slots())
            columns += zip(split_words(column[:count], field.size), offsets, strict=True)
        given, wide = len(columns), {}
        for port, column in outputs.items():
            slots = self.layout.outputs[port].slots()
            if len(slots) > 1:
                wide[port] = np.empty((len(slots), count), np.uint64)
            columns += zip(wide.get(port, [column]), (slot.offset for slot in slots), strict=True)
        table = np.array([(each.ctypes.data, self.address + at) for each, at in columns], np.uint64)
        arguments = (*self._driven(stepper, count), table.ctypes.data, given, len(columns))
        taken = self._take_steps(stepper, drivers().rows, *arguments, sampling=True)
        for port, parts in wide.items():
            from hwdsl.sim.columns import join_words

            outputs[port][:taken] = join_words(list(parts[:, :taken]))
        return taken

    def run_until(self, name: str, field: Field, watcher: str | None, count: int) -> int:
        stepper, refresher = self.bound(name), self.bound(watcher) if watcher else None
        if refresher and refresher.allowance <= 0:
            self._review(refresher)
        watch = (refresher.entry.address, refresher.scratch.value) if refresher else (0, 0)
        driven = self._driven(stepper, self.limit(stepper, count))
        place = (self.address + field.offset, field.size)
        taken = self._take_steps(stepper, drivers().until, *driven, *watch, *place)
        if refresher:
            refresher.allowance -= taken
        return taken

    def load(self, field: Field, start: int, words: MemoryWords) -> None:
        if field.size > 8 or isinstance(words, list):
            data = b"".join(word.to_bytes(field.size, "little") for word in words)
        else:
            data = words.astype(f"<u{field.size}").tobytes()
        offset = field.offset + start * field.size
        self.state[offset : offset + len(data)] = data

    def dump(self, field: Field, start: int, count: int) -> list[int]:
        offset, size = field.offset + start * field.size, field.size
        data = self.state[offset : offset + count * size]
        if size <= 8:
            return array({1: "B", 2: "H", 4: "I", 8: "Q"}[size], data).tolist()
        return [int.from_bytes(data[at : at + size], "little") for at in range(0, len(data), size)]

    def snapshot(self) -> bytes:
        return self.state[: self.layout.wires]

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, bytes)
        self.state[: self.layout.wires] = snapshot

    def _gatherer(self, fields: Sequence[Field]) -> Callable[[memoryview], Sequence[int]]:
        """The quickest way to read these ports from the state's words."""
        if not fields or any(field.size > 8 for field in fields):
            return lambda words: tuple(map(self.read, fields))
        first, *others = (field.offset // 8 for field in fields)
        return itemgetter(first, *others) if others else lambda words: (words[first],)

    def _review(self, bound: BoundEntry) -> None:
        allowed = self.program.review(bound.name, self.address, bound.allowed - bound.allowance)
        bound.allowed = bound.allowance = allowed
        entry = self.program.entry(bound.name)
        if entry is not bound.entry:
            bound.bind(entry)

    def limit(self, stepper: BoundEntry, count: int) -> int:
        """How many of `count` steps may be taken in one call, before the next review."""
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
            self.drain_events()
            self.uncounted_steps = 0
        return taken
