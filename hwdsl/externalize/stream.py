"""The goals of a FIFO as a stream: every word that goes in comes out, once and in its turn.

The prover picks any one word and tracks it, which covers them all and needs no model of a queue.
"""

from __future__ import annotations

from collections.abc import Mapping

from hwdsl import ir
from hwdsl.ir import Node, Op
from hwdsl.passes import for_simulation
from hwdsl.sim.access import whole_number
from hwdsl.verify.formal.problem import Match

from .arguments import Arguments
from .monitor import Monitor

Ports = Mapping[str, Node]  # by flat name


def stream_goals(
    monitor: Monitor,
    fifo: ir.Module,
    ports: Ports,
    c: Arguments,
    read_latency: int | None,
    patience: int,
) -> list[Match]:
    """`ports` are those of `fifo`, which is placed in `monitor` and stands for the FIFO `c`.

    An `almost_` flag may clear late, and never rise late.
    """
    build, capacity = monitor.build, c.depth
    latency = whole_number(own_latency(c) if read_latency is None else read_latency, "read_latency")
    patience = whole_number(patience, "patience", least=1)
    thresholds = {
        name: getattr(c, name) for name in ("almost_full", "almost_empty") if name in ports
    }
    write_clock, read_clock = monitor.clocks[0], monitor.clocks[-1]
    one_clock = write_clock is read_clock
    pushing = build.and_(ports["wr_en"], build.not_(ports["full"]))
    popping = build.and_(ports["rd_en"], build.not_(ports["empty"]))
    word_in, word_out = (_packed(build, fifo, name, ports) for name in "IO")

    # It cannot hold more words than it has bits for, so the counters need go no further.
    most = max(capacity, _state_bits(fifo) // word_in.width)
    width = (most + 1).bit_length()
    chosen = monitor.register("chosen", 1, write_clock)
    choosing = monitor.all_of(pushing, monitor.free_input("follow_this_word"), build.not_(chosen))
    monitor.update(chosen, build.const(1, 1), choosing)
    word = monitor.register("word", word_in.width, write_clock)
    monitor.update(word, word_in, choosing)
    count = _count_on_one_clock if one_clock else _count_on_two_clocks
    held, at_head = count(monitor, width, pushing, popping, choosing)
    available = build.nonzero(held)
    if one_clock:  # a word may fall through in the very cycle of its write
        chosen, available = build.or_(chosen, choosing), build.or_(available, pushing)
        word = build.mux(choosing, word_in, word)
    seen = monitor.register("seen", 1, read_clock)
    showing = monitor.all_of(build.not_(ports["empty"]), chosen, build.not_(seen), at_head)
    leaving = build.and_(showing, popping)
    monitor.update(seen, build.const(1, 1), leaving)
    # A design may look at the head before it pops it, unless it says when a read gives its word.
    due = monitor.delayed("due", leaving if read_latency else showing, latency, read_clock)

    def fewer_than(count: int) -> Node:
        return build.binary(Op.ULT, held, build.const(width, count))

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
        "no word comes out that did not go in": build.or_(ports["empty"], available),
        "no more words go in than it can store": fewer_than(most + 1),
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
    matches = [Match('"words come out as they went in"', same_word, when=word_is_due)]
    for number, (label, holds) in enumerate(goals.items()):
        matches.append(Match(f'"{label}"', monitor.output(f"goal{number}", holds), when=checking))
    return matches


def own_latency(c: Arguments) -> int:
    return int(c._values.get("read_latency", 0))


def _packed(build: ir.Builder, fifo: ir.Module, name: str, ports: Ports) -> Node:
    flat = [leaf for leaf, _ in ir.leaves(name, fifo.bundles.get(name, ir.Scalar(1)))]
    return build.concat([ports[leaf] for leaf in flat if leaf in ports] or [build.const(1, 0)])


def _state_bits(fifo: ir.Module) -> int:
    flat = for_simulation(fifo)
    storage = (node for node in flat.nodes if node.op in (Op.STATE, Op.LATCH, Op.ARRAY))
    return sum(node.width * (node.attr or 1) for node in storage)


def _count_on_one_clock(
    monitor: Monitor, width: int, pushing: Node, popping: Node, choosing: Node
) -> tuple[Node, Node]:
    """How many words are inside, and whether none is ahead of the chosen one.

    This has far fewer states than a count for each side, which is what lets a proof close.
    """
    build, clock = monitor.build, monitor.clocks[0]
    held, ahead = (monitor.register(name, width, clock) for name in ("held", "ahead"))
    more = build.binary(Op.ADD, held, build.resize(pushing, width))
    monitor.update(held, build.binary(Op.SUB, more, build.resize(popping, width)))
    ahead_now = build.mux(choosing, held, ahead)
    moves_up = build.and_(popping, build.nonzero(ahead_now))
    monitor.update(ahead, build.binary(Op.SUB, ahead_now, build.resize(moves_up, width)))
    return held, build.not_(build.nonzero(ahead_now))


def _count_on_two_clocks(
    monitor: Monitor, width: int, pushing: Node, popping: Node, choosing: Node
) -> tuple[Node, Node]:
    build, (write_clock, read_clock) = monitor.build, monitor.clocks
    pushed = _counter(monitor, "pushed", width, pushing, write_clock)
    popped = _counter(monitor, "popped", width, popping, read_clock)
    turn = monitor.register("turn", width, write_clock)
    monitor.update(turn, pushed, choosing)
    return build.binary(Op.SUB, pushed, popped), build.binary(Op.EQ, popped, turn)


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
