"""One design on many MPI ranks, each of which runs the same script.

channel.py    collective operations
world.py      the ranks: start-up, checked barriers, and failing together
mesh.py       `Mesh`, as users make it
call_loop.py  a native loop that makes the calls of each cycle
exchange.py   a halo update -> packed buffers and non-blocking messages
rank.py       one rank's native code, and reads from whichever rank has the value
cycles.py     stepping with plain clocks: an exchange in each cycle, or in every k
deltas.py     stepping with any other clocks: an exchange in each delta cycle
engine.py     starts the ranks, and checks that they all make the same calls
"""
