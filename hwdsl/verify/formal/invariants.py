"""Invariant generation: finds facts that hold in every state which a machine reaches safely.

A `StateSet` is an abstract state: certain bits are constant, equal or opposite, certain words stay
under a bound and certain memories are equal. It starts as one state and is widened to a fixpoint,
first by simulation, which is cheap, and then by the solver. One set for the whole machine gives the
register correspondence of two versions of a design. A case split, with a set for each value of the
control registers, also finds facts such as "when the read pointer is 2, word 2 here is word 0
there", which hold between designs that are built differently.
"""

from __future__ import annotations

import random
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Generator, Hashable, Iterable, Iterator, Sequence
from itertools import accumulate, pairwise
from typing import TYPE_CHECKING

import numpy as np

from hwdsl.interp.symbolic import Solver, Term
from hwdsl.ir import Node, Op, ones, reachable
from hwdsl.ir.module import address_width
from hwdsl.ir.ops import COMPARISONS

from .context import ProofContext
from .machine import Machine, State

if TYPE_CHECKING:
    from numpy.typing import NDArray

_MOST_CASES = 5000
_WIDEST_CONTROL = 16
_MOST_IDLE_SAMPLES = 4  # simulation stops after this many samples in a row that bring nothing new


class StateBits:
    """The words of a state as one row of bits. Bit 0 is spare: constant bits are tied to it."""

    def __init__(self, machine: Machine) -> None:
        self.machine = machine
        self.widths = [word.state.width for word in machine.words]
        self.offsets = list(accumulate(self.widths, initial=1))
        self.size = self.offsets[-1]
        self.word_at = np.repeat(np.arange(-1, len(self.widths)), [1, *self.widths])
        self.bounds = _likely_bounds(machine)
        self.kinds = _first_indices(
            (m.array.width, m.height, m.init, m.name) for m in machine.memories
        )

    def row(self, words: Sequence[int]) -> NDArray[np.integer]:
        text = "".join([f"{w:0{n}b}" for w, n in zip(words[::-1], self.widths[::-1], strict=True)])
        return np.frombuffer(f"{text}0".encode(), np.uint8)[::-1] & 1

    def words(self, row: NDArray[np.integer]) -> list[int]:
        text = (row[::-1] | ord("0")).tobytes()
        return [int(text[-high:-low], 2) for low, high in pairwise(self.offsets)]


class StateSet:
    """In each of its states, bit i differs from `first[i]` exactly when bit `leader[i]` does."""

    def __init__(self, layout: StateBits, words: Sequence[int], aliases: Sequence[int]) -> None:
        self.layout = layout
        self.first = layout.row(words)
        self.leader = np.zeros(layout.size, np.intp)
        self.upper_bounds = dict.fromkeys(layout.bounds, 0)
        self.aliases = list(aliases)  # for each memory, the first that has the same contents
        self.newest = words
        self.successors: dict[StateSet, None] = {}
        self._raise_bounds(words)

    def admit(self, words: Sequence[int], aliases: Sequence[int]) -> bool:
        """Widens the set to include a state, and says whether that was needed."""
        changed = self.layout.row(words) ^ self.first
        widened = bool((changed != changed[self.leader]).any())
        if widened:
            labels = 2 * self.leader + changed
            _, firsts, groups = np.unique(labels, return_index=True, return_inverse=True)
            self.leader = firsts[groups]
        before, self.aliases = self.aliases, _first_indices(zip(self.aliases, aliases, strict=True))
        self.newest = words
        return self._raise_bounds(words) or widened or before != self.aliases

    def _raise_bounds(self, words: Sequence[int]) -> bool:
        passed = [index for index, bound in self.upper_bounds.items() if words[index] > bound]
        for index in passed:
            bounds = self.layout.bounds[index]
            self.upper_bounds[index] = bounds[bisect_left(bounds, words[index])]
        return bool(passed)

    def sample(self, rng: random.Random, near: Sequence[int], kept: Sequence[bool]) -> State[int]:
        """A random member, whose `kept` words are those of the member `near`."""
        layout = self.layout
        changed = np.frombuffer(b"\0" + rng.randbytes(layout.size - 1), np.uint8) & 1
        if near:
            as_near = np.array([*kept, True])[layout.word_at]
            changed = np.where(as_near, layout.row(near) ^ self.first, changed)
        words = layout.words(self.first ^ changed[self.leader])
        fits = all(words[index] <= bound for index, bound in self.upper_bounds.items())
        memories, salt = self.layout.machine.memories, rng.random()
        arrays = [
            _RandomWords((salt, alias), memory.array.width) if memory.writes else _Rom(memory.init)
            for memory, alias in zip(memories, self.aliases, strict=True)
        ]
        return State(words if fits else self.newest, arrays)

    def tied(self, context: ProofContext, state: State[Term]) -> State[Term]:
        """The state with each bit and memory remade from its leader; no change if it is a member.

        What two designs have in common is then one term, and the solver need not find that out.
        """
        layout, leader, symbolic = self.layout, self.leader, context.symbolic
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
        arrays = [state.arrays[alias] for alias in self.aliases]
        return State(list(map(symbolic.joined, runs)), arrays)

    def bounded(self, context: ProofContext, state: State[Term]) -> Term:
        """Whether each word is under its bound."""
        symbolic, widths = context.symbolic, self.layout.widths
        over = (
            symbolic.less(symbolic.from_int(bound, widths[index]), state.words[index])
            for index, bound in self.upper_bounds.items()
            if bound < ones(widths[index])
        )
        return context.none(over)

    def holds(self, context: ProofContext, state: State[Term], probes: Sequence[Term]) -> Term:
        """Whether the state is a member, as far as `probes`, a word of each memory, can tell."""
        tied = [*self.tied(context, state).words, *(probes[alias] for alias in self.aliases)]
        pairs = zip([*state.words, *probes], tied, strict=True)
        equal = [context.symbolic.apply("BV_COMP", a, b) for a, b in pairs if a != b]
        return context.all([self.bounded(context, state), *equal])


