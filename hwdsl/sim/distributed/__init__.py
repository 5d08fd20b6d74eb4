"""The engine that runs one design on many MPI ranks, each of which runs the same script.

face.py    starts the ranks together, and checks that they go on asking for the same
rank.py    one rank's native code, and reading from whichever rank has the answer
cycles.py  time for a design with plain clocks: an exchange in each cycle, or in every k
rounds.py  time for any other design: an exchange in each round
"""

from .face import MeshEngine

__all__ = ["MeshEngine"]
