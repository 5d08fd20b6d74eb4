"""Simplified logic has the value that it had, for every input."""

import itertools
import random

import pytest

from hwdsl.ir import Op
from hwdsl.passes import FoldingBuilder
from hwdsl.targets.lowering.effects import Store, topological
from hwdsl.targets.lowering.simplify import without_decided_muxes
from tests.support.modules import Sketch, evaluate


def simplified(build, values):
    """The new values, and a module whose outputs are the old ones and then the new."""
    stores = without_decided_muxes(build, [Store(value, value) for value in values])
    new = [store.value for store in stores]
    draft = Sketch().draft(**{f"o{index}": node for index, node in enumerate(values + new)})
    return new, build.finish(draft)


def assert_halves_agree(module, **inputs):
    results = list(evaluate(module, **inputs).values())
    assert results[: len(results) // 2] == results[len(results) // 2 :], inputs


@pytest.mark.parametrize("seed", range(20))
def test_nested_conditions_on_one_state(seed):
    rng, build = random.Random(seed), FoldingBuilder()
    conditions = [build.input(name, 1) for name in "ab"]
    conditions += [build.binary(Op.EQ, build.input("s", 2), build.const(2, n)) for n in range(3)]
    for _ in range(6):
        x, y = rng.sample(conditions, 2)
        conditions.append(rng.choice([build.not_(x), build.and_(x, y), build.or_(x, y)]))
    values = [build.const(8, n) for n in range(8)]
    for n in range(60):
        other = rng.choice([build.const(8, 8 + n), rng.choice(values)])
        values.append(build.mux(rng.choice(conditions), *rng.sample([values[-1], other], 2)))
    old = [values[30], values[-1]]
    new, module = simplified(build, old)
    assert len(topological(new)) < len(topological(old))
    for a, b, s in itertools.product(range(2), range(2), range(4)):
        assert_halves_agree(module, a=a, b=b, s=s)


@pytest.mark.parametrize("shift", [-5, 0, 5])
@pytest.mark.parametrize("width", [20, 50])
def test_slices_that_move_together_become_one_mask(shift, width):
    build, rng = FoldingBuilder(), random.Random(0)
    x, y = build.input("x", width), build.input("y", 8)
    parts = [y, build.slice(x, 8 - shift, 2), build.const(1, 1), build.slice(x, 11 - shift, 3), y]
    new, module = simplified(build, [build.concat(parts)])
    assert [node.op for node in topological(new)].count(Op.AND) == 1
    for _ in range(20):
        assert_halves_agree(module, x=rng.getrandbits(width), y=rng.getrandbits(8))
