"""Binaries that earlier releases wrote still run. stored/make.py has their designs."""

import sys
from pathlib import Path

import numpy as np
import pytest

import hwdsl as m
from hwdsl.formats.hwbin import VERSION
from hwdsl.targets import Binary
from tests.support.gpu import need_gpu
from tests.support.variants import EqualLanes, printed_lines

SAMPLES = [Path(__file__).parent / "stored" / f"version{n}.hwbin" for n in range(1, VERSION + 1)]


@pytest.fixture
def binary(request):
    return Binary.load(SAMPLES[getattr(request, "param", 1) - 1])


@pytest.fixture(params=["scalar", "cpu", "cuda"])
def sim(request, binary):
    if sys.platform != "linux":
        pytest.skip("the samples hold code only for Linux")
    if request.param == "cuda":
        need_gpu()
    if request.param == "scalar":
        return m.Simulator(binary)
    return EqualLanes(binary, lanes=35, target=request.param)


def test_every_version_has_a_sample():
    assert [path.read_bytes()[8] for path in SAMPLES] == list(range(1, VERSION + 1))


@pytest.mark.parametrize("binary", [2], indirect=True)
def test_fixed_point_keeps_its_format(binary, sim):
    assert ("x_1", "in", "SFixed[2, 2]") in binary.ports
    assert [sim([-0.75, 1.25], at) for at in (0, 1)] == [-0.25, -0.75 * 0.625]
    assert (sim.peek("last"), sim.dump("gains")) == (1.25 * 1.5, [0.625, 1.5])


def test_the_port_table_is_read(binary):
    assert binary.name == "Ledger"
    assert binary.ports == [
        ("mode", "in", "Mode"),
        ("entry_at", "in", "UInt[2]"),
        ("entry_amount", "in", "SInt[8]"),
        ("O0", "out", "UInt[70]"),
        ("O1", "out", "SInt[8]"),
        ("CLK", "in", "Clock"),
        ("ASYNCRESETN", "in", "AsyncResetN"),
    ]


def test_calls_rows_and_resets_work(sim):
    assert sim("ADD", {"at": 3, "amount": -100}) == (2**69, -4)
    outputs = sim.run(entry_at=[3, 0, 3], entry_amount=np.array([5, 6, 7]))
    assert outputs["O0"].tolist() == [2**69 + 1, 2**69 + 2, 2**69 + 3]
    assert outputs["O1"].tolist() == [-104, 1, -99]
    sim.step(10)
    sim.expect(total=2**69 + 14)
    sim.poke(ASYNCRESETN=0)
    sim.expect(total=2**69)


def test_names_inside_can_be_reached(sim):
    sim.load("book", [0, -9], start=1)
    sim.poke(entry={"at": 1, "amount": 3})
    assert sim.peek("new") == 3
    assert sim.run_until("O1") == 1
    saved = sim.snapshot()
    sim.poke(CLK=1)
    assert sim.dump("book") == [1, 6, -9, -4]
    sim.restore(saved)
    assert sim.dump("book") == [1, 3, -9, -4]


def test_lines_and_failures_are_reported(sim, capsys):
    sim.run(mode=["SAY", "ADD", "SAY"], entry_at=3, entry_amount=1)
    assert printed_lines(capsys.readouterr().out) == ["-4 at 11", "-3 at 11"]
    with pytest.raises(m.SimulationFailure, match=r"cycle 5\b.*unlucky\n  make\.py:\d+"):
        sim.run(mode="ADD", entry_amount=[0, 0, 13, 0])
