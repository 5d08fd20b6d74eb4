"""Timing constraints. OpenSTA judges the SDC, on a netlist from Yosys."""

import json
import re
import subprocess

import pytest

import hwdsl as m
from hwdsl.cli import main
from tests.support.pins import Port
from tests.support.tools import need

Byte = m.UInt[8]
# The clocks' edges come within 0.5 ns, so any path between them that is still timed fails.
PERIODS = {"a": 20, "b": 20.5}


def _arc(pin, kind, *tables):
    values = " ".join(f'{table} (scalar) {{ values ("0.4"); }}' for table in tables)
    return f'timing () {{ related_pin: "{pin}"; timing_type: {kind}; {values} }}'


def _delay(pin, kind="combinational"):
    return _arc(pin, kind, "cell_rise", "cell_fall", "rise_transition", "fall_transition")


def _gate(name, inputs, function):
    pins = " ".join(f"pin ({pin}) {{ direction: input; }}" for pin in inputs)
    output = f'direction: output; function: "{function}"; {" ".join(map(_delay, inputs))}'
    return f"cell ({name}) {{ area: 1; {pins} pin (Y) {{ {output} }} }}"


def _flip_flop(reset):
    checks = "rise_constraint", "fall_constraint"
    return f"""cell (DFF_{reset}) {{ area: 1;
  ff (IQ, IQN) {{ clocked_on: "C"; next_state: "D"; {reset}: "R"; }}
  pin (C) {{ direction: input; clock: true; }}
  pin (D) {{ direction: input; {_arc("C", "setup_rising", *checks)} }}
  pin (R) {{ direction: input; {_arc("C", "recovery_rising", *checks)} }}
  pin (Q) {{ direction: output; function: "IQ"; {_delay("C", "rising_edge")} }} }}"""


_THRESHOLDS = " ".join(
    f"{kind}_threshold_pct_{edge}: {level};"
    for kind, level in {"input": 50, "output": 50, "slew_lower": 20, "slew_upper": 80}.items()
    for edge in ("rise", "fall")
)
LIBRARY = f"""library (tiny) {{ time_unit: "1ns"; delay_model: table_lookup; {_THRESHOLDS}
{_gate("BUF", "A", "A")} {_gate("INV", "A", "!A")} {_gate("NAND", "AB", "!(A&B)")}
{_flip_flop("clear")} {_flip_flop("preset")} }}
"""


class Bridge(m.Generator2):
    def __init__(self, depth=4, leak=False):
        self.io = io = m.IO(a=m.In(m.Clock), b=m.In(m.Clock), x=m.In(Byte)) + m.IO(
            O=m.Out(Byte), seen=m.Out(m.Bit)
        )
        self.fifo = m.AsyncFIFO(Byte, depth, reset_type=None)()
        with m.domain(clock=io.a):
            flag = m.register(io.x[0], name="flag")
            clear = m.register(io.x[1], name="clear")
        with m.domain(clock=io.b):
            self.sync = m.lib.BitSynchronizer()()
            self.reset = m.lib.ResetSynchronizer()()
            with m.domain(reset=self.reset(I=m.AsyncReset(clear))):
                io.seen @= m.register(self.sync(flag) ^ (flag if leak else 0), name="last")
            io.O @= m.register(self.fifo(io.x, 1, 1, WCLK=io.a, RCLK=io.b)[0], name="word")


class Divider(m.Generator2):
    def __init__(self, enabled=False):
        self.io = io = m.IO(a=m.In(m.Clock), x=m.In(m.Bit), O=m.Out(m.Bit))
        self.count = m.Register(m.UInt[3])()
        self.count(self.count.O + (io.x if enabled else 1))
        with m.domain(clock=m.Clock(self.count.O[2])):
            io.O @= m.register(io.x)


