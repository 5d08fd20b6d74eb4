"""Ports and parameters read from Verilog files, as people really save them."""

import pytest

import hwdsl as m
from hwdsl.ir.errors import HardwareError
from hwdsl.verilog_import.header import VerilogLibrary

ADDER = """\
// Größe: any width
module adder #(parameter WIDTH = 4, parameter [1:0] MODE = 0, localparam OUT = WIDTH + 1) (
    input [WIDTH-1:0] a, input signed [WIDTH-1:0] b, input carry, output [OUT-1:0] sum
);
  assign sum = a + b + carry;
endmodule
"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write(tmp_path):
    def write(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def ports(module):
    return " ".join(f"{port.direction} {port.name}:{port.shape}" for port in module.ports)


def error_of(sources, top=None, parameters=None, **options):
    with pytest.raises(HardwareError) as raised:
        VerilogLibrary(sources, **options).header(top, parameters)
    return str(raised.value)


@pytest.mark.parametrize(
    "content",
    [
        ADDER.encode(),
        ADDER.encode("utf-8-sig"),
        ADDER.encode("latin-1"),
        ADDER.replace("\n", "\r\n").encode(),
    ],
    ids=["utf-8", "bom", "latin-1", "crlf"],
)
def test_widths_follow_the_parameters_however_the_file_was_saved(write, content):
    path = write("my ip, v[1]/adder.v", content)
    module = VerilogLibrary(path).header(parameters={"WIDTH": 8})
    assert ports(module) == "input a:Bits[8] input b:SInt[8] input carry:Bit output sum:Bits[9]"
    assert module.foreign.parameters == (("WIDTH", 8),)
    assert module.foreign.sources == (str(path),)
    assert (module.name, module.loc.line) == ("adder", 2)


def test_includes_macros_and_packages_give_widths(write):
    write("inc/sizes.vh", "`define TAG (`BASE + 1)\n")
    write("pkg.sv", "package p; typedef struct packed {logic [2:0] x; logic y;} pair; endpackage")
    write("first.sv", "`define FROM_EARLIER 2\n")
    write(
        "top.sv",
        """`include "sizes.vh"
        module top import p::*; (input pair a, input [`TAG-1:0] t,
            inout [`FROM_EARLIER-1:0][3:0] pad); endmodule""",
    )
    library = VerilogLibrary(["pkg.sv", "first.sv", "top.sv"], ["inc"], {"BASE": 4})
    assert ports(library.header()) == "input a:Bits[4] input t:Bits[5] inout pad:Bits[8]"


def test_old_style_ports_may_have_names_that_systemverilog_reserves(write):
    write("old.v", "module old(do, bit); parameter N = 3; output [N:0] do; input bit; endmodule")
    assert (
        ports(VerilogLibrary("old.v").header("old", {"N": 1})) == "output do:Bits[2] input bit:Bit"
    )


def test_wide_negative_real_and_string_parameters_arrive_whole(write):
    write(
        "p.sv",
        """module p #(parameter BIG = 0, LOW = 0, parameter real R = 0, parameter S = "") (
            input [BIG >> 70:0] a, input [(LOW < 0 ? -LOW >> 40 : 0):0] b,
            input [$rtoi(R * 2):0] c, input [(S == "a\\"b,\\\\" ? 5 : 0):0] d); endmodule""",
    )
    values = {"BIG": 3 << 70, "LOW": -(1 << 42), "R": 1.5, "S": 'a"b,\\'}
    assert [port.width for port in VerilogLibrary("p.sv").header("p", values).ports] == [4, 5, 4, 6]


def test_clocks_are_told_by_use_through_gates_and_instances(write):
    write(
        "c.v",
        """module flop(input k, r, d, output reg q);
          always @(negedge k or negedge r) if (!r) q <= 0; else q <= d;
        endmodule
        module c(input tick, tock, clk, en, rst_n, output q, output reg p);
          reg held;
          always @* if (!tick) held = en;
          wire gated = tick & held;
          flop f(.k(gated), .r(rst_n), .d(clk), .q(q));
          always @(posedge tock) p <= q;
        endmodule""",
    )
    clocks = [
        port.name for port in VerilogLibrary("c.v").header().ports if str(port.shape) == "Clock"
    ]
    assert clocks == ["tick", "tock"]


@pytest.mark.parametrize(
    ("top", "parameters", "message"),
    [
        ("addr", {}, "Did you mean 'adder'?"),
        ("adder", {"WIDHT": 3}, "Did you mean 'WIDTH'?"),
        ("adder", {"OUT": 3}, "OUT is a localparam of adder"),
        ("adder", {"MODE": 4}, "4 does not fit parameter MODE"),
        ("adder", {"MODE": 0.5}, "0.5 does not fit parameter MODE"),
        ("adder", {"MODE": "fast"}, "'fast' does not fit parameter MODE"),
        ("adder", {"MODE": [1]}, "Give an int, a finite float or a string."),
    ],
)
def test_a_wrong_module_or_parameter_is_an_error(write, top, parameters, message):
    assert message in error_of(write("adder.v", ADDER), top, parameters)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("module m(input a)\nendmodule", "expected ';'"),
        ("module m(input real a); endmodule", "port a of m is of type real"),
        ("module m(input missing::t a); endmodule", "Add the package's file to the sources."),
        ("module m import missing::*; (input [N:0] a); endmodule", "Add the package's file"),
        ("module m(input [`N:0] a); endmodule", "Pass the macro in defines"),
        ('`include "gone.vh"\nmodule m; endmodule', "Add its folder to include_dirs."),
        ("interface i; endinterface module m(i bus); endmodule", "port bus of m is an interface"),
        ("module m #(parameter N) (input [N:0] a); endmodule", "N of m has no default"),
        ('module m #(N = 1); if (N < 2) $error("N is too small"); endmodule', "N is too small"),
        pytest.param(
            "module m(input a, output y); assign y = a" + " ^ a" * 100_000 + "; endmodule",
            "more than 4096 operators in a row",
            id="long",
        ),
        pytest.param(
            f"module m(input a, output y); assign y = {'(' * 9999}a{')' * 9999}; endmodule",
            "too deeply nested",
            id="deep",
        ),
        ("module m; endmodule module m; endmodule", "module m is defined twice"),
    ],
)
def test_a_header_that_cannot_be_used_is_an_error_at_its_line(write, text, message):
    error = error_of(write("m.sv", "\n" + text), "m")
    assert message in error
    assert "m.sv:2" in error


