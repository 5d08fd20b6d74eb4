"""The Verilog of circuits written in the language."""

import re

import pytest

import hwdsl as m
from examples.alu import alu
from examples.arbiter import RoundRobin
from examples.counter import Counter
from examples.fir import FIR
from examples.uart import Loopback
from hwdsl.ir import module_of
from tests.emit.tools import assert_simulates, run


class Mixed(m.Generator2, reset_type=m.AsyncResetN):
    def __init__(self):
        self.total = m.Register(m.UInt[8])()
        self.words = m.Memory(12, m.UInt[8])()
        self.queue = m.FIFO(m.UInt[8], 3)()

    def __call__(self, x: m.UInt[8], en: m.Bit) -> tuple[m.UInt[8], m.UInt[8]]:
        y = x
        if en:
            self.total += x
            self.words[x[:4]] = x
            self.queue.push(x)
            assert x >= (x & self.total), "a mask never adds bits"
        else:
            y = self.queue.pop()
        return self.total, self.words[y[:4]] + y


CIRCUITS = {
    "alu": lambda: alu,
    "arbiter": lambda: RoundRobin(5),
    "counter": lambda: Counter(10),
    "fir": lambda: FIR([0.3, -0.5, 0.7, 0.1], m.SFixed[1, 7], m.SFixed[1, 5]),
    "uart": lambda: Loopback(3),
    "mixed": Mixed,
}


@pytest.mark.parametrize("name", CIRCUITS)
def test_it_simulates_right_and_lints_clean_as_verilog_2005(name, tmp_path):
    circuit = CIRCUITS[name]()
    verilog = m.to_verilog(circuit)
    assert_simulates(module_of(circuit), verilog, cycles=100)
    (tmp_path / "design.v").write_text(verilog)
    options = ["--lint-only", "-Wall", "-Wno-fatal", "--default-language", "1364-2005"]
    said = run("verilator", *options, "design.v", cwd=tmp_path)
    assert set(re.findall(r"%Warning-(\w+)", said)) <= {"DECLFILENAME", "PROCASSINIT"}, said


def test_a_variable_that_is_returned_under_its_own_name_is_the_port():
    assert "assign wraps = en && value == 4'd9;" in m.to_verilog(Counter(10))


def test_a_loop_variable_gives_way_to_the_bit_that_it_is():
    verilog = m.to_verilog(RoundRobin(4))
    assert "else if (requests[2]) last <= 2'd2;" in verilog
    assert not re.search(r"\brequest(_\d)?\b", verilog)


def test_a_flag_set_in_one_state_tests_for_that_state_alone():
    assert "assign valid = timer == 3'd0 && state == STOP && rx;" in m.to_verilog(Loopback(8))
