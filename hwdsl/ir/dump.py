"""The IR as text, for people. It holds all of a module's content and none of its source lines."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import fields, replace

from .graph import hierarchy
from .module import Module, WritePort
from .ops import Node


def dump(top: Module) -> str:
    """The IR of `top` and every module under it as text, the leaves first."""
    modules = hierarchy(top)
    labels = {module: f"@{number}" for number, module in enumerate(modules)}
    return "\n".join(
        f"{labels[module]} = " + "\n".join(module_lines(module, labels.__getitem__)) + "\n"
        for module in modules
    )


def module_lines(module: Module, label: Callable[[Module], str]) -> Iterator[str]:
    """One module; `label` says how to refer to those that it uses."""
    number = {node: index for index, node in enumerate(module.nodes)}

    def show(value: object) -> str:
        if isinstance(value, Node):
            return f"%{number[value]}"
        if isinstance(value, Module):
            return label(value)
        if isinstance(value, WritePort):
            return f"write{show((*value.operands(), value.low))}"
        if isinstance(value, tuple):
            return f"({', '.join(map(show, value))})"
        if isinstance(value, dict):
            return f"({', '.join(f'{key}={show(item)}' for key, item in value.items())})"
        if type(value) is int and value > 255:
            return hex(value)
        return repr(value) if isinstance(value, str) else str(value)

    yield f"module {module.name}"
    for port in module.ports:
        yield f"  {port.direction} {port.name}: {port.shape}"
    for parameter in module.parameters:
        yield f"  parameter {parameter.name}: {parameter.shape} = {show(parameter.default)}"
    if module.foreign:
        yield f"  {replace(module.foreign, parameters=())} {module.foreign.parameter_texts()}"
    for node in module.nodes:
        operands = [*node.args] if node.attr is None else [*node.args, node.attr]
        text = f"{node.op.name.lower()} {', '.join(map(show, operands))}".rstrip()
        yield f"  {show(node)}:{node.width} = {text}"
    for cell in module.cells:
        settings = (
            f"{each.name}={show(value)}"
            for each in fields(cell)
            if each.name not in ("loc", "origin")
            and (value := getattr(cell, each.name)) not in (None, False, "", (), {})
        )
        yield f"  {type(cell).__name__.lower()} {' '.join(settings)}"
    for name, signal in module.signals.items():
        yield f"  signal {name} = {show(signal.nodes)}"
    for name, node in module.outputs.items():
        yield f"  {name} <- {show(node)}"
