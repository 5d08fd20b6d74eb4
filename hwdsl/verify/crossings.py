"""Finds signals that pass from one clock to another with no synchroniser, by structure alone."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from hwdsl.ir import Location, Memory, Module, Node, Op, Register, leaves, module_of
from hwdsl.ir.errors import KindError, UnknownNameError, suggestion
from hwdsl.passes import fold, for_simulation, prune
from hwdsl.verilog_import import with_bodies

from .domains import Bit, Domains, Wiring, is_wiring
from .ports import inputs_of

_NO_CLOCK = "no clock"
_BARE = "it has no synchroniser: pass it through two registers in a row, and use only the second"
_LOGIC = "it passes through logic before any synchroniser: register it, and synchronise that"
_BUS = "its bits are synchronised one by one and may arrive apart: use Gray code, or an AsyncFIFO"
_RESET = "it is an asynchronous reset that may end near an edge: use a reset synchroniser"
_MEMORY = "it is read at an address that no synchroniser governs: use an AsyncFIFO"


@dataclass(frozen=True)
class Crossing:
    """`source` changes with `source_clock`, and `sink` samples it on `sink_clock`."""

    source: str
    source_clock: str
    sink: str
    sink_clock: str
    reason: str
    where: tuple[Location, ...]

    def __str__(self) -> str:
        what = f"{self.source} ({self.source_clock}) crosses to {self.sink} ({self.sink_clock})"
        places = dict.fromkeys(f"{place}   {place.text}".rstrip() for place in self.where)
        return "\n  ".join([what, *places, f"{self.reason[0].upper()}{self.reason[1:]}."])


def clock_crossings(
    design: object,
    *,
    inputs: Mapping[str, str | None] | None = None,
    related: Iterable[Sequence[str]] = (),
) -> list[Crossing]:
    """The unsafe crossings of a design: one for each register or memory and clock that reaches it.

    `inputs` names the clock that an input changes with, or None if it is asynchronous; other
    inputs are not checked. `related` lists groups of clocks that are in step with one another.
    """
    named = for_simulation(with_bodies(module_of(design)))
    flat = prune(fold(named))
    groups = list(related)
    if any(isinstance(group, str) for group in groups):
        raise KindError("related takes groups of clocks", 'Write: related=[("CLK", "CLK2")]')
    if not isinstance(inputs, Mapping | None):
        raise KindError("inputs gives each input's clock", 'Write: inputs={"x": "CLK", "rx": None}')
    domains = Domains(flat, groups)
    for clock in [*(name for group in groups for name in group), *(inputs or {}).values()]:
        if clock is not None and clock not in domains.choices:
            what = f"{flat.name} has no clock {clock!r}"
            raise UnknownNameError(what, suggestion(clock, domains.choices))
    check = _Check(flat, domains, _input_domains(flat, domains, inputs or {}), _wholes(named))
    return list(check.crossings())


def _wholes(flat: Module) -> dict[str, str]:
    """For each cell that is a field of a register, or part of a Verilog `reg`, the whole's name."""
    states = {cell.name: cell.state for cell in flat.cells if isinstance(cell, Register)}
    parts = {name: whole[1] for name in states if (whole := re.fullmatch(r"(.*)\$\d+", name))}
    return parts | {
        leaf: name
        for name, signal in flat.signals.items()
        for (leaf, _), node in zip(leaves(name, signal.shape), signal.nodes, strict=True)
        if leaf != name and states.get(leaf) is node
    }


def _input_domains(
    flat: Module, domains: Domains, inputs: Mapping[str, str | None]
) -> dict[str, str]:
    known, found = [port.name for port in inputs_of(flat)], {}
    for name, clock in inputs.items():
        if name not in known and name not in flat.bundles:
            raise UnknownNameError(f"{flat.name} has no input {name!r}", suggestion(name, known))
        for leaf, _ in leaves(name, flat.bundles[name]) if name in flat.bundles else [(name, None)]:
            found[leaf] = domains.named(clock) if clock else _NO_CLOCK
    return found


class _Source(NamedTuple):
    name: str
    domain: str
    loc: Location | None


# What reaches a node: for each domain, directly or through logic, one of its sources.
_Reach = Mapping[tuple[str, bool], Node]


