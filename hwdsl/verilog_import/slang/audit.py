"""Refuses what Yosys would read as something other than what a simulator runs, and not say so."""

from __future__ import annotations

from pyslang import SVInt, ast

from ..errors import refusal
from .listing import FAILING_TASKS
from .resets import acts_by_level, resets_of
from .sensitivity import check_sensitivity
from .statics import check_statics
from .unit import Unit
from .uses import changes_a_variable
from .walk import AstNode, Handlers, find, image_loads, is_edge, sensitivity, visit

_Kind = ast.SymbolKind
_LOGIC = (
    ast.ProceduralBlockSymbol,
    ast.ContinuousAssignSymbol,
    ast.InstanceSymbol,
    ast.PrimitiveInstanceSymbol,
    ast.UninstantiatedDefSymbol,
)
_Assertion = ast.ImmediateAssertionStatement | ast.ConcurrentAssertionStatement
_PULLED_NETS = ("tri0", "tri1", "trireg")
_PLAIN_GATES = ("and", "nand", "or", "nor", "xor", "xnor", "buf", "not")
_LOGICAL = (ast.BinaryOperator.LogicalAnd, ast.BinaryOperator.LogicalOr)
_COMPARISONS = (
    ast.BinaryOperator.Equality,
    ast.BinaryOperator.Inequality,
    ast.BinaryOperator.LessThan,
    ast.BinaryOperator.LessThanEqual,
    ast.BinaryOperator.GreaterThan,
    ast.BinaryOperator.GreaterThanEqual,
)
_PATTERN_MATCHES = (
    ast.BinaryOperator.CaseEquality,
    ast.BinaryOperator.CaseInequality,
    ast.BinaryOperator.WildcardEquality,
    ast.BinaryOperator.WildcardInequality,
)


def audit(unit: Unit, top: ast.InstanceSymbol) -> None:
    """Checks the hierarchy under an elaborated instance."""
    for instance in find(top, ast.InstanceSymbol):
        if instance.isModule:
            _check_has_body(unit, instance)
        elif not instance.isInterface:
            what = f"{instance.name}: {instance.definition.name} is a program"
            raise refusal(what, unit.place(instance.location))
        if instance.definition.unconnectedDrive == ast.UnconnectedDrive.Pull1:
            what = f"{instance.definition.name}: `unconnected_drive pulls its open inputs high"
            raise refusal(what, unit.place(instance.definition.location))
    for port in top.body.portList:
        if getattr(port, "direction", None) == ast.ArgumentDirection.InOut:
            raise refusal(f"the inout port {port.name}", unit.place(port.location))
    for use in find(top, ast.UninstantiatedDefSymbol):
        what = f"{use.name}: its module, {use.definitionName}, is not among the sources"
        raise refusal(what, unit.place(use.location))
    _check_timing_controls(unit, top)
    for symbol in find(top, ast.NetSymbol, ast.ContinuousAssignSymbol, ast.PrimitiveInstanceSymbol):
        if driver := _unsupported_driver(symbol):
            raise refusal(driver, unit.place(symbol.location))
    _check_x_and_z(unit, top)
    for path in find(top, ast.TimingPathSymbol):
        raise refusal("a path delay in a specify block", unit.place(path.location))
    for block in find(top, ast.ProceduralBlockSymbol):
        _check_resets_are_plain(unit, block)
    check_sensitivity(unit, top)
    check_statics(unit, top)
    _check_images(unit, top)
    _check_skipped_operands(unit, top)
    _check_assertion_actions(unit, top)


def _unsupported_driver(symbol: ast.Symbol) -> str | None:
    if getattr(symbol, "delay", None):
        return "a delay"
    if isinstance(symbol, ast.NetSymbol) and symbol.netType.name in _PULLED_NETS:
        return f"the {symbol.netType.name} net {symbol.name}"
    if isinstance(symbol, ast.PrimitiveInstanceSymbol):
        gate = symbol.primitiveType.name
        return None if gate in _PLAIN_GATES else f"the {gate} primitive {symbol.name}".rstrip()
    return None


def _check_timing_controls(unit: Unit, top: ast.InstanceSymbol) -> None:
    """`q <= #1 d` is common in plain RTL. Under SYNTHESIS it is read as synthesis reads it."""
    delays = find(top, ast.DelayControl, ast.Delay3Control)
    assignments = find(top, ast.AssignmentExpression) if delays else []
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


def _check_has_body(unit: Unit, instance: ast.InstanceSymbol) -> None:
    body = instance.body
    out = ast.ArgumentDirection.Out
    if not any(getattr(port, "direction", None) == out for port in body.portList):
        return
    if any(isinstance(member, _LOGIC) for member in body) or find(body, *_LOGIC):
        return
    if not any(each.initializer for each in find(body, ast.NetSymbol, ast.VariableSymbol)):
        what = f"{instance.definition.name}: it has outputs and no body, as a stub or encrypted IP"
        raise refusal(what, unit.place(instance.definition.location))


