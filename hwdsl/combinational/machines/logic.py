"""Builds a machine: a register for the state, one for each datum, and the logic between them."""

from __future__ import annotations

import collections
import functools
import re
from collections.abc import Callable, Hashable, Iterator
from typing import TypeVar

from hwdsl.ir import Location, Node, Op
from hwdsl.ir.errors import ControlFlowError
from hwdsl.lang.bits import SInt, UInt
from hwdsl.lang.checkpoint import Checkpoint
from hwdsl.lang.enums import Enum, EnumMeta
from hwdsl.lang.integers import Range, integer, node_at, width_of
from hwdsl.lang.scope import Scope
from hwdsl.lang.value import Leaf, Value

from ..registers import Variable
from ..trace import Trace
from .cycle import RETURNED, Call, Cycle, Decision, Ending, Returned, Stack, Stop
from .saving import Datum
from .states import Held, State, States, identity

T = TypeVar("T")


def build_machine(scope: Scope, owner: object, call: Call, place: Location) -> object:
    """Gives the outputs."""
    states = States(scope, owner, call, place)
    while True:
        states.explore()
        checkpoint = Checkpoint(scope)
        logic = _Logic(states)
        outputs = logic.build()
        if not states.pending:
            return outputs
        checkpoint.restore()  # the states together have shown a path that none did alone


