"""`m.tristate`: its errors, its Verilog, and the tools that take it."""

import subprocess

import pytest

import hwdsl as m
from tests.support.pins import Bus, OpenDrain, Port
from tests.support.tools import need

BENCH = """\
module bench;
  reg [3:0] out, drive; wire [3:0] gpio, O; integer i;
  Port dut (.gpio(gpio), .out(out), .drive(drive), .O(O));
  initial for (i = 0; i < 256; i = i + 1) begin {drive, out} = i; #1 $display("%b", gpio); end
endmodule
"""


@pytest.mark.parametrize("dialect", ["verilog", "sv"])
def test_the_verilog_really_lets_go(dialect, tmp_path):
    need("iverilog", "vvp", "verilator")
    (tmp_path / "Port.sv").write_text(m.to_verilog(Port(), dialect=dialect))
    (tmp_path / "bench.v").write_text(BENCH)
    subprocess.run(["iverilog", "-g2012", "bench.v", "Port.sv"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "-n", "a.out"], cwd=tmp_path, text=True)
    assert printed.split() == [
        "".join(str(i >> bit & 1) if i >> 4 + bit & 1 else "zzz1"[bit] for bit in (3, 2, 1, 0))
        for i in range(256)
    ]
    subprocess.run(["verilator", "--lint-only", "-Wall", "Port.sv"], cwd=tmp_path, check=True)


@pytest.mark.parametrize("backend", ["icarus", "verilator"])
def test_a_foreign_pad_is_poked_and_let_go_alike_on_both_simulators(backend):
    need("iverilog", "vvp", "verilator")
    Pad = m.define_from_verilog(
        "module pad(inout [1:0] p, input low, output [1:0] O);\n"
        "  assign p = low ? 2'b00 : 2'bzz; pullup (p[0]); pullup (p[1]); assign O = p;\n"
        "endmodule"
    )[0]
    with m.Simulator(Pad, backend) as sim:
        assert [sim(p=None), sim(p=1), sim(p=None, low=1), sim(p=0)] == [3, 1, 0, 0]
        sim.poke(p=2)
        with pytest.raises(m.SimulationFailure, match="two drivers of p disagree"):
            sim.step()
        sim.poke(p=None)


def test_a_tristate_shares_a_pin_with_a_foreign_pad():
    need("iverilog", "vvp")
    text = "module weak_up(inout p); pullup (p); endmodule"

    class Top(m.Circuit):
        io = m.IO(pin=m.InOut(m.Bit), low=m.In(m.Bit), O=m.Out(m.Bit))
        m.wire(io.pin, m.define_from_verilog(text)[0]().p)
        io.O @= m.tristate(io.pin, 0, enable=io.low)

    with m.Simulator(Top, "icarus") as sim:
        assert [sim(low=0), sim(low=1), sim(low=0, pin=0)] == [1, 0, 0]
    with pytest.raises(m.UnsupportedError, match="icarus"):
        m.Simulator(Top)


def test_pins_in_a_bundle_and_in_lanes():
    class I2C(m.Product):
        scl = m.InOut(m.Bit)
        sda = m.InOut(m.Bit)

    class Top(m.Circuit):
        io = m.IO(bus=I2C, O=m.Out(m.Bit))
        io.O @= m.tristate(io.bus.scl, 0, 0, pull=1) & m.tristate(io.bus.sda, 0, 0, pull=1)

    sim = m.Simulator(Top, "interp")
    sim.poke(bus={"scl": 0, "sda": 0})
    sim.poke(bus={"scl": None})
    assert sim.peek("bus") == {"scl": 1, "sda": 0}
    assert sim(bus=None) == 1
    lanes = m.Simulator(Top, lanes=3)
    lanes.poke(bus_sda=[None, 0, 1])
    assert lanes.peek("O").tolist() == [1, 0, 1]


def test_a_binary_keeps_its_pins(tmp_path):
    m.to_binary(Bus()).save(tmp_path / "bus.hwbin")
    sim = m.Simulator(m.targets.Binary.load(tmp_path / "bus.hwbin"))
    assert [sim(sda=None), sim(sda=0), sim(sda=None, a=1)] == [1, 0, 0]


class PushPull(m.Generator2):
    def __init__(self, exclusive):
        self.io = io = m.IO(pin=m.InOut(m.Bit), a=m.In(m.Bit), b=m.In(m.Bit))
        m.tristate(io.pin, 0, enable=io.a)
        m.tristate(io.pin, 1, enable=io.b & ~io.a if exclusive else io.b)


def test_proofs_find_two_drivers_and_leave_the_outside_free():
    assert m.verify.prove(PushPull(True)).status == "proved"
    assert "two drivers of pin disagree" in m.verify.prove(PushPull(False)).reason
    assert m.verify.prove(Bus(), always=lambda a, O: not (a and O)).status == "proved"
    assert m.verify.prove(Bus(), always=lambda a, b, sda: a or b or sda).status == "different"
    assert m.verify.equivalent(PushPull(True), PushPull(False)).status == "different"


def test_other_tools_take_a_pin():
    assert m.verify.compare(Port(), backends=("interp", "jit"), cycles=50)

    class Sampled(m.Circuit):
        io = m.IO(CLK=m.In(m.Clock), sda=m.InOut(m.Bit), O=m.Out(m.Bit))
        io.O @= m.register(m.tristate(io.sda, 0, enable=0))

    (crossing,) = m.verify.clock_crossings(Sampled, inputs={"sda": None})
    assert crossing.source == "sda"
    assert m.emit.to_dot(Bus())
    with pytest.raises(m.UnsupportedError, match="MLIR has no tristate"):
        m.emit.to_mlir(Bus())


def not_a_pin(io):
    m.tristate(io.x, 0, enable=1)  # here


def wrong_enable(io):
    m.tristate(io.pin, 0, enable=m.concat(io.x, io.x))  # here


def wrong_pull(io):
    m.tristate(io.pin, 0, enable=io.x, pull="up")  # here


def both_pulls(io):
    m.tristate(io.pin, 0, enable=0, pull=0)
    m.tristate(io.pin, 0, enable=0, pull=1)  # here


def called_sometimes(io):
    device = OpenDrain()()
    device.sda @= io.pin
    with m.when(io.x):
        device(1)  # here


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (not_a_pin, "other than an inout"),
        (wrong_enable, "enable has 2 bits"),
        (wrong_pull, "pull is 0, 1 or None"),
        (both_pulls, "both up and down"),
        (called_sometimes, "not called in every cycle"),
    ],
)
def test_errors_name_the_line(body, message):
    class Top(m.Generator2):
        def __init__(self):
            self.io = m.IO(x=m.In(m.Bit), pin=m.InOut(m.Bit))
            body(self.io)

    with pytest.raises(m.HardwareError, match=message) as caught:
        Top()
    assert caught.value.where[0].text.endswith("# here")


def test_a_pin_that_drives_itself_is_a_loop():
    class Top(m.Circuit):
        io = m.IO(pin=m.InOut(m.Bit))
        m.tristate(io.pin, 0, enable=m.tristate(io.pin, 0, enable=0, pull=1))

    with pytest.raises(m.LoopError):
        m.Simulator(Top)
