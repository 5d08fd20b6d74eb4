"""Replaces forward references by their drivers, and reports the combinational loops that result.

A cycle of words need not be a cycle of bits: `x[1] @= x[0]` is none. Such a cycle is rebuilt so
that a finished module is always in order: routing ops are split into bits first, and other ops only
if a cycle remains. A cycle of bits is an error.
"""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence

from hwdsl.ir import Builder, Module, Node, Op, components
from hwdsl.ir.errors import LoopError
from hwdsl.ir.ops import BITWISE, SHIFTS

from .fold import FoldingBuilder

_Bit = tuple[Node, int]  # a node and an index, which is _WHOLE for a node that is not split
_WHOLE = -1
_ROUTING = (Op.CONCAT, Op.SLICE, Op.SEXT)
_Span = tuple[Node, int, int]  # a node, its lowest bit, and a width
_MOST_LISTED_LINES = 12


def link(draft: Module, drivers: Mapping[Node, Node], builder: Builder | None = None) -> Module:
    """A finished copy of `draft`, in which each source node in `drivers` is replaced by its driver.

    The copy is folded, unless `builder` is one that does not fold.
    """
    builder = builder or FoldingBuilder()
    new: dict[Node, Node] = {}

    def needs(node: Node) -> tuple[Node, ...]:
        return node.args or ((drivers[node],) if node in drivers else ())

    for group in components(draft.roots(), needs):
        node = group[0]
        if len(group) > 1 or drivers.get(node) is node:
            _Cycle(group, drivers, new, builder).rebuild()
        elif node in drivers:
            new[node] = driver = new[drivers[node]]
            driver.hint = driver.hint or node.hint
        else:
            new[node] = builder.copy(node, tuple([new[arg] for arg in node.args]))
    return builder.finish(draft.remap(new.__getitem__))


class _Cycle:
    """Nodes that all depend on one another as words."""

    def __init__(
        self, nodes: list[Node], drivers: Mapping[Node, Node], new: dict[Node, Node], build: Builder
    ) -> None:
        self.nodes = nodes
        self.members = set(nodes)
        self.drivers = drivers
        self.new = new
        self.build = build
        self.bits: dict[_Bit, Node] = {}
        self.part_offsets = FoldingBuilder().part_offsets
        self.split = {node for node in nodes if node in drivers or node.op in _ROUTING}

    def rebuild(self) -> None:
        tangled = [group for group in self._groups() if len(group) > 1]
        self.split.update(node for group in tangled for node, _ in group)
        for group in self._groups():
            node, index = bit = group[0]
            if len(group) > 1 or bit in self._needs(bit):
                raise _loop_error([node for node, _ in group])
            self.build.loc = node.loc
            operands = [self._gather(*span) for span in self._spans(bit)]
            if index == _WHOLE:
                self.new[node] = self.build.copy(node, tuple(operands))
            else:
                self.bits[bit] = self._make(bit, operands)
        for node in self.nodes:
            self.build.loc = node.loc
            self.new[node] = rebuilt = self._gather(node, 0, node.width)
            rebuilt.hint = rebuilt.hint or node.hint

    def _groups(self) -> Iterator[list[_Bit]]:
        every_bit = (bit for node in self.nodes for bit in self._bits_of(node, 0, node.width))
        return components(every_bit, self._needs)

    def _needs(self, bit: _Bit) -> Iterator[_Bit]:
        for span in self._spans(bit):
            yield from self._bits_of(*span)

    def _bits_of(self, node: Node, low: int, width: int) -> list[_Bit]:
        """Those bits of a span that are still to be made."""
        if node in self.split:
            return [(node, index) for index in range(low, low + width)]
        return [] if node in self.new else [(node, _WHOLE)]

    def _gather(self, node: Node, low: int, width: int) -> Node:
        if node not in self.new:
            return self.build.concat([self.bits[node, index] for index in range(low, low + width)])
        whole = self.new[node]
        return whole if width == node.width else self.build.slice(whole, low, width)

    def _constant(self, node: Node) -> int | None:
        """The value of a node outside the cycle that is, or is driven by, a constant."""
        made = None if node in self.members else self.new[node]
        return made.attr if made and made.op is Op.CONST else None

    def _spans(self, bit: _Bit) -> Sequence[_Span]:
        """The bits of its operands that one bit of a node is made from."""
        node, index = bit
        op, args = node.op, node.args
        if index == _WHOLE:
            return [(arg, 0, arg.width) for arg in args]
        if node in self.drivers:
            return [(self.drivers[node], index, 1)]
        if op in BITWISE:
            deciding = {Op.AND: 0, Op.OR: 1}.get(op)
            for arg in args:
                mask = self._constant(arg)
                if mask is not None and (mask >> index) & 1 == deciding:
                    return [(arg, index, 1)] * 2
            return [(arg, index, 1) for arg in args]
        if op is Op.MUX and (select := self._constant(args[0])) is not None:
            chosen = (args[1 if select else 2], index, 1)
            return [(args[0], 0, 1), chosen, chosen]
        if op in (Op.MUX, Op.LATCH):
            return [(args[0], 0, 1), *((arg, index, 1) for arg in args[1:])]
        if op in (Op.ADD, Op.SUB, Op.MUL):
            return [(arg, 0, index + 1) for arg in args]
        if op is Op.CONCAT:
            offsets = self.part_offsets(node)
            part = bisect_right(offsets, index) - 1
            return [(args[part], index - offsets[part], 1)]
        if op is Op.SLICE:
            return [(args[0], index + node.attr, 1)]
        if op is Op.SEXT:
            return [(args[0], min(index, args[0].width - 1), 1)]
        if op in SHIFTS:
            value, amount = args
            if (places := self._constant(amount)) is not None:
                source = index - places if op is Op.SHL else index + places
                source = min(source, node.width - 1) if op is Op.ASHR else source
                return [(value, source, 1)] if 0 <= source < node.width else []
            low, width = (0, index + 1) if op is Op.SHL else (index, node.width - index)
            return [(value, low, width), (amount, 0, amount.width)]
        return [(arg, 0, arg.width) for arg in args]

    def _make(self, bit: _Bit, operands: list[Node]) -> Node:
        node, index = bit
        op, build = node.op, self.build
        if op is Op.LATCH and node.attr:
            name, low = node.attr
            return build.make(op, 1, tuple(operands), (name, low + index))
        if op in BITWISE or op in (Op.MUX, Op.LATCH):
            return build.make(op, 1, tuple(operands))
        if len(operands) < 2 and op is not Op.PARITY:  # the bit is only routed
            return operands[0] if operands else build.const(1, 0)
        if op in (Op.LSHR, Op.ASHR):
            return build.slice(build.binary(op, *operands), 0, 1)
        width = index + 1 if op in (Op.ADD, Op.SUB, Op.MUL, Op.SHL) else node.width
        return build.slice(build.make(op, width, tuple(operands)), index, 1)


def _loop_error(nodes: list[Node]) -> LoopError:
    names = dict.fromkeys(node.hint for node in reversed(nodes) if node.hint)
    through = f" through {' -> '.join(list(names)[:_MOST_LISTED_LINES])}" if names else ""
    places = {str(node.loc): node.loc for node in reversed(nodes) if node.loc}
    what = f"combinational loop{through}"
    fix = "Break the loop with a register."
    return LoopError(what, fix, list(places.values())[:_MOST_LISTED_LINES])
