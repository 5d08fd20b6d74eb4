"""Which variables are read later: for a state machine's yields, and for stores that are lost.

A signal is a value, so `entry.count += 1` only rebinds `entry`. If nothing reads it again, its
author meant to change what it was copied from.
"""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace

from .syntax import HOOKS, Attempt, Chain, parameters_of

Names = frozenset[str]
_NONE: Names = frozenset()
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)


def unread_stores(function: ast.FunctionDef) -> set[ast.Name]:
    """The variable at the root of each such target, in a normalised function."""
    if not _has_part_store(function.body):
        return set()
    analysis = _Liveness()
    analysis.settle(function)
    return analysis.unread


def read_after(function: ast.FunctionDef, steps: Collection[ast.AST]) -> dict[ast.AST, Names]:
    """For each of these assignments, what may be read once its value has been worked out."""
    analysis = _AcrossSteps(steps)
    analysis.settle(function)
    return analysis.live


def _has_part_store(statements: list[ast.stmt]) -> bool:
    """Whether the analysis is needed. `self` is an object, and never a signal."""
    for node in statements:
        for target in getattr(node, "targets", None) or [getattr(node, "target", None)]:
            for part in getattr(target, "elts", [target]):
                if isinstance(part, ast.Attribute | ast.Subscript):
                    if getattr(_root(part), "id", "self") != "self":
                        return True
        blocks = (getattr(node, field, []) for field in ("arms", "body", "orelse"))
        if not isinstance(node, ast.FunctionDef) and any(map(_has_part_store, blocks)):
            return True
    return False


@dataclass(frozen=True)
class _Exits:
    """What is read after a `break`, after a `continue`, and by closures and handlers."""

    anywhere: Names
    on_break: Names = _NONE
    on_continue: Names = _NONE


class _Liveness:
    """Each method takes the names that are read after some code, and gives those before it."""

    def __init__(self) -> None:
        self.is_unsettled = True
        self.unread: set[ast.Name] = set()
        self.only_loses: dict[ast.stmt, str] = {}  # statements that do nothing else, and the name
        self._next_turn: dict[ast.stmt, Names] = {}

    def settle(self, function: ast.FunctionDef) -> None:
        exits = _Exits(anywhere=_shared_names(function))
        while self.is_unsettled:  # each round carries reads round one more level of loops
            self.is_unsettled = False
            self.unread.clear()
            self.only_loses.clear()
            self.block(function.body, _NONE, exits)

    def block(self, statements: list[ast.stmt], live: Names, exits: _Exits) -> Names:
        for statement in reversed(statements):
            live = self._statement(statement, live, exits)
        return live

    def _statement(self, node: ast.stmt, live: Names, exits: _Exits) -> Names:
        match node:
            case ast.Assign(targets, value):
                return self._store(node, targets, value, live, exits)
            case ast.AnnAssign(target, _, ast.expr() as value):
                return self._store(node, [target], value, live, exits)
            case ast.AugAssign(ast.Attribute() | ast.Subscript() as target, op, value):
                if not isinstance(op, ast.MatMult):  # `@=` wires, and rebinds nothing
                    return self._store(node, [target], value, live, exits)
            case ast.If() | Chain():
                arms = node.arms if isinstance(node, Chain) else [node]
                blocks = [*(arm.body for arm in arms), node.orelse]
                before = _NONE.union(*(self.block(each, live, exits) for each in blocks))
                reads = _reads(arm.test for arm in arms)
                # Tests that guard nothing but lost stores are lost with them.
                lost = {self.only_loses.get(each) for block in blocks for each in block}
                if len(lost) == 1 and (name := lost.pop()):
                    self.only_loses[node] = name
                    reads -= {name}
                return before | reads
            case ast.For() | ast.While():
                return self._loop(node, live, exits)
            case Attempt():  # an exception may leave it at any point
                live -= {node.result}
                inside = replace(exits, anywhere=exits.anywhere | live | _reads([node.opening]))
                return live | _reads([node.opening]) | self.block(node.body, live, inside)
            case ast.Return():
                return _reads([node])
            case ast.Break():
                return exits.on_break
            case ast.Continue():
                return exits.on_continue
        return live | _reads([node])

    def _loop(self, node: ast.For | ast.While, live: Names, exits: _Exits) -> Names:
        known = self._next_turn.get(node, _NONE)
        turn = self.block(node.body, known, replace(exits, on_break=live, on_continue=known))
        if isinstance(node, ast.While):
            turn |= _reads([node.test])
        else:
            turn -= _targeted([node.target])[0]
        turn |= self.block(node.orelse, live, exits)
        self.is_unsettled |= turn != known
        self._next_turn[node] = turn
        return turn | _reads([node.iter]) if isinstance(node, ast.For) else turn

    def _store(
        self, node: ast.stmt, targets: list[ast.expr], value: ast.expr, live: Names, exits: _Exits
    ) -> Names:
        whole, parts = _targeted(targets)
        unread = {root for root in parts if root.id not in live | exits.anywhere}
        self.unread |= unread
        reads = _reads([*targets, value])
        # In `e.n = e.n + 1`, a read that only feeds a lost store is lost with it.
        if unread and not whole and len({root.id for root in parts}) == 1:
            self.only_loses[node] = unread.pop().id
            reads -= {self.only_loses[node]}
        return live - whole | reads


