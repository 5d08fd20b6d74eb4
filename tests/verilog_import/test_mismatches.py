"""Races and static variables are refused, and their harmless neighbours import."""

from contextlib import nullcontext

import pytest

import hwdsl as m
from hwdsl.verilog_import.slang.audit import audit
from hwdsl.verilog_import.slang.races import check_races
from hwdsl.verilog_import.slang.unit import Unit

EDGE = "always @(posedge clk)"
CALL = "assign y = f(a);"


def audited(body):
    ports = "input clk, input [3:0] a, output logic [3:0] y"
    text = f"module dut({ports}); logic [3:0] r, w; {body} endmodule"
    (circuit,) = m.externalize.define_from_verilog(text, target_modules=["dut"])
    unit = Unit(m.ir.module_of(circuit).foreign)
    compilation = unit.elaborate("dut", ())
    for check in (audit, check_races):
        check(unit, compilation.getRoot().topInstances[0])


def function(body, rest=CALL):
    return f"function [3:0] f(input [3:0] v); {body} endfunction {rest}"


@pytest.mark.parametrize(
    "body",
    [
        f"{EDGE} r = a; {EDGE} y = r;",
        f"{EDGE} r++; {EDGE} y <= r;",
        f"{EDGE} r[0] = a[0]; {EDGE} r[1] = r[0];",
        f"{EDGE} r = a; assign w = ~r; {EDGE} y <= w;",
        f"{EDGE} r = a; always_comb w = ~r; {EDGE} y <= w;",
        f"{EDGE} r = a; not g(w[0], r[0]); {EDGE} y <= w;",
        f"assign w = ~r; {EDGE} begin r = a; y <= w; end",
        f"task t; r = a; endtask {EDGE} t; {EDGE} y <= r;",
        f"s u(clk, a, r); {EDGE} y <= r; endmodule "
        f"module s(input clk, input [3:0] a, output reg [3:0] r); {EDGE} r = a;",
        f"s u(clk, r, y); {EDGE} r = a; endmodule "
        f"module s(input clk, input [3:0] a, output reg [3:0] y); {EDGE} y <= a;",
    ],
)
def test_a_race_is_refused(body):
    with pytest.raises(m.UnsupportedError, match="assignment of r that races"):
        audited(body)


@pytest.mark.parametrize(
    "body",
    [
        function("reg [3:0] last; if (v[0]) last = v; f = last;", f"{EDGE} y <= f(1) + f(a);"),
        function("if (v[0]) f = v;", f"{EDGE} for (int i = 0; i < 2; i++) y[i] <= f(a + i);"),
        function("int n = 0; for (int i = 0; i < 4; i++) n += v[i]; return n;"),
        function("int n = 0; n++; return n;", f"{EDGE} y <= f(a);"),
        function("case (v[1:0]) 0: f = 1; 1, 2: f = 2; endcase"),
        function("if (v[0]) return 1;"),
        function("f[v[1:0]] = 1;"),
        function("for (int i = 0; i < 4; i++) if (v[i]) f = i;"),
        "task t(input v, output o); if (v) o = 1; endtask always @* t(a[0], y[0]);",
        "assign y = p::f(a); endmodule package p; "
        + function("f = g(v);", "function g(input v); if (v) g = 1; endfunction")
        + " endpackage module m;",
    ],
)
def test_a_static_variable_that_outlives_its_call_is_refused(body):
    with pytest.raises(m.UnsupportedError, match="may keep a value between calls"):
        audited(body)


@pytest.mark.parametrize(
    "body",
    [
        f"{EDGE} begin r = a; r++; y <= r; end",
        f"{EDGE} r = a; always @(negedge clk) y <= r;",
        f"{EDGE} r[0] = ~r[0]; always @(posedge r[0]) y <= a;",
        f"{EDGE} r[0] = a[0]; assign r[1] = a[1]; {EDGE} y <= r[1];",
        f"assign w = r + 1; {EDGE} if (a[0]) r = 0; else r = w;",
        function("integer i; f = 0; for (i = 0; i < 4; i = i + 1) f += v[i];"),
        function("integer i; f[3] = v[3]; for (i = 2; i >= 0; i--) f[i] = f[i + 1] ^ v[i];"),
        function("f[1:0] = v[3:2]; f[3:2] = f[1:0];"),
        function("case (v[1:0]) 0: f = 1; 1, 2: f = 2; 3: f = v; endcase"),
        function("casez (v) 4'b1???: f = 1; 4'b0???: f = 2; endcase"),
        function("unique case (v) 1: f = 1; 2: f = 2; endcase"),
        function("if (v[0]) return 1; v = v + 1; return v;"),
        function("if (1) f = v;"),
        function("int k = 3; f = v + k;"),
        function("int n = 0; n += v; f = n;", "localparam P = f(2); assign y = P;"),
        "function automatic f(input v); int n = 0; n += v; return n; endfunction " + CALL,
        "assign y = a ==? 4'b1xx0 ? a : 'x;",
    ],
)
def test_what_no_simulator_runs_otherwise_is_accepted(body):
    audited(body)


@pytest.mark.parametrize(
    ("body", "races"),
    [
        (f"reg r; {EDGE} r = I; assign O = r;", True),
        (f"reg r[0:1]; {EDGE} r[I] = 1; assign O = r[!I];", True),
        ("reg r = 0; always @(negedge clk) r = I; assign O = r;", False),
        (f"reg r, q = 0; {EDGE} begin r = I; q <= r; end assign O = q;", False),
    ],
)
def test_a_race_with_a_register_outside(body, races):
    text = f"module cell_(input clk, I, output O); {body} endmodule"
    (cell,) = m.externalize.define_from_verilog(text)

    class Top(m.Circuit):
        io = m.IO(I=m.In(m.Bit), O=m.Out(m.Bit)) + m.ClockIO()
        io.O @= m.Register(m.Bit)()(cell(name="u")(io.I))

    m.Simulator(cell, "interp")
    for use in (lambda: m.Simulator(Top, "interp"), lambda: m.verify.equivalent(Top, Top)):
        with (
            pytest.raises(m.UnsupportedError, match=r"u\.r that races") if races else nullcontext()
        ):
            use()


def test_a_swapped_cell_s_outputs_count_as_read(tmp_path):
    source = tmp_path / "f.v"
    source.write_text(f"module f(input clk, I, output reg O = 0); {EDGE} O = I; endmodule")
    rule = m.externalize.Rule(m.Register, "f", source=source, ports={"CLK": "clk"})
    with pytest.raises(m.UnsupportedError, match="O that races"):
        m.externalize.check(rule, m.Register(m.Bit))