class Invariant:
    """A state set for each reachable value of the `control` words; inductive once `close` ends."""

    def __init__(
        self, context: ProofContext, layout: StateBits, control: Sequence[int] = ()
    ) -> None:
        self.context, self.layout, self.control = context, layout, control
        self.cases: dict[tuple[int, ...], StateSet] = {}
        self._to_simulate: dict[StateSet, None] = {}
        self._to_solve: dict[StateSet, None] = {}
        self._failed = False
        self._changes = 0
        self._first = context.random_start(plain=True)[1].words
        self.whole = self._admit(self._first, layout.kinds)

    def free(self, groups: Sequence[Sequence[int]]) -> None:
        """Gives up all facts about these words, except that those of one group are equal.

        In a large design, that saves learning one at a time that each of them is false.
        """
        rng, words = self.context.rng, list(self._first)
        # Enough states that two bits are unlikely to agree in all of them.
        for turn in range(2 * self.layout.size.bit_length() + 4):
            for group in groups:
                width = self.layout.widths[group[0]]
                value = rng.getrandbits(width) if turn else ones(width)
                for index in group:
                    words[index] = value
            self._admit(list(words), self.layout.kinds)

    def close(self) -> Generator[None, None, bool]:
        """Steps to the fixpoint. With `control`, it is True only if no case can fail."""
        yield from self._admit_starts()
        for state in self.context.seen:
            self._admit(state, self.layout.kinds)
        while self._to_solve and not self._has_given_up():
            if self._to_simulate:
                case = next(iter(self._to_simulate))
                del self._to_simulate[case]
                yield from self._simulate(case)
            else:
                yield from self._solve(self._to_solve.popitem()[0])
            yield
        return not self._has_given_up()

    def _admit_starts(self) -> Iterator[None]:
        """Admits every state that unset bits, and the first reset, can leave the machine in."""
        context, kinds, idle = self.context, self.layout.kinds, 0
        if not (context.machine.has_unset_state or context.machine.problem.reset_cycles):
            return
        while idle < _MOST_IDLE_SAMPLES and not self._has_given_up():
            before = self._changes
            self._admit(context.random_start()[1].words, kinds)
            idle = idle + 1 if self._changes == before else 0
            yield
        start, solver = context.any_start, Solver(context.symbolic)
        probes = self._probes(start)
        admitted = list(self.cases.values())
        while not self._has_given_up():
            solver.require(context.none(case.holds(context, start, probes) for case in admitted))
            if not (yield from context.ask(solver)):
                return
            aliases = _first_indices(zip(kinds, map(solver.value, probes), strict=True))
            admitted = [self._admit(list(map(solver.value, start.words)), aliases)]
            yield

    def _admit(
        self, words: Sequence[int], aliases: Sequence[int], after: StateSet | None = None
    ) -> StateSet:
        key = tuple([words[index] for index in self.control])
        case = self.cases.get(key)
        if case is None or case.admit(words, aliases):
            case = self.cases[key] = case or StateSet(self.layout, words, aliases)
            self._to_simulate[case] = self._to_solve[case] = None
            self._changes += 1
        if after:
            after.successors[case] = None
        return case

    def _simulate(
        self, case: StateSet, words: Sequence[int] = (), inputs: Sequence[int] = ()
    ) -> Iterator[None]:
        """Follows random states of the case, for as long as they lead to something new.

        Given a rare situation that the solver has found, it tries that with other data.
        """
        context, rng, idle = self.context, self.context.rng, 0
        while idle < _MOST_IDLE_SAMPLES and not self._has_given_up():
            yield
            widest, share = rng.choice((1, 4, 8)), rng.choice((0.0, 0.5, 0.8))
            kept = [each <= widest or rng.random() < share for each in self.layout.widths]
            varied = context.random_inputs()
            for index, old in enumerate(inputs):
                if context.inputs[index].width <= widest or rng.random() < share:
                    varied[index] = old
            outcome = context.concrete.step(case.sample(rng, words, kept), varied)
            self._failed |= bool(outcome.fails)
            before = self._changes
            if outcome.continues:
                self._admit(outcome.after.words, case.aliases, case)
            idle = idle + 1 if self._changes == before else 0

    def _has_given_up(self) -> bool:
        return bool(self.control) and (self._failed or len(self.cases) > _MOST_CASES)

    def _solve(self, case: StateSet) -> Iterator[None]:
        """Admits all that can follow the case, unless that widens the case itself."""
        context, symbolic = self.context, self.context.symbolic
        state = case.tied(context, context.any_state)
        after, fails, continues = context.formulas.step(state, context.any_inputs)
        probes = self._probes(after)
        solver = Solver(symbolic)
        solver.require(case.bounded(context, state))
        solver.require(symbolic.apply("BV_OR", fails, continues) if self.control else continues)

        def exclude(successors: Iterable[StateSet]) -> None:
            known = context.any(each.holds(context, after, probes) for each in successors)
            solver.require(context.none([context.all([continues, known])]))

        exclude(case.successors)
        while case not in self._to_solve and (yield from context.ask(solver)):
            if solver.value(fails):
                self._failed = True
                return
            aliases = _first_indices(zip(self.layout.kinds, map(solver.value, probes), strict=True))
            before, inputs, words = (
                list(map(solver.value, terms))
                for terms in (state.words, context.any_inputs, after.words)
            )
            successor = self._admit(words, aliases, case)
            exclude([successor])
            yield from self._simulate(case, before, inputs)

    def _probes(self, state: State[Term]) -> list[Term]:
        """A word of each memory, from one address that may be any. ROMs need no watching."""
        symbolic, kinds = self.context.symbolic, self.layout.kinds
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


