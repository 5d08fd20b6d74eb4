"""Decides whether a condition can be true, with arithmetic modelled too.

It is what shows that a loop on a signal ends. It costs more than `feasible.py`, so only loops and
state machines ask.
"""

from __future__ import annotations

import functools
import itertools
from collections.abc import Callable

from hwdsl.ir import Node, Op, components

from .feasible import FALSE, TRUE, Diagrams, TooHardError

Word = list[int]  # a Boolean function for each bit, the lowest first
_TABLE_BITS = 16
_MOST_STEPS = 200_000  # for one question
_MOST_NODES = 2_000  # as truth tables, each of 8 KiB a bit


class Satisfiability:
    """Tries decision diagrams, and then truth tables, which suit a few inputs and hard logic."""

    def __init__(self, most_steps: int = _MOST_STEPS) -> None:
        self._diagrams = diagrams = Diagrams([], sees_vectors=True, most_steps=most_steps)
        sources = itertools.count(1)
        # Bits of one weight lie together, which keeps sums and comparisons small.
        self._models = [
            _Words(lambda index: diagrams.entry(index << 32 | next(sources)), diagrams.choose),
            _Words(functools.partial(_column, itertools.count()), _choose_in_table, is_table=True),
        ]

    def possible(self, condition: Node) -> bool:
        """False only if `condition` is 0 in every cycle."""
        self._diagrams.steps = 0
        for model in list(self._models):
            try:
                if model.word(condition) == [FALSE]:
                    return False
                if model.is_exact:
                    break
            except (TooHardError, RecursionError):
                self._models.remove(model)
        return True


def _column(columns: itertools.count[int], index: int) -> int:
    """One input's column of the truth table."""
    column = next(columns)
    if column >= _TABLE_BITS:
        raise TooHardError
    run = 1 << column
    return ((1 << (1 << _TABLE_BITS)) - 1) // ((1 << run) + 1)


def _choose_in_table(select: int, if_one: int, if_zero: int) -> int:
    chosen = select & if_one | ~select & if_zero
    return chosen & _ALL_ROWS


_ALL_ROWS = (1 << (1 << _TABLE_BITS)) - 1


class _Words:
    """Each node as logic over its bits. An op that is not modelled gives free variables."""

    def __init__(
        self,
        variable: Callable[[int], int],
        choose: Callable[[int, int, int], int],
        is_table: bool = False,
    ) -> None:
        self._variable, self._choose, self._is_table = variable, choose, is_table
        self.is_exact = True
        self._words: dict[Node, Word] = {}

    def word(self, root: Node) -> Word:
        def unknown(node: Node) -> tuple[Node, ...]:
            return () if node in self._words or self._is_free(node) else node.args

        for (node,) in components([root], unknown):
            if node not in self._words:
                self._words[node] = self._build(node, [self._words[each] for each in unknown(node)])
                if self._is_table and len(self._words) > _MOST_NODES:
                    raise TooHardError
        return self._words[root]

    def _is_free(self, node: Node) -> bool:
        if node.op in (Op.MUL, Op.UDIV, Op.UREM) and not self._is_table:
            if all(each.op is not Op.CONST for each in node.args):  # no diagram of it is small
                self.is_exact = False
                return True
        return node.op in (Op.READ, Op.LATCH, Op.SDIV, Op.SREM, Op.PARITY)

    def _build(self, node: Node, args: list[Word]) -> Word:
        a, b, width = args[0] if args else [], args[-1] if args else [], node.width
        match node.op if args or node.op is Op.CONST else None:
            case Op.CONST:
                return [-(node.attr >> index & 1) for index in range(width)]
            case Op.NOT:
                return self._inverse(a)
            case Op.AND:
                return [self._choose(x, y, FALSE) for x, y in zip(a, b, strict=True)]
            case Op.OR:
                return [self._choose(x, TRUE, y) for x, y in zip(a, b, strict=True)]
            case Op.XOR:
                return list(map(self._xor, a, b))
            case Op.MUX:
                return self._mux(a[0], args[1], b)
            case Op.SLICE:
                return a[node.attr : node.attr + width]
            case Op.CONCAT:
                return [bit for part in args for bit in part]
            case Op.SEXT:
                return a + a[-1:] * (width - len(a))
            case Op.ADD:
                return self._sum(a, b, FALSE)[:-1]
            case Op.SUB:
                return self._difference(a, b)[:-1]
            case Op.EQ:
                differs = map(self._xor, a, b)
                return [functools.reduce(lambda x, y: self._choose(y, FALSE, x), differs, TRUE)]
            case Op.ULT:
                return self._inverse(self._difference(a, b)[-1:])
            case Op.SLT:
                return self._inverse(self._difference(a[:-1] + b[-1:], b[:-1] + a[-1:])[-1:])
            case Op.MUL:
                total = [FALSE] * width
                for index, bit in enumerate(b):
                    added = self._sum(total, ([FALSE] * index + a)[:width], FALSE)[:-1]
                    total = self._mux(bit, added, total)
                return total
            case Op.UDIV | Op.UREM:
                return self._divide(a, b)[node.op is Op.UREM]
            case Op.SHL:
                return self._shifted_down(a[::-1], b, FALSE)[::-1]
            case Op.LSHR | Op.ASHR:
                return self._shifted_down(a, b, a[-1] if node.op is Op.ASHR else FALSE)
        return [self._variable(index) for index in range(width)]

    def _inverse(self, a: Word) -> Word:
        return [self._choose(bit, FALSE, TRUE) for bit in a]

    def _xor(self, x: int, y: int) -> int:
        return self._choose(x, self._choose(y, FALSE, TRUE), y)

    def _mux(self, select: int, if_one: Word, if_zero: Word) -> Word:
        return [self._choose(select, x, y) for x, y in zip(if_one, if_zero, strict=True)]

    def _sum(self, a: Word, b: Word, carry: int) -> Word:
        """The sum, with the carry out as an extra top bit."""
        total = []
        for x, y in zip(a, b, strict=True):
            differs = self._xor(x, y)
            total.append(self._xor(differs, carry))
            carry = self._choose(differs, carry, x)
        return [*total, carry]

    def _difference(self, a: Word, b: Word) -> Word:
        """The extra top bit is 1 where `a >= b`."""
        return self._sum(a, self._inverse(b), TRUE)

    def _divide(self, a: Word, b: Word) -> tuple[Word, Word]:
        quotient: Word = []
        rest = [FALSE] * len(a)
        for bit in reversed(a):
            *less, fits = self._difference([bit, *rest], [*b, FALSE])
            quotient, rest = [fits, *quotient], self._mux(fits, less, [bit, *rest])[:-1]
        return quotient, rest

    def _shifted_down(self, a: Word, amount: Word, fill: int) -> Word:
        for index, bit in enumerate(amount):
            distance = min(1 << index, len(a))
            a = self._mux(bit, a[distance:] + [fill] * distance, a)
        return a
