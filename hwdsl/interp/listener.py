"""Watching a design as the interpreter runs it."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from hwdsl.ir import Memory, Node, Register


class Listener:
    """Callbacks for `Simulator(listeners=[...])`. Values are by default unsigned ints."""

    def on_op(self, node: Node, path: str, operands: Sequence[Any], result: Any) -> None:
        """An op in the instance at `path` was evaluated, as it is whenever an operand changes."""

    def on_register(self, register: Register, old: Any, new: Any) -> None:
        """A register's value changed; `register.name` is its path."""

    def on_write(self, memory: Memory, address: Any, data: Any) -> None:
        """A write port was enabled at its clock's edge; `memory.name` is its path."""

    def on_step(self) -> None:
        """The logic has settled, and a step is about to be taken."""
