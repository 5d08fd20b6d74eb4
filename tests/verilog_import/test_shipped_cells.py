"""What vendors' cells are written with: tables, delays, properties, power pins and odd ports."""

import random
import subprocess
from pathlib import Path

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.verilog_import import with_bodies
from tests.support.tools import need
from tests.verilog_import.test_body import assert_same_as_icarus


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def cell(text, name="dut.sv", **options):
    Path(name).write_text(text)
    return m.from_verilog(name, "dut", **options)


TABLES = """
primitive pick(y, a, b, s); output y; input a, b, s;
  table 0 ? 0 : 0; 1 ? 0 : 1; ? 0 1 : 0; ? 1 1 : 1; endtable
endprimitive
primitive hold(q, d, g); output q; reg q; input d, g;
  table (?0) 1 : ? : 0; (?1) 1 : ? : 1; 0 (?1) : ? : 0; 1 (?1) : ? : 1;
        * 0 : ? : -; ? (?0) : ? : -; endtable
endprimitive
primitive flop(q, d, c, r, n); output q; reg q; input d, c, r, n;
  table * b 0 ? : ? : -; ? (?0) 0 ? : ? : -; ? b (?0) ? : ? : -; ? ? 1 ? : ? : 0;
        0 r 0 ? : ? : 0; 1 r 0 ? : ? : 1; ? ? ? * : ? : x; endtable
endprimitive
primitive toggle(q, c, t); output q; reg q; input c, t; initial q = 1;
  table (10) 1 : 0 : 1; (10) 1 : 1 : 0; (10) 0 : ? : -; (?1) ? : ? : -; (x0) ? : ? : -;
        ? * : ? : -; endtable
endprimitive
"""


def test_tables_resets_and_first_values_act_as_on_icarus():
    Path("image.hex").write_text("// words\n11 22\n@3 4_4")
    assert_same_as_icarus(
        TABLES
        + """
        module dut(input clk, r, a, b, input [7:0] d, output y, l, q, t, output reg [7:0] u, v, w);
          reg notifier;
          pick (y, a, b, r);
          hold named(l, a, b);
          flop (q, a, clk, r, notifier);
          toggle (t, clk, b);
          specify (a => y) = 1; $setup(a, posedge clk, 1); endspecify
          reg [7:0] image [0:3], words [0:3], ones [0:3];
          integer i, n = 3;
          initial begin
            $readmemh("image.hex", image);
            image[2] = 5;
            for (i = 0; i < 4; i = i + 1) words[i] = image[3 - i] + 1;
            if ($value$plusargs("n=%d", n)) n = 4;
          end
          initial for (int k = 0; k < 4; k++) ones[k] <= k;
          initial u <= 9;
          always @(posedge clk) u <= words[d[1:0]] + ones[d[3:2]] + n;
          initial {v, w} = 0;
          always @(posedge clk or negedge r) if (r == 1'b1) v <= v + d; else v <= 0;
          always @(posedge clk or posedge r) begin w <= w + d; if (r) w <= 7; end
        endmodule"""
    )


def test_delays_are_dropped_as_synthesis_drops_them():
    text = """module dut(input clk, input [7:0] d, output reg [7:0] y, z, output [7:0] n, output g);
      reg [7:0] r; wire #1 [7:0] w = ~d; assign #(1, 2) n = w; wire late;
      not #1 (g, late);
      specify $setuphold(posedge clk, d[0], 1, 1, , , , , late); endspecify
      always @(posedge clk) begin r = d; #1 y = r + 1; end
      always @(posedge clk) z <= y;
    endmodule""".replace("#1 [7:0]", "[7:0] #1")
    sim = m.Simulator(cell(text, defines={"SYNTHESIS": 1}), backend="interp")
    for d in (4, 9):
        sim.poke(d=d)
        sim.step()
    assert [sim.peek(name) for name in "yzng"] == [10, 5, 246, 0]


