"""Conditions on a design's ports: assumptions, properties, and when to compare an output."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from hwdsl.ir import Module, Node, module_of
from hwdsl.ir.errors import KindError, UnknownNameError, WidthError, suggestion

from .miter import Harness, without_assertions
from .problem import inputs_of, outputs_of


def listed(conditions: object | Sequence[object]) -> Sequence[object]:
    return conditions if isinstance(conditions, list | tuple) else [conditions]


def add_condition(
    harness: Harness, condition: object, design: object, ports: Mapping[str, Node]
) -> str:
    """Wires a condition to the design's flat `ports`, and gives the harness's output for it."""
    module = _as_module(condition, design)
    if [port.width for port in outputs_of(module)] != [1]:
        raise KindError(f"the condition {module.name} must have one output, of one bit")
    for port in inputs_of(module):
        if port.name not in ports:
            raise UnknownNameError(
                f"the condition {module.name} reads {port.name!r}, which is no port of the design",
                suggestion(port.name, ports),
            )
        if port.width != ports[port.name].width:
            raise WidthError(
                f"the condition {module.name} takes {port.name!r} as {port.shape}, "
                f"but the design's has {ports[port.name].width} bits"
            )
    name = f"condition{len(harness.cells)}"
    (result,) = harness.place(name, without_assertions(module), ports).values()
    return harness.output(f"{name}.holds", result)


def _as_module(condition: object, design: object) -> Module:
    return module_of(condition)
