"""Many copies of one design, side by side.

Lanes are grouped in *tiles*, whose states follow one another. Within a tile of T lanes, the slot
that one design has at `offset` starts at `offset * T`, and holds the lanes' values in a row.

    vectors.py  the lowering for CPUs: a vector is a tile
    threads.py  the lowering for GPUs: a thread is a lane, and a warp a tile
    job.py      the loop around the entries, which both run
"""
