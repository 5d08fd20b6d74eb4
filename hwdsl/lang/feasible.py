"""Decides whether a condition can ever be true, with binary decision diagrams.

It is asked only where the answer may save the user from an error: is this name really missing on
some path, does that `match` cover every value? Logic and comparisons with constants are modelled
exactly. Any other value is a free variable, so "no" is always right, and "yes" errs on the safe side.
"""

from __future__ import annotations

from collections.abc import Mapping

from hwdsl.ir import Node, Op, components
from hwdsl.ir.ops import BITWISE, COMPARISONS

_FALSE, _TRUE = 0, 1
_MOST_STEPS = 200_000  # for one question
_WIDEST = 64
_Bit = tuple[Node, int]


class _TooHardError(Exception):
    pass


class Feasibility:
    """`valid_codes` holds, for each node that is an enum, the codes of its members."""

    def __init__(self, valid_codes: Mapping[Node, tuple[int, ...]]) -> None:
        self._valid_codes = valid_codes
        # A diagram is an index here: (variable, diagram if 0, diagram if 1). Later variables stand
        # nearer the root, so one more condition on a long path adds one entry.
        self._entries = [(-1, _FALSE, _FALSE), (-1, _TRUE, _TRUE)]
        self._indices: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._diagrams: dict[_Bit, int] = {}
        self._variables = 0
        self._assumed: set[Node] = set()
        self._assumption = _TRUE
        self._steps = 0

    def possible(self, condition: Node) -> bool:
        if condition.op is Op.CONST:
            return bool(condition.attr)
        self._steps = 0
        try:
            diagram = self._diagram((condition, 0))
            if diagram != _FALSE:
                self._assume_valid_enums()
            return self._choose(diagram, self._assumption, _FALSE) != _FALSE
        except (_TooHardError, RecursionError):
            return True

    def _assume_valid_enums(self) -> None:
        for node, codes in self._valid_codes.items():
            if node not in self._assumed and node.op is not Op.CONST and node.width <= _WIDEST:
                bits = [self._diagram((node, index)) for index in range(node.width)]
                valid = _FALSE
                for code in codes:
                    wanted = [code >> index & 1 for index in range(node.width)]
                    valid = self._choose(self._compare(Op.EQ, bits, wanted), _TRUE, valid)
                self._assumption = self._choose(valid, self._assumption, _FALSE)
                self._assumed.add(node)

    def _diagram(self, bit: _Bit) -> int:
        def unknown_operands(each: _Bit) -> list[_Bit]:
            return [] if each in self._diagrams else _operand_bits(*each)

        for (each,) in components([bit], unknown_operands):
            if each not in self._diagrams:
                operands = [self._diagrams[operand] for operand in _operand_bits(*each)]
                self._diagrams[each] = self._build(*each, operands)
        return self._diagrams[bit]

    def _build(self, node: Node, index: int, operands: list[int]) -> int:
        if node.op is Op.CONST:
            return int(node.attr >> index & 1)
        if not operands:
            self._variables += 1
            return self._entry(self._variables, _FALSE, _TRUE)
        a, b = operands[0], operands[-1]
        match node.op:
            case Op.NOT:
                return self._choose(a, _FALSE, _TRUE)
            case Op.AND:
                return self._choose(a, b, _FALSE)
            case Op.OR:
                return self._choose(a, _TRUE, b)
            case Op.XOR:
                return self._choose(a, self._choose(b, _FALSE, _TRUE), b)
            case Op.MUX:
                return self._choose(*operands)
            case Op.EQ | Op.ULT | Op.SLT:
                return self._compare(node.op, operands[::2], operands[1::2])
        return a

    def _compare(self, op: Op, left: list[int], right: list[int]) -> int:
        result = _TRUE if op is Op.EQ else _FALSE
        for index, (a, b) in enumerate(zip(left, right, strict=True)):
            if op is Op.SLT and index == len(left) - 1:
                a, b = b, a
            less = _FALSE if op is Op.EQ else _TRUE
            result = self._choose(a, self._choose(b, result, _FALSE), self._choose(b, less, result))
        return result

    def _choose(self, select: int, if_one: int, if_zero: int) -> int:
        if select <= _TRUE or if_one == if_zero:
            return if_one if select else if_zero
        key = (select, if_one, if_zero)
        if key not in self._choices:
            self._steps += 1
            if self._steps > _MOST_STEPS:
                raise _TooHardError
            entries = [self._entries[each] for each in key]
            top = max(entry[0] for entry in entries)
            low, high = (
                self._choose(
                    *(e[side] if e[0] == top else k for k, e in zip(key, entries, strict=True))
                )
                for side in (1, 2)
            )
            self._choices[key] = self._entry(top, low, high)
        return self._choices[key]

    def _entry(self, variable: int, low: int, high: int) -> int:
        if low == high:
            return low
        index = self._indices.setdefault((variable, low, high), len(self._entries))
        if index == len(self._entries):
            self._entries.append((variable, low, high))
        return index


def _operand_bits(node: Node, index: int) -> list[_Bit]:
    """What one bit is made from; nothing if it is a constant or is taken as a free variable."""
    op, args = node.op, node.args
    if op in BITWISE:
        return [(arg, index) for arg in args]
    if op is Op.MUX and node.width == 1:
        return [(arg, 0) for arg in args]
    if op is Op.SLICE:
        return [(args[0], index + node.attr)]
    if op is Op.CONCAT:
        for part in args:
            if index < part.width:
                return [(part, index)]
            index -= part.width
    if op in COMPARISONS and args[0].width <= _WIDEST:
        # Two unknown vectors make a large diagram, unless they are short.
        if args[0].width <= 8 or any(arg.op is Op.CONST for arg in args):
            return [(arg, position) for position in range(args[0].width) for arg in args]
    return []