def _check_x_and_z(unit: Unit, top: ast.InstanceSymbol) -> None:
    """Outside a pattern, Z is a tristate, and a test of X would match 0 where it never passes."""
    driven, tests = ["a net"], list[ast.Expression]()
    skip = ast.VisitAction.Skip

    def check(expression: ast.Expression, value: object) -> None:
        if isinstance(value, SVInt) and value.hasUnknown:
            where = unit.place(expression.sourceRange.start)
            if tests:
                fix = "For a wildcard, use ==? or casez."
                raise refusal("an X or Z in a comparison or a condition", where, fix=fix)
            if value.countZs():
                raise refusal(f"the tristate driver of {driven[0]}", where)

    def test(*operands: ast.Expression) -> None:
        for operand in operands if not tests else ():
            tests.append(operand)
            visit(operand, handlers)
            tests.pop()

    def binary(each: ast.BinaryExpression) -> ast.VisitAction | None:
        if each.op in _COMPARISONS:
            test(each.left, each.right)
        return skip if each.op in _PATTERN_MATCHES else None

    def choice(each: ast.ConditionalStatement | ast.ConditionalExpression) -> None:
        test(*(condition.expr for condition in each.conditions))

    def named(use: ast.NamedValueExpression) -> None:
        if isinstance(use.symbol, ast.ParameterSymbol):
            check(use, use.symbol.value.value)

    def target(symbol: ast.Symbol | None) -> None:
        driven[0] = symbol.name if symbol else "a net"

    def case(statement: ast.CaseStatement) -> ast.VisitAction:
        for arm in filter(None, [*(item.stmt for item in statement.items), statement.defaultCase]):
            visit(arm, handlers)
        return skip

    handlers: Handlers = {
        _Kind.Parameter: lambda _: skip,
        _Kind.Net: target,
        ast.StatementKind.Case: case,
        ast.ExpressionKind.Assignment: lambda each: target(each.left.getSymbolReference()),
        ast.ExpressionKind.BinaryOp: binary,
        ast.ExpressionKind.ConditionalOp: choice,
        ast.StatementKind.Conditional: choice,
        ast.ExpressionKind.Inside: lambda _: skip,
        ast.ExpressionKind.NamedValue: named,
        ast.ExpressionKind.IntegerLiteral: lambda each: check(each, each.value),
        ast.ExpressionKind.UnbasedUnsizedIntegerLiteral: lambda each: check(each, each.value),
    }
    visit(top, handlers)


def _check_resets_are_plain(unit: Unit, block: ast.ProceduralBlockSymbol) -> None:
    """The listing must see each assignment of an asynchronous reset, and a task hides its own."""
    events, body = sensitivity(block)
    edges = sum(map(is_edge, events))
    resets = resets_of(block.syntax) if edges > 1 else None
    ifs = find(body, ast.ConditionalStatement) if resets else []
    tests = [each for each in ifs if resets and any(each.syntax is test for test in resets.tests)]
    if edges > 2 and not (resets and acts_by_level(block, resets, events, tests)):
        what = "a block that does not end in an if-else chain on its one-bit sets and resets"
        raise refusal(what, unit.place(block.location))
    for test in tests:
        for call in (e.expr for e in find(test.ifTrue, ast.ExpressionStatement)):
            if isinstance(call, ast.CallExpression) and not call.isSystemCall:
                what = f"a call of {call.subroutineName} in an asynchronous reset"
                raise refusal(what, unit.place(call.sourceRange.start))


def _check_assertion_actions(unit: Unit, top: ast.InstanceSymbol) -> None:
    """Yosys leaves out final blocks and an assertion's actions. A failure stops the run anyway."""
    for block in find(top, ast.ProceduralBlockSymbol):
        if block.procedureKind == ast.ProceduralBlockKind.Final and _can_fail(block):
            raise refusal("a check in a final block", unit.place(block.location))
    for assertion in _assertions(top):
        if (action := assertion.ifTrue) and (changes_a_variable(action) or _can_fail(action)):
            what = "an assertion that stops the run or changes a variable when it passes"
            raise refusal(what, unit.place(assertion.sourceRange.start))


def _assertions(root: AstNode) -> list[_Assertion]:
    found: list[_Assertion] = find(
        root, ast.ImmediateAssertionStatement, ast.ConcurrentAssertionStatement
    )
    return found


def _can_fail(code: AstNode) -> bool:
    """Any call of the module's own tasks and functions counts."""
    calls = find(code, ast.CallExpression)
    stops = (call.subroutineName in FAILING_TASKS or not call.isSystemCall for call in calls)
    return any(stops) or bool(_assertions(code))


def _check_images(unit: Unit, top: ast.InstanceSymbol) -> None:
    """Yosys would take each number in the file for a whole row."""
    for call in image_loads(top):
        array = call.arguments[1].type.canonicalType
        if array.isUnpackedArray and array.elementType.isUnpackedArray:
            what = f"{call.subroutineName} into an array with several dimensions"
            raise refusal(what, unit.place(call.sourceRange.start))


def _check_skipped_operands(unit: Unit, top: ast.InstanceSymbol) -> None:
    """Yosys runs every operand, where a simulator runs only those that it needs.

    The listing runs the tests of a `unique` or `priority` statement more than once.
    """
    skippable = [each.right for each in find(top, ast.BinaryExpression) if each.op in _LOGICAL]
    for choice in find(top, ast.ConditionalExpression):
        skippable += (choice.left, choice.right)
    for case in find(top, ast.CaseStatement):
        if getattr(case.syntax, "uniqueOrPriority", None):
            skippable += [case.expr, *(each for item in case.items for each in item.expressions)]
    for first in find(top, ast.ConditionalStatement):
        branch: ast.Statement = first
        is_qualified = getattr(first.syntax, "uniqueOrPriority", None)
        while is_qualified and isinstance(branch, ast.ConditionalStatement):
            skippable += (condition.expr for condition in branch.conditions)
            branch = branch.ifFalse
    for operand in filter(changes_a_variable, skippable):
        what = "an operand of &&, || or ?:, or a unique or priority test, that changes a variable"
        raise refusal(what, unit.place(operand.sourceRange.start))
