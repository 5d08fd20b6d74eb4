"""Turns inout ports and their tristate drivers into two-state logic, for simulators and proofs.

Each inout `P` of the top becomes an output, the pin's level, and gains the inputs `P$value` and
`P$driven`, by which the outside drives it. Below the top it is an input, and the module says by
two outputs which bits it drives high and low.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

from hwdsl import ir
from hwdsl.ir import Assertion, Builder, Direction, Instance, Module, Node, Op, Port, Tristate
from hwdsl.ir.errors import WiringError

from .link import link

VALUE, DRIVEN = "$value", "$driven"
_HIGH, _LOW = "$high", "$low"
_resolved: WeakKeyDictionary[Module, dict[bool, Module]] = WeakKeyDictionary()


class Pull(NamedTuple):
    """The bits of a pin that are pulled up, and down."""

    up: int = 0
    down: int = 0


def inouts(module: Module) -> list[Port]:
    return [port for port in module.ports if port.direction is Direction.INOUT and port.width]


def pin_of(node: Node) -> tuple[str, int]:
    """The port and the lowest bit of an inout, or of a slice of one."""
    return (node.args[0].attr, node.attr) if node.op is Op.SLICE else (node.attr, 0)


def pulls(top: Module) -> dict[str, Pull]:
    """Those of each inout, from everywhere in the hierarchy."""
    found: dict[Module, dict[str, Pull]] = {}
    for module in ir.hierarchy(top):
        own = found[module] = {port.name: Pull() for port in inouts(module)}
        for cell in module.cells if own else ():
            parts = []
            if isinstance(cell, Tristate):
                bits = ir.ones(cell.pin.width)
                pull = Pull(bits * (cell.pull == "up"), bits * (cell.pull == "down"))
                parts = [(cell.pin, pull)]
            elif isinstance(cell, Instance):
                parts = [(cell.inputs[name], pull) for name, pull in found[cell.module].items()]
            for pin, pull in parts:
                name, low = pin_of(pin)
                own[name] = Pull(own[name].up | pull.up << low, own[name].down | pull.down << low)
                if own[name].up & own[name].down:
                    what = f"{name} is pulled both up and down"
                    raise WiringError(what, "Give it one pull.", [cell.loc])
    return found[top]


def resolve_pins(top: Module, outside_yields: bool = False) -> Module:
    """Two drivers that disagree fail an assertion; but the outside may be made to yield.

    If foreign Verilog has an inout, the pins stay as they are, for a simulator of Verilog.
    """
    if not inouts(top) or any(port.name == inouts(top)[0].name + DRIVEN for port in top.ports):
        return top
    known = _resolved.setdefault(top, {})
    if outside_yields not in known:
        if any(module.foreign and inouts(module) for module in ir.hierarchy(top)):
            made = _with_outside(ir.map_hierarchy(_wrapped(top), _with_checks))
        else:
            inner = top.map_instances(_lowered_instance)
            made = _lowered_top(_with_checks(inner), pulls(top), outside_yields)
        known[outside_yields] = made
    return known[outside_yields]


def _wrapped(top: Module) -> Module:
    """A foreign top cannot gain ports, so it goes inside a module that can."""
    if not top.foreign:
        return top
    build, ports = Builder(), [port for port in top.ports if port.width]
    outputs = {p.name: build.source(Op.RESULT, p.width) for p in ports if p.direction == "output"}
    inputs = {p.name: build.input(p.name, p.width) for p in ports if p.name not in outputs}
    cell = Instance("top", top, inputs, outputs, loc=top.loc)
    name = f"{top.name}_pins"
    return build.finish(Module(name, top.ports, (), outputs, (cell,), bundles=top.bundles))


def _agrees(level: Node, value: Node, enable: Node, name: str, at: ir.Location | None) -> Assertion:
    build = Builder()
    build.loc = at
    wrong = build.and_(build.binary(Op.XOR, level, value), enable)
    return Assertion(build.not_(build.nonzero(wrong)), f"two drivers of {name} disagree", loc=at)


def _enables(cell: Tristate) -> Node:
    return Builder().resize(cell.enable, cell.pin.width, signed=True)


def _with_checks(module: Module) -> Module:
    """Each driver asserts that the pin has its value."""
    checks = [
        _agrees(cell.pin, cell.value, _enables(cell), pin_of(cell.pin)[0], cell.loc)
        for cell in module.cells_of(Tristate)
    ]
    return link(replace(module, cells=(*module.cells, *checks)), {}) if checks else module


def _outside_ports(top: Module) -> Iterator[Port]:
    for port in inouts(top):
        yield Port(port.name + VALUE, Direction.INPUT, port.shape)
        yield Port(port.name + DRIVEN, Direction.INPUT, ir.Scalar(port.width))


def _outside(build: Builder, port: Port) -> tuple[Node, Node]:
    return build.input(port.name + VALUE, port.width), build.input(port.name + DRIVEN, port.width)


def _with_outside(top: Module) -> Module:
    build, checks = Builder(), []
    for port in inouts(top):
        place = top.port_locs.get(port.name, top.loc)
        level = build.input(port.name, port.width)
        checks.append(_agrees(level, *_outside(build, port), port.name, place))
    ports = (*top.ports, *_outside_ports(top))
    return link(replace(top, ports=ports, cells=(*top.cells, *checks)), {})


def _drives(module: Module, build: Builder) -> dict[str, tuple[Node, Node]]:
    """The bits of each inout that are driven high, and low. The instances are lowered already."""
    found = {port.name: (build.const(port.width, 0),) * 2 for port in inouts(module)}

    def add(pin: Node, *masks: Node) -> None:
        name, low = pin_of(pin)
        spare = found[name][0].width - low - pin.width
        placed = (
            build.concat([n for n in (build.const(low, 0), mask, build.const(spare, 0)) if n.width])
            for mask in masks
        )
        highs, lows = map(build.or_, found[name], placed)
        found[name] = highs, lows

    for cell in module.cells:
        build.loc = cell.loc
        if isinstance(cell, Tristate):
            on = _enables(cell)
            add(cell.pin, build.and_(on, cell.value), build.and_(on, build.not_(cell.value)))
        elif isinstance(cell, Instance):
            for name in [name for name in cell.inputs if name + _HIGH in cell.outputs]:
                add(cell.inputs[name], cell.outputs[name + _HIGH], cell.outputs[name + _LOW])
    return found


def _without_drivers(module: Module, direction: Direction) -> Module:
    pins = inouts(module)
    return replace(
        module,
        ports=tuple(replace(p, direction=direction) if p in pins else p for p in module.ports),
        cells=tuple(cell for cell in module.cells if not isinstance(cell, Tristate)),
    )


_lowered: WeakKeyDictionary[Module, Module] = WeakKeyDictionary()


def _lowered_instance(instance: Instance) -> Instance:
    module = instance.module
    if not inouts(module):
        return instance
    if module not in _lowered:
        inner = _with_checks(module.map_instances(_lowered_instance))
        outputs = {
            name + suffix: mask
            for name, pair in _drives(inner, Builder()).items()
            for suffix, mask in zip((_HIGH, _LOW), pair, strict=True)
        }
        added = (Port(name, Direction.OUTPUT, ir.Scalar(n.width)) for name, n in outputs.items())
        draft = _without_drivers(inner, Direction.INPUT)
        draft = replace(draft, ports=(*draft.ports, *added), outputs={**draft.outputs, **outputs})
        _lowered[module] = link(draft, {})
    masks = _lowered[module].ports[len(module.ports) :]
    results = {port.name: Node(Op.RESULT, port.width, loc=instance.loc) for port in masks}
    return replace(instance, module=_lowered[module], outputs={**instance.outputs, **results})


def _lowered_top(top: Module, pulled: dict[str, Pull], outside_yields: bool) -> Module:
    build, levels, checks = Builder(), dict[str, Node](), list[Assertion]()
    drives = _drives(top, build)
    for port in inouts(top):
        build.loc = top.port_locs.get(port.name, top.loc)
        (high, low), (value, driven) = drives[port.name], _outside(build, port)
        if outside_yields:
            driven = build.and_(driven, build.not_(build.or_(high, low)))
        floating = build.not_(build.or_(low, driven))
        pulled_up = build.and_(floating, build.const(port.width, pulled[port.name].up))
        level = levels[port.name] = build.or_(build.or_(high, build.and_(driven, value)), pulled_up)
        if not outside_yields:
            checks.append(_agrees(level, value, driven, port.name, build.loc))
    draft = _without_drivers(top, Direction.OUTPUT)
    draft = replace(
        draft,
        ports=(*draft.ports, *_outside_ports(top)),
        outputs={**draft.outputs, **levels},
        cells=(*draft.cells, *checks),
    )
    return link(draft, {n: levels[n.attr] for n in top.nodes_of(Op.INPUT) if n.attr in levels})
