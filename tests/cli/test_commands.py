import json
import re
import shutil
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

import hwdsl as m
from hwdsl.passes import pipeline
from tests.support.tools import need

VENDOR = Path(__file__).parents[2] / "examples" / "riscv" / "vendor"
SUM = ("design.py:Sum", "-p", "width=8")
SWAPPED = ("design.py:Buffers", "--rules", "rules.toml")


@pytest.fixture
def rules(hwdsl):
    """The vendor's FIFO and its rule. Gives a function that edits those files."""
    shutil.copy(VENDOR / "vendor_fifo.v", ".")
    Path("rules.toml").write_text((VENDOR / "rules.toml").read_text().rpartition("[[rule]]")[0])

    def edit(name, old, new):
        assert old in Path(name).read_text()
        Path(name).write_text(Path(name).read_text().replace(old, new))

    return edit


def assert_it_sums(design):
    sim = m.Simulator(design)
    assert [sim(x=200), sim(x=100)] == [200, 44]


def test_compile_writes_verilog_that_works(hwdsl):
    assert hwdsl("compile", *SUM, "-o", "a folder/sum.v") == (0, "", "")
    assert_it_sums(m.from_verilog(["a folder/sum.v"], "Sum"))
    assert hwdsl("compile", *SUM).out == Path("a folder/sum.v").read_text()


@pytest.mark.parametrize(
    ("words", "file", "text"),
    [
        (["-o", "out/"], "out/Sum.v", "module Sum"),
        (["-o", "."], "Sum.v", "module Sum"),
        (["-o", "sum", "--source-lines"], "sum.v", "design.py:"),
        (["-o", "sum.json"], "sum.json", '"namespaces"'),
        (["-o", "sum", "-f", "mlir"], "sum.mlir", "hw.module @Sum"),
    ],
)
def test_the_path_or_an_option_gives_the_format(hwdsl, words, file, text):
    assert hwdsl("compile", *SUM, *words).status == 0
    assert text in Path(file).read_text()


@pytest.mark.parametrize(("name", "text"), [("coreir", '"namespaces"'), ("mlir", "hw.module")])
def test_every_format_can_go_to_stdout(hwdsl, name, text):
    assert text in hwdsl("compile", *SUM, "-f", name).out


def test_compile_with_rules_a_file_list_and_a_report(hwdsl, rules):
    assert hwdsl("compile", *SWAPPED, "-o", "top.v", "--file-list", "--report").status == 0
    listed = [Path(line).name for line in Path("top.f").read_text().splitlines()]
    assert listed == ["vendor_fifo.v", "top.v"]
    (swap,) = json.loads(Path("top.report.json").read_text())["swaps"]
    assert (swap["module"], swap["parameters"]) == ("vendor_fifo", {"WIDTH": 8, "DEPTH": 2})
    assert len(swap["instances"]) == 2


def test_compile_for_a_chip(hwdsl):
    design = ("hwdsl.lib:StreamArbiter", "-p", "T=UInt[8]", "-p", "n=2")
    options = ("--dialect", "sv", "--split", "--no-power-up", "--prefix", "bus_")
    assert hwdsl("compile", *design, "-o", "rtl/", *options).status == 0
    listed = [Path(line) for line in Path("rtl/StreamArbiter.f").read_text().splitlines()]
    assert [path.name for path in listed] == ["bus_RoundRobinArbiter.sv", "StreamArbiter.sv"]
    assert "logic [1:0] favoured;" in listed[0].read_text()
    assert hwdsl("compile", *design, "-o", "one.sv").status == 0
    assert "always_ff" in Path("one.sv").read_text()
    assert hwdsl("compile", *design, "--split").status == 2


def test_rules_in_python_share_the_designs_generators(hwdsl):
    Path("swaps.py").write_text(
        "import hwdsl as m\nfrom design import Sum\nRULE = m.externalize.Rule(Sum, 'their_sum')"
    )
    assert "their_sum " in hwdsl("compile", "design.py:Buffers", "-r", "swaps.py:RULE").out


