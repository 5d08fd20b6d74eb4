"""Writes the code of one phase.

Stores go straight into the state. Whatever is read after it has been stored to is read instead
from a copy, which the phase makes at its start.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from hwdsl.ir import Node, Op, ones

from .assembly import Assembly
from .design import Design
from .effects import Effect, Store, Write, members
from .instructions import LINE, SCRATCH, STATE, loose_nodes
from .layout import Slot
from .schedule import Branch, BranchPolicy, Item, Schedule, weight
from .words import Routine


@dataclass(slots=True)
class Definition:
    text: str
    lines: list[str]  # of the function that has it
    ready: int  # the line after which it can be stored
    passed: Slot | None = None  # where other functions find it, in scratch


class PhaseWriter:
    """Serves one phase. `Lowering` describes `largest` and `most_held`."""

    def __init__(self, design: Design, assembly: Assembly, largest: int, most_held: int) -> None:
        self.design, self.assembly, self.code = design, assembly, assembly.code
        self.scratch_size = 0
        self._largest, self._most_held = largest, most_held
        self._values: dict[Node, Definition] = {}
        self._stored: set[Node] = set()
        self._stored_in_order: list[Node] = []
        self._copies: dict[Slot, Slot] = {}
        self._copied_lines: dict[int, int] = {}
        self._buffers: dict[Node, int] = {}  # where each call has its words, in scratch
        self.code.lines.append("")
        self._start = self.code.lines, len(self.code.lines) - 1

    def write(self, effects: Sequence[Effect], policy: BranchPolicy) -> None:
        schedule = Schedule(effects, policy)
        self.code.loose = loose_nodes(schedule.order, schedule.roots)
        targets = [effect.target for effect in effects if isinstance(effect, Store)]
        if len(targets) <= self._most_held:
            for target in targets:
                self._define(target, self._load(target))
        self._add_items(schedule.root.items, schedule.root.weight)
        with self.assembly.inserting(*self._start):
            self.code.copy_to_scratch(self._copies.items())

    def _add_items(self, items: Sequence[Item], total: int) -> None:
        if total <= self._largest:
            for item in items:
                self._add_item(item)
            return
        part: list[Item] = []
        size, share = 0, total / -(-total // self._largest)
        for item in items:
            if weight(item) > self._largest and isinstance(item, Branch):
                self._add_part(part)
                self._add_branch(item)
                part, size = [], 0
                continue
            part.append(item)
            size += weight(item)
            if size >= share:
                self._add_part(part)
                part, size = [], 0
        self._add_part(part)

    def _add_part(self, items: Sequence[Item]) -> None:
        if items:
            code, name = self.code, f"part_{self.code.name()}"
            with self.assembly.function(name):
                for item in items:
                    self._add_item(item)
            self.assembly.call(name, code.arguments)

    def _add_item(self, item: Item) -> None:
        if isinstance(item, Node):
            self._add_node(item)
        elif isinstance(item, Store):
            self._add_store(item)
        elif isinstance(item, Write):
            self._add_write(item)
        else:
            self._add_branch(item)

    def _add_node(self, node: Node) -> None:
        code, bits = self.code, self.code.carrier(node.width)
        if node.op is Op.READ:
            array, address = node.args
            slot = self._slot(array)
            element = code.element(slot, self._index(address))
            self._define(node, code.load_element(element, slot.size, bits))
        elif node.op is not Op.RESULT:
            self._define(node, code.compute(node, [self._get(arg) for arg in node.args]))
        elif isinstance(routine := node.attr, Routine):
            self.assembly.routines.add(routine.symbol)
            self._buffers[node] = start = self._allocate(8 * routine.size, 8)
            for index, arg in enumerate(node.args):
                code.store(SCRATCH, Slot(start + 8 * index, 8), bits, self._get(arg))
            words = code.pointer(SCRATCH, Slot(start, 8))
            self.assembly.call(routine.symbol, f"ptr {words}, i64 {routine.count_argument}")
        else:
            word = Slot(self._buffers[node.args[0]] + 8 * node.attr, 8)
            self._define(node, code.load(SCRATCH, word, bits))

    def _add_store(self, store: Store) -> None:
        code, (target, value) = self.code, store
        code.store(STATE, self._slot(target), code.carrier(value.width), self._get(value))
        for leaf in members(target):
            if leaf not in self._stored:
                self._stored.add(leaf)
                self._stored_in_order.append(leaf)

    def _add_write(self, write: Write) -> None:
        code, array, data = self.code, write.target, write.data
        slot, bits = self._slot(array), code.carrier(array.width)
        index = self._index(write.address)
        for condition in write.guard:
            index = code.select(self._get(condition), 64, index, code.constant(64, array.attr + 1))
        element = code.element(slot, index)
        value = code.cast(self._get(data), code.carrier(data.width), bits)
        if data.width < array.width:
            others = ones(array.width) ^ ones(data.width) << write.low
            kept = code.binary("and", bits, code.load_element(element, slot.size, bits), others)
            value = code.binary("or", bits, kept, code.binary("shl", bits, value, write.low))
        code.store_element(element, slot.size, bits, value)

    def _add_branch(self, branch: Branch) -> None:
        code = self.code
        labels, after = (code.name(), code.name()), code.name()
        self.assembly.branch(self._get(branch.condition), labels[1], labels[0], branch.odds)
        incoming: list[list[tuple[str, str]]] = []
        stored_in_arms: list[Node] = []
        for side in (1, 0):
            arm, mark = branch.arms[side], len(self._stored_in_order)
            self.assembly.start_block(labels[side])
            self._add_items(arm.items, arm.weight)
            values = [self._merging(merge[0], merge[1 + side]) for merge in branch.merges]
            incoming.append([(value, self.assembly.label) for value in values])
            self.assembly.jump(after)
            # What one arm stores, the other still finds as it was.
            stored_in_arms += self._stored_in_order[mark:]
            self._stored.difference_update(self._stored_in_order[mark:])
            del self._stored_in_order[mark:]
        self._stored.update(stored_in_arms)
        self._stored_in_order += dict.fromkeys(stored_in_arms)
        self.assembly.start_block(after)
        merged = [
            (node, self.assembly.phi(self._type(node), one, other))
            for (node, *_), one, other in zip(branch.merges, *incoming, strict=True)
        ]
        for node, value in merged:
            self._define(node, value)

    # Values.

    def _define(self, node: Node, text: str) -> None:
        self._values[node] = Definition(text, self.code.lines, len(self.code.lines) - 1)

    def _get(self, node: Node) -> str:
        code, value = self.code, self._values.get(node)
        if value and value.lines is code.lines:
            return value.text
        if node.op is Op.CONST:
            return code.constant(code.carrier(node.width), node.attr)
        if node.op is not Op.STATE:
            return self._fetch(node)
        if node in self._stored:
            return code.load(SCRATCH, self._copy_of(self._slot(node)), code.carrier(node.width))
        return self._load(node)

    def _fetch(self, node: Node) -> str:
        """A value that was defined earlier; one from another function comes through scratch."""
        code, value, bits = self.code, self._values[node], self.code.carrier(node.width)
        if value.lines is code.lines:
            return value.text
        if not value.passed:
            size = max(1, bits // 8)
            value.passed = Slot(self._allocate(size * self._count(node), size), size)
            with self.assembly.inserting(value.lines, value.ready):
                code.store(SCRATCH, value.passed, bits, value.text)
        return code.load(SCRATCH, value.passed, bits)

    def _merging(self, node: Node, value: Node) -> str:
        """What one arm of a branch gives to a node."""
        return self._get(value)

    def _type(self, node: Node) -> str:
        return self.code.type(self.code.carrier(node.width))

    def _count(self, node: Node) -> int:
        """How many slots a node's value fills."""
        return 1

    def _slot(self, leaf: Node) -> Slot:
        return self.design.slots[leaf]

    def _load(self, leaf: Node) -> str:
        return self.code.load(STATE, self._slot(leaf), self.code.carrier(leaf.width))

    def _index(self, address: Node) -> str:
        return self.code.cast(self._get(address), self.code.carrier(address.width), 64)

    def _copy_of(self, slot: Slot) -> Slot:
        line, place = divmod(slot.offset, LINE)
        if line not in self._copied_lines:
            self._copied_lines[line] = self._allocate(LINE, LINE)
        return self._copies.setdefault(slot, Slot(self._copied_lines[line] + place, slot.size))

    def _allocate(self, size: int, alignment: int) -> int:
        offset = self.scratch_size + -self.scratch_size % alignment
        self.scratch_size = offset + size
        return offset


class SampleWriter(PhaseWriter):
    """Changes no state, and leaves a byte for each of some one-bit nodes in scratch."""

    def write_samples(self, nodes: Sequence[Node]) -> None:
        self._allocate(len(nodes), 1)
        targets = [Node(Op.STATE, 1, attr=index) for index in range(len(nodes))]
        self.write(list(map(Store, targets, nodes)), BranchPolicy())

    def _add_store(self, store: Store) -> None:
        self.code.store(SCRATCH, Slot(store.target.attr, 1), 1, self._get(store.value))
