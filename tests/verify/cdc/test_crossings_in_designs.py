"""Crossings as people write them: resets as `if`s, latches, black boxes and shared inputs."""

import pytest

import hwdsl as m
from hwdsl.externalize import Rule, apply, black_box
from hwdsl.verify import clock_crossings

Byte = m.UInt[8]
TOP = """module top(input A, B, x, y, z, input [7:0] I, output reg [7:0] q, output reg busy, other);
  reg [7:0] d; reg flag, s1, s, s3, held;
  always @(posedge A) begin d <= I; flag <= x; end
  always @(posedge B) begin s1 <= flag; s <= s1; s3 <= s; end
  %s
endmodule"""


def found(design, **options):
    return sorted({(each.source, each.sink) for each in clock_crossings(design, **options)})


def in_verilog(body, **options):
    return found(m.define_from_verilog(TOP % body)[0], **options)


@pytest.mark.parametrize(
    "body",
    [
        "if (s) q <= 0; else q <= d;",
        "if (s) q <= d;",
        "if (s != s3) q <= d;",
        "busy <= s & !s3; if (busy) q <= d;",
    ],
)
def test_a_handshake_needs_a_waiver(body):
    body = f"always @(posedge B) begin {body} end"
    assert in_verilog(body) == [("d", "q")]
    assert in_verilog(body, waive=[("d", "q")]) == []


def test_a_waiver_covers_only_what_it_names():
    body = "always @(posedge B) if (s) q <= d + flag;"
    assert in_verilog(body, waive=[("d", "q")]) == [("flag", "q")]
    assert in_verilog(body, waive=[("*", "q")]) == []
    with pytest.raises(m.HardwareError, match="no crossing from d to busy"):
        in_verilog(body, waive=[("d", "busy")])
    with pytest.raises(m.KindError, match="pairs of names"):
        in_verilog(body, waive=("d", "q"))


AGAIN = "reg g, t1, t; always @(posedge A) g <= y; always @(posedge B) begin t <= t1; %s end"
CHAIN = """wire r = %s;
  always @(posedge B, posedge r) if (r) {held, busy} <= 3; else {held, busy} <= held;"""


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("always @(posedge B) busy <= busy ^ A; always @(posedge A) other <= y;", [("A", "busy")]),
        (CHAIN % "flag", []),
        (CHAIN % "flag ^ d[0]", [(a, b) for a in ("d", "flag") for b in ("busy", "held")]),
        ("always @(posedge B) begin busy <= s1; other <= s; end", [("flag", "s1")]),
        (AGAIN % "t1 <= g; busy <= s; other <= t;", []),
        (AGAIN % "t1 <= g; busy <= s3 & t;", [("flag", "s1"), ("g", "t1")]),
        (AGAIN % "t1 <= g; q <= {s, t};", [("flag", "s1"), ("g", "t1")]),
        (AGAIN % "t1 <= flag; busy <= s ^ t;", [("flag", "s1"), ("flag", "t1")]),
    ],
)
def test_what_spoils_a_synchroniser(body, expected):
    assert in_verilog(body) == expected


@pytest.mark.parametrize("T", [m.UInt[2], m.Tuple[m.Bit, m.Bit], m.Array[2, m.UInt[1]]])
def test_an_asynchronous_input_is_one_value(T):
    class Design(m.Circuit):
        io = m.IO(x=m.In(T), O=m.Out(T)) + m.ClockIO()
        io.O @= m.register(m.Register(T)(name="first")(io.x))

    assert found(Design, inputs={"x": None}) == [("x", "first")]


