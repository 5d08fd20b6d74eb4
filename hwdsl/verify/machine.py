"""A problem as a state machine: a pure function from a state and a cycle's inputs to the next."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Any, Generic, NamedTuple, TypeVar

from hwdsl.interp import Semantics, Walker
from hwdsl.ir import Memory, Node, Op, Scalar
from hwdsl.passes import FoldingBuilder

from .problem import Cycle, Moment, Problem
from .recorder import Log, Recorder

V = TypeVar("V")


class Word(NamedTuple):
    """A register, a latch, a word of a short memory, or the last value of an input."""

    state: Node
    next: Node
    start: int
    name: str


class State(NamedTuple, Generic[V]):
    words: Sequence[V]
    arrays: Sequence[Any]


class Outcome(NamedTuple, Generic[V]):
    """`fails` is 1 if a goal fails in the cycle, `goes_on` if none does and all assumed holds."""

    after: State[V]
    fails: V
    goes_on: V


@dataclass(frozen=True)
class Machine:
    """Only what can affect a goal or an assumption. All of a memory's ports write in each cycle."""

    nodes: list[Node]
    stimulus: Cycle[Node]
    words: list[Word]
    memories: list[Memory]
    fails: Node
    goes_on: Node

    @property
    def inputs(self) -> list[Node]:
        return [node for node in self.nodes if node.op is Op.INPUT]

    def cycle(self, inputs: Sequence[int], idle: Mapping[str, int]) -> Cycle[int]:
        """The stimulus with these values of `self.inputs`; the others do not matter."""
        known = dict(zip(self.inputs, inputs, strict=True))
        early, ticks, late = self.stimulus.inputs, self.stimulus.ticks, self.stimulus.late
        first = {name: known.get(node, idle[name]) for name, node in early.items()}
        return Cycle(
            first,
            {name: known.get(node, 1) for name, node in ticks.items()},
            {name: known.get(node, first[name]) for name, node in late.items()},
        )


class Runner(Generic[V]):
    """Works out a machine's cycles under one semantics."""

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

    def start(self) -> State[V]:
        machine, semantics = self.machine, self.semantics
        words = [semantics.from_int(word.start, word.state.width) for word in machine.words]
        return State(words, [semantics.array(memory) for memory in machine.memories])

    def step(self, state: State[V], inputs: Sequence[V]) -> Outcome[V]:
        """The semantics may change the state's arrays in place, unless the run cannot go on."""
        values, slot, machine = list(self._constants), self._slot, self.machine
        for index, value in zip(self._sources, (*state.words, *state.arrays, *inputs), strict=True):
            values[index] = value
        value_at = values.__getitem__
        for index, function, operands in self._program:
            values[index] = function(*map(value_at, operands))
        goes_on, arrays = values[slot[machine.goes_on]], []
        stops = self.semantics.truth(goes_on) is False
        for memory, array in zip(machine.memories, state.arrays, strict=True):
            for port in () if stops else memory.writes:
                written = [values[slot[node]] for node in (port.enable, port.address, port.data)]
                array = self.semantics.write(memory, port, array, *written)
            arrays.append(array)
        after = State(list(map(value_at, self._next)), arrays)
        return Outcome(after, values[slot[machine.fails]], goes_on)


def machine_for(problem: Problem, start: Walker[int], deadline: float) -> Machine:
    """Records one cycle from any state. The machine starts in the state that `start` is in."""
    module, recorder = problem.module, Recorder(deadline)
    build = recorder.build
    # An input's last value matters where it reaches a latch, a clock or an asynchronous reset.
    earlier = {
        name: recorder.unknown(node)
        for name, node in start.inputs.items()
        if name not in problem.clocks
    }
    walker = Walker(module, recorder, earlier)
    stimulus = _free_cycle(problem, build)
    assumed = _any(build, stimulus.ticks.values()) if problem.clocks else build.const(1, 1)
    fails = build.const(1, 0)
    for moment in problem.drive(walker, stimulus):
        allowed = build.const(1, 1)
        for name in problem.assume:
            allowed = build.and_(allowed, walker.value(module.outputs[name]))
        # A failure counts if the inputs up to it were allowed, whatever comes later in the cycle.
        if moment.new_inputs:
            assumed = build.and_(assumed, allowed)
        differs = build.and_(allowed, _any(build, _mismatches(problem, walker, build, moment)))
        failed = _any(build, [differs, *(bit for _, bit in recorder.failures)])
        recorder.failures.clear()
        fails = build.or_(fails, build.and_(assumed, failed))
    goes_on = build.and_(assumed, build.not_(fails))

    words, memories = _state(recorder, walker, start)
    live = _influences([fails, goes_on], words, memories)
    return Machine(
        [node for node in build.nodes if node in live],
        stimulus,
        [word for word in words if word.state in live],
        [memory for memory in memories if memory.array in live],
        fails,
        goes_on,
    )


def _free_cycle(problem: Problem, build: FoldingBuilder) -> Cycle[Node]:
    alone = len(problem.clocks) == 1
    return Cycle(
        {port.name: build.input(f"early {port.name}", port.width) for port in problem.inputs},
        {
            name: build.const(1, 1) if alone else build.input(f"tick {name}", 1)
            for name in problem.clocks
        },
        {port.name: build.input(f"late {port.name}", port.width) for port in problem.late_inputs},
    )


def _any(build: FoldingBuilder, bits: Iterable[Node]) -> Node:
    return reduce(build.or_, bits, build.const(1, 0))


def _mismatches(
    problem: Problem, walker: Walker[Node], build: FoldingBuilder, moment: Moment
) -> Iterable[Node]:
    def value(output: str) -> Node:
        return walker.value(problem.module.outputs[output])

    for match in problem.matches if moment.compared else ():
        wanted = value(match.right) if match.right else build.const(1, 1)
        differs = build.not_(build.binary(Op.EQ, value(match.left), wanted))
        yield build.and_(differs, value(match.when)) if match.when else differs


def _state(
    recorder: Recorder, walker: Walker[Node], start: Walker[int]
) -> tuple[list[Word], list[Memory]]:
    words: list[Word] = []
    memories = []
    names = {node: cell.name for cell in walker.module.cells for node in cell.results()}
    for node, before in recorder.start_of.items():
        after: Any = walker.value(node)
        first: Any = start.value(node)
        if isinstance(before, Log):
            last = max((index for index, word in first.items() if word), default=-1)
            init = tuple(first.get(index, 0) for index in range(last + 1))
            memories.append(Memory("", Scalar(node.width), before.array, after.writes, init))
        elif isinstance(before, tuple):
            starts = (first.get(index, 0) for index in range(len(before)))
            labels = (f"{names[node]}[{index}]" for index in range(len(before)))
            words += map(Word, before, after, starts, labels)
        else:
            words.append(Word(before, after, first, names.get(node, "")))
    return words, memories


def _influences(roots: list[Node], words: list[Word], memories: list[Memory]) -> set[Node]:
    """The nodes that reach the roots, in this cycle or a later one."""
    feeds = {word.state: (word.next,) for word in words}
    writes = {memory.array: memory.operands() for memory in memories}
    live, pending = set(roots), list(roots)
    while pending:
        node = pending.pop()
        for needed in node.args or feeds.get(node) or writes.get(node, ()):
            if needed not in live:
                live.add(needed)
                pending.append(needed)
    return live
