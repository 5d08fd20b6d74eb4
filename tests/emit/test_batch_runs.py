"""What we write, run by the plain tools under a bench of the user's own."""

import subprocess

import hwtypes
import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.emit import to_coreir, to_verilog
from hwdsl.ir import Op
from tests.emit.test_exports import through_circt, through_coreir
from tests.emit.tools import run
from tests.support.modules import Sketch
from tests.support.tools import need

MESSAGE = 'big "%d" {{0}}'


def directly(design, folder):
    return to_verilog(design)


def batch(folder, verilog, *options):
    need("iverilog")
    (folder / "all.v").write_text(verilog)
    run("iverilog", *options, "all.v", cwd=folder)
    return subprocess.run(
        ["vvp", "a.out"], cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, text=True
    )


def below_nine(clocked, name="x"):
    build = Sketch()
    x, clock = build.port(name, 4), build.port("CLK")
    holds = build.binary(Op.ULT, x, build.const(4, 9))
    build.cells.append(ir.Assertion(holds, MESSAGE, clock if clocked else None))
    return build.done()


def bench(value):
    """The clock rises at time 0, before the input has a value."""
    return f"""module bench; reg c; reg [3:0] x; Top top(x, c); always #5 c = !c;
      initial begin c = 1; #1 x = 1; #1 x = 4'd{value}; #30 $finish; end endmodule"""


@pytest.mark.parametrize("value", [8, 9, "x", "z"])
@pytest.mark.parametrize("clocked", [True, False])
@pytest.mark.parametrize("convert", [directly, through_circt])
def test_an_assertion_that_is_not_true_fails_the_run(tmp_path, convert, clocked, value):
    done = batch(tmp_path, convert(below_nine(clocked), tmp_path) + bench(value), "-g2012")
    assert done.returncode == (value != 8)
    assert (f"assertion failed: {MESSAGE}" in done.stdout) == (value != 8)


@pytest.mark.parametrize(
    ("convert", "standard"), [(directly, "-g2005"), (directly, "-g2012"), (through_circt, "-g2012")]
)
@pytest.mark.parametrize("value", [" = 8", " = 9", ""])
def test_an_input_that_never_changes_is_checked(tmp_path, convert, standard, value):
    still = f"module bench; reg [3:0] x{value}; Top top(x, 1'b0); initial #9 $finish; endmodule"
    done = batch(tmp_path, convert(below_nine(False), tmp_path) + still, standard)
    assert done.returncode == (MESSAGE in done.stdout) == (value != " = 8")


def test_a_bench_may_choose_to_go_on(tmp_path):
    verilog = to_verilog(below_nine(True, name="reg")) + bench(9)
    done = batch(tmp_path, verilog, "-g2005", '-DHWDSL_FAIL=$display("on")')
    assert (done.returncode, done.stdout.count("\non\n")) == (0, 3)


def test_an_assertion_fails_a_verilator_run(tmp_path):
    (tmp_path / "all.v").write_text(to_verilog(below_nine(True)) + bench(9))
    run(
        "verilator",
        "--cc",
        "--timing",
        "-Wno-fatal",
        "--language",
        "1364-2005",
        "all.v",
        cwd=tmp_path,
    )
    # Its $stop aborts, unlike that of Icarus. Building the program would take too long.
    assert any("VL_STOP_MT" in each.read_text() for each in tmp_path.glob("obj_dir/*.cpp"))


@pytest.mark.parametrize("convert", [directly, through_circt])
def test_logic_that_is_settling_fails_no_assertion(tmp_path, convert):
    build = Sketch()
    build.cells.append(ir.Assertion(build.binary(Op.EQ, build.port("a"), build.port("b")), ""))
    late = """module bench; reg a = 0, b = 0, between; Top top(a, b);
      always @(a) between = a; always @(between) b = between; initial #1 a = 1; endmodule"""
    assert batch(tmp_path, convert(build.done(), tmp_path) + late, "-g2012").returncode == 0


