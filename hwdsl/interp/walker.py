"""The interpreter: runs a flat module under any semantics, as `ir.clocking` specifies."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any, Generic, Protocol

from hwdsl.ir import (
    Assertion,
    Display,
    Instance,
    Memory,
    Module,
    Node,
    Op,
    Register,
    WritePort,
    components,
)
from hwdsl.ir.clocking import Clocking
from hwdsl.ir.errors import LoopError, UnsupportedError

from .events import Event, Failure, OscillationError, Printed
from .listener import Listener
from .semantics import Semantics, V, WalkerState


class Block(Protocol):
    """What stands in for an instance that has no body. It works on unsigned ints."""

    reads: list[Node]  # the inputs on which its outputs depend at once
    clocks: dict[Node, tuple[Node, ...]]  # for each clock, the inputs that an edge samples
    state: object

    def output(self, result: Node, values: Sequence[int]) -> int: ...

    def tick(self, clock: Node, values: Sequence[int]) -> None: ...

    def copy_state(self, state: object) -> object: ...


class Walker(Generic[V]):
    """A running module, which has no parameters, and no instances but those in `blocks`.

    `inputs` are the values at power-up; the others are 0. `paths` gives the instance that each
    node came from, and `parts` the semantics of those instances that have their own.
    """

    def __init__(
        self,
        module: Module,
        semantics: Semantics[V],
        inputs: Mapping[str, V] | None = None,
        *,
        paths: Mapping[Node, str] | None = None,
        parts: Mapping[str, Semantics[V]] | None = None,
        blocks: Mapping[str, Block] | None = None,
        listeners: Sequence[Listener] = (),
    ) -> None:
        self.module = module
        self.semantics = semantics
        self.events: list[Event] = []
        self.inputs = {node.attr: node for node in module.nodes if node.op is Op.INPUT}
        self.paths, self._parts, self._listeners = paths or {}, parts or {}, listeners
        self._blocks = {cell: _block_for(cell, blocks or {}) for cell in module.instances()}
        self._low, self._high = semantics.from_int(0, 1), semantics.from_int(1, 1)
        self._lay_out()
        self._clocking = clocking = Clocking(module)
        self._clocks = clocking.clocks.union(*(block.clocks for block in self._blocks.values()))
        watched = sorted({*self._clocks, *clocking.resets}, key=self._slot.__getitem__)
        # The clocks and asynchronous resets, as the last delta cycle saw them.
        self._levels: dict[Node, V] = dict.fromkeys(watched, self._low)
        self._power_up(inputs or {})
        semantics.start(self)

    def value(self, node: Node) -> V:
        """A node's settled value; for an ARRAY node, the array."""
        value: V = self._values[self._slot[node]]
        return value

    def frozen(self) -> Callable[[Node], V]:
        """What `value` gives now, for later; but arrays go on changing."""
        values = list(self._values)
        return lambda node: values[self._slot[node]]

    def poke(self, inputs: Mapping[str, V]) -> None:
        """Changes inputs in one instant. Those that nothing reads are ignored."""
        self.force({self.inputs[name]: inputs[name] for name in inputs if name in self.inputs})

    def force(self, sources: Mapping[Node, object]) -> None:
        """Gives INPUT, STATE or ARRAY nodes new values, in one instant."""
        for node, value in sources.items():
            self._set(node, value)
        self._instant()

    def check(self) -> None:
        """What comes before each step: checks the assertions that have no clock."""
        self.semantics.before_step()
        for listener in self._listeners:
            listener.on_step()
        self.check_unclocked()

    def check_unclocked(self) -> None:
        """Checks the assertions that have no clock."""
        for assertion in self._clocking.unclocked:
            self._check(assertion, self._high)

    def step(self, clocks: Iterable[str]) -> None:
        """One cycle: checks, then raises and lowers these inputs."""
        high = dict.fromkeys(clocks, self._high)
        self.check()
        self.poke(high)
        self.poke(dict.fromkeys(high, self._low))

    def snapshot(self) -> WalkerState:
        """A copy of all state, for `restore`."""
        return self._copied(self._values, [block.state for block in self._blocks.values()])

    def restore(self, snapshot: WalkerState) -> None:
        """Goes back to a snapshot, with no edge and no event."""
        self._values[:], states = self._copied(*snapshot)
        for block, state in zip(self._blocks.values(), states, strict=True):
            block.state = state
        self._stale[:] = bytes(len(self._stale))
        self._levels = {node: self.value(node) for node in self._levels}

    def _copied(self, values: list[object], states: list[object]) -> WalkerState:
        values = list(values)
        for memory in self._clocking.memories:
            slot = self._slot[memory.array]
            values[slot] = self._owner(memory.array).copy_array(values[slot])
        pairs = zip(self._blocks.values(), states, strict=True)
        return values, [block.copy_state(state) for block, state in pairs]

    # Setting up. Each node has a slot, after those of its operands.

    def _owner(self, node: Node) -> Semantics[V]:
        return self._parts.get(self.paths.get(node, ""), self.semantics)

    def _lay_out(self) -> None:
        modelled = {node: block for cell, block in self._blocks.items() for node in cell.results()}

        def operands(node: Node) -> Sequence[Node]:
            return modelled[node].reads if node in modelled else node.args

        nodes = _ordered(self.module, operands) if modelled else self.module.nodes
        self._slot = {node: slot for slot, node in enumerate(nodes)}
        self._values: list[Any] = [None] * len(nodes)
        self._stale = bytearray(len(nodes))
        self._readers: list[list[int]] = [[] for _ in nodes]
        self._program: dict[int, tuple[Callable[..., V], list[int]]] = {}
        for slot, node in enumerate(nodes):
            if not (node.args or node in modelled):
                continue
            slots = [self._slot[operand] for operand in operands(node)]
            for operand in slots:
                self._readers[operand].append(slot)
            function: Callable[..., V]
            if node in modelled:
                function = partial(_block_output, self.semantics, modelled[node], node)
            else:
                function = self._owner(node).operation(node)
                if self._listeners:
                    path = self.paths.get(node, "")
                    function = partial(_with_listeners, self._listeners, function, node, path)
            # A latch also reads what it held.
            self._program[slot] = function, [*slots, slot] if node.op is Op.LATCH else slots
            self._stale[slot] = 1

    def _power_up(self, inputs: Mapping[str, V]) -> None:
        values, slot = self._values, self._slot
        for node in self.module.nodes:
            if node.op is Op.CONST:
                values[slot[node]] = self._owner(node).const(node)
            elif node.op is Op.INPUT:
                values[slot[node]] = inputs.get(node.attr, self.semantics.from_int(0, node.width))
            elif node.op is Op.LATCH:
                values[slot[node]] = self._owner(node).latch_power_up(node)
        for cell in self.module.cells:
            if isinstance(cell, Register):
                init = self.value(cell.init)
                values[slot[cell.state]] = self._owner(cell.state).power_up(cell, init)
            elif isinstance(cell, Memory):
                values[slot[cell.array]] = self._owner(cell.array).array(cell)
        self._instant(powering_up=True)

    # Running.

    def _set(self, node: Node, value: Any) -> bool:
        """Whether this is a change. An array may have changed in place, so it always is."""
        slot = self._slot[node]
        if node.op is not Op.ARRAY and self.semantics.same(self._values[slot], value):
            return False
        self._values[slot] = value
        for reader in self._readers[slot]:
            self._stale[reader] = 1
        return True

    def _settle(self) -> None:
        values, stale, same = self._values, self._stale, self.semantics.same
        program, readers = self._program, self._readers
        slot = stale.find(1)
        while slot >= 0:
            function, operands = program[slot]
            old, new = values[slot], function(*map(values.__getitem__, operands))
            stale[slot] = 0
            if old is None or not same(old, new):
                values[slot] = new
                for reader in readers[slot]:
                    stale[reader] = 1
            slot = stale.find(1, slot)

    def _instant(self, powering_up: bool = False) -> None:
        changed: list[Register] = []
        for delta in range(self._clocking.most_deltas):
            self._settle()
            edges, resets = self._find_edges()
            if powering_up:
                edges.clear()
            if not edges and not resets:
                return
            # The last few deltas name the registers of a loop that does not end.
            if delta < self._clocking.most_deltas - 16:
                changed.clear()
            changed += self._tick(edges, resets)
        self._settle()
        raise OscillationError.among((register.name, register.loc) for register in changed)

    def _find_edges(self) -> tuple[dict[Node, V], list[Node]]:
        """The clocks that may have risen, with the bit that tells; the resets that may have."""
        semantics = self.semantics
        edges: dict[Node, V] = {}
        resets: list[Node] = []
        for node, before in self._levels.items():
            now = self.value(node)
            if semantics.same(before, now):
                continue
            self._levels[node] = now
            if node in self._clocking.resets and semantics.truth(now) is not False:
                resets.append(node)
            if node in self._clocks:
                edge = semantics.rose(before, now)
                if semantics.truth(edge) is not False:
                    edges[node] = edge
        return edges, resets

    def _tick(self, edges: Mapping[Node, V], resets: list[Node]) -> list[Register]:
        """One delta cycle's change of state; returns the registers that it changed."""
        value = self.value
        for cell in self._clocking.effects:
            if cell.clock and cell.clock in edges:
                if isinstance(cell, Assertion):
                    self._check(cell, edges[cell.clock])
                else:
                    self._print(cell, edges[cell.clock])
        states = {
            each: self._next(each, None) for node in resets for each in self._clocking.resets[node]
        }
        for clock, edge in edges.items():
            states.update(
                {each: self._next(each, edge) for each in self._clocking.registers.get(clock, ())}
            )
        writes = [
            (
                memory,
                port,
                edges[port.clock],
                value(port.enable),
                value(port.address),
                value(port.data),
            )
            for memory in self._clocking.memories
            for port in memory.writes
            if port.clock in edges
        ]
        self._tick_blocks(edges)
        for write in writes:
            self._write(*write)
        return [register for register, new in states.items() if self._commit(register, new)]

    def _next(self, register: Register, edge: V | None) -> V:
        semantics, value = self._owner(register.state), self.value
        state = new = value(register.state)
        reset = value(register.reset) if register.reset else None
        reset_value = value(register.reset_value or register.init)
        if edge is not None:
            enable = value(register.enable) if register.enable else None
            new = semantics.next_state(register, state, value(register.next), enable)
            if reset is not None and not register.async_reset:
                new = semantics.select(reset, reset_value, new)
            new = semantics.select(edge, new, state)
        if reset is not None and register.async_reset:
            new = semantics.select(reset, reset_value, new)
        return new

    def _commit(self, register: Register, new: V) -> bool:
        old = self.value(register.state)
        if not self._set(register.state, new):
            return False
        for listener in self._listeners:
            listener.on_register(register, old, new)
        return True

    def _write(
        self, memory: Memory, port: WritePort, edge: V, enable: V, address: V, data: V
    ) -> None:
        semantics = self._owner(memory.array)
        enable = semantics.select(edge, enable, self._low)
        if semantics.truth(enable) is not False:
            array = self.value(memory.array)
            self._set(memory.array, semantics.write(memory, port, array, enable, address, data))
            for listener in self._listeners:
                listener.on_write(memory, address, data)

    def _tick_blocks(self, edges: Mapping[Node, V]) -> None:
        to_int = self.semantics.to_int
        for cell, block in self._blocks.items():
            for clock, sampled in block.clocks.items():
                if clock in edges and to_int(edges[clock]):
                    block.tick(clock, [to_int(self.value(node)) for node in sampled])
                    for node in cell.results():
                        self._stale[self._slot[node]] = 1

    def _check(self, cell: Assertion, when: V) -> None:
        if self.semantics.fails(cell, when, self.value(cell.holds)):
            self.events.append(Failure(cell.message, cell.name, cell.loc))

    def _print(self, cell: Display, when: V) -> None:
        line = self.semantics.line(cell, when, *map(self.value, (cell.enable, *cell.values)))
        if line is not None:
            self.events.append(Printed(line))


