"""Foreign Verilog that has sources runs on every back end."""

import pytest

from hwdsl.verilog_import.header import VerilogLibrary
from tests.support.modules import Sketch

SOURCE = """
module stepper #(parameter STEP = 1) (input clk, input go, output reg [7:0] count = 0);
  always @(posedge clk) if (go) count <= count + STEP[7:0];
endmodule
"""


@pytest.fixture(scope="module")
def stepper(tmp_path_factory):
    path = tmp_path_factory.mktemp("foreign") / "stepper.v"
    path.write_text(SOURCE)
    return VerilogLibrary([str(path)]).header("stepper", {"STEP": 3})


@pytest.mark.own_design
@pytest.mark.parametrize("is_top", [True, False], ids=["top", "inside"])
def test_a_foreign_module_runs_from_its_source(simulator, stepper, is_top):
    s = Sketch()
    outer = s.done(**s.instance("ip", stepper, clk=s.port("CLK"), go=s.port("go")))
    sim = simulator(stepper if is_top else outer)
    assert sim.run(go=[1, 0, 1, 1])["count"].tolist() == [0, 3, 3, 6]
    sim.step(100)
    sim.expect(count=309 % 256)
