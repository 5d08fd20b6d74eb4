"""Which port of the default circuit goes to which of the foreign module, checked and wired."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Location, Port, errors
from hwdsl.ir.errors import HardwareError, KindError, RangeError, WiringError, suggestion
from hwdsl.lang.bits import Bits
from hwdsl.lang.functions import as_bits, concat, from_bits
from hwdsl.lang.instance import Instance
from hwdsl.lang.io import IO, HasPorts
from hwdsl.lang.sink import Sink
from hwdsl.lang.value import Leaf, Value
from hwdsl.sequential.clock_gate import ClockGate

from .arguments import Arguments

Entry = str | Sequence[str] | None


@dataclass(frozen=True)
class _Link:
    """Connects one foreign port to flat ports of the default circuit, the first lowest."""

    label: str
    ours: tuple[Port, ...]
    theirs: str
    inverted: bool = False

    @property
    def width(self) -> int:
        return sum(port.width for port in self.ours)

    @property
    def direction(self) -> Direction:
        return self.ours[0].direction


class PortMap:
    """A rule's `ports` and `tie`, for one group of instances."""

    def __init__(
        self, c: Arguments, ports: Mapping[str, Entry], tie: Mapping[str, object], where: Location
    ) -> None:
        self._c, self._tie, self._where = c, tie, [where]
        self._parts = _parts(c._module)
        self._links: list[_Link] = []
        self._listed: set[Port] = set()
        self.left_out: set[str] = set()  # our flat ports that are mapped to None
        for label, entry in ports.items():
            self._add(label, entry)

    def _error(self, kind: type[HardwareError], what: str, fix: str = "") -> HardwareError:
        return kind(f"in the rule for {self._c!r}: {what}", fix, self._where)

    def _add(self, label: str, entry: Entry) -> None:
        ours = self._parts.get(label.replace(".", "_"))
        if ours is None:
            what = f"the circuit has no port {label!r}"
            raise self._error(errors.UnknownNameError, what, self._label_fix(label, entry))
        if not self._listed.isdisjoint(ours):
            raise self._error(WiringError, f"{label} is mapped twice, whole and in part")
        self._listed.update(ours)
        if entry is None:
            self.left_out.update(port.name for port in ours)
            return
        names = [entry] if isinstance(entry, str) else entry
        if not (isinstance(names, Sequence) and all(isinstance(n, str) and n for n in names)):
            fix = 'Give a port\'s name, "~name", a list of those, or None.'
            raise self._error(KindError, f"{label} is mapped to {entry!r}", fix)
        if len({port.direction for port in ours}) > 1:
            fix = f"Map each field by itself: {', '.join(port.name for port in ours)}"
            raise self._error(WiringError, f"{label} has both inputs and outputs", fix)
        if ours and ours[0].direction is not Direction.INPUT and len(names) > 1:
            raise self._error(WiringError, f"{label} can be driven by only one port")
        for name in names if ours else ():
            inverted = name.strip().startswith(("~", "!"))
            self._links.append(_Link(label, ours, name.strip()[inverted:].strip(), inverted))

    def _label_fix(self, label: str, entry: Entry) -> str:
        if isinstance(entry, str) and entry in self._parts:
            return f"The circuit's own name comes first: map {entry} to {label!r}."
        if label.startswith(("~", "!")):
            return "To invert it, put the ~ before the module's port."
        if label in ("target", "module", "source", "parameters", "tie", "when", "path"):
            return f"In a rules file, put {label} above [rule.ports]."
        return suggestion(label, self._parts)

    def _all_links(self, theirs: Mapping[str, Port] | None) -> list[_Link]:
        """The entries, and the ports that keep their names. A black box has all of those."""
        links, linked = list(self._links), set(self._listed)
        taken = {link.theirs for link in links} | set(self._tie)
        for name, ours in self._parts.items():
            is_there = name in theirs if theirs is not None else ours and ours[0].name == name
            if is_there and ours and name not in taken and linked.isdisjoint(ours):
                if len({port.direction for port in ours}) == 1:
                    links.append(_Link(name, ours, name))
                    linked.update(ours)
        return links

    def black_box_ports(self) -> tuple[Port, ...]:
        """The ports that a module must have for this map to fit it."""
        ports = {}
        for link in self._all_links(None):
            is_clock = [port.shape.kind for port in link.ours] == [Kind.CLOCK]
            ports[link.theirs] = Port(link.theirs, link.direction, _shape(link.width, is_clock))
        for name, value in self._tie.items():
            number = self._number(name, value)
            if number < 0 and not isinstance(value, Leaf):
                what = f"the width of {name} is not known, so it cannot be tied to {number}"
                raise self._error(RangeError, what, "Give a constant with a type: m.Bits[4](15)")
            width = value._shape.width if isinstance(value, Leaf) else max(number.bit_length(), 1)
            ports.setdefault(name, Port(name, Direction.INPUT, _shape(width)))
        return tuple(ports.values())

    def power_pins(self, foreign: ir.Module) -> dict[str, int | None]:
        """The inouts that are tied; and as None, the rest, if the circuit has none for them."""
        has_inouts = any(port.direction is Direction.INOUT for port in self._c._module.ports)
        mapped = {link.theirs for link in self._links}
        return {
            name: self._number(name, self._tie[name]) if name in self._tie else None
            for name in (port.name for port in foreign.ports if port.direction is Direction.INOUT)
            if name not in mapped and (name in self._tie or not has_inouts)
        }

    def _number(self, name: str, value: object) -> int:
        if not hasattr(value, "__index__"):
            fix = "Tie it to an int or a constant; to connect it, name it in ports."
            raise self._error(KindError, f"{name} is tied to {value!r}", fix)
        return int(value.__index__())

    def wire(self, io: IO, cell: Instance) -> None:
        """Drives what the map covers and nothing has driven yet."""
        foreign = cell._definition._module_
        if foreign.loc:
            self._where = [self._where[0], foreign.loc]
        theirs = {port.name: port for port in foreign.ports}
        outside = _flat_values(self._c._module, io)
        inside = _flat_values(foreign, cell)
        links = self._all_links(theirs)
        driven_by: dict[str, str] = {}
        for link in links:
            self._check(link, foreign.name, theirs)
            ours = [outside[port.name] for port in link.ours]
            if link.direction is Direction.OUTPUT:
                _drive(ours, as_bits(inside[link.theirs]), link.inverted)
                continue
            self._claim(driven_by, link.theirs, link.label)
            value = concat(*map(as_bits, ours))
            if self._spreads(link, theirs[link.theirs]):
                value = concat(*(bit for bit in value for _ in range(self._c.lane_width)))
            if link.label == "E" and self._lacks_test_enable(links):
                value |= as_bits(outside["TE"])
            _drive([inside[link.theirs]], value, link.inverted)
        power = dict(foreign.foreign.power) if foreign.foreign else {}
        for name, constant in self._tie.items():
            if name in power:
                continue
            self._claim(driven_by, name, "tie")
            _drive([inside[name]] if name in inside else [], self._tied(name, constant, foreign))
        for port in foreign.ports:
            if port.direction is not Direction.OUTPUT and not is_driven(inside[port.name]):
                raise self._unconnected(port, foreign, links)

    def _spreads(self, link: _Link, port: Port) -> bool:
        """Whether a memory's mask of lanes goes to a mask with a bit for each bit of the word."""
        lane = self._c._values.get("lane_width")
        return (
            link.label.startswith("WMASK")
            and isinstance(lane, int)
            and port.width == link.width * lane
        )

    def _lacks_test_enable(self, links: list[_Link]) -> bool:
        origin = self._c._module.origin
        is_gate = origin is not None and origin.generator is ClockGate
        return is_gate and all(link.label != "TE" for link in links)

    def _claim(self, driven_by: dict[str, str], theirs: str, label: str) -> None:
        if theirs in driven_by:
            what = f"{theirs} is driven by both {driven_by[theirs]} and {label}"
            raise self._error(WiringError, what, "To combine signals, override Rule.connect.")
        driven_by[theirs] = label

    def _port(self, name: str, module: str, theirs: Mapping[str, Port]) -> Port:
        if name not in theirs:
            what = f"{module} has no port {name!r}"
            raise self._error(errors.UnknownNameError, what, suggestion(name, theirs))
        return theirs[name]

    def _check(self, link: _Link, module: str, theirs: Mapping[str, Port]) -> None:
        port = self._port(link.theirs, module, theirs)
        if port.direction is not link.direction:
            theirs_is = f"{module}.{port.name} is an {port.direction}"
            what = f"{link.label} is an {link.direction}, but {theirs_is}"
            alike = [each.name for each in theirs.values() if each.direction is link.direction]
            raise self._error(WiringError, what, suggestion(port.name, alike))
        if port.width != link.width and not self._spreads(link, port):
            what = f"{link.label} has {link.width} bits, but {module}.{port.name} has {port.width}"
            fix = "Set the module's width in parameters, or override Rule.connect to adapt it."
            raise self._error(errors.WidthError, what, fix)
        if link.inverted and link.direction is Direction.INOUT:
            raise self._error(WiringError, f"the inout {link.label} cannot be inverted")

    def _tied(self, name: str, value: object, foreign: ir.Module) -> Bits:
        port = self._port(name, foreign.name, {each.name: each for each in foreign.ports})
        if port.direction is not Direction.INPUT:
            what = f"{foreign.name}.{name} is an {port.direction}, and cannot be tied"
            raise self._error(WiringError, what, "An output that is not mapped is left open.")
        number = self._number(name, value)
        if not -(1 << port.width - 1) <= number < 1 << port.width:
            what = f"{number} does not fit {foreign.name}.{name}, of {port.width} bits"
            raise self._error(RangeError, what)
        constant: Bits = Bits[port.width]._constant(number)
        return constant

    def _unconnected(self, port: Port, foreign: ir.Module, links: list[_Link]) -> HardwareError:
        linked = {each for link in links for each in link.ours}
        spare = [
            name
            for name, ours in self._parts.items()
            if ours and linked.isdisjoint(ours) and ours[0].direction is port.direction
            if sum(each.width for each in ours) == port.width
        ]
        fix = f'Tie it, as in tie={{"{port.name}": 0}}, or map a port to it.'
        if spare:
            fix += " " + suggestion(port.name, spare)
        return self._error(WiringError, f"{foreign.name}.{port.name} is not connected", fix)


