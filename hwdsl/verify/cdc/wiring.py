"""Where each bit of a flat module is wired from, and what reaches each node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from hwdsl.ir import Module, Node, Op, components, reachable

NodeBit = tuple[Node, int]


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
        self._bits: dict[Node, list[NodeBit | None]] = {}
        for node in filter(is_wiring, flat.nodes):
            self._bits[node] = self._followed(node)

    def bits(self, node: Node) -> list[NodeBit | None]:
        if node in self._bits:
            return self._bits[node]
        return [None if node.op is Op.CONST else (node, index) for index in range(node.width)]

    def drivers(self, node: Node) -> set[Node]:
        return {bit[0] for bit in self.bits(node) if bit}

    def selects(self, node: Node) -> list[Node]:
        """What resets the wiring behind a node to a constant."""
        behind = reachable([node], lambda each: each.args if each in self._bits else ())
        return [each.args[0] for each in behind if each.op is Op.MUX and each in self._bits]

    def _followed(self, node: Node) -> list[NodeBit | None]:
        op, width, args = node.op, node.width, node.args
        if op is Op.CONCAT:
            return [bit for arg in args for bit in self.bits(arg)]
        if op is Op.MUX:
            return self.bits(args[2] if args[1].op is Op.CONST else args[1])
        if op is Op.SLICE and args[0] not in self._bits:
            return [(args[0], node.attr + index) for index in range(width)]
        bits = self.bits(args[0])
        if op in (Op.SHL, Op.LSHR):
            zeros: list[NodeBit | None] = [None] * min(args[1].attr, width)
            return (zeros + bits)[:width] if op is Op.SHL else (bits + zeros)[-width:]
        if op is Op.SLICE:
            return bits[node.attr : node.attr + width]
        return bits + bits[-1:] * (width - len(bits))


def spread(
    seeds: Mapping[Node, int], roots: Iterable[Node], needs: Callable[[Node], Sequence[Node]]
) -> dict[Node, int]:
    """For each node that the roots need, the OR of the seeds that reach it."""
    masks: dict[Node, int] = {}
    for group in components(roots, needs):
        mask = 0
        for node in group:
            mask |= seeds.get(node, 0)
            for needed in needs(node):
                mask |= masks.get(needed, 0)
        masks.update(dict.fromkeys(group, mask))
    return masks


def set_bits(mask: int) -> Iterator[int]:
    while mask:
        yield (mask & -mask).bit_length() - 1
        mask &= mask - 1
