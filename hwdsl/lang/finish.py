"""Turns a scope into a checked module: names, clocks, drivers, and the search for loops."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from types import ModuleType
from typing import Any

from hwdsl import ir
from hwdsl.ir import Node, Op
from hwdsl.ir.errors import KindError, LoopError, WiringError
from hwdsl.ir.ops import SOURCES
from hwdsl.ir.shape import dotted_leaves
from hwdsl.passes import link, untangle
from hwdsl.passes.loops import tangled_inputs

from .bits import Reset
from .definition import Definition
from .directions import Declared, undirected
from .functions import sint, uint
from .identity import check_identity_tests
from .instance import Instance
from .integers import IntSignal
from .io import IO
from .pins import check_inouts
from .scope import STANDARD_PORTS, Scope, port_leaves
from .sink import Sink
from .value import Value, describe


def finish(
    scope: Scope, io: object, owner: object, origin: ir.Origin | None, **traits: Any
) -> Definition:
    """`owner`'s attributes name what they hold. `traits` are further fields of the module."""
    scope.end_when_chain()
    if not isinstance(io, IO):
        raise KindError(
            f"{scope.name} has no ports"
            if io is None
            else f"io must be an m.IO, not {describe(io)}",
            "Set self.io = m.IO(...) in a generator, or io in an m.Circuit; or annotate __call__.",
            [scope.made_at],
        )
    io._declare_in(scope)
    check_identity_tests(scope.frames | scope.wiring_frames, scope.ports.values())
    scope.enable()
    candidates = [*_attribute_names(owner), *scope.names, *_local_names(scope)]
    instance_names = _instance_names(scope, candidates)
    idle: list[Instance] = []
    cells: list[ir.Cell] = []
    for instance in scope.instances:
        if instance._is_idle():
            idle.append(instance)
        else:
            cells += instance._cells(instance_names[id(instance)])
    cells += [make() for make in scope.effects]

    declared = _declared_ports(scope, io)
    ports = _flat_ports(scope, declared)
    taken = {*declared, *(port.name for port in ports), *scope.parameters}
    draft = ir.Module(
        scope.name,
        ports,
        outputs=_outputs(scope, declared),
        cells=tuple(cells),
        signals=_signals(scope, candidates, instance_names, taken),
        bundles={
            name: shape
            for name, T in declared.items()
            if isinstance(shape := undirected(T)._shape, ir.Aggregate)
        },
        parameters=tuple(
            ir.Parameter(name, default._shape, default._node.attr)
            for name, default in scope.parameters.items()
        ),
        elements={
            path: instance_names[id(item)]
            for path, item in reversed(candidates)
            if "[" in path and id(item) in instance_names
        },
        origin=origin,
        loc=scope.made_at,
        port_locs={
            flat_name: scope.port_places[name]
            for name, T in declared.items()
            for _, flat_name, _ in port_leaves(name, T)
        },
        **traits,
    )
    for check in scope.checks:
        check(draft)
    module = _resolved(scope, draft, idle)
    check_inouts(scope, module)
    definition = Definition(scope.name, declared, owner)
    definition._module_ = module
    definition._footprint = scope.footprint.joined(
        each._definition._footprint for each in scope.instances
    )
    if Reset in scope.gained and Reset not in scope.asked_for:
        definition._default_resets = (STANDARD_PORTS[Reset],)
    definition._parameter_types = {name: type(each) for name, each in scope.parameters.items()}
    return definition


def _declared_ports(scope: Scope, io: IO) -> dict[str, Declared]:
    gained = [name for T, name in STANDARD_PORTS.items() if T in scope.gained]
    for name in scope.declared.keys() - io._declared.keys() - set(gained):
        raise WiringError(
            f"the port {name} is not part of {scope.name}'s io",
            "Add its m.IO to io with +.",
            [scope.port_places[name]],
        )
    return {name: scope.declared[name] for name in (*io._declared, *gained)}


