"""Synthesis, place and route, and packing."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from hwdsl import ir
from hwdsl.emit.names import escaped, plain
from hwdsl.ir import Op
from hwdsl.ir.errors import RangeError, ToolError, UnknownNameError, UnsupportedError, suggestion
from hwdsl.support.files import write_atomically

from . import lowering, pins, timing, tools
from .lowering import Lowered
from .netlist import REGISTER_ATTRIBUTE, JsonModule, Netlist
from .parts import Part

_SCRIPT_SYNTAX = re.compile(r'["\n\r\t;#*?\[]')
_UTILIZATION = re.compile(r"no BELs remaining to implement cell type '(\w+)'")


@dataclass(frozen=True)
class Result:
    """`bitstream` is None if a target was missed. `untimed` says what the figures leave out."""

    bitstream: Path | None
    usage: Mapping[lowering.Path, Counter[str]]
    device: Mapping[str, tuple[int, int]]  # how many of each kind of site are used, and exist
    clocks: list[timing.Clock]
    crossings: Mapping[tuple[str, str], float]
    untimed: list[str]


def build(
    design: object,
    part: Part,
    pin_file: Path,
    folder: Path,
    *,
    aliases: Mapping[str, str] | None = None,
    targets: Mapping[str, float] | None = None,
    dsp: bool | None = None,
    seed: int = 1,
    step: Callable[[str], AbstractContextManager[object]] = nullcontext,
) -> Result:
    """Writes the bitstream, the netlist and the tools' logs into `folder`, once all have run.

    `aliases` and `targets` are as `pins.fitted` takes them. `step` is entered around each tool.
    """
    top, targets, nextpnr = ir.module_of(design), targets or {}, f"nextpnr-{part.family}"
    if dsp and not part.has_dsps:
        raise RangeError(f"{part.name} has no DSPs", where=[])
    constraints = pins.fitted(pin_file, part, top, aliases or {}, targets)
    tools.require("yosys", nextpnr)
    source = lowering.lowered(top)
    with tempfile.TemporaryDirectory(prefix="hwdsl-") as temporary:
        work = Path(temporary)
        with step("synthesising"):
            netlist, yosys_log = synthesized(source, part, work, dsp)
        for name in targets.keys() - {"", *netlist.bits}:
            clocks = [port.name for port in top.ports if port.shape.kind is ir.Kind.CLOCK]
            raise UnknownNameError(f"{top.name} has no clock {name}", suggestion(name, clocks), [])
        with step("placing and routing"):
            (work / f"pins{part.pin_suffix}").write_text(constraints, encoding="utf-8")
            nextpnr_log = _place_and_route(part, work, targets.get("", timing.NO_TARGET), seed)
        report: timing.JsonReport = json.loads((work / "report.json").read_bytes())
        found = timing.clocks(report, netlist, source, targets)
        crossings = timing.crossings(report)
        base = folder / plain(top.name)
        files: dict[str, str | bytes] = {
            ".netlist.v": (work / "netlist.v").read_bytes(),
            ".yosys.log": yosys_log,
            ".nextpnr.log": nextpnr_log,
        }
        is_met = not any(clock.is_missed for clock in found)
        if is_met:
            with step("packing"):
                tools.run(
                    "icepack" if part.family == "ice40" else "ecppack", work, "routed", "bits"
                )
            files[part.bitstream_suffix] = (work / "bits").read_bytes()
    bitstream = base.with_suffix(part.bitstream_suffix)
    if not is_met:  # an older one would pass for this design's
        bitstream.unlink(missing_ok=True)
    for suffix, content in files.items():
        write_atomically(base.with_suffix(suffix), content)
    sites = report["utilization"].items()
    return Result(
        bitstream if is_met else None,
        netlist.usage(),
        {kind: (each["used"], each["available"]) for kind, each in sites if each["used"]},
        found,
        crossings,
        list(_untimed(netlist, crossings)),
    )


def synthesized(
    source: Lowered, part: Part, work: Path, dsp: bool | None = None
) -> tuple[Netlist, str]:
    """Writes netlist.json and netlist.v into `work`. Gives the netlist and Yosys's log."""
    (work / "design.v").write_text(source.text, encoding="utf-8")
    synthesis = f"{part.synthesis(dsp)} -top {escaped(source.name)}"
    marks = [
        f'setattr -set {REGISTER_ATTRIBUTE} "{name}" w:{name} %ci1:+[Q] t:$*dff* %i'
        for name, cell in source.cells.items()
        if isinstance(cell, ir.Register) and cell.init.attr and part.family == "ice40"
    ]
    script = [
        _read_command(source, work),
        f"{synthesis} -run :coarse",
        *marks,
        # The step `check` would rename cells after their neighbours, so the rest of it is here.
        f"{synthesis} -run coarse:check",
        "hierarchy -check",
        "stat",
        "check -noinit",
        "blackbox =A:whitebox",
        "write_json netlist.json",
        "write_verilog -noattr netlist.v",
    ]
    (work / "synthesis.ys").write_text("\n".join([*script, ""]), encoding="utf-8")
    tools.run("yosys", work, "-q", "-l", "yosys.log", "-s", "synthesis.ys")
    modules = json.loads((work / "netlist.json").read_bytes())["modules"]
    module: JsonModule = modules[source.name]
    return Netlist(module, source), (work / "yosys.log").read_text("utf-8", errors="replace")


