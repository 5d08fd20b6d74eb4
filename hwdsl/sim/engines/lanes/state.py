"""The state of many lanes on a processor, read and written as arrays over the lanes.

The lanes that fill up the last tile copy the last real one in everything, so they fail, oscillate
and finish only when it does.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from hwdsl.sim.columns import join_words, split_words
from hwdsl.sim.engine import Array, Value
from hwdsl.targets.lowering.layout import Field

from .processor import Processor


class LaneState:
    def __init__(self, processor: Processor, lanes: int) -> None:
        self._processor, self._lanes, self._tile = processor, lanes, processor.program.tile
        layout = processor.program.layout
        self._tiles = -(-lanes // processor.program.tile)
        self.padded_lanes = self._tiles * processor.program.tile
        self.tile_size = (layout.size + -layout.size % 8) * processor.program.tile
        self.buffer = processor.allocate(self._tiles * self.tile_size)
        for offset, size, data in layout.image:
            self._write_words(offset, np.frombuffer(data, f"<u{size}")[:, None])

    def read(self, field: Field) -> Array:
        row: Array = self.read_rows(field, 0, 1)[0]
        return row

    def write(self, field: Field, value: Value) -> None:
        self.write_rows(field, 0, np.array(value, object if field.size > 8 else np.uint64, ndmin=2))

    def lane_reader(self, lane: int) -> Callable[[Field], int]:
        """Reads one lane as it is now, at a cost that does not grow with the lanes."""
        tile, (index, place) = self._tile, divmod(lane, self._tile)
        data = self._processor.read(self.buffer, 1, index * self.tile_size, self.tile_size)[0].data

        def read(field: Field) -> int:
            size, end = min(field.size, 8), (field.offset + field.size) * tile
            starts = range(field.offset * tile + place * size, end, 8 * tile)
            return int.from_bytes(b"".join(data[at : at + size] for at in starts), "little")

        return read

    def read_rows(self, field: Field, start: int, count: int) -> Array:
        """MemoryWords of a memory, as a new array of [word, lane]."""
        size, tile = min(field.size, 8), self._tile
        first = (field.offset + start * field.size) * tile
        data = self._processor.read(self.buffer, self._tiles, first, count * field.size * tile)
        by_tile = data.view(f"<u{size}").reshape(self._tiles, count, field.size // size, tile)
        words = by_tile.transpose(2, 1, 0, 3).astype(np.uint64, order="C")
        return join_words(list(words.reshape(-1, count, self.padded_lanes)[:, :, : self._lanes]))

    def write_rows(self, field: Field, start: int, rows: Array) -> None:
        """`rows` is [word, lane], where a single lane serves for all."""
        words = np.stack(
            split_words(rows, field.size), axis=1, dtype=f"<u{min(field.size, 8)}", casting="unsafe"
        )
        self._write_words(field.offset + start * field.size, words.reshape(-1, rows.shape[1]))

    def padded(self, rows: Array) -> Array:
        """[row, lane], contiguous, and with whole tiles."""
        if rows.shape[1] == self.padded_lanes:
            return np.ascontiguousarray(rows)
        wider = np.empty((len(rows), self.padded_lanes), rows.dtype)
        wider[:, : self._lanes], wider[:, self._lanes :] = rows, rows[:, -1:]
        return wider

    def _write_words(self, offset: int, words: Array) -> None:
        if words.shape[1] == 1:
            by_tile = words.repeat(self._tile, axis=1)[None]
        else:
            by_tile = self.padded(words).reshape(len(words), -1, self._tile).transpose(1, 0, 2)
        data = np.ascontiguousarray(by_tile).reshape(len(by_tile), -1).view(np.uint8)
        self._processor.write(self.buffer, self._tiles, offset * self._tile, data)
