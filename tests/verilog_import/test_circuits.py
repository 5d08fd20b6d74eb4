"""Foreign modules as circuits."""

import pytest

import hwdsl as m
from tests.support.tools import need

TEXT = """\
`define ONE 1
// Zähler
module step #(parameter W = 4) (input [W-1:0] a, output [W-1:0] y);
  assign y = a + `ONE;
endmodule
module counter #(parameter W = 4) (input clk, input rst_n, input en, output reg [W-1:0] count);
  wire [W-1:0] next;
  step #(W) s(count, next);
  always @(posedge clk) if (!rst_n) count <= 0; else if (en) count <= next;
endmodule
"""


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def path(tmp_path):
    (tmp_path / "counter.v").write_bytes(TEXT.replace("\n", "\r\n").encode("latin-1"))
    return tmp_path / "counter.v"


def around(circuit, width=4):
    class Top(m.Generator2):
        def __init__(self):
            self.counter = circuit()

        def __call__(self, en: m.Bit) -> m.UInt[width]:
            return self.counter(en)

    return Top()


@pytest.mark.parametrize("backend", ["jit", "interp", "icarus"])
@pytest.mark.parametrize("how", ["from_verilog", "declare", "define"])
def test_a_foreign_module_gets_the_clock_and_reset_and_runs(path, how, backend):
    if backend == "icarus":
        need("iverilog", "vvp")
    types = {"rst_n": m.In(m.ResetN)}
    if how == "from_verilog":
        circuit = m.from_verilog([path], type_map=types)
    else:
        read = getattr(m, f"{how}_from_verilog_file")
        (circuit,) = read(path, target_modules=["counter"], type_map=types)
    with m.Simulator(around(circuit), backend=backend) as sim:
        sim.reset()
        assert [sim(en=en) for en in (1, 0, 1, 1)] == [0, 1, 1, 2]


def test_only_a_defined_module_is_copied_into_the_output_and_only_once(path):
    def verilog(circuits):
        step, counter = circuits

        class Both(m.Circuit):
            io = m.IO(on=m.In(m.Bit), y=m.Out(m.Bits[4])) + m.ClockIO()
            io.y @= step()(counter()(io.on, io.on))

        return m.to_verilog(Both)

    assert verilog(m.declare_from_verilog_file(path)).count("module ") == 1
    assert verilog(m.externalize.declare_from_verilog(TEXT)).count("module ") == 1
    for circuits in (m.define_from_verilog_file(path), m.externalize.define_from_verilog(TEXT)):
        assert verilog(circuits).count("module step") == 1


@pytest.mark.parametrize("read", [m.declare_from_verilog_file, m.define_from_verilog_file])
def test_an_instance_may_set_verilog_parameters_as_in_magma(path, read):
    (step,) = read(path, target_modules=["step"])

    class Wide(m.Circuit):
        io = m.IO(a=m.In(m.Bits[8]), y=m.Out(m.Bits[8]))
        io.y @= step(name="wide", W=8)(io.a)

    assert ".W(8)" in m.to_verilog(Wide)
    assert m.Simulator(Wide)(a=127) == 128
    with pytest.raises(m.HardwareError, match="Did you mean 'W'"):

        class Wrong(m.Circuit):
            io = m.IO()
            step(w=8)


def test_type_map_takes_the_users_enum(path):
    class Phase(m.Enum):
        A, B, C, D = range(4)

    step = m.from_verilog(path, "step", {"W": 2}, type_map={"a": Phase, "y": Phase})

    class Next(m.Generator2):
        def __call__(self, phase: Phase) -> m.Bit:
            return step()(phase) == Phase.C

    assert [m.Simulator(Next())(phase=each) for each in (Phase.A, Phase.B)] == [0, 1]


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ({"rstn": m.ResetN}, "Did you mean 'rst_n'?"),
        ({"count": m.UInt[5]}, "an output of type Bits\\[4\\]"),
        ({"count": m.In(m.UInt[4])}, "an output of type Bits\\[4\\]"),
        ({"count": m.Tuple[m.Bit, m.Bits[3]]}, "m.from_bits"),
    ],
)
def test_a_type_that_does_not_fit_its_port_is_an_error(path, types, message):
    with pytest.raises(m.HardwareError, match=message):
        m.from_verilog(path, type_map=types)


def sometimes(circuit):
    class Sometimes(m.Generator2):
        def __init__(self):
            self.part = circuit()

        def __call__(self, go: m.Bit) -> m.Bit:
            return go and self.part(1, 1) == 1

    return Sometimes()


def test_a_clocked_module_cannot_be_called_under_a_condition(path):
    with pytest.raises(m.HardwareError, match="state cannot be held"):
        sometimes(m.from_verilog(path))


def test_state_on_a_clock_that_logic_hides_is_not_taken_for_none(tmp_path):
    (tmp_path / "gated.v").write_text(
        """module gated(input tick, input en, output reg q);
          wire both = tick & en;
          always @(posedge both) q <= !q;
        endmodule"""
    )
    with pytest.raises(m.HardwareError, match=r"(?s)told to be its clock.*type_map"):
        sometimes(m.from_verilog("gated.v"))
    gated = m.from_verilog("gated.v", type_map={"tick": m.Clock})
    sim = m.Simulator(gated)
    assert [sim(en=en) for en in (1, 0, 1, 0)] == [0, 1, 1, 0]


def test_the_delay_of_a_nonblocking_assignment_is_dropped_only_for_synthesis(tmp_path):
    path = tmp_path / "flop.v"
    flop = "module flop(input clk, d, output reg q); always @(posedge clk) {}; endmodule"
    path.write_text(flop.format("q <= #1 d"))
    with pytest.raises(m.UnsupportedError, match="Add SYNTHESIS to defines"):
        m.Simulator(m.from_verilog(path), "interp")
    sim = m.Simulator(m.from_verilog(path, defines={"SYNTHESIS": 1}), "interp")
    assert [sim(d=d) for d in (1, 0, 1, 1)] == [0, 1, 0, 1]
    path.write_text(flop.format("#1 q <= d"))  # this one samples later
    with pytest.raises(m.UnsupportedError, match="cannot import a delay"):
        m.Simulator(m.from_verilog(path, defines={"SYNTHESIS": 1}), "interp")
