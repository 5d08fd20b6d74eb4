"""CoreIR and MLIR, judged by the Verilog that their own tools make of them."""

import importlib.util
import json
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from hwdsl import ir
from hwdsl.emit import to_coreir, to_mlir
from hwdsl.ir import Direction, Op, Port, Scalar
from hwdsl.ir.errors import UnsupportedError
from tests.emit.designs import half_signed, random_machine, side_by_side
from tests.emit.tools import as_is, assert_simulates, run
from tests.support.modules import Sketch
from tests.support.netlists import NARROW, random_module

# In a child process, since CIRCT aborts on some faults. Icarus needs the plainer Verilog.
CIRCT = """
import sys, circt
from circt import ir, passmanager
options = "disallowLocalVariables,disallowPackedArrays,locationInfoStyle=none"
with ir.Context() as context, ir.Location.unknown():
    circt.register_dialects(context)
    module = ir.Module.parse(open("design.mlir").read())
    module.operation.attributes["circt.loweringOptions"] = ir.StringAttr.get(options)
    passmanager.PassManager.parse("builtin.module(lower-seq-to-sv)").run(module.operation)
    circt.export_verilog(module, sys.stdout)
"""


def package(name):
    found = importlib.util.find_spec(name)
    if not found:
        pytest.skip(f"pip install {name} (it has wheels for only some platforms)")
    return Path(found.origin).parent


def through_coreir(module, folder):
    (folder / "design.json").write_text(to_coreir(module))
    run(package("coreir") / "coreir", "-i", "design.json", "-o", "design.v", cwd=folder)
    return (folder / "design.v").read_text()


def through_circt(module, folder):
    package("circt")
    (folder / "design.mlir").write_text(to_mlir(module))
    return run(sys.executable, "-c", CIRCT, cwd=folder)


both = pytest.mark.parametrize("convert", [through_coreir, through_circt])


def within_coreir(module):
    """Without second write ports, and with asynchronous resets to the power-up value."""

    def limited(cell):
        if isinstance(cell, ir.Memory):
            return replace(cell, writes=cell.writes[:1])
        if isinstance(cell, ir.Register) and cell.async_reset:
            return replace(cell, reset_value=cell.init)
        return cell

    return ir.map_hierarchy(module, lambda m: replace(m, cells=tuple(map(limited, m.cells))))


@both
def test_random_designs_simulate_as_they_do_in_the_interpreter(convert, tmp_path):
    clocking = ("second", "derived") + ("gated",) * (convert is through_circt)
    recipe = {"widths": NARROW, "memories": 2, "depth": 1, "async_resets": True}
    parts = [half_signed(random_module(s, clocking=clocking, **recipe), s) for s in range(5)]
    design = side_by_side([*parts, random_machine(0)])
    design = within_coreir(design) if convert is through_coreir else design
    assert_simulates(design, convert(design, tmp_path))


@both
def test_wide_values_and_falling_edges(convert, tmp_path):
    build = Sketch()
    a, clock = build.port("a", 200), build.port("CLK")
    total = build.source(Op.STATE, 200)
    build.register("total", total, build.binary(Op.ADD, total, a), build.not_(clock), init=3**120)
    array = build.source(Op.ARRAY, 200, 3)
    build.cells.append(ir.Memory("rom", Scalar(200), array, init=(7**70, 5**80)))
    design = build.done(o=total, word=build.read(array, build.port("address", 2)))
    assert_simulates(design, convert(design, tmp_path))


@both
def test_a_register_can_power_up_at_a_parameter_that_is_handed_on(convert, tmp_path):
    def parametric(build, **outputs):
        return replace(build.done(**outputs), parameters=(ir.Parameter("K", Scalar(8), 9),))

    leaf = Sketch("Leaf")
    k, state = leaf.make(Op.PARAMETER, 8, (), "K"), leaf.source(Op.STATE, 8)
    following, clock = leaf.binary(Op.ADD, state, k), leaf.port("CLK")
    leaf.cells.append(
        ir.Register("r", Scalar(8), state, following, clock, k, None, leaf.port("RESET"), k)
    )
    middle, top = Sketch("Middle"), Sketch()
    inputs = {name: middle.port(name) for name in ("CLK", "RESET")}
    chosen = {"K": middle.make(Op.PARAMETER, 8, (), "K")}
    inner = parametric(
        middle, **middle.instance("leaf", parametric(leaf, o=state), chosen, **inputs)
    )
    inputs = {name: top.port(name) for name in ("CLK", "RESET")}
    design = top.done(
        a=top.instance("x", inner, {"K": top.const(8, 200)}, **inputs)["o"],
        b=top.instance("y", inner, **inputs)["o"],
    )
    assert_simulates(design, convert(design, tmp_path))


