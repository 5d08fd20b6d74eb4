"""Folding simplifies and shares. tests/verify/test_folding_rules.py proves each rule."""

import pytest

from hwdsl import ir, passes
from hwdsl.ir import Op
from tests.support.modules import Sketch, evaluate
from tests.support.netlists import random_module, random_stimulus


@pytest.mark.parametrize("widths", [(1, 2, 3), (1, 8, 65, 200)])
def test_folded_logic_computes_the_same(widths):
    for seed in range(40):
        module = random_module(seed, registers=0, widths=widths)
        folded = passes.fold(module)
        ir.verify(folded)
        for row in random_stimulus(module, seed, 10):
            assert evaluate(folded, **row) == evaluate(module, **row), seed


def test_constants_fold_to_one_node():
    build = Sketch()
    product = build.binary(Op.MUL, build.const(8, 20), build.const(8, 13))
    (node,) = passes.fold(build.done(O=build.not_(product))).nodes
    assert (node.op, node.attr) == (Op.CONST, ~(20 * 13) & 255)


def test_equal_nodes_are_shared_and_states_are_not():
    build = passes.FoldingBuilder()
    x, three = build.input("x", 8), build.const(8, 3)
    assert build.binary(Op.ADD, x, three) is build.binary(Op.ADD, three, x)
    assert build.binary(Op.SUB, x, three) is not build.binary(Op.SUB, three, x)
    assert build.source(Op.STATE, 8) is not build.source(Op.STATE, 8)


def test_bits_put_back_in_order_are_the_word_again():
    build = passes.FoldingBuilder()
    x = build.input("x", 200)
    assert build.concat([build.slice(x, index, 1) for index in range(200)]) is x


def test_no_op_is_left_on_an_operand_of_width_zero():
    build = passes.FoldingBuilder()
    x, empty = build.input("x", 8), build.const(0, 0)
    assert build.input("y", 0) is build.slice(x, 3, 0) is build.not_(empty) is empty
    assert build.concat([empty, x, empty]) is build.binary(Op.SHL, x, empty) is x
    assert build.binary(Op.EQ, empty, empty) is build.const(1, 1)
    assert build.make(Op.PARITY, 1, (empty,)) is build.nonzero(empty) is build.const(1, 0)
    assert build.resize(empty, 4, signed=True) is build.const(4, 0)
    assert build.read(build.source(Op.ARRAY, 8, 1), empty).args[1] is build.const(1, 0)


def test_a_latch_with_constant_operands_still_starts_at_zero():
    build = passes.FoldingBuilder()
    assert build.make(Op.LATCH, 4, (build.const(1, 0), build.const(4, 9))).op is Op.LATCH


def test_a_chain_of_100_000_ops_goes_through_every_pass():
    child = Sketch("Chain")
    node = x = child.port("x", 32)
    for _ in range(100_000):
        node = child.binary(Op.ADD, node, x)
    build = Sketch()
    top = build.done(**build.instance("u", child.done(O=node), x=build.port("x", 32)))
    flat = passes.for_simulation(passes.for_output(top))
    assert evaluate(flat, x=3) == {"O": 300_003}
