import runpy
from pathlib import Path

import pytest

import hwdsl as m
from examples.externalize.design import BurstSum

RULES = Path(__file__).with_name("rules.toml")


@pytest.mark.parametrize("rules", [[], RULES], ids=["default", "vendor"])
def test_a_burst_waits_and_is_then_summed(simulator, rules):
    sim = simulator(m.externalize.apply(BurstSum(4), rules))
    sim.reset()
    ready = [sim(sample=sample, valid=1, run=0)[0] for sample in (100, 50, -7, 120, 99)]
    assert ready == [1, 1, 1, 1, 0]
    assert [sim(valid=0, run=1)[1] for _ in range(6)] == [0, 100, 150, 143, 263, 263]


def test_the_script_proves_and_writes(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_module("examples.externalize")
    assert capsys.readouterr().out.count("proved") == 2
    assert "ACME_ICG u_icg_gate (" in (tmp_path / "build/burst_sum.v").read_text()
