"""Yosys's flip-flops, latches and memories as IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from hwdsl.ir import Kind, Memory, Node, Op, Register, Scalar, WritePort

from .errors import refusal
from .nets import Bit, Cell, Nets, constant, user_name

FLIP_FLOPS = frozenset({"$dff", "$dffe", "$adff", "$aldff", "$aldffe", "$dffsr"})
MEMORY_READS = frozenset({"$memrd", "$memrd_v2"})
MEMORY_CHANGES = frozenset({"$memwr_v2", "$meminit", "$meminit_v2"})


def vector(width: int, signed: bool = False) -> Scalar:
    return Scalar(width, Kind.SINT if signed else Kind.BIT if width == 1 else Kind.BITS)


class Storage:
    """Flip-flops and latches. `declare` comes before any use of a flip-flop, `connect` after."""

    def __init__(self, nets: Nets, netlist: dict[str, Any]) -> None:
        self._nets, self._build = nets, nets.build
        self._starts_high: set[Bit] = set()
        for net in netlist["netnames"].values():
            init = zip(net["bits"], reversed(net["attributes"].get("init", "")), strict=False)
            self._starts_high.update(bit for bit, value in init if value == "1")
        self._holders: defaultdict[Bit, list[tuple[str, int]]] = defaultdict(list)
        for name, bits in nets.names.items():
            for index, bit in enumerate(bits):
                self._holders[bit].append((name, index))
        self._taken: set[str] = set()
        self._states: dict[Cell, tuple[Node, Node]] = {}

    def declare(self, cell: Cell) -> None:
        state = output = self._build.source(Op.STATE, cell.width("Q"))
        if not self._has_plain_reset(cell):
            output = self._build.source(Op.WIRE, state.width)
        self._states[cell] = state, output
        self._nets.define(cell, output)

    def _has_plain_reset(self, cell: Cell) -> bool:
        return "SET" not in cell.pins and all(isinstance(b, str) for b in cell.pins.get("AD", ()))

    def connect(self, cell: Cell) -> Iterator[Register]:
        nets, build = self._nets, self._build
        state, output = self._states[cell]
        register = Register(
            self._name(cell),
            vector(state.width),
            state,
            nets.value(cell.pins["D"]),
            nets.level(cell, "CLK"),
            self._init(cell.output),
            nets.level(cell, "EN") if "EN" in cell.pins else None,
            loc=cell.loc,
        )
        if output is not state:
            yield from self._with_load(cell, register, output)
            return
        if "ARST" in cell.pins:
            reset, value = nets.level(cell, "ARST"), cell.number("ARST_VALUE")
        elif "ALOAD" in cell.pins:
            reset, value = nets.level(cell, "ALOAD"), constant(cell.pins["AD"])
        else:
            yield register
            return
        reset_value = build.const(state.width, value)
        yield replace(register, reset=reset, reset_value=reset_value, async_reset=True)

    def _with_load(self, cell: Cell, register: Register, output: Node) -> Iterator[Register]:
        """A latch keeps the value that was loaded, and a flag says that no edge has come since."""
        nets, build = self._nets, self._build
        if "ALOAD" in cell.pins:
            loads = [(nets.level(cell, "ALOAD"), nets.value(cell.pins["AD"]))]
        else:
            set_, clear = nets.level(cell, "SET"), nets.level(cell, "CLR")
            active, value = build.or_(set_, clear), build.not_(clear)
            loads = [
                (build.slice(active, index, 1), build.slice(value, index, 1))
                for index in range(output.width)
            ]
        yield replace(register, name=f"{register.name}$clocked")
        parts: list[Node] = []
        low, high = build.const(1, 0), build.const(1, 1)
        for index, (load, value) in enumerate(loads):
            loaded = build.source(Op.STATE, 1)
            yield replace(
                register,
                name=f"{register.name}$loaded{index}",
                shape=vector(1),
                state=loaded,
                next=low,
                init=low,
                reset=load,
                reset_value=high,
                async_reset=True,
            )
            kept = build.make(Op.LATCH, value.width, (load, value))
            parts.append(build.mux(loaded, kept, build.slice(register.state, index, value.width)))
        nets.forward[output] = build.concat(parts)

    def latch(self, cell: Cell) -> Node:
        """An IR latch starts at 0, so bits that start at 1 are kept inverted."""
        build, init = self._build, self._init(cell.output)
        enable = self._nets.single_bit(cell.pins["EN"][0])
        enable = enable if cell.number("EN_POLARITY") else build.not_(enable)
        data = build.binary(Op.XOR, self._nets.value(cell.pins["D"]), init)
        return build.binary(Op.XOR, build.make(Op.LATCH, data.width, (enable, data)), init)

    def _init(self, bits: list[Bit]) -> Node:
        value = constant(["1" if bit in self._starts_high else "0" for bit in bits])
        return self._build.const(len(bits), value)

    def _name(self, cell: Cell) -> str:
        """The name of the `reg`, with the first bit of this cell if it holds only a part."""
        holders = self._holders.get(cell.output[0], [("register", 0)])
        name, low = max(holders, key=lambda each: (each[0] in cell.name, len(each[0])))
        name = candidate = name if self._nets.names.get(name) == cell.output else f"{name}${low}"
        while candidate in self._taken:
            candidate = f"{name}${len(self._taken)}"
        self._taken.add(candidate)
        return candidate


def merged_latches(nets: Nets) -> list[Cell]:
    """Yosys makes a latch for each bit; neighbours with one enable become a word again."""
    position = {bit: (name, i) for name, bits in nets.names.items() for i, bit in enumerate(bits)}
    merged: list[Cell] = []
    last = None
    latches = [cell for cell in nets.cells if cell.type == "$dlatch"]
    for cell in sorted(latches, key=lambda cell: position.get(cell.output[0], ("", 0))):
        name, index = position.get(cell.output[0], ("", 0))
        control = (nets.single_bit(cell.pins["EN"][0]), cell.number("EN_POLARITY"))
        if name and last == (name, index, control):
            word = merged[-1]
            nets.driver.update(
                (bit, (word, n)) for n, bit in enumerate(cell.output, word.width("Q"))
            )
            word.pins["Q"] += cell.pins["Q"]
            word.pins["D"] += cell.pins["D"]
        else:
            merged.append(cell)
        last = (name, index + cell.width("Q"), control)
    return merged


class Memories:
    def __init__(self, nets: Nets, netlist: dict[str, Any]) -> None:
        self._nets, self._build = nets, nets.build
        self._declared = netlist.get("memories", {})
        self._arrays = {
            name: nets.build.source(Op.ARRAY, memory["width"], memory["size"])
            for name, memory in self._declared.items()
        }

    def read(self, cell: Cell) -> Node:
        if cell.number("CLK_ENABLE"):
            raise refusal("a memory with a clocked read port cell", cell.loc)
        return self._build.read(self._arrays[_memory_of(cell)], self._address(cell))

    def _address(self, cell: Cell) -> Node:
        """From the first word. One below it wraps around to far out of range."""
        build, address = self._build, self._nets.value(cell.pins["ADDR"])
        offset = self._declared[_memory_of(cell)]["start_offset"]
        if offset:
            width = max(address.width, 32) + 1
            address = build.resize(address, width, signed=offset < 0)
            return build.binary(Op.SUB, address, build.const(width, offset))
        while address.op is Op.CONCAT and address.args[-1] is build.const(
            address.args[-1].width, 0
        ):
            address = build.concat(address.args[:-1])
        return address if address.width else build.const(1, 0)

    def finish(self) -> Iterator[Memory]:
        changes: defaultdict[tuple[str, str], list[Cell]] = defaultdict(list)
        for cell in self._nets.cells:
            if cell.type in MEMORY_CHANGES:
                changes[_memory_of(cell), cell.type.removesuffix("_v2")].append(cell)
        for number, (name, array) in enumerate(self._arrays.items()):
            ports = sorted(changes[name, "$memwr"], key=lambda cell: cell.number("PORTID"))
            yield Memory(
                user_name(name) or f"table${number}",
                vector(array.width),
                array,
                tuple(write for cell in ports for write in self._writes(cell)),
                self._contents(name, changes[name, "$meminit"]),
                ports[0].loc if ports else None,
            )

    def _writes(self, cell: Cell) -> Iterator[WritePort]:
        nets = self._nets
        if not cell.number("CLK_ENABLE"):
            raise refusal("a memory that is written with no clock", cell.loc)
        self._build.loc = cell.loc
        for enable, low, stop in nets.lanes(cell.pins["EN"]):
            if enable is not self._build.const(1, 0):
                data = nets.value(cell.pins["DATA"][low:stop])
                yield WritePort(nets.level(cell, "CLK"), enable, self._address(cell), data, low)

    def _contents(self, name: str, cells: list[Cell]) -> tuple[int, ...]:
        array, words = self._arrays[name], list[int]()
        for cell in sorted(cells, key=lambda cell: cell.number("PRIORITY")):
            address, data = self._address(cell), cell.pins["DATA"]
            mask = self._nets.value(cell.pins.get("EN", ["1"] * array.width))
            if {address.op, mask.op} != {Op.CONST} or any(bit in self._nets.driver for bit in data):
                raise refusal("a memory whose first contents are not constant", cell.loc)
            for index, low in enumerate(range(0, len(data), array.width), address.attr):
                if index < array.attr:
                    words += [0] * (index + 1 - len(words))
                    word = constant(data[low : low + array.width])
                    words[index] = words[index] & ~mask.attr | word & mask.attr
        return tuple(words)


def _memory_of(cell: Cell) -> str:
    return cell.parameters["MEMID"].removeprefix("\\")
