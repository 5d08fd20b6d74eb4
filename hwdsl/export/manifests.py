"""What is written beside a design's Verilog: a file list for other tools, and a report of swaps."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from hwdsl import ir
from hwdsl.externalize.adapter import Swap, swap_of
from hwdsl.externalize.arguments import generator_name, shown_value

REPORT_VERSION = 1
_PLAIN_MACRO = re.compile(r"[\w'.-]+", re.ASCII)


def file_list(top: ir.Module, path: Path, own_files: Mapping[Path, str]) -> list[tuple[Path, str]]:
    """The list at `path`: include folders, macros, foreign sources in order, and our own files.

    Tools unquote a list's words differently, so a macro that needs quotes goes into a header.
    """
    from hwdsl.verilog_import.slang.together import read_together, trimmed_libraries  # loads slang

    def word(file: str | Path) -> str:
        text = _relative(file)
        beside = (path.parent / text).resolve()  # where some tools, and we, look too
        is_taken = text == "." or beside.exists() or beside in map(Path.resolve, own_files)
        if is_taken and beside != Path(file).resolve():
            text = str(Path(file).resolve())
        text = "./" * text.startswith(("-", "+", "#")) + text
        return f'"{text}"' if re.search(r"\s", text) else text

    foreign = read_together(ir.hierarchy(top), "".join(own_files.values()))
    plain = {name: text for name, text in foreign.defines if _PLAIN_MACRO.fullmatch(text)}
    others = [f"`define {name} {text}\n" for name, text in foreign.defines if name not in plain]
    headers = [(path.with_suffix(".defines.vh"), "".join(others))] if others else []
    lines = [f"+incdir+{word(folder)}" for folder in foreign.include_dirs]
    lines += [f"+define+{name}={text}" for name, text in plain.items()]
    lines += (word(header) for header, _ in headers)
    copies = {
        source: (path.with_suffix(f".lib{number}{Path(source).suffix}"), text)
        for number, (source, text) in enumerate(trimmed_libraries(foreign).items())
    }
    for source in foreign.sources:
        listed = copies[source][0] if source in copies else source
        lines.append("-v " * (source in foreign.libraries) + word(listed))
    lines += map(word, own_files)
    return [*headers, *copies.values(), (path, "".join(line + "\n" for line in lines))]


def _relative(path: str | Path) -> str:
    """From the working folder, where `-f` starts, if the path is under that."""
    whole, folder = Path(path).resolve(), Path.cwd().resolve()
    return (whole.relative_to(folder) if whole.is_relative_to(folder) else whole).as_posix()


def report_text(top: ir.Module) -> str:
    """JSON: for each declared module, its parameters and the instance paths that became it."""
    groups: dict[tuple[object, ...], tuple[Swap, list[str]]] = {}
    for path, swap in _swaps(top):
        groups.setdefault((swap.rule, swap.foreign), (swap, []))[1].append(path)
    swaps = [_entry(*group) for group in groups.values()]
    return json.dumps({"version": REPORT_VERSION, "top": top.name, "swaps": swaps}, indent=2) + "\n"


def _entry(swap: Swap, paths: list[str]) -> dict[str, object]:
    origin, foreign = swap.default.origin, swap.foreign.foreign or ir.Foreign()
    return {
        "generator": generator_name(origin and origin.generator),
        "arguments": {name: _plain(each) for name, each in swap.values.items()},
        "module": swap.foreign.name,
        "parameters": dict(foreign.parameters),
        "sources": [_relative(source) for source in foreign.sources],
        "instances": paths,
    }


def _plain(value: object) -> object:
    return value if isinstance(value, int | str | None) else shown_value(value)


def _swaps(top: ir.Module) -> Iterator[tuple[str, Swap]]:
    above: set[ir.Module] = set()
    for module in ir.hierarchy(top):
        if swap_of(module) or any(each.module in above for each in module.instances()):
            above.add(module)
    pending = [("", top)]
    while pending:
        path, module = pending.pop()
        if swap := swap_of(module):
            yield path, swap
            continue
        inner = [each for each in module.instances() if each.module in above]
        pending += [(f"{path}.{each.name}".lstrip("."), each.module) for each in reversed(inner)]
