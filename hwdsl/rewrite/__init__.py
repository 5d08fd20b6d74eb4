"""Source to source: makes every branch, exit, store and call of a function explicit.

Nothing here knows about hardware. The rewritten function hands each such step to an object that it
calls `_hw_`, which `combinational/frame.py` supplies.
"""