@pytest.mark.parametrize(
    "body, message",
    [
        ("always @(posedge clk) #1 q = d;", "a delay that decides what is read"),
        ("reg r; always @(posedge clk) begin r <= d; #1; q = r; end", "a delay that decides"),
        ("reg r; initial begin r <= 1; q = r; end", "an initial <= of r"),
        ("wire w; both (w, clk, d); always @* q = w;", "no gate, latch or flip-flop"),
    ],
)
def test_what_cannot_be_kept_is_refused_without_advice_that_was_taken(body, message):
    text = f"""primitive both(q, a, b); output q; reg q; input a, b;
      table r ? : ? : 1; ? r : ? : 0; f ? : ? : -; ? f : ? : -; endtable endprimitive
      module dut(input clk, d, output reg q); {body} endmodule"""
    with pytest.raises(m.UnsupportedError, match=message) as caught:
        m.Simulator(cell(text, defines={"SYNTHESIS": 1}), backend="interp")
    assert "dut.sv:3" in str(caught.value)
    assert "pass defines" not in str(caught.value)


def test_properties_fail_in_the_cycles_that_a_model_says():
    circuit = cell(
        """module dut(input clk, off, a, b, c, d, e);
          now: assert property (@(posedge clk) disable iff (off) (a |-> b)) else $error("now");
          if (1) assert property (@(posedge clk) disable iff (off) c |=> d && !$isunknown(d))
            else $error("next");
          cover property (@(posedge clk) a ##2 b);
          always @(posedge clk) if (e) label: $error("labelled");
        endmodule"""
    )
    rng, seen = random.Random(1), set()
    for _ in range(40):
        sim, pending, expected = m.Simulator(circuit, backend="interp"), False, None
        while not expected:
            off, a, b, c, d = (rng.random() < odds for odds in (0.3, 0.3, 0.7, 0.5, 0.7))
            failing = {"now": a and not b and not off, "next": pending and not d and not off}
            e = not any(failing.values()) and rng.random() < 0.03
            expected = "|".join(
                name for name, fails in (failing | {"labelled": e}).items() if fails
            )
            pending = c and not off
            sim.poke(off=off, a=a, b=b, c=c, d=d, e=e)
            if not expected:
                sim.step()
        with pytest.raises(m.sim.SimulationFailure, match=f": ({expected})"):
            sim.step()
        seen.add(expected)
    assert seen >= {"now", "next", "labelled"}


@pytest.mark.parametrize("backend", ["jit", "verilator"])
def test_arrays_and_interfaces_become_plain_ports(backend):
    need("verilator")
    circuit = cell(
        """interface link(input clk); logic [7:0] ask, answer;
          modport server(input clk, ask, output answer); endinterface
        module dut #(K = 1) (link.server bus, input [7:0] a [2:1], output logic [7:0] y [2]);
          int n; initial if ($value$plusargs("n=%d", n)) $finish;
          always_ff @(posedge bus.clk) bus.answer <= bus.ask + K;
          assign y[0] = a[2] - a[1], y[1] = a[1];
        endmodule""",
        parameters={"K": 3},
        type_map={"bus_clk": m.Clock},
    )
    sim = m.Simulator(circuit, backend=backend)
    sim.poke(bus_ask=5, a_1=2, a_2=9)
    sim.step()
    assert [sim.peek(name) for name in ("bus_answer", "y_0", "y_1")] == [8, 7, 2]


GATE = """module inner(inout vdd, input a, output y); assign y = a & vdd; endmodule
module dut(inout vdd, vnb, input I, E, TE, output O);
  reg on = 0; always @* if (!I) on = E | TE;
  inner powered(vdd, I & on, O);
endmodule"""


def test_a_power_pin_is_tied_or_left_open():
    need("iverilog")
    Path("gate.v").write_text(GATE)
    rules = [
        m.externalize.Rule(m.ClockGate, "dut", source="gate.v", tie=tie)
        for tie in ({"vdd": 1}, {"vdd": 0}, {})
    ]
    verdicts = [m.externalize.check(rule, m.ClockGate()).status for rule in rules]
    assert verdicts == ["proved", "different", "different"]
    m.compile("top", m.ClockGate(), externalize=rules[0], file_list=True)
    assert ".vnb()" in Path("top.v").read_text()
    subprocess.run(["iverilog", "-f", "top.f"], check=True)
    with pytest.raises(m.WiringError, match="only Verilog output can tie"):
        m.compile("top", m.ClockGate(), "mlir", externalize=rules[0])


