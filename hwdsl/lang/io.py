"""Declaring a circuit's ports and parameters, and wiring."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hwdsl import ir
from hwdsl.ir.errors import KindError, UnknownNameError, WiringError, suggestion

from .bits import AsyncReset, AsyncResetN, Clock, Enable, Reset, ResetN
from .context import current_scope, scope_if_any
from .directions import Declared, In, undirected
from .functions import as_bits
from .magma_names import ON_IO
from .scope import STANDARD_PORTS, Scope, port_leaves
from .value import Leaf, Value, convert, describe, lift


class HasPorts:
    """Ports as attributes. `x.port @= y` ends by storing the port back: only that is allowed."""

    def __setattr__(self, name: str, value: object) -> None:
        if name.startswith("_"):
            object.__setattr__(self, name, value)
        elif getattr(self, name) is not value:
            fix = f"Wire it: {name} @= value"
            if hasattr(type(getattr(self, name)), "field_dict"):
                fix += f", or one field: {name}.field @= value"
            raise WiringError(f"the port {name} cannot be assigned", fix)

    def __getitem__(self, name: str) -> Any:
        """A port whose name is computed, or is not a Python name."""
        return getattr(self, name)

    def __setitem__(self, name: object, value: object) -> None:
        if not isinstance(name, str):
            fix = "Assign to a part of a register inside __call__, or wire a port with @=."
            raise WiringError(f"{self!r} has no item that can be assigned here", fix)
        setattr(self, name, value)

    __iter__ = None


class IO(HasPorts):
    """A circuit's ports: `IO(a=In(Bit), y=Out(Bit))`. Join two with `+`."""

    _unused: tuple[str, ...] = ()  # the ports that it has added, until anything may have used them

    def __init__(self, /, **ports: Declared) -> None:
        for name, declared in ports.items():
            port_leaves(name, declared)
        self._declared = ports
        # Made outside any circuit, it is a declaration that any number of circuits may share.
        self._ports: dict[str, Value] | None = None
        scope = scope_if_any()
        if scope:
            scope.note_user_frame()
            self._unused = tuple(name for name in ports if name not in scope.declared)
            self._declare_in(scope)
            self._ports = scope.ports

    @classmethod
    def _detached(cls, ports: Mapping[str, Declared]) -> IO:
        """A declaration alone, which adds no ports to the circuit that is being built."""
        io = object.__new__(cls)
        io._declared, io._ports = dict(ports), None
        return io

    def _declare_in(self, scope: Scope) -> None:
        for name, declared in self._declared.items():
            if scope.declared.get(name) != declared:
                scope.add_port(name, declared)

    def _decl(self) -> list[str | Declared]:
        """Each port's name and then its type, in one list, as magma's `decl` gives.

        An `IO` that was made only to be asked this gives its circuit no ports.
        """
        scope = scope_if_any()
        if scope and self._ports is scope.ports and not scope.instances and not scope.tracing:
            if self._unused and list(scope.declared)[-len(self._unused) :] == list(self._unused):
                for name in self._unused:
                    scope.remove_port(name)
                self._ports, self._unused = None, ()
        return [each for port in self._declared.items() for each in port]

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name not in self._declared:
            if name == "decl":  # not a method, which would hide a port of that name
                return self._decl
            fix = ON_IO.get(name) or suggestion(name, self._declared)
            raise UnknownNameError(f"there is no port {name!r}", fix)
        if self._ports is not None:
            if self._unused:
                self._unused = ()
            return self._ports[name]
        scope = current_scope("a port")
        return (
            scope.ports[name] if name in scope.ports else scope.add_port(name, self._declared[name])
        )

    def __add__(self, other: IO) -> IO:
        if not isinstance(other, IO):
            return NotImplemented
        self._unused = other._unused = ()
        for name in other._declared:
            if name in self._declared:
                raise WiringError(f"two ports are named {name}", "Rename one.")
        if self._ports is None or self._ports is not other._ports:
            return IO(**self._declared, **other._declared)
        joined = IO()  # both are declared already, and `io += ...` in a loop must stay cheap
        joined._declared = self._declared | other._declared
        return joined

    def __repr__(self) -> str:
        return f"IO({', '.join(f'{name}={T!r}' for name, T in self._declared.items())})"


def ClockIO(
    has_enable: bool = False,
    has_reset: bool = False,
    has_resetn: bool = False,
    has_ce: bool = False,
    has_async_reset: bool = False,
    has_async_resetn: bool = False,
) -> IO:
    """`CLK`, and those of `CE`, `RESET`, `RESETN`, `ASYNCRESET` and `ASYNCRESETN` asked for."""
    wanted: dict[type[Leaf], bool] = {
        Clock: True,
        Enable: has_enable or has_ce,
        Reset: has_reset,
        ResetN: has_resetn,
        AsyncReset: has_async_reset,
        AsyncResetN: has_async_resetn,
    }
    return IO(**{name: In(T) for T, name in STANDARD_PORTS.items() if wanted[T]})


def Parameter(T: Declared, name: str, default: object = 0) -> Leaf:
    """A constant that each instance of this circuit may choose: `circuit(name="u0", ID=3)`."""
    scope, leaf = current_scope("a parameter"), undirected(T)
    if not issubclass(leaf, Leaf) or not leaf.flat_length():
        raise KindError(f"a parameter is one bit or more of a vector or an enum, not {leaf!r}")
    if name in scope.parameters or name == "name":
        raise WiringError(f"a parameter cannot be named {name}: that is taken", "Rename it.")
    scope.parameters[name] = leaf._constant(int(as_bits(convert(default, leaf))))
    scope.note_user_frame()
    return leaf._wrap(scope.make(ir.Op.PARAMETER, leaf.flat_length(), (), name), scope)


def wire(source: object, sink: object) -> None:
    """`sink @= source`. As in magma, the two may be swapped where only one can be driven."""

    def drivable(value: object) -> bool:
        return isinstance(value, Value) and any(leaf._sink for leaf in value._leaves())

    if drivable(source) and isinstance(sink, Value | int) and not drivable(sink):
        source, sink = sink, source
    if not hasattr(sink, "__imatmul__"):
        raise WiringError(f"{describe(lift(sink))} cannot be driven", "The sink comes second.")
    sink.__imatmul__(source)
