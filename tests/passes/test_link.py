"""Loops are judged bit by bit, and a cycle of words keeps its meaning."""

import itertools
import random

import pytest

from hwdsl import ir, passes
from hwdsl.ir import Op
from hwdsl.ir.errors import LoopError
from tests.support.modules import Sketch, count, evaluate

WIDTH = 3
SHIFTS = [Op.SHL, Op.LSHR, Op.ASHR]
OPS = [Op.NOT, Op.AND, Op.XOR, Op.ADD, Op.MUL, Op.MUX, Op.UDIV, Op.ULT, Op.SEXT, *SHIFTS]


def tangle(seed):
    """Random ops on an input and on a wire, whose bits are then driven by random bits of theirs."""
    rng, build = random.Random(seed), Sketch()
    wire = build.source(Op.WIRE, WIDTH)
    x = build.port("x", WIDTH)
    pool = [wire, x]

    def bit():
        return build.slice(rng.choice(pool), rng.randrange(WIDTH), 1)

    for _ in range(4):
        op, (a, b) = rng.choice(OPS), rng.sample(pool, 2)
        if op is Op.NOT:
            node = build.not_(a)
        elif op is Op.MUX:
            node = build.mux(bit(), a, b)
        elif op is Op.SEXT:
            node = build.resize(build.slice(a, 0, 2), WIDTH, signed=True)
        elif op is Op.ULT:
            node = build.concat([build.binary(op, a, b), bit(), bit()])
        elif op in SHIFTS:
            node = build.binary(op, a, rng.choice([bit(), build.const(2, rng.randrange(4))]))
        else:
            node = build.binary(op, a, rng.choice([b, b, build.const(WIDTH, 5)]))
        pool.append(node)
    driver = build.concat([bit() for _ in range(WIDTH)])
    return build, x, wire, driver


def wire_bits_read(build, wire):
    """For each node, and each bit of it, the bits of the wire that it is made from."""
    reads = {}
    for node in build.nodes:
        op, width, args = node.op, node.width, [reads[arg] for arg in node.args]
        nothing, last = set(), node.args[-1] if args else None
        if not args:
            bits = [{i} if node is wire else nothing for i in range(width)]
        elif op is Op.CONCAT:
            bits = [bit for arg in args for bit in arg]
        elif op is Op.SLICE:
            bits = args[0][node.attr :][:width]
        elif op is Op.SEXT:
            bits = (args[0] + args[0][-1:] * width)[:width]
        elif op is Op.AND and last.op is Op.CONST:
            bits = [args[0][i] if last.attr >> i & 1 else nothing for i in range(width)]
        elif op in (Op.NOT, Op.AND, Op.XOR):
            bits = [nothing.union(*column) for column in zip(*args, strict=True)]
        elif op is Op.MUX:
            bits = [args[0][0] | a | b for a, b in zip(*args[1:], strict=True)]
        elif op in (Op.ADD, Op.MUL):
            bits = [nothing.union(*args[0][: i + 1], *args[1][: i + 1]) for i in range(width)]
        elif op is Op.SHL and last.op is Op.CONST:
            bits = ([nothing] * last.attr + args[0])[:width]
        elif op in SHIFTS and last.op is Op.CONST:
            fill = args[0][-1] if op is Op.ASHR else nothing
            bits = (args[0] + [fill] * last.attr)[last.attr :]
        elif op in SHIFTS:
            parts = [args[0][: i + 1] if op is Op.SHL else args[0][i:] for i in range(width)]
            bits = [nothing.union(*part, *args[1]) for part in parts]
        else:
            bits = [nothing.union(*args[0], *args[1])] * width
        reads[node] = bits
    return reads


def has_loop(reads):
    return not any(
        all(reads[bit] <= set(order[:place]) for place, bit in enumerate(order))
        for order in itertools.permutations(range(WIDTH))
    )


def settled(build, x, wire, driver, value):
    """The wire's value, by going round until it stands still."""
    values, meaning = {x: value, wire: 0}, ir.Meaning()
    for _ in range(WIDTH):
        for node in build.nodes:
            if node not in (x, wire):
                values[node] = getattr(meaning, node.op.value)(node, *map(values.get, node.args))
        values[wire] = values[driver]
    return values[wire]


