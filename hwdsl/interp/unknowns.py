"""A semantics that tracks which bits depend on state that no reset has set.

Each value keeps its two-state bits, so a simulation shows what it always does, beside a mask of
those that a real chip might power up to give otherwise. The mask may be too wide, never too narrow.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from hwdsl.ir import Location, Meaning, Memory, Node, Op, Register, WritePort, ones
from hwdsl.ir.errors import KindError

from .semantics import RunningDesign, Semantics
from .unknown_report import Source, Tracked, UnknownReport, UnknownTracker

_MEANING = Meaning()


@dataclass
class _TrackedArray:
    written: dict[int, Tracked]
    blank: Tracked  # every other word


class Unknowns(Semantics[Tracked]):
    """A semantics for X propagation: `Simulator(top, semantics=unknowns)`, then `report()`.

    Registers and latches start unknown; with `memories`, so do the words of a writable memory that
    have no initial value. Give each simulator its own.
    """

    def __init__(self, memories: bool = True) -> None:
        self.memories = memories
        self._tracker: UnknownTracker | None = None

    def report(self) -> UnknownReport:
        """The outputs and branches that have been unknown since the design came out of reset."""
        if not self._tracker:
            fix = "Give it for the whole design: Simulator(top, semantics=unknowns)"
            raise KindError("this Unknowns has watched no simulation", fix)
        return self._tracker.report()

    def start(self, walker: RunningDesign[Tracked]) -> None:
        self._tracker = UnknownTracker(walker)

    def before_step(self) -> None:
        if self._tracker:
            self._tracker.before_step()

    def from_int(self, value: int, width: int) -> Tracked:
        return Tracked(value)

    def to_int(self, value: Tracked) -> int:
        return value.bits

    def truth(self, bit: Tracked) -> bool | None:
        return None if bit.unknown else bit.bits != 0

    def select(self, condition: Tracked, if_one: Tracked, if_zero: Tracked) -> Tracked:
        chosen = if_one if condition.bits else if_zero
        if not condition.unknown:
            return chosen
        unknown = if_one.unknown | if_zero.unknown | if_one.bits ^ if_zero.bits
        return _derived(chosen.bits, unknown, condition, if_one, if_zero)

    def mux(self, node: Node, select: Tracked, if_one: Tracked, if_zero: Tracked) -> Tracked:
        return self.select(select, if_one, if_zero)

    def operation(self, node: Node) -> Callable[..., Tracked]:
        if hasattr(self, node.op.value):
            return super().operation(node)
        return partial(_tracked, node, getattr(_MEANING, node.op.value))

    def power_up(self, register: Register, init: Tracked) -> Tracked:
        return _unknown(init.bits, register.state.width, register.name, register.loc)

    def latch_power_up(self, node: Node) -> Tracked:
        return _unknown(0, node.width, node.hint or "a latch", node.loc)

    def array(self, memory: Memory) -> _TrackedArray:
        blank = Tracked(0)
        if self.memories and memory.writes:
            blank = _unknown(0, memory.array.width, memory.name, memory.loc)
        return _TrackedArray(dict(enumerate(map(Tracked, memory.init))), blank)

    def read(self, node: Node, array: _TrackedArray, address: Tracked) -> Tracked:
        in_range = address.bits < node.args[0].attr
        word = array.written.get(address.bits, array.blank) if in_range else Tracked(0)
        return _derived(word.bits, ones(node.width), word, address) if address.unknown else word

    def write(
        self,
        memory: Memory,
        port: WritePort,
        array: _TrackedArray,
        enable: Tracked,
        address: Tracked,
        data: Tracked,
    ) -> _TrackedArray:
        lane = ones(port.data.width) << port.low
        if address.bits < memory.height:
            old = array.written.get(address.bits, array.blank)
            bits = old.bits & ~lane | data.bits << port.low
            unknown = old.unknown & ~lane | data.unknown << port.low
            kept = (old,) if old.unknown & ~lane else ()
            new = _derived(bits, unknown, data, *kept)
            array.written[address.bits] = self.select(enable, new, old)
        if address.unknown:  # any word may have been written, or not

            def spoilt(word: Tracked) -> Tracked:
                return _derived(word.bits, word.unknown | lane, word, address)

            return _TrackedArray(
                {at: spoilt(w) for at, w in array.written.items()}, spoilt(array.blank)
            )
        return array

    def copy_array(self, array: _TrackedArray) -> _TrackedArray:
        return _TrackedArray(dict(array.written), array.blank)


def _unknown(bits: int, width: int, name: str, loc: Location | None) -> Tracked:
    return Tracked(bits, ones(width), frozenset([Source(name, loc)]))


def _derived(bits: int, unknown: int, *operands: Tracked) -> Tracked:
    if not unknown:
        return Tracked(bits)
    return Tracked(bits, unknown, frozenset().union(*(each.sources for each in operands)))


def _tracked(node: Node, meaning: Callable[..., int], *operands: Tracked) -> Tracked:
    bits = meaning(node, *[each.bits for each in operands])
    if not any(each.unknown for each in operands):
        return Tracked(bits)
    return _derived(bits, _mask(node, meaning, operands), *operands)


def _mask(node: Node, meaning: Callable[..., int], operands: tuple[Tracked, ...]) -> int:
    """The unknown bits of an op, some of whose operands' bits are unknown."""
    a, b, everything = operands[0], operands[-1], ones(node.width)
    either = a.unknown | b.unknown
    match node.op:
        case Op.NOT | Op.XOR:
            return either
        case Op.AND:
            return either & (a.bits | a.unknown) & (b.bits | b.unknown)
        case Op.OR:
            return either & (~a.bits | a.unknown) & (~b.bits | b.unknown)
        case Op.MUL if Tracked(0) in operands:
            return 0
        case Op.ADD | Op.SUB | Op.MUL:
            return everything & -(either & -either)  # the lowest unknown bit, and all above
        case Op.SHL | Op.LSHR | Op.ASHR if not b.unknown:
            return meaning(node, a.unknown, b.bits)
        case Op.CONCAT | Op.SLICE | Op.SEXT:
            return meaning(node, *[each.unknown for each in operands])
        case Op.EQ:
            return int(not (a.bits ^ b.bits) & ~either)
        case Op.ULT | Op.SLT:
            sign = (node.op is Op.SLT) << node.args[0].width - 1
            least_a, least_b = ((each.bits ^ sign) & ~each.unknown for each in operands)
            return int((least_a | a.unknown < least_b) != (least_a < least_b | b.unknown))
    return everything
