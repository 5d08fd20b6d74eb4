"""Turns large trees of muxes over constants into ROMs, which synthesis can map to block RAM."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from hwdsl.ir import Memory, Module, Node, Op, Scalar, ones

from .cases import compared
from .fold import FoldingBuilder

TABLE = "lookup table"  # the name of each such ROM; no name of the user's has a space
_FEWEST_MUXES = 100
_WIDEST_ADDRESS = 20
_MOST_WORDS_PER_MUX = 16  # a sparser table is better as logic


class _Tree(NamedTuple):
    """Muxes over constants: the values that choose among them, the deepest first, and how many."""

    keys: tuple[Node, ...]
    muxes: int

    @property
    def address_width(self) -> int:
        return sum(key.width for key in self.keys)


def _key(select: Node) -> tuple[Node, list[int]]:
    """A list's index chooses bit by bit, and a dict's by comparisons."""
    return compared(select) or (select, [1])


def _trees(module: Module) -> dict[Node, _Tree]:
    trees: dict[Node, _Tree] = {}
    leaf = _Tree((), 0)
    for node in module.nodes:
        if node.op is Op.MUX and all(a in trees or a.op is Op.CONST for a in node.args[1:]):
            less, more = sorted((trees.get(a, leaf) for a in node.args[1:]), key=lambda t: t.muxes)
            keys = dict.fromkeys((*more.keys, *less.keys, _key(node.args[0])[0]))
            tree = _Tree(tuple(keys), less.muxes + more.muxes + 1)
            if tree.address_width <= _WIDEST_ADDRESS:
                trees[node] = tree
    return trees


def _tables(module: Module) -> dict[Node, _Tree]:
    """The largest dense trees. A mux that only adds a constant, as a range check does, stays."""
    trees, tables = _trees(module), {}
    inside: set[Node] = set()
    for node, tree in reversed(trees.items()):
        if node not in inside:
            is_dense = _FEWEST_MUXES <= tree.muxes >= 2**tree.address_width / _MOST_WORDS_PER_MUX
            inner = [trees[arm].keys for arm in node.args[1:] if arm in trees]
            if not is_dense or (len(inner) == 1 and inner[0] != tree.keys):
                continue
            tables[node] = tree
        inside.update(node.args[1:])
    return tables


def _words(root: Node, tree: _Tree) -> tuple[int, ...]:
    """Sends all addresses down the tree together."""
    lows = {key: sum(k.width for k in tree.keys[:at]) for at, key in enumerate(tree.keys)}
    words = [0] * 2**tree.address_width
    pending = [(root, list(range(len(words))))]
    while pending:
        node, addresses = pending.pop()
        if node.op is Op.CONST:
            for address in addresses:
                words[address] = node.attr
        elif addresses:
            key, labels = _key(node.args[0])
            low, mask = lows[key], ones(key.width)
            pending.append((node.args[1], [a for a in addresses if a >> low & mask in labels]))
            pending.append((node.args[2], [a for a in addresses if a >> low & mask not in labels]))
    return tuple(words)


def extract_tables(module: Module) -> Module:
    """One module, with a ROM named `TABLE` for each large table."""
    tables = _tables(module)
    if not tables:
        return module
    build = FoldingBuilder()
    new: dict[Node, Node] = {}
    roms: dict[tuple[int, tuple[int, ...]], Memory] = {}

    def rewrite(node: Node, args: tuple[Node, ...]) -> Node:
        new[node] = build.copy(node, args)
        if tree := tables.get(node):
            content = width, words = node.width, _words(node, tree)
            if content not in roms:
                array = build.source(Op.ARRAY, width, len(words))
                roms[content] = Memory(TABLE, Scalar(width), array, (), words, node.loc)
            new[node] = build.read(roms[content].array, build.concat([new[k] for k in tree.keys]))
            new[node].hint = node.hint
        return new[node]

    draft = build.copy_module(module, rewrite)
    return build.finish(replace(draft, cells=(*draft.cells, *roms.values())))
