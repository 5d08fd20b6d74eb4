"""Makes the nodes of one module, sharing equal ones. It does not fold: `passes.fold` adds that."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import replace

from .graph import cone
from .location import Location
from .module import Module
from .ops import COMPARISONS, Node, Op

Rewrite = Callable[[Node, tuple[Node, ...]], Node]  # from a node and its new operands


class Builder:
    """Makes hash-consed nodes, at the source line `loc`. Operands must be its own nodes."""

    def __init__(self) -> None:
        self.loc: Location | None = None
        self.nodes: list[Node] = []
        self._shared: dict[tuple[Op, int, tuple[Node, ...], Hashable], Node] = {}

    def make(self, op: Op, width: int, args: tuple[Node, ...] = (), attr: Hashable = None) -> Node:
        """The node for this op and these operands; asking twice gives the same one."""
        key = (op, width, args, attr)
        node = self._shared.get(key)
        if node is None:
            self._shared[key] = node = Node(op, width, args, attr, self.loc)
            self.nodes.append(node)
        return node

    def source(self, op: Op, width: int, attr: Hashable = None) -> Node:
        """A new STATE, RESULT, ARRAY or WIRE node; these are never shared."""
        node = Node(op, width, (), attr, self.loc)
        self.nodes.append(node)
        return node

    def copy(self, node: Node, args: tuple[Node, ...]) -> Node:
        """Another module's node, on operands of this one."""
        self.loc = node.loc
        if args or node.op in (Op.CONST, Op.INPUT, Op.PARAMETER):
            copied = self.make(node.op, node.width, args, node.attr)
        else:
            copied = self.source(node.op, node.width, node.attr)
        if copied.hint is None:
            copied.hint = node.hint
        return copied

    def copy_module(self, module: Module, rewrite: Rewrite | None = None) -> Module:
        """A draft for `finish`, on copies of the nodes or what `rewrite` makes of each."""
        new: dict[Node, Node] = {}
        make = rewrite or self.copy
        for node in module.nodes:
            new[node] = make(node, tuple([new[arg] for arg in node.args]))
        return module.remap(new.__getitem__)

    def const(self, width: int, value: int) -> Node:
        return self.make(Op.CONST, width, (), value & ((1 << width) - 1))

    def input(self, name: str, width: int) -> Node:
        return self.make(Op.INPUT, width, (), name)

    def binary(self, op: Op, a: Node, b: Node) -> Node:
        return self.make(op, 1 if op in COMPARISONS else a.width, (a, b))

    def not_(self, a: Node) -> Node:
        return self.make(Op.NOT, a.width, (a,))

    def and_(self, a: Node, b: Node) -> Node:
        return self.make(Op.AND, a.width, (a, b))

    def or_(self, a: Node, b: Node) -> Node:
        return self.make(Op.OR, a.width, (a, b))

    def mux(self, select: Node, if_one: Node, if_zero: Node) -> Node:
        return self.make(Op.MUX, if_one.width, (select, if_one, if_zero))

    def slice(self, a: Node, low: int, width: int) -> Node:
        return self.make(Op.SLICE, width, (a,), low)

    def concat(self, parts: Sequence[Node]) -> Node:
        if len(parts) == 1:
            return parts[0]
        return self.make(Op.CONCAT, sum(part.width for part in parts), tuple(parts))

    def resize(self, a: Node, width: int, signed: bool = False) -> Node:
        """Extends or truncates to `width` bits."""
        if width <= a.width:
            return a if width == a.width else self.slice(a, 0, width)
        if signed:
            return self.make(Op.SEXT, width, (a,))
        return self.concat([a, self.const(width - a.width, 0)])

    def nonzero(self, a: Node) -> Node:
        return a if a.width == 1 else self.not_(self.binary(Op.EQ, a, self.const(a.width, 0)))

    def read(self, array: Node, address: Node) -> Node:
        return self.make(Op.READ, array.width, (array, address))

    def finish(self, draft: Module) -> Module:
        """`draft` with its `nodes` filled in: those made here that its roots reach."""
        live = cone(draft.roots())
        return replace(draft, nodes=tuple([node for node in self.nodes if node in live]))