class _Logic:
    def __init__(self, states: States) -> None:
        self.states, self.scope = states, states.scope
        scope, first, self.idle = self.scope, states.start, states.idle()
        self.order = [first, *(each for each in states.found.values() if each not in self.idle)]
        self.bounds: dict[Hashable, Range] = {}
        self.keys: dict[int, Hashable] = {}  # of each datum's register, by the id of its `Held`
        users: dict[Hashable, tuple[Held, State]] = {}
        for state in self.order:
            seen = collections.Counter[Hashable]()
            for _, held in state.registered():
                kind = (held.owner, type(held.like) if isinstance(held.like, Value) else int)
                seen[kind] += 1
                key = self.keys[id(held)] = (kind, seen[kind])
                low, high = self.bounds.get(key, held.bounds)
                self.bounds[key] = min(low, held.bounds[0]), max(high, held.bounds[1])
                users.setdefault(key, (held, state))
        named = [*(self.idle[:1] or [first]), *self.order[1:]]
        names = {name: code for code, name in enumerate(_unique(map(_name_of, named)))}
        self.codes: EnumMeta = EnumMeta(f"{scope.name}State", (Enum,), {**names})
        self.state = self._register(self.codes, "state", first, True) if self.order[1:] else None
        self.registers = {
            key: self._register(self._type(key, held), held.owner.name, state, False)
            for key, (held, state) in users.items()
        }
        self.endings: dict[State, Ending] = {}
        self.restart: Ending | None = None

    def _type(self, key: Hashable, held: Held) -> type[Value]:
        if isinstance(held.like, Value):
            return type(held.like)
        low, high = self.bounds[key]
        return (SInt if low < 0 else UInt)[width_of(low, high)]

    def _register(self, kind: type, name: str, state: State, is_reset: bool) -> Variable:
        """Only the state needs a reset: every datum is written before it is read."""
        register = Variable.of_type(kind, is_reset)
        register._loc = state.place
        self.scope.names.append((re.sub(r"\W+", "_", name).strip("_") or "value", register))
        return register

    def _datum(self, held: Held) -> Datum:
        key = self.keys[id(held)]
        value: Value = self.registers[key].O
        if isinstance(held.like, Value):
            return value
        assert isinstance(value, Leaf)
        return integer(self.scope, value._node, held.bounds)

    def _is_in(self, state: State) -> Node:
        assert self.state is not None
        node, scope = self.state.O._node, self.scope
        return scope.binary(Op.EQ, node, scope.const(node.width, self.order.index(state)))

    def build(self) -> object:
        states, scope, paths = self.states, self.scope, self.scope.paths
        trace, cycles = Trace(scope, states.owner, per_cycle=True), list[Cycle]()
        with trace.running():
            restarts = scope.const(1, 0)
            paths.begin()
            for state in self.order:
                paths.next()
                paths.test(state is self.order[-1] or self._is_in(state))
                if state is states.start and any(each.may_return for each in self.order):
                    self.endings[state] = RETURNED
                    restarts = scope.or_(restarts, paths.condition())
                    continue
                cycle, ending = states.run(trace, state, self._datum)
                cycles.append(cycle)
                self.endings |= {state: ending} if ending else {}
                restarts = scope.or_(restarts, cycle.returns or restarts)
            paths.end()
            if not paths.leaving:
                paths.begin()
                if paths.test(restarts):
                    cycle, self.restart = states.run(trace, states.start, self._datum)
                    cycles.append(cycle)
                paths.end()
            outputs = self._chosen(lambda stop: [stop.outputs], _merging(trace), id_of=_id_of_item)
            if paths.leaving or outputs is None:
                what = "every path through this call fails, so it gives nothing"
                raise ControlFlowError(what, where=[states.start.place])
            trace.registers.commit(states.start.place)
            for holder, place in (each for cycle in cycles for each in cycle.register_holders):
                trace.registers.check_not_replaced(holder, place)
        states.absorb([stop for cycle in cycles for stop in cycle.stops])
        if not states.pending:
            self._connect()
        return outputs[0]

    def _connect(self) -> None:
        scope, place = self.scope, self.states.start.place
        scope.loc = place
        if self.state is not None:
            codes = {state.stack: code for code, state in enumerate(self.order)}
            width = self.state.O._node.width
            self._drive(self.state, lambda stop: [scope.const(width, codes.get(stop.stack, 0))])
        sources = {
            state.stack: {self.keys[id(held)]: index for index, held in state.registered()}
            for state in self.order
        }
        for key, register in self.registers.items():
            self._drive(register, functools.partial(self._brought, register, key, sources))

    def _brought(
        self,
        register: Variable,
        key: Hashable,
        sources: dict[Stack, dict[Hashable, int]],
        stop: Stop,
    ) -> list[Node] | None:
        if key not in sources.get(stop.stack, ()):
            return None
        datum = stop.data[sources[stop.stack][key]]
        if isinstance(datum, Value):
            return register._nodes(datum)
        return [node_at(self.scope, datum, register.O._node.width)]

    def _drive(self, register: Variable, of_stop: Callable[[Stop], list[Node] | None]) -> None:
        """As an enable and a value, which need only be right where the register changes."""
        scope, old = self.scope, register._nodes(register.O)

        def mux(select: Node, a: list[Node], b: list[Node]) -> list[Node]:
            return [scope.mux(select, x, y) for x, y in zip(a, b, strict=True)]

        def changes(stop: Stop) -> list[Node] | None:
            return of_stop(stop) and [scope.const(1, of_stop(stop) != old)]

        new = self._chosen(lambda stop: None if of_stop(stop) == old else of_stop(stop), mux, tuple)
        enable = self._chosen(changes, mux, tuple)
        register._drive("I", mux(enable[0], new, old) if new and enable else old, register._loc)

    def _chosen(
        self,
        of_stop: Callable[[Stop], T | None],
        merge: Callable[[Node, T, T], T],
        id_of: Callable[[T], Hashable],
    ) -> T | None:
        """What the path that is taken brings. Where that is None, any value will do."""

        @functools.cache
        def of(ending: Ending | None) -> T | None:
            if isinstance(ending, Decision):
                a, b = of(ending.if_one), of(ending.if_zero)
                return b if a is None else a if b is None else merge(ending.select, a, b)
            if isinstance(ending, Returned):
                return of(self.restart)
            return of_stop(ending) if ending else None

        groups: dict[Hashable, tuple[T, list[State]]] = {}
        for state, ending in self.endings.items():
            if (value := of(ending)) is not None:
                groups.setdefault(id_of(value), (value, []))[1].append(state)
        chosen = None
        for value, members in sorted(groups.values(), key=lambda group: -len(group[1])):
            if chosen is not None:
                select = functools.reduce(self.scope.or_, map(self._is_in, members))
                value = merge(select, value, chosen)
            chosen = value
        return chosen


def _merging(trace: Trace) -> Callable[[Node, list[object], list[object]], list[object]]:
    return lambda select, a, b: [trace.branching.merge(select, a[0], b[0])]


def _id_of_item(outputs: list[object]) -> Hashable:
    return identity(outputs[0])


def _name_of(state: State) -> str:
    """Each waiting function, and the line at which it waits."""
    words = (f"{each.code.co_name.strip('_')}_{each.site.line}" for each in state.stack)
    return "_".join(words).upper() or "START"


def _unique(names: Iterator[str]) -> Iterator[str]:
    counts = collections.Counter[str]()
    for name in names:
        counts[name] += 1
        yield name if counts[name] == 1 else f"{name}_V{counts[name]}"
