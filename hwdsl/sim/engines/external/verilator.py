"""`backend="verilator"`: the design's Verilog compiled to a program, which runs as a child.

Most of a usual Verilator build goes into its run-time library and its headers. Those are compiled
once and kept, so that a design costs one run of Verilator and one of the C++ compiler.
"""

from __future__ import annotations

import os
import tempfile
from pathlib import Path

from hwdsl.ir import Module, Op
from hwdsl.ir.clocking import most_deltas
from hwdsl.ir.errors import UnsupportedError

from . import programs
from .bench import Harness
from .cache import cached, digest, identity
from .engine import ExternalEngine
from .instrument import BENCH, instrument

_MAIN = """\
#include <climits>

#include "Vbench.h"

double sc_time_stamp() { return 0; }

int main(int argc, char** argv) {
    VerilatedContext context;
    context.commandArgs(argc, argv);  // $value$plusargs aborts without them
    context.threads(1);
    context.fatalOnError(false);  // an $error is reported like any failed assertion
    context.errorLimit(INT_MAX);
    Vbench bench{&context};
    bench.request = 0;
    bench.eval();
    while (!context.gotFinish()) {
        context.timeInc(1);
        bench.errors = context.errorCount();
        bench.request = !bench.request;
        bench.eval();
    }
    bench.final();
}
"""
_VERILATOR_OPTIONS = [
    *("--cc", "--top-module", BENCH, "--prefix", "Vbench", "--no-timing", "--assert"),
    *("-Wno-fatal", "-Wno-lint", "-Wno-style", "-Wno-MULTIDRIVEN", "-Wno-BLKANDNBLK"),
    *("--timescale", "1ns/1ps", "--x-assign", "0", "--x-initial", "0"),
    *("--max-num-width", str(1 << 24), "--output-split-cfuncs", "500", "--expand-limit", "4"),
    "-fno-const-bit-op-tree",  # in 5.006 it gets some chains of XORs wrong
]
_COMPILER_OPTIONS = ["-std=gnu++17", "-O1", "-w", "-pipe", "-pthread"]
# Verilator divides in arrays of a fixed size, and does not check that the numbers fit.
_WIDEST_DIVISION = 16384
_RUNTIME_HEADER = f"""\
#include "verilatedos.h"
#undef VL_MULS_MAX_WORDS
#define VL_MULS_MAX_WORDS {_WIDEST_DIVISION // 32}
#include "verilated.h"
"""
_RUNTIME_PARTS = ("verilated.cpp", "verilated_threads.cpp", "verilated_dpi.cpp")


class VerilatorEngine(ExternalEngine):
    def __init__(self, module: Module) -> None:
        bench = Harness(instrument(module, races=False, four_state=False))
        for node in (node for each in bench.design.verilog.writers for node in each.nodes):
            if node.width > _WIDEST_DIVISION and node.op in (Op.UDIV, Op.UREM, Op.SDIV, Op.SREM):
                raise UnsupportedError(
                    f"Verilator cannot divide numbers of more than {_WIDEST_DIVISION} bits",
                    'Use backend="jit".',
                    [node.loc],
                )
        super().__init__(module, bench, "Verilator's model", [_build(bench)])


def _build(bench: Harness) -> Path:
    """The program for a bench, from the cache if it has been built before."""
    verilator = programs.find("verilator", "verilator")
    compiler = programs.find(os.environ.get("CXX") or "c++", "g++")
    tools = digest(
        identity(verilator),
        identity(compiler),
        _RUNTIME_HEADER,
        *_RUNTIME_PARTS,
        *_COMPILER_OPTIONS,
    )
    design = bench.design
    texts = {"bench.v": bench.text(), "design.v": design.verilog.text}

    with tempfile.TemporaryDirectory(prefix="hwdsl-") as name:
        folder = Path(name)
        options, sources = programs.foreign_options(design.verilog.top, folder)
        options += ["--relative-includes", "--converge-limit", str(most_deltas(len(design.state)))]
        for file, text in texts.items():
            (folder / file).write_text(text, encoding="utf-8")
        inputs: list[str | Path] = [*options, folder / "bench.v", *sources, folder / "design.v"]
        # Only the preprocessor knows which files other people's Verilog includes.
        expanded = programs.run(verilator, "-E", "-P", *inputs) if design.has_other_verilog else ""

        def make(target: Path) -> None:
            model = folder / "model"
            programs.run(verilator, *_VERILATOR_OPTIONS, "--Mdir", model, *inputs)
            runtime = cached("runtime", tools, lambda to: _build_runtime(to, verilator, compiler))
            parts = "".join(f'#include "{part.name}"\n' for part in sorted(model.glob("*.cpp")))
            (model / "all.cc").write_text(f'#include "runtime.h"\n{parts}{_MAIN}')
            flags = [*_COMPILER_OPTIONS, f"-I{runtime}", *_includes(runtime / "include")]
            files = [model / "all.cc", runtime / "runtime.o"]
            programs.run(compiler, *flags, *files, "-s", "-o", target / "model")

        key = digest(tools, _MAIN, *_VERILATOR_OPTIONS, *options, *texts.values(), expanded)
        return cached("models", key, make) / "model"


def _includes(folder: Path) -> list[str]:
    return [f"-I{folder}", f"-I{folder / 'vltstd'}"]


def _build_runtime(folder: Path, verilator: str, compiler: str) -> None:
    """Verilator's library as one object, and its headers precompiled."""
    include = Path(programs.run(verilator, "--getenv", "VERILATOR_ROOT").strip(), "include")
    (folder / "include").symlink_to(include)
    header, source = folder / "runtime.h", folder / "runtime.cc"
    header.write_text(_RUNTIME_HEADER)
    parts = ("runtime.h", *_RUNTIME_PARTS)
    source.write_text("".join(f'#include "{part}"\n' for part in parts))
    flags = [*_COMPILER_OPTIONS, *_includes(include)]
    programs.run(compiler, *flags, "-x", "c++-header", header, "-o", folder / "runtime.h.gch")
    programs.run(compiler, *flags, "-c", source, "-o", folder / "runtime.o")
