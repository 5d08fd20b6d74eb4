"""The conditions that `run_until` and `until` wait for: a name, or a function."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from types import CoroutineType, FunctionType, GeneratorType

from hwdsl.interp.x_value import XValue
from hwdsl.ir import Location, Scalar
from hwdsl.ir.errors import KindError

from .errors import SimulationFailure, SimulationTimeout, is_users_fault
from .timeline import Timeline

__tracebackhide__ = is_users_fault

Condition = str | Callable[[], object]


def tester(timeline: Timeline, condition: Condition) -> Callable[[], object]:
    """A function that tells whether the condition holds now."""
    if isinstance(condition, FunctionType) and _needs_arguments(condition):
        fix = 'Let it peek: lambda: sim.peek("count") == 3'
        raise KindError("a condition is called with no arguments", fix)
    if callable(condition):
        return partial(_outcome, condition)
    if not isinstance(condition, str) or "==" in condition:
        fix = 'To wait for a value, write: lambda: sim.peek("count") == 3'
        raise KindError(f"a condition is a name or a function, not {condition!r}", fix)
    named, reader = timeline.names.reader(condition)
    if not isinstance(named.shape, Scalar):
        raise KindError(f"{condition} is an aggregate", "Name a field, or give a function.")

    def holds() -> object:
        (value,) = reader.read(timeline.engine)
        if isinstance(value, XValue):
            what = f"in cycle {timeline.cycle}, {condition} is {value!r}, neither true nor false"
            error = SimulationFailure(what, "Reset the design before you wait for it.")
            raise timeline.with_waveform(error, [named])
        return value if isinstance(value, int) else value.all()

    return holds


def timed_out(
    timeline: Timeline, condition: Condition, cycles: int, where: Location | None
) -> SimulationTimeout:
    named = [timeline.names.find(condition)] if isinstance(condition, str) else []
    what = f"{condition} is still 0" if named else "the condition is still false"
    error = SimulationTimeout(f"{what} after {cycles} cycles", "", [where])
    return timeline.with_waveform(error, named)


def _needs_arguments(function: FunctionType) -> bool:
    return function.__code__.co_argcount > len(function.__defaults__ or ())


def _outcome(condition: Callable[[], object]) -> object:
    outcome = condition()
    if isinstance(outcome, CoroutineType | GeneratorType):  # which would always be true
        outcome.close()
        what = "a condition cannot be async, or give a generator"
        raise KindError(what, "Return a truth value, from a def or a lambda.")
    return outcome