def test_missing_and_unreadable_files_are_named(write):
    write("adder.v", ADDER)
    with pytest.raises(FileNotFoundError, match=r"no such file: addr.v(?s:.*)mean 'adder.v'"):
        VerilogLibrary("addr.v")
    assert "Save the file as UTF-8." in error_of(write("wide.v", ADDER.encode("utf-16")))
    assert "define no module" in error_of(write("empty.v", ""))
    two = write("two.v", "module a; endmodule module b; endmodule")
    assert "Pass top=. Choose from: a, b" in error_of(two)


def test_a_file_list_as_people_write_it(write, tmp_path, monkeypatch):
    monkeypatch.setenv("IP", str(tmp_path / "ip"))
    write("ip/inc/w.vh", "`define W (`A + `B)\n")
    top = write("ip/rtl/top.v", '`include "w.vh"\nmodule top(input [`W:0] a); leaf l(); endmodule')
    spaced = write("ip/my files/other.v", "module other; endmodule")
    leaf = write("ip/cells/leaf.vlib", "module leaf; endmodule")
    write("ip/cells/unused.vlib", "not Verilog")
    write("ip/more.f", '"my files/other.v"\n-y cells +libext+.vlib\n')
    text = """// the core
        +incdir+${IP}/inc  # headers
        +define+A=2+FAST -DB=3
        /* rtl/old.v
           is gone */
        -sv
        rtl\\top.v // again below
        $(IP)//rtl/top.v
        -F more.f
    """
    module = VerilogLibrary(
        write("ip/all.f", text.replace("\n", "\r\n").encode("utf-8-sig"))
    ).header("top")
    assert ports(module) == "input a:Bits[6]"
    assert module.foreign.sources == (str(top), str(spaced), str(leaf))
    assert dict(module.foreign.defines) == {"A": "2", "FAST": "1", "B": "3"}


def test_a_listed_path_may_start_at_the_working_folder_unless_that_is_ambiguous(write):
    path = write("rtl/adder.v", ADDER)
    listing = write("lists/all.f", "rtl/adder.v")
    assert VerilogLibrary(listing).header().foreign.sources == (str(path),)
    write("lists/rtl/adder.v", ADDER)
    assert "Write its full path." in error_of(listing)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("gone.v", "no such file"),
        ("-f all.f", "includes itself"),
        ("$HWDSL_UNSET/a.v", "HWDSL_UNSET is not set"),
        ("-pvalue+W=3", "unknown option '-pvalue+W=3'"),
        ("*.v", "Patterns are not expanded"),
        ("-y", "-y has nothing after it"),
    ],
)
def test_a_fault_in_a_file_list_names_its_line(write, line, message):
    error = error_of(write("all.f", f"// first\n{line}\n"))
    assert message in error
    assert "all.f:2" in error


@pytest.mark.parametrize(
    "options",
    [
        "-incdir inc",
        "+incdir+ inc",
        "-timescale 1ns/1ps +notimingchecks -I inc",
        "--top-module bench -Iinc",
    ],
)
def test_a_file_list_written_for_another_tool_is_read(write, options):
    write("inc/adder.vh", ADDER)
    write("top.v", '`include "adder.vh"')
    assert VerilogLibrary(write("all.f", f"{options}\ntop.v")).header().name == "adder"


def test_a_listed_path_with_a_space_and_no_quotes_is_explained(write):
    write("my rtl/adder.v", ADDER)
    assert "a path with a space needs quotes" in error_of(write("all.f", "my rtl/adder.v"))


def test_a_verilog_number_in_quotes_is_not_taken_for_its_characters(write):
    assert "Give an int" in error_of(write("adder.v", ADDER), parameters={"WIDTH": "8'd4"})


def test_parameters_in_the_place_of_the_top_are_explained(write):
    assert "parameters={...}" in error_of(write("adder.v", ADDER), {"WIDTH": 4})


def test_a_syntax_error_is_the_languages_own_source_error(tmp_path):
    (tmp_path / "broken.v").write_text("module broken (input a;\n")
    with pytest.raises(m.SourceError, match=r"broken\.v"):
        m.from_verilog([tmp_path / "broken.v"], "broken")
