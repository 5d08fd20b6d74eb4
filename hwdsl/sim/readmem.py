"""Reads and writes the files of Verilog's `$readmemh`."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable
from pathlib import Path

from hwdsl.files import write_atomically
from hwdsl.ir import Location
from hwdsl.ir.errors import BoundsError, RangeError

_TOKEN = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|(?:[^\s/]|/(?![/*]))+", re.DOTALL)
_NUMBER = re.compile(r"(@?)([0-9a-fA-F][0-9a-fA-F_]*)")


def read_hex(
    path: str | os.PathLike[str], width: int, height: int, start: int = 0
) -> list[tuple[int, list[int]]]:
    """Each run of words, with its first address. `@` addresses count from `start`."""
    text = Path(path).read_text(encoding="utf-8-sig", errors="replace")
    runs: list[tuple[int, list[int]]] = [(start, [])]

    def place(token: re.Match[str]) -> list[Location]:
        return [Location(os.fspath(path), text.count("\n", 0, token.start()) + 1)]

    for token in _TOKEN.finditer(text):
        word = token[0]
        if word.startswith("//") or (word.startswith("/*") and word[2:].endswith("*/")):
            continue
        number = _NUMBER.fullmatch(word)
        if not number:
            raise RangeError(*_complaint(word), place(token))
        value = int(number[2].replace("_", ""), 16)
        address = runs[-1][0] + len(runs[-1][1])
        if number[1]:
            runs.append((start + value, []))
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


def _complaint(word: str) -> tuple[str, str]:
    if word.startswith("/*"):
        return "a comment is never closed", "End it with */"
    if "\0" in word or "\ufffd" in word:
        return "the file is not text in UTF-8 or ASCII", "Save it as UTF-8, a hex word a line."
    fix = "Write words as hex digits, with no 0x, commas, x or z, and addresses as @1f."
    return f"{word[:40]!r} is not a hex word", fix


def write_hex(path: str | os.PathLike[str], words: Iterable[int], width: int, start: int) -> None:
    lines = [f"@{start:x}\n"] if start else []
    write_atomically(path, "".join(lines + [f"{word:0{(width + 3) // 4}x}\n" for word in words]))
