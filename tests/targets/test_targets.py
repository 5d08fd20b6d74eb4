"""What each target makes, as outside tools see it, and black boxes from linked bitcode."""

from __future__ import annotations

import io
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from elftools.elf.elffile import ELFFile

import hwdsl as m
from hwdsl.ir.errors import ToolError
from hwdsl.targets import AMDGPU, NVPTX, BinaryError, Native
from hwdsl.targets.gpu import find_ptxas
from hwdsl.targets.machine_code import llvm
from tests.support.accumulator import Accumulator
from tests.support.gpu import need_gpu
from tests.support.netlists import everything
from tests.support.tools import unavailable


def made(target, top=None):
    return target.serialize(top or Accumulator(8))


def elf(made):
    return ELFFile(io.BytesIO(made.data))


def symbols(file, defined=True):
    found = file.get_section_by_name(".symtab").iter_symbols()
    return {each.name for each in found if (each["st_shndx"] != "SHN_UNDEF") == defined} - {""}


@pytest.fixture(scope="module")
def varied():
    return everything(5, assertions=1, displays=1, depth=1, ops=30)


@pytest.fixture
def ptxas():
    try:
        return find_ptxas()
    except ToolError as error:
        unavailable(str(error))


@pytest.mark.parametrize(
    ("triple", "machine"), [("aarch64-linux-gnu", "EM_AARCH64"), ("riscv64-linux-gnu", "EM_RISCV")]
)
def test_native_compiles_for_other_cpus(triple, machine):
    file = elf(made(Native(triple=triple)))
    assert file["e_machine"] == machine
    assert {"hwdsl_scalar_7", "hwdsl_lanes_7"} <= symbols(file)
    assert symbols(file, defined=False) == set()


def test_a_chip_needs_the_features_that_its_code_uses():
    def text_and_features(**options):
        result = made(Native(triple="x86_64-linux-gnu", stage="assembly", **options))
        return result.data.decode(), set(result.features)

    text, features = text_and_features(chip="skylake-avx512")
    assert "%zmm" in text
    assert features >= {"avx2", "avx512f", "avx512bw"}
    assert "avx512vbmi" not in features  # which came with later chips
    text, features = text_and_features(chip="skylake-avx512", features="-avx512f, -bmi2")
    assert "%ymm" in text
    assert "%zmm" not in text
    assert "avx2" in features
    assert not features & {"avx512f", "avx512bw", "bmi2"}


def test_the_llvm_stage_is_ir_that_llvm_reads():
    module = llvm().parse_assembly(made(Native(stage="llvm")).data.decode())
    module.verify()
    assert re.search(r"add (nuw |nsw )*<\d+ x i\d+>", str(module))


@pytest.mark.parametrize("chip", [80, 90])
def test_ptxas_assembles_the_kernel(ptxas, varied, chip):
    result = made(NVPTX(chip=f"sm_{chip}", stage="machine", level=1, toolkit=ptxas), varied)
    file = elf(result)
    assert (result.stage, file["e_machine"]) == ("machine", "EM_CUDA")
    assert chip in file["e_flags"].to_bytes(4, "little")[:2]  # its place depends on the toolkit
    assert file.get_section_by_name(".text.hwdsl_kernel").data_size > 1000


def test_ptx_needs_no_toolkit_and_keeps_registers_out_of_memory(tmp_path):
    ptx = made(NVPTX(chip="sm_90", toolkit=tmp_path)).data.decode()
    assert ".target sm_90" in ptx
    assert ".visible .entry hwdsl_kernel(" in ptx
    assert ".local" not in ptx
    with pytest.raises(ToolError, match=f"there is no ptxas in {re.escape(str(tmp_path))}: pip"):
        made(NVPTX(stage="machine", toolkit=tmp_path))


def test_a_toolkit_is_a_folder_and_its_complaints_are_passed_on(ptxas):
    toolkit = os.path.dirname(os.path.dirname(ptxas))
    with pytest.raises(ToolError, match=r"(?s)ptxas.* failed: .*sm_20"):
        made(NVPTX(chip="sm_20", stage="machine", toolkit=toolkit))


# The numbers are the chips' in LLVM's guide to the AMDGPU back end.
@pytest.mark.parametrize(("chip", "number"), [("gfx942", 0x4C), ("gfx1100", 0x41)])
def test_amdgpu_gives_an_elf_object_with_a_kernel(varied, chip, number):
    file = elf(made(AMDGPU(chip=chip), varied if chip == "gfx942" else None))
    assert (file["e_machine"], file["e_type"], file["e_flags"] & 0xFF) == (
        "EM_AMDGPU",
        "ET_REL",
        number,
    )
    assert {"hwdsl_kernel", "hwdsl_kernel.kd"} <= symbols(file)
    assert symbols(file, defined=False) == set()
    assert b"amdhsa.kernels" in file.get_section_by_name(".note").data()


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Native(triple="x86_64-linux", chip="zenver4"), "(?s)no chip 'zenver4'.*'znver4'"),
        (
            lambda: Native(triple="x86_64-linux", features="+avx22"),
            "(?s)no feature 'avx22'.*'avx2'",
        ),
        (lambda: NVPTX(chip="sm90"), "(?s)no chip 'sm90'.*'sm_90'"),
        (lambda: Native(triple="abacus"), "cannot compile for abacus"),
        (lambda: NVPTX(chip=90), "chip must be a string"),
        (lambda: AMDGPU(chip=None), "chip must be a string"),
        (lambda: Native(link=None), "link must be a file's path or a list of them, not None"),
        (lambda: AMDGPU(level=4), "level must be 0, 1, 2 or 3"),
        (lambda: Native(stage="asembly"), "Did you mean 'assembly'"),
    ],
)
def test_a_wrong_option_is_an_error_and_not_a_crash(make, message):
    with pytest.raises((m.HardwareError, ToolError), match=message):
        made(make())


