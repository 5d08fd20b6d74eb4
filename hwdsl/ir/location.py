"""Where in the user's source something was made."""

from __future__ import annotations

import functools
import linecache
import os
import sys
from bisect import bisect_right
from types import CodeType, FrameType

_PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
_PYTHON = os.path.dirname(os.__file__) + os.sep


class _UsersFiles(dict[str, bool]):
    """Whether each file is the user's: not ours, Python's or hwtypes'. Asked for every op."""

    def __missing__(self, file: str) -> bool:
        is_pythons = file.startswith((_PYTHON, "<frozen ")) and "-packages" not in file
        is_hwtypes = os.path.basename(os.path.dirname(file)) == "hwtypes"
        return self.setdefault(file, not (is_pythons or is_hwtypes or is_ours(file)))


_USERS = _UsersFiles()


class Location:
    """A file name and a line, or a code object and a bytecode offset.

    Turning an offset into a line costs time in proportion to the function's length, so it is done
    lazily.
    """

    __slots__ = ("_position", "_source")

    def __init__(self, source: str | CodeType, position: int) -> None:
        self._source = source
        self._position = position

    @property
    def file(self) -> str:
        return self._source if isinstance(self._source, str) else self._source.co_filename

    @property
    def line(self) -> int:
        if isinstance(self._source, str):
            return self._position
        starts, lines = _line_table(_SameCode(self._source))
        return lines[bisect_right(starts, self._position) - 1]

    @property
    def text(self) -> str:
        """The source line without its indentation; empty if it cannot be found."""
        if isinstance(self._source, str):  # a rules or Verilog file, which may have been edited
            linecache.checkcache(self._source)
        return linecache.getline(self.file, self.line).strip()

    @property
    def with_text(self) -> str:
        """The file, the line number and the source line, as an error shows them."""
        return f"{self}   {self.text}".rstrip()

    def __str__(self) -> str:
        return f"{self.file.removeprefix(os.getcwd() + os.sep)}:{self.line}"

    def __repr__(self) -> str:
        return f"Location({self.file!r}, {self.line})"

    def __reduce__(self) -> tuple[type[Location], tuple[str, int]]:
        return Location, (self.file, self.line)


class _SameCode:
    """A cache key by identity: hashing a code object reads all of its bytecode."""

    def __init__(self, code: CodeType) -> None:
        self.code = code

    def __hash__(self) -> int:
        return id(self.code)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _SameCode) and other.code is self.code


@functools.lru_cache(maxsize=256)
def _line_table(key: _SameCode) -> tuple[list[int], list[int]]:
    starts, lines = [-1], [key.code.co_firstlineno]
    for start, _, line in key.code.co_lines():
        if line:
            starts.append(start)
            lines.append(line)
    return starts, lines


def is_ours(file: str) -> bool:
    """Whether a source file is part of hwdsl."""
    return file.startswith(_PACKAGE)


def is_users(file: str) -> bool:
    return _USERS[file]


def user_frame() -> FrameType:
    """The innermost running frame that is the user's."""
    frame = sys._getframe(1)
    while not _USERS[frame.f_code.co_filename] and frame.f_back:
        frame = frame.f_back
    return frame


def here() -> Location:
    """The user's line that is running now."""
    frame = sys._getframe(1)  # as in `user_frame`, whose call would cost every op a frame more
    while not _USERS[(code := frame.f_code).co_filename] and frame.f_back:
        frame = frame.f_back
    return Location(code, frame.f_lasti)
