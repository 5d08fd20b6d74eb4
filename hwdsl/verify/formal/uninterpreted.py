"""Abstracts wide multiplication and division as uninterpreted functions.

Solvers cannot compare two wide multipliers gate by gate, even two of one design. What
holds for any function in their place holds for the real one; a failure found here means nothing.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from hwdsl.interp.symbolic import Symbolic, Term
from hwdsl.ir import Node, Op

_HARD = (Op.MUL, Op.UDIV, Op.UREM, Op.SDIV, Op.SREM)
_WIDEST_EASY = 6


def is_hard(node: Node) -> bool:
    return node.op in _HARD and node.width > _WIDEST_EASY


class Uninterpreted(Symbolic):
    def __init__(self) -> None:
        super().__init__()
        self._functions: dict[tuple[Op, int], Term] = {}

    def operation(self, node: Node) -> Callable[..., Term]:
        if not is_hard(node):
            return super().operation(node)
        if (node.op, node.width) not in self._functions:
            self._functions[node.op, node.width] = self.function(node.width, arity=2)
        call = partial(self.apply, "APPLY", self._functions[node.op, node.width])
        if node.op is not Op.MUL or node.args[1].op is Op.CONST:
            return call

        def in_either_order(a: Term, b: Term) -> Term:
            ordered = self.less(a, b)
            return call(self.select(ordered, a, b), self.select(ordered, b, a))

        return in_either_order
