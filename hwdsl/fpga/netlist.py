"""The synthesised netlist, with each net and cell traced to the value that it came from."""

from __future__ import annotations

import re
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from functools import reduce
from operator import and_, or_
from typing import NotRequired, TypedDict

from hwdsl.ir import Node, Op, components

from .lowering import WIRING, Lowered, Path, path_of

RESOURCES = ("LUTs", "Flip-flops", "RAMs", "DSPs")
# Marks the flip-flops that may lose their net's name: one that starts at 1 can be inverted.
REGISTER_ATTRIBUTE = "hwdsl_register"
# What a cell takes, by the start of its type. An ECP5's carry and LUT RAM cells are made of LUTs.
_COSTS = {
    "SB_LUT4": ("LUTs", 1),
    "SB_DFF": ("Flip-flops", 1),
    "SB_RAM40": ("RAMs", 1),
    "SB_SPRAM": ("RAMs", 1),
    "SB_MAC16": ("DSPs", 1),
    "LUT4": ("LUTs", 1),
    "CCU2C": ("LUTs", 2),
    "TRELLIS_DPR16X4": ("LUTs", 6),
    "TRELLIS_FF": ("Flip-flops", 1),
    "DP16KD": ("RAMs", 1),
    "PDPW16KD": ("RAMs", 1),
    "MULT18X18D": ("DSPs", 1),
}
_FLIP_FLOPS = ("SB_DFF", "TRELLIS_FF")
# Part of a memory is `words.0.0` or `words[3]`, and of an instance `pll.x` or `$flatten\pll.$1`.
_PART_OF = re.compile(r"(?:\$flatten\\)?(\w+)(?:[.\[]|$)")
# What nextpnr adds to names as it packs cells, and as it buffers nets.
_PACKED = re.compile(r"(_(DFF)?LC|_RAM|_DSP|\$CARRY|\$CCU2_COMB\d|\$DPRAM_COMB\d|\$RAMW_SLICE)$")
_BUFFERED = re.compile(r"^\$glbnet\$|_?\$(SB_IO_\w+?|TRELLIS_IO_\w+?|glb_\w+?)(?=_?\$|$)")

Bit = int | str  # a net, or a constant


class _Net(TypedDict):
    bits: list[Bit]
    offset: NotRequired[int]


class _Cell(TypedDict):
    type: str
    attributes: dict[str, str]
    port_directions: NotRequired[dict[str, str]]
    connections: dict[str, list[Bit]]


class JsonModule(TypedDict):
    """What is read of a module in Yosys's `write_json` format."""

    cells: dict[str, _Cell]
    netnames: dict[str, _Net]


def unbuffered(net: str) -> str:
    """The name that one of nextpnr's nets had in the netlist."""
    return _BUFFERED.sub("", net)


