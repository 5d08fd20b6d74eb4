"""What each command does. Back ends are imported where they are used, so `--help` is quick."""

from __future__ import annotations

import dataclasses
import os
import re
from argparse import Namespace
from pathlib import Path
from typing import Any, TextIO

import hwdsl as m
from hwdsl import ir
from hwdsl.ir.errors import suggestion
from hwdsl.support.files import write_atomically

from .designs import load_design, load_rules, pairs
from .errors import Exit, UsageError
from .progress import progress

FORMATS = {"verilog": ".v", "coreir": ".json", "mlir": ".mlir"}
DRAWINGS = {"dot": ".dot", "svg": ".svg"}
_BINARY_SUFFIX = ".hwbin"


def run(options: Namespace, output: TextIO) -> Exit:
    if options.design.endswith(_BINARY_SUFFIX):
        return _describe_binary(options, output)
    with progress(f"building {options.design}", options.quiet):
        design = load_design(options.design, options.parameters)
        rules = load_rules(options.rules)
        design = m.externalize.apply(design, rules) if rules else design
    if options.command == "check":
        from .check import check_swaps

        return check_swaps(design, options, output)
    if options.command == "fpga":
        from .fpga import build_bitstream

        return build_bitstream(design, options, output)
    activity, command = _COMMANDS[options.command]
    with progress(activity, options.quiet):
        text, status = command(design, options)
    output.write(text)
    return status


def _destination(design: object, options: Namespace, formats: dict[str, str]) -> tuple[str, str]:
    """The format, and the file's path less its suffix, which is empty for stdout."""
    given = "" if options.output in ("-", "/dev/stdout") else options.output
    if given.endswith(("/", os.sep)) or os.path.isdir(given):
        given = os.path.join(given, ir.module_of(design).name)
    elif os.path.exists(given) and not os.path.isfile(given):
        raise UsageError(f"{given} is not a file or a folder", "Leave out -o, and redirect stdout.")
    suffix = Path(given).suffix
    implied = next((name for name, each in formats.items() if each == suffix), None)
    chosen = options.format or implied or next(iter(formats))
    if suffix not in ("", formats[chosen]):
        listed = ", ".join(f"{each} for {name}" for name, each in formats.items())
        raise UsageError(f"{chosen} cannot be written to a {suffix} file", f"Use {listed}.")
    return chosen, given.removesuffix(suffix)


def _compile(design: object, options: Namespace) -> tuple[str, Exit]:
    from hwdsl.emit.verilog.design import Dialect
    from hwdsl.export.compilation import text_of

    dialect: Dialect = options.dialect or ("sv" if options.output.endswith(".sv") else "verilog")
    formats = FORMATS | {"verilog": ".sv"} if dialect == "sv" else FORMATS
    chosen, base = _destination(design, options, formats)
    if options.source_lines and chosen != "verilog":
        raise UsageError("--source-lines is for Verilog")
    is_styled = options.dialect or options.split or not options.power_up
    if chosen != "verilog" and (is_styled or options.prefix is not None):
        raise UsageError("--dialect, --split, --no-power-up and --prefix are for Verilog")
    style = {key: vars(options)[key] for key in ("source_lines", "power_up", "prefix")}
    if base:
        extras = {key: vars(options)[key] for key in ("file_list", "report", "split")}
        extras["dialect"] = dialect if chosen == "verilog" else None
        m.compile(base, design, chosen, constraints=_constraints(options), **style, **extras)
        return "", Exit.OK
    if options.file_list or options.report:
        raise UsageError("--file-list and --report are written beside a file", "Name it with -o.")
    if _constraints(options):
        raise UsageError("constraints are written beside a file", "Name it with -o.")
    if options.split:
        raise UsageError("--split writes several files", "Name their folder with -o.")
    return text_of(design, chosen, dialect=dialect, **style), Exit.OK


def _constraints(options: Namespace) -> bool | dict[str, float]:
    periods = pairs("--period", options.periods)
    try:
        return {name: float(text) for name, text in periods.items()} or bool(options.constraints)
    except ValueError:
        raise UsageError("--period takes CLOCK=NS, such as CLK=12.5") from None


