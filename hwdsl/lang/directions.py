"""Directions. They belong to ports and to fields, never to values."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from hwdsl.ir import Direction

from .value import Value, check_type, unaliased


@dataclass(frozen=True)
class Directed:
    """A type with one direction for all its leaves or, if `direction` is None, flipped."""

    T: type[Value]
    direction: Direction | None

    def __repr__(self) -> str:
        return f"{_NAMES[self.direction]}({self.T!r})"

    def __getitem__(self, size: object) -> Directed:
        return Directed(self.T[size], self.direction)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.T, name)

    def __len__(self) -> int:
        return len(self.T)

    def __bool__(self) -> bool:
        return True


Declared = type[Value] | Directed
_NAMES = {Direction.INPUT: "In", Direction.OUTPUT: "Out", Direction.INOUT: "InOut", None: "Flip"}
_OPPOSITE = {Direction.INPUT: Direction.OUTPUT, Direction.OUTPUT: Direction.INPUT}


def undirected(declared: object) -> type[Value]:
    """The complete type under a declaration."""
    declared = unaliased(declared)
    return check_type(declared.T if isinstance(declared, Directed) else declared)


def _with_direction(declared: object, direction: Direction) -> Directed:
    declared = unaliased(declared)
    T = declared.T if isinstance(declared, Directed) else declared
    return Directed(T if isinstance(T, type) and issubclass(T, Value) else check_type(T), direction)


def In(T: Declared) -> Directed:
    """An input port of type `T`: `IO(a=In(UInt[8]))`. Every field of `T` becomes an input."""
    return _with_direction(T, Direction.INPUT)


def Out(T: Declared) -> Directed:
    """An output port of type `T`: `IO(y=Out(Bit))`. The circuit drives it, as in `io.y @= x`."""
    return _with_direction(T, Direction.OUTPUT)


def InOut(T: Declared) -> Directed:
    """A pin: `tristate` drives and reads it, or it is wired to an inout port of an instance."""
    return _with_direction(T, Direction.INOUT)


def Flip(T: Declared) -> Declared:
    """`T` with its inputs as outputs and its outputs as inputs."""
    if not isinstance(T, Directed):
        return Directed(check_type(T), None)
    return Directed(T.T, opposite(T.direction)) if T.direction else T.T


def opposite(direction: Direction) -> Direction:
    return _OPPOSITE.get(direction, direction)


def leaf_directions(declared: Declared) -> list[Direction | None]:
    """The direction of each leaf in order; None where nothing gives it one."""
    T = undirected(declared)
    if isinstance(declared, Directed):
        if declared.direction:
            return [declared.direction for _ in T._leaf_types()]
        return [each and opposite(each) for each in leaf_directions(T)]
    fields: dict[str, Declared] | None = getattr(T, "_declared", None)
    if fields is None:
        return [None]
    return [each for field in fields.values() for each in leaf_directions(field)]
