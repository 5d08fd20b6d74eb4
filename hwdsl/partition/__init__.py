"""Partitions a design among ranks: IR to IR, with no MPI.

grid.py       the number of ranks, and the user's placement
placement.py  which rank owns each instance
subdomain.py  a rank's own cells, and those of other ranks that they read
deltas.py     rewrites a design whose ranks must exchange state in each delta cycle
halo.py       which state goes to which neighbour
part.py       a subdomain -> the module that the rank compiles, and its halo updates
"""
