"""What is written beside a design's Verilog: a file list for other tools, and a report of swaps."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path

from hwdsl import ir
from hwdsl.externalize.adapter import Swap, swap_of
from hwdsl.externalize.arguments import generator_name, shown_value
from hwdsl.ir.errors import SourceError, WiringError

REPORT_VERSION = 1


def file_list_text(top: ir.Module, own_file: Path) -> str:
    """Include folders, macros, foreign sources in the order given, and last our own file."""
    modules = [module for module in ir.hierarchy(top) if module.foreign]
    foreign = [module.foreign for module in modules if module.foreign]
    macros: dict[str, tuple[str, ir.Module]] = {}
    for module, each in zip(modules, foreign, strict=True):
        for name, text in each.defines:
            first_text, first = macros.setdefault(name, (text, module))
            if first_text != text:
                what = f"{name} is {first_text} for {first.name} and {text} for {module.name}"
                fix = "One file list can give a macro only one value."
                raise WiringError(what, fix, [first.loc, module.loc])
    _check_sources_read_alike(modules, {name: text for name, (text, _) in macros.items()})
    lines = [f"+incdir+{_word(folder)}" for each in foreign for folder in each.include_dirs]
    lines += [f"+define+{name}={text}" for name, (text, _) in macros.items()]
    lines += [_word(path) for each in foreign for path in each.sources]
    lines.append(_word(str(own_file.resolve())))
    return "".join(line + "\n" for line in dict.fromkeys(lines))


def _check_sources_read_alike(modules: list[ir.Module], macros: dict[str, str]) -> None:
    """Each module was read and proved alone, but in a list one's macros reach the others' files."""
    apart = {replace(each.foreign, parameters=()): each for each in modules if each.foreign}
    apart = {each: module for each, module in apart.items() if each.has_source}
    if len(apart) < 2:
        return
    from hwdsl.verilog_import.slang.unit import Unit  # loads slang

    everything = ir.Foreign(
        sources=tuple(dict.fromkeys(path for each in apart for path in each.sources)),
        include_dirs=tuple(folder for each in apart for folder in each.include_dirs),
        defines=tuple(macros.items()),
        text="\n".join(dict.fromkeys(each.text for each in apart)),
    )
    try:
        together = Unit(everything)
    except SourceError as error:
        fix = error.fix or 'Beside SystemVerilog, older files may need `begin_keywords "1364-2005".'
        raise SourceError(f"in one file list: {error.what}", fix, error.where) from None
    for foreign, module in apart.items():
        alone = Unit(foreign)
        for name in alone.modules:
            for ours, theirs in zip_longest(alone.tokens(name), together.tokens(name)):
                if not (ours and theirs and ours.rawText == theirs.rawText):
                    raise WiringError(
                        f"in one file list, another module's macros or includes change {name}",
                        "Give the modules the same defines and include_dirs, or `undef the macro.",
                        [alone.place(ours.location) if ours else None, module.loc],
                    )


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
