"""Which clock each register of a flat module belongs to, and where each bit is wired from."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from hwdsl.ir import Kind, Module, Node, Op, Register, components

from .ports import inputs_of, outputs_of

Bit = tuple[Node, int]


class Domains:
    """A domain is named after the input or black box that its clock comes from.

    Gated, inverted and divided clocks belong to their source. So do those in one `related` group.
    """

    def __init__(self, flat: Module, related: Iterable[Sequence[str]]) -> None:
        self._clocks = {port.name for port in inputs_of(flat) if port.shape.kind is Kind.CLOCK}
        self._clock_of = {c.state: c.clock for c in flat.cells if isinstance(c, Register)}
        self._names = {node: node.attr for node in flat.nodes if node.op is Op.INPUT} | {
            node: f"{instance.name}.{port}"
            for instance in flat.instances()
            for port, node in instance.outputs.items()
        }
        self._clocks |= {
            f"{instance.name}.{port.name}"
            for instance in flat.instances()
            for port in outputs_of(instance.module)
            if port.shape.kind is Kind.CLOCK
        }
        self._leader: dict[str, str] = {}
        for group in related:
            leaders = {self.named(name) for name in group}
            merged = [*group, *(name for name, old in self._leader.items() if old in leaders)]
            self._leader.update(dict.fromkeys(merged, min(leaders, default="")))
        self._sources: dict[Node, tuple[int, frozenset[str]]] = {}

    @property
    def choices(self) -> list[str]:
        """The names that a clock can have."""
        return sorted({*self._clocks, *self._names.values()})

    def named(self, clock: str) -> str:
        return self._leader.get(clock, clock)

    def of(self, clock: Node) -> str:
        """A clock that is chosen from several is a domain of its own."""
        for group in components([clock], self._needs):
            if group[0] not in self._sources:
                self._sources.update(dict.fromkeys(group, self._best(group)))
        return " or ".join(sorted(self._sources[clock][1]))

    def _needs(self, node: Node) -> Sequence[Node]:
        if node in self._sources or node.op is Op.LATCH:  # a latch holds a gate's enable
            return ()
        return [self._clock_of[node]] if node in self._clock_of else node.args

    def _best(self, group: list[Node]) -> tuple[int, frozenset[str]]:
        """The likeliest sources: clock ports, then black boxes, then dividers, then any input."""
        found = [(0, frozenset[str]())]
        for node in group:
            if name := self._names.get(node):
                rank = 4 if name in self._clocks else 3 if node.op is Op.RESULT else 1
                found.append((rank, frozenset([self.named(name)])))
            for needed in self._needs(node):
                rank, names = self._sources.get(needed, found[0])
                found.append((min(rank, 2) if node in self._clock_of else rank, names))
            if node.op is Op.MUX:
                found.append(self._either_arm(node))
        best = max(rank for rank, _ in found)
        return best, frozenset().union(*(names for rank, names in found if rank == best))

    def _either_arm(self, mux: Node) -> tuple[int, frozenset[str]]:
        """A mux chooses between clocks, however unlike their sources are."""
        arms = [self._sources[arm] for arm in mux.args[1:] if arm in self._sources]
        rank = max((rank for rank, _ in arms), default=0)
        return rank, frozenset().union(*(names for _, names in arms))


def is_wiring(node: Node) -> bool:
    """Whether each bit is a constant or follows one bit; a reset to a constant is let through."""
    if node.op is Op.MUX:
        return (node.args[1].op is Op.CONST) != (node.args[2].op is Op.CONST)
    if node.op in (Op.SHL, Op.LSHR):
        return node.args[1].op is Op.CONST
    return node.op in (Op.SLICE, Op.CONCAT, Op.SEXT, Op.NOT)


class Wiring:
    """For each bit of a node, the bit of logic, state or input behind it; None if constant."""

    def __init__(self, flat: Module) -> None:
        self._bits: dict[Node, list[Bit | None]] = {}
        for node in filter(is_wiring, flat.nodes):
            self._bits[node] = self._followed(node)

    def bits(self, node: Node) -> list[Bit | None]:
        if node in self._bits:
            return self._bits[node]
        return [None if node.op is Op.CONST else (node, index) for index in range(node.width)]

    def _followed(self, node: Node) -> list[Bit | None]:
        op, width, args = node.op, node.width, node.args
        if op is Op.CONCAT:
            return [bit for arg in args for bit in self.bits(arg)]
        if op is Op.MUX:
            return self.bits(args[2] if args[1].op is Op.CONST else args[1])
        if op is Op.SLICE and args[0] not in self._bits:
            return [(args[0], node.attr + index) for index in range(width)]
        bits = self.bits(args[0])
        if op in (Op.SHL, Op.LSHR):
            zeros: list[Bit | None] = [None] * min(args[1].attr, width)
            return (zeros + bits)[:width] if op is Op.SHL else (bits + zeros)[-width:]
        if op is Op.SLICE:
            return bits[node.attr : node.attr + width]
        return bits + bits[-1:] * (width - len(bits))

    def is_gray_code(self, register: Register) -> bool:
        """Whether all that the register takes, but constants, has the form `x ^ (x >> 1)`.

        One that takes only constants, as a state machine's does, has no code to speak of.
        """
        pending, seen, is_coded = [register.next], {register.state}, False
        while pending:
            node = pending.pop()
            if node in seen or node.op is Op.CONST:
                continue
            seen.add(node)
            if node.op is Op.MUX:
                pending += node.args[1:]
            elif self._is_gray(node):
                is_coded = True
            else:
                return False
        return is_coded

    def _is_gray(self, node: Node) -> bool:
        """Undoes the code from the top bit down, which must leave one new bit in each place."""
        binary: set[Bit | None] = set()
        for bit in reversed(self.bits(node)):
            terms = {bit}
            if bit and bit[0].op is Op.XOR:
                terms = {self.bits(arg)[bit[1]] for arg in bit[0].args}
            above, binary = binary, binary ^ (terms - {None})
            if len(binary) != 1 or binary == above:
                return False
        return True