class _AcrossSteps(_Liveness):
    """Here every store into a part counts as a read: the variable may name an object."""

    def __init__(self, steps: Collection[ast.AST]) -> None:
        super().__init__()
        self.live: dict[ast.AST, Names] = dict.fromkeys(steps, _NONE)

    def _store(
        self, node: ast.stmt, targets: list[ast.expr], value: ast.expr, live: Names, exits: _Exits
    ) -> Names:
        live = live - _targeted(targets)[0] | _reads(targets)
        if node in self.live:
            self.live[node] = live | exits.anywhere
        return live | _reads([value])


def _targeted(targets: list[ast.expr]) -> tuple[set[str], set[ast.Name]]:
    """The variables that are assigned, and those of which a part is."""
    whole, parts = set(), set()
    pending = list(targets)
    while pending:
        target = pending.pop()
        if isinstance(target, ast.Tuple | ast.List | ast.Starred):
            pending += [target.value] if isinstance(target, ast.Starred) else target.elts
        elif isinstance(target, ast.Name):
            whole.add(target.id)
        elif root := _root(target):
            parts.add(root)
    return whole, parts


def _root(target: ast.expr) -> ast.Name | None:
    while isinstance(target, ast.Attribute | ast.Subscript):
        target = target.value
    return target if isinstance(target, ast.Name) else None


def _reads(nodes: Iterable[ast.AST]) -> Names:
    """The variables that code may read, other than those that its inner scopes bind."""
    found, pending = set(), [(node, _NONE) for node in nodes]
    while pending:
        node, hidden = pending.pop()
        if isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
            found.add(node.target.id)
        elif isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Store):
            found.update({node.id} - hidden)
        elif isinstance(node, ast.Lambda | ast.FunctionDef):
            pending.append((node.args, hidden))
            hidden |= {each.arg for each in node.args.args}
        elif isinstance(node, _COMPREHENSIONS):
            pending.append((node.generators[0].iter, hidden))
            parts = (part for clause in node.generators for part in ast.walk(clause.target))
            hidden |= {part.id for part in parts if isinstance(part, ast.Name)}
        pending += [(child, hidden) for child in ast.iter_child_nodes(node)]
    return frozenset(found)


def _shared_names(function: ast.FunctionDef) -> Names:
    """The variables that other functions may read at any time."""
    inside = [node for statement in function.body for node in ast.walk(statement)]
    closures = _reads(n for n in inside if isinstance(n, ast.FunctionDef | ast.Lambda))
    own = {n.id for n in inside if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
    own |= {each.arg for each in parameters_of(function.args)}
    others = {n.id for n in inside if isinstance(n, ast.Name)} - own
    declared = (n.names for n in inside if isinstance(n, ast.Global | ast.Nonlocal))
    return frozenset(x for x in closures.union(others, *declared) if not x.startswith(HOOKS))
