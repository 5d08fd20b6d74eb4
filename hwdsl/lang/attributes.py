"""Attributes for synthesis tools, as users give them."""

from __future__ import annotations

import re
from collections.abc import Mapping

from hwdsl.ir.errors import KindError
from hwdsl.ir.module import Attributes

GivenAttributes = Mapping[str, int | str] | None

# They keep a synchroniser's stages as flip-flops, side by side: not retimed, and no shift register.
SYNCHRONIZER: Mapping[str, int | str] = {
    "ASYNC_REG": "TRUE",  # Vivado
    "SHREG_EXTRACT": "NO",
    "altera_attribute": "-name SYNCHRONIZER_IDENTIFICATION FORCED",  # Quartus
    "syn_preserve": 1,  # Synplify
    "keep": 1,  # Yosys
}


def checked_attributes(given: object) -> Attributes:
    """True and False become 1 and 0."""
    if given is None:
        return ()
    fix = 'Write: attributes={"keep": True, "ram_style": "block"}'
    if not isinstance(given, Mapping):
        raise KindError(f"attributes must be a dict, not {given!r}", fix)
    for name, value in given.items():
        if not (isinstance(name, str) and re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII)):
            raise KindError(f"{name!r} cannot name an attribute", "Use letters, digits and _.")
        if not isinstance(value, int | str):
            raise KindError(f"the attribute {name} must be an int or a string, not {value!r}", fix)
    return tuple((name, v if isinstance(v, str) else int(v)) for name, v in given.items())
