"""Runs `async def` testbenches side by side, with clocks that have periods.

A bench runs, in no simulated time, until it awaits. What it waits for is sampled just before an
edge, when every bench has made its pokes, so the order of the benches does not matter.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Coroutine, Generator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import cast

from hwdsl.ir import Location
from hwdsl.ir.errors import KindError
from hwdsl.ir.location import is_ours

from .engine import Clocks
from .errors import SimulationTimeout, is_users_fault
from .timeline import Timeline
from .times import PERIOD, Time, half
from .traced import Traced

__tracebackhide__ = is_users_fault

Bench = Coroutine[object, object, object]


@dataclass
class Wait:
    """For `edges` edges of `clock` to `level`; or, with a `condition`, for at most that many.

    With a `deadline`, it is for that time instead.
    """

    clock: str = ""
    level: int = 1
    edges: int = 1
    condition: Callable[[], object] | None = None
    sample: Callable[[], object] = lambda: None
    on_timeout: Callable[[], BaseException] | None = None
    deadline: Time | None = None

    def __await__(self) -> Generator[Wait, object, object]:
        return (yield self)


@dataclass(eq=False)
class _Task:
    bench: Bench
    wait: Wait | None = None
    result: object = None

    def resume(self, value: object = None, error: BaseException | None = None) -> None:
        try:
            awaited = self.bench.throw(error) if error else self.bench.send(value)
        except StopIteration as stop:
            self.wait, self.result = None, stop.value
            return
        if not isinstance(awaited, Wait):
            fix = "Await sim.edge(), sim.until(), sim.delay(), or your own async functions."
            raise KindError(
                "a bench awaited something that is not the simulator's", fix, [self.place()]
            )
        self.wait = awaited

    def place(self) -> Location | None:
        """The innermost line of the user's at which the bench is waiting."""
        place = None
        awaited: object = self.bench
        while frame := getattr(awaited, "cr_frame", None):
            if not is_ours(frame.f_code.co_filename):
                place = Location(frame.f_code.co_filename, frame.f_lineno)
            awaited = getattr(awaited, "cr_await", None)
        return place


