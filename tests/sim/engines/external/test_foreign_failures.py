"""What foreign Verilog can do that ours cannot: give an X or a Z, and call $error."""

import pytest

import hwdsl as m
from hwdsl.sim import XValue
from tests.sim.test_waveforms import read_vcd
from tests.support.tools import need

U8 = m.UInt[8]
FLOATING = """
module floating(input clk, input set, output reg flag, output reg signed [7:0] x, output [7:0] z,
                output [1099:0] wide, output [3:0] half);
  always @(posedge clk) if (set) begin flag <= 0; x <= -3; end
  assign wide = {x, 1092'd5};
  assign half = {x[1:0], 2'b01};
endmodule
"""


def circuit(text):
    need("iverilog", "vvp")
    return m.externalize.define_from_verilog(text)[0]


@pytest.fixture
def sim():
    with m.Simulator(circuit(FLOATING), "icarus") as sim:
        yield sim


@pytest.mark.parametrize(
    ("name", "value", "shown"),
    [
        ("flag", 0, "X"),
        ("x", 0, "X"),
        ("z", 0, "Z"),
        ("half", 1, "4'bxx01"),
        ("wide", 5, "1100'bx"),
    ],
)
def test_expect_fails_on_it_and_a_read_equals_no_number(sim, name, value, shown):
    with pytest.raises(m.SimulationFailure, match=f"{name} is {shown}"):
        sim.expect({name: value})
    read = sim.peek(name)
    assert isinstance(read, XValue) and read not in (value, sim.peek(name))
    for use in (bool, int, lambda v: v != 0, lambda v: v < 1, lambda v: v + 0, lambda v: [0][v]):
        with pytest.raises(m.HardwareError, match="is no number"):
            use(read)


def test_known_bits_can_be_picked_out(sim):
    assert (sim.peek("half") & 3, sim.peek("wide") >> 2 & 0xFF) == (1, 1)
    assert isinstance(sim.peek("half") & 7, XValue)
    with pytest.raises(TypeError, match="give an int"):
        sim.poke(set=sim.peek("flag"))


def test_calls_runs_and_waveforms_keep_it(sim):
    assert repr(sim(set=0)[:3]) == "(X, X, Z)"
    outputs = sim.run(set=[1, 0])
    assert repr(outputs["x"].tolist()) == "[X, -3]"
    assert (outputs["flag"] == 0).tolist() == [False, True]
    assert str(sim.waveform("flag", "x")).splitlines()[1:] == [
        "flag   |X      |0",
        "x      |X      |-3",
    ]
    assert sim.run(2)["x"].dtype == "int64"
    sim.expect(x=-3, wide=253 << 1092 | 5)


def test_a_trace_has_it(tmp_path):
    with m.Simulator(circuit(FLOATING), "icarus", tmp_path / "run.vcd") as sim:
        sim(set=1)
    changes = read_vcd(tmp_path / "run.vcd")
    assert changes["floating.flag"] == [(0, "x"), (5, "0")]
    assert changes["floating.half"] == [(0, "xx01"), (5, 5)]


def test_it_is_no_condition_to_wait_on(sim):
    with pytest.raises(m.SimulationFailure, match="flag is X"):
        sim.run_until("flag", timeout=3)
    with pytest.raises(m.SimulationFailure, match="flag is X"):
        sim.run_benches(sim.until("flag", timeout=3))


def test_our_own_logic_does_not_take_it_for_false():
    floating = circuit(FLOATING)

    class User(m.Generator2):
        def __init__(self):
            self.vendor = floating()
            self.count = m.Register(U8, reset_type=m.Reset)()
            self.enabled, self.addressed = m.Memory(2, U8)(), m.Memory(2, U8)()

        def __call__(self, checks: m.Bit) -> tuple[U8, U8]:
            flag = self.vendor(m.Bit(0))[0]
            assert not (checks and flag), "flagged"
            old = self.enabled[0] + self.addressed[0]
            self.addressed[m.uint(flag)] = 1
            if flag:
                self.count += 1
                self.enabled[1] = 1
            return self.count.prev(), old

    with m.Simulator(User(), "icarus") as sim:
        sim.step()
        assert repr([sim.dump("enabled"), sim.dump("addressed")]) == "[[0, X], [X, X]]"
        with pytest.raises(m.SimulationFailure, match="O0 is 8'b0000000x, expected 0"):
            sim.expect(O0=0)
        sim.reset()
        sim.expect(O0=0)
        with pytest.raises(m.SimulationFailure, match=r"(?s)flagged.*its condition is X"):
            sim(checks=1)


