"""How many ranks there are, and how a design is to be placed on them."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable
from typing import Any

from hwdsl.ir.errors import KindError, LimitError, RangeError

PlaceFunction = Callable[[str], int | tuple[int, ...] | None]
DEEPEST_HALO = 1024
MOST_RANKS = 65_536


class Grid:
    """The shape of a mesh, its placement function and its halo depth. `Mesh` adds MPI."""

    def __init__(self, *shape: int, place: PlaceFunction | None = None, halo: int = 1) -> None:
        if not shape:
            raise KindError("a mesh needs a shape", "Write Mesh(4), or Mesh(2, 2).")
        if place is not None and not callable(place):
            raise KindError(f"place must be a function of a path, not {place!r}")
        self.shape = tuple(_count(side, "a side of a mesh") for side in shape)
        self.place = place
        self.halo = _count(halo, "halo")
        if self.halo > DEEPEST_HALO:
            raise LimitError(f"halo must be at most {DEEPEST_HALO:,}, not {self.halo:,}")
        if self.size > MOST_RANKS:
            raise LimitError(f"a mesh has at most {MOST_RANKS:,} ranks, not {self.size:,}")

    @property
    def size(self) -> int:
        """The number of ranks."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        halo = [f"halo={self.halo}"] if self.halo > 1 else []
        return f"Mesh({', '.join([*map(str, self.shape), *halo])})"


def chosen_rank(mesh: Grid, path: str) -> int | None:
    """Where the user's function puts a path."""
    answer: Any = mesh.place(path) if mesh.place else None
    if answer is None:
        return None
    is_point = isinstance(answer, tuple | list)
    point, sides = (answer, mesh.shape) if is_point else ([answer], (mesh.size,))
    mend = f"Give a rank below {mesh.size}, coordinates within {mesh.shape}, or None."
    if len(point) != len(sides) or not all(hasattr(each, "__index__") for each in point):
        raise KindError(f"place({path!r}) gave {answer!r}", mend)
    rank = 0
    for coordinate, side in zip(map(operator.index, point), sides, strict=True):
        if not 0 <= coordinate < side:
            raise RangeError(f"place({path!r}) gave {answer!r}, which is outside {mesh}", mend)
        rank = rank * side + coordinate
    return rank


def _count(value: object, name: str) -> int:
    if not hasattr(value, "__index__"):
        raise KindError(f"{name} must be an int, not {value!r}")
    if operator.index(value) < 1:
        raise RangeError(f"{name} must be at least 1, not {value}")
    return operator.index(value)
