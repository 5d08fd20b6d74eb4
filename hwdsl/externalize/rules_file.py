"""Rules in a TOML file. Nothing is imported or run from one: see `expressions`."""

from __future__ import annotations

import os
import re
import tomllib
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, cast

from hwdsl.ir import Location, here
from hwdsl.ir.errors import KindError, SourceError, suggestion
from hwdsl.verilog_import.file_list import existing

from .arguments import Arguments
from .expressions import Expression, Template
from .port_map import Entry
from .rule import Rule

VERSION = 1
Rules = Rule | str | os.PathLike[str] | Iterable[Rule | str | os.PathLike[str]]

_TEXT, _TEXTS, _TABLE, _FLAG = "text", "text or a list of texts", "a table", "true or false"
_TYPES = {_TEXT: str, _TEXTS: str, _TABLE: dict, _FLAG: bool}
_KEYS = {
    "target": _TEXT,
    "module": _TEXT,
    "source": _TEXTS,
    "include_dirs": _TEXTS,
    "defines": _TABLE,
    "parameters": _TABLE,
    "ports": _TABLE,
    "tie": _TABLE,
    "when": _TEXT,
    "path": _TEXTS,
    "instance_name": _TEXT,
    "optional": _FLAG,
    "tile": _TABLE,
}
_USE_SLASHES = "Write a path with / and not \\."
_RULE_HEADER = re.compile(r"\s*\[\[\s*rule\s*\]\]")


def listed(rules: Rules) -> list[Rule]:
    """Rules, and the rules in files, in order."""
    single = isinstance(rules, str | os.PathLike) or not isinstance(rules, Iterable)
    found: list[Rule] = []
    for each in [rules] if single else rules:  # type: ignore[union-attr]
        if not isinstance(each, Rule | str | os.PathLike):
            raise KindError(f"expected a Rule or the path of a rules file, not {each!r}")
        found += [each] if isinstance(each, Rule) else load_rules(each)
    return found


def load_rules(path: str | os.PathLike[str]) -> list[Rule]:
    """Reads the rules in a TOML file. Its relative paths start at its own folder."""
    file = existing(Path(path), here())
    top = Location(str(file), 1)
    try:
        text = file.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except (UnicodeDecodeError, RecursionError) as error:
        fix = "Save it as UTF-8." if isinstance(error, UnicodeDecodeError) else "It nests too deep."
        raise SourceError(f"{file.name} cannot be read as TOML", fix, [top]) from None
    except tomllib.TOMLDecodeError as error:
        line = re.search(r"at line (\d+)", str(error))
        where = Location(str(file), int(line[1])) if line else top
        fix = _syntax_fix(text.split("\n")[where.line - 1])
        raise SourceError(f"{file.name} is not valid TOML: {error}", fix, [where]) from None
    version = document.get("version")
    if version != VERSION or type(version) is not int:
        what = "states no version" if version is None else f"is of version {version!r}"
        fix = f"This hwdsl reads files that start with: version = {VERSION}"
        raise SourceError(f"the rules file {file.name} {what}", fix, [top])
    # tomllib keeps no positions, so lines are found in the text.
    lines = text.split("\n")
    whole = _Table(document, file, 1, lines)
    for key in document.keys() - {"version", "rule"}:
        is_rules_table = _KEYS.get(key) == _TABLE
        fix = f"Write [rule.{key}]." if is_rules_table else "Start each rule with [[rule]]."
        raise SourceError(f"unknown key {key!r}", fix, [whole.place(key)])
    tables = document.get("rule", [])
    if not isinstance(tables, list) or not all(isinstance(table, dict) for table in tables):
        fix = "Start each rule with [[rule]]."
        raise SourceError("rule is not a list of tables", fix, [whole.place("rule")])
    starts = [number for number, line in enumerate(lines) if _RULE_HEADER.match(line)]
    spans = zip(starts, [*starts[1:], len(lines)], strict=False)
    if len(starts) != len(tables):
        spans = zip([0] * len(tables), [0] * len(tables), strict=True)
    return [
        _Table(table, file, start + 1, lines[start:stop]).rule()
        for table, (start, stop) in zip(tables, spans, strict=True)
    ]


