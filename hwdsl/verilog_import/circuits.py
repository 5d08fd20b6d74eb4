"""Circuits for foreign Verilog modules: `from_verilog`, black boxes, and magma's four functions."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hwdsl import ir
from hwdsl.ir.errors import (
    KindError,
    UnknownNameError,
    UnsupportedError,
    WidthError,
    WiringError,
    suggestion,
)
from hwdsl.lang.definition import Definition, definition_of
from hwdsl.lang.directions import Declared, Directed, undirected
from hwdsl.lang.scope import port_leaves
from hwdsl.lang.value import Leaf, lift
from hwdsl.verilog_import.file_list import Paths, existing
from hwdsl.verilog_import.literals import check_identifier, parameter_values

if TYPE_CHECKING:
    from hwdsl.verilog_import.header import VerilogLibrary

TypeMap = Mapping[str, Declared] | None


def from_verilog(
    sources: Paths,
    top: str | None = None,
    parameters: Mapping[str, object] | None = None,
    *,
    include_dirs: Paths = (),
    defines: Mapping[str, object] | None = None,
    type_map: TypeMap = None,
    power: Mapping[str, int | None] | None = None,
) -> Definition:
    """A circuit for the module `top` in Verilog files and `.f` file lists, with these parameters.

    An input whose edges run an `always` block is a `Clock`; `type_map` gives ports other types.
    `power` ties one-bit inout ports to 0 or 1, or leaves them open (None).
    """
    library = _library(sources, include_dirs, _sized(defines))
    module = _without_power(library.header(top, _sized(parameters)), power or {})
    _check_type_map(type_map, [module])
    return _ForeignCircuit(module, type_map, library)


def with_power(circuit: Definition, power: Mapping[str, int | None]) -> Definition:
    """A foreign circuit with these inout ports tied or left open, as `from_verilog` does."""
    if not power or not isinstance(circuit, _ForeignCircuit):
        return circuit
    module = _without_power(circuit._module_, power)
    return _ForeignCircuit(module, circuit._type_map, circuit._library)


def _without_power(module: ir.Module, power: Mapping[str, int | None]) -> ir.Module:
    assert module.foreign
    inouts = {port.name: port for port in module.ports if port.direction is ir.Direction.INOUT}
    for name, bit in power.items():
        if name not in inouts:
            what = f"{module.name} has no inout port {name!r}"
            raise UnknownNameError(what, suggestion(name, inouts))
        if bit is not None and (bit not in (0, 1) or inouts[name].width != 1):
            what = f"the inout {module.name}.{name} cannot be tied to {bit!r}"
            raise WiringError(what, "A power pin has one bit, and is tied to 0 or 1.")
    pins = tuple((name, None if bit is None else int(bit)) for name, bit in power.items())
    foreign = replace(module.foreign, power=module.foreign.power + pins)
    ports = tuple(port for port in module.ports if port.name not in power)
    return replace(module, ports=ports, foreign=foreign)


def black_box(
    name: str, ports: Mapping[str, Declared], parameters: Mapping[str, object] | None = None
) -> Definition:
    """A Verilog module whose source is not at hand, with ports such as `{"clk": In(Clock)}`."""
    flat = tuple(
        ir.Port(flat_name, direction, leaf._shape)
        for port, declared in ports.items()
        for leaf, flat_name, direction in port_leaves(port, declared)
    )
    return flat_black_box(name, flat, parameters, ir.here())


def flat_black_box(
    name: str,
    ports: tuple[ir.Port, ...],
    parameters: Mapping[str, object] | None,
    where: ir.Location,
) -> Definition:
    for each in (name, *(port.name for port in ports)):
        check_identifier(each, where)
    foreign = ir.Foreign(parameter_values(_sized(parameters)))
    return _ForeignCircuit(ir.Module(name, ports, foreign=foreign, loc=where))


def declare_from_verilog_file(
    file: str | os.PathLike[str],
    *,
    target_modules: Iterable[str] | None = None,
    type_map: TypeMap = None,
) -> list[Definition]:
    """A circuit for each module of a file. Our Verilog only instantiates them."""
    return _circuits(_library(file), target_modules, type_map)


def define_from_verilog_file(
    file: str | os.PathLike[str],
    *,
    target_modules: Iterable[str] | None = None,
    type_map: TypeMap = None,
) -> list[Definition]:
    """A circuit for each module of a file. The file's text is copied into our Verilog."""
    path = existing(Path(file), ir.here())
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    return _circuits(_library(path), target_modules, type_map, sources=(), text=text)


def declare_from_verilog(
    source: str, *, target_modules: Iterable[str] | None = None, type_map: TypeMap = None
) -> list[Definition]:
    """A black box for each module in a text."""
    return _circuits(_library(text=source), target_modules, type_map, text="")


def define_from_verilog(
    source: str, *, target_modules: Iterable[str] | None = None, type_map: TypeMap = None
) -> list[Definition]:
    """A circuit for each module in a text, which is copied into our Verilog."""
    return _circuits(_library(text=source), target_modules, type_map)


