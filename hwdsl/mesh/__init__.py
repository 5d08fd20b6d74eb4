"""Spreads one design over a mesh of MPI ranks.

Partitioning knows nothing of MPI:

    placement.py  which rank owns each instance
    region.py     a rank's own cells, and those of other ranks that they read
    clocking.py   whether one exchange a cycle is enough; if not, the design round by round
    halo.py       which state goes to which neighbour
    part.py       a region -> the module that the rank compiles, and its halo updates
    forecast.py   loads, traffic and predicted speed

The lowering knows nothing of circuits:

    channel.py    collective operations
    world.py      the ranks: starting, meeting, and failing together
    exchange.py   a halo update -> packed buffers and non-blocking messages
    schedule.py   a native loop that makes the calls of each cycle
"""

from .forecast import Report, report
from .shape import Mesh

__all__ = ["Mesh", "Report", "report"]
