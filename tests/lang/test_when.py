"""when, elsewhen and otherwise: priority, defaults and latches."""

import random

import pytest

import hwdsl as m
from tests.support.language import interpreted, refused

U2, U8 = m.UInt[2], m.UInt[8]
Flag, Byte, Result = m.In(m.Bit), m.In(U8), m.Out(U8)


def random_block(draw, depth):
    """Statements: (low, high, value) drives bits, and a list of (bit, block) is a chain."""
    block, free = [], [0, 2, 3, 6, 8]
    for _ in range(draw.randrange(4)):
        if depth and draw.random() < 0.6:
            tests = draw.choices(range(4), k=draw.randint(1, 3)) + [None] * draw.randrange(2)
            block.append([(test, random_block(draw, depth - 1)) for test in tests])
        elif len(free) > 1 and not any(isinstance(each, list) for each in block):
            low, free = free[0], free[draw.randrange(1, len(free)) :]
            block.append((low, free[0], draw.randrange(2 ** (free[0] - low))))
    return block


def wire_block(block, sink, flags):
    for statement in block:
        if isinstance(statement, tuple):
            sink[statement[0] : statement[1]] @= statement[2]
            continue
        for index, (test, inner) in enumerate(statement):
            word = m.elsewhen if index else m.when
            with m.otherwise() if test is None else word(flags[test]):
                wire_block(inner, sink, flags)


def run_block(block, value, flags):
    for statement in block:
        if isinstance(statement, tuple):
            low, high, part = statement
            value = value & ~(2**high - 2**low) | part << low
        else:
            taken = (inner for test, inner in statement if test is None or flags >> test & 1)
            value = run_block(next(taken, []), value, flags)
    return value


def test_random_nests_of_conditions_mean_what_if_means():
    draw = random.Random(6)
    blocks = [[[(0, random_block(draw, 3)), (None, random_block(draw, 3))]] for _ in range(60)]

    class Top(m.Circuit):
        io = m.IO(flags=m.In(m.Bits[4]), O=m.Out(m.Array[len(blocks), U8]))
        for block, sink in zip(blocks, io.O, strict=True):
            sink @= 0xA5
            wire_block(block, sink, io.flags)

    sim = interpreted(Top)
    for flags in range(16):
        assert sim(flags) == [run_block(block, 0xA5, flags) for block in blocks]


def test_conditions_that_cover_every_value_make_no_latch():
    class Top(m.Circuit):
        io = m.IO(n=m.In(U2), O=Result)
        for value in range(4):
            with m.when(io.n == value):
                io.O @= 10 * value

    sim = interpreted(Top)
    assert [sim(n) for n in range(4)] == [0, 10, 20, 30]


def test_a_python_value_is_a_condition_too():
    class Top(m.Circuit):
        io = m.IO(a=Flag, O=Result)
        with m.when(False):
            io.O @= 1
        with m.elsewhen(io.a):
            io.O @= 2
        with m.elsewhen(True):
            io.O @= 3

    sim = interpreted(Top)
    assert [sim(0), sim(1)] == [3, 2]


def test_a_missing_arm_is_a_latch():
    with refused(m.WiringError, "O is not driven on every path", "latch", "default", marked=2):

        class Top(m.Circuit):
            io = m.IO(a=Flag, b=Flag, O=Result)
            with m.when(io.a):
                io.O @= 1  # here
            with m.elsewhen(io.b):
                io.O @= 2  # here


def test_one_missing_bit_is_a_latch():
    with refused(m.WiringError, "latch", marked=2):

        class Top(m.Circuit):
            io = m.IO(a=Flag, O=Result)
            with m.when(io.a):
                io.O @= 1  # here
            with m.otherwise():
                io.O[:7] @= 2  # here


def test_a_default_cannot_follow_the_conditions():
    with refused(m.WiringError, "driven twice", "A default goes first", marked=2):

        class Top(m.Circuit):
            io = m.IO(a=Flag, O=Result)
            with m.when(io.a):
                io.O @= 1  # here
            io.O @= 0  # here


def test_of_two_drivers_in_one_arm_the_last_wins():
    class Top(m.Circuit):
        io = m.IO(a=Flag, O=Result)
        io.O @= 0
        with m.when(io.a):
            io.O @= 1
            io.O @= 2

    assert interpreted(Top)(1) == 2


def test_otherwise_must_follow_its_when():
    with refused(m.ControlFlowError, "does not follow", "no wiring between"):

        class Top(m.Circuit):
            io = m.IO(a=Flag, O=Result, P=Result)
            with m.when(io.a):
                io.O @= 1
            io.P @= 0
            with m.otherwise():  # here
                io.O @= 2


def test_a_block_continues_its_own_chain_and_no_other():
    with refused(m.ControlFlowError):

        class Top(m.Circuit):
            io = m.IO(a=Flag, b=Flag, O=Result)
            io.O @= 0
            with m.when(io.a) as first:
                io.O @= 1
            with m.when(io.b):
                io.O @= 2
            with first.otherwise():  # here
                io.O @= 3


def test_the_condition_of_an_elsewhen_may_come_from_a_new_instance():
    @m.combinational2
    def is_large(x: U8) -> m.Bit:
        return x > 3

    class Top(m.Circuit):
        io = m.IO(a=Flag, x=Byte, O=Result) + m.ClockIO()
        with m.when(io.a):
            io.O @= 1
        with m.elsewhen(is_large(io.x)):
            io.O @= 2
        with m.elsewhen(m.register(io.a)) as last:
            io.O @= 3
        with last.otherwise():
            io.O @= 4

    sim = interpreted(Top)
    assert [sim(0, 9), sim(1, 9), sim(0, 0), sim(0, 0)] == [2, 1, 3, 4]


