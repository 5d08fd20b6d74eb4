"""Rounding and saturation of exact ints. The same code serves constants, signals and bounds."""

from __future__ import annotations

from typing import Any, Literal, get_args

from hwdsl.ir.errors import RangeError

from .integers import Integer, IntSignal, Range, choose_integer, integer, node_at
from .netlist import netlist_for

Rounding = Literal["floor", "zero", "half_up", "half_even"]
Overflow = Literal["wrap", "saturate"]


def check_modes(rounding: object, overflow: object) -> None:
    for name, mode, modes in (("rounding", rounding, Rounding), ("overflow", overflow, Overflow)):
        if mode is not None and not (isinstance(mode, str) and mode in get_args(modes)):
            listed = ", ".join(f'"{each}"' for each in get_args(modes))
            raise RangeError(f"{name} cannot be {mode!r}", f"Give one of: {listed}")


def divided(number: Any, divisor: int, rounding: Rounding | None) -> Integer:
    """`number / divisor`, rounded. A signal's divisor is a power of two, which costs no logic."""
    floor = _floor_divided(number, divisor)
    if divisor == 1 or rounding == "floor":
        return floor
    if divisor % 2:
        return divided(2 * number, 2 * divisor, rounding)
    rest, half = number % divisor, divisor // 2
    if rounding == "zero":
        is_up = (number < 0) & (rest != 0)
    elif rounding == "half_up":
        is_up = _floor_divided(rest, half)
    else:
        is_up = _floor_divided(rest, half) & ((rest % half != 0) | floor & 1)
    rounded: Integer = floor + is_up
    return rounded


def _floor_divided(number: Integer, divisor: int) -> Integer:
    """A signal's is a slice: a shift would leave copies of the sign that nothing reads."""
    if not isinstance(number, IntSignal):
        return number // divisor
    netlist, shift = netlist_for(number), divisor.bit_length() - 1
    width = max(number._node.width - shift, 1)
    high_bits = netlist.slice(node_at(netlist, number, shift + width), shift, width)
    return integer(netlist, high_bits, (number.low >> shift, number.high >> shift))


def saturated(number: Integer, bounds: Range, limits: Range) -> Integer:
    """`number`, which lies within `bounds`, held to `limits`, which are those of a type."""
    result = number
    if isinstance(number, IntSignal):  # so that the muxes are only as wide as the type
        netlist, width = netlist_for(number), (limits[1] - limits[0]).bit_length()
        result = integer(netlist, node_at(netlist, number, width), limits)
    if bounds[0] < limits[0]:
        result = _choose(number < limits[0], limits[0], result)
    if bounds[1] > limits[1]:
        result = _choose(number > limits[1], limits[1], result)
    return result


def _choose(condition: Integer, if_true: Integer, if_false: Integer) -> Integer:
    if not isinstance(condition, IntSignal):
        return if_true if condition else if_false
    netlist = netlist_for(condition)
    return choose_integer(netlist, node_at(netlist, condition, 1), if_true, if_false)
