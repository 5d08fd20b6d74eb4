"""The base class of targets, and the objects that they make."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field
from typing import Any


@dataclass(frozen=True)
class Object:
    """A circuit as one target wrote it. Only `target`, a name, and `data` need be given.

    `features` are those that a CPU must have. `interface` tells a simulator how to call the code,
    as data that JSON can hold; an object without one is stored and never run.
    """

    target: str
    data: bytes = field(repr=False)
    _: KW_ONLY
    stage: str = ""
    triple: str = ""
    chip: str = ""
    features: tuple[str, ...] = field(default=(), repr=False)
    level: int = 0
    interface: Mapping[str, Any] | None = field(default=None, repr=False, hash=False)

    def __str__(self) -> str:
        details = filter(None, (self.triple, self.chip, self.stage, f"{len(self.data):,} bytes"))
        return f"{self.target} ({', '.join(details)})"


class Target(ABC):
    """Serializes circuits. Subclass it to put objects of your own into a `Binary`."""

    @abstractmethod
    def serialize(self, top: Any) -> Object:
        """Makes this target's object for the circuit that `to_binary` was given."""
