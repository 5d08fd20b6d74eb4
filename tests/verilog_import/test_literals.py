"""A parameter is read with the type that it has in the Verilog that we write."""

import pytest

import hwdsl as m
from tests.support.tools import need

# An untyped parameter takes the width and the sign of the literal that sets it.
PROBE = """
module probe #(parameter P = 0) (output [7:0] width, output [127:0] value);
  assign width = $bits(P);
  assign value = P;
endmodule
"""


@pytest.mark.parametrize("value", [2**33 - 1, -(2**31), 2**64])
def test_an_imported_module_sees_a_wide_parameter_as_icarus_does(tmp_path, value):
    need("iverilog")
    (tmp_path / "probe.v").write_text(PROBE)
    probe = m.from_verilog(tmp_path / "probe.v", parameters={"P": value})
    with m.Simulator(probe, "interp") as ours, m.Simulator(probe, "icarus") as icarus:
        assert ours() == icarus()
        assert ours.peek("value") == value % 2**128
