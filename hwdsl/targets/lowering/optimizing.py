"""The optimising lowering for one copy: with branches, and with SLP vectors."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from hwdsl.ir import Node, Op

from .design import Design
from .effects import Pack, Store, Write, members
from .functions import Lowering
from .instructions import STATE, Instructions
from .layout import Slot
from .phases import Definition, PhaseWriter
from .profile import Profile
from .schedule import BranchPolicy, Item


class _PackInstructions(Instructions):
    """Its `vector` is set for each Pack, and `starts` for each that stands for memories."""

    starts: Sequence[int] = ()

    def constants(self, bits: int, values: Sequence[int]) -> str:
        return f"<{', '.join(f'i{bits} {value}' for value in values)}>"

    def insert(self, bits: int, vector: str, value: str, lane: int) -> str:
        return self.emit(f"insertelement {self.type(bits)} {vector}, i{bits} {value}, i32 {lane}")

    def splat(self, bits: int, value: str) -> str:
        first, kind = self.insert(bits, "poison", value, 0), self.type(bits)
        lanes = f"{self.type(32)} zeroinitializer"
        return self.emit(f"shufflevector {kind} {first}, {kind} poison, {lanes}")

    def element(self, array: Slot, index: str) -> str:
        if not self.vector:
            return super().element(array, index)
        offsets = self.binary("mul", 64, index, array.stride)
        offsets = self.binary("add", 64, offsets, self.constants(64, self.starts))
        return self.emit(f"getelementptr i8, ptr {STATE}, {self.type(64)} {offsets}")

    def load_element(self, element: str, size: int, bits: int) -> str:
        if not self.vector:
            return super().load_element(element, size, bits)
        return self.cast(self.gather(element, size, 8 * size, "poison"), 8 * size, bits)


class _PackWriter(PhaseWriter):
    code: _PackInstructions

    @contextmanager
    def _like(self, node: Node) -> Iterator[None]:
        """In the block, values have as many elements as this node's."""
        before = self.code.vector
        self.code.vector = len(node.lanes) if isinstance(node, Pack) else 0
        yield
        self.code.vector = before

    def _add_item(self, item: Item) -> None:
        node = item.target if isinstance(item, Store | Write) else item
        if not isinstance(node, Pack):
            return super()._add_item(item)
        array = node.args[0] if node.op is Op.READ else node
        if array.op is Op.ARRAY:
            self.code.starts = [self._slot(each).offset for each in members(array)]
        with self._like(node):
            super()._add_item(item)

    def _add_node(self, node: Node) -> None:
        if node.op is not Op.WIRE:
            return super()._add_node(node)
        vector, bits = self._get(node.args[0]), self.code.carrier(node.width)
        for lane, arg in zip(node.attr, node.args[1:], strict=True):
            with self._like(arg):
                value = self._get(arg)
            vector = self.code.insert(bits, vector, value, lane)
        self._define(node, vector)

    def _add_write(self, write: Write) -> None:
        """A scatter is slow, so one that no lane wants is skipped."""
        if not (self.code.vector and write.guard):
            return super()._add_write(write)
        code, (wanted, *others) = self.code, map(self._get, write.guard)
        for other in others:
            wanted = code.binary("and", 1, wanted, other)
        with self.assembly.only_if(code.any(wanted)):
            super()._add_write(write)

    def _get(self, node: Node) -> str:
        code, bits = self.code, self.code.carrier(node.width)
        if not code.vector or node.op is Op.CONST:
            return super()._get(node)
        if not isinstance(node, Pack):
            with self._like(node):
                value = super()._get(node)
            return code.splat(bits, value)
        if node.op is Op.INPUT:
            return code.constants(bits, node.attr)
        if node.op is Op.STATE and not self._stored.isdisjoint(members(node)):
            if node not in self._values:
                with self.assembly.inserting(*self._start):
                    text = self._load(node)
                self._values[node] = Definition(text, *self._start)
            return self._fetch(node)
        return super()._get(node)

    def _merging(self, node: Node, value: Node) -> str:
        with self._like(node):
            return self._get(value)

    def _type(self, node: Node) -> str:
        with self._like(node):
            return super()._type(node)

    def _count(self, node: Node) -> int:
        return len(node.lanes) if isinstance(node, Pack) else 1

    def _slot(self, leaf: Node) -> Slot:
        if not isinstance(leaf, Pack):
            return super()._slot(leaf)
        lane, member = next((lane, each) for lane, each in enumerate(leaf.lanes) if each)
        slot = super()._slot(member)
        return slot._replace(offset=slot.offset - lane * slot.size)

    def _load(self, leaf: Node) -> str:
        with self._like(leaf):
            return super()._load(leaf)


class OptimizingLowering(Lowering):
    """Takes plans that are `vectorized`. Its code may load up to 128 bytes past the state's end."""

    writer = _PackWriter

    def __init__(self, design: Design, policy: BranchPolicy | None = None) -> None:
        super().__init__(design, _PackInstructions(), policy or Profile(design.usual))
