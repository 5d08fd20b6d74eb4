"""Real RISC-V cores run a program on the native simulator, as they do in Verilator."""

import subprocess

import pytest

from benchmarks import cores
from hwdsl.sim import Simulator
from hwdsl.verilog_import.header import VerilogLibrary
from tests.support.tools import need

MODULES = {"picorv32": "picorv32", "vexriscv": "VexRiscv", "serv": "serv_rf_top"}
CYCLES = {"picorv32": 5000, "vexriscv": 5000, "serv": 25000}
WORDS = 2
MAIN = """
#include "Vbench.h"
int main() {
  Vbench bench;
  bench.clk = 0;
  bench.eval();
  for (int edge = 0; edge < 2 * CYCLES; edge++) { bench.clk = !bench.clk; bench.eval(); }
}
"""


@pytest.fixture(scope="module")
def systems(tmp_path_factory):
    folder = tmp_path_factory.mktemp("program")
    return {core: cores.system(core, folder, WORDS) for core in MODULES}


def core_ports(core, system):
    module = VerilogLibrary(system.sources, system.include_dir).header(MODULES[core])
    return [f"core.{port.name}" for port in module.ports if port.name != "clk"]


@pytest.fixture(scope="module")
def verilator_rows(systems, tmp_path_factory):
    """Each core's ports before each rising edge. One build holds all three."""
    need("verilator", "make", "g++")
    folder = tmp_path_factory.mktemp("verilator")
    lines, arguments = ["module bench(input clk);"], []
    for core, system in systems.items():
        paths = [f"of_{core}.{port}" for port in core_ports(core, system)]
        lines.append(f"{system.top} of_{core}(.clk(clk));")
        show = f'$display("{core}{" %0h" * len(paths)}", {", ".join(paths)});'
        lines.append(f"always @(posedge clk) {show}")
        arguments += system.verilator_arguments()
    (folder / "bench.v").write_text("\n".join([*lines, "endmodule\n"]))
    (folder / "main.cpp").write_text(MAIN.replace("CYCLES", str(max(CYCLES.values()))))
    options = "--cc --exe --build --top-module bench --output-split 0 -MAKEFLAGS".split()
    unoptimised = "OPT_FAST=-O0 OPT_GLOBAL=-O0"
    command = ["verilator", *options, unoptimised, *arguments, "bench.v", "main.cpp"]
    built = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert built.returncode == 0, built.stderr
    run = subprocess.run([folder / "obj_dir/Vbench"], check=True, capture_output=True, text=True)
    rows = {core: [] for core in systems}
    for line in run.stdout.splitlines():
        core, *values = line.split()
        rows[core].append(values)
    return rows


@pytest.mark.parametrize("core", MODULES)
def test_a_core_matches_verilator_at_every_port_in_every_cycle(core, systems, verilator_rows):
    sim, ports = Simulator(systems[core].module()), core_ports(core, systems[core])
    for cycle in range(CYCLES[core]):
        ours = [f"{sim.peek(port):x}" for port in ports]
        assert ours == verilator_rows[core][cycle], (cycle, ports)
        sim.step()
    assert sim.peek("rounds") >= 1
    assert sim.peek("checksum") == cores.expected_checksum(sim.peek("rounds"), WORDS)


@pytest.mark.parametrize("core", MODULES)
def test_a_core_sorts_and_sums_as_python_does(core, tmp_path):
    sim = Simulator(cores.system(core, tmp_path).module())
    sim.step(600_000)
    assert sim.peek("rounds") >= 2
    assert sim.peek("checksum") == cores.expected_checksum(sim.peek("rounds"))
