"""Writes plans as LLVM functions.

Every entry point is `i64 @name(ptr state, ptr scratch, i64 count)`. One that steps takes up to
`count` steps, at least one, and stops after any that logs or oscillates. Each returns the number of
steps taken, with every bit inverted if there is an event in the log, or an oscillation. Scratch
memory carries nothing from one call to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from hwdsl.ir import Node

from .assembly import Assembly
from .design import Design
from .effects import Effect
from .instructions import STATE, Instructions
from .phases import PhaseWriter, SampleWriter
from .plans import Phase, Plan, interrupts
from .schedule import BranchPolicy


class Lowering:
    """Collects the functions for any number of entries; `text()` is their LLVM module."""

    # LLVM takes more than linear time in a function's size, so larger regions are cut into parts.
    largest_function = 4000
    # A phase with this few stores reads its registers first, and keeps them in machine registers.
    most_held = 12
    writer = PhaseWriter

    def __init__(
        self, design: Design, code: Instructions | None = None, policy: BranchPolicy | None = None
    ) -> None:
        self.design = design
        self.code = code or Instructions()
        self.policy = policy or BranchPolicy()
        self.assembly = Assembly(self.code)
        self.scratch_size = 0  # in bytes, enough for any of the entries

    def text(self) -> str:
        return self.assembly.text()

    def texts(self) -> Iterator[str]:
        return self.assembly.texts()

    def add_entry(self, name: str, plan: Plan) -> None:
        assembly = self.assembly
        with assembly.function(name, is_entry=True):
            for phase in plan.first:
                self.add_phase(phase)
            taken = "0"
            if plan.each_step is not None:
                with self.assembly.loop() as (taken, leave_if):
                    for phase in plan.each_step:
                        self.add_phase(phase)
                    is_last = assembly.plain("icmp uge", 64, taken, "%count")
                    if interrupts(self.design, plan):
                        is_last = assembly.plain("or", 1, is_last, self._has_events())
                    leave_if.append(is_last)
            assembly.leave(taken, inverted_if=self._has_events())

    def add_sampler(self, name: str, nodes: Sequence[Node]) -> None:
        """An entry that changes no state, and leaves a byte for each one-bit node in scratch."""
        with self.assembly.function(name, is_entry=True):
            writer = SampleWriter(self.design, self.assembly, self.largest_function, most_held=0)
            writer.write_samples(nodes)
            self.scratch_size = max(self.scratch_size, writer.scratch_size)
            self.assembly.leave()

    def add_phase(self, phase: Phase) -> None:
        if not phase.repeats:
            return self._add_effects(phase.effects)
        code, design = self.code, self.design
        limit, plain = design.clocking.most_deltas, self.assembly.plain
        with self.assembly.loop() as (deltas, leave_if):
            self._add_effects(phase.effects)
            again = self._load(design.again)
            quiet = plain("xor", 1, code.any(again), 1)
            leave_if.append(plain("or", 1, quiet, plain("icmp ugt", 64, deltas, limit)))
        stuck = code.binary("or", 1, again, self._load(design.oscillating))
        code.store(STATE, design.slots[design.oscillating], 1, stuck)

    def _add_effects(self, effects: Sequence[Effect]) -> None:
        writer = self.writer(self.design, self.assembly, self.largest_function, self.most_held)
        writer.write(effects, self.policy)
        self.scratch_size = max(self.scratch_size, writer.scratch_size)

    def _has_events(self) -> str:
        code, design = self.code, self.design
        logged = code.binary("icmp ne", code.carrier(32), self._load(design.log_length), 0)
        return code.any(code.binary("or", 1, logged, self._load(design.oscillating)))

    def _load(self, leaf: Node) -> str:
        return self.code.load(STATE, self.design.slots[leaf], self.code.carrier(leaf.width))
