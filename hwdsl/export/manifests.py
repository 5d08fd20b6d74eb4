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


def file_list_text(top: ir.Module, own_files: Mapping[Path, str]) -> str:
    """Include folders, macros, foreign sources in the order given, and last our own files."""
    from hwdsl.verilog_import.slang.together import read_together  # loads slang

    foreign = read_together(ir.hierarchy(top), "".join(own_files.values()))
    lines = [f"+incdir+{_word(folder)}" for folder in foreign.include_dirs]
    lines += [f"+define+{name}={text}" for name, text in foreign.defines]
    lines += map(_word, (*foreign.sources, *(str(path.resolve()) for path in own_files)))
    return "".join(line + "\n" for line in lines)


def _word(path: str) -> str:
    return f'"{path}"' if re.search(r"\s", path) else path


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
        "sources": list(foreign.sources),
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
