"""Rewrites values of any width as words of at most 64 bits.

What is left has no special cases for a code generator: no signed division, no division by zero,
no latch, and no read outside a memory's field. Long multiplication and division become calls.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import reduce
from typing import NamedTuple

from hwdsl.ir import Builder, Node, Op, ones
from hwdsl.passes import FoldingBuilder

from .layout import WORD, word_widths

Words = list[Node]
_ALWAYS_REWRITTEN = frozenset({Op.UDIV, Op.UREM, Op.SDIV, Op.SREM, Op.READ})


class Routine(NamedTuple):
    """`void symbol(ptr words, i64 count)`, which works in place on `size` words of 64 bits.

    A call is a RESULT node with this as its `attr`, and its operands are the first words. Each
    word that is read back is a RESULT node on the call, with the word's index as its `attr`.
    """

    symbol: str
    count_argument: int
    size: int
    work: int = 0  # roughly, the instructions in one call


class Splitter:
    """`words` maps each node seen so far to its words; sources other than CONST are put there.

    There is a method for each op, named as in `Meaning`, that takes the words of the operands.
    """

    def __init__(self) -> None:
        self.build = FoldingBuilder()
        self.words: dict[Node, Words] = {}
        self.call_work = 0

    def add_node(self, node: Node) -> None:
        operands = [self.words[arg] for arg in node.args]
        fits = 0 < node.width <= WORD and all(len(words) == 1 for words in operands)
        if fits and node.op not in _ALWAYS_REWRITTEN and node.op is not Op.RESULT:
            args = tuple([words[0] for words in operands])
            self.words[node] = [self.build.make(node.op, node.width, args, node.attr)]
        else:
            self.words[node] = getattr(self, node.op.value)(node, *operands)

    def bits(self, words: Words, low: int, width: int) -> Node:
        """At most a word's worth of bits."""
        index, low = divmod(low, WORD)
        first = min(width, WORD - low)
        part = self.build.slice(words[index], low, first)
        if first == width:
            return part
        return self.build.concat([part, self.build.slice(words[index + 1], 0, width - first)])

    def call(self, routine: Routine, operands: Sequence[Node], first: int, width: int) -> Words:
        """The `width` bits that a routine leaves from its word `first` on."""
        self.call_work += routine.work
        padded = tuple(self.build.resize(word, WORD) for word in operands)
        call = Builder.make(self.build, Op.RESULT, WORD, padded, routine)
        return [
            self.build.resize(Builder.make(self.build, Op.RESULT, WORD, (call,), index), each)
            for index, each in enumerate(word_widths(width), first)
        ]

    def at_most(self, words: Words, limit: int) -> Node:
        """The lesser of a value and `limit`, in as few bits as that takes."""
        if len(words) == 1 and ones(words[0].width) <= limit:
            return words[0]
        width = max(1, limit.bit_length())
        low = self.build.resize(words[0], width)
        return self.build.mux(self.below(words, limit), low, self.build.const(width, limit))

    def below(self, words: Words, limit: int) -> Node:
        build, low = self.build, words[0]
        tests = [self._is_zero(words[1:])] if len(words) > 1 else []
        if limit <= ones(low.width):
            tests.append(build.binary(Op.ULT, low, build.const(low.width, limit)))
        return reduce(build.and_, tests, build.const(1, 1))

    def const(self, node: Node) -> Words:
        data = node.attr.to_bytes(-(-node.width // 8), "little")
        return [
            self.build.const(width, int.from_bytes(data[8 * index : 8 * index + 8], "little"))
            for index, width in enumerate(word_widths(node.width))
        ]

    def not_(self, node: Node, a: Words) -> Words:
        return list(map(self.build.not_, a))

    def and_(self, node: Node, a: Words, b: Words) -> Words:
        return [self.build.binary(node.op, x, y) for x, y in zip(a, b, strict=True)]

    or_ = xor = and_

    def add(self, node: Node, a: Words, b: Words) -> Words:
        return self._carry_chain(node.op, a, b)

    sub = add

    def mul(self, node: Node, a: Words, b: Words) -> Words:
        build, count = self.build, len(a)
        if count > 2:
            routine = Routine("hwdsl_multiply", count, 3 * count, work=16 * count**2)
            return self.call(routine, a + b, 2 * count, node.width)
        width = a[1].width
        high = build.resize(self._high_product(a[0], b[0]), width)
        for x, y in ((a[0], b[1]), (b[0], a[1])):
            high = build.binary(Op.ADD, high, build.binary(Op.MUL, build.resize(x, width), y))
        return [build.binary(Op.MUL, a[0], b[0]), high]

    def udiv(self, node: Node, a: Words, b: Words) -> Words:
        return self._divide(node.op, a, b)

    urem = udiv

    def sdiv(self, node: Node, a: Words, b: Words) -> Words:
        build, a_sign, b_sign = self.build, self._sign(a), self._sign(b)
        quotient = self._divide(Op.UDIV, self._negated(a_sign, a), self._negated(b_sign, b))
        negative = build.and_(build.binary(Op.XOR, a_sign, b_sign), build.not_(self._is_zero(b)))
        return self._negated(negative, quotient)

    def srem(self, node: Node, a: Words, b: Words) -> Words:
        sizes = (self._negated(self._sign(each), each) for each in (a, b))
        return self._negated(self._sign(a), self._divide(Op.UREM, *sizes))

    def shl(self, node: Node, a: Words, amounts: Words) -> Words:
        build, count = self.build, len(a)
        amount = self.at_most(amounts, node.width)
        if count == 1:
            return [build.binary(node.op, a[0], amount)]
        # With the words in the order in which they move, every shift is toward the first word.
        left, signed = node.op is Op.SHL, node.op is Op.ASHR
        words = [build.resize(word, WORD, signed) for word in (a[::-1] if left else a)]
        fill = build.resize(self._sign(a), WORD, True) if signed else build.const(WORD, 0)
        for bit in range(6, amount.width):
            moved = (words[1 << bit - 6 :] + [fill] * count)[:count]
            words = self._choose(build.slice(amount, bit, 1), moved, words)
        within, one = build.resize(amount, 6), build.const(1, 1)
        away, back = (Op.SHL, Op.LSHR) if left else (Op.LSHR, Op.SHL)
        words = [
            build.or_(
                build.binary(away, word, within),
                build.binary(back, build.binary(back, neighbour, one), build.not_(within)),
            )
            for word, neighbour in zip(words, [*words[1:], fill], strict=True)
        ]
        words = words[::-1] if left else words
        return [*words[:-1], build.resize(words[-1], a[-1].width)]

    lshr = ashr = shl

    def eq(self, node: Node, a: Words, b: Words) -> Words:
        return [self._is_zero([self.build.binary(Op.XOR, x, y) for x, y in zip(a, b, strict=True)])]

    def ult(self, node: Node, a: Words, b: Words) -> Words:
        build, less = self.build, self.build.binary(Op.ULT, a[0], b[0])
        for index in range(1, len(a)):
            op, x, y = node.op if index == len(a) - 1 else Op.ULT, a[index], b[index]
            less = build.or_(build.binary(op, x, y), build.and_(build.binary(Op.EQ, x, y), less))
        return [less]

    slt = ult

    def parity(self, node: Node, a: Words) -> Words:
        return [self.build.make(Op.PARITY, 1, (self._merged(Op.XOR, a),))]

    def mux(self, node: Node, select: Words, if_one: Words, if_zero: Words) -> Words:
        return self._choose(select[0], if_one, if_zero)

    def concat(self, node: Node, *parts: Words) -> Words:
        return self._packed(word for part in parts for word in part)

    def slice(self, node: Node, a: Words) -> Words:
        widths = enumerate(word_widths(node.width))
        return [self.bits(a, node.attr + WORD * index, width) for index, width in widths]

    def sext(self, node: Node, a: Words) -> Words:
        sources = a + [self._sign(a)] * (len(word_widths(node.width)) - len(a))
        widths = word_widths(node.width)
        return [self.build.resize(*pair, True) for pair in zip(sources, widths, strict=True)]

    def read(self, node: Node, arrays: Words, address: Words) -> Words:
        index = self.at_most(address, arrays[0].attr)
        return [self.build.read(array, index) for array in arrays]

    def _choose(self, select: Node, if_one: Words, if_zero: Words) -> Words:
        return [self.build.mux(select, x, y) for x, y in zip(if_one, if_zero, strict=True)]

    def _sign(self, a: Words) -> Node:
        return self.build.slice(a[-1], a[-1].width - 1, 1)

    def _merged(self, op: Op, a: Words) -> Node:
        widened = [self.build.resize(word, a[0].width) for word in a]
        return reduce(lambda x, y: self.build.binary(op, x, y), widened)

    def _is_zero(self, a: Words) -> Node:
        return self.build.not_(self.build.nonzero(self._merged(Op.OR, a)))

    def _packed(self, parts: Iterable[Node]) -> Words:
        groups: list[Words] = []
        room = 0
        for part in parts:
            first = min(room, part.width)
            if first:
                groups[-1].append(self.build.slice(part, 0, first))
            if first < part.width:
                groups.append([self.build.slice(part, first, part.width - first)])
            room = (room - part.width) % WORD
        return list(map(self.build.concat, groups))

    def _carry_chain(self, op: Op, a: Words, b: Words) -> Words:
        build, words = self.build, []
        carry = build.const(1, 0)
        for x, y in zip(a, b, strict=True):
            partial = build.binary(op, x, y)
            words.append(total := build.binary(op, partial, build.resize(carry, x.width)))
            # A sum that wrapped is below its operand, and a difference that wrapped is above it.
            pairs = [(partial, x), (total, partial)] if op is Op.ADD else [(x, y), (partial, total)]
            carry = build.or_(*(build.binary(Op.ULT, *pair) for pair in pairs))
        return words

    def _negated(self, condition: Node, a: Words) -> Words:
        zero = [self.build.const(word.width, 0) for word in a]
        return self._choose(condition, self._carry_chain(Op.SUB, zero, a), a)

    def _high_product(self, a: Node, b: Node) -> Node:
        """The upper word of the product of two full words."""
        build = self.build

        def half(word: Node, index: int) -> Node:
            return build.resize(build.slice(word, 32 * index, 32), WORD)

        def product(i: int, j: int, addend: Node) -> Node:
            return build.binary(Op.ADD, build.binary(Op.MUL, half(a, i), half(b, j)), addend)

        middle = product(1, 0, half(product(0, 0, build.const(WORD, 0)), 1))
        other = product(0, 1, half(middle, 0))
        return product(1, 1, build.binary(Op.ADD, half(middle, 1), half(other, 1)))

    def _divide(self, op: Op, a: Words, b: Words) -> Words:
        build, count = self.build, len(a)
        if count > 1:
            routine = Routine("hwdsl_divide", count, 3 * count, work=2000 * count**2)
            width = sum(word.width for word in a)
            return self.call(routine, a + b, 0 if op is Op.UDIV else 2 * count, width)
        by_zero, width = self._is_zero(b), a[0].width
        result = build.binary(op, a[0], build.or_(b[0], build.resize(by_zero, width)))
        return [build.mux(by_zero, build.const(width, -1) if op is Op.UDIV else a[0], result)]
