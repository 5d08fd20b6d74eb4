"""Puts the work of a phase in order, and moves what only one arm of a mux needs into a branch.

Nodes are placed from the effects back to the state, each in the innermost *region* (an arm of a
branch) that serves all its uses. A place also has a *level*, which counts the branches between it
and the end of its region. Muxes on one condition at one level cannot depend on one another, so
they can share a branch.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence

from hwdsl.ir import Node, Op, ones

from .effects import Effect, Pack, Store, Write, members, roots, topological

_DEEPEST = 48  # branches inside one another
_MOST_COPIES = 12  # of one op
_MOST_MERGES = 64  # in one branch; they are all live at once, which is slow to compile


class Region:
    """Work that runs together. `items` is in order once the schedule is finished."""

    def __init__(self, branch: Branch | None = None) -> None:
        self.branch = branch
        self.depth: int = branch.region.depth + 1 if branch else 0
        self.items: list[Item] = []
        self.weight = 0  # roughly, its instructions
        self.makers: dict[Node, Node | Branch] = {}
        self.branches: list[Branch] = []
        self.goals: list[tuple[int, Item]] = []  # what must run, each with its level


class Branch:
    """Runs `arms[1]` if `condition` is 1, else `arms[0]`, then gives each of `merges` a value."""

    def __init__(self, region: Region, condition: Node, level: int) -> None:
        self.region, self.condition, self.level = region, condition, level
        self.arms = (Region(self), Region(self))
        self.merges: list[tuple[Node, Node, Node]] = []  # a node, and its value from each arm
        self.needs = [condition]  # the nodes of `region` that it reads
        self.odds: float | None = None  # that the condition is 1


Item = Node | Store | Write | Branch


class BranchPolicy:
    """Says where to branch. This one never does, as code for lanes must not."""

    def begin(self, order: Sequence[Node], effects: Sequence[Effect]) -> None:
        """Sees a phase before it is scheduled."""

    def as_mux(self, node: Node) -> tuple[Node, ...] | None:
        """A select and two arms that give a node's value, if there are such."""
        return node.args if node.op is Op.MUX else None

    def wants(self, region: Region, condition: Node) -> bool:
        return False

    def odds(self, region: Region, condition: Node) -> float | None:
        """That a condition is 1 when a region runs, if that is known."""
        return None

    def frequency(self, region: Region) -> float:
        """The cost of having an op in a region, where 1 is that of running it in every step."""
        return 1.0


def weight(item: Item) -> int:
    if isinstance(item, Branch):
        return 2 + len(item.merges) + item.arms[0].weight + item.arms[1].weight
    return max(1, len(item.args) - 1) if isinstance(item, Node) else 2


