"""`Mesh`: a grid of ranks, tied to the MPI job that this process is in."""

from __future__ import annotations

from hwdsl.partition.grid import Grid, PlaceFunction

from .world import is_launched, world


class Mesh(Grid):
    """A grid of MPI ranks, numbered row by row: `Mesh(2, 3)` is six.

    `place` takes the path of an instance, register or memory, and gives a rank, its coordinates,
    or None to be asked about what is inside. Without it, placement is automatic. With `halo=k`,
    ranks recompute enough of their neighbours to exchange state only once in k cycles.
    """

    def __init__(self, *shape: int, place: PlaceFunction | None = None, halo: int = 1) -> None:
        super().__init__(*shape, place=place, halo=halo)
        if is_launched():
            world()  # from here on, an error on one rank ends them all

    @property
    def rank(self) -> int:
        """Which rank this process is; 0 outside `mpiexec`."""
        return world().rank
