"""`hwdsl check`: proves each of a design's swaps."""

from __future__ import annotations

from argparse import Namespace
from typing import Any, TextIO

from hwdsl import ir
from hwdsl.externalize.adapter import swap_of
from hwdsl.externalize.proof import check, is_fifo

from .errors import Exit, UsageError
from .progress import progress


def check_swaps(design: Any, options: Namespace, output: TextIO) -> Exit:
    """Checks each rule on each distinct circuit that it swaps, and tells each verdict at once."""
    swaps = filter(None, map(swap_of, ir.hierarchy(ir.module_of(design))))
    distinct = {(swap.rule, swap.default): swap for swap in swaps}
    if not distinct:
        raise UsageError(f"no rule swaps anything in {options.design}, so nothing was checked")
    statuses = set()
    for number, ((rule, circuit), swap) in enumerate(distinct.items(), 1):
        title = f"{swap.foreign.name} for {swap.arguments!r}"
        foreign = swap.foreign.foreign
        if foreign and not foreign.sources and not foreign.text:
            print(f"{title}\n  unknown: it is a black box; give its rule a source", file=output)
            statuses.add("unknown")
            continue
        settings: dict[str, Any] = {"depth": options.depth, "timeout": options.timeout}
        if is_fifo(circuit) and (options.stream or options.read_latency is not None):
            settings |= {"mode": "stream", "read_latency": options.read_latency}
        with progress(f"checking {swap.foreign.name}, {number} of {len(distinct)}", options.quiet):
            verdict = check(rule, circuit, **settings)
        print(f"{title}\n  {verdict}", file=output, flush=True)
        if verdict.counterexample and options.vcd and "different" not in statuses:
            verdict.counterexample.write_vcd(options.vcd)
        statuses.add(verdict.status)
    if "different" in statuses:
        return Exit.FOUND
    return Exit.OK if statuses == {"proved"} else Exit.UNDECIDED
