"""Yosys's flip-flops and latches as IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from hwdsl.ir import Kind, Node, Op, Register, Scalar

from .nets import Nets, YosysCell, constant
from .process import JsonModule, NetBit

FLIP_FLOPS = frozenset({"$dff", "$dffe", "$adff", "$aldff", "$aldffe"})


def net_shape(width: int, signed: bool = False) -> Scalar:
    return Scalar(width, Kind.SINT if signed else Kind.BIT if width == 1 else Kind.BITS)


class StorageCells:
    """Flip-flops and latches. `declare` comes before any use of a flip-flop, `connect` after."""

    def __init__(self, nets: Nets, netlist: JsonModule) -> None:
        self._nets, self._build = nets, nets.build
        self._starts_at: dict[NetBit, str] = {}
        for net in netlist["netnames"].values():
            init = zip(net["bits"], reversed(net["attributes"].get("init", "")), strict=False)
            self._starts_at.update((bit, value) for bit, value in init if value in "01")
        self._holders: defaultdict[NetBit, list[tuple[str, int]]] = defaultdict(list)
        for name, bits in nets.names.items():
            for index, bit in enumerate(bits):
                self._holders[bit].append((name, index))
        self._taken: set[str] = set()
        self._states: dict[YosysCell, tuple[Node, Node]] = {}

    def declare(self, cell: YosysCell) -> None:
        state = output = self._build.source(Op.STATE, cell.width("Q"))
        if not self._has_plain_reset(cell):
            output = self._build.source(Op.WIRE, state.width)
        self._states[cell] = state, output
        self._nets.define(cell, output)

    def _has_plain_reset(self, cell: YosysCell) -> bool:
        constants = ("0", "1") if self._nets.unknowns.are_kept else ("0", "1", "x")
        return all(bit in constants for bit in cell.pins.get("AD", ()))

    def connect(self, cell: YosysCell) -> Iterator[Register]:
        nets, build = self._nets, self._build
        state, output = self._states[cell]
        name = self._name(cell)
        clocked = name if output is state else f"{name}$clocked"
        nets.unknowns.leave_unset(clocked, self._unset(cell.output))
        data, clock = nets.value(cell.pins["D"]), nets.level(cell, "CLK")
        init, shape = self._init(cell.output), net_shape(state.width)
        enable = nets.level(cell, "EN") if "EN" in cell.pins else None
        register = Register(clocked, shape, state, data, clock, init, enable, loc=cell.loc)
        if output is not state:
            yield from self._with_load(cell, name, register, output)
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

    def _with_load(
        self, cell: YosysCell, name: str, register: Register, output: Node
    ) -> Iterator[Register]:
        """A latch keeps the value that was loaded, and a flag says that no edge has come since.

        Bits that the active branch does not assign keep their value, also at a clock edge.
        """
        nets, build = self._nets, self._build
        active = nets.level(cell, "ALOAD")
        low, high = build.const(1, 0), build.const(1, 1)
        register = replace(register, enable=build.and_(register.enable or high, build.not_(active)))
        yield register
        loads = map(nets.without_hold, cell.pins["AD"], cell.output)
        parts: list[Node] = []
        start = 0
        for changes, run in groupby(loads, key=lambda each: each[0]):
            load, value = build.and_(active, changes), build.concat([bit for _, bit in run])
            loaded = build.source(Op.STATE, 1)
            flag = replace(register, name=f"{name}$loaded{start}", shape=net_shape(1), state=loaded)
            yield replace(flag, next=low, init=low, reset=load, reset_value=high, async_reset=True)
            kept = build.make(Op.LATCH, value.width, (load, value))
            parts.append(build.mux(loaded, kept, build.slice(register.state, start, value.width)))
            start += value.width
        nets.forward[output] = build.concat(parts)

    def latch(self, cell: YosysCell) -> Node:
        """An IR latch starts at 0, so bits that start at 1 are kept inverted."""
        nets, build, init = self._nets, self._build, self._init(cell.output)
        enable = nets.single_bit(cell.pins["EN"][0])
        enable = enable if cell.number("EN_POLARITY") else build.not_(enable)
        data = build.binary(Op.XOR, nets.value(cell.pins["D"]), init)
        path = None
        if nets.unknowns.are_kept:
            path = nets.unknowns.leave_unset(self._name(cell), self._unset(cell.output))
        latch = build.make(Op.LATCH, data.width, (enable, data), (path, 0) if path else None)
        return build.binary(Op.XOR, latch, init)

    def _init(self, bits: list[NetBit]) -> Node:
        return self._build.const(len(bits), constant([self._starts_at.get(b, "x") for b in bits]))

    def _unset(self, bits: list[NetBit]) -> int:
        return constant(["0" if bit in self._starts_at else "1" for bit in bits])

    def _name(self, cell: YosysCell) -> str:
        """The name of the `reg`, with the first bit of this cell if it holds only a part."""
        holders = self._holders.get(cell.output[0], [("register", 0)])
        name, low = max(holders, key=lambda each: (each[0] in cell.name, len(each[0])))
        name = candidate = name if self._nets.names.get(name) == cell.output else f"{name}${low}"
        while candidate in self._taken:
            candidate = f"{name}${len(self._taken)}"
        self._taken.add(candidate)
        return candidate


def merged_latches(nets: Nets) -> list[YosysCell]:
    """Yosys makes a latch for each bit; neighbours with one enable become a word again."""
    position = {bit: (name, i) for name, bits in nets.names.items() for i, bit in enumerate(bits)}
    merged: list[YosysCell] = []
    last = None
    latches = [cell for cell in nets.cells if cell.type == "$dlatch"]
    for cell in sorted(latches, key=lambda cell: position.get(cell.output[0], ("", 0))):
        name, index = position.get(cell.output[0], ("", 0))
        control = (nets.single_bit(cell.pins["EN"][0]), cell.number("EN_POLARITY"))
        if name and last == (name, index, control):
            word = merged[-1]
            places = enumerate(cell.output, word.width("Q"))
            nets.driver.update((bit, (word, place)) for place, bit in places)
            word.pins["Q"] += cell.pins["Q"]
            word.pins["D"] += cell.pins["D"]
        else:
            merged.append(cell)
        last = (name, index + cell.width("Q"), control)
    return merged
