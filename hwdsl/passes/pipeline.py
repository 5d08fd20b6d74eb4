"""The sequences of passes that back ends run, and a hook to observe each pass."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from hwdsl.ir import Module, map_hierarchy
from hwdsl.support import collector

from .cases import group_cases
from .deduplicate import deduplicate
from .flatten import bind_parameters, flatten
from .loops import untangle
from .prune import prune
from .tables import extract_tables

Pass = Callable[[Module], Module]
Watcher = Callable[[str, Module, Module], None]
_watcher: ContextVar[Watcher | None] = ContextVar("pass watcher", default=None)


@contextmanager
def watching(watcher: Watcher | None) -> Iterator[None]:
    """Calls `watcher(name, before, after)` after each pass that runs inside the block."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


@collector.slowed()
def run_passes(top: Module, **passes: Pass) -> Module:
    """Runs passes over a whole design, in order; a watcher sees each under its keyword."""
    watcher = _watcher.get()
    for name, run in passes.items():
        before, top = top, run(top)
        if watcher and top is not before:
            with watching(None):  # the watcher may well run passes of its own
                watcher(name, before, top)
    return top


def for_output(top: Module, keep_signals: bool = False) -> Module:
    """The hierarchy as an output format shows it. `keep_signals` keeps unused named wires."""

    def inline_primitives(module: Module) -> Module:
        return flatten(module, lambda instance: instance.module.inline)

    def prune_wires(module: Module) -> Module:
        return module if keep_signals else prune(module, keep_cells=True)

    return run_passes(
        top,
        inline=lambda design: map_hierarchy(design, inline_primitives),
        untangle=lambda design: map_hierarchy(design, untangle),
        prune=lambda design: map_hierarchy(design, prune_wires),
        deduplicate=deduplicate,
    )


def for_verilog(top: Module) -> Module:
    """After `for_output`: the shapes of logic that readers and synthesis tools know."""
    return run_passes(
        top,
        tables=lambda design: map_hierarchy(design, extract_tables),
        cases=lambda design: map_hierarchy(design, group_cases),
    )


def for_simulation(top: Module) -> Module:
    """One module with every name kept, no parameters, and no instances but foreign ones."""
    return run_passes(top, flatten=flatten, bind_parameters=bind_parameters)
