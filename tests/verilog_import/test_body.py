"""Imported bodies do what Icarus does with the same Verilog, or are refused by name and line."""

import gc
import random
import subprocess

import pytest
from pyslang import ast

from hwdsl import ir
from hwdsl.ir.errors import LoopError, ToolError, UnsupportedError, WiringError
from hwdsl.sim import Simulator
from hwdsl.verilog_import import with_bodies
from hwdsl.verilog_import.header import VerilogLibrary
from tests.support.tools import need


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def header(text, parameters=None, **options):
    with open("dut.sv", "wb") as file:
        file.write(text.encode() if isinstance(text, str) else text)
    return VerilogLibrary("dut.sv", **options).header("dut", parameters)


def assert_same_as_icarus(text, changes=400):
    """Changes the clock, or else other inputs, and compares all outputs; an X there is a 0 here."""
    need("iverilog", "vvp")
    module = header(text)
    ir.verify(with_bodies(module))
    inputs = {port.name: port.width for port in module.ports if port.direction == "input"}
    outputs = {port.name: port.width for port in module.ports if port.direction == "output"}
    rng, pokes, clock = random.Random(1), [], 0
    for _ in range(changes):
        if "clk" in inputs and rng.random() < 0.5:
            pokes.append({"clk": (clock := 1 - clock)})
            continue
        # A control changes alone: changing it with its data would be a race in Verilog.
        name = rng.choice([name for name in inputs if name != "clk"])
        names = [name] if inputs[name] == 1 else [each for each in inputs if inputs[each] > 1]
        ends = {each: [0, 1, (1 << inputs[each]) - 1, 1 << inputs[each] - 1] for each in names}
        pokes.append({n: rng.choice(ends[n] + [rng.getrandbits(inputs[n])] * 6) for n in names})

    show = f'#1 $display("{" %b" * len(outputs)}", {", ".join(outputs)});'
    bench = [
        "module bench;",
        *(f"reg [{width - 1}:0] {name} = 0;" for name, width in inputs.items()),
        *(f"wire [{width - 1}:0] {name};" for name, width in outputs.items()),
        "dut dut(.*); initial begin #1;",
        *("".join(f"{n} = {inputs[n]}'d{v}; " for n, v in poke.items()) + show for poke in pokes),
        "end endmodule",
    ]
    with open("bench.sv", "w") as file:
        file.write("\n".join(bench))
    subprocess.run(["iverilog", "-g2012", "-o", "bench", "dut.sv", "bench.sv"], check=True)
    printed = subprocess.run(["vvp", "-n", "bench"], check=True, capture_output=True, text=True)
    rows = [line.split() for line in printed.stdout.splitlines() if line.startswith(" ")]

    sim, seen = Simulator(module, backend="interp"), {name: set() for name in outputs}
    for number, (poke, row) in enumerate(zip(pokes, rows, strict=True)):
        sim.poke(**poke)
        expected = {
            name: int(bits.replace("x", "0"), 2) for name, bits in zip(outputs, row, strict=True)
        }
        assert {name: sim.peek(name) for name in outputs} == expected, (number, poke)
        for name, value in expected.items():
            seen[name].add(value)
    assert [name for name, values in seen.items() if len(values) < 2] == []


BINARY = "+ - * / % & | ^ ~^ << >> <<< >>> < <= > >= == != === !== && ||".split()
UNARY = "- + ~ ! & | ^ ~& ~| ~^".split()


