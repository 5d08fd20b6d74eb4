"""Memories through their ports, their methods and their indices."""

import numpy as np
import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.support.language import interpreted, refused
from tests.support.pieces import MemoryModel, check_alone

U2, U8 = m.UInt[2], m.UInt[8]
Flag, Address, Byte, Result = m.In(m.Bit), m.In(U2), m.In(U8), m.Out(U8)
Pair = m.AnonProduct[{"a": U8, "b": m.SInt[4]}]


@pytest.mark.parametrize("height", [1, 2, 3, 8])
@pytest.mark.parametrize(("latency", "enable"), [(0, False), (1, False), (1, True), (3, True)])
def test_a_memory_follows_a_list(height, latency, enable):
    circuit = m.Memory(height, U8, latency, init=[9], has_read_enable=enable)
    check_alone(circuit, MemoryModel(height, latency, [9]), cycles=96)


@pytest.mark.parametrize("lane", [None, 1, 4, 8])
@pytest.mark.parametrize("latency", [0, 1])
def test_the_highest_write_port_wins_lane_by_lane(lane, latency):
    circuit = m.MultiportMemory(2, U8, 2, 3, bool(latency), latency, lane_width=lane)
    check_alone(circuit, MemoryModel(2, latency, (), ("_0", "_1"), lane), cycles=96)


def test_a_memory_has_only_the_ports_asked_for():
    def names(circuit):
        return [port.name for port in module_of(circuit).ports]

    assert names(m.Memory(4, U8)) == "RADDR RDATA WADDR WDATA WE CLK".split()
    rom = m.Memory(4, U8, read_latency=1, read_only=True, has_read_enable=True)
    assert names(rom) == "RADDR RDATA RE CLK".split()


@pytest.mark.parametrize("init", [[1, 2], (1, U8(2)), range(1, 3), b"\1\2", np.array([1, 2])])
def test_init_is_any_sequence_and_the_rest_is_zero(init):
    sim = interpreted(m.Memory(4, U8, init=init, read_only=True))
    assert [sim(address) for address in range(4)] == [1, 2, 0, 0]


def test_read_gives_the_old_word_and_an_index_gives_the_new_one():
    class Top(m.Generator2):
        def __init__(self):
            self.words = m.Memory(4, Pair, init=[(1, -1)])()

        def __call__(self, a: U2, en: m.Bit) -> (Pair, Pair):
            self.words.write(Pair(7, -8), a, en)
            return self.words.read(a), self.words[a]

    old, new = {"a": 1, "b": -1}, {"a": 7, "b": -8}
    sim = interpreted(Top())
    assert [sim(0, 0), sim(0, 1), sim(0, 0)] == [(old, old), (old, new), (new, new)]


def test_a_masked_write_is_seen_by_a_later_index():
    class Top(m.Generator2):
        def __init__(self):
            self.words = m.MultiportMemory(4, U8, init=[0x12], lane_width=4)()

        def __call__(self, x: U8, mask: m.Bits[2]) -> U8:
            self.words.write(x, 0, mask=mask)
            return self.words[0]

    sim = interpreted(Top())
    assert [sim(0xAB, 0), sim(0xAB, 1), sim(0xCD, 2), sim(0, 0)] == [0x12, 0x1B, 0xCB, 0xCB]


def test_a_late_read_under_a_condition_holds_its_word():
    class Top(m.Generator2):
        def __init__(self):
            self.words = m.Memory(4, U8, read_latency=1, init=[1, 2, 3, 4])()

        def __call__(self, a: U2, en: m.Bit) -> U8:
            if en:
                self.words.read(a)
            return self.words.RDATA

    sim = interpreted(Top())
    assert [sim(1, 1), sim(2, 0), sim(3, 1), sim(0, 0)] == [0, 2, 2, 4]


def test_a_late_read_takes_its_own_enable():
    class Top(m.Circuit):
        io = m.IO(a=Address, en=Flag, O=Result) + m.ClockIO()
        io.O @= m.Memory(4, U8, 1, True, [1, 2, 3, 4], has_read_enable=True)().read(io.a, io.en)

    sim = interpreted(Top)
    assert [sim(1, 1), sim(2, 0), sim(3, 1), sim(0, 0)] == [0, 2, 2, 4]


def test_a_late_read_after_a_when_block_gets_its_own_port():
    class Top(m.Circuit):
        io = m.IO(en=Flag, a=Address, b=Address, O=Result, P=Result) + m.ClockIO()
        words = m.Memory(4, U8, read_latency=1, init=[1, 2, 3, 4])()
        with m.when(io.en):
            sometimes = words.read(io.a)
        always = words.read(io.b)
        io.O @= sometimes
        io.P @= always

    sim = interpreted(Top)
    assert [sim(1, 1, 2), sim(0, 0, 3), sim(0, 0, 0)] == [(0, 0), (2, 3), (2, 4)]


