"""Gives foreign modules their bodies, which are imported at first use and cached."""

from __future__ import annotations

import os
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, NamedTuple
from weakref import WeakKeyDictionary

from hwdsl.ir import Instance, Kind, Module, Node, Op, Port, cone, hierarchy, map_hierarchy
from hwdsl.ir.clocking import clocks_of, sampled
from hwdsl.passes import flatten

from .errors import advice_for, race

if TYPE_CHECKING:
    from .yosys.body import YosysNetlist


@dataclass
class _Import:
    netlist: YosysNetlist
    versions: dict[str, tuple[int, int] | None]  # of each file, when it was read
    body: Module | None = None

    def is_current(self) -> bool:
        """A file that is gone, as a temporary one is, has not changed."""
        return all(_version(path) in (None, old) for path, old in self.versions.items())


_imports: WeakKeyDictionary[Module, _Import] = WeakKeyDictionary()


class OpenDesign(NamedTuple):
    """A flat module, with what its foreign Verilog leaves open.

    `inputs` names the ports that were added, one for each X. `unset` has the bits that may start at
    any value, by the path of each register, latch or memory.
    """

    module: Module
    inputs: list[str]
    unset: dict[str, int]


def with_bodies(top: Module) -> Module:
    """`top` with each foreign module imported from its Verilog. Black boxes stay as they are."""
    return map_hierarchy(top, _with_body)


def with_x_registers(module: Module) -> Module:
    """A foreign module's body, in which each X is a register that nothing ever sets."""
    if not _has_source(module):
        return module
    return _lowered(module, "")[0]


def with_unknowns(flat: Module) -> OpenDesign:
    """A flat module with its foreign instances inlined, and no X or missing initial value as 0."""
    unset: dict[str, int] = {}
    added: list[Port] = []

    def opened(cell: Instance) -> Instance:
        if not _has_source(cell.module):
            return cell
        body, its_unset = _lowered(cell.module, cell.name)
        ports = body.ports[len(cell.module.ports) :]
        unset.update(its_unset)
        added.extend(ports)
        inputs = {port.name: Node(Op.INPUT, port.width, attr=port.name) for port in ports}
        for node in body.nodes_of(Op.INPUT):
            if node.attr in inputs:
                inputs[node.attr].loc = node.loc
        return replace(cell, module=body, inputs={**cell.inputs, **inputs})

    flat = flat.map_instances(opened)
    module = flatten(replace(flat, ports=(*flat.ports, *added)))
    latches = (node for node in module.nodes if node.op is Op.LATCH and node.attr)
    unset |= {latch_name(node): unset[node.attr[0]] >> node.attr[1] for node in latches}
    return OpenDesign(module, [port.name for port in added], unset)


def check_outside_races(top: Module, outputs_are_read: bool = False) -> None:
    """Refuses a read, at an edge, of what another imported instance assigns with `=` at it."""
    if not any(each in _imports and _imports[each].netlist.blocking for each in hierarchy(top)):
        return
    outer = flatten(top)
    imported = [cell for cell in outer.instances() if cell.module in _imports]
    flat = flatten(map_hierarchy(outer, lambda m: _with_body(m) if m in _imports else m))
    ports = (p.name for p in flat.ports if outputs_are_read and p.shape.kind is not Kind.CLOCK)
    outputs = [flat.outputs[name] for name in ports if name in flat.outputs]
    holder = {node: cell for cell in flat.cells for node in cell.results()}
    for instance in imported:
        prefix = instance.name + "."
        outside = (cell for cell in flat.cells if not (cell.name + ".").startswith(prefix))
        reads = {False: list(outputs), True: list(outputs)}  # by whether the edge is a falling one
        for clock, data in (each for cell in outside for each in sampled(cell)):
            if clock:
                reads[clock.op is Op.NOT] += filter(None, data)
        cones = {edge: cone(nodes) for edge, nodes in reads.items()}
        for name, where in _imports[instance.module].netlist.blocking.items():
            signal = flat.signals.get(prefix + name)
            named = (node for node, cell in holder.items() if cell.name == prefix + name)
            for node in cone(signal.nodes if signal else named) & holder.keys():
                if any(node in cones[clock.op is Op.NOT] for clock in clocks_of(holder[node])):
                    raise race(prefix + name, where)


def latch_name(latch: Node) -> str:
    """The path of a latch with no initial value. `link` may have split it into bits."""
    path, low = latch.attr
    return f"{path}, bit {low}" if low else str(path)


def _has_source(module: Module) -> bool:
    return bool(module.foreign and module.foreign.has_source)


def _with_body(module: Module) -> Module:
    if not _has_source(module):
        return module
    known = _imported(module)
    known.body = known.body or _lowered(module, None)[0]
    return known.body


def _lowered(module: Module, path: str | None) -> tuple[Module, dict[str, int]]:
    from .yosys.body import lower_body

    with advice_for(module.foreign):
        return lower_body(module, _imported(module).netlist, path)


def _imported(module: Module) -> _Import:
    if module not in _imports or not _imports[module].is_current():
        from .yosys.body import read_netlist

        with advice_for(module.foreign):
            netlist = read_netlist(module)
        _imports[module] = _Import(netlist, {path: _version(path) for path in netlist.files})
    return _imports[module]


def _version(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_mtime_ns, status.st_size