def test_a_reset_in_python_is_no_handshake():
    class Sink(m.Generator2):
        def __init__(self):
            self.q = m.Register(Byte)()

        def __call__(self, rst: m.Bit, d: Byte) -> Byte:
            self.q = 0 if rst else d
            return self.q.prev()

    class Design(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), rst=m.In(m.Bit), d=m.In(Byte), O=m.Out(Byte))
        rst = m.lib.BitSynchronizer()()(flop("source", io.rst, io.A), CLK=io.B)
        io.O @= Sink()(name="sink")(rst, flop("sent", io.d, io.A), CLK=io.B)

    assert found(Design) == [("sent", "sink.q")]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("always @* if (!A) held = y; always @(posedge B) busy <= held;", [("held", "busy")]),
        ("always @* if (flag) held = y; always @(posedge B) busy <= held;", [("held", "busy")]),
        ("always @* if (B) held = flag; always @(posedge B) busy <= held;", [("flag", "held")]),
        ("always @* if (y) held = flag; always @(posedge B) busy <= held;", [("flag", "busy")]),
        ("always @* if (B) q = d;", [("d", "q")]),
        ("always @* if (s) q = d;", [("d", "q")]),
        ("always @* if (!A) held = flag; always @(posedge A) busy <= held;", []),
        (
            "always @* if (A) held = flag; always @(posedge B) {other, busy} <= {busy, held};",
            [("held", "busy")],
        ),
    ],
)
def test_a_latch_belongs_to_what_opens_it(body, expected):
    assert in_verilog(body) == expected


def flop(name, value, clock, **options):
    return m.Register(type(value), **options)(name=name)(value, CLK=clock)


def boxed(clocks, sender="A", taker="B", T=Byte):
    ports = {name: m.In(m.Clock) for name in clocks} | {"I": m.In(T), "O": m.Out(T)}

    class Design(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), d=m.In(T), O=m.Out(T))
        box = black_box("cell", ports)(name="box")
        for name in clocks:
            box[name] @= io[name]
        box.I @= flop("sent", io.d, io[sender])
        io.O @= flop("taken", box.O, io[taker])

    return Design


@pytest.mark.parametrize(
    ("clocks", "ends", "inputs", "expected"),
    [
        ("", "AB", {}, [("sent", "taken")]),
        ("", "AA", {}, []),
        ("", "AA", {"box.O": None}, [("box.O", "taken")]),
        ("A", "AB", {}, [("box.O", "taken")]),
        ("B", "AB", {}, [("sent", "box.I")]),
        ("B", "BB", {}, []),
        ("B", "AB", {"box.I": None}, []),
        ("AB", "AB", {}, [("box.O", "taken"), ("sent", "box.I")]),
        ("AB", "AB", {"box.I": "A", "box.O": "B"}, []),
        ("AB", "BB", {"box.I": "A", "box.O": "B"}, [("sent", "box.I")]),
    ],
)
def test_data_is_followed_through_a_black_box(clocks, ends, inputs, expected):
    assert found(boxed(clocks, *ends), inputs=inputs) == expected


def test_a_loop_of_black_boxes_is_followed():
    Box = black_box("cell", {"a": m.In(Byte), "b": m.In(Byte), "O": m.Out(Byte)})

    class Design(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), d=m.In(Byte), O=m.Out(Byte))
        one, two, three = Box(), Box(), Box()
        three(two(one(three.O, flop("sent", io.d, io.A)), 0), 0)
        io.O @= flop("t1", one.O, io.B) + flop("t2", two.O, io.B) + flop("t3", three.O, io.B)

    assert found(Design) == [("sent", "t1"), ("sent", "t2"), ("sent", "t3")]


def test_a_black_box_may_be_a_synchroniser():
    Sync = black_box("sync", {"CLK": m.In(m.Clock), "I": m.In(m.Bit), "O": m.Out(m.Bit)})

    class Design(m.Circuit):
        io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), d=m.In(Byte), go=m.In(m.Bit), O=m.Out(Byte))
        ready = Sync(name="sync")(flop("request", io.go, io.A), CLK=io.B)
        taken = m.Register(Byte, has_enable=True)()
        io.O @= taken(flop("sent", io.d, io.A), CE=ready, CLK=io.B)

    assert found(Design) == [("request", "sync.I"), ("sent", "taken")]
    assert found(Design, inputs={"sync.I": None}) == [("sent", "taken")]


