"""Clock domain crossing (CDC): synchronizers for a level, a pulse and a reset.

Their registers take a reset only if asked: that of the circuit around them may belong to another
domain.
"""

import hwdsl as m
from hwdsl.lang.attributes import SYNCHRONIZER
from hwdsl.lang.scope import STANDARD_PORTS, check_reset_type

from .checks import ResetType, int_argument


def _chain(stages: int, init: object, reset_type: ResetType = None) -> list[m.Bit]:
    Stage = m.Register(m.Bit, init, reset_type, attributes=SYNCHRONIZER)
    return [Stage() for _ in range(int_argument("stages", stages, least=2))]


def _through(chain: list[m.Bit], level: m.Bit) -> m.Bit:
    for stage in chain:
        level = stage(level)
    return level


class BitSynchronizer(m.Generator2):
    """`O` follows `I`, `stages` edges of `CLK` later. Drive `I` from a register or a pin."""

    def __init__(
        self, stages: int = 2, init: int | None = None, reset_type: ResetType = None
    ) -> None:
        self.io = m.IO(I=m.In(m.Bit), O=m.Out(m.Bit))
        self.stages = _chain(stages, init, reset_type)
        self.io.O @= _through(self.stages, self.io.I)


class PulseSynchronizer(m.Generator2):
    """Each cycle of `ICLK` with `I` high gives one cycle of `OCLK` with `O` high.

    Pulses must start at least two periods of `OCLK` apart. A lost one fails the simulation. With a
    `reset_type` there are two resets, such as `IRESET` and `ORESET`: assert both together.
    """

    def __init__(self, stages: int = 2, reset_type: ResetType = None) -> None:
        check_reset_type(reset_type)
        self.io = io = m.IO(I=m.In(m.Bit), O=m.Out(m.Bit), ICLK=m.In(m.Clock), OCLK=m.In(m.Clock))
        sender, receiver = {"CLK": io.ICLK}, {"CLK": io.OCLK}
        if reset_type:
            reset = STANDARD_PORTS[reset_type]
            self.io += m.IO(**{side + reset: m.In(reset_type) for side in "IO"})
            sender[reset], receiver[reset] = self.io["I" + reset], self.io["O" + reset]
        self.toggle = m.Register(m.Bit, reset_type=reset_type)()
        self.synchronizer = BitSynchronizer(stages, reset_type=reset_type)()
        self.seen = m.Register(m.Bit, reset_type=reset_type)()
        self.toggle(self.toggle.O ^ io.I, **sender)
        level = self.synchronizer(self.toggle.O, **receiver)
        io.O @= level ^ self.seen(level, **receiver)
        self.monitor = PulseMonitor()()
        self.monitor(I=io.I, ICLK=io.ICLK, OCLK=io.OCLK)


class PulseMonitor(m.Generator2):
    """Counts pulses, for simulation only."""

    _is_monitor_ = True

    def __init__(self) -> None:
        self.io = io = m.IO(I=m.In(m.Bit), ICLK=m.In(m.Clock), OCLK=m.In(m.Clock))
        self.sent = m.Register(m.UInt[32], reset_type=None)()
        self.sent(self.sent.O + m.uint(io.I, 32), CLK=io.ICLK)
        self.arrivals = PulseArrivals()()
        self.arrivals(self.sent.O, CLK=io.OCLK)


class PulseArrivals(m.Generator2):
    """Asserts at most one pulse between edges of this clock: two would cancel out."""

    _is_monitor_ = True

    def __init__(self) -> None:
        self.io = m.IO(sent=m.In(m.UInt[32]))
        self.seen = m.Register(m.UInt[32], reset_type=None)()

    def __call__(self, sent: m.UInt) -> None:
        assert sent - self.seen <= 1, "a PulseSynchronizer lost pulses: space them further apart"
        self.seen = sent


class ResetSynchronizer(m.Generator2):
    """`O` is active as soon as `I` is, and until `stages` edges of `CLK` after; at power-up too.

    `I` is an asynchronous reset of `input_type`. `O` is a reset of any type, by default the same.
    """

    def __init__(
        self,
        stages: int = 2,
        input_type: type[m.AsyncReset | m.AsyncResetN] = m.AsyncReset,
        output_type: ResetType = None,
    ) -> None:
        if input_type not in (m.AsyncReset, m.AsyncResetN):
            raise m.KindError(f"input_type is m.AsyncReset or m.AsyncResetN, not {input_type!r}")
        output_type = output_type or input_type
        if output_type not in (m.Reset, m.ResetN, m.AsyncReset, m.AsyncResetN):
            raise m.KindError(f"output_type must be a type of reset, not {output_type!r}")
        self.io = m.IO(I=m.In(input_type), O=m.Out(output_type))
        active = int(output_type in (m.Reset, m.AsyncReset))
        # Their resets go to `I`, as the only input of that type.
        self.stages = _chain(stages, active, input_type)
        self.io.O @= output_type(_through(self.stages, m.Bit(1 - active)))