def test_an_inout_that_the_module_drives_is_no_power_pin():
    text = "module dut(inout p, input a, output y); assign p = a, y = p; endmodule"
    with pytest.raises(m.UnsupportedError, match="the inout port p, which the module drives"):
        m.Simulator(cell(text, power={"p": 1}))


@pytest.mark.parametrize("backend", ["jit", "icarus"])
def test_old_names_libraries_and_quoted_macros_go_from_list_to_list(backend):
    need("iverilog", "verilator")
    Path("dut.v").write_text(
        "module dut(input [7:0] a, output [15:0] y); wire [7:0] b; part p(a, b);\n"
        "assign y = `TEXT + (`SUM) * b; endmodule"
    )
    Path("lib.v").write_text(
        "module dut(input [7:0] a, output [15:0] y); assign y = 0; endmodule\n"
        "module part(input [7:0] a, output [7:0] b); wire [7:0] byte = a; assign b = byte;\n"
        "endmodule"
    )
    Path("in.f").write_text('+incdir+later -v lib.v dut.v +define+TEXT=\\"a\\ \\" -DSUM="1 + 2"')
    circuit = m.from_verilog("in.f", "dut")
    assert m.Simulator(circuit, backend=backend)(a=5) == int.from_bytes(b"a ") + 15

    class Top(m.Circuit):
        io = m.IO(a=m.In(m.Bits[8]), y=m.Out(m.Bits[16]))
        io.y @= circuit()(io.a)

    m.compile("out/top", Top, file_list=True)
    assert (
        Path("out/top.f").read_text() == "out/top.defines.vh\n-v out/top.lib0.v\ndut.v\nout/top.v\n"
    )
    subprocess.run(["iverilog", "-f", "out/top.f"], check=True)
    lint = "verilator --lint-only -Wno-fatal +1364-2005ext+v -f out/top.f"
    subprocess.run(lint.split(), check=True, capture_output=True)
    assert m.Simulator(m.from_verilog("out/top.f", "Top"))(a=1) == int.from_bytes(b"a ") + 3


def test_a_ram_with_a_back_door_for_c_is_still_a_memory():
    circuit = cell(
        """module dut(input clk, input [3:0] a, input [7:0] d, output logic [7:0] q);
          logic [7:0] mem[16];
          export "DPI-C" task load;
          task load(input string file); $readmemh(file, mem); endtask
          always @(posedge clk) begin mem[a] <= d; q <= mem[a]; end
        endmodule"""
    )
    assert [each.name for each in with_bodies(ir.module_of(circuit)).cells_of(ir.Memory)] == ["mem"]


@pytest.mark.parametrize(("vdd", "status"), [(1, "proved"), (0, "different")])
def test_a_clock_gate_on_a_power_aware_table_is_proved_only_with_power(vdd, status):
    Path("gate.v").write_text(
        """primitive lat(q, d, g, notifier, vdd); output q; input d, g, notifier, vdd; reg q;
          table (?0) 1 ? 1 : ? : 0; (?1) 1 ? 1 : ? : 1; 0 (01) ? 1 : ? : 0; 1 (01) ? 1 : ? : 1;
                * 0 ? 1 : ? : -; ? (?0) ? 1 : ? : -; ? ? ? * : ? : x; endtable
        endprimitive
        module core(output O, input I, E, vdd); wire on, low; reg notifier;
          not (low, I); lat #1 (on, E, low, notifier, vdd); and (O, on, I);
        endmodule
        module gate(output O, input I, E, inout vdd); core base(O, I, E, vdd); endmodule"""
    )
    settings = {"source": "gate.v", "tie": {"vdd": vdd}, "defines": {"SYNTHESIS": 1}}
    rule = m.externalize.Rule(m.ClockGate, "gate", **settings)
    assert m.externalize.check(rule, m.ClockGate()).status == status
