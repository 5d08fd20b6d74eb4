"""Decides whether a condition can ever be true.

The answer prevents false errors: is this name really missing on some path, does
that `match` cover every value? Logic and comparisons are modelled, and any other value is a free
variable. So "no" is always right, and "yes" is the safe side.
"""

from __future__ import annotations

import random
from collections.abc import Sequence
from typing import NamedTuple

from hwdsl.ir import Node, Op, components
from hwdsl.ir.ops import BITWISE, COMPARISONS

FALSE, TRUE = 0, -1
_SAMPLES = 512
_MOST_STEPS = 3_000  # for one bit; past it, the bit is taken as a free variable
_WIDEST = 64
_Bit = tuple[Node, int]


class ValidCodes(NamedTuple):
    """Where `condition` is 1, `node` is used as an enum whose members have these codes."""

    node: Node
    codes: tuple[int, ...]
    condition: Node


class Feasibility:
    """Random simulation, then BDDs. It assumes `valid_codes`, a list that may grow."""

    def __init__(self, valid_codes: Sequence[ValidCodes]) -> None:
        self._samples = _Samples(valid_codes, sees_vectors=True)
        # Taking each comparison as a variable settles most questions, and keeps diagrams small.
        self._proofs = [Diagrams([], sees_vectors=False), Diagrams(valid_codes, sees_vectors=True)]
        self._answers: dict[Node, bool] = {}

    def possible(self, condition: Node) -> bool:
        if condition.op is Op.CONST:
            return bool(condition.attr)
        if condition not in self._answers:
            self._answers[condition] = self._samples.possible(condition) or all(
                each.possible(condition) for each in self._proofs
            )
        return self._answers[condition]


class _Model:
    """Gives each bit a Boolean function, coded as an int. Subclasses choose the coding."""

    def __init__(self, valid_codes: Sequence[ValidCodes], sees_vectors: bool) -> None:
        self._valid_codes, self._sees_vectors = valid_codes, sees_vectors
        self._functions: dict[_Bit, int] = {}
        self._assumed = 0
        self._assumption = TRUE

    def _variable(self) -> int:
        raise NotImplementedError

    def choose(self, select: int, if_one: int, if_zero: int) -> int:
        raise NotImplementedError

    def possible(self, condition: Node) -> bool:
        function = self._function((condition, 0))
        if function != FALSE:
            self._assume_valid_enums()
        return self.choose(function, self._assumption, FALSE) != FALSE

    def _assume_valid_enums(self) -> None:
        for node, codes, condition in self._valid_codes[self._assumed :]:
            if node.width <= _WIDEST:
                bits = [self._function((node, index)) for index in range(node.width)]
                valid = FALSE
                for code in codes:
                    wanted = [-(code >> index & 1) for index in range(node.width)]
                    valid = self.choose(self._compare(Op.EQ, bits, wanted), TRUE, valid)
                valid = self.choose(self._function((condition, 0)), valid, TRUE)
                self._assumption = self.choose(valid, self._assumption, FALSE)
            self._assumed += 1

    def _function(self, bit: _Bit) -> int:
        def unknown_operands(each: _Bit) -> list[_Bit]:
            return [] if each in self._functions else self._operand_bits(*each)

        for (each,) in components([bit], unknown_operands):
            if each not in self._functions:
                operands = [self._functions[operand] for operand in self._operand_bits(*each)]
                self._functions[each] = self._build(*each, operands)
        return self._functions[bit]

    def _operand_bits(self, node: Node, index: int) -> list[_Bit]:
        """What one bit is made from; nothing if it is a constant or a free variable."""
        op, args = node.op, node.args
        if op in BITWISE or (op is Op.MUX and node.width == 1):
            return [(arg, index) for arg in args]
        if not self._sees_vectors:
            return []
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

    def _build(self, node: Node, index: int, operands: list[int]) -> int:
        if node.op is Op.CONST:
            return -int(node.attr >> index & 1)
        if not operands:
            return self._variable()
        a, b = operands[0], operands[-1]
        match node.op:
            case Op.NOT:
                return self.choose(a, FALSE, TRUE)
            case Op.AND:
                return self.choose(a, b, FALSE)
            case Op.OR:
                return self.choose(a, TRUE, b)
            case Op.XOR:
                return self.choose(a, self.choose(b, FALSE, TRUE), b)
            case Op.MUX:
                return self.choose(*operands)
            case Op.EQ | Op.ULT | Op.SLT:
                return self._compare(node.op, operands[::2], operands[1::2])
        return a

    def _compare(self, op: Op, left: list[int], right: list[int]) -> int:
        result, less = (TRUE, FALSE) if op is Op.EQ else (FALSE, TRUE)
        for index, (a, b) in enumerate(zip(left, right, strict=True)):
            if op is Op.SLT and index == len(left) - 1:
                a, b = b, a
            result = self.choose(a, self.choose(b, result, FALSE), self.choose(b, less, result))
        return result


class _Samples(_Model):
    """A function is its values on random inputs, one in each bit. That can only show a "yes"."""

    def __init__(self, valid_codes: Sequence[ValidCodes], sees_vectors: bool) -> None:
        super().__init__(valid_codes, sees_vectors)
        self._random: random.Random | None = None

    def _variable(self) -> int:
        self._random = self._random or random.Random(0)
        return self._random.getrandbits(_SAMPLES)

    def choose(self, select: int, if_one: int, if_zero: int) -> int:
        return select & if_one | ~select & if_zero


class TooHardError(Exception):
    pass


class Diagrams(_Model):
    """A function is a binary decision diagram: the number of a (variable, if 0, if 1) entry.

    Later variables stand nearer the root, so one more condition on a long path adds one entry.
    """

    def __init__(
        self, valid_codes: Sequence[ValidCodes], sees_vectors: bool, most_steps: int = _MOST_STEPS
    ) -> None:
        super().__init__(valid_codes, sees_vectors)
        self._most_steps = most_steps
        self._entries = {FALSE: (0, FALSE, FALSE), TRUE: (0, TRUE, TRUE)}
        self._numbers: dict[tuple[int, int, int], int] = {}
        self._choices: dict[tuple[int, int, int], int] = {}
        self._variables = self.steps = 0

    def possible(self, condition: Node) -> bool:
        self.steps = 0
        try:
            return super().possible(condition)
        except (TooHardError, RecursionError):
            return True

    def _build(self, node: Node, index: int, operands: list[int]) -> int:
        self.steps = 0
        try:
            return super()._build(node, index, operands)
        except (TooHardError, RecursionError):
            self.steps = 0
            return self._variable()  # so that no later question tries it again

    def _variable(self) -> int:
        self._variables += 1
        return self.entry(self._variables)

    def choose(self, select: int, if_one: int, if_zero: int) -> int:
        if select in (FALSE, TRUE) or if_one == if_zero:
            return if_one if select else if_zero
        key = (select, if_one, if_zero)
        if key not in self._choices:
            self.steps += 1
            if self.steps > self._most_steps:
                raise TooHardError
            entries = [self._entries[each] for each in key]
            top = max(entries)[0]
            halves = [e[1:] if e[0] == top else (k, k) for k, e in zip(key, entries, strict=True)]
            low, high = zip(*halves, strict=True)
            self._choices[key] = self.entry(top, self.choose(*low), self.choose(*high))
        return self._choices[key]

    def entry(self, variable: int, low: int = FALSE, high: int = TRUE) -> int:
        if low == high:
            return low
        number = self._numbers.setdefault((variable, low, high), len(self._entries))
        self._entries[number] = (variable, low, high)
        return number
