"""Unknown tracking never calls a bit known that could differ, and is exact where it matters."""

import itertools
import random
from dataclasses import replace

import pytest

from hwdsl.interp import TwoState, Unknowns, Walker
from hwdsl.interp.unknowns import Tracked
from hwdsl.ir import Meaning, Node, Op
from hwdsl.ir.ops import COMPARISONS
from hwdsl.passes import for_simulation
from tests.support import netlists
from tests.support.machines import BINARY_OPS

EXACT = {Op.AND, Op.OR, Op.XOR, Op.EQ, Op.ULT, Op.SLT}


@pytest.mark.parametrize("op", BINARY_OPS, ids=lambda op: op.name)
def test_a_mask_covers_every_completion_of_the_operands(op):
    node = Node(op, 1 if op in COMPARISONS else 3, (Node(Op.WIRE, 3), Node(Op.WIRE, 3)))
    tracked, concrete = Unknowns().operation(node), getattr(Meaning(), op.value)
    operands = [Tracked(bits, mask) for bits in range(8) for mask in (0, 1, 2, 4, 6)]
    completions = {a: [x for x in range(8) if not (x ^ a.bits) & ~a.unknown] for a in operands}
    for a, b in itertools.product(operands, repeat=2):
        result, varying = tracked(a, b), 0
        for x, y in itertools.product(completions[a], completions[b]):
            varying |= concrete(node, x, y) ^ result.bits
        assert result.bits == concrete(node, a.bits, b.bits)
        assert varying == (result.unknown if op in EXACT else varying & result.unknown)


class RandomPowerUp(TwoState):
    def __init__(self, seed):
        self.rng = random.Random(seed)

    def power_up(self, register, init):
        return init if register.reset else self.rng.getrandbits(register.state.width)

    def latch_power_up(self, node):
        return self.rng.getrandbits(node.width)

    def array(self, memory):
        blanks = range(len(memory.init), memory.height if memory.writes else 0)
        noise = [self.rng.getrandbits(memory.array.width) for _ in blanks]
        return super().array(replace(memory, init=(*memory.init, *noise)))


@pytest.mark.parametrize("seed", range(12))
def test_known_bits_are_the_same_from_any_power_up(seed):
    module = for_simulation(netlists.everything(seed, depth=1, races=seed % 2, widths=(1, 3, 8)))
    tracker = Walker(module, Unknowns())
    plain, *others = [Walker(module, each) for each in (TwoState(), *map(RandomPowerUp, "ab"))]
    nodes = [node for node in module.nodes if node.op is not Op.ARRAY]
    differed = False
    for row in netlists.random_stimulus(module, seed, 25):
        tracker.poke({name: Tracked(value) for name, value in row.items()})
        for walker in (plain, *others):
            walker.poke(row)
        for node in nodes:
            bits, unknown, sources = tracker.value(node)
            assert (bits, bool(sources)) == (plain.value(node), bool(unknown))
            assert not any((each.value(node) ^ bits) & ~unknown for each in others)
            differed |= others[0].value(node) != bits
        for walker in (tracker, plain, *others):
            walker.step(netlists.clocks_of(module))
    assert differed
