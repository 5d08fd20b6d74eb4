"""`Scope`: the ports, wires, instances and conditions of a circuit under construction."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from types import FrameType
from typing import TYPE_CHECKING, cast

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Location, Node, Op, components, here
from hwdsl.ir.errors import KindError, WiringError
from hwdsl.ir.location import user_frame

from .bits import RESET_TYPES, Clock, Enable
from .context import scope_if_any
from .directions import Declared, In, leaf_directions, undirected
from .feasible import Feasibility, ValidCodes
from .footprint import Footprint
from .netlist import Netlist
from .paths import Paths, Region
from .protocols import Tracer
from .sink import Sink
from .value import Leaf, V, Value

if TYPE_CHECKING:
    from .instance import Instance

# The ports that instances share with their circuit, in the order in which a circuit lists them.
STANDARD_PORTS: dict[type[Leaf], str] = {
    Clock: "CLK",
    Enable: "CE",
    **{T: T.__name__.upper() for T in RESET_TYPES},
}


PortLeaf = tuple[type[Leaf], str, Direction]


class Unspecified:
    """A register option that was left out, and so is inherited. None means no reset."""

    def __repr__(self) -> str:
        return "<as the enclosing circuit says>"


UNSPECIFIED = Unspecified()
ResetType = type[Leaf] | None


@dataclass(frozen=True)
class StateOptions:
    """A class's defaults for the registers inside it."""

    reset_type: ResetType | Unspecified = UNSPECIFIED
    has_enable: bool = False
    reset_priority: bool = True

    def __post_init__(self) -> None:
        check_reset_type(self.reset_type)


@dataclass(frozen=True)
class Domain:
    """The clock and reset that `m.domain` gives to the state made in it."""

    clock: Node | None = None
    reset: Node | None = None
    reset_type: ResetType | Unspecified = UNSPECIFIED


def check_reset_type(T: object) -> None:
    if not any(T is allowed for allowed in (None, UNSPECIFIED, *RESET_TYPES)):
        raise KindError(
            f"{T!r} is not a reset type", "Use m.Reset, m.ResetN, m.AsyncReset or m.AsyncResetN."
        )


