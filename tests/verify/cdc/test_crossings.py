"""Signals that cross clocks with no synchroniser are reported, and the usual safe forms are not."""

from dataclasses import replace

import pytest

import hwdsl as m
from hwdsl import ir
from hwdsl.ir import Op
from hwdsl.verify import clock_crossings
from tests.support.modules import Sketch


class TwoClocks(Sketch):
    """`sent` makes a register on CLK; `taken` and `synchronised` make registers on CLK2."""

    def sent(self, width=1, name="sent"):
        return self.delay(name, self.port(f"{name}_in", width))

    def taken(self, value, name="taken", **options):
        return self.delay(name, value, self.port("CLK2"), **options)

    def synchronised(self, value):
        return self.taken(self.taken(value, "first"), "second")

    def shifted_in(self, bit, stages, **options):
        chain = self.source(Op.STATE, stages)
        more = self.concat([bit, self.slice(chain, 0, stages - 1)])
        return self.register("chain", chain, more, self.port("CLK2"), **options)

    def gray(self, shift):
        count = self.source(Op.STATE, 4)
        self.register("count", count, self.binary(Op.ADD, count, self.const(4, 1)))
        code = self.binary(Op.XOR, count, self.binary(Op.LSHR, count, self.const(2, shift)))
        return self.delay("code", code)

    def one_of_two_codes(self):
        return self.delay("code", self.mux(self.port("x"), self.const(2, 1), self.const(2, 2)))

    def taken_under_a_shared_reset(self):
        reset = self.synchronised(self.sent(1, "reset"))
        return self.taken(self.sent(8), enable=self.taken(self.port("x"), "busy", reset=reset))

    def gated(self):
        clock = self.port("CLK")
        return self.and_(clock, self.make(Op.LATCH, 1, (self.not_(clock), self.port("en"))))

    def divided(self):
        half = self.source(Op.STATE, 1)
        return self.register("half", half, self.not_(half))

    def word_at(self, address):
        array = self.source(Op.ARRAY, 8, 2)
        write = ir.WritePort(self.port("CLK"), self.port("we"), self.port("a"), self.port("d", 8))
        self.cells.append(ir.Memory("words", ir.Scalar(8), array, (write,)))
        return self.read(array, address)

    def reset_by(self, reset):
        return self.taken(self.port("x"), reset=reset, async_reset=True)

    def toggle_reset_by(self, reset):
        bit = self.source(Op.STATE, 1)
        clock = self.port("CLK2")
        return self.register("taken", bit, self.not_(bit), clock, reset=reset, async_reset=True)

    def released(self):
        chain = self.shifted_in(self.const(1, 0), 2, reset=self.sent(), async_reset=True, init=3)
        return self.slice(chain, 1, 1)


def crossings(make, **options):
    build = TwoClocks()
    return clock_crossings(build.done(O=make(build)), **options)


SAFE = {
    "two registers": lambda b: b.synchronised(b.sent()),
    "inverted": lambda b: b.synchronised(b.not_(b.sent())),
    "one bit of a word": lambda b: b.synchronised(b.slice(b.sent(8), 3, 1)),
    "a shift register": lambda b: b.slice(b.shifted_in(b.sent(), 3), 1, 2),
    "a reset in the logic": lambda b: b.synchronised(b.mux(b.port("r"), b.const(1, 0), b.sent())),
    "a reset synchroniser": lambda b: b.reset_by(b.released()),
    "a reset from outside": lambda b: b.reset_by(b.port("ASYNCRESET")),
    "a gated clock": lambda b: b.delay("taken", b.sent(8), b.gated()),
    "a divided clock": lambda b: b.delay("taken", b.sent(8), b.divided()),
    "an inverted clock": lambda b: b.delay("taken", b.sent(8), b.not_(b.port("CLK"))),
}


@pytest.mark.parametrize("name", SAFE)
def test_a_safe_form_is_not_reported(name):
    assert crossings(SAFE[name]) == []


@pytest.mark.parametrize(
    ("make", "source", "sink", "reason"),
    [
        (lambda b: b.taken(b.sent()), "sent", "taken", "has no synchroniser"),
        (lambda b: b.shifted_in(b.sent(), 2), "sent", "chain", "has no synchroniser"),
        (lambda b: b.taken(b.port("x"), enable=b.sent()), "sent", "taken", "has no synchroniser"),
        (lambda b: b.taken(b.port("x"), reset=b.sent()), "sent", "taken", "has no synchroniser"),
        (lambda b: b.taken(b.sent(8), enable=b.port("x")), "sent", "taken", "has no synchroniser"),
        (lambda b: b.synchronised(b.and_(b.sent(), b.port("x"))), "sent", "first", "through logic"),
        (lambda b: b.synchronised(b.sent(2)), "sent", "first", "one by one"),
        (lambda b: b.synchronised(b.gray(1)), "code", "first", "one by one"),
        (lambda b: b.synchronised(b.one_of_two_codes()), "code", "first", "one by one"),
        (lambda b: b.taken_under_a_shared_reset(), "sent", "taken", "has no synchroniser"),
        (lambda b: b.reset_by(b.sent()), "sent", "taken", "reset synchroniser"),
        (lambda b: b.toggle_reset_by(b.sent()), "sent", "taken", "reset synchroniser"),
        (
            lambda b: b.taken(b.word_at(b.synchronised(b.sent()))),
            "words",
            "taken",
            "while it is written",
        ),
        (
            lambda b: b.taken(b.delay("gated", b.port("x"), b.gated())),
            *("gated", "taken", "has no synchroniser"),
        ),
    ],
)
def test_an_unsafe_form_is_reported_once(make, source, sink, reason):
    (found,) = crossings(make)
    assert (found.source, found.source_clock) == (source, "CLK")
    assert (found.sink, found.sink_clock) == (sink, "CLK2")
    assert reason in found.reason


