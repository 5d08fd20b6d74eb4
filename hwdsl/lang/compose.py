"""Higher-order wiring: several instances seen as one, by `braid` and its special cases."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from itertools import pairwise
from typing import Any, TypeVar

from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, WiringError, suggestion

from .aggregates import Array
from .bits import Bit, Bits
from .circuit import Circuit
from .context import current_scope
from .functions import array
from .instance import Instance
from .io import HasPorts
from .scope import STANDARD_PORTS
from .value import Value


class Group(HasPorts):
    """Instances seen as one. Wire its ports, or call it as an instance is called.

    `shared` are its clocks and resets, which a call's positional arguments skip.
    """

    def __init__(
        self,
        inputs: dict[str, Value],
        outputs: dict[str, Value],
        shared: Mapping[str, Sequence[Value]],
    ) -> None:
        self._inputs, self._outputs, self._shared = inputs, outputs, shared
        self._forked: dict[str, Value] = {}

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name in self._shared and name not in self._forked:
            # Not until now, since a clock that is left alone takes the enclosing circuit's.
            self._forked[name] = _forked(self._shared[name])
        ports = self._inputs | self._outputs | self._forked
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


Part = Instance | Group | Circuit | Value  # the last two are instances as type checkers see them
Parts = Part | Iterable[Part]
Chains = Mapping[str, str]  # an input, and the output of the neighbour that drives it
Made = TypeVar("Made")
_I_FROM_O: Chains = {"I": "O"}


def _as_group(part: object) -> Group:
    if isinstance(part, Group):
        return part
    if not isinstance(part, Instance):
        raise KindError(f"expected an instance, not {part!r}", "Call a circuit to get one.")
    inputs, outputs = list(part._definition._call_inputs), part._definition._call_outputs
    if "CE" in part._ports and "CE" not in inputs and not part._scope.options.has_enable:
        inputs.append("CE")
    shared = {
        name: [port]
        for name, port in part._ports.items()
        if type(port) in STANDARD_PORTS and name not in inputs and part._sinks(name)
    }
    return Group({n: part[n] for n in inputs}, {n: part[n] for n in outputs}, shared)


def _groups(given: Sequence[object]) -> list[Group]:
    if (
        len(given) == 1
        and not isinstance(given[0], Instance | Group)
        and isinstance(given[0], Iterable)
    ):
        given = list(given[0])
    if not given:
        raise RangeError("there are no instances to join")
    return [_as_group(part) for part in given]


def _forked(sinks: Sequence[Value]) -> Value:
    """A wire that drives all of `sinks`."""
    wire = current_scope("a group of instances").wire(type(sinks[0]), None)
    for sink in sinks:
        sink._drive(wire)
    return wire


def _joined(sinks: Sequence[Value]) -> Value:
    """An array of wires, each of which drives one of `sinks`."""
    if not sinks:
        raise RangeError("there are no inputs to join")
    T = Bit if isinstance(sinks[0], Bit) else type(sinks[0])
    wires = current_scope("a group of instances").wire(Array[len(sinks), T], None)
    for sink, wire in zip(sinks, _elements(wires), strict=True):
        sink._drive(wire)
    return wires


def _elements(port: Value) -> list[Value]:
    if not isinstance(port, Array | Bits):
        raise KindError(f"expected a port that is an array or a vector, not {type(port)!r}")
    return list(port)


def _all_shared(parts: Sequence[Group]) -> dict[str, list[Value]]:
    shared: dict[str, list[Value]] = {}
    for part in parts:
        for name, sinks in part._shared.items():
            shared.setdefault(name, []).extend(sinks)
    return shared


def _check_names(names: Iterable[str], known: Collection[str], what: str) -> None:
    for name in names:
        if name not in known:
            raise UnknownNameError(
                f"there is no {what.format(repr(name))}", suggestion(name, known)
            )


def braid(
    instances: Iterable[Part],
    forkargs: Collection[str] = (),
    joinargs: Collection[str] = (),
    foldargs: Chains | None = None,
    rfoldargs: Chains | None = None,
    scanargs: Chains | None = None,
    rscanargs: Chains | None = None,
) -> Group:
    """Instances with the same ports as one. A port that no argument names becomes an array.

    `forkargs` are inputs that all share, as they do clocks, resets and `CE`. `foldargs` maps an
    input to the output of the instance before, and the group's output is the last's; with
    `scanargs` it is an array of all. `rfoldargs` and `rscanargs` run from the last to the first.
    """
    parts = _groups([instances])
    first = parts[0]
    names = (list(first._inputs), list(first._outputs))
    if any((list(part._inputs), list(part._outputs)) != names for part in parts):
        raise KindError("these instances do not all have the same ports")
    shared = _all_shared(parts)
    _check_names(forkargs, [*first._inputs, *shared], "input {} to fork")
    _check_names(joinargs, [*first._inputs, *first._outputs, *shared], "port {} to join")
    inputs, outputs = dict[str, Value](), dict[str, Value]()
    for chains, in_order, keeps_all in (
        (foldargs, parts, False),
        (rfoldargs, parts[::-1], False),
        (scanargs, parts, True),
        (rscanargs, parts[::-1], True),
    ):
        for sink, source in (chains or {}).items():
            _check_names([sink], first._inputs, "input {} to chain")
            _check_names([source], first._outputs, "output {} to chain")
            for before, part in pairwise(in_order):
                part[sink] @= before[source]
            inputs[sink] = in_order[0][sink]
            if not keeps_all:
                outputs[source] = in_order[-1][source]
    for name in [*first._inputs, *(each for each in shared if each in joinargs)]:
        if name not in inputs:
            is_shared = name in forkargs or (name == "CE" and name not in joinargs)
            inputs[name] = (_forked if is_shared else _joined)([part[name] for part in parts])
    for name in first._outputs.keys() - outputs.keys():
        outputs[name] = array([part[name] for part in parts])
    return Group(
        {name: inputs[name] for name in (*first._inputs, *shared) if name in inputs},
        {name: outputs[name] for name in first._outputs},
        {name: sinks for name, sinks in shared.items() if name not in inputs},
    )


def map_(make: Callable[[], Made], n: int) -> list[Made]:
    """`n` instances of a circuit."""
    return [make() for _ in range(n)]


def join(*instances: Parts) -> Group:
    """Side by side: every port becomes an array."""
    return braid(_groups(instances))


def fork(*instances: Parts) -> Group:
    """Side by side on the same inputs: the outputs become arrays."""
    parts = _groups(instances)
    return braid(parts, forkargs=parts[0]._inputs)


def fold(*instances: Parts, foldargs: Chains = _I_FROM_O, forkargs: Collection[str] = ()) -> Group:
    """In a chain: each `I` takes the `O` before it, or as `foldargs` says. `O` is the last's."""
    return braid(_groups(instances), forkargs, foldargs=foldargs)