def _shape(width: int, is_clock: bool = False) -> ir.Scalar:
    return ir.Scalar(width, Kind.CLOCK if is_clock else Kind.BIT if width == 1 else Kind.BITS)


def _parts(module: ir.Module) -> dict[str, tuple[Port, ...]]:
    """Each port and each field of one, wholes before their parts, as its flat ports with bits."""
    flat = {port.name: port for port in module.ports}
    parts: dict[str, tuple[Port, ...]] = {}
    pending: list[tuple[str, ir.Shape]] = list(module.bundles.items())
    for name, shape in pending:
        parts[name] = tuple(flat[leaf] for leaf, each in ir.leaves(name, shape) if each.width)
        if isinstance(shape, ir.Aggregate):
            pending += [(flat_name, field) for _, flat_name, field in shape.flat_fields(name)]
    return parts | {name: (port,) if port.width else () for name, port in flat.items()}


def _flat_values(module: ir.Module, holder: HasPorts) -> dict[str, Leaf]:
    values = dict(pair for name in module.bundles for pair in flat_leaves(name, holder[name]))
    return values | {p.name: holder[p.name] for p in module.ports if p.name not in values}


def flat_leaves(name: str, value: Value) -> Iterator[tuple[str, Leaf]]:
    return zip((flat for flat, _ in ir.leaves(name, value._shape)), value._leaves(), strict=True)


def is_driven(leaf: Leaf) -> bool:
    return not isinstance(leaf._sink, Sink) or bool(leaf._sink.places) or not leaf._shape.width


def _drive(sinks: list[Leaf], value: Bits, inverted: bool = False) -> None:
    value, low = ~value if inverted else value, 0
    for sink in sinks:
        high = low + sink._shape.width
        if not is_driven(sink):
            sink @= from_bits(type(sink), value[low:high])
        low = high
