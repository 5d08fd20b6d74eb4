"""Refuses what Yosys would read as something other than what a simulator runs, and not say so."""

from __future__ import annotations

from typing import Any

from pyslang import SVInt, ast

from ..errors import refusal
from .listing import FAILING_TASKS
from .resets import acts_by_level, resets_of
from .sensitivity import changes_a_variable, check_triggers
from .unit import Unit
from .walk import find, image_loads, is_edge, sensitivity, visit

_Kind = ast.SymbolKind
_LOGIC = (
    _Kind.ProceduralBlock,
    _Kind.ContinuousAssign,
    _Kind.Instance,
    _Kind.PrimitiveInstance,
    _Kind.UninstantiatedDef,
)
_DELAYS = (ast.TimingControlKind.Delay, ast.TimingControlKind.Delay3)
_ASSERTIONS = (ast.StatementKind.ImmediateAssertion, ast.StatementKind.ConcurrentAssertion)
_PULLED_NETS = ("tri0", "tri1", "trireg")
_PLAIN_GATES = ("and", "nand", "or", "nor", "xor", "xnor", "buf", "not")
_LOGICAL = (ast.BinaryOperator.LogicalAnd, ast.BinaryOperator.LogicalOr)
_PATTERN_MATCHES = (
    ast.BinaryOperator.CaseEquality,
    ast.BinaryOperator.CaseInequality,
    ast.BinaryOperator.WildcardEquality,
    ast.BinaryOperator.WildcardInequality,
)


def audit(unit: Unit, top: Any) -> None:
    """Checks the hierarchy under an elaborated instance."""
    for instance in find(top, _Kind.Instance):
        if instance.isModule:
            _check_has_body(unit, instance)
        if instance.definition.unconnectedDrive == ast.UnconnectedDrive.Pull1:
            what = f"{instance.definition.name}: `unconnected_drive pulls its open inputs high"
            raise refusal(what, unit.place(instance.definition.location))
    for port in top.body.portList:
        if port.direction == ast.ArgumentDirection.InOut:
            raise refusal(f"the inout port {port.name}", unit.place(port.location))
    for use in find(top, _Kind.UninstantiatedDef):
        what = f"{use.name}: its module, {use.definitionName}, is not among the sources"
        raise refusal(what, unit.place(use.location))
    _check_timing_controls(unit, top)
    for symbol in find(top, _Kind.Net, _Kind.ContinuousAssign, _Kind.PrimitiveInstance):
        if symbol.delay:
            raise refusal("a delay", unit.place(symbol.location))
        if symbol.kind == _Kind.Net and symbol.netType.name in _PULLED_NETS:
            what = f"the {symbol.netType.name} net {symbol.name}"
            raise refusal(what, unit.place(symbol.location))
        if symbol.kind == _Kind.PrimitiveInstance and symbol.primitiveType.name not in _PLAIN_GATES:
            what = f"the {symbol.primitiveType.name} primitive {symbol.name}".rstrip()
            raise refusal(what, unit.place(symbol.location))
    _check_nothing_floats(unit, top)
    for path in find(top, _Kind.TimingPath):
        raise refusal("a path delay in a specify block", unit.place(path.location))
    for block in find(top, _Kind.ProceduralBlock):
        _check_resets_are_plain(unit, block)
    check_triggers(unit, top)
    _check_images(unit, top)
    _check_skipped_operands(unit, top)
    _check_assertion_actions(unit, top)


def _check_timing_controls(unit: Unit, top: Any) -> None:
    """`q <= #1 d` is common in plain RTL. Under SYNTHESIS it is read as synthesis reads it."""
    delays = find(top, *_DELAYS)
    assignments = find(top, ast.ExpressionKind.Assignment) if delays else []
    droppable = {
        each.timingControl.sourceRange.start
        for each in assignments
        if each.isNonBlocking and each.timingControl
    }
    for start in (delay.sourceRange.start for delay in delays):
        error = refusal("a delay", unit.place(start))
        if start not in droppable:
            raise error
        if "SYNTHESIS" not in dict(unit.foreign.defines):
            fix = 'Add SYNTHESIS to defines to drop it, or simulate with backend="icarus".'
            raise type(error)(error.what, fix, error.where)


def _check_has_body(unit: Unit, instance: Any) -> None:
    body = instance.body
    out = ast.ArgumentDirection.Out
    if not any(getattr(port, "direction", None) == out for port in body.portList):
        return
    if any(member.kind in _LOGIC for member in body) or find(body, *_LOGIC):
        return
    if not any(each.initializer for each in find(body, _Kind.Net, _Kind.Variable)):
        what = f"{instance.definition.name}: it has outputs and no body, as a stub or encrypted IP"
        raise refusal(what, unit.place(instance.definition.location))


