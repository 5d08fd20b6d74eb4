"""Yosys's assertion and print cells as IR."""

from __future__ import annotations

import re
import warnings

from hwdsl.ir import Assertion, Display, Node

from ..errors import BROKEN_QUALIFIER, refusal
from ..slang.listing import Lines
from .nets import Nets, YosysCell
from .process import WRAPPER

EFFECTS = frozenset({"$check", "$print"})
# Yosys writes each argument as {bits:, justification, padding, width, base, and "s" if signed}.
_FIELD = re.compile(r"\{\{|\}\}|\{(\d+):[<>=].\d*([a-zA-Z])[^{}]*?(s?)\}")
_FORMATS = {"d": "d", "h": "x", "H": "x", "b": "b", "c": "c"}


def effect(nets: Nets, cell: YosysCell, lines: Lines, top: str) -> Assertion | Display | None:
    edges = cell.width("TRG") if cell.number("TRG_ENABLE") else 0
    clock = nets.level(cell, "TRG") if edges == 1 else None
    enable = nets.value(cell.pins["EN"])
    if enable is nets.build.const(1, 0):
        return None
    if cell.type == "$print":
        if nets.unknowns.is_for_proof:  # a proof prints nothing
            return None
        display = _display(nets, cell, clock, enable, top) if clock else None
        if not display and cell.loc:
            message = "this print is left out: only whole lines of numbers, at a clock edge, import"
            warnings.warn_explicit(message, UserWarning, cell.loc.file, cell.loc.line)
        return display
    message = lines.messages.get(cell.line, "assertion failed")
    is_goal = message == BROKEN_QUALIFIER and nets.unknowns.is_for_proof
    if cell.parameters["FLAVOR"] == "cover" and not is_goal:  # it counts, and changes nothing
        return None
    if edges > 1:
        raise refusal("an assertion that runs on several edges", cell.loc)
    holds = nets.build.or_(nets.build.not_(enable), nets.value(cell.pins["A"]))
    return Assertion(holds, message, clock, loc=cell.loc)


def _display(nets: Nets, cell: YosysCell, clock: Node, enable: Node, top: str) -> Display | None:
    form = cell.parameters["FORMAT"].replace("\\" + WRAPPER, top)  # from %m
    if not form.endswith("\n"):
        return None
    texts, values, formats = [""], [], []
    bits, done = cell.pins["ARGS"], 0
    for field in _FIELD.finditer(form):
        texts[-1] += form[done : field.start()]
        done = field.end()
        if not field[1]:
            texts[-1] += field[0][0]
            continue
        width, base = int(field[1]), field[2]
        if not width or base not in _FORMATS:  # Yosys loses a string constant, and has no $time
            return None
        value, bits = bits[:width], bits[width:]
        starts = reversed(range(0, width, 8)) if base == "c" else [0]
        for low in starts:
            values.append(nets.value(value[low : low + 8] if base == "c" else value))
            formats.append("s" if base == "d" and field[3] else _FORMATS[base])
            texts.append("")
    texts[-1] += form[done:-1]
    return Display(clock, enable, tuple(texts), tuple(values), tuple(formats), loc=cell.loc)
