"""A GPU's shift reads only the low bits of its amount, so the test of the others must survive."""

import re
from itertools import product

import pytest

from hwdsl.ir import Op
from hwdsl.targets import AMDGPU, NVPTX
from tests.support.modules import Sketch
from tests.support.variants import open_variant

AMOUNTS = [0, 1, 15, 16, 31, 32, 63, 64, 2**16, 2**32, 2**32 + 1, 2**63, 2**64 - 1]


def assembly(target, op):
    build = Sketch()
    module = build.done(O=build.binary(op, build.port("a", 64), build.port("n", 64)))
    return target.serialize(module).data.decode()


@pytest.mark.parametrize(("op", "name"), [(Op.SHL, "shl.b64"), (Op.LSHR, "shr.u64")])
def test_ptx_tests_all_of_an_amount_that_it_cuts(op, name):
    shifts = 0
    for function in assembly(NVPTX(), op).split(".func"):
        for result, low in re.findall(rf"{name}\s+(%rd\d+), %rd\d+, (%r\d+);", function):
            (whole,) = re.findall(rf"cvt.u32.u64\s+{low}, (%rd\d+);", function)
            whole = next(iter(re.findall(rf"mov.b64 {whole}, (%rd\d+);", function)), whole)
            (fits,) = re.findall(rf"setp.lt.u64\s+(%p\d+), {whole}, 64;", function)
            assert re.search(rf"selp.b64\s+%rd\d+, {result}, 0, {fits};", function)
            shifts += 1
    assert shifts


@pytest.mark.parametrize(("op", "name"), [(Op.SHL, "v_lshlrev_b64"), (Op.LSHR, "v_lshrrev_b64")])
def test_amdgpu_tests_all_of_an_amount_that_it_cuts(op, name):
    shifts = 0
    for function in assembly(AMDGPU(stage="assembly"), op).split(".Lfunc_end"):
        for result, low in re.findall(rf"{name} v\[(\d+):\d+\], v(\d+),", function):
            whole = rf"v\[{low}:{int(low) + 1}\]"
            (fits,) = re.findall(rf"v_cmp_gt_u64_e\d+ (\S+), 64, {whole}", function)
            assert re.search(rf"v_cndmask_b32_e\d+ v\d+, 0, v{result}, {re.escape(fits)}", function)
            shifts += 1
    assert shifts


def test_a_design_s_own_test_of_an_amount_survives():
    build, outputs, expected = Sketch(), {}, {}
    n, ones = build.port("n", 64), 2**64 - 1
    for width, op, kept in product((16, 32, 64), (Op.SHL, Op.LSHR), (6, 16, 32, 64)):
        a = build.slice(build.port("a", 64), 0, width)
        fits = build.binary(Op.ULT, n, build.const(64, width))
        name = f"{op.name}_{width}_{kept}"
        shifted = build.binary(op, a, build.slice(n, 0, kept))
        outputs[name] = build.mux(fits, shifted, build.const(width, 0))
        top = 2**width - 1
        expected[name] = [
            0 if by >= width else top << by & top if op is Op.SHL else top >> by for by in AMOUNTS
        ]
    got = open_variant("cuda", build.done(**outputs)).run(a=ones, n=AMOUNTS)
    assert {name: rows.tolist() for name, rows in got.items()} == expected


def test_a_shift_into_the_sign_bit_is_extended_as_negative():
    build = Sketch()
    a, b, top = build.port("a", 32), build.port("b", 32), build.const(32, 31)
    sign, bit = build.binary(Op.ASHR, a, top), build.make(Op.SEXT, 32, (build.slice(b, 0, 1),))
    values = {
        "both": build.and_(sign, bit),
        "either": build.binary(Op.XOR, sign, bit),
        "chosen": build.mux(build.slice(b, 1, 1), sign, bit),
    }
    outputs = {
        name: build.make(Op.SEXT, 64, (build.binary(Op.SHL, value, top),))
        for name, value in values.items()
    }
    got = open_variant("cuda", build.done(**outputs)).run(a=[0, 2**31], b=1)
    low = 2**64 - 2**31
    assert [got[name].tolist() for name in values] == [[0, low], [low, 0], [low, low]]
