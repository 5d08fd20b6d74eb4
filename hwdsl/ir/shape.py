"""How flat bits look to the user. Shapes never change what a circuit computes.

Simulators use them to take and give Python values, and back ends to choose names. They are plain
data, so that a stored design can describe its ports with no source at hand.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal


class Kind(StrEnum):
    """The family of a scalar's type."""

    BIT = "Bit"
    BITS = "Bits"
    UINT = "UInt"
    SINT = "SInt"
    ENUM = "Enum"
    CLOCK = "Clock"
    ENABLE = "Enable"
    RESET = "Reset"
    RESETN = "ResetN"
    ASYNCRESET = "AsyncReset"
    ASYNCRESETN = "AsyncResetN"


RESET_KINDS = frozenset({Kind.RESET, Kind.RESETN, Kind.ASYNCRESET, Kind.ASYNCRESETN})
ACTIVE_LOW_KINDS = frozenset({Kind.RESETN, Kind.ASYNCRESETN})
ASYNC_KINDS = frozenset({Kind.ASYNCRESET, Kind.ASYNCRESETN})


@dataclass(frozen=True, slots=True)
class Scalar:
    """One bit vector. An enum also has its class's name and its members.

    Fixed point is a UINT or an SINT whose low `fraction` bits lie below the point.
    """

    width: int
    kind: Kind = Kind.BITS
    enum_name: str = ""
    members: tuple[tuple[str, int], ...] = ()
    fraction: int | None = None

    def __str__(self) -> str:
        if self.fraction is not None:
            family = "SFixed" if self.kind is Kind.SINT else "UFixed"
            return f"{family}[{self.width - self.fraction}, {self.fraction}]"
        if self.kind in (Kind.BITS, Kind.UINT, Kind.SINT):
            return f"{self.kind}[{self.width}]"
        return self.enum_name or str(self.kind)


@dataclass(frozen=True, slots=True)
class Aggregate:
    """Fields, the first in the low bits. Those of arrays and tuples are named "0", "1", ..."""

    kind: Literal["array", "tuple", "product"]
    fields: tuple[tuple[str, Shape], ...]
    suffixes: tuple[str, ...] = ()  # what each field adds to a flat name, if not `_` and its own

    def flat_fields(self, name: str) -> Iterator[tuple[str, str, Shape]]:
        """Each field's own name, its flat name in an aggregate called `name`, and its shape."""
        for index, (key, field) in enumerate(self.fields):
            yield key, name + self.suffixes[index] if self.suffixes else f"{name}_{key}", field

    @property
    def width(self) -> int:
        return sum(field.width for _, field in self.fields)


Shape = Scalar | Aggregate


def leaves(name: str, shape: Shape) -> Iterator[tuple[str, Scalar]]:
    """A shape's scalars in order, under their flat names: `p_x`, `arr_0`."""
    if isinstance(shape, Scalar):
        yield name, shape
    else:
        for _, flat_name, field in shape.flat_fields(name):
            yield from leaves(flat_name, field)


def dotted_leaves(name: str, shape: Shape) -> Iterator[tuple[str, Scalar]]:
    """The same, under the names that Python gives them: `p.x`, `arr[0]`."""
    if isinstance(shape, Scalar):
        yield name, shape
    else:
        for key, field in shape.fields:
            inner = f"{name}.{key}" if shape.kind == "product" else f"{name}[{key}]"
            yield from dotted_leaves(inner, field)
