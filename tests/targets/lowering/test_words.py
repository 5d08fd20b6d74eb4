"""Values that are split into words compute what the op table says, in both kinds of code."""

import random
import re

import pytest

from hwdsl.ir import Op
from hwdsl.ir.ops import ARITHMETIC, COMPARISONS, SHIFTS
from tests.support.modules import Sketch, evaluate
from tests.support.native import eager_engine, optimized_step
from tests.support.netlists import random_value

OPS = [op for op in Op if op in ARITHMETIC | SHIFTS | COMPARISONS]


def every_op(width):
    s = Sketch()
    a, b, n = s.port("a", width), s.port("b", width), s.port("n", width.bit_length() + 1)
    outputs = {op.name: s.binary(op, a, b) for op in OPS}
    outputs |= {f"{op.name}_n": s.binary(op, a, n) for op in OPS if op in SHIFTS}
    for amount in {1, width - 1, width, 64}:
        by = s.const(13, amount)
        outputs |= {f"{op.name}_{amount}": s.binary(op, a, by) for op in OPS if op in SHIFTS}
    # What a sum leaves above its width must not reach an op that looks there.
    total = outputs["ADD"]
    outputs["of_sum"] = s.binary(Op.ASHR, s.not_(s.binary(Op.SUB, total, a)), n)
    outputs["top_of_sum"] = s.slice(s.binary(Op.MUL, total, a), width // 2, width - width // 2)
    outputs["parity"] = s.make(Op.PARITY, 1, (s.not_(total),))
    return s.done(**outputs)


def operand(rng, width):
    """Often with whole words of zeros or ones, through which carries must run."""
    if rng.random() < 0.5:
        return random_value(rng, width)
    words = [
        rng.choice([0, 1, 2**63, 2**64 - 1, rng.getrandbits(64)]) for _ in range(width // 64 + 1)
    ]
    return sum(word << 64 * index for index, word in enumerate(words)) % 2 ** rng.randint(1, width)


@pytest.mark.parametrize("width", [1, 2, 8, 31, 32, 33, 63, 64, 65, 127, 128, 129, 192, 333, 4096])
def test_ops_at_the_edges_of_words(width):
    module, rng = every_op(width), random.Random(width)
    cycles = 200 if width < 1000 else 12
    call = eager_engine(module, samples=100).caller("abn", list(module.outputs), ())
    for _ in range(cycles):
        a, b, n = operand(rng, width), operand(rng, width), rng.getrandbits(width.bit_length() + 1)
        assert list(call(a, b, n)) == list(evaluate(module, a=a, b=b, n=n).values()), (a, b, n)


def test_wide_ops_need_no_library():
    text = optimized_step(every_op(333)).text()
    assert "declare" not in text
    assert max(map(int, re.findall(r"\bi(\d+)\b", text))) == 64
