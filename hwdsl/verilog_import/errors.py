"""Errors for Verilog that is missing, wrong, or beyond what can be imported."""

from __future__ import annotations

from hwdsl.ir import Location
from hwdsl.ir.errors import HardwareError, UnsupportedError

# The message of the assertions that only a proof checks.
BROKEN_QUALIFIER = "no arm of a unique or priority statement matches, or several of a unique one do"


class MissingFileError(HardwareError, FileNotFoundError):
    """A file or folder that the user named is not there."""


def race(name: str, where: Location | None) -> UnsupportedError:
    what = f"a blocking assignment of {name} that races with a read of it"
    return refusal(what, where, fix="Assign it with <=.")


def refusal(what: str, *where: Location | None, fix: str = "") -> UnsupportedError:
    """The error for valid Verilog that only a Verilog simulator can run."""
    return UnsupportedError(
        f"cannot import {what}",
        f"{fix}\n"
        * bool(fix)
        + 'Simulate with backend="icarus" or backend="verilator". To leave out code that is marked '
        'as for simulation only, pass defines={"SYNTHESIS": 1}.',
        where if any(where) else None,
    )
