"""Imports a module's inline Verilog, for the back ends that do not read Verilog."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

from hwdsl.ir import Direction, Foreign, InlineVerilog, Instance, Module, Node, Op, Port, Scalar
from hwdsl.ir.errors import HardwareError, UnsupportedError
from hwdsl.passes import link

from .bodies import with_bodies
from .literals import literal

_NAME = "hwdsl_inline"
_FIX = (
    'Simulate with backend="icarus" or "verilator". Or skip it: put it inside `ifndef HWDSL, or '
    "pass skip_inline_verilog=True to Simulator."
)


def without_inline(module: Module) -> Module:
    cells = tuple(cell for cell in module.cells if not isinstance(cell, InlineVerilog))
    return module if len(cells) == len(module.cells) else link(replace(module, cells=cells), {})


def with_inline(module: Module) -> Module:
    """`module`, but not its children, with cells that do what its inline Verilog does."""
    placed = inline_as_instance(module)
    if placed is module:
        return module
    *cells, instance = placed.cells
    assert isinstance(instance, Instance)
    body, values = with_bodies(instance.module), instance.inputs
    cells += (replace(cell, name=cell.name and f"{_NAME}.{cell.name}") for cell in body.cells)
    drivers = {node: values[node.attr] for node in body.nodes if node.op is Op.INPUT}
    return link(replace(module, cells=tuple(cells)), drivers)


def inline_as_instance(module: Module) -> Module:
    """`module` with its inline Verilog as its last cell, an instance that can be imported."""
    pieces = [cell for cell in module.cells if isinstance(cell, InlineVerilog)]
    if not pieces:
        return module
    text, values = _as_module(pieces)
    try:
        foreign = _declared(text, tuple((name, node.width) for name, node in values.items()))
        with_bodies(foreign)
    except HardwareError as error:
        places = [piece.loc for piece in pieces]
        blamed = [place for place in places if str(place) in map(str, error.where)]
        what = f"cannot run the inline Verilog of {module.name}: {error.what}"
        raise UnsupportedError(what, _FIX, blamed or places) from None
    others = (cell for cell in module.cells if not isinstance(cell, InlineVerilog))
    return replace(module, cells=(*others, Instance(_NAME, foreign, values, {})))


def _as_module(pieces: Sequence[InlineVerilog]) -> tuple[str, dict[str, Node]]:
    """The texts share one module, as they do in our Verilog. Also gives each port's driver."""
    ports: dict[tuple[Node, bool], str] = {}
    body = ""
    for piece in pieces:
        text = "\n" + piece.texts[0]
        for index, node in enumerate(piece.values):
            text += ports.setdefault((node, index in piece.signed), f"{_NAME}_{len(ports)}")
            text += piece.texts[index + 1]
        if piece.loc:  # so that every failure and error names the user's line
            mark = f"\n`line {piece.loc.line} {literal(piece.loc.file)} 0\n"
            text = mark.join(re.split(r"(?<!\\)\n", text))
        body += text
    header = ", ".join(
        f"input wire {'signed ' * is_signed}[{node.width - 1}:0] {name}"
        for (node, is_signed), name in ports.items()
    )
    # A name from the module around it must be an error, and not a new net that nothing drives.
    text = f"`default_nettype none\nmodule {_NAME}({header});{body}\nendmodule\n"
    return text, {name: node for (node, _), name in ports.items()}


@lru_cache(maxsize=256)
def _declared(text: str, widths: tuple[tuple[str, int], ...]) -> Module:
    from pyslang import ast

    from .errors import refusal
    from .slang.unit import Unit
    from .slang.walk import find

    foreign = Foreign(text=text, defines=(("HWDSL", "1"),))
    unit = Unit(foreign)
    if not unit.require(_NAME).members:  # comments need no Yosys
        return Module(_NAME, ())
    compilation = unit.elaborate(_NAME, ())
    for each in compilation.getAllDiagnostics():
        if each.isError():
            raise unit.error(each)
    for store in find(compilation.getRoot(), ast.AssignmentExpression):
        if (target := store.left.getSymbolReference()) and target.name in dict(widths):
            raise refusal("an assignment to a signal", unit.place(store.sourceRange.start))
    ports = tuple(Port(name, Direction.INPUT, Scalar(width)) for name, width in widths)
    return Module(_NAME, ports, foreign=foreign)
