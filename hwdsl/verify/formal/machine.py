"""A problem as a state machine: a pure function from a state and a cycle's inputs to the next."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

from hwdsl.interp import Semantics, Walker
from hwdsl.ir import Memory, Node, Op, Register, Scalar, ones, reachable
from hwdsl.passes import FoldingBuilder
from hwdsl.verilog_import import BROKEN_QUALIFIER

from .power_up import Place, paths_of
from .problem import BEFORE_EDGE, Cycle, Problem
from .recorder import Recorder, WriteLog

V = TypeVar("V")


class StateWord(NamedTuple):
    """A register, a latch, a word of a short memory, or the last value of an input.

    It powers up as `start`, but for the bits in `unset`, which are those of a value for `place`.
    """

    state: Node
    next: Node
    start: int
    name: str
    unset: int = 0
    place: Place = ("", 0)


class State(NamedTuple, Generic[V]):
    words: Sequence[V]
    arrays: Sequence[Any]


class Transition(NamedTuple, Generic[V]):
    """`fails` is 1 if a goal fails in the cycle, `continues` if none does and all assumed holds."""

    after: State[V]
    fails: V
    continues: V


@dataclass(frozen=True)
class Machine:
    """Only what can affect a goal or an assumption. All of a memory's ports write in each cycle.

    A memory has a name only if it is unset: the path whose words it starts with. `copies`
    maps each word and memory that takes another's value after the first reset to that one.
    """

    problem: Problem
    nodes: list[Node]
    stimulus: Cycle[Node]
    words: list[StateWord]
    memories: list[Memory]
    copies: dict[Node, Node]
    assumed: Node
    fails: Node
    continues: Node

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.op is Op.INPUT]

    @property
    def has_unset_state(self) -> bool:
        return any(word.unset for word in self.words) or any(each.name for each in self.memories)

    def cycle(self, inputs: Sequence[int], usual: Mapping[str, int]) -> Cycle[int]:
        """The stimulus with these values of `self.inputs`; the others do not matter."""
        known, stimulus = dict(zip(self.inputs, inputs, strict=True)), self.stimulus
        first = {name: known.get(node, usual[name]) for name, node in stimulus.inputs.items()}
        ticks = {name: known.get(node, 1) for name, node in stimulus.ticks.items()}
        late = {name: known.get(node, first[name]) for name, node in stimulus.late.items()}
        held = {name: known.get(node, 0) & ticks[name] for name, node in stimulus.held.items()}
        return Cycle(first, ticks, late, held)


class Evaluator(Generic[V]):
    """Computes a machine's cycles under one semantics."""

    def __init__(self, machine: Machine, semantics: Semantics[V]) -> None:
        self.machine, self.semantics = machine, semantics
        self._slot = slot = {node: index for index, node in enumerate(machine.nodes)}
        self._constants: list[Any] = [
            semantics.const(node) if node.op is Op.CONST else None for node in machine.nodes
        ]
        self._program = [
            (slot[node], semantics.operation(node), [slot[arg] for arg in node.args])
            for node in machine.nodes
            if node.args
        ]
        states = [word.state for word in machine.words]
        arrays = [memory.array for memory in machine.memories]
        self._sources = [slot[node] for node in (*states, *arrays, *machine.inputs)]
        self._next = [slot[word.next] for word in machine.words]

    def start(
        self,
        value: Callable[[Place, int], V],
        array: Callable[[Memory], object],
        resets: Sequence[list[V]] = (),
    ) -> State[V]:
        """The state after `reset` with each of these inputs.

        `value` gives the bits at a place, by their number, and `array` an unset memory.
        """
        machine, semantics = self.machine, self.semantics

        def first(word: StateWord) -> V:
            width = word.state.width
            start = semantics.from_int(word.start, width)
            if not word.unset:
                return start
            either, both = (semantics.operation(Node(op, width)) for op in (Op.OR, Op.AND))
            drawn = value(word.place, width)
            if word.unset == ones(width):
                return drawn
            return either(start, both(drawn, semantics.from_int(word.unset, width)))

        arrays = [array(each) if each.name else semantics.array(each) for each in machine.memories]
        state = State([first(word) for word in machine.words], arrays)
        for inputs in resets:
            state = self.reset(state, inputs).after
        words = dict(zip((word.state for word in machine.words), state.words, strict=True))
        held = dict(zip((each.array for each in machine.memories), state.arrays, strict=True))
        source = machine.copies
        return State(
            [words[source.get(node, node)] for node in words],
            [copy(held[source.get(node, node)]) for node in held],
        )

    def reset(self, state: State[V], inputs: list[V]) -> Transition[V]:
        """A cycle of the first reset, whatever fails in it. `inputs` are changed to fit one.

        Every reset is active and every clock ticks. The other inputs stay if they then meet the
        assumptions, and are otherwise 0: an assumption may well rule out any reset.
        """
        machine, semantics = self.machine, self.semantics
        problem, stimulus = machine.problem, machine.stimulus
        fixed = dict.fromkeys(stimulus.ticks.values(), 1) | dict.fromkeys(stimulus.held.values(), 0)
        fixed |= {node: 1 - problem.idle[name] for node, name in stimulus.among(problem.resets)}
        xs, nodes = dict(stimulus.among(problem.x_inputs)), machine.inputs
        for index, node in enumerate(nodes):
            if node in fixed:
                inputs[index] = semantics.from_int(fixed[node], 1)
        allowed = self.values(state, inputs)(machine.assumed)
        for index, node in enumerate(nodes):
            if problem.assume and node not in fixed and node not in xs:
                zero = semantics.from_int(0, node.width)
                inputs[index] = semantics.select(allowed, inputs[index], zero)
        return self.step(state, inputs, regardless=True)

    def values(self, state: State[V], inputs: Sequence[V]) -> Callable[[Node], V]:
        """The value of each node in a cycle."""
        values = self._evaluated(state, inputs)
        return lambda node: values[self._slot[node]]

    def _evaluated(self, state: State[V], inputs: Sequence[V]) -> list[V]:
        values = list(self._constants)
        for index, value in zip(self._sources, (*state.words, *state.arrays, *inputs), strict=True):
            values[index] = value
        value_at = values.__getitem__
        for index, function, operands in self._program:
            values[index] = function(*map(value_at, operands))
        return values

    def step(self, state: State[V], inputs: Sequence[V], regardless: bool = False) -> Transition[V]:
        """The semantics may change the state's arrays in place, unless the run cannot go on."""
        values, slot, machine = self._evaluated(state, inputs), self._slot, self.machine
        continues, arrays = values[slot[machine.continues]], []
        stops = not regardless and self.semantics.truth(continues) is False
        for memory, array in zip(machine.memories, state.arrays, strict=True):
            for port in () if stops else memory.writes:
                written = [values[slot[node]] for node in (port.enable, port.address, port.data)]
                array = self.semantics.write(memory, port, array, *written)
            arrays.append(array)
        after = State([values[index] for index in self._next], arrays)
        return Transition(after, values[slot[machine.fails]], continues)


