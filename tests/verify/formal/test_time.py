"""A proof tries every timing of clocks and resets that a simulation can have."""

import pytest

import hwdsl as m
from hwdsl.verify import equivalent, prove


def dut(body, clocks="clk", reset=m.Reset):
    text = f"module dut(input {clocks}, r, e, output y); reg p = 0, q = 0; {body} endmodule"
    types = dict.fromkeys(clocks.split(", "), m.Clock) | {"r": reset, "e": m.Bit}
    return m.externalize.define_from_verilog(text, type_map=types)[0]


def assert_replays(a, b):
    found = equivalent(a, b).counterexample
    for design, value in zip((a, b), found.values, strict=True):
        sim = m.Simulator(design, "interp")
        found.replay(sim)
        assert sim.peek("y") == value


def test_an_asynchronous_reset_may_come_and_go_with_no_clock():
    text = "always @(posedge clk{}) if (r) q <= 0; else q <= e; assign y = q & !r;"
    assert_replays(*(dut(text.format(x), reset=m.AsyncReset) for x in (", posedge r", "")))


def test_a_reset_may_change_while_the_clock_is_high():
    text = "always @(posedge clk) p <= r; always @(negedge clk) q <= {}; assign y = q;"
    assert_replays(dut(text.format("p")), dut(text.format("r")))


def test_one_clock_may_rise_while_another_is_high():
    # q is set if clk2 rises, and clk is high and has not risen at the same time.
    text = """reg t = 0; always @(posedge clk) p <= !p; always @(negedge clk) t <= p;
      always @(posedge clk2) q <= {}; assign y = q;"""
    assert_replays(*(dut(text.format(x), "clk, clk2") for x in ("p != t", "0")))


def test_an_assertion_with_no_clock_must_hold_while_the_clock_is_high():
    design = dut("always @* assert (!(clk && e)); assign y = 0;")
    with pytest.raises(m.SimulationFailure):
        prove(design).counterexample.replay(m.Simulator(design, "interp"))


def test_inputs_are_free_in_the_first_reset_as_far_as_the_assumptions_allow():
    design = dut("always @(posedge clk) begin p <= 1; if (!p) q <= e; end assign y = q;")
    settings = {"always": lambda y: not y, "reset_cycles": 1}
    assert prove(design, **settings).counterexample.inputs[0] == {"r": 1, "e": 1}
    assert prove(design, assume=lambda e: not e, **settings).status == "proved"
    assert prove(design, assume=lambda r, y: not (r and y), **settings).status == "different"
    assert prove(design, assume=lambda r, e: not (r or e), **settings).status == "proved"


@pytest.mark.parametrize("reset", [m.Bit, m.Reset])
@pytest.mark.parametrize("pin", ["r", "r & p"])
def test_an_input_of_any_type_may_pulse_an_asynchronous_reset(reset, pin):
    text = f"""wire pin = {pin}; assign y = 0; always @(posedge clk) if (!r) assert (p == q);
      always @(posedge clk, posedge pin) if (pin) p <= 0; else p <= !r;"""
    right = "always @(posedge clk, posedge r) if (r) q <= 0; else q <= 1;"
    assert prove(dut(text + right, reset=reset)).status == "proved"
    design = dut(text + right.replace(", posedge r", ""), reset=reset)
    with pytest.raises(m.SimulationFailure):
        prove(design).counterexample.replay(m.Simulator(design, "interp"))
