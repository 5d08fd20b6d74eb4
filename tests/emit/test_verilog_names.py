"""Names, comments and attributes that outside tools accept."""

import json
import re

import pytest

import hwdsl as m
from hwdsl.emit.keywords import CPP_WORDS
from hwdsl.ir import module_of
from tests.emit.tools import assert_simulates, run

Byte = m.UInt[8]


def parity_of(*inputs):
    class crc(m.Circuit):
        io = m.IO(**dict.fromkeys(inputs, m.In(m.Bit)), O=m.Out(m.Bit))
        io.O @= m.concat(*map(io.__getitem__, inputs)).reduce_xor()

    return crc


def lint(design, folder):
    m.compile(f"{folder}/", design, split=True, power_up=False)
    return run("verilator", "--lint-only", "-Wall", "-f", f"{design.name}.f", cwd=folder)


def test_ports_named_like_words_of_cpp_get_through_verilator(tmp_path):
    assert lint(parity_of(*sorted(CPP_WORDS)), tmp_path) == ""


@pytest.mark.parametrize("port", ["process", "this", "crc", "o"])
def test_a_port_that_tools_refuse_is_refused_by_line_in_the_top(port):
    with pytest.raises(m.WiringError, match=r"the port \w+ of crc(.|\n)*io = m.IO"):
        m.to_verilog(parity_of(port))


def test_such_ports_are_renamed_below_the_top(tmp_path):
    class Top(m.Circuit):
        io = m.IO(x=m.In(m.Bits[4]), y=m.Out(m.Bit))
        io.y @= parity_of("process", "super", "Top_crc", "o")()(*io.x)

    assert lint(Top, tmp_path) == ""
    assert_simulates(module_of(Top), m.to_verilog(Top))


def test_no_two_names_differ_only_by_case():
    class Mode(m.Enum):
        IDLE, BUSY = range(2)

    class Top(m.Generator2):
        def __init__(self):
            self.o, self.mode = m.Register(Byte)(), m.Register(Mode)()
            self.Mode = m.Register(Byte)()

        def __call__(self, idle: m.Bit) -> Byte:
            self.mode = Mode.IDLE if idle else Mode.BUSY
            self.Mode, self.o = self.o, self.Mode + (self.mode.prev() == Mode.IDLE)
            return self.o.prev()

    words = set(re.findall(r"\w+", m.to_verilog(Top())))
    assert len({word.lower() for word in words}) == len(words)


def test_designs_compiled_apart_share_a_project(tmp_path):
    m.compile(tmp_path / "a", m.lib.Queue(Byte, 4))
    m.compile(tmp_path / "b", m.FIFO(Byte, 8))
    run("iverilog", "-o", "t", "a.v", "b.v", cwd=tmp_path)


def test_no_module_is_a_black_box_to_yosys(tmp_path):
    m.compile(tmp_path / "d", m.AsyncFIFO(Byte, 4))

    class Nothing(m.Circuit):
        io = m.IO(a=m.In(Byte))

    m.compile(tmp_path / "e", Nothing)
    run("yosys", "-q", "-p", "read_verilog d.v e.v; proc; write_json d.json", cwd=tmp_path)
    modules = json.loads((tmp_path / "d.json").read_text())["modules"]
    assert len(modules) == 3
    assert not any("blackbox" in each["attributes"] for each in modules.values())


def test_a_docstring_stays_a_comment(tmp_path):
    @m.combinational2
    def double(x: Byte) -> Byte:
        """synopsys translate_off
        verilator bad `undefined */ /* größe \\"""
        return x + x

    text = m.to_verilog(double)
    assert text.startswith("/// synopsys translate_off\n")
    assert lint(double.circuit_definition, tmp_path) == ""
    assert m.verify.equivalent(double, m.from_verilog([tmp_path / "double.v"], "double"))


class Marked(m.Generator2):
    def __init__(self):
        self.io = io = m.IO(I=m.In(Byte), O=m.Out(Byte))
        self.held = m.Register(Byte, attributes={"keep": True, "note": 'a *) "b'})()
        self.words = m.Memory(4, Byte, attributes={"ram_style": "logic"})()
        self.total = m.Wire(Byte, attributes={"max_fanout": 4})()
        self.probe = m.Wire(Byte)(attributes={"mark_debug": "true"})
        self.part = m.lib.ShiftRegister(Byte, 1)(attributes={"keep_hierarchy": True})
        self.probe(io.I)
        self.words.write(self.total(self.held(io.I) + 1), io.I[:2])
        word = self.words.read(io.I[2:4]) + self.words.read(io.I[4:6])
        io.O @= self.part(word, 1)


@pytest.mark.parametrize("dialect", ["verilog", "sv"])
def test_attributes_reach_yosys(tmp_path, dialect):
    text = m.to_verilog(Marked(), dialect=dialect)
    (tmp_path / "d.sv").write_text(text)
    run("yosys", "-q", "-p", "read_verilog -sv d.sv; proc; write_json d.json", cwd=tmp_path)
    top = json.loads((tmp_path / "d.json").read_text())["modules"]["Marked"]
    found = {
        k: v["attributes"]
        for kind in ("netnames", "cells", "memories")
        for k, v in top[kind].items()
    }
    assert (int(found["held"]["keep"], 2), found["held"]["note"]) == (1, 'a *) "b')
    assert found["words"]["ram_style"] == "logic"
    assert int(found["total"]["max_fanout"], 2) == 4
    assert found["probe"]["mark_debug"] == "true"
    assert int(found["part"]["keep_hierarchy"], 2) == 1
    assert_simulates(module_of(Marked()), text)


@pytest.mark.parametrize("attributes", [["keep"], {"a b": 1}, {"keep": None}])
def test_bad_attributes_are_refused(attributes):
    with pytest.raises(m.KindError, match="attribute"):
        m.Register(Byte, attributes=attributes)


class Address(m.Product, spelling="{}"):
    addr = m.Out(Byte)
    ready = m.In(m.Bit)


Bus = m.Product.from_fields("Bus", {"aw": Address, "busy": m.In(m.Bit)}, spelling={"busy": "_BSY"})


class Target(m.Circuit):
    io = m.IO(s=m.Flip(Bus), O=m.Out(Byte))
    io.O @= io.s.aw.addr + 1
    io.s.aw.ready @= io.s.aw.addr[0]
    io.s.busy @= 1


def test_a_bundle_says_how_its_fields_are_spelt(tmp_path):
    class Outer(m.Circuit):
        io = m.IO(s_axi=m.Flip(Bus), O=m.Out(Byte))
        inner = Target()
        inner.s @= io.s_axi
        io.O @= inner.O

    assert re.findall(r"s_axi\w+(?=,\n)", m.to_verilog(Outer))[:3] == [
        "s_axi_awaddr",
        "s_axi_awready",
        "s_axi_BSY",
    ]
    m.to_binary(Outer).save(tmp_path / "d.hwbin")
    for design in (Outer, m.targets.Binary.load(tmp_path / "d.hwbin")):
        sim = m.Simulator(design)
        sim.poke(s_axi_awaddr=5)
        sim.expect({"s_axi.aw.ready": 1}, O=6, s_axi_BSY=1)
        sim.poke(s_axi={"aw": {"addr": 8}})
        sim.expect(s_axi_awready=0, O=9)


@pytest.mark.parametrize("spelling", ["t", {"c": "_c"}, {"a": "_b"}, {"a": "x y"}])
def test_a_bad_spelling_is_refused(spelling):
    with pytest.raises(m.KindError, match="spel"):
        m.Product.from_fields("P", {"a": m.Bit, "b": m.Bit}, spelling)