# Black boxes.

MIX = """
@table = internal constant [2 x i64] [i64 1000, i64 2000]
define void @mix(ptr %in, ptr %out) "target-cpu"="znver5" "target-features"="+avx512f" {
  %words = load [3 x i64], ptr %in
  %a = extractvalue [3 x i64] %words, 0
  %high = extractvalue [3 x i64] %words, 2
  %odd = and i64 %a, 1
  %at = getelementptr i64, ptr @table, i64 %odd
  %bias = load i64, ptr %at
  %sum = add i64 %a, %high
  %one = insertvalue [2 x i64] poison, i64 %sum, 0
  %both = insertvalue [2 x i64] %one, i64 %bias, 1
  store [2 x i64] %both, ptr %out
  ret void
}
"""
CONSTRUCTOR = """
@ready = global i1 0
@llvm.global_ctors = appending global [1 x {i32, ptr, ptr}]
  [{i32, ptr, ptr} {i32 1, ptr @f, ptr null}]
define void @f() { store volatile i1 1, ptr @ready ret void }
"""
PORTS = {
    "a": m.In(m.UInt[8]),
    "sum": m.Out(m.UInt[8]),
    "wide": m.In(m.UInt[72]),
    "bias": m.Out(m.UInt[12]),
}


class Mixer(m.Generator2):
    """Two boxes in a row, and a register around them."""

    def __init__(self, box):
        self.first, self.second = box(), box()
        self.last = m.Register(m.UInt[8])()

    def __call__(self, wide: m.UInt[72]) -> m.UInt[12]:
        once, _ = self.first(self.last, wide)
        self.last, bias = self.second(once + 1, wide)
        return bias + m.zext(self.last, 4)


@pytest.fixture
def mixer():
    return Mixer(m.externalize.black_box("mix", PORTS))


@pytest.mark.parametrize("way", ["scalar", "cpu", "cuda"])
def test_linked_bitcode_is_the_body_of_a_black_box(mixer, tmp_path, way):
    path = tmp_path / "my mix.bc"
    path.write_bytes(llvm().parse_assembly(MIX).as_bitcode())
    if way == "cuda":
        need_gpu()
    target = NVPTX(link=[path]) if way == "cuda" else Native(link=path)
    lanes = None if way == "scalar" else 21
    highs = np.random.default_rng(0).integers(0, 256, (6, lanes) if lanes else 6)
    last, expected = 0 * highs[0], []
    for high in highs:
        given = (last + high + 1) % 256
        last = (given + high) % 256
        expected.append((1000 + 1000 * (given % 2) + last).tolist())
    sim = m.Simulator(m.to_binary(mixer, target), lanes=lanes)
    assert sim.run(wide=highs.astype(object) << 64)["O"].tolist() == expected


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("other.ll", MIX.replace("@mix", "@other"), r"(?s)module mix has no body\n.*test_targets"),
        ("short.ll", "define i8 @mix(i8) { ret i8 0 }", r"mix is i8 \(i8\), not void \(const"),
        ("mix.bc", "int main;", "mix.bc cannot be linked"),
        (
            "needy.ll",
            "declare void @helper()\ndefine void @mix(ptr, ptr) { call void @helper() ret void }",
            "no linked file defines helper",
        ),
        ("eager.ll", MIX + CONSTRUCTOR, "has a static constructor, which would never be run"),
    ],
)
def test_a_body_that_does_not_fit_is_refused(mixer, tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises((m.HardwareError, ToolError), match=message):
        made(Native(link=[tmp_path / name]), mixer)


def test_a_body_that_needs_the_compilers_library_is_refused(mixer, tmp_path):
    (tmp_path / "divide.ll").write_text("""
        define void @mix(ptr %in, ptr %out) {
          %a = load i128, ptr %in, align 8
          %b = lshr i128 %a, 3
          %quotient = udiv i128 %a, %b
          store i128 %quotient, ptr %out, align 8
          ret void
        }""")
    binary = m.to_binary(mixer, Native(link=tmp_path / "divide.ll"))
    (whole,) = binary.objects
    assert symbols(elf(whole), defined=False) == {"__udivti3"}
    # Under another name, since some other package may have loaded that library.
    renamed = replace(whole, data=whole.data.replace(b"__udivti3", b"__udivti9"))
    with pytest.raises(BinaryError, match="must do without __udivti9, which this process lacks"):
        m.Simulator(replace(binary, objects=(renamed,)))


def test_a_function_cannot_stand_for_a_box_with_a_clock_or_parameters():
    clocked = m.externalize.black_box("mix", {**PORTS, "CLK": m.In(m.Clock)})
    with pytest.raises(m.HardwareError, match="black box mix, which has a clock"):
        made(Native(), Mixer(clocked))
    with pytest.raises(m.HardwareError, match="black box mix, which has parameters"):
        made(Native(), Mixer(m.externalize.black_box("mix", PORTS, {"N": 3})))


def test_a_loop_through_a_black_box_is_refused():
    class Looped(m.Circuit):
        io = m.IO(O=m.Out(m.UInt[12]))
        box = m.externalize.black_box("mix", PORTS)(name="box")
        box.a @= box.sum
        box.wide @= 0
        io.O @= box.bias

    with pytest.raises(m.HardwareError, match="combinational loop through the black box box"):
        made(Native(), Looped)