def _check_nothing_floats(unit: Unit, top: Any) -> None:
    """Yosys reads most Zs as X. Only in a pattern, where it is a wildcard, is Z no tristate."""
    driven = ["a net"]
    skip = ast.VisitAction.Skip

    def check(expression: Any, value: Any) -> None:
        if isinstance(value, SVInt) and value.hasUnknown and value.countZs():
            where = unit.place(expression.sourceRange.start)
            raise refusal(f"the tristate driver of {driven[0]}", where)

    def named(use: Any) -> None:
        if use.symbol.kind == _Kind.Parameter:
            check(use, use.symbol.value.value)

    def target(symbol: Any) -> None:
        driven[0] = symbol.name if symbol else "a net"

    def case(statement: Any) -> ast.VisitAction:
        for arm in filter(None, [*(item.stmt for item in statement.items), statement.defaultCase]):
            visit(arm, handlers)
        return skip

    handlers: dict[Any, Any] = {
        _Kind.Parameter: lambda _: skip,
        _Kind.Net: target,
        ast.StatementKind.Case: case,
        ast.ExpressionKind.Assignment: lambda each: target(each.left.getSymbolReference()),
        ast.ExpressionKind.BinaryOp: lambda each: skip if each.op in _PATTERN_MATCHES else None,
        ast.ExpressionKind.Inside: lambda _: skip,
        ast.ExpressionKind.NamedValue: named,
        ast.ExpressionKind.IntegerLiteral: lambda each: check(each, each.value),
        ast.ExpressionKind.UnbasedUnsizedIntegerLiteral: lambda each: check(each, each.value),
    }
    visit(top, handlers)


def _check_resets_are_plain(unit: Unit, block: Any) -> None:
    """The listing must see each assignment of an asynchronous reset, and a task hides its own."""
    events, body = sensitivity(block)
    edges = sum(map(is_edge, events))
    resets = resets_of(block.syntax) if edges > 1 else None
    ifs = find(body, ast.StatementKind.Conditional) if resets else []
    tests = [each for each in ifs if resets and any(each.syntax is test for test in resets.tests)]
    if edges > 2 and not (resets and acts_by_level(block, resets, events, tests)):
        what = "a block that does not end in an if-else chain on its one-bit sets and resets"
        raise refusal(what, unit.place(block.location))
    for test in tests:
        for call in (e.expr for e in find(test.ifTrue, ast.StatementKind.ExpressionStatement)):
            if call.kind == ast.ExpressionKind.Call and not call.isSystemCall:
                what = f"a call of {call.subroutineName} in an asynchronous reset"
                raise refusal(what, unit.place(call.sourceRange.start))


def _check_assertion_actions(unit: Unit, top: Any) -> None:
    """Yosys leaves out final blocks and an assertion's actions. A failure stops the run anyway."""
    for block in find(top, _Kind.ProceduralBlock):
        if block.procedureKind == ast.ProceduralBlockKind.Final and _can_fail(block):
            raise refusal("a check in a final block", unit.place(block.location))
    for assertion in find(top, *_ASSERTIONS):
        if (action := assertion.ifTrue) and (changes_a_variable(action) or _can_fail(action)):
            what = "an assertion that stops the run or changes a variable when it passes"
            raise refusal(what, unit.place(assertion.sourceRange.start))


def _can_fail(code: Any) -> bool:
    """Any call of the module's own tasks and functions counts."""
    calls = find(code, ast.ExpressionKind.Call)
    stops = (call.subroutineName in FAILING_TASKS or not call.isSystemCall for call in calls)
    return any(stops) or bool(find(code, *_ASSERTIONS))


def _check_images(unit: Unit, top: Any) -> None:
    """Yosys would take each number in the file for a whole row."""
    for call in image_loads(top):
        array = call.arguments[1].type.canonicalType
        if array.isUnpackedArray and array.elementType.isUnpackedArray:
            what = f"{call.subroutineName} into an array with several dimensions"
            raise refusal(what, unit.place(call.sourceRange.start))


def _check_skipped_operands(unit: Unit, top: Any) -> None:
    """Yosys runs every operand, where a simulator runs only those that it needs.

    The listing runs the tests of a `unique` or `priority` statement more than once.
    """
    skippable = [
        each.right for each in find(top, ast.ExpressionKind.BinaryOp) if each.op in _LOGICAL
    ]
    for choice in find(top, ast.ExpressionKind.ConditionalOp):
        skippable += (choice.left, choice.right)
    for branch in find(top, ast.StatementKind.Case, ast.StatementKind.Conditional):
        if not branch.syntax.uniqueOrPriority:
            continue
        if branch.kind == ast.StatementKind.Case:
            skippable += [branch.expr, *(e for item in branch.items for e in item.expressions)]
        while branch and branch.kind == ast.StatementKind.Conditional:
            skippable += (condition.expr for condition in branch.conditions)
            branch = branch.ifFalse
    for operand in filter(changes_a_variable, skippable):
        what = "an operand of &&, || or ?:, or a unique or priority test, that changes a variable"
        raise refusal(what, unit.place(operand.sourceRange.start))
