"""Runs two designs on the same stimulus, and finds the first output on which they differ."""

from __future__ import annotations

import math
import numbers
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import compress
from typing import Any

import numpy as np

from hwdsl.interp import values
from hwdsl.ir import Kind, Module, Port, module_of
from hwdsl.ir.errors import KindError, RangeError
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, RESET_KINDS
from hwdsl.passes.pins import resolve_pins
from hwdsl.sim import SimulationFailure, Simulator, XValue
from hwdsl.sim.access import input_rows, whole_number
from hwdsl.sim.columns import decode, holds_x
from hwdsl.sim.engine import Array, Clocks
from hwdsl.sim.flat import (
    MOMENTS,
    acts_between_edges,
    clocks_in,
    lanes_in,
    module_in,
    names_in,
    run_bits,
)
from hwdsl.sim.history import state_bytes
from hwdsl.sim.names import Names

from .model import model_inputs, run_model
from .ports import check_same_ports, flat_outputs, is_design, outputs_of, shared_inputs
from .stimulus import random_column, random_ticks

_DEFAULT_CYCLES = 1000
_DEFAULT_LANES = 32
# Past these, so many lanes would take more memory than anybody has asked for.
_LONGEST_WITH_LANES = 10_000
_LARGEST_STATE_WITH_LANES = 1 << 20
Columns = dict[str, Array]
_Difference = tuple[int, int, int, str, tuple[Any, ...]]  # cycle, lane, order, port, values


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`: true if no output differed in `cycles` cycles of `lanes` runs.

    If one did, `cycle`, `port` and `values` tell of the first, and `inputs` are those of its run,
    up to that cycle, as `compare` takes them. If an assertion failed first, there is a `failure` in
    place of `port` and `values`. `largest_errors` covers each output that has a tolerance.
    """

    cycles: int
    lanes: int
    cycle: int | None = None
    port: str | None = None
    values: tuple[Any, ...] = ()
    inputs: Mapping[str, list[int]] = field(default_factory=dict, repr=False)
    largest_errors: Mapping[str, float] = field(default_factory=dict)
    failure: SimulationFailure | None = None
    moment: str = ""  # when in the cycle, if not before its edge

    def __bool__(self) -> bool:
        return self.cycle is None

    def __str__(self) -> str:
        if self:
            runs = f" of {self.lanes} runs" if self.lanes > 1 else ""
            return f"no difference in {self.cycles} cycles{runs}"
        if self.failure:
            return str(self.failure)
        given = ", ".join(f"{name}={column[-1]}" for name, column in self.inputs.items())
        first, second = self.values
        sides = f"{first} on one side and {second} on the other"
        when = f"in cycle {self.cycle} {self.moment}".strip()
        what = f"{when}, {self.port} is {sides}"
        return f"{what}, with {given}" if given else what


def compare(
    a: object,
    b: object = None,
    stimulus: Mapping[str, object] | None = None,
    *,
    cycles: int | None = None,
    seed: int = 0,
    tolerance: Mapping[str, float] | None = None,
    backends: Sequence[str] | None = None,
    lanes: int | None = None,
    assertions: bool = True,
    within_cycle: bool | None = None,
) -> Comparison:
    """Simulates `a` beside `b`, or beside itself on two `backends`.

    Each is a circuit or a `Simulator`. `b` may also be a Python function, which is called once a
    cycle with the inputs that it names, and returns what `sim(...)` would, or None for an output
    that does not matter. `stimulus` gives inputs as `Simulator.run` takes them; the others are
    random. Of several clocks, each is an input too: 1 in the cycles in which it ticks. `tolerance`
    is how far an output may be off. `lanes` is the number of random runs that go side by side.
    The designs' own `assertions` must hold too, unless that is False. `within_cycle` is as in
    `equivalent`, and for two circuits only.
    """
    if b is None and backends is None:
        raise KindError("there is nothing to compare with", "Give a second design, or backends=.")
    if backends is not None and (isinstance(backends, str) or len(backends) != 2):
        raise KindError(f'backends takes two names, such as ("jit", "icarus"), not {backends!r}')
    model = b if callable(b) and not is_design(b) and not isinstance(b, Simulator) else None
    sides = [a] if model else [a, a if b is None else b]
    ready = [side for side in sides if isinstance(side, Simulator)]
    if ready and (backends or lanes or len(set(map(id, ready))) < len(ready)):
        raise KindError("a Simulator has its own back end and lanes, and can be only one side")
    # Random values on a pin would fight the design's own.
    sides = [s if isinstance(s, Simulator) else resolve_pins(module_of(s), True) for s in sides]
    modules = [module_in(s) if isinstance(s, Simulator) else module_of(s) for s in sides]
    check_same_ports(modules[0], modules[-1])
    if not outputs_of(modules[0]):
        raise RangeError(f"there is nothing to compare: {modules[0].name} has no outputs")
    cycles = None if cycles is None else whole_number(cycles, "cycles", least=1)
    seed = whole_number(seed, "seed")
    allowed = _tolerances(modules[0], tolerance or {})
    if ready:
        lanes = lanes_in(ready[0])
    elif lanes is None and not (model or stimulus or backends):
        is_small = max(map(state_bytes, modules)) <= _LARGEST_STATE_WITH_LANES
        lanes = _DEFAULT_LANES if is_small and (cycles or 0) <= _LONGEST_WITH_LANES else None
    if (model and lanes) or any(lanes_in(sim) != lanes for sim in ready):
        raise KindError("both sides must have as many lanes, and a Python function has none")

    with ExitStack() as opened:
        sims = [
            side
            if isinstance(side, Simulator)
            else opened.enter_context(Simulator(side, backend, lanes=lanes))
            for side, backend in zip(sides, backends or (None, None), strict=False)
        ]
        names = names_in(sims[0])
        clocks = tuple(dict.fromkeys(clock for sim in sims for clock in clocks_in(sim)))
        apart = clocks if any(len(clocks_in(sim)) > 1 for sim in sims) else ()
        ports = [
            port
            for name, port in shared_inputs(*modules).items()
            if name in apart or not (name in clocks or port.shape.kind is Kind.CLOCK)
        ]
        read = model_inputs(model, names) if model else None
        inputs, cycles = _inputs(names, ports, apart, stimulus or {}, cycles, lanes, seed, read)
        ticks = _ticks(inputs, apart) if apart else [clocks] * cycles
        data = {name: column for name, column in inputs.items() if name not in apart}
        if within_cycle and model:
            raise KindError("a Python function has one value a cycle", "Leave out within_cycle.")
        if within_cycle is None:
            within_cycle = bool(clocks) and not model and any(map(acts_between_edges, sims))
        runs = [run_bits(sim, data, ticks, assertions, within_cycle) for sim in sims]
    outputs = outputs_of(modules[0])
    # A side stops where an assertion fails, and what it gave in that cycle is unspecified.
    stops = (stop for _, stop in runs if stop)
    sound, failure = min(stops, key=lambda stop: stop[0], default=(cycles, None))
    per_cycle, moment = len(MOMENTS) if within_cycle else 1, 0
    rows = sound * per_cycle
    results = [_as_numbers(outputs, {k: v[:rows] for k, v in bits.items()}) for bits, _ in runs]
    if model and read is not None:
        ignored = [name for name, amount in allowed.items() if amount == math.inf]
        results.append(run_model(model, read, names, inputs, cycles, ignored))
    first, largest = _first_difference(outputs, results, allowed, rows)
    if first:
        (row, lane, _, name, shown), failure = first, None
        cycle, moment = divmod(row, per_cycle)
    elif failure:
        cycle, lane, name, shown = sound, failure.lane or 0, None, ()
    else:
        return Comparison(cycles, lanes or 1, largest_errors=largest)
    run = {key: column.reshape(cycles, -1)[: cycle + 1, lane] for key, column in inputs.items()}
    given = {key: column.tolist() for key, column in _as_numbers(ports, run).items()}
    return Comparison(
        cycles, lanes or 1, cycle, name, shown, given, largest, failure, MOMENTS[moment]
    )


def _tolerances(module: Module, given: Mapping[str, float]) -> dict[str, float]:
    for name, amount in given.items():
        if not isinstance(amount, numbers.Real) or not amount >= 0:
            raise RangeError(f"the tolerance of {name} must be a number from 0 up, not {amount!r}")
    return {flat: amount for name, amount in given.items() for flat in flat_outputs(module, name)}


def _inputs(
    names: Names,
    ports: Sequence[Port],
    clocks: Clocks,
    stimulus: Mapping[str, object],
    cycles: int | None,
    lanes: int | None,
    seed: int,
    read: Sequence[str] | None,
) -> tuple[Columns, int]:
    """Resets that are not given pulse at random, if any model reads them.

    They could cut short what a stimulus is for, so that runs twice: first with no reset.
    """
    if not isinstance(stimulus, Mapping):
        raise KindError("stimulus is a dict of inputs, each with a value for every cycle")
    if cycles is None and not any(map(values.is_sequence, stimulus.values())):
        cycles = _DEFAULT_CYCLES
    inputs, cycles = input_rows(names, stimulus, cycles, lanes)
    if not cycles:
        raise RangeError("the stimulus has no cycles")
    for name in inputs.keys() - {port.name for port in ports}:
        raise KindError(f"{name} is a clock, which each cycle drives", "Leave it out.")
    rng = np.random.default_rng(seed)
    axes: tuple[int, ...] = (cycles, lanes) if lanes else (cycles,)
    if missing := [clock for clock in clocks if clock not in inputs]:
        if read is not None and set(read).isdisjoint(clocks):
            raise KindError(
                f"{names.design} has several clocks, and the function is not told which ones tick",
                f"Give it parameters of their names; or tick them together: "
                f"stimulus={dict.fromkeys(clocks, 1)}",
            )
        for clock, ticks in zip(clocks, random_ticks(rng, len(clocks), cycles), strict=True):
            if clock in missing:
                inputs[clock] = np.broadcast_to(ticks, axes[::-1]).T
    free = [port for port in ports if port.name not in inputs]
    resets = [port for port in free if port.shape.kind in RESET_KINDS]
    pulsed = [port for port in resets if read is None or port.name in read]
    inputs |= {p.name: random_column(rng, p.shape, axes) for p in free if p not in resets}
    runs_twice = bool(pulsed and stimulus.keys() - set(clocks))
    if runs_twice:  # between the runs is a cycle of reset, in which every clock ticks
        for name, column in inputs.items():
            between = np.ones_like(column[-1:]) if name in clocks else column[-1:]
            inputs[name] = np.concatenate([column, between, column])
        axes = (2 * cycles + 1, *axes[1:])
    for port in resets:
        active = rng.random(axes) < (2 / max(cycles, 20) if port in pulsed else 0)
        if runs_twice:
            active[:cycles], active[cycles] = False, port in pulsed
        inputs[port.name] = (active ^ (port.shape.kind in ACTIVE_LOW_KINDS)).astype(np.uint64)
    return inputs, axes[0]


def _ticks(inputs: Columns, clocks: Clocks) -> list[Clocks]:
    """The clocks that tick in each cycle."""
    columns = np.array([inputs[clock].reshape(len(inputs[clock]), -1) for clock in clocks])
    if (columns != columns[..., :1]).any():
        raise RangeError("a clock ticks in all lanes or in none")
    if not columns.any():
        raise RangeError("no clock ticks in any cycle", "A clock ticks where its stimulus is 1.")
    return [tuple(compress(clocks, row)) for row in columns[..., 0].T.tolist()]


def _as_numbers(ports: Sequence[Port], bits: Columns) -> Columns:
    """Negative for SInt, and of a type in which differences cannot wrap."""
    converted = {}
    for port in ports:
        column = bits[port.name]
        if holds_x(column) or port.shape.fraction is not None:
            converted[port.name] = decode(port.shape, [column], column.shape)
            continue
        sign = 1 << (port.width - 1) if port.shape.kind is Kind.SINT else 0
        wide = column.astype(np.int64 if port.width < 63 else object)
        converted[port.name] = (wide ^ sign) - sign
    return converted


def _first_difference(
    outputs: Sequence[Port], results: Sequence[Columns], allowed: Mapping[str, float], cycles: int
) -> tuple[_Difference | None, dict[str, float]]:
    """In so many cycles; and the largest error of each output that has a tolerance."""
    largest, differences = {}, []
    for order, port in enumerate(outputs if cycles else ()):
        one, other = (each[port.name][:cycles].reshape(cycles, -1) for each in results)
        if other.dtype == object:
            is_free = other == None  # noqa: E711
            one, other = np.where(is_free, 0, one), np.where(is_free, 0, other)
        wrong = ~(one == other)  # an X refuses `!=`
        if port.name in allowed:
            with np.errstate(invalid="ignore"):  # a NaN is within no tolerance
                errors = np.abs(_x_as_nan(one) - _x_as_nan(other))
                largest[port.name] = errors.item(errors.argmax())
                wrong = ~(errors <= allowed[port.name])
        if wrong.any():
            cycle, lane = map(int, np.unravel_index(wrong.argmax(), wrong.shape))
            pair = one.item(cycle, lane), other.item(cycle, lane)
            differences.append((cycle, lane, order, port.name, pair))
    return min(differences, default=None), largest


def _x_as_nan(column: Array) -> Array:
    as_number = np.frompyfunc(lambda each: np.nan if isinstance(each, XValue) else each, 1, 1)
    return np.asarray(as_number(column)) if holds_x(column) else column