def test_a_register_made_in_a_block_runs_in_every_cycle_wired_or_called():
    class Top(m.Circuit):
        io = m.IO(a=Flag, x=Byte, O=Result, P=Result) + m.ClockIO()
        with m.when(io.a):
            by_wire = m.Register(U8)()
            by_wire.I @= io.x
            by_call = m.register(io.x)
        io.O @= by_wire
        io.P @= by_call

    sim = interpreted(Top)
    assert [sim(0, 5), sim(1, 6), sim(0, 7), sim(0, 8)] == [(0, 0), (5, 5), (6, 6), (7, 7)]


def test_an_instance_from_outside_advances_only_where_it_is_called():
    class Total(m.Circuit):
        io = m.IO(x=Byte, O=Result) + m.ClockIO()
        total = m.Register(U8)()
        io.O @= total(total + io.x)

    class Top(m.Circuit):
        io = m.IO(a=Flag, b=Flag, O=Result) + m.ClockIO()
        inner = Total()
        with m.when(io.a):
            inner(1)
        with m.elsewhen(io.b):
            inner(10)
        io.O @= inner.O

    sim = interpreted(Top)
    assert [sim(1, 1), sim(0, 0), sim(0, 1), sim(0, 0)] == [0, 1, 1, 11]


def test_a_stream_is_routed_in_both_directions():
    Stream = m.ReadyValid[U8]

    class Top(m.Circuit):
        io = m.IO(s=Flag, a=m.Consumer(Stream), b=m.Consumer(Stream), O=m.Producer(Stream))
        io.a.ready @= 0
        io.b.ready @= 0
        with m.when(io.s):
            io.O @= io.a
        with m.otherwise():
            io.O @= io.b

    sim = interpreted(Top)
    sim.poke(a={"data": 1}, b={"data": 2}, O={"ready": 1})
    sim.expect(a={"ready": 0}, b={"ready": 1}, O={"data": 2})
    sim.poke(s=1)
    sim.expect(a={"ready": 1}, b={"ready": 0}, O={"data": 1})


def test_when_is_refused_where_if_does_the_job():
    @m.combinational2
    def choose(a: m.Bit) -> m.Bit:
        with m.when(a):  # here
            return 1

    with refused(m.ControlFlowError, "structural code", "Use if"):
        interpreted(choose)


@pytest.mark.parametrize("condition", ["a", None, m.product(x=U8(1))])
def test_a_condition_is_a_bit_or_a_vector(condition):
    with refused(TypeError, "is not a condition"):

        class Top(m.Circuit):
            m.when(condition)  # here


def test_a_register_made_between_two_blocks_obeys_the_second():
    class Top(m.Circuit):
        io = m.IO(a=Flag, x=Byte, O=Result) + m.ClockIO()
        with m.when(io.a):
            io.O @= 0
        held = m.Register(U8)()
        with m.otherwise():
            held.I @= io.x
            io.O @= held

    sim = interpreted(Top)
    assert [sim(0, 5), sim(1, 6), sim(0, 7)] == [0, 0, 5]


def test_a_wire_made_in_a_later_block_needs_a_driver_only_there():
    class Top(m.Circuit):
        io = m.IO(a=Flag, b=Flag, c=Flag, O=Result)
        with m.when(io.a):
            io.O @= 1
        with m.elsewhen(io.b):
            inner = U8(name="inner")
            with m.when(io.c):
                inner @= 2
            with m.otherwise():
                inner @= 3
            io.O @= inner
        with m.otherwise():
            io.O @= 4

    sim = interpreted(Top)
    assert [sim(1, 1, 1), sim(0, 1, 1), sim(0, 1, 0), sim(0, 0, 1)] == [1, 2, 3, 4]


def test_the_inverse_of_a_comparison_of_ints_is_not_a_condition():
    with refused(m.KindError, "always true", "~m.bit("):

        class Few(m.Circuit):
            io = m.IO(x=Byte)
            m.when(~(io.x.bit_count() > 1))  # here


def memory_written_under(strobe):
    class Top(m.Circuit):
        io = m.IO(sel=Flag, we=Flag, O=Result) + m.ClockIO(has_reset=True)
        mem = m.Memory(2, U8, init=[7, 7])()
        with m.when(io.sel):
            mem.WADDR @= 0  # here
            mem.WDATA @= 5
        mem.WE @= strobe(io)
        mem.RADDR @= 0
        io.O @= mem.RDATA

    return Top


def test_a_write_needs_its_address_and_data_wherever_it_is_enabled():
    with refused(m.WiringError, "mem.WADDR is not driven on every path"):
        memory_written_under(lambda io: io.we)
    sim = interpreted(memory_written_under(lambda io: io.we & io.sel))
    assert sim.run(sel=[0, 1, 1, 0], we=[1, 0, 1, 0])["O"].tolist() == [7, 7, 7, 5]


def test_a_push_needs_its_data_wherever_it_is_enabled():
    with refused(m.WiringError, "fifo.I is not driven on every path"):

        class Top(m.Circuit):
            io = m.IO(sel=Flag, we=Flag, O=Result) + m.ClockIO(has_reset=True)
            fifo = m.FIFO(U8, 2)()
            with m.when(io.sel):
                fifo.I @= 5  # here
            fifo.wr_en @= io.we
            io.O @= fifo.pop()