def test_every_operator_at_mixed_widths_and_signs():
    pairs = [("a", "b"), ("$signed(a)", "$signed(b)"), ("$signed(b)", "a")]
    pairs += [("w", "$signed({a, 1'b0})")]  # even, as Icarus gets a wide division by 1 wrong
    expressions = [f"{a} {op} {b}" for op in BINARY for a, b in pairs]
    expressions += [f"{op}{a}" for op in UNARY for a in ("a", "$signed(b)", "{a[0], b}")]
    expressions += ["a ** b", "b ** 3", "2 ** b", "{$signed(a) ** $signed(b)}", "a[0] ? w : b"]
    expressions += ["a[b]", "w[a +: 5]", "a[$signed(b) +: 3]", "a[b -: 3]", "{3{b}}", "up[b]"]
    expressions += ["b + (a === 6'bx)", "b + (a !== 6'b0z)", "$signed(w) / -7"]
    results = [(width, each) for each in expressions for width in (4, 75)]
    ports = ", ".join(f"output [{width - 1}:0] y{n}" for n, (width, _) in enumerate(results))
    body = "\n".join(f"assign y{n} = {each};" for n, (_, each) in enumerate(results))
    inputs = "input [5:0] a, input [2:0] b, input [69:0] w"
    assert_same_as_icarus(f"module dut({inputs}, {ports}); wire [2:7] up = a; {body} endmodule", 80)


def test_cases_loops_and_functions_run_as_simulated_whatever_the_synthesis_hints():
    assert_same_as_icarus(
        """module dut(input [3:0] a, b, output reg [3:0] first, held, table_, ones, part, kept);
          localparam PATTERN = 4'b1??0;
          function automatic [3:0] count(input [3:0] x);
            count = 0;
            for (int i = 0; i < 4; i++) count += x[i];
          endfunction
          initial begin held = 0; kept = 0; end
          always @* begin
            (* parallel_case *) case (1'b1)
              a[0]: first = 1; a[1]: first = 2; a[2]: first = b; default: first = 9;
            endcase
            casez (a) PATTERN: ones = count(b); 4'b?1??: ones = 'x; default: ones = 7; endcase
            case (a)
              0: table_ = 3; 1: table_ = 1; 2: table_ = 4; 3: table_ = 1; 4: table_ = 5;
              5: table_ = 9; 6: table_ = 2; 7: table_ = 6; 8: table_ = 5; default: table_ = 8;
            endcase
            part = a;
            part[b[1:0]] = b[2];
          end
          always @(a or b) (* full_case *) case (a[1:0]) 0: held = b; 1: held = ~b; endcase
          always @* case (a[3:2]) // synopsys full_case
            0: kept = b;
          endcase
        endmodule"""
    )


def test_every_kind_of_flip_flop_and_a_clock_gate():
    assert_same_as_icarus(
        """module dut(input clk, rst, set, en, input [3:0] d, output reg [3:0] plain, enabled, sync,
            async_high, async_low, falling, gated, divided, halves, open_, loaded);
          initial begin
            plain = 5; async_low = 3;
            {enabled, sync, async_high, falling, gated, divided, halves, open_, loaded} = 0;
          end
          reg half = 0, held = 0, ready = 0;
          reg [3:0] steady = 0;
          wire rst_n = !rst, gclk = clk & held;
          always @(posedge clk) begin
            ready <= 1;
            plain <= d;
            half <= !half;
            if (en) enabled <= d;
            if (rst) sync <= 9; else if (en) sync <= sync + d;
            halves[1:0] <= d[3:2];
          end
          always @(posedge clk or posedge rst)
            if (rst) async_high <= 6; else if (en) async_high <= d;
          always @(posedge clk or negedge rst_n) if (!rst_n) async_low <= 3; else async_low <= d;
          always @(negedge clk) if (ready) begin falling <= plain; halves[3:2] <= d[1:0]; end
          always @(negedge set) if (ready) steady <= d;
          always @(posedge clk or posedge set) if (set) loaded <= steady + 1; else loaded <= d;
          always @* if (!clk) held = en;
          always @* if (en) open_ = d;
          always @(posedge gclk) gated <= gated + d;
          always @(posedge half) divided <= divided + 1;
        endmodule"""
    )


