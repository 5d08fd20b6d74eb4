"""What each op computes. Constant folding and the interpreter share these definitions."""

from __future__ import annotations

from .ops import Node


def ones(width: int) -> int:
    """A mask of `width` bits."""
    return (1 << width) - 1


def signed(value: int, width: int) -> int:
    """The two's complement reading of `width` bits."""
    return value - (1 << width) if width and value >> (width - 1) else value


class Meaning:
    """A method for each op that holds no state, from unsigned ints to an unsigned int."""

    def const(self, node: Node) -> int:
        value: int = node.attr
        return value

    def not_(self, node: Node, a: int) -> int:
        return a ^ ones(node.width)

    def and_(self, node: Node, a: int, b: int) -> int:
        return a & b

    def or_(self, node: Node, a: int, b: int) -> int:
        return a | b

    def xor(self, node: Node, a: int, b: int) -> int:
        return a ^ b

    def add(self, node: Node, a: int, b: int) -> int:
        return (a + b) & ones(node.width)

    def sub(self, node: Node, a: int, b: int) -> int:
        return (a - b) & ones(node.width)

    def mul(self, node: Node, a: int, b: int) -> int:
        return (a * b) & ones(node.width)

    def udiv(self, node: Node, a: int, b: int) -> int:
        return a // b if b else ones(node.width)

    def urem(self, node: Node, a: int, b: int) -> int:
        return a % b if b else a

    def sdiv(self, node: Node, a: int, b: int) -> int:
        if not b:
            return ones(node.width)
        a, b = signed(a, node.width), signed(b, node.width)
        quotient = abs(a) // abs(b)
        return (quotient if (a < 0) == (b < 0) else -quotient) & ones(node.width)

    def srem(self, node: Node, a: int, b: int) -> int:
        if not b:
            return a
        a, b = signed(a, node.width), signed(b, node.width)
        remainder = abs(a) % abs(b)
        return (-remainder if a < 0 else remainder) & ones(node.width)

    def shl(self, node: Node, a: int, amount: int) -> int:
        return (a << min(amount, node.width)) & ones(node.width)

    def lshr(self, node: Node, a: int, amount: int) -> int:
        return a >> min(amount, node.width)

    def ashr(self, node: Node, a: int, amount: int) -> int:
        return (signed(a, node.width) >> min(amount, node.width)) & ones(node.width)

    def eq(self, node: Node, a: int, b: int) -> int:
        return int(a == b)

    def ult(self, node: Node, a: int, b: int) -> int:
        return int(a < b)

    def slt(self, node: Node, a: int, b: int) -> int:
        width = node.args[0].width
        return int(signed(a, width) < signed(b, width))

    def parity(self, node: Node, a: int) -> int:
        return a.bit_count() & 1

    def mux(self, node: Node, select: int, if_one: int, if_zero: int) -> int:
        return if_one if select else if_zero

    def concat(self, node: Node, *parts: int) -> int:
        value = low = 0
        for arg, part in zip(node.args, parts, strict=True):
            value |= part << low
            low += arg.width
        return value

    def slice(self, node: Node, a: int) -> int:
        low: int = node.attr
        return (a >> low) & ones(node.width)

    def sext(self, node: Node, a: int) -> int:
        return signed(a, node.args[0].width) & ones(node.width)
