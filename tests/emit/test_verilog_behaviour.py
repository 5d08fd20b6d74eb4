"""The Verilog computes what the interpreter does, and every outside tool accepts it."""

import re
import sys

import pytest

from hwdsl import ir
from hwdsl.emit import to_verilog
from hwdsl.ir import Op, Scalar
from tests.emit.designs import half_signed, random_machine, side_by_side
from tests.emit.tools import assert_simulates, run
from tests.support.modules import Sketch
from tests.support.netlists import NARROW, WIDTHS, everything, random_module
from tests.support.tools import need

PYVERILOG = """
import sys
from pyverilog.vparser.parser import parse
tree, _ = parse(["design.v"], debug=False)
print(*[each.name for each in tree.description.definitions])
"""
# Nothing but the file's name, initial values, and signals that the design leaves unused.
EXCUSED = {"DECLFILENAME", "PROCASSINIT", "UNUSEDSIGNAL", "UNUSEDPARAM"}


def lint(folder):
    said = run(
        "verilator",
        "--lint-only",
        "-Wall",
        "-Wno-fatal",
        "--default-language",
        "1364-2005",
        "design.v",
        cwd=folder,
    )
    return set(re.findall(r"%Warning-(\w+)", said))


@pytest.mark.parametrize("widths", [(1, 2, 8), NARROW, WIDTHS], ids=["tiny", "narrow", "wide"])
def test_expressions_of_mixed_signs(widths):
    parts = [random_module(seed, ops=200, outputs=20, widths=widths) for seed in range(6)]
    design = side_by_side(half_signed(part, 0) if n else part for n, part in enumerate(parts))
    assert_simulates(design, to_verilog(design))


def test_mux_trees_that_become_statements():
    design = side_by_side(map(random_machine, range(25)))
    verilog = to_verilog(design)
    assert verilog.count("case (") > 25
    assert_simulates(design, verilog, cycles=150)


def test_memories_instances_resets_and_clocks():
    # Not inverted clocks: Verilog sees a falling edge when a clock starts at 0.
    parts = [everything(seed, clocking=("second", "gated", "derived")) for seed in range(4)]
    design = side_by_side(half_signed(part, 1) for part in parts)
    assert_simulates(design, to_verilog(design, source_lines=True))


def test_every_tool_accepts_every_construct(tmp_path):
    parts = [everything(seed, widths=(1, 3, 8), assertions=2, displays=2) for seed in range(2)]
    design = side_by_side([*(half_signed(part, 0) for part in parts), random_machine(1)])
    (tmp_path / "design.v").write_text(to_verilog(design))
    assert not run(
        "iverilog", "-g2005", "-Wall", "-Wno-sensitivity-entire-array", "design.v", cwd=tmp_path
    )
    run(
        "yosys",
        "-q",
        "-p",
        "read_verilog design.v; hierarchy -check; proc; check -assert",
        cwd=tmp_path,
    )
    # Random logic also compares with bounds that cannot be crossed.
    assert lint(tmp_path) <= EXCUSED | {"CMPCONST", "UNSIGNED"}
    assert run(sys.executable, "-c", PYVERILOG, cwd=tmp_path).split()[-1] == "All"


@pytest.mark.parametrize("height", [256, 200])
def test_a_memory_read_through_a_register_is_block_ram(height, tmp_path):
    build = Sketch()
    array, clock = build.source(Op.ARRAY, 16, height), build.port("CLK")
    data, address = build.port("data", 16), build.port("waddr", 8)
    lanes = [
        ir.WritePort(clock, build.port(f"we{low}"), address, build.slice(data, low, 8), low)
        for low in (0, 8)
    ]
    build.cells.append(ir.Memory("mem", Scalar(16), array, tuple(lanes), (1, 2, 3)))
    word = build.delay("word", build.read(array, build.port("raddr", 8)), enable=build.port("re"))
    (tmp_path / "design.v").write_text(to_verilog(build.done(o=word)))
    run(
        "yosys",
        "-q",
        "-p",
        "synth_ice40 -run :map_ffram; write_rtlil out.il",
        "design.v",
        cwd=tmp_path,
    )
    netlist = (tmp_path / "out.il").read_text()
    assert netlist.count("cell \\SB_RAM40_4K ") == 1
    assert "cell $mem" not in netlist
    assert lint(tmp_path) <= EXCUSED - {"UNUSEDSIGNAL"}


