"""Finds facts that hold in every state which a machine reaches without failing.

A `Case` is a set of states in which certain bits are constant, equal or opposite, certain words
stay under a bound and certain memories are alike. It starts as one state, and is loosened to take
in every first state and all that can follow: first by simulation, which is cheap, and then by the
solver, until no cycle leads out. One case for the whole machine finds the registers that two
versions of a design have in common. A case for each value of the control registers also finds facts
such as "when the read pointer is 2, word 2 here is word 0 there", which hold between designs that
are built differently.
"""

from __future__ import annotations

import random
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING, Any

import numpy as np

from hwdsl.interp.symbolic import Solver, Term
from hwdsl.ir import Node, Op, ones
from hwdsl.ir.module import address_width
from hwdsl.ir.ops import COMPARISONS

from .context import Workbench
from .machine import Machine, State

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MOST_CASES = 5000
_WIDEST_CONTROL = 16
_PATIENCE = 4  # simulation stops after this many samples in a row that bring nothing new


class Layout:
    """The words of a state as one row of bits. Bit 0 is spare: constant bits are tied to it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.widths = [word.state.width for word in machine.words]
        self.offsets = list(accumulate(self.widths, initial=1))
        self.size = self.offsets[-1]
        self.word_at = np.repeat(np.arange(-1, len(self.widths)), [1, *self.widths])
        self.bounds = _likely_bounds(machine)
        self.kinds = _firsts((m.array.width, m.height, m.init, m.name) for m in machine.memories)

    def row(self, words: Sequence[int]) -> NDArray[Any]:
        text = "".join([f"{w:0{n}b}" for w, n in zip(words[::-1], self.widths[::-1], strict=True)])
        return np.frombuffer(f"{text}0".encode(), np.uint8)[::-1] & 1

    def words(self, row: NDArray[Any]) -> list[int]:
        text = (row[::-1] | ord("0")).tobytes()
        return [int(text[-high:-low], 2) for low, high in pairwise(self.offsets)]


class Case:
    """In each of its states, bit i differs from `first[i]` exactly when bit `leader[i]` does."""

    def __init__(self, layout: Layout, words: Sequence[int], twins: Sequence[int]) -> None:
        self.layout = layout
        self.first = layout.row(words)
        self.leader = np.zeros(layout.size, np.intp)
        self.ceilings = dict.fromkeys(layout.bounds, 0)
        self.twins = list(twins)  # for each memory, the first that has the same contents
        self.newest = words
        self.followers: dict[Case, None] = {}
        self._raise_ceilings(words)

    def admit(self, words: Sequence[int], twins: Sequence[int]) -> bool:
        """Loosens the case to take in a state, and says whether that was needed."""
        changed = self.layout.row(words) ^ self.first
        loosened = bool((changed != changed[self.leader]).any())
        if loosened:
            labels = 2 * self.leader + changed
            _, firsts, groups = np.unique(labels, return_index=True, return_inverse=True)
            self.leader = firsts[groups]
        before, self.twins = self.twins, _firsts(zip(self.twins, twins, strict=True))
        self.newest = words
        return self._raise_ceilings(words) or loosened or before != self.twins

    def _raise_ceilings(self, words: Sequence[int]) -> bool:
        passed = [index for index, ceiling in self.ceilings.items() if words[index] > ceiling]
        for index in passed:
            bounds = self.layout.bounds[index]
            self.ceilings[index] = bounds[bisect_left(bounds, words[index])]
        return bool(passed)

    def sample(self, rng: random.Random, near: Sequence[int], kept: Sequence[bool]) -> State[int]:
        """A random one of its states, in which the `kept` words are as in `near`, another."""
        layout = self.layout
        changed = np.frombuffer(b"\0" + rng.randbytes(layout.size - 1), np.uint8) & 1
        if near:
            as_near = np.array([*kept, True])[layout.word_at]
            changed = np.where(as_near, layout.row(near) ^ self.first, changed)
        words = layout.words(self.first ^ changed[self.leader])
        fits = all(words[index] <= ceiling for index, ceiling in self.ceilings.items())
        memories, salt = self.layout.machine.memories, rng.random()
        arrays = [
            _Noise((salt, twin), memory.array.width) if memory.writes else _Rom(memory.init)
            for memory, twin in zip(memories, self.twins, strict=True)
        ]
        return State(words if fits else self.newest, arrays)

    def tied(self, bench: Workbench, state: State[Term]) -> State[Term]:
        """The state with each bit and memory remade from its leader; no change if it is a member.

        What two designs have in common is then one term, and the solver need not find that out.
        """
        layout, leader, symbolic = self.layout, self.leader, bench.symbolic
        flips = layout.words(self.first ^ self.first[leader])
        source = layout.word_at[leader]
        follows = (np.diff(source) == 0) & ((np.diff(leader) == 1) | (leader[1:] == 0))
        starts = np.flatnonzero(~follows | (np.diff(layout.word_at) != 0)) + 1
        runs: list[list[Term]] = [[] for _ in layout.widths]
        for low, high in pairwise([*starts.tolist(), layout.size]):
            word, origin, width = layout.word_at[low], source[low], high - low
            flip = flips[word] >> (low - layout.offsets[word]) & ones(width)
            if origin < 0:
                run = symbolic.from_int(flip, width)
            else:
                place = int(leader[low]) - layout.offsets[origin]
                run = symbolic.bits(state.words[origin], place, width)
                if flip:
                    run = symbolic.apply("BV_XOR", run, symbolic.from_int(flip, width))
            runs[word].append(run)
        arrays = [state.arrays[twin] for twin in self.twins]
        return State(list(map(symbolic.joined, runs)), arrays)

    def bounded(self, bench: Workbench, state: State[Term]) -> Term:
        """Whether each word is under its ceiling."""
        symbolic, widths = bench.symbolic, self.layout.widths
        over = (
            symbolic.less(symbolic.from_int(ceiling, widths[index]), state.words[index])
            for index, ceiling in self.ceilings.items()
            if ceiling < ones(widths[index])
        )
        return bench.none(over)

    def holds(self, bench: Workbench, state: State[Term], probes: Sequence[Term]) -> Term:
        """Whether the state is a member, as far as `probes`, a word of each memory, can tell."""
        tied = [*self.tied(bench, state).words, *(probes[twin] for twin in self.twins)]
        pairs = zip([*state.words, *probes], tied, strict=True)
        equal = [bench.symbolic.apply("BV_COMP", a, b) for a, b in pairs if a != b]
        return bench.all([self.bounded(bench, state), *equal])


class Invariant:
    """A case for each reachable value of the `control` words. It is one only once `close` ends."""

    def __init__(self, bench: Workbench, layout: Layout, control: Sequence[int] = ()) -> None:
        self.bench, self.layout, self.control = bench, layout, control
        self.cases: dict[tuple[int, ...], Case] = {}
        self._to_simulate: dict[Case, None] = {}
        self._to_solve: dict[Case, None] = {}
        self._failed = False
        self._changes = 0
        self._first = bench.random_start(plain=True)[1].words
        self.whole = self._admit(self._first, layout.kinds)

    def free(self, groups: Sequence[Sequence[int]]) -> None:
        """Gives up all facts about these words, except that those of one group are equal.

        In a large design, that saves learning one at a time that each of them is false.
        """
        rng, words = self.bench.rng, list(self._first)
        # Enough states that two bits are unlikely to agree in all of them.
        for turn in range(2 * self.layout.size.bit_length() + 4):
            for group in groups:
                width = self.layout.widths[group[0]]
                value = rng.getrandbits(width) if turn else ones(width)
                for index in group:
                    words[index] = value
            self._admit(list(words), self.layout.kinds)

    def close(self) -> Generator[None, None, bool]:
        """Works in short turns. With `control`, it is True only if no case can fail."""
        yield from self._admit_starts()
        for state in self.bench.seen:
            self._admit(state, self.layout.kinds)
        while self._to_solve and not self._is_lost():
            if self._to_simulate:
                case = next(iter(self._to_simulate))
                del self._to_simulate[case]
                yield from self._simulate(case)
            else:
                yield from self._solve(self._to_solve.popitem()[0])
            yield
        return not self._is_lost()

    def _admit_starts(self) -> Iterator[None]:
        """Admits every state that unset bits, and the first reset, can leave the machine in."""
        bench, kinds, idle = self.bench, self.layout.kinds, 0
        if not (bench.machine.has_unset_state or bench.machine.problem.reset_cycles):
            return
        while idle < _PATIENCE and not self._is_lost():
            before = self._changes
            self._admit(bench.random_start()[1].words, kinds)
            idle = idle + 1 if self._changes == before else 0
            yield
        start, solver = bench.any_start, Solver(bench.symbolic)
        probes = self._probes(start)
        admitted = list(self.cases.values())
        while not self._is_lost():
            solver.require(bench.none(case.holds(bench, start, probes) for case in admitted))
            if not (yield from bench.ask(solver)):
                return
            twins = _firsts(zip(kinds, map(solver.value, probes), strict=True))
            admitted = [self._admit(list(map(solver.value, start.words)), twins)]
            yield

    def _admit(self, words: Sequence[int], twins: Sequence[int], after: Case | None = None) -> Case:
        key = tuple([words[index] for index in self.control])
        case = self.cases.get(key)
        if case is None or case.admit(words, twins):
            case = self.cases[key] = case or Case(self.layout, words, twins)
            self._to_simulate[case] = self._to_solve[case] = None
            self._changes += 1
        if after:
            after.followers[case] = None
        return case

    def _simulate(
        self, case: Case, words: Sequence[int] = (), inputs: Sequence[int] = ()
    ) -> Iterator[None]:
        """Follows random states of the case, for as long as they lead to something new.

        Given a rare situation that the solver has found, it tries that with other data.
        """
        bench, rng, idle = self.bench, self.bench.rng, 0
        while idle < _PATIENCE and not self._is_lost():
            yield
            widest, share = rng.choice((1, 4, 8)), rng.choice((0.0, 0.5, 0.8))
            kept = [each <= widest or rng.random() < share for each in self.layout.widths]
            varied = bench.random_inputs()
            for index, old in enumerate(inputs):
                if bench.inputs[index].width <= widest or rng.random() < share:
                    varied[index] = old
            outcome = bench.concrete.step(case.sample(rng, words, kept), varied)
            self._failed |= bool(outcome.fails)
            before = self._changes
            if outcome.goes_on:
                self._admit(outcome.after.words, case.twins, case)
            idle = idle + 1 if self._changes == before else 0

    def _is_lost(self) -> bool:
        return bool(self.control) and (self._failed or len(self.cases) > _MOST_CASES)

    def _solve(self, case: Case) -> Iterator[None]:
        """Admits all that can follow the case, unless that loosens the case itself."""
        bench, symbolic = self.bench, self.bench.symbolic
        state = case.tied(bench, bench.any_state)
        after, fails, goes_on = bench.formulas.step(state, bench.any_inputs)
        probes = self._probes(after)
        solver = Solver(symbolic)
        solver.require(case.bounded(bench, state))
        if self.control:
            solver.require(symbolic.apply("BV_OR", fails, goes_on))
        else:
            solver.require(goes_on)

        def exclude(followers: Iterable[Case]) -> None:
            known = bench.all(
                [goes_on, bench.any(f.holds(bench, after, probes) for f in followers)]
            )
            solver.require(bench.none([known]))

        exclude(case.followers)
        while case not in self._to_solve and (yield from bench.ask(solver)):
            if solver.value(fails):
                self._failed = True
                return
            twins = _firsts(zip(self.layout.kinds, map(solver.value, probes), strict=True))
            before, inputs, words = (
                list(map(solver.value, terms))
                for terms in (state.words, bench.any_inputs, after.words)
            )
            follower = self._admit(words, twins, case)
            exclude([follower])
            yield from self._simulate(case, before, inputs)

    def _probes(self, state: State[Term]) -> list[Term]:
        """A word of each memory, from one address that may be any. ROMs need no watching."""
        symbolic, kinds = self.bench.symbolic, self.layout.kinds
        memories = self.layout.machine.memories
        addresses = {
            kind: symbolic.variable(address_width(memory.height))
            for memory, kind in zip(memories, kinds, strict=True)
            if memory.writes
        }
        return [
            symbolic.read(memory.array, array, addresses[kind])
            if kind in addresses
            else symbolic.from_int(0, 1)
            for memory, array, kind in zip(memories, state.arrays, kinds, strict=True)
        ]


def namesakes(machine: Machine) -> list[list[int]]:
    """Groups of words that have one name in different top instances, as Verilog would spell it."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, word in enumerate(machine.words):
        if name := re.sub(r"[\W_]+", "_", word.name.partition(".")[2]).strip("_"):
            groups[name, word.state.width, word.start].append(index)
    return [group for group in groups.values() if len(group) > 1]