def test_a_flip_flop_with_both_a_set_and_a_reset():
    assert_same_as_icarus(
        """module dut(input clk, rst, set_, en, input [3:0] d, output reg [3:0] q, r,
            output [3:0] word);
          initial begin q = 2; r = 0; end
          wire set = set_ & !rst;
          reg [3:0] words[0:3];
          initial begin words[0] = 1; words[1] = 2; words[2] = 3; words[3] = 4; end
          assign word = words[d[1:0]];
          always @(posedge clk) if (en) words[d[3:2]] <= q;
          always @(posedge clk or posedge rst) if (rst) r <= 7; else r <= d;
          always @(posedge clk or posedge rst or posedge set)
            if (rst) q <= 4'b0011; else if (set) q <= 4'b0101; else if (en) q <= d;
        endmodule"""
    )


def test_sets_and_resets_in_any_spelling_and_with_bits_that_only_some_assign():
    assert_same_as_icarus(
        """module dut(input clk, rst, set_, input [3:0] d,
            output reg [3:0] some, low, either, three, unclocked, partly, output [1:0] made);
          initial {some, low, either, three, unclocked, partly} = 0;
          // No two are active at once, as simulators miss the end of the first.
          wire [1:0] pick = d[3:2];
          reg [1:0] picked = 0;
          always @(negedge set_) picked <= pick;
          wire go = set_;
          localparam ON = 1;
          wire r = go && picked == 0, s = go && picked == 1, t = go && picked == 2;
          wire [1:0] n = ~{s, r};
          always @(posedge clk or posedge r or posedge s)
            if (r) some[2:0] <= 2; else if (s) some[1:0] <= 1; else some <= some + d;
          always_ff @(negedge n[0], negedge n[1], posedge clk) begin
            if (n[1] == 1'b0) begin low <= 12; end
            else begin if (~(n[0])) low <= 1; else if (rst) low <= d; end
          end
          always @(posedge clk or posedge r or negedge n[1])
            if (r || !n[1]) either <= 5; else either <= d;
          always @(posedge t or posedge s or posedge clk or posedge r)
            if (r == ON) three <= 1; else if (s != 0) three <= 2;
            else if (t == '1) three <= 4; else three <= d;
          always @(posedge clk or posedge r or posedge s)
            if (r) unclocked <= 3; else if (s) unclocked <= 8;
          always @(posedge clk or posedge go)
            if (go) begin if (picked[0]) partly[1:0] <= 2; end else partly <= d;
          reg [1:0] flops = 0;
          assign made = flops;
          for (genvar i = 0; i < 2; i++)
            always @(posedge clk or posedge r or posedge s)
              if (r) flops[i] <= i; else if (s) flops[i] <= !i; else flops[i] <= d[i];
        endmodule"""
    )


def test_a_set_acts_when_the_reset_that_overrode_it_ends():
    module = header(
        """module dut(input clk, r, s, output reg q);
          always @(posedge clk, posedge r, posedge s) if (r) q <= 0; else if (s) q <= 1;
        endmodule"""
    )
    sim, seen = Simulator(module, backend="interp"), []
    for r, s in (1, 0), (1, 1), (0, 1), (0, 0), (1, 1), (0, 0):
        sim.poke(r=r, s=s)
        seen.append(sim.peek("q"))
    assert seen == [0, 0, 1, 1, 0, 0]


def test_a_set_and_reset_flip_flop_changes_nothing_else(tmp_path):
    (tmp_path / "rom.hex").write_text("11 22 33\n")
    assert_same_as_icarus(
        """module dut(input clk, rst, set_, input [3:0] a, d, output reg q = 0,
            output [7:0] word, output [3:0] stored, part, output reg [3:0] total = 0);
          wire set = set_ & !rst;
          always @(posedge clk or posedge rst or posedge set)
            if (rst) q <= 0; else if (set) q <= 1; else q <= a[0];
          reg [7:0] rom[0:15];
          initial begin for (int i = 0; i < 16; i++) rom[i] = 0; $readmemh("rom.hex", rom); end
          reg [3:0] short_[0:3];
          always @(posedge clk) short_[a] <= d;
          wire [0:7] rising = {a, d};
          function [3:0] running(input [3:0] x);
            reg [3:0] last;
            begin running = x == 0 ? 0 : last; last = x; end
          endfunction
          always @(posedge clk) total <= running(d);
          assign word = rom[a], stored = short_[d], part = rising[a -: 4];
        endmodule"""
    )


