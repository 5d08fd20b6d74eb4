"""Arbiters: of several requests, they grant one."""

import hwdsl as m
from hwdsl.lang.directions import Declared

from .checks import ResetType, int_argument
from .codes import from_one_hot, lowest_one


class PriorityArbiter(m.Generator2):
    """`grants` has the lowest of `requests`, in the same cycle."""

    def __init__(self, n: int) -> None:
        Set: type[m.Bits] = m.Bits[int_argument("n", n)]
        self.io = m.IO(requests=m.In(Set), grants=m.Out(Set))

    def __call__(self, requests: m.Bits) -> m.Bits:
        return lowest_one(requests)


class RoundRobinArbiter(m.Generator2):
    """`grants` has the first of `requests` after the last that was served, in the same cycle.

    A grant counts as served in a cycle where `taken` is high. Until then it keeps first place.
    """

    def __init__(self, n: int, reset_type: ResetType = m.Reset) -> None:
        Set: type[m.Bits] = m.Bits[int_argument("n", n)]
        self.io = m.IO(requests=m.In(Set), taken=m.In(m.Bit), grants=m.Out(Set))
        self.favoured = m.Register(Set, reset_type=reset_type)()

    def __call__(self, requests: m.Bits, taken: m.Bit) -> m.Bits:
        grants = lowest_one((requests & self.favoured) or requests)
        if requests:
            from_granted_up = -m.uint(grants)
            self.favoured = from_granted_up << 1 if taken else from_granted_up
        return grants


class StreamArbiter(m.Generator2):
    """Merges the `n` streams `I` into `O`, in turn or by priority; `chosen` is the word's source.

    A word on offer at `O` stays there until it is taken, whatever other input becomes valid.
    """

    offered: m.Register[m.Bits]

    def __init__(
        self, T: Declared, n: int, round_robin: bool = True, reset_type: ResetType = m.Reset
    ) -> None:
        n = int_argument("n", n)
        self.io = m.IO(
            I=m.Array[n, m.Consumer(m.ReadyValid[T])],
            O=m.Producer(m.ReadyValid[T]),
            chosen=m.Out(m.UInt[m.clog2(n)]),
        )
        self.round_robin = round_robin
        if round_robin:
            self.arbiter = RoundRobinArbiter(n, reset_type)()
        else:
            self.offered = m.Register(m.Bits[n], reset_type=reset_type)()

    def __call__(self) -> None:
        sources, sink = self.io.I, self.io.O
        requests = m.concat(*(source.valid for source in sources))
        if self.round_robin:
            grants = self.arbiter(requests, sink.ready)
        else:
            grants = (requests & self.offered) or lowest_one(requests)
            self.offered = 0 if sink.ready else grants
        chosen = from_one_hot(grants)
        self.io.chosen @= chosen
        sink.valid @= requests != 0
        sink.data @= m.mux([source.data for source in sources], chosen)
        for source, granted in zip(sources, grants, strict=True):
            source.ready @= granted and sink.ready