def _read_command(source: Lowered, work: Path) -> str:
    """Reads the design and its foreign sources, whose macros and folders go in files of ours."""
    modules = ir.hierarchy(source.top)
    if not any(module.foreign for module in modules):
        return "read_verilog -sv design.v"
    from hwdsl.verilog_import.slang.together import read_together  # loads slang

    foreign = read_together(modules, source.text)
    macros = "".join(f"`define {name} {text}\n" for name, text in foreign.defines)
    (work / "macros.v").write_text(macros, encoding="utf-8")
    # Yosys looks beside each source by itself, and takes no quotes around another folder.
    beside = {os.path.dirname(each) for each in foreign.sources}
    folders = [tools.seen_from(work, each) for each in foreign.include_dirs if each not in beside]
    files = [tools.seen_from(work, each) for each in foreign.sources]
    for path in (*folders, *files):
        if _SCRIPT_SYNTAX.search(path) or (" " in path and path in folders):
            what = f"Yosys cannot be given the path {os.path.normpath(work / path)!r}"
            raise UnsupportedError(what, "Rename it, with only letters, digits, - and _.", [])
    words = [*(f"-I{each}" for each in folders), "macros.v", *(f'"{each}"' for each in files)]
    return f"read_verilog -sv -defer {' '.join(words)} design.v"


def _place_and_route(part: Part, work: Path, target: float, seed: int) -> str:
    is_ice40, pin_file = part.family == "ice40", f"pins{part.pin_suffix}"
    files = ["--pcf", pin_file, "--asc"] if is_ice40 else ["--lpf", pin_file, "--textcfg"]
    try:
        return tools.run(
            f"nextpnr-{part.family}",
            work,
            *(*part.arguments(), *files, "routed", "--json", "netlist.json"),
            *("--report", "report.json", "--freq", str(target), "--seed", str(seed)),
            "--timing-allow-fail",
        )
    except ToolError as error:
        if full := _UTILIZATION.search(str(error)):
            raise ToolError(f"the design does not fit {part.name}: too few {full[1]}") from None
        raise


def _untimed(netlist: Netlist, crossings: Mapping[tuple[str, str], float]) -> Iterator[str]:
    """The paths that must fit in a cycle, and that nextpnr does not check."""
    if any(cell["type"] == "SB_MAC16" for cell in netlist.cells.values()):
        yield "paths through DSPs: nextpnr takes an iCE40's DSP for a register"
    for clock in sorted({name for pair in crossings for name in pair}):
        value = netlist.value_on(clock)
        if not value or value.op not in (Op.INPUT, Op.RESULT):
            yield f"paths to and from the clock {clock}, which logic makes: use an enable instead"
