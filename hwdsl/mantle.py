"""The counter of magma's library, with its ports. `hwdsl.lib` has the other parts."""

from typing import TYPE_CHECKING

from hwdsl.lang.bits import Bit, Clock, Enable, UInt, check_size
from hwdsl.lang.directions import In, Out
from hwdsl.lang.functions import clog2
from hwdsl.lang.io import IO
from hwdsl.lang.magma_names import IN_MANTLE, missing_from
from hwdsl.lang.scope import STANDARD_PORTS, ResetType, check_reset_type
from hwdsl.sequential.generator import Generator2
from hwdsl.sequential.register import Register

from .ir.errors import RangeError

__all__ = ["Counter"]


class Counter(Generator2):
    """`O` counts from 0 to `n - 1`, and round again. `COUT` marks the cycle that takes it to 0."""

    def __init__(
        self, n: int, has_enable: bool = False, has_cout: bool = False, reset_type: ResetType = None
    ) -> None:
        if not check_size(n, "a counter's modulus"):
            raise RangeError("a counter needs a modulus of 1 or more")
        check_reset_type(reset_type)
        Count: type[UInt] = UInt[max(1, clog2(n))]
        controls = (Clock, reset_type, Enable if has_enable else None)
        self.io = IO(O=Out(Count), **({"COUT": Out(Bit)} if has_cout else {}))
        self.io += IO(**{STANDARD_PORTS[T]: In(T) for T in controls if T})
        count = Register(Count, has_enable=has_enable, reset_type=reset_type)(name="count")
        is_last = count.O == n - 1
        count.I @= count.O + 1 if n == 1 << Count.N else is_last.ite(0, count.O + 1)
        self.io.O @= count.O
        if has_cout:
            self.io.COUT @= is_last & self.io.CE if has_enable else is_last


if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        raise missing_from(__name__, name, IN_MANTLE)
