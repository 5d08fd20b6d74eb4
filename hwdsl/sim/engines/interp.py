"""The interpreter, as an engine."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Generic

from hwdsl.interp import Walker
from hwdsl.interp.semantics import V
from hwdsl.interp.x_value import Reading
from hwdsl.ir import Memory, Module, Node, Op, WritePort
from hwdsl.ir.clocking import initial_inputs

from ..engine import RECENT_STEPS, Engine, Key, MemoryWords, Value


class InterpEngine(Engine, Generic[V]):
    """`walker` runs the flattened `module`, with its inputs at `initial_inputs`."""

    is_interpreted = True

    def __init__(self, module: Module, walker: Walker[V], replays: bool) -> None:
        super().__init__(module)
        self.flat, self.events, self.replays = walker.module, walker.events, replays
        self._walker, self._semantics = walker, walker.semantics
        self._inputs = initial_inputs(module)
        self._widths = {port.name: port.width for port in module.ports}
        self._memories = {cell.name: cell for cell in self.flat.cells if isinstance(cell, Memory)}
        self._recent: deque[Callable[[Node], V]] = deque(maxlen=RECENT_STEPS)

    def _value(self, node: Node) -> int:
        return self._semantics.to_int(self._walker.value(node))

    def poke(self, values: Mapping[str, Value]) -> None:
        bits = {name: int(value) for name, value in values.items()}
        self._inputs.update(bits)
        lift, widths = self._semantics.from_int, self._widths
        self._walker.poke({name: lift(value, widths[name]) for name, value in bits.items()})

    def peek(self, ports: Sequence[str]) -> list[int]:
        inputs, outputs = self._inputs, self.flat.outputs
        return [inputs[name] if name in inputs else self._value(outputs[name]) for name in ports]

    def check(self) -> None:
        self._walker.check_unclocked()

    def begin_step(self) -> None:
        if not self.replays:
            self._recent.append(self._walker.frozen())
        self._walker.check()

    def recent(self, count: int) -> Sequence[Mapping[Key, Reading]]:
        kept: list[dict[Key, Reading]] = [
            {
                (path, index): self._semantics.to_int(value(node))
                for path, signal in self.flat.signals.items()
                for index, node in enumerate(signal.nodes)
            }
            for value in list(self._recent)[len(self._recent) - count :]
        ]
        return kept or super().recent(count)

    def probe(self, paths: Sequence[str]) -> list[list[int]]:
        return [[self._value(node) for node in self.flat.signals[path].nodes] for path in paths]

    def load(self, memory: str, start: int, words: MemoryWords) -> None:
        cell, semantics = self._memories[memory], self._semantics
        bit, address, word = _access(cell)
        port, array = WritePort(bit, bit, address, word), self._walker.value(cell.array)
        enable = semantics.from_int(1, 1)
        for index, value in enumerate(map(int, words), start):
            at, data = (
                semantics.from_int(index, address.width),
                semantics.from_int(value, word.width),
            )
            array = semantics.write(cell, port, array, enable, at, data)
        self._walker.force({cell.array: array})

    def dump(self, memory: str, start: int, count: int) -> list[int]:
        cell, semantics = self._memories[memory], self._semantics
        _, address, word = _access(cell)
        array = self._walker.value(cell.array)
        return [
            semantics.to_int(semantics.read(word, array, semantics.from_int(index, address.width)))
            for index in range(start, start + count)
        ]

    def snapshot(self) -> object:
        return self._walker.snapshot(), dict(self._inputs)

    def restore(self, snapshot: object) -> None:
        assert isinstance(snapshot, tuple)
        self._walker.restore(snapshot[0])
        self._inputs = dict(snapshot[1])


def _access(memory: Memory) -> tuple[Node, Node, Node]:
    """Nodes that stand for a bit, an address and a word, in an access from outside."""
    address = Node(Op.WIRE, memory.height.bit_length())
    return Node(Op.WIRE, 1), address, Node(Op.READ, memory.array.width, (memory.array, address))