def _info(design: object, options: Namespace) -> tuple[str, Exit]:
    from .summary import summary

    return summary(ir.module_of(design), options.depth), Exit.OK


def _draw(design: object, options: Namespace) -> tuple[str, Exit]:
    from hwdsl import emit

    chosen, base = _destination(design, options, DRAWINGS)
    text = (emit.to_svg if chosen == "svg" else emit.to_dot)(design)
    if base:
        write_atomically(base + DRAWINGS[chosen], text)
    return "" if base else text, Exit.OK


def _crossings(design: object, options: Namespace) -> tuple[str, Exit]:
    inputs = {k: None if v == "async" else v for k, v in pairs("--input", options.inputs).items()}
    related = [[name.strip() for name in group.split(",")] for group in options.related]
    waive = [[name.strip() for name in pair.split(",")] for pair in options.waive]
    found = m.verify.clock_crossings(design, inputs=inputs, related=related, waive=waive)
    count = f"{len(found) or 'no'} unsafe crossing{'s' * (len(found) != 1)}\n"
    return "\n\n".join([*map(str, found), count]), Exit.FOUND if found else Exit.OK


def _binary(design: object, options: Namespace) -> tuple[str, Exit]:
    _, base = _destination(design, options, {"a binary": _BINARY_SUFFIX})
    if not base:
        raise UsageError("a binary is not written to stdout", "Name a file with -o.")
    binary = m.to_binary(design, [_target(*words) for words in options.targets or [["native"]]])
    binary.save(base + _BINARY_SUFFIX)
    return "".join(f"{each}\n" for each in binary.objects), Exit.OK


def _target(name: str, *settings: str) -> m.targets.Target:
    kinds: dict[str, type[m.targets.Native | m.targets.NVPTX | m.targets.AMDGPU]]
    kinds = {"native": m.targets.Native, "nvptx": m.targets.NVPTX, "amdgpu": m.targets.AMDGPU}
    if name.lower() not in kinds:
        raise UsageError(f"there is no target {name!r}", suggestion(name, kinds))
    kind = kinds[name.lower()]
    known = [field.name for field in dataclasses.fields(kind)]
    values: dict[str, Any] = {}
    for key, text in pairs(f"--target {name}", settings).items():
        if key not in known:
            raise UsageError(f"the target {name} has no option {key!r}", suggestion(key, known))
        is_number = key == "level" and text.isdecimal()
        values[key] = text.split(os.pathsep) if key == "link" else int(text) if is_number else text
    return kind(**values)


def _describe_binary(options: Namespace, output: TextIO) -> Exit:
    from .summary import table

    if options.command != "info" or options.parameters or options.rules:
        what = "a binary holds no netlist"
        raise UsageError(what, f"It can be listed: hwdsl info {options.design}")
    binary = m.targets.Binary.load(options.design)
    objects = [(each,) for each in binary.objects]
    output.write(table(("Port", "Direction", "Type"), binary.ports) + "\n")
    output.write(table((f"Object of {binary.name}",), objects))
    return Exit.OK


def _mesh(design: object, options: Namespace) -> tuple[str, Exit]:
    from hwdsl.mesh import Mesh, report

    if not re.fullmatch(r"[0-9]{1,9}(x[0-9]{1,9})*", options.mesh):
        raise UsageError(f"--mesh takes a shape such as 4 or 2x2, not {options.mesh!r}")
    mesh = Mesh(*map(int, options.mesh.split("x")), halo=options.halo)
    made = report(design, mesh, latency=options.latency / 1e6, bandwidth=options.bandwidth * 1e9)
    return f"{made}\n", Exit.OK


_COMMANDS = {
    "compile": ("compiling", _compile),
    "info": ("counting", _info),
    "draw": ("drawing", _draw),
    "crossings": ("tracing clock domains", _crossings),
    "binary": ("compiling", _binary),
    "mesh": ("partitioning and measuring", _mesh),
}