def _flat_ports(scope: Scope, declared: Mapping[str, Declared]) -> tuple[ir.Port, ...]:
    ports = []
    owners: dict[str, tuple[str, str]] = {name: (name, "a parameter") for name in scope.parameters}
    for name, T in declared.items():
        paths = (path for path, _ in dotted_leaves(name, undirected(T)._shape))
        for (leaf, flat_name, direction), path in zip(port_leaves(name, T), paths, strict=True):
            if flat_name in owners or (flat_name != name and flat_name in declared):
                other, other_path = owners.get(flat_name, (flat_name, flat_name))
                raise WiringError(
                    f"{other_path} and {path} would both be the port {flat_name}",
                    "Rename one.",
                    [scope.port_places.get(other), scope.port_places[name]],
                )
            owners[flat_name] = (name, path)
            ports.append(ir.Port(flat_name, direction, leaf._shape))
    return tuple(ports)


def _outputs(scope: Scope, declared: Iterable[str]) -> dict[str, Node]:
    sinks = (leaf._sink for name in declared for leaf in scope.ports[name]._leaves())
    return {
        sink.name: sink.driver() for sink in sinks if isinstance(sink, Sink) and sink.wire.width
    }


def _attribute_names(owner: object) -> Iterator[tuple[str, object]]:
    return _names_within(getattr(owner, "__dict__", {}), into_objects=True)


def _local_names(scope: Scope) -> Iterator[tuple[str, object]]:
    for frame in scope.frames:
        yield from _names_within(frame.f_locals, into_objects=False)


def _names_within(names: Mapping[str, object], into_objects: bool) -> Iterator[tuple[str, object]]:
    """Values under their own names, and instances also inside containers: `regs[0]`."""
    pending = deque(
        (name.lstrip("_"), item) for name, item in names.items() if name.strip("_").isidentifier()
    )
    yield from ((name, item) for name, item in pending if isinstance(item, Value | IntSignal))
    seen: set[int] = set()
    while pending:
        name, item = pending.popleft()
        parts: Iterable[tuple[object, object]] = ()
        if isinstance(item, Instance):
            yield name, item
        elif isinstance(item, list | tuple | deque):
            parts = zip(getattr(item, "_fields", range(len(item))), item, strict=True)
        elif isinstance(item, dict):
            parts = item.items()
        elif into_objects and not callable(item) and not isinstance(item, IO | ModuleType):
            parts = getattr(item, "__dict__", {}).items()
        if parts and id(item) not in seen:
            seen.add(id(item))
            pending.extend(
                (f"{name}[{key if isinstance(key, int) else _as_word(key)}]", part)
                for key, part in parts
                if not isinstance(part, Value | int | str)
            )


def _as_word(key: object) -> str:
    """A list index or dict key as part of a name; never an address, which differs between runs."""
    text = str(key) if isinstance(key, int | str | Value | tuple) else getattr(key, "name", "item")
    return "".join(each if each.isalnum() else "_" for each in str(text)).strip("_")


class _Namer:
    def __init__(self, taken: Iterable[str]) -> None:
        self._counts = dict.fromkeys(taken, 0)

    def is_free(self, name: str) -> bool:
        return name not in self._counts

    def unique(self, wanted: str) -> str:
        name = wanted
        while name in self._counts:
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
        self._counts[name] = 0
        return name


def _instance_names(scope: Scope, candidates: list[tuple[str, object]]) -> dict[int, str]:
    chosen: dict[str, Instance] = {}
    for instance in scope.instances:
        name = instance._name
        if name and (name in scope.declared or chosen.setdefault(name, instance) is not instance):
            other = chosen[name]._loc if name in chosen else scope.port_places[name]
            raise WiringError(
                f"the name {name!r} is used twice", "Rename one.", [other, instance._loc]
            )
    names = {id(instance): name for name, instance in chosen.items()}
    namer = _Namer([*chosen, *scope.declared, *scope.parameters])
    fallbacks = ((f"{each._definition.name.lower()}_inst", each) for each in scope.instances)
    preferred: dict[int, tuple[str, Instance]] = {}
    for name, item in (*candidates, *fallbacks):
        if isinstance(item, Instance) and item._scope is scope and id(item) not in names:
            preferred.setdefault(id(item), (re.sub(r"\[-?(\w*)]", r"_\1", name), item))
    # Free names go first, so that a numbered `x` does not take the name of the user's `x_1`.
    for is_clash in (False, True):
        for name, item in preferred.values():
            if id(item) not in names and (is_clash or namer.is_free(name)):
                names[id(item)] = item._name = namer.unique(name)
    return names


