"""The Verilog reads as a person would have written it, under the user's names."""

import os
import subprocess
import sys
from dataclasses import replace
from textwrap import dedent, indent

import pytest

from hwdsl import ir
from hwdsl.emit import to_verilog
from hwdsl.emit.verilog.syntax import number
from hwdsl.ir import Direction, Kind, Op, Port, Scalar
from hwdsl.ir.errors import WiringError
from tests.emit.tools import as_is, assert_simulates, run
from tests.support.modules import Sketch


def assert_has(verilog, lines, depth=1):
    assert indent(dedent(lines).strip("\n"), "  " * depth) in verilog, verilog


SPELLINGS = {
    "a != b": lambda s, a, b: s.not_(s.binary(Op.EQ, a, b)),
    "a >= b": lambda s, a, b: s.not_(s.binary(Op.ULT, a, b)),
    "a <= 8'd9": lambda s, a, b: s.not_(s.binary(Op.ULT, s.const(8, 9), a)),
    "a != 8'd0": lambda s, a, b: s.nonzero(a),
    "|a[3:0]": lambda s, a, b: s.nonzero(s.slice(a, 0, 4)),
    "&a[7:4]": lambda s, a, b: s.binary(Op.EQ, s.slice(a, 4, 4), s.const(4, -1)),
    "a >= b && b[0]": lambda s, a, b: s.mux(
        s.binary(Op.ULT, a, b), s.const(1, 0), s.slice(b, 0, 1)
    ),
    "!a[0] && b[0]": lambda s, a, b: s.not_(s.or_(s.slice(a, 0, 1), s.not_(s.slice(b, 0, 1)))),
    "-a": lambda s, a, b: s.binary(Op.SUB, s.const(8, 0), a),
    "{3{a}}": lambda s, a, b: s.concat([a, a, a]),
    "{4'd0, a}": lambda s, a, b: s.resize(a, 12),
    "{{4{a[7]}}, a}": lambda s, a, b: s.resize(a, 12, signed=True),
    "a + b * a": lambda s, a, b: s.binary(Op.ADD, a, s.binary(Op.MUL, b, a)),
    "a - (b - a)": lambda s, a, b: s.binary(Op.SUB, a, s.binary(Op.SUB, b, a)),
    "(a + b) >> 1": lambda s, a, b: s.binary(Op.LSHR, s.binary(Op.ADD, a, b), s.const(1, 1)),
    "$unsigned($signed(a) >>> 1) & b": lambda s, a, b: s.and_(
        s.binary(Op.ASHR, a, s.const(1, 1)), b
    ),
    "a & 8'hf0": lambda s, a, b: s.and_(a, s.const(8, 0xF0)),
    "a / 8'd3": lambda s, a, b: s.binary(Op.UDIV, a, s.const(8, 3)),
    "b == 8'd0 ? a : a % b": lambda s, a, b: s.binary(Op.UREM, a, b),
    "a[0] && a < b": lambda s, a, b: s.and_(s.slice(a, 0, 1), s.binary(Op.ULT, a, b)),
}


@pytest.mark.parametrize("text", SPELLINGS)
def test_ops_have_their_usual_spelling(text):
    build = Sketch()
    design = build.done(o=SPELLINGS[text](build, build.port("a", 8), build.port("b", 8)))
    assert f");\n  assign o = {text};\nendmodule" in to_verilog(design)


def test_a_signed_product_is_not_extended_by_hand(tmp_path):
    build = Sketch()
    a, b = build.port("a", 8), build.not_(build.port("b", 4))
    build.ports["a"] = Port("a", Direction.INPUT, Scalar(8, Kind.SINT))
    factors = [build.resize(each, 14, signed=True) for each in (a, b)]
    design = build.done(o=build.binary(Op.MUL, *factors))
    verilog = to_verilog(design)
    assert "assign o = a * $signed(bits_1);" in verilog
    assert_simulates(design, verilog)
    (tmp_path / "Top.v").write_text(verilog)
    run("verilator", "--lint-only", "-Wall", "Top.v", cwd=tmp_path)


