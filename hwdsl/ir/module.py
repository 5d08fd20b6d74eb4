"""Modules, and the cells in them: everything that holds state, has an effect or is an instance.

A cell's outputs are source nodes and its inputs are sinks, so a module's nodes form a graph with
no cycles. All clocks tick on the rising edge and all resets are active high; the other polarities
are a NOT before the cell.
"""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any, Self, TypeVar

from .errors import KindError
from .location import Location
from .meaning import signed
from .ops import Node, Op
from .shape import Kind, Scalar, Shape

NodeMap = Callable[[Node], Node]
C = TypeVar("C")
# For synthesis tools, as in `(* ram_style = "block" *)`. They change no result.
Attributes = tuple[tuple[str, int | str], ...]


class Direction(StrEnum):
    """A port's direction, seen from inside its module."""

    INPUT = "input"
    OUTPUT = "output"
    INOUT = "inout"  # a pin: its INPUT node is its level, and Tristate cells drive it


@dataclass(frozen=True, slots=True)
class Port:
    """One flat port. A port of width 0 exists for the user, and in no output format."""

    name: str
    direction: Direction
    shape: Scalar

    @property
    def width(self) -> int:
        return self.shape.width


@dataclass(frozen=True, slots=True)
class Signal:
    """A value that the user named: a node for each leaf of its shape."""

    shape: Shape
    nodes: tuple[Node, ...]
    attributes: Attributes = ()


@dataclass(frozen=True, slots=True, eq=False)
class Origin:
    """The generator and arguments that made a module; for a plain circuit, itself and none.

    `held` marks a copy that gained an enable port because it is called under a condition.
    """

    generator: object
    arguments: Mapping[str, Any] = field(default_factory=dict)
    held: bool = False


class Sized(int):
    """A Verilog parameter value with a width and a sign, which an untyped parameter adopts."""

    width: int
    is_signed: bool

    @classmethod
    def of(cls, bits: int, shape: Scalar) -> Sized:
        is_signed = shape.kind is Kind.SINT
        made = cls(signed(bits, shape.width) if is_signed else bits)
        made.width, made.is_signed = max(shape.width, 1), is_signed
        return made

    @classmethod
    def needed_for(cls, value: object) -> Sized | None:
        """The value as a sized literal; None for strings, reals and 32-bit ints."""
        if isinstance(value, Sized):
            return value
        if not isinstance(value, int) or abs(value) < 1 << 31:
            return None
        width = (value.bit_length() + (value < 0) + 31) // 32 * 32
        return cls.of(value % (1 << width), Scalar(width, Kind.SINT if value < 0 else Kind.BITS))

    @property
    def literal(self) -> str:
        return f"{self.width}'{'s' * self.is_signed}h{self % (1 << self.width):x}"


@dataclass(frozen=True, slots=True)
class Foreign:
    """The Verilog sources and parameters that stand for a foreign module's body.

    With neither `sources` nor `text` it is a black box. `text` is copied into our own output.
    The modules of `libraries`, which are among the sources, count only where no other has the name.
    `power` has the inout ports that the module's ports leave out: tied to a bit, or open if None.
    """

    parameters: tuple[tuple[str, int | float | str], ...] = ()
    sources: tuple[str, ...] = ()
    include_dirs: tuple[str, ...] = ()
    defines: tuple[tuple[str, str], ...] = ()
    text: str = ""
    libraries: tuple[str, ...] = ()
    power: tuple[tuple[str, int | None], ...] = ()

    @property
    def has_source(self) -> bool:
        return bool(self.sources or self.text)

    def parameter_texts(self) -> list[tuple[str, str]]:
        """The parameters as text, which tells apart equal numbers of different types."""
        return [
            (name, value.literal if isinstance(value, Sized) else repr(value))
            for name, value in self.parameters
        ]


@dataclass(frozen=True, slots=True, eq=False)
class Register:
    """At a clock edge: `reset_value` if reset, else `next` if enabled.

    An asynchronous reset acts for as long as it is high, with no edge. `init` is the power-up
    value; it and `reset_value` are CONST or PARAMETER nodes.
    """

    name: str
    shape: Scalar
    state: Node
    next: Node
    clock: Node
    init: Node
    enable: Node | None = None
    reset: Node | None = None
    reset_value: Node | None = None
    async_reset: bool = False
    origin: Origin | None = None
    loc: Location | None = None
    # Its reset is unspecified, so an enclosing circuit may still give it one.
    inherits_reset: bool = False
    has_init: bool = False  # the user gave `init`, and so counts on it
    attributes: Attributes = ()

    def results(self) -> tuple[Node, ...]:
        return (self.state,)

    def operands(self) -> tuple[Node, ...]:
        optional = filter(None, (self.enable, self.reset, self.reset_value))
        return (self.next, self.clock, self.init, *optional)

    def remap(self, new: NodeMap) -> Register:
        return Register(
            self.name,
            self.shape,
            new(self.state),
            new(self.next),
            new(self.clock),
            new(self.init),
            self.enable and new(self.enable),
            self.reset and new(self.reset),
            self.reset_value and new(self.reset_value),
            self.async_reset,
            self.origin,
            self.loc,
            self.inherits_reset,
            self.has_init,
            self.attributes,
        )