class Schedule:
    """`root` is the phase's outermost region, and `order` its ops, each after its operands."""

    def __init__(self, effects: Sequence[Effect], policy: BranchPolicy) -> None:
        self.policy = policy
        self.roots = roots(effects)
        self.order = topological(self.roots)
        self.root = Region()
        self._readers = Counter([arg for node in self.order for arg in node.args] + self.roots)
        self._uses: dict[Node, dict[Region, int]] = defaultdict(dict)
        self._open: dict[tuple[Region, Node, int], Branch] = {}  # by condition and level
        policy.begin(self.order, effects)

        # Writes come last, and after every read of their memories. Those that overlap keep order.
        writes = [effect for effect in effects if isinstance(effect, Write)]
        self._written = {array for write in writes for array in members(write.target)}
        levels = _write_levels(writes)
        self._before_writes = max(levels, default=-1) + 1
        for effect in effects:
            if isinstance(effect, Store):
                self._add_store(effect, self.root, self._before_writes)
        for write, level in zip(writes, levels, strict=True):
            self._add_write(write, level)
        for node in reversed(self.order):
            if node in self._uses:
                self._place(node)
        _put_in_order(self.root)

    def _use(self, node: Node, region: Region, level: int) -> None:
        if node.args:
            uses = self._uses[node]
            if uses.get(region, -1) < level:
                uses[region] = level

    def _arms(
        self, region: Region, level: int, condition: Node
    ) -> tuple[Branch, Region, Region] | None:
        """A branch, and its arms for a condition of 0 and of 1, if the policy wants one."""
        inverted = condition.op is Op.NOT
        condition = condition.args[0] if inverted else condition
        if region.depth >= _DEEPEST or isinstance(condition, Pack):
            return None
        if not self.policy.wants(region, condition):
            return None
        branch = self._open.get((region, condition, level))
        if not branch or len(branch.merges) >= _MOST_MERGES:
            self._open[region, condition, level] = branch = Branch(region, condition, level)
            region.branches.append(branch)
            branch.odds = self.policy.odds(region, condition)
            self._use(condition, region, level + 1)
        return branch, branch.arms[inverted], branch.arms[not inverted]

    def _add_store(self, store: Store, region: Region, level: int) -> None:
        target, value = store
        if value is target:
            return
        if value.op is Op.MUX and self._readers[value] == 1:
            select, if_one, if_zero = value.args
            if found := self._arms(region, level, select):
                region.goals.append((level, found[0]))
                self._add_store(Store(target, if_zero), found[1], 0)
                self._add_store(Store(target, if_one), found[2], 0)
                return
        region.goals.append((level, store))
        self._use(value, region, level)

    def _add_write(self, write: Write, level: int) -> None:
        region, unbranched = self.root, []
        for condition in write.guard:
            if found := self._arms(region, level, condition):
                region.goals.append((level, found[0]))
                region, level = found[2], 0
            else:
                unbranched.append(condition)
        write = write._replace(guard=tuple(unbranched))
        region.goals.append((level, write))
        for node in write.operands():
            self._use(node, region, level)

    def _place(self, node: Node) -> None:
        uses = self._uses.pop(node)
        if node.op is Op.READ and not self._written.isdisjoint(members(node.args[0])):
            levels = (_lifted(inner, level, self.root)[0] for inner, level in uses.items())
            if min(levels) < self._before_writes:
                self.root.goals.append((self._before_writes, node))
                uses[self.root] = max(uses.get(self.root, 0), self._before_writes)
        for region, served in self._placements(list(uses))[1]:
            level = 0
            for inner in served:
                lifted, branch = _lifted(inner, uses[inner], region)
                if branch:
                    branch.needs.append(node)
                level = max(level, lifted + bool(branch))
            self._make(node, region, level)

    def _placements(self, regions: list[Region]) -> tuple[float, list[tuple[Region, list[Region]]]]:
        """Where to work out a value that these regions use, and the cost.

        That is the region around them all, unless they run so seldom that copies are cheaper.
        """
        common = _common_region(regions) if len(regions) > 1 else regions[0]
        cost = self.policy.frequency(common)
        if common not in regions:
            by_arm: dict[Region, list[Region]] = defaultdict(list)
            for region in regions:
                by_arm[_enclosing(region, common.depth + 1)].append(region)
            found = [self._placements(group) for group in by_arm.values()]
            total = sum(each for each, _ in found)
            placements = [home for _, some in found for home in some]
            if total < 0.9 * cost and len(placements) <= _MOST_COPIES:
                return total, placements
        return cost, [(common, regions)]

    def _make(self, node: Node, region: Region, level: int) -> None:
        mux = self.policy.as_mux(node)
        if mux and (found := self._arms(region, level, mux[0])):
            branch, *arms = found
            values = dict(zip(arms, (mux[2], mux[1]), strict=True))
            branch.merges.append((node, values[branch.arms[0]], values[branch.arms[1]]))
            region.makers[node] = branch
            for arm, value in values.items():
                arm.goals.append((0, value))
                self._use(value, arm, 0)
        else:
            region.makers[node] = node
            for arg in node.args:
                self._use(arg, region, level)


def _write_levels(writes: Sequence[Write]) -> list[int]:
    """For each write, one more than for any later write to some of the same bits."""
    levels: list[int] = []
    later: dict[Node, dict[int, int]] = defaultdict(dict)  # the highest level for each set of bits
    for write in reversed(writes):
        bits = ones(write.data.width) << write.low if write.ordered else 0
        seen = later[write.target]
        seen[bits] = max((level + 1 for other, level in seen.items() if other & bits), default=0)
        levels.append(seen[bits])
    return levels[::-1]


def _common_region(regions: Iterable[Region]) -> Region:
    common, *others = regions
    for other in others:
        while other is not common:
            if other.depth < common.depth:
                common, other = other, common
            assert other.branch
            other = other.branch.region
    return common


def _enclosing(region: Region, depth: int) -> Region:
    while region.branch and region.depth > depth:
        region = region.branch.region
    return region


def _lifted(region: Region, level: int, outer: Region) -> tuple[int, Branch | None]:
    """A place as `outer` sees it: its level, and the branch that it is in, if any."""
    branch = None
    while region is not outer:
        branch = region.branch
        assert branch
        region, level = branch.region, branch.level
    return level, branch


def _put_in_order(region: Region) -> None:
    """Depth first from each goal, so that values are used soon after they are made."""
    makers, done = region.makers, set[int]()

    def needs(item: Item) -> Iterator[Item]:
        if isinstance(item, Node):
            nodes: Sequence[Node] = item.args
        else:
            nodes = item.needs if isinstance(item, Branch) else item.operands()
        return (makers[node] for node in nodes if node in makers)

    def goals() -> Iterator[Item]:
        for _, goal in sorted(region.goals, key=lambda goal: -goal[0]):
            if not isinstance(goal, Node):
                yield goal
            elif goal in makers:
                yield makers[goal]

    path: list[tuple[Item | None, Iterator[Item]]] = [(None, goals())]
    while path:
        for needed in path[-1][1]:
            if id(needed) not in done:
                done.add(id(needed))
                path.append((needed, needs(needed)))
                break
        else:
            item = path.pop()[0]
            if item is not None:
                region.items.append(item)
    for branch in region.branches:
        for arm in branch.arms:
            _put_in_order(arm)
    region.weight = sum(map(weight, region.items))
