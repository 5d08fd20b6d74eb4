"""Finds a machine's states, and what each keeps, by trial runs that leave no hardware behind.

A state is a stack of waiting functions, with the forms of their variables. Each is run on stand-ins
for its registers, and again whenever a path brings it data that those could not hold.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field

from hwdsl.ir import Location, Node, Op
from hwdsl.ir.errors import LimitError, RangeError
from hwdsl.lang import limits
from hwdsl.lang.checkpoint import Checkpoint
from hwdsl.lang.integers import Integer, IntSignal, Range, integer, width_of
from hwdsl.lang.scope import Scope
from hwdsl.lang.value import Value, is_constant

from ..aliases import paths_of
from ..sources import Kept, read_from
from ..trace import Trace
from .cycle import Call, Cycle, Decision, Ending, LoopKey, Owner, Returned, Stack, Stop
from .ranges import covering, widened
from .saving import Datum

_EXACT_GROWTHS = 2  # after so many, a range is taken to be a count's
_MOST_GROWTHS = 100


@dataclass
class Held:
    """One datum of a state. `like` is the first that came, and gives its type."""

    like: Datum
    owner: Owner
    is_constant: bool
    bounds: Range
    twin: int  # the first datum of the state that always equals it
    source: Kept | None
    growths: int = 0


@dataclass(eq=False)
class State:
    stack: Stack
    place: Location
    held: list[Held] = field(default_factory=list)
    # Equal for two states only if they do the same in every cycle.
    behaviour: Hashable = None
    may_return: bool = False

    def registered(self) -> list[tuple[int, Held]]:
        return [(k, x) for k, x in enumerate(self.held) if not x.is_constant and x.twin == k]


class States:
    def __init__(self, scope: Scope, owner: object, call: Call, place: Location) -> None:
        self.scope, self.owner, self.call = scope, owner, call
        self.start = State((), place)
        self.found: dict[Stack, State] = {}
        self.unrolled: set[LoopKey] = set()
        self.pending: dict[State, None] = {self.start: None}
        self._stand_ins: set[Node] = set()
        self._compared: set[int] = set()

    def explore(self) -> None:
        checkpoint = Checkpoint(self.scope)
        while self.pending:
            state = next(iter(self.pending))
            del self.pending[state]
            try:
                self.absorb(self._try(state, checkpoint))
            except RangeError:  # perhaps only because a range was wider than it need be
                widened = [x.owner for each in self.found.values() for x in each.held if x.growths]
                if not any([*map(self._unroll_for, widened)]):
                    raise
                self.found, self.pending = {}, {self.start: None}
                checkpoint.restore()

    def _try(self, state: State, checkpoint: Checkpoint) -> list[Stop]:
        scope, trace = self.scope, Trace(self.scope, self.owner, per_cycle=True, is_trial=True)

        def stand_in(held: Held) -> Datum:
            nodes = [scope.source(Op.STATE, width) for width in _widths(held)]
            self._stand_ins.update(nodes)
            if isinstance(held.like, Value):
                pairs = zip(held.like._leaves(), nodes, strict=True)
                return held.like._assemble(leaf._wrap(node, scope) for leaf, node in pairs)
            return integer(scope, nodes[0], held.bounds)

        with trace.running(), scope.paths.narrowed(scope.source(Op.STATE, 1)):
            cycle, ending = self.run(trace, state, stand_in)
            writes = (
                any(record.writes for record in trace.heap.lasting) or trace.registers.written()
            )
        is_plain = not writes and not checkpoint.has_hardware_changed()
        state.behaviour = self._behaviour(ending) if is_plain and ending else object()
        self._compared |= trace.compared
        state.may_return = cycle.returns is not None
        checkpoint.restore()
        return cycle.stops

    def run(
        self, trace: Trace, state: State, register: Callable[[Held], Datum]
    ) -> tuple[Cycle, Ending | None]:
        """One cycle from `state`. `register` gives the data that are not known."""
        scope, data, assumed = self.scope, list[Datum](), self.scope.const(1, 1)
        for index, held in enumerate(state.held):
            datum = held.like
            if not held.is_constant:
                datum = register(held) if held.twin == index else data[held.twin]
            if isinstance(datum, Value):
                datum = read_from(datum, held.source)
            elif isinstance(datum, IntSignal) and held.twin == index:
                assumed = scope.and_(assumed, _in_range(scope, datum))
                datum = _of_the_kind_of(datum, held.like)
            data.append(datum)
        cycle = Cycle(trace, self.call, self.unrolled, assumed)
        return cycle, cycle.run(state.stack, data)

    def _behaviour(self, ending: Ending) -> Hashable:
        if isinstance(ending, Decision):
            return ending.select, self._behaviour(ending.if_one), self._behaviour(ending.if_zero)
        if isinstance(ending, Returned):
            return self.start.behaviour
        return ending.stack, tuple(map(identity, ending.data)), identity(ending.outputs)

    def idle(self) -> list[State]:
        """The states that do just what starting the call does."""
        return [x for x in self.found.values() if x.behaviour == self.start.behaviour]

    def absorb(self, stops: list[Stop]) -> None:
        """Makes the states hold what these paths bring. Those that change are to be run again."""
        for stop in stops:
            state = self.found.get(stop.stack)
            if state is None or self._grow(state, stop):
                self.pending[state or self._add(stop)] = None

    def _add(self, stop: Stop) -> State:
        kept = sum(len(each.held) for each in self.found.values())
        if len(self.found) >= limits.MAX_STATES or kept > limits.MAX_KEPT_VALUES:
            raise LimitError(
                f"this state machine has more than {limits.MAX_STATES:,} states, or they keep more "
                f"than {limits.MAX_KEPT_VALUES:,} values in all",
                "Each length of a list, and each Python object other than an int, that a variable "
                "holds here is a state of its own. Use an m.Array or another hardware type.",
                [stop.place],
            )
        state = self.found[stop.stack] = State(stop.stack, stop.place)
        twins: dict[Hashable, int] = {}
        for index, (datum, owner) in enumerate(zip(stop.data, stop.owners, strict=True)):
            is_known = is_constant(datum) if isinstance(datum, Value) else isinstance(datum, int)
            bounds = (0, 0) if isinstance(datum, Value) else self._range(None, datum, owner, stop)
            twin = twins.setdefault(identity(datum), index)
            state.held.append(Held(datum, owner, is_known, bounds, twin, _source(None, datum)))
        return state

    def _grow(self, state: State, stop: Stop) -> bool:
        twins: dict[Hashable, int] = {}
        has_grown = False
        for index, (held, datum) in enumerate(zip(state.held, stop.data, strict=True)):
            before, key = (
                (held.is_constant, held.bounds, held.twin, held.source),
                identity(datum),
            )
            held.is_constant &= key == identity(held.like)
            held.twin = twins.setdefault((held.twin, key), index)
            held.source = _source(held.source, datum)
            if held.twin != index:
                held.bounds = state.held[held.twin].bounds
            elif not isinstance(datum, Value):
                self._cover(held, datum, stop)
            has_grown |= before != (held.is_constant, held.bounds, held.twin, held.source)
        return has_grown

    def _range(self, old: Range | None, number: Integer, owner: Owner, stop: Stop) -> Range:
        is_plain = not isinstance(number, IntSignal) or _is_counter(owner)
        where = self.scope.const(1, 1) if is_plain else stop.condition
        low, high = covering(self.scope, old, number, where)
        if low == high and isinstance(number, IntSignal):  # a signal must have two values
            return (low, low + 1) if low < number.high else (low - 1, low)
        return low, high

    def _cover(self, held: Held, number: Integer, stop: Stop) -> None:
        bounds: Range | None = self._range(held.bounds, number, held.owner, stop)
        if bounds and bounds != held.bounds and isinstance(number, IntSignal):
            # Only arithmetic in a loop can go on growing, and a loop bounds its own counter.
            is_computed = number._node not in self._stand_ins and not _is_counter(held.owner)
            held.growths += is_computed and stop.goes_back
            if is_computed and stop.goes_back and held.growths > _EXACT_GROWTHS:
                bounds = widened(held.bounds, bounds, self._compared, number._node, stop.condition)
        if bounds is None or held.growths > _MOST_GROWTHS:
            raise RangeError(
                f"the int {held.owner.name} is kept across this yield, and may grow without end",
                "Give it a type, so that it wraps: m.UInt[16](0). Or bound it, with % or min.",
                [stop.place],
            )
        held.bounds = bounds

    def _unroll_for(self, growing: Owner) -> bool:
        """What a short loop adds to is bounded by its turns, once each is a state of its own."""
        loops: dict[LoopKey, int] = {}
        for state in self.found.values():
            turns = {x.owner[:2]: x.bounds[1] - x.bounds[0] + 1 for x in state.held}
            for waiting in state.stack:
                for counter, line, assigned in waiting.site.counters:
                    if growing.variable in assigned:
                        key = (waiting.code, line)
                        loops[key] = max(loops.get(key, 0), turns.get((waiting.code, counter), 0))
        short = {key for key, count in loops.items() if count <= limits.MAX_UNROLLED_TURNS}
        is_new = not short <= self.unrolled
        self.unrolled |= short
        return is_new


def identity(datum: object) -> Hashable:
    """Equal for two data only if they are equal in every cycle."""
    if isinstance(datum, Value):
        leaves = datum._leaves()
        return type(datum), tuple(x._node if x._netlist else x._node.attr for x in leaves)
    if isinstance(datum, IntSignal):
        return datum._node, datum.low < 0, datum.is_bool, datum.may_be_bool, datum.limits
    if isinstance(datum, tuple):
        return tuple(map(identity, datum))
    return (type(datum), datum) if isinstance(datum, int | None) else object()


def _is_counter(owner: Owner) -> bool:
    return ".turn" in owner.variable


def _source(known: Kept | None, datum: Datum) -> Kept | None:
    if not isinstance(datum, Value) or datum._register is None:
        return known
    return Kept((known or Kept()).paths | paths_of(datum._register))


def _widths(held: Held) -> list[int]:
    if isinstance(held.like, Value):
        return [leaf._node.width for leaf in held.like._leaves()]
    return [width_of(*held.bounds)]


def _in_range(scope: Scope, number: IntSignal) -> Node:
    """Its bits could hold other numbers."""
    width, node = number._node.width, number._node
    offset = scope.binary(Op.SUB, node, scope.const(width, number.low))
    return scope.not_(scope.binary(Op.ULT, scope.const(width, number.high - number.low), offset))


def _of_the_kind_of(number: IntSignal, like: Datum) -> IntSignal:
    number.is_bool = isinstance(like, bool)
    if isinstance(like, IntSignal):
        number.is_bool, number.may_be_bool = like.is_bool, like.may_be_bool
        number.limits = like.limits
    return number