def test_an_input_is_checked_once_its_clock_is_given():
    def make(build):
        return build.taken(build.port("rx"))

    assert crossings(make) == crossings(make, inputs={"rx": "CLK2"}) == []
    assert [each.source_clock for each in crossings(make, inputs={"rx": None})] == ["no clock"]
    assert crossings(lambda b: b.synchronised(b.port("rx")), inputs={"rx": None}) == []
    with pytest.raises(m.HardwareError, match="Did you mean 'CLK2'"):
        crossings(make, inputs={"rx": "clk2"})


def test_a_clock_from_a_black_box_is_its_own_unless_it_is_related():
    def make(build):
        pll = Sketch("Pll")
        pll = replace(pll.done(O=pll.port("CLK")), nodes=(), outputs={}, foreign=ir.Foreign())
        clock = build.instance("pll", pll, CLK=build.port("CLK"))["O"]
        return build.delay("taken", build.sent(), clock)

    assert [each.sink_clock for each in crossings(make)] == ["pll.O"]
    assert crossings(make, related=[("CLK", "pll.O")]) == []


def test_a_clock_that_may_come_from_a_black_box_is_not_the_other_choice():
    def make(build):
        pll = Sketch("Pll")
        pll = replace(pll.done(O=pll.port("CLK")), nodes=(), outputs={}, foreign=ir.Foreign())
        fast = build.instance("pll", pll, CLK=build.port("CLK"))["O"]
        return build.delay(
            "taken", build.sent(), build.mux(build.port("s"), fast, build.port("CLK"))
        )

    assert [each.sink_clock for each in crossings(make)] == ["CLK or pll.O"]
    assert crossings(make, related=[("CLK", "pll.O")]) == []


def test_two_muxes_of_the_same_clocks_are_two_domains():
    def make(build, selects):
        one, other = (
            build.mux(build.port(s), build.port("CLK"), build.port("CLK2")) for s in selects
        )
        return build.delay("taken", build.delay("sent", build.port("x"), one), other)

    assert crossings(lambda build: make(build, "ss")) == []
    (found,) = crossings(lambda build: make(build, "st"))
    assert {found.source_clock, found.sink_clock} == {"CLK or CLK2", "CLK or CLK2 #2"}


def test_the_fields_of_one_register_are_a_bus():
    Flags = m.Tuple[m.Bit, m.Bit, m.Bit]

    class Design(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), I=m.In(Flags), O=m.Out(m.Bit))
        sent, first, second = (
            m.Register(Flags)(name="sent"),
            m.Register(Flags)(),
            m.Register(Flags)(),
        )
        flags = second(first(sent(io.I, CLK=io.A), CLK=io.B), CLK=io.B)
        io.O @= flags[0] & flags[1]

    (found,) = clock_crossings(Design)
    assert found.source == "sent" and "one by one" in found.reason


def test_the_parts_of_one_verilog_register_are_a_bus():
    (design,) = m.externalize.define_from_verilog(
        """module top(input A, B, output reg [1:0] y);
          reg [1:0] count, first;
          always @(posedge A) count[0] <= !count[0];
          always @(posedge A) count[1] <= ^count;
          always @(posedge B) begin first <= count; y <= first; end
        endmodule"""
    )
    assert [each.source for each in clock_crossings(design)] == ["count"]


def test_the_report_shows_the_user_s_lines():
    class Design(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), I=m.In(m.UInt[4]), O=m.Out(m.UInt[4]))
        sent = m.Register(m.UInt[4])()
        taken = m.Register(m.UInt[4])()
        sent.CLK @= io.A
        taken.CLK @= io.B
        io.O @= taken(sent(io.I) + 1)

    (found,) = clock_crossings(Design)
    assert str(found).startswith("sent (A) crosses to taken (B)\n")
    assert [place.text for place in found.where] == [
        "sent = m.Register(m.UInt[4])()",
        "io.O @= taken(sent(io.I) + 1)",
        "taken = m.Register(m.UInt[4])()",
    ]


@pytest.mark.parametrize("depth", [2, 4, 128])
def test_the_asynchronous_fifo_is_clean(depth):
    assert clock_crossings(m.AsyncFIFO(m.UInt[8], depth)) == []


def test_inputs_without_their_clocks_are_explained():
    with pytest.raises(m.KindError, match="inputs gives each input's clock"):
        m.verify.clock_crossings(m.lib.BitSynchronizer(), inputs=["I"])
