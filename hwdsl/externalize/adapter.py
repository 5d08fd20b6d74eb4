"""The module that takes an instance's place: our ports outside, the foreign module inside.

Output formats merge it into its parent, so only the foreign instance and any glue logic show.
"""

from __future__ import annotations

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from types import SimpleNamespace

from hwdsl import ir
from hwdsl.ir import Direction, Op
from hwdsl.ir.errors import KindError, WiringError, suggestion
from hwdsl.lang.context import building
from hwdsl.lang.definition import Definition, definition_of
from hwdsl.lang.directions import Declared
from hwdsl.lang.finish import finish
from hwdsl.lang.io import IO
from hwdsl.lang.scope import Scope
from hwdsl.lang.value import zero
from hwdsl.sequential.generator import circuits_made_by
from hwdsl.verilog_import.circuits import with_power

from .arguments import Arguments
from .port_map import flat_leaves, is_driven
from .rule import Rule
from .tiling import wire_tiles


@dataclass(frozen=True, eq=False)
class Swap:
    """An adapter's origin: what it stands for, and what is inside it."""

    rule: Rule
    arguments: Arguments
    foreign: ir.Module
    path: str  # of the first instance that it was wired for

    @property
    def default(self) -> ir.Module:
        """The module that was swapped out."""
        return self.arguments._module

    @property
    def values(self) -> Mapping[str, object]:
        return self.arguments._values

    @property
    def is_for_one_instance(self) -> bool:
        return bool(self.path) and self.rule._wires_each_instance

    def as_checked(self) -> tuple[Rule, ir.Module]:
        """The rule as it wired this instance, and the circuit with this instance's parameters."""
        rule, values = copy(self.rule), self.arguments._values
        vars(rule)["connect"] = lambda c, io, cell, _: self.rule.connect(c, io, cell, self.path)
        parameters = tuple(
            replace(each, default=values[each.name] & ir.ones(each.shape.width))
            for each in self.default.parameters
        )
        return rule, replace(self.default, parameters=parameters)


def swap_of(module: ir.Module) -> Swap | None:
    made_by = module.origin and module.origin.generator
    return made_by if isinstance(made_by, Swap) else None


def declared(rule: Rule, c: Arguments) -> Definition:
    c = rule._unit(c)
    circuit = rule.declare(c)
    if not isinstance(circuit, Definition):
        what = f"{type(rule).__name__}.declare returned {circuit!r}"
        raise KindError(what, "Return a circuit, such as m.from_verilog gives.", [rule._loc])
    return with_power(circuit, rule._port_map(c).power_pins(circuit._module_))


def adapter(rule: Rule, c: Arguments, foreign: Definition, path: str) -> ir.Module:
    """It lacks the outputs that the rule does not drive. With no path, it is a design's top."""
    unit = rule._unit(c)
    if unit is c:
        return _around_one(rule, c, foreign, path)
    macro = replace(_around_one(rule, unit, foreign, path or "tile"), origin=None)
    if "RDATA" not in macro.outputs:
        raise unmapped_output(Swap(rule, unit, foreign._module_, path), "RDATA", "tiling", None)
    with building(Scope(c._module.name)) as scope:
        io = IO(**_port_types(c._module))
        wire_tiles(c, unit, definition_of(macro), io)
        origin = ir.Origin(Swap(rule, c, foreign._module_, path))
        tiled = finish(scope, io, SimpleNamespace(), origin, hold_inputs=c._module.hold_inputs)
    return replace(tiled._module_, inline=bool(path), loc=rule._loc)


def _around_one(rule: Rule, c: Arguments, foreign: Definition, path: str) -> ir.Module:
    original = c._module
    with building(Scope(original.name)) as scope:
        io = IO(**_port_types(original))
        cell = Definition.__call__(foreign)  # a rule needs no help in finding the clock
        rule.connect(c, io, cell, path)
        undriven = set()
        for name, port in scope.ports.items():
            for flat, leaf in flat_leaves(name, port):
                if not is_driven(leaf):
                    undriven.add(flat)
                    leaf @= zero(type(leaf))
        origin = ir.Origin(Swap(rule, c, foreign._module_, path))
        owner = SimpleNamespace(swapped=cell)
        module = finish(scope, io, owner, origin, hold_inputs=original.hold_inputs)._module_
    _check_inputs_are_used(rule, c, module, foreign._module_)
    # A cell with no name takes that of the instance that it is merged from.
    name = "" if path else rule._renamed(cell._name)
    cells = tuple(replace(e, name=name) if e.name == cell._name else e for e in module.cells)
    module = _without_outputs(module, undriven)
    return replace(module, cells=cells, inline=bool(path), loc=rule._loc)


def _port_types(module: ir.Module) -> dict[str, Declared]:
    """The user's own enums and products, where the circuit is at hand; else ones like them."""
    types = dict(definition_of(module)._declared)
    assert module.origin
    generator = module.origin.generator
    made = [generator] if isinstance(generator, Definition) else circuits_made_by(generator)
    if module.bundles or any(port.shape.members for port in module.ports):
        for circuit in made:
            if (origin := circuit._module_.origin) and origin.arguments is module.origin.arguments:
                types.update(circuit._declared)
    return types


def _without_outputs(module: ir.Module, names: set[str]) -> ir.Module:
    if not names:
        return module
    ports = tuple(port for port in module.ports if port.name not in names)
    outputs = {name: node for name, node in module.outputs.items() if name not in names}
    bundles = {k: s for k, s in module.bundles.items() if names.isdisjoint(dict(ir.leaves(k, s)))}
    return trimmed(replace(module, ports=ports, outputs=outputs, bundles=bundles))


def trimmed(draft: ir.Module) -> ir.Module:
    live = ir.cone(draft.roots())
    return replace(draft, nodes=tuple(node for node in draft.nodes if node in live))


def _inputs_read(module: ir.Module) -> set[str]:
    if module.foreign:
        return {port.name for port in module.ports if port.direction is not Direction.OUTPUT}
    return {node.attr for node in module.nodes_of(Op.INPUT)}


def _check_inputs_are_used(rule: Rule, c: Arguments, module: ir.Module, foreign: ir.Module) -> None:
    unused = _inputs_read(c._module) - _inputs_read(module) - rule._port_map(c).left_out
    for port in c._module.ports:
        if port.name in unused:
            inputs = [each.name for each in foreign.ports if each.direction is port.direction]
            raise WiringError(
                f"in the rule for {c!r}: nothing in {foreign.name} is given the input {port.name}",
                f'Map it in ports, or leave it out with "{port.name}": None. '
                + suggestion(port.name, inputs),
                [rule._loc, foreign.loc],
            )


def unmapped_output(swap: Swap, name: str, user: str, where: ir.Location | None) -> WiringError:
    outputs = [port.name for port in swap.foreign.ports if port.direction is Direction.OUTPUT]
    return WiringError(
        f"in the rule for {swap.arguments!r}: {user} needs the output {name}, which is not mapped",
        f"Map it in ports to an output of {swap.foreign.name}. {suggestion(name, outputs)}",
        [swap.rule._loc, where],
    )
