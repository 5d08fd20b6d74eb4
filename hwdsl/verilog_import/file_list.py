"""Gathers sources, include folders and macros from paths and from `.f` file lists."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from hwdsl.ir import Location, here
from hwdsl.ir.errors import KindError, SourceError, suggestion

from .errors import MissingFileError

Paths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]

_LIST_SUFFIXES = (".f", ".vc", ".vf", ".flist")
_COMMENT_OR_WORD = re.compile(
    r"(?P<comment>/\*.*?\*/|(?://|#)[^\n]*|\\(?=\s))|"
    r'(?:\+define\+|-D)(?:\\[^\n]|"(?:\\.|[^"\n])*"|(?!//(?:\s|$))\S)+|'
    r'(?:"[^"\n]*"|(?!//(?:\s|$))\S)+',
    re.DOTALL,
)
# In a macro, as Verilator has it: \x is x, '"text"' is a string, and other quotes only group.
_QUOTING = re.compile(r"""\\(.)|'("[^']*)'|\"""")
_VARIABLE = re.compile(r"\$(?:\{(\w+)\}|\((\w+)\)|(\w+))")
# Options that choose a simulator's dialect, warnings or time unit, and leave the design as it is.
_NO_EFFECT = re.compile(
    r"--?sv|-sverilog|\+v2k|-g20[\w-]+|-W[\w=-]+|--?timescale=.*|\+timescale\+.*"
    r"|[+-]notimingchecks?"
)
# The same, with a value. The top is chosen by whoever reads the list.
_NO_EFFECT_WITH_VALUE = ("-timescale", "--timescale", "-top", "--top", "--top-module")
_INCLUDE_OPTIONS = ("-I", "-incdir", "+incdir+")


@dataclass
class FileSet:
    """Absolute paths in the order given, each once."""

    sources: dict[Path, None] = field(default_factory=dict)
    libraries: dict[Path, None] = field(default_factory=dict)  # the sources that only -v names
    include_dirs: dict[Path, None] = field(default_factory=dict)
    defines: dict[str, str] = field(default_factory=dict)
    library_dirs: dict[Path, None] = field(default_factory=dict)
    library_suffixes: list[str] = field(default_factory=list)
    _open_lists: list[Path] = field(default_factory=list)

    def add(self, path: str | os.PathLike[str]) -> None:
        """A Verilog file, or a file list."""
        self._add_file(existing(Path(path), here()), here())

    def library_file(self, module: str) -> Path | None:
        """The file that a `-y` folder holds for a module."""
        for folder in self.library_dirs:
            for suffix in self.library_suffixes or (".v", ".sv"):
                if (path := folder / (module + suffix)).is_file():
                    return path
        return None

    def _add_file(self, path: Path, where: Location) -> None:
        if path.suffix.lower() in _LIST_SUFFIXES:
            self._read_list(path, where)
        else:
            self.sources[path] = None
            self.libraries.pop(path, None)

    def _read_list(self, path: Path, where: Location) -> None:
        if path in self._open_lists:
            raise SourceError(f"the file list {path.name} includes itself", "", [where])
        self._open_lists.append(path)
        words = _words(path)
        for word, place in words:
            self._take(word, place, words)
        self._open_lists.pop()

    def _take(self, word: str, where: Location, rest: Iterator[tuple[str, Location]]) -> None:
        option, value = word[:2], word[2:]
        if word in ("-f", "-F", "-v", "-y", "-D", *_INCLUDE_OPTIONS, *_NO_EFFECT_WITH_VALUE):
            value, _ = next(rest, ("", where))
            if not value:
                raise SourceError(f"{word} has nothing after it", "", [where])
        if word in ("-f", "-F"):
            self._read_list(_listed(value, where), where)
        elif word == "-v":
            if (path := _listed(value, where)) not in self.sources:
                self.sources[path] = self.libraries[path] = None
        elif word == "-y":
            self.library_dirs |= _folders([value], where)
        elif option == "-I" or word in _INCLUDE_OPTIONS:
            self.include_dirs |= _folders([value], where)
        elif word.startswith("+incdir+"):
            self.include_dirs |= _folders(_plus_values(word), where)
        elif option == "-D" or word.startswith("+define+"):
            for definition in [value] if option == "-D" else _plus_values(word):
                definition = _QUOTING.sub(lambda match: match[1] or match[2] or "", definition)
                name, equals, text = definition.partition("=")
                self.defines[name] = text if equals else "1"
        elif word.startswith("+libext+"):
            self.library_suffixes += _plus_values(word)
        elif not word.startswith(("-", "+")):
            self._add_file(_listed(word, where), where)
        elif not (_NO_EFFECT.fullmatch(word) or word in _NO_EFFECT_WITH_VALUE):
            what = f"unknown option {word!r} in a file list"
            fix = "A list can hold files, +incdir+, +define+, +libext+, -I, -D, -f, -F, -v and -y."
            raise SourceError(what, fix, [where])