def test_a_constant_function_may_miss_every_arm_of_a_unique_case():
    module = header(
        """module dut(output [3:0] y);
          function automatic int f(int x); f = 3; unique case (x) 0: f = 1; endcase endfunction
          localparam P = f(5);
          assign y = P;
        endmodule"""
    )
    assert Simulator(module, backend="interp")() == 3


def test_an_x_is_0_wherever_it_comes_from():
    assert_same_as_icarus(
        """module dut(input [3:0] a, output reg [3:0] named, undriven, output [3:0] returned);
          localparam OPEN = 4'bx;
          reg [3:0] never;
          function automatic [3:0] odd(input [3:0] x); if (x[0]) odd = x; endfunction
          always @* begin named = OPEN; if (a[1]) named = a; end
          always @* if (a[2]) undriven = never; else undriven = a;
          assign returned = odd(a);
        endmodule""",
        40,
    )


def test_nested_branches_leave_no_mux_for_when_they_are_not_taken():
    module = header(
        """module dut(input s, t, input [3:0] a, b, output reg [3:0] y);
          always @* begin y = a; if (s) begin if (t) y = b; y = y + 1; end end
        endmodule"""
    )
    assert sum(node.op is ir.Op.MUX for node in with_bodies(module).nodes) == 2


def test_a_body_is_read_again_when_a_source_an_include_or_an_image_changes(tmp_path):
    text = """module dut(output [7:0] y);
      `include "step.vh"
      localparam IMAGE = "rom.hex";
      reg [7:0] rom[0:1];
      initial $readmemh(IMAGE, rom);
      assign y = rom[0] + STEP;
    endmodule"""
    (tmp_path / "step.vh").write_text("localparam STEP = 1;")
    (tmp_path / "rom.hex").write_text("2")
    module = header(text)
    seen = [Simulator(module, backend="interp")()]
    changes = {
        "rom.hex": "10",
        "step.vh": "localparam STEP = 10;",
        "dut.sv": text.replace("+", "*1-"),
    }
    for name, changed in changes.items():
        (tmp_path / name).write_text(changed)
        seen.append(Simulator(module, backend="interp")())
    assert seen == [3, 17, 26, 6]


def test_bits_that_only_an_asynchronous_reset_assigns_keep_their_value():
    assert_same_as_icarus(
        """module dut(input clk, rst, input [3:0] d, output reg [3:0] whole, part, looped, unreset);
          initial begin whole = 1; part = 0; looped = 0; unreset = 0; end
          always @(posedge clk or posedge rst)
            if (rst) begin : clear
              whole <= 6;
              part <= 13;
            end else part[1] <= d[0];
          always @(posedge clk, posedge rst) begin : named
            integer i;
            if (rst) for (i = 0; i < 3; i = i + 1) looped[i] <= 1;
            else if (d[0]) begin looped[0] <= d[1]; unreset <= d; end
          end
        endmodule"""
    )


def test_a_default_before_the_test_of_an_asynchronous_reset_is_kept():
    assert_same_as_icarus(
        """module dut(input clk, rst, input [3:0] d, output reg pulse = 0, output reg [3:0] q = 0);
          always @(posedge clk or posedge rst) begin
            pulse <= 0;
            if (rst) begin pulse <= 0; q <= 9; end
            else if (d[0]) begin pulse <= 1; q[1] <= d[1]; end
          end
        endmodule"""
    )


