"""Registers, memories, FIFOs and clock gates, against Python models."""

import functools
import itertools
import random
from collections import deque

import hwdsl as m
from tests.support.pieces import (
    MemoryModel,
    QueueModel,
    RegisterModel,
    check_pieces,
    side_by_side,
)

U8 = m.UInt[8]
RESETS = (None, m.Reset, m.ResetN, m.AsyncReset, m.AsyncResetN)


class Forwarder(m.Generator2):
    def __init__(self):
        self.queue = m.FIFO(U8, 3)()

    def __call__(self, x: U8, put: m.Bit, get: m.Bit) -> U8:
        if put:
            if x[0]:
                self.queue.push(x)
            else:
                self.queue.push(~x)
        if get and not self.queue.empty:
            return self.queue.pop()
        return 0


def forwarder_model():
    queue = QueueModel(3)

    def cycle(x, put, get, RESET):
        head, _, empty = queue(x if x & 1 else 255 - x, put, get, RESET)
        return [head if get and not empty else 0]

    return cycle


class Swapper(m.Generator2):
    """More reads and writes in a cycle than a Memory has ports, some out of range."""

    def __init__(self):
        self.words = m.Memory(5, U8, init=[1, 2, 3, 4, 5])()

    def __call__(self, a: m.UInt[3], b: m.UInt[4], x: U8, swap: m.Bit) -> (U8, U8):
        if swap:
            self.words[a], self.words[b] = self.words[b], self.words[a]
        else:
            self.words[a] += x
        return self.words[a], self.words[b]


def swapper_model():
    words = dict(enumerate([1, 2, 3, 4, 5]))

    def cycle(a, b, x, swap):
        old_a, old_b = words.get(a, 0), words.get(b, 0)
        for address, word in [(a, old_b), (b, old_a)] if swap else [(a, (old_a + x) % 256)]:
            if address in words:
                words[address] = word
        return words.get(a, 0), words.get(b, 0)

    return cycle


class GatedCounter(m.Circuit):
    """The gate's enable comes from a register on the free clock, and changes while that is high."""

    io = m.IO(en=m.In(m.Bit), test=m.In(m.Bit), x=m.In(U8), O=m.Out(U8)) + m.ClockIO()
    gate = m.ClockGate()()
    gate.E @= m.register(io.en)
    gate.TE @= io.test
    total = m.Register(U8)()
    total.CLK @= gate.O
    io.O @= total(total + m.register(io.x))


def gated_counter_model():
    total = last_en = last_x = 0

    def cycle(en, test, x):
        nonlocal total, last_en, last_x
        shown = total
        total, last_en, last_x = (total + last_x * (last_en | test)) % 256, en, x
        return [shown]

    return cycle


def pieces():
    found = {
        "forwarder": (Forwarder(), forwarder_model()),
        "swapper": (Swapper(), swapper_model()),
        "gated": (GatedCounter, gated_counter_model()),
    }
    controls = [(False, True), (True, True), (True, False)]
    for index, (reset, (enable, priority)) in enumerate(itertools.product(RESETS, controls)):
        circuit = m.Register(m.SInt[8], -5, reset, enable, priority)
        found[f"register{index}"] = circuit, RegisterModel(-5, priority)
    for depth, latency in itertools.product((1, 2, 3, 16), range(3)):
        options = (depth, latency, *[(), (depth // 2, depth // 2), (depth, 0)][latency])
        found[f"fifo{depth}_{latency}"] = m.FIFO(U8, *options), QueueModel(*options)
    for height, latency, enable in [(1, 0, False), (1, 1, True), (5, 0, False), (5, 2, True)]:
        circuit = m.Memory(height, U8, latency, init=[7], has_read_enable=enable)
        found[f"memory{height}_{latency}"] = circuit, MemoryModel(height, latency, [7])
    rom = m.Memory(4, m.SInt[8], 1, read_only=True, init=[-1, 2, -128])
    found["rom"] = rom, MemoryModel(4, 1, [-1, 2, -128])
    for lane, width in [(None, 8), (4, 12), (24, 72)]:
        circuit = m.MultiportMemory(3, m.Bits[width], 2, 3, lane_width=lane)
        found[f"ports{width}"] = circuit, MemoryModel(3, readers=("_0", "_1"), lane_width=lane)
    return found


@functools.cache
def every_primitive():
    return side_by_side({name: circuit for name, (circuit, _) in pieces().items()})


def test_every_state_primitive_follows_its_model(simulator):
    check_pieces(simulator(every_primitive(), history=0), pieces(), cycles=224)


class TwoClocks(m.Circuit):
    io = m.IO(
        WCLK=m.In(m.Clock),
        RCLK=m.In(m.Clock),
        RESET=m.In(m.Reset),
        x=m.In(U8),
        put=m.In(m.Bit),
        get=m.In(m.Bit),
        O=m.Out(U8),
        full=m.Out(m.Bit),
        empty=m.Out(m.Bit),
        pulse=m.Out(m.Clock),
    )
    queue = m.AsyncFIFO(U8, 4)()
    queue.WCLK @= io.WCLK
    queue.RCLK @= io.RCLK
    with m.when(io.put):
        queue.push(io.x)
    with m.when(io.get):
        queue.pop()
    io.O @= queue.O
    io.full @= queue.full
    io.empty @= queue.empty
    io.pulse @= m.ClockGate()()(I=io.WCLK, E=io.put)


def test_an_async_fifo_loses_nothing_between_unrelated_clocks(simulator):
    sim, draw, inside = simulator(TwoClocks, history=0), random.Random(4), deque()
    was_full, delivered = False, 0
    for write_period, read_period in [(2, 7), (7, 2), (3, 3), (5, 4)]:
        for time in range(150):
            periods = {"WCLK": write_period, "RCLK": read_period}
            clocks = [name for name, period in periods.items() if time % period == 0]
            if not clocks:
                continue
            x, put, get = draw.randrange(256), draw.random() < 0.8, draw.random() < 0.8
            sim.poke(x=x, put=put, get=get)
            full, empty = sim.peek("full"), sim.peek("empty")
            assert (full or len(inside) < 4) and (empty or sim.peek("O") == inside[0])
            if "RCLK" in clocks and get and not empty:
                inside.popleft()
                delivered += 1
            if "WCLK" in clocks and put and not full:
                inside.append(x)
            was_full |= len(inside) == 4
            sim.step(clock=clocks)
    assert was_full and delivered > 70
    sim.poke(put=1, get=0)
    sim.step(8)
    sim.reset()
    sim.expect(full=0, empty=1)


def test_a_gated_clock_has_whole_pulses_or_none(simulator):
    sim = simulator(TwoClocks)
    steps = [("put", 1), ("WCLK", 1), ("put", 0), ("WCLK", 0), ("WCLK", 1), ("put", 1), ("WCLK", 0)]
    pulses = []
    for name, level in steps:
        sim.poke({name: level})
        pulses.append(sim.peek("pulse"))
    assert pulses == [0, 1, 1, 0, 0, 0, 0]
