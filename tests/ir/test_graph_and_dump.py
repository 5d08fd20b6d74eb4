"""Walks over graphs, the text of a module, source lines and the text of errors."""

import pickle
import random

import pytest

from hwdsl import ir
from hwdsl.ir import Op
from hwdsl.ir.errors import KindError, suggestion
from tests.support.modules import Sketch


def test_components_are_the_sets_that_reach_each_other_and_come_in_order():
    for seed in range(100):
        rng = random.Random(seed)
        needs = {item: rng.sample(range(12), rng.randrange(3)) for item in range(12)}
        reach = {item: {item, *needs[item]} for item in needs}
        for _ in needs:
            reach = {item: set().union(*map(reach.get, reach[item])) for item in needs}
        done = set()
        for group in ir.components(needs, needs.get):
            assert set(group) == {item for item in reach[group[0]] if group[0] in reach[item]}
            assert done.isdisjoint(group)
            done.update(group)
            assert reach[group[0]] <= done
        assert done == set(needs)


def test_the_dump_shows_ports_ops_cells_and_children():
    child = Sketch("Delay")
    total = child.binary(Op.ADD, child.port("I", 12), child.const(12, 300))
    child = child.done(O=child.delay("r", total, init=5))
    build = Sketch()
    top = build.done(**build.instance("u", child, I=build.port("x", 12), CLK=build.port("CLK")))
    lines = [line.strip() for line in ir.dump(top).splitlines()]
    assert lines[:2] == ["@0 = module Delay", "input I: UInt[12]"]
    assert {
        "%1:12 = const 0x12c",
        "%2:12 = add %0, %1",
        "register name='r' shape=UInt[12] state=%3 next=%2 clock=%5 init=%4",
        "instance name='u' module=@0 inputs=(I=%0, CLK=%1) outputs=(O=%2)",
        "O <- %3",
    } <= set(lines)


def test_a_constant_too_long_for_decimal_is_dumped():
    build = Sketch()
    assert "f" * 5000 in ir.dump(build.done(O=build.const(20_000, -1)))


def test_a_location_finds_its_line_and_survives_pickling():
    place = ir.here()  # this line
    for each in (place, pickle.loads(pickle.dumps(place))):
        assert (each.file, each.text) == (__file__, "place = ir.here()  # this line")


def test_an_error_says_what_where_and_the_mend():
    with pytest.raises(KindError) as caught:
        ir.module_of(Sketch)
    what, where, mend = str(caught.value).split("\n  ")
    assert what == "Sketch is not a circuit"
    assert where.endswith("   ir.module_of(Sketch)")
    assert mend == "If it is a generator, call it: Sketch(...)"


def test_a_suggestion_is_the_nearest_name_or_all_of_them():
    assert suggestion("clck", ["CLK", "data"]) == "Did you mean 'CLK'?"
    assert suggestion("zzz", ["CLK", "data"]) == "Choose from: CLK, data"


@pytest.mark.parametrize(
    ("op", "a", "b", "expected"),
    [
        (Op.SDIV, -7, 2, -3),
        (Op.SREM, -7, 2, -1),
        (Op.SDIV, -128, -1, -128),
        (Op.SDIV, -5, 0, -1),
        (Op.SREM, -5, 0, -5),
        (Op.UDIV, 5, 0, 255),
        (Op.UREM, 5, 0, 5),
        (Op.ASHR, -8, 200, -1),
        (Op.SHL, 1, 8, 0),
        (Op.SLT, -1, 0, 1),
    ],
)
def test_edge_cases_mean_what_the_language_says(op, a, b, expected):
    build = ir.Builder()
    node = build.binary(op, build.input("a", 8), build.input("b", 8))
    assert getattr(ir.Meaning(), op.value)(node, a & 255, b & 255) == expected & 255
