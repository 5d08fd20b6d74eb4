"""Runs the network on a mesh of ranks: mpiexec -n 4 python -m examples.mesh.run 2 2"""

import sys

import hwdsl as m
from examples.mesh.core import chatter
from examples.mesh.model import totals
from examples.mesh.network import Network


def main(shape: list[int], columns: int = 4, rows: int = 3, packets: int = 20) -> None:
    mesh = m.Mesh(*shape)
    with m.Simulator(Network(columns, rows, chatter(packets)), mesh=mesh) as sim:
        cycles = sim.run_until("done")
        for (x, y), total in totals(columns, rows, packets).items():
            sim.expect({f"tile_{x}_{y}.core.received": total})
        checksum = sim.peek("checksum")  # every rank must ask, though only one prints
    if mesh.rank == 0:
        print(f"{columns * rows * packets} packets in {cycles} cycles, checksum {checksum:08x}")


if __name__ == "__main__":
    main([int(side) for side in sys.argv[1:]] or [1])
