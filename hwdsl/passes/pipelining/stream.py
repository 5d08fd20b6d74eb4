"""Builds a scheduled module between two ready/valid streams, `I` and `O`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from hwdsl import ir
from hwdsl.ir import Kind, Module, Op, Port, Scalar
from hwdsl.ir.shape import ACTIVE_LOW_KINDS

from ..control import gated
from .registers import Draft
from .schedule import Schedule


def streamed(
    schedule: Schedule,
    ports: Sequence[Port],
    bundles: Mapping[str, ir.Shape],
    renamed: Mapping[str, str],
    reset: Kind | None,
) -> Module:
    """`renamed` gives the flat name in a stream's data of each port that went there.

    A stage takes a word when it is empty or the next takes its own, so bubbles close in a stall.
    """
    draft = Draft(schedule, ports, reset)
    build = draft.build
    build.loc = schedule.flow.module.loc
    states = [build.source(Op.STATE, 1) for _ in range(schedule.count)]
    valid = [build.input("I_valid", 1), *states]
    ready = [build.input("O_ready", 1)]
    for full in reversed(states):
        ready.insert(0, build.or_(ready[0], build.not_(full)))
    for stage, state in enumerate(states):
        name = f"s{stage + 1}_valid"
        draft.add_register(name, Scalar(1, Kind.BIT), state, valid[stage], ready[stage], 0)
    draft.cells = [draft.resettable(cell) for cell in draft.cells] if reset else draft.cells
    taken = build.and_(valid[0], ready[0])
    if draft.reset:
        taken = build.and_(
            taken, draft.reset[0] if reset in ACTIVE_LOW_KINDS else build.not_(draft.reset[0])
        )
    inputs = {
        node.attr: build.input(renamed.get(node.attr, node.attr), node.width)
        for node in schedule.flow.module.nodes_of(Op.INPUT)
    }
    data = draft.add_stages(inputs, ready[:-1])
    # An effect happens once for each word, as it enters.
    for index, cell in enumerate(draft.cells):
        if isinstance(cell, ir.Assertion | ir.Display):
            draft.cells[index] = gated(build, replace(cell, clock=cell.clock or draft.clock), taken)
    outputs = {renamed[name]: node for name, node in data.items()}
    return draft.finish("stream", {"I_ready": ready[0], "O_valid": valid[-1], **outputs}, bundles)
