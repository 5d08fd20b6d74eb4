"""A proof harness for a swap, with history registers of its own."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from hwdsl import ir
from hwdsl.ir import Direction, Kind, Node, Op
from hwdsl.ir.shape import ACTIVE_LOW_KINDS, ASYNC_KINDS, RESET_KINDS
from hwdsl.verify.formal.miter import Harness


class Monitor(Harness):
    """`running` is 1 while no reset is active; the monitor's registers are cleared otherwise.

    `checking` is 1 while the goals apply.
    """

    def __init__(self, name: str, design: ir.Module, checks_in_reset: bool) -> None:
        super().__init__(name, design)
        build = self.build
        self.resets = [port for port in self.ports.values() if port.shape.kind in RESET_KINDS]
        self.running = build.const(1, 1)
        for port in self.resets:
            value = self.inputs[port.name]
            inactive = value if port.shape.kind in ACTIVE_LOW_KINDS else build.not_(value)
            self.running = build.and_(self.running, inactive)
        self.checking = build.const(1, 1) if checks_in_reset else self.running
        clocks = [name for name, port in self.ports.items() if port.shape.kind is Kind.CLOCK]
        # A FIFO with two clocks lists that of its write side first.
        self.clocks = [self.inputs[name] for name in clocks]
        self._pending: dict[Node, ir.Register] = {}

    def free_input(self, name: str) -> Node:
        self.ports[name] = ir.Port(name, Direction.INPUT, ir.Scalar(1, Kind.BIT))
        return self.build.input(name, 1)

    def register(self, name: str, width: int, clock: Node) -> Node:
        """Declares a register and gives its value. `update` must follow."""
        state, zero = self.build.source(Op.STATE, width), self.build.const(width, 0)
        reset = self.build.not_(self.running)
        is_async = any(port.shape.kind in ASYNC_KINDS for port in self.resets)
        self._pending[state] = ir.Register(
            name, ir.Scalar(width), state, state, clock, zero, None, reset, zero, is_async
        )
        return state

    def update(self, state: Node, value: Node, enable: Node | None = None) -> None:
        self.cells.append(replace(self._pending.pop(state), next=value, enable=enable))

    def delayed(self, name: str, value: Node, cycles: int, clock: Node) -> Node:
        for stage in range(cycles):
            state = self.register(f"{name}{stage}", value.width, clock)
            self.update(state, value)
            value = state
        return value

    def all_of(self, *conditions: Node) -> Node:
        return reduce(self.build.and_, conditions)
