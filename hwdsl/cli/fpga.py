"""`hwdsl fpga`: its options, and the report that it prints."""

from __future__ import annotations

import math
import os
import sys
from argparse import Namespace
from collections.abc import Iterator
from pathlib import Path
from typing import TextIO

from hwdsl import fpga
from hwdsl.fpga.netlist import RESOURCES
from hwdsl.fpga.timing import Clock

from .designs import pairs
from .errors import Exit, UsageError
from .progress import progress
from .summary import table


def build_bitstream(design: object, options: Namespace, output: TextIO) -> Exit:
    if os.path.exists(options.output) and not os.path.isdir(options.output):
        raise UsageError(f"-o takes a folder, and {options.output} is a file")
    result = fpga.build(
        design,
        fpga.part_named(options.part),
        Path(options.pins),
        Path(options.output),
        aliases=pairs("--pin", options.aliases),
        targets=_targets(options.frequencies),
        dsp=options.dsp,
        seed=options.seed,
        step=lambda activity: progress(activity, options.quiet),
    )
    output.write("\n".join(_sections(result, options.depth)))
    for clock in result.clocks:
        if clock.target is None:
            fix = f"--frequency {clock.name}=MHZ"
            print(f"warning: {clock.name} has no target to check: give {fix}", file=sys.stderr)
    return Exit.FOUND if not result.bitstream else Exit.UNDECIDED if result.untimed else Exit.OK


def _targets(settings: list[str]) -> dict[str, float]:
    """In MHz, by clock; under "" for every clock."""
    found: dict[str, float] = {}
    for setting in settings:
        name, _, text = (part.strip() for part in setting.rpartition("="))
        try:
            mhz = float(text.lower().removesuffix("mhz"))
        except ValueError:
            mhz = math.nan
        if not 0.1 <= mhz <= 10_000:
            raise UsageError(
                f"--frequency takes MHZ or CLOCK=MHZ, from 0.1 to 10000: not {setting}"
            )
        if name in found:
            raise UsageError(f"--frequency is given twice for {name or 'every clock'}")
        found[name] = mhz
    return found


def _sections(result: fpga.Result, depth: int | None) -> Iterator[str]:
    usage = [
        ("  " * len(path) + (path[-1] if path else "(top)"), *(used[each] for each in RESOURCES))
        for path, used in result.usage.items()
        if depth is None or len(path) <= depth
    ]
    yield table(("Instance", *RESOURCES), usage)
    yield table(("Site", "Used", "Of"), [(kind, *each) for kind, each in result.device.items()])
    if result.clocks:
        yield table(("Clock", "Fmax", "Target", ""), map(_clock_row, result.clocks))
    for clock in result.clocks:
        yield f"Critical path of {clock.name}\n{_path_table(clock)}"
    if result.crossings:
        rows = [(*pair, f"{ns:.2f} ns") for pair, ns in result.crossings.items()]
        yield table(("From clock", "To clock", "Longest path, held to no target"), rows)
    notes = [f"Not timed: {what}.\n" for what in result.untimed]
    end = f"wrote {result.bitstream}" if result.bitstream else "timing is not met: no bitstream"
    yield f"{''.join(notes)}{end}\n"


def _clock_row(clock: Clock) -> tuple[str, ...]:
    target = "none" if clock.target is None else f"{clock.target:.2f} MHz"
    verdict = "" if clock.target is None else "MISSED" if clock.is_missed else "met"
    return clock.name, f"{clock.fmax:.2f} MHz", target, verdict


def _path_table(clock: Clock) -> str:
    rows = [
        (f"{ns:6.2f}" if ns is not None else "", ".".join(path) or "(top)", place, place.text)
        for ns, path, place in clock.path
    ]
    return table(("    ns", "Instance", "Line", ""), rows)
