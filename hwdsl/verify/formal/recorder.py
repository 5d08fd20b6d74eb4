"""A semantics whose values are IR nodes: running the interpreter under it unrolls a cycle.

Gated, inverted and derived clocks, latches and asynchronous resets thus become plain logic by the
interpreter's own rules of time, which are not stated a second time here.
"""

from __future__ import annotations

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

from hwdsl.interp import Semantics
from hwdsl.interp.symbolic import Solver, Symbolic, Term
from hwdsl.ir import Assertion, Display, Memory, Node, Op, Register, WritePort
from hwdsl.ir.module import address_width
from hwdsl.passes import FoldingBuilder

# A memory up to this height becomes a register for each word, so that invariants can cover it.
_MOST_SEPARATE_WORDS = 64
# How often a value may be chosen again in one cycle before the solver is asked if it still moves,
# and before it is taken to oscillate.
_UNCHECKED_CHOICES = 4
_MOST_CHOICES = 64


class NotSettled(Exception):
    """The design was not shown to settle after a change."""


class WriteLog(NamedTuple):
    """A tall memory: its words when the cycle began, and the writes since."""

    array: Node
    writes: tuple[WritePort, ...] = ()


Contents = WriteLog | tuple[Node, ...]


class Recorder(Semantics[Node]):
    """All state powers up as new source nodes, which `start_of` lists by the design's own."""

    def __init__(self, deadline: float) -> None:
        self.build = FoldingBuilder()
        self.start_of: dict[Node, Any] = {}
        self.failures: list[tuple[Assertion, Node]] = []
        self._deadline = deadline
        self._choices: dict[Node, int] = {}
        self._symbolic = Symbolic()
        self._terms: dict[Node, Term] = {}

    def unknown(self, node: Node) -> Node:
        """Stands for the value that one of the design's nodes has when the cycle begins."""
        self.start_of[node] = state = self.build.source(Op.STATE, node.width)
        return state

    def from_int(self, value: int, width: int) -> Node:
        return self.build.const(width, value)

    def to_int(self, value: Node) -> int:
        return int(value.attr)

    def truth(self, bit: Node) -> bool | None:
        return bool(bit.attr) if bit.op is Op.CONST else None

    def operation(self, node: Node) -> Callable[..., Node]:
        if node.op in (Op.READ, Op.LATCH):
            return super().operation(node)
        return lambda *operands: self.build.make(node.op, node.width, operands, node.attr)

    # The interpreter goes round until nothing changes. Formulas can go on changing after their
    # values have stopped, so the solver is asked which edges and changes can really happen.

    def rose(self, before: Node, now: Node) -> Node:
        edge = self.build.and_(now, self.build.not_(before))
        return edge if not edge.args or self._possible(edge) else self.from_int(0, 1)

    def select(self, condition: Node, if_one: Node, if_zero: Node) -> Node:
        chosen = self.build.mux(condition, if_one, if_zero)
        if chosen is if_zero or chosen is if_one:
            return chosen
        choices = self._choices.get(if_zero, 0) + 1
        if choices > _UNCHECKED_CHOICES:
            if not self._possible(self.build.not_(self.build.binary(Op.EQ, chosen, if_zero))):
                return if_zero
            if choices > _MOST_CHOICES:
                raise NotSettled
        self._choices[chosen] = choices
        return chosen

    def _possible(self, bit: Node) -> bool:
        if time.monotonic() > self._deadline:
            raise TimeoutError
        symbolic, terms = self._symbolic, self._terms
        for node in self.build.nodes[len(terms) :]:
            if node.op is Op.CONST:
                terms[node] = symbolic.const(node) if node.width else symbolic.from_int(0, 1)
            elif node.args and node.op is not Op.READ:
                terms[node] = symbolic.operation(node)(*map(terms.get, node.args))
            else:
                terms[node] = symbolic.variable(node.width)
        solver = Solver(symbolic, self._deadline)
        solver.require(terms[bit])
        return solver.possible()

    def power_up(self, register: Register, init: Node) -> Node:
        return self.unknown(register.state)

    def latch_power_up(self, node: Node) -> Node:
        return self.unknown(node)

    def array(self, memory: Memory) -> Contents:
        build, width, height = self.build, memory.array.width, memory.height
        contents: Contents
        is_shift_register = sum(port.address.op is Op.CONST for port in memory.writes) > height // 2
        if height > _MOST_SEPARATE_WORDS and not is_shift_register:
            contents = WriteLog(build.source(Op.ARRAY, width, height))
        else:
            contents = tuple(build.source(Op.STATE, width) for _ in range(height))
        self.start_of[memory.array] = contents
        return contents

    def read(self, node: Node, array: Contents, address: Node) -> Node:
        build, zero = self.build, self.from_int(0, node.width)
        if isinstance(array, WriteLog):
            word = build.read(array.array, address)
            for port in array.writes:
                hit = build.and_(port.enable, self._equal(port.address, address))
                word = self._written(word, hit, port.data, port.low)
            return build.mux(self._below(address, array.array.attr), word, zero)
        if address.op is Op.CONST:
            return array[address.attr] if address.attr < len(array) else zero
        words = list(array[: 1 << min(address.width, address_width(len(array)))])
        for index in range((len(words) - 1).bit_length()):
            bit, words = build.slice(address, index, 1), words + words[-1:] * (len(words) % 2)
            words = [build.mux(bit, *pair) for pair in zip(words[1::2], words[::2], strict=True)]
        return build.mux(self._below(address, len(array)), words[0], zero)

    def write(
        self,
        memory: Memory,
        port: WritePort,
        array: Contents,
        enable: Node,
        address: Node,
        data: Node,
    ) -> Contents:
        build = self.build
        if isinstance(array, WriteLog):
            write = replace(port, clock=enable, enable=enable, address=address, data=data)
            return WriteLog(array.array, (*array.writes, write))
        if address.op is Op.CONST:
            at, changed = address.attr, array[address.attr : address.attr + 1]
            written = (self._written(word, enable, data, port.low) for word in changed)
            return (*array[:at], *written, *array[at + 1 :])
        hits = (
            build.and_(enable, self._equal(address, build.const(address_width(len(array)), index)))
            for index in range(len(array))
        )
        pairs = zip(array, hits, strict=True)
        return tuple(self._written(word, hit, data, port.low) for word, hit in pairs)

    def _written(self, word: Node, hit: Node, data: Node, low: int) -> Node:
        build, top = self.build, low + data.width
        parts = [build.slice(word, 0, low), data, build.slice(word, top, word.width - top)]
        return build.mux(hit, build.concat(parts), word)

    def _equal(self, a: Node, b: Node) -> Node:
        width = max(a.width, b.width)
        return self.build.binary(Op.EQ, self.build.resize(a, width), self.build.resize(b, width))

    def _below(self, address: Node, height: int) -> Node:
        if height >> address.width:
            return self.from_int(1, 1)
        return self.build.binary(Op.ULT, address, self.from_int(height, address.width))

    def fails(self, assertion: Assertion, when: Node, holds: Node) -> bool:
        self.failures.append((assertion, self.build.and_(when, self.build.not_(holds))))
        return False

    def line(self, display: Display, when: Node, enable: Node, *values: Node) -> None:
        return None
