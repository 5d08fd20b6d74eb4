"""FIFOs against a deque."""

import random
from collections import deque

import numpy as np
import pytest

import hwdsl as m
from hwdsl.ir import module_of
from tests.support.language import interpreted, refused
from tests.support.pieces import QueueModel, check_alone

U8 = m.UInt[8]


@pytest.mark.parametrize("latency", range(4))
@pytest.mark.parametrize("depth", [1, 2, 3, 16])
def test_a_fifo_follows_a_deque_at_every_threshold(depth, latency):
    for threshold in range(depth + 1):
        options = (depth, latency, threshold, depth - threshold)
        sim, model = interpreted(m.FIFO(U8, *options), history=0), QueueModel(*options)
        draw = random.Random(threshold)
        # Past full, both at once, past empty, both at once, and then at random.
        traffic = [*[(1, 0)] * (depth + 1), (1, 1), *[(0, 1)] * (depth + 1), (1, 1)]
        traffic += [(draw.randrange(2), draw.randrange(2)) for _ in range(20)]
        for cycle, (write, read) in enumerate(traffic):
            head, *flags = model(cycle + 1, write, read)
            got_head, *got_flags = sim(cycle + 1, write, read)
            assert got_flags == flags and head in (None, got_head), (threshold, cycle)


@pytest.mark.parametrize("depth", [1, 2, 3, 16, np.int64(5)])
@pytest.mark.parametrize(("latency", "reset_type"), [(0, m.Reset), (1, None), (2, m.Reset)])
def test_a_fifo_with_no_thresholds_follows_a_deque(depth, latency, reset_type):
    check_alone(m.FIFO(U8, depth, latency, reset_type=reset_type), QueueModel(depth, latency))


def test_a_full_fifo_that_is_written_and_read_drops_the_write():
    sim = interpreted(m.FIFO(U8, 2))
    sim.run(I=[1, 2, 3], wr_en=1, rd_en=[0, 0, 1])
    assert [sim(0, 0, 1), sim(0, 0, 1)[1:]] == [(2, 0, 0), (0, 1)]


def test_a_fifo_has_only_the_ports_asked_for():
    ports = module_of(m.FIFO(U8, 4, almost_empty=1, reset_type=m.AsyncResetN)).ports
    expected = "I wr_en rd_en O full empty almost_empty CLK ASYNCRESETN"
    assert [port.name for port in ports] == expected.split()


def test_a_fifo_carries_aggregates_and_nothing_at_all():
    sim = interpreted(m.FIFO(m.Tuple[m.SInt[4], m.Bit], 2))
    sim((-3, 1), 1, 0)
    sim.expect(O=(-3, 1))
    tokens = interpreted(m.FIFO(m.Bits[0], 2))
    assert tokens.run(wr_en=[1, 1, 1])["full"].tolist() == [0, 0, 1]


@pytest.mark.parametrize("latency", [0, 1])
def test_a_fifo_stands_still_in_a_circuit_that_is_not_called(latency):
    class Inner(m.Generator2):
        def __init__(self):
            self.queue = m.FIFO(U8, 3, latency)()

        def __call__(self, x: U8, put: m.Bit, get: m.Bit) -> U8:
            if put:
                self.queue.push(x)
            if get:
                self.queue.pop()
            return self.queue.O

    class Top(m.Generator2):
        def __init__(self):
            self.inner = Inner()()

        def __call__(self, go: m.Bit, x: U8, put: m.Bit, get: m.Bit) -> U8:
            return self.inner(x, put, get) if go else 0

    sim, model, draw = interpreted(Top()), QueueModel(3, latency), random.Random(1)
    for x in range(200):
        go, put, get = (draw.randrange(2) for _ in range(3))
        assert (model(x, put, get)[0] if go else 0) in (None, sim(go, x, put, get))


def test_two_pushes_in_one_cycle_name_both_lines():
    class Top(m.Generator2):
        def __init__(self):
            self.queue = m.FIFO(U8, 2)()

        def __call__(self, a: m.Bit, b: m.Bit) -> U8:
            if a:
                self.queue.push(1)  # here
            if b:
                self.queue.push(2)  # here
            return self.queue.pop()

    with refused(m.ControlFlowError, "FIFO.push is called twice", "exclusive arms", marked=2):
        Top()


@pytest.mark.parametrize(("depth", "stages"), [(2, 2), (8, 2), (4, 3)])
@pytest.mark.parametrize("reset_type", [None, m.AsyncResetN])
def test_an_async_fifo_keeps_order_under_random_clocks(depth, stages, reset_type):
    sim = interpreted(m.AsyncFIFO(U8, depth, stages, reset_type), history=0)
    draw, inside, counts, delivered = random.Random(depth), deque(), set(), 0
    for time in range(400):
        weights = (4, 1, 1) if time // 100 % 2 else (1, 4, 1)
        (clocks,) = draw.choices([["WCLK"], ["RCLK"], ["WCLK", "RCLK"]], weights)
        sim.poke(I=time % 256, wr_en=1, rd_en=1)
        full, empty = sim.peek("full"), sim.peek("empty")
        assert (full or len(inside) < depth) and (empty or sim.peek("O") == inside[0])
        if "RCLK" in clocks and not empty:
            inside.popleft()
            delivered += 1
        if "WCLK" in clocks and not full:
            inside.append(time % 256)
        counts.add(len(inside))
        sim.step(clock=clocks)
    assert counts == set(range(depth + 1)) and delivered > 4 * depth


