"""Mines the predicates that a queue's invariant is likely to be made of, from simulated states.

They are guesses: a wrong or a missing one can cost a proof, and cannot make a false one.
"""

from __future__ import annotations

import operator
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import combinations, permutations, product
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hwdsl.interp import TwoState
from hwdsl.ir import Builder, Node, Op, ones, reachable
from hwdsl.ir.ops import COMPARISONS

from .machine import Machine, State

Column = NDArray[np.int64]
_WIDEST_COUNTER = 24
_MOST_COUNTERS = 20
_FEW_VALUES = 4  # how many the offset between counters may take, as words pass an output stage
_MINED_ROWS = 600
_ON_COLUMNS: dict[Op, Callable[..., Column]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.AND: operator.and_,
    Op.OR: operator.or_,
    Op.XOR: operator.xor,
    Op.NOT: operator.invert,
    Op.EQ: operator.eq,
    Op.ULT: operator.lt,
    Op.MUX: np.where,
}


class Tag(NamedTuple):
    """A monitor that follows one word through a design, by the names of its inputs and registers.

    `follow` picks the word from `data`, `word` keeps it, and it is inside while the registers of
    `inside` have those values. `goals` are the labels of the matches that compare words.
    """

    data: Sequence[str]
    follow: str
    word: str
    inside: Mapping[str, int]
    goals: Sequence[str]


class Bank(NamedTuple):
    """Storage that can hold the followed word: a tall memory, or registers in order."""

    array: Node | None
    words: Sequence[Node] = ()

    @property
    def height(self) -> int:
        return int(self.array.attr) if self.array else len(self.words)


class Samples:
    """Simulated states: the control words of each, and which places hold the followed word."""

    def __init__(self, machine: Machine, build: Builder, tag: Tag) -> None:
        self.machine, self.build, self.tag = machine, build, tag
        self.named = {word.name: word.state for word in machine.words}
        self.word, self.data = self.named[tag.word], _data_path(machine, tag.data)
        self._index = {word.state: index for index, word in enumerate(machine.words)}
        self.control = [
            state
            for state in self._index
            if state not in self.data and state.width <= _WIDEST_COUNTER
        ]
        self.banks = list(self._banks())
        self._rows: list[list[int]] = []
        self._matches: list[list[bytes]] = [[] for _ in self.banks]
        self._columns: dict[Node, Column] = {}

    def _banks(self) -> Iterator[Bank]:
        width, groups = self.word.width, defaultdict[str, list[tuple[list[int], Node]]](list)
        for word in self.machine.words:
            if (
                word.state in self.data
                and word.state is not self.word
                and word.state.width >= width
            ):
                numbers = [int(each) for each in re.findall(r"\d+", word.name)]
                lows = range(0, word.state.width - width + 1, width)
                parts = [(numbers, self.build.slice(word.state, low, width)) for low in lows]
                groups[re.sub(r"\d+", "#", word.name)] += parts
        for parts in groups.values():
            yield Bank(None, [node for _, node in sorted(parts, key=lambda part: part[0])])
        for memory in self.machine.memories:
            if memory.array in self.data and memory.array.width >= width:
                yield Bank(memory.array)

    def add(self, state: State[int]) -> None:
        words, index, mask = state.words, self._index, ones(self.word.width)
        self._rows.append([words[index[node]] for node in self.control])
        word = words[index[self.word]]
        arrays = dict(
            zip((each.array for each in self.machine.memories), state.arrays, strict=True)
        )
        for bank, matches in zip(self.banks, self._matches, strict=True):
            if bank.array:
                row = bytearray(bank.height)
                for address, value in arrays[bank.array].items():
                    row[address] = value & mask == word
            else:
                held = (
                    words[index[n]] if n in index else words[index[n.args[0]]] >> n.attr
                    for n in bank.words
                )
                row = bytearray(value & mask == word for value in held)
            matches.append(bytes(row))

    def matches(self, bank: int) -> NDArray[np.bool_]:
        """For each sample, which words of a bank equal the followed one."""
        flat = np.frombuffer(b"".join(self._matches[bank]), np.bool_)
        return flat.reshape(len(self._rows), -1)

    def __getitem__(self, node: Node) -> Column:
        """The value in each sample, of a node that depends on the control words alone."""
        if not self._columns:
            self._columns = dict(zip(self.control, np.array(self._rows, np.int64).T, strict=True))
        if node not in self._columns:
            args = [self[arg] for arg in node.args]
            if node.op is Op.CONST:
                column = np.full(len(self._rows), node.attr)
            elif node.op is Op.SLICE:
                column = args[0] >> node.attr
            elif node.op is Op.CONCAT:
                column = np.zeros_like(args[0])
                for arg, part in zip(reversed(node.args), reversed(args), strict=True):
                    column = column << arg.width | part
            elif node.op in _ON_COLUMNS:
                column = _ON_COLUMNS[node.op](*args)
            else:
                rows = zip(*(arg.tolist() for arg in args), strict=True)
                compute = TwoState().operation(node)
                column = np.array([compute(*row) for row in rows])
            self._columns[node] = column.astype(np.int64) & ones(node.width)
        return self._columns[node]