@dataclass(frozen=True, slots=True, eq=False)
class WritePort:
    """Writes `data` into a word from bit `low` up; a masked write is a port for each lane.

    The address is of any width, and a write out of range is dropped.
    """

    clock: Node
    enable: Node
    address: Node
    data: Node
    low: int = 0

    def operands(self) -> tuple[Node, ...]:
        return (self.clock, self.enable, self.address, self.data)

    def remap(self, new: NodeMap) -> WritePort:
        clock, enable, address, data = map(new, self.operands())
        return WritePort(clock, enable, address, data, self.low)


@dataclass(frozen=True, slots=True, eq=False)
class Memory:
    """Words that READ nodes see at once; a synchronous read is a Register after a READ.

    Words past the end of `init` start at 0. Of two writes to one bit in one edge, the later wins.
    """

    name: str
    shape: Shape
    array: Node
    writes: tuple[WritePort, ...] = ()
    init: tuple[int, ...] = ()
    loc: Location | None = None
    attributes: Attributes = ()

    @property
    def height(self) -> int:
        height: int = self.array.attr
        return height

    @property
    def is_rom(self) -> bool:
        """Whether it has no write port, or only ones that are tied off."""
        return all(w.enable.op is Op.CONST and not w.enable.attr for w in self.writes)

    def results(self) -> tuple[Node, ...]:
        return (self.array,)

    def operands(self) -> tuple[Node, ...]:
        return tuple(node for write in self.writes for node in write.operands())

    def remap(self, new: NodeMap) -> Self:
        writes = tuple(write.remap(new) for write in self.writes)
        return replace(self, array=new(self.array), writes=writes)


@dataclass(frozen=True, slots=True, eq=False)
class Instance:
    """A use of another module, with a node for each of its ports that has bits.

    Inout ports are among `inputs`. `parameters` are CONST or PARAMETER nodes; those left out keep
    the module's default.
    """

    name: str
    module: Module
    inputs: Mapping[str, Node]
    outputs: Mapping[str, Node]
    parameters: Mapping[str, Node] = field(default_factory=dict)
    loc: Location | None = None
    # What the user instantiated, if it was swapped by a rule or is a memory that gained ports.
    replaces: Module | None = None
    attributes: Attributes = ()

    def results(self) -> tuple[Node, ...]:
        return tuple(self.outputs.values())

    def operands(self) -> tuple[Node, ...]:
        return (*self.inputs.values(), *self.parameters.values())

    def remap(self, new: NodeMap) -> Self:
        return replace(
            self,
            inputs=_remap_values(self.inputs, new),
            outputs=_remap_values(self.outputs, new),
            parameters=_remap_values(self.parameters, new),
        )


class _Effect:
    __slots__ = ()

    def results(self) -> tuple[Node, ...]:
        return ()


@dataclass(frozen=True, slots=True, eq=False)
class Assertion(_Effect):
    """`holds` must be 1 just before each edge of `clock`; with no clock, before every step.

    `name` is the path of the instance that it came from, once that has been inlined.
    """

    holds: Node
    message: str
    clock: Node | None = None
    name: str = ""
    loc: Location | None = None

    def operands(self) -> tuple[Node, ...]:
        return (self.holds, self.clock) if self.clock else (self.holds,)

    def remap(self, new: NodeMap) -> Self:
        return replace(self, holds=new(self.holds), clock=self.clock and new(self.clock))


@dataclass(frozen=True, slots=True, eq=False)
class Display(_Effect):
    """Prints a line at each enabled clock edge: `texts[0]`, `values[0]`, `texts[1]`, ...

    Each value has a format: "d", "s" (signed decimal), "x" or "b", all unpadded, or "c" (its low
    byte as a character). The texts are literal.
    """

    clock: Node
    enable: Node
    texts: tuple[str, ...]
    values: tuple[Node, ...]
    formats: tuple[str, ...]
    name: str = ""
    loc: Location | None = None

    def operands(self) -> tuple[Node, ...]:
        return (self.clock, self.enable, *self.values)

    def remap(self, new: NodeMap) -> Self:
        values = tuple(map(new, self.values))
        return replace(self, clock=new(self.clock), enable=new(self.enable), values=values)


@dataclass(frozen=True, slots=True, eq=False)
class InlineVerilog(_Effect):
    """The user's own Verilog: `texts[0]`, the name of `values[0]`, `texts[1]`, ...

    It can read signals but drive none.
    """

    texts: tuple[str, ...]
    values: tuple[Node, ...]
    name: str = ""
    loc: Location | None = None
    signed: tuple[int, ...] = ()  # the positions of the values that are signed

    def operands(self) -> tuple[Node, ...]:
        return self.values

    def remap(self, new: NodeMap) -> Self:
        return replace(self, values=tuple(map(new, self.values)))


