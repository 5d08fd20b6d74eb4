"""Decides where to branch, from samples of what the conditions were in a real run.

A branch saves the work of the arm that it skips, and costs much more than that whenever the
processor guesses it wrong. Whatever is decided here, the code computes the same.
"""

from __future__ import annotations

import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from hwdsl.ir import Node, Op

from .effects import Effect, Store, roots
from .schedule import BranchPolicy, Region, weight

# A node's samples are one int, with a byte for each step that was sampled.
Samples = Mapping[Node, int]

# Costs, in instructions.
_WRONG_GUESS = 120
_BRANCH = 1
_JUMP = 2  # more, when the rarer arm runs
_LEAST_SHORTCUT = 2  # the least that an AND or an OR must skip, to be worth a branch
# What a copy of an op costs just by being there, where running it in every step costs 1.
_COPY = 0.01


class Profile(BranchPolicy):
    """With no samples, it branches only around so much work that wrong guesses do not matter."""

    def __init__(
        self, usual: Mapping[Node, int], samples: Samples | None = None, count: int = 0
    ) -> None:
        self.usual, self.samples, self.count = usual, samples or {}, count
        self.always = int.from_bytes(b"\1" * count, "little")
        self._active: dict[Region, int] = {}
        self._skippable: dict[Node, list[float]] = {}
        self._shortcuts: dict[Node, tuple[Node, Node, Node]] = {}
        self._decided: dict[tuple[Region, Node], bool] = {}

    def begin(self, order: Sequence[Node], effects: Sequence[Effect]) -> None:
        readers = Counter([arg for node in order for arg in node.args] + roots(effects))
        # The work behind a node, with that of a shared operand split among its readers.
        share: dict[Node, float] = defaultdict(float)
        self._skippable = defaultdict(lambda: [0.0, 0.0])
        for node in order:
            share[node] = (weight(node) + sum(share[arg] for arg in node.args)) / readers[node]
            if node.op is Op.MUX:
                select, if_one, if_zero = node.args
                self._credit(select, 1 + share[if_one], 1 + share[if_zero])
            elif node.width == 1 and node.op in (Op.AND, Op.OR):
                self._find_shortcut(node, share)
        for effect in effects:
            if not isinstance(effect, Store):
                for condition in effect.guard:
                    self._credit(condition, 6 + share[effect.address] + share[effect.data], 0)

    def as_mux(self, node: Node) -> tuple[Node, ...] | None:
        return self._shortcuts.get(node) or super().as_mux(node)

    def wants(self, region: Region, condition: Node) -> bool:
        key = (region, condition)
        if key not in self._decided:
            if_zero, if_one = self._skippable[condition]
            odds = self.odds(region, condition)
            if odds is None:
                odds, wrong = 0.5, 0.25
            else:
                wrong = min(odds, 1 - odds)
            saved = odds * if_zero + (1 - odds) * if_one - _BRANCH - _JUMP * min(odds, 1 - odds)
            if (
                0 < saved < wrong * _WRONG_GUESS
                and self.active(region)
                and condition in self.samples
            ):
                wrong = min(wrong, self._surprise(condition))
            self._decided[key] = saved > wrong * _WRONG_GUESS
        return self._decided[key]

    def odds(self, region: Region, condition: Node) -> float | None:
        active = self.active(region)
        if active and condition in self.samples:
            return (active & self.samples[condition]).bit_count() / active.bit_count()
        return self.usual.get(condition)

    def frequency(self, region: Region) -> float:
        if self.count:
            return self.active(region).bit_count() / self.count + _COPY
        while branch := region.branch:
            usual = self.usual.get(branch.condition)
            if usual is not None and region is not branch.arms[usual]:
                return _COPY
            region = branch.region
        return 1.0

    def active(self, region: Region) -> int:
        """The samples in which a region ran."""
        branch = region.branch
        if not branch:
            return self.always
        if region not in self._active:
            active = self.active(branch.region)
            if branch.condition in self.samples:
                taken = active & self.samples[branch.condition]
                active = taken if region is branch.arms[1] else active ^ taken
            self._active[region] = active
        return self._active[region]

    def _find_shortcut(self, node: Node, share: Mapping[Node, float]) -> None:
        """One operand of an AND or an OR may often make the other needless."""
        deciding = int(node.op is Op.OR)

        def skipped(pair: tuple[Node, ...]) -> float:
            first, second = pair
            if first not in self.samples:
                return 0
            odds = self.samples[first].bit_count() / self.count
            return share[second] * (odds if deciding else 1 - odds)

        first, second = max(node.args, node.args[::-1], key=skipped)
        if skipped((first, second)) >= _LEAST_SHORTCUT:
            fixed = Node(Op.CONST, 1, attr=deciding)
            if_one, if_zero = (fixed, second) if deciding else (second, fixed)
            self._shortcuts[node] = (first, if_one, if_zero)
            self._credit(first, share[if_one], share[if_zero])

    def _credit(self, condition: Node, if_one: float, if_zero: float) -> None:
        if condition.op is Op.NOT:
            condition, if_one, if_zero = condition.args[0], if_zero, if_one
        self._skippable[condition][0] += if_zero
        self._skippable[condition][1] += if_one

    def _surprise(self, condition: Node) -> float:
        """How often a branch would be guessed wrong: what compresses well, a processor learns."""
        series = self.samples[condition].to_bytes(self.count, "little")
        bits = 8 * len(zlib.compress(series)) / self.count
        return bits**2 / 6  # near the odds of the rarer value, if the samples are independent
