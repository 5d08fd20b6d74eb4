"""A proof holds whatever foreign Verilog leaves open: X, and state with no initial value."""

import itertools
import random
import re

import pytest

import hwdsl as m
from hwdsl.ir.errors import UnsupportedError
from hwdsl.verify import equivalent, prove
from hwdsl.verify.formal import context, recorder
from hwdsl.verilog_import.header import VerilogLibrary


def dut(body):
    ports = "input clk, e, input [2:0] a, input [3:0] d, output [3:0] y"
    ticking = "reg z; always @(posedge clk) z <= e;"
    return VerilogLibrary([], text=f"module dut({ports});\n{body}\n{ticking} endmodule").header(
        "dut"
    )


ZERO = dut("assign y = 0;")
Q = "reg [3:0] q; assign y = q;"
FILLED = "reg [3:0] v[0:{}]; initial for (int i = 0; i < {}; i++) v[i] = 0;"
WRITTEN = FILLED + "always @(posedge clk) v[d] <= 0;"


@pytest.fixture(autouse=True)
def solver_alone(monkeypatch):
    monkeypatch.setattr(context.ProofContext, "simulate", lambda self: None)


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("assign y = e ? 0 : 'x;", "an X at <Verilog text>:2"),
        ("wire [3:0] open; assign y = open;", "an X"),
        ("wire [4:0] v = 0; assign y = v[a];", "an X"),
        ("wire [4:0] v = 0; assign y = v[a[1:0] +: 3];", "an X"),
        ("assign y = 4'd0 / d;", "an X"),
        ("function automatic f(input x); if (x) f = 0; endfunction assign y = f(e);", "an X"),
        (WRITTEN.format(4, 5) + "assign y = v[a];", "an X"),
        (WRITTEN.format(7, 7) + "assign y = v[a];", "a.v[7] starts at"),
        (WRITTEN.format(127, 127) + "assign y = v[{a, d}];", "a.v[127] starts at"),
        (Q + "always @(posedge clk) q <= 0;", "a.q starts at"),
        (Q + "initial q = 4'b00x0; always @(posedge clk) q <= 0;", "a.q starts at"),
        (Q + "always_latch if (e) q = 0;", "a.q starts at"),
        (Q + "always_latch if (!e) q = 0;", "the input e starts at 1"),
        (Q + "always @(posedge clk, negedge e) if (!e) q <= 0; else q <= 0;", "the input e starts"),
        (
            Q + "always @(posedge clk, negedge e, negedge a[0]) "
            "if (!e) q <= 0; else if (!a[0]) q <= d & 0; else q <= 0;",
            "the input e starts at 1",
        ),
        (
            Q + "initial q = 0; always @(posedge clk, posedge e) if (e) q <= 'x; else q <= 0;",
            "an X",
        ),
    ],
)
def test_what_is_unknown_is_not_taken_for_0(body, cause, tmp_path):
    verdict = equivalent(dut(body), ZERO)
    assert verdict.status == "different"
    found = verdict.counterexample
    assert any(each.startswith(cause) for each in found.unknowns), found.unknowns
    assert f"where {cause}" in str(verdict)
    found.write_vcd(tmp_path / "run.vcd")
    assert f"b{found.values[0]:b} " in (tmp_path / "run.vcd").read_text()
    with pytest.raises(UnsupportedError, match="takes what is unknown for 0"):
        found.replay(m.Simulator(ZERO, "interp"))


@pytest.mark.parametrize(
    "body",
    [
        "wire [3:0] v = e ? 0 : 'x; assign y = v & {4{e}};",
        "wire [4:0] v = 0; assign y = a < 5 ? v[a] : 0;",
        WRITTEN.format(7, 7) + "assign y = a == 7 ? 0 : v[a];",
        "reg [3:0] q; reg set = 0; always @(posedge clk) {q, set} <= 1; assign y = set ? q : 0;",
        "reg [3:0] q = 4'b00x0; always @(posedge clk) q <= q; assign y = q & 13;",
        "reg [3:0] q; always @(posedge clk) q <= d; wire [3:0] same = q; assign y = q ^ same;",
    ],
)
def test_what_is_unknown_and_never_shows_is_no_fault(body):
    assert equivalent(dut(body), ZERO).status == "proved"


def test_an_x_is_another_value_in_each_cycle_and_each_instance():
    body = "wire [3:0] x = d / a; reg [3:0] last = 0; reg was = 0;"
    body += "always @(posedge clk) {last, was} <= {x, !a}; assign y = was && !a ? x ^ last : 0;"
    assert equivalent(dut(body), ZERO).counterexample.cycle == 1
    for same in dut("assign y = 'x;"), dut(Q + "always @(posedge clk) q <= d;"):
        assert equivalent(same, same).status == "different"


def test_a_failure_that_needs_no_unknown_is_preferred_and_replays():
    design = dut("assign y = d == 9 ? 3 : 'x;")
    found = equivalent(design, ZERO).counterexample
    sim = m.Simulator(design, "interp")
    found.replay(sim)
    assert (found.unknowns, sim.peek("y")) == ([], 3)