def scan(*instances: Parts, scanargs: Chains = _I_FROM_O, forkargs: Collection[str] = ()) -> Group:
    """Like `fold`, but `O` is an array of every stage's."""
    return braid(_groups(instances), forkargs, scanargs=scanargs)


def compose(*instances: Parts) -> Group:
    """As functions compose: each one's inputs take, in order, the outputs of the one after it."""
    parts = _groups(instances)
    for outer, inner in pairwise(parts):
        if len(outer._inputs) != len(inner._outputs):
            raise WiringError(
                f"the outputs ({', '.join(inner._outputs)}) do not pair off with "
                f"the inputs ({', '.join(outer._inputs)})",
                "Data flows from the last instance to the first.",
            )
        outer(*inner._outputs.values())
    return Group(parts[-1]._inputs, parts[0]._outputs, _all_shared(parts))


def curry(instance: Part, prefix: str = "I") -> Group:
    """With the array input `I` as the inputs `I0`, `I1`, ..."""
    part = _as_group(instance)
    _check_names([prefix], part._inputs, "input {} to split")
    inputs: dict[str, Value] = {}
    for name, port in part._inputs.items():
        new = {name: port}
        if name == prefix:
            new = {f"{name}{index}": each for index, each in enumerate(_elements(port))}
        for taken in new.keys() & inputs.keys():
            raise WiringError(f"two inputs would be named {taken}")
        inputs |= new
    return Group(inputs, part._outputs, part._shared)


def uncurry(instance: Part, prefix: str = "I") -> Group:
    """With the inputs whose names start with `prefix` as one array, which comes first."""
    part = _as_group(instance)
    others = {name: port for name, port in part._inputs.items() if not name.startswith(prefix)}
    whole = _joined([port for name, port in part._inputs.items() if name not in others])
    return Group({prefix: whole, **others}, part._outputs, part._shared)


def flat(instance: Part, flatargs: Collection[str] = ("I", "O")) -> Group:
    """With each of `flatargs` that is an array of arrays or of vectors as one long one."""
    part = _as_group(instance)

    def flattened(
        ports: dict[str, Value], whole: Callable[[list[Value]], Value]
    ) -> dict[str, Value]:
        return {
            name: whole([each for row in port for each in _elements(row)])
            if name in flatargs and isinstance(port, Array) and issubclass(port.T, Array | Bits)
            else port
            for name, port in ports.items()
        }

    return Group(flattened(part._inputs, _joined), flattened(part._outputs, array), part._shared)