def test_blocks_may_share_a_loop_variable():
    assert_same_as_icarus(
        """module dut(input clk, rst, input [3:0] a, output reg [3:0] x, y, z, output w);
          integer i;
          reg bits[0:3];
          initial {x, y} = 0;
          initial for (i = 0; i < 4; i = i + 1) bits[i] = 0;
          always @(posedge clk) if (a[0]) for (i = 0; i < 4; i = i + 1) x[i] <= a[3 - i];
          always @(posedge clk) for (i = 0; i < 4; i = i + 1) if (x[i]) bits[i] <= a[i];
          always @(posedge clk or posedge rst)
            if (rst) for (i = 0; i < 4; i = i + 1) y[i] <= i[0];
            else for (i = 0; i < 3; i = i + 1) y[i] <= y[i + 1] ^ a[i];
          always @(a) begin z = 0; if (a[1]) for (i = 0; i < 3; i = i + 1) z[i] = ~a[i]; end
          assign w = bits[a[1:0]];
        endmodule"""
    )


def test_an_index_keeps_its_own_sign_whatever_the_bounds_of_the_array():
    assert_same_as_icarus(
        """module dut(input clk, input [2:0] ra, wa, input [7:0] d, output [7:0] y, z, w);
          reg [7:0] plain[0:7], low[-2:5];
          initial for (int i = 0; i < 8; i++) begin plain[i] = i; low[i - 2] = 9 + i; end
          always @(posedge clk) begin plain[$signed(wa)] <= d; low[wa] <= d; end
          assign y = plain[ra], z = low[$signed(ra)], w = low[ra];
        endmodule"""
    )


def test_logic_that_is_sensitive_to_all_that_can_change_imports():
    assert_same_as_icarus(
        """module dut(input [3:0] a, b, output reg [3:0] parts, sum, whole, output [3:0] looked_up);
          reg [3:0] squares[0:15];
          initial for (int i = 0; i < 16; i++) squares[i] = i * i;
          reg [3:0] index;
          function [3:0] square(input [3:0] x); index = x; square = squares[index]; endfunction
          function [3:0] plus_b(input [3:0] x); plus_b = x + b; endfunction
          assign looked_up = square(a);
          always @(a[3:2] or a[0] or b[3:0]) parts = {a[3], a[0]} + b;
          always @({a, b}) begin sum = b; for (int i = 0; i < 4; i++) if (a[i]) sum++; end
          always_comb whole = plus_b(a);
        endmodule""",
        60,
    )


def test_memories_with_masks_offsets_images_and_resets(tmp_path):
    (tmp_path / "image.hex").write_text("11 22\n@4 55\n")
    assert_same_as_icarus(
        """module dut(input clk, rst, input [2:0] ra, wa, input [1:0] we, input [7:0] d,
            output [7:0] direct, offset, rom_word, cleared, down, grid_word,
            output reg [7:0] late = 0);
          reg [7:0] masked[0:7], moved[2:6], rom[0:5], flops[0:3], falling[7:0], grid[0:1][0:3];
          initial begin
            $readmemh("image.hex", rom);
            for (int i = 0; i < 8; i++) begin masked[i] = 3 * i; falling[i] = i; end
          end
          always @(posedge clk) begin
            if (we[0]) masked[wa][3:0] <= d[3:0];
            if (we[1]) masked[wa][7:4] <= d[7:4];
            if (we == 3 && d[0]) masked[ra] <= ~d;
            if (we[0]) moved[wa] <= d;
            if (we[1]) falling[wa] <= d;
            if (we[1]) grid[wa[0]][wa[2:1]] <= d;
            late <= masked[ra];
          end
          always @(posedge clk or posedge rst)
            if (rst) for (int i = 0; i < 4; i++) flops[i] <= i; else flops[wa[1:0]] <= d;
          assign direct = masked[ra], offset = moved[ra], rom_word = rom[ra];
          assign cleared = flops[ra[1:0]], down = falling[ra], grid_word = grid[ra[2]][ra[1:0]];
        endmodule"""
    )


