"""Yosys's combinational cells as IR ops. Where Verilog gives X, so do these."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from hwdsl.ir import Builder, Node, Op

from ..errors import refusal
from .nets import Nets, YosysCell

Lowering = Callable[[Nets, YosysCell], Node]


def _operands(nets: Nets, cell: YosysCell, width: int) -> list[Node]:
    signed = _both_signed(cell)
    return [nets.build.resize(nets.value(cell.pins[pin]), width, signed) for pin in "AB"]


def _both_signed(cell: YosysCell) -> bool:
    return bool(cell.number("A_SIGNED") and cell.number("B_SIGNED"))


def _a(nets: Nets, cell: YosysCell, width: int) -> Node:
    return nets.build.resize(nets.value(cell.pins["A"]), width, bool(cell.number("A_SIGNED")))


def _negated(build: Builder, a: Node) -> Node:
    return build.binary(Op.SUB, build.const(a.width, 0), a)


def _inverted(lowering: Lowering) -> Lowering:
    return lambda nets, cell: nets.build.not_(lowering(nets, cell))


def _wrapping(op: Op, nets: Nets, cell: YosysCell) -> Node:
    return nets.build.binary(op, *_operands(nets, cell, cell.width("Y")))


def _dividing(unsigned: Op, signed: Op, nets: Nets, cell: YosysCell) -> Node:
    build = nets.build
    a, b = _operands(nets, cell, max(map(cell.width, "ABY")))
    zero = build.const(b.width, 0)
    result = build.binary(signed if _both_signed(cell) else unsigned, a, b)
    by_zero = build.binary(Op.EQ, b, zero)
    return nets.unknowns.where(by_zero, build.mux(by_zero, zero, result))


def _power(nets: Nets, cell: YosysCell) -> Node:
    build, exponent = nets.build, nets.value(cell.pins["B"])
    base = _a(nets, cell, max(map(cell.width, "AY")))
    const = partial(build.const, base.width)
    result, square = const(1), base
    for index in range(exponent.width):
        product = build.binary(Op.MUL, result, square)
        result = build.mux(build.slice(exponent, index, 1), product, result)
        square = build.binary(Op.MUL, square, square)
    if not cell.number("B_SIGNED"):
        return result
    # With a negative exponent only 1 and -1 do not vanish, and those the loop above gets right.
    survives = build.binary(Op.EQ, base, const(1))
    if cell.number("A_SIGNED"):
        survives = build.or_(survives, build.binary(Op.EQ, base, const(-1)))
    vanishes = build.and_(_sign(build, exponent), build.not_(survives))
    by_zero = build.and_(vanishes, build.binary(Op.EQ, base, const(0)))
    return nets.unknowns.where(by_zero, build.mux(vanishes, const(0), result))


def _sign(build: Builder, a: Node) -> Node:
    return build.slice(a, a.width - 1, 1)


def _equal(nets: Nets, cell: YosysCell) -> Node:
    return nets.build.binary(Op.EQ, *_operands(nets, cell, max(map(cell.width, "AB"))))


def _identical(nets: Nets, cell: YosysCell) -> Node:
    """`===`. No driven signal is ever X or Z, so none is identical to what has such a bit."""
    has_unknowns = [any(map(nets.is_unknown, cell.pins[pin])) for pin in "AB"]
    if all(has_unknowns):
        raise refusal("a test of whether a constant or an undriven net is X or Z", cell.loc)
    if any(has_unknowns):
        return nets.build.const(1, 0)
    return _equal(nets, cell)


def _less(order: int, nets: Nets, cell: YosysCell) -> Node:
    operands = _operands(nets, cell, max(map(cell.width, "AB")))[::order]
    return nets.build.binary(Op.SLT if _both_signed(cell) else Op.ULT, *operands)


def _any_bit(nets: Nets, cell: YosysCell, pin: str = "A") -> Node:
    build, value = nets.build, nets.value(cell.pins[pin])
    if value.op is not Op.CONCAT:
        return build.nonzero(value) if value.width else build.const(1, 0)
    result = build.const(1, 0)
    for part in value.args:  # cheaper than gathering the bits into a word
        result = build.or_(result, build.nonzero(part))
    return result


def _all_bits(nets: Nets, cell: YosysCell) -> Node:
    build, value = nets.build, nets.value(cell.pins["A"])
    result = build.const(1, 1)
    for part in value.args if value.op is Op.CONCAT else (value,):
        result = build.and_(result, build.binary(Op.EQ, part, build.const(part.width, -1)))
    return result


def _parity(nets: Nets, cell: YosysCell) -> Node:
    return nets.build.make(Op.PARITY, 1, (nets.value(cell.pins["A"]),))


def _logical(op: Op, nets: Nets, cell: YosysCell) -> Node:
    return nets.build.binary(op, _any_bit(nets, cell, "A"), _any_bit(nets, cell, "B"))


def _shift(op: Op, nets: Nets, cell: YosysCell) -> Node:
    if op is Op.ASHR and not cell.number("A_SIGNED"):
        op = Op.LSHR
    value = _a(nets, cell, max(map(cell.width, "AY")))
    return nets.build.binary(op, value, nets.value(cell.pins["B"]))


def _shift_either_way(nets: Nets, cell: YosysCell) -> Node:
    """Right, or left for a negative amount: a part select with a variable index."""
    build, amount = nets.build, nets.value(cell.pins["B"])
    signed = cell.type == "$shift" and bool(cell.number("A_SIGNED"))

    def shifted(word: Node) -> Node:
        word = build.resize(word, max(map(cell.width, "AY")), signed)
        result = build.binary(Op.LSHR, word, amount)
        if cell.number("B_SIGNED"):
            left = build.binary(Op.SHL, word, _negated(build, amount))
            result = build.mux(_sign(build, amount), left, result)
        return build.resize(result, cell.width("Y"))

    result = shifted(nets.value(cell.pins["A"]))
    if cell.type == "$shift":
        return result
    return nets.unknowns.where(build.not_(shifted(build.const(cell.width("A"), -1))), result)


def _mux(nets: Nets, cell: YosysCell) -> Node:
    """`$mux`, and `$pmux`, which has a select and a part of B for each arm of a `case`."""
    width, bits = cell.width("Y"), cell.pins["B"]
    arms = (bits[low : low + width] for low in range(0, len(bits), width))
    result = nets.value(cell.pins["A"])
    for select, arm in zip(cell.pins["S"], arms, strict=True):
        result = nets.build.mux(nets.value([select]), nets.value(arm), result)
    return result


def _indexed(nets: Nets, cell: YosysCell) -> Node:
    build, width, bits = nets.build, cell.width("Y"), cell.pins["A"]
    if width == 1 and cell.pins["S"]:
        return build.binary(Op.LSHR, nets.value(bits), nets.value(cell.pins["S"]))
    words = [nets.value(bits[low : low + width]) for low in range(0, len(bits), width)]
    for bit in cell.pins["S"]:
        pairs = zip(words[1::2], words[::2], strict=True)
        words = [build.mux(nets.value([bit]), odd, even) for odd, even in pairs]
    return words[0]


def _demux(nets: Nets, cell: YosysCell) -> Node:
    build, value, index = nets.build, nets.value(cell.pins["A"]), nets.value(cell.pins["S"])
    zero = build.const(value.width, 0)
    hits = (build.binary(Op.EQ, index, build.const(index.width, n)) for n in range(2**index.width))
    return build.concat([build.mux(hit, value, zero) for hit in hits])


def _bitwise_mux(nets: Nets, cell: YosysCell) -> Node:
    """Done part by part, so that an array of registers does not become one very wide word."""
    build, mask = nets.build, nets.value(cell.pins["S"])
    parts, low = [], 0
    for part in mask.args if mask.op is Op.CONCAT else (mask,):
        a, b = (nets.value(cell.pins[pin][low : low + part.width]) for pin in "AB")
        parts.append(build.or_(build.and_(a, build.not_(part)), build.and_(b, part)))
        low += part.width
    return build.concat(parts)


# A result is cut or zero-extended to the cell's Y afterwards.
LOWERINGS: dict[str, Lowering] = {
    "$pos": lambda nets, cell: _a(nets, cell, cell.width("Y")),
    "$neg": lambda nets, cell: _negated(nets.build, _a(nets, cell, cell.width("Y"))),
    "$not": lambda nets, cell: nets.build.not_(_a(nets, cell, cell.width("Y"))),
    "$and": partial(_wrapping, Op.AND),
    "$or": partial(_wrapping, Op.OR),
    "$xor": partial(_wrapping, Op.XOR),
    "$xnor": _inverted(partial(_wrapping, Op.XOR)),
    "$add": partial(_wrapping, Op.ADD),
    "$sub": partial(_wrapping, Op.SUB),
    "$mul": partial(_wrapping, Op.MUL),
    "$div": partial(_dividing, Op.UDIV, Op.SDIV),
    "$mod": partial(_dividing, Op.UREM, Op.SREM),
    "$pow": _power,
    "$eq": _equal,
    "$ne": _inverted(_equal),
    "$eqx": _identical,
    "$nex": _inverted(_identical),
    "$lt": partial(_less, 1),
    "$gt": partial(_less, -1),
    "$ge": _inverted(partial(_less, 1)),
    "$le": _inverted(partial(_less, -1)),
    "$reduce_and": _all_bits,
    "$reduce_or": _any_bit,
    "$reduce_bool": _any_bit,
    "$reduce_xor": _parity,
    "$reduce_xnor": _inverted(_parity),
    "$logic_not": _inverted(_any_bit),
    "$logic_and": partial(_logical, Op.AND),
    "$logic_or": partial(_logical, Op.OR),
    "$shl": partial(_shift, Op.SHL),
    "$sshl": partial(_shift, Op.SHL),
    "$shr": partial(_shift, Op.LSHR),
    "$sshr": partial(_shift, Op.ASHR),
    "$shift": _shift_either_way,
    "$shiftx": _shift_either_way,
    "$mux": _mux,
    "$pmux": _mux,
    "$bmux": _indexed,
    "$demux": _demux,
    "$bwmux": _bitwise_mux,
}