class Predicates:
    """One-bit nodes on a state, with their truth in each sample.

    A clause has any number of `guards`, which may be negated, and at most one of the `facts`.
    """

    def __init__(self, samples: Samples) -> None:
        self._samples, self._build = samples, samples.build
        self.guards: dict[Node, Column] = {}
        self.facts: dict[Node, Column] = {}
        inside = self._build.const(1, 1)
        for name, value in samples.tag.inside.items():
            inside = self._build.and_(inside, self._is(samples.named[name], value))
        self._guard(inside)
        self._inside = samples[inside] == 1
        self._rows = np.random.default_rng(0).permutation(len(self._inside))[:_MINED_ROWS]
        self._laps: list[Node] = []
        counters = self._distinct(list(self._counters()))[:_MOST_COUNTERS]
        self._own_logic()
        for a, b in combinations(self._laps, 2):
            self._guard(self._build.binary(Op.XOR, a, b))
        self._relations(counters)
        if len(samples.machine.problem.clocks) > 1:
            self._ring_order(counters)
        for number, bank in enumerate(samples.banks):
            self._places(bank, samples.matches(number), counters)

    def _guard(self, node: Node) -> None:
        self.guards[node] = self._samples[node]

    def _fact(self, node: Node) -> None:
        self.facts[node] = self._samples[node]

    def _is(self, node: Node, value: int) -> Node:
        return self._build.binary(Op.EQ, node, self._build.const(node.width, value))

    def _same(self, a: Node, b: Node, modulus: int) -> Node:
        a, b = (self._build.resize(each, modulus.bit_length() - 1) for each in (a, b))
        return self._build.binary(Op.EQ, a, b)

    def _below(self, node: Node, limit: int) -> Node:
        return self._build.binary(Op.ULT, node, self._build.const(node.width, limit))

    def _bound(self, node: Node) -> None:
        if (most := int(self._samples[node].max())) < ones(node.width):
            self._fact(self._below(node, most + 1))

    def _sum(self, terms: Sequence[tuple[int, Node]], modulus: int, offset: int = 0) -> Node:
        """Each node times its sign, and the offset, added up modulo `modulus`."""
        build, is_binary = self._build, modulus.bit_count() == 1
        width = max(1, (modulus - 1).bit_length()) if is_binary else modulus.bit_length() + 1
        size = build.const(width, modulus)

        def wrapped(node: Node) -> Node:
            """As hardware does it: a solver is far slower on a remainder."""
            less = build.binary(Op.SUB, node, size)
            return node if is_binary else build.mux(build.binary(Op.ULT, node, size), node, less)

        total = build.const(width, offset % modulus)
        for sign, node in sorted(terms, key=lambda term: -term[0]):
            term = build.resize(node, width)
            term = wrapped(term) if self._samples[node].max() > modulus else term
            total = build.binary(
                Op.ADD, total, term if sign > 0 else build.binary(Op.SUB, size, term)
            )
            total = wrapped(total)
        return total

    def _counters(self) -> Iterator[Node]:
        """The words that take many values, as plain numbers. The others become guards."""
        samples, build = self._samples, self._build
        for word in samples.control:
            values = np.unique(samples[word]).tolist()
            self._bound(word)
            if word.width == 1:
                self._guard(word)
                continue
            if len(values) <= _FEW_VALUES or self._is_level(word):
                for value in (*values[: _FEW_VALUES - 1], *values[-2:]):
                    self._guard(self._is(word, value))
                for value in values[1:_FEW_VALUES]:
                    self._guard(self._below(word, value))
                if len(values) > _FEW_VALUES:
                    yield word
                continue
            low, top = build.slice(word, 0, word.width - 1), build.slice(word, word.width - 1, 1)
            lap = int(samples[low].max()) + 1
            if samples[top].any() and lap < 1 << low.width:  # an index, and a wrap bit above it
                self._bound(low)
                self._laps.append(top)
                yield low
                continue
            yield max((word, self._from_gray(word)), key=lambda node: self._steps(node, 1))

    def _from_gray(self, word: Node) -> Node:
        build, shift = self._build, 1
        while shift < word.width:
            upper = build.resize(build.slice(word, shift, word.width - shift), word.width)
            word, shift = build.binary(Op.XOR, word, upper), 2 * shift
        return word

    def _steps(self, node: Node, size: int) -> int:
        return int((np.diff(self._samples[node]) == size).sum())

    def _is_level(self, word: Node) -> bool:
        """Whether it counts up and down, and is no pointer, whose single values mean nothing."""
        down, up = self._steps(word, -1), self._steps(word, 1)
        is_gray = self._steps(self._from_gray(word), 1) > 0.9 * (down + up)
        changes = np.count_nonzero(np.diff(self._samples[word]))
        never_wraps = self._samples[word].max() < min(ones(word.width), 4 * _FEW_VALUES)
        return bool(never_wraps or (8 * down > changes and not is_gray))

    def _own_logic(self) -> None:
        """The design's comparisons of control words become guards."""
        reads = {word: {word} for word in self._samples.control}
        for node in self._samples.machine.nodes:
            is_pure = node.op is Op.CONST or (node.args and all(arg in reads for arg in node.args))
            if not is_pure or node.width > 62:
                continue
            reads[node] = set().union(*(reads[arg] for arg in node.args))
            is_flag = node.op in COMPARISONS or (node.op is Op.XOR and node.width == 1)
            if is_flag and (len(reads[node]) > 1 or node.op is not Op.EQ):
                self._guard(node)
            if node.op is Op.EQ and node.args[0].op is Op.SUB and len(reads[node]) > 1:
                for value in range(min(_FEW_VALUES - 1, 1 << node.args[0].width)):
                    self._guard(self._is(node.args[0], value))

    def _distinct(self, counters: list[Node]) -> list[Node]:
        first: dict[bytes, Node] = {}
        for node in counters:
            same = first.setdefault(self._samples[node].tobytes(), node)
            if same is not node:
                self._fact(self._same(node, same, 1 << max(same.width, node.width)))
        return list(first.values())

    def _relations(self, counters: list[Node]) -> None:
        """Sums such as `tail - head - count` that take few values, modulo where a pointer wraps."""
        samples, build = self._samples, self._build
        wraps = {node: int(samples[node].max()) + 1 for node in counters}
        sizes = {bank.height * laps for bank in samples.banks for laps in (1, 2)}
        moduli = sorted(sizes | {1 << node.width for node in counters}, reverse=True)
        related: set[frozenset[Node]] = set()
        pairs = [[(1, a), (sign, b)] for a, b in combinations(counters, 2) for sign in (-1, 1)]
        triples = [
            [(1, a), (-1, b), (-1, c)]
            for a in counters
            for b, c in combinations(counters, 2)
            if a not in (b, c)
        ]
        for terms in (*pairs, *triples):
            nodes = [node for _, node in terms]
            if len(terms) > 2 and any(
                frozenset(each) in related for each in combinations(nodes, 2)
            ):
                continue
            total = sum(sign * samples[node][self._rows] for sign, node in terms)
            least, *_, most = sorted(map(wraps.__getitem__, nodes))
            spread = {
                m: len(np.unique(total % m))
                for m in moduli
                if least <= 2 * m and (m.bit_count() == 1 or most <= 2 * m) and m > _FEW_VALUES
            }
            fewest, kept = min(spread.values(), default=0), list[int]()
            for modulus in (
                m for m, count in spread.items() if count == fewest < min(_FEW_VALUES + 1, m // 2)
            ):
                if all(larger % modulus for larger in kept):
                    kept.append(modulus)
                    node = self._sum(terms, modulus)
                    values = np.unique(samples[node]).tolist()
                    for value in values[: 2 * _FEW_VALUES]:
                        (self._fact if len(values) == 1 else self._guard)(self._is(node, value))
                    if len(values) == 1 and modulus >= most:
                        related.add(frozenset(nodes))
        for a, b in permutations(counters, 2):
            width = max(a.width, b.width)
            less = build.binary(Op.ULT, build.resize(a, width), build.resize(b, width))
            # Two indices tell whether their wrap bits differ.
            are_indices = wraps[a] == wraps[b] and wraps[a].bit_count() > 1
            for each in (less, build.not_(less)):
                if are_indices or samples[each][self._inside].all():
                    self._fact(each)

    def _ring_order(self, counters: list[Node]) -> None:
        """Pointers that cross between clocks chase each other round a ring, and never overtake."""
        samples, build = self._samples, self._build
        widths = [node.width for node in counters if samples[node].max() == ones(node.width)]
        for modulus in {1 << width for width in widths}:
            ring = [node for node in counters if 1 << node.width >= modulus]
            gap = {(a, b): self._sum([(1, a), (-1, b)], modulus) for a, b in permutations(ring, 2)}
            half = modulus // 2
            near = [
                pair
                for pair, node in gap.items()
                if samples[node][self._inside].max(initial=0) <= half
            ]
            always = [pair for pair in near if samples[gap[pair]].max() <= half]
            if not always:
                continue
            first, last = (Counter(side).most_common(1)[0][0] for side in zip(*always, strict=True))
            for a, b in near:
                same = self._same(a, b, modulus)
                self._fact(same)
                self._fact(build.not_(same))
                if a is first:
                    self._fact(self._below(gap[a, b], half))
                if b is last:
                    self._fact(self._below(gap[a, b], half + 1))
                elif a is not last:
                    self._fact(build.not_(build.binary(Op.ULT, gap[a, last], gap[b, last])))

    def _places(self, bank: Bank, matches: NDArray[np.bool_], counters: list[Node]) -> None:
        """Where the followed word is: in some register, or at an index that counters add up to."""
        samples, build, height = self._samples, self._build, bank.height
        for index, node in enumerate(bank.words if height <= _FEW_VALUES else ()):
            self.facts[build.binary(Op.EQ, node, samples.word)] = matches[:, index].astype(np.int64)
        rows = np.random.default_rng(0).permutation(np.flatnonzero(self._inside))[:_MINED_ROWS]
        if height < 2 or not len(rows):
            return
        small = [w for w in samples.control if 1 < w.width < 4 and w not in counters]
        pool = counters + small * (height <= 2 * _FEW_VALUES)
        columns = {node: samples[node][rows] for node in pool}
        hits, found = matches[rows], []
        every, offsets = np.arange(len(rows)), np.arange(-_FEW_VALUES + 1, 2)[:, None]
        for count in (1, 2, 3):
            for nodes, signs in product(combinations(pool, count), product((1, -1), repeat=count)):
                total = sum(sign * columns[node] for sign, node in zip(signs, nodes, strict=True))
                rates = hits[every, (total + offsets) % height].mean(axis=1)
                terms = list(zip(signs, nodes, strict=True))
                found += [
                    (rate, terms, int(at))
                    for rate, (at,) in zip(rates, offsets, strict=True)
                    if rate > 0.6
                ]
            if any(rate == 1 for rate, _, _ in found):
                break
        found.sort(key=lambda each: -each[0])
        for _, terms, offset in found[: 1 if found and found[0][0] == 1 else 2 * _FEW_VALUES]:
            index_node = self._sum(terms, height, offset)
            held = build.binary(Op.EQ, self._read(bank, index_node), samples.word)
            self.facts[held] = matches[
                np.arange(len(matches)), samples[index_node] % height
            ].astype(np.int64)

    def _read(self, bank: Bank, index: Node) -> Node:
        build = self._build
        if bank.array:
            return build.resize(build.read(bank.array, index), self._samples.word.width)
        words = list(bank.words)
        for place in range((len(words) - 1).bit_length()):
            bit, words = build.slice(index, place, 1), words + words[-1:] * (len(words) % 2)
            words = [build.mux(bit, *pair) for pair in zip(words[1::2], words[::2], strict=True)]
        return words[0]


def _data_path(machine: Machine, inputs: Sequence[str]) -> set[Node]:
    """The nodes that these inputs flow into, other than to be compared."""
    flows: defaultdict[Node, list[Node]] = defaultdict(list)
    for node in machine.nodes:
        for arg in () if node.op in COMPARISONS else node.args:
            flows[arg].append(node)
    for word in machine.words:
        flows[word.next].append(word.state)
    for memory in machine.memories:
        for port in memory.writes:
            flows[port.data].append(memory.array)
    return reachable((node for node, _ in machine.stimulus.among(inputs)), flows.__getitem__)
