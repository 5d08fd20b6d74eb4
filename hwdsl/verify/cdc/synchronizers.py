"""Finds a flat module's synchronizers, and the data that each qualifies, as in a handshake."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

from hwdsl.ir import Module, Node, Op, Register, components
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.passes import FoldingBuilder

from .wiring import NodeBit, Wiring, is_wiring


class Synchronizers:
    """`domain` maps each register, and all else that a synchronizer may sample, to its clock."""

    def __init__(self, flat: Module, wiring: Wiring, domain: Mapping[Node, str]) -> None:
        self._wiring, self._domain = wiring, domain
        self._registers = {cell.state: cell for cell in flat.cells_of(Register)}
        # The register bits that take a bit with no logic between, and whether they invert it.
        self._copies: dict[NodeBit | None, list[tuple[NodeBit, bool]]] = defaultdict(list)
        self._readers: dict[Node, list[Node]] = defaultdict(list)
        used = list(flat.outputs.values())
        for node in flat.nodes:
            used += node.args[: node.op is Op.MUX] if is_wiring(node) else node.args
            register = self._registers.get(node)
            for needed in register.operands() if register else node.args:
                self._readers[needed].append(node)
        for cell in flat.cells:
            if isinstance(cell, Register):
                used += cell.operands()[1:]
                for index, (bit, inverted) in enumerate(wiring.wires(cell.next)):
                    self._copies[bit].append(((cell.state, index), inverted))
            elif cell.results():
                used += cell.operands()
        self._in_logic = {bit for node in set(used) for bit in wiring.bits(node)}

        # Each bit that is the first of a chain, and the bit of another domain that it samples.
        self.first_stages = {
            first: bit
            for bit, copies in self._copies.items()
            for first, _ in copies
            if bit and domain.get(bit[0], "") not in ("", domain[first[0]]) and self._settles(first)
        }
        self.reset_chains = self._reset_chains()
        self._resets = self._known_resets(flat)
        self._qualified: dict[Node, dict[str, str]] = defaultdict(dict)
        self._blocked: dict[tuple[Node, int], dict[str, str]] = defaultdict(dict)
        for first, source in self.first_stages.items():
            self.follow(first, source)

    def qualified_domains(self, choice: Node, value: int | None = None) -> dict[str, str]:
        """The domains whose data is steady while `choice` has `value`, and the domain it is for."""
        closed = {} if value is None else self._blocked.get((choice, 1 - value), {})
        return self._qualified.get(choice, {}) | closed

    def _mark_qualified(self, pending: list[Node], start: str, end: str) -> None:
        """Marks all that follows from these nodes, other than through a reset port or a clock."""
        while pending:
            node = pending.pop()
            elsewhere = node in self._registers and self._domain[node] != end
            if not elsewhere and start not in self._qualified[node]:
                self._qualified[node][start] = end
                for reader in self._readers[node]:
                    register = self._registers.get(reader)
                    if not register or node in (register.next, register.enable):
                        pending.append(reader)

    def _settles(self, bit: NodeBit) -> bool:
        """Whether a register's bit has a whole cycle in which to settle."""
        reader_domains = {self._domain[state] for (state, _), _ in self._copies.get(bit, ())}
        return bit not in self._in_logic and reader_domains <= {self._domain[bit[0]]}

    def _reset_chains(self) -> set[NodeBit]:
        """The bits of chains, each under one reset, that shift in a constant once it has ended."""
        reset = {s: each.reset for s, each in self._registers.items() if each.async_reset}
        heads = (bit for bit, _ in self._copies.get(None, ()))
        chained = [bit for bit in heads if reset.get(bit[0]) and self._settles(bit)]
        for bit in chained:
            copies = self._copies.get(bit, ())
            chained += (each for each, _ in copies if reset.get(each[0]) is reset[bit[0]])
        return set(chained)

    def _chain(self, heads: Iterable[NodeBit], domain: str | None = None) -> dict[NodeBit, bool]:
        """Bits, and their copies in later cycles, each with whether it is inverted."""
        chain = dict.fromkeys(heads, False)
        pending = list(chain)
        for bit in pending:
            for copy, inverted in self._copies.get(bit, ()):
                if copy not in chain and domain in (None, self._domain[copy[0]]):
                    chain[copy] = chain[bit] ^ inverted
                    pending.append(copy)
        return chain

    def _known_resets(self, flat: Module) -> dict[NodeBit, bool]:
        """The bits that are a reset by their type or by their use on a port, and their copies."""
        typed = {port.name for port in flat.ports if port.shape.kind in RESET_KINDS}
        nodes = [node for node in flat.nodes if node.op is Op.INPUT and node.attr in typed]
        nodes += filter(None, (each.reset for each in self._registers.values()))
        return self._chain(filter(None, (self._wiring.bits(node)[0] for node in nodes)))

    def follow(self, first: NodeBit, source: NodeBit) -> None:
        """A level that forces some register to a constant is a reset, however it is written.

        A reset qualifies data only by its edges, and by what it blocks while inactive.
        """
        start, end = self._domain[source[0]], self._domain[first[0]]
        chain = self._chain([first], end)
        low, high = (self._constants(chain, level) for level in (False, True))
        forced_low, forced_high = (set(self._forced(each, chain)) for each in (low, high))
        inactive = [
            each
            for each, own in ((low, forced_low), (high, forced_high))
            if own <= forced_low & forced_high
        ]
        if len(inactive) == 2 and source not in self._resets:
            self._mark_qualified([first[0]], start, end)
            return
        self._mark_qualified([node for node in low if low[node] == high.get(node)], start, end)
        if len(inactive) == 1:
            for node, value in inactive[0].items():
                self._blocked[node, value][start] = end

    def _constants(self, chain: Mapping[NodeBit, bool], level: bool) -> dict[Node, int]:
        """The logic that is constant while a chain rests at a level."""

        def logic_after(node: Node) -> list[Node]:
            return [each for each in self._readers[node] if each.args]

        build, new = FoldingBuilder(), dict[Node, Node]()
        for (node,) in reversed(list(components([state for state, _ in chain], logic_after))):
            if node.args:
                new[node] = build.copy(node, tuple(new.get(arg, arg) for arg in node.args))
            else:
                bits = [(node, index) for index in range(node.width)]
                parts = [
                    build.const(1, level ^ chain[b]) if b in chain else build.slice(node, b[1], 1)
                    for b in bits
                ]
                new[node] = build.concat(parts)
        return {node: each.attr for node, each in new.items() if each.op is Op.CONST}

    def _forced(
        self, constants: Mapping[Node, int], chain: Mapping[NodeBit, bool]
    ) -> Iterator[Node]:
        stages = {state for state, _ in chain}
        for reader in {each for node in constants for each in self._readers[node]} - stages:
            if register := self._registers.get(reader):
                is_enabled = not register.enable or constants.get(register.enable)
                is_constant = register.next in constants or register.next.op is Op.CONST
                is_reset = register.reset and constants.get(register.reset)
                if (is_enabled and is_constant) or is_reset:
                    yield reader
