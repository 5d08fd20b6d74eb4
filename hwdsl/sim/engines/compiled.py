"""The engine for compiled code. It chooses which entry point to call; a `Device` calls it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import NamedTuple

from hwdsl.interp.events import Event, Failure, OscillationError, Printed, format_line, format_value
from hwdsl.ir import Location, Module
from hwdsl.passes import for_simulation
from hwdsl.targets.lowering import plans
from hwdsl.targets.lowering.layout import Field, Layout

from ..engine import Array, Caller, Clocks, Engine, MemoryWords, Value

# A wire that is peeked at alone gets an entry of its own, until there are this many such.
_MOST_WATCHED = 16


class Device(ABC):
    """A design's code, and the state that it runs on: of one copy, or of many lanes.

    Entries are named as in `lowering.plans`. The methods that step take an entry that the device
    has, and otherwise do as `Engine`'s of the same name.
    """

    lanes: int | None = None
    uncounted_steps = 0

    def __init__(self, layout: Layout) -> None:
        self.layout = layout
        self.events: list[Event] = []
        self.has_cheap_snapshots = False
        self.high_clocks: set[str] = set()  # the engine keeps this up to date, in place

    @abstractmethod
    def has_entry(self, name: str) -> bool:
        """Stored code has the fixed entries, and only some of the others."""

    @abstractmethod
    def call(self, name: str) -> None:
        """Runs an entry that takes no step."""

    def refresh(self, name: str) -> None:
        """Runs an entry that only stores outputs or wires, unless those are up to date."""
        self.call(name)

    def watcher(self, field: Field) -> str:
        """The cheapest entry that stores this output or wire."""
        if self.has_entry(name := plans.watch_entry(field)):
            return name
        return plans.OBSERVE if self.layout.is_wire(field) else plans.OUTPUTS

    @abstractmethod
    def read(self, field: Field) -> Value: ...

    @abstractmethod
    def write(self, field: Field, value: Value) -> None: ...

    @abstractmethod
    def lane_reader(self, lane: int) -> Callable[[Field], int]: ...

    @abstractmethod
    def load(self, field: Field, start: int, words: MemoryWords) -> None: ...

    @abstractmethod
    def dump(self, field: Field, start: int, count: int) -> MemoryWords: ...

    @abstractmethod
    def step(self, name: str, count: int) -> int: ...

    @abstractmethod
    def run(
        self, name: str, inputs: Mapping[str, Array], outputs: Mapping[str, Array], count: int
    ) -> int: ...

    @abstractmethod
    def run_until(self, name: str, field: Field, watcher: str | None, count: int) -> int:
        """`watcher` is the entry to call after each step, if `field` needs one."""

    def caller(
        self, name: str, inputs: Sequence[str], outputs: Sequence[str], general: Caller
    ) -> Caller:
        """A faster `general`, which must fall back on it while `high_clocks` is not empty."""
        return general

    @abstractmethod
    def snapshot(self) -> object: ...

    @abstractmethod
    def restore(self, snapshot: object) -> None: ...

    def close(self) -> None:  # noqa: B027
        """Frees memory at once."""


class _Snapshot(NamedTuple):
    state: object
    high_clocks: frozenset[str]


class CompiledEngine(Engine):
    """`module` needs no body. `flatten` shares the flat module with whoever compiled it.

    A step entry needs every Clock input low. While one is high, a step is made of pokes.
    """

    def __init__(
        self, module: Module, device: Device, flatten: Callable[[], Module] | None = None
    ) -> None:
        super().__init__(module)
        self.device, self.layout, self._flatten = device, device.layout, flatten
        self.events, self.lanes = device.events, device.lanes
        self.replays = device.has_cheap_snapshots
        self.high_clocks = device.high_clocks
        self._clocks = frozenset(self.layout.clocks)
        self._step_entries: dict[Clocks, str | None] = {}
        self._watched: set[Field] = set()
        device.write(self.layout.sampling, 1)
        device.call(plans.POWER_UP)

    @cached_property
    def flat(self) -> Module:
        return self._flatten() if self._flatten else for_simulation(self.module)

    @property
    def uncounted_steps(self) -> int:
        return self.device.uncounted_steps

    @uncounted_steps.setter
    def uncounted_steps(self, steps: int) -> None:
        self.device.uncounted_steps = steps

    def poke(self, values: Mapping[str, Value]) -> None:
        device, high = self.device, self.high_clocks
        was_high = bool(high)
        for name, value in values.items():
            device.write(self.layout.inputs[name], value)
            if name in self._clocks:
                is_high = value.any() if hasattr(value, "any") else value
                (high.add if is_high else high.discard)(name)
        device.call(plans.POKE if was_high or high else plans.SETTLE)

    def peek(self, ports: Sequence[str]) -> list[Value]:
        return list(map(self.device.read, self._port_fields(ports)))

    def check(self) -> None:
        self.device.call(plans.CHECK)

    def probe(self, paths: Sequence[str]) -> list[list[Value]]:
        return [list(map(self.device.read, leaves)) for leaves in self._signal_fields(paths)]

    def read_lane(self, ports: Sequence[str], paths: Sequence[str], lane: int) -> list[list[int]]:
        groups = [self._port_fields(ports), *self._signal_fields(paths)]
        read = self.device.lane_reader(lane)
        return [list(map(read, fields)) for fields in groups]

    def step(self, clocks: Clocks, count: int) -> int:
        if self.high_clocks or not (entry := self._step_entry(clocks)):
            return super().step(clocks, count)
        return self.device.step(entry, count)

    def caller(self, inputs: Sequence[str], outputs: Sequence[str], clocks: Clocks) -> Caller:
        general = super().caller(inputs, outputs, clocks)
        if not self._clocks.isdisjoint(inputs) or not (entry := self._step_entry(clocks)):
            return general
        return self.device.caller(entry, inputs, outputs, general)

    def run(
        self, inputs: Mapping[str, Array], outputs: Mapping[str, Array], clocks: Clocks, count: int
    ) -> int:
        needs_pokes = self.high_clocks or not self._clocks.isdisjoint(inputs)
        if needs_pokes or not (entry := self._step_entry(clocks)):
            return super().run(inputs, outputs, clocks, count)
        return self.device.run(entry, inputs, outputs, count)

    def run_until(self, name: str, clocks: Clocks, count: int) -> int:
        if self.high_clocks or not (entry := self._step_entry(clocks)):
            return super().run_until(name, clocks, count)
        layout, device = self.layout, self.device
        field = layout.outputs.get(name) or layout.inputs.get(name) or layout.signals[name][0]
        watcher = device.watcher(field) if name in layout.outputs or layout.is_wire(field) else None
        return device.run_until(entry, field, watcher, count)

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        self.device.load(self.layout.memories[memory], start, words)
        self.poke({})

    def dump(self, memory: str, start: int, count: int) -> MemoryWords:
        return self.device.dump(self.layout.memories[memory], start, count)

    def snapshot(self) -> object:
        return _Snapshot(self.device.snapshot(), frozenset(self.high_clocks))

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, _Snapshot)
        self.device.restore(snapshot.state)
        self.high_clocks.clear()
        self.high_clocks.update(snapshot.high_clocks)

    def close(self) -> None:
        self.device.close()

    def _step_entry(self, clocks: Clocks) -> str | None:
        if clocks not in self._step_entries:
            name = plans.step_entry(self.layout, clocks)
            self._step_entries[clocks] = name if self.device.has_entry(name) else None
        return self._step_entries[clocks]

    def _port_fields(self, ports: Sequence[str]) -> Sequence[Field]:
        """Their fields, brought up to date."""
        inputs, outputs = self.layout.inputs, self.layout.outputs
        if not outputs.keys().isdisjoint(ports):
            self.device.refresh(plans.OUTPUTS)
        return [outputs.get(name) or inputs[name] for name in ports]

    def _signal_fields(self, paths: Sequence[str]) -> Sequence[Sequence[Field]]:
        """The fields of each, brought up to date."""
        signals = [self.layout.signals[path] for path in paths]
        wires = {field for leaves in signals for field in leaves if self.layout.is_wire(field)}
        if len(wires) == 1 and len(self._watched | wires) <= _MOST_WATCHED:
            self._watched |= wires
            self.device.refresh(self.device.watcher(*wires))
        elif wires:
            self.device.refresh(plans.OBSERVE)
        return signals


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
