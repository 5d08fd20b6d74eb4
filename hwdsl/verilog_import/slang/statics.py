"""Refuses a static function or task that may read what an earlier call left in its variables.

A simulator shares them among all calls. Yosys gives each call its own, or starts them afresh.
"""

from __future__ import annotations

from collections import Counter
from functools import reduce

from pyslang import SVInt, ast

from ..errors import refusal
from .unit import Unit
from .uses import Use, all_bits, indices_in, uses_in
from .walk import AstNode, Handlers, as_int, find, is_edge, sensitivity, visit

_Assigned = dict[str, int]  # by path, a mask of the elements that every way here has assigned
_LOOPS = (
    ast.ForLoopStatement,
    ast.ForeachLoopStatement,
    ast.RepeatLoopStatement,
    ast.WhileLoopStatement,
    ast.DoWhileLoopStatement,
)
_WIDEST_FULL_CASE = 16  # bits


def check_statics(unit: Unit, top: ast.InstanceSymbol) -> None:
    calls: list[ast.CallExpression] = []
    # A constant function starts afresh in a simulator too.
    handlers: Handlers = {ast.SymbolKind.Parameter: lambda _: ast.VisitAction.Skip}
    visit(top, {**handlers, ast.ExpressionKind.Call: calls.append})
    called: dict[str, ast.SubroutineSymbol] = {}
    counts: Counter[str] = Counter()
    for call in calls:
        if isinstance(routine := call.subroutine, ast.SubroutineSymbol):
            path = routine.hierarchicalPath
            counts[path] += 1
            if called.setdefault(path, routine) is routine and counts[path] == 1:
                calls += [] if _is_under(path, top) else find(routine.body, ast.CallExpression)
    for path, routine in called.items():
        for use in _Flow(routine).stale:
            if use.symbol.initializer or counts[path] > 1 or not _runs_once_an_edge(path, top):
                what = (
                    f"{routine.name}: its static {use.symbol.name} may keep a value between calls"
                )
                fix = "Declare it automatic, or assign that variable before each use."
                raise refusal(what, unit.place(use.symbol.location), fix=fix)


def _is_under(path: str, top: ast.InstanceSymbol) -> bool:
    return path.startswith(top.hierarchicalPath + ".")


def _runs_once_an_edge(path: str, top: ast.InstanceSymbol) -> bool:
    """With one call, in a clocked block and in no loop, its variables import as registers."""

    def calls_it(root: AstNode) -> bool:
        called = (call.subroutine for call in find(root, ast.CallExpression))
        return any(getattr(each, "hierarchicalPath", None) == path for each in called)

    return any(
        any(map(is_edge, events)) and calls_it(body) and not any(map(calls_it, find(body, *_LOOPS)))
        for events, body in map(sensitivity, find(top, ast.ProceduralBlockSymbol))
    )


class _Flow:
    """Definite assignment. `stale` has the reads that may come before the call's own assignment.

    A loop is taken to run, and one that assigns by its counter to assign every element.
    """

    def __init__(self, routine: ast.SubroutineSymbol) -> None:
        self.stale: list[Use] = []
        self._context, self._counters = ast.EvalContext(routine), set[str]()
        self._changing: _Assigned = {}
        result = [Use(each, all_bits(each)) for each in filter(None, [routine.returnValVar])]
        changes = [use for use in uses_in(routine.body) if use.is_blocking]
        for use in changes + result * bool(find(routine.body, ast.ReturnStatement)):
            if use.path.startswith(routine.hierarchicalPath + "."):
                bits = use.mask or all_bits(use.symbol)
                self._changing[use.path] = self._changing.get(use.path, 0) | bits
        outputs = [a for a in routine.arguments if a.direction == ast.ArgumentDirection.Out]
        self._outputs = [Use(each, all_bits(each)) for each in outputs]
        given = {a.hierarchicalPath: -1 for a in routine.arguments if a not in outputs}
        if self._changing:
            end = self._statement(routine.body, given)
            self._read([*self._outputs, *result], end)

    def _read(self, uses: list[Use], assigned: _Assigned) -> None:
        for use in uses:
            changing, known = self._changing.get(use.path, 0), assigned.get(use.path, 0)
            if changing & ~known & use.mask or (changing and not known and not use.mask):
                self.stale.append(use)

    def _run(self, code: AstNode, assigned: _Assigned) -> _Assigned:
        assigned = dict(assigned)
        for use in uses_in(code, holds=True):
            if not use.assignment:
                self._read([use], assigned)
            elif use.mask or all(each.path in self._counters for each in indices_in(use)):
                assigned[use.path] = assigned.get(use.path, 0) | (use.mask or -1)
        return assigned

    def _statement(self, code: ast.Statement | None, assigned: _Assigned) -> _Assigned:
        match code:
            case None:
                return assigned
            case ast.StatementList():
                return reduce(lambda known, each: self._statement(each, known), code.list, assigned)
            case ast.BlockStatement():
                return self._statement(code.body, assigned)
            case ast.VariableDeclStatement():
                is_run = code.symbol.lifetime == ast.VariableLifetime.Automatic
                value = code.symbol.initializer
                return self._run(value, assigned) if is_run and value else assigned
            case ast.ReturnStatement():
                self._read(self._outputs, self._run(code, assigned))
                if not code.expr:
                    return assigned
                return dict.fromkeys(self._changing, -1)
            case ast.ConditionalStatement():
                test, arms = code.conditions[0].expr, [code.ifTrue, code.ifFalse]
                if (truth := as_int(test.eval(self._context))) is not None:
                    arms = [arms[not truth]]
                return self._either(arms, self._run(test, assigned))
            case ast.CaseStatement():
                arms = [item.stmt for item in code.items]
                if code.defaultCase or not self._is_full(code):
                    arms.append(code.defaultCase)
                labels = (each for item in code.items for each in item.expressions)
                for test in (code.expr, *labels):
                    assigned = self._run(test, assigned)
                return self._either(arms, assigned)
            case ast.ForLoopStatement():
                self._counters.update(use.path for step in code.steps for use in uses_in(step))
                for each in filter(None, [*code.initializers, code.stopExpr]):
                    assigned = self._run(each, assigned)
        if isinstance(code, _LOOPS):
            if isinstance(code, ast.WhileLoopStatement):
                assigned = self._run(code.cond, assigned)
            return self._statement(code.body, assigned)
        return self._run(code, assigned)

    def _either(self, arms: list[ast.Statement], assigned: _Assigned) -> _Assigned:
        ends = [self._statement(arm, assigned) for arm in arms]
        return {k: reduce(int.__and__, (end.get(k, 0) for end in ends)) for k in self._changing}

    def _is_full(self, case: ast.CaseStatement) -> bool:
        """Whether some arm always matches, or `unique` or `priority` asserts that one does."""
        if case.check in (ast.UniquePriorityCheck.Unique, ast.UniquePriorityCheck.Priority):
            return True
        subject = case.expr
        while isinstance(subject, ast.ConversionExpression) and subject.isImplicit:
            subject = subject.operand
        width, covered = subject.type.bitWidth, set[int]()
        if width > _WIDEST_FULL_CASE:
            return False
        wild = "" if case.condition == ast.CaseStatementCondition.Normal else "zx"
        for label in (each for item in case.items for each in item.expressions):
            if isinstance(pattern := label.eval(self._context).value, SVInt):
                values = [0]
                for bit in (str(pattern[index]) for index in reversed(range(width))):
                    choices = (0, 1) if bit in wild else (int(bit),) if bit in "01" else ()
                    values = [2 * value + each for value in values for each in choices]
                covered.update(values)
        return len(covered) == 1 << width
