"""Python functions and classes that stand in for instances.

A function is combinational. A class holds state: `outputs` gives the outputs, and `tick` is called
at each rising edge. Each takes, by name, only the inputs that it needs.
"""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from hwdsl.ir import Direction, Instance, Kind, Location, Node, Scalar, Shape, leaves
from hwdsl.ir.clocking import idle_level
from hwdsl.ir.errors import HardwareError, KindError, UnknownNameError, suggestion
from hwdsl.ir.shape import ASYNC_KINDS, RESET_KINDS

from .values import decode, encode


class PythonModel:
    """The walker's `Block` for one instance."""

    def __init__(self, instance: Instance, model: Callable[..., object]) -> None:
        module = instance.module
        self._instance, self._model = instance, model
        self._inputs = _ports(instance, outputs=False)
        self._outputs = _ports(instance, outputs=True)
        self._result_names = {node: name for name, node in instance.outputs.items()}
        self._last: tuple[Sequence[int], dict[str, int]] | None = None
        self._state: Any = None
        self._ticks: dict[Node, list[tuple[str, list[str]]]] = {}
        # A copy that is called under a condition is enabled by an input that its model lacks.
        self._holds = module.hold_inputs if module.origin and module.origin.held else ()
        for name in self._holds:
            del self._inputs[name]
        self._settings = {
            **{each.name: each.default for each in module.parameters},
            **dict(module.foreign.parameters if module.foreign else ()),
            **(module.origin.arguments if module.origin else {}),
            **{name: node.attr for name, node in instance.parameters.items()},
        }
        if isinstance(model, type):
            self._state = model(**self._arguments(self._wanted(model, {}), {}))
            self._find_ticks()
            if not hasattr(model, "outputs"):
                raise self._error(KindError, "has no method `outputs`")
        self._read_names = self._wanted(self._outputs_function(), self._inputs)
        self._read_ports = self._flat(self._read_names)
        # For each asynchronous reset that a `tick` takes, its active level. No edge may show it.
        ticked = {name for ticks in self._ticks.values() for _, names in ticks for name in names}
        self._resets = {
            port.name: 1 - idle_level(port)
            for port in module.ports
            if port.shape.kind in ASYNC_KINDS and port.name in ticked
        }
        self._stale: set[str] = set()  # those that were inactive at the last tick
        self._missed: set[str] = set()  # and have been active since
        self._read_ports += self._resets
        self.reads = [instance.inputs[port] for port in self._read_ports]
        self.clocks = dict.fromkeys(self._ticks, tuple(instance.inputs.values()))

    @property
    def state(self) -> object:
        return self._state

    @state.setter
    def state(self, state: object) -> None:
        self._state, self._last, self._missed = state, None, set()

    def copy_state(self, state: object) -> object:
        return copy.deepcopy(state)

    def output(self, result: Node, values: Sequence[int]) -> int:
        if self._last is None or self._last[0] != values:
            bits = dict(zip(self._read_ports, values, strict=True))
            active = {name for name, level in self._resets.items() if bits[name] == level}
            for name in self._missed - active:
                what = f"was not reset, since {name} came and went between two edges"
                raise self._error(KindError, what, "Hold it for a cycle, as sim.reset() does.")
            self._missed = active & self._stale
            returned = self._outputs_function()(**self._arguments(self._read_names, bits))
            self._last = values, self._encoded(returned)
        return self._last[1][self._result_names[result]]

    def tick(self, clock: Node, values: Sequence[int]) -> None:
        bits = dict(zip(self._instance.inputs, values, strict=True))
        if not self._holds or any(bits[name] for name in self._holds) or self._in_reset(bits):
            for method, names in self._ticks[clock]:
                getattr(self._state, method)(**self._arguments(names, bits))
                for name in self._resets.keys() & names:
                    self._missed.discard(name)
                    is_active = bits[name] == self._resets[name]
                    (self._stale.discard if is_active else self._stale.add)(name)
            self._last = None

    def _in_reset(self, bits: Mapping[str, int]) -> bool:
        return any(
            bits[port.name] != idle_level(port)
            for port in self._instance.module.ports
            if port.shape.kind in RESET_KINDS and port.name in bits
        )

    def _outputs_function(self) -> Callable[..., object]:
        function: Callable[..., object] = (
            self._model if self._state is None else self._state.outputs
        )
        return function

    def _find_ticks(self) -> None:
        """`tick` is for the only clock, and `tick_WCLK` for the input of that name."""
        nodes = self._instance.inputs
        ports = self._instance.module.ports
        clocks = [p.name for p in ports if p.shape.kind is Kind.CLOCK and p.name in nodes]
        for method in dir(self._state):
            if method == "tick" and len(clocks) != 1:
                what = f"has `tick`, but the module has {len(clocks)} clock inputs"
                raise self._error(KindError, what, "Name the clock in the method: tick_WCLK")
            if method == "tick" or (
                method.startswith("tick_") and callable(getattr(self._state, method))
            ):
                clock = method.removeprefix("tick_") if "_" in method else clocks[0]
                if clock not in nodes or nodes[clock].width != 1:
                    what = f"has `{method}`, but there is no clock {clock!r}"
                    raise self._error(UnknownNameError, what, suggestion(clock, clocks or nodes))
                names = self._wanted(getattr(self._state, method), self._inputs)
                self._ticks.setdefault(nodes[clock], []).append((method, names))

    def _wanted(self, function: Callable[..., object], inputs: Mapping[str, Shape]) -> list[str]:
        """The inputs and the generator's arguments that a function names."""
        known = [*inputs, *self._settings]
        wanted: list[str] = []
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                wanted += inputs or self._settings
            elif name in known:
                wanted.append(name)
            elif (
                parameter.default is parameter.empty
                and parameter.kind is not parameter.VAR_POSITIONAL
            ):
                what = f"takes {name!r}, which is no input or argument of the module"
                raise self._error(UnknownNameError, what, suggestion(name, known))
        return list(dict.fromkeys(wanted))

    def _flat(self, names: Iterable[str]) -> list[str]:
        shapes = [(name, self._inputs[name]) for name in names if name in self._inputs]
        return [port for pair in shapes for port, scalar in leaves(*pair) if scalar.width]

    def _arguments(self, names: Iterable[str], bits: Mapping[str, int]) -> dict[str, object]:
        def value(name: str) -> object:
            if name not in self._inputs or (not bits and name in self._settings):
                return self._settings[name]
            shape = self._inputs[name]
            return decode(shape, (bits.get(port, 0) for port, _ in leaves(name, shape)))

        return {name: value(name) for name in names}

    def _encoded(self, returned: object) -> dict[str, int]:
        """One output's value, or for several a tuple in order or a dict by name."""
        names = list(self._outputs)
        if len(names) == 1:
            returned = {names[0]: returned}
        elif isinstance(returned, tuple) and len(returned) == len(names):
            returned = dict(zip(names, returned, strict=True))
        if not isinstance(returned, Mapping) or returned.keys() != set(names):
            fix = f"Return a tuple or a dict of: {', '.join(names)}"
            raise self._error(KindError, f"returned {returned!r}", fix)
        bits: dict[str, int] = {}
        for name, shape in self._outputs.items():
            try:
                encoded = encode(name, shape, returned[name])
            except HardwareError as error:
                what = f"gave a wrong output: {error.what}"
                raise self._error(type(error), what, error.fix) from None
            bits.update(zip((port for port, _ in leaves(name, shape)), encoded, strict=True))
        return bits

    def _error(self, kind: type[HardwareError], what: str, fix: str = "") -> HardwareError:
        code = getattr(getattr(self._model, "outputs", self._model), "__code__", None)
        where = [Location(code.co_filename, code.co_firstlineno)] if code else None
        return kind(f"the model of {self._instance.name} {what}", fix, where)


def _ports(instance: Instance, outputs: bool) -> dict[str, Shape]:
    """The ports of one direction, in order. An aggregate is whole, unless it has both."""
    module = instance.module
    flat: dict[str, Scalar] = {
        port.name: port.shape
        for port in module.ports
        if (port.direction is Direction.OUTPUT) == outputs
    }
    owners: dict[str, tuple[str, Shape]] = {}
    for name, shape in module.bundles.items():
        ports = [port for port, _ in leaves(name, shape)]
        if all(port in flat for port in ports):
            owners.update(dict.fromkeys(ports, (name, shape)))
    return dict(owners.get(port, (port, scalar)) for port, scalar in flat.items())
