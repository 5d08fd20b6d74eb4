"""Buffers between a ready/valid stream `I` and another, `O`. Each takes a word in every cycle."""

import hwdsl as m
from hwdsl.lang.directions import Declared

from .checks import ResetType


def _ports(T: Declared) -> m.IO:
    return m.IO(I=m.Consumer(m.ReadyValid[T]), O=m.Producer(m.ReadyValid[T]))


class Queue(m.Generator2):
    """`m.FIFO` on streams, with no logic from any input to any output.

    For that reason a depth of 1 passes a word only in every other cycle.
    """

    def __init__(self, T: Declared, depth: int, reset_type: ResetType = m.Reset) -> None:
        self.io = io = _ports(T)
        self.fifo = m.FIFO(T, depth, reset_type=reset_type)()
        data, full, empty = self.fifo(io.I.data, io.I.valid, io.O.ready)
        io.I.ready @= ~full
        io.O.valid @= ~empty
        io.O.data @= data


class _OneWord(m.Generator2):
    full: m.Register[m.Bit]

    def __init__(self, T: Declared, reset_type: ResetType = m.Reset) -> None:
        self.io = _ports(T)
        self.full = m.Register(m.Bit, reset_type=reset_type)()
        self.word = m.Register(T, reset_type=None)()


class PipelineStage(_OneWord):
    """Puts registers in `valid` and `data`, so a word takes a cycle. `ready` passes through."""

    def __call__(self) -> None:
        source, sink = self.io.I, self.io.O
        sink.valid @= self.full
        sink.data @= self.word
        ready = sink.ready or not self.full
        source.ready @= ready
        if ready:
            self.full, self.word = source.valid, source.data


class SkidBuffer(_OneWord):
    """Puts a register in `ready`. Words pass straight through, but for one that meets a stall."""

    def __call__(self) -> None:
        source, sink = self.io.I, self.io.O
        source.ready @= not self.full
        if not self.full:
            self.word = source.data
        valid = self.full or source.valid
        sink.valid @= valid
        sink.data @= self.word
        self.full = valid and not sink.ready
