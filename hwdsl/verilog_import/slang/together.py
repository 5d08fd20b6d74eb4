"""Checks that modules which were each read alone mean the same in one compilation unit."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import replace
from itertools import zip_longest

from hwdsl.ir import Foreign, Module
from hwdsl.ir.errors import SourceError, WiringError

from .unit import Unit

_TESTED_MACRO = re.compile(r"`(?:ifn?def|elsif)\s+(\w+)")
_PROBE = "`ifdef {0}\nmodule hwdsl_defined_{0}; endmodule\n`endif\n"


def read_together(modules: Iterable[Module], own_text: str) -> Foreign:
    """The sources, include folders and macros of all the foreign modules, as a tool takes them.

    Refuses them if one module's would change another, or `own_text`, which the tool reads last.
    """
    apart = {
        replace(each.foreign, parameters=(), power=()): each for each in modules if each.foreign
    }
    macros: dict[str, tuple[str, Module]] = {}
    for foreign, module in apart.items():
        own_text = own_text.replace(foreign.text.strip(), "")
        for name, text in foreign.defines:
            first_text, first = macros.setdefault(name, (text, module))
            if first_text != text:
                what = f"{name} is {first_text} for {first.name} and {text} for {module.name}"
                fix = "One file list can give a macro only one value."
                raise WiringError(what, fix, [first.loc, module.loc])
    tested = sorted(set(_TESTED_MACRO.findall(own_text)))
    everything = Foreign(
        sources=tuple(dict.fromkeys(path for each in apart for path in each.sources)),
        include_dirs=tuple(dict.fromkeys(folder for each in apart for folder in each.include_dirs)),
        defines=tuple((name, text) for name, (text, _) in macros.items()),
        libraries=tuple(
            path
            for path in dict.fromkeys(path for each in apart for path in each.libraries)
            if all(path in each.libraries for each in apart if path in each.sources)
        ),
    )
    if len(apart) < 2 and not tested:
        return everything
    texts = [*map(_PROBE.format, tested), *dict.fromkeys(each.text for each in apart)]
    try:
        together = Unit(replace(everything, text="\n".join(texts)))
    except SourceError as error:
        fix = error.fix or 'Beside SystemVerilog, older files may need `begin_keywords "1364-2005".'
        raise SourceError(f"in one file list: {error.what}", fix, error.where) from None
    for name in tested:
        if f"hwdsl_defined_{name}" in together.modules:
            raise WiringError(
                f"in one file list, a foreign module's macro {name} changes the design's own "
                "Verilog, and may remove its assertions",
                f"Take the macro out of defines, or add a last source with the line: `undef {name}",
                [macros[name][1].loc if name in macros else None],
            )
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
    return everything


def in_2005(foreign: Iterable[Foreign]) -> set[str]:
    """The sources that parse only with the keywords of Verilog-2005."""
    apart = {replace(each, parameters=(), power=()) for each in foreign if each.sources}
    old = (each for each in apart if all(path.lower().endswith(".v") for path in each.sources))
    return {path for each in old if Unit(each).is_2005 for path in each.sources}


def trimmed_libraries(foreign: Foreign) -> dict[str, str]:
    """For what `read_together` gives: the text to hand a tool in place of each of these files."""
    return Unit(foreign).trimmed_libraries() if foreign.libraries else {}
