"""A proof that checks nothing, or whose runs are cut short, is not "proved"."""

import pytest

import hwdsl as m
from hwdsl.verify import equivalent, prove

Byte = m.UInt[8]


class Count(m.Generator2):
    """Counts up to `last`, and stays there."""

    def __init__(self, last, width=8):
        self.last = last
        self.count = m.Register(m.UInt[width])()

    def __call__(self, x: Byte) -> m.UInt[32]:
        now = self.count
        if now != self.last:
            self.count = now + 1
        return m.zext_to(now, 32)


@pytest.mark.parametrize("never", [lambda x: (x > 9) & (x < 5), lambda O: O == 7])
def test_an_output_whose_condition_never_holds(never):
    verdict = equivalent(Count(5), Count(6), when={"O": never})
    assert str(verdict) == "unknown: O is never checked: the condition for that cannot hold"


def test_a_condition_that_the_assumptions_rule_out():
    when = {"O": lambda x: x == 3}
    assert "never checked" in str(equivalent(Count(5), Count(6), when=when, assume=lambda x: x > 3))


@pytest.mark.parametrize("rare", [lambda x, O: (x == 77) & (O == 3), lambda O: O == 200])
def test_a_condition_that_holds_seldom_or_late_is_enough(rare):
    assert equivalent(Count(200), Count(200), when={"O": rare}).status == "proved"


def test_a_condition_that_is_not_seen_to_hold_in_time():
    design = Count(2**31, 32)
    verdict = equivalent(design, design, when={"O": lambda O: O == 2**31}, timeout=1)
    assert str(verdict) == "unknown: no inputs were found under which O is checked at all"


@pytest.mark.parametrize("cycle", [3, 100])
def test_assumptions_that_become_impossible(cycle):
    verdict = prove(Count(200), always=lambda O: O <= cycle, assume=lambda O: O != cycle)
    assert verdict.status == "unknown"
    assert f"in cycle {cycle} of some runs no inputs meet the assumptions" in verdict.reason


def test_assumptions_that_end_only_some_runs():
    fifo = m.FIFO(Byte, 2)
    verdict = prove(fifo, always=lambda full: not full, assume=lambda full: not full)
    assert "in cycle 2 of some runs no inputs meet the assumptions" in verdict.reason


@pytest.mark.parametrize(
    "assume",
    [
        lambda x, O: x == O[:8],
        lambda x, O: x == O[:8] + 1,
        lambda x, O: m.zext_to(x, 32) > O,  # impossible only in states that are never reached
    ],
)
def test_assumptions_that_can_always_be_met(assume):
    assert prove(Count(200), always=lambda O: O <= 200, assume=assume).status == "proved"


@pytest.mark.parametrize("kind", [m.ResetN, m.Bit])
def test_assumptions_that_hold_a_reset_for_ever(kind):
    (design,) = m.externalize.define_from_verilog(
        """module t(input clk, rst_n, en, output reg [3:0] c = 0, output reg last);
          always @(posedge clk) begin c <= rst_n ? c + en : 0; last <= en; end
          assert property (@(posedge clk) disable iff (!rst_n) c != 9);
        endmodule""",
        type_map={"rst_n": kind},
    )
    verdict = prove(design, assume=lambda rst_n: not m.bit(rst_n))
    assert str(verdict).startswith("unknown: the design out of reset (rst_n) is never checked")
    assert prove(design, assume=lambda rst_n, en: not (m.bit(rst_n) and en)).status == "proved"
    assert prove(design, assume=lambda en: not en).status == "proved"