def _block_for(instance: Instance, blocks: Mapping[str, Block]) -> Block:
    if instance.name not in blocks:
        raise UnsupportedError(
            f"cannot run {instance.name}: its module {instance.module.name} is a black box",
            f"Give its Verilog source, or a Python model: models={{{instance.name!r}: ...}}",
            [instance.loc],
        )
    return blocks[instance.name]


def _ordered(module: Module, operands: Callable[[Node], Sequence[Node]]) -> list[Node]:
    """The nodes in order again, now that there are paths through blocks."""
    nodes = []
    for group in components(module.nodes, operands):
        if len(group) > 1 or group[0] in operands(group[0]):
            cells = [each for each in module.instances() if set(group) & set(each.results())]
            raise LoopError(
                f"combinational loop through the model of {', '.join(c.name for c in cells)}",
                "Let `outputs` name only the inputs that it needs in the same cycle.",
                [cell.loc for cell in cells],
            )
        nodes += group
    return nodes


def _block_output(semantics: Semantics[V], block: Block, node: Node, *values: V) -> V:
    return semantics.from_int(block.output(node, [*map(semantics.to_int, values)]), node.width)


def _with_listeners(
    listeners: Sequence[Listener], function: Callable[..., V], node: Node, path: str, *operands: V
) -> V:
    result = function(*operands)
    for listener in listeners:
        listener.on_op(node, path, operands, result)
    return result
