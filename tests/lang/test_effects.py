"""display and inline_verilog."""

import pytest

import hwdsl as m
from tests.support.language import interpreted, refused
from tests.support.tools import need

U8 = m.UInt[8]


def test_display_prints_at_the_edge_that_it_is_given(capfd):
    class Top(m.Circuit):
        io = m.IO(x=m.In(U8)) + m.ClockIO()
        m.display("rise %d %c", io.x, io.x).when(m.posedge(io.CLK))
        m.display("fall %b, %d ones", io.x, sum(io.x)).when(m.negedge(io.CLK))

    sim = interpreted(Top)
    sim.poke(x=0xC1 - 0x80, CLK=1)
    assert capfd.readouterr().out == "rise 65 A\n"
    sim.poke(x=0x83, CLK=0)
    assert capfd.readouterr().out == "fall 10000011, 3 ones\n"


def announcer(word):
    class Announcer(m.Circuit):
        io = m.IO(x=m.In(U8), O=m.Out(U8)) + m.ClockIO()
        io.O @= io.x + 1
        m.inline_verilog(
            'always @(posedge {io.CLK}) $display("{word} %0d %0d", {io.O}, {{{low}, 1\'b0}});',
            word=word,
            low=io.x[:4],
        )

    return Announcer


def test_modules_that_differ_only_in_inline_verilog_both_run(capfd):
    need("iverilog", "vvp")

    class Top(m.Circuit):
        io = m.IO(x=m.In(U8), O=m.Out(U8)) + m.ClockIO()
        io.O @= announcer("two")()(announcer("one")()(io.x))

    with m.Simulator(Top, backend="icarus") as sim:
        assert sim(0x13) == 0x15
    assert sorted(capfd.readouterr().out.splitlines()) == ["one 20 6", "two 21 8"]


def conditional_text(x):
    with m.when(x):
        m.inline_verilog("// text")  # here


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda x: m.display("%d %d", x), "does not match its 1 value"),  # here
        (lambda x: m.display("%q", x), "%d, %x, %b"),  # here
        (lambda x: m.display("%s", x), "takes a Python string"),  # here
        (lambda x: m.display("%d", x), "has no Clock input"),  # here
        (lambda x: m.inline_verilog("{missing}"), "{missing}, which is not defined"),  # here
        (lambda x: m.inline_verilog("{x, x}"), "{{ and }}"),  # here
        (lambda x: m.inline_verilog("{2{x}}"), "{{ and }}"),  # here
        (lambda x: m.inline_verilog("end }"), "{{ and }}"),  # here
        (lambda x: m.inline_verilog("{y}", y=x[:0]), "has no bits"),  # here
        (conditional_text, "cannot be conditional"),
    ],
)
def test_a_bad_template_is_refused_with_its_line(mistake, words):
    with refused(m.HardwareError, words):

        class Top(m.Circuit):
            io = m.IO(x=m.In(U8))
            mistake(io.x)


def test_inline_verilog_reads_each_signal_with_its_own_sign(capfd):
    need("iverilog", "vvp")

    class Top(m.Circuit):
        io = m.IO(reg=m.In(U8), s=m.In(m.SInt[8])) + m.ClockIO()
        shown = (io.reg, m.sint(io.reg), io.s, m.uint(io.s), m.sint(io.reg[:1]), m.SInt[4](-3))
        arguments = ", ".join(f"{{shown[{index}]}}" for index in range(6))
        m.inline_verilog(f'always @(posedge {{io.CLK}}) $display("{"%0d " * 6}", {arguments});')

    with m.Simulator(Top, backend="icarus") as sim:
        sim(reg=255, s=-2)
    assert capfd.readouterr().out.split() == ["255", "-1", "-2", "254", "-1", "-3"]
