import random

import pytest

import hwdsl as m
from hwdsl import lib


def test_a_bit_arrives_after_its_stages(simulator):
    sim, levels = simulator(lib.BitSynchronizer(3, init=1)), [0, 1, 1, 0, 1, 0, 0, 0]
    assert [sim(level) for level in levels] == [1, 1, 1, *levels[:-3]]


@pytest.mark.parametrize(("source", "sink"), [(10, 34), (34, 10), (10, 10)])
def test_each_pulse_arrives_once(simulator, source, sink):
    sim, rng, arrived = simulator(lib.PulseSynchronizer()), random.Random(0), []

    async def send(sim):
        for _ in range(12):
            sim.poke(I=1)
            await sim.edge(clock="ICLK")
            sim.poke(I=0)
            await sim.edge(clock="ICLK", cycles=max(2 * sink // source, 1) + rng.randrange(3))
        await sim.edge(clock="OCLK", cycles=5)

    async def receive(sim):
        while True:
            arrived.append(await sim.edge("O", clock="OCLK"))

    sim.run_benches(send, background=[receive], periods={"ICLK": source, "OCLK": sink})
    assert sum(arrived) == 12


@pytest.mark.parametrize(
    ("input_type", "output_type", "input_active", "active"),
    [(m.AsyncReset, None, 1, 1), (m.AsyncResetN, None, 0, 0), (m.AsyncResetN, m.Reset, 0, 1)],
)
def test_a_reset_starts_at_once_and_ends_at_an_edge(
    simulator, input_type, output_type, input_active, active
):
    sim = simulator(lib.ResetSynchronizer(3, input_type, output_type))
    for _ in ("from power-up", "from a pulse between edges"):
        assert [sim() for _ in range(5)] == [active] * 3 + [1 - active] * 2
        sim.poke(I=input_active)
        sim.expect(O=active)
        sim.poke(I=1 - input_active)


class TwoDomains(m.Generator2, reset_type=m.Reset):
    def __init__(self, safe):
        self.io = io = m.IO(
            A=m.In(m.Clock), B=m.In(m.Clock), x=m.In(m.Bit), O=m.Out(m.Bits[3])
        ) + m.IO(RESET=m.In(m.Reset), pin=m.In(m.AsyncReset))
        level = m.Register(m.Bit)(name="level")(io.x, CLK=io.A)
        pulse, reset = level, io.pin
        if safe:
            level = lib.BitSynchronizer()()(level, CLK=io.B)
            pulse = lib.PulseSynchronizer()()(io.x, ICLK=io.A, OCLK=io.B)
            reset = lib.ResetSynchronizer()()(I=io.pin, CLK=io.B)
        Plain, Cleared = (m.Register(m.Bit, reset_type=each) for each in (None, m.AsyncReset))
        count = Cleared(name="from_reset")
        io.O @= m.concat(
            Plain(name="from_level")(~level, CLK=io.B),
            Plain(name="from_pulse")(~pulse, CLK=io.B),
            count(~count.O, CLK=io.B, ASYNCRESET=reset),
        )


def test_they_satisfy_the_check_of_clock_crossings():
    inputs = {"x": "A", "RESET": "A", "pin": None}
    unsafe = m.verify.clock_crossings(TwoDomains(safe=False), inputs=inputs)
    assert {each.sink for each in unsafe} == {"from_level", "from_pulse", "from_reset"}
    assert m.verify.clock_crossings(TwoDomains(safe=True), inputs=inputs) == []


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: lib.BitSynchronizer(1), "stages must be 2 or more, not 1"),
        (lambda: lib.ResetSynchronizer(2, m.Reset), "input_type is m.AsyncReset or"),
        (lambda: lib.ResetSynchronizer(output_type=m.Bit), "output_type must be a type of reset"),
    ],
)
def test_bad_arguments(make, message):
    with pytest.raises(m.HardwareError, match=message):
        make()


def test_a_lost_pulse_fails_the_simulation():
    sim = m.Simulator(lib.PulseSynchronizer(), "interp")
    sim.run(5, I=1)  # one for each edge of OCLK
    sim.step(clock="OCLK")
    sim.step(2, clock="ICLK")
    with pytest.raises(m.SimulationFailure, match="lost pulses"):
        sim.step(clock="OCLK")
