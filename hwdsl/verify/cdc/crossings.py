"""Finds signals that pass from one clock to another with no synchroniser, by structure alone."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import NamedTuple

from hwdsl import ir
from hwdsl.ir import Instance, Location, Memory, Module, Node, Op, Register, leaves
from hwdsl.ir.errors import KindError, UnknownNameError, suggestion
from hwdsl.ir.shape import RESET_KINDS
from hwdsl.passes import fold, for_simulation, prune
from hwdsl.verilog_import import with_bodies

from ..ports import inputs_of
from .domains import Domains
from .synchronizers import Synchronizers
from .wiring import NodeBit, Wiring, is_wiring

_STATIC = "static"
_UNKNOWN = "the clock of "  # and an input's name, until that clock has been inferred
_NO_CLOCK = "no clock"
_BARE = "it has no synchroniser: pass it through two registers in a row, and use only the second"
_LOGIC = "it passes through logic before any synchroniser: register it, and synchronise that"
_BUS = (
    "its bits are synchronised one by one and may arrive apart: "
    "use an AsyncFIFO, or the Gray code of a count that moves by one"
)
_RESET = "it is an asynchronous reset that may end near an edge: use a reset synchroniser"
_MEMORY = "it is read at an address that no synchroniser governs: use an AsyncFIFO"
_BOX = "a black box hides what is done with it: give the clock of the box's port in `inputs`"
_INFERRED = ". If {} has another clock, or is static, say so in `inputs`"


@dataclass(frozen=True)
class Crossing:
    """An unsafe crossing: `source` changes on `source_clock`, and `sink` on `sink_clock`."""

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
) -> list[Crossing]:
    """A design's unsafe clock domain crossings (CDC), one for each sink and source clock.

    `inputs` gives the clock of an input or of a black box's port ("instance.port"): its name, None
    if it is asynchronous, or "static". Any other input is taken to belong to one clock. `related`
    lists groups of clocks that are in step with one another.
    """
    named = for_simulation(ir.map_hierarchy(with_bodies(ir.module_of(design)), _hardware_only))
    flat = prune(fold(named))
    groups = list(related)
    if any(isinstance(group, str) for group in groups):
        raise KindError("related takes groups of clocks", 'Write: related=[("CLK", "CLK2")]')
    if not isinstance(inputs, Mapping | None):
        raise KindError("inputs gives each input's clock", 'Write: inputs={"x": "CLK", "rx": None}')
    domains = Domains(flat, groups)
    for name in (name for group in groups for name in group):
        _domain_named(name, flat, domains)
    given, wholes = _given_domains(flat, domains, inputs or {}), _whole_names(named)
    inferred = _inferred_domains(flat, domains, given, wholes)
    found = _CrossingFinder(flat, domains, given | inferred, wholes).crossings()
    notes = {source: _INFERRED.format(source) for source in inferred}
    return [replace(each, reason=each.reason + notes.get(each.source, "")) for each in found]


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
    """For each cell that is a field of a register, or part of a Verilog `reg`, the whole's name."""
    states = {cell.name: cell.state for cell in flat.cells_of(Register)}
    parts = {name: whole[1] for name in states if (whole := re.fullmatch(r"(.*)\$\d+", name))}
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
    known = {port.name: [port.name] for port in inputs_of(flat)}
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
    flat: Module, domains: Domains, given: Mapping[str, str], wholes: Mapping[str, str]
) -> dict[str, str]:
    """`WRESET` goes with `WCLK`. An input that several clocks sample goes with its main reader."""
    found, clocks = dict[str, str](), domains.choices
    for port in inputs_of(flat):
        clock = port.name.removesuffix(port.shape.kind.upper()) + "CLK"
        if port.shape.kind in RESET_KINDS and clock in clocks and port.name not in given:
            found[port.name] = domains.named(clock)
    known = {**given, **found}
    shared = _CrossingFinder(flat, domains, known, wholes).shared_inputs()
    if shared:
        unknown = {name: _UNKNOWN + name for name in shared}
        crossings = list(_CrossingFinder(flat, domains, known | unknown, wholes).crossings())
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


