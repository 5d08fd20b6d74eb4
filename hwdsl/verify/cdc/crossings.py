"""Finds signals that pass from one clock to another, unless their structure shows them safe.

Whether a handshake holds its data, or a code moves by one bit, is a matter of behaviour. So those
are reported, and the user waives them by name; only those inside an `AsyncFIFO` are trusted.
"""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from functools import partial
from typing import NamedTuple

from hwdsl import ir
from hwdsl.ir import Instance, Location, Memory, Module, Node, Op, Register, leaves
from hwdsl.ir.errors import KindError, UnknownNameError, suggestion
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.passes import fold, for_simulation, prune
from hwdsl.passes.pins import inouts
from hwdsl.sequential.fifo import AsyncFIFO
from hwdsl.verilog_import import with_bodies

from ..ports import inputs_of
from .domains import Domains
from .synchronizers import Synchronizers
from .wiring import NodeBit, Wiring, is_wiring, set_bits, spread

_STATIC = "static"
_UNKNOWN = "the clock of "  # and an input's name, until that clock has been inferred
_NO_CLOCK = "no clock"
_BARE = "it has no synchroniser: pass it through two registers in a row, and use only the second"
_LOGIC = "it passes through logic before any synchroniser: register it, and synchronise that"
_BUS = "its bits are synchronised one by one and may arrive apart: use an AsyncFIFO"
_MEETS = "it meets another synchronised bit of its clock, and they may arrive apart: send only one"
_RESET = "it is an asynchronous reset that may end near an edge: use a reset synchroniser"
_MEMORY = "it may be read while it is written: use an AsyncFIFO"
_BOX = "a black box hides what is done with it: give the clock of the box's port in `inputs`"
_WAIVER = ". If a handshake, a Gray code or the like makes it safe, waive {!r}"
_INFERRED = ". If {} has another clock, or is static, say so in `inputs`"


@dataclass(frozen=True)
class Crossing:
    """A crossing not shown safe: `source` changes on `source_clock`, and `sink` on `sink_clock`."""

    source: str
    source_clock: str
    sink: str
    sink_clock: str
    reason: str
    where: tuple[Location, ...]

    def __str__(self) -> str:
        what = f"{self.source} ({self.source_clock}) crosses to {self.sink} ({self.sink_clock})"
        places = dict.fromkeys(place.with_text for place in self.where)
        return "\n  ".join([what, *places, f"{self.reason[0].upper()}{self.reason[1:]}."])


def clock_crossings(
    design: object,
    *,
    inputs: Mapping[str, str | None] | None = None,
    related: Iterable[Sequence[str]] = (),
    waive: Iterable[Sequence[str]] = (),
) -> list[Crossing]:
    """A design's clock domain crossings (CDC) that may be unsafe, one for each source and sink.

    `inputs` gives the clock of an input or of a black box's port ("instance.port"): its name, None
    if it is asynchronous, or "static". Any other input is taken to belong to one clock. `related`
    lists groups of clocks that are in step with one another. `waive` lists the (source, sink) pairs
    that you know to be safe; a `*` in either stands for any text.
    """
    finder, inferred = finder_for(with_bodies(ir.module_of(design)), inputs, related)
    found: dict[tuple[str, str], Crossing] = {}
    for each in finder.crossings():
        pair = each.source, each.sink
        note = _INFERRED.format(each.source) if each.source in inferred else _WAIVER.format(pair)
        found.setdefault(pair, replace(each, reason=each.reason + note))
    waived = {pair for waiver in waive for pair in _waived(waiver, found)}
    return [each for pair, each in found.items() if pair not in waived]


