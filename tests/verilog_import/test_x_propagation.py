"""`Unknowns` sees the X values of foreign Verilog."""

import pytest

import hwdsl as m
from hwdsl.interp import Unknowns

WORDS = "reg [1:0] w[0:3]; initial begin w[0] = 1; w[2] = 1; end assign y = w[a][0];"


@pytest.mark.parametrize(
    ("body", "known", "unknown"),
    [
        ("wire [1:0] v = 2'b01; assign y = v[a];", 0, 2),
        ("assign y = a[0] ? 1'bx : 1'b1;", 0, 1),
        ("assign y = 2'd1 / a;", 1, 0),
        (WORDS, 2, 3),
        (WORDS + "always @(posedge clk) if (a == 2) w[1] <= 1;", 0, 1),
    ],
    ids=["out of range", "constant", "division", "ROM", "RAM"],
)
def test_an_x_is_reported_once_it_reaches_an_output(body, known, unknown):
    text = f"module t(input clk, input [1:0] a, output y); {body} endmodule"
    (design,) = m.externalize.define_from_verilog(text)
    sim = m.Simulator(design, semantics=(unknowns := Unknowns()))
    assert sim(a=known) == 1 and not unknowns.report()
    assert sim(a=unknown) == 0
    assert [each.name for each in unknowns.report().outputs] == ["y"]


def test_a_word_that_is_written_is_known():
    body = WORDS + "always @(posedge clk) if (a == 2) w[1] <= 1;"
    text = f"module t(input clk, input [1:0] a, output y); {body} endmodule"
    (design,) = m.externalize.define_from_verilog(text)
    sim = m.Simulator(design, semantics=(unknowns := Unknowns()))
    assert [sim(a=2), sim(a=1)] == [1, 1] and not unknowns.report()
