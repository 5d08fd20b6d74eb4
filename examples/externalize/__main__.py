"""Proves each swap, then writes the Verilog, a file list and a report into build/."""

from pathlib import Path

import hwdsl as m

from .design import BurstSum, Sample

fifo_rule, gate_rule = rules = m.externalize.load_rules(Path(__file__).with_name("rules.toml"))
for rule, circuit in ((fifo_rule, m.FIFO(Sample, 4)), (gate_rule, m.ClockGate())):
    verdict = m.externalize.check(rule, circuit)
    print(f"{circuit.name}: {verdict}")
    if not verdict:
        raise SystemExit(1)

m.compile("build/burst_sum", BurstSum(4), externalize=rules, file_list=True, report=True)
print("wrote build/burst_sum.v, build/burst_sum.f and build/burst_sum.report.json")