def _syntax_fix(line: str) -> str:
    if "\\" in line:
        return _USE_SLASHES
    if line.count("{") > line.count("}"):
        return "A table in braces must fit on one line. Give it a section, such as [rule.ports]."
    for character in line.partition("#")[0]:
        if not character.isascii():
            return f"Use plain quotes and spaces: this line has {character!a}."
    return ""


class _Table:
    """One [[rule]]."""

    def __init__(self, values: dict[str, Any], file: Path, first: int, lines: list[str]) -> None:
        self._values, self._file, self._first, self._lines = values, file, first, lines

    def place(self, key: str = "") -> Location:
        assigned = re.compile(rf"""(?:^|[\s{{,.\[])["']?{re.escape(key)}["']?\s*[=\]]""")
        found = (n for n, line in enumerate(self._lines) if key and assigned.search(line))
        return Location(str(self._file), self._first + next(found, 0))

    def _check(self) -> None:
        for key, value in self._values.items():
            if key not in _KEYS:
                what = f"unknown key {key!r} in a rule"
                raise SourceError(what, suggestion(key, _KEYS), [self.place(key)])
            items = value if _KEYS[key] == _TEXTS and isinstance(value, list) else [value]
            if not all(isinstance(each, _TYPES[_KEYS[key]]) for each in items):
                raise SourceError(f"{key} must be {_KEYS[key]}", "", [self.place(key)])
        for key in ("target", "module"):
            if key not in self._values:
                raise SourceError(f"a rule has no {key}", "", [self.place()])

    def rule(self) -> Rule:
        self._check()
        values = self._values
        module = Template(values["module"], self.place("module"))
        sources = [Template(each, self.place("source")) for each in self._paths("source")]
        when = Expression(values.get("when", "true"), self.place("when"))
        rule = Rule(
            values["target"],
            lambda c: module(c._values),
            source=(lambda c: [each(c._values) for each in sources]) if sources else None,
            parameters=self._computed("parameters"),
            ports=_port_entries(values.get("ports", {})),
            tie=self._computed("tie"),
            when=lambda c: when(c._values),
            path=values.get("path"),
            instance_name=values.get("instance_name"),
            include_dirs=self._paths("include_dirs"),
            defines=values.get("defines"),
            optional=values.get("optional", False),
            tile=self._tile() if "tile" in values else None,
        )
        rule._folder, rule._loc = self._file.parent, self.place()
        return rule

    def _tile(self) -> Callable[[Arguments], tuple[int, int]]:
        if self._values["tile"].keys() != {"height", "width"}:
            fix = "Write: tile = { height = 1024, width = 8 }"
            raise SourceError("tile needs a height and a width", fix, [self.place("tile")])
        size = self._computed("tile")
        return lambda c: cast("tuple[int, int]", (size(c)["height"], size(c)["width"]))

    def _paths(self, key: str) -> list[str]:
        value = self._values.get(key, [])
        paths = [value] if isinstance(value, str) else value
        for path in paths:
            if min(path, default=" ") < " ":  # "rtl\fifo.v" is valid TOML, with a form feed in it
                what = f"{path!r} has a control character"
                raise SourceError(what, _USE_SLASHES, [self.place(key)])
        return [path.replace("\\", "/") for path in paths]

    def _computed(self, key: str) -> Callable[[Arguments], Mapping[str, object]]:
        """A table whose texts are expressions."""
        table = self._values.get(key, {})
        expressions = {
            name: Expression(value, self.place(name))
            for name, value in table.items()
            if isinstance(value, str)
        }
        return lambda c: table | {name: each(c._values) for name, each in expressions.items()}


def _port_entries(table: dict[str, Any]) -> dict[str, Entry]:
    """TOML has no None, so `false` stands for it; and it reads the key `I.x` as a table."""
    entries, pending = dict[str, Entry](), list(table.items())
    for name, value in pending:
        if isinstance(value, dict):
            pending += [(f"{name}.{key}", inner) for key, inner in value.items()]
        else:
            entries[name] = None if value is False else value
    return entries
