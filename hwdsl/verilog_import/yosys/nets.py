"""Yosys numbers every bit of a netlist. This turns lists of those bits back into words."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from hwdsl.ir import Location, Node, Op, components
from hwdsl.passes import FoldingBuilder

from ..errors import refusal
from ..slang.listing import Lines
from ..slang.rewrites import ADDED
from .process import INSTANCE, JsonCell, JsonModule, JsonNet, JsonPort, NetBit
from .unknowns import XValues

_OUTPUT_PINS = ("Y", "Q")


@dataclass(eq=False)
class YosysCell:
    name: str
    type: str
    parameters: dict[str, str]
    pins: dict[str, list[NetBit]]
    line: int  # in the listing
    loc: Location | None

    def number(self, parameter: str) -> int:
        return int(self.parameters[parameter].replace("x", "0") or "0", 2)

    def width(self, pin: str) -> int:
        return len(self.pins[pin])

    @property
    def output_pin(self) -> str | None:
        pins = ("DATA",) if self.type.startswith("$memrd") else _OUTPUT_PINS
        return next((pin for pin in pins if pin in self.pins), None)

    @property
    def output(self) -> list[NetBit]:
        return self.pins[self.output_pin] if self.output_pin else []

    def input_bits(self) -> Iterator[NetBit]:
        output_pin = self.output_pin
        for pin, bits in self.pins.items():
            if pin != output_pin:
                yield from bits


def user_name(name: str) -> str | None:
    """A net's or memory's path from the imported module; None for one that Yosys made up."""
    path = name.lstrip("\\").removeprefix(INSTANCE + ".")
    is_made_up = path == name.lstrip("\\") or ADDED in path
    return None if is_made_up else re.sub(r"\\(\S+) ", r"\1", path)


def _listing_line(item: JsonCell | JsonNet) -> int:
    """Flattening lists the instance's place first, and the item's own last."""
    lines = re.findall(r":(\d+)\.\d+", item["attributes"].get("src", ""))
    return int(lines[-1]) if lines else 0


class Nets:
    """The driver of each bit. Buffers are bypassed, and undriven bits are X."""

    def __init__(self, netlist: JsonModule, lines: Lines, instance: str | None) -> None:
        self.build = FoldingBuilder()
        self.unknowns = XValues(self.build, instance)
        self.forward: dict[Node, Node] = {}  # the driver of each WIRE node
        self.names: dict[str, list[NetBit]] = {}  # the user's nets, as declared
        self.driver: dict[NetBit, tuple[YosysCell, int]] = {}
        self._places: dict[str, Location | None] = {}
        self._results: dict[YosysCell, Node] = {}
        self._single_bits: dict[NetBit, Node] = {}
        for name, net in netlist["netnames"].items():
            if not net["hide_name"] and (path := user_name(name)):
                self.names[path] = net["bits"]
                self._places[path] = lines.place(_listing_line(net))
        cells = self._without_shared_temporaries(list(_cells(netlist, lines)), netlist["ports"])
        for cell in cells:
            self._claim(cell)
        self._origins = self._see_through_buffers()
        self.cells = [cell for cell in cells if cell.type != "$buf"]
        for cell in self.cells:
            cell.pins = {pin: self.resolved(bits) for pin, bits in cell.pins.items()}

    def _without_shared_temporaries(
        self, cells: list[YosysCell], ports: dict[str, JsonPort]
    ) -> list[YosysCell]:
        """Blocks often share an `integer i`. That is harmless if its last value is unused."""
        counts = Counter(bit for cell in cells for bit in cell.output)
        pending: list[NetBit] = [bit for bit, n in counts.items() if n > 1 and isinstance(bit, int)]
        if not pending:
            return cells
        cells = [part for cell in cells for part in _bit_by_bit(cell)]
        touching: dict[NetBit, list[YosysCell]] = defaultdict(list)
        for cell in cells:
            for bit in (*cell.input_bits(), *cell.output):
                touching[bit].append(cell)
        contended_bits, contended_cells = set(pending), set[YosysCell]()
        while pending:
            for cell in set(touching[pending.pop()]) - contended_cells:
                contended_cells.add(cell)
                pending += set(cell.output) - contended_bits
                contended_bits.update(cell.output)
        is_seen = any(not contended_bits.isdisjoint(port["bits"]) for port in ports.values())
        if is_seen or not all(cell.output for cell in contended_cells):
            return cells
        self.names = {k: bits for k, bits in self.names.items() if contended_bits.isdisjoint(bits)}
        return [cell for cell in cells if cell not in contended_cells]

    def _claim(self, cell: YosysCell) -> None:
        for index, bit in enumerate(cell.output):
            other, _ = self.driver.setdefault(bit, (cell, index))
            if other is not cell or isinstance(bit, str):
                name = next((name for name, bits in self.names.items() if bit in bits), "a net")
                places = self._places.get(name), other.loc, cell.loc
                raise refusal(f"{name}: it has more than one driver", *places)

    def _see_through_buffers(self) -> dict[NetBit, NetBit]:
        copied = {
            bit: cell.pins["A"][index]
            for bit, (cell, index) in self.driver.items()
            if cell.type == "$buf"
        }
        origins: dict[NetBit, NetBit] = {}
        for group in components(copied, lambda bit: [copied[bit]] if bit in copied else []):
            bit = group[0]
            if len(group) > 1 or copied.get(bit) == bit:  # nothing drives a ring of wires
                origins.update(dict.fromkeys(group, "x"))
            elif bit in copied:
                origins[bit] = origins.get(copied[bit], copied[bit])
        return origins

    def resolved(self, bits: Sequence[NetBit]) -> list[NetBit]:
        origins = self._origins
        return [origins.get(bit, bit) for bit in bits]

    def define(self, cell: YosysCell, result: Node) -> None:
        """Sets the word that a cell drives, which may already have been referred to."""
        if cell in self._results:
            self.forward[self._results[cell]] = result
        self._results[cell] = result

    def is_unknown(self, bit: NetBit) -> bool:
        return bit not in self.driver and bit not in ("0", "1")

    def value(self, bits: Sequence[NetBit], x_as_0: bool = False) -> Node:
        """The word made of resolved bits: slices, constants, Xs, and repeats of a sign bit."""
        build, driver = self.build, self.driver
        parts: list[Node] = []
        start = 0
        while start < len(bits):
            stop = start + 1
            if bits[start] in driver:
                cell, low = driver[bits[start]]
                while stop < len(bits) and driver.get(bits[stop]) == (cell, low + stop - start):
                    stop += 1
                part = build.slice(self._result(cell), low, stop - start)
                last = bits[stop - 1]
                while stop < len(bits) and bits[stop] == last:
                    stop += 1
                parts.append(build.resize(part, stop - start, signed=True))
            else:
                while stop < len(bits) and bits[stop] not in driver:
                    stop += 1
                part = build.const(stop - start, constant(bits[start:stop]))
                open_bits = constant(["01"[self.is_unknown(bit)] for bit in bits[start:stop]])
                if open_bits and not x_as_0:
                    part = self.unknowns.where(build.const(part.width, open_bits), part)
                parts.append(part)
            start = stop
        return build.concat(parts) if parts else build.const(0, 0)

    def _result(self, cell: YosysCell) -> Node:
        if cell not in self._results:
            self._results[cell] = self.build.source(Op.WIRE, len(cell.output))
        return self._results[cell]

    def level(self, cell: YosysCell, pin: str) -> Node:
        """A control pin as active high."""
        value = self.value(cell.pins[pin])
        return value if cell.number(f"{pin}_POLARITY") else self.build.not_(value)

    def lanes(self, enables: Sequence[NetBit]) -> Iterator[tuple[Node, int, int]]:
        """Runs of bits with one enable: the enable, the first bit and the end."""
        start = 0
        for enable, run in groupby(map(self.single_bit, enables)):
            stop = start + len(list(run))
            yield enable, start, stop
            start = stop

    def single_bit(self, bit: NetBit) -> Node:
        """One bit of a tree of wide muxes as a tree of its own, so that equal bits are one node.

        Yosys gives each bit of a memory's word, or of a latch, an enable from such a tree.
        """
        known = self._single_bits

        def arms(bit: NetBit) -> list[NetBit]:
            return [] if bit in known else self._arms(bit)

        for group in components([bit], arms):
            for each in group:
                choices = arms(each)
                if choices and all(choice in known for choice in choices):
                    known[each] = self._chosen(each, [known[choice] for choice in choices])
                elif each not in known:
                    known[each] = self.value([each])
        return known[bit]

    def without_hold(self, bit: NetBit, held: NetBit) -> tuple[Node, Node]:
        """For a tree of muxes that may choose `held`: whether it chooses another bit, and which."""
        low, high = self.build.const(1, 0), self.build.const(1, 1)
        holding = {held: (low, low)}
        for each in (each for group in components([bit], self._arms) for each in group):
            if any(arm in holding for arm in self._arms(each)):
                arms = [holding.get(arm) or (high, self.value([arm])) for arm in self._arms(each)]
                changes, values = zip(*arms, strict=True)
                holding[each] = self._chosen(each, changes), self._chosen(each, values)
        return holding.get(bit) or (high, self.value([bit]))

    def _arms(self, bit: NetBit) -> list[NetBit]:
        """What a bit is chosen from, the default first; nothing if no mux drives it."""
        cell, index = self.driver.get(bit, (None, 0))
        if not cell or cell.type not in ("$mux", "$pmux"):
            return []
        return [cell.pins["A"][index], *cell.pins["B"][index :: cell.width("Y")]]

    def _chosen(self, bit: NetBit, arms: Sequence[Node]) -> Node:
        node = arms[0]
        for select, arm in zip(self.driver[bit][0].pins["S"], arms[1:], strict=True):
            node = self.build.mux(self.value([select]), arm, node)
        return node


def constant(bits: Sequence[NetBit]) -> int:
    return int("".join("1" if bit == "1" else "0" for bit in reversed(bits)) or "0", 2)


def _bit_by_bit(cell: YosysCell) -> list[YosysCell]:
    """One buffer carries all that a block assigns, related or not."""
    if cell.type != "$buf":
        return [cell]
    pairs = zip(cell.pins["A"], cell.output, strict=True)
    return [replace(cell, pins={"A": [source], "Y": [copy]}) for source, copy in pairs]


def _cells(netlist: JsonModule, lines: Lines) -> Iterator[YosysCell]:
    for name, port in netlist["ports"].items():
        if port["direction"] == "input":
            yield YosysCell(name, "input", {}, {"Y": port["bits"]}, 0, None)
    for name, cell in netlist["cells"].items():
        line = _listing_line(cell)
        pins = cell["connections"]
        yield YosysCell(name, cell["type"], cell["parameters"], pins, line, lines.place(line))