@pytest.mark.parametrize(
    ("statement", "broken_by"),
    [
        ("unique case (a) 0, 1, 2: q = 1; 3, 4, 5, 6: q = 2; endcase", 7),
        ("unique casez (a) 3'b1?1: q = 1; 3'b11?: q = 2; default: q = 3; endcase", 7),
        ("unique case (a) inside [0:3]: q = 1; [3:7]: q = 2; endcase", 3),
        ("unique0 case (a) 0: q = 1; 1: q = 2; endcase", None),
        ("priority case (1'b1) a[0]: q = 1; a[1]: q = 2; a[2]: q = 3; endcase", 0),
        ("unique if (a < 3) q = 1; else if (a > 1) q = 2;", 2),
        ("priority if (a < 3) q = 1; else if (a > 1) q = 2;", None),
        ("if (a) unique if (a[0]) q = 1; else if (a > 2 && !a[0]) q = 2;", 2),
        (
            "if (e) q = 1; else b: unique case (a) 0: unique if (!a) q = 2; default:; endcase",
            None,
        ),
    ],
)
def test_unique_and_priority_are_goals_that_do_not_stop_a_simulation(statement, broken_by):
    design = dut(f"{Q} always_comb begin q = 0; {statement} end")
    verdict = prove(design)
    if broken_by is None:
        assert verdict.status == "proved"
    else:
        assert verdict.counterexample.inputs[-1]["a"] == broken_by
        assert "unique or priority" in verdict.reason
    plain = dut(f"{Q} always_comb begin q = 0; {re.sub('unique0?|priority', '', statement)} end")
    assert m.verify.compare(design, plain, cycles=50, backends=("interp", "interp"))


def checked(text):
    class Checked(m.Circuit):
        io = m.IO(x=m.In(m.UInt[4])) + m.ClockIO()
        m.inline_verilog(text, x=io.x)

    return Checked


@pytest.mark.parametrize(
    ("text", "status"),
    [
        ("always @(posedge {io.CLK}) assert ({x} != 9);", "different"),
        ("always @(posedge {io.CLK}) assert ({x} < 16);", "proved"),
        ("reg bad; always @(posedge {io.CLK}) begin bad <= 0; assert (!bad); end", "different"),
    ],
)
def test_the_assertions_of_inline_verilog_are_goals(text, status):
    assert prove(checked(text), always=lambda x: x <= 15).status == status


def test_inline_verilog_that_cannot_be_imported_is_refused():
    design = checked("assert property (@(posedge {io.CLK}) {x} == 1 |-> ##2 {x} == 2);")
    with pytest.raises(UnsupportedError, match="inline Verilog of Checked"):
        prove(design, always=lambda x: x <= 15)


def random_case(rng):
    """A module with unset state and an X, and the values that a search in Python finds for y."""

    def word(depth=2):  # the same text in Verilog and in Python
        if not depth or rng.random() < 0.3:
            return rng.choice(["p", "p", "q", "q", "d", "x", "0", "1", "2", "v[p & 1]", "v[q & 1]"])
        return f"(({word(depth - 1)} {rng.choice('&&&|^+')} {word(depth - 1)}) & 3)"

    p, q, data, address, y = word(), word(), word(), word(0), word()
    firsts = [rng.choice(["xx", "x1", "00", "10"]) for _ in range(4)]
    p0, q0, v0, v1 = (f"2'b{each}" for each in firsts)
    text = f"""module dut(input clk, r, input [1:0] d, output [1:0] y);
      wire [1:0] x = d & 2'b0x;
      reg [1:0] p = {p0}, q = {q0}, v[0:1];
      initial begin v[0] = {v0}; v[1] = {v1}; end
      always @(posedge clk) begin p <= r ? 0 : {p}; q <= {q}; v[{address} & 1] <= {data}; end
      assign y = {y};
    endmodule"""

    def after(states, resets):
        for (p_, q_, *v), r, d, x in itertools.product(states, resets, range(4), range(2)):
            known = {"p": p_, "q": q_, "v": list(v), "d": d, "x": d & x}
            v[eval(address, known) & 1] = eval(data, known)
            yield (0 if r else eval(p, known), eval(q, known), *v), eval(y, known)

    options = {"xx": range(4), "x1": (1, 3), "00": (0,), "10": (2,)}
    new = {state for state, _ in after(itertools.product(*map(options.get, firsts)), [1])}
    seen, values = set(), set()
    while new:
        seen |= new
        steps = list(after(new, [0, 1]))
        values |= {value for _, value in steps}
        new = {state for state, _ in steps} - seen
    return m.externalize.define_from_verilog(text, type_map={"r": m.Reset})[0], values


def test_verdicts_agree_with_a_search_from_every_first_state(monkeypatch):
    statuses = []
    for seed in range(12):
        monkeypatch.setattr(recorder, "_MOST_SEPARATE_WORDS", seed % 2 * 64)
        design, values = random_case(random.Random(seed))
        for value in range(4):
            verdict = prove(design, 4, always=lambda y: y != value, reset_cycles=1)  # noqa: B023
            statuses.append(verdict.status)
            assert verdict.status not in ("proved" if value in values else "different", "unknown")
    assert min(statuses.count("proved"), statuses.count("different")) > 5
