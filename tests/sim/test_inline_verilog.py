"""Inline Verilog runs on every back end, or is refused."""

import pytest

import hwdsl as m
from tests.support.tools import need

pytest.importorskip("pyosys")
U8 = m.UInt[8]
DELAYED = 'always @(posedge {clk}) #1 $error("late");'


def holding(*texts):
    class Inner(m.Circuit):
        io = m.IO(x=m.In(U8), O=m.Out(U8)) + m.ClockIO()
        io.O @= m.register(io.x)
        for text in texts:
            m.inline_verilog(text, clk=io.CLK, x=io.x, s=m.sint(io.x))

    class Outer(m.Circuit):
        io = m.IO(x=m.In(U8), O=m.Out(U8)) + m.ClockIO()
        inner = Inner()
        io.O @= inner(io.x)

    return Outer


def on(**options):
    return lambda design: m.Simulator(design, **options)


WAYS = {
    "jit": on(),
    "interp": on(backend="interp"),
    "semantics": on(semantics=m.interp.TwoState),
    "lanes": on(lanes=1),
    "binary": lambda design: m.Simulator(m.to_binary(design)),
}


@pytest.mark.parametrize("way", [*WAYS, "icarus"])
def test_texts_share_their_state_print_and_fail(way, capsys):
    if way == "icarus":
        need("iverilog", "vvp")
    design = holding(
        "reg [3:0] seen = 0;\nalways @(posedge {clk}) if ({s} < 0) seen <= seen + 1;",
        'always @(posedge {clk}) if ({x} > 127) $display("%0d %0d", {s}, seen);',
        'always @(posedge {clk})\n  if (seen == 2) $error("twice");',
    )
    with pytest.raises(m.SimulationFailure, match=r"in cycle 4.*twice"):
        WAYS.get(way, on(backend=way))(design).run(x=[1, 255, 2, 254, 3, 4])
    assert capsys.readouterr().out.replace("[lane 0] ", "").splitlines()[:2] == ["-1 0", "-2 1"]


def test_a_failed_property_names_the_line_that_wrote_it():
    sim = m.Simulator(holding("\n\nassert property (@(posedge {clk}) {x} < 5);"))
    with pytest.raises(
        m.SimulationFailure, match=r"(?s)cycle 1, in inner.*m\.inline_verilog\(text"
    ):
        sim.run(x=[4, 5])


@pytest.mark.parametrize("way", WAYS)
def test_what_cannot_be_imported_is_refused(way):
    with pytest.raises(m.HardwareError, match=r"(?s)a delay.*m\.inline_verilog\(text.*skip"):
        WAYS[way](holding(DELAYED))


@pytest.mark.parametrize(
    "text",
    [
        'always @(posedge CLK) $error("by a name of the module");',
        'wire big; and (big, CLK, CLK); always @(posedge {clk}) if (big) $error("no new net");',
        "checker_elsewhere bound({x});",
        "assert property (@(posedge {clk}) {x} == 1 |-> ##[1:$] {x} == 2);",
        "assign {x} = 0;",
        "final $error;",
        "always @(posedge",
    ],
)
def test_text_that_would_run_in_another_way_is_refused(text):
    with pytest.raises(m.HardwareError, match="cannot run the inline Verilog of Inner"):
        m.Simulator(holding(text))


def test_it_is_skipped_on_request():
    for options in ({}, {"semantics": m.interp.TwoState}):
        sim = m.Simulator(holding(DELAYED), skip_inline_verilog=True, **options)
        assert sim.run(x=[7, 8])["O"].tolist() == [0, 7]
    guarded = holding(f"`ifndef HWDSL\n{DELAYED}\n`endif")
    assert m.Simulator(m.to_binary(guarded)).run(x=[7, 8])["O"].tolist() == [0, 7]
