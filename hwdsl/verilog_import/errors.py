"""Errors for Verilog that is missing, wrong, or beyond what can be imported."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from hwdsl.ir import Foreign, Location
from hwdsl.ir.errors import HardwareError, UnsupportedError

# The message of the assertions that only a proof checks.
BROKEN_QUALIFIER = "no arm of a unique or priority statement matches, or several of a unique one do"
_DEFINE = ' To leave out code that is marked as for simulation only, pass defines={"SYNTHESIS": 1}.'


class MissingFileError(HardwareError, FileNotFoundError):
    """A file or folder that the user named is not there."""


def race(name: str, where: Location | None) -> UnsupportedError:
    what = f"a blocking assignment of {name} that races with a read of it"
    return refusal(what, where, fix="Assign it with <=.")


def refusal(what: str, *where: Location | None, fix: str = "") -> UnsupportedError:
    """The error for valid Verilog that only a Verilog simulator can run."""
    return UnsupportedError(
        f"cannot import {what}",
        f"{fix}\n" * bool(fix) + 'Simulate with backend="icarus" or backend="verilator".' + _DEFINE,
        where if any(where) else None,
    )


@contextmanager
def advice_for(foreign: Foreign | None) -> Iterator[None]:
    """Keeps a refusal from advising a macro that the module has."""
    try:
        yield
    except UnsupportedError as error:
        if not (foreign and "SYNTHESIS" in dict(foreign.defines) and _DEFINE in error.fix):
            raise
        raise UnsupportedError(error.what, error.fix.replace(_DEFINE, ""), error.where) from None