@pytest.mark.parametrize(("reader", "expected"), [("RCLK", 0), ("WCLK", 2)])
def test_a_swapped_black_box_has_the_clocks_of_what_it_replaces(reader, expected):
    class Design(m.Circuit):
        io = m.IO(WCLK=m.In(m.Clock), RCLK=m.In(m.Clock), d=m.In(Byte), O=m.Out(m.Bit))
        fifo = m.AsyncFIFO(Byte, 4, reset_type=None)()
        fifo(flop("sent", io.d, io.WCLK), wr_en=1, rd_en=1, WCLK=io.WCLK, RCLK=io.RCLK)
        io.O @= flop("taken", fifo.empty, io[reader])

    swapped = apply(Design, Rule(m.AsyncFIFO, "vendor", ports={"full": None}))
    assert found(swapped) == found(Design) and len(found(swapped)) == expected


def with_reset(name, T, clocks, synchronised=False):
    class Design(m.Circuit):
        io = m.IO(CLK=m.In(m.Clock), B=m.In(m.Clock), O=m.Out(m.Bit), **{name: m.In(T)})
        total = m.Bit(0)
        for index, clock in enumerate(clocks.split()):
            register, reset = m.Register(m.Bit, reset_type=T)(name=f"r{index}"), io[name]
            if synchronised and clock == "B":
                reset = m.lib.ResetSynchronizer()()(I=reset, CLK=io.B)
            total ^= register(~register.O, CLK=io[clock], **{T.__name__.upper(): reset})
        io.O @= total

    return Design


@pytest.mark.parametrize("T", [m.Reset, m.ResetN, m.AsyncReset, m.AsyncResetN])
def test_a_reset_belongs_to_one_clock(T):
    usual = T.__name__.upper()
    assert found(with_reset(usual, T, "CLK B B")) == [(usual, "r1"), (usual, "r2")]
    assert found(with_reset(usual, T, "B")) == [(usual, "r0")]
    assert found(with_reset(usual, T, "B"), inputs={usual: "B"}) == []
    assert found(with_reset("rst", T, "CLK B B")) == [("rst", "r0")]
    assert found(with_reset("rst", T, "B B")) == []


@pytest.mark.parametrize("name", ["ASYNCRESET", "rst"])
def test_a_reset_synchroniser_mends_it(name):
    assert found(with_reset(name, m.AsyncReset, "CLK B", synchronised=True)) == []


def test_any_input_belongs_to_one_clock_unless_it_is_static():
    body = "always @(posedge A) other <= y ^ other; always @(posedge B) busy <= y ? 0 : !busy;"
    (crossing,) = clock_crossings(m.define_from_verilog(TOP % body)[0])
    assert crossing.source == "y" and "say so in `inputs`" in crossing.reason
    assert in_verilog(body, inputs={"y": "static"}) == []


GRAY = """module top(input A, B, output reg [3:0] O);
  reg [3:0] n, code, first; reg last;
  always @(posedge A) begin last <= n == 8; n <= last ? 0 : n + 1; code <= n ^ (n >> 1); end
  always @(posedge B) begin first <= code; O <= first; end
endmodule"""


def test_a_gray_code_may_jump_and_so_needs_a_waiver():
    assert found(m.define_from_verilog(GRAY)[0]) == [("code", "first")]


@pytest.mark.parametrize(("reader", "is_safe"), [("RCLK", True), ("WCLK", False)])
def test_the_words_of_async_fifos_belong_to_their_reader(reader, is_safe):
    class Design(m.Circuit):
        io = m.IO(WCLK=m.In(m.Clock), RCLK=m.In(m.Clock), d=m.In(Byte), O=m.Out(Byte))
        total = Byte(0)
        for depth in (2, 8):
            fifo = m.AsyncFIFO(Byte, depth, reset_type=None)()
            fifo(io.d, wr_en=1, rd_en=1, WCLK=io.WCLK, RCLK=io.RCLK)
            total += fifo.O
        io.O @= flop("taken", total, io[reader])

    assert (found(Design) == []) == is_safe