def each_path(paths: Paths) -> list[str | os.PathLike[str]]:
    """One path, or several, as a list."""
    found = list(paths) if isinstance(paths, Iterable) and not isinstance(paths, str) else [paths]
    for path in found:
        if not isinstance(path, str | os.PathLike):
            raise KindError(f"expected a path or a list of paths, not {path!r}")
    return found


def existing(path: Path, where: Location, folder: bool = False) -> Path:
    """The absolute path of a file or folder that is there."""
    path = path.expanduser()
    if path.is_dir() if folder else path.is_file():
        return path.resolve()
    kind = "folder" if folder else "file"
    if path.exists():
        raise MissingFileError(f"{path} is not a {kind}", "", [where])
    raise MissingFileError(f"no such {kind}: {path}", _missing_path_fix(path), [where])


def _missing_path_fix(missing: Path) -> str:
    if "*" in str(missing):
        return "Patterns are not expanded: name each one."
    if not missing.parent.is_dir():
        return f"There is no folder {missing.parent.absolute()}."
    neighbours = sorted(os.listdir(missing.parent))
    for name in neighbours:
        if name.startswith(f"{missing.name} "):
            return f"Did you mean {name!r}? In a file list, a path with a space needs quotes."
    return suggestion(missing.name, neighbours)


def _listed(word: str, where: Location, folder: bool = False) -> Path:
    """A path in a list. Tools differ on where it starts: beside the list, or the working folder."""
    path = Path(word.strip('"').replace("\\", "/")).expanduser()
    beside = Path(where.file).parent / path
    if not path.exists():
        return existing(beside, where, folder)
    # A folder such as "." is there both ways, and means the list's own.
    if not folder and beside.exists() and not beside.samefile(path):
        what = f"{word} could be {beside} or {path.absolute()}"
        raise SourceError(what, "Write its full path.", [where])
    return existing(beside if beside.exists() else path, where, folder)


def _folders(words: list[str], where: Location) -> dict[Path, None]:
    """A folder to search need not be there: a build may make it later, or never."""
    found: dict[Path, None] = {}
    for word in words:
        with suppress(MissingFileError):
            found[_listed(word, where, folder=True)] = None
    return found


def _plus_values(word: str) -> list[str]:
    return re.findall(r'(?:"[^"]*"|[^+])+', word)[1:]


def _words(path: Path) -> Iterator[tuple[str, Location]]:
    text = path.read_text(encoding="utf-8-sig", errors="surrogateescape")
    if "\0" in text:
        what = f"{path} is not UTF-8 text"
        raise SourceError(what, "Save it as UTF-8.", [Location(str(path), 1)])
    line, counted = 1, 0
    for match in _COMMENT_OR_WORD.finditer(text):
        line += text.count("\n", counted, match.start())
        counted = match.start()
        if not match["comment"]:
            where = Location(str(path), line)
            yield _expanded(match[0], where), where


def _expanded(word: str, where: Location) -> str:
    def value(match: re.Match[str]) -> str:
        name = match[1] or match[2] or match[3]
        if name not in os.environ:
            raise SourceError(f"the environment variable {name} is not set", "", [where])
        return os.environ[name]

    return _VARIABLE.sub(value, word)
