"""A proof's goals and assumptions, and the stimulus of one cycle."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from hwdsl.interp import Walker
from hwdsl.ir import Module, Node, Op, Port, reachable
from hwdsl.ir.clocking import Clocking, clock_inputs, gate_of, initial_inputs
from hwdsl.ir.shape import ASYNC_KINDS, RESET_KINDS

from ..ports import inputs_of
from .power_up import Unset

V = TypeVar("V")


@dataclass(frozen=True)
class Match:
    """The outputs `left` and `right` must be equal whenever the one-bit output `when` is 1.

    With no `right`, `left` must be 1.
    """

    label: str
    left: str
    right: str | None = None
    when: str | None = None


@dataclass(frozen=True)
class Cycle(Generic[V]):
    """One step's stimulus, by flat names: `inputs` are applied, and the `ticks` that are 1 pulse.

    `late` are applied while the clocks are high. The clocks that are 1 in `held` then stay high
    into the next cycle, where they fall unless they are among its `ticks`.
    """

    inputs: Mapping[str, V]
    ticks: Mapping[str, V]
    late: Mapping[str, V]
    held: Mapping[str, V] = field(default_factory=dict)

    def among(self, names: Collection[str]) -> list[tuple[V, str]]:
        """The early and the late value of each of these inputs, with its name."""
        return [(part[n], n) for part in (self.inputs, self.late) for n in names if n in part]


class Moment(NamedTuple):
    """A point in a cycle at which the design has settled."""

    text: str
    new_inputs: bool  # so the assumptions must hold here
    compared: bool


BEFORE_EDGE = Moment("", True, True)
AFTER_EDGE = Moment("just after the clock rose", False, True)
LATE = Moment("after inputs changed with the clock high", True, True)
BETWEEN = Moment("", False, False)


@dataclass(frozen=True)
class Problem:
    """A flat module, whose assertions and `matches` must hold while its `assume` outputs are 1.

    The assertions of the top instance named `reference` are no goals: in a cycle in which one has
    failed, the others may fail too. With `joint_resets`, resets last for whole cycles and are
    active all at once or not at all, and every clock ticks in synchronous ones.
    """

    module: Module
    traced: Module  # the same, with the signals that no goal depends on
    matches: Sequence[Match] = ()
    assume: Sequence[str] = ()
    within_cycle: bool = False
    reset_cycles: int = 0
    x_inputs: Sequence[str] = ()  # the inputs that stand for an X of foreign Verilog
    unset: Unset = field(default_factory=Unset)
    reference: str | None = None
    joint_resets: bool = False

    @cached_property
    def clocks(self) -> list[str]:
        return list(clock_inputs(self.module))

    @cached_property
    def inputs(self) -> list[Port]:
        return [port for port in inputs_of(self.module) if port.name not in self.clocks]

    @cached_property
    def late_inputs(self) -> list[Port]:
        if not (self.within_cycle and self.clocks):
            return []
        return [p for p in self.inputs if not (self.joint_resets and p.name in self.resets)]

    @cached_property
    def pulses_overlap(self) -> bool:
        """Whether one clock may tick while another is high."""
        return self.within_cycle and len(self.clocks) > 1

    @cached_property
    def idle(self) -> dict[str, int]:
        return initial_inputs(self.module)

    @cached_property
    def resets(self) -> list[str]:
        return [port.name for port in self.inputs if port.shape.kind in RESET_KINDS]

    @cached_property
    def has_clocked_resets(self) -> bool:
        """Whether every clock ticks in a reset."""
        return self.joint_resets and not any(p.shape.kind in ASYNC_KINDS for p in self.inputs)

    @cached_property
    def async_controls(self) -> list[Node | None]:
        """The asynchronous resets, latch enables and clocks that inputs of any type can move.

        While one is 1, a cycle may pass in which no clock ticks. None is as one that is always 1:
        a clock matters when it falls too, and what depends on state may have acted and be 0 again.
        """

        def operands(node: Node) -> Sequence[Node]:
            return gate[:1] if (gate := gate_of(node)) else node.args

        names = {port.name for port in self.inputs}
        names -= set(self.resets if self.has_clocked_resets else ())
        clocking = Clocking(self.module)
        enables = (node.args[0] for node in self.module.nodes_of(Op.LATCH))
        found: list[Node | None] = []
        for control in dict.fromkeys([*clocking.resets, *enables, *clocking.clocks]):
            read = reachable([control], operands)
            if any(node.op is Op.INPUT and node.attr in names for node in read):
                has_state = any(node.op in (Op.STATE, Op.LATCH, Op.ARRAY) for node in read)
                found.append(None if has_state or control in clocking.clocks else control)
        return found

    @cached_property
    def in_reset(self) -> dict[str, int]:
        """Every reset is active, and every other input 0."""
        return {p.name: self.idle[p.name] ^ (p.name in self.resets) for p in self.inputs}

    def is_reference(self, path: str) -> bool:
        return path.partition(".")[0] == self.reference

    def drive(self, walker: Walker[V], cycle: Cycle[V]) -> Iterator[Moment]:
        """Takes the walker through one cycle, pausing at each moment."""
        walker.poke(cycle.inputs)
        walker.check()
        yield BEFORE_EDGE
        walker.poke(cycle.ticks)
        if self.within_cycle and self.clocks:
            yield AFTER_EDGE
            walker.poke(cycle.late)
            walker.check_unclocked()
            yield LATE
        walker.poke({**dict.fromkeys(cycle.ticks, walker.semantics.from_int(0, 1)), **cycle.held})
        yield BETWEEN