class Recording:
    """One cycle of a problem from any state, as logic.

    `assumed` is 1 if the cycle's inputs are allowed, `fails` if a goal then fails, and `stops` if
    a simulation would stop, allowed or not. For each match that has a condition, `compared` is 1 if
    it is checked in the cycle.
    """

    def __init__(self, problem: Problem, deadline: float) -> None:
        module, recorder = problem.module, Recorder(deadline)
        self.problem, self.build = problem, recorder.build
        # An input's last value matters where it reaches a latch, a clock or an asynchronous reset.
        earlier = {
            node.attr: recorder.unknown(node)
            for node in module.nodes
            if node.op is Op.INPUT and (problem.pulses_overlap or node.attr not in problem.clocks)
        }
        walker = Walker(module, recorder, earlier)
        self.stimulus = _free_cycle(problem, self.build)
        self.assumed = self._possible_resets(earlier)
        self.fails = self.stops = self.build.const(1, 0)
        self.compared = {match.label: self.fails for match in problem.matches if match.when}
        self._follow(walker, recorder)
        self._words, self._memories = _state(problem, recorder, walker)
        self._copies = _hidden_copies(problem, recorder) if problem.unset.hidden else {}

    def _possible_resets(self, earlier: Mapping[str, Node]) -> Node:
        build, problem, ticks = self.build, self.problem, self.stimulus.ticks
        active = {
            name: build.binary(Op.XOR, self.stimulus.inputs[name], build.const(1, idle))
            for name, idle in problem.idle.items()
            if problem.joint_resets and name in problem.resets
        }
        missing = list(map(build.not_, active.values()))
        if problem.has_clocked_resets:
            missing += map(build.not_, ticks.values())
            missing += (earlier[name] for name in ticks if name in earlier)
        return build.not_(build.and_(_any(build, active.values()), _any(build, missing)))

    def _follow(self, walker: Walker[Node], recorder: Recorder) -> None:
        build, problem, stimulus = self.build, self.problem, self.stimulus

        def value(output: str | None) -> Node:
            return walker.value(problem.module.outputs[output]) if output else build.const(1, 1)

        held = {name: build.and_(bit, stimulus.ticks[name]) for name, bit in stimulus.held.items()}
        excused = build.const(1, 0)
        for moment in problem.drive(walker, replace(stimulus, held=held)):
            allowed = reduce(build.and_, map(value, problem.assume), build.const(1, 1))
            if moment is BEFORE_EDGE and stimulus.ticks:
                acting = (walker.value(n) if n else value(None) for n in problem.async_controls)
                has_event = _any(build, [*stimulus.ticks.values(), *acting])
                self.assumed = build.and_(self.assumed, has_event)
            # A failure counts if the inputs up to it were allowed, whatever comes later on.
            if moment.new_inputs:
                self.assumed = build.and_(self.assumed, allowed)
            failed: list[Node] = []
            for match in problem.matches if moment.compared else ():
                compared = build.and_(allowed, value(match.when))
                equal = build.binary(Op.EQ, value(match.left), value(match.right))
                failed.append(build.and_(compared, build.not_(equal)))
                if match.when:
                    now = build.and_(self.assumed, compared)
                    self.compared[match.label] = build.or_(self.compared[match.label], now)
            for assertion, bit in recorder.failures:
                if problem.is_reference(assertion.name):
                    excused = build.or_(excused, bit)
            for assertion, bit in recorder.failures:
                if problem.is_reference(assertion.name):
                    continue
                failed.append(build.and_(bit, build.not_(excused)))
                if assertion.message != BROKEN_QUALIFIER:
                    self.stops = build.or_(self.stops, failed[-1])
            recorder.failures.clear()
            self.fails = build.or_(self.fails, build.and_(self.assumed, _any(build, failed)))

    def machine(self, fails: Node | None = None) -> Machine:
        """The machine for the problem's goals, or for the goal that another bit is never 1."""
        build, fails = self.build, fails or self.fails
        continues = build.and_(self.assumed, build.not_(fails))
        live = _cone_of_influence([fails, continues, self.assumed], self._words, self._memories)
        nodes = [node for node in build.nodes if node in live]
        words = [word for word in self._words if word.state in live]
        memories = [memory for memory in self._memories if memory.array in live]
        copies = {node: source for node, source in self._copies.items() if source in live}
        goals = self.assumed, fails, continues
        return Machine(self.problem, nodes, self.stimulus, words, memories, copies, *goals)


