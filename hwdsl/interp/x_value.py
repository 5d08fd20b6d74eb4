"""`XValue`: a value with X or Z bits, from a four-state simulator."""

from __future__ import annotations

from typing import NoReturn

from hwdsl.ir.errors import KindError


class XValue:
    """A value with X or Z bits. It equals nothing; `!=`, arithmetic and `bool` are errors.

    `digits` are its bits as text, the highest first. `&` and `>>` give an int of known bits.
    """

    __slots__ = ("digits",)

    def __init__(self, digits: str) -> None:
        self.digits = digits

    @classmethod
    def parse(cls, digits: str) -> int | XValue:
        """Binary digits, among which may be x and z."""
        return cls(digits) if digits.strip("01") else int(digits or "0", 2)

    def __repr__(self) -> str:
        if len(set(self.digits)) == 1:
            return self.digits[0].upper()
        return f"{len(self.digits)}'b{self.digits}"

    def __format__(self, style: str) -> str:
        return repr(self)

    def __eq__(self, other: object) -> bool:
        return False

    def __hash__(self) -> int:
        return id(self)

    def __and__(self, mask: int) -> int | XValue:
        places = reversed(range(len(self.digits)))
        kept = (
            each if mask >> at & 1 else "0" for at, each in zip(places, self.digits, strict=True)
        )
        return self.parse("".join(kept)[-mask.bit_length() if mask > 0 else 0 :])

    __rand__ = __and__

    def __rshift__(self, places: int) -> int | XValue:
        return self.parse(self.digits[: max(len(self.digits) - places, 0)])

    def _refuse(self, *other: object) -> NoReturn:
        raise KindError(
            f"this value is {self!r}, and so is no number, and neither true nor false",
            "Reset or drive the Verilog that it comes from, or read it only when it is valid.",
        )

    __bool__ = __int__ = __index__ = __float__ = __neg__ = __invert__ = __abs__ = _refuse
    __ne__ = __lt__ = __le__ = __gt__ = __ge__ = _refuse
    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __mod__ = __floordiv__ = _refuse
    __or__ = __ror__ = __xor__ = __rxor__ = __lshift__ = _refuse


Reading = int | XValue  # one leaf of one lane, unsigned
