"""`hwdsl check`: proves each of a design's swaps."""

from __future__ import annotations

from argparse import Namespace
from copy import copy
from dataclasses import replace
from typing import Any, TextIO

from hwdsl import ir
from hwdsl.externalize import Rule
from hwdsl.externalize.adapter import Swap, swap_of
from hwdsl.externalize.proof import check, is_fifo

from .errors import Exit, UsageError
from .progress import progress


def check_swaps(design: Any, options: Namespace, output: TextIO) -> Exit:
    """Checks each rule on each distinct circuit that it swaps, and tells each verdict at once."""
    distinct = list(filter(None, map(swap_of, ir.hierarchy(ir.module_of(design)))))
    if not distinct:
        raise UsageError(f"no rule swaps anything in {options.design}, so nothing was checked")
    statuses = set()
    for number, swap in enumerate(distinct, 1):
        rule, circuit = _as_swapped(swap)
        title = f"{swap.foreign.name} for {swap.arguments!r}"
        title += f" at {swap.path}" if swap.path and rule._wires_each_instance else ""
        foreign = swap.foreign.foreign
        if foreign and not foreign.sources and not foreign.text:
            print(f"{title}\n  unknown: it is a black box; give its rule a source", file=output)
            statuses.add("unknown")
            continue
        settings: dict[str, Any] = {"depth": options.depth, "timeout": options.timeout}
        if is_fifo(circuit) and (options.stream or options.read_latency is not None):
            settings |= {"mode": "stream", "read_latency": options.read_latency}
        with progress(f"checking {swap.foreign.name}, {number} of {len(distinct)}", options.quiet):
            verdict = check(rule, circuit, power_up=not options.no_power_up, **settings)
        text = str(verdict).replace("power_up=False", "--no-power-up")
        print(f"{title}\n  {text}", file=output, flush=True)
        if verdict.counterexample and options.vcd and "different" not in statuses:
            verdict.counterexample.write_vcd(options.vcd)
        statuses.add(verdict.status)
    if "different" in statuses:
        return Exit.FOUND
    return Exit.OK if statuses == {"proved"} else Exit.UNDECIDED


def _as_swapped(swap: Swap) -> tuple[Rule, ir.Module]:
    """The rule as it wired this instance, and the circuit with this instance's parameters."""
    rule: Any = copy(swap.rule)
    rule.connect = lambda c, io, cell, _: swap.rule.connect(c, io, cell, swap.path)
    parameters = tuple(
        replace(each, default=swap.arguments._values[each.name] & ir.ones(each.shape.width))
        for each in swap.default.parameters
    )
    return rule, replace(swap.default, parameters=parameters)
