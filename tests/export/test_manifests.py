"""The file list and the report that `compile` writes."""

import json
import shutil
import subprocess

import pytest

import hwdsl as m
from tests.support import vendor_rules as vendor
from tests.support.tools import need


@pytest.fixture(autouse=True)
def in_tmp_path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Lane(m.Generator2):
    def __init__(self, depth):
        self.queue = m.FIFO(m.UInt[8], depth)()

    def __call__(self, x: m.UInt[8]) -> m.UInt[8]:
        self.queue.push(x)
        return self.queue.pop()


class Lanes(m.Generator2):
    def __init__(self):
        self.lanes = [Lane(depth)() for depth in (4, 2, 4)]

    def __call__(self, x: m.UInt[8]) -> m.UInt[8]:
        for lane in self.lanes:
            x = lane(x)
        return x


RULES = [vendor.push_pop(when=lambda c: c.depth == 4, defines={"FAST": 1}), vendor.ready_valid()]


def test_the_report_says_which_paths_became_which_module(tmp_path):
    m.compile("out/lanes", Lanes(), externalize=RULES, report=True)
    report = json.loads((tmp_path / "out/lanes.report.json").read_text())
    assert (report["version"], report["top"]) == (1, "Lanes")
    first, second = report["swaps"]
    assert first == {
        "generator": "FIFO",
        "arguments": {
            "T": "UInt[8]",
            "depth": 4,
            "read_latency": 0,
            "almost_full": None,
            "almost_empty": None,
            "reset_type": "Reset",
        },
        "module": "push_pop_fifo",
        "parameters": {"WIDTH": 8, "DEPTH": 4},
        "sources": [str(vendor.VENDOR / "push_pop_fifo.v")],
        "instances": ["lanes_0.queue", "lanes_2.queue"],
    }
    assert (second["module"], second["instances"]) == ("ready_valid_fifo", ["lanes_1.queue"])


def test_other_tools_build_the_design_from_the_file_list(tmp_path):
    need("iverilog", "verilator")
    m.compile("out/lanes", Lanes(), externalize=RULES, file_list=True)
    assert (tmp_path / "out/lanes.f").read_text().splitlines() == [
        "+define+FAST=1",
        str(vendor.VENDOR / "push_pop_fifo.v"),
        str(vendor.VENDOR / "ready_valid_fifo.sv"),
        "out/lanes.v",
    ]
    subprocess.run(["iverilog", "-g2012", "-s", "Lanes", "-f", "out/lanes.f"], check=True)
    lint = ["verilator", "--lint-only", "-Wno-WIDTH", "-f", "out/lanes.f"]
    subprocess.run(lint, check=True)


def test_the_file_list_reads_back_as_the_same_design():
    m.compile("my build/lanes", Lanes(), externalize=RULES, file_list="all.f")
    again = m.from_verilog("all.f", "Lanes", type_map={"RESET": m.Reset})
    sims = [m.Simulator(each, backend="interp") for each in (Lanes(), again)]
    outputs = [[sim(x=x) for x in range(1, 12)] for sim in sims]
    assert outputs[0][3:] == outputs[1][3:] == list(range(1, 9))


def test_no_output_overwrites_a_source_or_another_output(tmp_path):
    source = shutil.copy(vendor.VENDOR / "push_pop_fifo.v", tmp_path / "fifo.v")
    with pytest.raises(m.HardwareError, match="it is a foreign source"):
        m.compile("fifo", Lanes(), externalize=vendor.push_pop(source=source))
    assert source.read_bytes() == (vendor.VENDOR / "push_pop_fifo.v").read_bytes()
    with pytest.raises(m.HardwareError, match="another of the outputs"):
        m.compile("lanes", Lanes(), report="lanes.v")
    assert list(tmp_path.iterdir()) == [source]


def test_a_macro_with_two_values_cannot_go_in_one_list(tmp_path):
    rules = [RULES[0], vendor.ready_valid(defines={"FAST": 0})]
    with pytest.raises(m.HardwareError, match="FAST is 1 for push_pop_fifo and 0 for ready_valid"):
        m.compile("lanes", Lanes(), externalize=rules, file_list=True)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("name", "written"), [("out/top.v", "top"), ("out/", "Lane")])