def timing(design, folder, periods, commands):
    """What OpenSTA prints. Yosys's flip-flops are renamed as commercial tools name them."""
    need("yosys", "sta")
    m.compile(folder / "top", design, constraints=periods)
    (folder / "tiny.lib").write_text(LIBRARY)
    name = m.ir.module_of(design).name
    script = (
        f"read_verilog top.v; hierarchy -top {name}; proc; memory -nordff; "
        "setattr -unset init w:*; techmap; opt_clean; "
        "dfflibmap -liberty tiny.lib; abc -liberty tiny.lib; opt_clean; write_json top.json"
    )
    subprocess.run(["yosys", "-q", "-p", script], cwd=folder, check=True, capture_output=True)
    _name_flip_flops(folder)
    write = "read_json top.json; write_verilog -noattr -noexpr -nohex -nodec netlist.v"
    subprocess.run(["yosys", "-q", "-p", write], cwd=folder, check=True)
    start = f"read_liberty tiny.lib; read_verilog netlist.v; link_design {name}; read_sdc top.sdc"
    (folder / "run.tcl").write_text(f"{start}\n{commands}\nexit\n")
    run = subprocess.run(
        ["sta", "-no_splash", "run.tcl"], cwd=folder, capture_output=True, text=True
    )
    printed = run.stdout + run.stderr
    assert not re.search("Error|not found|not a valid", printed), printed
    return printed


def _name_flip_flops(folder):
    netlist = json.loads((folder / "top.json").read_text())
    declared = re.findall(r"\breg (?:\[\d+:0\] )?(\w+)", (folder / "top.v").read_text())
    for module in netlist["modules"].values():
        names = {}
        for net, each in module["netnames"].items():
            stem, bracket, word = net.partition("[")
            for index, bit in enumerate(each["bits"]) if stem in declared else ():
                names[bit] = f"{stem}_reg{bracket}{word}" + f"[{index}]" * (len(each["bits"]) > 1)
        for index, name in enumerate([name for name in module["cells"] if name.startswith("$")]):
            cell = module["cells"].pop(name)
            (output,) = cell["connections"].get("Q", [None])
            module["cells"][names.get(output, f"g{index}")] = cell
    (folder / "top.json").write_text(json.dumps(netlist))


def violated(design, folder):
    printed = timing(design, folder, PERIODS, "report_checks -format end -group_count 1000")
    assert "(MET)" in printed
    return set(re.findall(r"^(\S+)/\w+ .*VIOLATED", printed, re.MULTILINE))


@pytest.mark.parametrize("depth", [4, 16])
def test_accepted_crossings_meet_timing(depth, tmp_path):
    assert violated(Bridge(depth), tmp_path) == set()


def test_any_other_crossing_is_still_timed(tmp_path):
    assert violated(Bridge(leak=True), tmp_path) == {"last_reg"}
    assert "still timed: flag (a) to last" in (tmp_path / "top.sdc").read_text()


def test_a_divided_clock(tmp_path):
    printed = timing(Divider(), tmp_path, {"a": 20}, "report_clock_properties")
    assert re.search(r"count_reg_2 +160\.0", printed)
    with pytest.warns(UserWarning, match="leave out the clock that count makes"):
        m.compile(tmp_path / "top", Divider(enabled=True), constraints=True)


def test_the_xdc(tmp_path):
    m.compile(tmp_path / "top.sv", Bridge(), constraints={"a": 8})
    text = (tmp_path / "top.xdc").read_text()
    assert "set a_period 8\n" in text and "real period.\nset b_period 10\n" in text
    path = "-from [get_cells {fifo/head_gray_reg[*]}] -to [get_cells {fifo/head_gray_sync0_reg[*]}]"
    assert f"set_max_delay -datapath_only {path}" in text and f"set_bus_skew {path}" in text
    m.compile(tmp_path / "top", Port(), constraints=True)
    assert re.findall("set_property.*", (tmp_path / "top.xdc").read_text()) == [
        "set_property PULLUP TRUE [get_ports {gpio[3]}]"
    ]


@pytest.mark.parametrize(
    ("periods", "message"),
    [
        ({"A": 8}, "Did you mean 'a'"),
        ({"a": 0}, "above 0"),
        ({"a": "8"}, "number"),
        (8, "True, or"),
    ],
)
def test_bad_periods_write_nothing(periods, message, tmp_path):
    with pytest.raises(m.HardwareError, match=message):
        m.compile(tmp_path / "top", Bridge(), constraints=periods)
    assert list(tmp_path.iterdir()) == []


def test_the_command_line(tmp_path):
    design = ["compile", "hwdsl.lib:PulseSynchronizer", "-q", "--period", "ICLK=2.5"]
    assert main([*design, "-o", f"{tmp_path}/pulse.v"]) == 0
    assert "set ICLK_period 2.5" in (tmp_path / "pulse.sdc").read_text()
    assert main(design) == 2
