"""The lowering in which each value is a vector, with an element for each lane of a tile."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from functools import reduce

from hwdsl.ir import Node, Op, ones

from ..lowering.design import Design
from ..lowering.effects import Write
from ..lowering.functions import Lowering
from ..lowering.instructions import STATE, Instructions
from ..lowering.layout import Slot
from ..lowering.phases import PhaseWriter


def vector_for(features: Collection[str]) -> int:
    """The lanes in a tile, for a CPU with these features."""
    return 16 if "avx512f" in features else 8


class _VectorInstructions(Instructions):
    def __init__(self, vector: int, state_size: int) -> None:
        super().__init__()
        self.vector = vector
        # A gather with narrow offsets takes twice the lanes at once.
        self._offset_bits = 32 if state_size * vector < 1 << 31 else 64

    def carrier(self, width: int) -> int:
        """Narrow elements pay only with AVX-512, which changes their size in one instruction."""
        sizes = (1, 8, 16, 32, 64) if self.vector >= 16 else (1, 32, 64)
        return next(bits for bits in sizes if width <= bits)

    def pointer(self, base: str, slot: Slot) -> str:
        return self.emit(f"getelementptr i8, ptr {base}, i64 {slot.offset * self.vector}")

    def element(self, array: Slot, index: str) -> str:
        bits = self._offset_bits
        lanes = f"<{', '.join(f'i{bits} {lane}' for lane in range(self.vector))}>"
        row = array.stride // array.size * self.vector
        places = self.binary(
            "add", bits, self.binary("mul", bits, self.cast(index, 64, bits), row), lanes
        )
        start = self.pointer(STATE, array)
        return self.emit(
            f"getelementptr i{8 * array.size}, ptr {start}, {self.type(bits)} {places}"
        )

    def load_element(self, element: str, size: int, bits: int) -> str:
        # Nothing gathers less than 32 bits. The excess is a neighbour's, or the spare words'.
        loaded = max(32, 8 * size)
        value = self.gather(element, size, loaded, "zeroinitializer")
        if loaded > 8 * size:
            value = self.binary("and", loaded, value, ones(8 * size))
        return self.cast(value, loaded, bits)

    def compute(self, node: Node, values: Sequence[str]) -> str:
        divides = node.op in (Op.UDIV, Op.UREM) and node.args[1].op is not Op.CONST
        if not divides or not 1 < node.width <= 32:
            return super().compute(node, values)
        # Vector units divide only floats, and a double is exact enough for 32 bits.
        bits = self.carrier(node.width)
        ints, floats = self.type(bits), f"<{self.vector} x double>"
        a, b = (self.emit(f"uitofp {ints} {value} to {floats}") for value in values)
        quotient = self.emit(f"fptoui {floats} {self.emit(f'fdiv {floats} {a}, {b}')} to {ints}")
        if node.op is Op.UDIV:
            return quotient
        return self.binary("sub", bits, values[0], self.binary("mul", bits, quotient, values[1]))


class _VectorWriter(PhaseWriter):
    code: _VectorInstructions

    def _add_write(self, write: Write) -> None:
        """A scatter is slow, so one that no lane wants is skipped."""
        if not write.guard:
            return super()._add_write(write)
        code, everywhere = self.code, self.code.mask
        code.mask = reduce(lambda a, b: code.binary("and", 1, a, b), map(self._get, write.guard))
        with self.assembly.only_if(code.any(code.mask)):
            super()._add_write(write._replace(guard=()))
        code.mask = everywhere


class VectorLowering(Lowering):
    """Its entries run one tile. `scratch_size` is that for one lane."""

    writer = _VectorWriter

    def __init__(self, design: Design, vector: int) -> None:
        super().__init__(design, _VectorInstructions(vector, design.layout.size))
        self.vector = vector
