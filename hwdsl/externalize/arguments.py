"""What a rule's functions are given: the arguments of the generator whose instance is swapped."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from hwdsl import ir
from hwdsl.ir.errors import UnknownNameError, suggestion


class Arguments:
    """Each argument as an attribute, defaults included: `c.depth`."""

    def __init__(self, module: ir.Module, values: Mapping[str, Any]) -> None:
        self._module = module
        self._values = values

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        if name not in self._values:
            what = f"{self!r} has no argument {name!r}"
            raise UnknownNameError(what, suggestion(name, self._values))
        return self._values[name]

    def __repr__(self) -> str:
        origin = self._module.origin
        name = generator_name(origin.generator) if origin else self._module.name
        shown = (f"{key}={shown_value(value)}" for key, value in self._values.items())
        return f"{name}({', '.join(shown)})" if self._values else name


def generator_name(generator: object) -> str:
    return str(getattr(generator, "__name__", None) or getattr(generator, "name", generator))


def shown_value(value: object) -> str:
    """Short, and the same in every run: never an address."""
    text = repr(value)
    if len(text) <= 40 and " at 0x" not in text:
        return text
    return str(getattr(value, "__name__", None) or f"<{type(value).__name__}>")
