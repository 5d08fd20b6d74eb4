"""Small circuits that structural code instantiates. In the output they merge into their user."""

from __future__ import annotations

from collections.abc import Sequence
from typing import ClassVar

from hwdsl.ir.errors import RangeError
from hwdsl.lang.attributes import GivenAttributes, checked_attributes
from hwdsl.lang.bits import Bit, Bits, check_size
from hwdsl.lang.directions import Declared, In, Out, undirected
from hwdsl.lang.functions import clog2
from hwdsl.lang.io import IO
from hwdsl.lang.select import mux
from hwdsl.lang.value import convert
from hwdsl.sequential.generator import Generator2


class _Inlined(Generator2):
    _module_traits_: ClassVar[dict[str, object]] = {"inline": True}


class Wire(_Inlined):
    """A wire: `O` is `I`, and may be read before `I` is driven. `T(name="w")` makes one too."""

    def __init__(self, T: Declared, attributes: GivenAttributes = None) -> None:
        self._attributes_ = checked_attributes(attributes)
        self.io = IO(I=In(undirected(T)), O=Out(undirected(T)))
        self.io.O @= self.io.I


class Mux(_Inlined):
    """A multiplexer, with ports `I0`, `I1`, ..., `S` and `O`. Out of range, `O` is 0."""

    def __init__(self, height: int, T: Declared) -> None:
        if not check_size(height, "a mux's height"):
            raise RangeError("a mux needs one input or more")
        inputs = {f"I{index}": In(undirected(T)) for index in range(height)}
        Select = Bit if height == 2 else Bits[clog2(height)]
        self.io = IO(**inputs, S=In(Select), O=Out(undirected(T)))
        self.io.O @= mux([self.io[name] for name in inputs], self.io.S)


class LUT(_Inlined):
    """A lookup table: `O` is `contents[I]`, as logic. Out of range it is 0."""

    def __init__(self, T: Declared, contents: Sequence[object]) -> None:
        if not len(contents):
            raise RangeError("a LUT needs one entry or more")
        self.io = IO(I=In(Bits[clog2(len(contents))]), O=Out(undirected(T)))
        self.io.O @= mux([convert(each, undirected(T)) for each in contents], self.io.I)
