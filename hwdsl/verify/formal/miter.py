"""Builds a miter: designs side by side in one module, on shared inputs."""

from __future__ import annotations

from collections.abc import Mapping

from hwdsl import ir
from hwdsl.ir import Direction, Instance, Module, Node, Op, Port, Scalar
from hwdsl.ir.errors import RangeError

from ..ports import outputs_of, shared_inputs


class Harness:
    """A module being made around other ones. Its inputs have the names and types of theirs."""

    def __init__(self, name: str, *designs: Module) -> None:
        self.name, self.build = name, ir.Builder()
        self.cells: list[ir.Cell] = []
        self.ports = shared_inputs(*designs)
        self.inputs = {name: self.build.input(name, p.width) for name, p in self.ports.items()}
        self.outputs: dict[str, Node] = {}
        self.bundles = {
            name: shape
            for name, shape in designs[0].bundles.items()
            if all(leaf in self.ports for leaf, _ in ir.leaves(name, shape))
        }

    def place(self, name: str, design: Module, signals: Mapping[str, Node]) -> dict[str, Node]:
        """Adds an instance, whose inputs are the `signals` of their names; gives its outputs."""
        ports = [port for port in design.ports if port.width]
        inputs = {p.name: signals[p.name] for p in ports if p.direction is not Direction.OUTPUT}
        results = {p.name: self.build.source(Op.RESULT, p.width) for p in outputs_of(design)}
        self.cells.append(Instance(name, design, inputs, results, loc=design.loc))
        return dict(results)

    def shifted(self, name: str, node: Node, cycles: int) -> Node:
        """`node` through a shift register that starts at 0."""
        clocks = [port.name for port in self.ports.values() if port.shape.kind is ir.Kind.CLOCK]
        clocks = [each for each in clocks if each in self.inputs]
        if len(clocks) != 1:
            raise RangeError(f"a latency needs one clock input, and there are {len(clocks)}")
        clock, zero = self.inputs[clocks[0]], self.build.const(node.width, 0)
        for cycle in range(cycles):
            state, path = self.build.source(Op.STATE, node.width), f"delay.{name}.{cycle}"
            self.cells.append(ir.Register(path, Scalar(node.width), state, node, clock, zero))
            node = state
        return node

    def output(self, name: str, node: Node, shape: Scalar | None = None) -> str:
        self.ports[name] = Port(name, Direction.OUTPUT, shape or Scalar(node.width))
        self.outputs[name] = node
        return name

    def finish(self) -> Module:
        ports, cells = tuple(self.ports.values()), tuple(self.cells)
        draft = Module(self.name, ports, outputs=self.outputs, cells=cells, bundles=self.bundles)
        return self.build.finish(draft)
