"""The command line's grammar, and its help."""

from __future__ import annotations

import argparse
import math
from collections.abc import Callable

from .commands import DRAWINGS, FORMATS

_EPILOG = """\
A DESIGN is FILE.py:NAME, MODULE:NAME or FILE.v:MODULE. NAME is a circuit, a generator,
or a function that gives a circuit. `hwdsl COMMAND --help` lists a command's options.

examples:
  hwdsl compile uart.py:Transmitter -p divisor=104 -o build/uart.v
  hwdsl info hwdsl:FIFO -p 'T=UInt[8]' -p depth=4
  hwdsl check soc.py:Soc --rules vendor.toml
  hwdsl fpga top.py:Top --part iCE40UP5K-SG48 --pins board.pcf

exit codes:
  0  done; for a check, all is well
  1  a check has found a fault
  2  an error in the design, the command line, a file or an outside tool
  3  a check has neither found a fault nor ruled one out
"""


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        from importlib.metadata import version  # slow to import

        print("hwdsl", version("hwdsl"))
        parser.exit()


def _at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if not text.isdecimal() or int(text) < least:
            raise argparse.ArgumentTypeError(f"{text!r} is not a whole number, {least} or more")
        return int(text)

    return number


def positive(text: str) -> float:
    if not 0 < float(text) < math.inf:
        raise argparse.ArgumentTypeError(f"{text!r} is not a number above 0")
    return float(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="hwdsl",
        description="Compile, inspect and check hardware that is written in Python.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for name, (about, add_options) in _COMMANDS.items():
        description = f"{about[0].upper()}{about[1:]}."
        command = commands.add_parser(name, help=about, description=description, allow_abbrev=False)
        add_options(command.add_argument)
        _shared(command.add_argument_group("for every command").add_argument, name)
        command.set_defaults(format=None)
    return parser


Add = Callable[..., argparse.Action]
_MANY: dict[str, object] = {"action": "append", "default": []}
_FLAG: dict[str, object] = {"action": "store_true"}


def _shared(add: Add, command: str) -> None:
    add("design", metavar="DESIGN", help="FILE.py:NAME, MODULE:NAME or FILE.v:MODULE")
    about = "an argument of the generator, as a Python expression; may be repeated"
    add("-p", "--parameter", dest="parameters", metavar="NAME=VALUE", help=about, **_MANY)
    about = "swap in foreign modules by these rules: FILE.toml or FILE.py:NAME; may be repeated"
    add("-r", "--rules", metavar="FILE", required=command == "check", help=about, **_MANY)
    add("-q", "--quiet", help="say nothing of progress", **_FLAG)
    add("--traceback", help="show an error with all of Python's stack frames", **_FLAG)
    add("--check-passes", help="simulate before and after each of hwdsl's passes (slow)", **_FLAG)


def _output(add: Add, formats: dict[str, str]) -> None:
    where = f"a file ({', '.join(formats.values())}) or a folder/ (default: stdout)"
    default = f"by default as the file's suffix says, or else {next(iter(formats))}"
    add("-o", "--output", metavar="PATH", default="-", help=where)
    add("-f", "--format", choices=list(formats), help=default)


def _compile(add: Add) -> None:
    _output(add, FORMATS)
    add("--file-list", help="also write NAME.f, which lists ours and the foreign sources", **_FLAG)
    add("--report", help="also write NAME.report.json, which lists the swaps", **_FLAG)
    add("--source-lines", help="comment the Verilog with the Python lines that made it", **_FLAG)
    about = "sv is SystemVerilog; by default as the file's suffix says, or else verilog"
    add("--dialect", choices=["verilog", "sv"], help=about)
    add("--split", help="write a file for each module, and a file list", **_FLAG)
    about = "write no power-up values, as for a chip"
    add("--no-power-up", dest="power_up", action="store_false", help=about)
    add("--prefix", help="begins each module's name but the top's (default: the top's name and _)")
    add("--constraints", help="also write NAME.sdc and NAME.xdc", **_FLAG)
    about = "a clock's period in the constraints, which this implies; may be repeated"
    add("--period", dest="periods", metavar="CLOCK=NS", help=about, **_MANY)


def _info(add: Add) -> None:
    add("--depth", type=_at_least(0), metavar="N", help="list only N levels of instances")


def _check(add: Add) -> None:
    add("--stream", help="ask of FIFOs only that they lose, repeat and reorder nothing", **_FLAG)
    add("--no-power-up", help="the design never counts on a memory's first words", **_FLAG)
    add("--trust-resets", help="each cell is reset at the start, and with the design", **_FLAG)
    about = "that of the foreign FIFOs, if it is not ours; implies --stream"
    add("--read-latency", type=_at_least(0), metavar="CYCLES", help=about)
    about = "how far to search for a difference (default: 20)"
    add("--depth", type=_at_least(1), default=20, metavar="CYCLES", help=about)
    about = "for each circuit (default: 60)"
    add("--timeout", type=positive, default=60, metavar="SECONDS", help=about)
    add("--vcd", metavar="FILE", help="write the first counterexample here")


def _crossings(add: Add) -> None:
    about = "the clock of an input or of a black box's port, or `async`, or `static`"
    add("--input", dest="inputs", metavar="PORT=CLOCK", help=about, **_MANY)
    add("--related", metavar="CLOCK,CLOCK", help="clocks that are in step", **_MANY)
    add("--waive", metavar="SOURCE,SINK", help="a crossing that you know to be safe", **_MANY)


def _binary(add: Add) -> None:
    add("-o", "--output", metavar="PATH", required=True, help="a file (.hwbin) or a folder")
    add(
        *("-t", "--target"),
        dest="targets",
        nargs="+",
        metavar=("KIND", "OPTION=VALUE"),
        help="native (the default), nvptx or amdgpu, and any of chip, level, stage and link; "
        "for native also triple and features, and for nvptx toolkit; may be repeated",
        **_MANY,
    )


def _fpga(add: Add) -> None:
    add("--part", required=True, help="such as iCE40UP5K-SG48 or LFE5U-85F-6BG381C")
    add("--pins", required=True, metavar="FILE", help="the board's pin file (.pcf or .lpf)")
    about = "the pin file's name for a port, or for a bit of one; may be repeated"
    add("--pin", dest="aliases", metavar="PORT=NAME", help=about, **_MANY)
    about = "the target of one clock or of all, in place of the pin file's; may be repeated"
    add("--frequency", dest="frequencies", metavar="[CLOCK=]MHZ", help=about, **_MANY)
    add("-o", "--output", metavar="FOLDER", default="build", help="(default: build)")
    about = "put multipliers in DSPs (default: on ECP5, but not on iCE40)"
    add("--dsp", action=argparse.BooleanOptionalAction, help=about)
    add("--seed", type=_at_least(1), default=1, metavar="N", help="the placer's (default: 1)")
    _info(add)


def _mesh(add: Add) -> None:
    add("--mesh", default="2", metavar="SHAPE", help="such as 4 or 2x2 (default: 2)")
    about = "exchange state once in K cycles (default: 1)"
    add("--halo", type=_at_least(1), default=1, metavar="K", help=about)
    add("--latency", type=positive, default=2, metavar="US", help="in microseconds (default: 2)")
    add("--bandwidth", type=positive, default=10, metavar="GB/S", help="(default: 10)")


_COMMANDS: dict[str, tuple[str, Callable[[Add], None]]] = {
    "compile": ("write a design as Verilog, SystemVerilog, CoreIR JSON or CIRCT MLIR", _compile),
    "info": ("list a design's ports, hierarchy and op counts, or what a .hwbin holds", _info),
    "draw": ("draw a design, as a Graphviz graph or as SVG", lambda add: _output(add, DRAWINGS)),
    "check": ("prove that the rules' foreign modules behave as what they replace", _check),
    "crossings": ("report signals that cross clocks with no synchroniser", _crossings),
    "binary": ("compile a design to a file that can be simulated with no source", _binary),
    "fpga": ("synthesise, place, route and pack a design for an iCE40 or an ECP5", _fpga),
    "mesh": ("predict how a design would run over MPI ranks; needs no MPI", _mesh),
}