def test_only_named_shared_and_sliced_values_have_wires():
    build = Sketch()
    a, b = build.port("a", 8), build.port("b", 8)
    named, shared, sliced, hinted = (
        build.binary(op, a, b) for op in (Op.AND, Op.OR, Op.ADD, Op.XOR)
    )
    build.signals["both"] = ir.Signal(Scalar(8), (named,))
    shared.hint, hinted.hint = "either", "differs"
    total = build.binary(
        Op.MUL, build.binary(Op.SUB, named, shared), build.binary(Op.SUB, shared, hinted)
    )
    assert_has(
        to_verilog(build.done(o=total, p=build.slice(sliced, 3, 5))),
        """
        wire [7:0] both = a & b;
        wire [7:0] either = a | b;
        wire [7:0] sum_1 = a + b;

        assign o = (both - either) * (either - (a ^ b));
        assign p = sum_1[7:3];
        """,
    )


def test_a_state_machine_is_one_case_with_named_states():
    shape = Scalar(2, Kind.ENUM, "State", (("IDLE", 0), ("BUSY", 1), ("DONE", 2), ("SPARE", 3)))
    build = Sketch()
    state, count = build.source(Op.STATE, 2), build.source(Op.STATE, 4)
    go, reset = build.port("go"), build.not_(build.port("RESETN"))
    idle, busy, done = (build.const(2, code) for code in range(3))
    is_idle, is_busy = (build.binary(Op.EQ, state, each) for each in (idle, busy))
    full = build.binary(Op.EQ, count, build.const(4, 9))
    after = build.mux(is_busy, build.mux(full, done, state), idle)
    build.register(
        "state", state, build.mux(is_idle, build.mux(go, busy, state), after), reset=reset
    )
    build.cells[0] = replace(build.cells[0], shape=shape)
    counted = build.mux(is_busy, build.binary(Op.ADD, count, build.const(4, 1)), count)
    following = build.mux(is_idle, build.mux(go, build.const(4, 0), count), counted)
    build.register("count", count, following, reset=reset)
    build.signals.clear()
    design = build.done(ready=is_idle)
    assert_has(
        to_verilog(design),
        """
        localparam [1:0] IDLE = 2'd0;
        localparam [1:0] BUSY = 2'd1;
        localparam [1:0] DONE = 2'd2;

        reg [1:0] state = IDLE;
        reg [3:0] count = 4'd0;
        """,
    )
    assert_has(
        to_verilog(design),
        """
        always @(posedge CLK) begin
          if (!RESETN) begin
            state <= IDLE;
            count <= 4'd0;
          end else begin
            case (state)
              IDLE: begin
                if (go) begin
                  state <= BUSY;
                  count <= 4'd0;
                end
              end
              BUSY: begin
                count <= count + 4'd1;
                if (count == 4'd9) state <= DONE;
              end
              default: state <= IDLE;
            endcase
          end
        end
        """,
    )


def test_inverted_clocks_and_resets_are_falling_edges():
    build = Sketch()
    clock, reset = build.not_(build.port("CLK")), build.not_(build.port("RESETN"))
    options = {"reset": reset, "async_reset": True, "enable": build.port("en")}
    assert_has(
        to_verilog(build.done(o=build.delay("r", build.port("d"), clock, **options))),
        """
        always @(negedge CLK or negedge RESETN) begin
          if (!RESETN) r <= 1'b0;
          else if (en) r <= d;
        end
        """,
    )


def test_awkward_names_become_legal_and_ports_keep_theirs(tmp_path):
    child = Sketch("module")
    inner = child.done(logic=child.not_(child.port("reg", 4)))
    build = Sketch()
    result = build.instance("wire", inner, reg=build.port("a*/b", 4))["logic"]
    names = ["größe", "grosse", "数", "table[0]", "Top", "out", '%d\n"*/']
    for name in names:
        result = build.delay(name, result)
    design = build.done(out=result, **{"bit": build.slice(result, 0, 1), "maß": result})
    verilog = to_verilog(design)
    assert verilog.isascii()
    for expected in [
        "\\reg ",
        "\\bit ",
        "\\a*/b ",
        " mass",
        " wire_ (",
        " grosse =",
        " grosse_reg =",
        " u6570 =",
        " table_0 =",
        " out_reg =",
    ]:
        assert expected in verilog
    (tmp_path / "design.v").write_text(verilog)
    run("yosys", "-q", "design.v", cwd=tmp_path)
    run("verilator", "--lint-only", "design.v", cwd=tmp_path)
    with as_is(replace(design, ports=design.ports[:3]), verilog) as engine:
        engine.poke({"a*/b": 5})
        engine.step(("CLK",), len(names))
        assert engine.peek(["out"]) == [10]


