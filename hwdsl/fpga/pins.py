"""A board's pin file, PCF or LPF, fitted to a design's ports.

nextpnr gets a copy with the same line numbers, so that its errors name the user's lines.
"""

from __future__ import annotations

import codecs
import re
from collections.abc import Mapping
from pathlib import Path

from hwdsl.emit.names import port_names
from hwdsl.ir import Module
from hwdsl.ir.errors import SourceError, UnknownNameError, UnsupportedError, WiringError, suggestion
from hwdsl.passes.pins import pulls

from .parts import Part

# Each matches a statement up to the name of its signal.
_PCF_NAME = r"(?:[ \t]+(?:-pullup(?:_resistor)?[ \t]+\S+|-\S+))*[ \t]+(?P<name>\S+)"
_LPF_NAME = r'\s+(?:COMP|PORT|NET)\s+"?(?P<name>[^\s";]+)'
_NAMING = {
    "ice40": re.compile(rf"^[ \t]*(?P<verb>set_io|set_frequency){_PCF_NAME}.*", re.MULTILINE),
    "ecp5": re.compile(rf"\b(?P<verb>LOCATE|IOBUF|FREQUENCY){_LPF_NAME}[^;]*;"),
}
_COMMENT = re.compile(r"(#|//).*")
_PLACING, _TIMING = ("set_io", "LOCATE"), ("set_frequency", "FREQUENCY")


def port_bits(top: Module) -> dict[str, list[str]]:
    """For each port, what a pin file calls its bits."""
    names = port_names(top)
    return {port.name: _bits(names[port.name], port.width) for port in top.ports if port.width}


def fitted(
    path: Path, part: Part, top: Module, aliases: Mapping[str, str], clocks: Mapping[str, float]
) -> str:
    """The file's text for nextpnr, with only the statements that the design has a use for.

    `aliases` gives the file's name for a port or a bit of one. `clocks` gives targets in MHz, which
    replace the file's; that under "" replaces them all.
    """
    text, naming = _read(path, part), _NAMING[part.family]
    placed = [each["name"] for each in naming.finditer(text) if each["verb"] in _PLACING]
    ours = _assigned(path, top, aliases, placed)
    taken, pulled = set(ours.values()), _pulled(part, top)

    def fit(statement: re.Match[str]) -> str:
        name = ours.get(statement["name"])
        if statement["verb"] in _TIMING:
            # One that names no pin may name a net, such as a PLL's output.
            is_net = statement["name"] not in (*placed, *taken)
            name = name or (statement["name"] if is_net else None)
            name = None if name in clocks or "" in clocks else name
        if name is None:
            return "\n" * statement[0].count("\n")
        start, end = statement.span("name")
        before, after = text[statement.start() : start], text[end : statement.end()]
        if name in pulled and statement["verb"] == "set_io":
            before = re.sub(r"-pullup\s+\S+\s+", "", before) + "-pullup yes "
        return before + name + after

    target = "set_frequency {} {}" if part.family == "ice40" else 'FREQUENCY NET "{}" {} MHZ;'
    targets = [target.format(name, mhz) for name, mhz in clocks.items() if name]
    modes = [f'IOBUF PORT "{bit}" PULLMODE={mode};' for bit, mode in pulled.items()]
    return "\n".join([naming.sub(fit, text), *targets, *modes * (part.family == "ecp5"), ""])


def _pulled(part: Part, top: Module) -> dict[str, str]:
    """UP or DOWN, for each bit that a tristate pulls."""
    found, ports = dict[str, str](), port_bits(top)
    for name, pull in pulls(top).items():
        if pull.down and part.family == "ice40":
            fix = "Leave out pull=0, and put a resistor on the board."
            raise UnsupportedError(
                f"an iCE40 cannot pull {name} down", fix, [top.port_locs.get(name)]
            )
        for mode, mask in (("UP", pull.up), ("DOWN", pull.down)):
            found |= {bit: mode for index, bit in enumerate(ports[name]) if mask >> index & 1}
    return found


def _bits(name: str, width: int) -> list[str]:
    return [name] if width == 1 else [f"{name}[{index}]" for index in range(width)]


def _read(path: Path, part: Part) -> str:
    if path.suffix.lower() in {".pcf", ".lpf", ".xdc", ".cst", ".qsf", ".ucf"} - {part.pin_suffix}:
        raise SourceError(f"{part.name} takes a {part.pin_suffix} file, and not {path}", where=[])
    data = path.read_bytes()
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if is_utf16 else "utf-8-sig", errors="replace")
    return _COMMENT.sub("", re.sub(r"\r\n?", "\n", text).replace("\xa0", " "))


def _assigned(
    path: Path, top: Module, aliases: Mapping[str, str], placed: list[str]
) -> dict[str, str]:
    """For each of the file's names that the design uses, the design's own."""
    ports = port_bits(top)
    theirs = {bit: bit for bits in ports.values() for bit in bits}
    # Whole ports go first, so that one bit can then go elsewhere.
    for name, alias in sorted(aliases.items(), key=lambda pair: pair[0] not in ports):
        if name not in ports and name not in theirs:
            what = f"{top.name} has no port {name}"
            raise UnknownNameError(what, suggestion(name, [*ports, *theirs]), [])
        bits = ports.get(name, [name])
        theirs.update(zip(bits, _bits(alias, len(bits)), strict=True))
    ours: dict[str, str] = {}
    missing: list[str] = []
    for bit, wanted in theirs.items():
        name = wanted if wanted in placed else f"{wanted}[0]"
        if name not in placed:
            missing.append(bit if wanted == bit else f"{bit} (as {wanted})")
        elif ours.setdefault(name, bit) != bit:
            raise WiringError(f"{ours[name]} and {bit} are both on the pin {name}", where=[])
    if missing:
        free = [name for name in placed if name not in ours]
        listed = ", ".join(free[:20]) + ", ..." * (len(free) > 20)
        raise WiringError(
            f"{path} has no pin for {', '.join(missing[:8])}{', ...' * (len(missing) > 8)}",
            f"Add one, or give the file's name for it: --pin PORT=NAME. Unused: {listed or 'none'}",
            [top.loc],
        )
    return ours
