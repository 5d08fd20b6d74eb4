"""The ports of a design that have bits, and how those of two designs pair up."""

from __future__ import annotations

import inspect

from hwdsl.ir import Direction, Kind, Module, Port, leaves
from hwdsl.ir.errors import UnknownNameError, WidthError, WiringError, suggestion
from hwdsl.ir.shape import RESET_KINDS


def is_design(candidate: object) -> bool:
    """Whether it is meant as a circuit, even one that will fail to build, or a generator."""
    has_module = inspect.getattr_static(candidate, "_module_", None) is not None
    return has_module or isinstance(candidate, Module | type)


def inputs_of(module: Module) -> list[Port]:
    return [port for port in module.ports if port.width and port.direction is Direction.INPUT]


def outputs_of(module: Module) -> list[Port]:
    return [port for port in module.ports if port.width and port.direction is Direction.OUTPUT]


def flat_outputs(module: Module, name: str) -> list[str]:
    """The flat outputs that a name stands for: itself, or the leaves of an aggregate."""
    outputs = [port.name for port in module.ports if port.direction is Direction.OUTPUT]
    flat = leaves(name, module.bundles[name]) if name in module.bundles else [(name, None)]
    found = [leaf for leaf, _ in flat if leaf in outputs]
    if not found:
        raise UnknownNameError(f"{module.name} has no output {name!r}", suggestion(name, outputs))
    return found


def shared_inputs(*designs: Module) -> dict[str, Port]:
    """The inputs of all the designs. Verilog ports have no clock or reset type, so ours win."""
    ports: dict[str, Port] = {}
    for design in designs:
        for port in design.ports:
            is_typed = port.shape.kind is Kind.CLOCK or port.shape.kind in RESET_KINDS
            if port.width and port.direction is not Direction.OUTPUT:
                known = ports.setdefault(port.name, port).shape.kind
                if is_typed and known is not Kind.CLOCK and known not in RESET_KINDS:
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
                # A plain vector, as in Verilog, stands for the bits of any format.
                formats = [each.shape for each in (port, twin) if each]
                if len({shape for shape in formats if shape.fraction is not None}) > 1:
                    raise WidthError(
                        f"{side} {port.name!r} is {formats[0]} in {one.name} "
                        f"and {formats[1]} in {other.name}, so equal bits are different numbers",
                        "Wrap one design so that the formats agree.",
                    )
