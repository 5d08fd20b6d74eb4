"""Divides a module's logic among `always` blocks, and counts how often each value is mentioned."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import chain
from operator import attrgetter

from hwdsl.ir import Memory, Module, Node, Op, Register, Scalar, WritePort
from hwdsl.passes.cases import compared

from .statements import Planner, Statement, assignments, operands
from .wires import Wires


@dataclass
class Process:
    """An `always` block: all that one clock and reset update."""

    clock: Node
    reset: Node | None
    is_async: bool
    registers: list[Register] = field(default_factory=list)
    writes: list[tuple[Memory, WritePort]] = field(default_factory=list)
    statements: list[Statement] = field(default_factory=list)


class Plan:
    """`observed` values need names, and `read` ones are mentioned once outside the IR."""

    def __init__(
        self, module: Module, values: Wires, observed: Iterable[Node], read: Iterable[Node]
    ) -> None:
        self.processes = _processes(module)
        # For each mux that becomes a `case` of its own: what stands for it there, and the body.
        self.cases: dict[Node, tuple[Register, list[Statement]]] = {}
        self.readers = readers = Counter(chain.from_iterable(map(attrgetter("args"), module.nodes)))
        readers.update(chain(module.outputs.values(), values.claimed, read))
        readers.update(chain.from_iterable(cell.operands() for cell in module.cells))

        planner = Planner(lambda mux: readers[mux] == 1, values.is_enum)
        for each in self.processes:
            each.statements = planner.updates(each.registers)
        for node in observed:
            readers[node] += 2  # as good as shared
        for each in self.processes:
            readers.update([each.reset] if each.reset else ())
            inputs = (node for r in each.registers for node in (r.next, r.enable, r.reset) if node)
            self._replace(inputs, each.statements)
        style = values.style
        for mux in reversed(module.nodes_of(Op.MUX)) if style.sv or style.case_functions else ():
            if not (readers[mux] and compared(mux.args[0])):
                continue
            shape, stand_in = values.shapes.get(mux, Scalar(mux.width)), Node(Op.WIRE, mux.width)
            variable = Register("", shape, stand_in, mux, stand_in, stand_in)
            if body := planner.case(variable, only_nested=not style.sv):
                self.cases[mux] = variable, body
                self._replace(mux.args, body)
        if self.cases and style.case_functions:  # an array cannot be an argument, but a wire can
            readers.update(node for node in module.nodes_of(Op.READ) if readers[node])

    def _replace(self, nodes: Iterable[Node], statements: list[Statement]) -> None:
        """The statements mention these nodes in another way, or not at all."""
        self.readers.update(operands(statements))
        pending = list(nodes)
        while pending:
            node = pending.pop()
            self.readers[node] -= 1
            if not self.readers[node]:
                pending += node.args

    def enum_registers(self) -> set[Register]:
        """Those that are given only an enum's members, and so can have its type with no cast."""
        given = [(r, r.reset_value or r.init) for each in self.processes for r in each.registers]
        given += (a[:2] for each in self.processes for a in assignments(each.statements))
        return {register for register, _ in given} - {
            register
            for register, value in given
            if value is not register.state
            and not (value.op is Op.CONST and value.attr in dict(register.shape.members).values())
        }


def _processes(module: Module) -> list[Process]:
    processes: dict[tuple[Node, Node | None, bool], Process] = {}

    def process(clock: Node, reset: Node | None = None, is_async: bool = False) -> Process:
        key = (clock, reset, is_async)
        return processes.get(key) or processes.setdefault(key, Process(*key))

    for cell in module.cells:
        if isinstance(cell, Register):
            is_async = bool(cell.reset) and cell.async_reset
            process(cell.clock, cell.reset, is_async).registers.append(cell)
        elif isinstance(cell, Memory):
            for write in cell.writes:
                process(write.clock).writes.append((cell, write))
    return list(processes.values())
