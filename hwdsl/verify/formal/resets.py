"""What a reset does to a flat module, found by constant propagation."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from hwdsl.ir import Assertion, Module, Node, Op, Register, cone
from hwdsl.ir.clocking import next_value
from hwdsl.passes import FoldingBuilder

from .problem import Problem


class Held:
    """A flat module's logic, folded for some one-bit inputs that are held at these levels.

    A latch is taken to be open. `forced` has the registers that the next edge makes constant.
    """

    def __init__(self, flat: Module, levels: Mapping[str, int]) -> None:
        self._flat, self._build = flat, FoldingBuilder()
        self.values = {
            node: self._build.const(1, levels[node.attr])
            for node in flat.nodes_of(Op.INPUT)
            if node.attr in levels
        }
        self.forced = self._fold()

    def settle(self) -> None:
        """Goes on, edge after edge, until no more registers become constant."""
        while new := {
            cell.state: value
            for cell, value in self.forced.items()
            if self.constant(cell.state) is None and (cell.async_reset or self.runs(cell.clock))
        }:
            self.values |= new
            self.forced = self._fold()

    def constant(self, node: Node) -> int | None:
        value = self.values[node]
        return value.attr if value.op is Op.CONST else None

    def runs(self, clock: Node) -> bool:
        """Whether no gate can stop this clock."""
        value = self.values[clock]
        source = value.args[0] if value.op is Op.NOT else value
        return source.op in (Op.INPUT, Op.RESULT, Op.STATE)

    def _fold(self) -> dict[Register, Node]:
        build, values = self._build, self.values
        for node in self._flat.nodes:
            if node.op is Op.LATCH:
                values[node] = values[node.args[1]]
            elif node.args or node not in values:
                values[node] = build.copy(node, tuple([values[arg] for arg in node.args]))
        following = {
            cell: next_value(cell, lambda s, a, b: build.mux(values[s], a, b), values.__getitem__)
            for cell in self._flat.cells_of(Register)
        }
        return {cell: value for cell, value in following.items() if value.op is Op.CONST}


def assumed_resets(problem: Problem) -> Iterator[tuple[str, int]]:
    """Each reset that the assumptions read, and its active level.

    Verilog does not say which input is a reset. One with no such type counts if it forces every
    register to a constant, or forces some and disables an assertion.
    """
    flat = problem.module
    read = {node.attr for node in cone(flat.outputs[name] for name in problem.assume)}
    free = Held(flat, {})
    registers = set(flat.cells_of(Register)) - free.forced.keys()
    checks = [cell.holds for cell in flat.cells_of(Assertion) if not free.constant(cell.holds)]
    for name in (port.name for port in problem.inputs if port.name in read and port.width == 1):
        if name in problem.resets:
            yield name, problem.in_reset[name]
            continue
        for level in (0, 1):
            held = Held(flat, {name: level})
            forced = registers & held.forced.keys()
            if forced and (forced == registers or any(map(held.constant, checks))):
                yield name, level
