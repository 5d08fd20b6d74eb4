"""The interface between the interpreter and its values: ints, unknowns or formulas."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any, Generic, Protocol, TypeVar

from hwdsl.ir import Assertion, Display, Memory, Module, Node, Register, WritePort

from .events import format_line, format_value

V = TypeVar("V")
WalkerState = tuple[list[object], list[object]]  # of each node, and of each block


class RunningDesign(Protocol[V]):
    """What a semantics may use of the `Walker` that runs it."""

    module: Module  # flat
    semantics: Semantics[V]
    inputs: dict[str, Node]
    paths: Mapping[Node, str]  # of the instance that each node came from

    def value(self, node: Node) -> V: ...

    def restore(self, snapshot: WalkerState) -> None: ...


class Semantics(ABC, Generic[V]):
    """Gives a meaning to every op and cell, over values of type `V`.

    Each op is a method, named as in `ir.Op`, that takes the node and a value for each operand;
    `ir.Meaning` lists them. It is called again only when an operand is no longer the `same`. A
    memory's words, its "array", are any object that the methods for memories agree on.
    """

    # Values.

    @abstractmethod
    def from_int(self, value: int, width: int) -> V:
        """The value of an unsigned constant."""

    @abstractmethod
    def to_int(self, value: V) -> int:
        """A value as a simulator shows it."""

    @abstractmethod
    def truth(self, bit: V) -> bool | None:
        """Whether a bit is surely 1 or surely 0; None if it may be either."""

    @abstractmethod
    def select(self, condition: V, if_one: V, if_zero: V) -> V:
        """The choice that registers and latches make. Unlike `mux`, it belongs to no node."""

    def same(self, a: V, b: V) -> bool:
        """Whether a change from `a` to `b` is none."""
        return a == b

    def const(self, node: Node) -> V:
        """The value of a CONST node."""
        return self.from_int(node.attr, node.width)

    def operation(self, node: Node) -> Callable[..., V]:
        """The function from a node's operands to its value. It is asked for once."""
        return partial(getattr(self, node.op.value), node)

    # Registers and latches.

    def power_up(self, register: Register, init: V) -> V:
        """A register's value at power-up."""
        return init

    def rose(self, before: V, now: V) -> V:
        """The bit that says whether a clock that has changed has had a rising edge."""
        return self.select(before, self.from_int(0, 1), now)

    def next_state(self, register: Register, state: V, data: V, enable: V | None) -> V:
        """What a register that is not being reset takes at an edge."""
        return data if enable is None else self.select(enable, data, state)

    def latch_power_up(self, node: Node) -> V:
        """A latch's value at power-up."""
        return self.from_int(0, node.width)

    def latch(self, node: Node, enable: V, data: V, held: V) -> V:
        """A latch's output: `data` while it is enabled, else what it `held`."""
        return self.select(enable, data, held)

    # Memories.

    @abstractmethod
    def array(self, memory: Memory) -> Any:
        """The words at power-up."""

    @abstractmethod
    def read(self, node: Node, array: Any, address: V) -> V:
        """A word; 0 if the address is out of range."""

    @abstractmethod
    def write(
        self, memory: Memory, port: WritePort, array: Any, enable: V, address: V, data: V
    ) -> Any:
        """The array after a write, which may be the one given, changed in place.

        `enable` holds only if there is an edge too. A write out of range is dropped.
        """

    def copy_array(self, array: Any) -> Any:
        """An array that later writes to this one do not change."""
        return array

    # Effects. `when` is the bit that says whether the cell's clock has an edge.

    def fails(self, assertion: Assertion, when: V, holds: V) -> bool:
        """Whether to report a failure."""
        return bool(self.to_int(when)) and not self.to_int(holds)

    def line(self, display: Display, when: V, enable: V, *values: V) -> str | None:
        """The line to print, if any."""
        if not (self.to_int(when) and self.to_int(enable)):
            return None
        fields = zip(values, display.values, display.formats, strict=True)
        texts = [format_value(self.to_int(each), node.width, style) for each, node, style in fields]
        return format_line(display.texts, texts)

    # For a semantics that keeps a record of the whole design.

    def start(self, walker: RunningDesign[V]) -> None:
        """Called once, when the design has powered up."""

    def before_step(self) -> None:
        """Called with the logic settled, before each step."""
