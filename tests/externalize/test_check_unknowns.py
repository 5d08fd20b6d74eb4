"""`check` takes a cell as it powers up, and its assertions as goals."""

from pathlib import Path

import pytest

import hwdsl as m
from hwdsl.externalize import Rule, apply, check

Word = m.UInt[8]
CELL = """module queue(input CLK, RESET, wr_en, rd_en, input [7:0] I,
    output full, empty, almost_full, output [7:0] O);
  reg [7:0] words[0:DEPTH-1];
  reg [$clog2(DEPTH)-1:0] head, tail;
  reg [$clog2(DEPTH):0] used;
  wire writes = wr_en && !full, reads = rd_en && !empty;
  assign empty = used == 0, full = used == DEPTH, almost_full = used >= 1, O = words[head];
  always @(posedge CLK) if (writes) words[tail] <= I;
  always @(posedge CLK)
    if (RESET) begin head <= 0; tail <= 0; used <= 0; end
    else begin head <= head + reads; tail <= tail + writes; used <= used + writes - reads; end
endmodule"""
FIFO = m.FIFO(Word, 2, almost_full=1)


def queue(old="", new="", depth=2, name="queue.sv", **settings):
    Path(name).write_text(CELL.replace(old, new).replace("DEPTH", str(depth)))
    return Rule(m.FIFO, "queue", source=name, **settings)


def asserting(text):
    return queue("endmodule", f"always @(posedge CLK) {text} endmodule")


@pytest.mark.parametrize(("depth", "mode"), [(2, "cycle"), (2, "stream"), (1024, "cycle")])
def test_a_cell_with_no_initial_values_that_is_right_once_reset(depth, mode):
    fifo = m.FIFO(Word, depth, almost_full=1)
    assert check(queue(depth=depth), fifo, mode).status == "proved"


@pytest.mark.parametrize("mode", ["cycle", "stream"])
@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("head <= 0; tail <= 0;", "head <= tail ^ tail;"),
        ("O = words[head];", "O = words[head] | 8'bx0;"),
        (
            "assign empty = used == 0",
            "reg b; always @(posedge CLK) b <= b; assign empty = b | !used",
        ),
        (
            "assign empty = used == 0",
            "reg b; always @(posedge CLK) if (!wr_en) b <= 0; assign empty = b | !used",
        ),
    ],
    ids=["a pointer", "an X", "a flag", "a flag that only an idle reset clears"],
)
def test_a_cell_that_is_right_only_if_unknowns_are_0(old, new, mode):
    verdict = check(queue(old, new), FIFO, mode, patience=2)
    assert verdict.status == "different" and verdict.counterexample.unknowns


@pytest.mark.parametrize("mode", ["cycle", "stream"])
def test_an_assertion_that_legal_stimulus_breaks(mode):
    rule = asserting('if (!RESET) assert (!(full && wr_en)) else $error("overflow");')
    verdict = check(rule, FIFO, mode)
    assert "queue.sv:12): overflow" in verdict.reason
    with pytest.raises(m.SimulationFailure, match="overflow"):
        verdict.counterexample.replay(m.Simulator(apply(FIFO, rule), "interp"))
    assert check(rule, FIFO, mode, assume=lambda full, wr_en: not (full and wr_en))


def test_an_assertion_that_only_the_first_reset_can_break():
    rule = asserting("seen <= 1; reg seen = 0; always @(posedge CLK) assert (seen || I != 77);")
    found = check(rule, FIFO).counterexample
    assert (found.cycle, found.inputs[0]["I"]) == (0, 77)
    with pytest.raises(m.SimulationFailure):
        found.replay(m.Simulator(apply(FIFO, rule), "interp"))


def test_an_assertion_that_holds_once_reset():
    assert check(asserting('if (used > 2) $error("too many");'), FIFO).status == "proved"


