"""Drawings, as Graphviz itself reads them."""

import json
from xml.etree import ElementTree

import pytest

import hwdsl as m
from hwdsl.emit import to_dot, to_svg
from hwdsl.ir import Op
from hwdsl.ir.errors import ToolError
from tests.emit.tools import run
from tests.support.modules import Sketch
from tests.support.netlists import random_module
from tests.support.tools import need


def arrows(design, folder):
    """Each arrow, by the first lines of the labels at its ends."""
    (folder / "design.dot").write_text(to_dot(design), encoding="utf-8")
    graph = json.loads(run("dot", "-Tdot_json", "design.dot", cwd=folder))
    labels = {each["_gvid"]: each["label"].split("\\n")[0] for each in graph["objects"]}
    return {(labels[each["tail"]], labels[each["head"]]) for each in graph["edges"]}


def counter():
    build = Sketch("Counter")
    count = build.source(Op.STATE, 8)
    build.register(
        "count", count, build.binary(Op.ADD, count, build.const(8, 1)), enable=build.port("en")
    )
    return build.done(o=count)


def test_a_small_module_shows_every_op(tmp_path):
    expected = {("count", "+ 1"), ("+ 1", "count"), ("en", "count"), ("count", "o")}
    assert arrows(counter(), tmp_path) == expected


def test_a_large_module_shows_what_logic_joins(tmp_path):
    build = Sketch()
    value = build.port("a", 8)
    for _ in range(500):
        value = build.binary(Op.ADD, value, build.port("b", 8))
    design = build.done(o=build.delay("r", value), p=build.port("c"))
    assert arrows(design, tmp_path) == {("a", "r"), ("b", "r"), ("r", "o"), ("c", "p")}
    assert "500 ops" in to_dot(design)


def test_a_hierarchy_shows_which_module_uses_which(tmp_path):
    module = counter()
    for name in ("Middle", "Top"):
        build = Sketch(name)
        inputs = {"CLK": build.port("CLK"), "en": build.port("en")}
        module = build.done(o=build.and_(*(build.instance(n, module, **inputs)["o"] for n in "xy")))
    assert arrows(module, tmp_path) >= {("Top", "Middle"), ("Middle", "Counter"), ("x", "&amp;")}


def test_a_huge_module_is_bounded():
    text = to_dot(random_module(0, ops=5000, registers=1000, inputs=100, widths=(8,)))
    assert len(text.splitlines()) < 450
    assert "940 registers, memories and instances" in text


def test_names_stay_text_in_the_picture():
    need("dot")
    name = '%d\\N "<b>&amp;größe'
    build = Sketch(name)
    picture = ElementTree.fromstring(to_svg(build.done(o=build.delay(name, build.port("a")))))
    assert [each.text for each in picture.iter()].count(name) == 2


def test_circuits_and_functions_show_as_diagrams_in_notebooks(monkeypatch, tmp_path):
    @m.combinational2
    def inverse(level: m.Bit) -> m.Bit:
        return ~level

    need("dot")
    for design in (inverse, inverse.circuit_definition):
        assert "level" in "".join(ElementTree.fromstring(design._repr_svg_()).itertext())
    monkeypatch.setenv("PATH", str(tmp_path))
    assert inverse._repr_svg_() is None  # the notebook then shows the text


def test_a_missing_graphviz_says_how_to_install_it(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ToolError, match="apt-get install graphviz"):
        to_svg(counter())