PROBE = """module probe #(parameter P = %s) (output [15:0] width, output [299:0] value);
  assign width = $bits(P), value = P;
endmodule
"""
SHOW = 'module bench; Top t(); initial #1 $display("%0d %0d", t.width, t.value); endmodule'


def probed(folder, default, *values):
    """Of several instances, the last is shown."""
    (folder / "probe.v").write_text(PROBE % default)
    Probe = m.from_verilog(folder / "probe.v")

    class Top(m.Circuit):
        io = m.IO(width=m.Out(m.Bits[16]), value=m.Out(m.Bits[300]))
        probe = [Probe(P=value) for value in values][-1]
        io.width @= probe.width
        io.value @= probe.value

    return Top


@pytest.mark.parametrize(
    ("default", "value", "width", "number"),
    [
        ("0", m.Bits[256](5), 256, 5),
        ("0", m.UInt[4](15), 4, 15),
        ("0", m.Bit(1), 1, 1),
        ("0", m.SInt[8](-128), 8, -128),
        ("0", m.SInt[70](-2), 70, -2),
        ("0", hwtypes.BitVector[40](5), 40, 5),
        ("0", 5, 32, 5),
        ("256'h0", 5, 256, 5),
        ("256'h0", 1 << 40, 256, 1 << 40),
        ("256'h0", -1, 256, -1),
        ("256'h0", m.Bits[8](5), 8, 5),
        ("4'h0", 17, 32, 17),
    ],
)
def test_a_parameter_has_one_width_and_sign_everywhere(tmp_path, default, value, width, number):
    design = probed(tmp_path, default, m.Bits[9](5), value)
    expected = (width, number % 2**300)
    assert tuple(m.Simulator(design, "interp")()) == expected
    done = batch(tmp_path, to_verilog(design) + PROBE % default + SHOW)
    assert tuple(map(int, done.stdout.split())) == expected


@pytest.mark.parametrize("convert", [through_coreir, through_circt])
def test_the_exports_keep_a_parameter_s_width(tmp_path, convert):
    verilog = convert(probed(tmp_path, "0", m.Bits[256](5)), tmp_path)
    assert batch(tmp_path, verilog + PROBE % 0 + SHOW, "-g2012").stdout.split() == ["256", "5"]


def test_coreir_refuses_a_sign_that_it_would_lose(tmp_path):
    with pytest.raises(m.UnsupportedError, match="the parameter P = -8'sd1"):
        to_coreir(probed(tmp_path, "0", m.SInt[8](-1)))


def test_a_typed_macro_keeps_its_width_in_the_file_list(tmp_path):
    need("iverilog")
    (tmp_path / "probe.v").write_text(PROBE % "`INIT")
    Probe = m.from_verilog(tmp_path / "probe.v", defines={"INIT": m.Bits[256](5)})

    class Top(m.Circuit):
        io = m.IO(width=m.Out(m.Bits[16]), value=m.Out(m.Bits[300]))
        probe = Probe()
        io.width @= probe.width
        io.value @= probe.value

    m.compile(tmp_path / "top", Top, file_list=True)
    assert batch(tmp_path, SHOW, "-f", "top.f").stdout.split() == ["256", "5"]
    run("verilator", "--lint-only", "-Wno-fatal", "-f", "top.f", cwd=tmp_path)


def test_a_macro_of_one_copied_text_does_not_reach_the_next(tmp_path):
    text = "module %s(output [3:0] o); assign o =\n`ifdef FAST\n1 +\n`endif\n2; endmodule"
    (Fast,) = m.define_from_verilog("`define FAST\n" + text % "fast")
    (Slow,) = m.define_from_verilog(text % "slow")

    class Top(m.Circuit):
        io = m.IO(width=m.Out(m.Bits[4]), value=m.Out(m.Bits[4]))
        io.width @= Fast().o
        io.value @= Slow().o

    assert batch(tmp_path, to_verilog(Top) + SHOW).stdout.split() == ["3", "2"]
