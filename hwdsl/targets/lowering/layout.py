"""Where everything is in a design's state, as plain data: all that running its code takes.

The state is one block of bytes. It starts as zeros with `image` laid over them, and holds no
pointers, so a copy of it is a snapshot. Numbers are little-endian, with their unused bits 0.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

WORD = 64  # Wider values are split into words of this many bits, the lowest first.


def word_widths(width: int) -> list[int]:
    return [min(WORD, width - low) for low in range(0, width, WORD)]


def value_size(width: int) -> int:
    """The bytes that a register, or a word of a memory, takes in the state."""
    return next((size for size in (1, 2, 4) if width <= 8 * size), 8 * -(-width // WORD))


class Slot(NamedTuple):
    """1, 2, 4 or 8 aligned bytes. In a memory, the next address is `stride` bytes further on."""

    offset: int
    size: int
    stride: int = 0


class Field(NamedTuple):
    """A value of `width` bits in `size` bytes: one slot, or if it is wide, several of 8 bytes.

    A memory is `height` of them in a row. Two more follow: one that stays 0 for reads out of
    range, and one for writes that are dropped.
    """

    offset: int
    size: int
    width: int
    height: int = 0

    def slots(self) -> list[Slot]:
        stride = self.size if self.height else 0
        starts = range(self.offset, self.offset + self.size, 8)
        return [Slot(start, min(self.size, 8), stride) for start in starts]


class LogFormat(NamedTuple):
    """An assertion, whose message is `texts[0]`, or a display. `line` is 0 where it is unknown.

    In the log it is a word with its index in `Layout.reports`, then the words of each value.
    """

    is_failure: bool
    texts: tuple[str, ...]
    formats: tuple[str, ...]
    widths: tuple[int, ...]
    path: str
    file: str
    line: int


@dataclass(frozen=True)
class Layout:
    size: int
    image: tuple[tuple[int, int, bytes], ...]  # an offset, the size of each word, and the words
    # Ports take whole words of 8 bytes, side by side in this order, outputs after inputs.
    inputs: Mapping[str, Field]
    outputs: Mapping[str, Field]
    clocks: tuple[str, ...]  # the inputs whose type is Clock
    registers: Mapping[str, Field]
    memories: Mapping[str, Field]
    # A field for each leaf. Those at `wires` or beyond are filled in by the entry `observe`.
    signals: Mapping[str, tuple[Field, ...]]
    wires: int
    sampling: Field  # while this is 1, a step stores the outputs as they are before its edge
    oscillating: Field  # set to 1 by an instant that does not end
    # The registers that could be the cause of that, each with its file and line.
    suspects: tuple[tuple[str, str, int], ...]
    log: Field
    log_length: Field  # in words; more than the log's height if some were lost
    reports: tuple[LogFormat, ...]
    work: int  # roughly, the instructions in one step

    def is_wire(self, field: Field) -> bool:
        """Whether a signal's field is filled in only when somebody asks."""
        return field.offset >= self.wires
