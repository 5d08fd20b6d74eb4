"""The targets for GPUs: one kernel, in which each thread runs a lane."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

from hwdsl.ir.errors import ToolError

from . import interface
from .lanes import threads
from .llvm_target import FilePath, LLVMTarget, check_texts, linked_design
from .target import Object


@dataclass(frozen=True, kw_only=True)
class _GPU(LLVMTarget):
    chip: str
    _name: ClassVar[str]
    _dialect: ClassVar[threads.Dialect]

    def __post_init__(self) -> None:
        super().__post_init__()
        check_texts(chip=self.chip)

    def serialize(self, top: object) -> Object:
        return self._serialize(top, self.stage)

    def _serialize(self, top: object, stage: str) -> Object:
        design, triple = linked_design(top), self._dialect.triple
        plans = interface.stored_plans(design)
        text = design.with_calls(threads.kernel_text(design, plans.values(), self._dialect), 0)
        data = self._compile(
            design,
            [text],
            exported=[threads.KERNEL],
            triple=triple,
            chip=self.chip,
            features="",
            stage=stage,
            optimize=True,
        )
        return Object(
            self._name,
            data,
            stage=stage,
            triple=triple,
            chip=self.chip,
            level=self.level,
            interface=interface.describe(design, plans, threads.TILE, scratch=0),
        )


@dataclass(frozen=True, kw_only=True)
class NVPTX(_GPU):
    """A kernel for NVIDIA's GPUs. Its assembly, PTX, runs on `chip` and on all later ones.

    Machine code takes `ptxas`. `toolkit` is that program or CUDA's folder, if it is not found.
    """

    chip: str = "sm_75"
    stage: str = "assembly"
    toolkit: FilePath | None = None
    _name = "NVPTX"
    _dialect = threads.NVIDIA

    def serialize(self, top: object) -> Object:
        if self.stage != "machine":
            return super().serialize(top)
        program, ptx = find_ptxas(self.toolkit), self._serialize(top, "assembly")
        with tempfile.TemporaryDirectory(prefix="hwdsl-") as folder:
            source, cubin = Path(folder, "kernel.ptx"), Path(folder, "kernel.cubin")
            source.write_bytes(ptx.data)
            options = [f"-arch={self.chip}", f"-O{self.level}"]
            command = [program, *options, "-o", cubin.name, source.name]
            done = subprocess.run(command, cwd=folder, capture_output=True, errors="replace")
            if done.returncode:
                raise ToolError(f"{program} failed: {done.stderr.strip()[-2000:]}")
            return replace(ptx, data=cubin.read_bytes(), stage="machine")


@dataclass(frozen=True, kw_only=True)
class AMDGPU(_GPU):
    """A kernel for AMD's GPUs, as a relocatable ELF object. hwdsl does not launch it."""

    chip: str = "gfx942"
    _name = "AMDGPU"
    _dialect = threads.AMD


def find_ptxas(toolkit: FilePath | None = None) -> str:
    """In the toolkit that is named; else in CUDA's folder, on PATH, or in NVIDIA's own wheel."""
    if toolkit is not None:
        root = os.fspath(toolkit)
        places = [root, os.path.join(root, "bin", "ptxas"), os.path.join(root, "ptxas")]
        missing = f"there is no ptxas in {root}"
    else:
        homes = [os.environ[name] for name in ("CUDA_HOME", "CUDA_PATH") if name in os.environ]
        wheels = [str(each) for path in sys.path for each in Path(path).glob("nvidia/*/bin/ptxas*")]
        places = [*(os.path.join(home, "bin", "ptxas") for home in homes), "ptxas", *wheels]
        missing = "machine code for NVPTX takes ptxas, which is missing"
    for program in filter(None, map(shutil.which, places)):
        return os.path.abspath(program)
    raise ToolError(f"{missing}: pip install nvidia-cuda-nvcc, or give CUDA's folder as toolkit=")
