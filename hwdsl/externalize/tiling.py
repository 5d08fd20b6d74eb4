"""Builds a memory from macros of one size: rows of them for height, and columns for width."""

from __future__ import annotations

from hwdsl import ir
from hwdsl.ir.errors import KindError, RangeError, UnsupportedError
from hwdsl.lang.bits import Bit, Bits, UInt
from hwdsl.lang.definition import Definition
from hwdsl.lang.functions import as_bits, clog2, concat, from_bits, zext_to
from hwdsl.lang.io import IO
from hwdsl.lang.select import mux
from hwdsl.sequential.memory import Memory
from hwdsl.sequential.register import Register
from hwdsl.sequential.single_port import SinglePortMemory

from .arguments import Arguments


def tile_of(c: Arguments, size: object, where: ir.Location) -> Arguments:
    """The arguments of the memory that one macro of this (height, width) stands for."""
    generator, rule = c._module.origin and c._module.origin.generator, f"in the rule for {c!r}"
    if generator not in (Memory, SinglePortMemory):
        raise KindError(f"{rule}: only a Memory or a SinglePortMemory can be tiled", "", [where])
    match size:
        case (int(height), int(width)) if height > 1 and height.bit_count() == 1 and width > 0:
            pass
        case _:
            fix = "Give a macro's height, a power of two, and its width: tile=(1024, 8)"
            raise RangeError(f"{rule}: tile is {size!r}", fix, [where])
    if c.init is not None or c._values.get("read_only") or "CLK" not in _port_names(c._module):
        what = f"{rule}: a memory with initial contents or two clocks cannot be tiled"
        raise UnsupportedError(what, "Leave it out with `when`.", [where])
    lane = c.lane_width
    if lane and width % lane and lane % width:
        raise RangeError(f"{rule}: lanes of {lane} bits do not fit macros of {width}", "", [where])
    changes = {
        "height": height,
        "T": Bits[width],
        "lane_width": lane if lane and lane < width else None,
    }
    assert callable(generator)
    module = ir.module_of(generator(**{**c._values, **changes}))
    return Arguments(module, {**c._values, **changes})


def _port_names(module: ir.Module) -> set[str]:
    return {port.name for port in module.ports}


def wire_tiles(c: Arguments, tile: Arguments, Macro: Definition, io: IO) -> None:
    """`Macro` has the ports of `tile`, and `io` those of the whole memory, `c`."""
    is_single = "ADDR" in _port_names(c._module)
    bits, width, low = c.T.flat_length(), tile.T.flat_length(), clog2(tile.height)
    rows, columns = -(-c.height // tile.height), -(-bits // width)

    def place(port: str) -> tuple[Bits, list[Bit]]:
        """The address within a macro, and for each row whether it is meant."""
        address = UInt[max(clog2(c.height), low) + 1](
            zext_to(io[port], max(clog2(c.height), low) + 1)
        )
        exists = address < c.height
        return Bits[low](address[:low]), [exists & (address[low:] == row) for row in range(rows)]

    read_at, read_rows = place("ADDR" if is_single else "RADDR")
    write_at, write_rows = place("ADDR" if is_single else "WADDR")
    has_enable = is_single or c.has_read_enable
    reads = io.EN & ~io.WE if is_single else Bit(io.RE) if has_enable else Bit(1)
    writes = io.EN & io.WE if is_single else Bit(io.WE)
    latency = 1 if is_single else c.read_latency
    data = zext_to(as_bits(io.WDATA), columns * width)

    def cell(row: int, column: int) -> Bits:
        macro, writing = Macro(name=f"row{row}_column{column}"), writes & write_rows[row]
        macro.CLK @= io.CLK
        macro.WDATA @= data[column * width : (column + 1) * width]
        if tile.lane_width:
            lanes = width // tile.lane_width
            macro.WMASK @= zext_to(io.WMASK, columns * lanes)[column * lanes : (column + 1) * lanes]
        elif c.lane_width:
            writing &= io.WMASK[column * width // c.lane_width]
        if is_single:
            macro.ADDR @= read_at
            macro.EN @= writing | (reads & read_rows[row])
            macro.WE @= io.WE
            return as_bits(macro.RDATA)
        macro.RADDR @= read_at
        macro.WADDR @= write_at
        macro.WE @= writing
        if has_enable:  # a longer pipeline must move in every row
            macro.RE @= reads & read_rows[row] if latency == 1 else reads
        return as_bits(macro.RDATA)

    chosen = concat(*read_rows)
    for stage in range(latency):
        Row = Register(Bits[rows], reset_type=None, has_enable=True)
        chosen = Row(name=f"read_row{stage}")(chosen, CE=reads, CLK=io.CLK)
    word = Bits[columns * width](0)
    for row in range(rows):
        word = mux([word, concat(*(cell(row, column) for column in range(columns)))], chosen[row])
    io.RDATA @= from_bits(c.T, word[:bits])
