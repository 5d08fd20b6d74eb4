"""A wrapper with plain ports, for a module whose ports are unpacked arrays or interfaces."""

from __future__ import annotations

import hashlib
from collections.abc import Sequence
from itertools import product

from pyslang import ast

from hwdsl.ir import Location
from hwdsl.ir.errors import UnsupportedError

from .literals import ParameterValue, escaped, literal
from .slang.walk import array_parts

_KEYWORDS = {ast.ArgumentDirection.In: "input", ast.ArgumentDirection.Out: "output"}
WRAP_IT = "Wrap the module in one whose ports are plain vectors."


def needs_wrapper(top: ast.InstanceSymbol) -> bool:
    return any(
        port.kind == ast.SymbolKind.InterfacePort or port.type.isUnpackedArray
        for port in top.body.portList
    )


class Wrapper:
    """The `name` and `text` of a module with a port `a_0` for `a[0]`, and `bus_x` for `bus.x`."""

    def __init__(
        self,
        top: ast.InstanceSymbol,
        parameters: Sequence[tuple[str, ParameterValue]],
        where: Location,
    ) -> None:
        self._top, self._where = top, where
        self._ports: dict[str, str] = {}
        self._lines: list[str] = []
        wires = [f".{escaped(port.name)}({self._connect(port)})" for port in top.body.portList]
        values = ", ".join(f".{escaped(name)}({literal(value)})" for name, value in parameters)
        module = top.definition.name
        tag = "_" + hashlib.sha256(values.encode()).hexdigest()[:8] if values else ""
        self.name = f"{module}_flat{tag}"
        inner = f"{escaped(module)} {f'#({values}) ' * bool(values)}{escaped('u_' + module)}"
        ports, connections = (",\n    ".join(each) for each in (self._ports.values(), wires))
        body = "".join(f"  {line}\n" for line in [*self._lines, f"{inner} (\n    {connections});"])
        self.text = f"module {escaped(self.name)} (\n    {ports});\n{body}endmodule\n"

    def _refusal(self, name: str, what: str) -> UnsupportedError:
        what = f"port {name} of {self._top.definition.name} is {what}"
        return UnsupportedError(what, WRAP_IT, [self._where])

    def _connect(self, port: ast.PortSymbol | ast.InterfacePortSymbol) -> str:
        name = escaped(port.name)
        if isinstance(port, ast.InterfacePortSymbol):
            self._interface(port)
        elif port.type.isUnpackedArray:
            element, ranges = array_parts(port.type)
            dimensions = "".join(f"[{each.left}:{each.right}]" for each in ranges)
            self._lines.append(f"{_declared(element)} {name} {dimensions};")
            self._expose(port.name, name, port.type, port.direction)
        else:
            self._declare(port.name, port.type, port.direction)
        return name

    def _interface(self, port: ast.InterfacePortSymbol) -> None:
        instance, modport = port.connection
        if not isinstance(instance, ast.InstanceSymbol) or not modport:
            raise self._refusal(port.name, "an interface with no modport, or an array of them")
        own = [
            each for each in instance.body.portList if each.direction == ast.ArgumentDirection.In
        ]
        pins = [
            f".{escaped(e.name)}({self._declare(f'{port.name}_{e.name}', e.type, e.direction)})"
            for e in own
        ]
        name = escaped(port.name)
        self._lines.append(f"{escaped(instance.definition.name)} {name} ({', '.join(pins)});")
        for member in modport:
            if not isinstance(member, ast.ModportPortSymbol):
                continue
            if not member.internalSymbol:
                raise self._refusal(port.name, f"a modport with an expression for {member.name}")
            if member.name not in (each.name for each in own):
                inside = f"{name}.{escaped(member.name)}"
                self._expose(f"{port.name}_{member.name}", inside, member.type, member.direction)

    def _expose(
        self, name: str, inside: str, type_: ast.Type, direction: ast.ArgumentDirection
    ) -> None:
        element, ranges = array_parts(type_)
        for indices in product(*(range(each.lower, each.upper + 1) for each in ranges)):
            outer = self._declare("_".join([name, *map(str, indices)]), element, direction)
            inner = inside + "".join(f"[{index}]" for index in indices)
            is_input = direction == ast.ArgumentDirection.In
            self._lines.append(
                f"assign {inner} = {outer};" if is_input else f"assign {outer} = {inner};"
            )

    def _declare(self, name: str, type_: ast.Type, direction: ast.ArgumentDirection) -> str:
        if direction not in _KEYWORDS or not type_.isIntegral:
            raise self._refusal(name, "no input or output of bits")
        if name in self._ports:
            raise self._refusal(name, "also the name of a part of another")
        self._ports[name] = f"{_KEYWORDS[direction]} {_declared(type_)} {escaped(name)}"
        return escaped(name)


def _declared(type_: ast.Type) -> str:
    """An equivalent type. Only an enum has to be named."""
    if type_.isEnum and "::" in str(type_):
        return str(type_)
    bits = "" if type_.isScalar else f" [{type_.bitWidth - 1}:0]"
    return ("logic" if type_.isFourState else "bit") + " signed" * type_.isSigned + bits