def long_chains(arms, ops):
    """An `elif` chain as statements and as an expression, a chain of ops, and a long concat."""
    build = Sketch()
    x, y = build.port("x", 16), build.port("y", 16)
    chosen, stored, total = y, build.source(Op.STATE, 16), x
    following = stored
    for arm in reversed(range(arms)):
        test = build.binary(Op.ULT, x, build.const(16, arm * 130 + 1))
        chosen = build.mux(test, build.const(16, arm), chosen)
        following = build.mux(test, build.const(16, arm + 1), following)
    for index in range(ops):
        total = build.binary((Op.ADD, Op.XOR)[index % 2], total, build.const(16, index * 7 + 1))
    bits = build.concat([build.slice(y, index * index % 16, 1) for index in range(ops // 4)])
    return build.done(a=chosen, b=build.register("r", stored, following), c=total, d=bits)


def test_long_chains_are_split_for_the_tools(tmp_path):
    design = long_chains(arms=500, ops=4000)
    verilog = to_verilog(design)
    assert max(map(len, verilog.splitlines())) <= 120
    assert_simulates(design, verilog, cycles=20)
    (tmp_path / "design.v").write_text(verilog)
    assert not run("yosys", "-q", "-p", "read_verilog design.v", cwd=tmp_path)
    assert lint(tmp_path) <= EXCUSED - {"UNUSEDSIGNAL"}


def test_a_constant_too_long_for_one_token():
    build = Sketch()
    design = build.done(
        o=build.binary(Op.XOR, build.port("a", 40000), build.const(40000, 7**14000))
    )
    assert_simulates(design, to_verilog(design), cycles=2)


def test_the_users_text_stays_text(tmp_path):
    text = '%d\\ "*/ `define größe\t//'
    build = Sketch()
    a, clock = build.port("a", 16), build.port("CLK")
    build.cells += [
        ir.Display(
            clock, build.const(1, 1), (text, " ", " ", " ", " ", ""), (a,) * 5, tuple("dsxbc")
        ),
        ir.Assertion(build.slice(a, 1, 1), text + "\nend", clock, loc=ir.Location("/a/b.py", 3)),
    ]
    bench = "module bench; reg c = 0; Top top(.a(16'h8041), .CLK(c)); initial #1 c = 1; endmodule"
    (tmp_path / "d.v").write_text(to_verilog(build.done(o=a), source_lines=True) + bench)
    run("iverilog", "d.v", cwd=tmp_path)
    printed, failure, rest = run("vvp", "a.out", cwd=tmp_path, check=False).split("\n")[:3]
    assert printed == f"{text}32833 -32703 8041 1000000001000001 A"
    assert failure.endswith(f"assertion failed at b.py:3: {text}")
    assert rest == "end"


def test_synthesis_sees_no_assertion_or_display(tmp_path):
    need("yosys")
    design = random_module(0, ops=5, registers=1, widths=(4,), assertions=3, displays=2)
    (tmp_path / "design.v").write_text(to_verilog(design))
    netlist = run("yosys", "-q", "-p", "read_verilog design.v; write_rtlil", cwd=tmp_path)
    assert "module \\Random" in netlist
    assert not re.search(r"\$print|\$check|\$assert|check \d|Warning", netlist)


def test_yosys_reads_the_signs_and_widths_as_icarus_does(tmp_path):
    parts = [random_module(seed, ops=150, outputs=20, widths=(1, 3, 6)) for seed in range(3)]
    design = side_by_side(half_signed(part, 2) for part in parts)
    (tmp_path / "design.v").write_text(to_verilog(design))
    script = "read_verilog design.v; proc; opt_clean; write_verilog -noattr cells.v"
    run("yosys", "-q", "-p", script, cwd=tmp_path)
    assert_simulates(design, (tmp_path / "cells.v").read_text())
