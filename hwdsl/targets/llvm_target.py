"""The base of the targets that compile through LLVM: their options, and the compiler call."""

from __future__ import annotations

import json
import os
import re
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hwdsl.ir import map_hierarchy, module_of
from hwdsl.ir.errors import KindError, RangeError, ToolError, UnsupportedError, suggestion
from hwdsl.passes import for_simulation
from hwdsl.passes.pins import resolve_pins
from hwdsl.verilog_import import check_outside_races, with_bodies
from hwdsl.verilog_import.inline import with_inline

from .black_boxes import LinkedDesign
from .target import Target

FilePath = str | os.PathLike[str]
STAGES = ("llvm", "assembly", "machine")
_CHILD = Path(__file__).with_name("llvm_child.py")


@dataclass(frozen=True, kw_only=True)
class LLVMTarget(Target):
    level: int = 2
    stage: str = "machine"
    link: FilePath | Sequence[FilePath] = ()

    def __post_init__(self) -> None:
        if type(self.level) is not int or not 0 <= self.level <= 3:
            raise RangeError(f"level must be 0, 1, 2 or 3, not {self.level!r}")
        if self.stage not in STAGES:
            raise RangeError(
                f"there is no stage {self.stage!r}", suggestion(str(self.stage), STAGES)
            )
        is_many = isinstance(self.link, Iterable) and not isinstance(self.link, str | bytes)
        paths: list[Any] = list(self.link) if is_many else [self.link]  # type: ignore[arg-type]
        if not all(isinstance(path, str | os.PathLike) for path in paths):
            raise KindError(f"link must be a file's path or a list of them, not {self.link!r}")
        object.__setattr__(self, "link", tuple(map(os.fspath, paths)))

    def _compile(self, design: LinkedDesign, texts: Sequence[str], **job: object) -> bytes:
        """`job` adds to what llvm_child.py is told, or overrides it."""
        assert isinstance(self.link, tuple)
        for path in self.link:
            os.stat(path)
        instances = {each.module.name: each for each in design.flat.instances()}
        options = {"level": self.level, "stage": self.stage, "link": self.link}
        try:
            return ask_llvm("compile", texts=texts, boxes=list(instances), **options | job)
        except ToolError as error:
            name = str(error).partition("no linked file defines ")[2]
            if name not in instances:
                raise
            raise UnsupportedError(
                f"cannot compile {instances[name].name}: its module {name} has no body",
                f"Give it Verilog sources, or link=[path] to bitcode with a function {name}.",
                [instances[name].loc],
            ) from None


def check_texts(**options: object) -> None:
    for name, value in options.items():
        if not isinstance(value, str):
            raise KindError(f"{name} must be a string, not {value!r}")


def linked_design(top: object) -> LinkedDesign:
    module = map_hierarchy(with_bodies(resolve_pins(module_of(top))), with_inline)
    check_outside_races(module_of(top))
    if module.foreign:
        what = f"cannot compile {module.name}: it is a black box"
        raise UnsupportedError(what, "Give its Verilog source, or use it inside a circuit.")
    return LinkedDesign(for_simulation(module))


def ask_llvm(task: str, **job: object) -> bytes:
    """LLVM ends the process that gives it a wrong chip or bad bitcode, so a child does the work."""
    done = _run_child(task, job)
    said = done.stderr.decode(errors="replace").strip()
    if unknown := re.search(r"'[+-]?(.*)' is not a recognized (processor|feature)", said):
        kind = "chip" if unknown[2] == "processor" else "feature"
        listed = _run_child("list", {"triple": job["triple"]}).stderr.decode()
        section = listed.partition("Available features")[0 if kind == "chip" else 2]
        choices = re.findall(r"^  (\S+) +- ", section, re.MULTILINE)
        what = f"{job['triple']} has no {kind} {unknown[1]!r}"
        raise RangeError(what, suggestion(unknown[1], choices))
    if done.returncode:
        raise ToolError(f"cannot compile for {job['triple']}: {said[-2000:] or 'LLVM crashed'}")
    return done.stdout


def _run_child(task: str, job: Mapping[str, object]) -> subprocess.CompletedProcess[bytes]:
    command = [sys.executable, "-P", str(_CHILD), task]
    return subprocess.run(command, input=json.dumps(job).encode(), capture_output=True)