class Scheduler:
    """Each clock starts low, and rises half a period later. With none, "" marks the cycles."""

    def __init__(self, timeline: Timeline, clocks: Clocks, periods: Mapping[str, Time]) -> None:
        self._timeline = timeline
        self.periods = {**dict.fromkeys(clocks, PERIOD), **periods} or {"": PERIOD}
        self._levels = dict.fromkeys(self.periods, 0)
        self._halves = {clock: half(period) for clock, period in self.periods.items()}
        self._next = {clock: timeline.time + each for clock, each in self._halves.items()}
        self._running: _Task | None = None
        self._expecting: set[_Task | None] = set()  # those that wait for the unclocked assertions
        self._changed = False  # whether a bench has poked or loaded since they were checked

    def note_expect(self) -> None:
        self._expecting.add(self._running)

    def before_change(self) -> None:
        """A bench that has expected something may not take back the values before the check."""
        if self._running in self._expecting:
            self._check()
        self._changed = True

    def run(self, benches: Sequence[Bench], count: int, timeout: int) -> list[object]:
        """Until the first `count` benches have finished; gives their results."""
        timeline = self._timeline
        tasks = [_Task(bench) for bench in benches]
        needed, last_cycle = tasks[:count], timeline.cycle + timeout
        clocks = tuple(filter(None, self.periods))
        timeline.high.update(clocks)
        timeline.lower(clocks)
        timeline.high.update(clocks)  # until the end, since Ctrl-C may come at any level
        self._keep_time(True)
        try:
            self._resume([(task, None, None) for task in tasks])
            while any(task.wait for task in needed):
                if timeline.cycle >= last_cycle:
                    what = f"the benches have not finished after {timeout} cycles"
                    places = [task.place() for task in needed if task.wait]
                    raise timeline.with_waveform(SimulationTimeout(what, "", places), ())
                if not self._skip(tasks, clocks, last_cycle - timeline.cycle):
                    self._advance(tasks)
            # Let every clock come to rest, so that steps can follow.
            for clock in sorted(filter(self._levels.get, self._levels), key=self._next.__getitem__):
                timeline.pass_time(self._next[clock] - timeline.time)
                self._change({clock: 0})
            timeline.high.difference_update(clocks)
        finally:
            self._keep_time(False)
        return [task.result for task in needed]

    def _resume(self, woken: Sequence[tuple[_Task, object, BaseException | None]]) -> None:
        for task, value, error in woken:
            self._running = task
            task.resume(value, error)
        self._check()  # once every bench has made its pokes, so that their order does not matter

    def _check(self) -> None:
        if self._expecting or self._changed:
            self._changed = False
            self._expecting.clear()
            self._timeline.check()

    def _keep_time(self, keeps: bool) -> None:
        if isinstance(self._timeline.driven, Traced):
            self._timeline.driven.keeps_time = keeps

    def _skip(self, tasks: Sequence[_Task], clocks: Clocks, most: int) -> bool:
        """Leaves to the engine the cycles that every bench only counts, if they are plain steps."""
        waits = [task.wait for task in tasks if task.wait]
        count = min(most, *(0 if wait.condition else wait.edges - 1 for wait in waits))
        rise = self._timeline.time + PERIOD // 2
        if not count or any(self._levels.values()) or {*self._next.values()} != {rise}:
            return False
        if {*self.periods.values()} != {PERIOD}:
            return False
        taken = self._timeline.step(clocks, count)
        for wait in waits:
            wait.edges -= taken
        self._next = dict.fromkeys(self._next, rise + taken * PERIOD)
        return True

    def _advance(self, tasks: Sequence[_Task]) -> None:
        """Goes to the next edge or deadline, and resumes the benches that waited for it."""
        waits = [(task, task.wait) for task in tasks if task.wait]
        deadlines = [wait.deadline for _, wait in waits if wait.deadline is not None]
        now = min(*self._next.values(), *deadlines, 1 << 64)
        self._timeline.pass_time(now - self._timeline.time)
        changes = {
            clock: 1 - self._levels[clock] for clock in self._next if self._next[clock] == now
        }
        woken: list[tuple[_Task, object, BaseException | None]] = []
        for task, wait in waits:
            if wait.deadline == now:
                woken.append((task, None, None))
            elif wait.deadline is None and changes.get(wait.clock) == wait.level:
                wait.edges -= 1
                if wait.condition() if wait.condition else not wait.edges:
                    woken.append((task, wait.sample(), None))
                elif not wait.edges and wait.on_timeout:
                    woken.append((task, None, wait.on_timeout()))
        if changes:
            self._change(changes)
        self._resume(woken)

    def _change(self, changes: Mapping[str, int]) -> None:
        timeline = self._timeline
        for clock in changes:
            self._next[clock] += self._halves[clock]
        self._levels.update(changes)
        values = {clock: level for clock, level in changes.items() if clock}
        (timeline.rise if any(changes.values()) else timeline.poke)(values)


def started(benches: Sequence[object], simulator: object, cleanup: ExitStack) -> list[Bench]:
    """A coroutine for each, from itself or from an async function of the simulator."""
    made: list[object] = []
    for bench in benches:
        made.append(bench(simulator) if inspect.iscoroutinefunction(bench) else bench)
        if isinstance(made[-1], Coroutine):
            cleanup.callback(made[-1].close)
    for bench in made:
        if isinstance(bench, list | tuple):
            raise KindError("each bench is an argument", "Write: sim.run_benches(*benches)")
        if not isinstance(bench, Coroutine):
            raise KindError(f"{bench!r} is not a bench", "Define it with: async def bench(sim):")
    return cast(list[Bench], made)
