"""The range of an int that a machine keeps, found by trying ranges until one always holds."""

from __future__ import annotations

from collections import deque

from hwdsl.ir import Node, Op, signed
from hwdsl.lang.integers import Integer, IntSignal, Range, range_of
from hwdsl.lang.satisfiable import Satisfiability
from hwdsl.lang.scope import Scope

_MOST_NODES = 300  # that are searched for a bound
_WIDTHS = (1, 2, 3, 4, 8, 16, 32, 64, 128)


def covering(scope: Scope, old: Range, value: Integer, where: Node, widens: bool) -> Range | None:
    """A range that holds `old`, and `value` under that condition; None if it keeps growing.

    If it `widens`, it goes on to the next likely bound, since a count would grow by one a time.
    """
    low, high = range_of(value)
    if not isinstance(value, IntSignal) or (old[0] <= low and high <= old[1]):
        return min(old[0], low), max(old[1], high)
    likely = _likely_bounds(value._node, where)
    prover = Satisfiability()

    def upper(number: IntSignal, known: int, bounds: set[int]) -> int | None:
        for bound in sorted(each for each in {known, *bounds} if known <= each < number.high):
            exceeds = number > bound
            if isinstance(exceeds, IntSignal) and not prover.possible(
                scope.and_(where, exceeds._node)
            ):
                return bound
            if bound > known:  # one more try is worth its time
                break
        if number.high <= known or not widens:
            return max(known, number.high)
        steps = bounds | {(1 << width) - 1 for width in _WIDTHS}
        return min((each for each in steps if each >= number.high), default=None)

    negated = -value
    assert isinstance(negated, IntSignal)
    most, least = upper(value, old[1], likely), upper(negated, -old[0], {-x for x in likely})
    return None if most is None or least is None else (-least, most)


def _likely_bounds(*roots: Node) -> set[int]:
    """Around the constants that it is compared with, and the largest values of what it meets."""
    found: set[int] = set()
    pending, seen = deque(roots), set(roots)
    while pending and len(seen) < _MOST_NODES:
        node = pending.popleft()
        if node.op is Op.CONST:
            numbers = (node.attr, signed(node.attr, node.width))
            found.update(each + step for each in numbers for step in (-1, 0, 1))
        elif not node.args:
            found.add((1 << node.width) - 1)
        fresh = [each for each in node.args if each not in seen]
        seen.update(fresh)
        pending += fresh
    return found
