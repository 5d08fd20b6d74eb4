"""The crossings that the check accepts, and the clocks: what timing constraints are made from."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from hwdsl.ir import Location, Module, Node, Op
from hwdsl.ir.clocking import clocks_of

from .crossings import Crossing, CrossingFinder, finder_for


class End(NamedTuple):
    """An input, a register, a memory or a black box's output, by its flat name."""

    name: str
    op: Op
    clock: str
    width: int
    bits: tuple[int, ...] = ()  # if not all of it


class Accepted(NamedTuple):
    """For a memory, `sink` is the read pointer of its FIFO."""

    kind: Literal["bit", "gray", "reset", "memory"]
    source: End
    sink: End


class DividedClock(NamedTuple):
    """A clock that a register makes. `ratio` is 0 unless that counts every edge of an input."""

    register: End
    ratio: int
    loc: Location | None


@dataclass(frozen=True)
class Clocking:
    clocks: list[str]  # inputs
    foreign_clocks: list[str]  # outputs of black boxes
    divided: list[DividedClock]
    accepted: list[Accepted]
    unsafe: list[Crossing]


def clocking(top: Module) -> Clocking:
    """Foreign modules count as black boxes: what is inside them has constraints of its own."""
    finder, _ = finder_for(top)
    unsafe = {(each.source, each.sink): each for each in finder.crossings()}
    roots = finder.domains.roots().items()
    return Clocking(
        [name for node, name in roots if node.op is Op.INPUT],
        [name for node, name in roots if node.op is not Op.INPUT],
        list(_divided(finder)),
        list(_accepted(finder, set(unsafe))),
        list(unsafe.values()),
    )


def _end(finder: CrossingFinder, node: Node, bits: set[int] | None = None) -> End:
    point = finder.sources.get(node)
    some = tuple(sorted(bits)) if bits and len(bits) < node.width else ()
    name, clock = (point.name, point.domain) if point else (node.attr, "")
    return End(name, node.op, clock, node.width, some)


def _accepted(finder: CrossingFinder, unsafe: set[tuple[str, str]]) -> Iterator[Accepted]:
    def names(node: Node) -> set[str]:
        whole = {finder.whole(node).name} if node in finder.sources else set()
        return {_end(finder, node).name, *whole}

    def is_safe(source: Node, sink: Node) -> bool:
        return unsafe.isdisjoint((a, b) for a in names(source) for b in names(sink))

    stages: dict[tuple[Node, Node], set[int]] = {}
    for (sink, index), (source, _) in finder.synchronizers.first_stages.items():
        stages.setdefault((source, sink), set()).add(index)
    for (source, sink), bits in stages.items():
        if is_safe(source, sink):
            ends = _end(finder, source), _end(finder, sink, bits)
            yield Accepted("gray" if source in finder.gray else "bit", *ends)

    for state, register in finder.registers.items():
        bits_of_chain = [(state, index) for index in range(state.width)]
        if not (register.reset and finder.synchronizers.reset_chains.issuperset(bits_of_chain)):
            continue
        for source in filter(lambda node: not node.args, finder.wiring.drivers(register.reset)):
            ends = _end(finder, source), _end(finder, state)
            if is_safe(source, state) and (source.op is Op.INPUT or ends[0].clock != ends[1].clock):
                yield Accepted("reset", *ends)

    named = {point.name: node for node, point in finder.sources.items()}
    for path in finder.fifos:
        words, head, tail = (named.get(path + name) for name in ("words", "head", "tail"))
        if words and head and tail:
            written = _end(finder, words)._replace(clock=finder.sources[tail].domain)
            if written.clock != finder.sources[head].domain:
                yield Accepted("memory", written, _end(finder, head))


def _divided(finder: CrossingFinder) -> Iterator[DividedClock]:
    def behind(node: Node) -> Iterator[tuple[Node, int]]:
        for bit in filter(None, finder.wiring.bits(node)):
            if bit[0] in finder.registers:
                yield bit
            elif bit[0].op in (Op.AND, Op.OR, Op.MUX):  # a gate, or a choice of clocks
                data = bit[0].args[bit[0].op is Op.MUX :]
                if bit[0].op is Op.MUX or not any(map(finder.clocks.__contains__, data)):
                    yield from (found for each in data for found in behind(each))

    clocks = (clock for cell in finder.flat.cells for clock in clocks_of(cell))
    for state, index in dict.fromkeys(bit for clock in clocks for bit in behind(clock)):
        register = finder.registers[state]
        others = [arg for arg in register.next.args if arg is not state]
        step = [arg.attr if arg.op is Op.CONST else None for arg in others]
        counts = register.next.op is Op.ADD and step == [1]
        toggles = register.next.op is Op.NOT and not step
        is_steady = not register.enable and register.clock.op is Op.INPUT
        ratio = (2 << index if counts else 2 * toggles) * is_steady
        yield DividedClock(_end(finder, state, {index}), ratio, register.loc)
