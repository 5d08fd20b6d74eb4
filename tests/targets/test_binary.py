"""Making, storing and choosing among a binary's objects."""

import hashlib
import json
import struct
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

import hwdsl as m
from hwdsl.targets import Binary, BinaryError, Native, Object, Target, cpu
from hwdsl.targets.machine_code import host
from tests.support.accumulator import Accumulator
from tests.support.lockstep import assert_in_lockstep
from tests.support.netlists import everything

on_x86 = pytest.mark.skipif(not host()[0].startswith("x86_64"), reason="names x86-64 chips")


class Verilog(Target):
    def serialize(self, top):
        return Object("Verilog", m.to_verilog(top).encode())


class Given(Target):
    def __init__(self, made):
        self.made = made

    def serialize(self, top):
        return self.made


@pytest.fixture(scope="module")
def binary():
    return m.to_binary(Accumulator(8), [Verilog(), Native(chip="generic"), Native()])


@pytest.fixture
def path(binary, tmp_path):
    binary.save(tmp_path / "my designs" / "größe.hwbin")
    return tmp_path / "my designs" / "größe.hwbin"


def variations(binary, *changes):
    """A binary of copies of the plain object, which claim to be something else."""
    objects = [replace(binary.objects[1], **each) for each in changes]
    return m.to_binary(Accumulator(8), map(Given, objects))


def test_a_loaded_binary_has_what_was_saved(binary, path):
    loaded = Binary.load(path)
    assert (loaded.name, loaded.ports) == (Accumulator(8).name, binary.ports)
    assert loaded.objects == binary.objects
    assert loaded.objects[0].data.decode() == m.to_verilog(Accumulator(8))
    assert [each.name for each in path.parent.iterdir()] == [path.name]


def test_it_simulates_in_a_process_that_has_no_source(path):
    script = """if True:
        import sys, hwdsl as m
        sim = m.Simulator(m.targets.Binary.load(sys.argv[1]))
        print([sim(x=200, en=1), sim(x=100, en=1), sim(x=9, en=0)], sim.peek("total"))
    """
    command = [sys.executable, "-c", script, path.name]
    done = subprocess.run(command, cwd=path.parent, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("[200, 44, 44] 44\n", "")


def test_stored_code_does_all_that_the_interpreter_does():
    module = everything(3, assertions=2, displays=2, races=True, depth=1, ops=30)
    assert_in_lockstep(m.Simulator(module, target=Native())._timeline.engine, seed=3)


def test_stored_verilog_keeps_its_clock_and_traces(tmp_path):
    text = (
        "module c(input clk, output reg [3:0] n = 2); always @(negedge clk) n <= n + 1; endmodule"
    )
    pytest.importorskip("pyosys")
    binary = m.to_binary(m.externalize.define_from_verilog(text)[0])
    with m.Simulator(binary, trace=tmp_path / "run.vcd") as sim:
        sim.step(3)
        sim.expect(n=5)
    assert "b101 " in (tmp_path / "run.vcd").read_text()
    assert m.Simulator(binary, lanes=2).run(3)["n"].tolist() == [[2, 2], [3, 3], [4, 4]]


def test_the_file_is_as_the_manual_describes_it(binary, path):
    content = path.read_bytes()
    magic, version, size, manifest_size = struct.unpack_from("<8sIQQ", content)
    assert (magic, version, size) == (b"\x89HWBIN\r\n", 1, len(content))
    assert content[-32:] == hashlib.sha256(content[:-32]).digest()
    manifest = json.loads(content[28 : 28 + manifest_size])
    x = {"name": "x", "direction": "in", "type": {"kind": "uint", "width": 8}}
    assert manifest["ports"][0] == x
    assert content[28 + manifest_size : -32] == b"".join(each.data for each in binary.objects)


def resealed(content):
    return content[:-32] + hashlib.sha256(content[:-32]).digest()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:5], "is truncated"),
        (lambda data: data[:20], "is truncated"),
        (lambda data: data[:-1], r"is truncated: it has [\d,]+ of [\d,]+ bytes"),
        (lambda data: data + b"\n", "checksum"),
        (lambda data: data[:-99] + bytes([data[-99] ^ 1]) + data[-98:], "checksum"),
        (lambda data: data[:8] + b"\x07" + data[9:], "format 7, and this hwdsl reads up to"),
        (lambda data: data.replace(b"\r\n", b"\n"), "as if it were text"),
        (lambda data: b"module top; endmodule", "is not an hwdsl binary"),
        (lambda data: resealed(data.replace(b'"ports"', b'"parts"')), "malformed.*ports"),
        (lambda data: resealed(data.replace(b'{"name"', b'["name"')), "malformed"),
    ],
)
def test_a_damaged_file_is_named_with_the_cause(path, damage, message):
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(BinaryError, match=f"größe.hwbin .*{message}"):
        Binary.load(path)