def test_gates_supplies_and_wired_logic():
    assert_same_as_icarus(
        """module dut(input [3:0] a, output [3:0] y);
          supply1 vdd, vcc;
          supply0 [1:0] vss;
          wor either;
          assign either = a[0], either = a[1];
          nand (y[0], a[2], vdd, vcc), (y[1], a[3], either);
          assign y[3:2] = a[1:0] | vss;
        endmodule""",
        40,
    )


def test_a_word_that_feeds_its_own_other_bits_is_no_loop():
    assert_same_as_icarus(
        """module dut(input [5:0] gray, output [5:0] binary);
          assign binary = gray ^ {1'b0, binary[5:1]};
        endmodule""",
        40,
    )
    module = header("module dut(input a, output y);\nwire x = y ^ a;\nassign y = ~x;\nendmodule")
    with pytest.raises(LoopError, match=r"(?s)dut.sv:2.*dut.sv:3|dut.sv:3.*dut.sv:2"):
        with_bodies(module)


def test_a_long_else_if_chain_imports():
    arms = " else ".join(f"if (a <= {number}) y = {number * 7};" for number in range(500))
    text = f"module dut(input [8:0] a, output reg [11:0] y); always @* {arms} else y = 1; endmodule"
    module = header(text)
    assert len(with_bodies(module).nodes) < 10 * 500
    sim = Simulator(module, backend="interp")
    assert [sim(a=a) for a in (0, 499, 500)] == [0, 3493, 1]


COUNTERS = """// Zähler
module counter #(parameter STEP = 1) (input clk, output reg signed [7:0] count = 0);
  reg [7:0] log[0:3];
  always @(posedge clk) begin count <= count + STEP; log[count[1:0]] <= count; end
endmodule
module dut #(parameter STEP = 1) (input clk, output [7:0] y);
  for (genvar i = 0; i < 2; i++) begin : lane
    wire [7:0] value;
    counter #(STEP * (i + 1)) c(clk, value);
  end
  assign y = lane[1].value;
endmodule
module unused_bench; initial #5 $finish; endmodule
"""


def test_words_stay_whole_and_keep_their_names():
    module = header(COUNTERS.replace("\n", "\r\n").encode("latin-1"), {"STEP": -3})
    cells = {cell.name: cell.shape.width for cell in with_bodies(module).cells}
    assert cells == {f"lane[{i}].c.{name}": 8 for i in (0, 1) for name in ("count", "log")}
    sim = Simulator(module, backend="interp")
    sim.step(5)
    assert (sim.peek("y"), sim.peek("lane[0].c.count")) == (256 - 30, -15)


def test_no_symbol_of_slang_is_left_for_the_cycle_collector():
    module = header(
        """module dut(input [1:0] a, output reg y, output z);
          function f(input x); f = !x; endfunction
          assign z = a[1] && f(a[0]);
          always @(a) y = f(a[1]);
        endmodule"""
    )
    gc.collect()
    gc.set_debug(gc.DEBUG_SAVEALL)
    try:
        with_bodies(module)
        gc.collect()
        held = set(map(type, gc.get_referents(*gc.garbage)))
    finally:
        gc.set_debug(0)
        gc.garbage.clear()
    assert [each for each in held if issubclass(each, ast.Symbol | ast.Expression)] == []


def test_bodies_are_imported_once_and_black_boxes_stay():
    module = header(COUNTERS)
    assert with_bodies(module) is with_bodies(module)
    box = ir.Module("box", module.ports, foreign=ir.Foreign())
    assert with_bodies(box) is box


