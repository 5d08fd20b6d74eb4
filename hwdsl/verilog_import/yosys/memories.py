"""Yosys's memories as IR."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from hwdsl.ir import Memory, Node, Op, WritePort, ones

from ..errors import refusal
from .nets import Nets, YosysCell, constant, user_name
from .process import JsonModule
from .state import net_shape

MEMORY_READS = frozenset({"$memrd", "$memrd_v2"})
MEMORY_CHANGES = frozenset({"$memwr_v2", "$meminit", "$meminit_v2"})


class Memories:
    def __init__(self, nets: Nets, netlist: JsonModule) -> None:
        self._nets, self._build = nets, nets.build
        self._declared = netlist.get("memories", {})
        self._arrays = {
            name: nets.build.source(Op.ARRAY, memory["width"], memory["size"])
            for name, memory in self._declared.items()
        }
        self._changes: defaultdict[tuple[str, str], list[YosysCell]] = defaultdict(list)
        for cell in nets.cells:
            if cell.type in MEMORY_CHANGES:
                self._changes[_memory_of(cell), cell.type.removesuffix("_v2")].append(cell)
        self._names = {
            name: user_name(name) or f"table${number}" for number, name in enumerate(self._arrays)
        }
        self._inits: dict[str, tuple[int, ...]] = {}
        self._gaps: dict[str, tuple[Memory, Memory]] = {}
        self._set_bits: dict[str, Memory] = {}
        for name in self._arrays:
            self._inits[name], known = self._contents(name)
            if nets.unknowns.is_for_proof:
                self._note_unset_words(name, known)
            elif nets.unknowns.are_kept:
                self._note_set_bits(name, known)

    def _note_set_bits(self, name: str, known: tuple[int, ...]) -> None:
        """`Unknowns` sees only a RAM's words past its `init`. A second memory tracks other gaps."""
        array = self._arrays[name]
        whole = ones(array.width)
        if self._changes[name, "$memwr"]:
            known += (whole,) * (array.attr - len(known))
        if known.count(whole) < array.attr:
            mask, label = self._build.source(Op.ARRAY, array.width, array.attr), self._names[name]
            self._set_bits[name] = Memory(f"{label}$set", net_shape(array.width), mask, init=known)

    def _note_unset_words(self, name: str, known: tuple[int, ...]) -> None:
        """A proof takes a memory to be all set or all unset, so one with gaps gains two ROMs.

        One is all unset, and the other has the bits that are set. Each word is stored XOR its gaps.
        """
        array, label = self._arrays[name], self._names[name]
        whole = ones(array.width)
        if known.count(whole) == array.attr:
            return
        if any(known):
            unset, mask = (self._build.source(Op.ARRAY, array.width, array.attr) for _ in range(2))
            self._gaps[name] = (
                Memory(f"{label}$unset", net_shape(array.width), unset),
                Memory(f"{label}$set", net_shape(array.width), mask, init=known),
            )
            label += "$unset"
        self._nets.unknowns.leave_unset(label, whole)

    def _through_gaps(self, cell: YosysCell, data: Node, low: int = 0) -> Node:
        """Turns bits of a word into what is stored for them, and back."""
        if _memory_of(cell) not in self._gaps:
            return data
        build, address = self._build, self._address(cell)
        unset, known = (build.read(rom.array, address) for rom in self._gaps[_memory_of(cell)])
        gaps = build.and_(unset, build.not_(known))
        return build.binary(Op.XOR, data, build.slice(gaps, low, data.width))

    def read(self, cell: YosysCell) -> Node:
        if cell.number("CLK_ENABLE"):
            raise refusal("a memory with a clocked read port cell", cell.loc)
        build, array, address = self._build, self._arrays[_memory_of(cell)], self._address(cell)
        word = self._through_gaps(cell, build.read(array, address))
        if mask := self._set_bits.get(_memory_of(cell)):
            word = self._nets.unknowns.where(build.not_(build.read(mask.array, address)), word)
        if array.attr >> address.width:
            return word
        inside = build.binary(Op.ULT, address, build.const(address.width, array.attr))
        return self._nets.unknowns.where(build.not_(inside), word)

    def _address(self, cell: YosysCell) -> Node:
        """From the first word. One below it wraps around to far out of range."""
        build, address = self._build, self._nets.value(cell.pins["ADDR"])
        offset = self._declared[_memory_of(cell)]["start_offset"]
        if offset:
            width = max(address.width, 32) + 1
            address = build.resize(address, width, signed=offset < 0)
            return build.binary(Op.SUB, address, build.const(width, offset))
        while address.op is Op.CONCAT and (top := address.args[-1]) is build.const(top.width, 0):
            address = build.concat(address.args[:-1])
        return address if address.width else build.const(1, 0)

    def finish(self) -> Iterator[Memory]:
        for name, array in self._arrays.items():
            ports = sorted(self._changes[name, "$memwr"], key=lambda cell: cell.number("PORTID"))
            writes = tuple(write for cell in ports for write in self._writes(cell))
            shape, loc = net_shape(array.width), ports[0].loc if ports else None
            yield Memory(self._names[name], shape, array, writes, self._inits[name], loc)
            yield from self._gaps.get(name, ())
            if name in self._set_bits:
                marks = (replace(w, data=self._build.const(w.data.width, -1)) for w in writes)
                yield replace(self._set_bits[name], writes=tuple(marks))

    def _writes(self, cell: YosysCell) -> Iterator[WritePort]:
        nets = self._nets
        if not cell.number("CLK_ENABLE"):
            raise refusal("a memory that is written with no clock", cell.loc)
        self._build.loc = cell.loc
        for enable, low, stop in nets.lanes(cell.pins["EN"]):
            if enable is not self._build.const(1, 0):
                data = self._through_gaps(cell, nets.value(cell.pins["DATA"][low:stop]), low)
                yield WritePort(nets.level(cell, "CLK"), enable, self._address(cell), data, low)

    def _contents(self, name: str) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The first words, and the bits of each that have an initial value."""
        array, words, known = self._arrays[name], list[int](), list[int]()
        cells = self._changes[name, "$meminit"]
        for cell in sorted(cells, key=lambda cell: cell.number("PRIORITY")):
            address, data = self._address(cell), cell.pins["DATA"]
            mask = self._nets.value(cell.pins.get("EN", ["1"] * array.width))
            if {address.op, mask.op} != {Op.CONST} or any(bit in self._nets.driver for bit in data):
                raise refusal("a memory whose first contents are not constant", cell.loc)
            for index, low in enumerate(range(0, len(data), array.width), address.attr):
                if index < array.attr:
                    bits = data[low : low + array.width]
                    is_set = ["1" if bit in ("0", "1") else "0" for bit in bits]
                    for values, word in (words, constant(bits)), (known, constant(is_set)):
                        values.extend([0] * (index + 1 - len(values)))
                        values[index] = values[index] & ~mask.attr | word & mask.attr
        return tuple(words), tuple(known)


def _memory_of(cell: YosysCell) -> str:
    return cell.parameters["MEMID"].removeprefix("\\")