@both
def test_a_foreign_module_gets_its_parameters_at_each_size(convert, tmp_path):
    text = """module offset #(parameter W = 1, BY = 0, NAME = "")
      (input [W-1:0] a, output [W-1:0] o);
      assign o = (BY < 0 ? a - 1 : a + BY) + (NAME == "a\\"b");
    endmodule"""
    build, outputs = Sketch(), {}
    for width, by, name in [(8, -3, "x"), (48, 1 << 40, 'a"b')]:
        ports = (
            Port("a", Direction.INPUT, Scalar(width)),
            Port("o", Direction.OUTPUT, Scalar(width)),
        )
        foreign = ir.Foreign((("W", width), ("BY", by), ("NAME", name)), text=text)
        cell = ir.Module("offset", ports, foreign=foreign)
        outputs[f"o{width}"] = build.instance(f"u{width}", cell, a=build.const(width, 10))["o"]
    design = build.done(**outputs)
    with as_is(design, convert(design, tmp_path)) as engine:
        assert engine.peek(["o8", "o48"]) == [9, 11 + (1 << 40)]


def test_mlir_keeps_displays_and_inline_verilog(tmp_path):
    build = Sketch()
    a, clock = build.port("a", 8), build.port("CLK")
    build.cells += [
        ir.Display(clock, build.const(1, 1), ('100% "', " ", ""), (a, a), ("s", "x")),
        ir.InlineVerilog(("always @(negedge CLK) if (", ') $display("low {{0}}");'), (a,)),
    ]
    design = build.done(o=a)
    with as_is(design, through_circt(design, tmp_path)) as engine:
        engine.poke({"a": 254})
        engine.step(("CLK",), 1)
        said = [event.text for event in engine.events]
    assert said[0] == '100% "-2 fe'
    assert said[-1].startswith("low {{")


def with_inout():
    pad = Port("pad", Direction.INOUT, Scalar(1))
    build = Sketch()
    build.instance("u", ir.Module("cell", (pad,), foreign=ir.Foreign()), pad=build.port("pad"))
    build.ports["pad"] = pad
    return build.done()


def test_mlir_hands_on_an_inout_port(tmp_path):
    verilog = through_circt(with_inout(), tmp_path)
    assert "inout pad" in verilog
    assert ".pad (pad)" in verilog


def test_coreir_refuses_by_name_what_it_cannot_express():
    def design(make):
        build = Sketch()
        bit, array = build.port("a"), build.source(Op.ARRAY, 1, 2)
        build.cells.append(ir.Memory("words", Scalar(1), array))
        return build.done(o=make(build, bit, array) or build.read(array, bit))

    def two_writes(build, bit, array):
        build.cells[0] = replace(build.cells[0], writes=(ir.WritePort(bit, bit, bit, bit),) * 2)

    here = ir.Location("design.py", 7)
    cases = {
        "a latch": design(lambda build, bit, _: build.make(Op.LATCH, 1, (bit, bit))),
        "an assertion, in Top\n  design.py:7": design(
            lambda build, bit, _: build.cells.append(ir.Assertion(bit, "", loc=here))
        ),
        "a display": design(lambda b, bit, _: b.cells.append(ir.Display(bit, bit, ("",), (), ()))),
        "inline Verilog": design(lambda b, *_: b.cells.append(ir.InlineVerilog(("",), ()))),
        "more than one write port on the memory words": design(two_writes),
        "the inout port pad": with_inout(),
    }
    for what, module in cases.items():
        with pytest.raises(UnsupportedError, match=f"CoreIR cannot express {what}"):
            to_coreir(module)


@both
def test_awkward_names_are_accepted(convert, tmp_path):
    build = Sketch("Größe")
    state = build.delay('a.b["*/', build.port("größe", 4))
    state.hint = "self"
    design = build.done(**{"x y": build.not_(state), "reg": state})
    (tmp_path / "design.v").write_text(convert(design, tmp_path))
    run("iverilog", "-g2012", "design.v", cwd=tmp_path)
    assert json.loads(to_coreir(design))["top"] == "global.Grosse"