def test_prints_and_errors_in_the_verilog_reach_the_user(capsys):
    module = header(
        """module dut(input clk, input signed [3:0] d);
          always @(posedge clk) begin
            $display("%m: {%0d} %0h %s", d, d, {"o", 4'h6, ~d});
            if (d == 1) $error("one is not allowed"); else if (d == 2) $finish;
            assert (d != 3) else $fatal(1, "nor is three");
          end
        endmodule"""
    )
    sim = Simulator(module, backend="interp")
    sim(d=-2)
    assert capsys.readouterr().out == "dut: {-2} e oa\n"
    for value, message in enumerate(["one is not allowed", "finish was called", "nor is three"], 1):
        with pytest.raises(AssertionError, match=message) as raised:
            sim(d=value)
        assert f"dut.sv:{max(4, value + 2)}" in str(raised.value)


def test_a_print_that_cannot_be_imported_is_left_out_with_a_warning():
    module = header(
        'module dut(input a, output y);\ninitial $display("v1");\nassign y = a; endmodule'
    )
    with pytest.warns(UserWarning, match="this print is left out") as caught:
        with_bodies(module)
    assert [each.lineno for each in caught] == [2]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("assign y = e ? d : 1'bz;", "the tristate driver of y"),
        ("bufif1 g(y, d, e);", "the bufif1 primitive g"),
        ("localparam OFF = 'z; reg q; always @* case (e) 1: q = OFF; endcase", "driver of q"),
        ("assign y = 1'bz;", "the tristate driver of y"),
        ("tri1 w; assign y = w;", "the tri1 net w"),
        ("reg q; always @(posedge e) q <= #1 d; assign y = q;", "a delay"),
        ("assign #2 y = d;", "a delay"),
        ("wire #2 w = d; assign y = w;", "a delay"),
        ("and #3 g(y, d, e);", "a delay"),
        ("wire w; assign w = d; assign w = e; assign y = ~w;", "w: it has more than one driver"),
        (
            "reg r; always @(posedge e) r <= d; always @(posedge d) begin assert (r); r <= e; end",
            "r: it has more than one driver",
        ),
        ("reg q; always @(e) q = d; assign y = q;", "reads d and is not sensitive to it"),
        ("reg q; wire [1:0] w = {d, e}; always @(w[0]) q = w[1];", "reads w and is not sensitive"),
        ("reg q; always @(d | e) q = d ^ e;", "reads d and is not sensitive"),
        ("reg p, q; always @(d) begin p <= d; q <= p; end", "reads p and is not sensitive"),
        ("reg q; always @(d) q = dut.e;", "reads e and is not sensitive"),
        ("function f(input x); f = x ^ e; endfunction assign y = f(d);", "reads e and is not"),
        ("function f(input x); f = x ^ e; endfunction reg q; always @* q = f(d);", "reads e and"),
        ("reg p, q; always @* begin q = p; p = d; end", "reads p before it assigns it"),
        ("reg p, q; always @(posedge e) q <= d && p++;", "that changes a variable"),
        (
            "reg p, q; function f(input x); begin p = !p; f = x; end endfunction "
            "always @(posedge e) q <= d ? f(p) : 0;",
            "that changes a variable",
        ),
        (
            "reg p, q; always @(posedge e, posedge d) begin q <= p; p = !p; "
            "if (d) q <= 0; else; end",
            "between a default and the test",
        ),
        ('reg g[0:1][0:1]; initial $readmemh("g.hex", g);', "several dimensions"),
        (
            "s u(.y(y)); endmodule `unconnected_drive pull1 "
            "module s(input a, output y); assign y = a;",
            "pulls its open inputs high",
        ),
        ("vendor_cell u(y, d);", "u: its module, vendor_cell, is not among the sources"),
        ("stub u(y); endmodule module stub(output y);", "stub: it has outputs and no body"),
        ("reg q; always @(posedge e) q <= $random; assign y = q;", "$random"),
        (
            "reg q; task clear; q <= 0; endtask assign y = q;"
            "always @(posedge e or posedge d) if (d) clear; else q <= 1;",
            "a call of clear in an asynchronous reset",
        ),
        (
            "reg q, c; task set; q <= 1; endtask always @(posedge c, posedge e, posedge d) "
            "if (d) q <= 0; else if (e) set; else q <= 1;",
            "a call of set in an asynchronous reset",
        ),
        (
            "reg q, c; always @(posedge c, negedge e, posedge d) "
            "if (d) q <= 0; else if (e) q <= 1; else q <= 0;",
            "an if-else chain on its one-bit sets and resets",
        ),
        (
            "reg q; reg [1:0] v; always @(posedge v, posedge e, posedge d) "
            "if (v) q <= 0; else if (e) q <= 1; else q <= 0;",
            "one-bit sets and resets",
        ),
        (
            "reg q, c; always @(posedge c, negedge e, posedge d) "
            "if (d) q <= 0; else if (~e == 1) q <= 1; else q <= 0;",
            "one-bit sets and resets",
        ),
        ("reg q; always @(posedge e) assert (d) q <= 1;", "changes a variable when it passes"),
        ("wire open; assign y = open === 1'bz;", "an undriven net is X or Z"),
        ('always @(posedge e) assert (d) $error("no else");', "stops the run"),
        ("reg p; always @(posedge e) unique case (p++) 0:; 1:; endcase", "changes a variable"),
        ("reg p; always @(posedge e) unique if (d); else if (p++);", "changes a variable"),
        (
            "p c(d); endmodule program p(input d); initial assert (d); endprogram module m;",
            "a program",
        ),
        ("assign y = {d, e} == 2'b1x;", "an X or Z in a comparison"),
        ("localparam P = 1'bx; assign y = {d, e} < {1'b1, P};", "an X or Z in a comparison"),
        ("reg q; always @* if (!1'bx && d) q = 1; else q = 0;", "or a condition"),
        ("final assert (d);", "a check in a final block"),
        ('final if (d) $error("left over");', "a check in a final block"),
        ("assign y = undeclared + 1;", "undeclared"),
    ],
)
def test_what_cannot_be_imported_is_refused_by_name_and_line(line, message):
    module = header(f"module dut(input d, e, output y);\n{line}\nendmodule")
    with pytest.raises(UnsupportedError) as raised:
        with_bodies(module)
    for part in (message, "dut.sv:2", 'backend="icarus"'):
        assert part in str(raised.value)


