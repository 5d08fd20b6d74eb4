"""From a circuit to files."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING

from hwdsl.emit import to_coreir, to_mlir, to_verilog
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
) -> None:
    """Writes `basename.v`, `.json` or `.mlir`, after the swaps that `externalize` gives rules for.

    `basename` may have that suffix already. If it ends in `/`, the circuit's name is added.
    `file_list` also writes `basename.f`, which lists our Verilog and the foreign sources, and
    `report` writes `basename.report.json`, which lists the swaps. Each may be another path instead.
    `inline` is magma's, and changes nothing.
    """
    if output not in _SUFFIXES:
        raise RangeError(f"there is no output {output!r}", suggestion(output, _SUFFIXES))
    if not isinstance(basename, str | os.PathLike):
        raise KindError("the file's name comes first", 'Write: m.compile("build/name", circuit)')
    suffix = _SUFFIXES[output]
    base = os.fspath(basename).removesuffix(suffix)
    if not os.path.basename(base):
        base += module_of(top).name
    if file_list and suffix != ".v":
        raise RangeError(f"a file list is for Verilog, and the output is {output!r}")
    if externalize or file_list or report:
        from hwdsl.externalize import apply

        from . import manifests

        top = apply(top, externalize) if externalize else top
    files = [(Path(base + suffix), text_of(top, output, source_lines))]
    if file_list:
        path = Path(base + ".f" if file_list is True else file_list)
        files.append((path, manifests.file_list_text(module_of(top), *files[0])))
    if report:
        path = Path(base + ".report.json" if report is True else report)
        files.append((path, manifests.report_text(module_of(top))))
    _check_no_overwrite([path for path, _ in files], module_of(top))
    for path, content in files:
        write_atomically(path, content)


def text_of(top: object, output: str, source_lines: bool) -> str:
    """The design in one of the output formats."""
    exporter = {"coreir": to_coreir, "mlir": to_mlir}.get(output)
    return exporter(top) if exporter else to_verilog(top, source_lines=source_lines)


def _check_no_overwrite(paths: list[Path], top: Module) -> None:
    foreign = (module.foreign for module in hierarchy(top) if module.foreign)
    taken = {Path(source): "a foreign source" for each in foreign for source in each.sources}
    for path in paths:
        if path.resolve() in taken:
            what = f"{path} would be overwritten, and it is {taken[path.resolve()]}"
            raise RangeError(what, "Choose another name or folder.")
        taken[path.resolve()] = "another of the outputs"
