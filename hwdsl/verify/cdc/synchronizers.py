"""Finds a flat module's two-flop synchronizers and reset synchronizers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping

from hwdsl.ir import Module, Node, Op, Register

from .wiring import NodeBit, Wiring, is_wiring


class Synchronizers:
    """`domain` maps each register, and all else that a synchronizer may sample, to its clock."""

    def __init__(self, flat: Module, wiring: Wiring, domain: Mapping[Node, str]) -> None:
        self._domain = domain
        # The register bits that take a bit, or a constant, with no logic between.
        self._copies: dict[NodeBit | None, list[NodeBit]] = defaultdict(list)
        used = list(flat.outputs.values())
        for node in flat.nodes:
            used += node.args[: node.op is Op.MUX] if is_wiring(node) else node.args
        for cell in flat.cells:
            if isinstance(cell, Register):
                used += cell.operands()[1:]
                for index, bit in enumerate(wiring.bits(cell.next)):
                    self._copies[bit].append((cell.state, index))
            else:
                used += cell.operands()
        self._in_logic = {bit for node in set(used) for bit in wiring.bits(node)}

        # Each bit that is the first of a chain, and the bit of another domain that it samples.
        self.first_stages = {
            first: bit
            for bit, copies in self._copies.items()
            for first in copies
            if bit and domain.get(bit[0], "") not in ("", domain[first[0]]) and self._settles(first)
        }
        self.reset_chains = self._reset_chains(flat)

    def _settles(self, bit: NodeBit) -> bool:
        """Whether a register's bit has a whole cycle in which to settle, for one reader."""
        readers = [self._domain[state] for state, _ in self._copies.get(bit, ())]
        return bit not in self._in_logic and readers in ([], [self._domain[bit[0]]])

    def _reset_chains(self, flat: Module) -> set[NodeBit]:
        """The bits of chains, each under one reset, that shift in a constant once it has ended."""
        reset = {each.state: each.reset for each in flat.cells_of(Register) if each.async_reset}
        heads = self._copies.get(None, ())
        chained = [bit for bit in heads if reset.get(bit[0]) and self._settles(bit)]
        for bit in chained:
            copies = self._copies.get(bit, ())
            chained += (each for each in copies if reset.get(each[0]) is reset[bit[0]])
        return set(chained)
