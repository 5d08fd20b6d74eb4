"""Circuits that stand for modules in somebody else's Verilog."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hwdsl import ir
from hwdsl.ir.errors import KindError, UnknownNameError, WidthError, WiringError, suggestion
from hwdsl.lang.definition import Definition, definition_of
from hwdsl.lang.directions import Declared, Directed, undirected
from hwdsl.lang.scope import port_leaves
from hwdsl.verilog_import.file_list import Paths, existing
from hwdsl.verilog_import.literals import parameter_values

if TYPE_CHECKING:
    from hwdsl.verilog_import.header import Library

TypeMap = Mapping[str, Declared] | None


def from_verilog(
    sources: Paths,
    top: str | None = None,
    parameters: Mapping[str, Any] | None = None,
    *,
    include_dirs: Paths = (),
    defines: Mapping[str, object] | None = None,
    type_map: TypeMap = None,
) -> Definition:
    """The module `top` of these Verilog files and `.f` file lists, with these parameters.

    An input whose edges run an `always` block is a `Clock`; `type_map` gives ports other types.
    """
    module = _library(sources, include_dirs, defines).header(top, parameters)
    _check_type_map(type_map, [module])
    return _circuit(module, type_map)


def black_box(
    name: str, ports: Mapping[str, Declared], parameters: Mapping[str, Any] | None = None
) -> Definition:
    """A Verilog module whose source is not at hand, with ports such as `{"clk": In(Clock)}`."""
    flat = tuple(
        ir.Port(flat_name, direction, leaf._shape)
        for port, declared in ports.items()
        for leaf, flat_name, direction in port_leaves(port, declared)
    )
    foreign = ir.Foreign(parameter_values(parameters))
    return _circuit(ir.Module(name, flat, foreign=foreign, loc=ir.here()), None)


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


def _library(*arguments: Any, **keywords: Any) -> Library:
    from hwdsl.verilog_import.header import Library  # loads slang

    return Library(*arguments, **keywords)


def _circuits(
    library: Library, names: Iterable[str] | None, type_map: TypeMap, **changes: Any
) -> list[Definition]:
    wanted = library.module_names if names is None else [names] if isinstance(names, str) else names
    modules = [library.header(name) for name in wanted]
    modules.sort(key=lambda module: library.module_names.index(module.name))
    _check_type_map(type_map, modules)
    return [
        _circuit(replace(each, foreign=each.foreign and replace(each.foreign, **changes)), type_map)
        for each in modules
    ]


def _check_type_map(type_map: TypeMap, modules: list[ir.Module]) -> None:
    ports = [port.name for module in modules for port in module.ports]
    for name in type_map or ():
        if name not in ports:
            raise UnknownNameError(
                f"type_map names {name!r}, which is no port", suggestion(name, ports)
            )


def _circuit(module: ir.Module, type_map: TypeMap) -> Definition:
    types = {
        port: type_map[port.name] for port in module.ports if type_map and port.name in type_map
    }
    ports = tuple(_retyped(port, types[port]) if port in types else port for port in module.ports)
    circuit = definition_of(replace(module, ports=ports))
    chosen = {port.name: Directed(undirected(T), port.direction) for port, T in types.items()}
    circuit._declared = {**circuit._declared, **chosen}
    circuit._module_ = replace(circuit._module_, origin=ir.Origin(circuit))
    return circuit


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
