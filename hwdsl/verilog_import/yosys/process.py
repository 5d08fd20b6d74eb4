"""Runs Yosys to turn a module's Verilog into word-level cells.

Yosys runs in a child process: it ends its process on any error, and keeps global state.
"""

from __future__ import annotations

import importlib.util
import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NotRequired, TypedDict

from hwdsl.ir import Module
from hwdsl.ir.errors import ToolError

from ..errors import MissingFileError, refusal
from ..literals import escaped, literal
from ..slang.listing import Listing
from ..slang.unit import DEEPEST_NESTING

NetBit = int | str  # a net, or one of "0", "1", "x" and "z"
# The imported module is an instance of this name in a wrapper that sets its parameters.
INSTANCE = "hwdsl_imported"
WRAPPER = "hwdsl_wrapper"
_FILE = "listing.sv"
_CHILD = """
import json, sys, threading
from concurrent.futures import ThreadPoolExecutor
from pyosys import libyosys

def run(commands):
    design = libyosys.Design()
    for command in commands:
        libyosys.Pass.call(design, command)

threading.stack_size(1 << 28)  # Yosys recurses deeply on a long else-if chain
ThreadPoolExecutor().submit(run, json.load(sys.stdin)).result()
"""
_OPTIONS = (
    *("--std", "latest", "--compat", "vcs", "--no-synthesis-define", "--threads", "1"),
    *("--unroll-limit", str(1 << 20), "--max-parse-depth", str(2 * DEEPEST_NESTING)),
)
_PLACED_ERROR = re.compile(rf"{_FILE}:(\d+): ERROR: (.*)")


class JsonNet(TypedDict):
    bits: list[NetBit]
    hide_name: int
    attributes: dict[str, str]


class JsonPort(TypedDict):
    bits: list[NetBit]
    direction: str


class JsonCell(TypedDict):
    type: str
    parameters: dict[str, str]
    attributes: dict[str, str]
    connections: dict[str, list[NetBit]]


class JsonModule(TypedDict):
    """What we read of a module in Yosys's `write_json` format."""

    ports: dict[str, JsonPort]
    cells: dict[str, JsonCell]
    netnames: dict[str, JsonNet]
    memories: NotRequired[dict[str, dict[str, int]]]


def elaborate(module: Module, listing: Listing) -> JsonModule:
    """The flat netlist of a foreign module, in the form of Yosys's `write_json`."""
    if not importlib.util.find_spec("pyosys"):
        raise ToolError("importing Verilog bodies needs pyosys: pip install 'hwdsl[yosys]'")
    with tempfile.TemporaryDirectory(prefix="hwdsl-") as folder:
        source, result = Path(folder, _FILE), Path(folder, "netlist.json")
        source.write_bytes((listing.text + _wrapper(module)).encode(errors="surrogateescape"))
        read = ["read_slang", *_OPTIONS, "--top", WRAPPER, str(source)]
        run = _run(read, ["write_json", str(result)])
        if run.returncode:
            raise _failure(module, listing, run)
        netlist = json.loads(result.read_text(encoding="utf-8", errors="replace"))
    wrapper: JsonModule = netlist["modules"][WRAPPER]
    return wrapper


def _wrapper(module: Module) -> str:
    assert module.foreign
    values = [f".{escaped(name)}({literal(value)})" for name, value in module.foreign.parameters]
    ports = [f"{each.direction} [{each.width - 1}:0] {escaped(each.name)}" for each in module.ports]
    wires = [f".{escaped(each.name)}({escaped(each.name)})" for each in module.ports]
    parameters = f"#({', '.join(values)})" if values else ""
    tied = [(escaped(name), bit) for name, bit in module.foreign.power if bit is not None]
    wires += (f".{name}({name})" for name, _ in tied)
    supplies = "".join(f"  wire {name} = 1'b{bit};\n" for name, bit in tied)
    return (
        f"module {WRAPPER}({', '.join(ports)});\n{supplies}"
        f"  {escaped(module.name)} {parameters} {INSTANCE}({', '.join(wires)});\n"
        "endmodule\n"
    )


def _run(*commands: list[str]) -> subprocess.CompletedProcess[str]:
    # The working folder stays the user's, where $readmemh looks; -P keeps it off the import path.
    return subprocess.run(
        [sys.executable, "-P", "-c", _CHILD],
        input=json.dumps(commands),
        capture_output=True,
        encoding="utf-8",
        errors="replace",
    )


def _failure(module: Module, listing: Listing, run: subprocess.CompletedProcess[str]) -> Exception:
    if placed := _PLACED_ERROR.search(run.stderr):
        what = re.sub(r" \([^()]*'--[^()]*\)", "", placed[2])  # advice on Yosys's own options
        where = listing.lines.place(int(placed[1])) or module.loc
        if what.startswith("failed to open file"):
            fix = "Its path starts at the working folder."
            return MissingFileError(f"{module.name} {what}", fix, [where])
        return refusal(f"{module.name}: {what}", where)
    last_lines = " ".join(run.stderr.strip().splitlines()[-3:])
    if "ERROR:" in run.stderr:
        return refusal(f"{module.name}: {last_lines}", module.loc)
    return ToolError(f"Yosys ended with status {run.returncode} on {module.name}: {last_lines}")
