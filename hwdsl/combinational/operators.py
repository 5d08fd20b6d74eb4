"""The operators and builtins that branch inside Python itself, redone to work on signals."""

from __future__ import annotations

import builtins
import dataclasses
import enum
import operator
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from typing import TYPE_CHECKING, Any

from hwdsl.ir import Location, Node, here
from hwdsl.ir.errors import ControlFlowError, KindError, RangeError
from hwdsl.lang.bits import Digital, Number
from hwdsl.lang.enums import Enum
from hwdsl.lang.integers import IntSignal, integer, limits_of, range_of, within
from hwdsl.lang.netlist import Operand
from hwdsl.lang.value import Value, lift

from .authors import is_generated, is_numpy_array, is_opaque, users_own
from .choice import UNBOUND, Choice, Truth
from .tables import depends_on_signal
from .versions import original

if TYPE_CHECKING:
    from .trace import Trace

_NUMBERS = (Value, Operand, int)
_SEQUENCES = (list, tuple, deque)


class Filtered:
    """A comprehension given straight to a builtin: each element, with whether it is kept."""

    def __init__(self, pairs: Iterable[tuple[Truth, Any]]) -> None:
        self.pairs = pairs

    def plain(self) -> Iterable[Any]:
        """The comprehension as Python would have made it, for a function that is not ours."""

        def kept() -> Iterator[Any]:
            for keep, element in self.pairs:
                if isinstance(keep, Node):
                    raise must_be_known("a comprehension's filter")
                if keep:
                    yield element

        return list(kept()) if isinstance(self.pairs, list) else kept()


def must_be_known(what: str) -> ControlFlowError:
    return ControlFlowError(
        f"{what} depends on a signal, so the amount of hardware is not known",
        "Loop over a fixed range, and use if, break or continue on the signal inside it.",
    )


def python_type(value: Any) -> type:
    """The class that the value has in each cycle."""
    return (bool if value.is_bool else int) if isinstance(value, IntSignal) else type(value)


def _are_plain_ints(*values: Any) -> bool:
    return all(python_type(each) is int and not limits_of(each) for each in values)


def _is_users_object(value: Any) -> bool:
    return not is_opaque(type(value)) and not isinstance(value, Value | enum.Enum)


def _are_like_sequences(method: str, a: Any, b: Any) -> bool:
    return any(_compare_as(kind, method, a, b) for kind in _SEQUENCES)


def _compare_as(kind: type, method: str, *items: Any) -> bool:
    """Whether the items are of this builtin class, and have no comparison of their own."""
    return all(getattr(type(each), method) is getattr(kind, method) for each in items)


def _pairs(items: Any) -> Iterator[tuple[Truth, Any]]:
    return iter(items.pairs) if isinstance(items, Filtered) else ((True, item) for item in items)


