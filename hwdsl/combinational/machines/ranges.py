"""The range of an int that a machine keeps, found by trying ranges until one always holds."""

from __future__ import annotations

import bisect
from collections.abc import Iterable

from hwdsl.ir import Node, Op, components
from hwdsl.lang.integers import Integer, IntSignal, Range, integer, node_at, range_of, width_of
from hwdsl.lang.satisfiable import Satisfiability
from hwdsl.lang.scope import Scope

_MOST_STEPS = 10_000  # a count's own tests take far fewer
_WIDTHS = (1, 2, 3, 4, 8, 16, 32, 64, 128)


def covering(scope: Scope, old: Range | None, value: Integer, where: Node) -> Range:
    """The least range that holds `old`, and every number that `value` can be where that is 1."""
    low, high = range_of(value)
    if isinstance(value, IntSignal) and where.op is not Op.CONST:
        prover, (least, most) = Satisfiability(_MOST_STEPS), old or (high, low)

        def is_ruled_out(test: Integer) -> bool:
            if not isinstance(test, IntSignal):
                return not test
            return not prover.possible(scope.and_(where, test._node))

        def last(start: int, stop: int, step: int) -> int:
            """From `start` toward `stop`, the first number that the value never passes."""
            beyond = value.__gt__ if step > 0 else value.__lt__
            if (stop - start) * step <= 0 or is_ruled_out(beyond(start)):
                return start
            while start != stop and is_ruled_out(beyond(stop - step)):
                middle = start + abs(stop - start) // 2 * step
                start, stop = (start, middle) if is_ruled_out(beyond(middle)) else (middle, stop)
            return stop

        low, high = sorted((last(least, low, -1), last(most, high, 1)))
    return (min(old[0], low), max(old[1], high)) if old else (low, high)


def known_within(scope: Scope, number: Integer, bounds: Range) -> Integer:
    """The same number, where it is known to lie in a narrower range than it says."""
    return integer(scope, node_at(scope, number, width_of(*bounds)), bounds)


def widened(old: Range, new: Range, compared: Iterable[int], *roots: Node) -> Range | None:
    """`new`, with each end that has moved taken on to the next likely bound, if there is one.

    A count would otherwise grow by one at each try.
    """
    nodes = [node for group in components(roots, lambda node: node.args) for node in group]
    seen = {*compared, *(x.attr if x.op is Op.CONST else 1 << x.width for x in nodes if not x.args)}
    likely = {each + step for each in seen for step in (-1, 0, 1)}
    likely |= {sign * ((1 << width) - 1) for width in _WIDTHS for sign in (1, -1)}
    bounds = sorted(likely)
    below, above = bisect.bisect_right(bounds, new[0]), bisect.bisect_left(bounds, new[1])
    if not below or above == len(bounds):
        return None
    return (
        bounds[below - 1] if new[0] < old[0] else old[0],
        bounds[above] if new[1] > old[1] else old[1],
    )