def control_choices(machine: Machine, seen: Sequence[Sequence[int]]) -> list[list[int]]:
    """Sets of words worth splitting on: first without those that hold data, then with them."""
    data = _carriers_of_data(machine)
    narrow = sorted(
        (word.state.width, index)
        for index, word in enumerate(machine.words)
        if word.state.width <= _WIDEST_CONTROL
    )
    choices: list[list[int]] = []
    for avoided in (data, set()):
        chosen, labels = [], [0] * len(seen)
        for _, index in narrow:
            if machine.words[index].state not in avoided:
                finer = _firsts(zip(labels, (state[index] for state in seen), strict=True))
                # States that seldom come twice are a sign of far more than have been seen.
                if len(set(finer)) <= max(len(seen) // 2, 64):
                    chosen.append(index)
                    labels = finer
        if chosen and chosen not in choices:
            choices.append(chosen)
    return choices


def _carriers_of_data(machine: Machine) -> set[Node]:
    """The nodes that a wide input or a tall memory flows into, other than to make a choice."""
    flows: dict[Node, list[Node]] = defaultdict(list)
    for node in machine.nodes:
        if node.op not in COMPARISONS:
            for arg in node.args[1:] if node.op is Op.MUX else node.args:
                flows[arg].append(node)
    for word in machine.words:
        flows[word.next].append(word.state)
    pending = [node for node in machine.inputs if node.width > 1]
    pending += (memory.array for memory in machine.memories if memory.writes)
    reached = set(pending)
    while pending:
        for node in flows[pending.pop()]:
            if node not in reached:
                reached.add(node)
                pending.append(node)
    return reached


def _likely_bounds(machine: Machine) -> dict[int, list[int]]:
    """For each word that is compared with constants, directly or plus one, those and near ones."""
    index_of = {word.state: index for index, word in enumerate(machine.words)}
    found: dict[int, set[int]] = defaultdict(set)
    for node in machine.nodes:
        if node.op in (Op.EQ, Op.ULT):
            value, limit = sorted(node.args, key=lambda arg: arg.op is Op.CONST)
            for _ in range(3):  # through an increment, an extension or a reset
                if value.op in (Op.ADD, Op.CONCAT, Op.MUX):
                    value = value.args[-1 if value.op is Op.MUX else 0]
            if limit.op is Op.CONST and value in index_of and value.width > 2:
                near = (limit.attr - 1, limit.attr, limit.attr + 1, ones(value.width))
                found[index_of[value]].update(n for n in near if 0 <= n <= ones(value.width))
    return {index: sorted(bounds) for index, bounds in found.items()}


def _firsts(labels: Iterable[Hashable]) -> list[int]:
    """For each label, the place of the first that equals it."""
    places: dict[Hashable, int] = {}
    return [places.setdefault(label, place) for place, label in enumerate(labels)]


class _Noise(dict[int, int]):
    """A memory full of random words, which are the same for the same seed."""

    def __init__(self, seed: Hashable, width: int) -> None:
        self.seed, self.width = seed, width

    def get(self, address: int, default: object = None) -> int:
        return random.Random(hash((self.seed, address))).getrandbits(self.width)


class _Rom:
    def __init__(self, words: Sequence[int]) -> None:
        self.words = words

    def get(self, address: int, default: int) -> int:
        return self.words[address] if address < len(self.words) else default
