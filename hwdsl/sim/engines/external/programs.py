"""Finds and runs outside programs, and leaves none of them running."""

from __future__ import annotations

import contextlib
import os
import shutil
import signal
import subprocess
from collections.abc import Iterable, Sequence
from pathlib import Path

from hwdsl.ir import InlineVerilog, Module, hierarchy
from hwdsl.ir.errors import ToolError

_MOST_QUOTED_LINES = 30


def find(program: str, package: str) -> str:
    path = shutil.which(program)
    if not path:
        raise ToolError(
            f"{program} is not installed: apt-get install {package} (or use conda-forge)"
        )
    return path


def stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a process that leads a session of its own, with all that it has started."""
    if process.poll() is None:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    for pipe in filter(None, (process.stdin, process.stdout)):
        with contextlib.suppress(BrokenPipeError):
            pipe.close()
    process.wait()


def start(command: Sequence[str | Path]) -> subprocess.Popen[bytes]:
    try:
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    except OSError as error:
        raise ToolError(f"cannot run {command[0]}: {error.strerror}") from None


def run(*command: str | Path) -> str:
    """What a program prints. Raises ToolError if it fails."""
    process = start(command)
    try:
        output = process.communicate()[0].decode(errors="replace")
    finally:
        stop(process)
    if process.returncode:
        lines = output.splitlines()[:_MOST_QUOTED_LINES]
        raise failure(Path(command[0]).name, process.returncode, lines)
    return output


def failure(program: str, status: int, lines: Iterable[str]) -> ToolError:
    if status < 0:
        how = f"crashed ({signal.strsignal(-status)})"
    else:
        how = f"failed with status {status}" if status else "has finished, perhaps at a $finish"
    return ToolError("\n  ".join([f"{program} {how}", *lines]))


def foreign_options(top: Module, folder: Path) -> tuple[list[str], list[str]]:
    """The include and define options, as both simulators spell them, and the source files.

    A source that a simulator cannot take as it is gets a stand-in, in `folder`.
    """
    modules = hierarchy(top)
    foreign = [module.foreign for module in modules if module.foreign]
    if not foreign:
        return [], []
    from hwdsl.verilog_import.slang.together import (
        in_2005,
        read_together,
        trimmed_libraries,
    )  # loads slang

    for path in (source for each in foreign for source in each.sources):
        if not os.path.isfile(path):
            raise ToolError(f"the Verilog source {os.path.abspath(path)} does not exist")
    inline = (
        text for each in modules for cell in each.cells_of(InlineVerilog) for text in cell.texts
    )
    unit = read_together(modules, "\n".join(inline))
    sources = [*map(os.path.abspath, unit.sources)]
    folders = dict.fromkeys(
        [*map(os.path.abspath, unit.include_dirs), *map(os.path.dirname, sources)]
    )
    defines = [f"-D{name}={value}" for name, value in unit.defines]
    old, trimmed, words = in_2005(foreign), trimmed_libraries(unit), []
    for number, (name, path) in enumerate(zip(unit.sources, sources, strict=True)):
        if name in trimmed:
            path = str(folder / f"library{number}.v")
            Path(path).write_text(trimmed[name], encoding="utf-8")
        if name in old:
            shim = folder / f"verilog2005_{number}.v"
            shim.write_text(f'`begin_keywords "1364-2005"\n`include "{path}"\n`end_keywords\n')
            path = str(shim)
        words.append(path)
    return [f"-I{each}" for each in folders] + defines, words