class _Check:
    def __init__(
        self, flat: Module, domains: Domains, inputs: Mapping[str, str], wholes: Mapping[str, str]
    ) -> None:
        self.wholes = wholes
        self.flat, self.domains, self.wiring = flat, domains, Wiring(flat)
        self.registers = {cell.state: cell for cell in flat.cells if isinstance(cell, Register)}
        self.memories = [cell for cell in flat.cells if isinstance(cell, Memory)]
        self.sources = {
            state: _Source(cell.name, domains.of(cell.clock), cell.loc)
            for state, cell in self.registers.items()
        }
        for memory in self.memories:
            if clocks := sorted({domains.of(port.clock) for port in memory.writes}):
                self.sources[memory.array] = _Source(memory.name, " and ".join(clocks), memory.loc)
        for node in flat.nodes:
            if node.op is Op.INPUT and node.attr in inputs:
                self.sources[node] = _Source(node.attr, inputs[node.attr], None)
        self._find_uses()
        self.synchronised = dict(self._synchronisers())
        self.reset_chains = self._reset_chains()
        self.governed = self._governed()
        self.reach: dict[Node, _Reach] = {}
        for node in flat.nodes:
            self.reach[node] = self._reach(node)

    def crossings(self) -> Iterator[Crossing]:
        yield from self._buses()
        for state, register in self.registers.items():
            yield from self._into_register(register, self.sources[state])
        for memory in self.memories:
            for port in memory.writes:
                sink = _Source(memory.name, self.domains.of(port.clock), memory.loc)
                data = self._chosen(port.enable, self.reach[port.data])
                controls = [self.reach[node] for node in (port.clock, port.enable, port.address)]
                yield from self._report([data, *controls], sink, port.data)

    # Synchronisers.

    def _find_uses(self) -> None:
        """Which bits only go straight into registers, and the domains of those."""
        flat, used = self.flat, list(self.flat.outputs.values())
        for node in flat.nodes:
            used += node.args[: node.op is Op.MUX] if is_wiring(node) else node.args
        self.copied_in: dict[Bit | None, set[str]] = defaultdict(set)
        for cell in flat.cells:
            if isinstance(cell, Register):
                used += cell.operands()[1:]
                for bit in self.wiring.bits(cell.next):
                    self.copied_in[bit].add(self.sources[cell.state].domain)
            elif cell.results():
                used += cell.operands()
        self.in_logic = {bit for node in set(used) for bit in self.wiring.bits(node)}

    def _only_copied(self, bit: Bit) -> bool:
        """Whether a register's bit has a whole cycle in which to settle."""
        return bit not in self.in_logic and self.copied_in[bit] <= {self.sources[bit[0]].domain}

    def _synchronisers(self) -> Iterator[tuple[Bit, Bit]]:
        """Each bit that is the first of a chain, and the bit of another domain that it samples."""
        for state, register in self.registers.items():
            for index, bit in enumerate(self.wiring.bits(register.next)):
                if bit and self._is_foreign(bit[0], state) and self._only_copied((state, index)):
                    yield (state, index), bit

    def _reset_chains(self) -> set[Bit]:
        """The bits of chains, each under one reset, that shift in a constant once it has ended."""
        followers: dict[tuple[Bit | None, Node], list[Bit]] = defaultdict(list)
        for state, register in self.registers.items():
            if register.reset and register.async_reset:
                for index, bit in enumerate(self.wiring.bits(register.next)):
                    followers[bit, register.reset].append((state, index))
        heads = [(bit, key[1]) for key, bits in followers.items() if not key[0] for bit in bits]
        chained = [(bit, reset) for bit, reset in heads if self._only_copied(bit)]
        for bit, reset in chained:
            chained += ((follower, reset) for follower in followers[bit, reset])
        return {bit for bit, _ in chained}

    def _is_foreign(self, node: Node, state: Node) -> bool:
        return node in self.sources and self.sources[node].domain != self.sources[state].domain

    def _buses(self) -> Iterator[Crossing]:
        groups: dict[tuple[str, str, str], dict[Bit, Node]] = defaultdict(dict)
        for (state, _), bit in self.synchronised.items():
            name, domain, _ = self.sources[bit[0]]
            groups[self.wholes.get(name, name), domain, self.sources[state].domain][bit] = state
        for (name, _, _), states in groups.items():
            source, *others = dict.fromkeys(node for node, _ in states)
            register = None if others else self.registers.get(source)
            if len(states) > 1 and not (register and self.wiring.is_gray_code(register)):
                sink = self.sources[next(iter(states.values()))]
                yield _crossing(self.sources[source]._replace(name=name), sink, _BUS)

    def _governed(self) -> dict[Node, dict[str, str]]:
        """For each node that follows from synchronisers, the domains they lead from and to."""
        readers: dict[Node, list[Node]] = defaultdict(list)
        for node in self.flat.nodes:
            register = self.registers.get(node)
            # Sharing a synchronised reset with the data's domain is no handshake.
            for needed in filter(None, (register.next, register.enable) if register else node.args):
                readers[needed].append(node)
        governed: dict[Node, dict[str, str]] = defaultdict(dict)
        for (state, _), (source, _) in self.synchronised.items():
            start, end = self.sources[source].domain, self.sources[state].domain
            pending = [state]
            while pending:
                node = pending.pop()
                elsewhere = node in self.registers and self.sources[node].domain != end
                if not elsewhere and start not in governed[node]:
                    governed[node][start] = end
                    pending += readers[node]
        return governed

    # What reaches each node.

    def _reach(self, node: Node) -> _Reach:
        if node in self.sources:
            return {(self.sources[node].domain, False): node}
        parts = [self.reach[arg] for arg in node.args]
        if node.op is Op.MUX:
            select, *arms = parts
            return _merged([_as_logic(select), self._chosen(node.args[0], _merged(arms))])
        if node.op is Op.READ:
            return _merged([_as_logic(parts[1]), self._chosen(node.args[1], parts[0])])
        return _merged(parts) if is_wiring(node) else _as_logic(_merged(parts))

    def _chosen(self, choice: Node, data: _Reach) -> _Reach:
        """Data that a synchronised signal picks is taken to be steady, as in a handshake."""
        handed = self.governed.get(choice, {})
        return {
            (domain if logic else handed.get(domain, domain), logic): source
            for (domain, logic), source in data.items()
        }

    def _into_register(self, register: Register, sink: _Source) -> Iterator[Crossing]:
        data = self._unsynchronised(register)
        parts = [self._chosen(register.enable, data) if register.enable else data]
        parts += (self.reach[node] for node in (register.clock, register.enable) if node)
        if register.reset and not register.async_reset:
            parts.append(self.reach[register.reset])
        elif register.reset and not self._is_reset_synchroniser(register):
            yield from self._report([self.reach[register.reset]], sink, register.reset, _RESET)
        yield from self._report(parts, sink, register.next)

    def _unsynchronised(self, register: Register) -> _Reach:
        bits = dict(enumerate(self.wiring.bits(register.next)))
        others = [bit for i, bit in bits.items() if (register.state, i) not in self.synchronised]
        reach = self.reach[register.next]
        if len(others) == len(bits):
            return reach
        through_selects = {key: source for key, source in reach.items() if key[1]}
        return _merged([through_selects, *(self.reach[bit[0]] for bit in others if bit)])

    def _is_reset_synchroniser(self, register: Register) -> bool:
        bits = ((register.state, index) for index in range(register.state.width))
        return self.reset_chains.issuperset(bits)

    def _report(
        self, parts: list[_Reach], sink: _Source, via: Node, reason: str = ""
    ) -> Iterator[Crossing]:
        reported = {sink.domain, ""}  # a register whose clock is a constant never changes
        for (domain, logic), node in _merged(parts).items():
            if domain not in reported:
                reported.add(domain)
                why = _MEMORY if node.op is Op.ARRAY else _LOGIC if logic else _BARE
                yield _crossing(self.sources[node], sink, reason or why, via)


def _merged(parts: Sequence[_Reach]) -> _Reach:
    return {key: source for part in parts for key, source in part.items()}


def _as_logic(reach: _Reach) -> _Reach:
    return {(domain, True): source for (domain, _), source in reach.items()}


def _crossing(source: _Source, sink: _Source, reason: str, via: Node | None = None) -> Crossing:
    places = (source.loc, via.loc if via and via.args else None, sink.loc)
    where = tuple(filter(None, places))
    return Crossing(source.name, source.domain, sink.name, sink.domain, reason, where)