class Scope(Netlist):
    """One circuit under construction. `finish.py` turns it into a module."""

    def __init__(self, name: str, options: StateOptions | None = None, gains_ports: bool = False):
        super().__init__()
        self.name = name
        self.options = options or StateOptions()
        self.gains_ports = gains_ports
        self.domain = Domain()
        self.loc = self.made_at = here()
        self.paths = Paths(self)
        self.declared: dict[str, Declared] = {}
        self.port_places: dict[str, Location] = {}
        self.ports: dict[str, Value] = {}
        self.gained: list[type[Leaf]] = []
        self.asked_for: set[type[Leaf]] = set()  # the shared inputs that are more than a default
        self.parameters: dict[str, Leaf] = {}  # each one's default
        self.sinks: dict[Node, Sink] = {}
        self.wires: set[object] = set()  # the sinks that are not ports
        self.instances: list[Instance] = []
        self.effects: list[Callable[[], ir.Cell]] = []  # each makes its cell once all ports exist
        self.checks: list[Callable[[ir.Module], None]] = []  # of the module, once it is whole
        self.footprint = Footprint()
        self.names: list[tuple[str, object]] = []  # for values and instances; the first one wins
        self.frames: dict[FrameType, None] = {}  # whose local names to borrow at the end
        self.when_chains: dict[FrameType, Region | None] = {}  # the last one that each has left
        self.wiring_frames: dict[FrameType, None] = {}
        self.init_arguments: dict[type | None, dict[str, object]] = {}  # of each class's __init__
        self.tracing: Tracer | None = None  # while a rewritten function is running
        self.traced = False
        self.parent: Scope | None = None
        self.depth = 0
        self.build = object()  # the same for all the circuits of one outermost build
        # For a class body: the frame that runs the class statement, and its place in it.
        self.class_statement: tuple[FrameType, int] | None = None
        self._valid_codes: list[ValidCodes] = []
        self._guards_of_enums: dict[tuple[Node, tuple[int, ...]], set[Node | None]] = {}
        self._for_any_bits = Feasibility([])
        self._for_valid_enums = Feasibility(self._valid_codes)
        self._inputs: dict[Kind, list[Node]] = {}
        self._shared_inputs: dict[type[Leaf], Node] = {}

    def note_valid_codes(self, node: Node, codes: tuple[int, ...]) -> None:
        if node.op is Op.CONST:
            return
        guards = {region.guard for region in self.paths.guarded()}
        earlier = self._guards_of_enums.get((node, codes))
        if earlier is None or not earlier <= guards:
            self._guards_of_enums[node, codes] = guards
            self._valid_codes.append(ValidCodes(node, codes, self.paths.condition()))

    def possible(self, condition: Node) -> bool:
        """False only if `condition` is 0 in every cycle."""
        return self._for_any_bits.possible(condition)

    def matters(self, condition: Node) -> bool:
        """Like `possible`, assuming enums hold members. Use it to skip errors, never for logic."""
        return self.possible(condition) and self._for_valid_enums.possible(condition)

    def reachable(self, condition: Node) -> bool:
        """Whether `condition` can be 1 on the running path."""
        return self.possible(self.and_(self.paths.condition(), condition))

    def matters_here(self, condition: Node) -> bool:
        return self.matters(self.and_(self.paths.condition(), condition))

    def bit_of_mask(self, mask: Node, index: int) -> Node:
        """One bit of a tree of muxes over constants, as one-bit logic."""
        bits: dict[tuple[Node, int], Node] = {}

        def arms(item: tuple[Node, int]) -> list[tuple[Node, int]]:
            node, position = item
            if node.op is Op.MUX:
                return [(arm, position) for arm in node.args[1:]]
            bit = self.slice(node, position, 1)
            inner = (bit.args[0], bit.attr) if bit.op is Op.SLICE else (bit, 0)
            return [inner] if inner[0].op is Op.MUX else []

        for ((node, position),) in components([(mask, index)], arms):
            found = [bits[arm] for arm in arms((node, position))]
            if node.op is Op.MUX:
                bits[node, position] = self.mux(node.args[0], *found)
            else:
                bits[node, position] = found[0] if found else self.slice(node, position, 1)
        return bits[mask, index]

    def note_user_frame(self) -> None:
        frame = user_frame()
        self.loc = Location(frame.f_code, frame.f_lasti)
        if not self.tracing and frame.f_code.co_name != "<module>":
            self.frames[frame] = None

    def note_wiring(self) -> Location:
        frame = user_frame()
        if not self.tracing:
            self.wiring_frames[frame] = None
        return Location(frame.f_code, frame.f_lasti)

    def check_is_current(self, what: str) -> None:
        if scope_if_any() is not self:
            raise WiringError(
                f"{what} belongs to another circuit, {self.name}, and cannot be driven here",
                "Make an instance of that circuit, and drive the instance's inputs.",
            )

    def end_when_chain(self) -> None:
        if self.paths.paused:
            self.paths.paused = None
            self.paths.end()

    def sink(self, T: type[Leaf], name: str) -> Leaf:
        sink = Sink(self, name, T._shape.width)
        if T._shape.width:
            self.sinks[sink.wire] = sink
        value = T._wrap(sink.wire, self)
        value._sink = sink
        return value

    def wire(self, T: type[V], name: str | None) -> V:
        self.note_user_frame()
        leaves = zip(ir.leaves(name or "a wire", T._shape), T._leaf_types(), strict=True)
        value = T._assemble(self.sink(leaf, flat) for (flat, _), leaf in leaves)
        self.wires.update(leaf._sink for leaf in value._leaves())
        if name:
            self.names.append((name, value))
        return value

    def add_port(self, name: str, declared: Declared) -> Value:
        self.loc = here()
        if name in self.declared:
            raise WiringError(
                f"two ports are named {name}", "Rename one.", [self.port_places[name], self.loc]
            )

        def leaf(T: type[Leaf], flat_name: str, direction: Direction) -> Leaf:
            if direction is Direction.OUTPUT:
                return self.sink(T, flat_name)
            node = self.input(flat_name, T._shape.width)
            node.hint = flat_name if node.width else None
            self.inputs_of_kind(T._shape.kind).append(node)
            return T._wrap(node, self)

        value = undirected(declared)._assemble(leaf(*each) for each in port_leaves(name, declared))
        self.declared[name], self.ports[name], self.port_places[name] = declared, value, self.loc
        return value

    def remove_port(self, name: str) -> None:
        """Undoes `add_port`, for a port that nothing has used."""
        del self.declared[name], self.port_places[name]
        for leaf in self.ports.pop(name)._leaves():
            if leaf._sink:
                self.sinks.pop(leaf._node, None)
            else:
                self.inputs_of_kind(leaf._shape.kind).remove(leaf._node)

    def inputs_of_kind(self, kind: Kind) -> list[Node]:
        return self._inputs.setdefault(kind, [])

    def shared_input(
        self, T: type[Leaf], needed_by: str, place: Location | None, by_default: bool = False
    ) -> Node:
        """The circuit's own clock, enable or reset of type `T`, for something left unwired."""
        if not by_default:
            self.asked_for.add(T)
        if T in self._shared_inputs:
            return self._shared_inputs[T]
        name = STANDARD_PORTS[T]
        found = self.inputs_of_kind(T._shape.kind)
        if T is Enable:  # any input may be an Enable; only CE stands for the whole circuit
            found = [node for node in found if node.attr == name]
        if len(found) > 1:
            raise WiringError(
                f"{needed_by} is not wired, and could mean {' or '.join(n.attr for n in found)}",
                "Wire it with @=.",
                [place],
            )
        if not found:
            if not self.gains_ports or name in self.declared:
                raise WiringError(
                    f"{needed_by} is not wired, and {self.name} has no {T!r} input",
                    f"Add one, as m.ClockIO does with {name}=m.In(m.{T!r}), or wire it with @=.",
                    [place],
                )
            self.gained.append(T)
            found = [leaf._node for leaf in self.add_port(name, In(T))._leaves()]
        return self._shared_inputs.setdefault(T, found[0])

    def enable(self) -> Node | None:
        """The circuit's CE, if its class asked for one."""
        return self.shared_input(Enable, "CE", self.made_at) if self.options.has_enable else None


def port_leaves(name: str, declared: Declared) -> Sequence[PortLeaf]:
    """The type, flat name and direction of each leaf of a port."""
    undirected(declared)
    return _cached_port_leaves(name, declared)


@functools.lru_cache(maxsize=1024)
def _cached_port_leaves(name: str, declared: Declared) -> Sequence[PortLeaf]:
    T = undirected(declared)
    names = (flat_name for flat_name, _ in ir.leaves(name, T._shape))
    leaves = tuple(zip(T._leaf_types(), names, leaf_directions(declared), strict=True))
    for _, flat_name, direction in leaves:
        if direction is None:
            raise KindError(
                f"the port {flat_name} has no direction", f"Write m.In({T!r}) or m.Out({T!r})."
            )
    return cast("Sequence[PortLeaf]", leaves)
