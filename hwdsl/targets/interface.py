"""All that it takes to run a design's code without its IR, and that as stored data.

The stored form is written out key by key, and names entries by what they do. It must not follow
when a class or an entry is renamed: files that users have kept hold it.
"""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from hwdsl.formats.hwbin import shape_from_json, shape_to_json
from hwdsl.ir import Memory, Module, Node, Op, Register, Scalar, Shape, Signal, leaves
from hwdsl.ir.clocking import default_clocks

from .lowering import plans
from .lowering.design import Design
from .lowering.layout import Field, Layout, LogFormat
from .lowering.plans import Plan, interrupts

VERSION = 1
_FIXED_ENTRIES = {
    "power_up": plans.POWER_UP,
    "poke": plans.POKE,
    "settle": plans.SETTLE,
    "outputs": plans.OUTPUTS,
    "observe": plans.OBSERVE,
    "check": plans.CHECK,
}
_FORMATS = {"d": "decimal", "s": "signed", "x": "hex", "b": "binary", "c": "character"}


@dataclass(frozen=True)
class Interface:
    """Entries are numbered from 1, in the order of `entries`."""

    layout: Layout
    signals: Mapping[str, Shape]
    memories: Mapping[str, Shape]
    clocks: tuple[str, ...]  # the inputs that a step drives unless it is told which
    entries: Mapping[str, bool]  # whether each may log or oscillate
    tile: int  # the lanes whose state lies together
    scratch: int  # in bytes, for one lane
    scalar_scratch: int | None = None  # None if there is no code for running without lanes
    elements: Mapping[str, str] | None = None

    def body(self, header: Module) -> Module:
        """`header` with the names inside it, and no logic: what `Simulator` looks names up in."""

        def signal(shape: Shape) -> Signal:
            return Signal(shape, tuple(Node(Op.STATE, s.width) for _, s in leaves("", shape)))

        arrays = {
            name: Node(Op.ARRAY, field.width, attr=field.height)
            for name, field in self.layout.memories.items()
        }
        memories = (Memory(name, shape, arrays[name]) for name, shape in self.memories.items())
        # Something for each clock to drive, since that is how Verilog's are known to be clocks.
        bit = Node(Op.STATE, 1)
        clocked = (
            Register("", Scalar(1), bit, bit, Node(Op.INPUT, 1, attr=name), bit)
            for name in self.clocks
        )
        signals = {name: signal(shape) for name, shape in self.signals.items()}
        return replace(header, cells=(*memories, *clocked), signals=signals, elements=self.elements)


def symbol(number: int, lanes: bool) -> str:
    return f"hwdsl_{'lanes' if lanes else 'scalar'}_{number}"


def stored_plans(design: Design) -> dict[str, Plan]:
    """The entries of a stored object: a step of all clocks, and of each alone, among them."""
    clocks = default_clocks(design.flat)
    steps = (plans.step_entry(design.layout, each) for each in (clocks, *zip(clocks)))
    names = dict.fromkeys([*_FIXED_ENTRIES.values(), *steps])
    return {name: plans.plan(design, name) for name in names}


