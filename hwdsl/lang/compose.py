"""Higher-order wiring: `join`, `fork`, `fold` and `scan` of several instances."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar, cast

from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, suggestion

from .aggregates import Array
from .bits import Bit
from .context import current_scope
from .directions import undirected
from .functions import array
from .instance import Instance
from .io import HasPorts
from .value import Value


class Group(HasPorts):
    """Instances seen as one. Wire its ports, or call it as an instance is called."""

    def __init__(self, inputs: dict[str, Value], outputs: dict[str, Value]) -> None:
        self._inputs, self._outputs = inputs, outputs

    def __getattr__(self, name: str) -> Any:
        ports = {} if name.startswith("_") else self._inputs | self._outputs
        if name not in ports:
            raise UnknownNameError(f"there is no port {name!r}", suggestion(name, ports))
        return ports[name]

    def __call__(self, /, *args: object, **kwargs: object) -> Any:
        if len(args) > len(self._inputs):
            raise KindError(f"too many inputs: these take {', '.join(self._inputs) or 'none'}")
        for name, source in (*zip(self._inputs, args, strict=False), *kwargs.items()):
            self[name] @= source
        outputs = tuple(self._outputs.values())
        return outputs[0] if len(outputs) == 1 else outputs


Parts = Instance | Group | Sequence[Instance | Group]
Made = TypeVar("Made")


def _port_names(part: Instance | Group) -> tuple[list[str], list[str]]:
    if isinstance(part, Group):
        return list(part._inputs), list(part._outputs)
    if not isinstance(part, Instance):
        raise KindError(f"expected an instance, not {part!r}", "Call a circuit to get one.")
    inputs = list(part._definition._call_inputs)
    if "CE" in part._ports and "CE" not in inputs and not part._scope.options.has_enable:
        inputs.append("CE")
    return inputs, list(part._definition._call_outputs)


def _compose(
    given: Sequence[Parts],
    forked: bool = False,
    chained: Mapping[str, str] | None = None,
    keep_all: bool = False,
) -> Group:
    """`chained` inputs take the part before. The others are shared if `forked`, and otherwise
    become arrays. A chained output is the last part's, or with `keep_all` an array too."""
    listed = given[0] if len(given) == 1 and isinstance(given[0], list | tuple) else given
    parts = cast("Sequence[Instance | Group]", listed)
    if not parts:
        raise RangeError("there are no instances to join")
    scope, chained = current_scope("a group of instances"), chained or {}
    input_names, output_names = _port_names(parts[0])
    if any(_port_names(part) != (input_names, output_names) for part in parts):
        raise KindError("these instances do not all have the same ports")
    inputs = {}
    for name in input_names:
        T = undirected(type(parts[0][name]))
        if name in chained:
            inputs[name] = parts[0][name]
            sources = [(part, before[chained[name]]) for before, part in pairwise(parts)]
        elif forked or name == "CE":
            inputs[name] = scope.wire(T, None)
            sources = [(part, inputs[name]) for part in parts]
        else:
            inputs[name] = scope.wire(Array[len(parts), Bit if issubclass(T, Bit) else T], None)
            sources = list(zip(parts, inputs[name], strict=True))
        for part, source in sources:
            part[name] @= source
    for name in chained.keys() - inputs.keys():
        raise UnknownNameError(f"there is no input {name!r} to chain", suggestion(name, inputs))
    outputs = {
        name: parts[-1][name]
        if name in chained.values() and not keep_all
        else array([part[name] for part in parts])
        for name in output_names
    }
    return Group(inputs, outputs)


def map_(make: Callable[[], Made], n: int) -> list[Made]:
    """`n` instances of a circuit."""
    return [make() for _ in range(n)]


def join(*instances: Parts) -> Group:
    """Side by side: every port becomes an array."""
    return _compose(instances)


def fork(*instances: Parts) -> Group:
    """Side by side on the same inputs: the outputs become arrays."""
    return _compose(instances, forked=True)


def fold(*instances: Parts, foldargs: Mapping[str, str] | None = None) -> Group:
    """In a chain: each `I` takes the `O` before it, or as `foldargs` says. `O` is the last's."""
    return _compose(instances, chained={"I": "O"} if foldargs is None else foldargs)


def scan(*instances: Parts, scanargs: Mapping[str, str] | None = None) -> Group:
    """Like `fold`, but `O` is an array of every stage's."""
    return _compose(instances, chained={"I": "O"} if scanargs is None else scanargs, keep_all=True)
