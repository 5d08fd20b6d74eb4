"""From a circuit to files."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hwdsl.emit import to_coreir, to_mlir, to_verilog
from hwdsl.emit.verilog.design import SUFFIXES, Dialect, style_of, to_verilog_files, written_design
from hwdsl.ir import Module, hierarchy, module_of
from hwdsl.ir.errors import KindError, RangeError, suggestion
from hwdsl.support.files import write_atomically

if TYPE_CHECKING:
    from hwdsl.externalize.rules_file import Rules

# The last two are magma's names for its two ways to Verilog.
_SUFFIXES = {
    "verilog": ".v",
    "coreir": ".json",
    "mlir": ".mlir",
    "coreir-verilog": ".v",
    "mlir-verilog": ".v",
}


def compile(
    basename: str | os.PathLike[str],
    top: object,
    output: str = "verilog",
    externalize: Rules = (),
    *,
    file_list: bool | str | os.PathLike[str] = False,
    report: bool | str | os.PathLike[str] = False,
    source_lines: bool = False,
    inline: bool = True,
    dialect: Dialect | None = None,
    split: bool = False,
    power_up: bool = True,
    prefix: str | None = None,
    constraints: bool | Mapping[str, float] = False,
) -> None:
    """Writes `basename.v`, `.sv`, `.json` or `.mlir`, after the swaps that `externalize` asks for.

    `basename` may have that suffix already, and `.sv` chooses `dialect="sv"`. If it ends in `/`,
    the circuit's name is added. `split` writes a file for each module into its folder instead, and
    a file list. `file_list` writes `basename.f`, which lists our Verilog and the foreign sources,
    and `report` writes `basename.report.json`, which lists the swaps. Each may be another path.
    `constraints` writes `basename.sdc` and `.xdc`; it may give each clock's period in ns.
    `power_up` and `prefix` are those of `to_verilog`. `inline` is magma's, and changes nothing.
    """
    if output not in _SUFFIXES:
        raise RangeError(f"there is no output {output!r}", suggestion(output, _SUFFIXES))
    if not isinstance(basename, str | os.PathLike):
        raise KindError("the file's name comes first", 'Write: m.compile("build/name", circuit)')
    base, suffix = os.fspath(basename), _SUFFIXES[output]
    if suffix == ".v":
        implied: Dialect = "sv" if base.endswith(".sv") else "verilog"
        dialect = dialect or implied
        style = style_of(dialect, power_up, source_lines)
        suffix = SUFFIXES[dialect]
        if base.endswith(SUFFIXES[implied]) and dialect != implied:
            raise RangeError(
                f'dialect="{dialect}" is written to a {suffix} file, and not to {base}'
            )
    elif file_list or dialect or split or constraints or not power_up or prefix is not None:
        others = "each of dialect, split, power_up, prefix and constraints"
        options = "a file list" if file_list else others
        raise RangeError(f"{options} is for Verilog, and the output is {output!r}")
    base = base.removesuffix(suffix)
    if split and os.path.isdir(base) and not isinstance(basename, str):
        base += os.sep  # a Path cannot end in a slash
    if not os.path.basename(base):
        base += module_of(top).name
    file_list = file_list or split
    if externalize or file_list or report:
        from hwdsl.externalize import apply

        from . import manifests

        top = apply(top, externalize) if externalize else top
    if split:
        texts = to_verilog_files(module_of(top), style, prefix)
        files = [(Path(base).with_name(name), text) for name, text in texts.items()]
    else:
        text = text_of(top, output, source_lines, dialect or "verilog", power_up, prefix)
        files = [(Path(base + suffix), text)]
    if file_list:
        path = Path(base + ".f" if file_list is True else file_list)
        files += manifests.file_list(module_of(top), path, dict(files))
    if report:
        path = Path(base + ".report.json" if report is True else report)
        files.append((path, manifests.report_text(module_of(top))))
    if constraints is not False and suffix in SUFFIXES.values():
        from .constraints import constraint_files

        # Names do not depend on power_up, and its warnings have been given.
        written = written_design(module_of(top), replace(style, power_up=True), prefix)
        timing = constraint_files(module_of(top), written, constraints)
        files += [(Path(base + each), text) for each, text in timing.items()]
    _check_no_overwrite([path for path, _ in files], module_of(top))
    for path, content in files:
        write_atomically(path, content)


def text_of(
    top: object,
    output: str,
    source_lines: bool,
    dialect: Dialect,
    power_up: bool,
    prefix: str | None,
) -> str:
    """The design in one of the output formats."""
    if exporter := {"coreir": to_coreir, "mlir": to_mlir}.get(output):
        return exporter(top)
    return to_verilog(
        top, source_lines=source_lines, dialect=dialect, power_up=power_up, prefix=prefix
    )


def _check_no_overwrite(paths: list[Path], top: Module) -> None:
    foreign = (module.foreign for module in hierarchy(top) if module.foreign)
    taken = {Path(source): "a foreign source" for each in foreign for source in each.sources}
    for path in paths:
        if path.resolve() in taken:
            what = f"{path} would be overwritten, and it is {taken[path.resolve()]}"
            raise RangeError(what, "Choose another name or folder.")
        taken[path.resolve()] = "another of the outputs"
