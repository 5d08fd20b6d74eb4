"""Common parts, written in the public language alone."""

from .arbiters import PriorityArbiter, RoundRobinArbiter, StreamArbiter
from .codes import from_gray, from_one_hot, lowest_one, priority_encode, to_gray, to_one_hot
from .counters import Counter, ShiftRegister
from .polynomials import CRC, LFSR
from .streams import PipelineStage, Queue, SkidBuffer
from .synchronizers import BitSynchronizer, PulseSynchronizer, ResetSynchronizer

__all__ = [
    "CRC",
    "LFSR",
    "BitSynchronizer",
    "Counter",
    "PipelineStage",
    "PriorityArbiter",
    "PulseSynchronizer",
    "Queue",
    "ResetSynchronizer",
    "RoundRobinArbiter",
    "ShiftRegister",
    "SkidBuffer",
    "StreamArbiter",
    "from_gray",
    "from_one_hot",
    "lowest_one",
    "priority_encode",
    "to_gray",
    "to_one_hot",
]