def _free_cycle(problem: Problem, build: FoldingBuilder) -> Cycle[Node]:
    alone = len(problem.clocks) == 1 and not problem.async_controls
    return Cycle(
        {port.name: build.input(f"early {port.name}", port.width) for port in problem.inputs},
        {n: build.const(1, 1) if alone else build.input(f"tick {n}", 1) for n in problem.clocks},
        {port.name: build.input(f"late {port.name}", port.width) for port in problem.late_inputs},
        {name: build.input(f"held {name}", 1) for name in problem.clocks if problem.pulses_overlap},
    )


def _any(build: FoldingBuilder, bits: Iterable[Node]) -> Node:
    return reduce(build.or_, bits, build.const(1, 0))


def _state(
    problem: Problem, recorder: Recorder, walker: Walker[Node]
) -> tuple[list[StateWord], list[Memory]]:
    words: list[StateWord] = []
    memories = []
    module = problem.module
    paths = paths_of(module)
    inits = {cell.state: cell.init.attr for cell in module.cells_of(Register)}
    inits |= {cell.array: cell.init for cell in module.cells_of(Memory)}
    inits |= {node: problem.idle[name] for name, node in walker.inputs.items()}
    for node, before in recorder.start_of.items():
        after: Any = walker.value(node)
        path, init = paths.get(node, ""), inits.get(node, 0)
        source, unset = problem.unset.source(path)
        unset &= ones(node.width)
        if isinstance(before, WriteLog):
            last = max((index for index, word in enumerate(init) if word), default=-1)
            name, init = (source, ()) if unset else ("", tuple(init[: last + 1]))
            memories.append(Memory(name, Scalar(node.width), before.array, after.writes, init))
        elif isinstance(before, tuple):
            for at, (state, later) in enumerate(zip(before, after, strict=True)):
                start = init[at] & ~unset if at < len(init) else 0
                words.append(StateWord(state, later, start, f"{path}[{at}]", unset, (source, at)))
        else:
            words.append(StateWord(before, after, init & ~unset, path, unset, (source, 0)))
    return words, memories


def _hidden_copies(problem: Problem, recorder: Recorder) -> dict[Node, Node]:
    parts: dict[str, Sequence[Node]] = {}
    for cell in problem.module.cells_of(Memory):
        contents = recorder.start_of[cell.array]
        parts[cell.name] = [contents.array] if isinstance(contents, WriteLog) else contents
    memories = (pair for pair in problem.unset.copies.items() if pair[0] in parts)
    alike = [(parts[one], parts[other]) for one, other in memories]
    return {a: b for x, y in alike if len(x) == len(y) for a, b in zip(x, y, strict=True)}


def _cone_of_influence(
    roots: list[Node], words: list[StateWord], memories: list[Memory]
) -> set[Node]:
    """The nodes that reach the roots, in this cycle or a later one."""
    feeds = {word.state: (word.next,) for word in words}
    writes = {memory.array: memory.operands() for memory in memories}
    return reachable(roots, lambda node: node.args or feeds.get(node) or writes.get(node, ()))
