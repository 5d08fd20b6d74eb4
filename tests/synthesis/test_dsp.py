"""A fixed-point product takes as few DSP blocks as a product written in Verilog."""

import json
import subprocess

import pytest

import hwdsl as m
from tests.support.language import wired
from tests.support.tools import need

Sample = m.SFixed[1, 15]
CASES = {
    "signed": (lambda a, b: a * b, m.SFixed[4, 12], 1),
    "signed by unsigned": (lambda a, b: a * b, m.UFixed[0, 15], 1),
    "unsigned": (lambda a, b: abs(a) * b, m.UFixed[8, 8], 1),
    "squared": (lambda a, b: a * a + b, Sample, 1),
    "by a constant": (lambda a, b: a * Sample(-0.3, rounding="half_even") + b, Sample, 1),
    "summed and narrowed": (
        lambda a, b: (a * b - a * a + 1).to(Sample, rounding="half_even", overflow="saturate"),
        m.SFixed[4, 12],
        2,
    ),
}


@pytest.mark.parametrize(("function", "B", "blocks"), CASES.values(), ids=CASES)
def test_each_product_of_16_bits_is_one_block(tmp_path, function, B, blocks):
    need("yosys")
    design = wired(lambda a, b: {"y": function(a, b)}, a=Sample, b=B)
    (tmp_path / "in.v").write_text(m.to_verilog(design))
    script = "read_verilog in.v; synth_ice40 -dsp -run :map_ram; tee -o out.json stat -json"
    subprocess.run(["yosys", "-qp", script], cwd=tmp_path, check=True)
    cells = json.loads((tmp_path / "out.json").read_text())["design"]["num_cells_by_type"]
    assert cells["SB_MAC16"] == blocks
    assert not [name for name in cells if name.startswith(("$mul", "$__soft_mul"))]
