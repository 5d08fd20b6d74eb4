"""Python values as Verilog text."""

from __future__ import annotations

import math
import operator
import re
from collections.abc import Mapping

from hwdsl.ir import Location, Sized, here
from hwdsl.ir.errors import KindError, RangeError

ParameterValue = int | float | str


def parameter_values(
    parameters: Mapping[str, object] | None,
) -> tuple[tuple[str, ParameterValue], ...]:
    """The user's parameters as ints, floats and strings."""
    if not isinstance(parameters, Mapping | None):
        raise KindError(f"parameters must be a dict of names and values, not {parameters!r}")
    return tuple((name, _plain(name, value)) for name, value in (parameters or {}).items())


def check_identifier(name: object, where: Location) -> None:
    """object other name can be written, if need be as an escaped identifier."""
    if not isinstance(name, str) or not re.fullmatch("[!-~]+", name):
        fix = "A name has only printable ASCII characters, and no space."
        raise RangeError(f"{name!r} cannot be a name in Verilog", fix, [where])


def _plain(name: str, value: object) -> ParameterValue:
    check_identifier(name, here())
    if isinstance(value, str):
        if re.fullmatch(r"\d*'s?[bodh][\da-f_]+", value, re.IGNORECASE):
            what = f"the parameter {name} would be the text {value!r}, and not that number"
            raise KindError(
                what, "Give an int, such as 0xFF, or a constant, such as m.Bits[8](0xFF)."
            )
        return str(value)
    if isinstance(value, float) and math.isfinite(value):
        return float(value)
    if isinstance(value, Sized):
        return value
    if hasattr(value, "__index__"):
        return int(operator.index(value))
    raise KindError(f"parameter {name} is {value!r}", "Give an int, a finite float or a string.")


def literal(value: ParameterValue) -> str:
    if isinstance(value, str):
        plain = set(range(32, 127)) - set(b'"\\')
        return '"' + "".join(chr(c) if c in plain else f"\\{c:03o}" for c in value.encode()) + '"'
    sized = Sized.needed_for(value)
    return repr(value) if sized is None else sized.literal


def escaped(name: str) -> str:
    """An identifier that no keyword can be taken for."""
    return f"\\{name} "