def test_a_name_may_have_its_suffix_or_be_a_folder(name, written, tmp_path):
    m.compile(name, Lane(2), file_list=True)
    assert {path.name for path in (tmp_path / "out").iterdir()} == {f"{written}.v", f"{written}.f"}


def test_the_circuit_in_the_place_of_the_name_is_explained():
    with pytest.raises(m.KindError, match="the file's name comes first"):
        m.compile(Lane(2), "top")


def test_a_macro_may_not_reach_a_module_that_was_read_without_it(tmp_path):
    body = "(input a, output y);\n`ifdef INVERT\nassign y = !a;\n`else\nassign y = a;\n`endif\n"
    for name in ("one", "other"):
        (tmp_path / f"{name}.v").write_text(f"module {name}{body}endmodule")

    class Both(m.Circuit):
        io = m.IO(I=m.In(m.Bit), O=m.Out(m.Bit))
        io.O @= m.from_verilog("other.v")()(m.from_verilog("one.v", defines={"INVERT": 1})()(io.I))

    with pytest.raises(m.HardwareError, match="macros or includes change other"):
        m.compile("both", Both, file_list=True)


@pytest.mark.parametrize(
    ("first", "included", "changes"),
    [
        ("`define INVERT", "`ifdef INVERT\n!\n`endif", True),
        ("`define OP !", "`ifndef OP\n`define OP\n`endif\n`OP", True),
        ("`define INVERT\n`undef INVERT", "`ifdef INVERT\n!\n`endif", False),
    ],
)
def test_a_macro_of_one_source_may_not_change_a_later_one(tmp_path, first, included, changes):
    (tmp_path / "one.v").write_text(
        f"{first}\nmodule one(input a, output y); assign y = a; endmodule"
    )
    (tmp_path / "op.vh").write_text(included + "\n")
    (tmp_path / "other.v").write_text(
        'module other(input a, output y); assign y =\n`include "op.vh"\na; endmodule'
    )

    class Both(m.Circuit):
        io = m.IO(I=m.In(m.Bit), O=m.Out(m.Bit))
        one = m.from_verilog("one.v")()
        io.O @= m.from_verilog("other.v")()(one(io.I))

    if changes:
        with pytest.raises(m.WiringError, match="macros or includes change other"):
            m.compile("both", Both, file_list=True)
    else:
        m.compile("both", Both, file_list=True)
    assert (tmp_path / "both.f").exists() != changes


def test_a_list_may_not_define_a_module_twice(tmp_path):
    for name in ("one", "other"):
        (tmp_path / f"{name}.v").write_text(
            f"module part; endmodule module {name}(input a, output y); part p(); endmodule"
        )

    class Both(m.Circuit):
        io = m.IO(I=m.In(m.Bit), O=m.Out(m.Bit))
        io.O @= m.from_verilog("other.v")()(m.from_verilog("one.v")()(io.I))

    with pytest.raises(m.HardwareError, match="in one file list: module part is defined twice"):
        m.compile("both", Both, file_list=True)


@pytest.mark.parametrize(
    ("first", "defines"),
    [("", {"SYNTHESIS": 1}), ("`define SYNTHESIS", {}), ("", {"HWDSL_FAIL": "$stop"})],
)
def test_a_foreign_macro_may_not_remove_our_assertions(tmp_path, first, defines):
    (tmp_path / "one.v").write_text(f"{first}\nmodule one(input a, output y); endmodule")
    (tmp_path / "last.v").write_text("`undef SYNTHESIS\n`undef HWDSL_FAIL\n")

    class Top(m.Generator2):
        def __init__(self, sources):
            self.one = m.from_verilog(sources, defines=defines)()

        def __call__(self, x: m.Bit) -> m.Bit:
            assert x
            return self.one(x)

    with pytest.raises(m.WiringError, match="may remove its assertions"):
        m.compile("top", Top(("one.v",)), file_list=True)
    m.compile("top", Top(("one.v", "last.v")), file_list=True)
