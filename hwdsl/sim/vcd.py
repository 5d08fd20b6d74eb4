"""Writes a VCD file of every port and named signal, a scope for each instance."""

from __future__ import annotations

import math
import os
import re
import weakref
from pathlib import Path
from typing import IO, Any

from vcd import VCDWriter
from vcd.writer import Variable

from hwdsl.interp.values import decode, show
from hwdsl.interp.x_value import Reading, XValue
from hwdsl.ir import Scalar

from .engine import Engine
from .names import Names, Reader
from .times import Time

_WIDEST_REAL = 48  # a real is written with 16 digits, which must tell every step apart


class VcdTrace:
    """`time` is in picoseconds, rounded when written. The file is complete after each `flush`."""

    def __init__(self, path: str | os.PathLike[str], engine: Engine, lane: int) -> None:
        names = Names(engine)
        self.time: Time = 0
        self._engine, self._lane = engine, lane
        self._reader = Reader([*names.ports, *names.signals()])
        self._last: list[Reading | None] = [None] * len(self._reader.leaves)
        target = Path(path if engine.has_output else os.devnull)
        target.parent.mkdir(parents=True, exist_ok=True)
        file = target.open("w", encoding="ascii", newline="\n")
        self._writer = VCDWriter(file, timescale="1 ps", date="", version="hwdsl")
        self.close = weakref.finalize(self, _close, self._writer, file)
        self._variables: list[Variable[Any] | None] = []
        taken: set[tuple[str, ...]] = set()
        for leaf in self._reader.leaves:
            assert isinstance(leaf.shape, Scalar)
            # Elements get Verilog's flat names, since viewers read `a[3]` as a bit select.
            *scope, name = map(_identifier, [names.design, *leaf.name.split(".")])
            while (*scope, name) in taken:
                name += "_"
            taken.add((*scope, name))
            kind, size = _declared(leaf.shape)
            self._variables.append(
                self._writer.register_var(scope, name, kind, size) if size else None
            )
        self.record()
        self.flush()

    def record(self) -> None:
        """Writes what has changed, at the present time."""
        found = self._reader.read_lane(self._engine, self._lane)
        # An X refuses `!=`.
        for index in [at for at, old in enumerate(self._last) if not old == found[at]]:
            shape, bits = self._reader.leaves[index].shape, found[index]
            if isinstance(shape, Scalar) and (variable := self._variables[index]):
                self._writer.change(variable, round(self.time), _written(shape, bits))
        self._last = list(found)

    def flush(self) -> None:
        self._writer.flush(round(self.time))


def _declared(shape: Scalar) -> tuple[str, int]:
    """The kind and size of a variable. Fixed point is a real, which a viewer can plot."""
    if shape.fraction is not None and shape.width <= _WIDEST_REAL:
        return "real", 64
    return ("string", 1) if shape.members or shape.fraction is not None else ("wire", shape.width)


def _written(shape: Scalar, bits: Reading) -> str | float:
    if shape.members:
        return _identifier(show(shape, bits))
    if shape.fraction is None:
        return bits.digits if isinstance(bits, XValue) else bits
    if shape.width > _WIDEST_REAL:
        return "x" if isinstance(bits, XValue) else show(shape, bits)
    return math.nan if isinstance(bits, XValue) else float(decode(shape, iter([bits])))


def _close(writer: VCDWriter, file: IO[str]) -> None:
    with file:
        writer.close()


def _identifier(name: str) -> str:
    """VCD has no quoting, and is ASCII: other characters are spelled by their code."""
    flat = re.sub(r"\[(\w+)\]", r"_\1", name)
    return re.sub(r"[^\w-]", lambda odd: f"_u{ord(odd[0]):04x}", flat, flags=re.ASCII) or "_"
