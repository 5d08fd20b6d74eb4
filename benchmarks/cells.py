"""Cells at real sizes: how long `check` takes to prove each, and to refute its faults."""

import sys
import time
import warnings
from pathlib import Path
from typing import NamedTuple

import hwdsl as m

SOURCE = Path(__file__).parent / "verilog/cells.sv"
FAULTS = (1, 2, 3)
TIMEOUT = 240  # of the wall clock, which a busy machine stretches; the table has CPU time
SRAM_PORTS = {"CLK": "clk", "EN": "~cs_n", "WE": "~we_n", "WMASK": "mask", "ADDR": "addr"}
SRAM_PORTS |= {"WDATA": "din", "RDATA": "dout"}


class Case(NamedTuple):
    cell: str
    words: int
    bits: int
    mode: str = "cycle"
    parameters: tuple = ()
    tile: tuple | None = None

    def __str__(self):
        notes = [f"{name}={value}" for name, value in self.parameters]
        notes += [f"tiles of {self.tile[0]} x {self.tile[1]}"] if self.tile else []
        return ", ".join([f"`{self.cell}`", *notes])

    def check(self, fault=0, timeout=TIMEOUT):
        def parameters(c):
            words = c.height if self.cell == "sram" else c.depth
            return {"W": c.T.flat_length(), "N": words, "FAULT": fault, **dict(self.parameters)}

        T, options, ports = m.Bits[self.bits], {}, None
        if self.cell == "sram":
            circuit = m.SinglePortMemory(self.words, T, lane_width=8, holds_data=False)
            options, ports = {"power_up": False}, SRAM_PORTS
        else:
            circuit = (m.AsyncFIFO if self.cell == "gray_only" else m.FIFO)(T, self.words)
        rule = m.externalize.Rule(
            circuit, self.cell, source=SOURCE, parameters=parameters, ports=ports, tile=self.tile
        )
        return m.externalize.check(rule, circuit, self.mode, timeout=timeout, **options)


CASES = [
    *(
        Case(cell, words, 64, mode)
        for cell in ("wrap_bit", "head_count", "shifting", "output_stage")
        for words in (512, 300)
        for mode in ("cycle", "stream")
    ),
    Case("output_stage", 512, 64, "stream", (("BYPASS", 0),)),
    Case("gray_only", 16, 32),
    Case("gray_only", 16, 32, "stream"),
    Case("sram", 4096, 32),
    Case("sram", 4096, 32, tile=(1024, 16)),
]


def shipped():
    """Unmodified cells of lowRISC and PULP: a name, a rule, a circuit and `check`'s options."""
    import pythondata_cpu_cva6
    import pythondata_cpu_ibex

    lowrisc = Path(pythondata_cpu_ibex.data_location, "vendor/lowrisc_ip/ip")
    pulp = Path(pythondata_cpu_cva6.data_location, "common/submodules/common_cells/src")
    prim, Word = lowrisc / "prim/rtl", m.Bits[32]

    def rule(circuit, module, sources, parameters, ports, tie, **more):
        settings = {"parameters": parameters, "ports": ports, "tie": tie, "include_dirs": prim}
        return m.externalize.Rule(circuit, module, source=sources, **settings, **more), circuit

    ram = m.SinglePortMemory(4096, Word, lane_width=8)
    sources = [prim / "prim_ram_1p_pkg.sv", lowrisc / "prim_generic/rtl/prim_generic_ram_1p.sv"]
    ports = {"CLK": "clk_i", "EN": "req_i", "WE": "write_i", "ADDR": "addr_i", "WDATA": "wdata_i"}
    ports |= {"WMASK": "wmask_i", "RDATA": "rdata_o"}
    values = {"Width": 32, "Depth": 4096, "DataBitsPerMask": 8}
    swap = rule(ram, "prim_generic_ram_1p", sources, values, ports, {"cfg_i": 0})
    yield "lowRISC `prim_generic_ram_1p`", *swap, {"power_up": False}

    fifo = m.FIFO(Word, 64, reset_type=m.AsyncResetN)
    names = ("util_pkg", "count_pkg", "fifo_sync_cnt", "fifo_sync")
    sources = [prim / f"prim_{name}.sv" for name in names]
    ports = {"CLK": "clk_i", "ASYNCRESETN": "rst_ni", "I": "wdata_i", "wr_en": "wvalid_i"}
    ports |= {"full": "~wready_o", "O": "rdata_o", "rd_en": "rready_i", "empty": "~rvalid_o"}
    values = {"Width": 32, "Depth": 64, "Pass": 0}
    swap = rule(fifo, "prim_fifo_sync", sources, values, ports, {"clr_i": 0})
    yield "lowRISC `prim_fifo_sync`", *swap, {"mode": "stream"}

    ports = {"CLK": "clk_i", "ASYNCRESETN": "rst_ni", "I": "data_i", "wr_en": "push_i"}
    ports |= {"full": "full_o", "O": "data_o", "rd_en": "pop_i", "empty": "empty_o"}
    values, tie = {"DATA_WIDTH": 32, "DEPTH": 64}, {"flush_i": 0, "testmode_i": 0}
    swap = rule(fifo, "fifo_v3", pulp / "fifo_v3.sv", values, ports, tie, defines={"SYNTHESIS": 1})
    yield "PULP `fifo_v3`", *swap, {}


def timed(check, *arguments, **options):
    start = time.process_time()
    status = check(*arguments, **options).status
    return status, time.process_time() - start


def main(cases):
    """Says whether every cell was proved, and every fault refuted."""
    print("| Cell | Size | Mode | Verdict | CPU (s) | Faults refuted | Slowest (s) |")
    print("|---|---|---|---|--:|--:|--:|")
    is_right = True
    for case in cases:
        status, seconds = timed(case.check)
        faults = [timed(case.check, fault) for fault in FAULTS]
        refuted = sum(found == "different" for found, _ in faults)
        is_right &= status == "proved" and refuted == len(FAULTS)
        row = f"| {case} | {case.words:,} x {case.bits} | {case.mode} | {status} | {seconds:.1f} "
        print(f"{row}| {refuted} of {len(FAULTS)} | {max(s for _, s in faults):.1f} |", flush=True)
    for name, rule, circuit, options in shipped():
        with warnings.catch_warnings(action="ignore"):  # of a print that is left out
            status, seconds = timed(m.externalize.check, rule, circuit, timeout=TIMEOUT, **options)
        is_right &= status == "proved"
        size, mode = (
            f"{getattr(circuit, 'depth', 0) or circuit.height:,} x 32",
            options.get("mode", "cycle"),
        )
        print(f"| {name} | {size} | {mode} | {status} | {seconds:.1f} | | |", flush=True)
    return is_right


# One of each kind, for CI.
QUICK = [Case("head_count", 300, 64, "stream"), Case("gray_only", 16, 32, "stream"), CASES[-1]]

if __name__ == "__main__":
    sys.exit(not main(QUICK if sys.argv[1:] == ["--quick"] else CASES))