RESETS = {m.Reset: ("RESET", 1), m.ResetN: ("RESETN", 0), m.AsyncReset: ("ASYNCRESET", 1)}


@pytest.mark.parametrize("side", "WR")
@pytest.mark.parametrize("reset_type", RESETS)
def test_a_reset_of_one_side_fails_before_a_word_comes_back(reset_type, side):
    name, active = RESETS[reset_type]
    sim = interpreted(m.AsyncFIFO(U8, 4, reset_type=reset_type))
    sim.poke(**{each + name: 1 - active for each in "WR"})
    sim.run(I=[11, 22, 33], wr_en=1)
    sim.run(10, wr_en=0, rd_en=1)
    sim.run(1, **{side + name: active})
    with pytest.raises(m.SimulationFailure, match="reset alone, so it would give an old word"):
        sim.run(4, **{side + name: 1 - active})


def random_resets(seed, reset_type, alone):
    """Numbered words under random clocks and resets. Gives the numbers that came out, and those
    written since the last reset, once the FIFO has been drained."""
    name, active = RESETS[reset_type]
    draw = random.Random(seed)
    sim = interpreted(m.AsyncFIFO(m.UInt[10], draw.choice([2, 4]), 2, reset_type), history=0)
    sim.poke(**{each + name: 1 - active for each in "WR"})
    numbers, taken, fresh = iter(range(1, 1024)), [], []

    def step(clocks, write, read):
        sim.poke(I=(number := next(numbers)), wr_en=write, rd_en=read)
        full, empty, word = map(sim.peek, ("full", "empty", "O"))
        sim.step(clock=clocks)
        fresh.extend([number] * (write and not full and "WCLK" in clocks))
        taken.extend([word] * (read and not empty and "RCLK" in clocks))

    def traffic(steps):
        for _ in range(steps):
            clocks = draw.choice([["WCLK"], ["RCLK"], ["WCLK", "RCLK"]])
            step(clocks, draw.random() < 0.6, draw.random() < 0.6)

    for _ in range(1 if alone else 3):
        traffic(draw.randrange(30))
        sides = draw.sample("WR", 1 if alone else 2)
        sim.poke(**{each + name: active for each in sides})
        for each in sides:
            sim.step(clock=f"{each}CLK")
        fresh.clear()
        for each in sides:  # the resets may end far apart
            sim.poke(**{each + name: 1 - active})
            for _ in range(draw.randrange(3)):
                step([f"{each}CLK"], True, True)
    traffic(20)
    for _ in range(12):
        step(["WCLK", "RCLK"], False, True)
    return taken, fresh


@pytest.mark.parametrize("reset_type", RESETS)
def test_resetting_both_sides_never_fails_and_one_side_never_does_harm_unseen(reset_type):
    failures = 0
    for seed in range(60):
        for alone in (False, True):
            try:
                taken, fresh = random_resets(seed, reset_type, alone)
            except m.SimulationFailure:
                assert alone
                failures += 1
            else:
                assert taken == sorted(set(taken) - {0}) and set(fresh) <= set(taken), seed
    assert 20 < failures < 60


def test_the_checks_of_an_async_fifo_are_not_hardware():
    fifo = m.AsyncFIFO(U8, 4)
    assert "Monitor" in m.to_verilog(fifo) and "Monitor" not in m.emit.to_coreir(fifo)
    swapped = m.externalize.apply(fifo, m.externalize.Rule(m.Register, "flop"))
    assert m.to_verilog(swapped).count("\n  flop ") == 8  # four pointers, two synchronisers


@pytest.mark.parametrize("stages", [2, 3])
def test_a_write_reaches_the_other_clock_after_the_synchroniser(stages):
    sim = interpreted(m.AsyncFIFO(U8, 4, stages))
    sim.poke(I=9, wr_en=1)
    sim.step(clock="WCLK")
    sim.step(stages - 1, clock="RCLK")
    sim.expect(empty=1)
    sim.step(clock="RCLK")
    sim.expect(empty=0, O=9)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda: m.FIFO(U8, 0), "depth of 1 or more"),  # here
        (lambda: m.FIFO(U8, 2.0), "must be an int"),  # here
        (lambda: m.FIFO(4, U8), "UInt[8]"),  # here
        (lambda: m.FIFO(U8, 4, almost_full=5), "holds only 4"),  # here
        (lambda: m.FIFO(U8, 4, almost_empty=-1), "negative"),  # here
        (lambda: m.FIFO(U8, 4, read_latency=-1), "negative"),  # here
        (lambda: m.FIFO(U8, 4, reset_type=True), "not a reset type"),  # here
        (lambda: m.AsyncFIFO(U8, 6), "power of two"),  # here
        (lambda: m.AsyncFIFO(U8, 4, sync_stages=1), "2 stages or more"),  # here
    ],
)
def test_a_bad_fifo_is_refused_with_its_line(mistake, words):
    with refused(m.HardwareError, words):
        mistake()


@pytest.mark.parametrize(("wired", "forgotten"), [("I", "wr_en"), ("wr_en", "I")])
def test_a_forgotten_port_is_an_error_beside_the_methods(wired, forgotten):
    with refused(m.WiringError, f"queue.{forgotten} is not driven"):

        class Top(m.Circuit):
            io = m.IO(O=m.Out(U8)) + m.ClockIO(has_reset=True)
            queue = m.FIFO(U8, 2)()  # here
            queue[wired] @= 1
            io.O @= queue.pop()
