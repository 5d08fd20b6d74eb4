"""`ClockGate`: a latch and an AND, so that the gated clock never has a glitch."""

from __future__ import annotations

from typing import ClassVar

from hwdsl.ir import Op
from hwdsl.lang.bits import Bit, Clock
from hwdsl.lang.directions import In, Out
from hwdsl.lang.io import IO
from hwdsl.lang.netlist import netlist_for
from hwdsl.sequential.generator import Generator2


class ClockGate(Generator2):
    """A clock gate: `E | TE` is latched while the clock `I` is low, and lets a pulse reach `O`."""

    _port_defaults_: ClassVar[dict[str, object]] = {"TE": 0}
    # A gate that is not called gives no pulse.
    _module_traits_: ClassVar[dict[str, object]] = {"hold_inputs": ("E",)}

    def __init__(self) -> None:
        self.io = io = IO(I=In(Clock), E=In(Bit), TE=In(Bit), O=Out(Clock))
        build = netlist_for(io.I)
        operands = (build.node_of(~io.I), build.node_of(io.E | io.TE))
        self.enabled = Bit._wrap(build.make(Op.LATCH, 1, operands), build)
        io.O @= io.I & self.enabled
