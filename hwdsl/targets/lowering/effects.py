"""Effects: the stores and memory writes of a phase, and walks over the logic behind them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from hwdsl.ir import Builder, Node, Op


class Pack(Node):
    """A vector with the values of `lanes`; any operand that is not a Pack serves every lane.

    Two ops have a meaning of their own here. INPUT is the constants in `attr`. WIRE is its first
    operand, with the others put in at the lanes in `attr`.
    """

    __slots__ = ("lanes",)
    lanes: tuple[Node | None, ...]


def members(leaf: Node) -> Iterable[Node]:
    """The registers or memories that a leaf stands for."""
    return filter(None, leaf.lanes) if isinstance(leaf, Pack) else (leaf,)


class Store(NamedTuple):
    """Gives a STATE node's slot a value. All the effects of a phase see the state before it."""

    target: Node
    value: Node

    def operands(self) -> tuple[Node, ...]:
        return (self.value,)

    def remap(self, new: Callable[[Node], Node]) -> Store:
        return Store(self.target, new(self.value))


class Write(NamedTuple):
    """If all of `guard` are 1, writes `data` into a word of an ARRAY node, from bit `low` up."""

    target: Node
    guard: tuple[Node, ...]
    address: Node
    data: Node
    low: int = 0
    ordered: bool = True  # False if no other write of the phase can be to the same word

    def operands(self) -> tuple[Node, ...]:
        return (*self.guard, self.address, self.data)

    def remap(self, new: Callable[[Node], Node]) -> Write:
        guard = tuple(map(new, self.guard))
        return self._replace(guard=guard, address=new(self.address), data=new(self.data))


Effect = Store | Write


def roots(effects: Iterable[Effect]) -> list[Node]:
    return [node for effect in effects for node in effect.operands()]


def topological(nodes: Iterable[Node]) -> list[Node]:
    """The ops among these nodes and all that they read, each after its operands."""
    order: list[Node] = []
    seen: set[Node] = set()
    path: list[tuple[Node | None, Iterator[Node]]] = [(None, iter(nodes))]
    while path:
        for arg in path[-1][1]:
            if arg.args and arg not in seen:
                seen.add(arg)
                path.append((arg, iter(arg.args)))
                break
        else:
            if node := path.pop()[0]:
                order.append(node)
    return order


def with_operands(build: Builder, node: Node, args: tuple[Node, ...]) -> Node:
    """The same op on other operands, folded unless it is a call."""
    if args == node.args:
        return node
    make = Builder.make if node.op is Op.RESULT else type(build).make
    return make(build, node.op, node.width, args, node.attr)
