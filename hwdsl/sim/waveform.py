"""Some cycles of some signals, drawn as text for a terminal and as SVG for a notebook."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from hwdsl.interp.values import decode, show
from hwdsl.interp.x_value import Reading, XValue
from hwdsl.ir import Scalar

_LONGEST_TEXT = 20
_CHARACTER, _ROW, _LEVEL = 8, 26, 16  # in pixels
Sample = Reading | None


@dataclass(frozen=True)
class Row:
    """`bits` has None for a cycle in which the value was not recorded."""

    name: str
    shape: Scalar
    bits: Sequence[Sample]

    def is_wire(self) -> bool:
        """Whether it can be drawn as a line with two levels."""
        is_bit = self.shape.width == 1 and not self.shape.members and self.shape.fraction is None
        return is_bit and all(isinstance(bits, int) for bits in self.bits)

    def runs(self) -> Iterator[tuple[Sample, int]]:
        """Each value, with the number of cycles for which it stays."""
        for _, same in groupby(self.bits, lambda b: b.digits if isinstance(b, XValue) else b):
            first, *others = same
            yield first, 1 + len(others)

    def text(self, bits: Sample) -> str:
        text = "?" if bits is None else _printable(show(self.shape, bits))
        half = _LONGEST_TEXT // 2
        return text if len(text) <= _LONGEST_TEXT else f"{text[: half - 1]}…{text[-half:]}"


@dataclass(frozen=True, repr=False)
class Waveform:
    """Signals over cycles, as they were just before each edge. Print, display or index it."""

    cycles: range
    rows: Sequence[Row]

    def __getitem__(self, name: str) -> list[Sample]:
        """One row's values."""
        row = {row.name: row for row in self.rows}[name]
        return [None if bits is None else decode(row.shape, iter([bits])) for bits in row.bits]

    def __str__(self) -> str:
        margin, column = self._sizes()
        lines = ["cycle".ljust(margin) + "".join(f" {n}".ljust(column) for n in self.cycles)]
        for row in self.rows:
            drawn, is_wire = "", row.is_wire()
            for bits, count in row.runs():
                if is_wire and isinstance(bits, int):
                    edge = "\\/"[bits] if drawn else "_‾"[bits]
                    drawn += edge.ljust(count * column, "_‾"[bits])
                else:
                    drawn += f"|{row.text(bits)}".ljust(count * column)
            lines.append(_printable(row.name).ljust(margin) + drawn)
        return "\n".join(line.rstrip() for line in lines)

    __repr__ = __str__

    def svg(self) -> str:
        """The waveform as the text of an SVG image."""
        margin, column = (size * _CHARACTER for size in self._sizes())
        column += _CHARACTER
        width, height = margin + column * len(self.cycles) + 1, _ROW * (len(self.rows) + 1)
        parts = [_label(2, 0, "cycle")]
        for index, cycle in enumerate(self.cycles):
            x = margin + index * column
            parts += [_path(f"M{x} 0V{height}", "#ddd"), _label(x + 6, 0, str(cycle))]
        for index, row in enumerate(self.rows, 1):
            parts += [_label(2, index, _printable(row.name)), *_drawn(row, index, margin, column)]
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
            f'viewBox="0 0 {width} {height}" font-family="monospace" font-size="13">'
            f'<rect width="100%" height="100%" fill="white"/>{"".join(parts)}</svg>'
        )

    _repr_svg_ = svg

    def _sizes(self) -> tuple[int, int]:
        """The widths of the names and of a cycle, in characters."""
        names = ["cycle", *(_printable(row.name) for row in self.rows)]
        texts = [row.text(bits) for row in self.rows for bits in set(row.bits)]
        return max(map(len, names)) + 2, max(map(len, [str(self.cycles.stop), *texts])) + 2


def _drawn(row: Row, index: int, x: int, column: int) -> Iterator[str]:
    top = index * _ROW + (_ROW - _LEVEL) // 2
    middle, bottom = top + _LEVEL // 2, top + _LEVEL
    outline, is_wire = "", row.is_wire()
    for bits, count in row.runs():
        end = x + count * column
        if is_wire:
            outline += f"{'L' if outline else 'M'}{x} {top if bits else bottom}H{end}"
        else:
            outline += f"M{x} {middle}L{x + 3} {top}H{end - 3}L{end} {middle}"
            outline += f"L{end - 3} {bottom}H{x + 3}Z"
            yield _label(x + 6, index, row.text(bits))
        x = end
    yield _path(outline, "#1565c0")


def _path(outline: str, colour: str) -> str:
    return f'<path d="{outline}" fill="none" stroke="{colour}"/>'


def _label(x: int, row: int, text: str) -> str:
    return f'<text x="{x}" y="{row * _ROW + _ROW // 2 + 4}">{escape(text)}</text>'


def _printable(text: str) -> str:
    return text if text.isprintable() else repr(text)[1:-1]
