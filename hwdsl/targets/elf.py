"""Finds what an object file needs from outside. LLVM's loader takes a missing function for 0."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Iterator

_MAGIC = b"\x7fELF\x02\x01"  # 64 bits, little-endian
_HEADER = struct.Struct("<40xQ12xH")  # where the sections are, and how many
_SECTION = struct.Struct("<4xI16xQQI20x")  # its kind, offset and size, and the section of its names
_SYMBOL = struct.Struct("<I2xH16x")  # the offset of its name, and its section or 0
_SYMBOL_TABLE = 2


def missing_functions(data: bytes) -> list[str]:
    """Those that the code calls and this process lacks; none if the file is of another format."""
    return [name for name in _undefined(data) if not hasattr(ctypes.CDLL(None), name)]


def _undefined(data: bytes) -> Iterator[str]:
    if not data.startswith(_MAGIC):
        return
    start, count = _HEADER.unpack_from(data)
    sections = list(_SECTION.iter_unpack(data[start : start + count * _SECTION.size]))
    for kind, offset, size, names in sections:
        if kind != _SYMBOL_TABLE:
            continue
        for name_offset, section in _SYMBOL.iter_unpack(data[offset : offset + size]):
            at = sections[names][1] + name_offset
            name = data[at : data.index(0, at)].decode()
            if not section and name not in ("", "_GLOBAL_OFFSET_TABLE_"):
                yield name
