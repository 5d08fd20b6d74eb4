"""Reads and writes the files of Verilog's `$readmemh`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hwdsl.ir import Location
from hwdsl.ir.errors import BoundsError, RangeError
from hwdsl.support.files import write_atomically

_TOKEN = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|(?:[^\s/]|/(?![/*]))+", re.DOTALL)
_NUMBER = re.compile(r"(@?)([0-9a-fA-F][0-9a-fA-F_]*)")
_OBJCOPY_ADDRESS = re.compile(r"@(?:[0-9A-F]{8}){1,2}")


def read_hex(
    path: str | os.PathLike[str], width: int, height: int, start: int = 0
) -> list[tuple[int, list[int]]]:
    """Each run of words, with its first address. Words go from `start` until an `@` moves them."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    runs: list[tuple[int, list[int]]] = [(start, [])]

    def place(token: re.Match[str]) -> list[Location]:
        return [Location(os.fspath(path), text.count("\n", 0, token.start()) + 1)]

    tokens = [token for token in _TOKEN.finditer(text) if not _is_comment(token[0])]
    if mistake := _other_format([token[0].replace("_", "") for token in tokens], width):
        raise RangeError(*mistake, place(tokens[0]))
    for token in tokens:
        word = token[0]
        number = _NUMBER.fullmatch(word)
        if not number:
            raise RangeError(*_complaint(word), place(token))
        value = int(number[2].replace("_", ""), 16)
        address = runs[-1][0] + len(runs[-1][1])
        if number[1] and value < start:
            what = f"address {value:#x} is before start={start}"
            fix = "An @ address counts from the memory's first word, as in $readmemh."
            raise BoundsError(what, fix, place(token))
        if number[1]:
            runs.append((value, []))
        elif value >> width:
            raise RangeError(f"{word[:40]} does not fit a word of {width} bits", "", place(token))
        elif address >= height:
            what = f"address {address:#x} is past the end of a memory of {height} words"
            raise BoundsError(what, "Addresses in the file count words, not bytes.", place(token))
        else:
            runs[-1][1].append(value)
    if not any(words for _, words in runs):
        raise RangeError(f"{os.fspath(path)} holds no words")
    return [(address, words) for address, words in runs if words]


def _is_comment(word: str) -> bool:
    return word.startswith("//") or (word.startswith("/*") and word[2:].endswith("*/"))


def _other_format(tokens: list[str], width: int) -> tuple[str, str] | None:
    """Two kinds of image are valid as hex, and would load the wrong words."""
    words = [token for token in tokens if not token.startswith("@")]
    lengths = set(map(len, words))
    are_bits = lengths == {width} and not any(word.strip("01") for word in words)
    if are_bits and any("1" in word[:-1] for word in words):
        fix = "Write them in hex, or load a list: [int(word, 2) for word in text.split()]"
        return f"the words are {width} binary digits each, as for $readmemb", fix
    if lengths == {2} and width > 8 and _OBJCOPY_ADDRESS.fullmatch(tokens[0]):
        fix = 'Use objcopy -O binary, and load words of its bytes: numpy.fromfile(path, "<u4")'
        return f"the file holds bytes, as objcopy writes them, and a word has {width} bits", fix
    return None


def _complaint(word: str) -> tuple[str, str]:
    if word.startswith("/*"):
        return "a comment is never closed", "End it with */"
    if "\0" in word or "\ufffd" in word:
        fix = 'Save it as UTF-8, a hex word a line. Read a raw image: numpy.fromfile(path, "<u4")'
        return "the file is not text in UTF-8 or ASCII", fix
    if word.startswith(":"):
        fix = "Make a raw image of it, with objcopy -I ihex -O binary, and load that as an array."
        return "the file is Intel HEX, and not for $readmemh", fix
    fix = "Write words as hex digits, with no 0x, commas, x or z, and addresses as @1f."
    return f"{word[:40]!r} is not a hex word", fix


def write_hex(path: str | os.PathLike[str], words: Iterable[int], width: int, start: int) -> None:
    lines = [f"@{start:x}\n"] if start else []
    write_atomically(path, "".join(lines + [f"{word:0{(width + 3) // 4}x}\n" for word in words]))