def test_write_ports_rest_where_no_arm_drives_them():
    class Top(m.Circuit):
        io = m.IO(en=Flag, x=Byte, O=Result) + m.ClockIO()
        words = m.Memory(4, U8, init=[5])()
        words.RADDR @= 0
        with m.when(io.en):
            words.WADDR @= 0
            words.WDATA @= io.x
            words.WE @= 1
        io.O @= words.RDATA

    sim = interpreted(Top)
    assert [sim(0, 1), sim(1, 2), sim(0, 3), sim(0, 4)] == [5, 5, 2, 2]


def test_a_memory_inside_a_circuit_that_is_not_called_keeps_its_words():
    class Delay(m.Generator2):
        def __init__(self):
            self.words = m.Memory(1, U8, read_latency=1)()

        def __call__(self, x: U8) -> U8:
            self.words.write(x, 0)
            return self.words.read(0)

    class Top(m.Generator2):
        def __init__(self):
            self.delay = Delay()()

        def __call__(self, x: U8) -> U8:
            return self.delay(x) if x & 1 else 0

    sim = interpreted(Top())
    assert [sim(x) for x in (1, 2, 3, 4, 6, 5, 7)] == [0, 0, 0, 0, 0, 1, 3]


def test_a_rom_with_no_latency_needs_no_clock():
    @m.combinational2
    def square(a: U2) -> U8:
        return m.Memory(4, U8, read_only=True, init=[0, 1, 4, 9])()[a]

    assert interpreted(square)(3) == 9


def fields_under_different_conditions(io):
    word = m.Memory(4, Pair)()[0]  # here
    with m.when(io.x):
        word.a @= 1
    word.b @= 2


def assigned_in_structural_code(io):
    m.Memory(4, U8)()[0] = io.x  # here


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda io: m.Memory(0, U8), "height of 1 or more"),  # here
        (lambda io: m.Memory(2**40, U8), "past the limit"),  # here
        (lambda io: m.Memory(U8, 4), "expected a hardware type"),  # here
        (lambda io: m.Memory(2, U8, init=[1, 2, 3]), "3 initial words do not fit"),  # here
        (lambda io: m.Memory(2, U8, init=[256]), "256 does not fit"),  # here
        (lambda io: m.Memory(2, U8, init=[io.x]), "must be constants"),  # here
        (lambda io: m.Memory(2, U8, init={0: 1}), "a list of words"),  # here
        (lambda io: m.Memory(2, U8, read_latency=-1), "negative"),  # here
        (lambda io: m.MultiportMemory(2, U8, lane_width=3), "lanes of 3"),  # here
        (lambda io: m.Memory(4, U8)().read(4), "index 4 is out of range"),  # here
        (lambda io: m.Memory(4, U8)().read(m.sint(io.x)), "must be unsigned"),  # here
        (lambda io: m.Memory(4, U8)().write(io.x[:4], 0), "not UInt[4]"),  # here
        (lambda io: m.Memory(4, U8)().write(1, 0, mask=1), "lane_width"),  # here
        (lambda io: m.Memory(4, U8, read_only=True)().write(1, 0), "read-only"),  # here
        (lambda io: m.Memory(4, U8)(), "is not driven"),  # here
        (lambda io: m.Memory(4, U8, 1)().read(io.x), "wider than the memory's"),  # here
        (fields_under_different_conditions, "under one condition"),
        (assigned_in_structural_code, "mem[a] @= value"),
    ],
)
def test_a_bad_memory_is_refused_with_its_line(mistake, words):
    with refused(m.HardwareError, words):

        class Top(m.Circuit):
            io = m.IO(x=Byte) + m.ClockIO()
            mistake(io)


def test_a_memory_with_a_latency_cannot_be_indexed_in_a_call():
    class Top(m.Generator2):
        def __init__(self):
            self.words = m.Memory(4, U8, read_latency=1)()

        def __call__(self, a: U2) -> U8:
            return self.words[a]  # here

    with refused(m.ControlFlowError, "latency of 1", "mem.read(a)"):
        Top()


@pytest.mark.parametrize("forgotten", ["WADDR", "WDATA", "WE"])
def test_a_forgotten_port_is_an_error_beside_the_methods(forgotten):
    with refused(m.WiringError, f"words.{forgotten} is not driven"):

        class Top(m.Circuit):
            io = m.IO(a=Address, O=Result) + m.ClockIO()
            words = m.Memory(4, U8)()  # here
            for port in {"WADDR", "WDATA", "WE"} - {forgotten}:
                words[port] @= 1
            io.O @= words.read(io.a)
