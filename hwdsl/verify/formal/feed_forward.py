"""Proves a machine with no feedback, such as a pipeline, by unrolling and structural hashing.

Once its first state has been flushed out, each value is a function of past inputs alone. Equal ops
on equal bits get one name, however the bits were wired and delayed, so a retimed design meets its
original with no solver, at any width.
"""

from __future__ import annotations

from collections.abc import Generator, Hashable

from hwdsl.ir import Meaning, Node, Op, components
from hwdsl.ir.ops import COMMUTATIVE, SHIFTS

from .machine import Machine

# A literal for each bit, the lowest first. 0 and 1 are constants, and `x ^ 1` is the inverse of x.
Word = tuple[int, ...]
_MEANING = Meaning()


def flush_cycles(machine: Machine) -> int | None:
    """After how many cycles the first state no longer matters; None if there is feedback."""
    if any(memory.writes or memory.name for memory in machine.memories):
        return None
    feeds = {word.state: (word.next,) for word in machine.words}
    depth: dict[Node, int] = {}
    for node, *loop in components([machine.fails], lambda node: feeds.get(node, node.args)):
        before = feeds.get(node, node.args)
        if loop or node in before:
            return None
        depth[node] = max([depth[each] for each in before], default=0) + (node in feeds)
    return depth[machine.fails]


def cannot_fail_after(machine: Machine, cycles: int) -> Generator[None, None, bool]:
    """True if nothing fails once `cycles` have passed, from any state. False says nothing."""
    words = _Words()
    roms = {
        each.array: words.named((each.height, each.array.width, each.init), 1)
        for each in machine.memories
    }
    values = {word.state: words.fresh(word.state.width) for word in machine.words}
    for _ in range(cycles + 1):
        values |= roms
        for node in machine.nodes:
            if node.op is Op.INPUT:
                values[node] = words.fresh(node.width)
            elif node not in values:
                values[node] = words.result(node, [values[arg] for arg in node.args])
        fails = values[machine.fails]
        values = {word.state: values[word.next] for word in machine.words}
        yield
    return fails == (0,)


class _Words:
    def __init__(self) -> None:
        self._next = 2
        self._known: dict[Hashable, Word] = {}

    def fresh(self, width: int) -> Word:
        first, self._next = self._next, self._next + 2 * width
        return tuple(range(first, self._next, 2))

    def named(self, key: Hashable, width: int) -> Word:
        if key not in self._known:
            self._known[key] = self.fresh(width)
        return self._known[key]

    def result(self, node: Node, args: list[Word]) -> Word:
        op, width = node.op, node.width
        if op is Op.SLICE:
            return args[0][node.attr : node.attr + width]
        if all(max(arg, default=0) < 2 for arg in args):
            value = getattr(_MEANING, op.value)(node, *map(_number, args))
            return tuple([value >> index & 1 for index in range(width)])
        a = args[0]
        match op:
            case Op.CONCAT:
                return tuple([bit for part in args for bit in part])
            case Op.SEXT:
                return a + a[-1:] * (width - len(a))
            case Op.NOT:
                return tuple([bit ^ 1 for bit in a])
            case Op.AND:
                return tuple(map(self._and, *args))
            case Op.OR:
                return tuple([self._and(x ^ 1, y ^ 1) ^ 1 for x, y in zip(*args, strict=True)])
            case Op.XOR:
                return tuple(map(self._xor, *args))
            case Op.EQ if a == args[1]:
                return (1,)
            case Op.MUX if a[0] < 2 or args[1] == args[2]:
                return args[1] if a[0] else args[2]
        if op in SHIFTS and max(args[1]) < 2:
            amount = min(_number(args[1]), width)
            fill = (a[-1] if op is Op.ASHR else 0,) * amount
            return (fill + a)[:width] if op is Op.SHL else a[amount:] + fill
        return self.named((op, *(sorted(args) if op in COMMUTATIVE else args)), width)

    def _and(self, a: int, b: int) -> int:
        a, b = min(a, b), max(a, b)
        if a == 0 or a == b ^ 1:
            return 0
        return b if a in (1, b) else self.named(("and", a, b), 1)[0]

    def _xor(self, a: int, b: int) -> int:
        low, high = sorted((a & ~1, b & ~1))
        if low in (0, high):
            return a ^ b
        return self.named(("xor", low, high), 1)[0] ^ (a ^ b) & 1


def _number(word: Word) -> int:
    return sum(bit << index for index, bit in enumerate(word))
