"""Replaces instances by the bodies of their modules."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from hwdsl.ir import Builder, Cell, Instance, Memory, Module, Node, Op, Signal, hierarchy, leaves
from hwdsl.ir.errors import LimitError

from .link import link

MOST_FLAT_NODES = 20_000_000


def flatten(
    top: Module,
    should_inline: Callable[[Instance], bool] | None = None,
    builder: Builder | None = None,
) -> Module:
    """`top` with the chosen instances inlined, and the chosen ones inside those, and so on.

    Cells and signals get dotted names (`core.pc`), and an inlined instance's ports become signals
    (`core.O`). A cell or signal named "" takes its instance's name. Foreign modules stay instances.
    The result is folded, unless `builder` is one that does not fold.
    """

    def chosen(cell: Cell) -> bool:
        if not isinstance(cell, Instance) or cell.module.foreign:
            return False
        return should_inline is None or should_inline(cell)

    if not any(map(chosen, top.cells)):
        return top
    if should_inline is None:
        _check_size(top)
    cells: list[Cell] = []
    signals, elements = dict(top.signals), dict(top.elements or {})
    drivers: dict[Node, Node] = {}
    pending = list(reversed(top.cells))
    while pending:
        cell = pending.pop()
        if not (isinstance(cell, Instance) and chosen(cell)):
            cells.append(cell)
            continue
        body = cell.module.remap(copy_nodes(cell).__getitem__)
        if cell.module.inline:
            body = _as_placed(body, cell)
        drivers.update((cell.outputs[name], node) for name, node in body.outputs.items())
        for name, signal in (port_signals(cell) | dict(body.signals)).items():
            signals.setdefault(dotted(cell.name, name), signal)
        for element, name in (cell.module.elements or {}).items():
            elements[dotted(cell.name, element)] = dotted(cell.name, name)
        pending.extend(
            replace(inner, name=dotted(cell.name, inner.name)) for inner in reversed(body.cells)
        )
    draft = replace(top, cells=tuple(cells), signals=signals, elements=elements)
    return link(draft, drivers, builder)


def _as_placed(body: Module, primitive: Instance) -> Module:
    """A primitive leaves no instance. Its line and attributes go to its memory, or its output."""
    attributes = primitive.attributes
    if body.cells_of(Memory):
        cells = (
            replace(c, attributes=attributes, loc=primitive.loc) if isinstance(c, Memory) else c
            for c in body.cells
        )
        return replace(body, cells=tuple(cells))
    if attributes and (output := port_signals(primitive).get("O")):
        return replace(body, signals={**body.signals, "": replace(output, attributes=attributes)})
    return body.map_instances(lambda each: replace(each, attributes=attributes))


def bind_parameters(top: Module) -> Module:
    """`top` with its own parameters replaced by their defaults, as a simulator needs it."""
    return link(replace(top, parameters=()), default_values(top)) if top.parameters else top


def default_values(module: Module) -> dict[Node, Node]:
    """For each of a module's PARAMETER nodes, a new constant with its default."""
    defaults = {each.name: each.default for each in module.parameters}
    nodes = module.nodes_of(Op.PARAMETER) if defaults else []
    return {node: Node(Op.CONST, node.width, attr=defaults[node.attr]) for node in nodes}


def _check_size(top: Module) -> None:
    """Flattening can be exponential: a few modules, each using the last twice, are enough."""
    size: dict[Module, int] = {}
    for module in hierarchy(top):
        inner = sum(size[each.module] for each in module.instances())
        size[module] = len(module.nodes) + len(module.cells) + inner
    if size[top] > MOST_FLAT_NODES:
        what = f"{top.name} has more than {MOST_FLAT_NODES:,} ops once its instances are inlined"
        raise LimitError(what, "Work on a part of it, or on a smaller version.")


def dotted(path: str, name: str) -> str:
    return f"{path}.{name}" if name else path


def copy_nodes(instance: Instance) -> dict[Node, Node]:
    """A private copy of each node of the instance's module, reading the instance's inputs."""
    defaults = {each.name: each.default for each in instance.module.parameters}
    new: dict[Node, Node] = {}
    for node in instance.module.nodes:
        if node.op is Op.INPUT:
            new[node] = instance.inputs[node.attr]
        elif node.op is Op.PARAMETER:
            default = Node(Op.CONST, node.width, attr=defaults[node.attr])
            new[node] = instance.parameters.get(node.attr, default)
        else:
            args = tuple([new[arg] for arg in node.args])
            new[node] = Node(node.op, node.width, args, node.attr, node.loc, node.hint)
    return new


def port_signals(instance: Instance) -> dict[str, Signal]:
    """An instance's ports as named signals, with aggregates kept whole."""
    module = instance.module
    nodes: Mapping[str, Node] = {**instance.inputs, **instance.outputs}
    empty = Node(Op.CONST, 0, attr=0)
    shapes = {port.name: port.shape for port in module.ports}
    for name, bundle in module.bundles.items():
        for flat_name, _ in leaves(name, bundle):
            del shapes[flat_name]
    return {
        name: Signal(shape, tuple(nodes.get(leaf, empty) for leaf, _ in leaves(name, shape)))
        for name, shape in {**shapes, **module.bundles}.items()
    }