def test_a_failed_save_keeps_the_old_file(binary, path, monkeypatch):
    before = path.read_bytes()

    def fill_the_disk(self, data):
        self.write_text("half")
        raise OSError("no space left")

    monkeypatch.setattr(Path, "write_bytes", fill_the_disk)
    with pytest.raises(OSError, match="no space"):
        binary.save(path)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [before]


@on_x86
def test_the_object_with_the_most_features_that_the_cpu_has_is_chosen(binary, monkeypatch):
    wanted = [(), ("avx", "avx2"), ("avx", "avx2", "avx512f")]
    several = variations(binary, *({"features": each} for each in wanted))
    for index, own in enumerate(wanted):
        monkeypatch.setattr(cpu, "host_features", lambda own=own: own)
        assert several.select() is several.objects[index]


def test_a_policy_chooses_among_what_can_run(binary, path):
    asked = []

    def plainest(objects, lanes):
        asked.append(([each.target for each in objects], lanes))
        return objects[0]

    loaded = Binary.load(path, policy=plainest)
    assert loaded.select().chip == "generic"
    assert m.Simulator(loaded, lanes=3)(x=[1, 2, 3], en=1).tolist() == [1, 2, 3]
    assert asked == [(["Native", "Native"], None), (["Native", "Native"], 3)]
    with pytest.raises(TypeError, match="one of the objects that it is given"):
        m.Simulator(Binary.load(path, policy=lambda objects, lanes: binary.objects[0]))
    with pytest.raises(m.KindError, match=r"policy must be a function of \(objects, lanes\)"):
        Binary.load(path, policy="best")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"features": ("warp-drive",)}, r"this CPU \(.*\) lacks warp-drive"),
        ({"triple": "powerpc64le-linux-gnu"}, "this machine is "),
        ({"triple": host()[0].split("-")[0] + "-pc-windows-msvc"}, "this machine is "),
        ({"triple": host()[0].split("-")[0] + "-linux-gnux32"}, "this machine is "),
        ({"stage": "llvm"}, 'made with stage="llvm"'),
        ({"interface": {"version": 99}}, "needs a newer hwdsl"),
        ({"interface": None}, "does not run them"),
        ({"triple": "amdgcn-amd-amdhsa"}, "does not run them"),
        ({"triple": "nvptx64-nvidia-cuda"}, "a GPU runs only with lanes="),
    ],
)
def test_code_that_cannot_run_here_is_refused_with_the_reason(binary, change, message):
    with pytest.raises(BinaryError, match=f"no object of Accumulator.* can run here\n.*{message}"):
        m.Simulator(variations(binary, change))


@pytest.mark.parametrize(
    ("targets", "message"),
    [
        ([], "no targets"),
        (Native, "expected a target, not <class"),
        ("cuda", "expected a target, not 'cuda'"),
        (Given(b"data"), r"Given.serialize\(\) must return an Object of bytes, not b'data'"),
        (Given(Object("Text", "data")), "not one of str"),
    ],
)
def test_wrong_targets_are_refused(targets, message):
    with pytest.raises(m.HardwareError, match=message):
        m.to_binary(Accumulator(8), targets)
