"""What is to be proved, and how a cycle of it is driven."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, NamedTuple, TypeVar

from hwdsl.interp import Walker
from hwdsl.ir import Memory, Module, Op, Port, Register, cone
from hwdsl.ir.shape import RESET_KINDS

from .ports import clocks_of, inputs_of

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

    `late` are applied while the clocks are high.
    """

    inputs: Mapping[str, V]
    ticks: Mapping[str, V]
    late: Mapping[str, V]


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
    """A flat module, whose assertions and `matches` must hold while its `assume` outputs are 1."""

    module: Module
    traced: Module  # the same, with the signals that no goal depends on
    matches: Sequence[Match] = ()
    assume: Sequence[str] = ()
    within_cycle: bool = False

    @cached_property
    def clocks(self) -> list[str]:
        return clocks_of(self.module)

    @cached_property
    def inputs(self) -> list[Port]:
        return [port for port in inputs_of(self.module) if port.name not in self.clocks]

    @cached_property
    def late_inputs(self) -> list[Port]:
        if not (self.within_cycle and self.clocks):
            return []
        return [port for port in self.inputs if port.shape.kind not in RESET_KINDS]

    def drive(self, walker: Walker[V], cycle: Cycle[V]) -> Iterator[Moment]:
        """Takes the walker through one cycle, pausing at each moment."""
        walker.poke(cycle.inputs)
        walker.check()
        yield BEFORE_EDGE
        walker.poke(cycle.ticks)
        if self.within_cycle and self.clocks:
            yield AFTER_EDGE
            walker.poke(cycle.late)
            yield LATE
        walker.poke(dict.fromkeys(cycle.ticks, walker.semantics.from_int(0, 1)))
        yield BETWEEN


def is_plainly_clocked(flat: Module) -> bool:
    """Whether all state is clocked straight from clock inputs, which do nothing else.

    Such a design sees its inputs only at edges, so nothing is learnt by looking between them.
    """
    names = set(clocks_of(flat))
    clocks = {node for node in flat.nodes if node.op is Op.INPUT and node.attr in names}
    data = list(flat.outputs.values())
    for cell in flat.cells:
        if isinstance(cell, Register):
            if cell.clock not in clocks:
                return False
            data += filter(None, (cell.next, cell.enable, cell.reset))
        elif isinstance(cell, Memory):
            for port in cell.writes:
                if port.clock not in clocks:
                    return False
                data += (port.enable, port.address, port.data)
    return not any(node in clocks or node.op is Op.LATCH for node in cone(data))
