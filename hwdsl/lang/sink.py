"""Sinks, which wiring drives: outputs, the inputs of instances, and wires."""

from __future__ import annotations

import functools
from dataclasses import dataclass
from typing import TYPE_CHECKING

from hwdsl.ir import Location, Node, Op, ones
from hwdsl.ir.errors import WiringError

from .bits import Bits
from .netlist import Netlist
from .paths import Slot
from .value import Drivable, Leaf

if TYPE_CHECKING:
    from .scope import Scope

_State = tuple[Node, Node]  # the value, and a mask of the bits that have one


class Sink(Slot):
    """One leaf to drive. Reading it gives `wire`, which stands for its final driver."""

    __slots__ = ("_driven", "_parts", "_state", "birth", "loc", "name", "places", "scope", "wire")

    def __init__(self, scope: Scope, name: str, width: int) -> None:
        self.scope = scope
        self.name = name
        self.birth = scope.paths.time
        self.loc = scope.loc
        self.wire = scope.source(Op.WIRE, width) if width else scope.const(0, 0)
        self.places: list[tuple[int, Location]] = []  # each drive's bits, as a mask, and its line
        self._parts: dict[int, Node] = {}  # the unconditional drivers, by their lowest bit
        self._driven = 0
        self._state: _State | None = None  # only once something drives it under a condition

    @property
    def conditional(self) -> bool:
        return self._state is not None

    def part(self, low: int, width: int) -> SinkPart:
        return SinkPart(self, low, width)

    def drive(self, source: Leaf, low: int = 0) -> None:
        scope = self.scope
        scope.check_is_current(self.name)
        place = scope.note_wiring()
        scope.end_when_chain()
        node = scope.node_of(source)
        if not node.width or scope.paths.is_newer_than_conditions(self.birth):
            self.drive_always(node, place, low)
        else:
            scope.loc = place
            scope.paths.touch(self)
            value, defined = self.get()
            self.set(
                (
                    self._spliced(value, node, low),
                    self._spliced(defined, scope.const(node.width, -1), low),
                )
            )
            self.places.append((ones(node.width) << low, place))

    def drive_always(self, node: Node, place: Location, low: int = 0) -> None:
        bits = ones(node.width) << low
        if self._driven & bits or self._state:
            for earlier_bits, earlier in self.places:
                if earlier_bits & bits:
                    raise WiringError(
                        f"{self.name} is driven twice",
                        "Keep one driver. A default goes first, with the others under conditions.",
                        [earlier, place],
                    )
        if not bits:
            self.places.append((0, place))
            return
        if self._state:
            value, defined = self._state
            full = self.scope.const(node.width, -1)
            self.set((self._spliced(value, node, low), self._spliced(defined, full, low)))
        self._parts[low] = node
        self._driven |= bits
        self.places.append((bits, place))

    def _spliced(self, whole: Node, part: Node, low: int) -> Node:
        scope, high = self.scope, low + part.width
        return scope.concat(
            [scope.slice(whole, 0, low), part, scope.slice(whole, high, whole.width - high)]
        )

    def get(self) -> _State:
        if self._state:
            return self._state
        scope, width = self.scope, self.wire.width
        parts: list[Node] = []
        position = 0
        for low, node in sorted(self._parts.items()):
            parts += [scope.const(low - position, 0), node]
            position = low + node.width
        value = scope.concat([*parts, scope.const(width - position, 0)])
        return value, scope.const(width, self._driven)

    def set(self, value: _State) -> None:
        self._state = value

    def merge(self, select: Node, if_one: _State, if_zero: _State) -> _State:
        scope = self.scope
        defined = scope.mux(select, if_one[1], if_zero[1])
        for undriven, other in ((if_one, if_zero), (if_zero, if_one)):
            if undriven[1].op is Op.CONST and not undriven[1].attr:
                return other[0], defined
        return scope.mux(select, if_one[0], if_zero[0]), defined

    def set_default(self, default: Node) -> None:
        """Gives the bits that conditions leave undriven a value."""
        scope = self.scope
        value, defined = self.get()
        pieces, low = [], 0
        masks = self._defined_bits(defined)
        for high in range(1, len(masks) + 1):
            if high == len(masks) or masks[high] is not masks[low]:
                arms = (scope.slice(each, low, high - low) for each in (value, default))
                pieces.append(scope.mux(masks[low], *arms))
                low = high
        self.set((scope.concat(pieces), scope.const(self.wire.width, -1)))

    def driver_so_far(self, low: int = 0, width: int | None = None) -> Node:
        scope = self.scope
        scope.check_is_current(self.name)
        chain = scope.paths.paused
        if chain and any(self in outcome.values for outcome in chain.outcomes):
            scope.end_when_chain()  # until then, what its blocks drove is not merged
        value, defined = self.get()
        width = value.width if width is None else width
        for driven in dict.fromkeys(self._defined_bits(defined)[low : low + width]):
            if scope.matters_here(scope.not_(driven)):
                raise WiringError(
                    f"{self.name} has no driver yet, so it has no value()",
                    "Read the port itself: that gives its final driver.",
                )
        return scope.slice(value, low, width)

    def undriven(self) -> Node:
        """1 on the paths that leave some bit without a driver."""
        defined = dict.fromkeys(self._defined_bits(self.get()[1]))
        return self.scope.not_(functools.reduce(self.scope.and_, defined))

    def nonzero(self) -> Node:
        """1 on the paths that drive some bit high."""
        scope, (value, defined) = self.scope, self.get()
        bits = enumerate(self._defined_bits(defined))
        high = (scope.and_(driven, scope.bit_of_mask(value, index)) for index, driven in bits)
        return functools.reduce(scope.or_, high)

    def _defined_bits(self, defined: Node) -> list[Node]:
        """For each bit, the condition that it is driven. Bits driven together share one."""
        bits: list[Node] = []
        for index in range(defined.width):
            alike = index and all(
                (mask >> index ^ mask >> index - 1) & 1 == 0 for mask, _ in self.places
            )
            bits.append(bits[-1] if alike else self.scope.bit_of_mask(defined, index))
        return bits

    def driver(self) -> Node:
        """The final driver; an error unless every bit has one on every path."""
        width = self.wire.width
        if self._state is None and self._driven == ones(width):
            return self._parts[0] if len(self._parts) == 1 else self.get()[0]
        value, defined = self.get()
        places = [place for _, place in self.places]
        touched = 0
        for bits, _ in self.places:
            touched |= bits
        if touched != ones(width):
            missing = [index for index in range(width) if not touched >> index & 1]
            what = self.name if not touched else f"bit {missing[0]} of {self.name}"
            raise WiringError(f"{what} is not driven", "Wire it with @=.", [self.loc, *places[:3]])
        for condition in dict.fromkeys(self._defined_bits(defined)):
            if self.scope.matters(self.scope.not_(condition)):
                raise WiringError(
                    f"{self.name} is not driven on every path, and so would be a latch",
                    "Give it a default before the conditions, or drive it in the last arm too.",
                    places[:8],
                )
        return value


@dataclass(frozen=True, slots=True)
class SinkPart:
    sink: Sink
    low: int
    width: int

    def part(self, low: int, width: int) -> SinkPart:
        return SinkPart(self.sink, self.low + low, width)

    def drive(self, source: Leaf) -> None:
        self.sink.drive(source, self.low)

    def driver_so_far(self) -> Node:
        return self.sink.driver_so_far(self.low, self.width)


@dataclass(frozen=True)
class GatheredBits:
    """Single bits that can each be driven, as one vector: `m.array([io.a, io.b])`."""

    netlist: Netlist
    bits: tuple[Drivable, ...]

    def part(self, low: int, width: int) -> Drivable:
        bits = self.bits[low : low + width]
        return bits[0] if width == 1 else GatheredBits(self.netlist, bits)

    def drive(self, source: Leaf) -> None:
        for sink, bit in zip(self.bits, Bits[len(self.bits)](source), strict=True):
            sink.drive(bit)

    def driver_so_far(self) -> Node:
        return self.netlist.concat([bit.driver_so_far() for bit in self.bits])
