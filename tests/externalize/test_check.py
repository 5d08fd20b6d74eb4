"""`check` proves a right swap, and finds each planted fault with a counterexample."""

import pytest

import hwdsl as m
from hwdsl.externalize import Rule, apply, check
from tests.support import vendor_rules as vendor

Byte = m.UInt[8]
FIFO = m.FIFO(Byte, 4)


@pytest.mark.parametrize(
    ("rule", "circuit"),
    [
        (vendor.push_pop(), FIFO),
        (vendor.ready_valid(), FIFO),
        (vendor.push_pop(), m.FIFO(m.Tuple[m.Bit, m.SInt[3]], 3)),
        (vendor.clock_gate("CKLNQD1"), m.ClockGate()),
        (vendor.clock_gate("icg_plain"), m.ClockGate()),
        (vendor.sram(), m.Memory(4, Byte, read_latency=1, has_read_enable=True)),
    ],
    ids=["push-pop", "ready-valid", "aggregate", "gate", "gate without TE", "sram"],
)
def test_a_right_swap_is_proved(rule, circuit):
    assert check(rule, circuit).status == "proved"


def test_the_proof_of_a_gate_does_not_deny_its_latch():
    verdict = check(vendor.clock_gate("icg_plain"), m.ClockGate())
    assert verdict.reason == "for all inputs; no state is carried from one cycle to the next"


@pytest.mark.parametrize(
    ("rule", "circuit", "ports"),
    [
        (vendor.push_pop("full"), FIFO, {"full"}),
        (vendor.ready_valid(reset="rst_ni"), FIFO, {"empty", "O"}),
        (vendor.push_pop("lose"), FIFO, {"empty", "O"}),
        (vendor.push_pop("repeat"), FIFO, {"O"}),
        (vendor.AxiStream(), FIFO, {"empty", "O"}),
        (vendor.clock_gate("gate_without_latch"), m.ClockGate(), {"O"}),
    ],
    ids=["full off by one", "reset polarity", "one value lost", "repeat", "latency", "no latch"],
)
def test_a_planted_fault_is_found_and_replays(rule, circuit, ports):
    verdict = check(rule, circuit)
    assert verdict.status == "different"
    found = verdict.counterexample
    assert found.port in ports
    sims = [m.Simulator(each, backend="interp") for each in (circuit, apply(circuit, rule))]
    for sim in sims:
        found.replay(sim)
    assert sims[0].peek(found.port) != sims[1].peek(found.port)


def test_the_one_lost_value_is_in_the_counterexample():
    found = check(vendor.push_pop("lose"), FIFO).counterexample
    assert [row["I"] for row in found.inputs if row["wr_en"]][:1] == [0xA7]


class Delayed(Rule):
    """The push/pop FIFO with registers after its data output."""

    def __init__(self, cycles):
        rule = vendor.push_pop()
        self.declare = rule.declare
        ports = {**vendor.PUSH_POP_PORTS}
        super().__init__(m.FIFO, "push_pop_fifo", ports=ports, tie={"flush": 0})
        self.cycles = cycles

    def connect(self, c, io, cell, path):
        word = cell.dout
        for _ in range(self.cycles):
            word = m.register(word)
        io.O @= word
        super().connect(c, io, cell, path)


def test_a_read_latency_delays_what_is_compared():
    fifo = m.FIFO(m.UInt[2], 2, read_latency=2)
    assert check(Delayed(2), fifo).status == "proved"
    assert check(Delayed(1), fifo).counterexample.port == "O"


def larger(c):
    return {"WIDTH": c.T.flat_length(), "DEPTH": c.depth + 1}


@pytest.mark.parametrize(
    ("rule", "options"),
    [
        (vendor.AxiStream(), {}),
        (vendor.push_pop(parameters=larger), {}),
        (Delayed(1), {"read_latency": 1}),
    ],
    ids=["later", "larger", "read latency"],
)
def test_another_latency_or_capacity_passes_as_a_stream_only(rule, options):
    fifo = m.FIFO(m.UInt[2], 2)
    assert check(rule, fifo).status == "different"
    assert check(rule, fifo, "stream", **options).status == "proved"


@pytest.mark.parametrize(
    ("rule", "goal"),
    [
        (vendor.push_pop("lose"), "words come out as they went in|a word that went in shows"),
        (vendor.push_pop("repeat"), "words come out as they went in"),
        (vendor.push_pop("full"), "there is room for 4 words"),
        (Delayed(1), "words come out as they went in"),
        (vendor.push_pop(ports=vendor.PUSH_POP_PORTS | {"empty": "~empty"}), "not go in|went in"),
        (vendor.push_pop(ports=vendor.PUSH_POP_PORTS | {"RESET": "~rst"}), "not go in|went in"),
    ],
    ids=["lost", "repeated", "too small", "late data", "invented", "reset polarity"],
)
def test_a_fault_in_the_stream_is_found(rule, goal):
    verdict = check(rule, FIFO, "stream", patience=2)
    assert verdict.status == "different"
    assert any(each in verdict.reason for each in goal.split("|"))


TWO_CLOCKS = """
module two_clocks #(parameter LAP = 2) (
    input WCLK, RCLK, WRESET, RRESET, wr_en, rd_en, input [1:0] I,
    output [1:0] O, output full, empty
);
  reg [1:0] words[0:1];
  reg [1:0] tail, head, tail_seen, head_seen;
  assign full = tail == (head_seen ^ LAP), empty = head == tail_seen, O = words[head[0]];
  always @(posedge WCLK) begin
    head_seen <= head;
    if (wr_en && !full) begin words[tail[0]] <= I; tail <= tail + 1; end
    if (WRESET) {tail, head_seen} <= 0;
  end
  always @(posedge RCLK) begin
    tail_seen <= tail;
    if (rd_en && !empty) head <= head + 1;
    if (RRESET) {head, tail_seen} <= 0;
  end
endmodule
"""


def test_a_fifo_with_two_clocks_is_checked_as_a_stream_at_any_ratio(tmp_path):
    (tmp_path / "two.v").write_text(TWO_CLOCKS)

    def verdict(lap):
        rule = Rule(m.AsyncFIFO, "two_clocks", source="two.v", parameters={"LAP": lap})
        return check(rule, m.AsyncFIFO(m.UInt[2], 2), "stream", depth=6, timeout=3)

    assert verdict(2).status in ("proved", "bounded")
    assert verdict(3).status == "different"


def test_conditions_narrow_what_is_tried_and_compared():
    assert check(vendor.push_pop("lose"), FIFO, assume=lambda I: I != 0xA7).status == "proved"
    rule = vendor.push_pop("repeat")
    assert check(rule, FIFO, when={"O": lambda full: not full}).status == "different"
    assert "O is never checked" in check(rule, FIFO, when={"O": lambda empty: empty}).reason


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((vendor.push_pop(), m.ClockGate()), "does not match ClockGate"),
        ((vendor.push_pop(when=lambda c: c.depth > 4), FIFO), "does not match FIFO"),
        ((vendor.push_pop(source=None), FIFO), "is a black box"),
        ((vendor.push_pop(), m.FIFO(Byte, 4, almost_full=2)), "needs the output almost_full"),
        ((vendor.push_pop(), FIFO, "streams"), "mode must be"),
        ((vendor.clock_gate("icg_plain"), m.ClockGate(), "stream"), "only a FIFO"),
    ],
)
def test_what_cannot_be_checked_is_an_error(arguments, message):
    with pytest.raises(m.HardwareError, match=message):
        check(*arguments)