class Netlist:
    def __init__(self, module: JsonModule, design: Lowered) -> None:
        self.cells, self._design = module["cells"], design
        self.bits: dict[str, Bit] = {}  # by nextpnr's names for them
        self._values: dict[Bit, Node] = {}
        for name, net in module["netnames"].items():
            numbered = enumerate(net["bits"], net.get("offset", 0))
            self.bits |= {f"{name}[{index}]": bit for index, bit in numbered}
            self.bits |= {name: net["bits"][0]} if len(net["bits"]) == 1 else {}
        # Of the values that share a net, the earliest makes it and the others pass it on.
        for name, node in design.wires.items():
            for bit in module["netnames"][name]["bits"] if name in module["netnames"] else ():
                self._values.setdefault(bit, node)
        self._drivers: dict[Bit, str] = {
            bit: name for name in self.cells for bit in self._pins(name, "output")
        }
        self._readers: dict[Bit, list[str]] = defaultdict(list)
        for name in self.cells:
            for bit in self._pins(name, "input"):
                self._readers[bit].append(name)
        self._known = self._known_origins(module["netnames"])

    def value_on(self, net: str) -> Node | None:
        """The value that one of nextpnr's nets carries, if synthesis has kept its name."""
        bit = self.bits.get(unbuffered(net))
        return self._values.get(bit) if isinstance(bit, int) else None

    def state_in(self, packed: str, net: str = "") -> Node | None:
        """The register, memory or foreign cell in one of nextpnr's cells, which may drive `net`."""
        name = self._drivers.get(self.bits.get(unbuffered(net), ""), _PACKED.sub("", packed))
        if name in self.cells and self.cells[name]["type"] == "SB_LUT4":  # it shares a logic cell
            name = next(filter(self._is_flip_flop, self._after(name)), name)
        return self._known.get(name)

    def usage(self) -> dict[Path, Counter[str]]:
        """The resources of each instance, with those of the instances inside it."""
        totals = {path: Counter[str]() for path in self._design.instances}
        origins = self._likely_origins()
        for name, cell in self.cells.items():
            path = path_of(origins.get(name))
            for start, (resource, count) in _COSTS.items():
                for depth in range(len(path) + 1) if cell["type"].startswith(start) else ():
                    totals[path[:depth]][resource] += count
        return totals

    def _pins(self, name: str, direction: str) -> Iterator[int]:
        cell = self.cells[name]
        for port, its_direction in cell.get("port_directions", {}).items():
            if its_direction == direction:
                yield from (bit for bit in cell["connections"][port] if isinstance(bit, int))

    def _before(self, name: str) -> list[str]:
        return [self._drivers[bit] for bit in self._pins(name, "input") if bit in self._drivers]

    def _after(self, name: str) -> list[str]:
        return [reader for bit in self._pins(name, "output") for reader in self._readers[bit]]

    def _is_flip_flop(self, name: str) -> bool:
        return self.cells[name]["type"].startswith(_FLIP_FLOPS)

    def _known_origins(self, nets: Mapping[str, _Net]) -> dict[str, Node]:
        """The value that each cell makes, where a name or a mark says so."""
        design, known = self._design, dict[str, Node]()
        wholes = {name: cell.results()[0] for name, cell in design.cells.items() if cell.results()}
        for name, net in nets.items():
            if (part := _PART_OF.match(name)) and part[1] in wholes:
                cells = (self._drivers[bit] for bit in net["bits"] if bit in self._drivers)
                known |= dict.fromkeys(filter(self._is_flip_flop, cells), wholes[part[1]])
        for name, cell in self.cells.items():
            made = [self._values[bit] for bit in self._pins(name, "output") if bit in self._values]
            if marked := design.wires.get(cell["attributes"].get(REGISTER_ATTRIBUTE, "").strip()):
                known[name] = marked
            elif (part := _PART_OF.match(name)) and part[1] in wholes:
                known[name] = wholes[part[1]]
            elif made and (made[0].op is Op.STATE or name not in known):
                known[name] = made[0]

        # Yosys adds flip-flops beside a RAM, to pass on a word that is read as it is written.
        def logic_after(name: str) -> list[str]:
            return [each for each in self._after(name) if not self._is_flip_flop(each)]

        def unknown_before(name: str) -> list[str]:
            before = [] if self._is_flip_flop(name) else self._before(name)
            return [each for each in before if each not in known]

        rams = {k: v for k, v in known.items() if v.op is Op.ARRAY and not self._is_flip_flop(k)}
        beside = _spread(_spread(rams, logic_after), unknown_before)
        return {name: node for name, node in beside.items() if self._is_flip_flop(name)} | known

    def _likely_origins(self) -> dict[str, Node]:
        """Any other cell counts as the first op that depends on all that it reads, among those
        that lead to the nearest known cell after it."""
        design, flat, known = self._design, self._design.top, self._known
        origins = _spread(known, self._before)
        # Sets of ops, as bit masks. Only `upstream` has the op itself.
        own = {node: (node.op not in WIRING) << index for index, node in enumerate(flat.nodes)}
        upstream, downstream = dict(own), dict.fromkeys(own, 0)
        for node in flat.nodes:
            upstream[node] = reduce(or_, (upstream[arg] for arg in node.args), upstream[node])
        for node in reversed(flat.nodes):
            downstream |= {arg: downstream[arg] | downstream[node] | own[node] for arg in node.args}
        for array in flat.nodes_of(Op.ARRAY):
            downstream[array] = reduce(or_, map(downstream.__getitem__, design.outputs(array)))

        def unknown_before(name: str) -> list[str]:
            return [each for each in self._before(name) if each not in known]

        possible = {name: downstream[node] for name, node in known.items()}
        for group in components([name for name in origins if name not in known], unknown_before):
            for name in group:
                possible[name] = reduce(and_, (possible.get(k, -1) for k in self._before(name)), -1)
                ends = [origins[name], *design.sampled.get(origins[name], ())]
                ops = possible[name] & reduce(or_, (upstream[each] for each in ends))
                if ops and possible[name] != -1:
                    origins[name] = flat.nodes[(ops & -ops).bit_length() - 1]
        return origins


def _spread(seeds: Mapping[str, Node], near: Callable[[str], list[str]]) -> dict[str, Node]:
    """Gives each cell that can be reached the value of the nearest seed."""
    found, pending = dict(seeds), deque(seeds)
    while pending:
        name = pending.popleft()
        for each in near(name):
            if each not in found:
                found[each] = found[name]
                pending.append(each)
    return found
