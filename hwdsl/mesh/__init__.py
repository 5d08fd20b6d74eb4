"""`Mesh` spreads a simulation over MPI ranks, and `report` predicts what that would gain."""

from hwdsl.sim.engines.mpi.mesh import Mesh

from .forecast import Report, report

__all__ = ["Mesh", "Report", "report"]
