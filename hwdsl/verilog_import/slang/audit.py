"""Refuses what Yosys would read as something other than what a simulator runs, and not say so."""

from __future__ import annotations

from pyslang import SVInt, ast

from ..errors import refusal
from .listing import FAILING_TASKS
from .primitives import udp_instances
from .races import changing_signals
from .resets import acts_by_level, clock_if_inverted, resets_of
from .sensitivity import check_sensitivity
from .statics import check_statics
from .unit import Unit
from .uses import changes_a_variable, uses_in
from .walk import AstNode, Handlers, find, image_loads, is_edge, sensitivity, signals_in, visit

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
    _check_inouts(unit, top)
    for use in find(top, ast.UninstantiatedDefSymbol):
        what = f"{use.name}: its module, {use.definitionName}, is not among the sources"
        raise refusal(what, unit.place(use.location))
    _check_tables(unit, top)
    for symbol in find(top, ast.NetSymbol, ast.ContinuousAssignSymbol, ast.PrimitiveInstanceSymbol):
        if driver := _unsupported_driver(symbol):
            raise refusal(driver, unit.place(symbol.location))
    _check_x_and_z(unit, top)
    for block in find(top, ast.ProceduralBlockSymbol):
        _check_resets_are_plain(unit, block)
    check_sensitivity(unit, top)
    check_statics(unit, top)
    _check_images(unit, top)
    _check_skipped_operands(unit, top)
    _check_assertion_actions(unit, top)


def _unsupported_driver(symbol: ast.Symbol) -> str | None:
    if isinstance(symbol, ast.NetSymbol) and symbol.netType.name in _PULLED_NETS:
        return f"the {symbol.netType.name} net {symbol.name}"
    if isinstance(symbol, ast.PrimitiveInstanceSymbol):
        gate = symbol.primitiveType.name
        is_table = (
            symbol.primitiveType.primitiveKind == ast.PrimitiveSymbol.PrimitiveKind.UserDefined
        )
        return (
            None
            if is_table or gate in _PLAIN_GATES
            else f"the {gate} primitive {symbol.name}".rstrip()
        )
    return None


def _check_inouts(unit: Unit, top: ast.InstanceSymbol) -> None:
    """Only power pins pass: the rule or the caller has set them aside, and nothing drives them."""
    inouts = {
        port.internalSymbol.hierarchicalPath: port
        for port in find(top, ast.PortSymbol)
        if port.direction == ast.ArgumentDirection.InOut and port.internalSymbol
    }
    for port in top.body.portList:
        is_inout = getattr(port, "direction", None) == ast.ArgumentDirection.InOut
        if is_inout and port.name not in dict(unit.foreign.power):
            fix = f'If it is a power pin, tie it or leave it open: power={{"{port.name}": 1}}'
            raise refusal(f"the inout port {port.name}", unit.place(port.location), fix=fix)
    for path in sorted(_driven(top) & inouts.keys()) if unit.foreign.power else ():
        what = f"the inout port {inouts[path].name}, which the module drives"
        raise refusal(what, unit.place(inouts[path].location))


def _driven(top: ast.InstanceSymbol) -> set[str]:
    """The signals that anything assigns, but for those only handed to an inout port."""
    roots: list[AstNode] = [*find(top, ast.ProceduralBlockSymbol, ast.SubroutineSymbol)]
    roots += (each.assignment for each in find(top, ast.ContinuousAssignSymbol))
    roots += (
        pin for gate in find(top, ast.PrimitiveInstanceSymbol) for pin in gate.portConnections
    )
    for each in (c for cell in find(top.body, ast.InstanceSymbol) for c in cell.portConnections):
        if getattr(each.port, "direction", None) == ast.ArgumentDirection.Out and each.expression:
            roots.append(each.expression)
    return {use.path for root in roots for use in uses_in(root) if use.assignment}


def _check_tables(unit: Unit, top: ast.InstanceSymbol) -> None:
    instances = udp_instances(top)
    moving = changing_signals(top) if any(table.notifiers for _, table in instances) else set()
    for instance, table in instances:
        notifiers = (signals_in(instance.portConnections[1 + at]) for at in table.notifiers)
        if not table.fits or any(each & moving for each in notifiers):
            what = f"the primitive {table.primitive.name}: it is no gate, latch or flip-flop"
            raise refusal(what, unit.place(instance.location))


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
        branch = test.ifFalse if clock_if_inverted(block) else test.ifTrue
        for call in (e.expr for e in find(branch, ast.ExpressionStatement)) if branch else ():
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
