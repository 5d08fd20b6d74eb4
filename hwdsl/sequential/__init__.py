"""State: registers, memories, FIFOs, clock gates and `sequential2`."""

from .clock_gate import ClockGate
from .decorator import sequential2
from .fifo import FIFO, AsyncFIFO
from .memory import Memory, MultiportMemory
from .register import Register
from .single_port import SinglePortMemory

__all__ = [
    "FIFO",
    "AsyncFIFO",
    "ClockGate",
    "Memory",
    "MultiportMemory",
    "Register",
    "SinglePortMemory",
    "sequential2",
]
