"""Writes plans as LLVM functions.

Every entry point is `i64 @name(ptr state, ptr scratch, i64 count)`. One that steps takes up to
`count` steps, at least one, and stops after any that logs or oscillates. Each returns the number of
steps taken, with every bit inverted if the log or the oscillation flag needs attention. Scratch
memory carries nothing from one call to the next.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import NamedTuple

from hwdsl.interp.events import SPARE_ROUNDS
from hwdsl.ir import Node, Op, Register, ones

from .design import Design
from .effects import Effect, Store, Write
from .instructions import LINE, SCRATCH, STATE, Instructions, loose_nodes
from .layout import Slot
from .plans import Phase, Plan
from .routines import routine_text
from .schedule import Branch, Item, Policy, Schedule, weight
from .words import Routine


class _Function(NamedTuple):
    name: str
    is_entry: bool
    lines: list[str]
    calls: list[str]


@dataclass(slots=True)
class _Value:
    text: str
    lines: list[str]  # of the function that has it
    ready: int  # the line after which it can be stored
    passed: Slot | None = None  # where other functions find it, in scratch


class Lowering:
    """Collects the functions for any number of entries; `text()` is their LLVM module."""

    # LLVM takes more than linear time in a function's size, so larger regions are cut into parts.
    largest_function = 4000
    # A phase with this few stores reads its registers first, and keeps them in machine registers.
    most_held = 12

    def __init__(
        self, design: Design, code: Instructions | None = None, policy: Policy | None = None
    ) -> None:
        self.design = design
        self.code = code or Instructions()
        self.policy = policy or Policy()
        self.scratch_size = 0  # in bytes, enough for any of the entries
        self._bodies: list[_Function] = []
        self._open: list[_Function] = []
        self._routines: set[str] = set()
        self._label = ""
        self._scratch_used = 0
        self._results: dict[Node, Slot] = {}  # targets that are at the start of scratch
        # The rest describe the phase that is being written.
        self._values: dict[Node, _Value] = {}
        self._stored: set[Node] = set()
        self._stored_in_order: list[Node] = []
        self._copies: dict[Slot, Slot] = {}  # for slots that are read after they are stored
        self._copied_lines: dict[int, int] = {}
        self._buffers: dict[Node, int] = {}

    def text(self) -> str:
        return self._module(self._bodies, "internal")

    def texts(self) -> Iterator[str]:
        """The same as several modules, each of which compiles in well under a second."""
        batch: list[_Function] = []
        for function in self._bodies:
            batch.append(function)
            if function is self._bodies[-1] or sum(len(each.lines) for each in batch) > 10_000:
                yield self._module(batch, "internal" if len(batch) == len(self._bodies) else "")
                batch = []

    def _module(self, functions: Sequence[_Function], linkage: str) -> str:
        parameters = self.code.parameters
        elsewhere = {name for each in functions for name in each.calls}
        elsewhere -= {each.name for each in functions}
        lines = [f"declare void @{name}({parameters}) nounwind" for name in sorted(elsewhere)]
        for each in functions:
            if each.is_entry:
                header = f"i64 @{each.name}({parameters}, i64 %count)"
            else:
                header = f"{linkage} void @{each.name}({parameters})"
            lines += [f"define {header} noinline nounwind {{", *each.lines, "}"]
        lines += (routine_text(symbol, self.code) for symbol in sorted(self._routines))
        return "\n".join([*lines, ""])

    def add_entry(self, name: str, plan: Plan) -> None:
        code = self.code
        with self._function(name, is_entry=True):
            for phase in plan.first:
                self.add_phase(phase)
            taken = "0"
            if plan.each_step is not None:
                with self._loop() as (taken, leave_if):
                    for phase in plan.each_step:
                        self.add_phase(phase)
                    is_last = code.emit(f"icmp uge i64 {taken}, %count")
                    if self._can_interrupt(plan):
                        is_last = code.emit(f"or i1 {is_last}, {self._needs_attention()}")
                    leave_if.append(is_last)
            inverse = code.emit(f"sext i1 {self._needs_attention()} to i64")
            code.lines.append(f"ret i64 {code.emit(f'xor i64 {taken}, {inverse}')}")

    def add_sampler(self, name: str, nodes: Sequence[Node]) -> None:
        """An entry that changes no state, and leaves a byte for each one-bit node in scratch."""
        with self._function(name, is_entry=True):
            self._results = {Node(Op.STATE, 1): Slot(index, 1) for index in range(len(nodes))}
            self._add_effects(list(map(Store, self._results, nodes)))
            self._results = {}
            self.code.lines.append("ret i64 0")

    def add_phase(self, phase: Phase) -> None:
        if not phase.repeats:
            return self._add_effects(phase.effects)
        code, design = self.code, self.design
        limit = SPARE_ROUNDS + sum(isinstance(cell, Register) for cell in design.flat.cells)
        with self._loop() as (rounds, leave_if):
            self._add_effects(phase.effects)
            again = self._load(design.again)
            quiet = code.emit(f"xor i1 {code.any(again)}, true")
            leave_if.append(
                code.emit(f"or i1 {quiet}, {code.emit(f'icmp ugt i64 {rounds}, {limit}')}")
            )
        stuck = code.binary("or", 1, again, self._load(design.oscillating))
        code.store(STATE, design.slots[design.oscillating], 1, stuck)

    # Control flow.

    @contextmanager
    def _function(self, name: str, is_entry: bool = False) -> Iterator[None]:
        outer = self.code.lines, self._label
        function = _Function(name, is_entry, [], [])
        if self._open:
            self._open[-1].calls.append(name)
        self._bodies.append(function)
        self._open.append(function)
        self.code.lines = function.lines
        self._start_block(self.code.name())
        yield
        self._open.pop()
        self.code.lines, self._label = outer

    def _start_block(self, label: str) -> None:
        self.code.lines.append(f"{label}:")
        self._label = label

    @contextmanager
    def _loop(self) -> Iterator[tuple[str, list[str]]]:
        """Gives the number of this pass, from 1, and a list for the i1 that ends the loop."""
        code, before = self.code, self._label
        top, after, earlier = code.name(), code.name(), code.name()
        code.lines.append(f"br label %{top}")
        self._start_block(top)
        position = len(code.lines)
        code.lines.append("")
        passes, leave_if = code.emit(f"add i64 %{earlier}, 1"), list[str]()
        yield passes, leave_if
        code.lines[position] = f"%{earlier} = phi i64 [0, %{before}], [{passes}, %{self._label}]"
        code.lines.append(f"br i1 {leave_if[0]}, label %{after}, label %{top}")
        self._start_block(after)

    def _can_interrupt(self, plan: Plan) -> bool:
        phases = (*plan.first, *(plan.each_step or ()))
        return bool(self.design.notices) or any(phase.repeats for phase in phases)

    def _needs_attention(self) -> str:
        code, design = self.code, self.design
        logged = code.binary("icmp ne", code.carrier(32), self._load(design.log_length), 0)
        return code.any(code.binary("or", 1, logged, self._load(design.oscillating)))

    # One phase.

    def _add_effects(self, effects: Sequence[Effect]) -> None:
        code, schedule = self.code, Schedule(effects, self.policy)
        code.loose = loose_nodes(schedule.order, schedule.roots)
        self._values, self._copies, self._copied_lines = {}, {}, {}
        self._stored, self._stored_in_order, self._scratch_used = set(), [], 0
        self._allocate(len(self._results), 1)
        targets = [effect.target for effect in effects if isinstance(effect, Store)]
        if len(targets) <= self.most_held and not self._results:
            for target in targets:
                self._define(target, self._load(target))
        start = len(code.lines)
        code.lines.append("")
        self._add_items(schedule.root.items, schedule.root.weight)
        with self._inserting(code.lines, start):
            code.copy_to_scratch(self._copies.items())

    def _add_items(self, items: Sequence[Item], total: int) -> None:
        if total <= self.largest_function:
            for item in items:
                self._add_item(item)
            return
        part: list[Item] = []
        size, share = 0, total / -(-total // self.largest_function)
        for item in items:
            if weight(item) > self.largest_function and isinstance(item, Branch):
                self._add_part(part)
                self._add_branch(item, apart=True)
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
            with self._function(name):
                for item in items:
                    self._add_item(item)
                code.lines.append("ret void")
            code.lines.append(f"call void @{name}({code.arguments})")

    def _add_item(self, item: Item) -> None:
        code = self.code
        if isinstance(item, Node):
            self._add_node(item)
        elif isinstance(item, Store) and item.target in self._results:
            code.store(SCRATCH, self._results[item.target], 1, self._get(item.value))
        elif isinstance(item, Store):
            target, value = item
            code.store(
                STATE, self.design.slots[target], code.carrier(value.width), self._get(value)
            )
            if target not in self._stored:
                self._stored.add(target)
                self._stored_in_order.append(target)
        elif isinstance(item, Write):
            self._add_write(item)
        else:
            self._add_branch(item)

    def _add_node(self, node: Node) -> None:
        code, bits = self.code, self.code.carrier(node.width)
        if node.op is Op.READ:
            array, address = node.args
            slot = self.design.slots[array]
            element = code.element(slot, self._index(address))
            self._define(node, code.load_element(element, slot.size, bits))
        elif node.op is not Op.RESULT:
            self._define(node, code.compute(node, [self._get(arg) for arg in node.args]))
        elif isinstance(routine := node.attr, Routine):
            self._routines.add(routine.symbol)
            self._buffers[node] = start = self._allocate(8 * routine.size, 8)
            for index, arg in enumerate(node.args):
                code.store(SCRATCH, Slot(start + 8 * index, 8), bits, self._get(arg))
            words = code.pointer(SCRATCH, Slot(start, 8))
            count = routine.count_argument
            code.lines.append(f"call void @{routine.symbol}(ptr {words}, i64 {count})")
        else:
            word = Slot(self._buffers[node.args[0]] + 8 * node.attr, 8)
            self._define(node, code.load(SCRATCH, word, bits))

    def _add_write(self, write: Write) -> None:
        code, array, data = self.code, write.target, write.data
        slot, bits = self.design.slots[array], code.carrier(array.width)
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

    def _add_branch(self, branch: Branch, apart: bool = False) -> None:
        code = self.code
        labels, after = (code.name(), code.name()), code.name()
        jump = f"br i1 {self._get(branch.condition)}, label %{labels[1]}, label %{labels[0]}"
        if branch.odds is not None:
            taken = 1 + round(2000 * branch.odds)
            jump += f', !prof !{{!"branch_weights", i32 {taken}, i32 {2002 - taken}}}'
        code.lines.append(jump)
        incoming: list[list[str]] = []
        stored_in_arms: list[Node] = []
        for side in (1, 0):
            arm, mark = branch.arms[side], len(self._stored_in_order)
            self._start_block(labels[side])
            self._add_items(arm.items, arm.weight)
            values = [self._get(merge[1 + side]) for merge in branch.merges]
            incoming.append([f"[{value}, %{self._label}]" for value in values])
            code.lines.append(f"br label %{after}")
            # What one arm stores, the other still finds as it was.
            stored_in_arms += self._stored_in_order[mark:]
            self._stored.difference_update(self._stored_in_order[mark:])
            del self._stored_in_order[mark:]
        self._stored.update(stored_in_arms)
        self._stored_in_order += dict.fromkeys(stored_in_arms)
        self._start_block(after)
        merged = [
            (node, code.emit(f"phi {code.type(code.carrier(node.width))} {one}, {other}"))
            for (node, *_), one, other in zip(branch.merges, *incoming, strict=True)
        ]
        for node, value in merged:
            self._define(node, value)

    # Values.

    def _define(self, node: Node, text: str) -> None:
        self._values[node] = _Value(text, self.code.lines, len(self.code.lines) - 1)

    def _get(self, node: Node) -> str:
        code, value = self.code, self._values.get(node)
        if value and value.lines is code.lines:
            return value.text
        bits = code.carrier(node.width)
        if node.op is Op.CONST:
            return code.constant(bits, node.attr)
        if node.op is Op.STATE:
            if node in self._stored:
                return code.load(SCRATCH, self._copy_of(self.design.slots[node]), bits)
            return self._load(node)
        assert value
        if not value.passed:
            size = max(1, bits // 8)
            value.passed = Slot(self._allocate(size, size), size)
            with self._inserting(value.lines, value.ready):
                code.store(SCRATCH, value.passed, bits, value.text)
        return code.load(SCRATCH, value.passed, bits)

    def _load(self, leaf: Node) -> str:
        return self.code.load(STATE, self.design.slots[leaf], self.code.carrier(leaf.width))

    def _index(self, address: Node) -> str:
        return self.code.cast(self._get(address), self.code.carrier(address.width), 64)

    def _copy_of(self, slot: Slot) -> Slot:
        line, place = divmod(slot.offset, LINE)
        if line not in self._copied_lines:
            self._copied_lines[line] = self._allocate(LINE, LINE)
        return self._copies.setdefault(slot, Slot(self._copied_lines[line] + place, slot.size))

    def _allocate(self, size: int, alignment: int) -> int:
        offset = self._scratch_used + -self._scratch_used % alignment
        self._scratch_used = offset + size
        self.scratch_size = max(self.scratch_size, self._scratch_used)
        return offset

    @contextmanager
    def _inserting(self, lines: list[str], position: int) -> Iterator[None]:
        """Puts what is emitted in the block after one line of any function."""
        current, self.code.lines = self.code.lines, [lines[position]]
        yield
        lines[position] = "\n".join(self.code.lines)
        self.code.lines = current
