"""Constant folding and local simplification, done as each node is made.

A rule returns a simpler node, or None to keep the op. Rules look a bounded distance into their
operands, so building stays linear.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Hashable
from itertools import accumulate
from typing import Any

from hwdsl.ir import Builder, Meaning, Module, Node, Op, ones
from hwdsl.ir.ops import COMMUTATIVE

_CONST = Op.CONST
_MEANING = Meaning()
# Nested concatenations merge up to this many parts; beyond it, appending would be quadratic.
_MOST_MERGED_PARTS = 64


class FoldingBuilder(Builder):
    """A builder that simplifies each node as it is made. Ops of width 0 fold away."""

    def __init__(self) -> None:
        super().__init__()
        self._part_offsets: dict[Node, list[int]] = {}

    def make(self, op: Op, width: int, args: tuple[Node, ...] = (), attr: Hashable = None) -> Node:
        if not width:
            return Builder.make(self, _CONST, 0, (), 0)
        if args:
            if args[0].op is _CONST and op is not Op.LATCH:
                if all(arg.op is _CONST for arg in args):
                    node = Node(op, width, args, attr)
                    values = [arg.attr for arg in args]
                    return self.const(width, getattr(_MEANING, op.value)(node, *values))
                if op in COMMUTATIVE:
                    args = (args[1], args[0])
            rule = _RULES.get(op)
            simpler = rule and rule(self, width, args, attr)
            if simpler:
                return simpler
        return Builder.make(self, op, width, args, attr)

    def part_offsets(self, concat: Node) -> list[int]:
        """Where each operand of a CONCAT starts, and last where it ends."""
        if concat not in self._part_offsets:
            self._part_offsets[concat] = [0, *accumulate(part.width for part in concat.args)]
        return self._part_offsets[concat]


def fold(module: Module) -> Module:
    """One module with its constants folded, and equal nodes shared."""
    builder = FoldingBuilder()
    return builder.finish(builder.copy_module(module))


Args = tuple[Node, ...]


def _is(node: Node, value: int) -> bool:
    return node.op is _CONST and node.attr == value


def _opposite(a: Node, b: Node) -> bool:
    return (a.op is Op.NOT and a.args[0] is b) or (b.op is Op.NOT and b.args[0] is a)


def _not(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    return args[0].args[0] if args[0].op is Op.NOT else None


def _and(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    if b.op is _CONST:
        return b if b.attr == 0 else a if b.attr == ones(width) else None
    return a if a is b else build.const(width, 0) if _opposite(a, b) else None


def _or(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    if b.op is _CONST:
        return a if b.attr == 0 else b if b.attr == ones(width) else None
    return a if a is b else build.const(width, -1) if _opposite(a, b) else None


def _xor(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    if b.op is _CONST:
        return a if b.attr == 0 else build.not_(a) if b.attr == ones(width) else None
    return build.const(width, 0) if a is b else None


def _add(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    return args[0] if _is(args[1], 0) else None


def _sub(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    return a if _is(b, 0) else build.const(width, 0) if a is b else None


def _mul(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    return b if _is(b, 0) else a if _is(b, 1) else None


def _logical_shift(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    amount = args[1]
    if amount.op is _CONST and amount.attr >= width:
        return build.const(width, 0)
    return _ashr(build, width, args, attr)


def _ashr(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, amount = args
    return a if _is(amount, 0) or _is(a, 0) else None


def _eq(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    if a.width == 1 and b.op is _CONST:
        return a if b.attr else build.not_(a)
    return build.const(1, 1) if a is b else None


def _ult(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    return build.const(1, 0) if a is b or _is(b, 0) or _is(a, ones(a.width)) else None


def _slt(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    a, b = args
    least = 1 << (a.width - 1)
    return build.const(1, 0) if a is b or _is(b, least) or _is(a, least - 1) else None


def _parity(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    return args[0] if args[0].width == 1 else None


def _mux(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    select, if_one, if_zero = args
    if select.op is _CONST:
        return if_one if select.attr else if_zero
    if if_one is if_zero:
        return if_one
    if width == 1 and if_one.op is _CONST and if_zero.op is _CONST:
        return select if if_one.attr else build.not_(select)
    if width == 1:  # what Python's `and` and `or` come to
        if if_one is select or _opposite(if_zero, select):
            return build.or_(*((select, if_zero) if if_one is select else (if_zero, if_one)))
        if if_zero is select or _opposite(if_one, select):
            return build.and_(*((select, if_one) if if_zero is select else (if_one, if_zero)))
    if if_one.op is Op.MUX and if_one.args[0] is select:
        return build.mux(select, if_one.args[1], if_zero)
    if if_zero.op is Op.MUX and if_zero.args[0] is select:
        return build.mux(select, if_one, if_zero.args[2])
    return None


def _concat(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    parts: list[Node] = []
    for arg in args:
        merge = arg.op is Op.CONCAT and len(arg.args) + len(args) <= _MOST_MERGED_PARTS
        for part in arg.args if merge else (arg,):
            joined = _joined(build, parts[-1], part) if parts else None
            if joined:
                parts[-1] = joined
            elif part.width:
                parts.append(part)
    return parts[0] if len(parts) == 1 else Builder.make(build, Op.CONCAT, width, tuple(parts))


def _joined(build: FoldingBuilder, low: Node, high: Node) -> Node | None:
    """Two neighbours in a concatenation as one node, if they are constants or touching slices."""
    width = low.width + high.width
    if low.op is _CONST and high.op is _CONST:
        return build.const(width, low.attr | high.attr << low.width)
    if low.op is high.op is Op.SLICE and low.args == high.args:
        if high.attr == low.attr + low.width:
            return _plain_slice(build, low.args[0], low.attr, width)
    return None


def _slice(build: FoldingBuilder, width: int, args: Args, low: int) -> Node | None:
    a, low = _narrowed(build, args[0], low, width)
    if a.op is Op.SEXT and not low:  # a shorter extension
        return build.make(Op.SEXT, width, a.args)
    if a.op is not Op.CONCAT or width == a.width:
        return _plain_slice(build, a, low, width)
    offsets = build.part_offsets(a)
    first, last = bisect_right(offsets, low) - 1, bisect_right(offsets, low + width - 1) - 1
    if last - first >= _MOST_MERGED_PARTS:
        return _plain_slice(build, a, low, width)
    parts = []
    for index in range(first, last + 1):
        start, stop = max(low, offsets[index]), min(low + width, offsets[index + 1])
        part, part_low = _narrowed(build, a.args[index], start - offsets[index], stop - start)
        parts.append(_plain_slice(build, part, part_low, stop - start))
    return build.concat(parts)


def _narrowed(build: FoldingBuilder, a: Node, low: int, width: int) -> tuple[Node, int]:
    """The innermost node that holds all the wanted bits side by side, and where they start."""
    while True:
        if a.op is Op.SLICE:
            a, low = a.args[0], low + a.attr
        elif a.op is Op.SEXT and low + width <= a.args[0].width:
            a = a.args[0]
        elif a.op is Op.CONCAT:
            offsets = build.part_offsets(a)
            index = bisect_right(offsets, low) - 1
            if low + width > offsets[index + 1]:
                return a, low
            a, low = a.args[index], low - offsets[index]
        else:
            return a, low


def _plain_slice(build: FoldingBuilder, a: Node, low: int, width: int) -> Node:
    if a.op is _CONST:
        return build.const(width, a.attr >> low)
    return a if width == a.width else Builder.make(build, Op.SLICE, width, (a,), low)


def _sext(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    (a,) = args
    return build.make(Op.SEXT, width, a.args) if a.op is Op.SEXT else None


def _read(build: FoldingBuilder, width: int, args: Args, attr: None) -> Node | None:
    array, address = args
    if address.op is _CONST and address.attr >= array.attr:
        return build.const(width, 0)
    return None if address.width else build.read(array, build.const(1, 0))


_RULES: dict[Op, Callable[[FoldingBuilder, int, Args, Any], Node | None]] = {
    Op.NOT: _not,
    Op.AND: _and,
    Op.OR: _or,
    Op.XOR: _xor,
    Op.ADD: _add,
    Op.SUB: _sub,
    Op.MUL: _mul,
    Op.SHL: _logical_shift,
    Op.LSHR: _logical_shift,
    Op.ASHR: _ashr,
    Op.EQ: _eq,
    Op.ULT: _ult,
    Op.SLT: _slt,
    Op.PARITY: _parity,
    Op.MUX: _mux,
    Op.CONCAT: _concat,
    Op.SLICE: _slice,
    Op.SEXT: _sext,
    Op.READ: _read,
}
