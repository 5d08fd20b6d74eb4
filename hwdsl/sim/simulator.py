"""`Simulator`: the API that all back ends share."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Coroutine, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial, wraps
from typing import TYPE_CHECKING, Any, Concatenate, ParamSpec, Self, TypeVar

from hwdsl.formats.readmem import read_hex, write_hex
from hwdsl.ir import Scalar, here
from hwdsl.ir.clocking import idle_level
from hwdsl.ir.errors import HardwareError, KindError, RangeError, UnknownNameError, suggestion

from . import access
from .access import whole_number
from .awaited import UnawaitedWaits, all_awaited
from .backends import open_engine
from .benches import Bench, Scheduler, Wait, started
from .calls import compile_call, general_call
from .conditions import Condition, tester, timed_out
from .engine import Array, Clocks
from .errors import SimulationFailure, is_users_fault
from .names import Named
from .timeline import Checkpoint, Timeline
from .times import picoseconds
from .waveform import Waveform

if TYPE_CHECKING:
    from hwdsl.interp import Listener
    from hwdsl.interp.elaborate import SemanticsChoice

__tracebackhide__ = is_users_fault

FilePath = str | os.PathLike[str]
P = ParamSpec("P")
T = TypeVar("T")
_Waiting = Callable[Concatenate["Simulator", P], Coroutine[object, object, T]]


def _for_benches(method: _Waiting[P, T]) -> _Waiting[P, T]:
    @wraps(method)
    def start(
        sim: Simulator, /, *arguments: P.args, **options: P.kwargs
    ) -> Coroutine[object, object, T]:
        wait = method(sim, *arguments, **options)
        if not sim._scheduler:
            sim._unawaited.append((weakref.ref(wait), here()))
            sim._calls.clear()  # a compiled call would not look
        return wait

    return start


@dataclass(frozen=True, eq=False)
class Snapshot:
    """The whole state of one simulator, to `restore` any number of times."""

    cycle: int
    _owner: object = field(repr=False)
    _state: Checkpoint = field(repr=False)


class Simulator:
    """A running circuit. Inputs start at 0 and resets inactive, and logic settles by itself.

    `backend` is "jit" (the default), "interp", "icarus" or "verilator". `trace` is the path of a
    VCD file to write. `clock` names the inputs that a step drives, if not every Clock input.
    `history` is how many cycles are remembered for waveforms. `lanes` runs that many copies on
    `target`, of which `trace_lane` is the one that is traced and drawn; `mesh` spreads one copy
    over MPI ranks. `semantics`, `models` and `listeners` change and watch the interpreter.
    `skip_inline_verilog` leaves out all `inline_verilog`, and any checks in it. With
    `power_up=False`, registers and writable memories start from random values, chosen by `seed`.
    """

    def __init__(
        self,
        design: object,
        backend: str | None = None,
        trace: FilePath | None = None,
        *,
        clock: str | Sequence[str] | None = None,
        history: int = 32,
        lanes: int | None = None,
        target: object = None,
        trace_lane: int = 0,
        mesh: object = None,
        semantics: SemanticsChoice | None = None,
        models: Mapping[Any, Callable[..., object]] | None = None,
        listeners: Sequence[Listener] = (),
        skip_inline_verilog: bool = False,
        power_up: bool = True,
        seed: int = 0,
    ) -> None:
        if not isinstance(trace, str | os.PathLike | None):
            raise KindError(f"trace is a file's path, not {trace!r}", 'Write: trace="run.vcd"')
        history = whole_number(history, "history")
        lanes = None if lanes is None else whole_number(lanes, "lanes", least=1)
        if whole_number(trace_lane, "trace_lane") >= (lanes or 1):
            raise RangeError(f"trace_lane is {trace_lane}, but the last lane is {(lanes or 1) - 1}")
        engine = open_engine(
            design,
            backend,
            lanes,
            target,
            mesh,
            semantics,
            models,
            listeners,
            skip_inline_verilog,
            power_up,
        )
        with ExitStack() as on_failure:
            on_failure.callback(engine.close)
            if not power_up:
                from .power_up import randomize  # loads NumPy

                randomize(engine, whole_number(seed, "seed"))
            self._running: Timeline | None = Timeline(engine, history, trace, trace_lane)
            self._names = names = self._running.names
            self._clocks = names.default_clocks() if clock is None else names.clocks_named(clock)
            self._running.finish(stepped=False)  # an `initial` block may have failed
            on_failure.pop_all()
        self._lanes = engine.lanes
        self._all_clocks = {*self._clocks, *names.clocks}
        self._calls: dict[object, Callable[..., object]] = {}
        self._scheduler: Scheduler | None = None
        self._unawaited = UnawaitedWaits()
        self._identity = object()

    @property
    def cycle(self) -> int:
        """How many steps have been taken."""
        return self._open().cycle

    @property
    def time(self) -> float:
        """The simulated time, in nanoseconds; a step takes 10."""
        return float(self._open().time / 1000)

    def __repr__(self) -> str:
        state = f"cycle {self._running.cycle}" if self._running else "closed"
        return f"<Simulator of {self._names.design}: {state}>"

    # Values.

    def __setattr__(self, name: str, value: object) -> None:
        """Other simulators drive a port with `sim.x = 3`, which here would silently do nothing."""
        if not name.startswith("_") and hasattr(self, "_names"):
            if self._names.is_port(name):
                fix = f"Write: sim.poke({name}=...)"
                raise KindError(f"the port {name} cannot be assigned", fix)
            if self._names.is_inside(name):
                fix = "Only inputs can be poked, and memories loaded."
                raise KindError(f"{name} is inside the design, and cannot be assigned", fix)
        super().__setattr__(name, value)

    def poke(self, /, *values: Mapping[str, object], **inputs: object) -> None:
        """Sets inputs, all in one instant. They keep their values until they are set again."""
        timeline = self._timeline
        poked = access.input_values(self._names, _merged("poke", values, inputs), self._lanes)
        if self._scheduler:
            access.refuse_clocks(poked, tuple(self._scheduler.periods))
            self._scheduler.before_change()
        elif not poked.keys().isdisjoint(self._clocks):
            timeline.high.update(self._clocks)
            self._calls.clear()
        clocks = poked.keys() & self._all_clocks
        if clocks and any(not isinstance(poked[c], int) or poked[c] for c in clocks):
            timeline.poke_edge(poked, clocks)
        else:
            timeline.poke(poked)

    def peek(self, name: str) -> Any:
        """A port, or a register or wire by its path ("core.pc"), or a field of either."""
        engine = self._timeline.engine
        named, reader = self._names.reader(name)
        return access.python_value(named.shape, reader.read(engine), self._lanes)

    def expect(self, /, *values: Mapping[str, object], **ports: object) -> None:
        """Raises SimulationFailure unless each port or path has its value.

        The assertions that have no clock must hold too.
        """
        timeline, wrong = self._timeline, list[tuple[Named, int | None, str]]()
        given = _merged("expect", values, ports)
        expected = access.expected_values(self._names, given, self._lanes)
        if self._scheduler:
            self._scheduler.note_expect()
        else:
            timeline.check()
        for name, wanted in expected.items():
            named, reader = self._names.reader(name)
            found = reader.read(timeline.engine)
            wrong += access.mismatches(named, found, wanted, self._lanes)
        if wrong:
            leaves, lanes, texts = zip(*wrong[:8], strict=True)
            what = f"in cycle {timeline.cycle}, {'; '.join(texts)}"
            raise timeline.with_waveform(SimulationFailure(what), leaves, lanes[0])

    # Time.

    def step(self, cycles: int = 1, clock: str | Sequence[str] | None = None) -> None:
        """Gives every clock, or those named, a rise and then a fall, `cycles` times."""
        left = whole_number(cycles, "the number of cycles")
        timeline, clocks = self._ready(clock)
        while left:
            left -= timeline.step(clocks, left)

    def reset(self, cycles: int = 1) -> None:
        """Holds every reset active for some steps, in which assertions may fail unreported."""
        cycles = whole_number(cycles, "the number of cycles", least=1)
        timeline, resets = self._ready(None)[0], self._names.resets
        if not resets:
            raise UnknownNameError(
                f"{self._names.design} has no reset input",
                "Give its registers a reset_type; or poke an input of another type yourself.",
            )
        idle = {port.name: idle_level(port) for port in resets}
        with timeline.unchecked():
            timeline.poke({name: 1 - level for name, level in idle.items()})
            self.step(cycles, (*self._clocks, *self._names.clocks))
            timeline.poke(idle)

    def __call__(self, /, *arguments: object, **inputs: object) -> Any:
        """One cycle: pokes the inputs, reads the outputs, and steps. Several come as a tuple."""
        key: object
        values: Iterable[object]
        # Joining the two kinds of argument takes a tenth of a call, so it is done only if need be.
        if not arguments:
            key, values = tuple(inputs), inputs.values()
        elif not inputs:
            key, values = len(arguments), arguments
        else:
            key, values = (len(arguments), *inputs), (*arguments, *inputs.values())
        call = self._calls.get(key) or self._prepare_call(key, len(arguments), list(inputs))
        return call(*values)

    def run(self, cycles: int | None = None, /, **inputs: object) -> dict[str, Array]:
        """A call for each row of the arrays; gives an array for each output.

        A single value stands for every row. With no array, say how many `cycles`.
        """
        timeline, clocks = self._ready(None)
        if isinstance(cycles, list | tuple | Mapping):
            raise KindError("run() takes its inputs by name", "Write: sim.run(name=values)")
        count = None if cycles is None else whole_number(cycles, "the number of cycles")
        given, count = access.input_rows(self._names, inputs, count, self._lanes)
        access.refuse_clocks(given, clocks)
        wanted = access.output_rows(self._names, count, self._lanes)
        timeline.run(given, wanted, clocks, count)
        return access.python_rows(self._names, wanted, count, self._lanes)

    def run_until(
        self,
        condition: Condition,
        *,
        timeout: int = 1_000_000,
        clock: str | Sequence[str] | None = None,
    ) -> int:
        """Steps until a port or path is non-zero, or a function true; gives the steps taken."""
        timeout = whole_number(timeout, "timeout")
        timeline, clocks = self._ready(clock)
        holds, taken = tester(self._timeline, condition), 0
        name = self._names.engine_name(condition) if isinstance(condition, str) else None
        while not holds():
            if taken == timeout:
                raise timed_out(timeline, condition, timeout, here())
            taken += timeline.step(clocks, timeout - taken if name else 1, until=name)
        return taken

    # Benches.

    def run_benches(
        self,
        *benches: Bench | Callable[[Self], Bench],
        background: Iterable[Bench | Callable[[Self], Bench]] = (),
        periods: Mapping[str, float] | None = None,
        timeout: int = 1_000_000,
    ) -> list[Any]:
        """Runs coroutines, or async functions of this simulator, and gives what they return.

        It ends when all but those in `background` have. `periods` are in nanoseconds, and
        `timeout` counts the instants at which a clock rises.
        """
        with all_awaited(), ExitStack() as cleanup:
            coroutines = started([*benches, *background], self, cleanup)
            if not benches:
                fix = "The run lasts until the benches that are arguments have ended: give one."
                raise KindError("run_benches() was given no bench to wait for", fix)
            timeline, clocks = self._ready(None)
            if not isinstance(periods, Mapping | None):
                raise KindError("periods gives each clock's period", 'Write: periods={"CLK": 10}')
            chosen = {
                self._names.clocks_named(clock)[0]: picoseconds(period, "a period", least=2)
                for clock, period in (periods or {}).items()
            }
            self._calls.clear()
            self._unawaited.clear()
            self._scheduler = Scheduler(timeline, clocks, chosen)
            cleanup.callback(setattr, self, "_scheduler", None)
            return self._scheduler.run(coroutines, len(benches), whole_number(timeout, "timeout"))

    @_for_benches
    async def edge(
        self, *names: str, clock: str | None = None, cycles: int = 1, falling: bool = False
    ) -> Any:
        """Waits until just after a clock's edge; gives the values that `names` had just before."""
        edges = whole_number(cycles, "cycles", least=1)
        return await Wait(
            self._bench_clock(clock), int(not falling), edges, None, self._sampler(names)
        )

    @_for_benches
    async def until(
        self, condition: Condition, *names: str, clock: str | None = None, timeout: int = 100_000
    ) -> Any:
        """Like `edge`, for the first rising edge just before which `condition` holds."""
        edges = whole_number(timeout, "timeout", least=1)
        holds, sample = tester(self._timeline, condition), self._sampler(names)
        on_timeout = partial(timed_out, self._timeline, condition, edges, here())
        return await Wait(self._bench_clock(clock), 1, edges, holds, sample, on_timeout)

    @_for_benches
    async def delay(self, nanoseconds: float) -> None:
        """In a bench, waits for this much simulated time."""
        await Wait(deadline=self._timeline.time + picoseconds(nanoseconds, "a delay", least=1))

    # Memories and state.

    def load(self, memory: str, words: object, start: int = 0) -> None:
        """Fills a memory from address `start`, from a sequence or the path of a $readmemh file."""
        timeline, cell = self._timeline, self._names.memory(memory)
        start = whole_number(start, "start")
        if self._scheduler:
            self._scheduler.before_change()
        is_file = isinstance(words, str | os.PathLike)
        runs: Sequence[tuple[int, object]] = [(start, words)]
        if isinstance(words, str | os.PathLike):
            runs = read_hex(words, cell.array.width, cell.height, start)
        for address, run in runs:
            checked = access.memory_words(cell, run, self._lanes, packed=is_file)
            access.check_addresses(cell, address, len(checked))
            if len(checked):
                timeline.load(cell.name, address, checked)

    def dump(
        self, memory: str, start: int = 0, count: int | None = None, file: FilePath | None = None
    ) -> Any:
        """A memory's words, as a list; they are also written to `file`, as $readmemh reads them."""
        timeline, cell = self._timeline, self._names.memory(memory)
        start = whole_number(start, "start")
        count = cell.height - start if count is None else whole_number(count, "count")
        access.check_addresses(cell, start, count)
        words = timeline.engine.dump(cell.name, start, count) if count else []
        if file is not None and timeline.engine.has_output:
            lane = words if isinstance(words, Sequence) else words[:, timeline.lane]
            write_hex(file, map(int, lane), cell.array.width, start)
        return access.python_words(cell, words, self._lanes)

    def snapshot(self) -> Snapshot:
        """Saves all state, the inputs and the cycle count, for `restore`."""
        timeline = self._idle()
        return Snapshot(timeline.cycle, self._identity, timeline.snapshot())

    def restore(self, snapshot: Snapshot) -> None:
        """Goes back to a snapshot: its state, inputs and cycle."""
        if not isinstance(snapshot, Snapshot) or snapshot._owner is not self._identity:
            raise KindError("restore() takes a snapshot that this simulator made")
        self._calls.clear()
        self._open().is_mid_cycle = False
        self._idle().restore(snapshot._state)

    def waveform(self, *names: str, cycles: int | None = None) -> Waveform:
        """The last cycles of the ports, or of the ports and paths that are named."""
        timeline = self._timeline
        count = timeline.cycle if cycles is None else whole_number(cycles, "cycles")
        named = [self._names.find(name) for name in names]
        return timeline.waveform(named, count, timeline.lane)

    def close(self) -> None:
        """Checks the assertions that have no clock, and ends any outside process and the trace."""
        timeline, self._running = self._running, None
        self._calls.clear()
        if timeline:
            timeline.close()
            self._unawaited.check()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._running and any(exception):
            self._running.checks_at_close = False
        self.close()

    def _open(self) -> Timeline:
        if self._running is None:
            raise HardwareError(f"the simulator of {self._names.design} is closed")
        return self._running

    @property
    def _timeline(self) -> Timeline:
        timeline = self._running or self._open()
        if timeline.is_mid_cycle or self._unawaited:
            timeline.require_consistent()
            self._unawaited.check()
        return timeline

    def _idle(self) -> Timeline:
        if self._scheduler:
            fix = "In a bench, poke and peek, and pass time with: await sim.edge()"
            raise KindError("the benches that are running drive the clocks", fix)
        return self._timeline

    def _ready(self, clock: str | Sequence[str] | None) -> tuple[Timeline, Clocks]:
        timeline = self._idle()
        clocks = self._clocks
        if clock is not None:
            clocks = self._names.clocks_named(clock)
            timeline.high.update(set(clocks).difference(self._clocks))  # their pokes are not noted
        timeline.lower(clocks)
        return timeline, clocks

    def _prepare_call(self, key: object, count: int, keywords: list[str]) -> Callable[..., object]:
        timeline, clocks = self._ready(None)
        positional = self._names.arguments(clocks)
        if count > len(positional):
            what = f"{self._names.design} takes {len(positional)} arguments, not {count}"
            raise KindError(what, f"In order: {', '.join(positional)}" if positional else "")
        inputs = [self._names.input(name) for name in positional[:count] + keywords]
        ports = [port for named in inputs for port in named.ports]
        access.refuse_clocks(ports, clocks)
        for name in set(positional[:count]) & set(keywords):
            raise KindError(f"{name} is given twice")
        simple = all(isinstance(named.shape, Scalar) and named.shape.width for named in inputs)
        simple = simple and not self._lanes and len(set(ports)) == len(ports)
        simple = simple and self._names.pins.isdisjoint(ports)
        self._calls[key] = (compile_call if simple else general_call)(timeline, inputs, clocks)
        return self._calls[key]

    def _bench_clock(self, clock: str | None) -> str:
        if not self._scheduler:
            raise KindError("no bench is running", "Start this one with sim.run_benches(bench).")
        running = list(self._scheduler.periods)
        if clock is None and len(set(self._scheduler.periods.values())) > 1:
            raise KindError("the clocks have different periods", f"Name one: clock={running[0]!r}")
        name = running[0] if clock is None else self._names.clocks_named(clock)[0]
        if name not in running:
            raise UnknownNameError(f"{name} is not running", suggestion(name, running))
        return name

    def _sampler(self, names: Sequence[str]) -> Callable[[], object]:
        for name in names:
            if isinstance(name, int):
                fix = f"Name the option: edge(cycles={name}), until(..., timeout={name})"
                raise KindError(f"expected the name of a signal to sample, not {name}", fix)
            self._names.reader(name)
        if len(names) == 1:
            return partial(self.peek, names[0])
        return lambda: tuple(map(self.peek, names)) or None


def _merged(
    method: str, values: Sequence[object], keywords: dict[str, object]
) -> Mapping[str, object]:
    if not values:
        return keywords
    if len(values) > 1 or not isinstance(values[0], Mapping):
        raise KindError(f"{method}() takes keywords or a dict", f"Write: sim.{method}(name=value)")
    for name in values[0].keys() & keywords.keys():
        raise KindError(f"{name} is given twice")
    return {**values[0], **keywords}
