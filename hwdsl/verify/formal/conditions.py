"""Conditions on a design's ports: assumptions, properties, and when to compare an output."""

from __future__ import annotations

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import FunctionType

from hwdsl.combinational.decorator import combinational2
from hwdsl.ir import Module, Node, module_of
from hwdsl.ir.errors import KindError, UnknownNameError, WidthError, suggestion
from hwdsl.lang.bits import Bit
from hwdsl.lang.definition import Definition, definition_of
from hwdsl.lang.directions import In

from ..ports import flat_outputs, inputs_of, is_design, outputs_of
from .miter import Harness


def add_conditions(
    harness: Harness,
    conditions: object | Sequence[object],
    design: object,
    ports: Mapping[str, Node],
) -> list[str]:
    """Wires one condition, or several, to the design's flat `ports`; gives an output for each."""
    listed = conditions if isinstance(conditions, list | tuple) else [conditions]
    return [_add_condition(harness, each, design, ports) for each in listed]


def add_output_conditions(
    harness: Harness, when: Mapping[str, object] | None, design: object, ports: Mapping[str, Node]
) -> dict[str, str]:
    """For each flat output that `when` names, the harness's output that says when to compare it."""
    found: dict[str, str] = {}
    for name, condition in (when or {}).items():
        compared = flat_outputs(module_of(design), name)
        found |= dict.fromkeys(compared, _add_condition(harness, condition, design, ports))
    return found


def _add_condition(
    harness: Harness, condition: object, design: object, ports: Mapping[str, Node]
) -> str:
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
    (result,) = harness.place(name, module, ports).values()
    return harness.output(f"{name}.holds", result)


def _as_module(condition: object, design: object) -> Module:
    """A plain function is compiled, with the types of the ports that its parameters name."""
    if not isinstance(condition, FunctionType):
        if not is_design(condition):
            what = f"a condition is a function of ports, or a circuit, not {condition!r}"
            raise KindError(what, "Write one such as: lambda full, wr_en: not (full and wr_en)")
        return module_of(condition)
    module, circuit = module_of(design), getattr(design, "circuit_definition", design)
    whole = circuit if isinstance(circuit, Definition) else definition_of(module)
    declared = {**definition_of(replace(module, bundles={}))._declared, **whole._declared}
    types: dict[str, object] = {"return": Bit}
    for name in inspect.signature(condition).parameters:
        if name not in declared:
            what = f"a condition reads {name!r}, which is no port of {module.name}"
            raise UnknownNameError(what, suggestion(name, declared))
        types[name] = In(declared[name])
    compiled = combinational2(condition, annotations=types, output_port_names=["_holds"])
    return module_of(compiled.circuit_definition)
