"""Flattening, pruning, deduplication and the pipelines that run them."""

from dataclasses import replace

import pytest

from hwdsl import ir, passes
from hwdsl.ir import Kind, Op, Scalar
from hwdsl.ir.errors import LimitError
from tests.support.modules import Sketch, count, evaluate
from tests.support.netlists import everything


def add_k(k=None, name="AddK"):
    """Adds `k`, or else its parameter K, which is 1 by default."""
    build = Sketch(name)
    amount = build.make(Op.PARAMETER, 16, (), "K") if k is None else build.const(16, k)
    module = build.done(O=build.binary(Op.ADD, build.port("I", 16), amount))
    return replace(module, parameters=(ir.Parameter("K", Scalar(16), 1),)) if k is None else module


def in_series(*children, name="Top"):
    build = Sketch(name)
    node = build.port("I", 16)
    for index, child in enumerate(children):
        node = build.instance(f"u{index}", child, I=node)["O"]
    return build.done(O=node)


def test_every_pipeline_leaves_valid_ir_and_its_argument_as_it_was():
    for seed in range(8):
        top = everything(seed, assertions=1, displays=1, races=True)
        before = ir.dump(top)
        for run in (passes.for_output, passes.for_simulation, passes.fold, passes.prune):
            ir.verify(run(top))
        assert ir.dump(top) == before


def test_each_instance_gets_its_own_parameters():
    build, child = Sketch(), add_k()
    first = build.instance("a", child, {"K": build.const(16, 40)}, I=build.port("I", 16))["O"]
    flat = passes.flatten(build.done(**build.instance("b", child, I=first)))
    assert evaluate(flat, I=100) == {"O": 141}


def test_the_top_takes_its_default_parameters():
    assert evaluate(passes.for_simulation(add_k()), I=5) == {"O": 6}
    unused = replace(add_k(2), parameters=add_k().parameters)
    assert passes.for_simulation(unused).parameters == ()


def test_inlined_state_is_private_and_has_dotted_names():
    child = Sketch("Delay")
    child = child.done(O=child.delay("r", child.port("I", 4)))
    build = Sketch()
    inputs = {"I": build.port("I", 4), "CLK": build.port("CLK")}
    a, b = (build.instance(name, child, **inputs)["O"] for name in "ab")
    flat = passes.flatten(build.done(O=build.concat([a, b])))
    assert [cell.name for cell in flat.cells] == ["a.r", "b.r"]
    assert count(flat, Op.STATE) == 2
    assert flat.signals["b.O"].nodes == flat.signals["b.r"].nodes == (flat.cells[1].state,)


def test_foreign_and_unchosen_instances_stay():
    foreign = ir.Module("Vendor", add_k(1).ports, foreign=ir.Foreign())
    top = in_series(add_k(1), in_series(foreign), add_k(2))
    assert [cell.name for cell in passes.flatten(top).cells] == ["u1.u0"]
    partly = passes.flatten(top, lambda instance: instance.name == "u0")
    assert [cell.name for cell in partly.cells] == ["u1", "u2"]


def test_a_hierarchy_deeper_than_the_stack_is_ordinary():
    top = add_k(1)
    for level in range(1500):
        top = in_series(top, name=f"Level{level}")
    ir.verify(passes.for_output(top))
    assert evaluate(passes.for_simulation(top), I=1) == {"O": 2}


def test_a_hierarchy_that_doubles_at_each_level_is_emitted_but_not_flattened():
    top = add_k(1)
    for level in range(40):
        top = in_series(top, top, name=f"Level{level}")
    assert len(ir.hierarchy(passes.for_output(top))) == 41
    with pytest.raises(LimitError, match="more than 20,000,000 ops"):
        passes.for_simulation(top)


def test_pruning_follows_state_and_keeps_effects():
    build = Sketch()
    x = build.port("x")
    seen = build.delay("second", build.delay("first", x))
    build.cells.append(ir.Assertion(build.delay("checked", x), "text"))
    spinning = build.source(Op.STATE, 1)
    build.register("unseen", spinning, build.not_(spinning))
    top = build.done(O=seen)
    pruned = passes.prune(top)
    assert list(pruned.signals) == ["first", "second", "checked"]
    assert (len(pruned.cells), count(pruned, Op.NOT)) == (4, 0)
    assert len(passes.prune(top, keep_cells=True).cells) == 5


def test_a_name_with_an_empty_field_survives_pruning():
    build = Sketch()
    x = build.not_(build.port("x"))
    shape = ir.Aggregate("product", (("flag", Scalar(1)), ("tag", Scalar(0))))
    build.signals["pair"] = ir.Signal(shape, (x, build.const(0, 0)))
    pruned = passes.prune(build.done(O=x))
    ir.verify(pruned)
    assert "pair" in pruned.signals


def test_equal_modules_merge_from_the_leaves_up():
    top = in_series(*(in_series(add_k(k), name="Middle") for k in (1, 1, 2)))
    merged = passes.deduplicate(top)
    assert [each.name for each in ir.hierarchy(merged)] == ["AddK", "Middle"] * 2 + ["Top"]
    assert evaluate(passes.flatten(merged), I=0) == {"O": 4}


def with_cell(make):
    build = Sketch("Part")
    x = build.port("I", 16)
    build.cells.append(make(build, x))
    return build.done(O=x)


def memory(build, init=(), members=()):
    shape = Scalar(2, Kind.ENUM, "State", members)
    return ir.Memory("m", shape, build.source(Op.ARRAY, 2, 4), init=init)


@pytest.mark.parametrize(
    "make",
    [
        lambda b, x, k: ir.InlineVerilog((f"// {k}",), ()),
        lambda b, x, k: ir.Assertion(b.nonzero(x), f"text {k}"),
        lambda b, x, k: ir.Assertion(b.nonzero(x), "text", loc=ir.Location("design.py", k)),
        lambda b, x, k: memory(b, init=(0, k)),
        lambda b, x, k: memory(b, members=(("IDLE", k),)),
    ],
)
def test_modules_that_differ_only_in_a_cell_stay_apart(make):
    parts = [with_cell(lambda b, x, k=k: make(b, x, k)) for k in (1, 1, 2)]
    assert len(ir.hierarchy(passes.deduplicate(in_series(*parts)))) == 3


def test_a_watcher_sees_each_pass_that_runs_in_its_block():
    top, seen = in_series(add_k(1)), []
    with passes.watching(lambda *change: seen.append(change)):
        flat = passes.for_simulation(top)
    passes.for_simulation(top)
    assert seen == [("flatten", top, flat)]