def _signals(
    scope: Scope,
    candidates: list[tuple[str, object]],
    instance_names: Mapping[int, str],
    taken: set[str],
) -> dict[str, ir.Signal]:
    signals = {
        instance_names[id(each)]: ir.Signal(each.O._shape, tuple(each._nodes(each.O)))
        for each in scope.instances
        if each._output_op is Op.STATE
    }
    namer = _Namer([*taken, *instance_names.values()])
    named: set[Node] = set()
    for name, item in candidates:
        if isinstance(item, IntSignal) and item._netlist is scope:
            item = sint(item) if item.low < 0 else uint(item)
        if not isinstance(item, Value):
            continue
        leaves = list(item._leaves())
        if any(leaf._netlist not in (scope, None) for leaf in leaves):
            continue
        nodes = tuple(map(scope.node_of, leaves))
        sinks = [leaf._sink for leaf in leaves if leaf._sink]
        if not all(
            isinstance(sink, Sink) and sink in scope.wires and sink.places for sink in sinks
        ):
            continue  # a port, which has its name, or a wire that was never driven
        if any(
            node not in named and (node.op not in SOURCES or node.op is Op.WIRE) for node in nodes
        ):
            named.update(nodes)
            signals[namer.unique(name)] = ir.Signal(item._shape, nodes)
    return signals


def _resolved(scope: Scope, draft: ir.Module, idle: list[Instance]) -> ir.Module:
    """The module with drivers in place of forward references, and no loop in it."""
    module = scope.finish(draft)
    live = set(module.nodes) if idle else set()
    for instance in idle:
        if any(
            leaf._node in live
            for port in instance._ports.values()
            for leaf in port._leaves()
            if leaf._netlist
        ):
            instance._cells(instance._name or "")  # this names an input that has no default
            raise WiringError(
                f"{instance._name or repr(instance)} is read, but never called",
                "Call it, or wire its inputs.",
                [instance._loc],
            )
    if not scope.sinks.keys().isdisjoint(module.nodes):
        module = link(draft, _Drivers(scope))
    try:
        untangle(module)
    except LoopError as error:
        raise LoopError(
            error.what, error.fix, [*_wiring_lines(scope, module), *error.where]
        ) from None
    return module


class _Drivers(Mapping[Node, Node]):
    """Each forward reference's driver, worked out only if it is read: an unread wire needs none."""

    def __init__(self, scope: Scope) -> None:
        self._sinks = scope.sinks
        self._known: dict[Node, Node] = {}

    def __contains__(self, node: object) -> bool:
        return isinstance(node, Node) and node.op is Op.WIRE

    def __getitem__(self, node: Node) -> Node:
        if node not in self:
            raise KeyError(node)
        if node not in self._known:
            sink = self._sinks[node]
            self._known[node] = sink.driver()
            node.loc = sink.places[-1][1]
            if sink.name.isidentifier():
                node.hint = node.hint or sink.name
        return self._known[node]

    def __iter__(self) -> Iterator[Node]:
        return iter(self._sinks)

    def __len__(self) -> int:
        return len(self._sinks)


def _wiring_lines(scope: Scope, module: ir.Module) -> list[ir.Location]:
    """The lines that drive those instance inputs which lie on a cycle."""
    names = {f"{instance.name}.{port}" for instance, port in tangled_inputs(module)}
    return [
        place for sink in scope.sinks.values() if sink.name in names for _, place in sink.places
    ][:8]
