"""A `$readmemh` file as the initial words of a memory."""

from __future__ import annotations

import os

from hwdsl.formats.readmem import read_hex
from hwdsl.lang.bits import Bits, SInt
from hwdsl.lang.directions import Declared, undirected
from hwdsl.lang.functions import from_bits
from hwdsl.lang.limits import MAX_MEMORY_HEIGHT
from hwdsl.lang.value import Value


def read_memory_file(path: str | os.PathLike[str], T: Declared) -> list[int] | list[Value]:
    """The file's words of type `T`, from address 0. Those that it skips are 0."""
    word_type, words = undirected(T), list[int]()
    for start, run in read_hex(path, word_type.flat_length(), MAX_MEMORY_HEIGHT):
        if run:
            words += [0] * (start - len(words))
            words[start : start + len(run)] = run
    if issubclass(word_type, Bits) and not issubclass(word_type, SInt):
        return words
    return [from_bits(word_type, word) for word in words]
