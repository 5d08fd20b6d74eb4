"""Runs a Python reference model, a cycle at a time, in the place of a circuit."""

from __future__ import annotations

import inspect
import numbers
import operator
from collections.abc import Callable, Collection, Sequence
from fractions import Fraction
from typing import Any

import numpy as np

from hwdsl.interp import values
from hwdsl.ir.errors import KindError, UnknownNameError, suggestion
from hwdsl.sim.engine import Array
from hwdsl.sim.names import Names

Model = Callable[..., object]


def model_inputs(model: Model, names: Names) -> list[str]:
    """The inputs that the model's parameters stand for: by name, or else in order."""
    usual = names.arguments(names.clocks)
    known = [*usual, *(port.name for port in names.resets), *names.clocks]
    try:
        parameters = list(inspect.signature(model).parameters.values())
    except ValueError:  # some built-in functions do not say
        return usual
    if any(each.kind in (each.VAR_POSITIONAL, each.VAR_KEYWORD) for each in parameters):
        return usual
    wanted = [each.name for each in parameters if each.name in known or each.default is each.empty]
    for name in wanted:
        if name not in known:
            if len(wanted) == len(usual) and set(wanted).isdisjoint(known):
                return usual
            what = f"the function takes {name!r}, which is no input of {names.design}"
            raise UnknownNameError(what, suggestion(name, known))
    return wanted


def run_model(
    model: Model,
    read: Sequence[str],
    names: Names,
    inputs: dict[str, Array],
    cycles: int,
    ignored: Collection[str],
) -> dict[str, Array]:
    """The model's number for each flat output in each cycle; None where it gives none."""
    call = _caller(model, read)
    arguments = [names.input(name) for name in read]
    lists = {name: column.tolist() for name, column in inputs.items()}
    nothing = [0] * cycles
    results = {port: np.full(cycles, None) for named in names.outputs for port in named.ports}
    for cycle in range(cycles):
        bits = (lists.get(port, nothing)[cycle] for named in arguments for port in named.ports)
        returned = call([values.decode(named.shape, bits) for named in arguments])
        if len(names.outputs) == 1:
            returned = (returned,)
        elif not values.is_sequence(returned) or len(returned) != len(names.outputs):
            listed = ", ".join(named.name for named in names.outputs)
            raise KindError(f"the function must return ({listed}), not {returned!r}")
        for named, value in zip(names.outputs, returned, strict=True):
            parts = values.split(named.name, named.shape, values.ABSENT if value is None else value)
            for port, (_, scalar, part) in zip(named.ports, parts, strict=True):
                if isinstance(part, str):
                    part = values.to_bits(port, scalar, part)
                results[port][cycle] = _number(port, part)
    ports = [port for port in results if names.flat_ports[port].width]
    silent = [port for port in ports if all(each is None for each in results[port])]
    if silent == ports:
        raise KindError("the function returned None in every cycle, so nothing was compared")
    for port in (port for port in silent if port not in ignored):
        raise KindError(
            f"the function gave None for {port} in every cycle, so it was never compared",
            f"Return its value; or leave it out with: tolerance={{{port!r}: math.inf}}",
        )
    return results


def _caller(model: Model, read: Sequence[str]) -> Callable[[list[object]], Any]:
    try:
        inspect.signature(model).bind(**dict.fromkeys(read))
    except (TypeError, ValueError):
        return lambda arguments: model(*arguments)
    return lambda arguments: model(**dict(zip(read, arguments, strict=True)))


def _number(port: str, value: object) -> int | float | Fraction | None:
    if value is None or value is values.ABSENT:
        return None
    value = value.item() if isinstance(value, np.generic) else value
    value = value.to_python() if hasattr(value, "to_python") else value
    if isinstance(value, Fraction):
        return value
    if hasattr(value, "__index__"):
        return operator.index(value)
    if isinstance(value, numbers.Real):
        return float(value)
    raise KindError(f"the function must give a number for {port}, not {value!r}")