class Operators:
    def __init__(self, trace: Trace) -> None:
        heap, branching, self.callee = trace.heap, trace.branching, trace.callee
        self.heap, self.branching, self.paths = heap, branching, branching.paths
        # Results that Python would give as None, if an enum held no member's code.
        self.borrowed: dict[int, tuple[Any, Location]] = {}
        self.builtins: dict[Any, Callable[..., Any]] = {
            any: lambda items: self._search(items, True),
            all: lambda items: self._search(items, False),
            min: lambda *args, **kwargs: self._extreme("lt", *args, **kwargs),
            max: lambda *args, **kwargs: self._extreme("gt", *args, **kwargs),
            sum: self._sum,
            bool: lambda value=False: branching.to_bool(value),
            operator.is_: self.same,
            operator.is_not: lambda a, b: self.same(a, b, negated=True),
        }
        # These take the builtin's place only for the first arguments that they know.
        self.partial_builtins: dict[Any, tuple[Any, Callable[..., Any]]] = {
            int: (
                Operand,
                lambda x: within(x, None) if isinstance(x, IntSignal) else x._integer(),
            ),
            len: (
                Filtered,
                lambda items: self._sum(Filtered((keep, 1) for keep, _ in items.pairs)),
            ),
            next: (Filtered, self._first),
            repr: (IntSignal, format),
            type: (IntSignal, python_type),
            isinstance: (IntSignal, lambda value, kinds: issubclass(python_type(value), kinds)),
        }

    def binary(self, name: str, a: Any, b: Any) -> Any:
        """An operator. On a user's class it is a call like any other, which may change things."""
        function = getattr(operator, f"__{name}__")
        if isinstance(a, _NUMBERS) and isinstance(b, _NUMBERS):
            return function(a, b)
        # Python asks the right operand first only if it is of a subclass.
        if _is_users_object(a) and (type(b) is type(a) or not isinstance(b, type(a))):
            if users_own(a, f"__{name}__"):
                result = self.callee(getattr(a, f"__{name}__"))(b)
                if result is not NotImplemented:
                    return result
        if _is_users_object(a) or _is_users_object(b):
            methods = (
                getattr(type(a), f"__{name}__", None),
                getattr(type(b), f"__r{name}__", None),
            )
            return self.heap.call(function, (a, b), {}, *methods)
        result = function(a, b)
        if isinstance(result, list | dict | set | deque | bytearray) or is_numpy_array(result):
            self.heap.note_birth(result)
        return result

    def equal(self, a: Any, b: Any, negated: bool = False) -> Any:
        method = "__ne__" if negated else "__eq__"
        if type(a) is type(b) and is_generated(type(a).__eq__) and not users_own(a, "__ne__"):
            a, b = self._compared_fields(a), self._compared_fields(b)
        if _compare_as(dict, method, a, b) and a.keys() == b.keys():
            a, b = list(a.values()), [b[key] for key in a]
        if _are_like_sequences(method, a, b) and len(a) == len(b):
            same = self._search(
                (x is y or self.equal(x, y) for x, y in zip(a, b, strict=True)), False
            )
            return self.branching.negate(same) if negated else same
        return self.binary("ne" if negated else "eq", a, b)

    def _compared_fields(self, record: Any) -> Any:
        """A dataclass's own comparisons are of these tuples, and cannot branch on a signal."""
        if not dataclasses.is_dataclass(record):
            return record
        self.heap.lasting.note_handed_over(record)
        return tuple(getattr(record, f.name) for f in dataclasses.fields(record) if f.compare)

    def order(self, name: str, a: Any, b: Any) -> Any:
        """`<`, `<=`, `>` or `>=`. Sequences are ordered by their first items that differ."""
        compare = getattr(operator, name)
        if type(a) is type(b) and is_generated(getattr(type(a), f"__{name}__")):
            a, b = self._compared_fields(a), self._compared_fields(b)
        if not _are_like_sequences(f"__{name}__", a, b):
            return self.binary(name, a, b)
        result = compare(len(a), len(b))
        pairs = []
        for x, y in zip(a, b, strict=False):
            pairs.append((x, y, self.branching.truth(x is y or self.equal(x, y))))
            if pairs[-1][2] is False:
                break
        for x, y, same in reversed(pairs):
            result = self.branching.branch(same, lambda: result, lambda: self.order(name, x, y))
        return self.branching.to_bool(result)

    def count(self, items: Any, wanted: Any) -> Any:
        return self._sum(Filtered(self._matches(items, wanted, lambda index: 1)))

    def index(self, items: Any, wanted: Any) -> Any:
        found = self._first(Filtered(self._matches(items, wanted, lambda index: index)), None)
        if found is None or isinstance(found, Choice):
            error = RangeError("this may not be in the list", "Use next((i for ...), default).")
            self.branching.scope.refuse(error)
        return found

    def _matches(self, items: Any, wanted: Any, element: Any) -> Iterator[tuple[Truth, Any]]:
        for index, item in enumerate(items):
            yield self.branching.truth(item is wanted or self.equal(item, wanted)), element(index)

    def same(self, a: Any, b: Any, negated: bool = False) -> Any:
        if (a is None or b is None) and (found := self.borrowed.get(id(b if a is None else a))):
            raise ControlFlowError(
                "this is None only where an enum holds no member's code",
                "If that is meant, end the function with: return None",
                [here(), found[1]],
            )
        each = self.branching.each
        result = each(a, lambda x: each(b, lambda y: self._same(x, y)))
        return self.branching.negate(result) if negated else result

    def _same(self, a: Any, b: Any) -> Any:
        a, b = original(a), original(b)
        if a is b or a is None or b is None:
            return a is b
        if isinstance(a, tuple) and isinstance(b, tuple) and depends_on_signal((a, b)):
            raise KindError("`is` cannot tell tuples apart once paths have merged them", "Use ==.")
        for x, y in ((a, b), (b, a)):
            is_bool = isinstance(x, Digital) or python_type(x) is bool
            if (isinstance(x, Enum) and type(y) is type(x)) or (is_bool and isinstance(y, bool)):
                return self.branching.to_bool(x == y)
            if isinstance(x, Operand | Value) and isinstance(y, Operand | Value | int):
                raise KindError(
                    "`is` compares Python objects, and not what signals carry", "Use ==."
                )
        return False

    def contains(self, item: Any, container: Any, negated: bool = False) -> Any:
        result = self.branching.each(container, lambda each: self._contains(item, each))
        return self.branching.negate(result) if negated else result

    def _contains(self, item: Any, container: Any) -> Any:
        if users_own(container, "__contains__"):
            return self.branching.to_bool(self.callee(container.__contains__)(item))
        varies = depends_on_signal(item)
        if isinstance(container, range) and varies and container.step == 1:
            number = lift(item)
            if isinstance(number, Number | IntSignal):
                number = number._integer() if isinstance(number, Number) else number
                return (number >= container.start) & (number < container.stop)
        # Of the containers that answer for themselves, only these can hold signals.
        if hasattr(type(container), "__contains__") and not isinstance(container, _SEQUENCES):
            if isinstance(item, Choice):
                return item._map_(lambda option: self._contains(option, container))
            if not varies:
                return item in container
        if is_numpy_array(container):
            container = container.ravel().tolist()
        if isinstance(container, set | frozenset):  # the same Verilog on every run
            container = sorted(container, key=repr)
        matches = (each is item or self.equal(item, each) for each in container)
        return self._search(matches, True, container)

    def _search(self, items: Any, wanted: bool, source: Any = None) -> Any:
        """`any` or `all`. Each element is worked out only on the paths that get as far as it."""
        branching, paths = self.branching, self.paths
        found: Any = not wanted
        chain = paths.begin()
        for keep, item in _pairs(items):
            if keep is False:
                continue
            truth = branching.truth(item if wanted else branching.negate(item))
            hit = branching.as_bool(keep) & branching.as_bool(truth)
            found = found | hit if wanted else found & branching.negate(hit)
            paths.test(branching.truth(hit))
            if not paths.next():
                break
        paths.end()
        if chain.guard:
            self.heap.note_spent(items if source is None else source)
        return found if isinstance(found, IntSignal) else bool(found)

    def _sum(self, items: Any, /, start: Any = 0) -> Any:
        total = start
        for keep, item in _pairs(items):
            total = self.branching.branch(keep, lambda: total + item, lambda: total)
        return total

    def _first(self, items: Filtered, default: Any = UNBOUND) -> Any:
        paths = self.paths
        paths.begin()
        for keep, item in items.pairs:
            if paths.test(keep):
                self.branching.give(item)
            if not paths.next():
                break
        else:
            self.branching.give(default)
        result = paths.end(self.branching.merge)
        if result is UNBOUND:
            raise StopIteration
        return self.branching.resolved(result, "next() with no default")

    def _extreme(self, beats: str, *args: Any, key: Any = None, default: Any = UNBOUND) -> Any:
        branching = self.branching
        best: Any = None  # (element, its key); None on the paths that have kept nothing yet

        def better(current: Any, item: Any) -> Any:
            candidate = (item, self.callee(key)(item) if key else item)
            if current is None:
                return candidate
            wins = self.order(beats, candidate[1], current[1])
            if not key and _are_plain_ints(item, current[0]):  # as a clamp, it narrows the range
                chosen = branching.branch(wins, lambda: item, lambda: current[0])
                ends = zip(range_of(item), range_of(current[0]), strict=True)
                low, high = map(min if beats == "lt" else max, ends)
                if isinstance(chosen, IntSignal):
                    chosen = integer(branching.scope, chosen._node, (low, high))
                return chosen, chosen
            return branching.branch(wins, lambda: candidate, lambda: current)

        for keep, item in _pairs(args[0] if len(args) == 1 else args):
            best = branching.branch(
                keep,
                lambda: branching.each(best, lambda current: better(current, item)),
                lambda: best,
            )
        if best is None and default is UNBOUND:
            return builtins.min(())  # for Python's own error
        result = branching.each(best, lambda current: default if current is None else current[0])
        return branching.resolved(result, "min() or max() with no default")
