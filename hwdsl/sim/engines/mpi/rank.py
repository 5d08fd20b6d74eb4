"""The base of each rank's engine: its compiled part, and reads that all ranks take part in."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import chain
from operator import itemgetter
from typing import NamedTuple

from hwdsl.interp.events import Event
from hwdsl.ir import Module
from hwdsl.partition.halo import Piece, copy_name
from hwdsl.partition.part import CHECK, MIRROR, SAMPLE, SHOW, Part, output_name
from hwdsl.partition.subdomain import Position
from hwdsl.sim.engine import Engine, MemoryWords, Value
from hwdsl.targets.lowering import plans
from hwdsl.targets.lowering.layout import Field

from ..compiled import CompiledEngine, read_log
from ..native.device import NativeDevice
from ..native.program import CompiledProgram
from .call_loop import CallLoop, NativeCall
from .exchange import Exchange
from .world import World


class EntryCall(NamedTuple):
    """A call of one of the part's entries. It is by name, since their code gets replaced."""

    entry: str
    always: bool = True


class Totals(NamedTuple):
    """What every rank must know of all the parts, to make the same choices."""

    most_work: int
    most_bytes: int
    registers: int
    can_fail: bool
    can_log: bool


class PartDevice(NativeDevice):
    """A part in native code. Its events wait in `pending`, under keys that sort across ranks."""

    program: CompiledProgram

    def __init__(self, part: Part) -> None:
        self.pending: list[tuple[tuple[int, tuple[bool, Position]], Event]] = []
        self.moment = 0  # the cycle, for events that are published many cycles at a time
        self._order = part.order
        super().__init__(CompiledProgram(part.module))

    def drain_events(self) -> None:
        layout = self.layout
        start = layout.log.offset // 8
        words = iter(self._words[start : start + self.read(layout.log_length)])
        self.write(layout.log_length, 0)
        for index in words:
            event = next(read_log(layout, chain([index], words)))
            self.pending.append(((self.moment, self._order[index]), event))

    def pulse(self, *clocks: str) -> EntryCall:
        return EntryCall(plans.step_entry(self.layout, clocks))

    def refreshers(self, field: Field) -> list[EntryCall]:
        """What brings a signal's field up to date."""
        return [EntryCall(self.watcher(field))] if self.layout.is_wire(field) else []


class EntryLoop:
    """A schedule that follows its entries as they are compiled again, for speed."""

    def __init__(
        self, code: PartDevice, items: Sequence[NativeCall | EntryCall], depth: int = 1
    ) -> None:
        self._code, self._items, self._depth = code, items, depth
        self._bound = {x.entry: code.bound(x.entry) for x in items if isinstance(x, EntryCall)}
        self._loop: CallLoop | None = None
        self._entries: list[object] = []

    def run(self, count: int = 1, age: int = 0) -> tuple[int, bool]:
        used = self._bound.values()
        for bound in used:
            count = self._code.limit(bound, count)
        entries: list[object] = [bound.entry for bound in used]
        if not self._loop or entries != self._entries:
            calls = [self._call(x) if isinstance(x, EntryCall) else x for x in self._items]
            self._loop, self._entries = CallLoop(calls, self._depth), entries
        taken, has_events = self._loop.run(count, age)
        for bound in used:
            bound.allowance -= taken
        return taken, has_events

    def _call(self, pulse: EntryCall) -> NativeCall:
        bound, state = self._bound[pulse.entry], self._code.address
        return NativeCall(bound.entry.address, state, bound.scratch.value or 0, 1, pulse.always)