def same_named_words(machine: Machine) -> list[list[int]]:
    """Groups of words that have one name in different top instances, as Verilog would spell it."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    for index, word in enumerate(machine.words):
        if name := re.sub(r"[\W_]+", "_", word.name.partition(".")[2]).strip("_"):
            groups[name, word.state.width, word.start].append(index)
    return [group for group in groups.values() if len(group) > 1]


def control_choices(machine: Machine, seen: Sequence[Sequence[int]]) -> list[list[int]]:
    """Sets of words worth splitting on: first without those that hold data, then with them."""
    data = _datapath(machine)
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
                finer = _first_indices(zip(labels, (state[index] for state in seen), strict=True))
                # States that seldom come twice are a sign of far more than have been seen.
                if len(set(finer)) <= max(len(seen) // 2, 64):
                    chosen.append(index)
                    labels = finer
        if chosen and chosen not in choices:
            choices.append(chosen)
    return choices


def _datapath(machine: Machine) -> set[Node]:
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
    return reachable(pending, flows.__getitem__)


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


def _first_indices(labels: Iterable[Hashable]) -> list[int]:
    """For each label, the place of the first that equals it."""
    places: dict[Hashable, int] = {}
    return [places.setdefault(label, place) for place, label in enumerate(labels)]


class _RandomWords(dict[int, int]):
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