def test_it_is_no_clock_edge():
    floating = circuit(FLOATING)

    class Gated(m.Circuit):
        io = m.IO(O=m.Out(U8)) + m.ClockIO()
        gate, count = m.ClockGate()(), m.Register(U8)()
        count.CLK @= gate(floating()(m.Bit(0))[0])
        io.O @= count(count.O + 1)

    with m.Simulator(Gated, "icarus") as sim, pytest.raises(AssertionError, match="a clock is X"):
        sim.step()


ERRING = """
module erring(input clk, input stops, output reg [7:0] count = 0);
  always @(posedge clk) begin
    count <= count + 1;
    if (count == 3 || count == 9) begin $write("no newline"); $error("bad count"); end
    if (stops) $stop;
  end
endmodule
"""


@pytest.mark.parametrize("backend", ["icarus", "verilator"])
def test_an_error_ends_the_run_in_its_own_cycle(backend):
    need(backend.replace("icarus", "iverilog"))
    with m.Simulator(circuit(ERRING), backend) as sim:
        for cycle, run in ((3, sim.step), (9, sim.run)):
            with pytest.raises(
                m.SimulationFailure, match=f"in cycle {cycle}: .*bad count"
            ) as caught:
                run(50)
            assert (sim.cycle, caught.value.waveform["count"][-1]) == (cycle + 1, cycle)
        with pytest.raises((m.SimulationFailure, m.ToolError)[backend == "icarus"]):
            sim(stops=1)


def test_an_error_at_power_up_fails_at_once():
    text = 'module early(input rst); initial $error("bad depth"); endmodule'
    need("iverilog", "vvp")
    (early,) = m.externalize.define_from_verilog(text, type_map={"rst": m.In(m.Reset)})
    with pytest.raises(m.SimulationFailure, match="bad depth"):
        m.Simulator(early, "icarus")


@pytest.mark.parametrize("backend", ["icarus", "verilator"])
@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('final if (!a) $error("unfinished");', "unfinished"),
        ('reg rom [0:1]; initial $readmemh("absent.hex", rom); assign o = rom[a];', "absent.hex"),
    ],
)
def test_a_final_check_and_a_missing_image_fail(backend, body, words):
    need(backend.replace("icarus", "iverilog"))
    with pytest.raises(m.SimulationFailure, match=words):
        m.Simulator(circuit(f"module t(input a, output o); {body} endmodule"), backend).close()


@pytest.mark.parametrize("before", ["", '$write("so far ");'])
def test_a_fatal_in_a_final_block_fails_the_close(before):
    text = f'module t(input x, output y); assign y = x; final begin {before} $fatal(1, "bad"); end'
    sim = m.Simulator(circuit(text + " endmodule"), "icarus")
    with pytest.raises(m.SimulationFailure, match="bad"):
        sim.close()


def side_by_side(One, Other):
    class Both(m.Circuit):
        io = m.IO(a=m.Out(m.Bits[4]), b=m.Out(m.Bits[4]))
        io.a @= One().o
        io.b @= Other().o

    return Both


@pytest.mark.parametrize("backend", ["icarus", "verilator"])
def test_one_module_s_defines_may_not_change_another(backend, tmp_path):
    need("iverilog", "verilator")
    for name in "ab":
        body = "assign o =\n`ifdef FAST\n1 +\n`endif\n2;"
        (tmp_path / f"{name}.v").write_text(f"module {name}(output [3:0] o); {body} endmodule")
    fast = m.from_verilog(tmp_path / "a.v", defines={"FAST": 1})
    with pytest.raises(m.WiringError, match="macros or includes change b"):
        m.Simulator(side_by_side(fast, m.from_verilog(tmp_path / "b.v")), backend)
    for use in (m.to_verilog, lambda design: m.Simulator(design, backend)):
        with pytest.raises(m.WiringError, match="two foreign modules are named a"):
            use(side_by_side(fast, m.from_verilog(tmp_path / "a.v")))


def test_each_source_includes_the_file_beside_it(tmp_path):
    need("iverilog", "vvp")
    for name, value in (("a", 1), ("b", 2)):
        (tmp_path / name).mkdir()
        (tmp_path / name / "value.vh").write_text(f"assign o = {value};\n")
        text = f'module {name}(output [3:0] o);\n`include "value.vh"\nendmodule'
        (tmp_path / name / "top.v").write_text(text)
    both = side_by_side(*(m.from_verilog(tmp_path / name / "top.v") for name in "ab"))
    with m.Simulator(both, "icarus") as sim:
        sim.expect(a=1, b=2)