def test_info_counts_through_the_hierarchy(hwdsl):
    def rows(*words):
        return [line.split() for line in hwdsl("info", *words).out.splitlines()]

    listed = rows("design.py:Sum", "-p", "width=12")
    assert ["x", "input", "UInt[12]"] in listed
    assert listed[-3:] == [[], ["Op", "Count"], ["add", "1"]]
    listed = {row[0]: row for row in rows("design.py:Buffers") if row}
    assert listed["sums_1"][-3:] == ["1", "8", "0"]
    assert listed["(top)"][-1] == str(2 * 2 * 8)
    assert int(listed["(top)"][-3]) == 2 * (1 + int(listed["queues_0"][-3]))
    assert listed["queues_1"][1] == "..."  # the same circuit, which has been opened above
    assert "sums_0" not in hwdsl("info", "design.py:Buffers", "--depth", "0").out


def test_draw(hwdsl):
    need("dot")
    assert hwdsl("draw", *SUM).out.startswith("digraph")
    assert hwdsl("draw", *SUM, "-o", "sum.svg") == (0, "", "")
    assert "total" in "".join(ElementTree.parse("sum.svg").getroot().itertext())


def test_check_proves_each_distinct_circuit_once(hwdsl, rules):
    status, out, _ = hwdsl("check", *SWAPPED)
    assert (status, out.count("vendor_fifo for FIFO("), out.count("proved:")) == (0, 1, 1)
    heading, row = out.splitlines()[-2:]
    assert heading.split() == ["Cell", "Size", "Verdict", "Time"]
    assert re.fullmatch(r"vendor_fifo +\d+ x \d+ +proved +\d+\.\d s", row)


def test_check_shows_a_fault(hwdsl, rules):
    rules("vendor_fifo.v", "count != DEPTH", "count != DEPTH - 1")
    status, out, _ = hwdsl("check", *SWAPPED, "--vcd", "fault.vcd")
    assert status == 1
    assert "different" in out and out.count("full is") == 1
    assert "$enddefinitions" in Path("fault.vcd").read_text()


def test_a_larger_fifo_passes_only_as_a_stream(hwdsl, rules):
    rules("rules.toml", '"depth"', '"depth + 1"')
    assert hwdsl("check", *SWAPPED).status == 1
    assert hwdsl("check", *SWAPPED, "--stream").status == 0


def test_a_cell_with_no_first_value_passes_only_if_that_is_waived(hwdsl):
    Path("flop.v").write_text(
        "module f(input CLK, I, output reg O); always @(posedge CLK) O <= I; endmodule"
    )
    Path("flop.py").write_text(
        "import hwdsl as m\n"
        "class Top(m.Circuit):\n"
        "    io = m.IO(x=m.In(m.Bit), O=m.Out(m.Bit)) + m.ClockIO()\n"
        "    io.O @= m.Register(m.Bit)()(io.x)\n"
        "RULE = m.externalize.Rule(m.Register, 'f', source='flop.v')\n"
    )
    command = "check", "flop.py:Top", "-r", "flop.py:RULE"
    status, out, _ = hwdsl(*command)
    assert status == 1 and "pass --no-power-up" in out
    assert hwdsl(*command, "--no-power-up").status == 0


@pytest.mark.parametrize(("kind", "status"), [("Reset", 0), ("Bit", 1)])
def test_a_first_reset_is_trusted_only_if_it_is_the_design_s(hwdsl, kind, status):
    Path("flop.v").write_text(
        "module f(input CLK, RESET, I, output reg O = 0); "
        "always @(posedge CLK) O <= RESET | I; endmodule"
    )
    Path("cleared.py").write_text(
        "import hwdsl as m\n"
        "class Top(m.Circuit):\n"
        f"    io = m.IO(x=m.In(m.Bit), r=m.In(m.{kind}), O=m.Out(m.Bit)) + m.ClockIO()\n"
        "    io.O @= m.Register(m.Bit, init=1, reset_type=m.Reset)()(io.x, RESET=m.reset(io.r))\n"
        "RULE = m.externalize.Rule(m.Register, 'f', source='flop.v')\n"
    )
    command = "check", "cleared.py:Top", "-r", "cleared.py:RULE"
    assert hwdsl(*command).status == status
    assert hwdsl(*command, "--trust-resets").status == 0


def test_a_black_box_is_undecided(hwdsl, rules):
    rules("rules.toml", 'source = "vendor_fifo.v"', "")
    status, out, _ = hwdsl("check", *SWAPPED)
    assert status == 3 and "black box" in out


def test_a_check_of_nothing_does_not_pass(hwdsl, rules):
    rules("rules.toml", "[[rule]]", "[[rule]]\noptional = true")
    status, _, err = hwdsl("check", *SUM, "-r", "rules.toml")
    assert status == 2 and "nothing was checked" in err


