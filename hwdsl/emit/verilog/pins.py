"""Writes the drivers and pulls of inout ports."""

from __future__ import annotations

from hwdsl.ir import Direction, Node, Op, Port, Tristate, ones

from .syntax import INDENT, select
from .wires import PRIMARY, Wires


def connection(values: Wires, node: Node, port: Port) -> str:
    """What an instance's port is wired to."""
    if port.direction is Direction.INOUT:
        return _pin(values, node, 0, node.width)
    return values.connection(node, port.shape)


def tristate(values: Wires, cell: Tristate) -> list[str]:
    width, lines = cell.pin.width, []
    parts = [(0, width)] if cell.enable.width == 1 else [(index, 1) for index in range(width)]
    for low, count in parts if cell.enable.op is not Op.CONST or cell.enable.attr else ():
        enable, value = _bits(values, cell.enable, low, 1), _bits(values, cell.value, low, count)
        pin = _pin(values, cell.pin, low, count)
        lines.append(f"{INDENT}assign {pin} = {enable} ? {value} : {count}'bz;")
    if cell.pull:  # on an FPGA or a chip, a pull is a setting of the pad
        bits = (_pin(values, cell.pin, index, 1) for index in range(width))
        pulls = [f"{INDENT}pull{cell.pull} ({bit});" for bit in bits]
        lines += ["`ifndef SYNTHESIS", *pulls, "`endif"]
    return lines


def _pin(values: Wires, pin: Node, low: int, count: int) -> str:
    """Bits of the port itself: a slice may have a wire, which only reads them."""
    port, low = (pin.args[0], low + pin.attr) if pin.op is Op.SLICE else (pin, low)
    return values.name(port) + select(low, count) * (count < port.width)


def _bits(values: Wires, node: Node, low: int, count: int) -> str:
    if node.op is Op.CONST:
        return values.constant(count, node.attr >> low & ones(count), None)[0]
    if count < node.width:
        return values.name(node) + select(low, count)
    return values.line(node) if values.texts[node][1] >= PRIMARY else f"({values.line(node)})"