def test_a_unique_case_is_a_goal_once_reset():
    assert check(asserting("unique0 case (1) wr_en:; rd_en:; endcase"), FIFO).status == "different"
    one_hot = "hot <= 2; reg [1:0] hot; always @* unique case (hot) 1:; 2:; endcase"
    assert check(asserting(one_hot), FIFO).status == "proved"


@pytest.mark.parametrize(("limit", "status"), [(10, "proved"), (9, "different")])
def test_a_cell_may_stop_only_where_the_default_body_does(limit, status):
    @m.combinational2
    def digit(x: Word) -> Word:
        assert x < 10
        return x

    body = f"assign O = x; always @* assert (x < {limit});"
    Path("digit.sv").write_text(f"module d(input [7:0] x, output [7:0] O); {body} endmodule")
    assert check(Rule(digit, "d", source="digit.sv"), digit).status == status


@pytest.mark.parametrize("height", [4, 256])
def test_a_ram_with_no_contents_differs_unless_first_values_are_waived(height):
    def ram(written):
        Path("ram.sv").write_text(
            f"""module ram(input CLK, WE, input [{m.clog2(height) - 1}:0] RADDR, WADDR,
                input [7:0] WDATA, output reg [7:0] RDATA);
              reg [7:0] words[0:{height - 1}];
              always @(posedge CLK) RDATA <= words[RADDR];
              always @(posedge CLK) if ({written}) words[WADDR] <= WDATA;
            endmodule"""
        )
        return Rule(m.Memory, "ram", source="ram.sv")

    memory = m.Memory(height, Word, read_latency=1)
    assert "pass power_up=False" in check(ram("WE"), memory).reason
    assert check(ram("WE"), memory, power_up=False).status == "proved"
    assert check(ram("WE && WADDR != 3"), memory, power_up=False).status == "different"


def test_a_synchronous_reset_is_not_enough_for_an_asynchronous_one():
    fifo = m.FIFO(Word, 2, almost_full=1, reset_type=m.AsyncReset)
    ports = {"ASYNCRESET": "RESET"}
    assert check(queue(ports=ports), fifo).status == "different"
    rule = queue("CLK)\n", "CLK, posedge RESET)\n", ports=ports)
    assert [check(rule, fifo, mode).status for mode in ("cycle", "stream")] == ["proved"] * 2


@pytest.mark.parametrize(("flag", "goal"), [("used >= 2", "is high with"), ("1", "clears within")])
def test_a_stream_s_almost_flag_is_checked(flag, goal):
    verdict = check(queue("used >= 1", flag), FIFO, "stream", patience=2)
    assert f"almost_full {goal}" in verdict.reason


def test_every_rule_that_could_swap_the_circuit_is_checked():
    rules = [queue(path="a.*"), queue("used >= 1", "0", name="other.sv")]
    assert check(rules, FIFO).reason.startswith("for the rule at ")
    assert check([queue(), rules[1]], FIFO).status == "proved"


@pytest.mark.parametrize("latency", [0, 1])
def test_a_stream_shows_its_head_before_it_is_read(latency):
    fifo = m.FIFO(Word, 2, latency, almost_full=1)
    late = "O = last; reg [7:0] last; always @(posedge CLK) last <= " if latency else "O = "
    assert check(queue("O = ", late), fifo, "stream").status == "proved"
    rule = queue("O = ", late + "!rd_en ? 0 : ")
    assert "words come out as they went in" in check(rule, fifo, "stream").reason
    if latency:
        assert check(rule, fifo, "stream", read_latency=1).status == "proved"


@pytest.mark.parametrize("mode", ["cycle", "stream"])
def test_a_fifo_that_is_flushed_is_compared_in_reset(mode):
    assert check(queue(), FIFO, mode, local_reset=True).status == "proved"
    early = queue("CLK)\n", "CLK, posedge RESET)\n")
    assert check(early, FIFO, mode).status == "proved"
    assert check(early, FIFO, mode, local_reset=True).status == "different"
