"""A counter and a shift register."""

import hwdsl as m
from hwdsl.lang.directions import Declared

from .checks import ResetType, int_argument


class Counter(m.Generator2):
    """Counts from 0 to `modulus - 1`, and round again, in the cycles where `en` is high.

    `wraps` marks the cycle that takes it back to 0. `clear` takes it to 0 whatever `en` is.
    """

    value: m.Register[m.UInt]

    def __init__(self, modulus: int, init: int = 0, reset_type: ResetType = m.Reset) -> None:
        self.last = int_argument("modulus", modulus) - 1
        if int_argument("init", init, least=0) > self.last:
            raise m.RangeError(f"init is {init}, and this counter goes only to {self.last}")
        Count: type[m.UInt] = m.UInt[m.clog2(modulus)]
        self.io = m.IO(en=m.In(m.Bit), clear=m.In(m.Bit), count=m.Out(Count), wraps=m.Out(m.Bit))
        self.value = m.Register(Count, init, reset_type)()
        self.wraps_by_itself = self.last + 1 == 2**Count.N

    def __call__(self, en: m.Bit, clear: m.Bit | int = 0) -> tuple[m.UInt, m.Bit]:
        wraps = en and self.value == self.last
        if clear or (wraps and not self.wraps_by_itself):
            self.value = 0
        elif en and self.last:
            self.value += 1
        return self.value.prev(), wraps


class ShiftRegister(m.Generator2):
    """`O` is `I`, `length` shifts later. `taps` shows every stage, the newest first."""

    def __init__(
        self, T: Declared, length: int, init: object = None, reset_type: ResetType = None
    ) -> None:
        length = int_argument("length", length, least=0)
        self.io = m.IO(I=m.In(T), en=m.In(m.Bit), O=m.Out(T), taps=m.Out(m.Array[length, T]))
        self.stages = [m.Register(T, init, reset_type)() for _ in range(length)]
        self.io.taps @= [stage.O for stage in self.stages]

    def __call__(self, I: m.Type, en: m.Bit) -> m.Type:
        values = [I, *(stage.O for stage in self.stages)]
        if en:
            for index in range(len(self.stages)):
                self.stages[index] = values[index]
        return values[-1]
