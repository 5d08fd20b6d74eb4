"""SystemVerilog, a file for each module, and no power-up values."""

import re
import warnings

import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.emit.tools import assert_simulates, run

Byte = m.UInt[8]


class State(m.Enum):
    IDLE, RUN, WAIT, DONE = range(4)


class Machine(m.Generator2, reset_type=m.Reset):
    """Waits for go.

    verilator lint_off WIDTH
    """

    def __init__(self):
        self.state = m.Register(State)()
        self.count = m.lib.Counter(10)()

    def __call__(self, go: m.Bit, x: m.UInt[2], spare: Byte) -> Byte:
        count, _ = self.count(en=go)
        assert count < 10, "too far"
        result = m.uint(spare[2:6], 8)
        match self.state, go, x:
            case State.IDLE, 1, _:
                self.state = State.RUN
            case State.RUN, 0, 1:
                self.state, result = State.WAIT, m.uint(count, 8)
            case State.RUN | State.WAIT, _, 2 | 3 if count != 4:
                self.state, result = State.DONE, Byte(9)
            case State.DONE, _, _:
                self.state, result = State.IDLE, Byte(7)
        return result


def write_for_a_chip(design, folder):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", m.PowerUpWarning)
        m.compile(f"{folder}/", design, dialect="sv", split=True, power_up=False)
    return (folder / f"{design.name}.f").read_text().split()


def test_a_split_design_is_clean_and_equal_to_its_source(tmp_path):
    files = write_for_a_chip(Machine(), tmp_path)
    assert files == [str(tmp_path / name) for name in ("Machine_Counter.sv", "Machine.sv")]
    assert run("verilator", "--lint-only", "-Wall", "--assert", *files, cwd=tmp_path) == ""
    text = (tmp_path / "Machine.sv").read_text()
    for word in ("always_ff", "always_comb", "  State_t state;", "assert property", "/// Waits"):
        assert word in text
    assert not re.search(r"\b(reg|wire|initial)\b", text)
    again = m.from_verilog(files, "Machine", defines={"SYNTHESIS": 1})
    assert m.verify.equivalent(Machine(), again, power_up=False).status == "proved"


@pytest.mark.parametrize("dialect", ["verilog", "sv"])
def test_a_match_with_guards_and_tuples_is_a_case(dialect):
    text = m.to_verilog(Machine(), dialect=dialect)
    assert "case (state)" in text
    assert "cond_" not in text
    assert_simulates(module_of(Machine()), text, cycles=200)


BENCH = """module tb; reg CLK = 0, RESET = 1; reg [7:0] x = 1; Checked dut(.*);
initial begin repeat (4) begin #1 CLK = 1; #1 CLK = 0; RESET = 0; x = x + STEP; end
$display("done"); end endmodule"""


@pytest.mark.parametrize("dialect", ["verilog", "sv"])
@pytest.mark.parametrize(("step", "said"), [(0, "done"), (1, "not three")])
def test_an_assertion_waits_for_the_reset_and_then_fails_the_run(tmp_path, dialect, step, said):
    class Checked(m.Generator2, reset_type=m.Reset):
        def __init__(self):
            self.last = m.Register(Byte)()

        def __call__(self, x: Byte):
            assert self.last != 3, "not three"
            self.last = x

    text = m.to_verilog(Checked(), dialect=dialect, power_up=False)
    (tmp_path / "t.sv").write_text(text + BENCH.replace("STEP", str(step)))
    run("iverilog", "-g2012", "-o", "t", "t.sv", cwd=tmp_path)
    output = run("vvp", "-n", "t", cwd=tmp_path, check=False)
    assert [each for each in ("done", "not three") if each in output] == [said]


def test_the_suffix_chooses_the_dialect(tmp_path):
    m.compile(tmp_path / "x.sv", Machine())
    assert (tmp_path / "x.sv").read_text() == m.to_verilog(Machine(), dialect="sv")


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("x.v", {"dialect": "sv"}, "written to a .sv file"),
        ("x", {"dialect": "vhdl"}, "no dialect 'vhdl'"),
        ("x", {"prefix": "../"}, "the start of a name"),
        ("x", {"output": "mlir", "power_up": False}, "is for Verilog"),
    ],
)
def test_a_bad_option_writes_nothing(tmp_path, name, options, message):
    with pytest.raises(m.RangeError, match=message):
        m.compile(tmp_path / name, Machine(), **options)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("init", [0, 5])
def test_an_init_with_no_reset_is_refused_by_line(init):
    class Lost(m.Circuit):
        io = m.IO(I=m.In(Byte), O=m.Out(Byte)) + m.ClockIO()
        kept = m.Register(Byte, init)()
        io.O @= kept(io.I)

    with pytest.raises(m.UnsupportedError, match=r"kept has an init(.|\n)*kept = m.Register"):
        m.to_verilog(Lost, power_up=False)


class Table(m.Generator2):
    def __init__(self, is_written):
        self.is_written = is_written
        self.words = m.Memory(5, Byte, init=[3, 0, 200, 3])()

    def __call__(self, a: m.UInt[3]) -> Byte:
        word = self.words[a]
        if self.is_written:
            self.words[a] = word + 1
        return word


def test_a_memory_keeps_its_init_only_if_it_is_never_written():
    text = m.to_verilog(Table(False), power_up=False)
    assert "initial" not in text
    assert_simulates(module_of(Table(False)), text)
    with pytest.raises(m.UnsupportedError, match=r"words has an init(.|\n)*self.words = m.Memory"):
        m.to_verilog(Table(True), power_up=False)


def test_an_output_that_no_reset_reaches_is_reported():
    class Two(m.Generator2, output_port_names=["good", "bad"]):
        def __init__(self):
            self.known = m.Register(Byte, reset_type=m.AsyncResetN)()
            self.free = m.Register(Byte)()

        def __call__(self, show: m.Bit) -> tuple[Byte, Byte]:
            self.known += 1
            self.free += 1
            return self.known, self.free if show else 0

    with pytest.warns(m.PowerUpWarning, match="output bad is unknown(.|\n)*on free") as caught:
        m.to_verilog(Two(), power_up=False)
    assert "output good" not in str(caught[0].message)