def test_a_misspelt_target_writes_nothing(hwdsl, rules):
    rules("rules.toml", '"FIFO"', '"fifo"')
    status, _, err = hwdsl("compile", *SWAPPED, "-o", "top.v")
    assert status == 2 and "Did you mean 'FIFO'?" in err and not Path("top.v").exists()


IDS = """
import hwdsl as m
class Id(m.Circuit):
    io = m.IO(O=m.Out(m.UInt[8]))
    io.O @= m.Parameter(m.UInt[8], "ID", 1)
class Top(m.Circuit):
    io = m.IO(O=m.Out(m.UInt[8]))
    io.O @= Id(name="a").O + Id(name="b").O + Id(name="c", ID=2).O
class ByPath(m.externalize.Rule):
    def connect(self, c, io, cell, path):
        io.O @= m.uint(cell.O) + int(path == "b")
settings = {"module": "id", "source": "id.v"}
right = m.externalize.Rule(Id, parameters=lambda c: {"ID": c.ID}, **settings)
forgetful = m.externalize.Rule(Id, **settings)
by_path = ByPath(Id, parameters=lambda c: {"ID": c.ID}, **settings)
"""


@pytest.mark.parametrize(
    ("rule", "verdicts"),
    [
        ("right", "proved proved"),
        ("forgetful", "proved different"),
        ("by_path", "proved different proved"),
    ],
)
def test_check_proves_each_instance_as_it_was_swapped(hwdsl, rule, verdicts):
    Path("ids.py").write_text(IDS)
    Path("id.v").write_text(
        "module id #(parameter ID = 1) (output [7:0] O); assign O = ID; endmodule"
    )
    status, out, _ = hwdsl("check", "ids.py:Top", "-r", f"ids.py:{rule}")
    assert re.findall(r"^  (proved|different)", out, re.MULTILINE) == verdicts.split()
    assert status == ("different" in verdicts)


def test_crossings(hwdsl):
    Path("two.py").write_text(
        "import hwdsl as m\n"
        "class Two(m.Circuit):\n"
        "    io = m.IO(A=m.In(m.Clock), B=m.In(m.Clock), x=m.In(m.Bit), O=m.Out(m.Bit))\n"
        "    sent = m.Register(m.Bit)()(~io.x, CLK=io.A)\n"
        "    io.O @= m.Register(m.Bit)()(~sent, CLK=io.B)\n"
    )
    status, out, _ = hwdsl("crossings", "two.py")
    assert status == 1 and "two.py:5" in out and out.endswith("1 unsafe crossing\n")
    assert hwdsl("crossings", "two.py", "--related", "A, B") == (0, "no unsafe crossings\n", "")
    assert hwdsl("crossings", "two.py", "--waive", "*, *") == (0, "no unsafe crossings\n", "")
    assert hwdsl("crossings", "two.py", "--input", "x=async").out.endswith("2 unsafe crossings\n")


def test_a_binary_runs_and_can_be_listed(hwdsl):
    targets = ["-t", "native", "level=1", "-t", "NVPTX", "chip=sm_90"]
    assert hwdsl("binary", *SUM, "-o", "sum.hwbin", *targets).status == 0
    assert_it_sums(m.targets.Binary.load("sum.hwbin"))
    out = hwdsl("info", "sum.hwbin").out
    assert "UInt[8]" in out and "Native" in out and "sm_90" in out
    assert "holds no netlist" in hwdsl("draw", "sum.hwbin").err


def test_mesh_gives_a_prediction(hwdsl):
    status, out, _ = hwdsl("mesh", "design.py:Buffers", "--mesh", "1x2", "--latency", "5")
    assert status == 0
    assert "Mesh(1, 2)" in out and "Prediction" in out and "5 us" in out


def test_check_passes_names_a_pass_that_breaks_the_design(hwdsl, monkeypatch):
    assert hwdsl("compile", *SUM, "--check-passes").status == 0

    def forget_resets(module, keep_cells):
        cells = [replace(cell, reset=None, reset_value=None) for cell in module.cells]
        return replace(module, cells=tuple(cells))

    monkeypatch.setattr(pipeline, "prune", forget_resets)
    assert hwdsl("compile", *SUM).status == 0
    status, out, err = hwdsl("compile", *SUM, "--check-passes")
    assert (status, out) == (70, "")
    assert "the pass 'prune' changed Sum" in err
