"""Finds the inputs of a Verilog module that are clocks, by how they are used and not by name."""

from __future__ import annotations

from collections import defaultdict
from typing import TypeGuard

from pyslang import ast

from hwdsl.ir import reachable

from .primitives import udp_instances
from .walk import find, is_edge, sensitivity, signals_in


def clock_ports(top: ast.InstanceSymbol) -> set[str]:
    """The one-bit inputs whose edges run an `always` block, through wires, gates and instances."""
    inputs = {
        port.internalSymbol.hierarchicalPath: port.name
        for port in top.body.portList
        if _is_plain(port) and port.direction == ast.ArgumentDirection.In
        if port.type.bitWidth == 1
    }
    feeds = _feeds(top)
    clocks: set[str] = set()
    for net in _clock_nets(top):
        reached = reachable([net], feeds.__getitem__)
        ports = {inputs[path] for path in reached if path in inputs}
        if len(ports) == 1:  # in `clk & en`, nothing tells which of the two is the clock
            clocks |= ports
    return clocks


def has_edges(top: ast.InstanceSymbol) -> bool:
    """Whether anything under an instance runs on an edge, of whatever signal."""
    has_flip_flops = any(table.clock for _, table in udp_instances(top))
    return has_flip_flops or any(map(is_edge, find(top, ast.SignalEventControl)))


def clock_events(block: ast.ProceduralBlockSymbol) -> list[ast.SignalEventControl]:
    """Of several edges, those that the block also tests are asynchronous resets."""
    events, body = sensitivity(block)
    edges = list(filter(is_edge, events))
    tested = signals_in(body) if len(edges) > 1 else set()
    return [edge for edge in edges if tested.isdisjoint(signals_in(edge.expr))]


def _is_plain(port: ast.Symbol) -> TypeGuard[ast.PortSymbol]:
    return isinstance(port, ast.PortSymbol) and bool(port.internalSymbol)


def _clock_nets(top: ast.InstanceSymbol) -> set[str]:
    nets: set[str] = set()
    for block in find(top, ast.ProceduralBlockSymbol):
        edges = [signals_in(event.expr) for event in clock_events(block)]
        if len(edges) == 1 and len(edges[0]) == 1:
            nets |= edges[0]
    for instance, table in udp_instances(top):
        if table.clock:
            nets |= signals_in(instance.portConnections[1 + table.clock[0]])
    return nets


def _feeds(top: ast.InstanceSymbol) -> defaultdict[str, set[str]]:
    """For each one-bit net, the nets that drive it with no register or latch between."""
    feeds: defaultdict[str, set[str]] = defaultdict(set)
    for net in find(top.body, ast.NetSymbol):
        if net.initializer and net.type.bitWidth == 1:
            feeds[net.hierarchicalPath] |= signals_in(net.initializer)
    for assignment in (each.assignment for each in find(top.body, ast.ContinuousAssignSymbol)):
        if isinstance(assignment, ast.AssignmentExpression) and assignment.type.bitWidth == 1:
            for path in signals_in(assignment.left):
                feeds[path] |= signals_in(assignment.right)
    for gate in find(top.body, ast.PrimitiveInstanceSymbol):
        if gate.primitiveType.name in ("buf", "not"):
            *outputs, source = map(signals_in, gate.portConnections)
            for path in set().union(*outputs):
                feeds[path] |= source
    for instance in find(top.body, ast.InstanceSymbol):
        for port, outside in ((each.port, each.expression) for each in instance.portConnections):
            if not (_is_plain(port) and outside and port.type.bitWidth == 1):
                continue
            inside = port.internalSymbol.hierarchicalPath
            if port.direction == ast.ArgumentDirection.In:
                feeds[inside] |= signals_in(outside)
            else:
                for path in signals_in(outside):
                    feeds[path].add(inside)
    return feeds
