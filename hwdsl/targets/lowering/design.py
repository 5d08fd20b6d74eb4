"""A flat module made ready for code: its logic as words, and a slot for everything it remembers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

from hwdsl.ir import (
    Assertion,
    Direction,
    Display,
    Instance,
    Location,
    Memory,
    Module,
    Node,
    Op,
    Register,
    components,
)
from hwdsl.ir.clocking import Clocking, clock_inputs, idle_level, next_value
from hwdsl.ir.errors import LimitError, UnsupportedError
from hwdsl.ir.shape import RESET_KINDS

from .effects import Store, Write
from .instance_groups import instance_groups
from .layout import WORD, Field, Layout, LogFormat, Slot, value_size, word_widths
from .words import Splitter, Words

MOST_STATE_BYTES = 1 << 35
# The log has room for every report to be made this often in one step.
_REPEATS_IN_LOG = 8


class LogWriter(NamedTuple):
    """An assertion or a display: when `condition` is 1, `words` go into the log."""

    clock: Node | None
    condition: Node
    words: Words


class Design:
    """Inputs, registers and latches alike are STATE nodes here, each with its place in `slots`.

    A *trigger* is a clock or an asynchronous reset: a node whose rising edge has effects. A reset
    can count as one, because nothing else changes its register for as long as it stays high.
    """

    def __init__(self, flat: Module, splitter: Splitter | None = None) -> None:
        self.flat, self.clocking, self.clock_inputs = flat, Clocking(flat), clock_inputs(flat)
        self.splitter = splitter = splitter or Splitter()
        self.build = splitter.build
        self.slots: dict[Node, Slot] = {}
        self.inputs: dict[str, Words] = {}
        self.outputs: list[Store] = []
        self.wires: list[Store] = []
        self.latches: list[Store] = []
        self.clocked: dict[Node, list[Store]] = defaultdict(list)
        self.reset: dict[Node, list[Store]] = defaultdict(list)
        self.writes: list[tuple[Node, Write]] = []  # each with its clock, in the order of the ports
        self.targets: dict[Node, list[Node]] = defaultdict(list)  # what each trigger changes
        self.log_writers: list[LogWriter] = []
        self.instance_groups: list[
            list[Node]
        ] = []  # leaves that are alike; registers lie side by side
        self.usual: dict[Node, int] = {}  # what some conditions are taken to be nearly always
        self._size = 0
        self._image: list[tuple[int, int, bytes]] = []
        self._fields: dict[Node, Field] = {}  # for the module's nodes that have one
        self._reports: list[LogFormat] = []

        self.check_instances()
        self._input_fields = self._place_inputs()
        self._output_fields = {
            port.name: self._allocate(port.width, whole_words=True)
            for port in flat.ports
            if port.width and port.direction is Direction.OUTPUT
        }
        self.sampling, self.oscillating, self.again = (self._flag() for _ in range(3))
        self._place_state()
        for node in flat.nodes:
            self._add_node(node)
        for cell in flat.cells:
            match cell:
                case Register():
                    self._add_register(cell)
                case Memory():
                    self._add_memory(cell)
                case Assertion() | Display():
                    self._add_log_writer(cell)
        for name, field in self._output_fields.items():
            self.outputs += self._stores(field, flat.outputs[name])
        clocks = (writer.clock for writer in self.log_writers if writer.clock)
        # Each trigger's value in the delta cycle before.
        self.levels = {trigger: self._flag() for trigger in dict.fromkeys([*self.targets, *clocks])}
        height = _REPEATS_IN_LOG * sum(len(writer.words) for writer in self.log_writers) + 1
        self._log = self._allocate(WORD, height=height)
        (self.log,) = self._leaves(self._log)
        (self.log_length,) = self._leaves(self._allocate(32))
        self._first_wire = self._size
        self._signals = {
            name: tuple(map(self._signal_field, signal.nodes))
            for name, signal in flat.signals.items()
        }

    @cached_property
    def layout(self) -> Layout:
        def field(leaf: Node) -> Field:
            return Field(*self.slots[leaf][:2], leaf.width)

        def named(kind: type[Register | Memory]) -> dict[str, Field]:
            cells = (cell for cell in self.flat.cells if isinstance(cell, kind))
            return {cell.name: self._fields[cell.results()[0]] for cell in cells}

        return Layout(
            size=self._size,
            image=tuple(self._image),
            inputs=self._input_fields,
            outputs=self._output_fields,
            clocks=self.clock_inputs,
            registers=named(Register),
            memories=named(Memory),
            signals=self._signals,
            wires=self._first_wire,
            sampling=field(self.sampling),
            oscillating=field(self.oscillating),
            suspects=self._suspects(),
            log=self._log,
            log_length=field(self.log_length),
            reports=tuple(self._reports),
            work=len(self.build.nodes) + self.splitter.call_work,
        )

    def check_instances(self) -> None:
        for cell in self.flat.cells:
            if isinstance(cell, Instance):
                raise UnsupportedError(
                    f"cannot simulate {cell.name}: its module {cell.module.name} has no body",
                    "Give it Verilog sources, or use a circuit in its place.",
                    [cell.loc],
                )

    def _allocate(self, width: int, height: int = 0, whole_words: bool = False) -> Field:
        size = 8 * len(word_widths(width)) if whole_words else value_size(width)
        offset = self._size + -self._size % min(size, 8)
        self._size = offset + size * (height + 2 if height else 1)
        return Field(offset, size, width, height)

    def _leaves(self, field: Field) -> Words:
        op, attr = (Op.ARRAY, field.height) if field.height else (Op.STATE, None)
        leaves = [self.build.source(op, width, attr) for width in word_widths(field.width)]
        self.slots.update(zip(leaves, field.slots(), strict=True))
        return leaves

    def _flag(self) -> Node:
        return self._leaves(self._allocate(1))[0]

    def _place(self, node: Node, height: int = 0) -> Field:
        self._fields[node] = field = self._allocate(node.width, height)
        self.splitter.words[node] = self._leaves(field)
        return field

    def _fill(self, field: Field, values: Iterable[int]) -> None:
        data = b"".join(value.to_bytes(field.size, "little") for value in values)
        if any(data):
            self._image.append((field.offset, min(field.size, 8), data))

    def _place_inputs(self) -> dict[str, Field]:
        fields = {}
        for port in self.flat.ports:
            if port.width and port.direction is not Direction.OUTPUT:
                fields[port.name] = field = self._allocate(port.width, whole_words=True)
                self.inputs[port.name] = self._leaves(field)
                rest = idle_level(port)
                self._fill(field, [rest])
                if port.shape.kind in RESET_KINDS:
                    self.usual[self.inputs[port.name][0]] = rest
        return fields

    def _place_state(self) -> None:
        registers = [cell for cell in self.flat.cells if isinstance(cell, Register)]
        for group in sorted(instance_groups(registers), key=lambda each: -each[0].state.width):
            if len(group) >= 16:
                self._size += -self._size % 64
            for register in group:
                self._fill(self._place(register.state), [register.init.attr])
            if group[0].state.width <= WORD:
                self.instance_groups.append([self.splitter.words[each.state][0] for each in group])
        for cell in self.flat.cells:
            if isinstance(cell, Memory):
                self._fill(self._place(cell.array, cell.height), cell.init)
                if self._size > MOST_STATE_BYTES:
                    raise LimitError(
                        f"with the memory {cell.name}, the design's state takes {self._size:,} "
                        f"bytes; the native simulator holds {MOST_STATE_BYTES:,}",
                        "Make the memory smaller.",
                        [cell.loc],
                    )
        for memories in instance_groups(
            cell for cell in self.flat.cells if isinstance(cell, Memory)
        ):
            words = (self.splitter.words[each.array] for each in memories)
            self.instance_groups += map(list, zip(*words, strict=True))

    def _add_node(self, node: Node) -> None:
        words = self.splitter.words
        if node.op is Op.INPUT:
            words[node] = self.inputs[node.attr]
            self._fields[node] = self._input_fields[node.attr]
        elif node.op is Op.LATCH:
            enable, data = (words[arg] for arg in node.args)
            held = self._leaves(self._allocate(node.width))
            words[node] = self.splitter.mux(node, enable, data, held)
            self.latches += map(Store, held, words[node])
        elif node not in words:
            self.splitter.add_node(node)

    def _bit(self, node: Node) -> Node:
        return self.splitter.words[node][0]

    def _stores(self, field: Field, node: Node) -> list[Store]:
        return list(map(Store, self._leaves(field), self.splitter.words[node]))

    def _add_store(self, table: dict[Node, list[Store]], trigger: Node, store: Store) -> None:
        table[self._bit(trigger)].append(store)
        self.targets[self._bit(trigger)].append(store.target)

    def _add_register(self, register: Register) -> None:
        def mux(select: Node, if_one: Node, if_zero: Node) -> Node:
            return self.build.mux(self._bit(select), if_one, if_zero)

        for index, state in enumerate(self.splitter.words[register.state]):
            word = partial(self._word, index)
            if register.async_reset and register.reset and register.reset_value:
                reset = Store(state, word(register.reset_value))
                self._add_store(self.reset, register.reset, reset)
            value = next_value(register, mux, word)
            self._add_store(self.clocked, register.clock, Store(state, value))

    def _word(self, index: int, node: Node) -> Node:
        return self.splitter.words[node][index]

    def _add_memory(self, memory: Memory) -> None:
        splitter, words = self.splitter, self.splitter.words
        for port in memory.writes:
            address, stop = words[port.address], port.low + port.data.width
            guard = (self._bit(port.enable), splitter.below(address, memory.height))
            index = self.build.resize(address[0], min(address[0].width, memory.height.bit_length()))
            for word in range(port.low // WORD, -(-stop // WORD)):
                low, high = max(port.low, word * WORD), min(stop, (word + 1) * WORD)
                data = splitter.bits(words[port.data], low - port.low, high - low)
                write = Write(words[memory.array][word], guard, index, data, low % WORD)
                self.targets[self._bit(port.clock)].append(write.target)
                self.writes.append((self._bit(port.clock), write))

    def _add_log_writer(self, cell: Assertion | Display) -> None:
        logged = [self.build.const(WORD, len(self._reports))]
        if isinstance(cell, Assertion):
            condition = self.build.not_(self._bit(cell.holds))
            report = LogFormat(True, (cell.message,), (), (), cell.name, *_place(cell.loc))
        else:
            condition = self._bit(cell.enable)
            widths = tuple(value.width for value in cell.values)
            report = LogFormat(
                False, cell.texts, cell.formats, widths, cell.name, *_place(cell.loc)
            )
            words = (word for value in cell.values for word in self.splitter.words[value])
            logged += (self.build.resize(word, WORD) for word in words)
        self._reports.append(report)
        self.log_writers.append(LogWriter(cell.clock and self._bit(cell.clock), condition, logged))

    def _signal_field(self, node: Node) -> Field:
        if not node.width:
            return Field(0, 0, 0)
        if node not in self._fields:
            self._fields[node] = field = self._allocate(node.width)
            self.wires += self._stores(field, node)
        return self._fields[node]

    def _suspects(self) -> tuple[tuple[str, str, int], ...]:
        triggers: dict[Node, list[Node]] = defaultdict(list)
        for trigger, targets in self.targets.items():
            for target in targets:
                triggers[target].append(trigger)

        def needs(node: Node) -> Sequence[Node]:
            return node.args or triggers.get(node, ())

        looped = {
            node
            for group in components(self.levels, needs)
            if len(group) > 1 or group[0] in needs(group[0])
            for node in group
        }
        return tuple(
            (cell.name, *_place(cell.loc))
            for cell in (self.flat.cells if looped else ())
            if isinstance(cell, Register) and not looped.isdisjoint(self.splitter.words[cell.state])
        )


def _place(loc: Location | None) -> tuple[str, int]:
    return (loc.file, loc.line) if loc else ("", 0)
