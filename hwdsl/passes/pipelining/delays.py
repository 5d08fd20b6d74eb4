"""The delay model: an FPGA of 4-input LUTs and carry chains. Only the ratios matter."""

from __future__ import annotations

import math
from collections.abc import Mapping
from numbers import Real

from hwdsl.ir import Node, Op
from hwdsl.ir.errors import KindError, RangeError, UnknownNameError, suggestion
from hwdsl.ir.ops import ARITHMETIC, COMPARISONS, SHIFTS

LUT = 100  # a LUT and its routing; delays are ints, so that sums compare exactly
_CARRY = 10  # one bit of a carry chain
_GATE = 50  # two gates in a row mostly share a LUT

_GATES = (Op.AND, Op.OR, Op.XOR)
_TIMED = {*_GATES, *ARITHMETIC, *COMPARISONS, *SHIFTS, Op.PARITY, Op.MUX, Op.READ}
_BY_NAME = {op.name.lower(): op for op in Op if op in _TIMED}


def checked_delays(delays: object) -> dict[Op, int]:
    """The user's own delays, which are by an op's name and in LUTs."""
    if not isinstance(delays, Mapping):
        raise KindError(f"delays must be a dict, not {delays!r}", 'Write delays={"mul": 3}.')
    for name, delay in delays.items():
        if name not in _BY_NAME:
            raise UnknownNameError(f"no op {name!r} has a delay", suggestion(str(name), _BY_NAME))
        if not isinstance(delay, Real) or not 0 <= float(delay) < math.inf:
            raise RangeError(f"the delay of {name} must be a number, 0 or more, not {delay!r}")
    return {_BY_NAME[name]: round(delay * LUT) for name, delay in delays.items()}


def delay_of(node: Node) -> int:
    """From an op's last operand bit to its last result bit."""
    op, width, last = node.op, node.args[0].width, node.args[-1]
    constant = last.attr if last.op is Op.CONST else None
    if op in _GATES:
        return _GATE
    if op in SHIFTS:
        return LUT * min(last.width, _levels(width, 2) + 1)
    match op:
        case Op.MUX:
            return LUT
        case Op.ADD | Op.SUB | Op.ULT | Op.SLT:
            return _adder(width)
        case Op.EQ:
            return LUT * _levels(width if constant is not None else 2 * width, 4)
        case Op.PARITY:
            return LUT * _levels(width, 4)
        case Op.READ:
            return LUT * max(1, _levels(node.args[0].attr, 2) - 3)
        case Op.MUL:
            rows = min(map(_significant_bits, node.args))
            rows = rows if constant is None else constant.bit_count()
            # A tree of 3:2 compressors, and then one adder.
            return 0 if constant and rows == 1 else LUT * _levels(rows, 1.5) + _adder(width)
    if op in (Op.UDIV, Op.UREM) and constant and constant.bit_count() == 1:
        return 0
    negations = 2 if op in (Op.SDIV, Op.SREM) else 0
    return (width + negations) * (_adder(width) + LUT)


def _adder(width: int) -> int:
    return LUT + _CARRY * width


def _levels(leaves: int, fan_in: float) -> int:
    """The depth of a tree."""
    levels = 0
    while fan_in**levels < leaves:
        levels += 1
    return levels


def _significant_bits(node: Node) -> int:
    """Its width before it was extended."""
    if node.op is Op.SEXT:
        return node.args[0].width
    is_extended = node.op is Op.CONCAT and node.args[-1].op is Op.CONST
    return node.width - node.args[-1].width if is_extended else node.width