class RankEngine(Engine):
    """All that changes or reads the design is collective."""

    def __init__(self, module: Module, part: Part, world: World) -> None:
        super().__init__(module)
        self.part, self.world = part, world
        self.code = code = world.on_all_ranks(lambda: PartDevice(part))
        self.local = world.on_all_ranks(lambda: CompiledEngine(part.module, code))
        self.layout = layout = code.layout
        self.number = world.next_number()
        self.changes = 0  # tells one snapshot from another
        self.age = 0  # cycles since the halo was last updated
        self.is_watched = False  # whether what outputs and signals read is up to date
        can_fail = any(report.is_failure for report in layout.reports)
        own = (layout.work, layout.wires, len(layout.registers), can_fail, bool(layout.reports))
        work, sizes, registers, fail, speak = zip(*world.share(own), strict=True)
        self.totals = Totals(max(work), max(sizes), sum(registers), any(fail), any(speak))
        self.replays = all(world.share(self.local.replays))
        # Ranks that optimised in different cycles would wait for one another to do it in turn.
        program = code.program
        program.warm_steps += program.warm_work // (self.totals.most_work + 20)
        program.warm_work = 0

        def target(piece: Piece) -> int:
            return self.field(piece.target).offset

        def source(piece: Piece) -> int:
            return self.field(piece.source).offset

        self._exchanges = [
            Exchange(world, update, tag, code.address, target)
            for tag, update in enumerate([part.running, part.watching, part.results])
        ]
        self.running = self._exchanges[0]
        self.update, watching, results = ([*x.begin(source), *x.end] for x in self._exchanges)
        self._watching, self._results = CallLoop(watching), CallLoop(results)
        show = [code.pulse(SHOW)] if part.results.sends else []
        self.watch: list[NativeCall | EntryCall] = [*watching, *show, *results]
        has_mirrors = any(node.attr == MIRROR for node in part.module.nodes)
        self.mirror = [code.pulse(MIRROR)] if has_mirrors else []
        self.outputs = {name: self.field(output_name(name)) for name in part.outputs}
        self.widths = {port.name: port.width for port in module.ports}

    def field(self, name: str) -> Field:
        return self.layout.registers.get(name) or self.layout.memories[name]

    def changed(self) -> None:
        self.changes += 1
        self.is_watched = False

    def peek(self, ports: Sequence[str]) -> Sequence[int]:
        inputs = self.layout.inputs
        if outputs := [name for name in ports if name not in inputs]:
            self._refresh()
            if not self.outputs.keys().isdisjoint(outputs):
                self.local.step((SAMPLE,), 1)
        found = dict(zip(outputs, self.sampled(outputs), strict=True))
        return [found[name] if name in found else self.code.read(inputs[name]) for name in ports]

    def check(self) -> None:
        if self.totals.can_fail:
            self.locally(self.local.step, (CHECK,), 1)

    def sampled(self, outputs: Sequence[str]) -> list[int]:
        """These outputs as SAMPLE last stored them, on whichever ranks."""
        data, spans = bytearray(), []
        for name in outputs:
            size, field = -(-self.widths[name] // 8), self.outputs.get(name)
            spans.append(slice(len(data), len(data) + size))
            data += self.code.state[field.offset : field.offset + size] if field else bytes(size)
        if data:
            self.world.merge(data)
        return [int.from_bytes(data[span], "little") for span in spans]

    def probe(self, paths: Sequence[str]) -> Sequence[Sequence[Value]]:
        self._refresh()
        own = [path for path in paths if path in self.layout.signals]
        found = dict(chain(*self.world.share(list(zip(own, self.local.probe(own), strict=True)))))
        return [found[path] for path in paths]

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        for name in self.layout.memories.keys() & {memory, copy_name(memory)}:
            self.local.load(name, start, words)
        self.changed()

    def dump(self, memory: str, start: int, count: int) -> Sequence[int]:
        own = self.local.dump(memory, start, count) if memory in self.layout.memories else []
        return list(chain(*self.world.share(own)))

    def snapshot(self) -> object:
        return self.local.snapshot(), self.age

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        state, self.age = snapshot
        self.local.restore(state)
        self.changed()

    def close(self) -> None:
        for exchange in self._exchanges:
            exchange.close()

    def publish(self) -> None:
        """Gives every rank the events of all, in the order that one process would have."""
        pending = chain(*self.world.share(self.code.pending))
        self.events += (event for _, event in sorted(pending, key=itemgetter(0)))
        self.code.pending.clear()

    def locally(self, change: Callable[..., object], *arguments: object) -> None:
        """Makes a change that each rank can make alone, and publishes the events that it causes."""
        change(*arguments)
        if self.totals.can_log and self.world.largest(len(self.code.pending), 0)[0]:
            self.publish()

    def _refresh(self) -> None:
        if not self.is_watched:
            self._watching.run()
            if self.part.results.sends:
                self.local.step((SHOW,), 1)  # unlike a schedule, this can while a clock is high
            self._results.run()
            self.is_watched = True
