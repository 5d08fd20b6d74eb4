"""Starts a simulation from random state, on any engine.

An engine can load a memory, with other words in each lane, but cannot set a register. So until it
is first written or reset, each register shows the one word of a hidden memory.
"""

from __future__ import annotations

import random
from dataclasses import replace

import numpy as np

from hwdsl.ir import Cell, Memory, Module, Node, Op, Register, Scalar, map_hierarchy
from hwdsl.passes import FoldingBuilder

from .engine import Engine

_FIRST = " at power-up"  # ends the name of each hidden memory; no name of the user's has a space


def with_loadable_registers(top: Module) -> Module:
    """Monitors are no hardware, and start as they always do."""
    return map_hierarchy(top, lambda each: each if each.is_monitor else _loadable(each))


def _loadable(module: Module) -> Module:
    registers = {cell.state: cell for cell in module.cells_of(Register)}
    if not registers:
        return module
    build = FoldingBuilder()
    hidden: dict[str, tuple[Node, Node, Node]] = {}

    def rewrite(node: Node, args: tuple[Node, ...]) -> Node:
        copy = build.copy(node, args)
        if node not in registers:
            return copy
        is_fresh, array = build.source(Op.STATE, 1), build.source(Op.ARRAY, node.width, 1)
        hidden[registers[node].name] = copy, is_fresh, array
        return build.mux(is_fresh, build.read(array, build.const(1, 0)), copy)

    draft = build.copy_module(module, rewrite)
    cells: list[Cell] = []
    for cell in draft.cells:
        if not isinstance(cell, Register):
            cells.append(cell)
            continue
        state, is_fresh, array = hidden[cell.name]
        zero = build.const(1, 0)
        fresh = replace(cell, shape=Scalar(1), state=is_fresh, next=zero, init=build.const(1, 1))
        cells += (
            replace(cell, state=state),
            replace(fresh, name=f"{cell.name} is fresh", reset_value=cell.reset and zero),
            Memory(cell.name + _FIRST, cell.shape, array, loc=cell.loc),
        )
    return build.finish(replace(draft, cells=tuple(cells)))


def randomize(engine: Engine, seed: int) -> None:
    """Fills the hidden memories, and all others but ROMs. Each draws from its own stream."""
    for memory in engine.flat.cells_of(Memory):
        if memory.name.endswith(_FIRST) or not memory.is_rom:
            rng, width = random.Random(f"{seed} {memory.name}"), memory.array.width
            count = memory.height * (engine.lanes or 1)
            if width > 64:
                words = np.array([rng.getrandbits(width) for _ in range(count)], object)
            else:
                words = np.random.default_rng(rng.getrandbits(64)).integers(
                    0, 1 << width, count, np.uint64
                )
            rows = words.reshape(memory.height, -1) if engine.lanes else words.tolist()
            engine.load(memory.name, 0, rows)
    engine.events.clear()  # those of clocks that registers make, which have now moved