@dataclass(frozen=True, slots=True, eq=False)
class Tristate(_Effect):
    """Drives `pin`, an inout port or a slice of one, with `value` where `enable` is 1.

    `enable` has one bit, or as many as the pin. `pull` is "up", "down" or "".
    """

    pin: Node
    value: Node
    enable: Node
    pull: str = ""
    name: str = ""
    loc: Location | None = None

    def operands(self) -> tuple[Node, ...]:
        return (self.pin, self.value, self.enable)

    def remap(self, new: NodeMap) -> Self:
        return replace(self, pin=new(self.pin), value=new(self.value), enable=new(self.enable))


Cell = Register | Memory | Instance | Assertion | Display | InlineVerilog | Tristate


@dataclass(frozen=True, slots=True)
class Parameter:
    """A constant that each instance may choose. Its node, if used, is a PARAMETER of that name."""

    name: str
    shape: Scalar
    default: int


@dataclass(frozen=True, eq=False, repr=False)
class Module:
    """A finished circuit. Passes make new modules and never change one."""

    name: str
    ports: tuple[Port, ...]
    # Every node that an output, a cell or a signal reaches, each after its operands. An input
    # that nothing reads has no node, and no port has two.
    nodes: tuple[Node, ...] = ()
    # The driver of each output port that has bits.
    outputs: Mapping[str, Node] = field(default_factory=dict)
    cells: tuple[Cell, ...] = ()
    # Named registers and wires. Those of inlined instances have dotted names.
    signals: Mapping[str, Signal] = field(default_factory=dict)
    # The aggregate ports, whose leaves stand in `ports` under their flat names.
    bundles: Mapping[str, Shape] = field(default_factory=dict)
    parameters: tuple[Parameter, ...] = ()
    origin: Origin | None = None
    foreign: Foreign | None = None
    # A primitive such as a memory: output formats merge it into the module that uses it.
    inline: bool = False
    # One-bit inputs that, all low, keep the state as it is; empty if there are none such.
    hold_inputs: tuple[str, ...] = ()
    loc: Location | None = None
    # The name of each cell that the user keeps in a list or a dict: `regs[1]` may be `regs_1_1`.
    # None where that was not recorded, as in a binary of the first release.
    elements: Mapping[str, str] | None = field(default_factory=dict)
    port_locs: Mapping[str, Location] = field(default_factory=dict)  # where each was declared
    doc: str = ""  # the docstring of the class or function that it was made from

    def __repr__(self) -> str:
        return f"<module {self.name}: {len(self.nodes)} nodes, {len(self.cells)} cells>"

    @property
    def is_monitor(self) -> bool:
        """Whether it is a library part's simulation-only protocol checker."""
        generator = self.origin and self.origin.generator
        return isinstance(generator, type) and "_is_monitor_" in vars(generator)

    def nodes_of(self, op: Op) -> list[Node]:
        return [node for node in self.nodes if node.op is op]

    def map_instances(self, change: Callable[[Instance], Instance]) -> Module:
        cells = (change(cell) if isinstance(cell, Instance) else cell for cell in self.cells)
        return replace(self, cells=tuple(cells))

    def cells_of(self, kind: type[C]) -> list[C]:
        return [cell for cell in self.cells if isinstance(cell, kind)]

    def instances(self) -> Iterator[Instance]:
        return (cell for cell in self.cells if isinstance(cell, Instance))

    def roots(self) -> Iterator[Node]:
        """The nodes that outputs, cells and signals refer to."""
        yield from self.outputs.values()
        for cell in self.cells:
            yield from cell.results()
            yield from cell.operands()
        for signal in self.signals.values():
            yield from signal.nodes

    def remap(self, new: NodeMap) -> Module:
        """A draft with every root replaced; `Builder.finish` gives it its nodes."""
        return replace(
            self,
            nodes=(),
            outputs=_remap_values(self.outputs, new),
            cells=tuple(cell.remap(new) for cell in self.cells),
            signals={
                name: Signal(signal.shape, tuple(map(new, signal.nodes)), signal.attributes)
                for name, signal in self.signals.items()
            },
        )


def _remap_values(nodes: Mapping[str, Node], new: NodeMap) -> dict[str, Node]:
    return {name: new(node) for name, node in nodes.items()}


def address_width(height: int) -> int:
    """The bits of an address, for formats and solvers that have no vectors of width 0."""
    return max(1, (height - 1).bit_length())


def is_circuit(design: object) -> bool:
    # Some circuits are built when first asked, and `hasattr` would hide an AttributeError there.
    return hasattr(type(design), "_module_") or "_module_" in getattr(design, "__dict__", ())


def module_of(design: object) -> Module:
    """The IR of a circuit. This is all that a back end knows of the front end."""
    if isinstance(design, Module):
        return design
    if is_circuit(design):
        module: Module = design._module_  # type: ignore[attr-defined]
        return module
    if isinstance(design, type):
        name = design.__name__
        raise KindError(f"{name} is not a circuit", f"If it is a generator, call it: {name}(...)")
    is_stored = isinstance(design, str | os.PathLike) and str(design).endswith(".hwbin")
    fix = "Open it first: m.targets.Binary.load(path)" if is_stored else ""
    raise KindError(f"expected a circuit, not {design!r}", fix)