def adder(amount, **arguments):
    build = Sketch("Add")
    module = build.done(o=build.binary(Op.ADD, build.port("a", 8), build.const(8, amount)))
    return replace(module, origin=ir.Origin(None, arguments))


def chained(*modules, name="Top"):
    build = Sketch(name)
    value = build.port("a", 8)
    for index, module in enumerate(modules):
        value = build.instance(f"u{index}", module, a=value)["o"]
    return build.done(o=value)


def defined(verilog):
    return [line.split()[1] for line in verilog.splitlines() if line.startswith("module ")]


def test_a_wire_is_named_for_the_instance_that_drives_it():
    build = Sketch()
    address = build.instance("decode", adder(1), a=build.port("a", 8))["o"]
    build.signals["registers.RADDR"] = ir.Signal(Scalar(8), (address,))  # an inlined memory's
    result = build.instance("next", adder(2), a=address)["o"]
    build.cells.reverse()
    verilog = to_verilog(build.done(o=result))
    assert "wire [7:0] decode_o;" in verilog
    assert "registers_RADDR" not in verilog


def test_namesakes_are_told_apart_by_their_arguments():
    parts = [adder(k, width=8, k=k) for k in (1, -2, 1)] + [adder(n, k=object()) for n in (4, 5)]
    design = chained(*parts[:3], name="Add")
    assert defined(to_verilog(design, prefix="")) == ["Add_width8_k1", "Add_width8_km2", "Add"]
    assert defined(to_verilog(chained(*parts[:2]))) == ["Top_Add_k1", "Top_Add_km2", "Top"]
    assert defined(to_verilog(chained(*parts[3:]))) == ["Top_Add", "Top_Add_1", "Top"]
    assert_simulates(design, to_verilog(design), cycles=3)


def test_modules_that_differ_only_in_inline_verilog_are_both_written():
    parts = [replace(adder(1), cells=(ir.InlineVerilog((f"// {n}",), ()),)) for n in "xy"]
    verilog = to_verilog(chained(*parts))
    assert len(defined(verilog)) == 3
    assert "// x" in verilog
    assert "// y" in verilog


def test_foreign_text_is_copied_once_and_keeps_its_names():
    text = "module Add #(parameter K = 0) (input [7:0] a, output [7:0] o); "
    text += "assign o = a + K;\nendmodule"
    ports = adder(0).ports
    theirs = [ir.Module("Add", ports, foreign=ir.Foreign((("K", k),), text=text)) for k in (10, -3)]
    design = chained(*theirs, adder(1))
    assert defined(to_verilog(design, prefix="")) == ["Add_1", "Top", "Add"]
    with as_is(design, to_verilog(design)) as engine:
        assert engine.peek(["o"]) == [8]
    with pytest.raises(WiringError, match="foreign Verilog module are both named Add"):
        to_verilog(chained(*theirs, name="Add"))


def test_an_inout_port_is_handed_on():
    pad = Port("pad", Direction.INOUT, Scalar(2))
    build = Sketch()
    build.instance("u", ir.Module("buffer", (pad,), foreign=ir.Foreign()), pad=build.port("pad", 2))
    build.ports["pad"] = pad
    verilog = to_verilog(build.done())
    assert "inout  wire [1:0] pad" in verilog
    assert ".pad(pad)" in verilog


def test_source_lines_are_comments_without_their_folder():
    build = Sketch()
    build.loc = ir.Location("/somewhere/verilator.py", 17)
    design = build.done(o=build.not_(build.port("a")))
    assert "assign o = !a;  // from verilator.py:17\n" in to_verilog(design, source_lines=True)
    assert "//" not in to_verilog(design)


def test_every_run_writes_the_same_bytes():
    script = """
from hwdsl import emit
from tests.emit.designs import random_machine, side_by_side
from tests.support.netlists import everything
design = side_by_side([everything(0, assertions=2), random_machine(0), random_machine(1)])
print(emit.to_verilog(design), emit.to_mlir(design))
print(emit.to_dot(design), emit.to_coreir(random_machine(2)))
"""
    root = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
    texts = {
        subprocess.check_output(
            [sys.executable, "-c", script], cwd=root, env=os.environ | {"PYTHONHASHSEED": seed}
        )
        for seed in "12"
    }
    assert len(texts) == 1


def test_a_large_number_is_decimal_only_if_it_is_round():
    spelt = [number(32, value) for value in (115_200, 50_000_000, 0xC24B8B70)]
    assert spelt == ["32'd115200", "32'd50000000", "32'hc24b8b70"]