def finder_for(
    design: Module,
    inputs: Mapping[str, str | None] | None = None,
    related: Iterable[Sequence[str]] = (),
) -> tuple[CrossingFinder, Collection[str]]:
    """Also gives the inputs whose clocks had to be inferred."""
    top = ir.map_hierarchy(design, _hardware_only)
    named = for_simulation(top)
    flat = prune(fold(named))
    groups = list(related)
    if any(isinstance(group, str) for group in groups):
        raise KindError("related takes groups of clocks", 'Write: related=[("CLK", "CLK2")]')
    if not isinstance(inputs, Mapping | None):
        raise KindError("inputs gives each input's clock", 'Write: inputs={"x": "CLK", "rx": None}')
    domains = Domains(flat, groups)
    for name in (name for group in groups for name in group):
        _domain_named(name, flat, domains)
    given = _given_domains(flat, domains, inputs or {})
    finder = partial(CrossingFinder, flat, domains, _whole_names(named), _fifo_paths(top))
    inferred = _inferred_domains(flat, domains, given, finder)
    return finder(given | inferred), inferred


def _waived(waiver: Sequence[str], pairs: Collection[tuple[str, str]]) -> list[tuple[str, str]]:
    if not (isinstance(waiver, tuple | list) and [*map(type, waiver)] == [str, str]):
        raise KindError("waive takes pairs of names", 'Write: waive=[("source", "sink")]')
    patterns = [name.replace("[", "[[]") for name in waiver]
    matched = [pair for pair in pairs if all(map(fnmatchcase, pair, patterns))]
    if not matched:
        fix = suggestion(" to ".join(waiver), [" to ".join(pair) for pair in pairs])
        raise UnknownNameError(f"there is no crossing from {' to '.join(waiver)} to waive", fix)
    return matched


def _fifo_paths(top: Module) -> list[str]:
    """What the names inside each AsyncFIFO start with."""
    paths: dict[Module, list[str]] = {}
    for module in ir.hierarchy(top):
        inner = [
            f"{each.name}.{path}" for each in module.instances() for path in paths[each.module]
        ]
        paths[module] = [""] if module.origin and module.origin.generator is AsyncFIFO else inner
    return paths[top]


def _hardware_only(module: Module) -> Module:
    """Drops assertions and displays. A black box that a rule swapped in does what it replaces."""

    def opened(cell: ir.Cell) -> ir.Cell:
        if not (isinstance(cell, Instance) and cell.replaces and len(cell.module.cells) == 1):
            return cell
        (box,), mapped = cell.module.cells, cell.module
        if not (isinstance(box, Instance) and box.module.foreign):
            return cell
        body = ir.map_hierarchy(with_bodies(cell.replaces), _hardware_only)
        if body.foreign:
            return cell
        outputs = {name: body.outputs[name] for name in mapped.outputs}
        body = replace(body, ports=mapped.ports, bundles=mapped.bundles, outputs=outputs)
        return replace(cell, module=body)

    cells = (cell for cell in module.cells if not isinstance(cell, ir.Assertion | ir.Display))
    return replace(module, cells=tuple(map(opened, cells)))


def _whole_names(flat: Module) -> dict[str, str]:
    """For each field of a register or a port, or part of a Verilog `reg`, the whole's name."""
    states = {cell.name: cell.state for cell in flat.cells_of(Register)}
    parts = {name: whole[1] for name in states if (whole := re.fullmatch(r"(.*)\$\d+", name))}
    parts |= {leaf: name for name, each in flat.bundles.items() for leaf, _ in leaves(name, each)}
    return parts | {
        leaf: name
        for name, signal in flat.signals.items()
        for (leaf, _), node in zip(leaves(name, signal.shape), signal.nodes, strict=True)
        if leaf != name and states.get(leaf) is node
    }


def _domain_named(clock: str | None, flat: Module, domains: Domains) -> str:
    if clock is None or clock in domains.choices:
        return domains.named(clock) if clock else _NO_CLOCK
    if clock != _STATIC:
        what = f"{flat.name} has no clock {clock!r}"
        raise UnknownNameError(what, suggestion(clock, [*domains.choices, _STATIC]))
    return ""


