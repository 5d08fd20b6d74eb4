"""Simulation events: failed assertions, printed lines, and oscillation."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from hwdsl.ir import Location, signed
from hwdsl.ir.errors import HardwareError


@dataclass(frozen=True, slots=True)
class Failure:
    """An assertion that did not hold. `path` is its instance's, and empty at the top."""

    message: str
    path: str = ""
    loc: Location | None = None
    lane: int | None = None
    is_x: bool = False  # whether its condition was X, and not 0


@dataclass(frozen=True, slots=True)
class Printed:
    """A line of a Display cell, without its newline."""

    text: str
    lane: int | None = None


Event = Failure | Printed


class OscillationError(HardwareError, RuntimeError):
    """Registers that go on clocking or resetting one another, so that time cannot advance."""

    @classmethod
    def among(cls, registers: Iterable[tuple[str, Location | None]] = ()) -> OscillationError:
        """The error for these names and lines; an engine that cannot tell gives none."""
        places = dict(sorted(dict(registers).items())[:8])
        names = f": {', '.join(places)} would change for ever" if places else ""
        return cls(
            f"the design oscillates{names}",
            "A clock or an asynchronous reset depends on a register that it drives: cut that loop.",
            [loc for loc in places.values() if loc] or None,
        )


def format_value(value: int, width: int, style: str) -> str:
    """An unsigned value as a Display cell prints it."""
    if style == "c":
        return chr(value & 0xFF)
    return str(signed(value, width)) if style == "s" else format(value, style)


def format_line(texts: Iterable[str], values: Iterable[str]) -> str:
    """The texts of a Display cell, with its formatted values between them."""
    return "".join(text + value for text, value in zip(texts, [*values, ""], strict=True))