@pytest.mark.parametrize("builder", [ir.Builder, passes.FoldingBuilder])
def test_loops_and_values_match_a_bit_level_model(builder):
    outcomes = []
    for seed in range(500):
        build, x, wire, driver = tangle(seed)
        looped = has_loop(wire_bits_read(build, wire)[driver])
        outcomes.append(looped)
        if looped:
            with pytest.raises(LoopError):  # unfolded, since a constant may cut the loop
                passes.link(build.draft(O=wire), {wire: driver}, ir.Builder())
            continue
        linked = passes.link(build.draft(O=wire), {wire: driver}, builder())
        ir.verify(linked)
        for value in range(1 << WIDTH):
            assert evaluate(linked, x=value)["O"] == settled(build, x, wire, driver, value), seed
    assert 50 < sum(outcomes) < 450


def test_a_chain_through_one_wide_wire_keeps_its_adders_whole():
    build = Sketch()
    stages = build.source(Op.WIRE, 32 * 5)
    x = build.port("x", 32)
    sums = [build.binary(Op.ADD, build.slice(stages, 32 * i, 32), x) for i in range(4)]
    draft = build.draft(O=build.slice(stages, 32 * 4, 32))
    linked = passes.link(draft, {stages: build.concat([x, *sums])})
    assert [node.op for node in linked.nodes] == [Op.INPUT] + [Op.ADD] * 4
    assert evaluate(linked, x=7) == {"O": 35}


def test_a_select_that_is_wired_to_a_constant_opens_a_loop():
    build = Sketch()
    select, wire = build.source(Op.WIRE, 1), build.source(Op.WIRE, 4)
    driver = build.mux(select, build.not_(wire), build.port("x", 4))
    linked = passes.link(build.draft(O=wire), {wire: driver, select: build.const(1, 0)})
    assert evaluate(linked, x=9) == {"O": 9}
    with pytest.raises(LoopError):
        passes.link(build.draft(O=wire), {wire: driver, select: build.const(1, 1)})


def test_a_wire_that_drives_itself_is_a_loop():
    build = Sketch()
    wire = build.source(Op.WIRE, 2)
    with pytest.raises(LoopError):
        passes.link(build.draft(O=wire), {wire: wire})


def test_the_error_lists_the_names_and_lines_of_the_loop():
    build = Sketch()
    build.loc = ir.Location("design.py", 3)
    wire = build.source(Op.WIRE, 1)
    wire.hint = "ready"
    build.loc = ir.Location("design.py", 8)
    with pytest.raises(LoopError, match="through ready") as caught:
        passes.link(build.draft(O=wire), {wire: build.not_(wire)})
    assert {place.line for place in caught.value.where} == {3, 8}


def inverter():
    build = Sketch("Inverter")
    return build.done(O=build.not_(build.port("I", 2)))


def fed_back(child, feedback):
    build = Sketch()
    wire = build.source(Op.WIRE, 2)
    clock = {"CLK": build.port("CLK")} if child.cells else {}
    result = build.instance("u", child, I=wire, **clock)["O"]
    driver = feedback(build, result)
    return passes.link(build.draft(O=result), {wire: driver})


def wrapped(child):
    build = Sketch("Wrapper")
    return build.done(**build.instance("inner", child, I=build.port("I", 2)))


def test_a_loop_through_nested_instances_is_an_error():
    child = passes.link(wrapped(wrapped(inverter())), {})
    build = Sketch()
    wire = build.source(Op.WIRE, 2)
    result = build.instance("u", child, I=wire)["O"]
    with pytest.raises(LoopError):
        passes.untangle(passes.link(build.draft(O=result), {wire: result}))


def test_ports_in_a_cycle_whose_bits_are_not_are_inlined():
    top = fed_back(inverter(), lambda b, result: b.concat([b.port("x"), b.slice(result, 0, 1)]))
    untangled = passes.untangle(top)
    assert not count(untangled, Op.RESULT)
    assert [evaluate(untangled, x=x)["O"] for x in (0, 1)] == [0b01, 0b10]


def test_a_register_in_the_instance_breaks_the_loop():
    build = Sketch("Delay")
    top = fed_back(build.done(O=build.delay("r", build.port("I", 2))), lambda _, result: result)
    assert passes.untangle(top) is top


def test_combinational_paths_stop_at_registers():
    build = Sketch()
    a, b = build.port("a", 2), build.port("b", 2)
    through = build.instance("u", inverter(), I=a)["O"]
    top = build.done(x=through, y=build.and_(b, build.delay("r", a)), z=build.const(1, 0))
    assert passes.combinational_paths(top) == {"x": ["a"], "y": ["b"], "z": []}
