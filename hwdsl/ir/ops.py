"""The op table, and the node that applies an op.

Every value is a flat, unsigned bit vector. Signedness is in the op, and nothing is extended
implicitly. What each op computes is stated once, in `meaning.py`.
"""

from __future__ import annotations

from collections.abc import Hashable
from enum import Enum
from typing import Any

from .location import Location


class Op(Enum):
    """Each op's value is the name of its method in a semantics class."""

    # Sources: no operands.
    CONST = "const"  # attr: the value
    INPUT = "input"  # attr: the port's name
    PARAMETER = "parameter"  # attr: the name; a constant that each instance chooses
    STATE = "state"  # the value of a Register cell
    RESULT = "result"  # an output of an Instance cell
    ARRAY = "array"  # attr: the height; the words of a Memory cell, `width` bits each
    WIRE = "wire"  # a forward reference; none is left in a finished module

    # Operands and result all have one width.
    NOT = "not_"
    AND = "and_"
    OR = "or_"
    XOR = "xor"
    ADD = "add"
    SUB = "sub"
    MUL = "mul"
    UDIV = "udiv"
    UREM = "urem"
    SDIV = "sdiv"
    SREM = "srem"

    # (value, amount); the amount is unsigned and of any width.
    SHL = "shl"
    LSHR = "lshr"
    ASHR = "ashr"

    # One bit from two operands of one width.
    EQ = "eq"
    ULT = "ult"
    SLT = "slt"

    PARITY = "parity"  # one bit: the XOR of all the operand's bits
    MUX = "mux"  # (select, if_one, if_zero)
    CONCAT = "concat"  # two or more operands, the first in the low bits
    SLICE = "slice"  # attr: the lowest bit taken
    SEXT = "sext"  # sign extension to a larger width
    READ = "read"  # (array, address); the address is of any width; out of range reads 0
    # In a proof, a latch with no initial value has as attr its name and its first bit's index.
    LATCH = "latch"  # (enable, data): data while enable is 1, else its own last value; starts at 0

    # Enum's own hash is Python code, and too slow for the lookup of every new node.
    __hash__ = object.__hash__


SOURCES = frozenset({Op.CONST, Op.INPUT, Op.PARAMETER, Op.STATE, Op.RESULT, Op.ARRAY, Op.WIRE})
BITWISE = frozenset({Op.NOT, Op.AND, Op.OR, Op.XOR})
ARITHMETIC = frozenset({Op.ADD, Op.SUB, Op.MUL, Op.UDIV, Op.UREM, Op.SDIV, Op.SREM})
SHIFTS = frozenset({Op.SHL, Op.LSHR, Op.ASHR})
COMPARISONS = frozenset({Op.EQ, Op.ULT, Op.SLT})
COMMUTATIVE = frozenset({Op.AND, Op.OR, Op.XOR, Op.ADD, Op.MUL, Op.EQ})


class Node:
    """One value of a module. Nodes compare by identity and never change once it is finished.

    `hint` is the user's name for the value, for a back end that has to call it something.
    """

    __slots__ = ("args", "attr", "hint", "loc", "op", "width")

    def __init__(
        self,
        op: Op,
        width: int,
        args: tuple[Node, ...] = (),
        attr: Hashable = None,
        loc: Location | None = None,
        hint: str | None = None,
    ) -> None:
        self.op = op
        self.width = width
        self.args = args
        self.attr: Any = attr  # its type follows from `op`, which a type checker cannot see
        self.loc = loc
        self.hint = hint

    def __repr__(self) -> str:
        attr = "" if self.attr is None else f" {self.attr}"
        return f"<{self.op.name.lower()}{attr}: {self.width} bits>"