def describe(
    design: Design,
    planned: Mapping[str, Plan],
    tile: int,
    scratch: int,
    scalar_scratch: int | None = None,
) -> dict[str, object]:
    """The stored form of the interface of code that was made from `stored_plans`."""
    layout, flat, clocks = design.layout, design.flat, default_clocks(design.flat)
    roles: dict[str, dict[str, object]] = {n: {"does": role} for role, n in _FIXED_ENTRIES.items()}
    for stepped in (clocks, *zip(clocks)):
        roles[plans.step_entry(layout, stepped)] = {"does": "step", "clocks": list(stepped)}
    return {
        "version": VERSION,
        "tile": tile,
        "scratch": scratch,
        "scalar_scratch": scalar_scratch,
        "work": layout.work,
        "entries": [roles[n] | {"interrupts": interrupts(design, p)} for n, p in planned.items()],
        "size": layout.size,
        "kept": layout.wires,
        "image": [[offset, size, data.hex()] for offset, size, data in layout.image],
        "inputs": {name: _place(field) for name, field in layout.inputs.items()},
        "outputs": {name: _place(field) for name, field in layout.outputs.items()},
        "typed_clocks": list(layout.clocks),
        "clocks": list(clocks),
        "signals": {
            name: {"type": shape_to_json(each.shape), "at": list(map(_place, layout.signals[name]))}
            for name, each in flat.signals.items()
        },
        "memories": {
            cell.name: {"type": shape_to_json(cell.shape), "at": _place(layout.memories[cell.name])}
            for cell in flat.cells
            if isinstance(cell, Memory)
        },
        "elements": dict(flat.elements or {}),
        "sampling": _place(layout.sampling),
        "oscillating": _place(layout.oscillating),
        "suspects": [[name, _shipped(file), line] for name, file, line in layout.suspects],
        "log": _place(layout.log),
        "log_length": _place(layout.log_length),
        "reports": list(map(_report_to_json, layout.reports)),
    }


def read(plain: Mapping[str, Any]) -> Interface:
    signals, memories = plain["signals"], plain["memories"]
    layout = Layout(
        size=plain["size"],
        image=tuple((at, size, bytes.fromhex(data)) for at, size, data in plain["image"]),
        inputs={name: _field(place) for name, place in plain["inputs"].items()},
        outputs={name: _field(place) for name, place in plain["outputs"].items()},
        clocks=tuple(plain["typed_clocks"]),
        registers={},  # they are among the signals
        memories={name: _field(each["at"]) for name, each in memories.items()},
        signals={name: tuple(map(_field, each["at"])) for name, each in signals.items()},
        wires=plain["kept"],
        sampling=_field(plain["sampling"]),
        oscillating=_field(plain["oscillating"]),
        suspects=tuple((name, file, line) for name, file, line in plain["suspects"]),
        log=_field(plain["log"]),
        log_length=_field(plain["log_length"]),
        reports=tuple(map(_report_from_json, plain["reports"])),
        work=plain["work"],
    )

    def entry_name(entry: Mapping[str, Any]) -> str:
        if entry["does"] == "step":
            return plans.step_entry(layout, entry["clocks"])
        return _FIXED_ENTRIES[entry["does"]]

    return Interface(
        layout=layout,
        signals={name: shape_from_json(each["type"]) for name, each in signals.items()},
        memories={name: shape_from_json(each["type"]) for name, each in memories.items()},
        clocks=tuple(plain["clocks"]),
        entries={entry_name(entry): entry["interrupts"] for entry in plain["entries"]},
        tile=plain["tile"],
        scratch=plain["scratch"],
        scalar_scratch=plain["scalar_scratch"],
        elements=plain.get("elements"),
    )


def _shipped(file: str) -> str:
    """From the working folder, if it is within that: the rest says nothing on another machine."""
    return file.removeprefix(os.getcwd() + os.sep)


def _place(field: Field) -> list[int]:
    return [field.offset, field.size, field.width, field.height]


def _field(place: Sequence[int]) -> Field:
    offset, size, width, height = place
    return Field(offset=offset, size=size, width=width, height=height)


def _report_to_json(report: LogFormat) -> dict[str, object]:
    values = zip(report.widths, report.formats, strict=True)
    return {
        "fails": report.is_failure,
        "texts": list(report.texts),
        "values": [[width, _FORMATS[style]] for width, style in values],
        "path": report.path,
        "file": _shipped(report.file),
        "line": report.line,
    }


def _report_from_json(plain: Mapping[str, Any]) -> LogFormat:
    styles = {name: style for style, name in _FORMATS.items()}
    return LogFormat(
        is_failure=plain["fails"],
        texts=tuple(plain["texts"]),
        formats=tuple(styles[name] for _, name in plain["values"]),
        widths=tuple(width for width, _ in plain["values"]),
        path=plain["path"],
        file=plain["file"],
        line=plain["line"],
    )