# What reaches a node: for each domain, directly or through logic, one of its sources.
_Reach = Mapping[tuple[str, bool], Node]


class _Sink(NamedTuple):
    """A write port, a latch or a black box's input."""

    point: _Endpoint
    data: Node
    enable: Node | None = None
    controls: tuple[Node, ...] = ()


class _CrossingFinder:
    def __init__(
        self, flat: Module, domains: Domains, ports: Mapping[str, str], wholes: Mapping[str, str]
    ) -> None:
        self.flat, self.domains, self.wholes, self.wiring = flat, domains, wholes, Wiring(flat)
        self.ports = ports
        self.registers = {cell.state: cell for cell in flat.cells_of(Register)}
        self.sources = {
            state: _Endpoint(cell.name, domains.of(cell.clock), cell.loc)
            for state, cell in self.registers.items()
        }
        self.sinks: list[_Sink] = []
        self.through: dict[Node, tuple[Node, ...]] = {}  # the inputs of a black box with no clock
        self.glitching: set[Node] = set()  # latches that let the output of logic through
        self.reach: dict[Node, _Reach] = defaultdict(dict)
        for node in flat.nodes:
            if node.op is Op.INPUT and node.attr in ports:
                self.sources[node] = _Endpoint(node.attr, ports[node.attr], None)
        for cell in flat.cells:
            if isinstance(cell, Memory):
                self._add_memory(cell)
            elif isinstance(cell, Instance):
                self._add_black_box(cell)
        self._add_latches()

    def _add_memory(self, memory: Memory) -> None:
        points = [
            _Endpoint(memory.name, self.domains.of(w.clock), memory.loc) for w in memory.writes
        ]
        for point, port in zip(points, memory.writes, strict=True):
            self.sinks.append(_Sink(point, port.data, port.enable, (port.clock, port.address)))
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
                self.sinks.append(_Sink(_Endpoint(name, self.domains.of(node), box.loc), node))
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
                self.sinks.append(_Sink(point, data, enable))
                drivers = (bit[0] for bit in self.wiring.bits(data) if bit)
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
            roots[sink.point.domain] += filter(None, (sink.data, sink.enable, *sink.controls))
        cones = [ir.reachable(nodes, self._needs) for nodes in roots.values()]
        free = (node for node in self.flat.nodes_of(Op.INPUT) if node not in self.sources)
        shared = (node for node in free if sum(node in cone for cone in cones) > 1)
        return [node.attr for node in shared if not self.domains.is_clock(node)]

    def crossings(self) -> Iterator[Crossing]:
        steady = {node: p.domain for node, p in self.sources.items() if node not in self.glitching}
        self.synchronizers = Synchronizers(self.flat, self.wiring, steady)
        for box in self.flat.instances():
            for port, node in box.inputs.items():
                if self.ports.get(f"{box.name}.{port}") == _NO_CLOCK:
                    for source, first in product(self.wiring.bits(node), box.results()):
                        if source and source[0] in steady and first in steady:
                            self.synchronizers.follow((first, 0), source)
        for group in ir.components(self.flat.nodes, self._needs):
            grown = True
            while grown:  # a loop through black boxes takes several passes
                size = sum(len(self.reach[node]) for node in group)
                self.reach.update((node, self._reach(node)) for node in group)
                grown = len(group) > 1 and size < sum(len(self.reach[node]) for node in group)
        yield from self._buses()
        for state, register in self.registers.items():
            yield from self._into_register(register, self.sources[state])
        for point, data, enable, controls in self.sinks:
            parts = [self._chosen(enable, 1, self.reach[data])]
            parts += (self.reach[node] for node in (enable, *controls) if node)
            if point.domain == _NO_CLOCK:  # the box has its own synchroniser
                parts = [{key: node for key, node in parts[0].items() if key[1]}]
            yield from self._report(parts, point, data)

    def _buses(self) -> Iterator[Crossing]:
        groups: dict[tuple[str, str, str], dict[NodeBit, Node]] = defaultdict(dict)
        for (state, _), bit in self.synchronizers.first_stages.items():
            name, domain, *_ = self.sources[bit[0]]
            groups[self.wholes.get(name, name), domain, self.sources[state].domain][bit] = state
        for (name, _, _), states in groups.items():
            source, *others = dict.fromkeys(node for node, _ in states)
            code = None if others else self.registers.get(source)
            if len(states) > 1 and not (code and self.wiring.is_gray_count(code, self.registers)):
                sink = self.sources[next(iter(states.values()))]
                yield _crossing(self.sources[source]._replace(name=name), sink, _BUS)

    def _reach(self, node: Node) -> _Reach:
        if node in self.sources:
            return {(self.sources[node].domain, node in self.glitching): node}
        parts = [self.reach[arg] for arg in self._needs(node)]
        if node.op is Op.MUX:
            select = None if is_wiring(node) else node.args[0]  # with a constant, it is a reset
            arms = (self._chosen(select, value, parts[2 - value]) for value in (1, 0))
            return _merged([_as_logic(parts[0]), *arms])
        if node.op is Op.READ:
            return _merged([_as_logic(parts[1]), self._chosen(node.args[1], None, parts[0])])
        return _merged(parts) if is_wiring(node) else _as_logic(_merged(parts))

    def _chosen(self, choice: Node | None, value: int | None, data: _Reach) -> _Reach:
        """Data that a synchronised signal picks is taken to be steady, as in a handshake."""
        qualified = self.synchronizers.qualified_domains(choice, value) if choice else {}
        for end in list(qualified.values())[:1]:  # it may be the clock of the input, too
            qualified |= {domain: end for domain, _ in data if domain.startswith(_UNKNOWN)}
        return {
            (domain if logic else qualified.get(domain, domain), logic): source
            for (domain, logic), source in data.items()
        }

    def _into_register(self, register: Register, sink: _Endpoint) -> Iterator[Crossing]:
        parts = [self._chosen(register.enable, 1, self._unsynchronized(register))]
        parts += (self.reach[node] for node in (register.clock, register.enable) if node)
        bits = ((register.state, index) for index in range(register.state.width))
        if register.reset and not register.async_reset:
            parts.append(self.reach[register.reset])
        elif register.reset and not self.synchronizers.reset_chains.issuperset(bits):
            yield from self._report([self.reach[register.reset]], sink, register.reset, _RESET)
        yield from self._report(parts, sink, register.next)

    def _unsynchronized(self, register: Register) -> _Reach:
        bits, first = self.wiring.bits(register.next), self.synchronizers.first_stages
        others = [bit for i, bit in enumerate(bits) if (register.state, i) not in first]
        reach = self.reach[register.next]
        if len(others) == len(bits):
            return reach
        through_selects = {key: source for key, source in reach.items() if key[1]}
        return _merged([through_selects, *(self.reach[bit[0]] for bit in others if bit)])

    def _report(
        self, parts: list[_Reach], sink: _Endpoint, via: Node, reason: str = ""
    ) -> Iterator[Crossing]:
        reported = {sink.domain, ""}  # the second never changes
        for (domain, logic), node in _merged(parts).items():
            source = self.sources[node]
            if domain not in reported:
                reported.add(domain)
                why = _MEMORY if node.op is Op.ARRAY else _LOGIC if logic else _BARE
                why = _BOX if source.is_unclear or sink.is_unclear else reason or why
                yield _crossing(source, sink, why, via)


def _all(domains: Iterable[str]) -> str:
    return " and ".join(sorted(set(domains) - {""}))


def _merged(parts: Sequence[_Reach]) -> _Reach:
    return {key: source for part in parts for key, source in part.items()}


def _as_logic(reach: _Reach) -> _Reach:
    return {(domain, True): source for (domain, _), source in reach.items()}


def _crossing(source: _Endpoint, sink: _Endpoint, reason: str, via: Node | None = None) -> Crossing:
    places = (source.loc, via.loc if via and via.args else None, sink.loc)
    where = tuple(filter(None, places))
    return Crossing(source.name, source.domain, sink.name, sink.domain, reason, where)
