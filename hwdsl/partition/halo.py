"""The halo update: which state a rank gets from which neighbour, and where it keeps it.

A register is sent whole. A memory is mirrored: its owner keeps the last write of each port in
three registers, and the mirror repeats that write when the one named `turn` has flipped.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from hwdsl.ir import Memory, WritePort
from hwdsl.targets.lowering.layout import value_size

from .subdomain import RESULT, Reach, Stateful


class Piece(NamedTuple):
    """`size` bytes, from a register or memory of one rank's module to one of another's."""

    cell: str  # the register or memory of the design that this is for
    source: str
    target: str
    size: int
    # Whether this must be the value after the edge. If not, the one before will do as well.
    is_result: bool = True


Messages = Mapping[int, Sequence[Piece]]  # by neighbour: the pieces of its one message, in order


class HaloUpdate(NamedTuple):
    sends: Messages
    receives: Messages


class HaloRequest(NamedTuple):
    """What a rank asks its neighbours for."""

    running: Messages  # to go on running: once in `depth` cycles
    watching: Messages  # only when outputs or signals are read
    results: Messages  # and after that, once their owners have worked them out


def copy_name(name: str) -> str:
    """What a rank calls its copy of another's cell."""
    return f"@halo.{name}"


def write_name(memory: str, port: int, field: str) -> str:
    return f"@write.{port}.{field}.{memory}"


def write_widths(port: WritePort) -> dict[str, int]:
    """Of the registers that keep a port's last write."""
    return {"turn": 1, "address": port.address.width or 1, "data": port.data.width}


def wants(needed: Reach, depth: int, owner: Callable[[Stateful], int]) -> HaloRequest:
    running = list(needed.distance)
    watching = [cell for cell in needed.watched if not cell.name.startswith(RESULT)]
    results = [cell for cell in needed.watched if cell.name.startswith(RESULT)]
    if depth == 1:  # a mirror must not miss a write
        running += (cell for cell in watching if isinstance(cell, Memory))
        watching = [cell for cell in watching if not isinstance(cell, Memory)]

    def messages(
        cells: Iterable[Stateful], pieces: Callable[[Stateful], Iterable[Piece]]
    ) -> Messages:
        found: dict[int, list[Piece]] = {}
        for cell in sorted(cells, key=_layout_order):
            for piece in pieces(cell):
                found.setdefault(owner(cell), []).append(piece)
        return found

    kept_up = messages(running, lambda cell: _kept_up(cell, depth))
    return HaloRequest(kept_up, messages(watching, _whole), messages(results, _whole))


def update_for(rank: int, asked: Sequence[Messages]) -> HaloUpdate:
    """One rank's side, from what every rank asks for."""
    sends = {other: messages[rank] for other, messages in enumerate(asked) if rank in messages}
    return HaloUpdate(sends, asked[rank])


def message_size(pieces: Iterable[Piece]) -> int:
    return sum(piece.size for piece in pieces)


def _layout_order(cell: Stateful) -> tuple[str, list[int], str]:
    """Copies of one register then lie in a row, as they do in a rank's state."""
    numbers = [int(digits) for digits in re.findall(r"\d{1,18}", cell.name)]
    return re.sub(r"\d+", "", cell.name), numbers, cell.name


def _bytes(width: int) -> int:
    return -(-width // 8)


def _whole(cell: Stateful) -> Iterator[Piece]:
    name = cell.name
    if not isinstance(cell, Memory):
        yield Piece(name, name, copy_name(name), _bytes(cell.state.width))
    elif cell.writes:
        size = value_size(cell.array.width) * cell.height
        yield Piece(name, name, copy_name(name), size, is_result=False)


def _kept_up(cell: Stateful, depth: int) -> Iterator[Piece]:
    # Over several cycles, a copy misses writes or makes wrong ones: it needs every word again.
    if depth > 1 or not isinstance(cell, Memory):
        yield from _whole(cell)
    for index, port in enumerate(cell.writes if isinstance(cell, Memory) else ()):
        for field, width in write_widths(port).items():
            name = write_name(cell.name, index, field)
            yield Piece(cell.name, name, copy_name(name), _bytes(width))
        if depth > 1:
            turn, done = (write_name(cell.name, index, field) for field in ("turn", "done"))
            yield Piece(cell.name, turn, copy_name(done), 1, is_result=False)