def _sized(parameters: Mapping[str, object] | None) -> Mapping[str, object] | None:
    """A typed constant keeps its width and its sign."""
    if not isinstance(parameters, Mapping):
        return parameters
    lifted = {name: lift(value) for name, value in parameters.items()}
    return lifted | {
        name: ir.Sized.of(value._node.attr, value._shape)
        for name, value in lifted.items()
        if isinstance(value, Leaf)
        and value._node.op is ir.Op.CONST
        and value._shape.fraction is None
    }


def _library(
    sources: Paths = (),
    include_dirs: Paths = (),
    defines: Mapping[str, object] | None = None,
    text: str = "",
) -> VerilogLibrary:
    from .header import VerilogLibrary  # loads slang

    return VerilogLibrary(sources, include_dirs, defines, text)


def _circuits(
    library: VerilogLibrary, names: Iterable[str] | None, type_map: TypeMap, **changes: Any
) -> list[Definition]:
    wanted = library.module_names if names is None else [names] if isinstance(names, str) else names
    modules = [library.header(name) for name in wanted]
    for module in filter(library.is_wrapper, modules):
        what = "a module has a port that is an unpacked array or an interface"
        raise UnsupportedError(what, "Read it with m.from_verilog.", [module.loc, ir.here()])
    modules.sort(key=lambda module: library.module_names.index(module.name))
    _check_type_map(type_map, modules)
    modules = [replace(e, foreign=e.foreign and replace(e.foreign, **changes)) for e in modules]
    return [_ForeignCircuit(module, type_map, library) for module in modules]


def _check_type_map(type_map: TypeMap, modules: list[ir.Module]) -> None:
    ports = [port.name for module in modules for port in module.ports]
    for name in type_map or ():
        if name not in ports:
            what = f"type_map names {name!r}, which is no port"
            raise UnknownNameError(what, suggestion(name, ports))


class _ForeignCircuit(Definition):
    """As in magma, an instance may set Verilog parameters: `circuit(name="u0", WIDTH=8)`."""

    def __init__(
        self,
        module: ir.Module,
        type_map: TypeMap = None,
        library: VerilogLibrary | None = None,
        base: Definition | None = None,
    ) -> None:
        assert module.foreign
        types = {p.name: type_map[p.name] for p in module.ports if type_map and p.name in type_map}
        ports = tuple(_retyped(p, types[p.name]) if p.name in types else p for p in module.ports)
        origin = ir.Origin(base or self, dict(module.foreign.parameters))
        self._module_ = replace(module, ports=ports, origin=origin)
        declared = dict(definition_of(self._module_)._declared)
        for port in ports:
            if port.name in types:
                declared[port.name] = Directed(undirected(types[port.name]), port.direction)
        super().__init__(module.name, declared)
        self._type_map, self._library = type_map, library
        self._variants: dict[str, Definition] = {}

    @functools.cached_property
    def _hides_its_clock(self) -> bool:
        """Only a Clock port tells the language that a call under a condition must be refused."""
        if any(port.shape.kind is ir.Kind.CLOCK for port in self._module_.ports):
            return False
        return self._library is not None and self._library.has_edges(self._module_)

    def __call__(self, /, name: str | None = None, **parameters: object) -> Any:
        if not parameters:
            if self._hides_its_clock:
                raise WiringError(
                    f"{self.name} has clocked state, and no input can be told to be its clock",
                    'Name it, as in type_map={"clk": m.Clock}. If it is one bit of a vector, wrap '
                    "the module in one with a port for each clock.",
                    [ir.here(), self._module_.loc],
                )
            return super().__call__(name)
        module, own = self._module_, self._module_.foreign
        assert own
        if self._library and self._library.is_wrapper(module):
            what = f"{self.name} is a wrapper with plain ports, and has no parameters"
            raise UnsupportedError(what, "Give them to m.from_verilog.")
        values = parameter_values(dict(own.parameters) | dict(_sized(parameters) or {}))
        key = repr(ir.Foreign(values).parameter_texts())
        if key not in self._variants:
            header = self._library.header(self.name, dict(values)) if self._library else module
            header = _without_power(header, dict(own.power)) if self._library else header
            kept = replace(header.foreign or own, sources=own.sources, text=own.text)
            kept = kept if self._library else replace(kept, parameters=values)
            variant = replace(header, foreign=kept)
            self._variants[key] = _ForeignCircuit(variant, self._type_map, self._library, self)
        return self._variants[key](name)


def _retyped(port: ir.Port, declared: Declared) -> ir.Port:
    shape = undirected(declared)._shape
    what = f"type_map gives {declared!r} for {port.name}, an {port.direction} of type {port.shape}"
    if not isinstance(shape, ir.Scalar):
        raise KindError(what, "Keep the vector, and convert with m.as_bits and m.from_bits.")
    if shape.width != port.width:
        raise WidthError(what)
    if isinstance(declared, Directed) and declared.direction is not port.direction:
        raise WiringError(what)
    return replace(port, shape=shape)
