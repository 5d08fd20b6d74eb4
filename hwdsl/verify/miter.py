"""Puts designs side by side in one module, on shared inputs."""

from __future__ import annotations

import inspect
from collections.abc import Mapping
from dataclasses import replace

from hwdsl import ir
from hwdsl.ir import Assertion, Direction, Instance, Kind, Module, Node, Op, Port, Scalar
from hwdsl.ir.errors import UnknownNameError, WidthError, WiringError, suggestion
from hwdsl.ir.shape import RESET_KINDS

from .problem import inputs_of, outputs_of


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
        return results

    def output(self, name: str, node: Node, shape: Scalar | None = None) -> str:
        self.ports[name] = Port(name, Direction.OUTPUT, shape or Scalar(node.width))
        self.outputs[name] = node
        return name

    def finish(self) -> Module:
        ports, cells = tuple(self.ports.values()), tuple(self.cells)
        draft = Module(self.name, ports, outputs=self.outputs, cells=cells, bundles=self.bundles)
        return self.build.finish(draft)


def is_design(candidate: object) -> bool:
    """Whether it is meant as a circuit, even one that will fail to build, or a generator."""
    has_module = inspect.getattr_static(candidate, "_module_", None) is not None
    return has_module or isinstance(candidate, Module | type)


def shared_inputs(*designs: Module) -> dict[str, Port]:
    """Foreign Verilog does not say what is a reset, so any design that does is believed."""
    ports: dict[str, Port] = {}
    for design in designs:
        for port in design.ports:
            telling = port.shape.kind is Kind.CLOCK or port.shape.kind in RESET_KINDS
            if port.width and port.direction is not Direction.OUTPUT:
                known = ports.setdefault(port.name, port).shape.kind
                if telling and known is not Kind.CLOCK and known not in RESET_KINDS:
                    ports[port.name] = port
    return ports


def check_same_ports(a: Module, b: Module) -> None:
    """They may differ in type, and one may lack a clock, but no more."""
    for side, select in (("input", inputs_of), ("output", outputs_of)):
        for one, other, order in ((a, b, "first"), (b, a, "second")):
            others = {port.name: port for port in select(other)}
            for port in select(one):
                twin = others.get(port.name)
                if twin is None and (side == "output" or port.shape.kind is not Kind.CLOCK):
                    raise WiringError(
                        f"only the {order} design, {one.name}, has the {side} {port.name!r}",
                        f"The other's {side}s must have the same names. "
                        + suggestion(port.name, others),
                    )
                if twin and twin.width != port.width:
                    raise WidthError(
                        f"{side} {port.name!r} is {port.shape} in {one.name} "
                        f"and {twin.shape} in {other.name}",
                        "Wrap one design so that the widths agree.",
                    )


def without_assertions(top: Module) -> Module:
    def strip(module: Module) -> Module:
        cells = tuple(cell for cell in module.cells if not isinstance(cell, Assertion))
        return module if len(cells) == len(module.cells) else replace(module, cells=cells)

    return ir.map_hierarchy(top, strip)


def flat_outputs(module: Module, name: str) -> list[str]:
    """The flat outputs that a name stands for: itself, or the leaves of an aggregate."""
    outputs = [port.name for port in module.ports if port.direction is Direction.OUTPUT]
    flat = ir.leaves(name, module.bundles[name]) if name in module.bundles else [(name, None)]
    found = [leaf for leaf, _ in flat if leaf in outputs]
    if not found:
        raise UnknownNameError(f"{module.name} has no output {name!r}", suggestion(name, outputs))
    return found
