"""Branches, vectors and cuts between functions change how fast a design runs, and nothing else."""

import random
import re

import pytest

from hwdsl.ir import Assertion, Memory, Node, Op, Scalar, WritePort
from hwdsl.sim.engines.native import program
from hwdsl.targets.lowering import slp
from hwdsl.targets.lowering.design import Design
from hwdsl.targets.lowering.functions import Lowering
from hwdsl.targets.lowering.profile import Profile
from hwdsl.targets.lowering.schedule import Schedule
from tests.support.arrays import random_row
from tests.support.lockstep import assert_in_lockstep
from tests.support.modules import Sketch
from tests.support.native import eager_engine, optimized_step, step_plan
from tests.support.netlists import OPS, everything, random_module


@pytest.fixture
def optimized(monkeypatch):
    """The LLVM IR of all the optimised code that a test makes."""
    texts, compile_for_host = [], program.compile_for_host

    def recording(text, level):
        texts.extend([text] if level else [])
        return compile_for_host(text, level)

    monkeypatch.setattr(program, "compile_for_host", recording)
    return texts


@pytest.fixture(params=[4000, 25], ids=["whole", "cut"])
def function_size(request, monkeypatch):
    monkeypatch.setattr(Lowering, "largest_function", request.param)
    return request.param


@pytest.mark.parametrize("seed", range(4))
def test_branching_at_every_mux_changes_nothing(seed, function_size, optimized, monkeypatch):
    monkeypatch.setattr(Profile, "wants", lambda *arguments: True)
    seed += function_size
    recipe = {"op_kinds": (*OPS, *[Op.MUX] * 20), "widths": (1, 1, 2, 5, 70), "memories": 3}
    if seed % 2:
        module = everything(seed, races=True, assertions=1, displays=1, **recipe)
    else:
        module = random_module(seed, ops=120, registers=20, **recipe)
    assert_in_lockstep(eager_engine(module), seed, poke_clocks=False)
    assert re.search(r" = phi i[18] \[\S+, %v", "".join(optimized))


@pytest.mark.parametrize(
    "recipe",
    [
        {"copies": 28},
        {"copies": 21, "memories": 2},
        {"copies": 5, "memories": 2, "widths": (1, 3, 8, 70)},
        {"copies": 9, "clocking": ("gated", "inverted"), "async_resets": True, "displays": 1},
    ],
    ids=["logic", "memories", "wide", "clocks"],
)
def test_copies_in_vectors_change_nothing(recipe, function_size, optimized, monkeypatch):
    monkeypatch.setattr(slp, "_LEAST_GAIN", -100)
    module = random_row(function_size, **recipe)
    assert_in_lockstep(eager_engine(module), function_size, actions=24, poke_clocks=False)
    assert re.search(r"select <\d+ x i1>", "".join(optimized))


def pipeline(stages, name):
    s = Sketch()
    value = s.port("x", 32)
    for index in range(stages):
        product = s.binary(Op.MUL, s.binary(Op.XOR, value, s.const(32, index + 1)), s.port("k", 32))
        value = s.delay(name(index), product)
    return s.done(O=value)


def test_sixteen_copies_share_each_instruction():
    text = optimized_step(pipeline(64, "stage_{}.r".format)).text()
    assert text.count("mul <16 x i32>") == 4
    assert "mul i32" not in text


def test_no_function_grows_with_the_design():
    lowering = optimized_step(pipeline(6000, lambda index: chr(0x4E00 + index)))
    functions = lowering.text().split("define")
    assert sum(each.count("mul i32") for each in functions) == 6000
    assert max(each.count("mul i32") for each in functions) < Lowering.largest_function / 3
    assert len(list(lowering.texts())) > 1


@pytest.mark.parametrize(("odds", "branches"), [(0.002, True), (0.5, False)])
def test_only_a_condition_that_can_be_guessed_gets_a_branch(odds, branches, optimized):
    s, rng = Sketch(), random.Random(0)
    total = value = s.source(Op.STATE, 32)
    for index in range(6):
        value = s.binary(Op.MUL, s.binary(Op.XOR, value, s.const(32, index + 1)), total)
    s.register("total", total, value, enable=s.port("en"))
    call = eager_engine(s.done(), samples=1000).caller(["en"], [], ("CLK",))
    for _ in range(1001):
        call(int(rng.random() < odds))
    (text,) = [each for each in optimized if "step" in each]
    assert ("branch_weights" in text) == branches


def test_a_write_does_not_reach_a_read_of_the_same_edge(monkeypatch):
    """Two memories swap a word, each under its own condition."""
    monkeypatch.setattr(Profile, "wants", lambda *arguments: True)
    s = Sketch()
    arrays = [s.source(Op.ARRAY, 8, 4) for _ in range(2)]
    for index, (array, other) in enumerate([arrays, arrays[::-1]]):
        at = s.port("at", 2)
        port = WritePort(s.port("CLK"), s.port(f"en{index}"), at, s.read(other, at))
        s.cells.append(Memory(f"m{index}", Scalar(8), array, (port,), (10 + index,)))
    engine = eager_engine(s.done(), samples=1)
    engine.caller(["en0", "en1"], [], ("CLK",))(1, 1)
    assert [engine.dump(name, 0, 1) for name in ("m0", "m1")] == [[11], [10]]


def test_assertions_that_hold_cost_no_bookkeeping():
    s = Sketch()
    for value in range(50):
        holds = s.not_(s.binary(Op.EQ, s.port("x", 8), s.const(8, value)))
        s.cells.append(Assertion(holds, "", s.port("CLK")))
    design = Design(s.done())
    (phase,) = step_plan(design).each_step
    always = Schedule(phase.effects, Profile(design.usual)).root.items
    assert {item.op for item in always if isinstance(item, Node)} == {Op.EQ, Op.OR}
    assert sum(not isinstance(item, Node) for item in always) <= 2


def test_the_later_write_wins_when_an_earlier_one_shares_its_condition(monkeypatch):
    monkeypatch.setattr(Profile, "wants", lambda *arguments: True)
    s = Sketch()
    ports = tuple(
        WritePort(s.port("CLK"), s.port(enable), s.port("at"), s.const(8, data))
        for data, enable in enumerate("aba", 1)
    )
    s.cells.append(Memory("m", Scalar(8), s.source(Op.ARRAY, 8, 2), ports))
    engine = eager_engine(s.done(), samples=1)
    engine.caller(["a", "b"], [], ("CLK",))(1, 1)
    assert engine.dump("m", 0, 1) == [3]


def test_many_muxes_on_one_condition_get_several_branches(optimized, monkeypatch):
    monkeypatch.setattr(Profile, "wants", lambda *arguments: True)
    s = Sketch()
    for index in range(200):
        state, x = s.source(Op.STATE, 32), s.port("x", 32)
        chosen = s.mux(s.port("en"), s.binary(Op.MUL, state, x), state)
        s.register(chr(0x4E00 + index), state, s.binary(Op.XOR, chosen, x), init=index)
    assert_in_lockstep(eager_engine(s.done(), samples=1), 0, actions=6, poke_clocks=False)
    blocks = re.split(r"\nv\d+:", "".join(optimized))
    assert max(block.count("= phi") for block in blocks) == 64
