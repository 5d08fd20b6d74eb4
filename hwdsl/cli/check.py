"""`hwdsl check`: proves each of a design's swaps."""

from __future__ import annotations

import time
from argparse import Namespace
from typing import TextIO

from hwdsl import ir
from hwdsl.externalize.adapter import Swap, swap_of
from hwdsl.externalize.goals import is_fifo
from hwdsl.externalize.proof import check
from hwdsl.externalize.resets import ResetUse, reset_use
from hwdsl.lang.value import Value

from .errors import Exit, UsageError
from .progress import progress


def check_swaps(design: object, options: Namespace, output: TextIO) -> Exit:
    """Checks each rule on each distinct circuit that it swaps, and prints verdicts and a table."""
    distinct = list(filter(None, map(swap_of, ir.hierarchy(ir.module_of(design)))))
    if not distinct:
        raise UsageError(f"no rule swaps anything in {options.design}, so nothing was checked")
    statuses, rows = set(), [("Cell", "Size", "Verdict", "Time")]
    resets = ResetUse(set(), set()) if options.trust_resets else reset_use(ir.module_of(design))
    for number, swap in enumerate(distinct, 1):
        rule, circuit = swap.as_checked()
        title = f"{swap.foreign.name} for {swap.arguments!r}"
        title += f" at {swap.path}" if swap.is_for_one_instance else ""
        foreign = swap.foreign.foreign
        if foreign and not foreign.has_source:
            print(f"{title}\n  unknown: it is a black box; give its rule a source", file=output)
            statuses.add("unknown")
            rows.append((swap.foreign.name, _size(swap), "unknown", "-"))
            continue
        is_stream = is_fifo(circuit) and (options.stream or options.read_latency is not None)
        started = time.monotonic()
        with progress(
            f"checking {swap.foreign.name} ({_size(swap)}), {number} of {len(distinct)}",
            options.quiet,
        ):
            verdict = check(
                rule,
                circuit,
                "stream" if is_stream else "cycle",
                depth=options.depth,
                timeout=options.timeout,
                read_latency=options.read_latency if is_stream else None,
                power_up=not options.no_power_up,
                reset_cycles=int(swap not in resets.missed),
                local_reset=swap in resets.local,
            )
        text = str(verdict).replace("power_up=False", "--no-power-up")
        if not verdict and (swap in resets.missed or (swap in resets.local and is_fifo(circuit))):
            text += (
                "\n  Its reset is not just the design's. If it acts as one, pass --trust-resets."
            )
        print(f"{title}\n  {text}", file=output, flush=True)
        if verdict.counterexample and options.vcd and "different" not in statuses:
            verdict.counterexample.write_vcd(options.vcd)
        statuses.add(verdict.status)
        seconds = f"{time.monotonic() - started:.1f} s"
        rows.append((swap.foreign.name, _size(swap), verdict.status, seconds))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print(file=output)
    for *texts, seconds in rows:
        print(*map(str.ljust, texts, widths), seconds.rjust(widths[-1]), sep="  ", file=output)
    if "different" in statuses:
        return Exit.FOUND
    return Exit.OK if statuses == {"proved"} else Exit.UNDECIDED


def _size(swap: Swap) -> str:
    """Words by bits, as far as the generator's arguments tell."""
    words, T = swap.values.get("depth") or swap.values.get("height"), swap.values.get("T")
    bits = T.flat_length() if isinstance(T, type) and issubclass(T, Value) else None
    return " x ".join(str(each) for each in (words, bits) if isinstance(each, int)) or "-"
