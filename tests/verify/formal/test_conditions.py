"""Proofs of designs in the language, with conditions written as functions."""

import pytest

import hwdsl as m
from hwdsl.verify import equivalent, prove
from tests.support.shift_fifo import ShiftFIFO


class Phase(m.Enum):
    IDLE, BUSY, DONE = 0, 1, 2


class Job(m.Product):
    go = m.Bit
    size = m.SInt[4]


class Worker(m.Generator2):
    def __init__(self):
        self.phase = m.Register(Phase, init=Phase.IDLE, reset_type=m.Reset)()

    def __call__(self, job: Job) -> Phase:
        if job.go:
            assert job.size >= 0, "a negative size"
            assert self.phase != Phase.BUSY, "started twice"
            self.phase = Phase.BUSY
        elif self.phase == Phase.BUSY:
            self.phase = Phase.DONE
        return self.phase.prev()


def test_the_fifo_equals_a_shift_register_at_a_depth_that_is_no_power_of_two():
    when = {"O": lambda empty: not empty}
    assert equivalent(m.FIFO(m.UInt[8], 3), ShiftFIFO(3), when=when).status == "proved"
    assert equivalent(m.FIFO(m.UInt[8], 3), ShiftFIFO(4), when=when).counterexample.port == "full"


def test_conditions_see_fields_signs_enums_and_flat_names():
    def polite(job, O):
        if O == Phase.BUSY:
            return not job.go
        return True

    assert prove(Worker(), assume=[polite, lambda job_size: job_size > -1])
    assert "started twice" in str(prove(Worker(), assume=lambda job: job.size >= 0))
    found = prove(Worker(), assume=polite).counterexample
    assert "a negative size" in str(found) and found.inputs[0]["job_size"] < 0


def test_a_condition_that_must_always_hold_replays_to_where_it_does_not():
    fifo = m.FIFO(m.UInt[8], 3)
    found = prove(fifo, always=[lambda full, empty: not (full and empty), lambda full: not full])
    assert "in cycle 3, always[1] does not hold" in str(found)
    sim = m.Simulator(fifo)
    found.counterexample.replay(sim)
    sim.expect(full=1)


def test_a_condition_may_be_a_circuit_with_state():
    class NeverTwiceRunning(m.Generator2):
        def __init__(self):
            self.last = m.Register(m.Bit)()

        def __call__(self, job_go: m.Bit, job_size: m.SInt[4]) -> m.Bit:
            return not (self.last(job_go) and job_go) and job_size >= 0

    assert prove(Worker(), assume=NeverTwiceRunning())


@m.combinational2
def too_wide(job_size: m.UInt[5]) -> m.Bit:
    return job_size == 0


@m.combinational2
def not_a_bit(job_size: m.UInt[4]) -> m.UInt[4]:
    return job_size


@pytest.mark.parametrize(
    ("condition", "message"),
    [
        (lambda jobs: True, "reads 'jobs', which is no port of Worker"),
        (lambda job: job.size, r"expected Bit, not SInt\[4\]"),
        (lambda job: job.og, "'og'"),
        ("job.go", "a condition is a function of ports"),
        (too_wide, "the design's has 4 bits"),
        (not_a_bit, "one output, of one bit"),
    ],
)
def test_a_wrong_condition_is_an_error(condition, message):
    with pytest.raises(m.HardwareError, match=message):
        prove(Worker(), assume=condition)


def test_a_stream_s_fields_may_face_both_ways():
    class Stage(m.Generator2):
        def __init__(self, offset):
            stream = m.Decoupled[m.SInt[8]]
            self.io = io = m.IO(i=m.Consumer(stream), o=m.Producer(stream))
            io.o.data @= io.i.data + offset
            io.o.valid @= io.i.valid
            io.i.ready @= io.o.ready

    assert (
        equivalent(Stage(0), Stage(1), when={"o": lambda o: o.valid}).counterexample.port
        == "o_data"
    )
    assert equivalent(Stage(0), Stage(1), when={"o_data": lambda o: o.valid}).status == "different"
    assert equivalent(Stage(1), Stage(1), when={"o": lambda o: o.valid})


def test_when_names_an_output():
    with pytest.raises(m.HardwareError, match="has no output 'o'"):
        equivalent(Worker(), Worker(), when={"o": lambda: True})