def _given_domains(
    flat: Module, domains: Domains, inputs: Mapping[str, str | None]
) -> dict[str, str]:
    known = {port.name: [port.name] for port in (*inputs_of(flat), *inouts(flat))}
    known |= {name: [leaf for leaf, _ in leaves(name, each)] for name, each in flat.bundles.items()}
    for box in flat.instances():
        known |= {(name := f"{box.name}.{port.name}"): [name] for port in box.module.ports}
    found: dict[str, str] = {}
    for name, clock in inputs.items():
        if name not in known:
            raise UnknownNameError(f"{flat.name} has no input {name!r}", suggestion(name, known))
        found |= dict.fromkeys(known[name], _domain_named(clock, flat, domains))
    return found


def _inferred_domains(
    flat: Module,
    domains: Domains,
    given: Mapping[str, str],
    finder: Callable[[Mapping[str, str]], CrossingFinder],
) -> dict[str, str]:
    """`WRESET` goes with `WCLK`. An input that several clocks sample goes with its main reader."""
    found, clocks = dict[str, str](), domains.choices
    for port in inputs_of(flat):
        clock = port.name.removesuffix(port.shape.kind.upper()) + "CLK"
        if port.shape.kind in RESET_KINDS and clock in clocks and port.name not in given:
            found[port.name] = domains.named(clock)
    known = {**given, **found}
    shared = finder(known).shared_inputs()
    if shared:
        unknown = {name: _UNKNOWN + name for name in shared}
        crossings = finder(known | unknown).crossings()
        uses = Counter((each.source_clock, each.sink_clock) for each in crossings)
        for (source, sink), _ in uses.most_common():
            if source.startswith(_UNKNOWN):
                found.setdefault(source.removeprefix(_UNKNOWN), sink)
    return found


class _Endpoint(NamedTuple):
    """Where a crossing starts or ends."""

    name: str
    domain: str
    loc: Location | None
    is_unclear: bool = False  # a black box's port whose clock was not given


class _Sink(NamedTuple):
    """A write port, a latch or a black box's input."""

    point: _Endpoint
    data: Node | None
    controls: tuple[Node, ...] = ()
    clock: Node | None = None


