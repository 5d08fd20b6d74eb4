"""Rules for the vendor-style modules in vendor/. Keywords change a rule's settings."""

from pathlib import Path

import hwdsl as m

VENDOR = Path(__file__).parent / "vendor"
PUSH_POP_PORTS = {
    "CLK": "clk",
    "RESET": "rst",
    "I": "din",
    "wr_en": "push",
    "O": "dout",
    "rd_en": "pop",
}


def push_pop(fault=None, **changes):
    def parameters(c):
        sizes = {"WIDTH": c.T.flat_length(), "DEPTH": c.depth}
        return sizes | ({"FAULT": fault} if fault else {})

    settings = {
        "module": "push_pop_fifo",
        "source": VENDOR / "push_pop_fifo.v",
        "parameters": parameters,
        "ports": PUSH_POP_PORTS,
        "tie": {"flush": 0},
    }
    return m.externalize.Rule(m.FIFO, **settings | changes)


def ready_valid(reset="~rst_ni", **changes):
    settings = {
        "module": "ready_valid_fifo",
        "source": VENDOR / "ready_valid_fifo.sv",
        "parameters": lambda c: {"Width": c.T.flat_length(), "Depth": c.depth},
        "ports": {
            "CLK": "clk_i",
            "RESET": reset,
            "I": "wdata_i",
            "wr_en": "wvalid_i",
            "full": "~wready_o",
            "O": "rdata_o",
            "rd_en": "rready_i",
            "empty": "~rvalid_o",
        },
    }
    return m.externalize.Rule(m.FIFO, **settings | changes)


class AxiStream(m.externalize.Rule):
    """Pads each word to whole bytes."""

    def __init__(self, **changes):
        ports = {
            "CLK": "aclk",
            "RESET": "~aresetn",
            "wr_en": "s_axis_tvalid",
            "full": "~s_axis_tready",
            "rd_en": "m_axis_tready",
            "empty": "~m_axis_tvalid",
        }
        super().__init__(m.FIFO, ports=ports, tie={"s_axis_tlast": 1}, **changes)

    def declare(self, c):
        sizes = {"BYTES": (c.T.flat_length() + 7) // 8, "ADDR_WIDTH": max(m.clog2(c.depth), 1)}
        return m.from_verilog(VENDOR / "axis_fifo.v", parameters=sizes)

    def connect(self, c, io, cell, path):
        cell.s_axis_tdata @= m.zext_to(m.as_bits(io.I), len(cell.s_axis_tdata))
        io.O @= m.from_bits(c.T, cell.m_axis_tdata[: c.T.flat_length()])
        super().connect(c, io, cell, path)


def clock_gate(module):
    ports = {"I": "CP", "O": "Q"} if module == "CKLNQD1" else {"I": "CLK", "E": "GATE", "O": "GCLK"}
    return m.externalize.Rule(m.ClockGate, module, source=VENDOR / "cells.v", ports=ports)


def sram(**changes):
    settings = {
        "module": lambda c: f"sram_{c.height}x{c.T.flat_length()}",
        "source": VENDOR / "sram.v",
        "ports": {
            "CLK": ["CLKA", "CLKB"],
            "RE": "~CENA",
            "RADDR": "AA",
            "RDATA": "QA",
            "WE": "~CENB",
            "WADDR": "AB",
            "WDATA": "DB",
        },
        "tie": {"EMA": 0b010},
        "when": lambda c: c.read_latency == 1,
    }
    return m.externalize.Rule(m.Memory, **settings | changes)
