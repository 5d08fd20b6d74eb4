"""Reads the ports of a Verilog module, and checks its parameters, to declare a foreign module."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from pyslang import Diags, ast, syntax

from hwdsl.ir import Direction, Foreign, Kind, Module, Port, Scalar, Sized, here
from hwdsl.ir.errors import (
    KindError,
    RangeError,
    SourceError,
    UnknownNameError,
    UnsupportedError,
    suggestion,
)

from .file_list import FileSet, Paths, each_path, existing
from .flat_ports import WRAP_IT, Wrapper, needs_wrapper
from .literals import ParameterValue, parameter_values
from .slang.clocks import clock_ports, has_edges
from .slang.unit import Unit

_DIRECTIONS = {
    ast.ArgumentDirection.In: Direction.INPUT,
    ast.ArgumentDirection.Out: Direction.OUTPUT,
    ast.ArgumentDirection.InOut: Direction.INOUT,
}
# A module's own complaints about its parameters.
_OBJECTIONS = (Diags.FatalTask, Diags.ErrorTask, Diags.StaticAssert)


class VerilogLibrary:
    """Verilog files, parsed once, from which any number of headers can be read."""

    def __init__(
        self,
        sources: Paths = (),
        include_dirs: Paths = (),
        defines: Mapping[str, object] | None = None,
        text: str = "",
    ) -> None:
        files = FileSet()
        for folder in each_path(include_dirs):
            files.include_dirs[existing(Path(folder), here(), folder=True)] = None
        for source in each_path(sources):
            files.add(source)
        files.defines.update(_macros(defines))
        while True:
            self._unit = unit = Unit(_foreign(files, text))
            used = unit.instantiated() if files.library_dirs else []
            found = [files.library_file(name) for name in used if name not in unit.modules]
            new = [path for path in found if path and path not in files.sources]
            if not new:
                break
            files.sources.update(dict.fromkeys(new))
        if unit.has_includes():  # slang looks beside the including file; simulators must be told
            files.include_dirs.update(dict.fromkeys(path.parent for path in files.sources))
        self._foreign = _foreign(files, text)
        self._wrapped: dict[str, Unit] = {}

    @property
    def module_names(self) -> list[str]:
        return list(self._unit.modules)

    def header(
        self, top: str | None = None, parameters: Mapping[str, object] | None = None
    ) -> Module:
        """The foreign module for `top`; by default, for the one module that no other uses."""
        if not isinstance(top, str | None):
            fix = "Name the other arguments, as in parameters={...}"
            raise KindError(f"top is a module's name, not {top!r}", fix)
        unit, values = self._unit, parameter_values(parameters)
        top = self._only_top() if top is None else top
        where = unit.place(unit.require(top).header.name.location)
        _check_names(unit, top, dict(values))
        values = tuple((name, _widened(unit, top, dict(values), name)) for name, _ in values)
        compilation = unit.elaborate(top, values)
        (instance,) = compilation.getRoot().topInstances
        errors = [each for each in compilation.getAllDiagnostics() if each.isError()]
        body = instance.body
        # Other errors in the body are left to the tool that runs it: slang is stricter than most.
        types = (getattr(port, "type", None) for port in body.portList)
        unresolved = any(each and each.isError for each in types)
        for error in errors:
            if unresolved or error.code in _OBJECTIONS:
                raise unit.error(error)
        for name, value in values:
            _check_value(unit, body.find(name), value)
        foreign = replace(self._foreign, parameters=values)
        if needs_wrapper(instance):
            wrapper = Wrapper(instance, values, where)
            top, text = wrapper.name, f"{self._foreign.text}\n{wrapper.text}".lstrip()
            foreign = replace(self._foreign, text=text)
            self._wrapped[top] = unit = Unit(foreign)
            compilation = unit.elaborate(top, ())
            (instance,) = compilation.getRoot().topInstances
        clocks = clock_ports(instance)
        ports = tuple(_port(unit, top, port, clocks) for port in instance.body.portList)
        return Module(top, ports, foreign=foreign, loc=where)

    def is_wrapper(self, module: Module) -> bool:
        """Whether a header is that of a wrapper with plain ports, which has no parameters."""
        return module.name in self._wrapped

    def has_edges(self, module: Module) -> bool:
        """Whether one of these headers has clocked state, even with no port known as its clock."""
        assert module.foreign
        unit = self._wrapped.get(module.name, self._unit)
        compilation = unit.elaborate(module.name, module.foreign.parameters)
        return has_edges(compilation.getRoot().topInstances[0])

    def _only_top(self) -> str:
        used = set(self._unit.instantiated())
        tops = [name for name in self._unit.modules if name not in used]
        if len(tops) == 1:
            return tops[0]
        if not self._unit.modules:
            raise SourceError("the Verilog sources define no module")
        choices = suggestion("", tops or self._unit.modules)
        raise SourceError("the Verilog sources have no single top module", f"Pass top=. {choices}")


def _foreign(files: FileSet, text: str) -> Foreign:
    return Foreign(
        sources=tuple(map(str, files.sources)),
        include_dirs=tuple(map(str, files.include_dirs)),
        defines=tuple(files.defines.items()),
        text=text,
        libraries=tuple(map(str, files.libraries)),
    )


def _macros(defines: Mapping[str, object] | None) -> dict[str, str]:
    if not isinstance(defines, Mapping | None):
        raise KindError(f"defines must be a dict, not {defines!r}", 'Write defines={"NAME": 1}.')
    macros = {}
    for name, value in (defines or {}).items():
        text = "1" if value is None else str(int(value) if isinstance(value, bool) else value)
        text = value.literal if isinstance(value, Sized) else text
        if not re.fullmatch(r"[A-Za-z_][\w$]*", name, re.ASCII) or re.search(r"[\r\n]", text):
            raise RangeError(f"{name!r}: {value!r} is not a macro's name and one line of text")
        macros[name] = text
    return macros


def _check_names(unit: Unit, top: str, given: Mapping[str, ParameterValue]) -> None:
    """slang ignores an override that names no parameter, so the declarations are read here."""
    compilation = unit.elaborate(top, ())
    instances = compilation.getRoot().topInstances
    declared = {each.name: each for each in instances[0].body.parameters}
    settable = [name for name, each in declared.items() if not each.isLocalParam]
    for name in given:
        if name not in declared:
            where = [here(), unit.place(instances[0].definition.location)]
            fix = suggestion(name, settable)
            raise UnknownNameError(f"module {top} has no parameter {name!r}", fix, where)
        where = [here(), unit.place(declared[name].location)]
        if name not in settable:
            raise KindError(f"{name} is a localparam of {top}, and cannot be set", "", where)
        if declared[name].kind == ast.SymbolKind.TypeParameter:
            fix = "Wrap the module in one that sets the type."
            raise UnsupportedError(f"{name} is a type parameter of {top}", fix, where)
    for name in settable:
        each = declared[name]
        is_type = each.kind == ast.SymbolKind.TypeParameter
        default = each.syntax.assignment if is_type else each.syntax.initializer
        if default is None and name not in given:
            where = [here(), unit.place(each.location)]
            fix = "Give it a value in parameters."
            raise KindError(f"parameter {name} of {top} has no default", fix, where)


def _widened(unit: Unit, top: str, given: dict[str, ParameterValue], name: str) -> ParameterValue:
    """An int for `parameter INIT = 256'h0` has 256 bits: Verilog would give it 32, and X above."""
    value = given.pop(name)
    if type(value) is not int:
        return value
    compilation = unit.elaborate(top, given.items())
    default = compilation.getRoot().topInstances[0].body.find(name)
    declared = default.declaredType.typeSyntax
    is_untyped = declared.kind == syntax.SyntaxKind.ImplicitType and not len(declared.dimensions)
    width = default.type.bitWidth if is_untyped and default.type.isIntegral else 0
    if width <= max(32, value.bit_length()):
        return value
    is_signed = default.type.isSigned or value < 0
    return Sized.of(value % (1 << width), Scalar(width, Kind.SINT if is_signed else Kind.BITS))


def _check_value(unit: Unit, parameter: ast.ParameterSymbol, value: ParameterValue) -> None:
    """Verilog would cut or round a value to the parameter's declared type silently."""
    type_ = parameter.type
    if not parameter.value:
        fits = False
    elif not type_.isIntegral:
        fits = isinstance(value, str) == type_.isString
    elif isinstance(value, str):
        fits = 8 * len(value.encode()) <= type_.bitWidth
    else:
        fits = value == int(value) and -(1 << type_.bitWidth - 1) <= value < 1 << type_.bitWidth
    if not fits:
        what = f"{value!r} does not fit parameter {parameter.name}, of type {type_}"
        raise RangeError(what, "", [here(), unit.place(parameter.location)])


def _port(unit: Unit, top: str, port: ast.PortSymbol, clocks: set[str]) -> Port:
    where = [unit.place(port.location), here()]
    if not port.name or port.direction not in _DIRECTIONS:
        raise UnsupportedError(f"{top} has an unnamed or a ref port", WRAP_IT, where)
    type_ = port.type
    if not type_.isIntegral:
        raise UnsupportedError(f"port {port.name} of {top} is of type {type_}", WRAP_IT, where)
    if port.name in clocks:
        kind = Kind.CLOCK
    elif type_.isScalar:
        kind = Kind.BIT
    else:
        kind = Kind.SINT if type_.isSigned else Kind.BITS
    return Port(port.name, _DIRECTIONS[port.direction], Scalar(type_.bitWidth, kind))
