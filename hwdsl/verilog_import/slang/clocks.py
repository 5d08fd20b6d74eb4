"""Finds the inputs of a Verilog module that are clocks, by how they are used and not by name."""

from __future__ import annotations

from collections import defaultdict
from typing import Any

from pyslang import ast

from .walk import find, is_edge, sensitivity, signals_in


def clock_ports(top: Any) -> set[str]:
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
        reached, pending = {net}, [net]
        while pending:
            new = feeds[pending.pop()] - reached
            reached |= new
            pending += new
        ports = {inputs[path] for path in reached if path in inputs}
        if len(ports) == 1:  # in `clk & en`, nothing tells which of the two is the clock
            clocks |= ports
    return clocks


def has_edges(top: Any) -> bool:
    """Whether anything under an instance runs on an edge, of whatever signal."""
    return any(map(is_edge, find(top, ast.TimingControlKind.SignalEvent)))


def _is_plain(port: Any) -> bool:
    return bool(port.kind == ast.SymbolKind.Port and port.internalSymbol)


def _clock_nets(top: Any) -> set[str]:
    nets: set[str] = set()
    for block in find(top, ast.SymbolKind.ProceduralBlock):
        events, body = sensitivity(block)
        edges = [signals_in(event.expr) for event in events if is_edge(event)]
        if len(edges) > 1:  # those that the block also tests are asynchronous resets
            tested = signals_in(body)
            edges = [edge for edge in edges if tested.isdisjoint(edge)]
        if len(edges) == 1 and len(edges[0]) == 1:
            nets |= edges[0]
    return nets


def _feeds(top: Any) -> defaultdict[str, set[str]]:
    """For each one-bit net, the nets that drive it with no register or latch between."""
    feeds: defaultdict[str, set[str]] = defaultdict(set)
    kinds = ast.SymbolKind
    for symbol in find(top.body, kinds.ContinuousAssign, kinds.Net, kinds.Instance):
        if symbol.kind == kinds.Net:
            if symbol.initializer and symbol.type.bitWidth == 1:
                feeds[symbol.hierarchicalPath] |= signals_in(symbol.initializer)
        elif symbol.kind == kinds.ContinuousAssign:
            assignment = symbol.assignment
            if not assignment.bad and assignment.type.bitWidth == 1:
                for path in signals_in(assignment.left):
                    feeds[path] |= signals_in(assignment.right)
        else:
            for connection in symbol.portConnections:
                port, outside = connection.port, connection.expression
                if not (_is_plain(port) and outside and port.type.bitWidth == 1):
                    continue
                inside = port.internalSymbol.hierarchicalPath
                if port.direction == ast.ArgumentDirection.In:
                    feeds[inside] |= signals_in(outside)
                else:
                    for path in signals_in(outside):
                        feeds[path].add(inside)
    return feeds