class CrossingFinder:
    def __init__(
        self,
        flat: Module,
        domains: Domains,
        wholes: Mapping[str, str],
        fifos: Sequence[str],
        ports: Mapping[str, str],
    ) -> None:
        self.flat, self.domains, self.wholes, self.wiring = flat, domains, wholes, Wiring(flat)
        self.ports, self.fifos = ports, fifos
        self.registers = {cell.state: cell for cell in flat.cells_of(Register)}
        self.sources = {
            state: _Endpoint(cell.name, domains.of(cell.clock), cell.loc)
            for state, cell in self.registers.items()
        }
        self.sinks: list[_Sink] = []
        self.through: dict[Node, tuple[Node, ...]] = {}  # the inputs of a black box with no clock
        self.glitching: set[Node] = set()  # latches that let the output of logic through
        self.clocks = domains.roots()
        for node, name in self.clocks.items():
            self.sources[node] = _Endpoint(name, domains.named(name), None)
        for node in flat.nodes:
            if node.op is Op.INPUT and node.attr in ports:
                self.sources[node] = _Endpoint(node.attr, ports[node.attr], None)
        for cell in flat.cells:
            if isinstance(cell, Memory):
                self._add_memory(cell)
            elif isinstance(cell, Instance):
                self._add_black_box(cell)
        self._add_latches()
        # An AsyncFIFO's pointers are Gray codes, and keep a word steady while its reader sees it.
        named = {point.name: node for node, point in self.sources.items()}
        self.gray = {named.get(f"{path}{end}_gray") for path in fifos for end in ("head", "tail")}
        for path in fifos:
            if (words := named.get(f"{path}words")) and (head := named.get(f"{path}head")):
                self.sources[words] = self.sources[words]._replace(domain=self.sources[head].domain)

    def _add_memory(self, memory: Memory) -> None:
        points = [
            _Endpoint(memory.name, self.domains.of(w.clock), memory.loc) for w in memory.writes
        ]
        for point, port in zip(points, memory.writes, strict=True):
            self.sinks.append(_Sink(point, port.data, (port.enable, port.address), port.clock))
        if points:
            self.sources[memory.array] = points[0]._replace(domain=_all(p.domain for p in points))

    def _add_black_box(self, box: Instance) -> None:
        """Its ports take its clock's domain; a new one if it has several. With none it is logic."""
        nodes = {**box.inputs, **box.outputs}
        clocks = {node for node in nodes.values() if self.domains.is_clock(node)}
        domain = _all(map(self.domains.of, clocks))
        domain += f" in {box.name}" * (" and " in domain)
        logic, given = [], self.ports
        for port, node in nodes.items():
            name = f"{box.name}.{port}"
            point = _Endpoint(name, given.get(name, domain), box.loc, name not in given)
            if node in clocks:  # it may be gated from another domain
                self.sinks.append(
                    _Sink(_Endpoint(name, self.domains.of(node), box.loc), None, (), node)
                )
            elif not (domain or name in given):
                logic += [node] * (port in box.inputs)
                self.through |= {node: tuple(logic)} if port in box.outputs else {}
            elif port in box.outputs:
                self.sources[node] = point
            elif point.domain:
                self.sinks.append(_Sink(point, node))

    def _add_latches(self) -> None:
        """A latch whose enable comes from no clock or register counts as logic."""
        names = {each.nodes[0]: name for name, each in self.flat.signals.items() if each.nodes}
        for node in self.flat.nodes:
            if node.op is Op.LATCH and any(map(self.domains.is_clocked, ir.cone(node.args[:1]))):
                enable, data = node.args
                name = names.get(node, node.hint or "a latch")
                point = _Endpoint(name, self.domains.of(enable), node.loc)
                self.sources[node] = point
                self.sinks.append(_Sink(point, data, (), enable))
                drivers = self.wiring.drivers(data)
                if any(driver.args or driver in self.through for driver in drivers):
                    self.glitching.add(node)

    def _needs(self, node: Node) -> Sequence[Node]:
        return () if node in self.sources else self.through.get(node, node.args)

    def shared_inputs(self) -> list[str]:
        """The inputs with no domain that reach more than one."""
        roots: dict[str, list[Node]] = defaultdict(list)
        for state, register in self.registers.items():
            roots[self.sources[state].domain] += register.operands()
        for sink in self.sinks:
            roots[sink.point.domain] += filter(None, (sink.data, sink.clock, *sink.controls))
        cones = [ir.reachable(nodes, self._needs) for nodes in roots.values()]
        free = (node for node in self.flat.nodes_of(Op.INPUT) if node not in self.sources)
        shared = (node for node in free if sum(node in cone for cone in cones) > 1)
        return [node.attr for node in shared if not self.domains.is_clock(node)]

    def crossings(self) -> Iterator[Crossing]:
        self.steady = {n: p.domain for n, p in self.sources.items() if n not in self.glitching}
        self.synchronizers = Synchronizers(self.flat, self.wiring, self.steady)
        self.order = list(self.sources)
        seeds = {node: 1 << index for index, node in enumerate(self.order)}
        self.reach = spread(seeds, self.flat.nodes, self._needs)  # a bit for each source
        self.members = Counter[str]()  # those bits, by domain
        for node, point in self.sources.items():
            self.members[point.domain] |= seeds[node]
        self.clock_bits = sum(map(seeds.__getitem__, self.clocks))
        yield from self._arriving_apart()
        for state, register in self.registers.items():
            yield from self._into_register(register, self.sources[state])
        for point, data, controls, clock in self.sinks:
            nodes = [*filter(None, [data]), *controls]
            if data and point.domain == _NO_CLOCK:  # the box has its own synchroniser
                nodes = self._logic_behind(data)
            yield from self._report(nodes, point, data, clock)

    def _arriving_apart(self) -> Iterator[Crossing]:
        """Synchronised bits that belong together: of one value, or of one clock if they meet."""
        stages = {
            first: bit
            for first, bit in self.synchronizers.first_stages.items()
            if bit[0] not in self.gray
        }
        buses: dict[tuple[str, str], set[NodeBit]] = defaultdict(set)
        related: dict[tuple[str, str], list[NodeBit]] = defaultdict(list)
        for first, bit in stages.items():
            source, end = self.whole(bit[0]), self.sources[first[0]].domain
            buses[source.name, end].add(bit)
            related[source.name if source.domain == _NO_CLOCK else source.domain, end].append(first)
        meeting = {bit for (_, end), bits in related.items() for bit in self._meeting(bits, end)}
        for first, bit in stages.items():
            source, sink = self.whole(bit[0]), self.whole(first[0])
            is_bus = len(buses[source.name, sink.domain]) > 1
            if is_bus or first in meeting:
                yield _crossing(source, sink, _BUS if is_bus else _MEETS)

    def whole(self, node: Node) -> _Endpoint:
        point = self.sources[node]
        return point._replace(name=self.wholes.get(point.name, point.name))

    def _meeting(self, bits: list[NodeBit], domain: str) -> list[NodeBit]:
        """The bits that reach some logic or state along with another, in any number of cycles."""
        if len(bits) < 2:
            return []
        stored = {s: tuple(filter(None, (r.next, r.enable))) for s, r in self.registers.items()}
        for cell in self.flat.cells:
            if not isinstance(cell, Register):
                stored |= dict.fromkeys(cell.results(), tuple(cell.operands()))

        def needs(node: Node) -> Sequence[Node]:
            elsewhere = node in self.registers and self.sources[node].domain != domain
            return () if elsewhere else stored.get(node, node.args)

        seeds, met = Counter[Node](), 0
        for index, (state, _) in enumerate(bits):
            seeds[state] |= 1 << index
        for node, mask in spread(seeds, self.flat.nodes, needs).items():
            if mask.bit_count() > 1 and (node.op is Op.MUX or not is_wiring(node)):
                met |= mask
        return [bits[index] for index in set_bits(met)]

    def _logic_behind(self, node: Node) -> list[Node]:
        """What may glitch on the way to a node."""
        return [*(self.wiring.drivers(node) - self.steady.keys()), *self.wiring.selects(node)]

    def _into_register(self, register: Register, sink: _Endpoint) -> Iterator[Crossing]:
        bits = [(register.state, index) for index in range(register.state.width)]
        pairs, first = (
            zip(bits, self.wiring.bits(register.next), strict=True),
            self.synchronizers.first_stages,
        )
        nodes = [driver[0] for bit, driver in pairs if driver and bit not in first]
        nodes += (*self.wiring.selects(register.next), *filter(None, [register.enable]))
        if (reset := register.reset) and not register.async_reset:
            nodes.append(reset)
        elif reset and self.synchronizers.reset_chains.issuperset(bits):
            yield from self._report(self._logic_behind(reset), sink, reset, reason=_LOGIC)
        elif reset:
            yield from self._report([reset], sink, reset, reason=_RESET)
        yield from self._report(nodes, sink, register.next, register.clock)

    def _report(
        self,
        nodes: list[Node],
        sink: _Endpoint,
        via: Node | None,
        clock: Node | None = None,
        reason: str = "",
    ) -> Iterator[Crossing]:
        """The sources in other domains that reach these nodes, or gate the clock."""
        mask = self.reach[clock] & ~self.clock_bits if clock else 0
        for node in set(nodes):
            mask |= self.reach[node]
        for index in set_bits(mask & ~(self.members[sink.domain] | self.members[""])):
            source = self.sources[node := self.order[index]]
            is_bare = node in self.steady and any(node in self.wiring.drivers(n) for n in nodes)
            why = _MEMORY if node.op is Op.ARRAY else _BARE if is_bare else _LOGIC
            why = _BOX if source.is_unclear or sink.is_unclear else reason or why
            yield _crossing(source, sink, why, via)


def _all(domains: Iterable[str]) -> str:
    return " and ".join(sorted(set(domains) - {""}))


def _crossing(source: _Endpoint, sink: _Endpoint, reason: str, via: Node | None = None) -> Crossing:
    places = (source.loc, via.loc if via and via.args else None, sink.loc)
    where = tuple(filter(None, places))
    return Crossing(source.name, source.domain, sink.name, sink.domain, reason, where)
