from examples.uart import Loopback, Receiver, Transmitter

DIVISOR = 4


def waveform(byte, stop=1):
    bits = [0, *(byte >> index & 1 for index in range(8)), stop]
    return [bit for bit in bits for _ in range(DIVISOR)]


def test_transmitter_sends_a_frame(simulator):
    sim = simulator(Transmitter(DIVISOR))
    assert sim(data=0xC5, valid=1) == (1, 1)
    assert [sim(valid=0) for _ in range(10 * DIVISOR)] == [(bit, 0) for bit in waveform(0xC5)]
    sim.expect(tx=1, ready=1)


def test_receiver_takes_good_frames_only(simulator):
    sim = simulator(Receiver(DIVISOR))
    idle = [1] * 3 * DIVISOR
    line = [*idle, *waveform(0x5A), 0, *idle, *waveform(0x11, stop=0), *idle, *waveform(0xFF)]
    outputs = [sim(rx=level) for level in line]
    assert [data for data, valid in outputs if valid] == [0x5A, 0xFF]


def test_bytes_survive_the_round_trip(simulator):
    sim = simulator(Loopback(DIVISOR))
    received = bytearray()
    for byte in b"hwdsl":
        sim(data=byte, valid=1)
        sim.poke(valid=0)
        while not sim.peek("ready"):
            if sim.peek("done"):
                received.append(sim.peek("received"))
            sim.step()
    assert received == b"hwdsl"
