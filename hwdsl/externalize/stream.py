"""The goals of a FIFO as a stream: every word that goes in comes out, once and in its turn.

The prover picks any one word and tracks it, which covers them all and needs no model of a queue.
"""

from __future__ import annotations

from collections.abc import Mapping

from hwdsl import ir
from hwdsl.ir import Node, Op
from hwdsl.passes import for_simulation
from hwdsl.sim.access import whole_number
from hwdsl.verify.formal.predicates import Tag
from hwdsl.verify.formal.problem import Match

from .arguments import Arguments
from .monitor import Monitor

Ports = Mapping[str, Node]  # by flat name
SAME_WORD = '"words come out as they went in"'
_FOLLOW = "follow_this_word"


def stream_goals(
    monitor: Monitor,
    fifo: ir.Module,
    ports: Ports,
    c: Arguments,
    read_latency: int | None,
    patience: int,
    scoreboard: bool = False,
) -> list[Match]:
    """`ports` are those of `fifo`, which is placed in `monitor` and stands for the FIFO `c`.

    An `almost_` flag may clear late, and never rise late. With `scoreboard`, every word is checked
    in every run, which suits a simulation and not a proof.
    """
    build, capacity = monitor.build, c.depth
    latency = whole_number(own_latency(c) if read_latency is None else read_latency, "read_latency")
    patience = whole_number(patience, "patience", least=1)
    thresholds = {
        name: getattr(c, name) for name in ("almost_full", "almost_empty") if name in ports
    }
    write_clock, read_clock = monitor.clocks[0], monitor.clocks[-1]
    one_clock = write_clock is read_clock
    queue = Queue(monitor, fifo, ports, max(capacity, _capacity_bound(fifo, ports)))
    held = queue.held
    word, showing = queue.scoreboard() if scoreboard else queue.follow_a_word()
    # A design may look at the head before it pops it, unless it says when a read gives its word.
    leaving = build.and_(showing, queue.popping)
    due = monitor.delayed("due", leaving if read_latency else showing, latency, read_clock)
    word = monitor.delayed("expected", word, latency, read_clock) if scoreboard else word
    word_out = packed(build, fifo, "O", ports)

    def fewer_than(count: int) -> Node:
        return build.binary(Op.ULT, held, build.const(held.width, count))

    def within_patience(name: str, waiting: Node, clock: Node) -> Node:
        bits = patience.bit_length()
        waited = monitor.register(name, bits, clock)
        step = build.const(1, 1) if one_clock else _other_clock_ticked(monitor, name, clock)
        more = build.binary(Op.ADD, waited, build.resize(step, bits))
        monitor.update(waited, build.mux(waiting, more, build.const(bits, 0)))
        expired = build.binary(Op.EQ, waited, build.const(bits, patience))
        return build.not_(build.and_(waiting, expired))

    hidden = build.and_(ports["empty"], build.nonzero(held))
    refusing = build.and_(ports["full"], fewer_than(capacity))
    goals = {
        **queue.goals,
        f"a word that went in shows within {patience} cycles": within_patience(
            "hidden", hidden, read_clock
        ),
        f"there is room for {capacity} words": within_patience("refusing", refusing, write_clock),
    }
    for flag, level in thresholds.items():
        is_due = build.not_(fewer_than(level)) if flag == "almost_full" else fewer_than(level + 1)
        words = f"{level} words or {'more' if flag == 'almost_full' else 'fewer'}"
        goals[f"{flag} is high with {words}"] = build.or_(ports[flag], build.not_(is_due))
        goals[f"{flag} clears within {patience} cycles"] = within_patience(
            f"{flag}_lingering", build.and_(ports[flag], build.not_(is_due)), write_clock
        )
    checking = monitor.output("checking", monitor.checking)
    same_word = monitor.output("same_word", build.binary(Op.EQ, word, word_out))
    word_is_due = monitor.output("word_is_due", build.and_(monitor.checking, due))
    matches = [Match(SAME_WORD, same_word, when=word_is_due)]
    for number, (label, holds) in enumerate(goals.items()):
        matches.append(Match(f'"{label}"', monitor.output(f"goal{number}", holds), when=checking))
    return matches


def own_latency(c: Arguments) -> int:
    return int(c._values.get("read_latency", 0))


def packed(build: ir.Builder, fifo: ir.Module, name: str, ports: Ports) -> Node:
    flat = flat_names(fifo, name)
    return build.concat([ports[leaf] for leaf in flat if leaf in ports] or [build.const(1, 0)])


def _state_bits(fifo: ir.Module) -> int:
    flat = for_simulation(fifo)
    storage = (node for node in flat.nodes if node.op in (Op.STATE, Op.LATCH, Op.ARRAY))
    return sum(node.width * (node.attr or 1) for node in storage)


def _capacity_bound(fifo: ir.Module, ports: Ports) -> int:
    """It cannot hold more words than it has bits for, so counters need go no further."""
    width = sum(ports[name].width for name in flat_names(fifo, "I") if name in ports)
    return _state_bits(fifo) // max(width, 1)


