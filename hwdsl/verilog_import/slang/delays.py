"""Which delays can be dropped, as synthesis drops them, with no other value being sampled."""

from __future__ import annotations

from pyslang import SourceLocation, ast

from hwdsl.ir.errors import UnsupportedError

from ..errors import refusal
from .unit import Unit
from .uses import uses_in, uses_in_calls
from .walk import find, is_edge, sensitivity

_LOOPS = (
    ast.ForLoopStatement,
    ast.ForeachLoopStatement,
    ast.RepeatLoopStatement,
    ast.WhileLoopStatement,
    ast.DoWhileLoopStatement,
)
_DRIVERS = (ast.NetSymbol, ast.ContinuousAssignSymbol, ast.PrimitiveInstanceSymbol)


def check_delays(unit: Unit, top: ast.InstanceSymbol) -> set[SourceLocation]:
    """Gives the start of each assignment that a delay has moved off its block's clock edge."""
    delays = [each.sourceRange.start for each in find(top, ast.DelayControl, ast.Delay3Control)]
    drivers = [each for each in find(top, *_DRIVERS) if getattr(each, "delay", None)]
    if not delays and not drivers:
        return set()
    droppable = {getattr(each, "delay").sourceRange.start for each in drivers}  # noqa: B009
    for each in find(top, ast.AssignmentExpression):
        if each.isNonBlocking and each.timingControl:
            droppable.add(each.timingControl.sourceRange.start)
    late: set[SourceLocation] = set()
    for block in find(top, ast.ProceduralBlockSymbol):
        if any(map(is_edge, sensitivity(block)[0])):
            waits, assignments = _waits(sensitivity(block)[1], droppable)
            droppable |= waits
            late |= assignments
    for start in delays:
        if start not in droppable:
            raise refusal("a delay that decides what is read or when", unit.place(start))
    if "SYNTHESIS" not in dict(unit.foreign.defines):
        fix = 'Add SYNTHESIS to defines to drop it, or simulate with backend="icarus".'
        where = unit.place(delays[0] if delays else drivers[0].location)
        raise UnsupportedError("cannot import a delay", fix, [where])
    return late


def _waits(
    body: ast.Statement, others: set[SourceLocation]
) -> tuple[set[SourceLocation], set[SourceLocation]]:
    """A clocked block's delays, if it reads only its own samples after them; and what follows."""

    def waits_in(root: ast.Statement) -> set[SourceLocation]:
        return {each.sourceRange.start for each in find(root, ast.DelayControl)} - others

    if any(waits_in(loop) for loop in find(body, *_LOOPS)):
        return set(), set()
    own = {use.path for use in uses_in(body) if use.is_blocking}
    after: list[ast.Statement | ast.Expression] = []
    for timed in find(body, ast.TimedStatement):
        after.append(timed.stmt)
    for sequence in find(body, ast.StatementList):
        first = next((at for at, each in enumerate(sequence.list) if waits_in(each)), None)
        after += [] if first is None else list(sequence.list)[first + 1 :]
    uses = [use for each in after for use in (*uses_in(each, holds=True), *uses_in_calls(each))]
    if any(not use.assignment and use.path not in own for use in uses):
        return set(), set()
    always_after = [timed.stmt for timed in find(body, ast.TimedStatement)]
    for sequence in find(body, ast.StatementList):
        timed_at = [at for at, e in enumerate(sequence.list) if isinstance(e, ast.TimedStatement)]
        always_after += list(sequence.list)[timed_at[0] :] if timed_at else []
    late = [each for part in always_after for each in find(part, ast.AssignmentExpression)]
    late += (each for each in find(body, ast.AssignmentExpression) if each.timingControl)
    return waits_in(body), {each.sourceRange.start for each in late}
