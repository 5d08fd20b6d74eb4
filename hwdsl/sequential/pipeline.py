"""`pipeline`: a circuit with no state, cut into stages."""

from __future__ import annotations

import operator
from collections.abc import Hashable, Mapping
from types import SimpleNamespace
from typing import SupportsIndex, cast
from weakref import WeakKeyDictionary

from hwdsl import ir
from hwdsl.combinational.decorator import Combinational
from hwdsl.ir import Direction, Kind, here
from hwdsl.ir.errors import KindError, LimitError, RangeError, UnsupportedError
from hwdsl.lang.aggregates import AnonProduct
from hwdsl.lang.bits import RESET_TYPES, Clock, Reset
from hwdsl.lang.definition import Definition, definition_of
from hwdsl.lang.directions import Declared, leaf_directions, undirected
from hwdsl.lang.limits import MAX_STAGES
from hwdsl.lang.scope import UNSPECIFIED, ResetType, Unspecified, check_reset_type, port_leaves
from hwdsl.lang.streams import Consumer, Producer, ReadyValid
from hwdsl.lang.value import describe
from hwdsl.passes import pipelining
from hwdsl.support import collector

_made: WeakKeyDictionary[Definition, dict[Hashable, Definition]] = WeakKeyDictionary()


def pipeline(
    circuit: object,
    stages: SupportsIndex,
    *,
    stream: bool = False,
    reset_type: ResetType | Unspecified = UNSPECIFIED,
    delays: Mapping[str, float] | None = None,
) -> Definition:
    """A circuit with the ports of `circuit` and a clock, whose outputs come `stages` cycles later.

    `circuit` has no state. With `stream`, its inputs and outputs become the data of ready/valid
    ports `I` and `O`. `reset_type` is that of every register, or of a stream's valid bits; by
    default they take the reset around them. `delays` replaces that of some ops: `{"mul": 3}`.

    The result's `latency` is `stages`, and its `report` says where the cuts are.
    """
    original, count = _definition(circuit), _stage_count(stages)
    check_reset_type(reset_type)
    if not isinstance(stream, bool):
        raise KindError(f"stream is True or False, not {describe(stream)}")
    known = pipelining.checked_delays({} if delays is None else delays)
    made, key = _made.setdefault(original, {}), (count, stream, reset_type, *known.items())
    if key not in made:
        with collector.slowed():
            flow = pipelining.Dataflow(pipelining.stateless_logic(original._module_), known)
            schedule = pipelining.scheduled(flow, count)
            result = (_streamed if stream else _plain)(original, schedule, reset_type)
        result._owner = SimpleNamespace(latency=count, report=pipelining.report_of(schedule))
        result._parameter_types = original._parameter_types
        result._footprint = original._footprint
        made[key] = result
    return made[key]


def _definition(circuit: object) -> Definition:
    if isinstance(circuit, Combinational):
        return circuit.circuit_definition
    if isinstance(circuit, Definition):
        return circuit
    if hasattr(circuit, "__code__"):
        raise KindError("a plain function is not a circuit", "Decorate it with @m.combinational2.")
    return definition_of(ir.module_of(circuit))


def _stage_count(stages: SupportsIndex) -> int:
    if isinstance(stages, bool) or not hasattr(stages, "__index__"):
        raise KindError(f"stages must be an int, not {describe(stages)}")
    count = operator.index(stages)
    if count < 1:
        raise RangeError(f"stages must be 1 or more, not {count}")
    if count > MAX_STAGES:
        raise LimitError(f"a pipeline has at most {MAX_STAGES:,} stages, not {count:,}")
    return count


def _kind(reset_type: ResetType | Unspecified) -> Kind | None:
    return reset_type._shape.kind if isinstance(reset_type, type) else None


def _with_ports(module: ir.Module, declared: Mapping[str, Declared]) -> Definition:
    """The user's own types stay, and the clock and reset that were added get theirs."""
    result = definition_of(module)
    result._declared = {**declared, **result._declared, **declared}
    return result


def _plain(
    original: Definition, schedule: pipelining.Schedule, reset_type: ResetType | Unspecified
) -> Definition:
    module = pipelining.pipelined(schedule, _kind(reset_type), reset_type is UNSPECIFIED)
    result = _with_ports(module, original._declared)
    result._call_inputs, result._call_outputs = original._call_inputs, original._call_outputs
    result._defaults, result._idle_inputs = original._defaults, original._idle_inputs
    result._result_class = original._result_class
    return result


def _streamed(
    original: Definition, schedule: pipelining.Schedule, reset_type: ResetType | Unspecified
) -> Definition:
    shared: dict[str, Declared] = {}
    sides: dict[Direction, dict[str, Declared]] = {Direction.INPUT: {}, Direction.OUTPUT: {}}
    for name, T in original._declared.items():
        directions = set(leaf_directions(T))
        has_clock = Clock in undirected(T)._leaf_types()
        if directions == {Direction.INPUT} and undirected(T) in (Clock, *RESET_TYPES):
            shared[name] = T
        elif len(directions) > 1 or has_clock:
            what = f"{name} {'has a clock' if has_clock else 'goes both ways'}"
            place = original._module_.port_locs.get(port_leaves(name, T)[0][1])
            fix = "Split it into ports, or leave out stream=True."
            raise UnsupportedError(f"{what}, so it cannot be a stream's data", fix, [place, here()])
        elif directions:
            sides[cast(Direction, directions.pop())][name] = undirected(T)
    declared: dict[str, Declared] = {}
    renamed: dict[str, str] = {}
    for name, role, fields in zip("IO", (Consumer, Producer), sides.values(), strict=True):
        if not fields or name in shared:
            why = f"its clock or reset is named {name}" if fields else "it has no inputs"
            raise UnsupportedError(f"{original.name} cannot be a stream: {why}")
        data = next(iter(fields.values())) if len(fields) == 1 else AnonProduct[fields]
        declared[name] = role(ReadyValid[data])
        old = (
            flat for port, T in fields.items() for flat, _ in ir.leaves(port, undirected(T)._shape)
        )
        new = (flat for flat, _ in ir.leaves(f"{name}_data", undirected(data)._shape))
        renamed.update(zip(old, new, strict=True))
    bundles = {name: undirected(T)._shape for name, T in declared.items()}
    declared |= shared
    ports = [
        ir.Port(flat, direction, leaf._shape)
        for name, T in declared.items()
        for leaf, flat, direction in port_leaves(name, T)
    ]
    reset = _kind(Reset if reset_type is UNSPECIFIED else reset_type)
    result = _with_ports(pipelining.streamed(schedule, ports, bundles, renamed, reset), declared)
    if reset_type is UNSPECIFIED and "RESET" not in shared:
        result._default_resets = ("RESET",)
    return result
