"""Finds combinational loops that run through instances."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from weakref import WeakKeyDictionary

from hwdsl.ir import Instance, Module, Node, Op, components

from .flatten import flatten

CombinationalPaths = Mapping[str, Sequence[str]]
_known_paths: WeakKeyDictionary[Module, CombinationalPaths] = WeakKeyDictionary()


def untangle(module: Module) -> Module:
    """Raises LoopError for a loop of bits through the module's instances.

    Where ports form a cycle but their bits do not, the result has those instances inlined: tools
    that evaluate whole words, Verilog simulators among them, would be stuck on it. Otherwise it is
    `module` itself. Foreign modules are taken to have no path from input to output.
    """
    while names := {instance.name for instance, _ in tangled_inputs(module)}:
        module = flatten(module, lambda instance: instance.name in names)
    return module


def tangled_inputs(module: Module) -> list[tuple[Instance, str]]:
    """The instance inputs that lie on a cycle of whole ports."""
    through = _through_instances(module)
    cycle_of = {
        node: number
        for number, group in enumerate(_groups(module, through) if through else ())
        if len(group) > 1 or group[0] in through.get(group[0], ())
        for node in group
    }
    return [
        (instance, name)
        for instance in module.instances()
        for output, result in instance.outputs.items()
        if result in cycle_of
        for name in combinational_paths(instance.module)[output]
        if cycle_of.get(instance.inputs[name]) == cycle_of[result]
    ]


def combinational_paths(module: Module) -> CombinationalPaths:
    """For each output, the inputs that reach it with no register between."""
    unknown = components(
        [module],
        lambda each: [
            inner.module for inner in each.instances() if inner.module not in _known_paths
        ],
    )
    for (each,) in unknown:
        if each not in _known_paths:
            _known_paths[each] = _find_paths(each)
    return _known_paths[module]


def _through_instances(module: Module) -> dict[Node, list[Node]]:
    """For each instance output with a combinational path, the nodes that feed it."""
    return {
        instance.outputs[output]: [instance.inputs[name] for name in inputs]
        for instance in module.instances()
        for output, inputs in combinational_paths(instance.module).items()
        if inputs
    }


def _groups(module: Module, through: Mapping[Node, list[Node]]) -> list[list[Node]]:
    roots = [*through, *module.outputs.values()]
    return list(components(roots, lambda node: node.args or through.get(node, ())))


def _find_paths(module: Module) -> CombinationalPaths:
    through = _through_instances(module)
    names: list[str] = []
    reached_by: dict[Node, int] = {}  # a bit for each of `names`
    for group in _groups(module, through):
        mask = 0
        for node in group:
            if node.op is Op.INPUT:
                mask |= 1 << len(names)
                names.append(node.attr)
            for operand in node.args or through.get(node, ()):
                mask |= reached_by.get(operand, 0)
        for node in group:
            reached_by[node] = mask
    return {name: _selected(names, reached_by[node]) for name, node in module.outputs.items()}


def _selected(names: list[str], mask: int) -> list[str]:
    selected = []
    while mask:
        index = mask.bit_length() - 1
        selected.append(names[index])
        mask ^= 1 << index
    return selected
