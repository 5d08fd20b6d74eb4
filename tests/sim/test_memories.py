"""Loading and dumping memories, and the files of $readmemh."""

import re
import subprocess

import pytest

import hwdsl as m
from hwdsl.ir.errors import HardwareError
from hwdsl.sim import Simulator
from tests.support.machines import machine
from tests.support.tools import need

CLEAN = "// a table\n0A ff\n/* skip\n one */ @3\n1_2 // twelve\n7\n"
LOADED = [0x0A, 0xFF, 30, 0x12, 7]


@pytest.fixture
def sim():
    return Simulator(machine(), "interp")


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace("\n", "\r\n").encode(),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("twelve", "zwölf").encode("latin-1"),
        CLEAN.replace(" // ", "//").replace(" ", "\t").rstrip().encode(),
    ],
    ids=["clean", "bom", "crlf", "cr", "latin-1", "cramped"],
)
def test_a_file_loads_however_it_was_saved(sim, tmp_path, content):
    path = tmp_path / "my table.hex"
    path.write_bytes(content)
    sim.load("store.small", str(path))
    assert sim.dump("store.small") == LOADED


def test_icarus_reads_our_files_as_we_do(sim, tmp_path):
    need("iverilog", "vvp")
    (tmp_path / "given.hex").write_text(CLEAN)
    sim.load("store.small", tmp_path / "given.hex")
    sim.dump("store.small", start=2, count=1, file=tmp_path / "dumped.hex")
    (tmp_path / "t.v").write_text("""
        module t; reg [7:0] m [0:4]; integer i;
        initial begin
          $readmemh("given.hex", m); $readmemh("dumped.hex", m);
          for (i = 0; i < 5; i = i + 1) $display("word %0d", m[i]);
        end endmodule""")
    subprocess.run(["iverilog", "t.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True)
    assert [int(word) for word in re.findall(r"word (\d+)", printed)] == LOADED


def test_addresses_in_a_file_are_absolute_as_icarus_takes_them(sim, tmp_path):
    need("iverilog", "vvp")
    (tmp_path / "given.hex").write_text("7 @3 8 @2 9\n")
    sim.load("store.small", [0] * 5)
    sim.load("store.small", tmp_path / "given.hex", start=1)
    (tmp_path / "t.v").write_text("""
        module t; bit [7:0] m [0:4]; integer i;
        initial begin
          $readmemh("given.hex", m, 1);
          for (i = 0; i < 5; i = i + 1) $display("word %0d", m[i]);
        end endmodule""")
    subprocess.run(["iverilog", "-g2012", "t.v"], cwd=tmp_path, check=True)
    printed = subprocess.check_output(["vvp", "a.out"], cwd=tmp_path, text=True)
    words = [int(word) for word in re.findall(r"word (\d+)", printed)]
    assert sim.dump("store.small") == words == [0, 7, 9, 8, 0]
    with pytest.raises(HardwareError, match=r"0x2 is before start=3\n.*given.hex:1"):
        sim.load("store.small", tmp_path / "given.hex", start=3)
    assert sim.dump("store.small") == words


def test_a_file_holds_the_bits_of_typed_words(sim, tmp_path):
    sim.load("store.points", [{"x": 1, "y": -1}, {"x": 2, "y": 3}])
    sim.dump("store.points", file=tmp_path / "points.hex")
    assert (tmp_path / "points.hex").read_text() == "f1\n32\n"
    (tmp_path / "points.hex").write_text("84")
    sim.load("store.points", tmp_path / "points.hex", start=1)
    assert sim.dump("store.points") == [{"x": 1, "y": -1}, {"x": 4, "y": -8}]


@pytest.mark.parametrize(
    ("content", "text", "line"),
    [
        (b"1\n0x2", "'0x2' is not a hex word", 2),
        (b"1, 2", "'1,' is not a hex word", 1),
        (b"1\n\nxx", "'xx' is not a hex word", 3),
        (b"1 100", "100 does not fit a word of 8 bits", 1),
        (b"@4\n1\n2", "address 0x5 is past the end", 3),
        (b"1 /* 2\n3", "never closed", 1),
        ("1 2".encode("utf-16"), "not text in UTF-8", 1),
        (b"\x13\0\0\0\xff", "numpy.fromfile", 1),
        (b":0400000001020304F2", "Intel HEX", 1),
        (b"// bits\n0000_0001\n0000_0010", "as for $readmemb", 2),
        (b"// nothing", "holds no words", None),
    ],
)
def test_a_wrong_file_names_its_line_and_loads_nothing(sim, tmp_path, content, text, line):
    (tmp_path / "bad.hex").write_bytes(content)
    with pytest.raises(HardwareError, match=re.escape(text)) as caught:
        sim.load("store.small", tmp_path / "bad.hex")
    assert line is None or str(caught.value.where[0]).endswith(f"bad.hex:{line}")
    assert sim.dump("store.small") == [10, 20, 30, 0, 0]


@pytest.mark.parametrize(
    ("attempt", "text"),
    [
        (lambda sim: sim.load("store.small", [1, 2], start=4), "2 words from address 4"),
        (lambda sim: sim.load("store.small", [1, 256]), "256 does not fit store.small"),
        (lambda sim: sim.load("store.small", 1), "a sequence of words"),
        (lambda sim: sim.load("store.wide", b"ab"), "numpy.frombuffer"),
        (lambda sim: sim.load("store.points", [{"x": 1}]), "a value for every field"),
        (lambda sim: sim.load("store.smal", [1]), "Did you mean 'store.small'?"),
        (lambda sim: sim.dump("store.small", start=6), "which has 5"),
    ],
)
def test_wrong_words_load_nothing(sim, attempt, text):
    with pytest.raises(HardwareError, match=re.escape(text)):
        attempt(sim)
    assert sim.dump("store.small") == [10, 20, 30, 0, 0]


def test_the_bytes_that_objcopy_writes_are_not_taken_for_wider_words(tmp_path):
    (tmp_path / "program.hex").write_bytes(b"@00000000\r\n93 00 A0 00\r\n")
    of_bytes, of_words = (m.Simulator(m.Memory(4, m.UInt[n]), "interp") for n in (8, 32))
    (name,) = of_bytes._names._memories()
    of_bytes.load(name, tmp_path / "program.hex")
    assert of_bytes.dump(name) == [0x93, 0, 0xA0, 0]
    with pytest.raises(HardwareError, match="holds bytes, as objcopy writes them"):
        of_words.load(name, tmp_path / "program.hex")
