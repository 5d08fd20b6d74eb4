"""Deep FIFOs and tall memories are proved, and each planted fault is refuted."""

from pathlib import Path

import pytest

import hwdsl as m
from benchmarks.cells import SOURCE, SRAM_PORTS, Case
from hwdsl.externalize import Rule, check
from hwdsl.verify.formal import prover


@pytest.mark.parametrize(
    "case",
    [Case("head_count", 512, 64), Case("wrap_bit", 24, 8, "stream"), Case("sram", 4096, 32)],
    ids=lambda case: case.cell,
)
def test_a_cell_of_another_design_is_proved(case):
    assert case.check().status == "proved"


@pytest.mark.parametrize("mode", ["cycle", "stream"])
def test_a_word_lost_when_nearly_full_has_a_trace_that_replays(mode):
    def rule(fault):
        values = {"W": 16, "N": 100, "FAULT": fault}
        return Rule(m.FIFO, "head_count", source=SOURCE, parameters=values)

    fifo = m.FIFO(m.Bits[16], 100)
    found = check(rule(1), fifo, mode).counterexample
    assert 200 <= found.cycle <= 230  # 100 writes, and 99 reads to get to the last
    sims = [m.Simulator(each, "interp") for each in (fifo, m.externalize.apply(fifo, rule(1)))]
    for sim in sims:
        found.replay(sim)
    assert sims[0].peek("O") != sims[1].peek("O")


RARE = """module q(input CLK, RESET, wr_en, rd_en, input [31:0] I, output full, empty,
    output [31:0] O);
  reg [31:0] words[8]; reg [3:0] rd, wr; reg [19:0] age = 0;
  assign empty = rd == wr, full = (rd ^ wr) == 8, O = words[~rd[2:0]];
  always @(posedge CLK) begin
    if (wr_en && !full) words[~wr[2:0]] <= %s;
    wr <= RESET ? 0 : wr + (wr_en && !full); rd <= RESET ? 0 : rd + (rd_en && !empty);
    age <= age + 1;
  end
endmodule"""


@pytest.mark.parametrize(
    ("mode", "stored", "holds"),
    [
        ("stream", "I", True),
        ("stream", "I == 32'hc0ffee11 ? 0 : I", False),  # narrowing the data would hide these two
        ("stream", "{I[31:1], I[0] | I[31:8] == 24'h5eed11}", False),
        ("cycle", "&age ? ~I : I", False),  # no simulation gets this far
    ],
)
def test_following_a_word_proves_nothing_that_is_false(mode, stored, holds, monkeypatch):
    answers = []

    def only_that(search, methods):
        (method,) = methods.values()
        with pytest.raises(StopIteration) as ended:
            while True:
                next(method)
        answers.append(ended.value.value)
        search.depth = 0

    monkeypatch.setattr(prover.Search, "run", only_that)
    monkeypatch.setattr(prover, "vacuity_warnings", lambda *_: ())
    Path("q.sv").write_text(RARE % stored)
    check(Rule(m.FIFO, "q", source="q.sv"), m.FIFO(m.Bits[32], 8), mode)
    assert answers == [holds]


@pytest.mark.parametrize("fault", [1, 2, 3])
def test_a_fault_in_a_tile_is_refuted(fault):
    assert Case("sram", 1000, 24, tile=(256, 16)).check(fault).status == "different"


def test_a_macro_whose_output_does_not_last_is_only_for_a_design_that_says_so():
    rule = Rule(m.SinglePortMemory, "sram", source=SOURCE, ports=SRAM_PORTS, parameters={"N": 16})
    circuits = [m.SinglePortMemory(16, m.Bits[8], 8, holds_data=holds) for holds in (True, False)]
    assert [check(rule, each, power_up=False).status for each in circuits] == [
        "different",
        "proved",
    ]
    assert check(rule, circuits[1]).status == "different"  # it has no first contents


TWO_PORTS = """module ram(input CLK, WE, RE, input [6:0] RADDR, WADDR, input [7:0] WDATA,
    output reg [7:0] RDATA = 0);
  reg [7:0] words[128];
  initial for (int i = 0; i < 128; i++) words[i] = 0;
  always @(posedge CLK) begin if (WE) words[WADDR] <= WDATA; if (RE) RDATA <= words[RADDR]; end
endmodule"""


def test_a_rules_file_tiles_a_memory_of_any_size():
    Path("ram.sv").write_text(TWO_PORTS)
    Path("rules.toml").write_text(
        'version = 1\n[[rule]]\ntarget = "Memory"\nmodule = "ram"\nsource = "ram.sv"\n'
        "tile = { height = 128, width = 8 }\n"
    )
    memory = m.Memory(300, m.UInt[32], read_latency=1, has_read_enable=True, lane_width=16)
    assert check("rules.toml", memory).status == "proved"

    class Top(m.Circuit):
        io = m.IO(a=m.In(m.Bits[9]), x=m.In(m.UInt[32]), O=m.Out(m.UInt[32])) + m.ClockIO()
        ram = memory()
        ram.write(io.x, io.a, io.x != 0, mask=2)
        io.O @= ram.read(io.a)

    swapped = m.externalize.apply(Top, "rules.toml")
    assert m.to_verilog(swapped).count("  ram ") == 3 * 4
    sim = m.Simulator(swapped, "interp")
    steps = [(299, 0x12345678), (43, 0xFFFF0001), (299, 0), (43, 0), (0, 0)]
    assert [sim(a=a, x=x) for a, x in steps][3:] == [0x12340000, 0xFFFF0000]


@pytest.mark.parametrize(
    ("circuit", "tile", "message"),
    [
        (lambda: m.FIFO(m.Bits[8], 4), (4, 8), "only a Memory or a SinglePortMemory"),
        (lambda: m.Memory(8, m.Bits[8]), (6, 8), "tile is"),
        (lambda: m.Memory(8, m.Bits[8], init=[1]), (4, 8), "initial contents"),
        (lambda: m.Memory(8, m.Bits[12], lane_width=6), (4, 8), "lanes of 6 bits"),
    ],
)
def test_what_cannot_be_tiled_is_an_error(circuit, tile, message):
    with pytest.raises(m.HardwareError, match=message):
        m.externalize.apply(circuit(), Rule(circuit(), "ram", tile=tile))