class Queue:
    """Counts the words that are `held` in a FIFO with these ports, up to one more than `most`."""

    def __init__(self, monitor: Monitor, fifo: ir.Module, ports: Ports, most: int) -> None:
        self._monitor, build = monitor, monitor.build
        self._clocks = write_clock, read_clock = monitor.clocks[0], monitor.clocks[-1]
        self._word_in, self._shows = packed(build, fifo, "I", ports), build.not_(ports["empty"])
        self.pushing = build.and_(ports["wr_en"], build.not_(ports["full"]))
        self.popping = build.and_(ports["rd_en"], self._shows)
        width = (most + 1).bit_length()
        self._one_clock = write_clock is read_clock
        self._pushed = _counter(monitor, "pushed", width, self.pushing, write_clock)
        self._popped = _counter(monitor, "popped", width, self.popping, read_clock)
        if self._one_clock:  # this has far fewer states than a count for each side
            self.held = monitor.register("held", width, write_clock)
            more = build.binary(Op.ADD, self.held, build.resize(self.pushing, width))
            monitor.update(self.held, build.binary(Op.SUB, more, build.resize(self.popping, width)))
        else:
            self.held = build.binary(Op.SUB, self._pushed, self._popped)
        available = build.nonzero(self.held)
        if self._one_clock:  # a word may fall through in the very cycle of its write
            available = build.or_(available, self.pushing)
        limit = build.const(width, most + 1)
        self.goals = {
            "no word comes out that did not go in": build.or_(ports["empty"], available),
            "no more words go in than it can store": build.binary(Op.ULT, self.held, limit),
        }

    def follow_a_word(self) -> tuple[Node, Node]:
        """The word that the prover picks, and whether the FIFO should now show it."""
        monitor, build, (write_clock, read_clock) = self._monitor, self._monitor.build, self._clocks
        chosen = monitor.register("chosen", 1, write_clock)
        choosing = monitor.all_of(self.pushing, monitor.free_input(_FOLLOW), build.not_(chosen))
        monitor.update(chosen, build.const(1, 1), choosing)
        word = monitor.register("word", self._word_in.width, write_clock)
        monitor.update(word, self._word_in, choosing)
        if self._one_clock:
            before = monitor.register("ahead", self.held.width, write_clock)
            ahead = build.mux(choosing, self.held, before)
            moves_up = build.resize(build.and_(self.popping, build.nonzero(ahead)), ahead.width)
            monitor.update(before, build.binary(Op.SUB, ahead, moves_up))
            chosen, word = build.or_(chosen, choosing), build.mux(choosing, self._word_in, word)
        else:
            turn = monitor.register("turn", self.held.width, write_clock)
            monitor.update(turn, self._pushed, choosing)
            ahead = build.binary(Op.SUB, turn, self._popped)
        seen = monitor.register("seen", 1, read_clock)
        at_head = build.not_(build.nonzero(ahead))
        showing = monitor.all_of(self._shows, chosen, build.not_(seen), at_head)
        monitor.update(seen, build.const(1, 1), build.and_(showing, self.popping))
        return word, showing

    def scoreboard(self) -> tuple[Node, Node]:
        """The oldest word, and whether the FIFO shows one: a simulation can check them all."""
        build, word = self._monitor.build, self._word_in
        array = build.source(Op.ARRAY, word.width, 1 << self.held.width)
        port = ir.WritePort(self._clocks[0], self.pushing, self._pushed, word)
        self._monitor.cells.append(ir.Memory("expected", ir.Scalar(word.width), array, (port,)))
        return build.mux(
            build.nonzero(self.held), build.read(array, self._popped), word
        ), self._shows


def tag_of(fifo: ir.Module) -> Tag:
    """The names in `Queue.follow_a_word`."""
    goals = [SAME_WORD, *flat_names(fifo, "O")]
    return Tag(flat_names(fifo, "I"), _FOLLOW, "word", {"chosen": 1, "seen": 0}, goals)


def flat_names(fifo: ir.Module, name: str) -> list[str]:
    return [leaf for leaf, _ in ir.leaves(name, fifo.bundles.get(name, ir.Scalar(1)))]


def _counter(monitor: Monitor, name: str, width: int, enable: Node, clock: Node) -> Node:
    count = monitor.register(name, width, clock)
    following = monitor.build.binary(Op.ADD, count, monitor.build.const(width, 1))
    monitor.update(count, following, enable)
    return count


def _other_clock_ticked(monitor: Monitor, name: str, clock: Node) -> Node:
    """Whether the other clock has ticked since this one last counted: a stopped one is allowed."""
    other = next(each for each in monitor.clocks if each is not clock)
    ping = monitor.register(f"{name}_ping", 1, other)
    pong = monitor.register(f"{name}_pong", 1, clock)
    monitor.update(ping, monitor.build.not_(pong))
    monitor.update(pong, ping)
    return monitor.build.binary(Op.XOR, ping, pong)