def test_a_missing_memory_image_is_named():
    text = """module dut(input a, output y); reg rom[0:1]; assign y = rom[a];
        initial $readmemh("gone.hex", rom); endmodule"""
    with pytest.raises(FileNotFoundError, match=r"(?s)gone.hex.*dut.sv:2"):
        with_bodies(header(text))


def test_an_inout_port_is_refused():
    with pytest.raises(UnsupportedError, match="the inout port pad"):
        with_bodies(header("module dut(inout pad); endmodule"))


def test_defining_synthesis_leaves_out_simulation_code():
    text = """module dut(input a, output y);
      assign y = !a;
      // synthesis translate_off
      initial #5 $dumpvars;
      // synthesis translate_on
      `ifndef SYNTHESIS
      always #1 $display($time);
      `endif
    endmodule"""
    with pytest.raises(UnsupportedError, match="SYNTHESIS"):
        with_bodies(header(text))
    assert Simulator(header(text, defines={"SYNTHESIS": 1}), backend="interp")(a=0) == 1


def test_a_file_whose_ports_changed_after_it_was_declared_is_an_error():
    module = header("module dut(input a, output y); assign y = a; endmodule")
    header("module dut(input [1:0] a, output y); assign y = a; endmodule")
    with pytest.raises(WiringError, match="port a of dut is not as it was"):
        with_bodies(module)


def test_without_pyosys_the_error_says_how_to_install_it(monkeypatch):
    monkeypatch.setattr("importlib.util.find_spec", lambda name: None)
    with pytest.raises(ToolError, match="pip install"):
        with_bodies(header(COUNTERS))
