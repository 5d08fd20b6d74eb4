"""Errors for a wrong design. Each says what, where in the user's code, and the fix."""

from __future__ import annotations

from collections.abc import Iterable

from .location import Location, here


class HardwareError(Exception):
    """The base of all errors in a design or its use: `what` is wrong, `where`, and the `fix`."""

    def __init__(
        self, what: str, fix: str = "", where: Iterable[Location | None] | None = None
    ) -> None:
        self.what = what
        self.fix = fix
        self.where = (here(),) if where is None else tuple(place for place in where if place)
        super().__init__(what, fix, self.where)

    def __str__(self) -> str:
        places = dict.fromkeys(place.with_text for place in self.where)
        return "\n  ".join(filter(None, [self.what, *places, self.fix]))


class KindError(HardwareError, TypeError):
    """A value of the wrong type."""


class WidthError(KindError):
    """Two widths that must be equal are not."""


class RangeError(HardwareError, ValueError):
    """A number that does not fit its type, or an argument outside what is allowed."""


class BoundsError(HardwareError, IndexError):
    """A constant index or slice out of range."""


class UnknownNameError(HardwareError, AttributeError):
    """No such port, field, parameter or signal."""


class WiringError(HardwareError, ValueError):
    """A port that is undriven, driven twice, or driven from the wrong place."""


class LoopError(WiringError):
    """A bit that depends on itself with no register between."""


class ControlFlowError(HardwareError, TypeError):
    """Python control flow, or a side effect under it, that cannot become hardware."""


class UnboundError(HardwareError, UnboundLocalError):
    """A name or a return value that is missing on some path."""


class LimitError(HardwareError, ValueError):
    """A design past one of the stated limits of size or nesting."""


class UnsupportedError(HardwareError, NotImplementedError):
    """A valid design that the chosen back end or format cannot express."""


class SourceError(HardwareError, OSError, ValueError):
    """Source that cannot be read: a Python function's, Verilog, a file list or a rules file."""


class ToolError(RuntimeError):
    """An outside program or optional package is missing, or has failed."""


class PowerUpWarning(UserWarning):
    """With `power_up=False`, an output depends on state that no reset has set."""


class InternalError(Exception):
    """A fault in hwdsl itself, such as IR that does not verify."""


def suggestion(name: str, choices: Iterable[str]) -> str:
    """The fix for a misspelt name: the nearest choice, or else a list of them."""
    import difflib

    by_lower_case = {choice.lower(): choice for choice in choices}
    for nearest in difflib.get_close_matches(name.lower(), by_lower_case, n=1):
        return f"Did you mean {by_lower_case[nearest]!r}?"
    if not by_lower_case:
        return "There are none."
    listed = list(by_lower_case.values())
    return f"Choose from: {', '.join(listed[:20])}{', ...' if len(listed) > 20 else ''}"
