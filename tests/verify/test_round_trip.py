"""A design, written as Verilog and read in again by Yosys, is proved equal to its source."""

import pytest

import hwdsl as m
from hwdsl.emit import to_verilog
from hwdsl.ir import module_of
from hwdsl.verify import equivalent
from hwdsl.verilog_import.header import Library
from tests.support.netlists import everything


def read_back(design, change=lambda text: text):
    return Library([], text=change(to_verilog(design))).header(module_of(design).name)


@pytest.mark.parametrize("seed", range(3))
def test_a_random_design_with_every_kind_of_clock(seed):
    design = everything(seed, depth=seed % 2, ops=30, widths=(1, 2, 3, 6))
    assert equivalent(design, read_back(design)).status == "proved"
